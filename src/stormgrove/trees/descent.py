"""Sending a tile of rows down the trees.

Rows go as sets, with a bit for each row, so a split costs the same however many reach it. Like rows mostly
stay together, and then few splits are visited at all. Trees repeat each other's tests, so each is put to a
tile only once. When the sets grow too many, the rows walk on by themselves.
"""

from typing import Any, NamedTuple

import numpy as np

from .lanes import (
    CELL,
    RUN,
    SET,
    WIDTH,
    WORD,
    aligned,
    from_bits,
    from_word,
    keep_apart,
    kernel,
    load,
    load_cell,
    load_cells,
    load_run,
    load_set,
    load_word,
    lowest_bit,
    peek,
    prefetch,
    spread_set,
    spread_word,
    stage,
    step,
    store,
    to_word,
    united,
    unzip,
    where,
)
from .packing import LEFT, RIGHT, TEST, THRESHOLD, TILE, Packed

_MOST_SETS = 2048
_MOST_ANSWERS = 2**13
_ROWS_IN_SET = 12
"""With fewer than this to a set, it is cheaper for the rows to walk."""
_NOWHERE = -(2**31)


class Room(NamedTuple):
    """What one thread works in."""

    columns: np.ndarray
    answers: np.ndarray
    """Sets of the rows that some test sends right."""
    answer_of: np.ndarray
    """For each test, the serial number of its latest answer."""
    serials: np.ndarray
    """The first serial number that still holds, and the next."""
    sets: np.ndarray
    """Those of one tree, level by level. The first has every row."""
    set_at: np.ndarray
    """Each set's node; _NOWHERE if it is empty or has been divided."""
    planes: np.ndarray
    """Sets of the rows that have each bit in their label."""
    label_at: np.ndarray
    row_at: np.ndarray
    walker: np.ndarray
    """The rows that are still walking."""
    walker_at: np.ndarray
    walker_split: np.ndarray


def room_for(packed: Packed) -> Room:
    return Room(
        columns=aligned(len(packed.used) * (packed.tile + WIDTH)),
        answers=aligned(min(2 * len(packed.column), _MOST_ANSWERS) * SET),
        answer_of=np.zeros(2 * len(packed.column), np.int64),
        serials=np.ones(2, np.int64),
        sets=aligned(_MOST_SETS * SET),
        set_at=aligned(_MOST_SETS + RUN),
        planes=aligned(TILE.bit_length() * SET),
        label_at=aligned(TILE),
        row_at=aligned(TILE),
        walker=aligned(TILE),
        walker_at=aligned(TILE),
        walker_split=aligned(CELL * TILE),
    )


@stage
def _transpose(packed: Packed, room: Room, first: np.ndarray, strides: Any, rows: np.ndarray) -> bool:
    """Lay the rows out by feature, and say whether any value is NaN."""
    keep_apart()
    (down, across), any_nan, length = strides, False, packed.tile + WIDTH
    for top in range(0, len(rows), WIDTH):
        for j in range(len(packed.used)):
            source = peek(packed.used, j) * across
            for i in range(top, min(top + WIDTH, len(rows))):
                store(room.columns, j * length + i, peek(first, peek(rows, i) * down + source))
    for j in range(len(packed.used)):
        for i in range(j * length, j * length + len(rows)):
            any_nan |= peek(room.columns, i) & 0x7FFFFFFF > 0x7F800000
    return any_nan


