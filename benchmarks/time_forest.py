"""Fitting and predicting beside the fastest installed peer, with skill and memory."""

import sys
from functools import partial
from importlib.util import find_spec
from statistics import geometric_mean

import numpy as np

import stormgrove as sg
from stormgrove import trees
from stormgrove.tasks import thread_count

from . import tables
from .harness import Result, Size, attempt, forget_peak, in_new_process, peak_memory, timed
from .peers import forests

GRID = 1799 * 1059
SEVERE_STUDY = {"n_estimators": 200, "max_depth": 15, "min_samples_leaf": 20}
ROAD_STUDY = {"n_estimators": 200, "max_depth": 20, "min_samples_leaf": 5, "criterion": "entropy"}
GUST_STUDY = {"n_estimators": 276, "max_depth": 14, "min_samples_split": 13, "max_samples": 0.18}


def jobs(size):
    """Tables and settings. Real tables shrink with the size but cannot grow."""
    if not size.for_growth:
        yield tables.road().split(size.of(60_000))[0], "depth 15", SEVERE_STUDY
        yield tables.road().split(size.of(60_000))[0], "balanced", ROAD_STUDY | {"class_weight": "balanced"}
        yield tables.road("amount").split(size.of(30_000))[0], "defaults", {"n_estimators": 100}
        yield tables.gusts().split(size.of(200_000))[0], "depth 14", GUST_STUDY
        yield tables.storms(), "leaf 2", {"n_estimators": 500, "min_samples_leaf": 2}
    wide = {"n_estimators": 60, "max_features": 0.33, "min_samples_leaf": 5}
    yield tables.simulated_amounts(size.of(20_000), 200), "leaf 5", wide
    yield tables.simulated_severe(size.of(90_000)), "depth 15", SEVERE_STUDY | {"criterion": "entropy"}


def distinct_rows(X, count):
    """Random rows, each moved a quarter of the way to another. Mere copies would be too easy to predict."""
    rows, random = np.empty((count, X.shape[1]), X.dtype), np.random.default_rng(0)
    for part in np.array_split(rows, 20):  # so that little memory is needed beside them
        first, second = random.integers(len(X), size=(2, len(part)))
        part[:] = 0.75 * X[first] + 0.25 * X[second]
    return rows


