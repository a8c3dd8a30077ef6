"""The output of trees when one group of features at a time takes other values.

Permutation importance and accumulated local effects both ask for this. A new value matters only where it
turns a row off its own path, so each tree is walked once, plus those detours.
"""

import numpy as np
from numba import njit, uint32

from ..tasks import map_threads, row_blocks
from .form import LEAF, Trees
from .paths import as_rows, goes_right

BLOCK = 256


def swapped_outputs(trees: Trees, X: np.ndarray, donor: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Raw outputs, groups by rows. In line g, the features with group == g take the donor's values.

    `donor` has the shape of `X`. A feature of group -1 is never swapped.
    """
    X, donor = as_rows(trees, X), as_rows(trees, donor)
    count = int(group.max(initial=-1)) + 1
    slot = np.where(group < 0, count, group).astype(np.uint32)
    arrays = trees.starts, trees.feature, trees.threshold, trees.missing_left, trees.left, trees.value
    out = np.empty((count, len(X)))

    def walk(rows: slice) -> None:
        both = np.stack([X[rows], np.where(group < 0, X[rows], donor[rows])], axis=2)
        changes = np.zeros((len(both), count + 1))
        plain = np.full(len(both), float(trees.base))
        _walk_detours(*arrays, slot, both, plain, changes)
        out[:, rows] = plain + changes[:, :count].T

    map_threads(walk, row_blocks(len(X), BLOCK))
    return out


@njit(cache=True, nogil=True)
def _walk_detours(
    starts: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_left: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
    group: np.ndarray,
    both: np.ndarray,
    plain: np.ndarray,
    changes: np.ndarray,
) -> None:
    """`both` is rows by features by (own, donor).

    All rows take one step in turn, and lists grow by writing always and counting on success, so nothing
    branches. Stepping and shortening a list are separate loops, which lets the steps overlap.
    """
    n = len(both)
    rows, nodes, leaves, other_way, swapped, turning = np.empty((6, n), np.uint32)
    detour_row, detour_group, detour_node, unfinished = np.empty((4, changes.size + 1), np.uint32)
    turned_in = np.full(changes.shape, -1, np.int32)  # the last tree in which the group turned the row
    for root in starts[:-1]:
        for i in range(n):
            rows[i], nodes[i], leaves[i] = i, root, root
        walking, detours = n if feature[root] != LEAF else 0, 0
        while walking:
            for i in range(walking):
                row, node = rows[i], nodes[i]
                split, limit, default = uint32(feature[node]), threshold[node], missing_left[node]
                own = left[node] + goes_right(both[row, split, 0], limit, default)
                other = left[node] + goes_right(both[row, split, 1], limit, default)
                nodes[i], other_way[i], swapped[i] = own, other, group[split]
            turns = 0
            for i in range(walking):
                turning[uint32(turns)] = i
                turns += other_way[i] != nodes[i]
            for j in range(turns):
                row, by, at = rows[turning[j]], swapped[turning[j]], uint32(detours)
                detour_row[at], detour_group[at], detour_node[at] = row, by, other_way[turning[j]]
                detours += turned_in[row, by] != root
                turned_in[row, by] = root
            before, walking = walking, 0
            for i in range(before):
                row, child = rows[i], nodes[i]
                rows[uint32(walking)], nodes[uint32(walking)], leaves[row] = row, child, child
                walking += feature[child] != LEAF

        for i in range(detours):
            unfinished[i] = i
        walking = detours
        while walking:
            before, walking = walking, 0
            for i in range(before):
                detour = unfinished[i]
                unfinished[uint32(walking)] = detour
                walking += feature[detour_node[detour]] != LEAF
            for i in range(walking):
                detour = unfinished[i]
                node = detour_node[detour]
                split = uint32(feature[node])
                x = both[detour_row[detour], split, uint32(group[split] == detour_group[detour])]
                detour_node[detour] = left[node] + goes_right(x, threshold[node], missing_left[node])

        for i in range(detours):
            row = detour_row[i]
            changes[row, detour_group[i]] += value[detour_node[i]] - value[leaves[row]]
        for i in range(n):
            plain[i] += value[leaves[i]]
