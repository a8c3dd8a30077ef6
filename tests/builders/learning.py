"""Small simulated tables with a known truth, for the learners."""

import numpy as np
import pandas as pd

from stormgrove import learn, tables
from stormgrove.recipe.learning import Learner, Split
from stormgrove.recipe.thresholds import Threshold

AMOUNT = learn.Target("y", "y", "amount")
EVENT = learn.Target("y", "y", "event", Threshold.parse(">= 13"))


def panel(days=120, sites=12, seed=0):
    """Every site on every day. y = 10 + 2 wind + the day's mean wind + a bias of the site + noise of 0.5.

    `twin` is nearly `wind`, `noise` is idle, and `cover` is text.
    """
    random = np.random.default_rng(seed)
    day, site = np.divmod(np.arange(days * sites), sites)
    wind = 0.6 * random.normal(size=days)[day] + random.normal(size=len(day))
    regional = wind.reshape(days, sites).mean(axis=1)[day]
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
            "station": [f"{number:03d}" for number in site],
            "lat": 50 + site % 4 * 0.5,
            "lon": 8 + site // 4 * 0.7,
            "wind": wind,
            "twin": wind + 0.05 * random.normal(size=len(day)),
            "noise": random.normal(size=len(day)),
            "cover": random.choice(["field", "town", "wood"], len(day)),
            "y": 10 + 2 * wind + regional + 1.5 * np.sin(site * 2.4) + 0.5 * random.normal(size=len(day)),
        }
    )


def as_data(frame, **options):
    site = "station" if "station" in frame else None
    return learn.TrainingData(tables.to_samples(frame, targets=["y"], site=site, **options))


def fit(frame, target=AMOUNT, rows=None, calibrate=None, **learner):
    rows = np.arange(len(frame)) if rows is None else rows
    return learn.fit_model(
        as_data(frame), target, Learner(**learner), rows, split=Split(), calibrate=calibrate
    )
