"""Interpolation in the vertical. Levels lie along the first axis, in either order."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import InputError
from .pointwise import Values, as_singles
from .thermodynamics import lapse_rate


def at_level(values: np.ndarray, level: np.ndarray) -> np.ndarray:
    """From each column, the value at its own level number."""
    return np.take_along_axis(values, np.broadcast_to(level, values.shape[1:])[None], axis=0)[0]


@dataclass(frozen=True, eq=False)
class Surface:
    """Where a surface cuts each column. Call it with any field on the same levels."""

    level: np.ndarray
    """The first of the two levels around the surface."""
    fraction: np.ndarray
    """How far the surface lies toward the next level; NaN where there is no value."""
    outside: np.ndarray
    """The columns that the surface does not cut, such as those where it is underground."""

    def __call__(self, values: Values) -> np.ndarray:
        values = as_singles(values)
        # A level without weight is not read, so it may be missing.
        first = at_level(values, self.level + (self.fraction == 1))
        second = at_level(values, self.level + (self.fraction > 0))
        return first + self.fraction * (second - first)


def find_surface(
    coordinate: Values,
    target: Values,
    *,
    log: bool = False,
    outside: Literal["missing", "nearest"] = "missing",
) -> Surface:
    """The first place in each column where `coordinate` (levels, …) equals `target`.

    `target` is one number or one for each column. `log` interpolates in the logarithm, as suits
    pressure. A column that never reaches the target is missing, or takes its nearer end.
    """
    coordinate, target = as_singles(coordinate), as_singles(target)
    if coordinate.ndim == 0 or len(coordinate) < 2:
        raise InputError("Interpolating in the vertical needs at least two levels.")
    shape = np.broadcast_shapes(coordinate.shape[1:], target.shape)
    padding = (1,) * (len(shape) + 1 - coordinate.ndim)
    coordinate = coordinate.reshape(len(coordinate), *padding, *coordinate.shape[1:])
    coordinate = np.broadcast_to(coordinate, (len(coordinate), *shape))
    level, unfound = np.zeros(shape, dtype=np.int16), np.ones(shape, dtype=bool)
    below = coordinate[0] - target
    for upper in coordinate[1:]:
        above = upper - target
        unfound &= ~(below * above <= 0)
        if not unfound.any():
            break
        level += unfound
        below = above
    level = np.minimum(level, len(coordinate) - 2)
    first, second = at_level(coordinate, level), at_level(coordinate, level + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        fraction = (
            np.log(target / first) / np.log(second / first) if log else (target - first) / (second - first)
        )
    fraction = np.where(unfound, np.float32(np.nan), np.where(first == second, 0, np.clip(fraction, 0, 1)))
    if outside == "nearest":
        start, end = coordinate[0] - target, coordinate[-1] - target
        beyond, at_end = unfound & (start * end > 0), np.abs(end) < np.abs(start)
        level, fraction = np.where(beyond & ~at_end, 0, level), np.where(beyond, at_end, fraction)
    return Surface(level, fraction, unfound)


def interpolate_columns(
    values: Values,
    coordinate: Values,
    target: Values,
    *,
    log: bool = False,
    outside: Literal["missing", "nearest"] = "missing",
) -> np.ndarray:
    """`values` (levels, …) where `coordinate` equals `target`; see `find_surface`.

    The coordinate has the shape of the values, or is one list of levels for all columns.
    """
    return find_surface(coordinate, target, log=log, outside=outside)(values)


def surface_lapse_rate(
    temperature_2m: Values, temperature: Values, height: Values, top: Values, *, least_depth: float = 100.0
) -> np.ndarray:
    """K/km from the ground to `top`, with `height` (levels, …) and `top` in m above ground.

    `top` is raised to `least_depth`, and to the lowest level, so that a shallow boundary layer
    gives no wild value.
    """
    height = as_singles(height)
    top = np.maximum(np.maximum(as_singles(top), least_depth), np.minimum(height[0], height[-1]))
    return lapse_rate(temperature_2m, interpolate_columns(temperature, height, top), 0, top)
