"""Simulated held-out predictions, whose errors are shared within a day as real ones are."""

from statistics import NormalDist

import numpy as np
import pandas as pd


def _panel(days, sites, seed):
    random = np.random.default_rng(seed)
    day, site = np.divmod(np.arange(days * sites), sites)
    hours = day * 24 + random.integers(24, size=len(day))
    table = pd.DataFrame(
        {
            "time": np.datetime64("2021-01-01T00", "s") + hours.astype("timedelta64[h]"),
            "site": [f"{each:04d}" for each in site],
            "latitude": random.uniform(39, 45, sites)[site],
            "longitude": random.uniform(-79, -71, sites)[site],
            "fold": day * 5 // days,
            "distance": random.uniform(-500, 500, len(day)),
        }
    )
    signal = 0.6 * random.normal(size=days)[day] + 0.8 * random.normal(size=len(day))
    noise = 0.6 * random.normal(size=days)[day] + 0.8 * random.normal(size=len(day))
    return table.assign(signal=signal), noise, random


def event_predictions(days=60, sites=20, seed=0):
    """`forecast` is calibrated, `rough` is a noisy copy of it, and `climatology` a constant."""
    from scipy.special import ndtr

    table, noise, random = _panel(days, sites, seed)
    margin = 1.5 * table["signal"] - 1
    return table.assign(
        observed=(margin + noise > 0).astype(float),
        forecast=ndtr(margin),
        rough=ndtr(margin + random.normal(size=len(table))),
        climatology=0.29,
    )


def amount_predictions(days=60, sites=20, seed=0):
    """`forecast` and its quantiles are the true distribution; `raw` is noisy and too high."""
    from scipy.special import ndtr

    table, noise, random = _panel(days, sites, seed)
    mean = 14 + 3 * table["signal"]
    quantiles = {
        f"q{level:02d}": mean + 1.5 * NormalDist().inv_cdf(level / 100) for level in range(5, 100, 5)
    }
    return table.assign(
        observed=mean + 1.5 * noise,
        forecast=mean,
        raw=mean + 2 + 1.5 * random.normal(size=len(table)),
        above=ndtr((mean - 17.5) / 1.5),
        **quantiles,
    )
