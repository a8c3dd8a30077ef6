"""Explaining a fold's model on the rows that it did not see."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError, suggestion
from ...explanation import explainable
from ...explanation.importance import ranking_score
from ...explanation.tags import groups_of
from ...explanation.words import unit_sign
from ...learn.model import Model
from ...recipe.explanation import Explanation
from ...report.numbers import format_number
from ...tables.sample_table import Feature, Samples
from ...tasks import some_of
from .stored import FoldExplanation
from .summary import Rows, example, summarise


def check_explanation(settings: Explanation, features: Sequence[Feature], kind: str) -> None:
    """Refuse names that the features lack, before any training."""
    names = [feature.name for feature in features]
    fields = list(groups_of(features, "field"))
    asked = {
        "scatter": (settings.scatter, names + fields),
        "member_sums": (settings.member_sums, fields),
        "effects": (settings.effects, names),
        "permutation.groups": (
            [name for group in settings.permutation.groups.values() for name in group],
            names,
        ),
    }
    for setting, (given, known) in asked.items():
        for name in given if isinstance(given, list) else ():
            if name not in known:
                raise InputError(
                    f"explanation.{setting} names {name!r}, which is not known. {suggestion(name, known)}"
                )
    for score in settings.permutation.scores:
        ranking_score(score, kind)
    if taken := {"all rows", "event", "no event"} & set(settings.subsets):
        raise InputError(
            f"explanation.subsets cannot use the name {min(taken)!r}, which the report has. Rename it."
        )


def rows_of(
    model: Model, X: np.ndarray, observed: Any, settings: Explanation, subsets: dict[str, np.ndarray]
) -> Rows:
    observed = np.asarray(observed, np.float64)
    if model.kind == "event":
        return Rows(X, observed, observed, subsets)
    happened = settings.outcome.holds(observed, model.unit) if settings.outcome else np.nan
    return Rows(X, observed, np.where(np.isnan(observed), np.nan, happened), subsets)


def example_facts(model: Model, settings: Explanation, X: np.ndarray, row: int, label: str) -> dict[str, Any]:
    return {
        "unit": unit_sign(model.unit) if model.kind == "amount" else "",
        "example": example(explainable(model), X[row], settings.method, label),
    }


def _place_and_time(keys: pd.DataFrame, row: int) -> str:
    words = []
    if "time" in keys and pd.notna(time := keys["time"].iloc[row]):
        words.append(f"{pd.Timestamp(time):%Y-%m-%d %H:%M} UTC")
    if "site" in keys:
        words.append(f"site {keys['site'].iloc[row]}")
    elif "latitude" in keys and "longitude" in keys:
        north, east = keys["latitude"].iloc[row], keys["longitude"].iloc[row]
        words.append(f"{abs(north):.2f}°{'NS'[int(north < 0)]} {abs(east):.2f}°{'EW'[int(east < 0)]}")
    return f" ({', '.join(words)})" if words else ""


def explain_fold(
    model: Model,
    held_out: Samples,
    observed: np.ndarray,
    settings: Explanation,
    *,
    name: str,
    seed: int = 0,
    training: tuple[Samples, np.ndarray] | None = None,
) -> FoldExplanation:
    """A small summary of why `model` forecast as it did on rows that it has not seen.

    Rows without an outcome serve only as neighbours of the others.
    `training` gives the rows to shuffle and their outcomes, where the settings ask for training rows.
    """
    if not len(known := np.flatnonzero(~np.isnan(observed))):
        return FoldExplanation(str(name), {}, {})
    subsets = {label: held_out.where(conditions) for label, conditions in settings.subsets.items()}
    rows = rows_of(model, model.matrix(held_out), observed, settings, subsets).take(known)
    shuffled = None
    if settings.permutation.on == "training":
        if training is None:
            raise InputError("explanation.permutation.on is 'training', but no training rows were given.")
        shuffled = rows_of(model, model.matrix(training[0]), training[1], settings, {})

    if model.kind == "event" and len(events := np.flatnonzero(rows.event == 1)):
        events = some_of(events, 501, seed)
        row = int(events[np.argsort(model.issue(rows.X[events]), kind="stable")[len(events) // 2]])
        weight, label = float(rows.event.sum()), "A held-out event with a middling forecast"
    else:
        row = int(rows.observed.argmax())
        weight = float(rows.observed[row])
        label = f"The largest held-out observation, {format_number(weight)} {unit_sign(model.unit)}".strip()
        label = label if model.kind == "amount" else "A held-out row"
    facts = example_facts(model, settings, rows.X, row, label + _place_and_time(held_out.keys, known[row]))
    facts |= {"held_out": True, "example_weight": weight}
    return summarise(
        explainable(model), rows, settings, name=str(name), facts=facts, seed=seed, shuffled=shuffled
    )
