"""One fit of one named learner, with its class weights and undersampling undone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import trees
from ..errors import InputError
from ..recipe.learning import Learner
from ..tasks import fingerprint
from .boosting import as_component, boost, quantise
from .calibration import prior_correction
from .components import Calibrator, Component, Linear, Link, base_log_odds
from .data import Problem
from .linear import constant, fit_linear

_LINKS: dict[str, Link] = {"logistic": "logistic", "glm-identity": "identity", "glm-log": "log"}
# Quantised folds that trials share. They take a byte for each value, a quarter of what the samples do.
_QUANTISED_FOLDS = 6


@dataclass(frozen=True, eq=False)
class Fitted:
    """A component whose features are numbered by position in `columns`."""

    component: Component
    columns: np.ndarray
    correction: Calibrator | None = None

    def forecast(self, X: np.ndarray) -> np.ndarray:
        output = self.component.output(X)
        return self.correction(output) if self.correction else output

    def importance(self, X: np.ndarray) -> np.ndarray:
        """Each column's total gain in the trees, or the spread of its linear term on X."""
        predictor = self.component.predictor
        return predictor.terms(X).std(axis=0) if isinstance(predictor, Linear) else predictor.gains()


def check_learner(learner: Learner, kind: str) -> None:
    """Refuse settings that do not suit an event or an amount, as `kind` says."""
    if learner.name in _LINKS and (learner.name == "logistic") != (kind == "event"):
        suited = "'logistic'" if kind == "event" else "'glm-identity' or 'glm-log'"
        raise InputError(f"The learner {learner.name!r} cannot forecast an {kind}. Use {suited}.")
    unsuited: dict[str, object]
    if kind == "event":
        unsuited = {"offset": learner.offset, "exceedance": learner.exceedance}
    else:
        unsuited = {
            "class_weight": learner.class_weight not in (None, "none")
            or (learner.tuning and "class_weight" in learner.tuning.space),
            "keep_negatives": learner.keep_negatives < 1,
            "event_share": learner.event_share,
            "calibration": learner.calibration in ("isotonic", "logistic"),
        }
    if given := [name for name, value in unsuited.items() if value]:
        raise InputError(f"The learner's `{given[0]}` does not apply to an {kind}. Remove it.")
    if learner.exceedance and not learner.quantiles:
        raise InputError("The learner's `exceedance` needs `quantiles`. Remove one of the two settings.")
    if learner.offset and learner.name in ("glm-log", "best"):
        raise InputError(f"The learner {learner.name!r} takes no `offset`. Use another, such as 'xgboost'.")


def thin_negatives(rows: np.ndarray, y: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, float]:
    """The rows with all events and `share` of the others, and the exact share that was kept."""
    negatives = np.flatnonzero(y[rows] == 0)
    if share >= 1 or not len(negatives):
        return rows, 1.0
    count = max(1, round(share * len(negatives)))
    dropped = np.random.default_rng(seed).choice(negatives, len(negatives) - count, replace=False)
    return np.delete(rows, dropped), count / len(negatives)


def fit_learner(
    problem: Problem, learner: Learner, rows: np.ndarray, columns: np.ndarray, *, thinning: float = 1.0
) -> Fitted:
    """Fit to the outcome less any offset. `thinning` keeps a share of the non-events, weighted up."""
    rows, outcome, weight, correction = training_set(problem, learner, rows, thinning)
    if np.ptp(outcome[rows]) == 0:
        return Fitted(_unvarying(outcome[rows], problem.is_event, len(columns)), columns)
    fit = {"forest": _forest, "xgboost": _xgboost}.get(learner.name, _linear)
    return Fitted(fit(problem, learner, rows, columns, outcome, weight), columns, correction)


def training_set(
    problem: Problem, learner: Learner, rows: np.ndarray, thinning: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, Calibrator | None]:
    """The rows to fit, the outcome of every row, the weights of those fitted, and what undoes them."""
    rows = problem.wanted(rows, learner)
    if not len(rows):
        raise InputError("No training row meets the learner's `train_where`. Widen its conditions.")
    outcome = problem.observed - problem.offset(learner)
    if not problem.is_event or np.ptp(outcome[rows]) == 0:
        return rows, outcome, None, None
    rows, weight, kept = _rebalanced(rows, outcome, learner, thinning, problem.seed)
    return rows, outcome, weight, prior_correction(kept)


def _unvarying(y: np.ndarray, is_event: bool, columns: int) -> Component:
    if is_event:
        return Component(constant(base_log_odds(y), columns), "logistic", name="constant")
    return Component(constant(y[0], columns), name="constant")


