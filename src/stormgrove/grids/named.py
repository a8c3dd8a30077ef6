"""Grids that have a name."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np

from ..errors import InputError, suggestion
from .grid import Grid


def _lambert(
    parallel: float, meridian: float, shape: tuple[int, int], first: tuple[float, float], step: float
) -> Grid:
    cone = {"lat_0": parallel, "lat_1": parallel, "lat_2": parallel, "lon_0": meridian, "R": 6371229}
    return Grid.from_projection({"proj": "lcc", **cone}, shape=shape, first=first, dx=step, dy=step)


def _global(step: float) -> Grid:
    return Grid.from_axes(np.arange(-90, 90 + step / 2, step), np.arange(0, 360, step))


_GRIDS: dict[str, Callable[[], Grid]] = {
    "ncep211": lambda: _lambert(25, -95, (65, 93), (12.19, -133.459), 81270.5),
    "ncep212": lambda: _lambert(25, -95, (129, 185), (12.19, -133.459), 40635.25),
    "ncep218": lambda: _lambert(25, -95, (428, 614), (12.19, -133.459), 12190.58),
    "hrrr": lambda: _lambert(38.5, -97.5, (1059, 1799), (21.138123, -122.719528), 3000),
    "era5": lambda: _global(0.25),
}
_ALIASES = {"nam": "ncep218", "namnest": "hrrr", "rrfs": "hrrr", "gfs": "era5"}
GRID_NAMES = (*_GRIDS, *_ALIASES)


@cache
def named_grid(name: str) -> Grid:
    """One of `GRID_NAMES`, in any letter case and with any spaces: "NCEP 211" is "ncep211"."""
    key = re.sub(r"[\s_-]", "", name.lower())
    if key not in GRID_NAMES:
        raise InputError(f"No grid is named {name!r}. {suggestion(key, GRID_NAMES)}")
    return _GRIDS[_ALIASES.get(key, key)]()
