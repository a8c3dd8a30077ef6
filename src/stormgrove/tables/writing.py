"""Tables into files that are safe to open in a spreadsheet."""

import bz2
import gzip
import lzma
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..tasks import atomic_path

FORMULA_START = r"[-=+@\t\r]"
_SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t"}
_PACKINGS: dict[str, Any] = {".gz": partial(gzip.open, compresslevel=3), ".bz2": bz2.open, ".xz": lzma.open}
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """Columns of mixed Python objects become text."""

    def converted(column: pd.Series) -> pa.Array:
        try:
            return pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            return pa.array(column.astype("string"), from_pandas=True)

    return pa.table([converted(column) for _, column in frame.items()], names=list(map(str, frame.columns)))


def _kept_as_text(text: Any) -> Any:
    """An apostrophe stops a spreadsheet from running text as a formula. `read_table` removes it."""
    harmless = pc.match_substring_regex(text, r"^(-+|[-+][\d.,]+)$")
    return pc.if_else(harmless, text, pc.replace_substring_regex(text, f"^('*{FORMULA_START})", r"'\1"))


def _flat(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Lists and the like, which no cell can hold, as text."""
    if (
        pa.types.is_nested(column.type)
        or pa.types.is_duration(column.type)
        or pa.types.is_binary(column.type)
    ):
        return pa.array([None if each is None else str(each) for each in column.to_pylist()], pa.string())
    return column


def _for_text_file(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_timestamp(kind):
        seconds = column.cast(pa.timestamp("s", kind.tz), safe=False)
        return seconds if seconds.cast(kind).equals(column) else column
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        return column
    return _kept_as_text(column.cast(pa.string()))


def _write_text(table: pa.Table, path: Path, separator: str, opener: Any) -> None:
    from pyarrow import csv

    names = _kept_as_text(pa.array(table.column_names, pa.string())).to_pylist()
    table = pa.table([_for_text_file(_flat(column)) for column in table.columns], names=names)
    texts = [pa.array(names, pa.string()), *(each for each in table.columns if pa.types.is_string(each.type))]
    quoted = any(pc.any(pc.match_substring_regex(text, r'[,;|\t"\r\n]')).as_py() for text in texts)
    options = csv.WriteOptions(
        include_header=quoted, delimiter=separator, quoting_style="needed" if quoted else "none"
    )
    with opener(path, "wb") as file:
        if not quoted:
            file.write(f"{separator.join(names)}\n".encode())
        csv.write_csv(table, file, options)


def _write_workbook(table: pa.Table, path: Path) -> None:
    from xlsxwriter import Workbook

    if len(table) > _SHEET_ROWS or table.num_columns > _SHEET_COLUMNS:
        raise InputError(f"A sheet cannot hold {len(table):,} × {table.num_columns:,} cells. Use .parquet.")
    options = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    options |= {"constant_memory": True, "remove_timezone": True}
    columns = [
        each.cast(pa.timestamp("us"), safe=False) if pa.types.is_timestamp(each.type) else _flat(each)
        for each in table
    ]
    with (
        path.open("wb") as file,
        Workbook(file, options | {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book,
    ):
        sheet = book.add_worksheet()
        # Even with formulas off, the library would take text in braces for an array formula.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.write_row(0, 0, table.column_names)
        for number, row in enumerate(zip(*(column.to_pylist() for column in columns), strict=True), 1):
            sheet.write_row(number, 0, row)


def table_writer(path: str | Path) -> Callable[[pa.Table, Path], None]:
    """The writer for a file's suffix. Call it before long work, to refuse an unknown suffix early."""
    path = Path(path)
    suffix = path.suffix.lower()
    inner = Path(path.stem).suffix.lower() if suffix in _PACKINGS else suffix
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it, such as {path / 'table.csv'}.")
    if inner in _SEPARATORS:
        return partial(_write_text, separator=_SEPARATORS[inner], opener=_PACKINGS.get(suffix, open))
    from pyarrow import feather, parquet

    writers = {".parquet": parquet.write_table, ".feather": feather.write_feather, ".xlsx": _write_workbook}
    if suffix not in writers:
        raise InputError(
            f"{path} names no table format. End it in .csv, .tsv, .csv.gz, {', '.join(writers)}."
        )
    return writers[suffix]


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write the columns, not the index, in the format that the suffix names; whole or not at all."""
    write = table_writer(path)
    with atomic_path(path) as partial_path:
        write(to_arrow(frame), partial_path)
