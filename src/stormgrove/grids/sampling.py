"""Reading a field at places, through weights on a few native points."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, suggestion
from .geodesy import as_doubles
from .grid import Grid

SITE_METHODS = ("nearest", "bilinear")
_SNAP = 2e-3
"""A place this many steps from a grid line is on it; coordinates are often stored as float32."""


@dataclass(frozen=True, eq=False)
class Sampler:
    """Turns values (…, rows, columns) into (…, *shape). Places outside the grid get NaN.

    `sampler(values)` equals `sampler.combine(sampler.gather(values))`, so a formula can be
    computed between the two steps, on the few points that are read.
    """

    source: Grid
    shape: tuple[int, ...]
    points: np.ndarray
    """The flat indices of the native points that are read, ascending."""
    inside: np.ndarray
    """Which places can have a value, in `shape`."""
    _slots: np.ndarray
    _weights: np.ndarray
    _needs_half: bool

    @classmethod
    def reading(
        cls, source: Grid, points: np.ndarray, weights: np.ndarray, *, needs_half: bool = False
    ) -> "Sampler":
        """From flat indices and weights (terms, *shape), with −1 for a term outside the grid.

        A place is missing if any term is, or with `needs_half` if over half of its weight is.
        """
        present = points >= 0
        weights = np.where(present, weights, 0)
        inside = np.asarray(weights.sum(axis=0) >= 0.5 if needs_half else present.all(axis=0))
        read = np.where(present, points, points.max(axis=0))[:, inside]
        unique, slots = np.unique(read, return_inverse=True)
        weights = weights[:, inside].astype(np.float32)
        return cls(source, points.shape[1:], unique, inside, slots.reshape(read.shape), weights, needs_half)

    def gather(self, values: ArrayLike) -> np.ndarray:
        """The values at `points`, as (…, points)."""
        return self.source.flatten(values).take(self.points, axis=-1)

    def combine(self, gathered: np.ndarray) -> np.ndarray:
        """The result, from values at `points`."""
        terms = np.asarray(gathered, dtype=np.float32).take(self._slots, axis=-1)
        result = np.full((*terms.shape[:-2], *self.shape), np.nan, dtype=np.float32)
        result[..., self.inside] = terms[..., 0, :] if len(self._slots) == 1 else self._mean(terms)
        return result

    def _mean(self, terms: np.ndarray) -> np.ndarray:
        weights = self._weights
        if self._needs_half and (missing := np.isnan(terms)).any():
            terms, weights = np.where(missing, 0, terms), np.where(missing, 0, weights)
        # Summed in float64, a uniform field keeps its exact value, and so its side of a threshold.
        total = np.einsum("...kn,...kn->...n", terms, weights, dtype=np.float64)
        weight = weights.sum(axis=-2, dtype=np.float64)
        return total / np.where(weight >= 0.5, weight, np.nan)

    def __call__(self, values: ArrayLike) -> np.ndarray:
        return self.combine(self.gather(values))


def sampler_at_indices(grid: Grid, row: np.ndarray, column: np.ndarray, method: str) -> Sampler:
    """An uncached `Sampler` at fractional rows and columns."""
    if method == "nearest":
        return Sampler.reading(grid, grid.box_at(row, column)[None], np.ones(1))
    row, column = (
        np.where(np.abs(each - each.round()) < _SNAP, each.round(), each) for each in (row, column)
    )
    up, across = row - np.floor(row), column - np.floor(column)
    # On a grid line floor equals ceiling, so a missing neighbour without weight is never read.
    corners = [grid.box_at(j(row), i(column)) for j in (np.floor, np.ceil) for i in (np.floor, np.ceil)]
    weights = [j * i for j in (1 - up, up) for i in (1 - across, across)]
    return Sampler.reading(grid, np.stack(corners), np.stack(weights))


@lru_cache(maxsize=32)
def _site_sampler(grid: Grid, places: bytes, shape: tuple[int, ...], method: str) -> Sampler:
    latitude, longitude = np.frombuffer(places).reshape(2, *shape)
    return sampler_at_indices(grid, *grid.locate(latitude, longitude), method)


def site_sampler(grid: Grid, latitude: ArrayLike, longitude: ArrayLike, method: str = "nearest") -> Sampler:
    """A cached `Sampler` for sites.

    "nearest" reads the box that holds the site. "bilinear" needs the surrounding points to be
    present, so it is missing beyond the outermost ones.
    """
    if method not in SITE_METHODS:
        raise InputError(f"{method!r} is not a way to sample at sites. {suggestion(method, SITE_METHODS)}")
    places = np.stack(np.atleast_1d(*as_doubles(latitude, longitude)))
    return _site_sampler(grid, places.tobytes(), places.shape[1:], method)
