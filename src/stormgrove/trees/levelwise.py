"""One boosted tree, grown level by level: Chen and Guestrin (2016), doi:10.1145/2939672.2939785, eq. 5 and 7.

Rows never move. Each has a byte that names its leaf; at a split the side with more rows keeps the name and
the histogram, less that of the other side, which alone is summed. A tree sees each column in 31 bins, whose
edges are drawn anew for every tree, so an ensemble still cuts between any two of the table's 255.
"""

from typing import Any, NamedTuple

import numpy as np

from .binning import MISSING
from .form import LEAF
from .lanes import (
    LANE,
    RUN,
    WIDTH,
    count_true,
    keep_apart,
    largest,
    last_lane,
    load,
    load_run,
    load_word,
    peek,
    spread,
    stage,
    step,
    store,
    sums_before,
    to_bits,
    to_float,
    to_word,
    unzip,
    where,
)

BINS = 32
"""The last holds the missing values."""
DEEPEST = 8
"""A byte names the leaves of this many levels."""
BLOCK = 33 * RUN
"""Rows whose codes lie together, column after column. An odd multiple keeps them in different cache sets."""
_LOW = 2**32 - 1
_RUNS_COUNTED = 16
_BITS = np.arange(256)[:, None] >> np.arange(WIDTH) & 1
_PLACES_OF_BITS = np.argsort(1 - _BITS, axis=1, kind="stable").astype(np.int32).ravel()
_COUNT_OF_BITS = _BITS.sum(axis=1).astype(np.uint8)
# What is known of each leaf: its sums, its node, and the split that parted it from an older leaf.
TOTAL, NODE, OPEN, PARENT, COLUMN, FIRST_CODE, CODES = range(LEAF_FIELDS := 7)


class Rules(NamedTuple):
    depth: int
    training_rows: int
    """The first so many. The rest only follow the splits."""
    row_limit: int
    """A row is drawn if its random byte is at most this."""
    tree_columns: int
    level_columns: int
    node_columns: int
    least_weight: float
    least_gain: float
    l2: float
    l1: float
    rate: float


class Room(NamedTuple):
    """What the trees of one ensemble reuse."""

    codes: np.ndarray
    """uint8: blocks × the tree's columns × BLOCK."""
    leaf: np.ndarray
    """uint8 for each row."""
    slopes: np.ndarray
    """int64 for each training row: the loss's first derivative in the upper half, the second in the lower."""
    histograms: np.ndarray
    """Sums of slopes: leaves × the tree's columns × BINS."""
    halves: np.ndarray
    """The same memory as int32."""
    listed: np.ndarray
    leaves: np.ndarray
    """int64: leaves × LEAF_FIELDS."""
    order: np.ndarray
    """The tree's columns by position, shuffled as they are drawn."""
    state: np.ndarray


class Nodes(NamedTuple):
    """As in `Trees`, but `feature` is a position among the tree's columns, and `cut` a code."""

    feature: np.ndarray
    cut: np.ndarray
    missing_left: np.ndarray
    left: np.ndarray
    value: np.ndarray
    cover: np.ndarray
    gain: np.ndarray


@step
def below(state: np.ndarray, bound: int) -> int:
    """A random whole number less than `bound`."""
    store(state, 0, peek(state, 0) * 6364136223846793005 + 1442695040888963407)
    return ((peek(state, 0) >> 33) & 0x7FFFFFFF) * bound >> 31


@step
def draw(state: np.ndarray, order: np.ndarray, count: int, among: int) -> None:
    """Bring `count` of the first `among` entries, at random, to the front."""
    for at in range(count * (count < among)):
        other, kept = at + below(state, among - at), peek(order, at)
        store(order, at, peek(order, other))
        store(order, other, kept)


@stage
def coarsen(ranks: np.ndarray, stretch: int, shift: int, codes: np.ndarray, columns: int) -> None:
    """Write one column's codes: (rank × stretch + shift) ÷ 256. The casts let 32 be worked at once."""
    keep_apart()
    for first in range(0, len(ranks), BLOCK):
        given, written = ranks[first : first + BLOCK], codes[first * columns :]
        for row in range(len(given)):
            code = np.uint8(
                np.uint16(np.uint16(np.uint16(given[row]) * np.uint16(stretch)) + np.uint16(shift)) >> 8
            )
            written[row] = np.uint8(BINS - 1) if given[row] == MISSING else code


@step
def _add_rows(room: Room, first: int, count: int, columns: int, column: int, width: int) -> None:
    """Called with a constant width, so that each width becomes one straight loop."""
    codes, leaf, slopes = (
        room.codes[first * columns + column * BLOCK :],
        room.leaf[first:],
        room.slopes[first:],
    )
    histograms = room.histograms[column * BINS :]
    for i in range(count):
        row = peek(room.listed, i)
        start, slope = peek(leaf, row) * (columns * BINS), peek(slopes, row)
        for j in range(width):
            at = start + j * BINS + peek(codes, j * BLOCK + row)
            store(histograms, at, peek(histograms, at) + slope)


