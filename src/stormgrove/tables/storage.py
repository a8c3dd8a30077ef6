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
from .reading import read_arrow, table_format
from .sample_table import Feature, Samples
from .writing import to_arrow

FORMAT = 1
_TAG = b"stormgrove.samples"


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
    table = pa.table(
        [*others.columns, *map(pa.array, np.ascontiguousarray(samples.values.T))],
        names=[*others.column_names, *(_stored_name(name, description["columns"]) for name in samples.names)],
        metadata={_TAG: json.dumps(description)},
    )
    with atomic_path(path) as partial:
        parquet.write_table(table, partial, use_dictionary=others.column_names, write_statistics=False)


def is_sample_table(path: str | Path) -> bool:
    from pyarrow import parquet

    try:
        return _TAG in (parquet.read_schema(path).metadata or {})
    except (pa.ArrowException, OSError):
        return False


def load_samples(path: str | Path) -> Samples:
    table = read_arrow(Path(path), "parquet") if table_format(path) == "parquet" else pa.table({})
    try:
        description = json.loads((table.schema.metadata or {})[_TAG])
        version, names = description["format"], description["columns"]
        if version <= FORMAT:
            features = tuple(map(_feature, description["features"]))
            stored = [_stored_name(feature.name, names) for feature in features]
            values = feature_matrix(table.select(stored).to_pandas(), [Feature(name) for name in stored])
            columns = table.select(names).to_pandas() if names else pd.DataFrame(index=range(len(table)))
            return Samples(columns, values, features, description["units"], description["notes"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a sample table written by Stormgrove. Build it again.") from error
    raise InputError(
        f"{path} has sample format {version}, and this release reads {FORMAT}. Upgrade Stormgrove."
    )
