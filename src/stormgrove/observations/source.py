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
from ..tables.reading import file_decimal_mark, format_of, read_arrow
from ..tables.workbooks import read_workbook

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

    def raw(self, *names: str | None) -> pa.ChunkedArray:
        name = self.first(*names)
        return (
            self.table[self.written[name]] if name else pa.chunked_array([pa.nulls(len(self), pa.float64())])
        )

    def text(self, *names: str | None) -> pa.Array:
        return as_text(self.raw(*names)).fill_null("")

    @cached_property
    def _mark(self) -> str | None:
        return file_decimal_mark(self.table)

    def parsed(self, *names: str | None) -> tuple[np.ndarray, np.ndarray]:
        """Numbers, and a mask of the cells that hold something else."""
        if (column := self.raw(*names)).type == pa.float64():
            values, unread = column.to_numpy(), np.zeros(len(self), bool)
        else:
            values, unread = parse_numbers(text := self.text(*names))
            if unread.any():
                values, unread = parse_numbers(text, self._mark)
        infinite = np.isinf(values)
        return np.where(infinite, np.nan, values) if infinite.any() else values, unread | infinite

    def numbers(self, *names: str | None) -> np.ndarray:
        return self.parsed(*names)[0]


class Source:
    def __init__(self, path: Path, options: ObservationOptions, stations: pd.DataFrame | None = None) -> None:
        self.path, self.options, self.stations = path, options, stations
        self.rejected: Counter[str] = Counter()

    @cached_property
    def _start(self) -> bytes:
        return read_bytes(self.path, HEAD_BYTES)

    @cached_property
    def storage(self) -> str:
        return format_of(self._start)

    @cached_property
    def data(self) -> bytes:
        return as_utf8(self._start if len(self._start) < HEAD_BYTES else read_bytes(self.path), self.path)

    @cached_property
    def head(self) -> bytes:
        """The first lines of a text file."""
        if self.storage != "text":
            return b""
        start = self._start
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
        try:
            if self.storage == "text":
                names = find_layout(self.head, self.path).names
            elif self.storage == "workbook":
                names = self._workbook.column_names
            elif self.storage == "parquet":
                from pyarrow import parquet

                names = parquet.read_schema(self.path).names
            else:
                names = pa.ipc.open_file(self.path).schema.names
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