@stage
def _sum_block(room: Room, rules: Rules, chances: np.ndarray, first: int, newest: int) -> None:
    """Add a block's drawn rows to the histograms of the leaves from `newest` on."""
    keep_apart()
    count, columns = 0, rules.tree_columns
    for start in range(0, min(BLOCK, rules.training_rows - first), RUN):
        drawn = rules.row_limit >= load_run(chances, first + start)
        word = to_word(drawn & (load_run(room.leaf, first + start) >= newest))
        for offset in range(0, RUN, 8):
            bits = (word >> offset) & 255
            store(room.listed, count, load(_PLACES_OF_BITS, bits * WIDTH) + (start + offset))
            count += peek(_COUNT_OF_BITS, bits)
    for column in range(0, columns - 7, 8):
        _add_rows(room, first, count, columns, column, 8)
    if columns & 4:
        _add_rows(room, first, count, columns, columns & -8, 4)
    if columns & 2:
        _add_rows(room, first, count, columns, columns & -4, 2)
    if columns & 1:
        _add_rows(room, first, count, columns, columns & -2, 1)


@step
def _within(codes: np.ndarray, at: int, first_code: int, count: int) -> Any:
    """Which of a run of codes are among `count` from the first, going round from the last to 0."""
    return count > ((load_run(codes, at) - first_code) & (BINS - 1))


@stage
def _sweep(room: Room, rules: Rules, chances: np.ndarray, newest: int, count: int, summing: bool) -> None:
    """Send rows to the new leaves, from `newest` up to `count`, and bring the histograms up to date."""
    keep_apart()
    size = rules.tree_columns * BINS * 2
    for at in range(newest * size, count * size * summing, WIDTH):
        store(room.halves, at, spread(0))
    for first in range(0, len(room.leaf), BLOCK):
        leaf = room.leaf[first : first + BLOCK]
        for new in range(max(newest, 1), count):
            own = room.leaves[new]
            codes = room.codes[first * rules.tree_columns + own[COLUMN] * BLOCK :]
            parent, first_code, span = own[PARENT], own[FIRST_CODE], own[CODES]
            for at in range(0, len(leaf), RUN):
                names = load_run(leaf, at)
                store(leaf, at, where((names == parent) & _within(codes, at, first_code, span), new, names))
        if summing and first < rules.training_rows:
            _sum_block(room, rules, chances, first, newest)
    for new in range(max(newest, 1), count * summing):
        whole, part = room.halves[room.leaves[new, PARENT] * size :], room.halves[new * size :]
        for at in range(0, size, WIDTH):
            store(whole, at, load(whole, at) - load(part, at))


@step
def _merit(pull: Any, weight: Any, l1: float, l2: float) -> tuple[Any, Any]:
    """Twice the fall in loss that a leaf brings, as a numerator and a denominator."""
    pull = where(pull > 0.0, pull, 0.0 - pull) - l1
    pull = where(pull > 0.0, pull, 0.0)
    return pull * pull, weight + l2


@step
def _keep_best(best: Any, names: Any, weight: Any, pull: Any, total: int, limits: Any) -> Any:
    """Score the splits that send these sums left."""
    least, l1, l2 = limits
    rest = (total & _LOW) - weight
    a, b = _merit(to_float(pull), to_float(weight), l1, l2)
    c, d = _merit(to_float((total >> 32) - pull), to_float(rest), l1, l2)
    score = to_bits((a * d + c * b) / (b * d))
    better = (score > best[0]) & (weight >= least) & (rest >= least)
    return where(better, score, best[0]), where(better, names, best[1])


@stage
def _best_split(room: Room, rules: Rules, leaf: int, limits: Any) -> tuple[float, int]:
    """The merit of the two sides, and (column × 2 + whether missing values go left) × BINS + last code."""
    keep_apart()
    best, total = (spread(0), spread(0)), room.leaves[leaf, TOTAL]
    for at in range(rules.node_columns):
        column = peek(room.order, at)
        start = (leaf * rules.tree_columns + column) * BINS
        missing = peek(room.histograms, start + BINS - 1)
        weight_before = pull_before = spread(0)
        for code in range(0, BINS, WIDTH):
            weight, pull = unzip(load_word(room.halves, 2 * (start + code)))
            weight, pull = (
                weight + sums_before(weight) + weight_before,
                pull + sums_before(pull) + pull_before,
            )
            weight_before, pull_before = last_lane(weight), last_lane(pull)
            names = load(LANE, 0) + (column * 2 * BINS + code)
            best = _keep_best(best, names, weight, pull, total, limits)
            if missing:
                # The last lane counts the missing values twice, which leaves it no weight on the right.
                best = _keep_best(
                    best, names + BINS, weight + (missing & _LOW), pull + (missing >> 32), total, limits
                )
    score = largest(best[0])
    name = -largest(where(best[0] == score, 0 - best[1], -0x7FFFFFFF))
    return float(np.int32(score).view(np.float32)), name


