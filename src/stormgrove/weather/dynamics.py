"""Horizontal derivatives on any grid, for values (…, rows, columns) and earth-relative winds."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..grids import Grid
from ..grids.geodesy import EARTH_RADIUS_KM, Pair, east_and_north, unit_vectors
from .constants import DRY_GAS_CONSTANT, EARTH_ROTATION, GRAVITY
from .pointwise import Values, as_singles
from .smoothing import synoptic_smooth

_RADIUS = EARTH_RADIUS_KM * 1000
_GEOSTROPHIC_LATITUDE = 5.0
"""Nearer the equator than this, geostrophic balance means nothing."""


class _Metric(NamedTuple):
    """Rows and columns for each metre east and north, and two terms of latitude."""

    rows_east: np.ndarray
    columns_east: np.ndarray
    rows_north: np.ndarray
    columns_north: np.ndarray
    curvature: np.ndarray
    coriolis: np.ndarray


def _differences(values: np.ndarray, grid: Grid) -> Pair:
    """The change for each row and for each column: centred, and one-sided at an edge."""
    up = np.gradient(values, axis=-2, edge_order=2)
    if grid.wraps:
        return up, (np.roll(values, -1, axis=-1) - np.roll(values, 1, axis=-1)) / 2
    return up, np.gradient(values, axis=-1, edge_order=2)


@lru_cache(maxsize=4)
def _metric(grid: Grid) -> _Metric:
    if min(grid.shape) < 3:
        raise InputError(
            f"Derivatives need at least 3 × 3 points, and the grid is {grid}. Use a larger area."
        )
    latitude = grid.latitude
    (up_east, up_north), (across_east, across_north) = _local_steps(grid)
    area = across_east * up_north - across_north * up_east
    area = np.where((np.abs(latitude) < 90) & (area != 0), area, np.nan)
    terms = [term / area for term in (-across_north, up_north, across_east, -up_east)]
    balanced = np.where(np.abs(latitude) >= _GEOSTROPHIC_LATITUDE, latitude, np.nan)
    terms += [np.tan(np.radians(latitude)) / _RADIUS, 2 * EARTH_ROTATION * np.sin(np.radians(balanced))]
    return _Metric(*terms)


def _local_steps(grid: Grid) -> list[Pair]:
    """Metres east and north for a step of one row, and of one column."""
    vectors = np.moveaxis(unit_vectors(grid.latitude, grid.longitude), -1, 0)
    east, north = east_and_north(grid.latitude, grid.longitude)
    steps = (np.moveaxis(step, 0, -1) * _RADIUS for step in _differences(vectors, grid))
    return [(np.vecdot(step, east), np.vecdot(step, north)) for step in steps]


def gradient(values: Values, grid: Grid) -> Pair:
    """The eastward and northward change for each metre, in float64. Missing at a pole and around a gap."""
    metric, values = _metric(grid), grid.field(values, np.float64)
    up, across = _differences(values, grid)
    up += 0 * values  # a centred difference would step over a missing point
    return (
        up * metric.rows_east + across * metric.columns_east,
        up * metric.rows_north + across * metric.columns_north,
    )


def convergence(u: Values, v: Values, grid: Grid) -> np.ndarray:
    """−∇·(u, v) on the sphere; for a wind, in 1/s."""
    return as_singles(grid.field(v) * _metric(grid).curvature - gradient(u, grid)[0] - gradient(v, grid)[1])


def geostrophic_wind(height: Values, grid: Grid) -> Pair:
    """From the height in m of a pressure surface. Missing within 5° of the equator."""
    east, north = gradient(height, grid)
    scale = GRAVITY / _metric(grid).coriolis
    return -scale * north, scale * east


def q_vector(temperature: Values, height: Values, pressure: float, grid: Grid) -> Pair:
    """Q = −(R / p)(∂v_g/∂x · ∇T, ∂v_g/∂y · ∇T) in m² kg⁻¹ s⁻¹, from K, m and Pa, unsmoothed."""
    u, v = geostrophic_wind(height, grid)
    (u_x, u_y), (v_x, v_y), (t_x, t_y) = (gradient(each, grid) for each in (u, v, temperature))
    curvature, scale = _metric(grid).curvature, -DRY_GAS_CONSTANT / float(pressure)
    return scale * ((u_x - v * curvature) * t_x + (v_x + u * curvature) * t_y), scale * (
        u_y * t_x + v_y * t_y
    )


def q_vector_convergence(
    temperature: Values, height: Values, pressure: float, grid: Grid, *, passes: int = 30
) -> np.ndarray:
    """−∇·Q in m kg⁻¹ s⁻¹, positive where ascent is forced, after `synoptic_smooth` of both fields."""
    temperature, height = (synoptic_smooth(each, grid, passes) for each in (temperature, height))
    return convergence(*q_vector(temperature, height, pressure, grid), grid)
