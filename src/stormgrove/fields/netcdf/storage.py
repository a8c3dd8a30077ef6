"""Opening a NetCDF file or Zarr store, and reading it piece by piece."""

import warnings
import weakref
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ...errors import InputError
from ..record import Values
from .classic import promised_size

_BLOCK_BYTES = 2**21
_UNWRITTEN = 9e36
"""NetCDF fills what was never written with 9.97e36, and needs no attribute to say so."""
MOST_RECORDS = 5_000_000


def open_dataset(path: Path) -> xr.Dataset:
    options: dict[str, Any] = {
        "decode_times": False,
        "decode_timedelta": False,
        "cache": False,
        "chunks": None,
    }
    try:
        with warnings.catch_warnings(action="ignore"):
            dataset = xr.open_dataset(path, engine="zarr" if path.is_dir() else "netcdf4", **options)
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} is cut short or damaged ({error}). Fetch the file again.") from error
    if path.is_file():
        with path.open("rb") as file:
            needed = promised_size(file)
        if (size := path.stat().st_size) < needed:
            dataset.close()
            raise InputError(
                f"{path} is cut short: it has {size:,} of {needed:,} bytes. Fetch the file again."
            )
    return dataset


def read_part(path: Path, variable: xr.Variable, index: Mapping[Hashable, Any]) -> Values:
    """Part of a variable, as a new array with NaN where missing."""
    try:
        values = np.array(variable.isel(index, missing_dims="ignore").values, dtype=np.float32)
    except (OSError, RuntimeError, ValueError, IndexError) as error:
        raise InputError(f"{path} is damaged, or has changed since it was opened ({error}).") from error
    values[values > _UNWRITTEN] = np.nan
    return values


class Slices:
    """The 2-D slices of a variable. Small ones are read many times at once, since each read costs much."""

    def __init__(
        self, path: Path, variable: xr.Variable, across: tuple[Hashable, ...], time: Hashable | None
    ) -> None:
        self.path, self.variable, self.across, self.time = path, variable, across, time
        self.outer = tuple(each for each in variable.dims if each not in (*across, "expver"))
        points = int(np.prod([variable.sizes[each] for each in across]))
        self.length = max(1, _BLOCK_BYTES // (4 * max(points, 1))) if time in self.outer else 1

    def read(self, index: tuple[int, ...]) -> Values:
        """The slice at `index` along `outer`. It may be shared: do not change it."""
        if self.length == 1:
            return self.block(index)[0]
        axis = self.outer.index(self.time)
        within = index[axis] % self.length
        return _block(weakref.ref(self), (*index[:axis], index[axis] - within, *index[axis + 1 :]))[within]

    def block(self, start: tuple[int, ...]) -> Values:
        index = {
            dimension: slice(at, at + (self.length if dimension == self.time else 1))
            for dimension, at in zip(self.outer, start, strict=True)
        }
        versions = ("expver",) if "expver" in self.variable.dims else ()
        order = [self.variable.dims.index(each) for each in (*versions, *self.outer, *self.across)]
        values = read_part(self.path, self.variable, index).transpose(order)
        if versions:
            # ERA5's final values come first, and the preliminary ones fill their gaps.
            final, *later = values
            for preliminary in later:
                np.copyto(final, preliminary, where=np.isnan(final))
            values = final
        return values.reshape(-1, *values.shape[len(self.outer) :])


@lru_cache(maxsize=128)
def _block(slices: Callable[[], Slices], start: tuple[int, ...]) -> Values:
    """The reference is weak so that files close when their records are dropped."""
    return slices().block(start)
