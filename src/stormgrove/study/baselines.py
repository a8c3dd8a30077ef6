"""The forecasts that a model has to beat, each fitted on a fold's training rows alone."""

import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal

import numpy as np
import pandas as pd

from .. import learn
from ..errors import InputError
from ..recipe.learning import Learner, Split
from ..recipe.study import Baseline
from ..recipe.thresholds import Threshold
from ..recipe.units import convert
from ..recipe.verification import PERIODS, Grouping
from ..tables import Feature, Samples
from ..tables.names import listed

MEMBER = "{member}"
_CLIMATOLOGIES = {
    "climatology": "The mean of the training rows.",
    "monthly_climatology": "Their mean in the same month of the year.",
    "local_climatology": "Their mean at the same place.",
    "local_seasonal_climatology": "Their mean, smoothed over place and season.",
}
_FITS = {
    "none": "as it is",
    "linear": "with a regression fitted on the training rows",
    "log": "with a regression on its logarithm, fitted on the training rows",
    "factor": "times a factor fitted on the training rows",
}


@dataclass(frozen=True)
class Reference:
    """One column of baseline forecasts."""

    name: str
    choices: tuple[tuple[str, ...], ...] = ()
    """The best column of each entry is taken, and those are averaged."""
    event: Threshold | None = None
    fit: Literal["none", "linear", "log", "factor"] = "none"
    climatology: str | None = None
    groupings: tuple[Grouping, ...] = ()
    ceiling: bool = False

    @property
    def description(self) -> str:
        if self.climatology:
            return _CLIMATOLOGIES[self.climatology]
        if self.groupings:
            return f"The training mean for each {' and '.join(each.by for each in self.groupings)}."
        source = listed(self.choices[0], "or", most=4)
        source = f"The best of {source} on the training rows," if len(self.choices[0]) > 1 else source
        if len(self.choices) > 1:
            source += f" averaged with the like for {len(self.choices) - 1} other members,"
        how = f"as 1 where it is {self.event} and 0 elsewhere" if self.event else _FITS[self.fit]
        return f"{source} {how}." + " It uses the observations, so it is no forecast." * self.ceiling


def references_of(baselines: list[Baseline], samples: Samples, target: learn.Target) -> list[Reference]:
    usual = [name for name in learn.possible_climatologies(samples.keys) if "seasonal" not in name]
    if "monthly_climatology" in usual and samples.columns["time"].dt.month.nunique() < 2:
        usual.remove("monthly_climatology")
    if "local_climatology" in usual and not _places_recur(samples):
        usual.remove("local_climatology")
    references = [Reference(name, climatology=name) for name in usual]
    for baseline in baselines:
        if baseline.climatology == "seasonal":
            references.append(Reference(baseline.title, climatology="local_seasonal_climatology"))
        elif baseline.climatology:
            references.append(Reference(baseline.title, groupings=tuple(baseline.climatology)))
        else:
            references += _from_columns(baseline, samples, target)
    return references


def _places_recur(samples: Samples) -> bool:
    place = ["site"] if "site" in samples.columns else ["latitude", "longitude"]
    return bool(samples.columns.duplicated(place).mean() > 0.3)


def columns_of(baseline: Baseline, samples: Samples) -> list[str]:
    known = list(dict.fromkeys([*samples.columns, *samples.names]))
    columns: list[str] = []
    for pattern in baseline.column:
        wild = pattern.replace(MEMBER, "*")
        found = [pattern] if pattern in known else [name for name in known if fnmatchcase(name, wild)]
        columns += found or [pattern]
    return columns


def _by_member(baseline: Baseline, columns: list[str]) -> tuple[tuple[str, ...], ...]:
    """Each `*` takes as little of a name as it can, so that a member's name may hold anything."""
    forms = [
        re.escape(pattern).replace(r"\*", ".*?").replace(re.escape(MEMBER), "(.*)")
        for pattern in baseline.column
        if MEMBER in pattern
    ]
    members: dict[str, list[str]] = {}
    for name in columns:
        member = next((found[1] for form in forms if (found := re.fullmatch(form, name))), "")
        members.setdefault(member, []).append(name)
    return tuple(map(tuple, members.values()))


