"""Observation files, read once into the cache and then served a case at a time."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError, suggestion
from ..observations import read_observations
from ..observations.periods import merged
from ..recipe.sampling import Sampling
from ..recipe.sampling_inputs import ObservationFiles
from ..recipe.sampling_labels import SiteLabel
from ..tasks import Executor, StageCache, file_stamp, fingerprint, write_text
from .cases import DAY, Case
from .sources import fill, find_files, floor_time, shown

_KEPT = ("time", "latitude", "longitude", "site", "sensor", "kind", "value", "gusting", "first_seen")
_KEPT_SHAPES = (
    "end_latitude",
    "end_longitude",
    "north",
    "south",
    "east",
    "west",
    "geometry",
    "end",
    "issued",
)
_FEWEST_IN_A_GROUP, _MOST_GROUPS = 2000, 200
"""A case reads only the groups of rows that hold its own times."""


@dataclass(frozen=True)
class Part:
    """One observation file in the cache."""

    key: str
    path: Path
    span: tuple[datetime, datetime] | None
    """From the first to the last time that it has rows for or vouches for."""
    periods: dict[str, list[list[str]]]
    units: dict[str, str]
    rejected: dict[str, int]
    sites: dict[str, list[float]] = field(repr=False)

    def overlaps(self, start: datetime, end: datetime) -> bool:
        return self.span is not None and self.span[0] <= end and self.span[1] >= start


@dataclass
class Readings:
    """All the files of one entry of `[observations]`."""

    parts: list[Part]
    problems: list[str]

    @property
    def units(self) -> dict[str, str]:
        return {kind: unit for part in self.parts for kind, unit in part.units.items()}

    @property
    def rejected(self) -> Counter[str]:
        return sum((Counter(part.rejected) for part in self.parts), Counter())


def kinds_of(sampling: Sampling, name: str) -> list[str]:
    """The kinds that labels take from these observations."""
    kinds = set()
    for label, settings in sampling.labels.items():
        if sampling.observations_of(label) == name:
            kinds.add(sampling.kind_of(label))
            if isinstance(settings, SiteLabel) and settings.occurrence:
                kinds.add("wind_speed")
    return sorted(kinds)


class Found(NamedTuple):
    paths: list[Path]
    missing: list[str]
    unused: list[str]
    """The recipe's paths that match no file at all, where its others do."""


def observation_paths(files: ObservationFiles, data: Path, cases: Iterable[Case]) -> Found:
    """Several paths are parts of a whole if they are ever found together, and otherwise alternatives."""
    slots = {
        tuple(fill(template, valid=time, case=case.name) for template in files.path): None
        for case in cases
        for time in case.times
    }
    found = find_files(data, chain(*slots))
    present = {slot: frozenset(at for at, each in enumerate(slot) if found[each]) for slot in slots}
    every, seen = frozenset(range(len(files.path))), sorted(set(present.values()), key=sorted)
    # A file that is named outright, or that `fetch` writes, is always expected.
    named = {at for at in every if files.archive or not {"*", "{"} & set(files.path[at])}
    whole = {own: named | (max(filter(own.issubset, seen), key=len) or every) for own in seen}
    missing = (slot[at] for slot, own in present.items() for at in sorted(whole[own] - own))
    unused = [files.path[at] for at in sorted(every.difference(*whole.values()))]
    return Found(list(dict.fromkeys(chain(*found.values()))), list(dict.fromkeys(missing)), unused)


def read_file(files: ObservationFiles, data: Path, path: Path | list[Path]) -> pd.DataFrame:
    stations = files.stations and data / files.stations
    return read_observations(path, stations=stations, **files.options.model_dump(exclude_defaults=True))


def site_positions(frame: pd.DataFrame) -> dict[str, list[float]]:
    """Each site's first known position."""
    placed = frame[["site", "latitude", "longitude"]].dropna().drop_duplicates("site")
    return {site: [latitude, longitude] for site, latitude, longitude in placed.itertuples(index=False)}


