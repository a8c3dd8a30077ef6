"""Hours in a row: the one ordered step that training and live forecasts share."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from ..recipe.sampling_inputs import HOUR
from ..recipe.thresholds import Threshold

_NEVER = np.float32(0), np.float32(np.inf), np.True_
"""The hours, age and unbrokenness of a place without history."""


@dataclass(frozen=True)
class Counter:
    threshold: Threshold
    longest_gap: timedelta
    warm_up: timedelta


@dataclass(frozen=True, eq=False)
class CounterState:
    """One counter at every place, as of `time`."""

    time: datetime
    hours: np.ndarray
    """The count at each place's last value."""
    age: np.ndarray
    """Hours since that value; infinite if there was none."""
    unbroken: np.ndarray
    """Whether the count reaches back to where history begins, so that the true one may be longer."""


def step(
    counter: Counter, state: CounterState | None, time: datetime, values: np.ndarray, every: timedelta = HOUR
) -> tuple[np.ndarray, np.ndarray, CounterState]:
    """The counts at `time`, where they are cold, and the new state. `every` is the series' usual step.

    Missing hours up to `longest_gap` are counted if the condition holds on both sides of them. After a
    longer gap, or with a state from the future, history begins anew. Repeating an hour changes nothing.
    """
    holds, present = counter.threshold.holds(values), ~np.isnan(values)
    counts, unbroken = holds * np.float32(every / HOUR), holds
    if state is None or state.time > time:
        state = CounterState(time, *(np.broadcast_to(each, values.shape) for each in _NEVER))
        age = state.age
    else:
        age = state.age + np.float32((time - state.time) / HOUR)
        linked = age <= (counter.longest_gap + every) / HOUR
        counts = np.where(holds & linked & (state.hours > 0), state.hours + age, counts)
        unbroken = holds & (state.unbroken | ~linked)
    after = CounterState(time, counts, np.zeros(values.shape, np.float32), unbroken)
    if not present.all():
        now, before = (counts, after.age, unbroken), (state.hours, age, state.unbroken)
        after = CounterState(
            time, *(np.where(present, new, old) for new, old in zip(now, before, strict=True))
        )
        counts[~present] = np.nan
    return counts, unbroken & (counts < counter.warm_up / HOUR), after
