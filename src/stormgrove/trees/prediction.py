"""Prediction on the flat form, a block of rows at a time.

A tree's crown is the splits that a fair share of rows reach. It is cheapest to put each of those to all
rows, sixteen at once. Below the crown rows walk on by themselves. Inputs and thresholds are compared as
integer keys that order as the floats do, so NaN can be the least key or the greatest.
"""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..errors import InputError
from ..tasks import map_threads, thread_count
from .form import LEAF, Trees
from .lanes import (
    CACHE_LINE,
    WIDE,
    WIDTH,
    kernel,
    load,
    load_wide,
    peek,
    prefetch,
    spread_wide,
    step,
    store,
    where,
)

_BLOCK = 1024
_COLUMN = _BLOCK + WIDTH
"""Padded, so that one row's features do not compete for a cache set."""
_CROWN_SHARE = 1 / 32
_MOST_STEPS_IN_CALL = 20_000_000
_CHEAPER_THAN_WALKING = 32
"""A tree with no more splits than this outside its crown is all crown."""
_LEAST_KEY, _GREATEST_KEY = -(2**31), 2**31 - 1
_KEY, _LEFT, _PLACE, _PLACE_WITH_NAN, _RIGHT = range(5)


class _Packed(NamedTuple):
    starts: np.ndarray
    used: np.ndarray
    """The features that some split reads."""
    nodes: np.ndarray
    """For each node: its key, its left child, and where its feature lies in a block without and with NaN.
    A leaf is its own left child, and nothing passes its key."""
    value: np.ndarray
    crown: np.ndarray
    """The same for each split in a crown, but with the leftmost way out of the crown from each child."""
    crown_starts: np.ndarray
    first_exit: np.ndarray
    depth_below: np.ndarray
    """For each tree, the longest walk below its crown."""


_packed: WeakKeyDictionary[Trees, _Packed] = WeakKeyDictionary()


