"""The steps after extraction, which training and live forecasts take in order of time."""

from datetime import datetime

import numpy as np

from .counters import CounterState, step
from .plan import Plan


class Counting:
    """All the counters of a plan. `states` holds each one's state by its column's name."""

    def __init__(self, plan: Plan, states: dict[str, CounterState] | None = None) -> None:
        self.counters = {column.name: column.counter for column in plan.columns if column.counter}
        self.every, self.states = plan.step, dict(states or {})

    def advance(self, time: datetime, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the counted values (counters by places): the counts, and the places where any is cold."""
        counts, cold = np.empty_like(values), np.zeros(values.shape[1], dtype=bool)
        for row, (name, counter) in enumerate(self.counters.items()):
            counts[row], is_cold, self.states[name] = step(
                counter, self.states.get(name), time, values[row], self.every
            )
            cold |= is_cold
        return counts, cold


def within_domain(plan: Plan, values: np.ndarray) -> np.ndarray:
    """Where the domain's limits on features hold, from values whose first axis is the plan's columns."""
    inside = np.ones(values.shape[1:], dtype=bool)
    for name, limits in plan.sampling.domain.where.items():
        position = plan.names.index(name)
        for limit in limits:
            inside &= limit.holds(values[position], plan.columns[position].feature.unit)
    return inside
