"""Delimited text as people save it, into Arrow columns."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ..errors import InputError
from .headers import HEAD_ROWS, Rows, column_names, find_header, used_width, without_filler
from .numbers import COMMON_BLANKS

LONGEST_ROW = 2**20
_SNIFFED_CHARACTERS = 4000
_SEPARATORS = "\t;|,"
# Numbers that are surely fractions: 1.234 could be a thousand and more.
_FRACTION = re.compile(r"-?(?:0|[1-9]\d*)([.,])(?:\d\d?|\d{4,})|-?0([.,])\d+")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    header: list[str]
    """The header's cells as written."""
    start: int
    """Bytes before the first row below the header."""
    rows: Rows
    """The first rows below the header."""


def _head(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the number of lines read by the end of each."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    found = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    return [row for row, _ in found], [end for _, end in found]


def _separator(lines: list[str]) -> str:
    written = [line for line in lines if line.strip() and not line.startswith("#")][:HEAD_ROWS]
    enough = np.searchsorted(np.cumsum([len(line) for line in written]), _SNIFFED_CHARACTERS)
    sample = "".join(written[: max(3, int(enough))])[: 8 * _SNIFFED_CHARACTERS]
    present = [each for each in _SEPARATORS if each in sample]
    if len(present) > 1:
        from clevercsv import Detector

        dialect = Detector().detect(sample.replace("\0", ""), delimiters=present)
        return (dialect and dialect.delimiter) or max(present, key=sample.count)
    return present[0] if present else " " if all(" " in line.strip() for line in written) else ","


def find_layout(data: bytes, name: str | Path) -> Layout:
    start_of_file = io.TextIOWrapper(io.BytesIO(data[: 2 * LONGEST_ROW]), "utf-8", "ignore", newline="")
    lines = list(islice(start_of_file, 4 * HEAD_ROWS))
    try:
        if max(map(len, lines), default=0) > LONGEST_ROW:
            raise csv.Error(f"a line is longer than the limit of {LONGEST_ROW:,} characters")
        if len(data) > 2 * LONGEST_ROW:
            lines.pop()  # it may be cut
        separator = _separator(lines)
        rows, ends = _head([line.strip() for line in lines] if separator == " " else lines, separator)
    except csv.Error as error:
        raise InputError(f"{name} cannot be read as a table: {error}. Check its quotation marks.") from error
    place, first = find_header(rows, name)
    header, below = rows[place], [row for row in rows[first:] if used_width(row)]
    # A separator may end every row but the header, or the header alone.
    width = Counter(map(len, below)).most_common(1)[0][0] if below else len(header)
    if width >= used_width(header) and all(used_width(row) <= len(header) for row in below):
        header = (header + [""] * width)[:width]
    start = len("".join(lines[: ends[first - 1]]).encode())
    return Layout(separator, column_names(header, name), header, start, below)


def _fraction_columns(layout: Layout) -> tuple[str, list[str]]:
    """The decimal mark that the first rows use most, and the columns that use it."""
    found: dict[str, set[str]] = {".": set(), ",": set()}
    for row in layout.rows[: max(10, 1000 // len(layout.names))]:
        for name, cell in zip(layout.names, row, strict=False):
            if fraction := _FRACTION.fullmatch(cell):
                found[fraction[1] or fraction[2]].add(name)
    mark = max(found, key=lambda each: len(found[each]))
    return mark, list(found[mark])


def read_delimited(
    data: bytes,
    name: str | Path,
    *,
    keep: Callable[[str], object] | None = None,
    ragged: list[str] | None = None,
    fractions: Callable[[str], object] = bool,
) -> pa.Table:
    """Columns of text from UTF-8 bytes, all or those whose name `keep` accepts.

    A row with too few or too many cells is an error, or is added to `ragged` if that is given. Columns
    of plain decimal numbers may come as float64, which is quicker, if `fractions` accepts their name.
    """
    layout = find_layout(data, name)
    body, separator = memoryview(data)[layout.start :], layout.separator
    if separator == " ":
        body = memoryview(re.sub(rb"(?m)^ +| +(?= |\r?$)", b"", bytes(body)))
    elif f'{separator} "'.encode() in data[: layout.start + 4096]:
        body = memoryview(re.sub(rb'("[^"]*")| +(?=")', rb"\1", bytes(body)))
    kept = [place for place, column in enumerate(layout.names) if keep is None or keep(column)]
    types = {layout.names[place]: pa.string() for place in kept}
    mark, fractional = _fraction_columns(layout)
    quick = {column: pa.float64() for column in fractional if column in types and fractions(column)}
    uneven: list[str] = []

    def note_uneven(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(f'{separator} \t"\x1a') and not row.text.lstrip().startswith("#"):
            uneven.append(row.text)
        return "error" if uneven and ragged is None else "skip"

    def read(types: dict[str, pa.DataType]) -> pa.Table:
        uneven.clear()
        return arrow_csv.read_csv(
            pa.BufferReader(body if len(body) else b"\n"),
            arrow_csv.ReadOptions(column_names=layout.names, block_size=LONGEST_ROW + 2),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=b'"' in data,
                invalid_row_handler=note_uneven,
            ),
            arrow_csv.ConvertOptions(
                null_values=COMMON_BLANKS,
                decimal_point=mark,
                column_types=types,
                include_columns=list(types),
            ),
        )

    for attempt in [types | quick, types] if quick else [types]:
        try:
            table = read(attempt)
        except pa.ArrowInvalid as error:
            problem = str(error)
        else:
            _check_quotes(table, data, name)
            if ragged is not None:
                ragged.extend(uneven)
            table = without_filler(table, [layout.header[place] for place in kept])
            return table.replace_schema_metadata({"decimal_mark": mark} if fractional else None)
    if "straddling" in problem:
        problem = f"a row is longer than the limit of {LONGEST_ROW:,} characters"
    if uneven:
        raise _uneven_row(data, uneven, layout, name)
    raise InputError(f"{name} cannot be read as a table ({problem[:200]}). Check its quotation marks.")


def _check_quotes(table: pa.Table, data: bytes, name: str | Path) -> None:
    """A quotation mark left open in the last column would swallow every row below it."""
    last = str(table.columns[-1][-1]) if len(table) and table.num_columns else ""
    if "\n" in last.strip() and not data[-64:].rstrip().endswith(b'"') and data.count(b'"') % 2:
        raise InputError(
            f"{name} opens a quotation at {last[:40]!r} and never closes it. Close or remove it."
        )


def _uneven_row(data: bytes, uneven: list[str], layout: Layout, name: str | Path) -> InputError:
    text = uneven[0]
    found = re.compile(rb"[\r\n]" + re.escape(text.encode()[:2000]) + rb"(?![^\r\n])").search(data)
    line = f", line {len(data[: found.start() + 1].splitlines()) + 1:,}" if found else ""
    return InputError(
        f"{name}{line}: the row {text[:60]!r} does not have the header's {len(layout.names)} cells. Mend or "
        f"remove it; the file may be cut short, or a value may hold {layout.separator!r} without quotes."
    )
