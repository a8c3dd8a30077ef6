"""Forecasts given as quantiles."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd


def quantile_columns(table: pd.DataFrame, prefix: str = "") -> dict[str, float]:
    """The columns q05 … q95 (or q02.5) that follow `prefix`, with their levels, rising."""
    form = re.compile(re.escape(prefix) + r"[qQ](\d\d(?:\.\d+)?)")
    levels = {name: float(found[1]) / 100 for name in table if (found := form.fullmatch(str(name)))}
    return {str(name): levels[name] for name in sorted(levels, key=levels.__getitem__) if levels[name] > 0}


@dataclass(frozen=True)
class Quantiles:
    levels: np.ndarray
    values: np.ndarray
    """Rows by levels."""

    def take(self, rows: np.ndarray) -> "Quantiles":
        return Quantiles(self.levels, self.values[rows])

    @property
    def has_interval(self) -> bool:
        return bool(np.isin([0.05, 0.95], self.levels).all())

    def covers(self, observed: np.ndarray) -> np.ndarray:
        """Whether the outcome lies from the 5th to the 95th percentile, both included."""
        low, high = self.values[:, np.searchsorted(self.levels, [0.05, 0.95])].T
        return (low <= observed) & (observed <= high)

    def crps(self, observed: np.ndarray, above: float | None = None) -> np.ndarray:
        """The exact CRPS of the distribution that gives each quantile the probability nearest to its level.

        That is twice the integral of the quantile loss (Gneiting and Ranjan 2011,
        doi:10.1198/jbes.2010.08110). With `above`, only values beyond it count: the threshold-weighted
        CRPS (Allen et al. 2023, doi:10.1137/22M1532184).
        """
        bounds = np.concatenate([[0], (self.levels[1:] + self.levels[:-1]) / 2, [1]])
        floor = -np.inf if above is None else above
        excess = np.maximum(self.values, floor) - np.maximum(observed, floor)[:, None]
        return 2 * (excess * ((excess > 0) - (bounds[1:] + bounds[:-1]) / 2)) @ np.diff(bounds)

    def pit(self, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Edges in probability, and the density of outcomes between them; 1 throughout if calibrated.

        An outcome that equals some quantiles is shared among the bins on either side of them, by width.
        """
        edges = np.concatenate([[0], self.levels, [1]])
        first = (self.values < observed[:, None]).sum(axis=1)
        after_last = (self.values <= observed[:, None]).sum(axis=1) + 1
        height = 1 / (edges[after_last] - edges[first]) / len(observed)
        steps = np.bincount(first, height, len(edges)) - np.bincount(after_last, height, len(edges))
        return edges, np.cumsum(steps)[:-1]
