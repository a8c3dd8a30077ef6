"""A user's table, from any usual file, as a DataFrame."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..tasks import map_threads
from .delimited import read_delimited
from .files import as_utf8, read_bytes
from .footers import LABEL, MOST_FOOTER_ROWS, summary_rows
from .headers import column_names
from .numbers import (
    MISSING_NUMBERS,
    as_text,
    decimal_marks,
    distinct_text,
    is_ambiguous,
    matches,
    parse_numbers,
    without_missing,
)
from .workbooks import read_workbook
from .writing import FORMULA_START, to_arrow

_FORMATS = {
    b"PAR1": "parquet",
    b"ARROW1": "feather",
    b"FEA1": "feather",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}
# Leading zeros, or more digits than a float holds, mark a name and not a quantity.
_IDENTIFIER = r"^(0\d+|\d{16,}|0[xX].*)$"


def table_format(path: str | Path) -> str:
    """parquet, feather, workbook or text, by content."""
    return format_of(read_bytes(path, 8))


def format_of(start: bytes) -> str:
    return next((name for magic, name in _FORMATS.items() if start.startswith(magic)), "text")


def read_arrow(path: Path, kind: str) -> pa.Table:
    """A Parquet or Feather file."""
    from pyarrow import feather, parquet

    try:
        return parquet.ParquetFile(path).read() if kind == "parquet" else feather.read_table(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Fetch or save it again.") from error


def file_decimal_mark(table: pa.Table) -> str | None:
    """The decimal mark that a table's first rows show, for columns that do not show their own."""
    if mark := (table.schema.metadata or {}).get(b"decimal_mark"):
        return mark.decode()
    heads = [
        chunk
        for column in table.slice(0, 200).columns
        if column.type == pa.string()
        for chunk in column.chunks
    ]
    marks = decimal_marks(as_text(pa.chunked_array(heads, pa.string())))
    return marks.pop() if len(marks) == 1 else None


def _unguarded(text: pa.Array) -> pa.Array:
    """Without the apostrophe that `write_table` puts before text that looks like a formula."""
    if not pc.any(pc.starts_with(text, "'")).as_py():
        return text
    return pc.replace_substring_regex(text, f"^'('*{FORMULA_START})", r"\1")


def _typed(column: pa.ChunkedArray, mark: str | None, name: str, path: Path, guarded: bool) -> Any:
    if not pa.types.is_string(column.type):
        return np.require(column.to_numpy(), requirements="W")  # Arrow's own memory cannot be assigned to
    head = as_text(column[:200])
    if not parse_numbers(head, mark)[1].any() and not matches(head, _IDENTIFIER).any():
        distinct, rows = distinct_text(column)
        values, unread = parse_numbers(distinct, mark)
        values = values[rows]
        missing = np.isnan(values)
        numeric = not unread.any() and not matches(distinct, _IDENTIFIER).any()
        if numeric and (not missing.all() or not len(without_missing(distinct).drop_null())):
            written = without_missing(distinct, MISSING_NUMBERS)
            if mark == "," and matches(written, r"\.").any() and is_ambiguous(written):
                raise InputError(
                    f"{path} has decimal commas, so the points in column {name!r} may mark thousands or "
                    "decimals. Save it without thousands separators, and with one decimal mark."
                )
            if missing.all() or matches(written, r"^[-+−]?\d{1,15}$").sum() < len(written.drop_null()):
                return values
            whole = np.where(missing, 0, values).astype(np.int64)
            return pd.arrays.IntegerArray(whole, missing) if missing.any() else whole
    text = _unguarded(as_text(column)) if guarded else as_text(column)
    if pc.any(blank := pc.equal(text, "")).as_py():
        text = pc.if_else(blank, pa.scalar(None, pa.string()), text)
    return text.to_pandas()


def _tidied(frame: pd.DataFrame, name: str | Path) -> pd.DataFrame:
    if any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex):
        frame = frame.reset_index(drop=any(each in frame.columns for each in frame.index.names))
    frame = frame.set_axis(column_names(list(frame.columns), name), axis=1).reset_index(drop=True)
    # These rows are not dropped, since whoever made the frame counts on getting each one back.
    words = frame.tail(MOST_FOOTER_ROWS).select_dtypes(["object", "string", "category"]).to_numpy().ravel()
    labelled = any(isinstance(cell, str) and LABEL.fullmatch(cell.strip()) for cell in words)
    if labelled and (totals := summary_rows(to_arrow(frame))).any():
        raise InputError(
            f"{name} has totals or means of other rows in row {totals.argmax() + 1:,}. Remove them."
        )
    return frame


def read_table(source: str | Path | pd.DataFrame) -> pd.DataFrame:
    """CSV or other delimited text (compressed or not), Parquet, Feather or a workbook, told by content.

    Columns of numbers become numbers. Ids with leading zeros, dates and all other text stay as written, so
    that the rows can be written back; `parse_times` and `as_event` read them when they are needed.
    """
    if isinstance(source, pd.DataFrame):
        return _tidied(source, "The table")
    if not isinstance(source, str | Path):
        raise InputError(f"A table is a file's path or a pandas DataFrame, not a {type(source).__name__}.")
    path = Path(source)
    kind = table_format(path)
    if kind in ("parquet", "feather"):
        table = read_arrow(path, kind)
        frame = table.to_pandas()
        for field, column in zip(table.schema, table.columns, strict=True):
            if (
                field.type == pa.int64() and column.null_count and field.name in frame
            ):  # floats would round ids
                frame[field.name] = pd.Int64Dtype().__from_arrow__(column)
        return _tidied(frame, path)
    if kind == "workbook":
        table = read_workbook(path)
    else:
        table = read_delimited(as_utf8(read_bytes(path), path), path)
    if (totals := summary_rows(table)).any():
        table = table.filter(~totals)
    mark = file_decimal_mark(table)
    columns = map_threads(
        lambda name: _typed(table[name], mark, name, path, kind == "text"), table.column_names
    )
    names = _unguarded(pa.array(table.column_names, pa.string())).to_pylist()
    return pd.DataFrame(dict(zip(names, columns, strict=True)), copy=False)
