"""Exact path-dependent TreeSHAP (Lundberg et al. 2020, doi:10.1038/s42256-019-0138-9), by quadrature.

Let each feature be known with probability t. A feature's Shapley value is the integral over t of the
change in the tree's expected output on learning it (Owen 1972). That is a polynomial of degree below
the number of distinct features on a path, so a few Gauss-Legendre points give it exactly. Every factor
is a probability, which keeps the method stable at any depth.

At a split on a feature whose earlier splits kept a share z of the cover, and which the row has agreed
with so far, the feature is known with probability t / f, where f = t + (1 - t) z. Knowing it moves the
chance of going left by `pull`: the right child's share if the row goes left, or else minus the left's.
The split adds z * pull * reach * (below left - below right) / f**2 to the integrand, where `reach` is
the chance of coming to the node and `below` is the expected output from there on.
"""

import numpy as np
from numba import njit

from ..tasks import map_threads, row_blocks
from .form import LEAF, Trees
from .paths import as_rows, goes_right

BLOCK = 128


def shap_contributions(trees: Trees, X: np.ndarray) -> np.ndarray:
    """float64, rows by features, summing to the raw output less `expected_output`."""
    X = as_rows(trees, X)
    depth, distinct = _tree_sizes(trees.starts, trees.feature, trees.left, trees.n_features)
    orders = np.maximum((distinct + 1) // 2, 1)
    points, weights = np.zeros((2, orders.max(initial=1) + 1, orders.max(initial=1)))
    for order in np.unique(orders):
        point, weight = np.polynomial.legendre.leggauss(order)
        points[order, :order], weights[order, :order] = (point + 1) / 2, weight / 2
    arrays = trees.starts, trees.feature, trees.threshold, trees.missing_left, trees.left, trees.value
    out = np.empty(X.shape)

    def explain(rows: slice) -> None:
        columns = X[rows].T.copy()
        parts = np.zeros(columns.shape)
        _integrate(*arrays, trees.cover, orders, points, weights, depth, columns, parts)
        out[rows] = parts.T

    map_threads(explain, row_blocks(len(X), BLOCK if len(X) > 2 * BLOCK else BLOCK // 2))
    return out


@njit(cache=True, nogil=True)
def _tree_sizes(
    starts: np.ndarray, feature: np.ndarray, left: np.ndarray, width: int
) -> tuple[int, np.ndarray]:
    """The greatest depth, and for each tree the most distinct features on one path."""
    distinct = np.zeros(len(starts) - 1, np.int64)
    uses = np.zeros(width, np.int64)
    path = np.empty(len(feature) + 1, np.int64)
    visits = np.zeros(len(feature) + 1, np.int8)
    deepest = 0
    for tree in range(len(distinct)):
        path[0], visits[0], count = starts[tree], 0, 0
        level = 0 if feature[starts[tree]] != LEAF else -1
        while level >= 0:
            node, visit = path[level], visits[level]
            visits[level] += 1
            if visit == 0:
                count += uses[feature[node]] == 0
                uses[feature[node]] += 1
                distinct[tree], deepest = max(distinct[tree], count), max(deepest, level + 1)
            if visit == 2:
                uses[feature[node]] -= 1
                count -= uses[feature[node]] == 0
                level -= 1
            elif feature[left[node] + visit] != LEAF:
                level += 1
                path[level], visits[level] = left[node] + visit, 0
    return deepest, distinct


@njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
def _integrate(
    starts: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_left: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
    cover: np.ndarray,
    orders: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    depth: int,
    columns: np.ndarray,
    parts: np.ndarray,
) -> None:
    """A depth-first walk that visits a split three times: before, between and after its children.

    Rows are the last axis of everything, so that the innermost loops become vector instructions.
    """
    width, rows = columns.shape
    levels, most = depth + 1, points.shape[1]
    reach = np.ones((levels, most, rows))
    below = np.empty((2 * levels, most, rows))  # [2 * level + side] for the children of the level's split
    pull = np.empty((levels, rows))
    # 0 or 1 for the side that the row takes, 2 once it has left the path on this feature. The spare last
    # level stands for "no earlier split".
    side = np.zeros((levels, rows))
    visits = np.ones(levels, np.int64)
    known = np.empty((levels, most))
    scale = np.empty((levels, most))
    share = np.empty((levels, 2))
    kept = np.ones((levels, 2))
    path = np.empty(levels, np.int64)
    earlier = np.empty(levels, np.int64)
    latest = np.full(width, depth)

    for tree in range(len(orders)):
        order = orders[tree]
        path[0], visits[0] = starts[tree], 0
        level = 0 if feature[starts[tree]] != LEAF else -1
        while level >= 0:
            node, visit = path[level], visits[level]
            split, first = feature[node], left[node]
            visits[level] += 1
            if visit == 0:
                above = earlier[level] = latest[split]
                latest[split] = level
                taken = visits[above] - 1
                z = kept[above, taken]
                total = np.float64(cover[first]) + cover[first + 1]
                to_left = cover[first] / total if total > 0 else 0.5
                to_right = 1 - to_left
                share[level, 0], share[level, 1] = to_left, to_right
                kept[level, 0], kept[level, 1] = z * to_left, z * to_right
                for q in range(order):
                    t = points[order, q]
                    inverse = 1 / (t + (1 - t) * z)
                    known[level, q], scale[level, q] = t * inverse, weights[order, q] * z * inverse * inverse
                limit, default = threshold[node], missing_left[node]
                for r in range(rows):
                    right = goes_right(columns[split, r], limit, default)
                    agrees = side[above, r] == taken
                    side[level, r] = (1.0 if right else 0.0) if agrees else 2.0
                    pull[level, r] = (-to_left if right else to_right) if agrees else 0.0
            if visit < 2:
                child = first + visit
                if feature[child] == LEAF:
                    leaf = value[child]
                    for q in range(order):
                        for r in range(rows):
                            below[2 * level + visit, q, r] = leaf
                    continue
                chance = share[level, visit]
                for q in range(order):
                    shift = -known[level, q] if visit else known[level, q]
                    for r in range(rows):
                        reach[level + 1, q, r] = reach[level, q, r] * (chance + shift * pull[level, r])
                level += 1
                path[level], visits[level] = child, 0
                continue
            slot = 2 * (level - 1) + visits[level - 1] - 1 if level else 2 * depth
            chance = share[level, 0]
            for q in range(order):
                shift, weight = known[level, q], scale[level, q]
                for r in range(rows):
                    on_right, moved = below[2 * level + 1, q, r], pull[level, r]
                    difference = below[2 * level, q, r] - on_right
                    parts[split, r] += weight * moved * reach[level, q, r] * difference
                    below[slot, q, r] = on_right + (chance + shift * moved) * difference
            latest[split] = earlier[level]
            level -= 1
