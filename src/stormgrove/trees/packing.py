"""Trees laid out for prediction: splits apart from leaves, and equal tests given one number."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from .form import LEAF, Trees
from .lanes import CELL, RUN, SET, WIDTH, WORD, aligned, kernel, peek, store

TILE = SET * WORD
"""The most rows that go down a tree together."""
TEST, THRESHOLD, LEFT, RIGHT = range(CELL)
_VALUES_IN_TILE = 300_000
"""Tiles of wide tables are shorter, so that they stay in the cache."""


class Packed(NamedTuple):
    """Here a node is the number of a split, or else the complement (~) of the number of a leaf."""

    roots: np.ndarray
    splits: np.ndarray
    """A cell for each. Its test is twice the number of its cut, plus one if NaN goes right."""
    value: np.ndarray
    """Of each leaf."""
    position: np.ndarray
    """Of each leaf in the flat form."""
    used: np.ndarray
    """The features that some split reads."""
    column: np.ndarray
    """For each distinct cut, where its feature lies in a tile."""
    tile: int


_packed: WeakKeyDictionary[Trees, Packed] = WeakKeyDictionary()


def pack(trees: Trees) -> Packed:
    if trees in _packed:
        return _packed[trees]
    arrays = (
        np.require(getattr(trees, name), requirements=["C", "W"])
        for name in ("feature", "threshold", "missing_left", "left")
    )
    position = np.flatnonzero(trees.feature == LEAF).astype(np.int32)
    n_splits = len(trees.feature) - len(position)
    splits, cuts = aligned(CELL * n_splits), np.empty(n_splits, np.int32)
    node, table = np.empty(len(trees.feature), np.int32), np.zeros(2 << n_splits.bit_length(), np.int32)
    n_cuts = _number_nodes(*arrays, table, node, splits, cuts)
    used, place = np.unique(trees.feature[cuts[:n_cuts]], return_inverse=True)
    tile = min(max(_VALUES_IN_TILE // (len(used) + 1) // RUN, 4) * RUN, TILE)
    # Columns are padded, so that one row's features do not compete for a cache set.
    column = (place * (tile + WIDTH)).astype(np.int32)
    packed = Packed(node[trees.starts[:-1]], splits, trees.value[position], position, used, column, tile)
    return _packed.setdefault(trees, packed)


@kernel
def _number_nodes(
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_left: np.ndarray,
    left: np.ndarray,
    table: np.ndarray,
    node: np.ndarray,
    splits: np.ndarray,
    cuts: np.ndarray,
) -> int:
    """Fill the last three arrays, `cuts` with a position at which each is made. `table` hashes the cuts."""
    bits, split, n_cuts, last = threshold.view(np.int32), len(cuts), 0, len(table) - 1
    for at in range(len(left) - 1, -1, -1):
        if feature[at] == LEAF:
            node[at] = ~(at - split)
            continue
        cut = peek(feature, at) << 32 | peek(bits, at) & 0xFFFFFFFF
        slot = (cut ^ cut >> 21) * 0x2545F4914F6CDD1D >> 32 & last
        while table[slot]:
            known = cuts[table[slot] - 1]
            if feature[known] == feature[at] and bits[known] == bits[at]:
                break
            slot = slot + 1 & last
        if not table[slot]:
            cuts[n_cuts], table[slot] = at, n_cuts + 1
            n_cuts += 1
        node[at] = split = split - 1
        store(splits, CELL * split + TEST, 2 * table[slot] - 1 - missing_left[at])
        store(splits, CELL * split + THRESHOLD, bits[at])
        store(splits, CELL * split + LEFT, node[left[at]])
        store(splits, CELL * split + RIGHT, node[left[at] + 1])
    return n_cuts
