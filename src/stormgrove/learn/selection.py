"""Choosing features: screening, and recursive elimination with cross-validation."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import trees
from ..errors import InputError
from ..recipe.learning import Learner, Screening, Selection
from ..tasks import StageCache, fingerprint, map_threads, some_of, track
from .components import log_odds, sigmoid
from .data import Problem
from .folds import Fold
from .learners import fit_learner, forecast_rows, lighter, training_set

if TYPE_CHECKING:
    from ..verification import Score

_SAMPLE_ROWS = 50_000


def judge(name: str, kind: str) -> "Score":
    """The score of this name, if it can rank forecasts of this kind."""
    from ..verification import score_named

    score = score_named(name, kind)
    if not score.direction:
        raise InputError(
            f"Neither more nor less {name!r} is better, so it cannot rank fits. Use another score."
        )
    return score


def mean_score(values: list[float], name: str) -> float:
    """Over the folds in which the score is defined."""
    if np.isnan(values).all():
        raise InputError(f"The score {name!r} is undefined in every inner fold. Use another, or add events.")
    return float(np.nanmean(values))


def remembered(cache: StageCache | None, stage: str, key: Callable[[], str], work: Callable[[], Any]) -> Any:
    """The JSON result of `work`, from the cache if it has been done before."""
    if cache is None:
        return work()
    return json.loads(
        cache.ensure(stage, key(), ".json", lambda path: path.write_text(json.dumps(work()))).read_text()
    )


def screen(
    problem: Problem, learner: Learner, screening: Screening, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, dict[str, Any]]:
    """The columns that pass, and why each other did not."""
    features = problem.data.samples.features
    record: dict[str, Any] = {"dropped": []}
    if screening.correlation:
        X = problem.data.matrix(some_of(rows, _SAMPLE_ROWS, problem.seed), columns).astype(np.float64)
        with np.errstate(invalid="ignore", divide="ignore"):
            found = (
                pd.DataFrame(X).corr(min_periods=10) if np.isnan(X).any() else np.corrcoef(X, rowvar=False)
            )
        correlation = np.nan_to_num(np.atleast_2d(found))
        text = [features[column].categories is not None for column in columns]
        correlation[text] = correlation[:, text] = 0
        kept = [0]
        for position in range(1, len(columns)):
            twin = kept[abs(correlation[position, kept]).argmax()]
            if abs(value := float(correlation[position, twin])) < screening.correlation - 1e-9:
                kept.append(position)
            else:
                name, like = features[columns[position]].name, features[columns[twin]].name
                record["dropped"].append({"feature": name, "like": like, "correlation": value})
        columns = columns[kept]
    if screening.importance is not None:
        shares = _permutation_shares(problem, learner, rows, columns)
        passed = (shares > screening.importance) | (np.arange(len(shares)) == shares.argmax())
        record["importance"] = {
            features[c].name: float(share) for c, share in zip(columns, shares, strict=True)
        }
        for name in (features[column].name for column in columns[~passed]):
            record["dropped"].append({"feature": name, "importance": record["importance"][name]})
        columns = columns[passed]
    return columns, record


def _permutation_shares(
    problem: Problem, learner: Learner, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Each column's share of the rise in held-out squared error when it is shuffled."""
    learner = lighter(Learner(name="xgboost") if learner.name == "best" else learner)
    rise, random = np.zeros(len(columns)), np.random.default_rng(problem.seed)
    for fold in problem.inner_folds(rows):
        fitted = fit_learner(problem, learner, fold.train, columns)
        held = some_of(fold.test, _SAMPLE_ROWS, problem.seed)
        X, outcome = problem.data.matrix(held, columns), (problem.observed - problem.offset(learner))[held]
        error = np.sum((fitted.forecast(X) - outcome) ** 2)
        for position, values in enumerate(X.T.copy()):
            X[:, position] = random.permutation(values)
            rise[position] += np.sum((fitted.forecast(X) - outcome) ** 2) - error
            X[:, position] = values
    return rise / (rise.clip(min=0).sum() or 1)


