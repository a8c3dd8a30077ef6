"""Observations from any table, given whatever its column names do not say."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..recipe.units import convert
from ..tables.names import LATITUDE_NAMES, LONGITUDE_NAMES, find_column, folded, listed, usual_column
from ..tables.numbers import matches
from ..tables.times import date_columns, read_times
from .cells import BOUNDS, OBSERVED, keep_tracks
from .kinds import COLUMNS, KINDS, STORM_REPORTS
from .local_times import ASK_FOR_ZONE, utc_times
from .patterns import numbers_in
from .periods import Span, runs_of
from .reports import Reports
from .source import Columns, Source, UnstatedError

_USUAL = {
    "site": ("site", "site_id", "station", "station_id", "stationid", "station_name", "stationname", "stid"),
    "sensor": ("sensor", "sensor_id"),
    "latitude": (*LATITUDE_NAMES, "centroid_lat"),
    "longitude": (*LONGITUDE_NAMES, "centroid_lon"),
    "north": ("north", "lat_max", "max_lat", "lat_north"),
    "south": ("south", "lat_min", "min_lat", "lat_south"),
    "east": ("east", "lon_max", "max_lon", "lon_east"),
    "west": ("west", "lon_min", "min_lon", "lon_west"),
}
_CELL_NAMES = ("cell", "cell_id", "track", "track_id", "identifier", "id")
_KIND_NAMES = {
    "road_temperature": r"(road|pavement)_?(surface)?_?temp(erature)?(_?\d)?",
    "air_temperature": r"air_?temp(erature)?",
    "gust": r"(wind)?_?gust(_?speed)?",
    "hail": r"hail(_?size)?",
}
_BRACKETED = re.compile(r"\s*[(\[](.+)[)\]]$")
_ZONE_IN_NAME = re.compile(r"(?:(?<![a-z])|(?<=time|date|tamp))(?:utc|gmt)(?:_?[-+−]_?\d\d?(?::?\d\d)?)?")
_POINT = r"(?i)^point\s*\(\s*(?P<east>[-+\d.]+)\s+(?P<north>[-+\d.]+)"


def is_long_table(source: Source) -> bool:
    """Whether the table has the columns that `read_observations` returns, and so its units and zone."""
    return set(COLUMNS) <= source.names


def _roles(source: Source, columns: Columns) -> dict[str, str]:
    """Folded column names by role: as given, or else by their usual names and content."""
    written = columns.table.column_names
    roles = {role: name for role, usual in _USUAL.items() if (name := usual_column(usual, written))}
    roles |= {
        role: find_column(name, written, str(source.path)) for role, name in source.options.columns.items()
    }
    head = columns.table.slice(0, 200)
    if "time" not in roles:
        dates = ["time"] if is_long_table(source) else date_columns(head.to_pandas())
        if all(name in columns for name in OBSERVED):
            named = usual_column(("time_utc", "time"), written)
            dates = [named] if named else [name for name in dates if folded(name) not in OBSERVED]
        if len(dates) != 1:
            found = f"several date columns, {listed(dates)}" if dates else "no column of dates"
            raise UnstatedError(
                f"{source.path} is in no known observation format, and has {found}. If it is a table of "
                'observations, name the one that holds their times, as in columns={"time": "valid"}.',
                ("columns",),
            )
        roles["time"] = dates[0]
    first = Columns(head)
    for role, pattern in (("point", _POINT), ("clock", r"(?i)^\d\d?:\d\d(:\d\d)?( ?[ap]m)?$")):
        if (
            role == "clock"
            and matches(first.text(folded(roles["time"])), r":(\d[1-9]|[1-9]\d)|[1-9]\d?:").any()
        ):
            continue
        if name := next(
            (each for each in first.written if matches(first.text(each), pattern).sum() > len(first) / 2),
            None,
        ):
            roles.setdefault(role, name)
    return {role: folded(name) for role, name in roles.items()}


def _value_columns(source: Source, columns: Columns) -> dict[str, list[str]]:
    """Each kind's columns, as written."""
    options, written = source.options, columns.table.column_names
    if options.values:
        return {
            kind: [
                find_column(name, written, str(source.path))
                for name in ([names] if isinstance(names, str) else names)
            ]
            for kind, names in options.values.items()
        }
    found = {
        kind: names
        for kind, pattern in _KIND_NAMES.items()
        if (names := [name for name in written if re.fullmatch(pattern, folded(_BRACKETED.sub("", name)))])
    }
    if options.kind:
        plain = usual_column((options.kind, "value", "magnitude", "size", "speed", "rating"), written)
        return {options.kind: found.get(options.kind) or ([plain] if plain else [])}
    return found


def _unit(source: Source, kind: str, column: str) -> str | None:
    units = source.options.units
    if kind == "tornado":
        return KINDS[kind].unit
    if isinstance(units, str):
        return units
    given = {folded(name): unit for name, unit in units.items()}
    bracketed = _BRACKETED.search(column)
    return given.get(folded(column)) or given.get(folded(kind)) or (bracketed[1] if bracketed else None)


def _ask(source: Source, values: dict[str, list[str]], unzoned: bool) -> None:
    """One error for all that is missing."""
    wanted = {}
    if not values:
        wanted["values"] = 'the column for each kind and its unit, as in values={"gust": "fx"}, units="kt"'
    if bare := [name for kind in KINDS for name in values.get(kind, []) if not _unit(source, kind, name)]:
        wanted["units"] = f'the unit of {listed(bare)}, as in units="degF" or units={{"gust": "kt"}}'
    if unzoned and source.options.zone is None:
        wanted["zone"] = ASK_FOR_ZONE
    if wanted:
        raise UnstatedError(f"To read {source.path}, give {'; and '.join(wanted.values())}.", tuple(wanted))


