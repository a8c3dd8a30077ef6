"""Verifying the forecasts in a user's table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, suggestion
from ..recipe.thresholds import Threshold
from ..recipe.verification import PERIODS, Grouping, Verification
from ..tables import find_column, in_classes, named_classes, read_table, table_keys
from ..tables.names import folded
from .contest import MAIN, complete_rows, make_contest
from .distributions import quantile_columns
from .groups import Groups, group_rows
from .meaning import READINGS, read_numbers, read_outcomes, read_probabilities
from .scores import ALL_SCORES
from .summary import summarise


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | Grouping) else list(given or ())


def _groups(frame: pd.DataFrame, keys: pd.DataFrame, given: str | Grouping) -> Groups:
    grouping = Grouping.model_validate(given)
    name = folded(grouping.by)
    if name in (*PERIODS, *keys) and name not in map(folded, frame.columns):
        return group_rows(keys, grouping.model_copy(update={"by": name}))
    name = find_column(grouping.by, [*frame.columns, *(each for each in PERIODS if each != name)])
    return group_rows(frame, grouping.model_copy(update={"by": name}))


def _quantiles(frame: pd.DataFrame, column: str, entry: str) -> dict[str, np.ndarray]:
    prefix = "" if folded(column) == MAIN else f"{column}_"
    renamed = "" if entry == MAIN else f"{entry}_"
    return {
        renamed + name.removeprefix(prefix): read_numbers(frame[name])[0]
        for name in quantile_columns(frame, prefix)
    }


def verify(
    table: str | Path | pd.DataFrame,
    *,
    forecast: str = "forecast",
    observed: str = "observed",
    event: str | Threshold | None = None,
    time: str | None = None,
    site: str | None = None,
    group: str | None = None,
    latitude: str | None = None,
    longitude: str | None = None,
    baselines: str | Sequence[str] = (),
    by: str | Grouping | Sequence[str | Grouping] = (),
    kind: str | None = None,
    forecast_is: str | None = None,
    unit: str | None = None,
    scores: str | Sequence[str] = (),
    settings: Verification | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Score a table's forecasts, with intervals from a paired block bootstrap.

    Parameters
    ----------
    event
        What makes an event of an observed amount, such as "<= 0". A unit in it needs `unit`.
        For a column of words, those that are the event, such as "ice, snow".
    time, site, group, latitude, longitude
        The columns that decide what is resampled. A lone date column and the usual names of latitude and
        longitude are found without being named.
    baselines
        Other forecasts to compare with, on the same rows and resamples.
    by
        Columns or periods, each group of which is also scored alone.
    kind, forecast_is
        "event" or "amount", and "probability", "percent" or "amount", where the table leaves it in doubt.
    scores
        Names from `ALL_SCORES`; by default all that apply.

    Returns
    -------
    dict
        `n`, `kind`, `missing` (rows left out), `scores` (each with `value`, `low` and `high`, None where
        undefined), `baselines`, `by`, `intervals` and `notes`. It can be written as JSON.
    """
    frame = read_table(table)
    where = "The table" if isinstance(table, pd.DataFrame) else str(table)
    forecast, observed, *rivals = (
        find_column(name, frame.columns, where) for name in (forecast, observed, *_listed(baselines))
    )
    if observed in (forecast, *rivals):
        raise InputError(
            f"{observed!r} is the observation, so it cannot be a forecast too. Name another column."
        )
    if forecast_is not in (None, *READINGS):
        raise InputError(f"A forecast cannot be {forecast_is!r}. {suggestion(str(forecast_is), READINGS)}")
    if classes := named_classes(event):
        frame, event = frame.assign(**{observed: in_classes(frame[observed], classes)}), None
    threshold = None if event is None else Threshold.parse(event)
    # A run's own predictions name their keys, and have folds.
    ours = observed == "observed" and "fold" in frame
    own_keys = {key: key for key in ("site", "group") if ours and key in frame}
    site, group = site or own_keys.get("site"), group or own_keys.get("group")
    keys = table_keys(frame, time=time, site=site, group=group, latitude=latitude, longitude=longitude)

    if kind is None and forecast_is and not threshold:
        kind = "amount" if forecast_is == "amount" else "event"
    kind, outcomes, amounts = read_outcomes(
        frame[observed], frame[forecast], event=threshold, kind=kind, unit=unit
    )
    # Rivals go under names of our own, which no key or quantile can share.
    entries = {MAIN: forecast} | {f"rival {at}": name for at, name in enumerate(dict.fromkeys(rivals))}
    columns: dict[str, Any] = {"observed": outcomes, "row": np.arange(len(frame))}
    columns |= {name: frame[name] for name in ("monthly_climatology", "local_climatology") if name in frame}
    notes = []
    for entry, name in entries.items():
        if kind == "amount":
            columns |= {entry: read_numbers(frame[name])[0]} | _quantiles(frame, name, entry)
            continue
        stated = forecast_is if entry == MAIN else None
        columns[entry], note = read_probabilities(
            frame[name], outcomes, amounts, event=threshold, unit=unit, stated=stated, in_doubt=forecast_is
        )
        notes += [note] if note else []

    rows = complete_rows(keys.assign(**columns))
    contest = make_contest(
        rows, kind=kind, rivals=list(entries)[1:], settings=settings or Verification(), seed=seed
    )
    wanted = [name.lower() for name in _listed(scores)]
    possible = [*contest.score_names(), *(name for name in ALL_SCORES if name.startswith("mean_"))]
    for name in wanted:
        if name not in possible:
            raise InputError(
                f"{name!r} is not a score of these {kind} forecasts. {suggestion(name, possible)}"
            )
    groups = {
        Grouping.model_validate(each).by: _groups(frame, keys, each).take(rows["row"].to_numpy())
        for each in _listed(by)
    }
    roster = {"baselines": {name: entry for entry, name in entries.items() if entry != MAIN}}
    result = summarise(contest, roster, groups, scores=wanted, missing=len(frame) - len(rows))
    return result | {"notes": notes + result["notes"]}
