"""For `best`: the members' weights, and the calibration or distribution, all from held-out forecasts."""

from dataclasses import replace

import numpy as np

from .. import trees
from ..recipe.learning import Learner
from .calibration import FEWEST_CASES, fewer_class, fit_calibrator
from .components import Calibrator, Component, log_loss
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
        return float(np.mean(log_loss(raw, y) if is_event else (raw - y) ** 2))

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
    binned, order = trees.bin_features(X), np.argsort(rows)
    settings = trees.BoostSettings(
        "gamma", 100, 0.15, 4, colsample_bynode=0.5, min_child_weight=100, early_stopping_rounds=8
    )

    def grown(train: np.ndarray, test: np.ndarray, settings: "trees.BoostSettings") -> "trees.Boosted":
        ranked, both = trees.Ranked.of(binned, train, test), np.concatenate([train, test])
        return trees.grow_boosted(
            ranked, size[both], 0.0, settings, columns=columns, seed=lesson.problem.seed
        )

    spreads, stops = np.ones(len(rows)), []
    for fold in lesson.folds(rows[order], count=2):
        train, test = (order[np.searchsorted(rows[order], part)] for part in (fold.train, fold.test))
        booster = grown(train, test, settings)
        spreads[test] = np.exp(booster.held)
        stops.append(booster.trees.n_trees)
    final = grown(order, order[:0], replace(settings, n_estimators=round(np.mean(stops))))
    return Component(final.trees, "log", name="spread"), spreads
