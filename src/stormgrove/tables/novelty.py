"""New rows against what training saw. Unusual weather is named; other units and stray codes are refused."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..errors import InputError
from .auditing import MISSING_CODES
from .encoding import DAYS
from .names import find_column, listed
from .numbers import as_text, bad_value, without_missing
from .sample_table import Feature

_FREEZING = 273.15
_MANY_ROWS = 25
_SAMPLED_ROWS = 10_000
_NOTED_SHARE = 0.1


class UnusualInputWarning(UserWarning):
    """Many rows lie outside what the model learnt from."""


def _other_unit(values: np.ndarray, low: float, high: float) -> str | None:
    """How values that lie far from the training range would come to lie in it."""
    middle, span = float(np.median(values)), high - low
    if low - span <= middle <= high + span:
        return None
    if low > -100 and high < 100 and low - span / 2 <= middle - _FREEZING <= high + span / 2:
        # Rain or hours that start from zero may really reach 273.
        return "kelvin in place of °C" if low != 0 and values.min() > 170 and middle < 340 else None
    if low > 170 and high < 350 and -100 < middle < 140:
        return "°C or °F in place of kelvin"
    # A quantity that can be nil may be any size in a few rows, unlike a pressure.
    if low > span:
        factors = [each for each in (1e-3, 1e-2, 0.1, 10, 100, 1000) if low <= middle / each <= high]
        return f"a unit that makes it {factors[0]:g} times as large" if factors else None
    if len(values) >= _MANY_ROWS and abs(middle) > 10 * max(-low, high):
        return "a much smaller unit"
    return None


def _unusual_numbers(column: pd.Series, values: np.ndarray, low: float, high: float) -> str | None:
    slack = 1e-5 * max(-low, high)
    outside = (values < low - slack) | (values > high + slack)
    known = values[~np.isnan(values)]
    largest = float(np.abs(known).max())
    if len(known) >= _MANY_ROWS and 0 < largest <= 1 and low == 0 and high == 100 and (known % 1).any():
        return "is nowhere above 1, where training saw 0 to 100"
    if not outside.any():
        return None
    if (coded := outside & np.isin(values, MISSING_CODES) & (abs(values) > 5 * max(-low, high))).any():
        problem = "which looks like a code for a missing value, and training saw none. Empty those cells."
        raise bad_value(column, None, coded, problem)
    sample = known[:: max(1, len(known) // _SAMPLED_ROWS)]
    if low < high and (unit := _other_unit(sample, low, high)):
        raise InputError(
            f"Column {column.name!r} runs from {known.min():.6g} to {known.max():.6g}, but training saw "
            f"{low:.6g} to {high:.6g}. It seems to be in {unit}. Give it in the unit of the training table."
        )
    if outside.mean() < _NOTED_SHARE:
        return None
    return f"is outside the training range, {low:.4g} to {high:.4g}, in {outside.mean():.0%} of rows"


def _unseen_text(column: pd.Series, values: np.ndarray) -> str | None:
    unseen = without_missing(as_text(column[np.isnan(values)])).drop_null()
    if not len(unseen):
        return None
    return f"holds {listed(unseen.unique().to_pylist(), most=3)}, which training never saw and so is missing"


def check_new_rows(
    frame: pd.DataFrame,
    features: Sequence[Feature],
    matrix: np.ndarray,
    quantiles: np.ndarray | None,
    missing_share: np.ndarray | None,
) -> np.ndarray:
    """Refuse or warn of what training did not prepare for, and return a mask of rows that say nothing.

    `matrix` starts with the encoded `features`; each row of `quantiles` runs from a feature's least training
    value to its greatest.
    """
    if quantiles is None or missing_share is None or not len(frame):
        return np.zeros(len(frame), bool)
    # Where training may have had rows with no value at all, the model has learnt what they mean.
    blank, notes = np.full(len(frame), (missing_share == 0).any()), []
    for place, feature in enumerate(features):
        column, values = frame[find_column(feature.name, frame.columns)], matrix[:, place].copy()
        missing = np.isnan(values)
        blank &= missing
        low, high = float(quantiles[place, 0]), float(quantiles[place, -1])
        note = None
        if feature.categories is not None:
            note = _unseen_text(column, values)
        elif feature.unit != DAYS and not missing.all():
            note = _unusual_numbers(column, values, low, high)
        if not note and missing_share[place] == 0 and missing.mean() >= _NOTED_SHARE:
            note = f"is missing in {missing.mean():.0%} of rows, and in training never was"
        if note:
            notes.append(f"{column.name!r} {note}")
    if notes:
        more = f"; and {len(notes) - 5} more columns likewise" * (len(notes) > 5)
        message = (
            f"{'; '.join(notes[:5])}{more}. Check the units and spelling, or trust these forecasts less."
        )
        warnings.warn(message, UnusualInputWarning, stacklevel=3)
    return blank
