"""A recipe's model output, found by its path templates."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..fields import FieldIndex, MissingFieldError, Record, load_catalogue, scan
from .cases import Case
from .expressions import Expression
from .plan import Plan
from .registry import COLUMNS
from .schedule import Output
from .sources import Feed, matching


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


class CaseFiles:
    """The files of one case. Each is scanned once, and only when it is needed."""

    def __init__(self, plan: Plan, data: Path, case: Case, outputs: Iterable[Output]) -> None:
        self.data, self.case = data, case
        self.catalogue = load_catalogue(plan.sampling.fields)
        self._names = names_to_scan(plan)
        self.patterns = {output: self.patterns_of(output) for output in outputs}
        times = [output.valid for output in self.patterns] or [case.start]
        self._period = min(times), max(times)
        unique = dict.fromkeys(pattern for own in self.patterns.values() for pattern in own)
        self.matches = {pattern: matching(data, pattern) for pattern in unique}
        self._records: dict[Path, list[Record] | InputError] = {}
        self._indexes: dict[tuple[Path, ...], FieldIndex] = {}

    def patterns_of(self, output: Output) -> list[str]:
        assert output.feed
        return output.feed.patterns(output.run, output.valid, self.case.name, self.case.start)

    @property
    def paths(self) -> list[Path]:
        return sorted({path for found in self.matches.values() for path in found})

    def run_for(self, feed: Feed, time: datetime) -> datetime | None:
        return feed.run_for(time)

    def find(self, output: Output, field: Expression) -> Any:
        try:
            return self._find_in([output], field)
        except InputError:
            if not (earlier := output.earlier(field)):
                raise
            return self._find_in([output, *earlier], field)

    def _find_in(self, outputs: list[Output], field: Expression) -> Any:
        patterns = dict.fromkeys(pattern for output in outputs for pattern in self.patterns[output])
        paths = tuple(dict.fromkeys(path for pattern in patterns for path in self.matches[pattern]))
        if paths not in self._indexes:
            records = [
                record for path in paths if isinstance(own := self._scan(path), list) for record in own
            ]
            self._indexes[paths] = FieldIndex(records, catalogue=self.catalogue) if records else None  # type: ignore[assignment]
        try:
            if (index := self._indexes[paths]) is None:
                raise MissingFieldError(f"{', '.join(map(str, paths[:3]))} holds no {field.name}.")
            return look_up(index, outputs[0], field)
        except MissingFieldError:
            if broken := next(
                (own for path in paths if isinstance(own := self._records[path], InputError)), None
            ):
                raise broken from None
            if absent := [pattern for pattern in self.patterns[outputs[0]] if not self.matches[pattern]]:
                raise InputError(f"{self.data / absent[0]} is missing.") from None
            raise

    def _scan(self, path: Path) -> list[Record] | InputError:
        if path not in self._records:
            try:
                read = partial(scan, path, catalogue=self.catalogue, names=self._names)
                # A file of terrain bears some time of its own.
                self._records[path] = read(period=self._period) or read()
            except InputError as error:
                self._records[path] = error
        return self._records[path]
