"""New rows against what training saw. Unusual weather is marked; other units and stray codes are refused."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError
from .auditing import MISSING_CODES
from .encoding import DAYS
from .names import find_columns, listed
from .numbers import as_text, bad_value, without_missing
from .other_units import other_units
from .training_record import TrainingRecord, training_range

_NOTED_SHARE = 0.1
_MOST_NAMED = 5


class UnusualInputWarning(UserWarning):
    """Many rows lie outside what the model learnt from."""


class RowMarks(NamedTuple):
    blank: np.ndarray
    """Whether each row has no predictor at all."""
    beyond: np.ndarray
    """How many of each row's predictors lie outside their training range."""


def _outside_range(column: pd.Series, values: np.ndarray, quantiles: np.ndarray, trusted: bool) -> np.ndarray:
    low, high = training_range(quantiles)
    outside = (values < low) | (values > high)
    if outside.any() and not trusted:
        coded = outside & np.isin(values, MISSING_CODES) & (abs(values) > 5 * max(-low, high))
        if coded.any():
            problem = "which looks like a code for a missing value, and training saw none. Empty those cells."
            raise bad_value(column, None, coded, problem)
    return outside


def _unseen_text(column: pd.Series, missing: np.ndarray) -> str | None:
    unseen = without_missing(as_text(column[missing])).drop_null()
    if not len(unseen):
        return None
    return f"holds {listed(unseen.unique().to_pylist(), most=3)}, which training never saw and so is missing"


def _span(values: np.ndarray) -> str:
    return f"{np.nanmin(values):.5g} to {np.nanmax(values):.5g}"


def _joined(notes: list[str], separator: str) -> str:
    more = [f"{len(notes) - _MOST_NAMED} more columns are likewise"] * (len(notes) > _MOST_NAMED)
    return separator.join(notes[:_MOST_NAMED] + more)


def check_new_rows(
    frame: pd.DataFrame, matrix: np.ndarray, record: TrainingRecord | None, confirm: Sequence[str] = ()
) -> RowMarks:
    """Refuse, warn of and mark what training did not prepare for.

    `matrix` starts with the encoded features. The columns in `confirm` are never refused.
    """
    trusted, beyond = find_columns(confirm, frame.columns), np.zeros(len(frame), np.int16)
    if record is None or not len(frame):
        return RowMarks(np.zeros(len(frame), bool), beyond)
    names = find_columns([feature.name for feature in record.features], frame.columns)
    # Where training may have had rows with no value at all, the model has learnt what they mean.
    blank, notes, measured = np.full(len(frame), (record.missing_share == 0).any()), [], []
    for place, (name, feature) in enumerate(zip(names, record.features, strict=True)):
        values, quantiles, note = matrix[:, place].copy(), record.quantiles[place], None
        blank &= (missing := np.isnan(values))
        if feature.categories is not None:
            note = _unseen_text(frame[name], missing)
        elif feature.unit != DAYS:
            measured.append(place)
            beyond += (outside := _outside_range(frame[name], values, quantiles, name in trusted))
            if (share := outside.mean()) >= _NOTED_SHARE:
                note = f"is outside the training range, {_span(quantiles)}, in {share:.0%} of rows"
        if not note and record.missing_share[place] == 0 and missing.mean() >= _NOTED_SHARE:
            note = f"is missing in {missing.mean():.0%} of rows, and in training never was"
        if note:
            notes.append(f"{name!r} {note}")
    units = {
        at: unit for at, unit in other_units(frame, matrix, record, measured) if names[at] not in trusted
    }
    if faults := [
        f"Column {names[at]!r} runs from {_span(matrix[:, at])}, where training saw "
        f"{_span(record.quantiles[at])}, and seems to be in {unit}"
        for at, unit in units.items()
    ]:
        raise InputError(
            f"{_joined(faults, '. ')}. Convert to the units of the training table or, if these are its "
            "units, name the columns in --confirm."
        )
    if notes:
        message = f"{_joined(notes, '; ')}. Check the units and spelling, or trust these forecasts less."
        warnings.warn(message, UnusualInputWarning, stacklevel=3)
    return RowMarks(blank, beyond)
