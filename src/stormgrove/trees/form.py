"""The one flat form of all trees, whoever trained them."""

from dataclasses import dataclass

import numpy as np

LEAF = -1


@dataclass(frozen=True, eq=False)
class Trees:
    """An ensemble whose raw output is `base` plus the sum of one leaf's value from each tree.

    Nodes of all trees lie end to end, and children always come after their parent, so a walk must end.
    A float32 input goes left if it is at most the threshold, or if it is NaN and `missing_left` is set.
    """

    starts: np.ndarray
    """int32, trees + 1: tree t has its root at starts[t] and ends before starts[t + 1]."""
    feature: np.ndarray
    """int32; LEAF at a leaf."""
    threshold: np.ndarray
    """float32."""
    missing_left: np.ndarray
    """bool."""
    left: np.ndarray
    """int32 position of the left child among all nodes; the right child follows it."""
    value: np.ndarray
    """float64 at every node: the cover-weighted mean of the leaves below. A forest's are divided by
    its number of trees."""
    cover: np.ndarray
    """float32 training weight that reached the node."""
    gain: np.ndarray
    """float32 fall in weighted impurity or loss at a split."""
    n_features: int
    base: float = 0.0
