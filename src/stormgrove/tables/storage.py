"""Samples as versioned Parquet that any tool can open."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError
from ..tasks import atomic_path
from .encoding import feature_matrix
from .reading import table_format
from .sample_table import Feature, Samples
from .writing import to_arrow

FORMAT = 1
_TAG = b"stormgrove.samples"
_GROUP_CELLS = 10_000_000
"""Rows are written and read in groups of this many values, so that a large table is never copied whole."""


def _stored_name(feature: str, columns: list[str]) -> str:
    return f"{feature} (feature)" if feature in columns else feature


def _feature(tags: dict[str, Any]) -> Feature:
    tuples: dict[str, Any] = {tag: tuple(value) for tag, value in tags.items() if isinstance(value, list)}
    return Feature(**tags | tuples)


def save_samples(samples: Samples, path: str | Path) -> None:
    from pyarrow import parquet

    others = to_arrow(samples.columns)
    description = {
        "format": FORMAT,
        "columns": others.column_names,
        "features": [
            {tag: value for tag, value in asdict(each).items() if value is not None}
            for each in samples.features
        ],
        "units": dict(samples.units),
        "notes": dict(samples.notes),
    }
    names = [*others.column_names, *(_stored_name(name, description["columns"]) for name in samples.names)]

    def group(start: int) -> pa.Table:
        turned = np.ascontiguousarray(samples.values[start : start + step].T)
        arrays = [*others.slice(start, step).columns, *map(pa.array, turned)]
        return pa.table(arrays, names=names, metadata={_TAG: json.dumps(description)})

    step = max(1, _GROUP_CELLS // len(names))
    options = {"use_dictionary": others.column_names, "write_statistics": False}
    with (
        atomic_path(path) as partial,
        parquet.ParquetWriter(partial, group(len(samples)).schema, **options) as writer,
    ):
        for start in range(0, len(samples), step):
            writer.write_table(group(start))


def is_sample_table(path: str | Path) -> bool:
    from pyarrow import parquet

    try:
        return _TAG in (parquet.read_schema(path).metadata or {})
    except (pa.ArrowException, OSError):
        return False


def _values(file: Any, stored: list[str]) -> np.ndarray:
    values, start = np.empty((file.metadata.num_rows, len(stored)), np.float32), 0
    for group in range(file.num_row_groups if stored else 0):
        frame = file.read_row_group(group, stored).to_pandas(split_blocks=True)
        values[start : start + len(frame)] = feature_matrix(frame, [Feature(name) for name in stored])
        start += len(frame)
    return values


def load_samples(path: str | Path) -> Samples:
    from pyarrow import parquet

    try:
        if table_format(path) != "parquet":
            raise KeyError(_TAG)
        with parquet.ParquetFile(path) as file:
            description = json.loads((file.schema_arrow.metadata or {})[_TAG])
            version, names = description["format"], description["columns"]
            if version <= FORMAT:
                features = tuple(map(_feature, description["features"]))
                values = _values(file, [_stored_name(feature.name, names) for feature in features])
                others = file.read(names).select(names)
                columns = others.to_pandas() if names else pd.DataFrame(index=range(len(values)))
                return Samples(columns, values, features, description["units"], description["notes"])
    except InputError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Fetch or save it again.") from error
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a sample table written by Stormgrove. Build it again.") from error
    raise InputError(
        f"{path} has sample format {version}, and this release reads {FORMAT}. Upgrade Stormgrove."
    )
