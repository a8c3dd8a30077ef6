"""The limits on a tree that are simplest to apply once it is grown."""

import heapq
from dataclasses import replace

import numpy as np

from .form import LEAF, NODE_TYPES, Trees
from .lanes import kernel
from .settings import ForestSettings


def prune(trees: Trees, settings: ForestSettings) -> Trees:
    """Apply min_impurity_decrease, max_leaf_nodes and ccp_alpha, in that order."""
    if not (settings.min_impurity_decrease or settings.max_leaf_nodes or settings.ccp_alpha):
        return trees
    decrease = trees.gain / np.repeat(trees.cover[trees.starts[:-1]].astype(float), np.diff(trees.starts))
    splits = (trees.feature != LEAF) & (decrease >= settings.min_impurity_decrease)
    most_leaves = int(min(settings.max_leaf_nodes or len(splits), len(splits)))
    splits = _best_first(trees.starts, trees.left, splits, decrease, most_leaves)
    if settings.ccp_alpha:
        _cut_weak_branches(trees.left, splits, decrease - settings.ccp_alpha)
        splits = _best_first(trees.starts, trees.left, splits, decrease, most_leaves)
    kept = np.zeros(len(splits), bool)
    kept[np.concatenate([trees.starts[:-1], trees.left[splits], trees.left[splits] + 1])] = True
    place = np.concatenate([[0], np.cumsum(kept)]).astype(np.int32)
    cut = replace(
        trees,
        feature=np.where(splits, trees.feature, LEAF),
        left=np.where(splits, place[trees.left], LEAF),
        gain=np.where(splits, trees.gain, 0),
    )
    return replace(cut, starts=place[trees.starts], **{name: getattr(cut, name)[kept] for name in NODE_TYPES})


@kernel
def _best_first(
    starts: np.ndarray, left: np.ndarray, splits: np.ndarray, decrease: np.ndarray, most_leaves: int
) -> np.ndarray:
    """Those of the splits that growth from the root reaches, if it always takes the best one next."""
    taken = np.zeros(len(splits), np.bool_)
    for root in starts[:-1]:
        leaves, waiting = 1, [(0.0, np.int64(root))]
        while waiting and leaves < most_leaves:
            at = heapq.heappop(waiting)[1]
            if splits[at]:
                taken[at] = True
                leaves += 1
                for child in range(left[at], left[at] + 2):
                    heapq.heappush(waiting, (-decrease[child], np.int64(child)))
    return taken


@kernel
def _cut_weak_branches(left: np.ndarray, splits: np.ndarray, profit: np.ndarray) -> None:
    """Minimal cost-complexity pruning: keep a branch only if its splits repay their cost together."""
    for at in range(len(splits) - 1, -1, -1):
        if splits[at]:
            profit[at] += profit[left[at]] + profit[left[at] + 1]
        if not splits[at] or profit[at] <= 0:
            splits[at], profit[at] = False, 0.0
