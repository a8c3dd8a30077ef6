"""The rows of a growing tree.

Each row is a cell of four int32: its number, a one, its weight, and its weighted target. A node's cells lie
together, in the table's order. Adding a cell to a histogram's bin updates every sum at once, and exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from .binning import MISSING, transposed
from .lanes import (
    CELL,
    LANE,
    WIDTH,
    count_true,
    largest,
    load,
    load_cell,
    load_cells,
    peek,
    spread,
    step,
    store,
    summed,
    sums_before,
    to_bits,
    to_float,
    unzip,
    where,
)

ROW, COUNT, WEIGHT, TARGET = range(CELL)
RANGE = 2.0**30
"""A node's sums are scaled to this, which leaves int32 room for rounding."""
MOVED_AT_ONCE = 256


class Layout(NamedTuple):
    """The code of a row and feature is codes[row * row_step + feature * feature_step]."""

    codes: np.ndarray
    row_step: int
    feature_step: int


@step
def take_rows(cells: np.ndarray, mass: np.ndarray) -> int:
    """Give a cell to each row that has mass, and count them."""
    count = 0
    for row in range(len(mass)):
        store(cells, count * CELL + ROW, row)
        count += mass[row] > 0
    return count


@step
def summarise(
    cells: np.ndarray, start: int, count: int, mass: np.ndarray, y: np.ndarray
) -> tuple[float, float, float, float]:
    """The rows' weight and mean, and how far their least and greatest targets lie from the mean."""
    origin = y[peek(cells, start * CELL)]
    weight = total = least = most = 0.0
    for i in range(start, start + count):
        row = np.uint64(peek(cells, i * CELL))
        offset = y[row] - origin
        weight += mass[row]
        total += mass[row] * offset
        least, most = min(least, offset), max(most, offset)
    mean = total / weight
    return weight, origin + mean, mean - least, most - mean


@step
def quantise(
    cells: np.ndarray, start: int, count: int, mass: np.ndarray, y: np.ndarray, amounts: bool
) -> float:
    """Write weights and targets as integers that fill the range. Gives the weights' scale, or 0 if pure."""
    weight, mean, below, above = summarise(cells, start, count, mass, y)
    if below + above == 0:
        return 0.0
    scale = 2.0 ** (math.frexp(RANGE / weight)[1] - 1)  # a power of two keeps whole weights exact
    target_scale = RANGE / (weight * max(min(below, above), 1e-6 * (below + above)))
    for i in range(start, start + count):
        row = np.uint64(peek(cells, i * CELL))
        whole = max(1, int(mass[row] * scale + 0.5))
        target = np.rint(mass[row] * (y[row] - mean) * target_scale) if amounts else whole * y[row]
        store(cells, i * CELL + COUNT, 1)
        store(cells, i * CELL + WEIGHT, whole)
        store(cells, i * CELL + TARGET, target)
    return scale


@step
def totals(cells: np.ndarray, start: int, count: int) -> tuple[int, int, float]:
    """The sums of integer weights and targets, and the most that a target departs from the first row's."""
    first = peek(cells, start * CELL + TARGET) / peek(cells, start * CELL + WEIGHT)
    weight = target = contrast = spread(0)
    for i in range(0, count, WIDTH):
        rows, inside = unzip(load_cells(cells, (start + i) * CELL)), count - i > load(LANE, 0)
        weights, targets = where(inside, rows[WEIGHT], 0), where(inside, rows[TARGET], 0)
        departure = to_bits(to_float(targets) - to_float(weights) * first) & 0x7FFFFFFF
        weight, target = weight + weights, target + targets
        contrast = where(departure > contrast, departure, contrast)
    return summed(weight), summed(target), float(np.int32(largest(contrast)).view(np.float32))


@step
def partition(
    cells: np.ndarray,
    start: int,
    count: int,
    layout: Layout,
    column: int,
    cut: int,
    missing_left: bool,
    left: int,
    right: int,
    spare: np.ndarray,
) -> int:
    """Copy rows with ranks up to `cut` to `left`, and others to `right`. Gives the least rank of those."""
    least = spread(MISSING)
    for first in range(start, start + count, MOVED_AT_ONCE):
        size = min(MOVED_AT_ONCE, start + count - first)
        for i in range(size):
            row = peek(cells, (first + i) * CELL)
            store(spare, i, peek(layout.codes, column * layout.feature_step + row * layout.row_step))
        for i in range(0, size, WIDTH):
            code, lane = load(spare, i), load(LANE, 0)
            rank = where(code == MISSING, -1 if missing_left else MISSING, transposed(code))
            goes_right = (rank > cut) & (size - i > lane)
            least = where(goes_right & (least > rank), rank, least)
            ahead, moved = sums_before(where(goes_right, spread(1), 0)), count_true(goes_right)
            store(spare, i, where(goes_right, ahead + right, lane - ahead + left) * CELL)
            left, right = left + WIDTH - moved, right + moved
        for i in range(size):
            store(cells, peek(spare, i), load_cell(cells, (first + i) * CELL))
    return -largest(0 - least)
