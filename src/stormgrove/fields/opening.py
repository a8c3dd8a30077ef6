"""Model output as users see it: a dataset to work with, or a list of what a file holds."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from .catalogue import Catalogue
from .files import Paths, scan
from .record import Record, Values, read_records
from .times import TIMELESS, Time

if TYPE_CHECKING:
    import xarray as xr


def open_fields(
    paths: Paths,
    names: Iterable[str] | None = None,
    *,
    period: tuple[Time, Time] | None = None,
    catalogue: Catalogue | None = None,
) -> "xr.Dataset":
    """Model output as a dataset with canonical names, whose values are read only when used.

    `paths` are GRIB, NetCDF or Zarr files, folders or patterns, or a mapping from members' names to those.
    `names` picks fields, derived ones too; `period` picks valid times, both ends included.

    Variables lie on `time` (the valid time, UTC) and the grid, with `member` and `run` before those where
    the files hold several for one time. What the files lack is NaN. A second grid gets dimensions and
    coordinates that end in `_2`.
    """
    from .dataset import build_dataset

    return build_dataset(paths, names, period, catalogue)


def inspect_fields(
    paths: Paths, at: tuple[float, float] | None = None, *, catalogue: Catalogue | None = None
) -> dict[str, Any]:
    """What files hold, ready for JSON: `grids`, and `fields` with an entry for each field, level and time.

    With `at` (latitude, longitude), `value` is the nearest point's: None if missing or outside the grid.
    """
    if at is not None and not (abs(at[0]) <= 90 and abs(at[1]) <= 360):
        raise InputError(
            f"{at[0]:g},{at[1]:g} is not a place. Give the latitude, then the longitude, in degrees."
        )
    records = scan(paths, catalogue=catalogue)
    numbers = {grid: number for number, grid in enumerate(dict.fromkeys(record.grid for record in records))}
    grids: list[dict[str, Any]] = [
        {"description": str(grid), "rows": grid.shape[0], "columns": grid.shape[1]} for grid in numbers
    ]
    values = {}
    if at is not None:
        points = {grid: int(grid.box_index([at[0]], [at[1]])[0]) for grid in numbers}
        for entry, (grid, point) in zip(grids, points.items(), strict=True):
            entry["nearest"] = (
                None
                if point < 0
                else [round(float(each), 5) for each in grid.position(*divmod(point, grid.shape[1]))]
            )

        def pick(record: Record, field: Values) -> float | None:
            value = float(str(field.flat[points[record.grid]]))  # The shortest decimal that is this float32.
            return value if math.isfinite(value) else None

        inside = [record for record in records if points[record.grid] >= 0]
        values = dict(zip(inside, read_records(inside, pick), strict=True))
    return {
        "grids": grids,
        "fields": [_entry(each, values.get(each), numbers[each.grid]) for each in records],
    }


def _entry(record: Record, value: float | None, grid: int) -> dict[str, Any]:
    return {
        "name": record.name,
        "units": record.units,
        "level": record.level,
        "valid_time": _text(record.valid_time),
        "value": value,
        "run_time": _text(record.run_time),
        "window_start": _text(record.window_start),
        "statistic": record.statistic,
        "member": record.member,
        "grid": grid,
        "description": record.description,
    }


def _text(time: np.datetime64 | None) -> str | None:
    return None if time is None or time == TIMELESS else f"{time}Z"
