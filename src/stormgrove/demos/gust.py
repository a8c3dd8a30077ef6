"""The gust study on simulated storms, with a known rule behind the stations' gusts."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..grids import region_mask
from ..observations.kinds import KNOT
from ..recipe.recipe import Recipe
from ..tables import write_table
from .gust_storms import GRID, SPIN_UP, Storm, make_storm, write_wrfout
from .simulation import simulated_recipe, write_once

NOISE = 1.0
"""The standard deviation, in m/s, of the part of a gust that no model can know."""
LEAST_KNOTS = 14
_SEED = 2024
_REPORTED_EARLY = timedelta(minutes=6)


def planted_gust(speed_10m: Any, speed_850hPa: Any, mixed_depth: Any, terrain: Any) -> Any:
    """The mean gust in m/s. A deep boundary layer brings wind down, and ground above 400 m is exposed."""
    mixing = 0.4 * np.minimum(mixed_depth / 1500, 1)
    exposure = 1 + 0.25 * np.clip((terrain - 400) / 200, 0, 1)
    return exposure * (speed_10m + mixing * speed_850hPa)


def simulate(folder: Path, *, storms: int = 12, hours: int = 18, stations: int = 70) -> Recipe:
    """Write wrfout files, ISD files and a storm table, and return the shipped recipe cut to their size."""
    write_once(folder, [_SEED, storms, hours, stations], lambda: _write(folder, storms, hours, stations))
    tuning = {"trials": 4, "split": {"method": "groups", "folds": 2}}
    forest = {"settings": {"n_estimators": 60}}
    counts = sorted({1, storms // 4, storms // 2, storms - 1})
    changes = {
        "description": f"{storms} simulated storms. Gusts follow a planted rule, with {NOISE:g} m/s noise.",
        "learner": {"tuning": tuning},
        "experiments": [
            {"name": "forest", "learner": {"tuning": tuning}},
            {"name": "XGBoost curve", "training_cases": counts},
            {"name": "forest curve", "training_cases": counts, "learner": forest},
        ],
    }
    return simulated_recipe("gust", folder, changes)


def _write(folder: Path, storms: int, hours: int, stations: int) -> None:
    random = np.random.default_rng(_SEED)
    points = _station_points(stations, random)
    spans, reports = [], []
    for number in range(storms):
        start = datetime(2017, 10, 1) + timedelta(days=15 * number, hours=6 * int(random.integers(4)))
        storm, name = make_storm(start, SPIN_UP + hours, random), f"{start:%Y%m%d}"
        write_wrfout(folder / "wrf" / name / f"wrfout_d02_{start:%Y-%m-%d_%H_%M_%S}", storm)
        spans.append({"storm": name, "start": start, "end": storm.times[-1]})
        reports.append(_reports(storm, points, random))
    write_table(pd.DataFrame(spans), folder / "storms.csv")
    table = pd.concat(reports)
    for (year, station), own in table.groupby([table["DATE"].str[:4], "STATION"]):
        path = folder / "isd" / str(year) / f"{station}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        own.to_csv(path, index=False)


def _station_points(count: int, random: np.random.Generator) -> np.ndarray:
    """Grid points on land. The last two lie in the margin, which the recipe leaves out."""
    land = region_mask("United States", GRID.latitude, GRID.longitude)
    inner = GRID.contains(GRID.latitude, GRID.longitude, margin=4.5)
    outer = ~GRID.contains(GRID.latitude, GRID.longitude, margin=2.5)
    inside = random.choice(np.flatnonzero(land & inner), count, replace=False)
    return np.append(inside, random.choice(np.flatnonzero(land & outer), 2, replace=False))


def _reports(storm: Storm, points: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    """Hourly rows of ISD's CSV form. Speeds are whole knots, stored in tenths of m/s."""

    def at_stations(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, storm.speed_10m.shape).reshape(len(storm.times), -1)[:, points].ravel()

    def tenths(knots: np.ndarray) -> pd.Series:
        return pd.Series(np.round(10 * KNOT * knots).astype(int)).astype(str).str.zfill(4)

    speed, terrain = at_stations(storm.speed_10m), at_stations(storm.terrain)
    mean = planted_gust(speed, at_stations(storm.speed_aloft), at_stations(storm.mixed_depth), terrain)
    knots = np.round(random.normal(mean, NOISE) / KNOT)
    times = [f"{time - _REPORTED_EARLY:%Y-%m-%dT%H:%M:%S}" for time in storm.times]
    direction = pd.Series((np.round(at_stations(storm.direction), -1) - 10) % 360 + 10).astype(int)
    return pd.DataFrame(
        {
            "STATION": np.tile([f"999{point:03}99999" for point in points], len(times)),
            "DATE": np.repeat(times, len(points)),
            "LATITUDE": at_stations(GRID.latitude).round(5),
            "LONGITUDE": at_stations(GRID.longitude).round(5),
            "ELEVATION": terrain.round(),
            "NAME": "SIMULATED",
            "REPORT_TYPE": "FM-15",
            "WND": direction.astype(str).str.zfill(3) + ",5,N," + tenths(np.round(speed / KNOT)) + ",5",
            "OC1": (tenths(knots) + ",5").where(knots >= LEAST_KNOTS),
        }
    )