@step
def _fewer_within(room: Room, rules: Rules, leaf: int, column: int, first_code: int, span: int) -> bool:
    """Whether a sample of the leaf's rows has no more with these codes than with others."""
    balance, stride = 0, RUN * (1 + rules.training_rows // (RUN * _RUNS_COUNTED))
    for at in range(0, rules.training_rows, stride):
        start = (at - at % BLOCK) * rules.tree_columns + column * BLOCK + at % BLOCK
        own = load_run(room.leaf, at) == leaf
        balance += 2 * count_true(own & _within(room.codes, start, first_code, span)) - count_true(own)
    return balance <= 0


@step
def _settle(nodes: Nodes, node: int, total: int, rules: Rules, pull_unit: float, weight_unit: float) -> float:
    """Make the node a leaf, and give its merit."""
    pull, weight = (total >> 32) * pull_unit, (total & _LOW) * weight_unit
    size = max(abs(pull) - rules.l1, 0.0)
    value = size / max(weight + rules.l2, weight_unit)
    nodes.feature[node], nodes.left[node], nodes.missing_left[node] = LEAF, LEAF, False
    nodes.value[node], nodes.cover[node] = rules.rate * (-value if pull > 0 else value), weight
    nodes.gain[node] = 0
    return size * value


@stage
def grow_tree(
    room: Room,
    rules: Rules,
    chances: np.ndarray,
    nodes: Nodes,
    root: int,
    pull_unit: float,
    weight_unit: float,
) -> int:
    """Write nodes from `root` on, leave each row's leaf in `room`, and give the number of leaves."""
    keep_apart()
    leaves, count = room.leaves, np.int64(1)
    least = int(min(max(1.0, rules.least_weight / weight_unit), 2.0**31 - 1))
    limits = least, rules.l1 / pull_unit, rules.l2 / weight_unit
    for row in range(len(room.leaf)):
        store(room.leaf, row, 0)
    _sweep(room, rules, chances, np.int64(0), np.int64(1), np.bool_(True))  # typed, so that it compiles once
    leaves[0, TOTAL], leaves[0, NODE], leaves[0, OPEN] = 0, root, 1
    for code in range(BINS):
        leaves[0, TOTAL] += room.histograms[code]
    for level in range(rules.depth):
        newest = count
        draw(room.state, room.order, rules.level_columns, rules.tree_columns)
        for leaf in range(newest):
            total, node = leaves[leaf, TOTAL], leaves[leaf, NODE]
            if not leaves[leaf, OPEN] or (total & _LOW) < 2 * least:
                continue
            draw(room.state, room.order, rules.node_columns, rules.level_columns)
            score, name = _best_split(room, rules, leaf, limits)
            before = _settle(nodes, node, total, rules, pull_unit, weight_unit)
            gain = score * pull_unit * pull_unit / weight_unit - before
            if gain <= rules.least_gain + 1e-6 * before:
                leaves[leaf, OPEN] = 0
                continue
            column, missing_left, cut = name // (2 * BINS), name // BINS % 2, name % BINS
            start = (leaf * rules.tree_columns + column) * BINS
            missing = room.histograms[start + BINS - 1]
            left = missing * missing_left
            for code in range(cut + 1):
                left += peek(room.histograms, start + code)
            if not missing:
                missing_left = 2 * (left & _LOW) > (total & _LOW)
            child = root + 2 * count - 1
            nodes.feature[node], nodes.cut[node], nodes.missing_left[node] = column, cut, missing_left
            nodes.left[node], nodes.gain[node] = child, gain
            first_code, span = (BINS - 1) * missing_left, cut + 1 + missing_left
            goes_left = _fewer_within(room, rules, leaf, column, first_code, span)
            if not goes_left:
                first_code, span, left = cut + 1, BINS - span, total - left
            new = leaves[count]
            new[TOTAL], new[NODE], new[OPEN] = left, child + 1 - goes_left, 1
            new[PARENT], new[COLUMN], new[FIRST_CODE], new[CODES] = leaf, column, first_code, span
            leaves[leaf, TOTAL], leaves[leaf, NODE] = total - left, child + goes_left
            count += 1
        if count == newest:
            break
        _sweep(room, rules, chances, newest, count, level + 1 < rules.depth)
    for leaf in range(count):
        _settle(nodes, leaves[leaf, NODE], leaves[leaf, TOTAL], rules, pull_unit, weight_unit)
    return int(count)
