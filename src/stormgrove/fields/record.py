"""One two-dimensional field of a file, known by its header and decoded on request."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..grids import Grid
from ..tasks import map_threads, thread_count
from .times import spoken

if TYPE_CHECKING:
    from .columns import Columns

Values = NDArray[np.float32]
Member = int | str | None


class MissingFieldError(InputError):
    """The files hold no such field at that time, or cannot make up that window."""


@dataclass(slots=True, eq=False)
class Record:
    """Times are UTC, as `datetime64[s]`. An analysis has its valid time as its run time."""

    name: str
    units: str
    level: str
    run_time: np.datetime64
    valid_time: np.datetime64
    window_start: np.datetime64 | None
    """The window is open at this end and closed at `valid_time`. None for an instant's value."""
    statistic: str | None
    member: Member
    grid: Grid = field(repr=False)
    path: Path
    load: Callable[..., Values] = field(repr=False)
    """Makes the values, given those of `parts`, which it must not change."""
    parts: tuple["Record", ...] = field(default=(), repr=False)
    description: str = ""
    columns: "Columns | None" = field(default=None, repr=False)
    """The model levels of this time, where the file has them."""
    window_is_assumed: bool = field(default=False, repr=False)
    """Whether the file codes this extreme as an instant's value."""

    def read(self) -> Values:
        """A new array of rows from south to north and columns from west to east; NaN where missing."""
        return self._read({})

    def _read(self, known: dict["Record", Values]) -> Values:
        if self not in known:
            known[self] = self.load(*(part._read(known) for part in self.parts))
        return known[self]

    def _sources(self) -> frozenset["Record"]:
        return frozenset().union(*(part._sources() for part in self.parts)) or frozenset([self])

    @property
    def window(self) -> np.timedelta64 | None:
        return None if self.window_start is None else self.valid_time - self.window_start

    def summary(self) -> str:
        """What tells this record from others of its name."""
        start = "" if self.window_start is None else f"{spoken(self.window_start)} to "
        member = "" if self.member is None else f", member {self.member}"
        times = f"{start}{spoken(self.valid_time)}, run {spoken(self.run_time)}"
        return f"{times}{member}, {self.grid}, in {self.path}"


def read_records(records: Sequence[Record], then: Callable[[Record, Values], Any] | None = None) -> list[Any]:
    """The values of each record, decoded on all threads. The two components of a wind are decoded once.

    With `then`, each field is handed to it and dropped, so that only a few are ever in memory.
    """
    groups = defaultdict(list)
    for position, record in enumerate(records):
        groups[record._sources()].append(position)
    results: list[Any] = [None] * len(records)

    def read_group(positions: list[int]) -> None:
        known: dict[Record, Values] = {}
        for position in positions:
            values = records[position]._read(known)
            results[position] = then(records[position], values) if then else values

    if _threads_pay(records):
        map_threads(read_group, groups.values())
    else:
        for positions in groups.values():
            read_group(positions)
    return results


def _threads_pay(records: Sequence[Record]) -> bool:
    """Small fields take less time to decode than threads spend in taking turns."""
    return bool(records) and records[0].grid.shape[0] * records[0].grid.shape[1] >= 50_000


def aggregate(records: Sequence[Record], how: str) -> Values:
    """The "max", "min", "sum" or "mean" of fields on one grid, holding two of them for each thread.

    A point that is missing in any is missing in the result.
    """
    operation = {"max": np.maximum, "min": np.minimum, "sum": np.add, "mean": np.add}[how]

    def fold(share: Sequence[Record]) -> NDArray[Any]:
        total = share[0].read().astype(np.float64 if operation is np.add else np.float32, copy=False)
        for record in share[1:]:
            operation(total, record.read(), out=total)
        return total

    # Sums are kept in float64, so how they are shared among threads does not show in float32.
    threads = min(thread_count(), len(records)) if _threads_pay(records) else 1
    total, *others = map_threads(fold, [records[start::threads] for start in range(threads)])
    for other in others:
        operation(total, other, out=total)
    return (total / len(records) if how == "mean" else total).astype(np.float32, copy=False)
