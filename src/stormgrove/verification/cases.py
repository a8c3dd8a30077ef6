"""Forecasts with their outcomes, and the terms whose means make up every score."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .distributions import Quantiles
from .ranks import ranked_counts

TENTHS = tuple(step / 10 for step in range(11))
# One float32 rounding, so that 0.7 stored in single precision still reaches a level of 0.7.
_ROUNDING = 2.0**-23


def lowered(edges: np.ndarray | tuple[float, ...] | float) -> np.ndarray:
    return np.asarray(edges) - np.abs(edges) * _ROUNDING


def bin_index(values: np.ndarray, edges: np.ndarray | tuple[float, ...]) -> np.ndarray:
    """Bins closed on the left. The outer bins take whatever lies beyond them."""
    return np.searchsorted(lowered(edges)[1:-1], values, side="right")


@dataclass(frozen=True)
class Options:
    """The choices on which some scores depend."""

    warn_at: float = 0.5
    cost_loss: float | None = None
    levels: tuple[float, ...] = TENTHS
    tail_from: float | None = None


@dataclass(frozen=True)
class Cases:
    """float64 arrays of one length."""

    forecast: np.ndarray
    observed: np.ndarray
    options: Options = Options()
    references: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Forecasts of the "monthly" and "local" climatology."""
    quantiles: Quantiles | None = None

    def take(self, rows: np.ndarray) -> "Cases":
        return replace(
            self,
            forecast=self.forecast[rows],
            observed=self.observed[rows],
            references={name: values[rows] for name, values in self.references.items()},
            quantiles=self.quantiles and self.quantiles.take(rows),
        )

    @cached_property
    def error(self) -> np.ndarray:
        return self.forecast - self.observed

    @cached_property
    def anomalies(self) -> tuple[np.ndarray, np.ndarray]:
        """Both about the observed mean, so that variances of pressures in pascals keep their digits."""
        centre = self.observed.mean()
        return self.forecast - centre, self.observed - centre

    @cached_property
    def cost_loss(self) -> float:
        return self.options.cost_loss or float(self.observed.mean())

    @cached_property
    def ranked(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return ranked_counts(self.forecast, self.observed)

    @cached_property
    def highest(self) -> np.ndarray:
        return self.forecast >= np.quantile(self.forecast, 0.95)

    @cached_property
    def covered(self) -> np.ndarray:
        return self.distribution.covers(self.observed)

    @property
    def distribution(self) -> Quantiles:
        """Without quantiles, all probability lies at the forecast."""
        return self.quantiles or Quantiles(np.array([0.5]), self.forecast[:, None])

    def reaches(self, level: float) -> np.ndarray:
        return self.forecast >= lowered(level)


def _log_loss(cases: Cases) -> np.ndarray:
    given_to_outcome = 1 - np.abs(cases.error)
    return -np.log(np.maximum(given_to_outcome, np.finfo(np.float64).eps))


TERMS: dict[str, Callable[[Cases], np.ndarray]] = {
    "forecast": lambda cases: cases.forecast,
    "observed": lambda cases: cases.observed,
    "error": lambda cases: cases.error,
    "absolute_error": lambda cases: np.abs(cases.error),
    "squared_error": lambda cases: cases.error**2,
    "log_loss": _log_loss,
    "forecast_anomaly": lambda cases: cases.anomalies[0],
    "observed_anomaly": lambda cases: cases.anomalies[1],
    "forecast_anomaly_squared": lambda cases: cases.anomalies[0] ** 2,
    "observed_anomaly_squared": lambda cases: cases.anomalies[1] ** 2,
    "anomaly_product": lambda cases: cases.anomalies[0] * cases.anomalies[1],
    "monthly_error": lambda cases: (cases.references["monthly"] - cases.observed) ** 2,
    "local_error": lambda cases: (cases.references["local"] - cases.observed) ** 2,
    "warned": lambda cases: cases.reaches(cases.options.warn_at),
    "hit": lambda cases: cases.reaches(cases.options.warn_at) * cases.observed,
    "protected": lambda cases: cases.reaches(cases.cost_loss),
    "saved": lambda cases: cases.reaches(cases.cost_loss) * cases.observed,
    "crps": lambda cases: cases.distribution.crps(cases.observed),
    "tail_crps": lambda cases: cases.distribution.crps(cases.observed, above=cases.options.tail_from),
    "covered": lambda cases: cases.covered,
    "highest": lambda cases: cases.highest,
    "covered_highest": lambda cases: cases.covered & cases.highest,
}
