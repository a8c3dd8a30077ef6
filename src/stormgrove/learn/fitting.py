"""From training rows to a finished model, with every inner step kept inside those rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..recipe.learning import Learner, Split
from ..tables.sample_table import Feature
from ..tables.training_record import feature_quantiles, find_habits
from ..tasks import Executor, StageCache, fingerprint, some_of
from .best import fit_best
from .calibration import FEWEST_CASES, Method, fewer_class, fit_calibrator, recalibrate
from .components import Calibrator, Component, widened
from .data import Problem, TrainingData, choose_features, extremes_of
from .distribution import fit_distribution
from .learners import Fitted, check_learner, fit_learner, forecast_rows, lighter
from .linear import copy_of
from .model import Model
from .planning import settle
from .target import Target

FEWEST_ROWS = 10
CASES_TO_REPLACE = 200
# Inner folds are fitted until this many rows, and as many of the rarer class, have been held out.
ENOUGH_ROWS, ENOUGH_EVENTS = 30_000, 5000
_QUANTILE_ROWS = 20_000


def fit_model(
    data: TrainingData,
    target: Target,
    learner: Learner,
    rows: np.ndarray,
    *,
    split: Split,
    calibrate: np.ndarray | None = None,
    seed: int = 0,
    cache: StageCache | None = None,
    executor: Executor | None = None,
    portable: bool = False,
) -> Model:
    """Screen, select, tune, fit and calibrate. No outcome outside `rows` and `calibrate` is read.

    Inner folds follow the gap and buffer of the outer `split`. Without `calibrate`, calibration and the
    distribution come from inner folds. `cache` and `executor` serve the tuning. A `portable` model is
    only for other sites than those of `rows`, which spares `best` most of its work.
    """
    check_learner(learner, target.kind)
    wanted = np.zeros(len(data.samples), dtype=bool)
    wanted[rows] = True
    problem, given = Problem(data, target, split, seed), np.flatnonzero(wanted)
    rows = problem.usable(given, learner)
    if len(rows) < FEWEST_ROWS:
        raise InputError(
            f"A model needs at least {FEWEST_ROWS} training rows with a value of {target.column!r}, "
            f"and has {len(rows)}. Add rows."
        )
    whole_times = calibrate
    calibrate = None if calibrate is None else problem.usable(calibrate, learner)
    seen = rows if calibrate is None else np.concatenate([rows, calibrate])
    floor = 0.0 if target.kind == "amount" and problem.observed[seen].min() >= 0 else None

    def fit() -> tuple[Learner, dict[str, Any], Fitted | Model]:
        settled, history = settle(problem, learner, rows, cache=cache, executor=executor)
        columns = choose_features(data.samples.features, settled)
        if settled.name == "best":
            return settled, history, fit_best(problem, settled, given, columns, floor, portable=portable)
        return settled, history, fit_learner(problem, settled, rows, columns)

    # Folds that differ only in their calibration rows share one fit.
    key = fingerprint(target, learner, given, split, seed, floor, portable)
    learner, history, fitted = fit() if calibrate is None else data.remember("fit", key, fit)
    if isinstance(fitted, Model):
        model = _recalibrated(problem, learner, replace(fitted, floor=floor), whole_times)
    else:
        model = _finished(problem, learner, fitted, rows, calibrate, floor)
    model = replace(
        model,
        unit=target.unit or data.samples.unit(target.column),
        event=target.event,
        exceedance=tuple(learner.exceedance),
        keys=dict(data.samples.notes.get("keys", {})),
        learner=learner.model_dump(mode="json", exclude_defaults=True)
        | {"name": learner.name, "settings": learner.options.model_dump(exclude_none=True)},
        history=history | model.history | {"rows": len(rows), "mean": float(problem.observed[seen].mean())},
    )
    model.thresholds()
    return _with_coverage(model, data, seen)


def _recalibrated(problem: Problem, learner: Learner, model: Model, calibrate: np.ndarray | None) -> Model:
    """`best` has calibrated itself on inner folds, which calibration rows replace if they are enough."""
    if calibrate is None or learner.calibration == "none":
        return model
    observed = problem.observed[problem.usable(calibrate, learner)]
    if (fewer_class(observed) if problem.is_event else len(observed)) < CASES_TO_REPLACE:
        return model
    method: Method = "isotonic" if learner.calibration == "isotonic" else "logistic"
    return recalibrate(model, problem.data.samples.take(calibrate), problem.target, method=method)


def _finished(
    problem: Problem,
    learner: Learner,
    fitted: Fitted,
    rows: np.ndarray,
    calibrate: np.ndarray | None,
    floor: float | None,
) -> Model:
    model = replace(_assembled(problem, learner, fitted), floor=floor)
    if problem.is_event:
        return replace(model, calibrator=_calibrator(problem, learner, fitted, rows, calibrate))
    if not learner.quantiles:
        return model
    held, forecast = _held_out(problem, learner, fitted, rows, calibrate)
    return replace(
        model, distribution=fit_distribution(model.calibrate(forecast), problem.observed[held], floor=floor)
    )


def _assembled(problem: Problem, learner: Learner, fitted: Fitted) -> Model:
    samples, component = problem.data.samples, fitted.component
    features = tuple(samples.features[column] for column in fitted.columns)
    components: tuple[Component, ...] = (component,)
    if learner.offset:
        if learner.offset not in [feature.name for feature in features]:
            known = {feature.name: feature for feature in samples.features}
            features += (known.get(learner.offset, Feature(learner.offset, samples.unit(learner.offset))),)
            wider = widened(component.predictor, np.arange(len(fitted.columns)), len(features))
            component = replace(component, predictor=wider)
        position = [feature.name for feature in features].index(learner.offset)
        components = (component, Component(copy_of(position, len(features)), name="offset"))
    return Model(problem.target.kind, problem.target.name, features, components)


def _held_out(
    problem: Problem, learner: Learner, fitted: Fitted, rows: np.ndarray, calibrate: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Rows, and their forecasts by trees that did not see them."""
    if calibrate is not None and len(calibrate):
        return calibrate, forecast_rows(problem, learner, fitted, calibrate)
    held, forecasts = np.empty(0, dtype=np.intp), []
    for fold in problem.inner_folds(rows):
        stand_in = fit_learner(problem, lighter(learner), fold.train, fitted.columns)
        forecasts.append(forecast_rows(problem, learner, stand_in, fold.test))
        held = np.concatenate([held, fold.test])
        enough = len(held) >= ENOUGH_ROWS and (
            not problem.is_event or fewer_class(problem.observed[held]) >= ENOUGH_EVENTS
        )
        if enough and _covers_the_seasons(problem, held, rows):
            break
    return held, np.concatenate(forecasts)


