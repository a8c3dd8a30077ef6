"""A forecast as GRIB2. No table has codes for a user's own hazard, so the codes are local ones."""

import json
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..fields import GribField, load_catalogue, write_grib
from ..forecasting import grid_of
from ..learn import QUANTILES
from ..recipe.thresholds import Threshold
from .choices import Choices, is_probability, window_of
from .marks import MARKS, marks

if TYPE_CHECKING:
    import xarray as xr

CATEGORY = 254
_NUMBERS = {"forecast": 1, "occurrence": 2, "out_of_range": 4, "cold_start": 5}
_EXCEEDANCE, _PERCENTILE_ZERO = 3, 100


def write(forecast: "xr.Dataset", path: Path, choices: Choices) -> None:
    statistic = None
    if window_of(forecast.attrs):
        totalled = any(word in forecast.attrs["target"].lower() for word in ("rain", "precip", "snow"))
        statistic = "sum" if totalled else "max"
    entries = {
        str(name): {
            "units": "1",
            "levels": ["surface"],
            "statistic": statistic,
            "grib": [f"0/{CATEGORY}/{_number(str(name))}"],
        }
        for name in forecast.data_vars
    }
    write_grib(path, _fields(forecast), catalogue=load_catalogue(entries))


def _number(name: str) -> int:
    return _PERCENTILE_ZERO + int(name[1:]) if name in QUANTILES else _NUMBERS.get(name, _EXCEEDANCE)


def _limit(forecast: "xr.Dataset", name: str) -> dict[str, Any]:
    """The threshold that a probability is of; that of a plain yes or no is zero."""
    if name in MARKS or not is_probability(forecast.attrs["kind"], name):
        return {}
    if name.startswith("p_"):
        side = "above" if name.startswith(("p_at_least_", "p_above_")) else "below"
        return {side: float(name.rpartition("_")[2])}
    event = Threshold.parse(forecast.attrs.get("event", "> 0"))
    return {"below" if "<" in event.comparison else "above": event.value}


def _fields(forecast: "xr.Dataset") -> Iterator[GribField]:
    grid, window, said = grid_of(forecast), window_of(forecast.attrs), marks(forecast.attrs)
    for position, (time, run) in enumerate(zip(forecast["time"].values, forecast["run"].values, strict=True)):
        for name, variable in forecast.data_vars.items():
            limit = _limit(forecast, str(name))
            note = {"name": name, "meaning": variable.attrs["long_name"], "marks": said}
            note["units"] = "%" if limit else variable.attrs.get("units")
            yield GribField(
                str(name),
                variable.values[position] * np.float32(100) if limit else variable.values[position],
                grid,
                run,
                time + np.timedelta64(window[1] if window else timedelta(0)),
                window=window[1] - window[0] if window else None,
                note=json.dumps(note),
                **limit,
            )
