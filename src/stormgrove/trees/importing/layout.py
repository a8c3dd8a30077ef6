"""From trees whose nodes lie in any order to the flat form."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from ..averaging import average_upwards
from ..form import LEAF, NODE_TYPES, Trees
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
    room = sum(len(tree.left) for tree in loose)
    flat = {name: np.zeros(room, kind) for name, kind in (NODE_TYPES | {"cover": np.float64}).items()}
    starts = [0]
    for tree in loose:
        roots = np.cumsum([0, *sizes[:-1]], dtype=np.int64)
        starts += _breadth_first(roots, LooseTree(*map(np.asarray, tree)), starts[-1], *flat.values())
    flat = {name: array[: starts[-1]] for name, array in flat.items()}
    flat["value"] *= scale
    average_upwards(flat["left"], flat["value"], flat["cover"])
    flat["cover"] = flat["cover"].astype(np.float32)
    return Trees(np.array(starts, np.int32), **flat, n_features=int(n_features), base=float(base))


@kernel
def _breadth_first(
    roots: np.ndarray,
    loose: LooseTree,
    first: int,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_left: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
    cover: np.ndarray,
    gain: np.ndarray,
) -> list[int]:
    """Copy the nodes that are reached into the flat arrays, from `first` on, and say where each tree ends."""
    at, ends = first, []
    for root in roots:
        # Until a node's turn comes, `left` holds its old position.
        left[at], end = root, at + 1
        while at < end:
            old = left[at]
            feature[at], left[at], value[at], cover[at] = LEAF, LEAF, loose.value[old], loose.cover[old]
            if loose.left[old] >= 0:
                feature[at], missing_left[at] = loose.feature[old], loose.missing_left[old]
                threshold[at], gain[at] = loose.threshold[old], loose.gain[old]
                if threshold[at] > loose.threshold[old]:  # only rounding down divides float32 inputs alike
                    threshold[at] = np.nextafter(threshold[at], np.float32(-np.inf))
                left[at], left[end], left[end + 1] = end, root + loose.left[old], root + loose.right[old]
                end += 2
            at += 1
        ends.append(end)
    return ends
