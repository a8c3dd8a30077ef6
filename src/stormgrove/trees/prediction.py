"""Prediction on the flat form."""

from threading import get_ident

import numpy as np

from ..errors import InputError
from ..tasks import map_threads, thread_count
from .descent import Room, descend, room_for
from .form import Trees
from .packing import Packed, pack

_MOST_STEPS_IN_CALL = 20_000_000
_FEWEST_TREES_TO_SORT, _FEWEST_NODES_TO_SORT = 16, 256


def predict(trees: Trees, X: np.ndarray) -> np.ndarray:
    """The raw output (float64) for each row of X, which is read as float32 with NaN for missing."""
    X, packed = _checked(trees, X), pack(trees)
    return _sums(packed, X, _like_rows_together(trees, X), trees.base)


def find_leaves(trees: Trees, X: np.ndarray) -> np.ndarray:
    """The position among all nodes of the leaf that each row reaches: int32, trees × rows. One thread."""
    X, packed = _checked(trees, X), pack(trees)
    leaves = np.empty((trees.n_trees, len(X)), np.int32)
    _send_down(packed, room_for(packed), X, np.arange(len(X)), np.empty(0), leaves)
    return leaves


def _checked(trees: Trees, X: np.ndarray) -> np.ndarray:
    X = np.asarray(X)
    if X.ndim != 2 or X.shape[1] != trees.n_features:
        raise InputError(
            f"The trees need rows of {trees.n_features} features, not a table of shape {X.shape}."
        )
    return np.require(X, np.float32, "A")


def _like_rows_together(trees: Trees, X: np.ndarray) -> np.ndarray:
    """The rows in the order of the first tree's leaves, since then they keep together in the others too."""
    rows, packed = np.arange(len(X)), pack(trees)
    if (
        trees.n_trees < _FEWEST_TREES_TO_SORT
        or trees.starts[1] < _FEWEST_NODES_TO_SORT
        or len(X) <= packed.tile
    ):
        return rows
    # Ranks of two bytes are sorted in linear time.
    ranks = np.linspace(0, 2**16 - 1, trees.starts[1] // 2 + 1)
    first_tree = packed._replace(roots=packed.roots[:1], value=ranks)
    return np.argsort(_sums(first_tree, X, rows, 0).astype(np.uint16), kind="stable")


def _sums(packed: Packed, X: np.ndarray, rows: np.ndarray, base: float) -> np.ndarray:
    output, no_leaves, rooms = np.empty(len(X)), np.empty((0, 0), np.int32), dict[int, Room]()
    most = min(_MOST_STEPS_IN_CALL // (len(packed.roots) + X.shape[1]), len(X) // (4 * thread_count()))
    size = max(1, most // packed.tile) * packed.tile

    def work(start: int) -> None:
        room = rooms[get_ident()] = rooms.get(get_ident()) or room_for(packed)
        own = rows[start : start + size]
        sums = np.full(len(own), float(base))
        _send_down(packed, room, X, own, sums, no_leaves)
        output[own] = sums

    map_threads(work, range(0, len(X), size))
    return output


def _send_down(
    packed: Packed, room: Room, X: np.ndarray, rows: np.ndarray, sums: np.ndarray, leaves: np.ndarray
) -> None:
    first = X[:1, :1].reshape(-1).view(np.int32)
    first.flags.writeable = False  # so that one compiled kernel serves arrays of both kinds
    descend(packed, room, first, (X.strides[0] // X.itemsize, X.strides[1] // X.itemsize), rows, sums, leaves)
