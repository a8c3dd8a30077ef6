"""One fold's explanation, as the cache keeps it."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ...tasks import atomic_path


@dataclass(frozen=True, eq=False)
class FoldExplanation:
    name: str
    facts: dict[str, Any]
    """JSON values: the kind of target, its unit, counts of rows, and one row's reasons."""
    tables: dict[str, pd.DataFrame]

    def save(self, path: str | Path) -> None:
        with atomic_path(path) as partial, zipfile.ZipFile(partial, "w") as archive:
            archive.writestr("facts.json", json.dumps({"name": self.name, "facts": self.facts}))
            for name, frame in self.tables.items():
                table, sink = pa.Table.from_pandas(frame, preserve_index=False), pa.BufferOutputStream()
                options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
                with pa.ipc.new_stream(sink, table.schema, options=options) as stream:
                    stream.write_table(table)
                archive.writestr(name, sink.getvalue().to_pybytes())


def load_fold_explanation(path: str | Path) -> FoldExplanation:
    with zipfile.ZipFile(path) as archive:
        tables = {
            name: pa.ipc.open_stream(archive.read(name)).read_pandas(ignore_metadata=True, use_threads=False)
            for name in archive.namelist()
            if name != "facts.json"
        }
        return FoldExplanation(**json.loads(archive.read("facts.json")), tables=tables)