def with_site_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Sites without a name are named by their position."""
    if (unnamed := frame["site"].isna() & frame["latitude"].notna()).any():
        position = frame.loc[unnamed, ["latitude", "longitude"]].round(5).astype(str)
        frame = frame.assign(
            site=frame["site"]
            .astype(object)
            .mask(unnamed, position["latitude"] + "," + position["longitude"])
        )
    return frame


def _store(sampling: Sampling, name: str, data: Path, cache: StageCache, path: Path) -> Part | str:
    """The file's part, or what is wrong with it."""
    files, kinds = sampling.observations[name], kinds_of(sampling, name)
    listed = files.stations and (data / files.stations).is_file() and file_stamp(data / files.stations)
    key = fingerprint(file_stamp(path), files.options, listed, kinds, sampling.places.grid is None)
    rows, about = (cache.path("observations", key, suffix) for suffix in (".parquet", ".json"))
    if not (rows.exists() and about.exists()):
        try:
            frame = read_file(files, data, path)
        except InputError as error:
            return str(error)
        attributes = frame.attrs
        frame = frame.loc[
            frame["kind"].isin(kinds), [each for each in (*_KEPT, *_KEPT_SHAPES) if each in frame]
        ]
        frame = frame.sort_values("time", kind="stable")
        at_sites = sampling.places.grid is None
        frame = with_site_names(frame) if at_sites else frame
        if "geometry" in frame:
            import shapely

            frame["geometry"] = shapely.to_wkb(frame["geometry"].to_numpy())
        ends = [end for kind in kinds for span in attributes["periods"].get(kind, ()) for end in span]
        ends += [each.isoformat() for each in frame["time"].iloc[[0, -1] if len(frame) else []]]
        sites = site_positions(frame) if at_sites else {}
        write_text(about, json.dumps({**attributes, "span": ends and [min(ends), max(ends)], "sites": sites}))
        frame.attrs = {}
        cache.ensure(
            "observations",
            key,
            ".parquet",
            partial(
                frame.to_parquet,
                index=False,
                row_group_size=max(_FEWEST_IN_A_GROUP, len(frame) // _MOST_GROUPS),
            ),
        )
    known = json.loads(about.read_text(encoding="utf-8"))
    span: Any = tuple(map(datetime.fromisoformat, known["span"])) or None
    return Part(key, rows, span, known["periods"], known["units"], known["rejected"], known["sites"])


def gather_readings(
    sampling: Sampling, name: str, data: Path, cases: list[Case], cache: StageCache, executor: Executor
) -> Readings:
    paths, missing, unused = observation_paths(sampling.observations[name], data, cases)
    stored = executor.map(partial(_store, sampling, name, data, cache), paths, f"Reading {name}")
    problems = [f"{data / pattern} is missing." for pattern in missing]
    problems += [each for each in stored if isinstance(each, str)]
    parts = sorted((each for each in stored if isinstance(each, Part)), key=lambda part: part.span or ())
    baseline_only = all(
        label.type == "outlook"
        for key, label in sampling.labels.items()
        if sampling.observations_of(key) == name
    )
    if not baseline_only and len(problems) > sampling.cases.most_lost * (len(problems) + len(parts)):
        raise InputError(
            f"{len(problems):,} of the {len(problems) + len(parts):,} files of the observations {name!r} "
            f"cannot be used. Fetch or mend them, or raise cases.most_lost.\n{indented(problems)}"
        )
    readings = Readings(parts, problems + [f"{data / template} matches no file." for template in unused])
    for kind in [] if baseline_only else kinds_of(sampling, name):
        held = {each for part in parts for each in part.periods}
        if kind not in held:
            hint = suggestion(kind, sorted(held)) if held else ""
            raise InputError(
                f"{shown(paths[0], data)} and its fellows hold no {kind!r}. Check the label's `kind`. {hint}"
            )
        if len(units := {part.units[kind] for part in parts if kind in part.units}) > 1:
            raise InputError(
                f"The observations {name!r} give {kind} in {' and '.join(sorted(units))}. Use one unit."
            )
    return readings


def indented(problems: list[str], most: int = 5) -> str:
    more = [f"and {len(problems) - most:,} more."] if len(problems) > most else []
    return "\n".join(f"  {each}" for each in [*problems[:most], *more])


def reach_of(sampling: Sampling, case: Case) -> tuple[datetime, datetime]:
    """The times of all readings that a case can need. Quality control looks at whole UTC days."""
    offsets = [timedelta(0), *(sampling.cases.window or ())]
    offsets += [
        end for label in sampling.labels.values() if isinstance(label, SiteLabel) for end in label.match
    ]
    delay = max(files.delay for files in sampling.observations.values())
    issued = sampling.cases.issued or timedelta(0)
    offsets += [-issued - delay - steps.max_age for steps in sampling.features if steps.observed]
    first, last = floor_time(case.times[0], DAY), floor_time(case.times[-1], DAY) + DAY
    return first - timedelta(hours=1) + min(offsets), last + max(offsets)


def load_readings(parts: list[Part], start: datetime, end: datetime) -> pd.DataFrame:
    """The rows between two times, with the periods that the files vouch for."""
    import pyarrow as pa
    from pyarrow import parquet

    tables = []
    for part in parts:
        with parquet.ParquetFile(part.path) as file:
            # An outlook that began the day before may still hold.
            since = start - DAY if "geometry" in file.schema.names else start
            bounds = (file.metadata.row_group(at).column(0).statistics for at in range(file.num_row_groups))
            groups = [at for at, each in enumerate(bounds) if each and each.min <= end and each.max >= since]
            if groups:
                table = file.read_row_groups(groups, use_threads=False).replace_schema_metadata()
                times = table["time"].to_numpy()
                first = times.searchsorted(np.datetime64(since))
                tables.append(table[first : times.searchsorted(np.datetime64(end), "right")])
    if tables:
        frame = pa.concat_tables(tables, promote_options="permissive").to_pandas()
    else:
        frame = pd.DataFrame({name: np.empty(0) for name in _KEPT}).astype({"time": "datetime64[us]"})
    if "geometry" in frame:
        import shapely

        frame["geometry"] = shapely.from_wkb(frame["geometry"].to_numpy())
    spans: dict[str, list[Any]] = {}
    for part in parts:
        for kind, own in part.periods.items():
            spans.setdefault(kind, []).extend(np.array(own, dtype="datetime64[s]"))
    frame.attrs = {"periods": {kind: merged(own) for kind, own in spans.items()}}
    return frame
