"""The kernel that grows trees, depth first, on binned features."""

import math
from typing import NamedTuple

import numpy as np

from .bagging import Bag, fill_bag, random_below
from .binning import MISSING, midpoint
from .cells import MOVED_AT_ONCE, RANGE, Layout, partition, quantise, summarise, take_rows, totals
from .form import LEAF
from .histograms import HISTOGRAM, PASS, fill, subtract
from .lanes import CACHE_LINE, CELL, WIDTH, aligned, kernel, peek, step
from .splitting import (
    CONSTANT,
    MISSING_LEFT,
    PLACE_SHIFT,
    SAW_MISSING,
    SMALL,
    Node,
    compare_pairs,
    no_split,
    scan_histogram,
    winner,
)

SQUARED_ERROR, GINI, ENTROPY = range(3)
_GROUP = 36
"""Features that are drawn and searched together."""
_MOST_INHERITED = 512
"""With more features than this, histograms would take too much memory to keep."""
_LEAST_CONTRAST = 4096
"""Amounts are scaled afresh in a node where they differ by fewer integer steps than this."""


class Table(NamedTuple):
    by_feature: np.ndarray
    by_row: np.ndarray
    low: np.ndarray
    high: np.ndarray
    columns: np.ndarray
    y: np.ndarray


class Rules(NamedTuple):
    criterion: int
    max_depth: int
    max_features: int
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    rescale_always: bool
    """Whether each node needs its own integer weights, as it does unless they are counts of draws."""


class Nodes(NamedTuple):
    """The node arrays of `Trees`, in its order."""

    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    left: np.ndarray
    value: np.ndarray
    cover: np.ndarray
    gain: np.ndarray


class Work(NamedTuple):
    cells: np.ndarray
    """Room for the bag twice over: each split moves its rows to the other half."""
    mass: np.ndarray
    order: np.ndarray
    """Positions in `columns`, shuffled so that a node's draw comes first."""
    group: np.ndarray
    histograms: np.ndarray
    """If every node searches every feature, a row for each level of nodes that wait. A larger child's
    histograms are then its parent's less its sibling's. Otherwise one row, for a group."""
    spare: np.ndarray
    stack: np.ndarray
    state: np.ndarray


def new_work(table: Table, bag: Bag, rules: Rules) -> Work:
    n_rows, n_features = min(bag.draws or len(bag.rows), len(bag.rows)), len(table.columns)
    inherit = rules.max_features == n_features <= _MOST_INHERITED and not rules.rescale_always
    levels, width = (n_rows.bit_length() + 1, n_features) if inherit else (1, min(_GROUP, rules.max_features))
    return Work(
        cells=aligned(2 * (n_rows + WIDTH) * CELL),
        mass=np.empty(len(table.y), np.float32),
        order=np.empty(n_features, np.int64),
        group=np.zeros(max(width, _GROUP) + PASS, np.int64),
        histograms=aligned(levels * width * HISTOGRAM).reshape(levels, -1),
        spare=aligned(max(_GROUP * SMALL, MOVED_AT_ONCE)),
        stack=np.empty((n_rows.bit_length() + 2, 5), np.int64),
        state=np.empty(1, np.uint64),
    )


