"""Scoring a node's splits, sixteen at a time."""

from typing import Any, NamedTuple

import numpy as np

from .binning import MISSING, transposed
from .cells import COUNT, TARGET, WEIGHT, Layout
from .lanes import (
    CELL,
    LANE,
    WIDTH,
    count_true,
    largest,
    load,
    load_cells,
    log,
    peek,
    spread,
    step,
    store,
    sums_before,
    to_bits,
    to_float,
    unzip,
    where,
)

SMALL = 48
"""Up to this many rows, comparing every pair is cheaper than a histogram."""

# A split is named by one integer: the feature's place in the draw, two flags, and the last rank sent left.
PLACE_SHIFT, SAW_MISSING, MISSING_LEFT = 10, 512, 256
# Scores are the bits of non-negative floats, which order as the floats do. These two rank below them all.
CONSTANT, FORBIDDEN = -2, -1


class Node(NamedTuple):
    start: int
    size: int
    weight: int
    target: int
    least_size: int
    least_weight: int
    entropy: bool


@step
def no_split() -> Any:
    """The best so far in each lane: its score, its name and the rows that it sends left."""
    return spread(CONSTANT), spread(0), spread(0)


@step
def winner(best: Any) -> tuple[int, int, int]:
    """The best of the lanes; of equals, the feature drawn first and its lowest rank."""
    scores, names, counts = best
    score = largest(scores)
    name = -largest(where(scores == score, 0 - names, -0x7FFFFFFF))
    return score, name, largest(where((scores == score) & (names == name), counts, 0))


@step
def _surprise(events: Any, weight: Any, node: Node) -> Any:
    """A side's weight times the divergence of its event rate from the node's."""
    hits, misses, share = to_float(events), to_float(weight - events), node.weight / to_float(weight)
    per_hit, per_miss = share * (1 / node.target), share * (1 / (node.weight - node.target))
    return hits * log(hits * per_hit) + misses * log(misses * per_miss)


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
    allowed = (count >= node.least_size) & (node.size - node.least_size >= count)
    allowed = allowed & (weight >= node.least_weight) & (rest >= node.least_weight)
    score = where(allowed, to_bits(gain), FORBIDDEN)
    better = (score > best[0]) & (count > beyond) & (node.size > count)
    return where(better, score, best[0]), where(better, names, best[1]), where(better, count, best[2])


@step
def scan_histogram(best: Any, place: int, histograms: np.ndarray, first: int, node: Node) -> Any:
    """Better `best` by every cut of one histogram, with missing values on either side."""
    in_lane = load_cells(histograms, first)
    for i in range(1, WIDTH):
        in_lane = in_lane + load_cells(histograms, first + i * WIDTH * CELL)
    totals, last = unzip(in_lane), first + MISSING * CELL
    missing = peek(histograms, last + COUNT)
    name = (place << PLACE_SHIFT) + SAW_MISSING * (missing > 0)
    for side in range(1 + (missing > 0)):
        count = sums_before(totals[COUNT]) + side * missing
        weight = sums_before(totals[WEIGHT]) + side * peek(histograms, last + WEIGHT)
        target = sums_before(totals[TARGET]) + side * peek(histograms, last + TARGET)
        names = load(LANE, 0) * WIDTH + (name + side * MISSING_LEFT)
        for i in range(WIDTH):
            sums = unzip(load_cells(histograms, first + i * WIDTH * CELL))
            count, weight, target = count + sums[COUNT], weight + sums[WEIGHT], target + sums[TARGET]
            best = _keep_best(best, names + i, count, weight, target, side * missing, node)
    return best


@step
def compare_pairs(
    best: Any,
    place: int,
    cells: np.ndarray,
    node: Node,
    layout: Layout,
    columns: np.ndarray,
    ranks: np.ndarray,
) -> Any:
    """Better `best` by a cut at each row's own rank, for the features whose codes begin at `columns`."""
    for i in range(node.size):
        row = peek(cells, (node.start + i) * CELL) * layout.row_step
        for j in range(len(columns)):
            store(ranks, j * SMALL + i, peek(layout.codes, row + peek(columns, j)))
    for j in range(len(columns)):
        first, missing = j * SMALL, 0
        for block in range(0, node.size, WIDTH):
            codes = where(node.size - block > load(LANE, 0), load(ranks, first + block), 0)
            missing += count_true(codes == MISSING)
            store(ranks, first + block, transposed(codes))
        name = ((place + j) << PLACE_SHIFT) + SAW_MISSING * (missing > 0)
        for side in range(1 + (missing > 0)):
            for block in range(0, node.size * side, WIDTH):
                store(
                    ranks,
                    first + block,
                    where(load(ranks, first + block) == MISSING, -1, load(ranks, first + block)),
                )
            for block in range(0, node.size, WIDTH):
                cuts = where(node.size - block > load(LANE, 0), load(ranks, first + block), MISSING)
                count = weight = target = spread(0)
                for i in range(node.size):
                    left, at = cuts >= peek(ranks, first + i), (node.start + i) * CELL
                    count = where(left, count + 1, count)
                    weight = where(left, weight + peek(cells, at + WEIGHT), weight)
                    target = where(left, target + peek(cells, at + TARGET), target)
                best = _keep_best(
                    best, cuts + (name + side * MISSING_LEFT), count, weight, target, side * missing, node
                )
    return best
