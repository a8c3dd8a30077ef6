"""Grids along parallels and meridians: regular, Gaussian, or on a rotated sphere."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from .geodesy import Pair, as_doubles, east_and_north, from_vectors, unit_vectors, wrap_longitude
from .grid import Grid

_LONE_STEP = 0.25
"""Degrees across the box of a grid that has a single point: ERA5's, whose extracts those are."""


def _extended(values: np.ndarray, known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Linear interpolation that carries the end slopes on, so that outside stays outside."""
    below = np.minimum(values - known[0], 0) * (wanted[1] - wanted[0]) / (known[1] - known[0])
    above = np.maximum(values - known[-1], 0) * (wanted[-1] - wanted[-2]) / (known[-1] - known[-2])
    return np.interp(values, known, wanted) + below + above


@dataclass(frozen=True, repr=False)
class GeographicGrid(Grid):
    """`y` and `x` are ascending degrees. `x` starts in −180…180 and may run on past 180."""

    y: tuple[float, ...]
    x: tuple[float, ...]
    south_pole: tuple[float, float] | None = None

    @classmethod
    def along(cls, latitude: ArrayLike, longitude: ArrayLike, south_pole: tuple[float, float] | None) -> Grid:
        y, x = (np.atleast_1d(np.asarray(axis, dtype=np.float64)) for axis in (latitude, longitude))
        if not all(axis.ndim == 1 and axis.size and np.isfinite(axis).all() for axis in (y, x)):
            raise InputError("The grid cannot be placed: each axis must be a list of degrees, none missing.")
        x = np.unwrap(x, period=360)
        y, x = y.round(6), (x - x[0] + wrap_longitude(x[0])).round(6)
        if (np.diff(y) <= 0).any() or np.abs(y).max() > 90.001 or (np.diff(x) <= 0).any():
            raise InputError(
                f"The grid cannot be placed: latitudes ({y[0]:g} to {y[-1]:g}) must ascend within ±90, "
                f"and longitudes ({x[0]:g} to {x[-1]:g}) must run eastward."
            )
        if south_pole is not None:
            south_pole = round(float(south_pole[0]), 6), round(float(wrap_longitude(south_pole[1])), 6)
        return cls(tuple(y.tolist()), tuple(x.tolist()), None if south_pole == (-90, 0) else south_pole)

    def to_json(self) -> dict[str, Any]:
        pole = list(self.south_pole) if self.south_pole else None
        return {"kind": "geographic", "y": list(self.y), "x": list(self.x), "south_pole": pole}

    def __str__(self) -> str:
        name = "rotated latitude-longitude" if self.south_pole else "latitude-longitude"
        return f"{name}, {len(self.x)} × {len(self.y)} points at {np.diff(self._knots[1]).mean():.4g}°"

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.y), len(self.x)

    @property
    def axes(self) -> Pair:
        return np.array(self.y), np.array(self.x)

    @property
    def is_rectilinear(self) -> bool:
        return not self.south_pole

    @cached_property
    def wraps(self) -> bool:
        count = len(self.x)
        return count > 2 and abs((self.x[-1] - self.x[0]) / (count - 1) * count - 360) < 36 / count

    @property
    def cf_attributes(self) -> dict[str, Any]:
        if not self.south_pole:
            return super().cf_attributes
        return super().cf_attributes | {
            "grid_mapping_name": "rotated_latitude_longitude",
            "grid_north_pole_latitude": -self.south_pole[0],
            "grid_north_pole_longitude": float(wrap_longitude(self.south_pole[1] + 180)),
        }

    @cached_property
    def _knots(self) -> Pair:
        """The axes, each with at least two values; a lone row or column borrows the other's step."""
        step = next((axis[1] - axis[0] for axis in (self.y, self.x) if len(axis) > 1), _LONE_STEP)
        y, x = (np.array(axis if len(axis) > 1 else (axis[0], axis[0] + step)) for axis in (self.y, self.x))
        return y, x

    @cached_property
    def _frame(self) -> np.ndarray:
        """The rotated sphere's x, y and z axes, as rows."""
        assert self.south_pole
        origin = self.south_pole[0] + 90, self.south_pole[1]
        return np.stack([unit_vectors(*origin), *east_and_north(*origin)])

    def locate(self, latitude: ArrayLike, longitude: ArrayLike) -> Pair:
        latitude, longitude = as_doubles(latitude, longitude)
        latitude = np.where(np.abs(latitude) <= 90, latitude, np.nan)
        if self.south_pole:
            latitude, longitude = from_vectors(unit_vectors(latitude, longitude) @ self._frame.T)
        y, x = self._knots
        row = _extended(latitude, y, np.arange(y.size))
        # A global Gaussian grid stops short of the poles, and its outer boxes cover the caps.
        if self.wraps and y[0] - (y[1] - y[0]) < -90:
            row = np.maximum(row, -0.499)
        if self.wraps and y[-1] + (y[-1] - y[-2]) > 90:
            row = np.minimum(row, len(self.y) - 0.501)
        return row, _extended(wrap_longitude(longitude, (x[0] + x[-1]) / 2), x, np.arange(x.size))

    def position(self, row: ArrayLike, column: ArrayLike) -> Pair:
        y, x = (
            _extended(np.asarray(index, dtype=np.float64), np.arange(axis.size), axis)
            for index, axis in zip((row, column), self._knots, strict=True)
        )
        latitude, longitude = as_doubles(np.clip(y, -90, 90), wrap_longitude(x))
        if self.south_pole:
            return from_vectors(unit_vectors(latitude, longitude) @ self._frame)
        return latitude.copy(), longitude.copy()

    def crop(self, rows: slice, columns: slice) -> Grid:
        return self.along(self.y[rows], self.x[columns], self.south_pole)

    def _angle(self, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        if not self.south_pole:
            return np.zeros(np.broadcast(row, column).shape)
        east, north = east_and_north(*self.position(row, column))
        return np.arctan2(east @ self._frame[2], north @ self._frame[2])