def _trials(
    problem: Problem, learner: Learner, folds: list[Fold], columns: np.ndarray, thinning: float
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each fold, its held-out forecasts and the importance of each column."""
    from ..trees.levelwise import DEEPEST

    options = learner.options

    def fitted(fold: Fold) -> tuple[np.ndarray, np.ndarray]:
        fit = fit_learner(problem, learner, fold.train, columns, thinning=thinning)
        sample = problem.data.matrix(some_of(fold.train, _SAMPLE_ROWS, problem.seed), columns)
        return forecast_rows(problem, learner, fit, fold.test), fit.importance(sample)

    if learner.name != "xgboost" or options.max_depth > DEEPEST or options.early_stopping_rounds:
        return [fitted(fold) for fold in folds]
    # XGBoost would quantise each set of columns anew, and sum the rows and columns that it does not draw.
    binned = problem.data.binned
    settings = trees.BoostSettings("logistic" if problem.is_event else "squared", **options.model_dump())

    def boosted(fold: Fold) -> tuple[np.ndarray, np.ndarray]:
        rows, outcome, weight, correction = training_set(problem, learner, fold.train, thinning)
        mean = np.average(outcome[rows], weights=weight)
        grown = trees.grow_boosted(
            trees.Ranked.of(binned, rows, fold.test, columns),
            outcome[np.concatenate([rows, fold.test])] - (0 if problem.is_event else mean),
            float(log_odds(mean)) if problem.is_event else 0.0,
            settings,
            weight=weight,
            seed=problem.seed,
        )
        forecast = sigmoid(grown.held) if problem.is_event else grown.held + mean
        forecast = correction(forecast) if correction else forecast
        return forecast + problem.offset(learner)[fold.test], grown.trees.gains()

    return map_threads(boosted, folds)


def eliminate(
    problem: Problem,
    learner: Learner,
    selection: Selection,
    rows: np.ndarray,
    columns: np.ndarray,
    cache: StageCache | None = None,
) -> tuple[np.ndarray, dict[str, Any]]:
    """The columns at the count with the best held-out score, the curve, and ranks in which those kept are 1.

    The folds pool their importances and drop the same features, so the curve describes the very sets that
    can be chosen and no further pass over all rows is needed.
    """
    name = selection.score or ("auc" if problem.is_event else "rmse")
    score, folds = judge(name, problem.target.kind), problem.inner_folds(rows, selection.split)
    fewest = min(selection.fewest, len(columns))
    counts = [*range(len(columns), fewest, -selection.step), fewest]

    def try_out() -> dict[str, Any]:
        trials = _trials(problem, learner, folds, columns, selection.keep_negatives)
        values = [
            score(each[0], problem.observed[fold.test]) for each, fold in zip(trials, folds, strict=True)
        ]
        importance = np.sum([sizes / (sizes.sum() or 1) for _, sizes in trials], axis=0)
        return {"value": mean_score(values, name), "importance": importance.tolist()}

    def key() -> str:
        given = problem.target, problem.split, problem.seed, learner, selection, rows, columns
        return fingerprint(problem.data.digest, *given)

    sets, values = [], []
    for count, following in track(
        [*zip(counts, [*counts[1:], fewest], strict=True)], "Eliminating", len(counts)
    ):
        result = remembered(cache, "elimination", key, try_out)
        sets.append(columns)
        values.append(result["value"])
        columns = np.sort(columns[np.argsort(result["importance"], kind="stable")[count - following :]])
    best = max(range(len(sets)), key=lambda step: (score.direction * values[step], step))
    names = problem.data.samples.names
    ranks = {names[column]: best - step + 1 for step in range(best + 1) for column in sets[step]}
    curve = [{"count": count, "value": value} for count, value in zip(counts, values, strict=True)]
    return sets[best], {"score": name, "curve": curve, "kept": counts[best], "ranks": ranks}
