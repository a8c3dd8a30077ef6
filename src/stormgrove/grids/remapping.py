"""Moving fields from one grid to another."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ..errors import InputError, suggestion
from .boxes import boxes
from .grid import Grid
from .sampling import SITE_METHODS, Sampler, sampler_at_indices

BOX_METHODS = ("max", "min", "mean", "count")
POINT_METHODS = (*SITE_METHODS, "budget")
REMAP_METHODS = (*POINT_METHODS, *BOX_METHODS)


@lru_cache(maxsize=16)
def grid_sampler(source: Grid, target: Grid, method: str) -> Sampler:
    """A cached `Sampler` onto a grid: "nearest", "bilinear" or "budget".

    The neighbour budget (Accadia et al. 2003) averages the nearest native values at 5 × 5 places
    spread evenly over each box, and is missing where fewer than half are present.
    """
    if method not in POINT_METHODS:
        raise InputError(f"{method!r} is not a way to sample a grid. {suggestion(method, POINT_METHODS)}")
    if method != "budget":
        return sampler_at_indices(source, *source.locate(target.latitude, target.longitude), method)
    row, column = np.indices(target.shape, sparse=True)
    offsets = np.arange(-2, 3) / 5
    points = [source.box_index(*target.position(row + j, column + i)) for j in offsets for i in offsets]
    return Sampler.reading(source, np.stack(points), np.full(1, 1 / 25), needs_half=True)


def remapper(source: Grid, target: Grid, method: str) -> Callable[..., np.ndarray]:
    """A function from values (…, rows, columns) on `source` to float32 on `target`; NaN outside.

    It is a `grid_sampler`, or one of the methods of `boxes`; either way the weights are cached.
    """
    if method not in REMAP_METHODS:
        raise InputError(f"{method!r} is not a way to remap. {suggestion(method, REMAP_METHODS)}")
    if method in BOX_METHODS:
        return getattr(boxes(source, target), method)
    return grid_sampler(source, target, method)
