"""Path contributions: each step down a tree credits its change in value to one column.

Saabas (2014) credits the feature that was split on. Joint contributions credit the set of features
split on so far (Loken, Clark and McGovern 2022, doi:10.1175/WAF-D-21-0138.1).
"""

import numpy as np
from numba import njit, uint32

from ..errors import InputError
from ..tasks import map_threads
from .form import LEAF, Trees

BLOCK = 1024


def row_blocks(rows: int, size: int = BLOCK) -> list[slice]:
    return [slice(start, start + size) for start in range(0, rows, size)]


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
    column = trees.feature if column is None else column
    out = np.zeros((len(X), width or trees.n_features))
    arrays = trees.starts, trees.feature, trees.threshold, trees.missing_left, trees.left, trees.value
    map_threads(lambda rows: _credit_steps(*arrays, column, X[rows], out[rows]), row_blocks(len(X)))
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
def _credit_steps(
    starts: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_left: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
    column: np.ndarray,
    X: np.ndarray,
    out: np.ndarray,
) -> None:
    # All rows take one step in turn, so that no step waits for the last and none needs a branch.
    rows = np.empty(len(X), np.uint32)
    nodes = np.empty(len(X), np.uint32)
    for root in starts[:-1]:
        walking = len(X) if feature[root] != LEAF else 0
        for i in range(walking):
            rows[i], nodes[i] = i, root
        while walking:
            kept = uint32(0)
            for i in range(walking):
                row, node = rows[i], nodes[i]
                x = X[row, uint32(feature[node])]
                child = uint32(left[node] + goes_right(x, threshold[node], missing_left[node]))
                out[row, uint32(column[node])] += value[child] - value[node]
                rows[kept], nodes[kept] = row, child
                kept += uint32(feature[child] != LEAF)
            walking = np.int64(kept)
