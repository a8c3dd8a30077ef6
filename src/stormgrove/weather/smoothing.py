"""Smoothing to the synoptic scale, by the same distance on any grid."""

import numpy as np

from ..grids import Grid, gaussian_smooth
from ..grids.geodesy import KM_PER_DEGREE
from .pointwise import Values

_REFERENCE_KM = 0.25 * KM_PER_DEGREE
_MOST_PASSES = 250


def _average_neighbours(values: np.ndarray, passes: int, wraps: bool) -> np.ndarray:
    present = ~np.isnan(values)
    gaps = not present.all()
    padded = np.zeros((*values.shape[:-2], values.shape[-2] + 2, values.shape[-1] + 2))
    inner = padded[..., 1:-1, 1:-1]
    inner[...] = values
    for _ in range(passes):
        # Carrying the slope over the edge keeps a steady gradient from peaking just inside it.
        padded[..., 0, :] = 2 * padded[..., 1, :] - padded[..., 2, :]
        padded[..., -1, :] = 2 * padded[..., -2, :] - padded[..., -3, :]
        padded[..., 0] = padded[..., -2] if wraps else 2 * padded[..., 1] - padded[..., 2]
        padded[..., -1] = padded[..., 1] if wraps else 2 * padded[..., -2] - padded[..., -3]
        around = [
            padded[..., :-2, 1:-1],
            padded[..., 2:, 1:-1],
            padded[..., 1:-1, :-2],
            padded[..., 1:-1, 2:],
        ]
        if gaps:
            around = [np.where(np.isnan(each) | ~present, inner, each) for each in around]
        np.multiply(around[0] + around[1] + around[2] + around[3], 0.25, out=inner)
    return inner.copy()


def synoptic_smooth(values: Values, grid: Grid, passes: int = 30, *, gaussian: bool = False) -> np.ndarray:
    """As much smoothing as `passes` means of the four neighbours give on a 0.25° grid.

    Other grids take passes × (0.25° / spacing)². A grid so fine that it would take hundreds, or
    `gaussian`, takes the Gaussian of the same north-south width: 108 km for 30 passes. The result is
    float64, because on a fine grid third derivatives would be lost in float32's rounding.
    """
    scaled = round(passes * (_REFERENCE_KM / grid.spacing_km) ** 2)
    if gaussian or scaled > _MOST_PASSES:
        return gaussian_smooth(values, grid, _REFERENCE_KM * np.sqrt(passes / 2), dtype=np.float64)
    return _average_neighbours(grid.field(values), scaled, grid.wraps)
