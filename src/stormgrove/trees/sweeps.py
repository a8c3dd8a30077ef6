"""The output of trees as one feature at a time runs through a grid of values, for partial dependence.

Neighbouring values mostly share a leaf, so a whole stretch of the grid goes down a tree together.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import njit
from numpy import uint32

from ..tasks import map_threads, row_blocks
from .form import LEAF, Trees
from .paths import as_rows, goes_right

BLOCK = 128


def swept_outputs(trees: Trees, X: np.ndarray, grids: Mapping[int, np.ndarray]) -> np.ndarray:
    """Raw outputs, with a line for each value of each column's grid in turn. Grids rise, and lack NaN."""
    X, points = as_rows(trees, X), np.concatenate(list(grids.values())).astype(np.float32)
    spans, ends = np.zeros((trees.n_features, 2), np.uint32), np.cumsum([0, *map(len, grids.values())])
    spans[list(grids)] = np.column_stack([ends[:-1], ends[1:]])
    arrays = trees.starts, trees.feature, trees.threshold, trees.missing_left, trees.left, trees.value
    out = np.empty((len(points), len(X)))

    def walk(rows: slice) -> None:
        steps = np.zeros((len(X[rows]), len(points) + 1))
        _walk_stretches(*arrays, X[rows], points, spans, steps)
        out[:, rows] = trees.base + np.cumsum(steps[:, :-1], axis=1).T

    map_threads(walk, row_blocks(len(X), BLOCK))
    return out


@njit(cache=True, nogil=True)
def _walk_stretches(
    starts: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_left: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
    X: np.ndarray,
    points: np.ndarray,
    spans: np.ndarray,
    steps: np.ndarray,
) -> None:
    """`steps` gets each row's change in output from one point to the next."""
    # Stretches that have left the row's own path. No two share a point.
    waiting = np.empty((len(points) + 1, 4), np.uint32)
    staying, last_met = spans.copy(), np.full(len(spans), -1, np.int64)
    for root in starts[:-1]:
        for row in range(len(X)):
            node: Any = uint32(root)
            count, walk = 0, root * np.int64(len(X)) + row
            while feature[node] != LEAF:
                split: Any = uint32(feature[node])
                known = staying if last_met[split] == walk else spans
                low, high, last_met[split] = known[split, 0], known[split, 1], walk
                cut = _cut(points, low, high, threshold[node])
                right = goes_right(X[row, split], threshold[node], missing_left[node])
                staying[split, 0], staying[split, 1] = (cut, high) if right else (low, cut)
                low, high = (low, cut) if right else (cut, high)
                waiting[count, 0], waiting[count, 1] = left[node] + 1 - right, split
                waiting[count, 2], waiting[count, 3] = low, high
                count += low < high
                node = uint32(left[node] + right)
            own = value[node]
            steps[row, 0] += own
            while count:
                count -= 1
                node, swept = waiting[count, 0], waiting[count, 1]
                low, high = waiting[count, 2], waiting[count, 3]
                while feature[node] != LEAF:
                    split = uint32(feature[node])
                    right = goes_right(X[row, split], threshold[node], missing_left[node])
                    if split == swept:
                        cut = _cut(points, low, high, threshold[node])
                        right = cut == low
                        waiting[count, 0], waiting[count, 1] = left[node] + 1, swept
                        waiting[count, 2], waiting[count, 3] = cut, high
                        count += (low < cut) & (cut < high)
                        high = high if right else cut
                    node = uint32(left[node] + right)
                steps[row, low] += value[node] - own
                steps[row, high] -= value[node] - own


@njit(cache=True, nogil=True)
def _cut(points: np.ndarray, low: Any, high: Any, threshold: Any) -> Any:
    """Where the points that go right begin."""
    below = 0
    for at in range(low, high):
        below += points[uint32(at)] <= threshold
    return uint32(low + below)
