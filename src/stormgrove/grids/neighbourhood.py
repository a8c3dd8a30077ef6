"""Smoothing, statistics and shifts over neighbouring points, for values (…, rows, columns).

Missing points add nothing to their neighbours and stay missing. Global grids wrap.
"""

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, suggestion
from .grid import Grid

NEIGHBOURHOOD_STATISTICS = ("max", "min", "mean", "sum")
_TRUNCATE = 4.0


def _checked(values: ArrayLike, grid: Grid, name: str, km: float) -> np.ndarray:
    if not 0 <= km <= 20_000:
        raise InputError(f"The {name} is {km} km. Give a distance from 0 to 20000 km.")
    return grid.field(values)


def _bands(widths: np.ndarray) -> list[tuple[slice, float]]:
    """Stretches of rows that share one width."""
    edges = [0, *(np.flatnonzero(np.diff(widths)) + 1), len(widths)]
    return [(slice(edges[i], edges[i + 1]), widths[edges[i]]) for i in range(len(edges) - 1)]


def _blur_axis(values: np.ndarray, sigma: float, axis: int, wraps: bool) -> np.ndarray:
    from scipy.ndimage import gaussian_filter1d

    return gaussian_filter1d(values, sigma, axis, mode="wrap" if wraps else "constant", truncate=_TRUNCATE)


def _blur(values: np.ndarray, grid: Grid, sigma_km: float) -> np.ndarray:
    dy, dx = grid.steps_km
    result = _blur_axis(values, sigma_km / dy, -2, False)
    # Columns meet at a pole, where any width beyond the whole row changes nothing.
    for rows, sigma in _bands(sigma_km / np.maximum(dx, sigma_km / grid.shape[1])):
        result[..., rows, :] = _blur_axis(result[..., rows, :], sigma, -1, grid.wraps)
    return result


def gaussian_smooth(values: ArrayLike, grid: Grid, sigma_km: float) -> np.ndarray:
    """The Gaussian-weighted mean of the points present, so that edges and gaps pull nothing to zero."""
    field = _checked(values, grid, "smoothing width", sigma_km)
    if sigma_km == 0:
        return field.copy()
    present = ~np.isnan(field)
    weights = np.ones(grid.shape) if present.all() else present.astype(np.float64)
    total = _blur(np.where(present, field, np.float64(0)), grid, sigma_km)
    return (total / np.where(present, _blur(weights, grid, sigma_km), np.nan)).astype(np.float32)


def _over_disc(values: np.ndarray, grid: Grid, radius_km: float, largest: bool) -> np.ndarray:
    """The maximum or sum over a disc, as one running window for each row of the disc."""
    from scipy.ndimage import maximum_filter1d, uniform_filter1d

    (dy, dx), (rows, columns) = grid.steps_km, grid.shape
    mode, combine = ("wrap" if grid.wraps else "constant"), (np.maximum if largest else np.add)
    result = np.full_like(values, -np.inf if largest else 0)
    window, known = np.empty_like(values), np.full(rows, -1)
    radius_km *= 1 + 1e-6  # a point on the rim is inside
    for step in range(min(int(radius_km / dy), rows - 1) + 1):
        reach = np.sqrt(radius_km**2 - (step * dy) ** 2) / np.maximum(dx, 1e-9)
        widths = np.minimum(2 * reach.astype(np.int64) + 1, columns if grid.wraps else 2 * columns + 1)
        for band, width in [] if (widths == known).all() else _bands(widths):
            if largest:
                window[..., band, :] = maximum_filter1d(values[..., band, :], width, mode=mode, cval=-np.inf)
            else:
                window[..., band, :] = uniform_filter1d(values[..., band, :], width, mode=mode) * width
        known = widths
        lower, upper = np.s_[..., : rows - step, :], np.s_[..., step:, :]
        combine(result[lower], window[upper], out=result[lower])
        if step:
            combine(result[upper], window[lower], out=result[upper])
    return result


def neighbourhood(values: ArrayLike, grid: Grid, radius_km: float, statistic: str) -> np.ndarray:
    """The "max", "min", "mean" or "sum" of the points present within a radius of each point.

    The mean of a 0/1 field is the fraction of the neighbourhood that it covers.
    """
    if statistic not in NEIGHBOURHOOD_STATISTICS:
        hint = suggestion(statistic, NEIGHBOURHOOD_STATISTICS)
        raise InputError(f"{statistic!r} is not a neighbourhood statistic. {hint}")
    field = _checked(values, grid, "neighbourhood radius", radius_km)
    present = np.isfinite(field)
    if statistic in ("max", "min"):
        sign = 1 if statistic == "max" else -1
        result = sign * _over_disc(np.where(present, sign * field, -np.inf), grid, radius_km, True)
    else:
        result = _over_disc(np.where(present, field, np.float64(0)), grid, radius_km, False)
        # Running sums leave a trace of rounding behind them, where the answer is exactly zero.
        result[np.abs(result) < 1e-11 * np.abs(result).max(initial=0)] = 0
        if statistic == "mean":
            result /= np.maximum(_over_disc(present.astype(np.float64), grid, radius_km, False).round(), 1)
    return np.where(present, result, np.nan).astype(np.float32)


def shift(values: ArrayLike, grid: Grid, *, north: int = 0, east: int = 0) -> np.ndarray:
    """At each point, the value so many boxes to its north and east; NaN beyond the grid."""
    row, column = np.indices(grid.shape, sparse=True)
    points = grid.box_at(row + north, column + east)
    return np.where(points >= 0, grid.flatten(values)[..., points], np.float32(np.nan))
