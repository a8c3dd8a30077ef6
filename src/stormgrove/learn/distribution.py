"""The uncertainty of an amount: quantiles that do not cross, and tails that pass every training value."""

from dataclasses import dataclass

import numpy as np

from .components import Component

QUANTILES = {f"q{percent:02d}": percent / 100 for percent in range(5, 100, 5)}
LEVELS = np.array([0.005, 0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99, 0.995])
ROWS_FOR_A_KNOT = 300
# Shares of the forecasts between which errors are pooled; narrower at the top, where the damage is.
_BANDS = np.array([0, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.96, 0.99, 1])
_CHUNK = 65_536


@dataclass(frozen=True, eq=False)
class Distribution:
    """The amount is the forecast plus a spread times an error whose shape varies with the forecast.

    Quantiles are linear between `levels`, and the tails beyond them are exponential.
    """

    knots: np.ndarray
    """Ascending forecasts. Shapes are interpolated between them and held beyond them."""
    levels: np.ndarray
    errors: np.ndarray
    """Knots by levels: quantiles of the held-out error, in spreads."""
    spread: Component | None = None
    """Without one the spread is 1."""
    floor: float | None = None
    """The least possible amount. All probability below it lies on it."""

    def _table(self, forecast: np.ndarray, X: np.ndarray) -> np.ndarray:
        shape = np.column_stack([np.interp(forecast, self.knots, column) for column in self.errors.T])
        return forecast[:, None] + (shape * self.spread.output(X)[:, None] if self.spread else shape)

    def _tail_scales(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance over which each tail falls by a factor e, from its three outer levels."""
        lower = (table[:, 2] - table[:, 0]) / np.log(self.levels[2] / self.levels[0])
        upper = (table[:, -1] - table[:, -3]) / np.log((1 - self.levels[-3]) / (1 - self.levels[-1]))
        return np.maximum(lower, 1e-12), np.maximum(upper, 1e-12)

    def quantiles(self, forecast: np.ndarray, X: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Rows by levels, for levels strictly between 0 and 1."""
        position = np.interp(levels, self.levels, np.arange(len(self.levels)))
        below = np.minimum(position.astype(np.intp), len(self.levels) - 2)
        under = np.log(np.minimum(levels / self.levels[0], 1))
        over = -np.log(np.minimum((1 - levels) / (1 - self.levels[-1]), 1))
        result = np.empty((len(forecast), len(levels)))
        for start in range(0, len(forecast), _CHUNK):
            rows = slice(start, start + _CHUNK)
            table = self._table(forecast[rows], X[rows])
            lower, upper = self._tail_scales(table)
            inside = table[:, below] + (position - below) * (table[:, below + 1] - table[:, below])
            result[rows] = inside + lower[:, None] * under + upper[:, None] * over
        return result if self.floor is None else np.maximum(result, self.floor)

    def below(self, forecast: np.ndarray, X: np.ndarray, limit: float, *, or_equal: bool) -> np.ndarray:
        """The probability of an amount below `limit`."""
        if self.floor is not None and (limit < self.floor or (limit == self.floor and not or_equal)):
            return np.where(np.isnan(forecast), np.nan, 0.0)
        result = np.empty(len(forecast))
        for start in range(0, len(forecast), _CHUNK):
            rows = slice(start, start + _CHUNK)
            table = self._table(forecast[rows], X[rows])
            lower, upper = self._tail_scales(table)
            passed = (table <= limit if or_equal else table < limit).sum(axis=1)
            step = np.clip(passed - 1, 0, len(self.levels) - 2)
            low, high = (table[np.arange(len(table)), step + side] for side in (0, 1))
            within = np.clip((limit - low) / np.maximum(high - low, 1e-12), 0, 1)
            inside = self.levels[step] + within * np.diff(self.levels)[step]
            under = self.levels[0] * np.exp(np.minimum(limit - table[:, 0], 0) / lower)
            over = 1 - (1 - self.levels[-1]) * np.exp(np.minimum(table[:, -1] - limit, 0) / upper)
            result[rows] = np.select([passed == 0, passed == len(self.levels)], [under, over], inside)
        return result


def rests_on(observed: np.ndarray, floor: float | None) -> bool:
    """Whether the floor itself is a common outcome, as no rain is."""
    return floor is not None and bool(np.mean(observed <= floor) > 0.05)


def _continued_below(forecast: np.ndarray, observed: np.ndarray, knot: float, usual: float) -> np.ndarray:
    """Errors at one knot, with the outcomes on the floor spread evenly below it.

    Quantiles then cross the floor at the right probability, between knots too. The floor is 0 here.
    """
    ratio = np.clip((knot + 1e-9) / (forecast + 1e-9), 0.5, 2)
    wet = (observed * ratio)[observed > 0]
    spacing = 2 * np.median(wet) / len(wet) if len(wet) else usual
    return np.append(wet, -spacing * np.arange(1, len(observed) - len(wet) + 1)) - knot


def fit_distribution(
    forecast: np.ndarray,
    observed: np.ndarray,
    *,
    floor: float | None = None,
    spread: Component | None = None,
    spreads: np.ndarray | None = None,
) -> Distribution:
    """From held-out forecasts, and the held-out `spreads` of the component `spread` if there is one."""
    order = np.argsort(forecast, kind="stable")
    errors = ((observed - forecast) / (1.0 if spreads is None else spreads))[order]
    edges = [0]
    for edge in np.round(_BANDS[1:-1] * len(order)).astype(int):
        # Equal forecasts stay together, so that the knots ascend.
        edge = np.searchsorted(forecast[order], forecast[order[min(edge, len(order) - 1)]])
        if min(edge - edges[-1], len(order) - edge) >= ROWS_FOR_A_KNOT:
            edges.append(int(edge))
    knots = np.array([np.median(band) for band in np.split(forecast[order], edges[1:])])
    bands = np.split(errors, edges[1:])
    if floor is not None and spreads is None and rests_on(observed, floor):
        above = np.split(np.column_stack([forecast, observed])[order] - floor, edges[1:])
        usual = float(np.mean(observed - floor))
        bands = [
            _continued_below(band[:, 0], band[:, 1], knot - floor, usual)
            for band, knot in zip(above, knots, strict=True)
        ]
    # The Weibull positions give intervals their stated coverage on new rows, however few are pooled.
    shapes = np.array([np.quantile(band, LEVELS, method="weibull") for band in bands])
    return Distribution(knots, LEVELS, shapes, spread, floor)
