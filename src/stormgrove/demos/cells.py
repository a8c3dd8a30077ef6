"""The study of cells near cold fronts on simulated summers, with a known rule behind the cells."""

from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..recipe.recipe import Recipe
from ..tables import write_table
from .cells_weather import LATITUDE, LONGITUDE, MARGIN, SPACING, Day, make_day, write_era5
from .simulation import simulated_recipe, write_once

PEAK_HOUR = 14
SEED = 2007
_SCANS, _SCAN = 3, np.timedelta64(5, "m")
_DRIFT = 0.2
"""Degrees east in each scan: enough that labels from any scan but the first would be wrong."""


def planted_probability(cape: Any, water: Any, ascent: Any, hour: Any, ahead_km: Any) -> Any:
    """The chance of a new cell at a grid point. The hour matters more behind the front than ahead of it."""
    daily = np.cos(2 * np.pi * (hour - PEAK_HOUR) / 24) * np.where(ahead_km < 0, 1.8, 0.6)
    return 1 / (1 + np.exp(6 - 1.4 * np.log(cape / 250) - 0.2 * (water - 28) - 25 * ascent - daily))


def summer_days(years: int, test_days: int, training_days: int) -> list[date]:
    """So many days in each month of each summer, far enough apart to be resampled singly."""
    return [
        date(year, month, 2 + 5 * number)
        for year in range(2007, 2007 + years)
        for month in (6, 7, 8)
        for number in range(training_days if year % 2 else test_days)
    ]


def simulate(folder: Path, *, years: int = 4, test_days: int = 5, training_days: int = 4) -> Recipe:
    """Write ERA5 NetCDF files and tables of cells, and return the shipped recipe cut to their size."""
    days = summer_days(years, test_days, training_days)
    write_once(folder, [SEED, days], lambda: _write(folder, days))
    rounds = {"n_estimators": {"low": 60, "high": 160}, "max_depth": {"low": 2, "high": 4}}
    changes = {
        "description": f"{len(days)} simulated days with a cold front. The cells follow a planted rule "
        "of CAPE, column water, ascent at 700 hPa and the hour.",
        "sources": {"era5": {"path": "era5/*{valid:%Y%m}.nc", "archive": None, "request": False}},
        "cases": {"start": None, "end": None, "days": days},
        "labels": {"cell": {"widen": SPACING / 2}},
        "learner": {
            "settings": {"n_estimators": 70, "learning_rate": 0.15},
            "selection": {"keep_negatives": 0.2},
            "tuning": {"trials": 8, "space": rounds | {"learning_rate": {"low": 0.05, "high": 0.25}}},
        },
        "experiments": [{"name": "undersampled", "sweep": {"event_share": [0.03, 0.05, 0.1, 0.2, 0.5]}}],
        "explanation": {"rows": 5000, "permutation": {"rows": 20_000}},
    }
    return simulated_recipe("cells", folder, changes)


def _write(folder: Path, days: list[date]) -> None:
    random = np.random.default_rng(SEED)
    for month, own in groupby(days, lambda day: f"{day:%Y%m}"):
        made = [make_day(day, random) for day in own]
        write_era5(folder / "era5", made)
        cells = pd.concat([_new_cells(day, random) for day in made], ignore_index=True)
        write_table(_tracks(cells), folder / "cells" / f"{month}.csv")


def _new_cells(day: Day, random: np.random.Generator) -> pd.DataFrame:
    """Each lies well inside one grid box, so that the rule is the chance of that box's label."""
    hour = np.arange(len(day.times))[:, None, None] - MARGIN
    chance = planted_probability(day.surface["cape"], day.surface["tcwv"], day.ascent, hour, day.ahead_km)
    at, row, column = np.nonzero(random.random(chance.shape) < chance)
    latitude, longitude = np.add(
        [LATITUDE[row], LONGITUDE[column]], random.uniform(-0.15, 0.15, (2, len(at)))
    )
    reach = random.uniform(0.02, 0.06, len(at))
    bounds = {"north": latitude + reach, "south": latitude - reach}
    bounds |= {"east": longitude + 1.5 * reach, "west": longitude - 1.5 * reach}
    return pd.DataFrame({"time": day.times[at] + _SCAN * random.integers(12, size=len(at)), **bounds})


def _tracks(cells: pd.DataFrame) -> pd.DataFrame:
    """A row for each cell and scan, as a tracker writes them."""
    step: dict[str, Any] = {"time": _SCAN, "east": _DRIFT, "west": _DRIFT}
    scans = [
        cells.assign(**{name: cells[name] + scan * each for name, each in step.items()})
        for scan in range(_SCANS)
    ]
    tracks = pd.concat(scans).sort_values("time", kind="stable").reset_index(names="id")
    return tracks.round(dict.fromkeys(("north", "south", "east", "west"), 3))
