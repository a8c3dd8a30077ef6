"""The default learner's job as a script: a linear start and three XGBoost boosters, set on inner folds.

It leaves out our derived columns but for position and the site's effect, and our trial of position at unseen
sites.
"""

import time
from pathlib import Path

import numpy as np

from . import Part, study, tables

RATE, MOST_ROUNDS, PATIENCE = 0.085, 420, 24
# Depth, share of columns, and whether it starts from the linear model.
BOOSTERS = (7, 0.4, True), (3, 0.5, True), (7, 0.5, False)
# In rows trained on: five folds, the same five without a fifth of the sites, and the final model.
FITS = (5 * 0.8 + 5 * 0.8 * 0.8 + 1) / 0.8


def linear_start(X, site, amount):
    """A function from rows to their features with the site's effect, and the linear log-odds of frost."""
    from sklearn.linear_model import Ridge

    middle = np.nanmean(X, axis=0)
    ridge = Ridge().fit(filled := np.where(np.isnan(X), middle, X), amount)
    errors = amount - ridge.predict(filled)
    sums, counts = (np.bincount(site, weights, minlength=2**16) for weights in (errors, None))

    def start(X, site, own=False):
        # A training row's own error must not reach its feature.
        effect = (sums[site] - (errors if own else 0)) / (counts[site] - own + 5)
        linear = ridge.predict(np.where(np.isnan(X), middle, X)) + effect
        return np.column_stack([X, effect]), -1.7 * linear / errors.std()

    return start


def boosters(X, site, amount, rounds, check=None):
    """A function from rows to the four members' log-odds, and the rounds at which the boosters stopped."""
    import xgboost

    start, y = linear_start(X, site, amount), amount <= 0
    level = np.log(y.mean() / (1 - y.mean()))

    def margin(linear, from_linear):
        return linear if from_linear else np.full(len(linear), level)

    inputs, linear = start(X, site, own=True)
    matrices = [(xgboost.QuantileDMatrix(inputs, y, max_bin=128), linear)]
    if check:
        inputs, linear = start(*check[:2])
        matrices.append(
            (xgboost.QuantileDMatrix(inputs, check[2] <= 0, ref=matrices[0][0], max_bin=128), linear)
        )
    stopping = {"evals": [(matrices[1][0], "check")], "early_stopping_rounds": PATIENCE} if check else {}
    grown = []
    for (depth, share, from_linear), most in zip(BOOSTERS, rounds, strict=True):
        for matrix, linear in matrices:
            matrix.set_base_margin(margin(linear, from_linear))
        options = {"objective": "binary:logistic", "eta": RATE, "max_depth": depth, "max_bin": 128}
        options |= {"subsample": 0.7, "colsample_bynode": share, "lambda": 5}
        grown.append(xgboost.train(options, matrices[0][0], most, verbose_eval=False, **stopping))

    def members(X, site):
        inputs, linear = start(X, site)
        raw = (
            booster.inplace_predict(inputs, base_margin=margin(linear, kind[2]), predict_type="margin")
            for booster, kind in zip(grown, BOOSTERS, strict=True)
        )
        return np.column_stack([linear, *raw])

    return members, [each.num_boosted_rounds() for each in grown]


def fit(X, site, amount, days):
    """A function from rows to the chance of frost. One logistic regression both blends and calibrates."""
    from sklearn.linear_model import LogisticRegression

    held, stops = np.zeros((len(X), 4)), []
    for far, test in study.folds(days, 3):
        check = X[test], site[test], amount[test]
        members, stop = boosters(X[far], site[far], amount[far], [MOST_ROUNDS] * 3, check)
        held[test] = members(X[test], site[test])
        stops.append(stop)
    blend = LogisticRegression().fit(held, amount <= 0)
    members, _ = boosters(X, site, amount, np.mean(stops, axis=0).astype(int))
    return lambda X, site: blend.predict_proba(members(X, site))[:, 1]


def train(path, out):
    """Only the last fold is fitted and scored."""
    import pandas as pd
    import sklearn.linear_model  # noqa: F401 (loaded before the part that is scaled)
    import xgboost  # noqa: F401

    table = tables.read(path)
    named = tables.features(table).join(table[["lat", "lon"]])
    X, site = named.to_numpy(np.float32), pd.factorize(table["station"])[0]
    amount, days = table["road"].to_numpy(), study.days_of(table)
    *_, (far, test) = study.folds(days)
    start = time.perf_counter()
    chance = fit(X[far], site[far], amount[far], days[far])
    forecast = np.full(len(X), np.nan)
    forecast[test] = chance(X[test], site[test])
    seconds = time.perf_counter() - start

    y, shown, losses = amount[test] <= 0, X[test][:2000], []
    for column in range(X.shape[1]):
        shuffled = shown.copy()
        shuffled[:, column] = np.random.default_rng(0).permutation(shown[:, column])
        losses.append(((chance(shuffled, site[test][:2000]) - y[:2000]) ** 2).mean())
    study.print_scores(y, forecast[test], days[test])
    study.draw_figures(table[test], y, forecast[test], pd.Series(losses, named.columns), out)
    np.save(Path(out, "held_out.npy"), forecast)
    return Part(seconds * (FITS - 1), "the script's eleven fits are scaled from one")
