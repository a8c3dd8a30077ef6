"""The output of trees when one group of features at a time takes other values.

Permutation importance, partial dependence and accumulated local effects all ask for this. A new value
matters only where it turns a row off its own path, so each tree is walked once, plus those detours.
"""

import numpy as np
from numba import njit, uint32

from ..tasks import map_threads
from .form import LEAF, Trees
from .paths import as_rows, goes_right, row_blocks

BLOCK = 512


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
    """`both` is rows by features by (own, donor). Lists grow by writing always and counting on success."""
    n = len(both)
    rows, nodes, leaves = np.empty(n, np.uint32), np.empty(n, np.uint32), np.empty(n, np.uint32)
    room = changes.size + 1
    detour_row, detour_group = np.empty(room, np.uint32), np.empty(room, np.uint32)
    detour_node, unfinished = np.empty(room, np.uint32), np.empty(room, np.uint32)
    turned_in = np.full(changes.shape, -1, np.int32)  # the last tree in which the group turned the row
    for root in starts[:-1]:
        for i in range(n):
            rows[i], nodes[i], leaves[i] = i, root, root
        walking, detours = n if feature[root] != LEAF else 0, uint32(0)
        while walking:
            kept = uint32(0)
            for i in range(walking):
                row, node = rows[i], nodes[i]
                split, limit, default = uint32(feature[node]), threshold[node], missing_left[node]
                own = goes_right(both[row, split, 0], limit, default)
                other = goes_right(both[row, split, 1], limit, default)
                swapped, first = group[split], left[node]
                last = turned_in[row, swapped]
                turns = (own != other) & (last != root)
                turned_in[row, swapped] = last + (root - last) * turns
                detour_row[detours], detour_group[detours] = row, swapped
                detour_node[detours] = first + other
                detours += uint32(turns)
                child = uint32(first + own)
                rows[kept], nodes[kept], leaves[row] = row, child, child
                kept += uint32(feature[child] != LEAF)
            walking = np.int64(kept)

        kept = uint32(0)
        for i in range(np.int64(detours)):
            unfinished[kept] = i
            kept += uint32(feature[detour_node[i]] != LEAF)
        while kept:
            walking, kept = np.int64(kept), uint32(0)
            for i in range(walking):
                detour = unfinished[i]
                node = detour_node[detour]
                split = uint32(feature[node])
                x = both[detour_row[detour], split, uint32(group[split] == detour_group[detour])]
                child = uint32(left[node] + goes_right(x, threshold[node], missing_left[node]))
                detour_node[detour], unfinished[kept] = child, detour
                kept += uint32(feature[child] != LEAF)

        for i in range(np.int64(detours)):
            row = detour_row[i]
            changes[row, detour_group[i]] += value[detour_node[i]] - value[leaves[row]]
        for i in range(n):
            plain[i] += value[leaves[i]]
