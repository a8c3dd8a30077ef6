"""What boosting minimises: each loss and its derivatives in the raw forecast."""

from typing import Any, NamedTuple

import numpy as np

from .lanes import WIDTH, exp, keep_apart, load, log, spread, stage, step, store, to_float, where

LOSSES = "squared", "logistic", "gamma"
_SQUARED, _LOGISTIC, _GAMMA = range(len(LOSSES))
# Sums are scaled to at most this, which leaves int32 room for rounding.
_RANGE = 1.8e9
_ADDED_AT_ONCE = 2048


class Outcomes(NamedTuple):
    """float32 for each row, padded to whole lanes with rows of no weight."""

    loss: int
    y: np.ndarray
    weight: np.ndarray
    raw: np.ndarray
    spare: np.ndarray
    """Room for two numbers a training row, and WIDTH more."""


@step
def _sum(lanes: Any, spare: np.ndarray) -> float:
    store(spare, len(spare) - WIDTH, lanes)
    total = 0.0
    for lane in range(len(spare) - WIDTH, len(spare)):
        total += spare[lane]
    return total


@step
def _scale(total: float) -> np.float32:
    """A power of two, which keeps whole weights exact."""
    return np.float32(2.0 ** np.floor(np.log2(_RANGE / max(total, 1e-20))))


@stage
def take_slopes(outcomes: Outcomes, slopes: np.ndarray) -> tuple[float, float]:
    """Pack the first rows' two derivatives into one integer each, and give the unit of both.

    One addition then updates both sums, and exactly, so that one histogram can be taken from another.
    """
    keep_apart()
    loss, y, weight, raw, spare = outcomes
    size = len(slopes)
    pulls = bends = to_float(spread(0))
    for at in range(0, size, WIDTH):
        own, forecast, outcome = load(weight, at), load(raw, at), load(y, at)
        pull, bend = (forecast - outcome) * own, own
        if loss == _LOGISTIC:
            odds_against = exp(0.0 - forecast)
            chance = 1.0 / (1.0 + odds_against)
            pull, bend = (chance - outcome) * own, odds_against * chance * chance * own
        elif loss == _GAMMA:
            bend = outcome * exp(0.0 - forecast) * own
            pull = own - bend
        store(spare, at, pull)
        store(spare, size + at, bend)
        pulls, bends = pulls + where(pull > 0.0, pull, 0.0 - pull), bends + bend
    pull_scale, bend_scale = _scale(_sum(pulls, spare)), _scale(_sum(bends, spare))
    first, second = spare[:size], spare[size:]
    for row in range(size):
        upper = np.int32(np.rint(first[row] * pull_scale))
        slopes[row] = (np.int64(upper) << 32) + np.int32(np.rint(second[row] * bend_scale))
    return 1 / np.float64(pull_scale), 1 / np.float64(bend_scale)


@stage
def total_loss(outcomes: Outcomes, start: int) -> float:
    """Of the rows from `start` on, but for a constant."""
    keep_apart()
    loss, y, weight, raw, spare = outcomes
    total = 0.0
    for first in range(start, len(y), _ADDED_AT_ONCE):
        part = to_float(spread(0))
        for at in range(first, min(first + _ADDED_AT_ONCE, len(y)), WIDTH):
            forecast, outcome = load(raw, at), load(y, at)
            lost = (forecast - outcome) * (forecast - outcome)
            if loss == _LOGISTIC:
                lost = log(1.0 + exp(forecast)) - outcome * forecast
            elif loss == _GAMMA:
                lost = outcome * exp(0.0 - forecast) + forecast
            part = part + lost * load(weight, at)
        total += _sum(part, spare)
    return total
