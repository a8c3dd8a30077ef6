"""Fitting and predicting beside the fastest installed peer, with skill and memory."""

import math
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from stormgrove import trees
from stormgrove.tasks import thread_count

from . import forest_peers, tables
from .harness import Result, timed

SHARE = {"small": 0.1, "usual": 1, "large": 10}
GRID = 1799 * 1059
SEVERE_STUDY = {"n_estimators": 200, "max_depth": 15, "min_samples_leaf": 20}
ROAD_STUDY = {"n_estimators": 200, "max_depth": 20, "min_samples_leaf": 5, "criterion": "entropy"}
GUST_STUDY = {"n_estimators": 276, "max_depth": 14, "min_samples_split": 13, "max_samples": 0.18}


def jobs(share):
    """Tables and settings. Real tables shrink with the size but cannot grow."""
    real = min(share, 1)
    yield tables.road().split(int(60_000 * real))[0], "depth 15", SEVERE_STUDY
    yield tables.road().split(int(60_000 * real))[0], "balanced", ROAD_STUDY | {"class_weight": "balanced"}
    yield tables.road("amount").split(int(30_000 * real))[0], "defaults", {"n_estimators": 100}
    yield tables.gusts().split(int(200_000 * real))[0], "depth 14", GUST_STUDY
    yield tables.storms(), "leaf 2", {"n_estimators": 500, "min_samples_leaf": 2}
    if share >= 1:
        wide = {"n_estimators": 60, "max_features": 0.33, "min_samples_leaf": 5}
        yield tables.simulated_amounts(20_000 * share, 200), "leaf 5", wide
        yield tables.simulated_severe(90_000 * share), "depth 15", SEVERE_STUDY | {"criterion": "entropy"}


def distinct_rows(X, count):
    """Random rows, each moved a quarter of the way to another. Mere copies would be too easy to predict."""
    first, second = np.random.default_rng(0).integers(len(X), size=(2, count))
    return 0.75 * X[first] + 0.25 * X[second]


def fastest_peer(table, settings, peers):
    """The winner of two heats. The first is very short, and only drops those far behind."""
    left = list(peers)
    for rows, count in (3_000, 2 * thread_count()), (30_000, settings["n_estimators"] // 10):
        if len(left) > 1:
            part, fewer = table.split(rows)[0], settings | {"n_estimators": count}
            times = {name: timed(peers[name](part, fewer), patience=0.1)[0] for name in left}
            left = sorted((name for name in left if times[name] < 3 * min(times.values())), key=times.get)
    return left[0]


def warmed_peers(share):
    peers, table = forest_peers.installed(), tables.simulated_amounts(200, 5)
    if share < 1:
        peers = {name: peer for name, peer in peers.items() if name.startswith("scikit-learn")}
    for peer in forest_peers.stormgrove, *peers.values():
        peer(table, {"n_estimators": 2})()(table.X)
    return peers


def forests(share):
    peers, ours_in_all, theirs_in_all = warmed_peers(share), [], []
    for table, label, settings in jobs(share):
        name, job = (
            fastest_peer(table, settings, peers),
            f"{table}, {settings['n_estimators']} trees, {label}",
        )
        ours, our_predict = timed(forest_peers.stormgrove(table, settings))
        theirs, their_predict = timed(peers[name](table, settings))
        ours_in_all.append(ours)
        theirs_in_all.append(theirs)
        yield Result(f"Fit: {job}", ours, name, theirs, 3)
        rows = int(GRID * min(share, 1)) if len(ours_in_all) == 1 else int(100_000 * share)
        X = distinct_rows(table.X, rows)
        ours, theirs = (timed(partial(f, X), patience=1)[0] for f in (our_predict, their_predict))
        yield Result(f"Predict {rows:,} rows with that forest", ours, name, theirs, 2)
    yield Result(
        "Fit: geometric mean", geometric_mean(ours_in_all), "fastest", geometric_mean(theirs_in_all), 4
    )


def boosted(share):
    """The gust and cell studies' boosters. Every predictor is given the same trees."""
    import xgboost

    for table, objective, depth, rounds in (
        (tables.road("amount"), "reg:squarederror", 6, 277),
        (tables.road(), "binary:logistic", 3, 558),
    ):
        options = {"objective": objective, "max_depth": depth, "eta": 0.05, "nthread": thread_count()}
        booster = xgboost.train(options, xgboost.DMatrix(table.X[::5], table.y[::5]), rounds)
        X, flat = (
            distinct_rows(table.X, int(GRID * min(share, 1))),
            trees.import_trees(booster)[0],
        )
        peers = {"XGBoost": booster.inplace_predict}
        if find_spec("daal4py"):
            from daal4py.mb import convert_model

            converted = convert_model(booster)
            peers["scikit-learn-intelex"] = (
                converted.predict_proba if table.kind == "event" else converted.predict
            )
        trial = {name: timed(partial(peer, X[:20_000]))[0] for name, peer in peers.items()}
        name = min(trial, key=trial.get)
        ours = timed(partial(trees.predict, flat, X))[0]
        theirs = timed(partial(peers[name], X))[0]
        yield Result(
            f"Predict {len(X):,} rows, {rounds} boosted trees of depth {depth}", ours, name, theirs, 2
        )


def skill(share):
    """Held-out mean squared error (for events, the Brier score): mean ± standard deviation of three seeds."""
    rows = int(15_000 * share)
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
        for name, library in ("ours", forest_peers.stormgrove), ("scikit-learn", forest_peers.scikit_learn):
            fitted = (library(train, settings | {"random_state": seed})() for seed in range(3))
            errors = [np.mean((predict(test.X[:30_000]) - test.y[:30_000]) ** 2) for predict in fitted]
            notes.append(f"{name} {np.mean(errors):.4g} ± {np.std(errors, ddof=1):.1g}")
        yield Result(f"Held-out squared error: {train}", note=", ".join(notes))


def _memory_figure(name):
    return int(Path("/proc/self/status").read_text().partition(f"{name}:")[2].split()[0]) * 1024


def _memory_of_fit(rows, features):
    """The rise in resident memory during a fit, less the model, as a multiple of the table."""
    from stormgrove.learn.estimators import ForestClassifier

    table, model = (
        tables.simulated_severe(rows, features),
        ForestClassifier(**SEVERE_STUDY | {"n_estimators": 16}),
    )
    model.fit(table.X[:500], table.y[:500])
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = _memory_figure("VmRSS")
    model.fit(table.X, table.y)
    own = sum(getattr(model.trees_, name).nbytes for name in trees.NODE_TYPES)
    return (_memory_figure("VmHWM") - before - own) / table.X.nbytes


def memory(share):
    for rows, features in (math.ceil(500_000 * share), 30), (math.ceil(90_000 * share), 306):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            ratio = fresh.submit(_memory_of_fit, rows, features).result()
        job = f"Peak memory of a fit: simulated severe hail, {rows:,} × {features}"
        yield Result(job, note=f"{ratio:.2f}× the float32 table on {thread_count()} threads; target 1.5×")


def run(size):
    share = SHARE[size]
    yield from forests(share)
    yield from boosted(share)
    yield from skill(share)
    if sys.platform == "linux" and share >= 1:
        yield from memory(share)
