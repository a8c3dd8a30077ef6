"""`adapt`: point a trained model at another source, say what has changed, and recalibrate."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ... import learn
from ...errors import InputError
from ...explanation.words import unit_sign
from ...learn import Model
from ...learn.model import feature_values
from ...tables import Feature, Samples
from ...verification import verify
from ..saved_models import seen_spans, unseen_by
from .habits import FEWEST_DAYS, FEWEST_ROWS, Shift, broken_ties, left_weekly_bounds
from .sources import new_rows

_GAP = timedelta(hours=72)
_MUCH_MORE_MISSING, _MUCH_OUTSIDE = 0.5, 0.2
STATES = ("missing", "shifted", "out of range", "as trained")


@dataclass(frozen=True, eq=False)
class Adaptation:
    predictors: pd.DataFrame
    """A row for each, worst first: `name`, `state` (one of STATES), `shift` in its `unit`, and `evidence`."""
    rows: int
    notes: list[str]
    model: Model | None = None
    """The model for the new source, if one was asked for."""
    recalibrated: bool = False
    """If false, `model` keeps its old calibration, because no trial showed a new one to be better."""
    scores: dict[str, Any] | None = None
    """`verify`'s result for a recalibration on the overlap's first half, tried on its second."""

    def named(self, state: str) -> list[str]:
        return self.predictors["name"][self.predictors["state"] == state].tolist()


def adapt(
    model: Model | str | Path,
    source: pd.DataFrame | str | Path | Iterable[str | Path],
    *,
    out: str | Path | None = None,
    recalibrate: bool = False,
    force: bool = False,
    observed: str | None = None,
    time: str | None = None,
    data: str | Path | None = None,
) -> Adaptation:
    """Compare a new source's predictors with training's. With `out` or `recalibrate`, also recalibrate.

    `source` is a table, model output files, or a recipe for the new source (with its files under `data`).
    Recalibration needs outcomes, so a table or a recipe. `observed` and `time` name a table's columns, if
    not as in training. The trees stay as they are. With a recipe, the new model takes its definitions.
    It keeps its old calibration unless a new one is clearly better on held-out rows, or `force` is set.
    """
    model = model if isinstance(model, Model) else learn.load_model(model)
    if out is not None and Path(out).suffix.lower() != ".sgm":
        raise InputError(f"{out} is not the name of a model file. End it in .sgm.")
    with tempfile.TemporaryDirectory() as scratch:
        found = new_rows(model, source, observed=observed, time=time, data=data, scratch=Path(scratch))
    samples = found.samples
    if len(samples) < FEWEST_ROWS:
        raise InputError(f"The source gives {len(samples):,} rows. Give at least {FEWEST_ROWS}.")
    predictors, notes = _compared(model, samples)
    result = Adaptation(predictors, len(samples), notes)
    if out is None and not recalibrate:
        return result
    if missing := result.named("missing"):
        raise InputError(
            f"The source lacks {', '.join(missing)}, which recalibration cannot make up for. "
            "Supply them, or train again without them."
        )
    if found.fault:
        raise found.fault
    if found.target is None:
        raise InputError(
            "Recalibration needs what happened. Give a table with the target's column (or name another "
            "with --observed), or a recipe with the target's label."
        )
    result = _recalibrated(result, replace(model, sampling=found.sampling), samples, found.target, force)
    if out is not None and result.model:
        result.model.save(out)
    return result


def _compared(model: Model, samples: Samples) -> tuple[pd.DataFrame, list[str]]:
    present = tuple(each for each in model.features if each.name in samples.names)
    table = pd.DataFrame(feature_values(samples, present), columns=[each.name for each in present])
    known, notes = model.history.get("habits", {}), []
    shifts = broken_ties(known, table)
    times = samples.columns["time"].dropna() if "time" in samples.columns else pd.Series([], dtype="M8[s]")
    days = times.dt.floor("D").nunique()
    if not known:
        notes.append("The model holds no record of how its predictors behaved, so only ranges were checked.")
    elif days < FEWEST_DAYS or not times.dt.month.isin(model.domain.get("months", [])).all():
        notes.append(
            f"With under {FEWEST_DAYS} days of rows, or months that training lacked, a predictor without a "
            "close partner is only checked against its range."
        )
    else:
        shifts = left_weekly_bounds(known, table, days) | shifts
    usually_missing = np.zeros(len(model.features)) if model.missing_share is None else model.missing_share
    rows = [
        (
            each.name,
            *_judged(each, table.get(each.name), share, model.ranges.get(each.name), shifts.get(each.name)),
        )
        for each, share in zip(model.features, usually_missing, strict=True)
    ]
    predictors = pd.DataFrame(rows, columns=["name", "state", "evidence"])
    predictors.insert(2, "shift", [shifts[name].size if name in shifts else np.nan for name in model.names])
    predictors.insert(3, "unit", [each.unit for each in model.features])
    return predictors.sort_values(
        "state", key=lambda states: states.map(STATES.index), kind="stable", ignore_index=True
    ), notes


def _judged(
    feature: Feature,
    values: pd.Series | None,
    usually_missing: float,
    limits: tuple[float, float] | None,
    shift: Shift | None,
) -> tuple[str, str]:
    if values is None:
        return "missing", "The source does not have it."
    if (empty := values.isna().mean()) > usually_missing + _MUCH_MORE_MISSING * (1 - usually_missing):
        return "missing", f"{empty:.0%} of rows lack it, against {usually_missing:.0%} in training."
    if shift:
        size = f"{abs(shift.size):.3g} {unit_sign(feature.unit)}".strip() + (
            " higher" if shift.size > 0 else " lower"
        )
        if shift.partner:
            return "shifted", f"{size} than in training, at the same {shift.partner}."
        return "shifted", f"A quartile is over {size} than in any training week."
    if limits and (outside := ((values < limits[0]) | (values > limits[1])).mean()) > _MUCH_OUTSIDE:
        return "out of range", f"{outside:.0%} of rows lie outside {limits[0]:.4g} to {limits[1]:.4g}."
    return "as trained", ""


def _recalibrated(
    result: Adaptation, model: Model, samples: Samples, target: learn.Target, force: bool
) -> Adaptation:
    notes, unseen = list(result.notes), unseen_by(model, samples, _GAP)
    if not unseen.any():
        raise InputError(
            "The model was trained on these times, so they cannot recalibrate it. Give later rows."
        )
    if not unseen.all():
        notes.append(
            f"{(~unseen).sum():,} rows within 72 hours of training times were left out of the recalibration."
        )
    samples = samples.take(np.flatnonzero(unseen))  # rows without an outcome may still be neighbours
    adapted = learn.recalibrate(model, samples, target)
    whole = learn.Fold("overlap", np.arange(len(samples)), np.arange(0))
    seen = [*model.provenance.get("seen", []), *seen_spans(samples, whole)]
    adapted = replace(adapted, provenance=model.provenance | {"seen": seen})
    try:
        scores = _trial(model, samples, target)
    except InputError:
        scores = None
    doubt = _doubt(scores)
    if doubt and not force:
        notes.append(f"{doubt} So the model keeps its calibration. Give a longer overlap, or --force.")
        return replace(result, notes=notes, model=model, scores=scores)
    notes += [doubt] if doubt else []
    if scores and (scores["scores"].get("bss", {}).get("value") or 0) < 0:
        notes.append("Even recalibrated, the model did worse than the base rate in the trial. Train again.")
    return replace(result, notes=notes, model=adapted, recalibrated=True, scores=scores)


def _doubt(trial: dict[str, Any] | None) -> str | None:
    """None if the whole interval of the change in error lies below zero."""
    change = trial["baselines"]["unchanged"]["difference"] if trial else {}
    if (at_worst := change.get("brier", change.get("rmse", {})).get("high")) is None:
        return "The overlap is too short, or lacks times, to test a recalibration on rows of its own."
    return None if at_worst < 0 else "In the trial, recalibration was not clearly better than no change."


def _trial(model: Model, samples: Samples, target: learn.Target) -> dict[str, Any]:
    if "time" not in samples.columns:
        raise InputError("There are no times.")
    times = samples.columns["time"]
    middle = times.min() + (times.max() - times.min()) / 2
    first, second = (
        samples.take(np.flatnonzero(rows))
        for rows in (times <= middle - _GAP / 2, times >= middle + _GAP / 2)
    )
    if not (len(first) and len(second)):
        raise InputError("The gap between the halves leaves no rows.")
    X = model.matrix(second)
    forecasts = {"forecast": learn.recalibrate(model, first, target).issue(X), "unchanged": model.issue(X)}
    rows = pd.DataFrame({"time": second.columns["time"], "observed": target.observed(second), **forecasts})
    return verify(
        rows,
        time="time",
        baselines="unchanged",
        kind=model.kind,
        forecast_is="probability" if model.kind == "event" else "amount",
    )