def fastest_peer(table, settings, peers):
    """The winner of two heats. The first is very short, and only drops those far behind."""
    left = list(peers)
    for rows, count in (3_000, 2 * thread_count()), (30_000, settings["n_estimators"] // 10):
        if len(left) > 1:
            part, fewer = table.split(rows)[0], settings | {"n_estimators": count}
            times = {name: timed(peers[name](part, fewer), patience=0.1)[0] for name in left}
            left = sorted((name for name in left if times[name] < 3 * min(times.values())), key=times.get)
    return left[0]


def warmed_peers(size):
    peers, table = {} if size.for_growth else forests.installed(), tables.simulated_amounts(200, 5)
    for peer in forests.stormgrove, *peers.values():
        peer(table, {"n_estimators": 2})()(table.X)
    return peers


def fits(size):
    peers, done = warmed_peers(size), []
    for table, label, settings in jobs(size):
        about = f"{table.name}, {settings['n_estimators']} trees, {label}"
        name, theirs, their_predict = "", None, None
        if peers:
            name = fastest_peer(table, settings, peers)
            theirs, their_predict = timed(peers[name](table, settings))
        ours, our_predict = timed(forests.stormgrove(table, settings))
        estimator = "`sg.ForestClassifier`" if table.kind == "event" else "`sg.ForestRegressor`"
        done.append((ours, theirs))
        yield Result(f"Fit {estimator}: {about}", table.shape, ours, name, theirs, 3)
        X = distinct_rows(table.X, size.of(GRID if peers and len(done) == 1 else 100_000))
        theirs = their_predict and size.peer(partial(their_predict, X), patience=1)
        yield Result(
            f"Predict: {about}",
            f"{len(X):,} rows",
            timed(partial(our_predict, X), patience=1)[0],
            name,
            theirs,
        )
        del X
    if peers:
        ours, theirs = map(geometric_mean, zip(*done, strict=True))
        yield Result("Fit: geometric mean", f"{len(done)} tables", ours, "the fastest", theirs, 4)


def boosted(size):
    """The gust and cell studies' boosters. Every predictor is given the same trees."""
    import xgboost

    for table, objective, depth, rounds in (
        (tables.road("amount"), "reg:squarederror", 6, 277),
        (tables.road(), "binary:logistic", 3, 558),
    ):
        options = {"objective": objective, "max_depth": depth, "eta": 0.05, "nthread": thread_count()}
        booster = xgboost.train(options, xgboost.DMatrix(table.X[::5], table.y[::5]), rounds)
        X = distinct_rows(table.X, size.of(GRID // 4 if size.for_growth else GRID))
        flat = trees.import_trees(booster)[0]
        peers = {"XGBoost": booster.inplace_predict}
        if find_spec("daal4py"):
            from daal4py.mb import convert_model

            converted = convert_model(booster)
            peers["scikit-learn-intelex"] = (
                converted.predict_proba if table.kind == "event" else converted.predict
            )
        trial = {name: timed(partial(peer, X[:20_000]))[0] for name, peer in peers.items()}
        name = min(trial, key=trial.get)
        theirs, (ours, _) = size.peer(partial(peers[name], X)), timed(partial(trees.predict, flat, X))
        yield Result(
            f"Predict: {rounds} boosted trees of depth {depth}", f"{len(X):,} rows", ours, name, theirs
        )


def skill(size):
    """Held-out mean squared error (for events, the Brier score): mean ± standard deviation of three seeds."""
    rows = size.of(15_000)
    for table, settings in (
        (tables.road(), SEVERE_STUDY | {"n_estimators": 100}),
        (tables.gusts(), GUST_STUDY | {"n_estimators": 100}),
        (
            tables.simulated_severe(rows + 30_000, 54),
            SEVERE_STUDY | {"n_estimators": 50, "criterion": "entropy"},
        ),
    ):
        train, test = table.split(min(rows, len(table.y) * 3 // 5))
        notes = []
        for name, library in ("ours", forests.stormgrove), ("scikit-learn", forests.scikit_learn):
            fitted = (library(train, settings | {"random_state": seed})() for seed in range(3))
            errors = [np.mean((predict(test.X[:30_000]) - test.y[:30_000]) ** 2) for predict in fitted]
            notes.append(f"{name} {np.mean(errors):.4g} ± {np.std(errors, ddof=1):.1g}")
        yield Result(f"Held-out squared error: {train.name}", train.shape, note=", ".join(notes))


def _memory_of_fit(rows, features):
    """The rise in resident memory during a fit, less the model, as a multiple of the table."""
    table, model = (
        tables.simulated_severe(rows, features),
        sg.ForestClassifier(**SEVERE_STUDY | {"n_estimators": 16}),
    )
    model.fit(table.X[:500], table.y[:500])
    forget_peak()
    before = peak_memory()
    model.fit(table.X, table.y)
    own = sum(getattr(model.trees_, name).nbytes for name in trees.NODE_TYPES)
    return (1e6 * (peak_memory() - before) - own) / table.X.nbytes


def memory(size):
    for about, rows, features in ("long", 500_000, 30), ("wide", 90_000, 306):
        ratio = in_new_process(_memory_of_fit, rows, features)
        note = f"{ratio:.2f}× the float32 table on {thread_count()} threads; target 1.5×"
        yield Result(f"Peak memory of a fit: a {about} table", f"{rows:,} × {features}", note=note)


def run(size):
    parts = [fits, boosted] + [skill] * (not size.for_growth)
    parts += [memory] * (size == Size("usual") and sys.platform == "linux")
    for part in parts:
        yield from attempt(part, size)
