"""The signed distance from places to the nearest front."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..grids import distance_km
from ..grids.geodesy import as_doubles, from_vectors, unit_vectors
from .fronts import Front

_BLOCK = 1 << 18


class FrontDistance(NamedTuple):
    km: np.ndarray
    """Positive ahead of the front, on its warm side, and negative behind. NaN if there is no front."""
    beyond_end: np.ndarray
    """Whether the nearest point is an end of the line, where the sign means little."""


def _nearest_segment(places: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """For each place, the segment with the nearest point, by chords of the unit sphere."""
    step = end - start
    squared = np.maximum(np.vecdot(step, step), 1e-30)
    # Columns whose product with (x, y, z, 1) is the fraction along a segment, or half |place − start|².
    along = np.vstack([step.T, -np.vecdot(start, step)]) / squared
    apart = np.vstack([-start.T, np.ones(len(start))])
    extended = np.column_stack([places, np.ones(len(places))])
    nearest = []
    for block in np.array_split(extended, 1 + len(places) * len(start) // _BLOCK):
        foot = block @ along
        held = np.clip(foot, 0, 1)
        nearest.append((block @ apart + held * (held / 2 - foot) * squared).argmin(axis=1))
    return np.concatenate(nearest)


def front_distance(fronts: Sequence[Front], latitude: ArrayLike, longitude: ArrayLike) -> FrontDistance:
    """The WGS 84 distance from each place to the nearest point on any of the fronts' lines."""
    latitude, longitude = as_doubles(latitude, longitude)
    result = FrontDistance(np.full(latitude.shape, np.nan, np.float32), np.zeros(latitude.shape, bool))
    placed = np.isfinite(latitude + longitude)
    pieces = [piece for front in fronts for piece in front.pieces]
    if not pieces or not placed.any():
        return result
    vertices = np.concatenate([piece.vectors for piece in pieces])
    warm_side = np.concatenate([piece.warm_side for piece in pieces])
    is_last = np.concatenate([np.arange(piece.latitude.size)[::-1] == 0 for piece in pieces])
    is_first, starts = np.roll(is_last, 1), np.flatnonzero(~is_last)
    places = unit_vectors(latitude[placed], longitude[placed])
    first = starts[_nearest_segment(places, vertices[starts], vertices[starts + 1])]
    step = vertices[first + 1] - vertices[first]
    along = np.clip(
        np.vecdot(places - vertices[first], step) / np.maximum(np.vecdot(step, step), 1e-30), 0, 1
    )
    foot = vertices[first] + along[:, None] * step
    warm = warm_side[first] + along[:, None] * (warm_side[first + 1] - warm_side[first])
    km = distance_km(latitude[placed], longitude[placed], *from_vectors(foot))
    result.km[placed] = np.copysign(km, np.vecdot(places - foot, warm))
    result.beyond_end[placed] = (is_first[first] & (along == 0)) | (is_last[first + 1] & (along == 1))
    return result
