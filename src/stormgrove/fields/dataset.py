"""Records as one lazy `xarray.Dataset`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from ..errors import InputError
from ..grids import Grid
from .catalogue import Catalogue
from .files import Paths
from .index import FieldIndex, one_of_copies
from .record import Record, read_records
from .times import HOUR, TIMELESS, Time

_CELL_METHODS = {"sum": "sum", "mean": "mean", "max": "maximum", "min": "minimum"}


class _Lazy(BackendArray):
    """An array whose 2-D slices are made when indexed. `fill` writes those at the given positions."""

    def __init__(self, shape: tuple[int, ...], dtype: Any, fill: Callable[..., None]) -> None:
        self.shape, self.dtype, self.fill = shape, np.dtype(dtype), fill

    def __getitem__(self, key: Any) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        picks = [np.arange(size)[each] for size, each in zip(self.shape, key, strict=True)]
        values = np.full([np.size(each) for each in picks], np.nan, self.dtype)
        outer = [np.atleast_1d(each).tolist() for each in picks[:-2]]
        rows, columns = (each if isinstance(each, slice) else np.atleast_1d(each) for each in key[-2:])
        targets = defaultdict(list)
        for place in np.ndindex(values.shape[:-2]):
            targets[tuple(axis[at] for axis, at in zip(outer, place, strict=True))].append(place)

        def put(position: tuple[int, ...], whole: np.ndarray) -> None:
            for place in targets[position]:
                values[place] = whole[rows][:, columns]

        self.fill(list(targets), put)
        return values.reshape([each.size for each in picks if each.ndim])


def _lazy(
    dimensions: Sequence[str], shape: tuple[int, ...], dtype: Any, fill: Any, attributes: dict[str, Any]
) -> xr.Variable:
    array = indexing.MemoryCachedArray(indexing.LazilyIndexedArray(_Lazy(shape, dtype, fill)))
    return xr.Variable(tuple(dimensions), array, attributes)


def _fill_fields(records: dict[tuple[int, ...], Record], positions: list[tuple[int, ...]], put: Any) -> None:
    wanted = {records[position]: position for position in positions if position in records}
    read_records(list(wanted), lambda record, values: put(wanted[record], values))


def _fill_degrees(
    grids: dict[tuple[int, ...], Grid], axis: str, positions: list[tuple[int, ...]], put: Any
) -> None:
    for position in positions:
        if position in grids:
            put(position, getattr(grids[position], axis))


def build_dataset(
    paths: Paths, names: Iterable[str] | None, period: tuple[Time, Time] | None, catalogue: Catalogue | None
) -> xr.Dataset:
    names = None if names is None else [names] if isinstance(names, str) else list(names)
    index = FieldIndex(paths, catalogue=catalogue, names=names, period=period)
    if (labelled := _files_as_members(index.records)) is not index.records:
        index = FieldIndex(labelled, catalogue=catalogue)
    records = index.records if names is None else [each for name in names for each in _named(index, name)]
    if not records:
        raise InputError("The files hold no fields" + (" in that period." if period else "."))
    axes = _Axes(records)
    variables: dict[str, xr.Variable] = {}
    coordinates = axes.coordinates()
    for number, domain in enumerate(_domains(records)):
        suffix = f"_{number + 1}" if number else ""
        across, placing = _horizontal(domain, axes, suffix)
        coordinates |= placing
        for name, group in _variables(domain).items():
            name = f"{name}_grid{number + 1}" if name in variables else name
            variables[name], start = _variable(name, group, axes, across, f"crs{suffix}")
            coordinates |= start
    return xr.Dataset(variables, coordinates, {"Conventions": "CF-1.10"})


def _named(index: FieldIndex, name: str) -> list[Record]:
    """The records of a name: those stored, and those derived on each occasion that has none."""
    found = [record for record in index.records if record.name == name]
    occasion = lambda each: (each.valid_time, each.run_time, each.member, each.grid)  # noqa: E731
    stored = set(map(occasion, found))
    for time, run, member, grid in dict.fromkeys(map(occasion, index.records)):
        if (time, run, member, grid) not in stored:
            derived = index.get(name, time, run=run, member=member, grid=grid)
            found += [derived] if derived and derived.valid_time == time and derived.run_time == run else []
    return found or [index.find(name)]


def _files_as_members(records: list[Record]) -> list[Record]:
    """Files with just the same fields and times, and no member number, are members named by their paths."""
    contents = defaultdict(set)
    for record in records:
        contents[record.path].add(
            (record.name, record.valid_time, record.run_time, record.member, record.grid)
        )
    alike = defaultdict(list)
    for path, content in contents.items():
        if all(member is None for _, _, _, member, _ in content):
            alike[frozenset(content)].append(path)
    labels: dict[Path, str] = {}
    for paths in alike.values():
        words = [re.split(r"[/\\_.]", str(path.absolute())) for path in paths]
        shared = set.intersection(*map(set, words))
        for path, own in zip(paths, words, strict=True) if len(paths) > 1 else ():
            labels[path] = "_".join(word for word in own if word not in shared) or str(path)
    return (
        [replace(each, member=labels.get(each.path, each.member)) for each in records] if labels else records
    )


def _domains(records: list[Record]) -> list[list[Record]]:
    """The records of each grid, fullest first. The positions of a moving WRF nest count as one."""
    by_grid = defaultdict(list)
    for record in records:
        by_grid[record.grid].append(record)
    domains: list[tuple[set[np.datetime64], list[Record]]] = []
    for grid, group in by_grid.items():
        times = {record.valid_time for record in group}
        for taken, domain in domains:
            if (
                group[0].columns
                and domain[0].columns
                and domain[0].grid.shape == grid.shape
                and not times & taken
            ):
                taken |= times
                domain += group
                break
        else:
            domains.append((times, group))
    return sorted((domain for _, domain in domains), key=len, reverse=True)


class _Axes:
    """The dimensions before rows and columns. `member` and `run` are among them only if needed."""

    def __init__(self, records: list[Record]) -> None:
        runs_at = defaultdict(set)
        for record in records:
            if record.valid_time != TIMELESS:
                runs_at[record.valid_time].add(record.run_time)
        self.members = sorted(
            {each.member for each in records if each.member is not None},
            key=lambda each: (isinstance(each, str), each),
        )
        self.times = sorted(runs_at)
        self.run_at = (
            None
            if any(len(runs) > 1 for runs in runs_at.values())
            else [min(runs_at[time]) for time in self.times]
        )
        self.runs = sorted(set().union(*runs_at.values()))
        values: dict[str, list[Any]] = {"member": self.members, "run": self.runs, "time": self.times}
        self.positions = {name: {value: at for at, value in enumerate(each)} for name, each in values.items()}

    def dimensions(self, records: Sequence[Record]) -> list[str]:
        timed = any(each.valid_time != TIMELESS for each in records)
        in_ensemble = len(self.members) > 1 and records[0].member is not None
        return ["member"] * in_ensemble + ["run"] * (timed and self.run_at is None) + ["time"] * timed

    def position(self, record: Record, dimensions: Sequence[str]) -> tuple[int, ...]:
        labels = {"member": record.member, "run": record.run_time, "time": record.valid_time}
        return tuple(self.positions[name].get(labels[name], 0) for name in dimensions)

    def shape(self, dimensions: Sequence[str]) -> tuple[int, ...]:
        return tuple(len(self.positions[name]) for name in dimensions)

    def coordinates(self) -> dict[str, Any]:
        reference = {"standard_name": "forecast_reference_time"}
        found: dict[str, Any] = {
            "time": ("time", np.array(self.times, "datetime64[s]"), {"standard_name": "time"})
        }
        if self.run_at is None:
            found["run"] = "run", np.array(self.runs), reference
        else:
            found["run"] = "time", np.array(self.run_at, "datetime64[s]"), reference
        if self.members:
            found["member"] = ("member", self.members) if len(self.members) > 1 else self.members[0]
        return found


def _horizontal(domain: list[Record], axes: _Axes, suffix: str) -> tuple[tuple[str, str], dict[str, Any]]:
    grid = domain[0].grid
    moving = any(record.grid != grid for record in {id(each.grid): each for each in domain}.values())
    mapping = grid.cf_attributes
    found: dict[str, Any] = {f"crs{suffix}": ((), 0, mapping | {"description": str(grid)})}
    degrees = {
        axis: {"standard_name": axis, "units": f"degrees_{way}"}
        for axis, way in (("latitude", "north"), ("longitude", "east"))
    }
    if grid.axes and grid.is_rectilinear:
        for (axis, attributes), values in zip(degrees.items(), grid.axes, strict=True):
            found[axis + suffix] = axis + suffix, values, attributes
        return (f"latitude{suffix}", f"longitude{suffix}"), found
    across = f"y{suffix}", f"x{suffix}"
    if grid.axes and not moving:
        rotated = "rotated" in mapping["grid_mapping_name"]
        for name, axis, values in zip(across, degrees, grid.axes, strict=True):
            standard = f"grid_{axis}" if rotated else f"projection_{name[0]}_coordinate"
            found[name] = name, values, {"standard_name": standard, "units": "degrees" if rotated else "m"}
    outer = ["time"] * moving
    grids = {axes.position(record, outer): record.grid for record in (domain if moving else domain[:1])}
    for axis, attributes in degrees.items():
        fill = partial(_fill_degrees, grids, axis)
        found[axis + suffix] = _lazy(
            [*outer, *across], axes.shape(outer) + grid.shape, np.float64, fill, attributes
        )
    return across, found


def _variables(domain: list[Record]) -> dict[str, list[Record]]:
    """One record for each name and occasion. Of several windows the shortest keeps the name."""
    occasions: dict[Any, dict[Any, list[Record]]] = defaultdict(lambda: defaultdict(list))
    in_ensemble = {record.name for record in domain if record.member is not None}
    for record in domain:
        name = record.name + "_deterministic" * (record.member is None and record.name in in_ensemble)
        occasions[name, record.valid_time, record.run_time, record.member][record.window_start].append(record)
    variables = defaultdict(list)
    running = {key[0] for key, windows in occasions.items() if len(windows) > 1 and key[2] in windows}
    for (name, valid, run, _), windows in occasions.items():
        shortest = max(windows, key=lambda start: valid if start is None else start)
        for start, copies in windows.items():
            record = one_of_copies(copies)
            if start == shortest:
                variables[name].append(record)
            if start == run and name in running:
                variables[f"{name}_since_start"].append(record)
            elif start != shortest:
                variables[f"{name}_{(valid - start) / HOUR:g}h"].append(record)
    return variables


def _variable(
    name: str, records: list[Record], axes: _Axes, across: tuple[str, str], mapping: str
) -> tuple[xr.Variable, dict[str, Any]]:
    """A variable, and the coordinate that holds the start of its windows, if it has any."""
    first, outer = records[0], axes.dimensions(records)
    placed = {axes.position(record, outer): record for record in records}
    attributes = {"units": first.units, "level": first.level, "grid_mapping": mapping}
    attributes["long_name"] = first.description or name.replace("_", " ")
    coordinates = {}
    if first.statistic in _CELL_METHODS:
        attributes["cell_methods"] = f"time: {_CELL_METHODS[first.statistic]}"
    if any(record.window_start is not None for record in records):
        starts = np.full(axes.shape(outer), np.datetime64("NaT", "s"), "datetime64[s]")
        for position, record in placed.items():
            starts[position] = record.window_start
        attributes["window_start"] = f"{name}_start"
        coordinates[f"{name}_start"] = outer, starts
    shape = axes.shape(outer) + first.grid.shape
    return _lazy([*outer, *across], shape, np.float32, partial(_fill_fields, placed), attributes), coordinates
