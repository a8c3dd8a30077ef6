"""A small simulated table of station gusts with a known rule."""

import numpy as np
import pandas as pd


def station_table(days=120, sites=10, seed=0):
    """gust = 2 + 1.5 wind + noise of standard deviation 1. `model_gust` is the rule, 3 too high."""
    random = np.random.default_rng(seed)
    count = days * sites
    wind = random.gamma(4, 1.5, count)
    return pd.DataFrame(
        {
            "date": np.repeat(pd.date_range("2020-01-01", periods=days), sites),
            "station": np.tile([f"{number:04}" for number in range(sites)], days),
            "wind": wind,
            "noise": random.normal(size=count),
            "surface": random.choice(["land", "sea"], count),
            "model_gust": 5 + 1.5 * wind + random.normal(0, 0.3, count),
            "gust": 2 + 1.5 * wind + random.normal(size=count),
        }
    )
