"""Which outputs of which runs each row reads."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from ..recipe.sampling_inputs import HOUR
from .cases import Case
from .expressions import Expression
from .plan import Column, Summary
from .sources import Feed

RunChoice = Callable[[Feed, datetime], datetime | None]


class Output(NamedTuple):
    """One valid time of one member's run. Features of the clock and of position have no member."""

    feed: Feed | None
    run: datetime | None
    valid: datetime

    def patterns(self, case: Case) -> list[str]:
        return self.feed.patterns(self.run, self.valid, case.name, case.start) if self.feed else []

    def window_of(self, field: Expression) -> timedelta | None:
        return (field.window or self.feed.source.step) if self.feed and field.statistic else None

    def earlier(self, field: Expression) -> list["Output"]:
        """The outputs from which the window of an accumulation or a mean may have to be made up."""
        if not (self.feed and (window := self.window_of(field)) and field.statistic in ("sum", "mean")):
            return []
        step = self.feed.source.step
        times = (self.valid - step * back for back in range(1, window // step + 1))
        return [self._replace(valid=time) for time in times if self.run is None or time > self.run]


@dataclass(frozen=True, eq=False)
class Task:
    """One summary of one member's hours."""

    summary: Summary
    outputs: tuple[Output, ...]


Tasks = dict[tuple[Summary, timedelta, Feed | None], Task]


class _Span(NamedTuple):
    """All that decides which outputs a row reads. Hundreds of columns have only a few."""

    window: tuple[timedelta, timedelta] | None
    adding: str | None
    """"total" or "sum", if the window is taken so."""
    shift: timedelta
    feed: Feed | None

    @classmethod
    def of(cls, summary: Summary, shift: timedelta, feed: Feed | None) -> "_Span":
        return cls(summary.window, summary.over if summary.over in ("total", "sum") else None, shift, feed)

    def outputs(self, time: datetime, run_for: RunChoice) -> tuple[Output, ...]:
        """None if the member's run ends too soon."""
        feed, count = self.feed, 1
        step = feed.source.step if feed else HOUR
        if self.window and self.adding != "total":
            count = -((self.window[0] - self.window[1]) // step)
        last = time + self.shift + (self.window[1] if self.window else timedelta(0))
        own = run_for(feed, time) if feed else None
        outputs = []
        for valid in (last - step * back for back in reversed(range(count))):
            # A run has nothing from before its own start, so such hours come from the run of their own time.
            run = run_for(feed, valid) if feed and own and valid <= own and valid < time else own
            if not feed or feed.reaches(run, valid):
                outputs.append(Output(feed, run, valid))
        # Part of a window still has a mean or an extreme, but its sum would be too small.
        return () if self.adding and len(outputs) < count else tuple(outputs)


def schedule(
    wanted: Mapping[datetime, Sequence[Column]], run_for: RunChoice = Feed.run_for
) -> dict[datetime, Tasks]:
    """The tasks of each time, in order, by summary, shift and member. Times that read alike share a task."""
    known: dict[tuple[Output, ...], dict[Summary, Task]] = {}
    result: dict[datetime, Tasks] = {}
    for time in sorted(wanted):
        result[time], spans = {}, {}
        for key in dict.fromkeys(
            (each.summary, each.shift, feed) for each in wanted[time] for feed in each.feeds
        ):
            if (span := _Span.of(*key)) not in spans:
                outputs = span.outputs(time, run_for)
                spans[span] = outputs, known.setdefault(outputs, {})
            outputs, tasks = spans[span]
            if outputs:
                result[time][key] = tasks.setdefault(key[0], Task(key[0], outputs))
    return result


FieldsByOutput = dict[Output, set[str]]


def fields_by_output(tasks: Mapping[datetime, Tasks]) -> tuple[FieldsByOutput, FieldsByOutput]:
    """The fields that must be read from each output, and those that may have to be."""
    unique = dict.fromkeys(task for own in tasks.values() for task in own.values())
    return _tally((task.outputs, task.summary.stored) for task in unique)


def _tally(
    reads: Iterable[tuple[Iterable[Output], Collection[Expression]]],
) -> tuple[FieldsByOutput, FieldsByOutput]:
    needed: FieldsByOutput = {}
    possible: FieldsByOutput = {}
    for outputs, fields in reads:
        names, windowed = (
            {field.name for field in fields},
            [each for each in fields if each.statistic in ("sum", "mean")],
        )
        for output in outputs if fields else ():
            needed.setdefault(output, set()).update(names)
            for field in windowed:
                for earlier in output.earlier(field):
                    possible.setdefault(earlier, set()).add(field.name)
    return needed, possible


class Reads:
    """What some columns read at any time. It is far quicker than `schedule`, for listing a whole season."""

    def __init__(self, columns: Iterable[Column]) -> None:
        self._fields: dict[_Span, set[Expression]] = {}
        for summary, shift, feed in {
            (each.summary, each.shift, feed): None for each in columns for feed in each.feeds if feed
        }:
            self._fields.setdefault(_Span.of(summary, shift, feed), set()).update(summary.stored)

    def at(self, times: Iterable[datetime]) -> tuple[FieldsByOutput, FieldsByOutput]:
        """As `fields_by_output`."""
        return _tally(
            (span.outputs(time, Feed.run_for), own) for time in times for span, own in self._fields.items()
        )

    def outputs(self, time: datetime) -> set[Output]:
        return {output for span in self._fields for output in span.outputs(time, Feed.run_for)}
