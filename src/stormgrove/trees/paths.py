"""Path contributions: each step down a tree credits its change in value to one column.

Saabas (2014) credits the feature that was split on. Joint contributions credit the set of features
split on so far (Loken, Clark and McGovern 2022, doi:10.1175/WAF-D-21-0138.1).
"""

from weakref import WeakKeyDictionary

import numpy as np
from numba import njit
from numpy import uint32, uint64

from ..errors import InputError
from ..tasks import map_threads, row_blocks
from .form import LEAF, Trees
from .prediction import find_leaves

BLOCK = 1024
Steps = tuple[np.ndarray, np.ndarray, np.ndarray]
_steps: WeakKeyDictionary[Trees, Steps] = WeakKeyDictionary()


@njit(inline="always")
def goes_right(x: float, threshold: float, missing_left: bool) -> bool:
    return (x > threshold) | ((x != x) & (not missing_left))


def expected_output(trees: Trees) -> float:
    """The raw output before any feature is looked at."""
    return trees.base + float(trees.value[trees.starts[:-1]].sum())


def path_contributions(
    trees: Trees, X: np.ndarray, column: np.ndarray | None = None, width: int | None = None
) -> np.ndarray:
    """float64, rows by features, summing to the raw output less `expected_output`.

    With `column`, the step out of node i is credited to column[i] of `width` columns instead.
    """
    X = as_rows(trees, X)
    if (steps := _steps.get(trees)) is None:
        steps = _steps[trees] = _steps_up(trees.feature, trees.left, trees.value)
        find_leaves(trees, X[:0])  # so that the threads do not each prepare the trees
    parent, change, credited = steps
    if column is not None:
        credited = column.astype(np.uint32)[parent]
    out = np.empty((len(X), width or trees.n_features))

    def credit(rows: slice) -> None:
        out[rows] = 0  # new memory that is read before it is written is mapped twice
        _credit_steps(find_leaves(trees, X[rows]), trees.starts, parent, change, credited, out[rows])

    map_threads(credit, row_blocks(len(X), BLOCK))
    return out


def as_rows(trees: Trees, X: np.ndarray) -> np.ndarray:
    """The kernels check no bounds, so the shape is checked here."""
    if X.ndim != 2 or X.shape[1] != trees.n_features:
        raise InputError(f"The trees read {trees.n_features} features, but the rows have shape {X.shape}.")
    return np.require(X, np.float32, ["C", "W"])


def joint_keys(trees: Trees) -> np.ndarray:
    """For each split, the features used there and above, as int64.

    Features a <= b give a * n_features + b, and a lone feature has a == b. Leaves, and sets of three
    or more, get n_features ** 2.
    """
    return _joint_keys(trees.starts, trees.feature, trees.left, trees.n_features)


@njit(cache=True, nogil=True)
def _joint_keys(starts: np.ndarray, feature: np.ndarray, left: np.ndarray, width: int) -> np.ndarray:
    many = width * width
    keys = np.full(len(feature), many, np.int64)
    for root in starts[:-1]:
        if feature[root] != LEAF:
            keys[root] = feature[root] * (width + 1)
    for node in range(len(feature)):
        if keys[node] == many:
            continue
        low, high = divmod(keys[node], width)
        for child in range(left[node], left[node] + 2):
            new = feature[child]
            if (new == low) | (new == high):
                keys[child] = keys[node]
            elif new != LEAF and low == high:
                keys[child] = min(low, new) * width + max(low, new)
    return keys


@njit(cache=True, nogil=True)
def _steps_up(feature: np.ndarray, left: np.ndarray, value: np.ndarray) -> Steps:
    """Each node's parent, and the change and feature of the step from there. A root steps to itself."""
    parent = np.empty(len(feature), np.uint32)
    change, credited = np.zeros(len(feature)), np.zeros(len(feature), np.uint32)
    for node in range(len(feature)):
        parent[node] = node
    for node in range(len(feature)):
        if feature[node] != LEAF:
            for child in range(left[node], left[node] + 2):
                parent[child], change[child], credited[child] = (
                    node,
                    value[child] - value[node],
                    feature[node],
                )
    return parent, change, credited


@njit(cache=True, nogil=True)
def _credit_steps(
    leaves: np.ndarray,
    starts: np.ndarray,
    parent: np.ndarray,
    change: np.ndarray,
    credited: np.ndarray,
    out: np.ndarray,
) -> None:
    """Climb from the leaves, four rows at a time so that their waits for memory overlap."""
    rows, width = out.shape
    cells, stride = out.reshape(-1), uint64(width)
    for tree in range(len(leaves)):
        root, leaf = starts[tree], leaves[tree]
        for row in range(0, rows - 3, 4):
            a, b, c, d = (
                uint32(leaf[row]),
                uint32(leaf[row + 1]),
                uint32(leaf[row + 2]),
                uint32(leaf[row + 3]),
            )
            first = uint64(row) * stride
            second, third, fourth = first + stride, first + stride + stride, uint64(row + 3) * stride
            while max(max(a, b), max(c, d)) != root:
                i, j, k, m = (
                    first + credited[a],
                    second + credited[b],
                    third + credited[c],
                    fourth + credited[d],
                )
                sums = cells[i] + change[a], cells[j] + change[b], cells[k] + change[c], cells[m] + change[d]
                a, b, c, d = parent[a], parent[b], parent[c], parent[d]
                cells[i], cells[j], cells[k], cells[m] = sums
        for row in range(rows - rows % 4, rows):
            node = uint32(leaf[row])
            while node != root:
                out[row, credited[node]] += change[node]
                node = parent[node]
