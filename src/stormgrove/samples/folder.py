"""A recipe's model output, found by its path templates."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..fields import Catalogue, FieldIndex, MissingFieldError, Record, load_catalogue, scan
from ..fields.times import TIMELESS
from ..tasks import Executor, file_stamp, fingerprint
from .cases import Case
from .expressions import Expression
from .plan import Plan
from .registry import COLUMNS
from .schedule import Output, Reads
from .sources import Feed, find_files

Stamped = Mapping[str, Mapping[Path, Any]]
"""For each path of the recipe, its files and what changes whenever each does."""


def look_up(index: FieldIndex, output: Output, field: Expression) -> Any:
    """A field's record, or the model's levels."""
    assert output.feed
    which = {"run": output.run, "member": output.feed.member.number}
    if field.name == COLUMNS:
        return index.columns(output.valid, **which)  # type: ignore[arg-type]
    window = output.window_of(field)
    if field.statistic in ("max", "min"):
        # A stored extreme serves as it is if it covers one step, or no time at all at the start of a run.
        try:
            record = index.get(field.name, output.valid, **which)  # type: ignore[arg-type]
        except InputError:
            record = None
        if record and record.window in (np.timedelta64(window), np.timedelta64(0, "s")):
            return record
    return index.find(field.name, output.valid, window=window, **which)


def names_to_scan(plan: Plan) -> set[str] | None:
    names = {field.name for column in plan.columns for field in column.summary.stored}
    return None if COLUMNS in names else names


def _stamp(path: Path) -> Any:
    if path.is_dir():  # a Zarr store, whose chunks can change while it does not
        return fingerprint([file_stamp(each) for each in sorted(path.rglob("*")) if each.is_file()])
    return file_stamp(path)


def _outputs_of(plan: Plan, case: Case) -> list[Output]:
    reads = Reads(plan.columns).at(case.times), Reads(plan.counters).at(case.steps)
    return [output for both in reads for outputs in both for output in outputs]


def _period(outputs: Iterable[Output], case: Case) -> tuple[datetime, datetime]:
    times = [output.valid for output in outputs] or [case.start]
    return min(times), max(times)


@dataclass(frozen=True)
class _Contents:
    """The times that a file spans, or None if it may serve any; and its fields that never change."""

    span: tuple[datetime, datetime] | None = None
    static: frozenset[str] = frozenset()

    @classmethod
    def of(cls, plan: Plan, path: Path) -> "_Contents":
        catalogue = load_catalogue(plan.sampling.fields)
        try:
            records = scan(path, catalogue=catalogue, names=names_to_scan(plan))
        except InputError:
            return cls()
        changing = changing_records(records, catalogue)
        times = [each.valid_time.astype(datetime) for each in changing]
        static = frozenset({each.name for each in records} - {each.name for each in changing})
        return cls((min(times), max(times)) if times else None, static)


def changing_records(records: list[Record], catalogue: Catalogue) -> list[Record]:
    """Without terrain and the like, whose times mean nothing."""
    names = {each.name for each in records}
    static = {name for name in names if (entry := catalogue.get(name)) and entry.definition.static}
    return [each for each in records if each.name not in static and each.valid_time != TIMELESS]


def shared_files(plan: Plan, data: Path, cases: list[Case], executor: Executor) -> list[Stamped]:
    """For each case, its own part of the paths that many share, such as `hrrr/*.grib2`.

    Otherwise each case would open all those files, and be built again whenever one is added.
    """
    patterns = [
        {
            pattern
            for feed in plan.feeds
            for pattern in feed.patterns(feed.run_for(case.start), case.start, case.name, case.start)
        }
        for case in cases
    ]
    uses = Counter(pattern for own in patterns for pattern in own)
    found = find_files(data, (pattern for pattern, count in uses.items() if count > 2))
    stamps = {path: _stamp(path) for paths in found.values() for path in paths}
    crowded = sorted({path for paths in found.values() if len(paths) > 1 for path in paths})
    read = executor.map(partial(_Contents.of, plan), crowded, "Listing model output") if crowded else []
    contents = dict(zip(crowded, read, strict=True))
    spans = {path: each.span for path, each in contents.items()}
    for paths in found.values():
        # One file of each static field serves all cases.
        holders = {name: path for path in paths[::-1] for name in contents.get(path, _Contents()).static}
        spans |= dict.fromkeys(holders.values())
    dated = {pattern: [(path, spans.get(path)) for path in paths] for pattern, paths in found.items()}

    def own_part(case: Case, pattern: str) -> dict[Path, Any]:
        paths = found[pattern]
        if len(paths) > 1:
            first, last = _period(_outputs_of(plan, case), case)
            own = [
                path for path, span in dated[pattern] if not span or (span[0] <= last and span[1] >= first)
            ]
            paths = own or paths[:1]
        return {path: stamps[path] for path in paths}

    return [
        {pattern: own_part(case, pattern) for pattern in sorted(own & found.keys())}
        for case, own in zip(cases, patterns, strict=True)
    ]


class CaseFiles:
    """The files of one case. Each is scanned once, and only when it is needed."""

    def __init__(self, plan: Plan, data: Path, case: Case, shared: Stamped | None = None) -> None:
        self.data, self._shared = data, shared or {}
        self.catalogue = load_catalogue(plan.sampling.fields)
        self._names = names_to_scan(plan)
        self.patterns = {output: output.patterns(case) for output in _outputs_of(plan, case)}
        self._period = _period(self.patterns, case)
        others = (each for own in self.patterns.values() for each in own if each not in self._shared)
        self.matches = find_files(data, others) | {each: list(own) for each, own in self._shared.items()}
        self._records: dict[Path, list[Record] | InputError] = {}
        self._indexes: dict[tuple[Output, ...], FieldIndex] = {}
        self._by_paths: dict[tuple[Path, ...], FieldIndex] = {}

    @property
    def paths(self) -> list[Path]:
        return sorted({path for found in self.matches.values() for path in found})

    @property
    def stamps(self) -> dict[str, Any]:
        """What changes whenever any of its files does."""
        return {
            pattern: [*self._shared[pattern].values()] if pattern in self._shared else [*map(_stamp, paths)]
            for pattern, paths in self.matches.items()
        }

    def run_for(self, feed: Feed, time: datetime) -> datetime | None:
        return feed.run_for(time)

    def find(self, output: Output, field: Expression) -> Any:
        try:
            return self._find_in((output,), field)
        except InputError:
            if not (earlier := output.earlier(field)):
                raise
            return self._find_in((output, *earlier), field)

    def _paths_of(self, outputs: tuple[Output, ...]) -> tuple[Path, ...]:
        patterns = dict.fromkeys(pattern for output in outputs for pattern in self.patterns[output])
        return tuple(dict.fromkeys(path for pattern in patterns for path in self.matches[pattern]))

    def _index(self, outputs: tuple[Output, ...]) -> FieldIndex:
        if outputs not in self._indexes:
            if (paths := self._paths_of(outputs)) not in self._by_paths:
                scanned = (own for own in map(self._scan, paths) if isinstance(own, list))
                records = [record for own in scanned for record in own]
                self._by_paths[paths] = FieldIndex(records, catalogue=self.catalogue)
            self._indexes[outputs] = self._by_paths[paths]
        return self._indexes[outputs]

    def _find_in(self, outputs: tuple[Output, ...], field: Expression) -> Any:
        index = self._index(outputs)
        try:
            return look_up(index, outputs[0], field)
        except MissingFieldError as error:
            paths, patterns = self._paths_of(outputs), self.patterns[outputs[0]]
            for own in map(self._scan, paths):
                if isinstance(own, InputError):
                    raise own from None
            absent = [f"{self.data / each} is missing." for each in patterns if not self.matches[each]]
            if len(absent) == len(patterns):
                raise InputError(absent[0]) from None
            said = str(error) if index.records else f"{', '.join(map(str, paths[:3]))} holds no {field.name}."
            raise MissingFieldError(" ".join([*absent[:1], said])) from None

    def _scan(self, path: Path) -> list[Record] | InputError:
        if path not in self._records:
            try:
                read = partial(scan, path, catalogue=self.catalogue, names=self._names)
                # A file of terrain bears some time of its own.
                self._records[path] = read(period=self._period) or read()
            except InputError as error:
                self._records[path] = error
        return self._records[path]
