"""Finding a field among many files by name, time, run, member and window."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, suggestion
from ..grids import Grid, Sampler, remapper, site_sampler
from .canonical import GRID_RELATIVE
from .catalogue import Catalogue, load_catalogue
from .columns import Columns
from .derived import formulas, partner_of
from .files import Paths, scan
from .record import Member, MissingFieldError, Record, Values, read_records
from .times import Span, Time, as_span, as_time, spoken
from .units import is_energy
from .windows import find_route, over_window

_Timeline = dict[np.datetime64, list[Record]]
_REMEDY = (
    "Use GRIB that states it, or give NetCDF its time bounds or a forecast's `forecast_reference_time`. "
    'If it is hourly ERA5 or ERA5-Land, set the global attribute `source` to "ERA5" or "ERA5-Land".'
)
_WRF_REMEDY = (
    "Keep the output before it in the same folder, under WRF's names, or join the files with ncrcat."
)


class FieldIndex:
    """The records of some files (see `scan` for the options), or records already scanned.

    A request leaves out `run`, `member`, `window` or `grid` where only one is on offer. Where several are,
    it is refused with the candidates.
    """

    def __init__(
        self,
        paths: Paths | Sequence[Record],
        *,
        catalogue: Catalogue | None = None,
        names: Iterable[str] | None = None,
        period: tuple[Time, Time] | None = None,
    ) -> None:
        self.catalogue = catalogue or load_catalogue()
        self.records = scan(paths, catalogue=self.catalogue, names=names, period=period)
        self._ending: dict[str, _Timeline] = {}
        self._starting: dict[str, _Timeline] = {}
        self._columns: _Timeline = defaultdict(list)
        seen = set()
        for record in self.records:
            self._ending.setdefault(record.name, {}).setdefault(record.valid_time, []).append(record)
            if record.window_start is not None:
                self._starting.setdefault(record.name, {}).setdefault(record.window_start, []).append(record)
            if record.columns and (record.columns, record.member) not in seen:
                seen.add((record.columns, record.member))
                self._columns[record.valid_time].append(record)
        self._static = {
            name: list({(each.grid, each.member): each for group in line.values() for each in group}.values())
            for name, line in self._ending.items()
            if (field := self.catalogue.get(name)) and field.definition.static
        }

    @property
    def names(self) -> list[str]:
        return list(self._ending)

    @property
    def runs(self) -> list[np.datetime64]:
        return sorted({record.run_time for record in self.records})

    @property
    def members(self) -> list[Member]:
        return sorted({record.member for record in self.records}, key=lambda each: (str(type(each)), each))

    @property
    def grids(self) -> list[Grid]:
        return list(dict.fromkeys({id(record.grid): record.grid for record in self.records}.values()))

    def valid_times(
        self, name: str | None = None, *, run: Time | None = None, member: Member = None
    ) -> list[np.datetime64]:
        """When `name`, or any field, is stored."""
        timelines = self._ending.values() if name is None else [self._ending.get(name, {})]
        return sorted({time for line in timelines for time in line if _narrow(line[time], run, member, None)})

    def get(
        self,
        name: str,
        valid_time: Time | None = None,
        *,
        run: Time | None = None,
        member: Member = None,
        window: Span | None = None,
        grid: Grid | None = None,
    ) -> Record | None:
        """As `find`, but None where the field is absent."""
        time = None if valid_time is None else as_time(valid_time)
        if window is not None and time is not None:
            return self._over(name, time - as_span(window), time, run, member, grid)
        record = self._at(name, time, run, member, grid, frozenset())
        if window is not None and record and record.window != as_span(window):
            return self._over(name, record.valid_time - as_span(window), record.valid_time, run, member, grid)
        return record

    def find(self, name: str, valid_time: Time | None = None, **which: Any) -> Record:
        """The record of a field, stored or derived; `which` holds `run`, `member`, `window` and `grid`.

        A `window` ends at `valid_time`, and is made up from the stored ones: 3–9 h from 0–9 h and 0–3 h.
        """
        if record := self.get(name, valid_time, **which):
            return record
        raise MissingFieldError(self._why_absent(name, valid_time, which))

    def read(self, name: str, valid_time: Time | None = None, **which: Any) -> Values:
        return self.find(name, valid_time, **which).read()

    def sample(
        self,
        names: Iterable[str],
        valid_time: Time | None,
        latitude: ArrayLike,
        longitude: ArrayLike,
        *,
        method: str = "nearest",
        **which: Any,
    ) -> dict[str, Values]:
        """Fields at sites, by name; NaN outside the grid. Classes are never interpolated."""

        def at_sites(record: Record) -> Sampler:
            field = self.catalogue.get(record.name)
            how = "nearest" if field and field.definition.categorical else method
            return site_sampler(record.grid, latitude, longitude, how)

        return self._each(names, valid_time, which, at_sites)

    def remap(
        self, names: Iterable[str], valid_time: Time | None, target: Grid, *, method: str, **which: Any
    ) -> dict[str, Values]:
        """Fields on another grid, by name."""
        return self._each(names, valid_time, which, lambda record: remapper(record.grid, target, method))

    def columns(
        self, valid_time: Time, *, run: Time | None = None, member: Member = None, grid: Grid | None = None
    ) -> Columns:
        """WRF's model levels at one time."""
        time = as_time(valid_time)
        holder = _only("model levels", _narrow(self._columns.get(time, []), run, member, grid))
        if not holder or not holder.columns:
            raise MissingFieldError(f"{self._files()} no WRF model levels valid at {spoken(time)}.")
        return holder.columns

    def _each(
        self, names: Iterable[str], time: Time | None, which: Mapping[str, Any], mover_for: Any
    ) -> dict[str, Values]:
        records = {
            name: self.find(name, time, **which) for name in ([names] if isinstance(names, str) else names)
        }
        movers = {record: mover_for(record) for record in records.values()}
        moved = read_records(list(records.values()), lambda record, values: movers[record](values))
        return dict(zip(records, moved, strict=True))

    def _at(
        self,
        name: str,
        time: np.datetime64 | None,
        run: Time | None,
        member: Member,
        grid: Grid | None,
        tried: frozenset[str],
    ) -> Record | None:
        line = self._ending.get(name, {})
        stored = [each for group in line.values() for each in group] if time is None else line.get(time, [])
        found = _narrow(stored, run, member, grid)
        if name in self._static:
            # Terrain is the same in every run and at every time, unless the grid moves.
            fitting = [each for each in self._static[name] if member is None or each.member in (member, None)]
            found = list({each.grid: each for each in found or _narrow(fitting, None, None, grid)}.values())
        if record := _only(name, found):
            if record.window == np.timedelta64(0, "s"):
                # An extreme over no time is missing, whatever the model left in it.
                return replace(record, load=partial(_missing, record.grid), parts=())
            return record
        holders = self._columns.values() if time is None else [self._columns.get(time, [])]
        for group in holders:
            found += [
                made
                for each in _narrow(group, run, member, grid)
                if each.columns and (made := each.columns.record(name, each))
            ]
        if found:
            return _only(name, found)
        for formula in formulas(name):
            if tried.isdisjoint(formula.inputs):
                parts = [self._at(each, time, run, member, grid, tried | {name}) for each in formula.inputs]
                if (derived := formula.record(name, parts)) is not None:
                    return derived
        return None

    def _over(
        self,
        name: str,
        start: np.datetime64,
        end: np.datetime64,
        run: Time | None,
        member: Member,
        grid: Grid | None,
    ) -> Record | None:
        ending, starting = self._ending.get(name, {}), self._starting.get(name, {})
        lasts = _narrow(ending.get(end, []), run, member, grid)
        if exact := [record for record in lasts if record.window_start == start < end]:
            return _only(name, exact)
        field = self.catalogue.get(name)
        if not lasts or start >= end or lasts[0].statistic not in ("sum", "mean", "max", "min"):
            return None
        # The components of the strongest wind are not the strongest components.
        if lasts[0].statistic in ("max", "min") and field and field.definition.vector:
            return None

        def route_like(last: Record, one_run: bool) -> Record | None:
            def touching(time: np.datetime64) -> list[Record]:
                near = ending.get(time, []) + starting.get(time, [])
                windows = defaultdict(list)
                for each in _narrow(near, last.run_time if one_run else None, None, last.grid):
                    if each.member == last.member and (one_run or start <= each.valid_time <= end):
                        windows[each.window_start, each.valid_time].append(each)
                return [record for group in windows.values() if (record := _only(name, group))]

            # Totals of different forecasts are never subtracted from each other.
            subtract = (one_run or last.run_time == end) and last.statistic in ("sum", "mean")
            route = find_route(start, end, touching, subtract=subtract)
            return over_window(route, start, end) if route else None

        kinds = {(each.run_time, each.member, each.grid): each for each in lasts}.values()
        made = [record for last in kinds if (record := route_like(last, True))]
        if not made and (run is None or lasts[0].run_time == end):
            # Analyses, and the first hours of successive runs, join end to end.
            made = [record for last in kinds if (record := route_like(last, False))]
        return _only(name, made)

    def _files(self) -> str:
        paths = list(dict.fromkeys(record.path for record in self.records))
        if len(paths) < 2:
            return f"{paths[0]} holds" if paths else "The files hold"
        return f"{paths[0]} and {len(paths) - 1:,} more files hold"

    def _why_absent(self, name: str, valid_time: Time | None, which: Mapping[str, Any]) -> str:
        if name + GRID_RELATIVE in self._ending and name not in self._ending:
            remedy = f"Add {partner_of(name)}, to turn it to true north."
            return f"{self._files()} {name} only along the grid's axes. {remedy}"
        for each in self.records:
            is_meant = each.name == name or (name.startswith("mean_") and is_energy(each.units))
            if is_meant and each.statistic and each.window_start is None:
                remedy = _WRF_REMEDY if each.columns else _REMEDY
                return f"{each.path} does not say what span of time its {each.name} covers. {remedy}"
        if name not in self._ending and not any(
            formula.inputs[0] in self._ending for formula in formulas(name)
        ):
            return f"{self._files()} no {name}. {suggestion(name, self.names) if self.names else ''}".strip()
        asked = "".join(f", {key} {value}" for key, value in which.items() if value is not None)
        time = None if valid_time is None else as_time(valid_time)
        line = self._ending.get(name, {})
        near = sorted(line, key=lambda each: each if time is None else abs(each - time))[:4]
        offer = _listed([record for each in sorted(near) for record in line[each]])
        when = "" if time is None else f" valid at {spoken(time)}"
        return f"{self._files()} no {name}{when}{asked}." + (f" The nearest are:{offer}" if offer else "")


