"""One observation file, opened only as far as each question needs."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError
from ..recipe.observations import ObservationOptions
from ..tables.delimited import find_layout, read_delimited
from ..tables.files import as_utf8, read_bytes
from ..tables.names import folded
from ..tables.numbers import as_text, parse_numbers
from ..tables.reading import file_decimal_mark, read_arrow, read_workbook, table_format

HEAD_BYTES = 2**16


class UnstatedError(InputError):
    """A file does not say its date, zone or unit. `settings` names the options that would."""

    def __init__(self, message: str, settings: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.settings = settings


class Columns:
    """A file's columns by folded name. One that the file lacks reads as missing."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.written = {folded(name): name for name in table.column_names}

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, name: str) -> bool:
        return name in self.written

    def first(self, *names: str | None) -> str | None:
        return next((name for name in names if name in self.written), None)

    def text(self, *names: str | None) -> pa.Array:
        name = self.first(*names)
        return as_text(self.table[self.written[name]]).fill_null("") if name else pa.repeat("", len(self))

    @cached_property
    def _mark(self) -> str | None:
        return file_decimal_mark(self.table)

    def parsed(self, *names: str | None) -> tuple[np.ndarray, np.ndarray]:
        """Numbers, and a mask of the cells that hold something else."""
        name = self.first(*names)
        column = self.table[self.written[name]] if name else pa.nulls(len(self), pa.float64())
        if column.type == pa.float64():
            return column.to_numpy(zero_copy_only=False), np.zeros(len(self), bool)
        text = self.text(name)
        values, unread = parse_numbers(text)
        return parse_numbers(text, self._mark) if unread.any() else (values, unread)

    def numbers(self, *names: str | None) -> np.ndarray:
        return self.parsed(*names)[0]


class Source:
    def __init__(self, path: Path, options: ObservationOptions, stations: pd.DataFrame | None = None) -> None:
        self.path, self.options, self.stations = path, options, stations
        self.rejected: Counter[str] = Counter()

    @cached_property
    def storage(self) -> str:
        return table_format(self.path)

    @cached_property
    def data(self) -> bytes:
        return as_utf8(read_bytes(self.path), self.path)

    @cached_property
    def head(self) -> bytes:
        """The first lines of a text file."""
        if self.storage != "text":
            return b""
        start = read_bytes(self.path, HEAD_BYTES)
        if len(start) < HEAD_BYTES or start.startswith((b"\xff\xfe", b"\xfe\xff")):
            return self.data[:HEAD_BYTES]
        if b"\0" in start[:4096]:
            return b""
        return start[: start.rfind(b"\n") + 1 or None].decode("utf-8-sig", errors="replace").encode()

    @cached_property
    def _workbook(self) -> pa.Table:
        return read_workbook(self.path)

    @cached_property
    def names(self) -> set[str]:
        """Folded column names; none if the file is not a table."""
        from pyarrow import ipc, parquet

        try:
            if self.storage == "text":
                names = find_layout(self.head, self.path).names
            elif self.storage == "workbook":
                names = self._workbook.column_names
            elif self.storage == "parquet":
                names = parquet.read_schema(self.path).names
            else:
                names = ipc.open_file(self.path).schema.names
        except (InputError, pa.ArrowException, OSError):
            return set()
        return set(map(folded, names))

    def columns(
        self, keep: Callable[[str], object] = bool, numeric: Callable[[str], object] = ().__contains__
    ) -> Columns:
        """The columns whose folded names `keep` accepts, at least. Ragged rows are counted as rejected.

        Naming the `numeric` ones makes it quicker.
        """
        if self.storage != "text":
            return Columns(
                self._workbook if self.storage == "workbook" else read_arrow(self.path, self.storage)
            )
        ragged: list[str] = []
        table = read_delimited(
            self.data,
            self.path,
            keep=lambda name: keep(folded(name)),
            fractions=lambda name: numeric(folded(name)),
            ragged=ragged,
        )
        self.rejected["wrong number of cells"] += len(ragged)
        return Columns(table)
