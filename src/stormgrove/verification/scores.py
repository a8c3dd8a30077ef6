"""Every score, written once as a formula on means, for the cases and for all their resamples alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..errors import InputError, suggestion
from .cases import Cases
from .ranks import precision_recall_area, roc_area
from .totals import Totals

Formula = Callable[[Totals], np.ndarray]


@dataclass(frozen=True)
class Score:
    label: str
    formula: Formula
    direction: int
    """1 if more is better, −1 if less is, 0 if neither (a bias, say)."""
    kind: Literal["event", "amount"]
    in_unit: bool = False
    """Whether it is in the unit of the observations."""

    def __call__(self, forecast: Any, observed: Any) -> float:
        """The score of plain arrays. Pairs with a missing value are left out; NaN if it is undefined."""
        forecast, observed = np.asarray(forecast, np.float64), np.asarray(observed, np.float64)
        if forecast.shape != observed.shape:
            raise InputError(
                f"Forecasts of shape {forecast.shape} do not match outcomes of {observed.shape}."
            )
        cases = Cases(forecast.ravel(), observed.ravel())
        if not (known := np.isfinite(cases.error)).all():
            cases = cases.take(known)
        return float(self.of(Totals(cases))[0]) if known.any() else np.nan

    def of(self, totals: Totals) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            values = self.formula(totals)
        return np.where(np.isfinite(values), values, np.nan)


def _uncertainty(mean: Totals) -> np.ndarray:
    return mean["observed"] * (1 - mean["observed"])


def _reliability(totals: Totals) -> np.ndarray:
    count, forecast, events = totals.by_probability
    return ((forecast - events) ** 2 / np.maximum(count, 1)).sum(axis=1) / totals.count


def _resolution(mean: Totals) -> np.ndarray:
    """With the terms within bins, so that the three parts give the Brier score whatever the bins.

    Stephenson, Coelho and Jolliffe (2008), doi:10.1175/2007WAF2006116.1.
    """
    return _uncertainty(mean) + _reliability(mean) - mean["squared_error"]


def _area(area: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Formula:
    def formula(totals: Totals) -> np.ndarray:
        exact = np.atleast_1d(area(*totals.cases.ranked[1:]))
        if len(totals.count) == 1:
            return exact
        coarse = area(*totals.by_rank)
        return np.clip(exact + (coarse - coarse[0]), 0, 1)

    return formula


def relative_value(protected: Any, saved: Any, base_rate: Any, cost_loss: Any) -> np.ndarray:
    """The share of a perfect forecast's saving (Richardson 2000, doi:10.1002/qj.49712656313).

    `protected` and `saved` are the shares of all cases that were protected, and protected from an event.
    """
    without_forecast = np.minimum(cost_loss, base_rate)
    expense = protected * cost_loss + base_rate - saved
    return (without_forecast - expense) / (without_forecast - base_rate * cost_loss)


def _value(mean: Totals) -> np.ndarray:
    return relative_value(mean["protected"], mean["saved"], mean["observed"], mean.cases.cost_loss)


def _variance(mean: Totals, side: str) -> np.ndarray:
    squares = mean[f"{side}_anomaly_squared"]
    variance = squares - mean[f"{side}_anomaly"] ** 2
    return np.where(variance > 1e-12 * squares, variance, np.nan)  # a constant leaves only rounding


def _correlation(mean: Totals) -> np.ndarray:
    covariance = mean["anomaly_product"] - mean["forecast_anomaly"] * mean["observed_anomaly"]
    return np.clip(covariance / np.sqrt(_variance(mean, "forecast") * _variance(mean, "observed")), -1, 1)


def _centred_rmse(mean: Totals) -> np.ndarray:
    return np.sqrt(np.maximum(mean["squared_error"] - mean["error"] ** 2, 0))


def _mean(term: str) -> Formula:
    return lambda mean: mean[term]


def _ratio(above: str, below: str) -> Formula:
    return lambda mean: mean[above] / mean[below]


def _shortfall(above: str, below: str) -> Formula:
    return lambda mean: 1 - mean[above] / mean[below]


def _csi(mean: Totals) -> np.ndarray:
    return mean["hit"] / (mean["warned"] + mean["observed"] - mean["hit"])


# These need only forecasts and outcomes.
SCORES: dict[str, Score] = {
    "brier": Score("Brier score", _mean("squared_error"), -1, "event"),
    "bss": Score("Brier skill", lambda mean: 1 - mean["squared_error"] / _uncertainty(mean), 1, "event"),
    "reliability": Score("Reliability", _reliability, -1, "event"),
    "resolution": Score("Resolution", _resolution, 1, "event"),
    "uncertainty": Score("Uncertainty", _uncertainty, 0, "event"),
    "log_loss": Score("Log loss", _mean("log_loss"), -1, "event"),
    "auc": Score("ROC area", _area(roc_area), 1, "event"),
    "pr_auc": Score("Precision–recall area", _area(precision_recall_area), 1, "event"),
    "pod": Score("Probability of detection", _ratio("hit", "observed"), 1, "event"),
    "far": Score("False alarm ratio", _shortfall("hit", "warned"), -1, "event"),
    "frequency_bias": Score("Frequency bias", _ratio("warned", "observed"), 0, "event"),
    "csi": Score("Critical success index", _csi, 1, "event"),
    "value": Score("Cost–loss value", _value, 1, "event"),
    "base_rate": Score("Base rate", _mean("observed"), 0, "event"),
    "bias": Score("Bias", _mean("error"), 0, "amount", in_unit=True),
    "mae": Score("MAE", _mean("absolute_error"), -1, "amount", in_unit=True),
    "mse": Score("MSE", _mean("squared_error"), -1, "amount"),
    "rmse": Score("RMSE", lambda mean: np.sqrt(mean["squared_error"]), -1, "amount", in_unit=True),
    "crmse": Score("Centred RMSE", _centred_rmse, -1, "amount", in_unit=True),
    "correlation": Score("Correlation", _correlation, 1, "amount"),
    "r2": Score("R²", lambda mean: 1 - mean["squared_error"] / _variance(mean, "observed"), 1, "amount"),
}
# And these a climatology or quantiles too, or describe one side alone.
ALL_SCORES: dict[str, Score] = SCORES | {
    "bss_monthly": Score("Brier skill, monthly", _shortfall("squared_error", "monthly_error"), 1, "event"),
    "bss_local": Score("Brier skill, local", _shortfall("squared_error", "local_error"), 1, "event"),
    "crps": Score("CRPS", _mean("crps"), -1, "amount", in_unit=True),
    "twcrps": Score("Threshold-weighted CRPS", _mean("tail_crps"), -1, "amount", in_unit=True),
    "coverage": Score("Coverage of the 5–95 % interval", _mean("covered"), 0, "amount"),
    "coverage_top": Score(
        "Coverage, top 5 % of forecasts", _ratio("covered_highest", "highest"), 0, "amount"
    ),
    "mean_forecast": Score("Mean forecast", _mean("forecast"), 0, "amount", in_unit=True),
    "mean_observed": Score("Mean observed", _mean("observed"), 0, "amount", in_unit=True),
}


def score_named(name: str, kind: str | None = None) -> Score:
    """One of `SCORES` by a name that a user gave, checked against the kind of target."""
    # A probability has a mean squared error, but an amount has no Brier score.
    known = [each for each, score in SCORES.items() if kind != "amount" or score.kind == kind]
    if name.lower() not in known:
        raise InputError(
            f"{name!r} is not a score{f' for an {kind}' if kind else ''}. {suggestion(name, known)}"
        )
    return SCORES[name.lower()]
