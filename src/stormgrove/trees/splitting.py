"""The search for one node's best split.

A node's rows are cells of four int32: the row's number, a one, its weight, and its weighted target. Adding
a cell to a bin thus updates every sum at once, and exactly. Splits are scored sixteen at a time.
"""

from typing import Any, NamedTuple

import numpy as np

from .binning import MISSING
from .lanes import (
    CELL,
    WIDTH,
    largest,
    load,
    load_cell,
    load_cells,
    log,
    peek,
    running_sum,
    spread,
    step,
    store,
    to_bits,
    to_float,
    where,
)

ROW, COUNT, WEIGHT, TARGET = range(CELL)
GROUP = 8
"""Features whose histograms are filled in one pass; together they fit the first-level cache."""
HISTOGRAM = (MISSING + 1) * CELL + WIDTH
"""Padded, so that the same bin of several features does not compete for one cache set."""
SMALL = 48
"""Up to this many rows, comparing every pair is cheaper than a histogram."""

# A split is named by one integer: the feature's place in the draw, two flags, and the last code sent left.
PLACE_SHIFT, SAW_MISSING, MISSING_LEFT = 10, 512, 256
# Scores are the bits of non-negative floats, which order as the floats do. These two rank below them all.
CONSTANT, FORBIDDEN = -2, -1

_LANE = np.arange(WIDTH, dtype=np.int32)


class Node(NamedTuple):
    start: int
    count: int
    weight: int
    target: int
    least_count: int
    least_weight: int
    entropy: bool


class Layout(NamedTuple):
    """The code of a row and feature is codes[row * row_step + feature * feature_step]."""

    codes: np.ndarray
    row_step: int
    feature_step: int


@step
def no_split() -> Any:
    """The best so far in each lane: its score, its name and the rows that it sends left."""
    return spread(CONSTANT), spread(0), spread(0)


@step
def winner(best: Any) -> tuple[int, int, int]:
    """The best of the lanes; of equals, the feature drawn first and its lowest code."""
    scores, names, counts = best
    score = largest(scores)
    name = -largest(where(scores == score, 0 - names, -0x7FFFFFFF))
    return score, name, largest(where((scores == score) & (names == name), counts, 0))


@step
def _surprise(events: Any, weight: Any, node: Node) -> Any:
    """A side's weight times the divergence of its event rate from the node's."""
    hits, misses, share = to_float(events), to_float(weight - events), node.weight / to_float(weight)
    return hits * log(hits * share * (1 / node.target)) + misses * log(
        misses * share * (1 / (node.weight - node.target))
    )


@step
def _keep_best(best: Any, names: Any, count: Any, weight: Any, target: Any, beyond: int, node: Node) -> Any:
    """Score splits that send these sums left. They must send more than `beyond` rows."""
    rest = node.weight - weight
    if node.entropy:
        gain = _surprise(target, weight, node) + _surprise(node.target - target, rest, node)
        gain = where(gain > 0.0, gain, 0.0)
    else:
        excess = to_float(target) - to_float(weight) * (node.target / node.weight)
        gain = excess * excess / (to_float(weight) * to_float(rest))
    allowed = (count >= node.least_count) & (node.count - node.least_count >= count)
    allowed = allowed & (weight >= node.least_weight) & (rest >= node.least_weight)
    score = where(allowed, to_bits(gain), FORBIDDEN)
    better = (score > best[0]) & (count > beyond) & (node.count > count)
    return where(better, score, best[0]), where(better, names, best[1]), where(better, count, best[2])


@step
def _fill(
    histograms: np.ndarray, cells: np.ndarray, node: Node, layout: Layout, features: np.ndarray
) -> None:
    codes, row_step, feature_step = layout
    for i in range(node.start, node.start + node.count):
        cell, row = load_cell(cells, i * CELL), peek(cells, i * CELL) * row_step
        for j in range(len(features)):
            at = j * HISTOGRAM + peek(codes, row + peek(features, j) * feature_step) * CELL
            store(histograms, at, load_cell(histograms, at) + cell)


@step
def _scan(best: Any, name: int, histograms: np.ndarray, first: int, n_bins: int, node: Node) -> Any:
    """Try every cut of one histogram, with missing values on either side, and leave it empty."""
    last = first + MISSING * CELL
    missing = peek(histograms, last + COUNT)
    name += SAW_MISSING * (missing > 0)
    for side in range(1 + (missing > 0)):
        count, names = spread(side * missing), load(_LANE, 0) + (name + side * (MISSING_LEFT + 1))
        weight = spread(side * peek(histograms, last + WEIGHT))
        target = spread(side * peek(histograms, last + TARGET))
        for block in range((n_bins + WIDTH - 1) // WIDTH):
            sums = load_cells(histograms, first + block * WIDTH * CELL)
            count = running_sum(sums[COUNT], count)
            weight, target = running_sum(sums[WEIGHT], weight), running_sum(sums[TARGET], target)
            best = _keep_best(best, names + block * WIDTH, count, weight, target, side * missing, node)
    for i in range((MISSING + 1) * CELL // WIDTH):
        store(histograms, first + i * WIDTH, spread(0))
    return best


@step
def _compare_pairs(best: Any, name: int, codes: np.ndarray, first: int, cells: np.ndarray, node: Node) -> Any:
    """Try a cut at each row's own code. Adding one to the codes wraps missing values round to the left."""
    missing = 0
    for i in range(node.count):
        missing += peek(codes, first + i) == MISSING
    name += SAW_MISSING * (missing > 0)
    for side in range(1 + (missing > 0)):
        if side:
            for i in range(node.count):
                store(codes, first + i, (peek(codes, first + i) + 1) & MISSING)
        for block in range(0, node.count, WIDTH):
            cuts = where(node.count - block > load(_LANE, 0), load(codes, first + block), MISSING)
            count = weight = target = spread(0)
            for i in range(node.count):
                left, at = cuts >= peek(codes, first + i), (node.start + i) * CELL
                count = where(left, count + 1, count)
                weight = where(left, weight + peek(cells, at + WEIGHT), weight)
                target = where(left, target + peek(cells, at + TARGET), target)
            names = cuts + (name + side * MISSING_LEFT)
            best = _keep_best(best, names, count, weight, target, side * missing, node)
    return best


@step
def search(
    best: Any,
    node: Node,
    cells: np.ndarray,
    layout: Layout,
    features: np.ndarray,
    place: int,
    n_bins: np.ndarray,
    scratch: np.ndarray,
) -> Any:
    """Better `best` with a group of features, the first of which has this place in the draw."""
    if node.count > SMALL:
        _fill(scratch, cells, node, layout, features)
        for j in range(len(features)):
            name = (place + j) << PLACE_SHIFT
            best = _scan(best, name, scratch, j * HISTOGRAM, peek(n_bins, peek(features, j)), node)
        return best
    gathered = GROUP * HISTOGRAM
    for j in range(len(features)):
        column = peek(features, j) * layout.feature_step
        for i in range(node.count):
            row = peek(cells, (node.start + i) * CELL)
            store(scratch, gathered + j * SMALL + i, peek(layout.codes, column + row * layout.row_step))
    for j in range(len(features)):
        best = _compare_pairs(best, (place + j) << PLACE_SHIFT, scratch, gathered + j * SMALL, cells, node)
    return best
