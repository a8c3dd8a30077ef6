"""Histograms of cells, one for each feature, lying end to end."""

from typing import Any

import numpy as np

from .binning import MISSING
from .cells import Layout
from .lanes import CELL, WIDTH, load, load_cell, peek, spread, step, store

HISTOGRAM = (MISSING + 1) * CELL + WIDTH
"""Padded, so that the same bin of several features does not compete for one cache set."""
PASS = 6
"""Features whose histograms are filled in one pass over the rows; they fit the first-level cache."""
_CHUNK = 1024
"""Rows that stay in the second-level cache from one pass to the next."""


@step
def _add(histograms: np.ndarray, slot: int, code: int, cell: Any) -> None:
    at = slot * HISTOGRAM + code * CELL
    store(histograms, at, load_cell(histograms, at) + cell)


@step
def _fill_pass(
    histograms: np.ndarray, cells: np.ndarray, layout: Layout, columns: np.ndarray, width: int
) -> None:
    """Written out, and called with a constant width, so that each width becomes one straight loop."""
    codes = layout.codes
    starts = (
        peek(columns, 0),
        peek(columns, 1),
        peek(columns, 2),
        peek(columns, 3),
        peek(columns, 4),
        peek(columns, 5),
    )
    for i in range(len(cells) // CELL):
        cell, row = load_cell(cells, i * CELL), peek(cells, i * CELL) * layout.row_step
        a, b, c = peek(codes, starts[0] + row), peek(codes, starts[1] + row), peek(codes, starts[2] + row)
        d, e, f = peek(codes, starts[3] + row), peek(codes, starts[4] + row), peek(codes, starts[5] + row)
        _add(histograms, 0, a, cell)
        if width > 1:
            _add(histograms, 1, b, cell)
        if width > 2:
            _add(histograms, 2, c, cell)
        if width > 3:
            _add(histograms, 3, d, cell)
        if width > 4:
            _add(histograms, 4, e, cell)
        if width > 5:
            _add(histograms, 5, f, cell)


@step
def fill(
    histograms: np.ndarray, cells: np.ndarray, start: int, count: int, layout: Layout, columns: np.ndarray
) -> None:
    """Sum the rows by bin for the features whose codes begin at `columns`. PASS zeros must follow those."""
    for first in range(start, start + count, _CHUNK):
        chunk = cells[first * CELL : min(first + _CHUNK, start + count) * CELL]
        done = 0
        for passes_left in range((len(columns) + PASS - 1) // PASS, 0, -1):
            width = (len(columns) - done) // passes_left
            some, these = histograms[done * HISTOGRAM :], columns[done:]
            for i in range(width * HISTOGRAM // WIDTH * (first == start)):
                store(some, i * WIDTH, spread(0))
            if width == 6:
                _fill_pass(some, chunk, layout, these, 6)
            elif width == 5:
                _fill_pass(some, chunk, layout, these, 5)
            elif width == 4:
                _fill_pass(some, chunk, layout, these, 4)
            elif width == 3:
                _fill_pass(some, chunk, layout, these, 3)
            else:
                _fill_pass(some, chunk, layout, these, min(width, 2))
            done += width


@step
def subtract(whole: np.ndarray, part: np.ndarray) -> None:
    for i in range(len(whole) // WIDTH):
        store(whole, i * WIDTH, load(whole, i * WIDTH) - load(part, i * WIDTH))
