"""For `best`: the members' weights, and the calibration or distribution, all from held-out forecasts."""

from dataclasses import replace

import numpy as np

from ..recipe.learning import Learner
from .boosting import as_component, boost, quantise
from .calibration import FEWEST_CASES, fewer_class, fit_calibrator
from .components import Calibrator, Component, widened
from .distribution import Distribution, fit_distribution, rests_on
from .lessons import Lesson

VOTES = 10
# With fewer held-out rows or events than these, every member keeps a share.
TRUSTED_ROWS, TRUSTED_EVENTS = 5000, 500
ROWS_FOR_A_SPREAD = 2000


def blend_weights(forecasts: np.ndarray, y: np.ndarray, is_event: bool) -> tuple[np.ndarray, float]:
    """A weight for each column of raw forecasts, none negative, and a shift.

    Members are drawn one at a time, with replacement, each the one that most lowers the loss: Caruana et al.
    (2004), doi:10.1145/1015330.1015432. For events each is first put on a common scale.
    """
    count = forecasts.shape[1]
    slopes, shifts = np.ones(count), np.zeros(count)
    if is_event and fewer_class(y) >= TRUSTED_EVENTS:
        fits = [fit_calibrator(column, y, "logistic", takes_log_odds=True) for column in forecasts.T]
        slopes, shifts = np.array([(fit.slope, fit.shift) for fit in fits]).T
    scaled = (forecasts * slopes + shifts).T.copy()

    def loss(votes: np.ndarray) -> float:
        raw = votes @ scaled / votes.sum()
        return float(np.mean(np.logaddexp(0, raw) - y * raw if is_event else (raw - y) ** 2))

    trusted = len(y) >= TRUSTED_ROWS and (not is_event or fewer_class(y) >= TRUSTED_EVENTS)
    votes = np.full(count, 0.0 if trusted else 1.0)
    for _ in range(VOTES if trusted else VOTES // 2):
        votes = min(votes + np.eye(count), key=loss)
    shares = votes / votes.sum()
    return shares * slopes, float(shares @ shifts)


def finish(
    lesson: Lesson,
    learner: Learner,
    rows: np.ndarray,
    blend: np.ndarray,
    X: np.ndarray,
    columns: np.ndarray,
    floor: float | None,
) -> tuple[Calibrator | None, Distribution | None]:
    """From the held-out `blend` of these rows, on the lesson's scale. A spread may read `columns` of X."""
    y = lesson.y[rows]
    if lesson.is_event:
        if learner.calibration == "none" or fewer_class(y) < FEWEST_CASES:
            return Calibrator(takes_log_odds=True), None
        if learner.calibration == "isotonic":
            return fit_calibrator(blend, y, "isotonic", takes_log_odds=True), None
        fitted = fit_calibrator(blend, y, "logistic", takes_log_odds=True)
        # Log loss has nearly calibrated the members already; few events should move them only a little.
        trust = fewer_class(y) / (fewer_class(y) + 200)
        return replace(fitted, slope=1 + trust * (fitted.slope - 1), shift=trust * fitted.shift), None
    if not learner.quantiles:
        return None, None
    forecast, observed = lesson.centre + lesson.scale * blend, lesson.amounts[rows]
    forecast = forecast if floor is None else np.maximum(forecast, floor)
    spread, spreads = None, None
    if len(rows) >= ROWS_FOR_A_SPREAD and not rests_on(observed, floor):
        spread, spreads = _spread(lesson, rows, X, columns, abs(observed - forecast))
    return None, fit_distribution(forecast, observed, floor=floor, spread=spread, spreads=spreads)


def _spread(
    lesson: Lesson, rows: np.ndarray, X: np.ndarray, columns: np.ndarray, error: np.ndarray
) -> tuple[Component | None, np.ndarray | None]:
    """A small booster of the size of the error, and its forecasts of rows that it did not see."""
    if not error.any():
        return None, None
    size = np.clip(error / error.mean(), 0.02, 20)
    X, order = X.take(columns, axis=1), np.argsort(rows)
    parameters = {
        "objective": "reg:gamma",
        "eta": 0.15,
        "max_depth": 4,
        "min_child_weight": 100,
        "colsample_bynode": 0.5,
        "max_bin": 32,
        "seed": lesson.problem.seed,
    }
    spreads, stops = np.ones(len(rows)), []
    for fold in lesson.folds(rows[order], count=2):
        train, test = (order[np.searchsorted(rows[order], part)] for part in (fold.train, fold.test))
        matrix = quantise(X[train], bins=32)
        check = quantise(X[test], like=matrix, bins=32), size[test]
        booster = boost(matrix, size[train], parameters, 100, check=check, patience=8)
        spreads[test] = booster.inplace_predict(X[test])
        stops.append(booster.num_boosted_rounds())
    grown = as_component(boost(quantise(X, bins=32), size, parameters, round(np.mean(stops))), "spread")
    return replace(grown, predictor=widened(grown.predictor, columns, len(lesson.features))), spreads
