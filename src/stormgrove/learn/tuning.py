"""The search for a learner's settings: resumable, and the same on any number of workers."""

from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import tables
from ..recipe.learning import Learner, Range, Split, Tuning
from ..tasks import Executor, StageCache, fingerprint, track
from .data import Problem, TrainingData, choose_features
from .folds import Fold
from .learners import fit_learner, forecast_rows
from .selection import judge, mean_score, remembered
from .target import Target

# TPE proposes this many trials at a time, however many workers there are, so that they change no result.
BATCH = 4
_COLUMN_SHARES = ("colsample_bytree", "colsample_bylevel", "colsample_bynode")

# A pair is a range and a list holds choices. Only the gust study's XGBoost ranges were published.
_SPACES: dict[tuple[str | None, str], dict[str, Any]] = {
    (None, "forest"): {"max_depth": (5, 30), "min_samples_leaf": (1, 50), "max_features": (0.1, 0.7)},
    (None, "xgboost"): {
        "n_estimators": (100, 1000),
        "max_depth": (2, 8),
        "learning_rate": (0.01, 0.3, True),
        "subsample": (0.3, 1.0),
        "colsample_bytree": (0.3, 1.0),
    },
    ("road", "forest"): {
        "n_estimators": (100, 500),
        "max_depth": (5, 30),
        "min_samples_leaf": (1, 50),
        "min_samples_split": (2, 20),
        "max_features": (3, 10),
        "class_weight": ["none", "balanced"],
    },
    ("gust", "forest"): {
        "n_estimators": (100, 350),
        "max_depth": (5, 30),
        "max_features": ["sqrt", "log2", 1.0],
        "max_samples": (0.05, 1.0),
        "min_samples_split": (2, 30),
        "bootstrap": [True, False],
    },
    ("gust", "xgboost"): {
        "n_estimators": (100, 350),
        "max_depth": (1, 10),
        "min_child_weight": (1, 80),
        "gamma": (0, 30),
        "reg_lambda": (1, 50),
        "learning_rate": (0.03, 0.3),
        "subsample": (0.1, 1.0),
        **dict.fromkeys(_COLUMN_SHARES, (0.3, 1.0)),
    },
}


def search_space(learner: Learner, tuning: Tuning) -> dict[str, Any]:
    """The recipe's ranges, or else the preset's, or else general ones."""
    usual = _SPACES.get((None, learner.name), {"penalty": (1e-3, 1e4, True)})
    return dict(tuning.space) or {
        name: given
        if isinstance(given, list)
        else Range(**dict(zip(Range.model_fields, given, strict=False)))
        for name, given in _SPACES.get((learner.preset, learner.name), usual).items()
    }


def _suggest(trial: Any, name: str, searched: Range | list[Any]) -> Any:
    if isinstance(searched, list):  # by position, since Optuna takes 1, 1.0 and true for one choice
        return searched[trial.suggest_categorical(name, range(len(searched)))]
    suggest = trial.suggest_int if searched.is_whole else trial.suggest_float
    return suggest(name, searched.low, searched.high, log=searched.log)


def _cross_validate(problem: Problem, folds: list[Fold], score: str, learner: Learner) -> float:
    columns = choose_features(problem.data.samples.features, learner)
    values = []
    for fold in folds:
        forecast = forecast_rows(
            problem, learner, fit_learner(problem, learner, fold.train, columns), fold.test
        )
        values.append(judge(score, problem.target.kind)(forecast, problem.observed[fold.test]))
    return mean_score(values, score)


@dataclass(frozen=True)
class _SharedSearch:
    """All that a worker needs to run trials, with the bulk left in the shared folder."""

    samples: Path
    rows: Path
    target: Target
    split: Split
    seed: int
    inner: Split | None
    score: str
    cache: StageCache

    def run(self, trial: tuple[str, dict[str, Any]]) -> float:
        key, learner = trial[0], Learner.model_validate(trial[1])
        problem = Problem(_stored_data(self.samples), self.target, self.split, self.seed)
        folds = problem.inner_folds(np.load(self.rows), self.inner)
        work = partial(_cross_validate, problem, folds, self.score, learner)
        return remembered(self.cache, "trials", lambda: key, work)


@lru_cache(maxsize=1)
def _stored_data(path: Path) -> TrainingData:
    return TrainingData(tables.load_samples(path))


def tune(
    problem: Problem,
    learner: Learner,
    tuning: Tuning,
    rows: np.ndarray,
    *,
    cache: StageCache | None = None,
    executor: Executor | None = None,
) -> dict[str, Any]:
    """The trials and the `best` settings. A second run replays the search, and fits only what is new."""
    import optuna

    name = tuning.score or ("brier" if problem.is_event else "rmse")
    direction, space = judge(name, problem.target.kind).direction, search_space(learner, tuning)
    if not problem.is_event:
        space.pop("class_weight", None)
    folds, data = problem.inner_folds(rows, tuning.split), problem.data
    given = problem.target, problem.seed, [(fold.train, fold.test) for fold in folds], rows, name
    search = fingerprint(data.digest, *given) if cache else ""

    def key_of(candidate: Learner) -> str:
        """Only what can change a trial's score, so that variants share their trials."""
        stops_early = getattr(candidate.options, "early_stopping_rounds", None)
        idle = {"quantiles", "exceedance", "calibration"}
        return fingerprint(
            search, candidate.model_dump(mode="json", exclude=idle), stops_early and problem.split
        )

    def in_process(candidate: Learner) -> float:
        work = partial(_cross_validate, problem, folds, name, candidate)
        return remembered(cache, "trials", lambda: key_of(candidate), work)

    def evaluate(candidates: list[Learner]) -> list[float]:
        if executor is None or executor.in_process or cache is None:
            return [in_process(candidate) for candidate in candidates]
        samples = cache.ensure("tuning", data.digest, ".parquet", partial(tables.save_samples, data.samples))
        stored_rows = cache.ensure("tuning", search, ".npy", lambda path: np.save(path, rows))
        shared = _SharedSearch(
            samples, stored_rows, problem.target, problem.split, problem.seed, tuning.split, name, cache
        )
        items = [(key_of(each), each.model_dump(mode="json")) for each in candidates]
        return executor.map(shared.run, items, "Trials")

    seed = problem.seed % 2**32
    startup = max(BATCH, min(12, tuning.trials // 4))
    sampler = (
        optuna.samplers.TPESampler(seed=seed, n_startup_trials=startup, constant_liar=True)
        if tuning.method == "tpe"
        else optuna.samplers.RandomSampler(seed=seed)
    )
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    # Random draws do not depend on results, so workers can have them all at once.
    size = tuning.trials if tuning.method == "random" and executor and not executor.in_process else BATCH
    trials: list[dict[str, Any]] = []
    for start in track(range(0, tuning.trials, size), "Tuning", -(-tuning.trials // size)):
        asked, settings = [], []
        for _ in range(min(size, tuning.trials - start)):
            asked.append(study.ask())
            settings.append({key: _suggest(asked[-1], key, searched) for key, searched in space.items()})
        values = evaluate([learner.with_settings(each) for each in settings])
        for trial, tried, value in zip(asked, settings, values, strict=True):
            study.tell(trial, direction * value)
            trials.append({"value": value, "settings": tried})
    best = max(trials, key=lambda trial: direction * trial["value"])
    return {"score": name, "method": tuning.method, "trials": trials, "best": best["settings"]}
