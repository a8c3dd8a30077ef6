"""Features from model output, for training and for live forecasts alike."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np

from ..errors import InputError
from ..fields import MissingFieldError
from ..grids import Grid, gaussian_smooth, shift
from .expressions import indicator
from .hours import Files, Hour
from .places import Places, covered, map_over
from .plan import Column, Plan, Summary
from .reductions import Layer, Reduction, Router
from .schedule import Output, Task, schedule
from .sources import Feed

_OVER_MEMBERS: dict[str, Any] = {
    "mean": np.nanmean,
    "median": np.nanmedian,
    "min": np.nanmin,
    "max": np.nanmax,
    "spread": np.nanstd,
}


@dataclass
class Extracted:
    time: datetime
    values: list[np.ndarray]
    """Each column, as float32 that others may share. For a counter it is the value that is counted."""
    inside: np.ndarray
    """Which places lie on the model's grid."""
    lost: list[str] = field(default_factory=list)
    """Why some column could not be made, if so."""
    absent: dict[str, list[str]] = field(default_factory=dict)
    """Members that were left out of some column, and why."""


class Extraction:
    """Reads each output once, hands it to every reduction that wants it, and keeps only what is still needed.

    `wanted` gives the columns for each time. The others are left missing.
    """

    def __init__(
        self, plan: Plan, places: Places, files: Files, wanted: Mapping[datetime, Sequence[Column]]
    ) -> None:
        settings = plan.sampling.places
        self.plan, self.places, self.files, self.wanted = plan, places, files, wanted
        self.router = Router(places, settings.sample, remaps=settings.grid is not None)
        self.whole = {column.summary for column in plan.columns if column.spatial}
        self.tasks = schedule(wanted, files.run_for)
        self.last_use = {task: time for time, tasks in self.tasks.items() for task in tasks.values()}
        self.waiting: dict[Output, list[Task]] = defaultdict(list)
        for task in self.last_use:
            for output in task.outputs:
                self.waiting[output].append(task)
        self.running: dict[Task, Reduction] = {}
        self.layers: dict[Task, tuple[Layer, Grid | None]] = {}
        self.failed: dict[Task, str] = {}
        self.constants: dict[Any, Any] = {}
        self._covered: dict[Grid, np.ndarray] = {}

    def __iter__(self) -> Iterator[Extracted]:
        for time, tasks in self.tasks.items():
            by_feed = defaultdict(list)
            for (_, _, feed), task in tasks.items():
                by_feed[feed].append(task)
            for own in by_feed.values():
                outputs = {output for task in own for output in task.outputs if output in self.waiting}
                for output in sorted(outputs, key=lambda each: (each.valid, each.run or each.valid)):
                    self._read(output)
                for task in own:
                    if reduction := self.running.pop(task, None):
                        self.layers[task] = reduction.finish(), reduction.grid
            extracted = self._gather(time)
            for task in tasks.values():
                if self.last_use[task] == time:
                    self.layers.pop(task, None)
            yield extracted

    def _read(self, output: Output) -> None:
        hour = Hour(output, self.files, self.places, self.constants)
        found = []
        for task in self.waiting.pop(output):
            if task in self.failed:
                continue
            try:
                hour.find(task.summary.stored)
                if task not in self.running:
                    self.running[task] = Reduction(task.summary, self.router, task.summary in self.whole)
                hour.expect(task.summary, self.running[task].points(hour.grid))
                found.append(task)
            except InputError as error:
                self._fail(task, error)
        hour.decode()
        for task in found:
            try:
                self.running[task].add(hour)
            except InputError as error:
                self._fail(task, error)

    def _fail(self, task: Task, error: InputError) -> None:
        made = task.summary.expression
        named = isinstance(error, MissingFieldError) and made.formula and made.formula.version
        self.failed[task] = f"{made.name} cannot be made. {error}" if named else str(error)
        self.running.pop(task, None)

    def _gather(self, time: datetime) -> Extracted:
        tasks, count = self.tasks[time], len(self.places)
        made: dict[str, np.ndarray] = {}
        alike: dict[Summary, list[tuple[Column, list[Layer]]]] = defaultdict(list)
        # Each member's own column may be empty, as long as enough of its fellows are there.
        families: dict[Any, dict[Feed | None, Task]] = defaultdict(dict)
        for column in self.wanted[time]:
            own = {
                feed: tasks[key]
                for feed in column.feeds
                if (key := (column.summary, column.shift, feed)) in tasks
            }
            if layers := [self.layers[task][0] for task in own.values() if task in self.layers]:
                alike[column.summary].append((column, layers))
            if not column.optional:
                families[column.summary, column.shift, column.statistic == "each" or column.feeds] |= own

        def make(columns: list[tuple[Column, list[Layer]]]) -> None:
            smoothed: dict[Any, np.ndarray] = {}
            for column, layers in columns:
                members = [_at_places(column, layer, smoothed) for layer in layers]
                made[column.name] = _over_members(members, column.statistic).astype(np.float32, copy=False)

        map_over(count, make, alike.values())
        missing = np.broadcast_to(np.float32(np.nan), count)
        result = Extracted(time, [made.get(name, missing) for name in self.plan.names], self._inside(time))
        for family in families.values():
            self._account(family, result)
        return result

    def _account(self, family: dict[Feed | None, Task], result: Extracted) -> None:
        reasons = {feed: self.failed[task] for feed, task in family.items() if task in self.failed}
        if len(family) - len(reasons) < self.plan.sampling.cases.least_members * len(family):
            result.lost = list(dict.fromkeys([*result.lost, *reasons.values()]))
            return
        for feed, reason in reasons.items():
            if feed and reason not in result.absent.setdefault(feed.name, []):
                result.absent[feed.name].append(reason)

    def _inside(self, time: datetime) -> np.ndarray:
        grids = {
            self.layers[task][1] for key, task in self.tasks[time].items() if key[2] and task in self.layers
        }
        inside = np.full(len(self.places), not grids)
        for grid in filter(None, grids):
            if grid not in self._covered:
                self._covered[grid] = covered(self.places, grid, self.plan.sampling.places)
            inside |= self._covered[grid]
        return inside


def _at_places(column: Column, layer: Layer, smoothed: dict[Any, np.ndarray]) -> np.ndarray:
    values = layer.values
    if column.smooth_km:
        assert layer.grid
        if (key := (layer, column.conversion, column.threshold, column.smooth_km)) not in smoothed:
            smoothed[key] = gaussian_smooth(_judged(values, column), layer.grid, column.smooth_km)
        values = smoothed[key]
    if column.offset != (0, 0):
        assert layer.grid
        values = shift(values, layer.grid, north=column.offset[0], east=column.offset[1])
    # Unless it is smoothed, a threshold is put to the site's own value, so a member says yes or no.
    return layer.to_places(values) if column.smooth_km else _judged(layer.to_places(values), column)


def _judged(values: np.ndarray, column: Column) -> np.ndarray:
    """In the column's unit, and put to its threshold if it has one."""
    if column.conversion != (1.0, 0.0):
        values = values * column.conversion[0] + column.conversion[1]
    return indicator(values, threshold=column.threshold) if column.threshold else values


def _over_members(values: list[np.ndarray], statistic: str) -> np.ndarray:
    if len(values) == 1 and statistic != "spread":
        return values[0]
    stacked = np.array(values, dtype=np.float64)
    if statistic == "mean" and not np.isnan(mean := stacked.mean(axis=0)).any():
        return mean
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return _OVER_MEMBERS[statistic](stacked, axis=0)
