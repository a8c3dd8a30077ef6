"""From trees whose nodes lie in any order to the flat form."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from ..averaging import average_upwards
from ..form import LEAF, Trees
from ..lanes import kernel


class LooseTree(NamedTuple):
    """A tree with its root first. Inputs at most the threshold go left, and a leaf's `left` is negative."""

    left: Any
    right: Any
    feature: Any
    threshold: Any
    missing_left: Any
    value: Any
    """Read at leaves only."""
    cover: Any
    gain: Any


def unsupported(model: Any, what: str) -> InputError:
    return InputError(f"This {type(model).__name__} cannot be imported: {what} is not supported.")


def lay_out(
    loose: list[LooseTree],
    n_features: int,
    *,
    base: float = 0.0,
    scale: float = 1.0,
    sizes: Sequence[int] = (),
) -> Trees:
    """The flat form, with leaf values multiplied by `scale`. Trees that come joined give their `sizes`."""
    if not loose:
        loose = [LooseTree([-1], [-1], [0], [0.0], [False], [0.0], [1.0], [0.0])]
    joined = LooseTree(*(np.concatenate(arrays) for arrays in zip(*loose, strict=True)))
    roots = np.cumsum([0, *(sizes or [len(tree.left) for tree in loose])][:-1], dtype=np.int64)
    order, left, starts = _breadth_first(roots, joined.left.astype(np.int64), joined.right.astype(np.int64))
    is_leaf = left == LEAF
    value, cover = joined.value[order].astype(np.float64) * scale, joined.cover[order].astype(np.float64)
    average_upwards(left, value, cover)
    return Trees(
        starts=starts,
        feature=np.where(is_leaf, LEAF, joined.feature[order]).astype(np.int32),
        threshold=_round_down(np.where(is_leaf, 0.0, joined.threshold[order])),
        missing_left=joined.missing_left[order].astype(bool) & ~is_leaf,
        left=left,
        value=value,
        cover=cover.astype(np.float32),
        gain=np.where(is_leaf, 0, joined.gain[order]).astype(np.float32),
        n_features=int(n_features),
        base=float(base),
    )


def _round_down(threshold: np.ndarray) -> np.ndarray:
    """The float32 that divides float32 inputs just as the threshold does."""
    with np.errstate(over="ignore"):
        nearest = threshold.astype(np.float32)
        return np.where(nearest > threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest)


@kernel
def _breadth_first(roots: np.ndarray, left: np.ndarray, right: np.ndarray) -> Any:
    """The old position of each node that is reached, its new left child, and the trees' new starts."""
    order, new_left = np.empty(len(left), np.int64), np.empty(len(left), np.int32)
    starts = np.zeros(len(roots) + 1, np.int32)
    at = end = 0
    for tree, root in enumerate(roots):
        order[end] = root
        end += 1
        while at < end:
            new_left[at] = LEAF
            if left[order[at]] >= 0:
                new_left[at] = end
                order[end], order[end + 1] = root + left[order[at]], root + right[order[at]]
                end += 2
            at += 1
        starts[tree + 1] = end
    return order[:end], new_left[:end], starts