def _missing(grid: Grid) -> Values:
    return np.full(grid.shape, np.nan, np.float32)


def _narrow(records: list[Record], run: Time | None, member: Member, grid: Grid | None) -> list[Record]:
    run_time = None if run is None else as_time(run)
    return [
        record
        for record in records
        if (run_time is None or record.run_time == run_time)
        and (member is None or record.member == member)
        and (grid is None or record.grid is grid or record.grid == grid)
    ]


def _listed(records: Sequence[Record]) -> str:
    more = f"\n  and {len(records) - 8:,} more" if len(records) > 8 else ""
    return "".join(f"\n  {record.summary()}" for record in records[:8]) + more


def _only(name: str, records: Sequence[Record]) -> Record | None:
    if len(records) < 2:
        return records[0] if records else None
    if (
        len({(each.valid_time, each.run_time, each.member, each.window_start, each.grid) for each in records})
        > 1
    ):
        raise InputError(
            f"Several fields are {name}. Choose by valid time, run, member, window or grid:{_listed(records)}"
        )
    return one_of_copies(records)


def one_of_copies(records: Sequence[Record]) -> Record:
    """Files may repeat a field. That is harmless if the copies agree, which is checked when they are read."""

    def agreed(first: Values, *others: Values) -> Values:
        present = first[np.isfinite(first)]
        # Copies may be packed more or less finely.
        tolerance = 0.005 * float(np.ptp(present)) if present.size else 0.0
        if not all(np.allclose(first, other, 1e-5, tolerance, equal_nan=True) for other in others):
            raise InputError(
                f"Copies of {records[0].name} differ. Drop one, or name each file's member:{_listed(records)}"
            )
        return first

    return records[0] if len(records) == 1 else replace(records[0], load=agreed, parts=tuple(records))