@step
def _cheaper_layout(table: Table, count: int, n_drawn: int) -> Layout:
    """The way round in which the node's rows touch fewer cache lines."""
    n_rows, n_features = table.by_row.shape
    by_feature = n_drawn * min(count, n_rows // CACHE_LINE)
    if by_feature < count * min(n_drawn, n_features // CACHE_LINE + 1):
        return Layout(table.by_feature, 1, n_rows)
    return Layout(table.by_row, n_features, 1)


@step
def _fill_level(table: Table, work: Work, level: int, start: int, count: int) -> None:
    """The rows' histograms of every feature."""
    layout, columns = _cheaper_layout(table, count, len(table.columns)), work.group[: len(table.columns)]
    for j in range(len(columns)):
        columns[j] = table.columns[j] * layout.feature_step
    fill(work.histograms[level], work.cells, start, count, layout, columns)


@step
def _best_split(
    table: Table, work: Work, node: Node, layout: Layout, wanted: int, level: int
) -> tuple[int, int, int]:
    """Draw `wanted` features, and more for as long as all are constant in the node, as scikit-learn does."""
    best, order, place, inherit = no_split(), work.order, 0, len(work.histograms) > 1
    histograms = work.histograms[level]
    while True:
        columns = work.group[: min(_GROUP, wanted - place)]
        for j in range(len(columns)):
            other = place + j + random_below(work.state, len(order) - place - j)
            order[place + j], order[other] = order[other], order[place + j]
            columns[j] = peek(table.columns, order[place + j]) * layout.feature_step
        if node.size <= SMALL:
            best = compare_pairs(best, place, work.cells, node, layout, columns, work.spare)
        else:
            if not inherit:
                fill(histograms, work.cells, node.start, node.size, layout, columns)
            for j in range(len(columns)):
                first = (order[place + j] if inherit else j) * HISTOGRAM
                best = scan_histogram(best, place + j, histograms, first, node)
        place += len(columns)
        if place == wanted:
            score, name, n_left = winner(best)
            if score != CONSTANT or place == len(order):
                return score, name, n_left
            wanted += 1


@step
def _entropy(rate: float) -> float:
    return -rate * math.log2(rate) - (1 - rate) * math.log2(1 - rate) if 0 < rate < 1 else 0.0


@step
def _fill_branches(nodes: Nodes, root: int, end: int, criterion: int) -> None:
    """Work out each branch's cover, value and gain from its leaves up."""
    for at in range(end - 1, root - 1, -1):
        if nodes.feature[at] == LEAF:
            continue
        left = nodes.left[at]
        w_left, w_right = np.float64(nodes.cover[left]), np.float64(nodes.cover[left + 1])
        v_left, v_right = nodes.value[left], nodes.value[left + 1]
        weight = w_left + w_right
        value = (w_left * v_left + w_right * v_right) / weight
        if criterion == ENTROPY:
            gain = weight * _entropy(value) - w_left * _entropy(v_left) - w_right * _entropy(v_right)
        else:
            gain = (2 if criterion == GINI else 1) * w_left * w_right / weight * (v_left - v_right) ** 2
        nodes.cover[at], nodes.value[at], nodes.gain[at] = weight, value, max(gain, 0.0)


@step
def _grow_tree(table: Table, rules: Rules, work: Work, nodes: Nodes, root: int) -> int:
    """Grow a tree on the rows that have mass, and give the position after its last node."""
    cells, stack, half = work.cells, work.stack, len(work.cells) // (2 * CELL)
    amounts, inherit = rules.criterion == SQUARED_ERROR, len(work.histograms) > 1
    for i in range(len(work.order)):
        work.order[i] = i
    count = take_rows(cells, work.mass)
    least_weight = rules.min_weight_fraction_leaf
    if least_weight:
        least_weight *= summarise(cells, 0, count, work.mass, table.y)[0]
    _put(stack[0], root, 0, count, 0, 0)
    pending, end = 1, root + 1
    while pending:
        pending -= 1
        entry = stack[pending]
        at, start, count, depth, level = entry[0], entry[1], entry[2], entry[3], entry[4]
        splits = _may_split(rules, count, depth)
        stale, scale = rules.rescale_always or depth == 0, 0.0
        while splits:
            if stale:
                scale = quantise(cells, start, count, work.mass, table.y, amounts)
                if scale == 0:
                    splits = False
                    break
            weight, target, contrast = totals(cells, start, count)
            splits = amounts or 0 < target < weight
            if stale or not amounts or contrast > _LEAST_CONTRAST:
                break
            stale = True
        if splits:
            if inherit and stale and count > SMALL:
                _fill_level(table, work, level, start, count)
            least = max(1, math.ceil(min(least_weight * scale, RANGE)))
            node = Node(
                start, count, weight, target, rules.min_samples_leaf, least, rules.criterion == ENTROPY
            )
            layout = _cheaper_layout(table, count, rules.max_features)
            score, name, n_left = _best_split(table, work, node, layout, rules.max_features, level)
            splits = score >= 0
        if not splits:
            nodes.cover[at], nodes.value[at], _, _ = summarise(cells, start, count, work.mass, table.y)
            nodes.feature[at], nodes.left[at], nodes.gain[at] = LEAF, LEAF, 0
            nodes.threshold[at], nodes.missing_left[at] = 0, False
            continue
        feature, cut, missing_left = (
            work.order[name >> PLACE_SHIFT],
            name & MISSING,
            (name & MISSING_LEFT) > 0,
        )
        column, to = peek(table.columns, feature), start - half if depth % 2 else start + half
        beyond = partition(
            cells, start, count, layout, column, cut, missing_left, to, to + n_left, work.spare
        )
        nodes.feature[at], nodes.left[at] = feature, end
        nodes.threshold[at] = midpoint(table.high[column, cut], table.low[column, beyond])
        nodes.missing_left[at] = missing_left if name & SAW_MISSING else 2 * n_left > count
        # The smaller child is grown first, which keeps the stack shallow.
        smaller, larger = (end, to, n_left), (end + 1, to + n_left, count - n_left)
        if 2 * n_left > count:
            smaller, larger = larger, smaller
        if inherit and larger[2] > SMALL and _may_split(rules, larger[2], depth + 1):
            _fill_level(table, work, level + 1, smaller[1], smaller[2])
            subtract(work.histograms[level], work.histograms[level + 1])
        _put(stack[pending], *larger, depth + 1, level)
        _put(stack[pending + 1], *smaller, depth + 1, level + inherit)
        pending, end = pending + 2, end + 2
    _fill_branches(nodes, root, end, rules.criterion)
    return end


@step
def _may_split(rules: Rules, count: int, depth: int) -> bool:
    return depth < rules.max_depth and count >= rules.min_samples_split


@step
def _put(entry: np.ndarray, at: int, start: int, count: int, depth: int, level: int) -> None:
    entry[0], entry[1], entry[2], entry[3], entry[4] = at, start, count, depth, level


@kernel
def grow_trees(
    table: Table, bag: Bag, rules: Rules, seeds: np.ndarray, work: Work, nodes: Nodes
) -> np.ndarray:
    """Grow a tree from each seed into `nodes`, and give their starts."""
    starts = np.zeros(len(seeds) + 1, np.int32)
    for tree in range(len(seeds)):
        work.state[0] = seeds[tree]
        fill_bag(bag, work.state, work.mass)
        starts[tree + 1] = _grow_tree(table, rules, work, nodes, peek(starts, tree))
    return starts