def predict(trees: Trees, X: np.ndarray) -> np.ndarray:
    """The raw output (float64) for each row of X, which is read as float32 with NaN for missing."""
    X, packed = _checked(trees, X), _pack(trees)
    output, no_leaves = np.full(len(X), float(trees.base)), np.empty((0, 0), np.int32)
    most = min(_MOST_STEPS_IN_CALL // (trees.n_trees + trees.n_features), len(X) // (4 * thread_count()))
    size = max(1, most // _BLOCK) * _BLOCK

    def work(start: int) -> None:
        _descend(packed, _bits(X[start : start + size]), output[start : start + size], no_leaves)

    map_threads(work, range(0, len(X), size))
    return output


def find_leaves(trees: Trees, X: np.ndarray) -> np.ndarray:
    """The position among all nodes of the leaf that each row reaches: int32, trees × rows. One thread."""
    leaves = np.empty((trees.n_trees, len(X)), np.int32)
    _descend(_pack(trees), _bits(_checked(trees, X)), np.empty(0), leaves)
    return leaves


def _checked(trees: Trees, X: np.ndarray) -> np.ndarray:
    X = np.asarray(X)
    if X.ndim != 2 or X.shape[1] != trees.n_features:
        raise InputError(
            f"The trees need rows of {trees.n_features} features, not a table of shape {X.shape}."
        )
    return X


def _bits(X: np.ndarray) -> np.ndarray:
    bits = np.require(X, np.float32, ["C", "A"]).view(np.int32)
    bits.flags.writeable = False  # so that one compiled kernel serves arrays of both kinds
    return bits


def _pack(trees: Trees) -> _Packed:
    if trees in _packed:
        return _packed[trees]
    is_used = np.zeros(trees.n_features + 1, bool)
    is_used[trees.feature] = True
    used, place = np.flatnonzero(is_used[:-1]), (np.cumsum(is_used) - 1) * _COLUMN
    starts, value, *splits = (
        np.require(getattr(trees, name), requirements=["C", "W"])
        for name in ("starts", "value", "feature", "threshold", "missing_left", "left", "cover")
    )
    nodes, *crown = _pack_nodes(starts, *splits, place, len(used) * _COLUMN)
    return _packed.setdefault(trees, _Packed(starts, used, nodes, value, *crown))


@step
def _key(bits: int) -> int:
    """An integer that orders as the float32 with these bits does; both zeros are 0."""
    sign = bits >> 31
    return ((bits & 0x7FFFFFFF) ^ sign) - sign


@kernel
def _pack_nodes(
    starts: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_left: np.ndarray,
    left: np.ndarray,
    cover: np.ndarray,
    place: np.ndarray,
    second_copy: int,
) -> Any:
    n_trees, most = len(starts) - 1, 1
    for tree in range(n_trees):
        most = max(most, starts[tree + 1] - starts[tree])
    nodes, crown = np.empty((len(left), 4), np.int32), np.empty((len(left) // 2 + 1, 5), np.int32)
    crown_starts, first_exit, depth_below = np.zeros((3, n_trees + 1), np.int32)
    depth = np.empty(most, np.int32)
    bits, size = threshold.view(np.int32), 0
    for tree in range(n_trees):
        root = starts[tree]
        depth[0], least, rare = 0, cover[root] * _CROWN_SHARE, 0
        for at in range(root, starts[tree + 1]):
            rare += feature[at] != LEAF and cover[at] < least
        if rare <= _CHEAPER_THAN_WALKING:
            least = 0
        for at in range(root, starts[tree + 1]):
            depth_below[tree] = max(depth_below[tree], depth[at - root])
            if feature[at] == LEAF:
                nodes[at, _KEY], nodes[at, _LEFT] = _GREATEST_KEY, at
                nodes[at, _PLACE] = nodes[at, _PLACE_WITH_NAN] = 0
                continue
            nodes[at, _KEY], nodes[at, _LEFT] = _key(peek(bits, at)), left[at]
            nodes[at, _PLACE] = place[feature[at]]
            nodes[at, _PLACE_WITH_NAN] = place[feature[at]] + second_copy * missing_left[at]
            in_crown = depth[at - root] == 0 and cover[at] >= least
            depth[left[at] - root] = depth[left[at] + 1 - root] = 0 if in_crown else depth[at - root] + 1
            for entry in range(4):
                crown[size, entry] = nodes[at, entry]
            crown[size, _RIGHT] = at
            size += in_crown
        # The depths have served, and their room now holds each node's leftmost exit.
        for at in range(root, starts[tree + 1]):
            depth[at - root] = at
        for i in range(size - 1, crown_starts[tree] - 1, -1):
            child = crown[i, _LEFT] - root
            depth[crown[i, _RIGHT] - root] = depth[child]
            crown[i, _LEFT], crown[i, _RIGHT] = depth[child], depth[child + 1]
        first_exit[tree], crown_starts[tree + 1] = depth[0], size
    return nodes, crown[:size].copy(), crown_starts, first_exit, depth_below


@step
def _transpose(rows: np.ndarray, used: np.ndarray, keys: np.ndarray) -> bool:
    """Lay the rows out by feature, as keys. If any is NaN, a second copy has NaN least; say so."""
    any_nan = False
    for start in range(0, len(rows), WIDTH):
        size = min(WIDTH, len(rows) - start)
        for j in range(len(used)):
            feature = peek(used, j)
            prefetch(rows, (start + WIDTH) * rows.shape[1] + feature * WIDTH)
            for row in range(start, start + size):
                store(keys, j * _COLUMN + row, peek(rows, row * rows.shape[1] + feature))
    for j in range(len(used)):
        for i in range(j * _COLUMN, j * _COLUMN + len(rows)):
            is_nan = (peek(keys, i) & 0x7FFFFFFF) > 0x7F800000
            store(keys, i, _GREATEST_KEY if is_nan else _key(peek(keys, i)))
            any_nan |= is_nan
    for j in range(len(used) * any_nan):
        for i in range(j * _COLUMN, j * _COLUMN + len(rows), WIDTH):
            block = load(keys, i)
            store(keys, i + len(used) * _COLUMN, where(block == _GREATEST_KEY, _LEAST_KEY, block))
    return any_nan


@step
def _cross_crown(
    packed: _Packed, tree: int, keys: np.ndarray, place: int, n_rows: int, at: np.ndarray
) -> None:
    """Each row aims for the leftmost exit, until a split on its way sends it right."""
    crown = packed.crown
    for start in range(0, n_rows, WIDE):
        aims = spread_wide(packed.first_exit[tree])
        for i in range(peek(packed.crown_starts, tree), peek(packed.crown_starts, tree + 1)):
            beyond = load_wide(keys, peek(crown, 5 * i + place) + start) > peek(crown, 5 * i + _KEY)
            aims = where(beyond & (aims == peek(crown, 5 * i + _LEFT)), peek(crown, 5 * i + _RIGHT), aims)
        store(at, start, aims)


@step
def _walk(
    nodes: np.ndarray, keys: np.ndarray, place: int, n_rows: int, at: np.ndarray, rows: np.ndarray
) -> None:
    """Take the rows down to their leaves, all in step so that their waits for memory overlap."""
    walking = 0
    for row in range(n_rows):
        store(rows, walking, row)
        walking += peek(nodes, 4 * peek(at, row) + _KEY) != _GREATEST_KEY
    while walking:
        for _ in range(2):
            for i in range(walking):
                row = peek(rows, i)
                node = 4 * peek(at, row)
                right = peek(keys, peek(nodes, node + place) + row) > peek(nodes, node + _KEY)
                store(at, row, peek(nodes, node + _LEFT) + right)
        before, walking = walking, 0
        for i in range(before):
            row = peek(rows, i)
            store(rows, walking, row)
            walking += peek(nodes, 4 * peek(at, row) + _KEY) != _GREATEST_KEY


@step
def _fetch_tree(packed: _Packed, tree: int, n_rows: int) -> None:
    """Read a tree into the cache in order, if the rows would reach much of it in any case."""
    root, end = peek(packed.starts, tree), peek(packed.starts, tree + 1)
    for node in range(root, end if end - root < 16 * n_rows else root, 8):
        prefetch(packed.nodes, 4 * node)
        prefetch(packed.nodes, 4 * node + WIDTH)
        prefetch(packed.value, node)


@kernel
def _descend(packed: _Packed, bits: np.ndarray, output: np.ndarray, leaves: np.ndarray) -> None:
    """Add the leaves' values to `output`, or note the leaves themselves. The other array is empty."""
    keys = np.empty(2 * len(packed.used) * _COLUMN + WIDTH, np.int32)
    keys = keys[-np.int64(keys.ctypes.data) % CACHE_LINE // 4 :]
    at, walking = np.empty((2, _COLUMN), np.int32)
    for start in range(0, len(bits), _BLOCK):
        rows, sums = bits[start : start + _BLOCK], output[start : start + _BLOCK]
        place = _PLACE_WITH_NAN if _transpose(rows, packed.used, keys) else _PLACE
        for tree in range(len(packed.first_exit) - 1):
            if packed.depth_below[tree]:
                _fetch_tree(packed, tree, len(rows))
            _cross_crown(packed, tree, keys, place, len(rows), at)
            if packed.depth_below[tree]:
                _walk(packed.nodes, keys, place, len(rows), at, walking)
            for row in range(len(sums)):
                sums[row] += packed.value[np.uint64(peek(at, row))]
            for row in range(len(rows) if len(leaves) else 0):
                store(leaves, tree * len(bits) + start + row, at[row])
