"""What a model remembers of its training rows, to judge new ones by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .sample_table import Feature

# The shares at which each feature's training quantiles are kept. The first and last give its range.
FEATURE_LEVELS = (0.0, 0.001, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 0.999, 1.0)
_MOST_FEATURES, _ROWS_FOR_EACH_FEATURE, _ROWS_FOR_A_MONTH = 200, 10, 25


@dataclass(frozen=True, eq=False)
class Habits:
    """How the features went with each other and with the season."""

    means: np.ndarray
    covariance: np.ndarray
    monthly: np.ndarray
    """Twelve months by features by FEATURE_LEVELS; NaN for a month with too few rows."""

    def fits(self, features: int) -> bool:
        shapes = (features,), (features, features), (12, features, len(FEATURE_LEVELS))
        return (
            (self.means.shape, self.covariance.shape, self.monthly.shape) == shapes
            and np.isfinite(self.covariance).all()
            and bool((np.diag(self.covariance) >= 0).all())
        )


@dataclass(frozen=True, eq=False)
class TrainingRecord:
    features: Sequence[Feature]
    quantiles: np.ndarray
    """Features by FEATURE_LEVELS."""
    missing_share: np.ndarray
    habits: Habits | None
    months: Sequence[int]
    keys: Mapping[str, str]
    """The training table's names for time, site and position."""


def feature_quantiles(values: np.ndarray) -> np.ndarray:
    """Features by FEATURE_LEVELS, from rows by features."""
    ordered = np.sort(values.T, axis=1)
    last = np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)
    return np.take_along_axis(ordered, np.round(np.outer(last, FEATURE_LEVELS)).astype(np.intp), axis=1)


def at_levels(quantiles: np.ndarray, *levels: float) -> np.ndarray:
    return quantiles[[FEATURE_LEVELS.index(level) for level in levels]].astype(float)


def training_range(quantiles: np.ndarray) -> tuple[np.float32, np.float32]:
    """A feature's least and greatest values, widened by what rounding could add."""
    slack = 1e-5 * np.abs(quantiles).max()
    return np.float32(quantiles[0] - slack), np.float32(quantiles[-1] + slack)


def find_habits(values: np.ndarray, keys: pd.DataFrame) -> Habits | None:
    """None if the features are very many, or the rows too few to show how they go together."""
    if values.shape[1] > min(_MOST_FEATURES, len(values) / _ROWS_FOR_EACH_FEATURE):
        return None
    monthly = np.full((12, values.shape[1], len(FEATURE_LEVELS)), np.nan, np.float32)
    months = keys["time"].dt.month.to_numpy() if "time" in keys else np.empty(0)
    for month in range(12):
        if len(rows := np.flatnonzero(months == month + 1)) >= _ROWS_FOR_A_MONTH:
            monthly[month] = feature_quantiles(values[rows])
    some = values[:: 1 + len(values) // (2 * _MOST_FEATURES * _ROWS_FOR_EACH_FEATURE)]
    known = ~np.isnan(some)
    means = np.nansum(some, axis=0, dtype=float) / np.maximum(known.sum(axis=0), 1)
    apart = np.where(known, some - means, 0)
    # Not a matrix product, whose last digits may depend on the number of threads.
    return Habits(means, np.einsum("ri,rj->ij", apart, apart) / len(some), monthly)
