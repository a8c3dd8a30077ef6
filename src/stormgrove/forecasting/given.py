"""The files given to a forecast: which times they allow, and which run each time reads."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..fields import FieldIndex, Record, load_catalogue, scan
from ..grids import Grid
from ..samples.expressions import Expression
from ..samples.folder import changing_records, look_up, names_to_scan
from ..samples.plan import Plan
from ..samples.schedule import Output, schedule
from ..samples.sources import Feed, feeds_of
from .members import GivenPaths, files_by_member

_NOW = timedelta(0)


class GivenFiles:
    def __init__(self, plan: Plan, paths: GivenPaths) -> None:
        self.plan, self.feeds = plan, plan.feeds
        self.catalogue = load_catalogue(plan.sampling.fields)
        everyone = feeds_of(plan.sampling)
        files, self.strays = files_by_member(paths, everyone)
        by_name = {feed.name: tuple(own) for feed, own in files.items()}
        indexes: dict[tuple[Path, ...], FieldIndex] = {}
        self._indexes: dict[Feed, FieldIndex] = {}
        self._runs: dict[Feed, dict[datetime, set[datetime]]] = {}
        for feed in self.feeds:
            if (own := by_name[feed.name]) not in indexes:
                records = scan(own, catalogue=self.catalogue, names=names_to_scan(plan))
                indexes[own] = FieldIndex(records, catalogue=self.catalogue)
            self._indexes[feed] = indexes[own]
            self._runs[feed] = self._runs_by_time(indexes[own].records)
        self.valid_times = sorted({time for runs in self._runs.values() for time in runs})
        if not self.valid_times:
            raise InputError(self._nothing_usable())
        ends = {
            each.shift + (each.summary.window or (_NOW, _NOW))[1]
            for each in plan.columns
            if each.summary.stored
        }
        self._anchor = max(ends, default=_NOW)
        self._delays: dict[datetime, timedelta] = {}

    def _runs_by_time(self, records: list[Record]) -> dict[datetime, set[datetime]]:
        runs = defaultdict(set)
        for valid, run in {
            (each.valid_time, each.run_time) for each in changing_records(records, self.catalogue)
        }:
            runs[valid.astype(datetime)].add(run.astype(datetime))
        return dict(runs)

    def _nothing_usable(self) -> str:
        if self.strays:
            paths = ", ".join(dict.fromkeys(feed.source.path[0] for feed in self.feeds))
            return f"{self.strays[0]} is no member's file. Name the files as the recipe does: {paths}"
        fields = sorted(names_to_scan(self.plan) or ["WRF's model levels"])
        return f"The files hold none of the fields that the model needs: {', '.join(fields)}."

    @property
    def grid(self) -> Grid:
        """That of the first member that is there."""
        return next(index.records[-1].grid for index in self._indexes.values() if index.records)

    def times(self, also: Iterable[str] = ()) -> list[datetime]:
        """The times whose windows, leads and lags lie within the span of the files.

        Optional columns do not count, but for those named in `also`.
        """
        hours, first, last = self.plan.sampling.cases.hours, self.valid_times[0], self.valid_times[-1]
        possible = [time - self._anchor for time in self.valid_times]
        possible = [time for time in possible if not hours or (time.hour in hours and not time.minute)]
        if not possible:
            ends = ", ".join(f"{(hour + self._anchor // timedelta(hours=1)) % 24:02}" for hour in hours)
            raise InputError(
                f"The model needs output valid at {ends} UTC, and the files run from {first} to {last}."
            )
        names = set(also)
        needed = [column for column in self.plan.columns if not column.optional or column.name in names]
        spanned = [
            time
            for time, tasks in schedule(dict.fromkeys(possible, needed), self.run_for).items()
            if all(
                first <= output.valid <= last
                and not (output.valid == output.run and any(field.statistic for field in task.summary.stored))
                for task in tasks.values()
                for output in task.outputs
                if output.feed
            )
        ]
        # With none, the last is tried so that the refusal names what is absent.
        return spanned or possible[-1:]

    def run_for(self, feed: Feed, time: datetime) -> datetime | None:
        """The run that training would have read if it is there, and otherwise the newest."""
        if (trained := feed.run_for(time)) is None:
            return None
        if time not in self._delays:
            offers = {
                run - usual
                for each in self.feeds
                if each.member.lag == min(other.member.lag for other in self.feeds)
                and (usual := each.run_for(time))
                for run in self._runs[each].get(time + self._anchor, ())
            }
            # All members move together, so that a lagged run never stands in for a missing one.
            self._delays[time] = _NOW if _NOW in offers else max(offers, default=_NOW)
        return trained + self._delays[time]

    def run_of(self, time: datetime) -> datetime:
        """The newest run behind the forecast for a time."""
        runs = [self.run_for(feed, time) or self._newest(feed, time + self._anchor) for feed in self.feeds]
        return max(filter(None, runs), default=time)

    def _newest(self, feed: Feed, valid: datetime) -> datetime | None:
        return max(self._runs[feed].get(valid, ()), default=None)

    def find(self, output: Output, field: Expression) -> Any:
        assert output.feed
        if not self._runs[output.feed]:
            raise InputError(f"No file of the member {output.feed.name!r} was given.")
        if output.run is None:
            output = output._replace(run=self._newest(output.feed, output.valid))
        assert output.feed
        return look_up(self._indexes[output.feed], output, field)