def _from_columns(baseline: Baseline, samples: Samples, target: learn.Target) -> list[Reference]:
    columns = columns_of(baseline, samples)
    values = [samples.numbers(name) for name in columns]
    if target.column in columns:
        raise InputError(f"{target.column!r} is the target, so it cannot be a baseline too. Name a forecast.")
    raw = Reference(baseline.title, _by_member(baseline, columns), baseline.event, ceiling=baseline.ceiling)
    if (target.kind == "amount" and baseline.event) or (target.kind == "event" and baseline.fit == "factor"):
        raise InputError(
            f"The baseline {raw.name!r} does not suit an {target.kind}. Check `event` and `fit`."
        )
    if baseline.fit not in ("auto", "none"):
        return [replace(raw, event=None, fit=baseline.fit)]
    if target.kind == "event" and not raw.event:
        same_quantity = target.event and _are_shares(target.values(samples))
        if same_quantity or not all(map(_are_shares, values)):
            # The target's own threshold is in the target's unit, whatever the baseline's.
            event = target.event and replace(target.event, unit=target.event.unit or target.unit)
            raw = replace(raw, event=event)
            if not raw.event and baseline.fit == "none":
                raise InputError(f"The baseline {raw.name!r} is not between 0 and 1. Give it an `event`.")
            if not raw.event:
                return [replace(raw, fit="linear")]
    if baseline.fit == "none" or baseline.ceiling:
        return [raw]
    suffix = "calibrated" if target.kind == "event" else "corrected"
    return [
        raw,
        replace(raw, name=f"{raw.name}{' ' if ' ' in raw.name else '_'}{suffix}", event=None, fit="linear"),
    ]


def is_empty(baseline: Baseline, samples: Samples) -> bool:
    columns = columns_of(baseline, samples)
    return bool(columns) and all(np.isnan(samples.numbers(name)).all() for name in columns)


def _are_shares(values: np.ndarray) -> bool:
    return not ((values < 0) | (values > 1)).any()


def reference_forecast(
    reference: Reference, data: learn.TrainingData, target: learn.Target, fold: learn.Fold
) -> np.ndarray:
    """The baseline for a fold's test rows, from every row that the model was fitted or calibrated on."""
    train = fold.seen
    if reference.climatology:
        return learn.climatology(reference.climatology, data, target, train, fold.test)
    samples = data.samples
    observed = target.observed(samples)
    if reference.groupings:
        return _binned_means(reference, samples, observed, train)[fold.test]

    outcomes = observed[train]

    def misfit(column: str) -> float:
        return _misfit(_read(reference, column, samples, target)[train], outcomes, reference.fit != "none")

    best = [min(columns, key=misfit) if len(columns) > 1 else columns[0] for columns in reference.choices]
    # The mean skips an absent member.
    chosen = pd.DataFrame({column: _read(reference, column, samples, target) for column in best})
    values = chosen.mean(axis=1).to_numpy()
    if reference.fit == "none":
        return values[fold.test]
    train = train[np.isfinite(values[train])]
    if len(train) < learn.fitting.FEWEST_ROWS:
        return np.full(len(fold.test), np.nan)
    if reference.fit == "factor":
        return values[fold.test] * (values[train] @ observed[train]) / (values[train] @ values[train] or 1)
    if reference.fit == "log":
        # Shifted by a small value of the column's own, because such fields are mostly zero.
        positive = values[train][values[train] > 0]
        values = np.log(np.maximum(values, 0) + (np.quantile(positive, 0.1) if len(positive) else 1))
    return _regression(values, observed, target, train, fold.test)


def _misfit(values: np.ndarray, outcomes: np.ndarray, corrected: bool) -> float:
    """The mean squared error or, for a column that will be corrected, minus the size of its correlation."""
    if not (present := ~np.isnan(values)).all():
        values, outcomes = values[present], outcomes[present]
    if not len(values):
        return np.inf
    if not corrected:
        return float(np.mean((values - outcomes) ** 2))
    values, outcomes = values - values.mean(), outcomes - outcomes.mean()
    spread = np.sqrt((values @ values) * (outcomes @ outcomes))
    return -abs(values @ outcomes) / spread if spread else np.inf


def _read(reference: Reference, column: str, samples: Samples, target: learn.Target) -> np.ndarray:
    values, unit = np.asarray(samples.column(column), dtype=np.float64), samples.unit(column)
    if reference.event:
        return np.where(np.isnan(values), np.nan, reference.event.holds(values, unit or target.unit))
    if reference.fit == "none" and target.kind == "amount" and unit and target.unit:
        return convert(values, unit, target.unit)
    return values


def _regression(
    values: np.ndarray, observed: np.ndarray, target: learn.Target, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    alone = Samples(pd.DataFrame({"y": observed}), values.astype(np.float32)[:, None], (Feature("x"),))
    learner = Learner(name="logistic" if target.kind == "event" else "glm-identity", quantiles=False)
    model = learn.fit_model(
        learn.TrainingData(alone), learn.Target("y", "y", target.kind), learner, train, split=Split()
    )
    return np.where(np.isnan(values[test]), np.nan, model.issue(alone.values[test]))


def _binned_means(
    reference: Reference, samples: Samples, observed: np.ndarray, train: np.ndarray
) -> np.ndarray:
    from ..verification.groups import group_rows

    frame = samples.keys.assign(
        **{each.by: samples.column(each.by) for each in reference.groupings if each.by not in PERIODS}
    )
    codes = [group_rows(frame, each).codes for each in reference.groupings]
    cell = np.unique(np.stack(codes), axis=1, return_inverse=True)[1]
    sums, counts = (np.bincount(cell[train], weights, cell.max() + 1) for weights in (observed[train], None))
    return ((sums + observed[train].mean()) / (counts + 1))[cell]
