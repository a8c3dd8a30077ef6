"""Telling what the columns of a user's table mean: events or amounts, fractions or percentages.

A wrong guess would give plausible, wrong scores. So each reading is stated, and doubt is an error.
"""

import re

import numpy as np
import pandas as pd

from ..errors import InputError
from ..recipe.thresholds import Threshold
from ..tables import as_event, as_numbers, missing_codes

READINGS = ("probability", "percent", "amount")
_SAYS_PERCENT = re.compile(r"%|pct|per ?cent|prozent", re.IGNORECASE)
_SAYS_CHANCE = re.compile(r"prob|chance|(?<![a-z])pop(?![a-z])", re.IGNORECASE)
_REMEDY = "Say what it holds with --forecast-is probability, percent or amount."


def read_numbers(column: pd.Series) -> tuple[np.ndarray, bool]:
    """The values, and whether they are written with per cent signs."""
    signed = column.dtype.kind not in "biuf" and column.astype("string").str.contains("%").any()
    values = as_numbers(
        column.astype("string").str.replace(r"\s*%\s*$", "", regex=True) if signed else column
    )
    if codes := missing_codes(values):
        raise InputError(
            f"Column {column.name!r} holds {codes[0]:g}, far from its other values, which looks like a code "
            "for a missing value. Empty those cells."
        )
    return values, bool(signed)


def _is_binary(values: np.ndarray) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def _within(values: np.ndarray, high: float) -> bool:
    return not ((values < -1e-6) | (values > high * (1 + 1e-6))).any()


def _resembles(forecast: np.ndarray, amounts: np.ndarray) -> bool:
    """Whether the two have the size and spread of one quantity."""
    known = np.isfinite(forecast + amounts)
    if not known.any():
        return True
    forecast, spread, error = forecast[known], amounts[known].std(), (forecast - amounts)[known]
    return bool(
        forecast.std() >= spread / 3 and error.std() <= 1.3 * spread and abs(error.mean()) <= 3 * spread
    )


def read_outcomes(
    observed: pd.Series, forecast: pd.Series, *, event: Threshold | None, kind: str | None, unit: str | None
) -> tuple[str, np.ndarray, np.ndarray | None]:
    """The kind of target, the outcomes, and the amounts from which an event was made."""
    values = read_numbers(observed)[0]
    if kind not in (None, "event", "amount") or (event and kind == "amount"):
        raise InputError(f"The kind is {kind!r}. Give 'event' or 'amount', and an event only with the first.")
    if event:
        happened = np.where(np.isnan(values), np.nan, event.holds(values, unit))
        if not _is_binary(values) or not (values == 1).any():
            return "event", happened, values
        if event.comparison not in ("==", "!=") and not np.array_equal(happened, values, equal_nan=True):
            raise InputError(
                f"Column {observed.name!r} already holds yes or no (1 or 0), and the event '{event}' would "
                "change those answers. Leave the event out, or write '== 0' if 0 marks the event."
            )
        return "event", happened, None
    if kind == "event" or (kind is None and _is_binary(values)):
        return "event", as_event(observed), None
    issued = read_numbers(forecast)[0]
    named = _SAYS_CHANCE.search(str(forecast.name))
    odd = _within(issued, 1) and not _within(values, 1)
    if kind is None and (named or odd) and _within(issued, 100) and not _resembles(issued, values):
        raise InputError(
            f"Column {forecast.name!r} looks like probabilities, but {observed.name!r} runs from "
            f"{np.nanmin(values):g} to {np.nanmax(values):g}. Say what counts as the event, such as "
            "--event '<= 0', or give --kind amount if both are amounts."
        )
    return "amount", values, None


def _reading(name: str, values: np.ndarray, happened: np.ndarray, amounts: np.ndarray | None) -> str | None:
    known = np.isfinite(values + happened)
    if not known.any():
        return "probability"
    with np.errstate(divide="ignore", invalid="ignore"):
        excess = values[known].mean() / happened[known].mean()  # near 1 for fractions, 100 for percentages
    named = _SAYS_PERCENT.search(name) or _SAYS_CHANCE.search(name)
    like_amounts = amounts is not None and not named and _resembles(values, amounts)
    if _within(values, 1):
        if like_amounts and not _is_binary(values):
            return None
        return "percent" if _SAYS_PERCENT.search(name) and 10 < excess < np.inf else "probability"
    # Many amounts lie from 0 to 100 too. Unless named so, percentages must make a passable forecast.
    passable = np.mean((values / 100 - happened)[known] ** 2) <= 1.3 * happened[known].var()
    like_percent = _within(values, 100) and bool(named or (passable and np.nanmax(values) >= 50))
    if like_amounts:
        return None if like_percent and np.nanmin(values) <= 5 and np.nanmax(values) >= 80 else "amount"
    return "percent" if like_percent else None


def read_probabilities(
    column: pd.Series,
    happened: np.ndarray,
    amounts: np.ndarray | None,
    *,
    event: Threshold | None,
    unit: str | None,
    stated: str | None = None,
    in_doubt: str | None = None,
) -> tuple[np.ndarray, str | None]:
    """Probabilities from 0 to 1, and a note if the column was read as anything else."""
    name = str(column.name)
    values, signed = read_numbers(column)
    reading = stated or ("percent" if signed else _reading(name, values, happened, amounts)) or in_doubt
    if reading == "amount":
        if event is None:
            raise InputError(f"Column {name!r} is an amount. Say what counts as the event, such as '<= 0'.")
        warned = np.where(np.isnan(values), np.nan, event.holds(values, unit))
        return warned, f"{name!r} is read as an amount, and forecasts the event where it is {event}."
    scale = 100 if reading == "percent" else 1
    if reading is None or not _within(values, scale):
        span = f"Column {name!r} runs from {np.nanmin(values):g} to {np.nanmax(values):g}"
        if reading is None and (_within(values, 100) or amounts is not None):
            raise InputError(f"{span}, and it is not clear what it is. {_REMEDY}")
        raise InputError(
            f"{span}, so it is no {reading or 'probability'}. Correct or empty the cells outside 0 to "
            f"{scale}, or give --kind amount if both columns are amounts."
        )
    return np.clip(values / scale, 0, 1), f"{name!r} is read as percentages." if scale == 100 else None
