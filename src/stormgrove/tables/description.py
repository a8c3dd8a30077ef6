"""What `inspect` says of a table."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError
from .encoding import categories_of
from .numbers import as_numbers, as_text, without_missing
from .reading import read_table, table_format
from .times import holds_dates, parse_times


def _describe_column(column: pd.Series) -> dict[str, Any]:
    if holds_dates(column):
        times = pd.Series(parse_times(column))
        low, high = (each.isoformat() for each in (times.min(), times.max()))
        return {"type": "time", "missing": int(times.isna().sum()), "min": low, "max": high}
    if (categories := categories_of(column)) is not None:
        missing = without_missing(as_text(column)).null_count
        return {
            "type": "text",
            "missing": missing,
            "distinct": len(categories),
            "examples": list(categories[:5]),
        }
    values = as_numbers(column)
    known = values[~np.isnan(values)]
    if not len(known):
        return {"type": "empty", "missing": len(values)}
    return {
        "type": "yes/no" if ((known == 0) | (known == 1)).all() else "number",
        "missing": len(values) - len(known),
        **{"min": float(known.min()), "mean": float(known.mean()), "max": float(known.max())},
    }


def describe_table(path: str | Path) -> dict[str, Any]:
    """JSON values: `format`, `rows` and, for each of `columns`, its name, type, missing count and range.

    A column that training would refuse has the type "mixed" and a `problem`.
    """
    frame, columns = read_table(path), []
    for name, column in frame.items():
        try:
            columns.append({"name": name, **_describe_column(column)})
        except (InputError, pa.ArrowException) as error:
            columns.append(
                {"name": name, "type": "mixed", "missing": int(column.isna().sum()), "problem": str(error)}
            )
    return {"kind": "table", "format": table_format(path), "rows": len(frame), "columns": columns}