def _covers_the_seasons(problem: Problem, held: np.ndarray, rows: np.ndarray) -> bool:
    if "time" not in problem.data.keys:
        return True
    months = problem.data.keys["time"].dt.month.to_numpy()
    return np.isin(months[rows], np.unique(months[held])).mean() > 0.8


def _calibrator(
    problem: Problem, learner: Learner, fitted: Fitted, rows: np.ndarray, calibrate: np.ndarray | None
) -> Calibrator | None:
    method = (
        learner.from_preset("calibration", "auto") if learner.calibration == "auto" else learner.calibration
    )
    needed = learner.name == "forest" or learner.train_where or calibrate is not None
    if method == "none" or (method == "auto" and not needed):
        return fitted.correction
    if calibrate is not None and fewer_class(problem.observed[calibrate]) < FEWEST_CASES:
        calibrate = None
    held, forecast = _held_out(problem, learner, fitted, rows, calibrate)
    if fewer_class(problem.observed[held]) < FEWEST_CASES:
        return fitted.correction
    calibrator = fit_calibrator(forecast, problem.observed[held], method)
    # The forecasts had their weights undone already, so that step comes first.
    undone = fitted.correction.shift if fitted.correction else 0.0
    return replace(calibrator, shift=calibrator.shift + calibrator.slope * undone)


def _with_coverage(model: Model, data: TrainingData, rows: np.ndarray) -> Model:
    """The model with a record of the values, times and places that it was trained on."""
    samples = data.samples
    positions = {name: position for position, name in enumerate(samples.names)}
    columns = np.array([positions.get(name, 0) for name in model.names])

    def values_of(part: np.ndarray) -> np.ndarray:
        values = data.matrix(part, columns)
        if model.names[-1] not in positions:
            values[:, -1] = samples.column(model.names[-1])[part]
        return values

    some = some_of(rows, _QUANTILE_ROWS)
    quantiles = feature_quantiles(values := values_of(some))
    if "keys" in samples.notes:  # only a user's table can come in other units
        model = replace(model, habits=find_habits(values, data.keys.iloc[some]))
    extremes = data.extremes(rows)[:, columns]
    if model.names[-1] not in positions:
        extremes[:, -1] = extremes_of(samples.column(model.names[-1])[rows].astype(np.float32))
    quantiles[:, 0], quantiles[:, -1], missing = extremes
    keys, period = data.keys, None
    domain: dict[str, Any] = {}
    if "time" in keys and len(times := keys["time"].iloc[rows].dropna().drop_duplicates()):
        period = times.min().isoformat(), times.max().isoformat()
        domain["months"] = sorted(times.dt.month.unique().tolist())
    for key in ("latitude", "longitude"):
        if key in keys and len(degrees := keys[key].iloc[rows].dropna()):
            domain[key] = [float(degrees.min()), float(degrees.max())]
    return replace(
        model, quantiles=quantiles, missing_share=missing / len(rows), period=period, domain=domain
    )
