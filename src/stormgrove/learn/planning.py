"""The choices made before the last fit: which features, and which settings."""

from collections import Counter
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ..errors import InputError
from ..recipe.learning import Learner, Screening, Split
from ..tasks import Executor, StageCache, fingerprint, track
from .data import Problem, TrainingData, choose_features
from .folds import Folds
from .learners import check_learner
from .selection import eliminate, remembered, screen
from .target import Target
from .tuning import search_space, tune


@dataclass(frozen=True)
class Plan:
    """The learner to hand to `fit_model` for each outer fold, and for the final refit."""

    folds: tuple[Learner, ...]
    final: Learner
    history: dict[str, Any]
    """To add to the final model's history."""


def settle(
    problem: Problem,
    learner: Learner,
    rows: np.ndarray,
    *,
    cache: StageCache | None = None,
    executor: Executor | None = None,
) -> tuple[Learner, dict[str, Any]]:
    """The learner with its features and settings fixed by these rows, and the record of how."""
    features = problem.data.samples.features
    columns, history = choose_features(features, learner), {}
    plain = learner.model_copy(update={"screening": None, "selection": None, "tuning": None})
    rows = problem.wanted(rows, learner)
    if learner.screening:
        columns, history["screening"] = _screened(problem, plain, learner.screening, rows, columns, cache)
    if learner.selection:
        columns, history["selection"] = eliminate(problem, plain, learner.selection, rows, columns, cache)
    if history:
        plain = plain.with_settings(
            {"features": [features[column].name for column in columns], "without": []}
        )
    if learner.tuning:
        history["tuning"] = tune(problem, plain, learner.tuning, rows, cache=cache, executor=executor)
        plain = plain.with_settings(history["tuning"]["best"])
    return plain, history


def _screened(
    problem: Problem,
    learner: Learner,
    screening: Screening,
    rows: np.ndarray,
    columns: np.ndarray,
    cache: StageCache | None,
) -> tuple[np.ndarray, dict[str, Any]]:
    def key() -> str:
        given = problem.target, problem.split, problem.seed, learner, screening, rows, columns
        return fingerprint(problem.data.digest, *given)

    def work() -> tuple[list[int], dict[str, Any]]:
        passed, record = screen(problem, learner, screening, rows, columns)
        return passed.tolist(), record

    passed, record = remembered(cache, "screening", key, work)
    return np.array(passed), record


def plan_learners(
    data: TrainingData,
    target: Target,
    learner: Learner,
    folds: Folds,
    *,
    split: Split,
    seed: int = 0,
    cache: StageCache | None = None,
    executor: Executor | None = None,
) -> Plan:
    """Where the tuning has `groups` or `average`, settle once for each group of outer folds.

    A group's choices are made on the rows that train all of its folds. Any other learner is passed through,
    and `fit_model` settles it inside each fold.
    """
    tuning = learner.tuning
    if tuning is None or not (tuning.groups or tuning.average):
        return Plan((learner,) * len(folds.folds), learner, {})
    check_learner(learner, target.kind)
    problem, count = Problem(data, target, split, seed), len(folds.folds)
    groups = np.array_split(np.arange(count), min(tuning.groups or count, count))

    def settled_on(rows: np.ndarray) -> tuple[Learner, dict[str, Any]]:
        if not len(rows := problem.usable(rows, learner)):
            raise InputError("A group of folds leaves no rows to tune on. Raise the tuning's `groups`.")
        return settle(problem, learner, rows, cache=cache, executor=executor)

    settled = [
        settled_on(reduce(np.intersect1d, (folds.folds[number].train for number in group)))
        for group in track(groups, "Tuning by group", len(groups))
    ]
    winners = [history["tuning"]["best"] for _, history in settled]
    records = [
        {"folds": [folds.folds[number].name for number in group], "settings": winner}
        for group, winner in zip(groups, winners, strict=True)
    ]
    # The final refit may use all its rows, so the groups' winners can be pooled for it at no cost.
    pooled = average_settings(winners, search_space(learner, tuning))
    final, history = settled_on(folds.final.train) if learner.screening or learner.selection else settled[0]
    final = final.with_settings(pooled)
    history = history | {"tuning": history["tuning"] | {"best": pooled, "groups": records}}
    own = tuple(each for (each, _), group in zip(settled, groups, strict=True) for _ in group)
    return Plan((final,) * count if tuning.average else own, final, history)


def average_settings(winners: list[dict[str, Any]], space: dict[str, Any]) -> dict[str, Any]:
    """The mean of each setting searched over a range, and the commonest of each chosen from a list."""
    pooled = {}
    for name in winners[0]:
        values = [winner[name] for winner in winners]
        if isinstance(space[name], list):
            pooled[name] = Counter(values).most_common(1)[0][0]
        else:
            mean = sum(values) / len(values)
            pooled[name] = round(mean) if isinstance(values[0], int) else mean
    return pooled
