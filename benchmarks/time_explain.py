"""Explanations against shap, woodelf, treeinterpreter, scikit-learn and XGBoost.

Unless a job says otherwise, each of our times includes reading the other library's model.
"""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import stormgrove as sg
from stormgrove.explanation import explainable
from stormgrove.tasks import thread_count

from .harness import Result, attempt, timed
from .tables import road

TRAINING_ROWS, ROWS, POINTS = 60_000, 40_000, 20


def _rows(X, count):
    """Held-out rows, repeated where more are needed."""
    return X[np.arange(count) % len(X)]


def _first_trees(forest, count):
    part = copy.copy(forest)
    part.estimators_, part.n_estimators = forest.estimators_[:count], count
    return part


def _versus(job, X, ours, name, peer, size, target=2, *, scale=1, note="", same=None, repeats=3):
    """`same` picks from the two results what should agree."""
    seconds, own = timed(ours, repeats=repeats)
    if size.for_growth:
        return Result(job, f"{len(X):,} rows", seconds)
    peer_seconds, theirs = timed(peer, repeats=repeats)
    notes = [note] * bool(note)
    if same:
        notes.append(f"greatest difference {np.abs(np.subtract(*same(own, theirs))).max():.0e}")
    return Result(job, f"{len(X):,} rows", seconds, name, peer_seconds * scale, target, "; ".join(notes))


def path_contributions(forest, X, y, size):
    from shap import TreeExplainer

    def by_shap(explainer=None):
        return (explainer or TreeExplainer(forest)).shap_values(X, approximate=True, check_additivity=False)

    for about, model, explainer in (
        ("path", forest, None),
        ("path, model already read", explainable(forest), TreeExplainer(forest)),
    ):
        ours, peer = partial(sg.contributions, model, X), partial(by_shap, explainer)
        options = {"same": lambda own, theirs: (own.values, theirs[..., 1]), "repeats": 7}
        yield _versus(f"`sg.contributions`: {about}", X, ours, "shap, approximate", peer, size, 5, **options)


def joint_contributions(forest, X, y, size):
    from treeinterpreter.treeinterpreter import predict

    X, part = X[: size.of(500)], 30 if size.name == "small" else 100
    seconds, _ = timed(lambda: sg.contributions(forest, X, "joint"), repeats=5)
    # Its time for each row grows with the number of trees, so it gets all the trees and some of the rows.
    fixed, peer = (
        size.peer(partial(predict, forest, X[:rows], joint_contribution=True), repeats=1)
        for rows in (1, part)
    )
    peer = peer and fixed + (peer - fixed) * (len(X) - 1) / (part - 1)
    note = f"peer scaled from 1 and {part} rows"
    yield Result("`sg.contributions`: joint", f"{len(X):,} rows", seconds, "treeinterpreter", peer, 500, note)


def tree_shap(forest, X, y, size):
    import shap
    from woodelf import WoodelfExplainer

    explainer, few, part = shap.TreeExplainer(forest), _first_trees(forest, 2), 50

    def woodelf(X):
        return WoodelfExplainer(few).shap_values(pd.DataFrame(X).add_prefix("x"), verbose=False)

    size.peer(partial(woodelf, X[:2]), repeats=1)
    # woodelf prepares for long and then is quick, so it does best on many rows.
    counts = {"few rows": 500, "many rows": 10_000} | ({} if size.for_growth else {"very many rows": 100_000})
    for about, count in counts.items():
        rows = _rows(X, size.of(count))
        result = _versus(
            f"`sg.contributions`: SHAP, {about}",
            rows,
            partial(sg.contributions, forest, rows, "shap", "raw"),
            "shap",
            partial(explainer.shap_values, rows[:part], check_additivity=False),
            size,
            20,
            scale=len(rows) / part,
            note=f"peer scaled from {part} rows",
            same=lambda own, theirs: (own.values[:part], theirs[..., 1]),
            repeats=1,
        )
        yield result
        peer = size.peer(partial(woodelf, rows), forest.n_estimators / few.n_estimators, repeats=1)
        note = f"peer scaled from {few.n_estimators} trees"
        yield replace(result, peer="woodelf", peer_seconds=peer, target=3, note=note)


