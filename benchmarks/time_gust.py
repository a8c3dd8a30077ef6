"""The gust study's main experiment through `run`, against a script with scikit-learn and XGBoost."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, TweedieRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

import stormgrove as sg
from stormgrove import learn
from stormgrove.recipe.learner_options import PRESETS
from stormgrove.recipe.recipe import Recipe
from stormgrove.tasks import thread_count

from . import tables
from .harness import Result, timed

STORMS, ROWS, FEATURES, REPEATS = 61, 121_125, 11, 5
# Rows, the storms that we hold out in turn, and those that the peer does. Every fit trains on all the others.
SIZES = {
    "small": (ROWS // 10, 3, 1),
    "usual": (ROWS, 3, 1),
    "large": (10 * ROWS, 3, 1),
    "paper": (ROWS, STORMS, 2),
}
NAMES = [f"x{number}" for number in range(FEATURES)]


def storm_table(rows):
    table = tables.simulated_amounts(rows, FEATURES)
    gust = 12 + 3 * (table.y - table.y.mean()) / table.y.std()
    storm = np.arange(rows) * STORMS // rows
    time = pd.Timestamp("2005-01-01") + pd.to_timedelta(90 * storm, "D")
    return pd.DataFrame(table.X, columns=NAMES).assign(gust=gust, storm=storm, time=time)


def ours(table, folds):
    """Reading, audit, fits, importance, the final refit, scores with intervals, and the report."""
    permutation = {"scores": ["mse"], "passes": 1, "repeats": REPEATS, "rows": "all"}
    recipe = {
        "simulated": True,
        "table": {"path": "storms.parquet", "group": "storm"},
        "targets": [{"column": "gust"}],
        "split": {"method": "leave-one-out"},
        "learner": {"name": "xgboost", "preset": "gust", "quantiles": False},
        "experiments": [
            {"name": name, "learner": {"name": name, "preset": "gust"}, "explain": name == "forest"}
            for name in ("forest", "glm-identity", "glm-log")
        ],
        "explanation": {"effects": 0, "scatter": 0, "gain": False, "permutation": permutation},
    }
    make_folds = learn.make_folds

    def first_folds(*given):
        made = make_folds(*given)
        return replace(made, folds=made.folds[:folds])

    with tempfile.TemporaryDirectory() as folder, patch.object(learn, "make_folds", first_folds):
        table.to_parquet(Path(folder, "storms.parquet"))
        finished = sg.run(Recipe.model_validate(recipe), data=folder, out=Path(folder, "run"))
    return finished.predictions.rename(columns={"forecast": "xgboost"}).set_index("row")


def peer(table, folds):
    """The fits and the importance alone. scikit-learn's Tweedie regressor of power 0 is a Gaussian GLM."""
    shared = {"n_jobs": thread_count(), "random_state": 10}
    learners = {
        "xgboost": XGBRegressor(**PRESETS["gust", "xgboost"]["settings"], **shared),
        "forest": RandomForestRegressor(**PRESETS["gust", "forest"]["settings"], **shared),
        "glm-identity": LinearRegression(),
        "glm-log": make_pipeline(StandardScaler(), TweedieRegressor(power=0, link="log", alpha=0)),
    }
    X, y, forecasts = table[NAMES].to_numpy(), table["gust"].to_numpy(), []
    for storm in range(folds):
        test = (table["storm"] == storm).to_numpy()
        fitted = {name: each.fit(X[~test], y[~test]) for name, each in learners.items()}
        issued = {name: each.predict(X[test]) for name, each in fitted.items()}
        forecasts.append(pd.DataFrame(issued, table.index[test]))
        for name in ("xgboost", "forest"):
            permutation_importance(
                fitted[name], X[test], y[test], scoring="neg_mean_squared_error", n_repeats=REPEATS
            )
    return pd.concat(forecasts)


def run(size):
    rows, folds, peer_folds = SIZES[size.name]
    table = storm_table(rows)
    ours(storm_table(10 * STORMS), 2)  # imports and compiled kernels
    seconds, own = timed(lambda: ours(table, folds), repeats=1)
    row = partial(
        Result, "Leave one storm out: four learners, importance", f"{rows:,} rows, {folds} folds", seconds
    )
    if size.for_growth:
        yield row()
        return
    peer_seconds, theirs = timed(lambda: peer(table, peer_folds), repeats=1)
    errors = [
        each[["xgboost", "forest"]].sub(table["gust"], axis=0).loc[theirs.index].pow(2).mean() ** 0.5
        for each in (own, theirs)
    ]
    yield row(
        "scikit-learn and XGBoost",
        peer_seconds * folds / peer_folds,
        5 if size.name == "paper" else 2,
        f"Peer timed on {peer_folds} of the folds and scaled. Only ours refits, scores and reports. "
        + "; ".join(
            f"{name} RMSE {own:.3f} against {errors[1][name]:.3f}" for name, own in errors[0].items()
        ),
    )
