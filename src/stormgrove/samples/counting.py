"""The steps after extraction, which training and live forecasts take in order of time."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from .counters import CounterState, step
from .places import map_over
from .plan import Plan


class Counting:
    """All the counters of a plan. `states` holds each one's state by its column's name."""

    def __init__(self, plan: Plan, states: dict[str, CounterState] | None = None) -> None:
        self.plan, self.states = plan, states or {}

    def advance(self, time: datetime, values: Sequence[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
        """From each counter's counted values: its counts; and the places where any is cold."""

        def count(row: int) -> tuple[np.ndarray, np.ndarray, CounterState]:
            column = self.plan.counters[row]
            assert column.counter
            return step(column.counter, self.states.get(column.name), time, values[row], self.plan.step)

        counts, cold, states = zip(*map_over(len(values[0]), count, range(len(values))), strict=True)
        self.states = {column.name: state for column, state in zip(self.plan.counters, states, strict=True)}
        return list(counts), np.any(cold, axis=0)


def within_domain(plan: Plan, values: Sequence[np.ndarray]) -> np.ndarray:
    """Where the domain's limits on features hold, from the values of each of the plan's columns."""
    inside = np.ones(values[0].shape, dtype=bool)
    for name, limits in plan.sampling.domain.where.items():
        position = plan.names.index(name)
        for limit in limits:
            inside &= limit.holds(values[position], plan.columns[position].feature.unit)
    return inside