@step
def _answer(packed: Packed, room: Room, split: int, n_rows: int, any_nan: bool) -> Any:
    """The set of all the tile's rows that a split would send right. Any comparison with NaN is false."""
    test = peek(packed.splits, CELL * split + TEST) & (any_nan - 2)
    if peek(room.answer_of, test) < room.serials[0]:
        if room.serials[1] - room.serials[0] == _MOST_ANSWERS:
            room.serials[0] = room.serials[1]
        column = peek(packed.column, test >> 1)
        threshold = from_bits(spread_word(peek(packed.splits, CELL * split + THRESHOLD)))
        place = (room.serials[1] - room.serials[0]) * SET
        for word in range((n_rows + WORD - 1) // WORD):
            values = from_bits(load_word(room.columns, column + word * WORD))
            right = ~to_word(threshold >= values) if test & 1 else to_word(values > threshold)
            store(room.answers, place + word, right)
        store(room.answer_of, test, room.serials[1])
        room.serials[1] += 1
    return load_set(room.answers, (peek(room.answer_of, test) - room.serials[0]) * SET)


@step
def _above(nodes: np.ndarray, start: int, stop: int, least: int) -> int:
    """A bit for each of the next RUN nodes, before `stop`, that is above `least`."""
    bits = to_word(load_run(nodes, start) > least)
    return bits if stop - start >= RUN else bits & (1 << stop - start) - 1


@stage
def _divide(packed: Packed, room: Room, tree: int, n_rows: int, any_nan: bool) -> Any:
    """Divide sets level by level while that pays. Gives their number, and whether rows must walk on."""
    keep_apart()
    store(room.set_at, 0, peek(packed.roots, tree))
    level, n_sets = 0, 1
    while level < n_sets:
        stop = n_sets
        if (stop - level) * _ROWS_IN_SET > n_rows or stop + 2 * (stop - level) > _MOST_SETS:
            return n_sets, True
        for start in range(level, stop, RUN):
            moving = _above(room.set_at, start, stop, -1)
            while moving:
                parent, moving = start + lowest_bit(moving), moving & moving - 1
                split, rows = peek(room.set_at, parent), load_set(room.sets, parent * SET)
                right = rows & _answer(packed, room, split, n_rows, any_nan)
                store(room.set_at, parent, _NOWHERE)
                _add_set(packed, room, n_sets, rows ^ right, peek(packed.splits, CELL * split + LEFT))
                _add_set(packed, room, n_sets + 1, right, peek(packed.splits, CELL * split + RIGHT))
                n_sets += 2
        level = stop
    return n_sets, False


@step
def _add_set(packed: Packed, room: Room, number: int, rows: Any, node: int) -> None:
    store(room.sets, number * SET, rows)
    store(room.set_at, number, _NOWHERE + (node - _NOWHERE) * (united(rows) != 0))
    prefetch(packed.splits, CELL * max(node, 0))
    prefetch(packed.value, max(~node, 0))


@stage
def _label(room: Room, n_sets: int, n_rows: int) -> None:
    """Find each row's node. Sets are labelled in Gray's code, in which only one bit changes at a time."""
    keep_apart()
    count, n_planes, so_far = 0, 0, spread_set(0)
    for start in range(0, n_sets, RUN):
        held = _above(room.set_at, start, n_sets, _NOWHERE)
        while held:
            number, held = start + lowest_bit(held), held & held - 1
            if count == 1 << n_planes:
                store(room.planes, n_planes * SET, spread_set(0))
                n_planes += 1
            if count:
                plane = lowest_bit(count) * SET
                store(room.planes, plane, load_set(room.planes, plane) ^ so_far ^ -1)
            so_far = so_far ^ load_set(room.sets, number * SET)
            store(room.label_at, count ^ count >> 1, peek(room.set_at, number))
            count += 1
    for word in range((n_rows + WORD - 1) // WORD):
        labels = spread_word(0)
        for bit in range(n_planes):
            labels = where(from_word(peek(room.planes, bit * SET + word)), labels ^ 1 << bit, labels)
        store(room.row_at, word * WORD, labels)
    for row in range(n_rows):
        store(room.row_at, row, peek(room.label_at, peek(room.row_at, row)))


@stage
def _walk(packed: Packed, room: Room, n_rows: int) -> None:
    """Take the rows to their leaves, in step and in short loops, so that waits for memory overlap."""
    keep_apart()
    for row in range(n_rows):
        store(room.walker, row, row)
        store(room.walker_at, row, peek(room.row_at, row))
    walking = n_rows
    while walking:
        before, walking = walking, 0
        for start in range(0, before, RUN):
            moving = _above(room.walker_at, start, before, -1)
            arrived = _above(room.walker_at, start, before, _NOWHERE) ^ moving
            while arrived:
                i, arrived = start + lowest_bit(arrived), arrived & arrived - 1
                store(room.row_at, peek(room.walker, i), peek(room.walker_at, i))
            while moving:
                i, moving = start + lowest_bit(moving), moving & moving - 1
                store(
                    room.walker_split,
                    CELL * walking,
                    load_cell(packed.splits, CELL * peek(room.walker_at, i)),
                )
                store(room.walker, walking, peek(room.walker, i))
                walking += 1
        for i in range(walking):
            column = peek(packed.column, peek(room.walker_split, CELL * i + TEST) >> 1)
            store(room.walker_at, i, peek(room.columns, column + peek(room.walker, i)))
        for i in range(0, walking, WIDTH):
            test, bits, left, right = unzip(load_cells(room.walker_split, CELL * i))
            value, threshold = from_bits(load(room.walker_at, i)), from_bits(bits)
            if_nan = where(test & 1 == 1, right, left)
            store(room.walker_at, i, where(value > threshold, right, where(threshold >= value, left, if_nan)))


@step
def _fetch_tree(packed: Packed, tree: int, n_rows: int) -> None:
    """Read a tree into the cache in order, if the rows would reach much of it in any case."""
    root = peek(packed.roots, tree)
    end = peek(packed.roots, tree + 1) if tree + 1 < len(packed.roots) else len(packed.splits) // CELL
    for split in range(root, end if root >= 0 and end - root < 8 * n_rows else root, 4):
        prefetch(packed.splits, CELL * split)
        prefetch(packed.value, split + tree)


@kernel
def descend(
    packed: Packed,
    room: Room,
    first: np.ndarray,
    strides: tuple[int, int],
    rows: np.ndarray,
    sums: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """For some rows of a table, add the leaves' values to `sums` or note the leaves. The other is empty.

    The table is given as the bits of its first value and its strides, so that one kernel reads any layout.
    """
    for start in range(0, len(rows), packed.tile):
        size, own = min(packed.tile, len(rows) - start), sums[start : start + packed.tile]
        for word in range(SET):
            store(room.sets, word, (1 << min(max(size - word * WORD, 0), WORD)) - 1)
        any_nan = _transpose(packed, room, first, strides, rows[start : start + size])
        room.serials[0] = room.serials[1]
        for tree in range(len(packed.roots)):
            n_sets, unfinished = _divide(packed, room, tree, size, any_nan)
            if unfinished:
                _fetch_tree(packed, tree, size)
            _label(room, n_sets, size)
            if unfinished:
                _walk(packed, room, size)
            for row in range(len(own)):
                own[row] += packed.value[np.uint64(~peek(room.row_at, row))]
            for row in range(size if len(leaves) else 0):
                store(leaves, tree * len(rows) + start + row, peek(packed.position, ~peek(room.row_at, row)))