def permutation(forest, X, y, size):
    from sklearn.inspection import permutation_importance
    from sklearn.metrics import roc_auc_score

    rank = partial(sg.permutation_importance, forest, X, y, "auc", repeats=1)
    peer = partial(permutation_importance, forest, X, y, scoring="roc_auc", n_repeats=1, random_state=0)
    yield _versus(
        "`sg.permutation_importance`: one pass",
        X,
        rank,
        "scikit-learn",
        peer,
        size,
        5,
        same=lambda own, theirs: (own["importance"].to_numpy(), np.sort(theirs.importances_mean)[::-1]),
    )

    passes, columns = 4, range(0, X.shape[1], 3)
    tries = sum(X.shape[1] - done for done in range(passes))

    def loop():
        for column in columns:
            shuffled = X.copy()
            shuffled[:, column] = np.random.default_rng(0).permutation(X[:, column])
            roc_auc_score(y, forest.predict_proba(shuffled)[:, 1])

    job, ours = f"`sg.permutation_importance`: {passes} passes", partial(rank, passes=passes)
    scaled = {
        "scale": tries / len(columns),
        "note": f"peer scaled from {len(columns)} of its {tries} predictions",
    }
    yield _versus(job, X, ours, "a loop on scikit-learn", loop, size, 10, **scaled)


def effects(forest, X, y, size):
    from sklearn.inspection import partial_dependence

    X, column = X[: len(X) // 4], int(forest.feature_importances_.argmax())

    def accumulated():
        edges = np.unique(np.quantile(X[:, column], np.linspace(0, 1, POINTS + 1)))
        upper = np.searchsorted(edges, X[:, column]).clip(1)
        moved = np.vstack([X, X])
        moved[:, column] = edges[np.concatenate([upper - 1, upper])]
        low, high = forest.predict_proba(moved)[:, 1].reshape(2, -1)
        return np.cumsum(np.bincount(upper, high - low) / np.bincount(upper).clip(1))

    for title, function, name, peer in (
        (
            "`sg.partial_dependence`",
            sg.partial_dependence,
            "scikit-learn",
            partial(partial_dependence, forest, X, [column], grid_resolution=POINTS),
        ),
        (
            "`sg.accumulated_local_effects`",
            sg.accumulated_local_effects,
            "NumPy and scikit-learn",
            accumulated,
        ),
    ):
        job, ours = f"{title}: every feature", partial(function, forest, X, points=POINTS)
        yield _versus(job, X, ours, name, peer, size, scale=X.shape[1], note="peer scaled from one feature")
    if not size.for_growth:
        seconds, peer = (
            timed(lambda: sg.gain_importance(forest))[0],
            size.peer(lambda: forest.feature_importances_),
        )
        yield Result("`sg.gain_importance`", f"{forest.n_estimators} trees", seconds, "scikit-learn", peer)


def boosted(training, held_out, size):
    from xgboost import DMatrix, XGBClassifier

    for rounds, depth in ((300, 6), (558, 3)):
        model = XGBClassifier(n_estimators=rounds, max_depth=depth, learning_rate=0.05, n_jobs=thread_count())
        booster = model.fit(training.X[::4], training.y[::4]).get_booster()
        for method, count in (("shap", 2000), ("path", ROWS)):
            X = _rows(held_out, size.of(count))
            yield _versus(
                f"`sg.contributions`: {method}, {rounds} boosted trees of depth {depth}",
                X,
                partial(sg.contributions, model, X, method, "raw"),
                "XGBoost",
                partial(booster.predict, DMatrix(X), pred_contribs=True, approx_contribs=method == "path"),
                size,
                same=lambda own, theirs: (own.values, theirs[:, :-1]),
            )


def run(size):
    from sklearn.ensemble import RandomForestClassifier

    training, held_out = road().split(TRAINING_ROWS)
    forest = RandomForestClassifier(
        50, max_depth=15, min_samples_leaf=5, n_jobs=thread_count(), random_state=0
    )
    every = 6 if size.name == "small" else 1
    forest.fit(training.X[::every], training.y[::every])
    for method in ("shap", "joint"):
        sg.contributions(forest, held_out.X[:2], method)
    sg.permutation_importance(forest, held_out.X[::400], held_out.y[::400], repeats=1)

    X, y = (_rows(each, size.of(ROWS)) for each in (held_out.X, held_out.y))
    for part in path_contributions, joint_contributions, tree_shap, permutation, effects:
        yield from attempt(part, forest, X, y, size)
    yield from attempt(boosted, training, held_out.X, size)
