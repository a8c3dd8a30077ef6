"""Smoothing, statistics and shifts over neighbouring points, for values (…, rows, columns).

Missing points add nothing to their neighbours and stay missing. Global grids wrap.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..errors import InputError, suggestion
from .grid import Grid

NEIGHBOURHOOD_STATISTICS = ("max", "min", "mean", "sum")
_TRUNCATE = 5.0
_BLOCK = 128


def _checked(values: ArrayLike, grid: Grid, name: str, km: float) -> np.ndarray:
    if not 0 <= km <= 20_000:
        raise InputError(f"The {name} is {km} km. Give a distance from 0 to 20000 km.")
    return grid.field(values)


def _bands(widths: np.ndarray) -> list[tuple[slice, float]]:
    """Stretches of rows that share one width."""
    edges = [0, *(np.flatnonzero(np.diff(widths)) + 1), len(widths)]
    return [(slice(edges[i], edges[i + 1]), widths[edges[i]]) for i in range(len(edges) - 1)]


@lru_cache(maxsize=64)
def _weights(first: int, count: int, sources: int, sigma: float) -> np.ndarray:
    """For `count` points from `first` on, a column of weights on the `sources` points around them."""
    offsets = np.arange(sources)[:, None] - np.arange(first, first + count)
    weights = np.exp(-0.5 * (offsets / sigma) ** 2) * (np.abs(offsets) <= int(_TRUNCATE * sigma + 0.5))
    return weights / weights.sum(axis=0)


def _blur_last_axis(values: np.ndarray, sigma: float, wraps: bool) -> np.ndarray:
    """The Gaussian-weighted mean of the points that exist along the last axis."""
    length, reach = values.shape[-1], int(_TRUNCATE * sigma + 0.5)
    if wraps or values.size < _BLOCK * length // 8:
        from scipy.ndimage import correlate1d

        kernel, mode = (
            np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2),
            "wrap" if wraps else "constant",
        )
        return correlate1d(values, kernel, mode=mode) / correlate1d(np.ones(length), kernel, mode=mode)
    # Over many lines, products with the band of a matrix are several times quicker than a filter.
    result = np.empty_like(values)
    for start in range(0, length, _BLOCK):
        stop = min(start + _BLOCK, length)
        low, high = max(start - reach, 0), min(stop + reach, length)
        result[..., start:stop] = values[..., low:high] @ _weights(
            start - low, stop - start, high - low, sigma
        )
    return result


def _blur(values: np.ndarray, grid: Grid, sigma_km: float) -> np.ndarray:
    dy, dx = grid.steps_km
    result = _blur_last_axis(values.mT, sigma_km / dy, False).mT
    # Columns meet at a pole, where any width beyond the whole row changes nothing.
    for rows, sigma in _bands(sigma_km / np.maximum(dx, sigma_km / grid.shape[1])):
        result[..., rows, :] = _blur_last_axis(result[..., rows, :], sigma, grid.wraps)
    return result


def gaussian_smooth(
    values: ArrayLike, grid: Grid, sigma_km: float, *, dtype: DTypeLike = np.float32
) -> np.ndarray:
    """The Gaussian-weighted mean of the points present, so that edges and gaps pull nothing to zero."""
    field = _checked(values, grid, "smoothing width", sigma_km)
    if sigma_km == 0:
        return field.astype(dtype)
    present = np.isfinite(field)
    if present.all():
        return _blur(field.astype(np.float64), grid, sigma_km).astype(dtype, order="C")
    total, weight = (_blur(np.where(present, each, np.float64(0)), grid, sigma_km) for each in (field, 1))
    return (total / np.where(present, weight, np.nan)).astype(dtype, order="C")


def _running_max(values: np.ndarray, width: int, wraps: bool) -> np.ndarray:
    """Along the last axis, by doubling the span of each maximum."""
    margins = [(0, 0)] * (values.ndim - 1) + [(width // 2, (width - 1) // 2)]
    values = np.pad(values, margins, "wrap") if wraps else np.pad(values, margins, constant_values=-np.inf)
    span = 1
    while step := min(span, width - span):
        values, span = np.maximum(values[..., :-step], values[..., step:]), span + step
    return values


def _over_disc(values: np.ndarray, grid: Grid, radius_km: float, largest: bool) -> np.ndarray:
    """The maximum or sum over a disc, as one running window for each row of the disc."""
    from scipy.ndimage import uniform_filter1d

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
                window[..., band, :] = _running_max(values[..., band, :], int(width), grid.wraps)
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
    field, (rows, columns) = grid.field(values), grid.shape
    if grid.wraps:
        field, east = np.roll(field, -east, axis=-1), 0
    result = np.full_like(field, np.nan)
    result[..., max(-north, 0) : max(rows - north, 0), max(-east, 0) : max(columns - east, 0)] = field[
        ..., max(north, 0) : max(rows + north, 0), max(east, 0) : max(columns + east, 0)
    ]
    return result
