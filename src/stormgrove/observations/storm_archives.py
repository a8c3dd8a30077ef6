"""Storm reports from the SPC database, NCEI Storm Events and IEM's local storm reports."""

import re

import numpy as np
import pyarrow.compute as pc

from ..errors import InputError
from ..tables.numbers import matches
from ..tables.times import read_times, times_from_parts
from .kinds import INCH, KNOT, MILE_PER_HOUR, STORM_REPORTS
from .patterns import clock, looked_up, numbers_in
from .periods import HOUR, runs_of, whole_months
from .reports import Reports, placed
from .source import Columns, Source, UnstatedError

_DATABASE_HEADER = (
    b"om,yr,mo,dy,date,time,tz,st,stf,stn,mag,inj,fat,loss,closs,slat,slon,elat,elon,len,wid,ns,sn,sg"
)
_DATABASE_ROW = re.compile(rb"\d+,\d{4},\d\d?,\d\d?,[\d/-]+,[\d:]+,[\d?],[A-Z]{2},.*")
_DATABASE_COLUMNS = {
    "yr",
    "mo",
    "dy",
    "time",
    "tz",
    "mag",
    "slat",
    "slon",
    "elat",
    "elon",
    "wid",
    "sg",
    "mt",
    "fc",
}
_EVENT_COLUMNS = re.compile(
    r"(begin|end)_(yearmonth|day|date|time|lat|lon)$|event_type|cz_timezone|magnitude|tor_f_scale"
)
_EVENT_KINDS: dict[str, object] = {
    **dict.fromkeys(("TORNADO", "LANDSPOUT"), "tornado"),
    **dict.fromkeys(("THUNDERSTORM WIND", "THUNDERSTORM WINDS", "TSTM WIND"), "wind_report"),
    **dict.fromkeys(("TSTM WND GST", "TSTM WND DMG", "DOWNBURST"), "wind_report"),
    "HAIL": "hail",
}
_HOURS_EAST: dict[str, object] = {
    **{"GMT": 0, "UTC": 0, "AST": -4, "EST": -5, "CST": -6, "MST": -7, "PST": -8, "AKST": -9, "HST": -10},
    **{"SST": -11, "GST": 10, "CHST": 10, "EDT": -4, "CDT": -5, "MDT": -6, "PDT": -7},
}


def _keep_storms(
    reports: Reports, kind: np.ndarray, size: np.ndarray, speed_unit: object, **extra: object
) -> None:
    """Hail comes in inches. A size or speed of 0, or a rating of -9, is unknown."""
    value = size * np.select([kind == "hail", kind == "wind_report"], [INCH, np.asarray(speed_unit)], 1.0)
    unknown = np.where(kind == "tornado", size < 0, size == 0)
    reports.keep(kind, np.where(unknown, np.nan, np.round(value, 9)), **extra)


def _track_ends(latitude: np.ndarray, longitude: np.ndarray) -> dict[str, np.ndarray]:
    known = placed(latitude, longitude) & (latitude != 0) & (longitude != 0)
    return {
        "end_latitude": np.where(known, latitude, np.nan),
        "end_longitude": np.where(known, longitude, np.nan),
    }


def is_spc_database(source: Source) -> bool:
    return {"yr", "mo", "dy", "time", "mag", "slat", "slon"} <= source.names or bool(
        _DATABASE_ROW.match(source.head)
    )


def _database_kind(source: Source, columns: Columns) -> str:
    size, given = columns.numbers("mag"), source.options.kind
    if given:
        if given not in STORM_REPORTS:
            raise InputError(
                f"{source.path} holds no {given!r}. `kind` is one of {', '.join(STORM_REPORTS)}."
            )
        return given
    sized, name = size[size > 0], source.path.name.lower()
    signs = (
        ("wind_report", "mt" in columns or (sized > 20).sum() > len(sized) / 2),
        ("hail", (sized % 1 > 0).any()),
        ("tornado", "fc" in columns or (columns.numbers("wid") > 0).sum() > len(size) / 2),
        *((kind, kind[:4] in name) for kind in STORM_REPORTS),
    )
    if found := next((kind for kind, shown in signs if shown), None):
        return found
    raise UnstatedError(
        f'{source.path} does not show which hazard it lists. Give kind="hail", "wind_report" or "tornado".',
        ("kind",),
    )


