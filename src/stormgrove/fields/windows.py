"""Making up a window of time from the sums, means or extremes that files hold."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .record import Record, Values, aggregate
from .times import spoken

Step = tuple[int, Record]
"""A record, and whether its window is added (1) or taken away (−1)."""

# NCEP rounds precipitation to an eighth of a millimetre, so two totals can differ by that for no cause.
_ROUNDING_MM = 0.13


class FieldWarning(UserWarning):
    """A file holds impossible values, which are read as missing."""


def find_route(
    start: np.datetime64,
    end: np.datetime64,
    touching: Callable[[np.datetime64], Iterable[Record]],
    *,
    subtract: bool,
) -> list[Step] | None:
    """The fewest windows that make up `start` to `end`. `touching` gives those bounded by a time."""
    routes: dict[np.datetime64, list[Step]] = {end: []}
    waiting = deque([end])
    while waiting and start not in routes:
        time = waiting.popleft()
        for record in touching(time):
            sign, beyond = (1, record.window_start) if record.valid_time == time else (-1, record.valid_time)
            if beyond is not None and beyond not in routes and (subtract or (sign > 0 and beyond >= start)):
                routes[beyond] = [*routes[time], (sign, record)]
                waiting.append(beyond)
    return routes.get(start)


def over_window(route: Sequence[Step], start: np.datetime64, end: np.datetime64) -> Record:
    """One record for the whole of a route."""
    last = route[0][1]
    if len(route) == 1:
        return last
    if last.statistic in ("max", "min"):
        load = partial(aggregate, [record for _, record in route], last.statistic)
    else:
        load = partial(_total, route, start, end)
    return replace(last, window_start=start, valid_time=end, load=load, parts=())


def _total(route: Sequence[Step], start: np.datetime64, end: np.datetime64) -> Values:
    last = route[0][1]

    def weighted(sign: int, record: Record) -> Record:
        weight = np.float32(sign * (record.window / (end - start) if last.statistic == "mean" else 1))  # type: ignore[operator]
        return record if weight == 1 else replace(record, load=partial(np.multiply, weight), parts=(record,))

    total = aggregate([weighted(*step) for step in route], "sum")
    if last.statistic == "sum" and last.units == "mm":
        if (fallen := total < -_ROUNDING_MM).any():
            warnings.warn(
                f"{last.path}: the running total of {last.name} falls by up to {-np.nanmin(total):.2f} mm "
                f"from {spoken(start)} to {spoken(end)}, at {fallen.sum():,} points, which are now missing.",
                FieldWarning,
                stacklevel=2,
            )
        total = np.where(fallen, np.float32(np.nan), np.maximum(total, 0))
    return total
