"""Bootstrap intervals against scipy.stats.bootstrap, on simulated forecasts."""

import numpy as np
import pandas as pd
from scipy.stats import bootstrap
from sklearn.metrics import roc_auc_score

import stormgrove as sg
from stormgrove.recipe.verification import Verification

from .harness import Result, attempt, timed

GUSTS, EVENTS = 121_125, 400_000
RESAMPLES, STORMS, VARIANTS = 10_000, 61, 20
FOUR = ["correlation", "mae", "rmse", "crmse"]
PEER = "scipy.stats.bootstrap"


def _four_scores(forecast, observed, axis=-1):
    error = forecast - observed
    one, two = (each - each.mean(axis, keepdims=True) for each in (forecast, observed))
    correlation = (one * two).sum(axis) / np.sqrt((one * one).sum(axis) * (two * two).sum(axis))
    squared = (error * error).mean(axis)
    return np.array(
        [correlation, abs(error).mean(axis), squared**0.5, (squared - error.mean(axis) ** 2) ** 0.5]
    )


def _peer(size, data, statistic, done, wanted, **options):
    """Seconds for `wanted` resamples, scaled from `done`."""
    options |= {"n_resamples": done, "method": "percentile", "rng": np.random.default_rng(0)}
    return size.peer(lambda: bootstrap(data, statistic, **options), wanted / done, repeats=1)


def gusts(size):
    rows = size.of(GUSTS)
    random = np.random.default_rng(0)
    storm = np.sort(random.integers(STORMS, size=rows))
    forecast = 7 + random.gamma(3, 1.5, rows)
    observed = forecast + random.normal(0, 0.5, STORMS)[storm] + random.normal(0, 2, rows)
    table = pd.DataFrame({"storm": storm, "forecast": forecast, "observed": observed})
    members = [np.flatnonzero(storm == each) for each in range(STORMS)]
    done = max(100, 100_000_000 // rows // 4)

    def by_storm(drawn):
        chosen = np.concatenate([members[each] for each in drawn])
        return _four_scores(forecast[chosen], observed[chosen])

    peers = {
        "row": _peer(size, (forecast, observed), _four_scores, done, RESAMPLES, paired=True, batch=4),
        "group": _peer(size, (np.arange(STORMS),), by_storm, done, RESAMPLES, vectorized=False),
    }
    for method, peer in peers.items():
        settings = Verification(resample=method, resamples=RESAMPLES)
        seconds, _ = timed(
            lambda settings=settings: sg.verify(table, group="storm", scores=FOUR, settings=settings)
        )
        job = f"`sg.verify`: {RESAMPLES:,} resamples of four scores, by {method}"
        note = f"peer scaled from {done:,} resamples" + "; ours deals rows into 2,000 bundles" * (
            method == "row"
        )
        yield Result(job, f"{rows:,} rows", seconds, PEER, peer, target=10, note=note)


def variants(size):
    rows = size.of(EVENTS)
    random = np.random.default_rng(1)
    signal = random.normal(-3, 1.5, rows)
    day = np.sort(random.integers(653, size=rows))
    observed = (random.logistic(size=rows) < signal).astype(float)
    names = [f"variant {each}" for each in range(VARIANTS)]
    columns = {name: 1 / (1 + np.exp(-signal - random.normal(0, 0.5, rows))) for name in ["forecast", *names]}
    table = pd.DataFrame(
        columns | {"observed": observed, "time": np.datetime64("2018-04-01", "s") + day * 86400}
    )
    members = [np.flatnonzero(day // 3 == each) for each in range(218)]

    def area(drawn):
        chosen = np.concatenate([members[each] for each in drawn])
        return roc_auc_score(observed[chosen], columns["forecast"][chosen])

    peer = _peer(size, (np.arange(218),), area, 10, 2000 * (VARIANTS + 1), vectorized=False)
    seconds, _ = timed(lambda: sg.verify(table, baselines=names))
    job = f"`sg.verify`: 2,000 resamples of every event score, {VARIANTS} variants, by three days"
    note = "peer does ROC area alone, with scikit-learn, scaled from 10 resamples of one variant"
    yield Result(job, f"{rows:,} rows", seconds, PEER, peer, target=10, note=note)


def run(size):
    for part in gusts, variants:
        yield from attempt(part, size)
