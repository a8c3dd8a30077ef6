"""Statistics of the native points that fall in each box of a coarser grid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from .grid import Grid
from .projected import ProjectedGrid

_STRIDE = 8


@dataclass(frozen=True, eq=False)
class Boxes:
    """Each method turns values (…, rows, columns) on `source` into (…, rows, columns) on `target`.

    Missing points are passed over, and a box with nothing else is missing. A box too small to
    hold a native point reads the one nearest its centre.
    """

    source: Grid
    target: Grid
    _runs: np.ndarray

    def _reduce(self, values: ArrayLike, fill: Callable[[np.ndarray, np.ndarray], None]) -> np.ndarray:
        flat = self.source.flatten(values)
        result = np.full((*flat.shape[:-1], self.target.size), np.nan, dtype=np.float32)
        for layer in np.ndindex(flat.shape[:-1]):
            fill(_kernel_input(flat[layer]), result[layer])
        return result.reshape(*flat.shape[:-1], *self.target.shape)

    def _extreme(self, values: ArrayLike, sign: int) -> np.ndarray:
        from .box_kernels import extreme

        return self._reduce(values, lambda field, out: extreme(field, self._runs, np.float32(sign), out))

    def max(self, values: ArrayLike) -> np.ndarray:
        return self._extreme(values, 1)

    def min(self, values: ArrayLike) -> np.ndarray:
        return self._extreme(values, -1)

    def mean(self, values: ArrayLike) -> np.ndarray:
        from .box_kernels import add_up

        def fill(field: np.ndarray, out: np.ndarray) -> None:
            totals, counts = np.zeros((2, out.size))
            add_up(field, self._runs, totals, counts)
            np.divide(totals, counts, out=out, where=counts > 0)

        return self._reduce(values, fill)

    def count(self, values: ArrayLike, at_least: float | None = None) -> np.ndarray:
        """How many points reach `at_least`. Without it: how many are true, or for numbers, present."""
        from .box_kernels import count_reaching

        if at_least is None:
            at_least = 1 if np.asarray(values).dtype == bool else -np.inf
        least = np.float32(at_least)
        return self._reduce(values, lambda field, out: count_reaching(field, self._runs, least, out))

    def locate_max(self, values: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """One field's box maxima, and the flat native index of the first point to hold each (or −1)."""
        from .box_kernels import first_equal

        largest, points = self.max(values), np.full(self.target.size, -1, dtype=np.int64)
        field = _kernel_input(self.source.flatten(values).reshape(self.source.size))
        first_equal(field, self._runs, largest.ravel(), points)
        return largest, points.reshape(self.target.shape)

    def pick(self, values: ArrayLike, points: np.ndarray) -> np.ndarray:
        """Another field's values at the points that `locate_max` found."""
        return np.where(points >= 0, self.source.flatten(values)[..., points], np.float32(np.nan))


def _kernel_input(field: np.ndarray) -> np.ndarray:
    """Contiguous and read-only, so that each kernel is compiled for one type."""
    view = np.ascontiguousarray(field).view()
    view.flags.writeable = False
    return view


def _interpolation_slack(lattice: np.ndarray) -> np.ndarray:
    """For each inner cell of a lattice, about eight times the error of interpolating across it."""
    bend = np.abs(np.diff(lattice, 2, axis=-2))[..., 1:-1] + np.abs(np.diff(lattice, 2))[..., 1:-1, :]
    return np.max([bend[:, :-1, :-1], bend[:, :-1, 1:], bend[:, 1:, :-1], bend[:, 1:, 1:]], axis=0) + 1e-6


def _box_of_each_point(source: Grid, target: Grid) -> np.ndarray:
    """Projecting is slow, so only a lattice is projected, and the points that it leaves near a box's edge."""
    if not isinstance(source, ProjectedGrid):
        return target.box_index(source.latitude, source.longitude).ravel()
    rows, columns = source.shape
    knots = [np.arange(-1, (length - 1) // _STRIDE + 3) * _STRIDE for length in source.shape]
    lattice = np.array(target.locate(*source.position(knots[0][:, None], knots[1])))
    cell, across = np.divmod(np.arange(columns), _STRIDE)
    clear = 0.5 - _interpolation_slack(lattice).take(cell, axis=-1)
    lines = lattice[:, 1:].take(cell + 1, axis=-1)
    lines += across / _STRIDE * (lattice[:, 1:].take(cell + 2, axis=-1) - lines)
    box, sure = np.empty(source.shape, dtype=np.int64), np.empty(source.shape, dtype=bool)
    for band, start in enumerate(range(0, rows, _STRIDE)):
        here, up = slice(start, start + _STRIDE), np.arange(min(_STRIDE, rows - start))[:, None] / _STRIDE
        index = lines[:, band, None] + up * (lines[:, band + 1, None] - lines[:, band, None])
        box[here] = target.box_at(*index)
        sure[here] = (np.abs(index - np.rint(index)) < clear[:, band, None]).all(axis=0)
    doubtful = np.flatnonzero(~sure)
    box.ravel()[doubtful] = target.box_index(*source.position(*np.divmod(doubtful, columns)))
    return box.ravel()


@lru_cache(maxsize=16)
def boxes(source: Grid, target: Grid) -> Boxes:
    """The cached assignment of a source's points to a target's boxes."""
    from . import box_kernels  # noqa: F401  # Once numba is loaded, fields decode more quickly too.

    box = _box_of_each_point(source, target)
    edges = np.concatenate([[0], np.flatnonzero(box[1:] != box[:-1]) + 1, [box.size]])
    runs = np.column_stack([edges[:-1], edges[1:], box[edges[:-1]]])
    runs = runs[runs[:, 2] >= 0]
    empty = np.flatnonzero(np.bincount(runs[:, 2], minlength=target.size) == 0)
    nearest = source.box_index(*target.position(*np.divmod(empty, target.shape[1])))
    borrowed = np.column_stack([nearest, nearest + 1, empty])[nearest >= 0]
    return Boxes(source, target, np.concatenate([runs, borrowed]).astype(np.uint32))
