"""Recursive elimination against RFECV around XGBoost, the cost of `best`, and the model file."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from stormgrove import learn
from stormgrove.recipe.learner_options import PRESETS
from stormgrove.recipe.learning import Learner, Selection, Split
from stormgrove.tables import Feature, Samples
from stormgrove.tasks import thread_count

from . import tables
from .harness import Result, attempt, timed

# The cell study has 1.4 million rows, 558 rounds, and removes 2 features in a step.
ELIMINATION_ROWS = {"small": 42_000, "usual": 112_000, "large": 1_120_000, "paper": 1_400_000}
ROUNDS, STEP = 80, 18
BEST_ROWS = {"small": 10_000, "usual": 100_000, "large": 1_000_000, "paper": 2_500_000}
KEPT_NEGATIVES = 0.1


def as_data(table, rows_a_day, sites=None):
    days = pd.to_timedelta(np.arange(len(table.y)) // rows_a_day, "D")
    columns = pd.DataFrame({"time": pd.Timestamp("2001-01-01") + days, "y": table.y})
    if sites:
        site, places = np.arange(len(table.y)) % sites, np.random.default_rng(0).random((2, sites)) * 10 + 40
        columns = columns.assign(site=site.astype(str), latitude=places[0, site], longitude=places[1, site])
    features = tuple(Feature(f"x{number}") for number in range(table.X.shape[1]))
    return learn.TrainingData(Samples(columns, table.X, features)), learn.Target("y", "y", table.kind)


def elimination(size):
    from sklearn.feature_selection import RFECV
    from sklearn.metrics import roc_auc_score
    from xgboost import XGBClassifier

    rows = ELIMINATION_ROWS[size.name]
    table, test = tables.simulated_severe(rows + min(rows, 300_000), 60).split(rows)
    # Fewer and longer steps than the paper's, on both sides, so that the fits still converge.
    settings = PRESETS["cells", "xgboost"]["settings"] | {"n_estimators": ROUNDS, "learning_rate": 0.15}
    split, everything = Split(method="blocks", gap="0 h"), np.arange(rows)

    def ours(rows=everything, kept=1.0):
        data, target = as_data(table, tables.BOXES_IN_A_DAY)
        selection = Selection(step=STEP, split=split, keep_negatives=kept)
        learner = Learner(name="xgboost", settings=settings, selection=selection)
        return learn.fit_model(data, target, learner, rows, split=split)

    def peer():
        folds = learn.make_folds(as_data(table, tables.BOXES_IN_A_DAY)[0].keys, split).folds
        booster = XGBClassifier(**settings, n_jobs=thread_count())
        pairs = [(fold.train, fold.test) for fold in folds]
        return RFECV(booster, step=STEP, min_features_to_select=6, cv=pairs, scoring="roc_auc").fit(
            table.X, table.y
        )

    def auc(model):
        return roc_auc_score(test.y, model.issue(test.X[:, [int(name[1:]) for name in model.names]]))

    ours(everything[: 5 * tables.BOXES_IN_A_DAY])
    peer_seconds, theirs = None, ""
    if not size.for_growth:
        peer_seconds, chosen = timed(peer, repeats=1)
        peer_auc = roc_auc_score(test.y, chosen.predict_proba(test.X)[:, 1])
        theirs = f"; peer {peer_auc:.4f} with {chosen.n_features_}"
    job = f"Elimination by {STEP}, five folds, {ROUNDS} rounds"
    for kept, target, name in (
        (1.0, 2, job),
        (KEPT_NEGATIVES, 5, f"The same on {KEPT_NEGATIVES:.0%} of non-events"),
    ):
        seconds, model = timed(lambda kept=kept: ours(kept=kept), repeats=1)
        note = f"held-out AUC {auc(model):.4f} with {len(model.features)} features{theirs}"
        yield Result(name, table.shape, seconds, "RFECV around XGBoost", peer_seconds, target, note)


def best(size):
    table = tables.simulated_amounts(BEST_ROWS[size.name], 12)
    data, target = as_data(table, 100, sites=100)
    seconds, model = timed(
        lambda: learn.fit_model(data, target, Learner(), np.arange(len(table.y)), split=Split()), repeats=1
    )
    yield Result("One fit of best, on a panel of 100 sites", table.shape, seconds, note="`train` fits eleven")
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.sgm")
        seconds, _ = timed(lambda: learn.load_model(path))
        yield Result(
            "Load and check that model", table.shape, seconds, note=f"{path.stat().st_size / 1e6:.1f} MB"
        )


def run(size):
    for part in elimination, best:
        yield from attempt(part, size)