def read_spc_database(source: Source) -> Reports:
    if first := _DATABASE_ROW.match(source.head):  # files for the early years have no header
        others = range(first[0].count(b",") - _DATABASE_HEADER.count(b","))
        source.data = _DATABASE_HEADER + b"".join(b",f%d" % each for each in others) + b"\n" + source.data
    columns = source.columns(_DATABASE_COLUMNS.__contains__, numeric=bool)
    kind = _database_kind(source, columns)
    year, month, day = map(columns.numbers, ("yr", "mo", "dy"))
    local = times_from_parts(year, month, day, *clock(columns.text("time")))
    size, unread = columns.parsed("mag")
    reports = Reports(source, len(columns))
    if kind == "tornado" and "sg" in columns:
        reports.reject("part of a tornado that is listed whole", np.isin(columns.numbers("sg"), (2, -9)))
    # Central Standard Time all year, but for the few rows in UTC.
    reports.place(
        local + np.where(columns.numbers("tz") == 9, 0, 6) * HOUR, *map(columns.numbers, ("slat", "slon"))
    )
    reports.reject("unreadable magnitude", unread)
    ends = _track_ends(*map(columns.numbers, ("elat", "elon"))) if kind == "tornado" else {}
    _keep_storms(reports, np.full(len(columns), kind), size, KNOT, **ends)
    reports.cover([kind], whole_months(local, 6 * HOUR))
    return reports


def is_storm_events(source: Source) -> bool:
    dated = {"begin_yearmonth", "begin_day"} <= source.names or "begin_date" in source.names
    return dated and {"event_type", "begin_time", "cz_timezone"} <= source.names


def _event_days(columns: Columns) -> np.ndarray:
    if "begin_yearmonth" in columns:
        return times_from_parts(
            *divmod(columns.numbers("begin_yearmonth"), 100), columns.numbers("begin_day")
        )
    dates = columns.text("begin_date")
    try:
        return read_times(dates)[0]
    except InputError:  # NCEI puts the month first
        return read_times(dates, day_first=False)[0]


def read_storm_events(source: Source) -> Reports:
    columns = source.columns(_EVENT_COLUMNS.match)
    hour, minute = clock(columns.text("begin_time"))
    local = _event_days(columns) + (times_from_parts(1970, 1, 1, hour, minute) - np.datetime64("1970"))
    zones = columns.text("cz_timezone")
    (east,) = numbers_in(zones, r"^[A-Za-z]+(?P<hours>-?\d\d?)$")
    east = np.where(np.isnan(east), looked_up(zones, _HOURS_EAST, np.nan), east)
    kind = looked_up(columns.text("event_type"), _EVENT_KINDS, "")
    size, unread = columns.parsed("magnitude")
    (rating,) = numbers_in(columns.text("tor_f_scale"), r"(?i)^e?f?(?P<rating>\d)$")

    reports = Reports(source, len(columns))
    reports.reject_types(columns.text("event_type"), kind == "")
    reports.reject("unknown time zone", np.isnan(east))
    time = local - np.nan_to_num(east).astype(int) * HOUR
    reports.place(time, *map(columns.numbers, ("begin_lat", "begin_lon")))
    reports.reject("unreadable magnitude", unread)
    ends = _track_ends(
        *(np.where(kind == "tornado", columns.numbers(each), np.nan) for each in ("end_lat", "end_lon"))
    )
    _keep_storms(reports, kind, np.where(kind == "tornado", rating, size), KNOT, **ends)
    if reports.good.any():
        reports.cover(
            np.unique(kind[reports.good]), whole_months(local, -int(np.median(east[reports.good])) * HOUR)
        )
    return reports


def is_local_reports(source: Source) -> bool:
    return {"valid", "typetext", "lat", "lon"} <= source.names


def read_local_reports(source: Source, columns: Columns | None = None) -> Reports:
    columns = source.columns() if columns is None else columns
    kind = looked_up(columns.text("typetext"), _EVENT_KINDS, "")
    time, _ = read_times(columns.text("valid"), "valid")
    if "valid2" in columns:  # a spreadsheet turns 202405070213 into 2.02E+11
        time = np.where(np.isnat(time), read_times(columns.text("valid2"), day_first=False)[0], time)
    size, unread = columns.parsed("magf", "mag", "magnitude")
    reports = Reports(source, len(columns))
    reports.reject_types(pc.utf8_upper(columns.text("typetext")), kind == "")
    reports.place(time, columns.numbers("lat"), columns.numbers("lon"))
    reports.reject("unreadable magnitude", unread)
    unit = np.where(matches(columns.text("unit"), "(?i)^k(t|not)"), KNOT, MILE_PER_HOUR)
    # A tornado is rated later, by survey; a 0 here only fills the field.
    _keep_storms(reports, kind, np.where((kind == "tornado") & (size == 0), np.nan, size), unit)
    reports.cover(STORM_REPORTS if source.options.period else np.unique(kind[reports.good]), runs_of(time))
    return reports