def _rebalanced(
    rows: np.ndarray, outcome: np.ndarray, learner: Learner, thinning: float, seed: int
) -> tuple[np.ndarray, np.ndarray | None, float]:
    """The rows, their weights, and the factor by which the non-events' share of the weight has shrunk."""
    events, share = outcome[rows].sum(), learner.keep_negatives
    if learner.event_share:
        share = events * (1 / learner.event_share - 1) / (len(rows) - events)
    rows, kept = thin_negatives(rows, outcome, share, seed)
    given: Any = learner.class_weight or learner.from_preset("class_weight", "none")
    event_weight = {"none": 1.0, "balanced": (len(rows) - events) / events}.get(given, given)
    total = len(rows)
    rows, thinned = thin_negatives(rows, outcome, thinning, seed)
    if event_weight == 1 and thinned == 1:
        return rows, None, kept
    weight = np.where(outcome[rows] > 0, event_weight, 1 / thinned)
    return rows, weight * total / weight.sum(), kept / event_weight


def _forest(
    problem: Problem,
    learner: Learner,
    rows: np.ndarray,
    columns: np.ndarray,
    outcome: np.ndarray,
    weight: np.ndarray | None,
) -> Component:
    options = learner.options.model_dump()
    if options["max_features"] is None:
        options["max_features"] = "sqrt" if problem.is_event else max(1, round(len(columns) / 3))
    elif isinstance(options["max_features"], int):
        options["max_features"] = min(options["max_features"], len(columns))
    if not problem.is_event:
        options["criterion"] = "squared_error"
    if not options["bootstrap"] or options["max_samples"] == 1:
        options["max_samples"] = None
    all_weights = None
    if weight is not None:
        all_weights = np.zeros(len(outcome))
        all_weights[rows] = weight
    grown = trees.grow_forest(
        problem.data.binned,
        np.nan_to_num(outcome),
        trees.ForestSettings(**options),
        rows=rows,
        columns=columns,
        weight=all_weights,
        seed=problem.seed,
    )
    return Component(grown, name="forest")


def _xgboost(
    problem: Problem,
    learner: Learner,
    rows: np.ndarray,
    columns: np.ndarray,
    outcome: np.ndarray,
    weight: np.ndarray | None,
) -> Component:
    data = problem.data
    parameters: dict[str, Any] = learner.options.model_dump()
    rounds, patience = parameters.pop("n_estimators"), parameters.pop("early_stopping_rounds")
    parameters |= {
        "objective": "binary:logistic" if problem.is_event else "reg:squarederror",
        "seed": problem.seed,
    }
    if patience:
        fold = problem.inner_folds(rows)[-1]
        inner = quantise(data.matrix(fold.train, columns))
        check = quantise(data.matrix(fold.test, columns), like=inner), outcome[fold.test]
        inner_weight = None
        if weight is not None:
            inner_weight = weight[np.isin(rows, fold.train)]
            check[0].set_weight(weight[np.isin(rows, fold.test)])
        if np.ptp(outcome[fold.train]) > 0:
            stopped = boost(
                inner,
                outcome[fold.train],
                parameters,
                rounds,
                weight=inner_weight,
                check=check,
                patience=patience,
            )
            rounds = stopped.num_boosted_rounds()
    matrix = data.remember(
        "quantised",
        fingerprint(rows, columns),
        lambda: quantise(data.matrix(rows, columns)),
        room=_QUANTISED_FOLDS,
        shared=False,
    )
    return as_component(boost(matrix, outcome[rows], parameters, rounds, weight=weight))


def _linear(
    problem: Problem,
    learner: Learner,
    rows: np.ndarray,
    columns: np.ndarray,
    outcome: np.ndarray,
    weight: np.ndarray | None,
) -> Component:
    features = tuple(problem.data.samples.features[column] for column in columns)
    X, link = problem.data.matrix(rows, columns), _LINKS[learner.name]
    fitted = fit_linear(X, outcome[rows], features, link, weight=weight, penalty=learner.options.penalty)
    return Component(fitted, link, name=learner.name)


def lighter(learner: Learner) -> Learner:
    """A cheap stand-in whose errors are much like the learner's: fewer trees, or fewer and longer steps."""
    options = learner.options
    if learner.name == "forest":
        return learner.with_settings(
            {"n_estimators": min(options.n_estimators, max(30, options.n_estimators // 8))}
        )
    if learner.name == "xgboost":
        factor = float(np.clip(0.2 / options.learning_rate, 1, 5))
        rounds = max(1, round(options.n_estimators / factor))
        return learner.with_settings(
            {"n_estimators": rounds, "learning_rate": options.learning_rate * factor}
        )
    return learner


def forecast_rows(problem: Problem, learner: Learner, fitted: Fitted, rows: np.ndarray) -> np.ndarray:
    return fitted.forecast(problem.data.matrix(rows, fitted.columns)) + problem.offset(learner)[rows]
