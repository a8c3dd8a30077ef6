"""Explanations against shap, woodelf, treeinterpreter, scikit-learn and XGBoost.

Unless a note says otherwise, each of our times includes reading the other library's model.
"""

import copy
from functools import partial

import numpy as np
import pandas as pd

import stormgrove as sg
from stormgrove.explanation import explainable
from stormgrove.tasks import thread_count

from .harness import Result, timed
from .tables import road

TRAINING_ROWS = 60_000
SCALE = {"small": 0.1, "usual": 1, "large": 10}


def _rows(X, count):
    """Held-out rows, repeated where more are needed."""
    return X[np.arange(count) % len(X)]


def _first_trees(forest, count):
    part = copy.copy(forest)
    part.estimators_, part.n_estimators = forest.estimators_[:count], count
    return part


def _agreement(ours, theirs):
    return f"greatest difference {np.abs(ours - theirs).max():.0e}"


def _path(forest, X):
    import shap

    def by_shap(explainer):
        return explainer.shap_values(X, approximate=True, check_additivity=False)

    job, peer = f"path contributions, {len(X):,} rows", "shap, approximate"
    seconds, ours = timed(lambda: sg.contributions(forest, X), repeats=7)
    peer_seconds, theirs = timed(lambda: by_shap(shap.TreeExplainer(forest)), repeats=7)
    yield Result(job, seconds, peer, peer_seconds, 5, _agreement(ours.values, theirs[..., 1]))
    seconds, _ = timed(partial(sg.contributions, explainable(forest), X), repeats=7)
    peer_seconds, _ = timed(partial(by_shap, shap.TreeExplainer(forest)), repeats=7)
    yield Result(job, seconds, peer, peer_seconds, 5, "both have read the model beforehand")


def _joint(forest, X, part):
    from treeinterpreter import treeinterpreter

    seconds, _ = timed(lambda: sg.contributions(forest, X, "joint"), repeats=5)
    # Its time for each row grows with the number of trees, so it gets all the trees and some of the rows.
    fixed, _ = timed(lambda: treeinterpreter.predict(forest, X[:1], joint_contribution=True), repeats=1)
    peer, _ = timed(lambda: treeinterpreter.predict(forest, X[:part], joint_contribution=True), repeats=1)
    peer = fixed + (peer - fixed) * (len(X) - 1) / (part - 1)
    note = f"peer scaled from 1 and {part} rows"
    return Result(f"joint contributions, {len(X):,} rows", seconds, "treeinterpreter", peer, 500, note)


def _shap(forest, held_out, counts, part):
    import shap
    from woodelf import WoodelfExplainer

    explainer = shap.TreeExplainer(forest)
    peer, theirs = timed(lambda: explainer.shap_values(held_out[:part], check_additivity=False), repeats=1)
    few = _first_trees(forest, 2)

    def woodelf(X):
        return WoodelfExplainer(few).shap_values(pd.DataFrame(X).add_prefix("x"), verbose=False)

    woodelf(held_out[:2])
    for count in counts:
        X = _rows(held_out, count)
        seconds, ours = timed(partial(sg.contributions, forest, X, "shap", "raw"))
        job, by_shap = f"TreeSHAP, {count:,} rows", peer * count / part
        note = f"peer scaled from {part} rows; {_agreement(ours.values[:part], theirs[..., 1])}"
        yield Result(job, seconds, "shap", by_shap, 20, note)
        by_woodelf = timed(partial(woodelf, X), repeats=1)[0] * forest.n_estimators / few.n_estimators
        yield Result(job, seconds, "woodelf", by_woodelf, 3, f"peer scaled from {few.n_estimators} trees")


def _permutation(forest, X, y):
    from sklearn.inspection import permutation_importance
    from sklearn.metrics import roc_auc_score

    rank = partial(sg.permutation_importance, forest, X, y, "auc", repeats=1)
    seconds, ours = timed(rank)
    peer, theirs = timed(
        lambda: permutation_importance(forest, X, y, scoring="roc_auc", n_repeats=1, random_state=0),
        repeats=1,
    )
    note = _agreement(ours["importance"].to_numpy(), np.sort(theirs.importances_mean)[::-1])
    yield Result(
        f"single-pass permutation, {len(X):,} × {X.shape[1]}", seconds, "scikit-learn", peer, 5, note
    )

    def try_shuffling(column):
        shuffled = X.copy()
        shuffled[:, column] = np.random.default_rng(0).permutation(X[:, column])
        return roc_auc_score(y, forest.predict_proba(shuffled)[:, 1])

    passes, columns = 4, range(0, X.shape[1], 3)
    tries = sum(X.shape[1] - done for done in range(passes))
    peer = timed(lambda: [try_shuffling(column) for column in columns], repeats=1)[0] * tries / len(columns)
    job = f"multipass permutation, {passes} passes, {len(X):,} × {X.shape[1]}"
    note = f"peer scaled from {len(columns)} of its {tries} predictions"
    yield Result(job, timed(partial(rank, passes=passes))[0], "a loop on scikit-learn", peer, 10, note)


def _boosted(training, held_out, scale):
    from xgboost import DMatrix, XGBClassifier

    for rounds, depth in ((300, 6), (558, 3)):
        model = XGBClassifier(n_estimators=rounds, max_depth=depth, learning_rate=0.05, n_jobs=thread_count())
        booster = model.fit(training.X[::4], training.y[::4]).get_booster()
        for method, count in (("shap", 2000), ("path", 40_000)):
            X = _rows(held_out, round(count * scale))
            seconds, ours = timed(partial(sg.contributions, model, X, method, "raw"))
            peer, theirs = timed(
                partial(booster.predict, DMatrix(X), pred_contribs=True, approx_contribs=method == "path")
            )
            job = f"{method} contributions of {rounds} boosted trees of depth {depth}, {len(X):,} rows"
            yield Result(job, seconds, "XGBoost", peer, 2, _agreement(ours.values, theirs[:, :-1]))


def run(size):
    from sklearn.ensemble import RandomForestClassifier

    scale, small = SCALE[size], size == "small"
    training, held_out = road().split(TRAINING_ROWS)
    forest = RandomForestClassifier(
        50, max_depth=15, min_samples_leaf=5, n_jobs=thread_count(), random_state=0
    )
    forest.fit(training.X[:: 6 if small else 1], training.y[:: 6 if small else 1])
    for method in ("shap", "joint"):
        sg.contributions(forest, held_out.X[:2], method)
    sg.permutation_importance(forest, held_out.X[::400], held_out.y[::400], repeats=1)

    X, y = (_rows(each, round(40_000 * scale)) for each in (held_out.X, held_out.y))
    yield from _path(forest, X)
    yield _joint(forest, X[: 5000 if size == "large" else 500], 30 if small else 100)
    yield from _permutation(forest, X, y)
    yield from _boosted(training, held_out.X, scale)
    yield from _shap(forest, held_out.X, (100, 1000) if small else (100, 1000, 10_000, 100_000), 100)
