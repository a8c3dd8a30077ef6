"""The rows of totals and means that a spreadsheet keeps below its data."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .numbers import MISSING, as_text, matches, parse_numbers

MOST_FOOTER_ROWS = 12
_TOTAL = r"(sub|grand |overall )?totals?|summe|gesamt(ergebnis|summe)?|σ"
# These may also be names, such as the Somme, so the row's numbers must bear them out.
_STATISTIC = (
    r"(grand |overall )?(means?|averages?|avg|median|min(imum)?|max(imum)?|count)"
    r"|sums?|somme|mittel(wert)?|moyenne|anzahl|sd|st(d|andard)?\.? ?(dev(iation)?)?"
)
LABEL = re.compile(rf"(?:({_TOTAL})|{_STATISTIC})\.? ?(\(.*\))?:?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+−]?[\d.,' ]+([eE].\d+)?%?")
_DATE = re.compile(r"\d\d?\.\d\d?\.(\d\d){1,2}( .*)?|(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d\d){0,3}")
_SUMMARIES: list[Callable] = [np.sum, np.mean, np.median, np.min, np.max, len, lambda each: each.std(ddof=1)]


def _cell(column: pa.ChunkedArray, row: int) -> str:
    text = "" if (value := column[row].as_py()) is None else str(value).strip()
    return "" if text.lower() in MISSING else text


def _numbers(column: pa.ChunkedArray) -> np.ndarray:
    return column.to_numpy() if pa.types.is_floating(column.type) else parse_numbers(as_text(column))[0]


def _summarises(column: pa.ChunkedArray, row: int, end: int, *, exactly: bool) -> bool:
    """Whether a cell is a summary of the column's first `end` rows; an exact one is a sum or a mean."""
    values = _numbers(column)
    cell, above = values[row], values[:end][np.isfinite(values[:end])]
    if len(above) < 4 or not np.ptp(above):
        return False
    if exactly:
        return bool(cell and np.isclose(cell, [above.sum(), above.mean()], rtol=1e-7, atol=0).any())
    rounding = 0.51 * 10.0 ** -len(np.format_float_positional(cell).partition(".")[2])
    return bool(np.isclose(cell, [summary(above) for summary in _SUMMARIES], atol=rounding).any())


def _is_date(column: pa.ChunkedArray, cell: str) -> bool:
    return all(_DATE.fullmatch(each.removesuffix(".0")) for each in (cell, _cell(column, 0)))


def _is_summary(table: pa.Table, row: int, end: int) -> bool:
    cells = {place: cell for place, column in enumerate(table.columns) if (cell := _cell(column, row))}
    words = [
        place
        for place, cell in cells.items()
        if not _NUMBER.fullmatch(cell) or _is_date(table.column(place), cell)
    ]
    numeric = [table.column(place) for place in cells if place not in words]
    if not words:
        return len(numeric) > 1 and all(_summarises(each, row, end, exactly=True) for each in numeric)
    # A row with a date or a site of its own is data, although a member be called "mean" or a station "Max".
    label = LABEL.fullmatch(cells[words[0]])
    if not label or not all(cells[at].lower() == "all" or LABEL.fullmatch(cells[at]) for at in words):
        return False
    above = as_text(table.column(words[0]))[:end]
    if not len(above) or pc.any(pc.equal(above, label[0])).as_py():
        return False
    return (
        bool(label[1])
        or matches(above[:200], r"^[-+]?\d").mean() > 0.9
        or 2 * sum(_summarises(each, row, end, exactly=False) for each in numeric) > len(numeric)
    )


def summary_rows(table: pa.Table) -> np.ndarray:
    """A mask of the totals at the foot of a table, any notes below them, and the subtotals above."""
    found, end = np.zeros(len(table), bool), len(table)
    for row in reversed(range(max(1, end - MOST_FOOTER_ROWS), end)):
        cells = (cell for column in table.columns if (cell := _cell(column, row)))
        first, second = next(cells, ""), next(cells, "")
        if second and not any(LABEL.fullmatch(cell) for cell in (first, second, *cells)):
            end = row if _is_summary(table, row, row) else end
            break
        end = row
    start = next((row for row in range(end, len(table)) if _is_summary(table, row, end)), len(table))
    found[start:] = True
    for column in table.columns if start < len(table) else ():
        if grand := re.fullmatch(r"(?i)grand (\w+)", _cell(column, start)):
            found |= matches(as_text(column), rf"(?i)\s{grand[1]}$")
    return found
