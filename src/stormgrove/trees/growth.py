"""The kernel that grows trees, depth first, on binned features."""

import math
from typing import Any, NamedTuple

import numpy as np

from .bagging import Bag, fill_bag, random_below
from .binning import MISSING, midpoint
from .form import LEAF
from .lanes import CELL, WIDTH, kernel, load_cell, peek, step, store
from .splitting import (
    CONSTANT,
    COUNT,
    GROUP,
    HISTOGRAM,
    MISSING_LEFT,
    PLACE_SHIFT,
    ROW,
    SAW_MISSING,
    SMALL,
    TARGET,
    WEIGHT,
    Layout,
    Node,
    no_split,
    search,
    winner,
)

SQUARED_ERROR, GINI, ENTROPY = range(3)
_RANGE = 2.0**30
"""A node's sums are scaled to this, which leaves int32 room for rounding."""
_CACHE_LINE = 64


class Table(NamedTuple):
    by_feature: np.ndarray
    by_row: np.ndarray
    low: np.ndarray
    high: np.ndarray
    n_bins: np.ndarray
    columns: np.ndarray
    y: np.ndarray


class Rules(NamedTuple):
    criterion: int
    max_depth: int
    max_features: int
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float


class Nodes(NamedTuple):
    """The node arrays of `Trees`, in its order."""

    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    left: np.ndarray
    value: np.ndarray
    cover: np.ndarray
    gain: np.ndarray


class _Work(NamedTuple):
    cells: np.ndarray
    """Room for the bag twice over: each split moves its rows to the other half."""
    mass: np.ndarray
    order: np.ndarray
    """Positions in `columns`, shuffled so that a node's draw comes first."""
    group: np.ndarray
    scratch: np.ndarray
    stack: np.ndarray
    state: np.ndarray


