"""Prediction on the flat form, a block of rows at a time.

A tree's crown is the splits that a fair share of rows reach. It is cheapest to put each of those to all
rows at once, as QuickScorer does (Lucchese et al. 2015). Below the crown rows walk on by themselves. Inputs
and thresholds are compared as integer keys that order as the floats do, so NaN can be least or greatest.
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
    to_bits,
    to_float,
    where,
)

_BLOCK = 1024
_COLUMN = _BLOCK + WIDTH
"""Padded, so that one row's features do not compete for a cache set."""
_EXITS = 32
"""Ways out of the crown below each child of the root: the bits of a lane."""
_CROWN_SHARE = 1 / 48
_MOST_STEPS_IN_CALL = 20_000_000
_SMALL_TREE = 4 * _EXITS
"""A tree of up to this many nodes has as large a crown as fits, which may spare it the walk."""
_LEAST_KEY, _GREATEST_KEY = -(2**31), 2**31 - 1
_KEY, _LEFT, _PLACE, _PLACE_WITH_NAN = range(4)


class _Packed(NamedTuple):
    starts: np.ndarray
    used: np.ndarray
    """The features that some split reads."""
    nodes: np.ndarray
    """For each node: its key, its left child, and where its feature lies in a block without and with NaN.
    A leaf is its own left child, and nothing passes its key."""
    value: np.ndarray
    crown: np.ndarray
    """Trees × halves × splits, like `nodes`; but in place of the left child, a bit for each exit that a
    row going right can still take."""
    crown_size: np.ndarray
    exits: np.ndarray
    """Trees × halves × the nodes just below the crown, from left to right."""
    walks: np.ndarray
    """For each tree, whether any exit is a branch."""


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


@step
def _choose_crown(
    nodes: np.ndarray, cover: np.ndarray, least: float, crown: np.ndarray, exits: np.ndarray
) -> int:
    """From the node in exits[0], keep splitting the busiest exit. Gives the number of splits."""
    for size in range(_EXITS - 1):
        busiest, most = -1, least
        for i in range(size + 1):
            if nodes[exits[i], _KEY] != _GREATEST_KEY and cover[exits[i]] >= most:
                busiest, most = i, cover[exits[i]]
        if busiest < 0:
            return size
        below = (2 << busiest) - 1
        for i in range(size):  # the exit becomes two, and so does its bit
            crown[i, _LEFT] = (crown[i, _LEFT] & below) | (crown[i, _LEFT] >> busiest << (busiest + 1))
        for i in range(size, busiest, -1):
            exits[i + 1] = exits[i]
        for entry in range(4):
            crown[size, entry] = nodes[exits[busiest], entry]
        exits[busiest], exits[busiest + 1] = crown[size, _LEFT], crown[size, _LEFT] + 1
        crown[size, _LEFT] = ~(1 << busiest)
    return _EXITS - 1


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
    nodes, bits = np.zeros((len(left), 4), np.int32), threshold.view(np.int32)
    for at in range(len(left)):
        nodes[at, _KEY], nodes[at, _LEFT] = _GREATEST_KEY, at
        if feature[at] != LEAF:
            nodes[at, _KEY], nodes[at, _LEFT] = _key(peek(bits, at)), left[at]
            nodes[at, _PLACE] = place[feature[at]]
            nodes[at, _PLACE_WITH_NAN] = place[feature[at]] + second_copy * missing_left[at]
    n_trees = len(starts) - 1
    crown, crown_size = np.zeros((n_trees, 2, _EXITS, 4), np.int32), np.zeros((n_trees, 2), np.int32)
    exits, walks = np.zeros((n_trees, 2, _EXITS), np.int32), np.zeros(n_trees, np.int32)
    for tree, root in enumerate(starts[:-1]):
        least = cover[root] * _CROWN_SHARE * (starts[tree + 1] - root > _SMALL_TREE)
        for half in range(1 + (feature[root] != LEAF)):
            own = exits[tree, half]
            own[0] = nodes[root, _LEFT] + half
            crown_size[tree, half] = _choose_crown(nodes, cover, least, crown[tree, half], own)
            for at in own[: crown_size[tree, half] + 1]:
                walks[tree] |= feature[at] != LEAF
    return nodes, crown, crown_size, exits, walks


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
def _open_exits(packed: _Packed, half: int, keys: np.ndarray, place: int, start: int) -> Any:
    """Each split that would send a row right closes the exits on its left."""
    exits, crown = spread_wide(-1), packed.crown
    for i in range(half * _EXITS, half * _EXITS + peek(packed.crown_size, half)):
        right = load_wide(keys, peek(crown, 4 * i + place) + start) > peek(crown, 4 * i + _KEY)
        exits = where(right, exits & peek(crown, 4 * i + _LEFT), exits)
    return exits


@step
def _cross_crown(
    packed: _Packed, tree: int, keys: np.ndarray, place: int, n_rows: int, at: np.ndarray
) -> None:
    """A row leaves by the leftmost open exit of the half that the root sends it to."""
    root = 4 * peek(packed.starts, tree)
    for start in range(0, n_rows, WIDE):
        on_left = _open_exits(packed, 2 * tree, keys, place, start)
        on_right = _open_exits(packed, 2 * tree + 1, keys, place, start)
        right = load_wide(keys, peek(packed.nodes, root + place) + start) > peek(packed.nodes, root + _KEY)
        exits = where(right, on_right, on_left)
        first = (to_bits(to_float(exits & (0 - exits))) >> 23 & 255) - 127  # the lowest bit's exponent
        store(at, start, where(right, first + _EXITS, first))
    for row in range(n_rows):
        store(at, row, peek(packed.exits, 2 * tree * _EXITS + peek(at, row)))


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
    keys = np.empty((2 * len(packed.used) + 1) * _COLUMN, np.int32)
    keys = keys[-np.int64(keys.ctypes.data) % CACHE_LINE // 4 :]
    at, walking = np.empty((2, _COLUMN), np.int32)
    for start in range(0, len(bits), _BLOCK):
        rows, sums = bits[start : start + _BLOCK], output[start : start + _BLOCK]
        place = _PLACE_WITH_NAN if _transpose(rows, packed.used, keys) else _PLACE
        for tree in range(len(packed.walks)):
            if packed.walks[tree]:
                _fetch_tree(packed, tree, len(rows))
            _cross_crown(packed, tree, keys, place, len(rows), at)
            if packed.walks[tree]:
                _walk(packed.nodes, keys, place, len(rows), at, walking)
            for row in range(len(sums)):
                sums[row] += packed.value[np.uint64(peek(at, row))]
            for row in range(len(rows) if len(leaves) else 0):
                store(leaves, tree * len(bits) + start + row, at[row])