def _place(reports: Reports, columns: Columns, roles: dict[str, str], time: np.ndarray) -> None:
    latitude, longitude = columns.numbers(roles.get("latitude")), columns.numbers(roles.get("longitude"))
    if "latitude" not in roles and "point" in roles:
        longitude, latitude = numbers_in(columns.text(roles["point"]), _POINT)
    elif "latitude" not in roles:
        north, south, east, west = (columns.numbers(roles.get(side)) for side in BOUNDS)
        latitude, longitude = (north + south) / 2, (east + west) / 2
    named = {role: columns.text(roles[role]) for role in ("site", "sensor") if role in roles}
    reports.place(time, latitude, longitude, needs_position="site" not in roles, **named)


def _keep_values(reports: Reports, columns: Columns, kind: str, names: list[str]) -> None:
    source = reports.source
    for name in names or [""]:
        value, unread = columns.parsed(folded(name))
        if kind == "tornado":
            value, unread = (
                numbers_in(columns.text(folded(name)), r"(?i)^e?f?-?(?P<rating>[0-5])(?:\.0)?$")[0],
                unread & False,
            )
        source.rejected[f"unreadable {kind}"] += int(np.count_nonzero(unread & reports.good))
        unit = _unit(source, kind, name)
        if name and unit and kind in KINDS:
            try:
                value = convert(value, unit, KINDS[kind].unit)
            except InputError as error:
                raise InputError(f"{source.path}, column {name!r}: {error}") from error
        elif unit:
            reports.units[kind] = unit
        if kind in STORM_REPORTS:
            reports.keep(kind, value, ~unread & (source.options.kind == kind or ~np.isnan(value)))
            reports.cover([kind], runs_of(reports.shared["time"]))
        else:
            reports.keep_readings(kind, value, **({"sensor": name} if len(names) > 1 else {}))


def _observed_spans(reports: Reports, columns: Columns, times: pa.Array, zone: str | None) -> list[Span]:
    """The spans that a table of cells states. A row with a span and no time holds no cell."""
    if not all(name in columns for name in OBSERVED):
        return []
    stated = ~matches(columns.text(OBSERVED[0]), "^$")
    start, end = (utc_times(reports, columns.text(name), name, zone)[stated] for name in OBSERVED)
    if not (sound := start < end).all():
        raise InputError(
            f"In data row {np.flatnonzero(stated)[sound.argmin()] + 1}, {listed(OBSERVED)} are not two "
            "times in order. Mend them."
        )
    reports.good &= ~(stated & matches(times, "^$"))
    return [(first, last) for first, last in np.unique(np.c_[start, end], axis=0)]


def read_any_table(source: Source) -> Reports:
    columns = source.columns()
    if not len(columns):
        raise InputError(
            f"{source.path} holds no observations: it starts {source.head[:80].decode(errors='replace')!r}."
        )
    roles, values = _roles(source, columns), _value_columns(source, columns)
    if (set(BOUNDS) <= set(roles) and not values) or "cell" in values:
        values.setdefault("cell", [])
        if "site" not in source.options.columns and (name := columns.first(*_CELL_NAMES)):
            roles["site"] = name
    written = columns.text(roles["time"])
    if "clock" in roles:
        dates = pc.replace_substring_regex(written, r"[ T]00:00(:00(\.0+)?)?$", "")
        written = pc.binary_join_element_wise(dates, columns.text(roles["clock"]), " ")
    stated = _ZONE_IN_NAME.search(f"{roles.get('clock', '')} {roles['time']}")
    zone = stated[0].replace("_", "").replace("−", "-") if stated else None
    _ask(
        source,
        values,
        not zone and any(read_times(written[:200], day_first=first)[1].any() for first in (True, False)),
    )
    reports = Reports(source, len(columns))
    spans = _observed_spans(reports, columns, written, zone) if "cell" in values else []
    _place(reports, columns, roles, utc_times(reports, written, roles["time"], zone))
    for kind, names in values.items():
        if kind == "cell":
            bounds = {side: columns.numbers(roles.get(side)) for side in BOUNDS}
            keep_tracks(reports, columns.numbers(*map(folded, names)), bounds)
            reports.periods[kind] = spans or reports.periods[kind]
        else:
            _keep_values(reports, columns, kind, names)
    return reports


def read_long_table(source: Source) -> Reports:
    if source.options.values or source.options.units:
        raise InputError(
            f"{source.path} has Stormgrove's own columns and units. Leave out `values` and `units`."
        )
    columns = source.columns()
    reports, roles = Reports(source, len(columns)), {name: name for name in COLUMNS[:5]}
    _place(
        reports,
        columns,
        roles,
        utc_times(reports, columns.text("time"), "time", source.options.zone or "UTC"),
    )
    value, unread = columns.parsed("value")
    reports.reject("unreadable value", unread)
    numeric = (*BOUNDS, "end_latitude", "end_longitude", "elevation", "area")
    extra = {name: columns.numbers(name) for name in numeric if name in columns}
    if "first_seen" in columns:
        extra["first_seen"] = read_times(columns.text("first_seen"))[0]
    if "gusting" in columns:
        flags = columns.text("gusting")
        extra["gusting"] = pa.array(matches(flags, "(?i)^(true|1)"), mask=matches(flags, "^$"))
    kind = np.array(columns.text("kind").to_pylist(), str)
    reports.keep(kind, value, **extra)
    for name in np.unique(kind[reports.good]):
        reports.cover([name], runs_of(reports.shared["time"]))
    return reports