def new_work(table: Table, bag: Bag, rules: Rules) -> _Work:
    n_rows = min(bag.draws or len(bag.rows), len(bag.rows))
    scratch = np.zeros(GROUP * (HISTOGRAM + SMALL) + 2 * WIDTH, np.int32)
    return _Work(
        cells=np.empty(2 * (n_rows + 1) * CELL, np.int32),
        mass=np.empty(len(table.y), np.float32),
        order=np.empty(len(table.columns), np.int64),
        group=np.empty(GROUP, np.int64),
        scratch=scratch[-scratch.ctypes.data % _CACHE_LINE // scratch.itemsize :],
        stack=np.empty((rules.max_depth + 2, 4), np.int64),
        state=np.empty(1, np.uint64),
    )


@step
def _summarise(work: _Work, y: np.ndarray, start: int, count: int) -> tuple[float, float, float, float]:
    """The rows' weight and mean, and how far their least and greatest targets lie from the mean."""
    origin = y[peek(work.cells, start * CELL)]
    weight = total = least = most = 0.0
    for i in range(start, start + count):
        row = np.uint64(peek(work.cells, i * CELL))
        offset = y[row] - origin
        weight += work.mass[row]
        total += work.mass[row] * offset
        least, most = min(least, offset), max(most, offset)
    mean = total / weight
    return weight, origin + mean, mean - least, most - mean


@step
def _quantise(work: _Work, y: np.ndarray, start: int, count: int, amounts: bool) -> float:
    """Write weights and targets as integers that fill the range. Gives the weights' scale, or 0 if pure."""
    weight, mean, below, above = _summarise(work, y, start, count)
    if below + above == 0:
        return 0.0
    scale = 2.0 ** (math.frexp(_RANGE / weight)[1] - 1)  # a power of two keeps whole weights exact
    target_scale = _RANGE / (weight * max(min(below, above), 1e-6 * (below + above)))
    for i in range(start, start + count):
        row = np.uint64(peek(work.cells, i * CELL))
        whole = max(1, int(work.mass[row] * scale + 0.5))
        target = np.rint(work.mass[row] * (y[row] - mean) * target_scale) if amounts else whole * y[row]
        store(work.cells, i * CELL + WEIGHT, whole)
        store(work.cells, i * CELL + TARGET, target)
    return scale


@step
def _totals(work: _Work, start: int, count: int) -> tuple[int, int]:
    sums = load_cell(work.cells, start * CELL)
    for i in range(start + 1, start + count):
        sums = sums + load_cell(work.cells, i * CELL)
    spare = GROUP * HISTOGRAM
    store(work.scratch, spare, sums)
    return peek(work.scratch, spare + WEIGHT), peek(work.scratch, spare + TARGET)


@step
def _cheaper_layout(table: Table, count: int, n_drawn: int) -> Layout:
    """The way round in which the node's rows touch fewer cache lines."""
    n_rows, n_features = table.by_row.shape
    by_feature = n_drawn * min(count, n_rows // _CACHE_LINE)
    if by_feature < count * min(n_drawn, n_features // _CACHE_LINE + 1):
        return Layout(table.by_feature, 1, n_rows)
    return Layout(table.by_row, n_features, 1)


@step
def _best_split(table: Table, work: _Work, node: Node, layout: Layout, wanted: int) -> tuple[int, int, int]:
    """Draw `wanted` features, and more for as long as all are constant in the node, as scikit-learn does."""
    best, order, place = no_split(), work.order, 0
    while True:
        groups_left = (wanted - place + GROUP - 1) // GROUP
        size = (wanted - place) // groups_left
        for j in range(size):
            other = place + j + random_below(work.state, len(order) - place - j)
            order[place + j], order[other] = order[other], order[place + j]
            work.group[j] = peek(table.columns, order[place + j])
        best = search(best, node, work.cells, layout, work.group[:size], place, table.n_bins, work.scratch)
        place += size
        if place == wanted:
            score, name, n_left = winner(best)
            if score != CONSTANT or place == len(order):
                return score, name, n_left
            wanted += 1


@step
def _partition(cells: np.ndarray, node: Node, layout: Layout, column: int, name: int, to: int, n: int) -> int:
    """Move the rows to `to`, the n that go left first, in order. Gives the least code that went right."""
    shift, cut = int((name & MISSING_LEFT) > 0), name & MISSING
    left, right, gap = to, to + n, MISSING
    for i in range(node.start, node.start + node.count):
        code = peek(layout.codes, column * layout.feature_step + peek(cells, i * CELL) * layout.row_step)
        beyond = ((code + shift) & MISSING) - cut - 1
        goes_left = beyond >> 63  # all ones or all zeros: a branch here would be mispredicted
        store(cells, (right + ((left - right) & goes_left)) * CELL, load_cell(cells, i * CELL))
        left -= goes_left
        right += 1 + goes_left
        gap = min(gap, beyond & 0xFFFF)
    return cut + 1 + gap - shift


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
def _grow_tree(table: Table, rules: Rules, work: _Work, nodes: Nodes, root: int, weighted: bool) -> int:
    """Grow a tree on the rows that have mass, and give the position after its last node."""
    cells, stack, half = work.cells, work.stack, len(work.cells) // (2 * CELL)
    count, total, scale = 0, 0.0, 0.0
    for row in range(len(work.mass)):
        store(cells, count * CELL + ROW, row)
        store(cells, count * CELL + COUNT, 1)
        count += work.mass[row] > 0
        total += work.mass[row]
    for i in range(len(work.order)):
        work.order[i] = i
    amounts = rules.criterion == SQUARED_ERROR
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = root, 0, count, 0
    pending, end = 1, root + 1
    while pending:
        pending -= 1
        at, start, count, depth = stack[pending, 0], stack[pending, 1], stack[pending, 2], stack[pending, 3]
        splits = depth < rules.max_depth and count >= rules.min_samples_split
        if splits and (amounts or weighted or depth == 0):
            scale = _quantise(work, table.y, start, count, amounts)
            splits = scale > 0
        if splits:
            weight, target = _totals(work, start, count)
            splits = amounts or 0 < target < weight
        if splits:
            least = max(1, math.ceil(min(rules.min_weight_fraction_leaf * total * scale, _RANGE)))
            node = Node(
                start, count, weight, target, rules.min_samples_leaf, least, rules.criterion == ENTROPY
            )
            layout = _cheaper_layout(table, count, rules.max_features)
            score, name, n_left = _best_split(table, work, node, layout, rules.max_features)
            splits = score >= 0
        if not splits:
            nodes.cover[at], nodes.value[at], _, _ = _summarise(work, table.y, start, count)
            nodes.feature[at], nodes.left[at], nodes.gain[at] = LEAF, LEAF, 0
            nodes.threshold[at], nodes.missing_left[at] = 0, False
            continue
        feature = work.order[name >> PLACE_SHIFT]
        column, to = peek(table.columns, feature), start - half if depth % 2 else start + half
        first_right = _partition(cells, node, layout, column, name, to, n_left)
        missing_left = (name & MISSING_LEFT) > 0
        last_left = (name & MISSING) - missing_left
        nodes.feature[at], nodes.left[at] = feature, end
        nodes.threshold[at] = midpoint(table.high[column, last_left], table.low[column, first_right])
        nodes.missing_left[at] = missing_left if name & SAW_MISSING else 2 * n_left > count
        for child, first, size in (end + 1, to + n_left, count - n_left), (end, to, n_left):
            stack[pending, 0], stack[pending, 1], stack[pending, 2] = child, first, size
            stack[pending, 3] = depth + 1
            pending += 1
        end += 2
    _fill_branches(nodes, root, end, rules.criterion)
    return end


@kernel
def grow_trees(
    table: Table, bag: Bag, rules: Rules, seeds: np.ndarray, work: Any, nodes: Nodes
) -> np.ndarray:
    """Grow a tree from each seed into `nodes`, and give their starts."""
    starts = np.zeros(len(seeds) + 1, np.int32)
    for tree in range(len(seeds)):
        work.state[0] = seeds[tree]
        fill_bag(bag, work.state, work.mass)
        starts[tree + 1] = _grow_tree(table, rules, work, nodes, peek(starts, tree), len(bag.weight) > 0)
    return starts
