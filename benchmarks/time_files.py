"""Each command on thousands of small simulated GRIB files, and its Python call, beside a script."""

from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import stormgrove as sg
from stormgrove.fields import GribField, write_grib
from tests.builders.model_files import lambert_grid

from .fields import HOUR, simulated_field
from .jobs import Job, Peer, forecasts_differ, grib_scripts, run_jobs, scratch_folder

DAYS = {"small": 20, "usual": 84, "large": 840}
"""Five folds with their gaps need more than a tenth of the usual days."""
FIRST, SITES, GRID = datetime(2021, 1, 1), 5, lambert_grid(shape=(10, 10))
SCANS, RADAR = 30, lambert_grid(shape=(500, 900))
RECIPE = """
simulated = true
features = [
  { name = "skin", field = "skin_temperature", unit = "degC" },
  { name = "air", field = "temperature_2m", unit = "degC" },
  { name = "longwave", field = "downward_longwave" },
  { name = "hours_frozen", field = "skin_temperature", hours_in_a_row = "<= 0 degC" },
]
sources.hrrr = { path = "hrrr/{run:%Y%m%d%H}.grib2", lead = "2 h" }
observations.sensors.path = "rwis/*.csv"
cases = { start = 2021-01-01, end = LAST, issued = "1 h" }
labels.road_temperature.unit = "degC"
targets = [{ column = "road_temperature", event = "<= 0 degC" }]
learner.name = "forest"
"""


def cell_counts():
    own, other = pd.read_csv("cells.csv")["latitude"].count(), len(pd.read_csv("peer.csv"))
    return f"{own:,} new cells against {other:,}"


JOBS = [
    Job("a recipe's files", "check recipe.toml"),
    Job(
        "a forest from GRIB files and road sensors",
        "run recipe.toml --out roads",
        partial(sg.run, "recipe.toml", out="roads"),
        grib_scripts("run", "hrrr rwis peer"),
        "roads",
    ),
    Job(
        f"{GRID.size} points a file",
        "forecast roads hrrr --out roads.nc",
        partial(sg.forecast, "roads", "hrrr", out="roads.nc"),
        grib_scripts("forecast", "peer hrrr peer.nc", partial(forecasts_differ, "roads.nc", "peer.nc")),
    ),
    Job(
        "those forecasts against the sensors",
        "verify roads.nc --observations rwis",
        partial(sg.verify_forecasts, "roads.nc", "rwis"),
        (Peer("xarray script", "model_output.verify peer.nc rwis"),),
    ),
    Job("compare files with training", "adapt roads hrrr", peers=grib_scripts("adapt", "peer hrrr")),
]
CELLS = Job(
    "",
    "cells radar --out cells.csv",
    partial(sg.detect_cells, "radar", out="cells.csv"),
    (Peer("ecCodes and SciPy script", "model_output.cells radar peer.csv", cell_counts),),
)


def write_season(days):
    """A file of three fields for each hour, and the readings of a few road sensors."""
    random, times = np.random.default_rng(0), pd.date_range(FIRST, periods=24 * days, freq="h")
    hour = np.arange(len(times))[:, None, None]
    skin = (
        274
        + 4 * np.sin(hour * np.pi / 12)
        + 3 * np.sin(hour / 17)
        + random.normal(size=(len(times), *GRID.shape))
    )
    air, longwave = skin + random.normal(0, 2, skin.shape), random.normal(250, 25, skin.shape)
    fields = {"skin_temperature": skin, "temperature_2m": air, "downward_longwave": longwave}
    for at, valid in enumerate(times.to_pydatetime()):
        written = [
            GribField(name, values[at], GRID, valid - 2 * HOUR, valid) for name, values in fields.items()
        ]
        write_grib(f"hrrr/{valid - 2 * HOUR:%Y%m%d%H}.grib2", written)
    Path("rwis").mkdir()
    for site in range(SITES):
        row, column = 1 + site, 8 - site
        north, east = GRID.position(row, column)
        road = (0.6 * skin + 0.4 * air)[:, row, column] - 273.15 + random.normal(0, 1.5, len(times))
        readings = {
            "station": f"S{site}",
            "obtime": times.strftime("%Y-%m-%dT%H:%MZ"),
            "longitude": float(east),
            "latitude": float(north),
        }
        pd.DataFrame(readings | {"tfs0": (32 + 1.8 * road).round(1)}).to_csv(f"rwis/{site}.csv", index=False)
    Path("recipe.toml").write_text(RECIPE.replace("LAST", f"{times[-1]:%Y-%m-%d}"))


def write_scans(count):
    """Cells that grow and die between two patterns, every ten minutes."""
    one, other = (simulated_field(RADAR.shape, seed) for seed in range(2))
    for scan in range(count):
        values, time = 20 + 12 * (one * np.cos(scan / 4) + other * np.sin(scan / 4)), FIRST + scan * HOUR / 6
        write_grib(f"radar/{scan:04}.grib2", [GribField("composite_reflectivity", values, RADAR, time, time)])


def run(size):
    with scratch_folder():
        write_season(DAYS[size.name])
        yield from run_jobs(JOBS, f"{24 * DAYS[size.name]:,} files", size)
        write_scans(size.of(SCANS))
        yield from run_jobs([CELLS], f"{size.of(SCANS)} scans × {RADAR.size:,} points", size)
