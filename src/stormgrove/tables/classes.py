"""Events named by words, as "frozen" is in a column of frozen, wet and dry."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..errors import InputError
from .names import folded, listed
from .numbers import MISSING, distinct_text


def named_classes(event: object) -> tuple[str, ...]:
    """The words of an event such as "frozen" or "== ice, snow"; none for a threshold."""
    found = re.fullmatch(r"(?:==?)?\s*([^\W\d].*)", event.strip()) if isinstance(event, str) else None
    return tuple(filter(None, map(str.strip, found[1].split(",")))) if found else ()


def in_classes(column: pd.Series, classes: Sequence[str], *, must_occur: bool = True) -> np.ndarray:
    """1 where the column holds one of `classes`, in any letter case; 0 elsewhere; NaN where it is missing."""
    if column.dtype.kind in "iuf" and must_occur:
        raise InputError(
            f"Column {column.name!r} holds numbers, and {listed(classes)} is not a threshold. Write a "
            "comparison and a number, such as '<= 0'."
        )
    text, rows = distinct_text(column)
    present, wanted = [folded(each) for each in text.to_pylist()], set(map(folded, classes))
    if must_occur and (absent := [each for each in classes if folded(each) not in present]):
        raise InputError(
            f"Column {column.name!r} never holds {listed(absent, 'or')}. "
            f"Choose from {listed(filter(None, text.unique().to_pylist()))}."
        )
    # Among classes, "none" is an answer: no hazard.
    blank = set(MISSING) - {"none", "nil"}
    outcomes = [1.0 if each in wanted else np.nan if each in blank else 0.0 for each in present]
    return np.array(outcomes)[rows]
