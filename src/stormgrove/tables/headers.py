"""Where a table starts among the first rows of a file or sheet, and which of its rows hold nothing."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .names import listed
from .numbers import MISSING, MISSING_NUMBERS, as_text

MOST_COLUMNS = 20_000
HEAD_ROWS = 120
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,:/ TZ+-]*(?:[eE][-+]?\d+)?")  # dates too
_UNIT = re.compile(r"(?!#|n/).*[°%/(\[].*|deg.*|[ckm]?m|kg|h?Pa|mb(ar)?|kts?|knots|mph|in|ft|[CFKhs]|UTC")
Rows = Sequence[Sequence[str]]


def used_width(row: Sequence[str]) -> int:
    return next((place + 1 for place in reversed(range(len(row))) if row[place].strip()), 0)


def _is_comment(row: Sequence[str]) -> bool:
    return row[0].lstrip().startswith("#")


def find_header(rows: Rows, name: str | Path) -> tuple[int, int]:
    """The row that names the columns, which is the fullest above the numbers, and where the data start."""
    filled = {place: [cell.strip() for cell in row] for place, row in enumerate(rows) if used_width(row)}
    if not filled:
        raise InputError(f"{name} is empty. It needs a row of column names, and rows below it.")
    plain = [row for row in filled.values() if not _is_comment(row)] or list(filled.values())
    last = plain[(len(plain) + 1) // 3 :][-9:]
    counts = Counter(place for row in last for place, cell in enumerate(row) if _NUMBER.fullmatch(cell))
    numeric = [place for place, count in counts.items() if count > len(last) / 2]
    width = Counter(map(used_width, last)).most_common(1)[0][0]
    fullness: dict[int, tuple[float, bool]] = {}
    for place, row in filled.items():
        cells = [
            row[each] for each in numeric if each < len(row) and row[each].lower() not in MISSING_NUMBERS
        ]
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
        if cells and len(row) >= width and not _is_comment(row) and numbers == len(cells):
            break
        named = sum(cell.lower() not in MISSING_NUMBERS or cell.lower() in ("m", "mm") for cell in row)
        if len(row) >= width:
            # Of two full rows, the upper is the header; but any full row outranks a comment.
            full = min(named, width - (not row[0])) + (not row[0]) / 2
            # A row of data with a slip in it must not outrank a header with blank names.
            fullness[place] = (full - bool(numbers and fullness), not _is_comment(row))
        if not numeric and len(fullness) > 10:
            break
    if not fullness or max(fullness.values())[0] <= width / 2 - 1:
        raise InputError(
            f"{name} has no row that names its {width} columns above the row that starts "
            f"{listed(row[:3])}. Put a name above each column."
        )
    header = max(fullness, key=fullness.__getitem__)
    return header, header + 1 + _gives_units(filled.get(header + 1, []), numeric)


def _gives_units(row: list[str], numeric: list[int]) -> bool:
    """Whether a row holds units above the numbers, or only dashes."""
    cells = [cell for place, cell in enumerate(row) if place in numeric and cell.lower() not in MISSING]
    if not cells:
        return set("".join(row)) == {"-"}
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
    return 2 * units >= len(cells) and not any(map(_NUMBER.fullmatch, cells))


def column_names(header: Sequence[str], name: str | Path) -> list[str]:
    """Trimmed names, with blank ones called what pandas calls them."""
    names = [" ".join(str(cell).split()) for cell in header]
    if len(names) > MOST_COLUMNS:
        raise InputError(
            f"{name} has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}. Remove some."
        )
    counts = Counter(names)
    if repeated := [each for each, count in counts.items() if each and count > 1]:
        raise InputError(f"{name} has more than one column called {listed(repeated)}. Rename or remove one.")
    return [
        each or f"Unnamed: {place}" + ".1" * (f"Unnamed: {place}" in counts)
        for place, each in enumerate(names)
    ]


def without_filler(table: pa.Table, header: Sequence[str]) -> pa.Table:
    """Without empty rows, repeats of the header, and columns with neither a name nor a value."""
    empty, repeat = np.ones(len(table), bool), np.ones(len(table), bool)
    # Numbers rule out nearly every row at once, and text is slower to compare.
    for column, cell in sorted(
        zip(table.columns, header, strict=True), key=lambda each: each[0].type == pa.string()
    ):
        if not (empty.any() or repeat.any()):
            break
        if pa.types.is_string(column.type):
            text = as_text(column).fill_null("")
            empty &= pc.equal(text, "").to_numpy(zero_copy_only=False)
            repeat &= pc.equal(text, cell.strip()).to_numpy(zero_copy_only=False)
        else:
            empty &= column.is_null().to_numpy()
            repeat[:] = False
    if (empty | repeat).any():
        table = table.filter(~(empty | repeat))
    blank = [name for name, cell in zip(table.column_names, header, strict=True) if not cell.strip()]
    return table.drop_columns(
        [name for name in blank if not pc.any(pc.not_equal(as_text(table[name]), "")).as_py()]
    )
