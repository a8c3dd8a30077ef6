"""The numbers behind the diagrams."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .cases import Cases, bin_index, lowered
from .contest import Contest
from .groups import Groups, even_edges, round_width
from .scores import relative_value
from .totals import Totals

# Finer towards 0 and 1, where the forecasts of rare and of common events lie.
_HALF = np.concatenate([np.geomspace(1e-5, 0.02, 50), np.arange(0.025, 0.5, 0.005)])
THRESHOLDS = np.unique(np.round([0, *_HALF, 0.5, *(1 - _HALF), 1, 2], 7))


@dataclass(frozen=True)
class Detection:
    """What follows from warning at each of some probabilities and above."""

    thresholds: np.ndarray
    pod: np.ndarray
    pofd: np.ndarray
    success_ratio: np.ndarray


@dataclass(frozen=True)
class Reliability:
    """For each bin of probability; NaN where it is empty."""

    edges: np.ndarray
    count: np.ndarray
    forecast: np.ndarray
    observed: np.ndarray
    low: np.ndarray | None = None
    high: np.ndarray | None = None


def _warnings(cases: Cases, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hits and false alarms."""
    happened = cases.observed > 0.5
    events, others = np.sort(cases.forecast[happened]), np.sort(cases.forecast[~happened])
    limits = lowered(thresholds)
    return len(events) - np.searchsorted(events, limits), len(others) - np.searchsorted(others, limits)


def detection(cases: Cases, thresholds: np.ndarray = THRESHOLDS) -> Detection:
    hits, false_alarms = _warnings(cases, thresholds)
    events = cases.observed.sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        pofd = false_alarms / (len(cases.observed) - events)
        return Detection(thresholds, hits / events, pofd, hits / (hits + false_alarms))


def value_curve(cases: Cases, cost_loss: np.ndarray) -> np.ndarray:
    """The value to users who protect when the probability reaches their ratio of cost to loss."""
    hits, false_alarms = _warnings(cases, cost_loss)
    count = len(cases.observed)
    with np.errstate(divide="ignore", invalid="ignore"):
        return relative_value((hits + false_alarms) / count, hits / count, cases.observed.mean(), cost_loss)


def reliability(cases: Cases) -> Reliability:
    count, forecast, events = (each[0] for each in Totals(cases).by_probability)
    filled = np.where(count > 0, count, np.nan)
    return Reliability(np.array(cases.options.levels), count, forecast / filled, events / filled)


def reliability_with_intervals(contest: Contest) -> Reliability:
    curve = reliability(contest.main)
    labels = [str(at) for at in range(len(curve.count))]
    bins = Groups("probability", labels, bin_index(contest.main.forecast, curve.edges))
    found = contest.against([]).assess_by(bins, ["base_rate"])
    low, high = (
        np.array(
            [found[at]["scores"]["base_rate"][end] if at in found else None for at in labels], dtype=float
        )
        for end in ("low", "high")
    )
    return Reliability(curve.edges, curve.count, curve.forecast, curve.observed, low, high)


def _mean_of_known(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.ma.masked_invalid(np.array(arrays)).mean(axis=0).filled(np.nan)


def mean_detection(curves: Sequence[Detection]) -> Detection:
    """The mean at each threshold, in which every curve counts alike."""
    means = (
        _mean_of_known([getattr(each, name) for each in curves]) for name in ("pod", "pofd", "success_ratio")
    )
    return Detection(curves[0].thresholds, *means)


def mean_reliability(curves: Sequence[Reliability]) -> Reliability:
    means = (_mean_of_known([getattr(each, name) for each in curves]) for name in ("forecast", "observed"))
    return Reliability(curves[0].edges, np.sum([each.count for each in curves], axis=0), *means)


def common_edges(*arrays: np.ndarray, bins: int = 70) -> np.ndarray:
    """Round bin edges for several arrays. A stray extreme does not stretch them by more than half."""
    lows, highs = [], []
    for values in arrays:
        least, low, high, most = np.nanquantile(values, [0, 0.001, 0.999, 1])
        reach = (high - low) / 2 or np.inf
        lows.append(max(least, low - reach))
        highs.append(min(most, high + reach))
    return even_edges(min(lows), max(highs), round_width(max(highs) - min(lows), bins))


def density(cases: Cases, edges: np.ndarray) -> np.ndarray:
    """Counts by forecast (rows) and observation (columns). The outer bins take what lies beyond them."""
    size = len(edges) - 1
    cells = bin_index(cases.forecast, edges) * size + bin_index(cases.observed, edges)
    return np.bincount(cells, minlength=size**2).reshape(size, size)


def spread_by_bin(forecast: np.ndarray, values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Rows: the count of forecasts in each bin, then the mean and 10th and 90th percentile of `values`."""
    bins, spread = bin_index(forecast, edges), np.full((4, len(edges) - 1), np.nan)
    spread[0] = np.bincount(bins, minlength=len(edges) - 1)
    for at in range(len(edges) - 1):
        if len(inside := values[(bins == at) & np.isfinite(values)]):
            spread[1:, at] = inside.mean(), *np.quantile(inside, [0.1, 0.9])
    return spread
