"""Columns into float32 features, the same way for training and for new rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..tasks import map_threads
from .names import find_columns, folded
from .numbers import (
    as_numbers,
    as_text,
    distinct_text,
    is_ambiguous,
    matches,
    parse_answers,
    parse_numbers,
    without_missing,
)
from .sample_table import Feature
from .times import parse_times

DAYS = "days since 2000-01-01"
"""The unit of a date that is used as a feature."""
_FEW_VALUES = 12
_QUANTITY = r"^[<>~$€£]? ?[-+−(]?\d[\d.,]*[-)]? ?(%|€|°?[A-Za-z/]{0,4})$"
_BLOCK_ROWS = 4096


def _category_key(text: str) -> str:
    """A spreadsheet may have changed the case of a name, or dropped the zeros before an id."""
    return text.lstrip("0") if text.isdigit() else folded(text)


def categories_of(column: pd.Series) -> tuple[str, ...] | None:
    """The sorted values of a text column; None for numbers, even with a few slips among them."""
    if column.dtype.kind in "biuf":
        return None
    text = without_missing(as_text(column)).drop_null()
    distinct = pc.unique(text)
    if not matches(distinct, r"^0\d+$").any():
        values, unread = parse_numbers(text)
        if not parse_answers(distinct)[1].any() or (unread.mean() < 0.2 and not np.isnan(values).all()):
            return None
        # Measurements with their unit typed in, or with doubtful commas, must not pass as names.
        if (
            (len(distinct) > _FEW_VALUES or is_ambiguous(distinct))
            and matches(distinct, _QUANTITY).mean() > 0.8
            and matches(text, r"[.,% ]").any()
        ):
            return None
    spellings = {_category_key(each): each for each in sorted(distinct.to_pylist(), reverse=True)}
    return tuple(sorted(spellings.values()))


def _encoded(column: pd.Series, feature: Feature) -> np.ndarray:
    if feature.categories is not None:
        codes = {_category_key(each): code for code, each in enumerate(feature.categories)}
        text, rows = distinct_text(column)
        known = [codes.get(_category_key(each), np.nan) if each else np.nan for each in text.to_pylist()]
        return np.array(known, np.float32)[rows]
    if feature.unit == DAYS:
        return (parse_times(column) - np.datetime64("2000-01-01")) / np.timedelta64(1, "D")
    plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
    return column.to_numpy() if plain else as_numbers(column)


def feature_matrix(frame: pd.DataFrame, features: Sequence[Feature]) -> np.ndarray:
    """float32 rows by features. Text that training did not see, and infinite numbers, are missing."""
    names = find_columns([feature.name for feature in features], frame.columns)
    try:
        columns = [_encoded(frame[name], feature) for name, feature in zip(names, features, strict=True)]
    except pa.ArrowException as error:
        raise InputError(f"A column holds neither numbers nor text ({error}). Leave it out.") from error
    matrix = np.empty((len(frame), len(features)), np.float32)

    def fill(start: int) -> None:
        # Turning a block that fits the cache is several times quicker than writing strided columns.
        rows = slice(start, start + _BLOCK_ROWS)
        with np.errstate(over="ignore"):
            block = np.array([column[rows] for column in columns], np.float32)
        block[np.isinf(block)] = np.nan
        matrix[rows] = block.T

    map_threads(fill, range(0, len(frame) if columns else 0, _BLOCK_ROWS))
    return matrix
