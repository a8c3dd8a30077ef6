"""Airport (ASOS) and road (RWIS) downloads from the Iowa Environmental Mesonet."""

import re

import numpy as np

from ..tables.numbers import matches
from ..tables.times import read_times
from .kinds import KNOT, MILE_PER_HOUR
from .local_times import utc_times
from .patterns import numbers_in
from .periods import MINUTE
from .reports import Reports
from .source import Columns, Source

_TIME = re.compile(r"(?:valid|obtime)_?(?:\((.+)\))?$")
_ROAD = re.compile(r"tfs\d$")
_MEASURED = re.compile(r"(tmp[fc]|dwp[fc]|sknt|sped|gust(_mph)?|peak_wind_(gust(_mph)?|time)|metar|tfs\d)$")
_PLACE = {"station", "lat", "lon", "latitude", "longitude", "elevation"}
# Codes of GRIB2 table 4.201, the most hazardous first. Showers in the vicinity and blowing snow are left out.
_FALLING = r"(?:^|\s)[-+]?(?:SH|TS)?(?:RA|DZ|SN|SG|PL|GS|GR)*"
_PRECIPITATION = {
    3: r"FZ(?:RA|DZ)",
    8: _FALLING + "PL",
    7: _FALLING + "(?:(?:RA|DZ)SN|SN(?:RA|DZ))",
    5: _FALLING + "(?:SN|SG)",
    1: _FALLING + "(?:RA|DZ)",
}
_STATED_ZONE = re.compile(rb"#DEBUG: Time Zone +-> +([\w/+-]+)")


def is_iem_stations(source: Source) -> bool:
    names = source.names
    # `gust` alone is too common a name to promise knots.
    return "station" in names and any(map(_TIME.match, names)) and any(map(_MEASURED.match, names - {"gust"}))


def is_asos(source: Source) -> bool:
    return (is_iem_stations(source) or bool(_STATED_ZONE.search(source.head))) and not is_rwis(source)


def is_rwis(source: Source) -> bool:
    return is_iem_stations(source) and ("obtime" in source.names or any(map(_ROAD.match, source.names)))


def _metar_offsets(columns: Columns, written: np.ndarray) -> np.ndarray | None:
    """Minutes from each written time to UTC, by the day and time in its METAR or in the nearest one."""
    day, hour, minute = numbers_in(columns.text("metar"), r"\b(?P<day>\d\d)(?P<hour>\d\d)(?P<minute>\d\d)Z\b")
    offsets = np.full(len(written), np.nan)
    for shift in (-1, 0, 1):
        date = written.astype("datetime64[D]") + np.timedelta64(shift, "D")
        same_day = (date - date.astype("datetime64[M]")).astype(int) + 1 == day
        offsets = np.where(same_day, (date - written) / MINUTE + hour * 60 + minute, offsets)
    known = np.flatnonzero((offsets % 15 == 0) & (abs(offsets) <= 14 * 60))
    if len(known) <= len(written) / 2:
        return None
    if (offsets[known] == 0).mean() > 0.99:  # UTC, but for a few mistyped reports
        return np.zeros(len(written))
    return offsets[known[np.searchsorted(known, np.arange(len(written))).clip(max=len(known) - 1)]]


def _times(reports: Reports, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    """Report times and peak wind times."""
    source = reports.source
    name, in_header = next(
        ((each.string, each[1]) for each in map(_TIME.match, columns.written) if each), ("valid", None)
    )
    comment = _STATED_ZONE.search(source.head)
    zone = comment[1].decode() if comment else in_header
    if not columns.first("metar", "peak_wind_time"):
        time = utc_times(reports, columns.raw(name), name, zone)
        return time, time
    written, peak = (
        read_times(columns.text(each), each, day_first=source.options.day_first)[0]
        for each in (name, "peak_wind_time")
    )
    offsets = _metar_offsets(columns, written) if "metar" in columns else None
    time = (
        utc_times(reports, columns.text(name), name, zone) if offsets is None else written + offsets * MINUTE
    )
    # Only a peak within the past day can be this report's; across a clock change it may be an hour out.
    ago = written - peak
    return time, np.where((ago >= 0 * MINUTE) & (ago < 1440 * MINUTE), time - ago, time)


def read_iem_stations(source: Source) -> Reports:
    columns = source.columns(
        lambda name: name in _PLACE or name == "wxcodes" or _TIME.match(name) or _MEASURED.match(name),
        lambda name: name not in ("station", "wxcodes"),
    )
    reports = Reports(source, len(columns))
    time, peak_time = _times(reports, columns)

    def measured(*names: str) -> np.ndarray:
        values, unread = columns.parsed(*names)
        source.rejected[f"unreadable {names[0]}"] += int(np.count_nonzero(unread & reports.good))
        return values

    def speed(knots: str, miles: str) -> np.ndarray:
        return measured(knots, miles) * (KNOT if knots in columns else MILE_PER_HOUR)

    def kelvin(fahrenheit: str) -> np.ndarray:
        return (measured(fahrenheit) - 32) / 1.8 + 273.15

    (latitude, odd_north), (longitude, odd_east) = map(
        columns.parsed, ("lat", "lon"), ("latitude", "longitude")
    )
    height = {"elevation": columns.numbers("elevation")} if "elevation" in columns else {}
    reports.place(time, latitude, longitude, needs_position=False, site=columns.raw("station"), **height)
    # A download may have no positions. One that is garbled is a fault, unless `stations` has mended it.
    reports.reject("no valid position", (odd_north | odd_east) & np.isnan(reports.shared["latitude"]))
    for sensor in filter(_ROAD.match, columns.written):
        reports.keep_readings("road_temperature", kelvin(sensor), sensor=sensor)
    gust = speed("gust", "gust_mph")
    reports.keep_readings("gust", gust)
    if columns.first(*(peaks := ("peak_wind_gust", "peak_wind_gust_mph"))):
        reports.keep_readings("gust", speed(*peaks), time=peak_time, sensor="peak")
    gusting = ~np.isnan(gust) | columns.parsed("gust", "gust_mph")[1]
    reports.keep_wind(speed("sknt", "sped"), gusting if columns.first("gust", "gust_mph") else None)
    reports.keep_readings(
        "air_temperature", measured("tmpc") + 273.15 if "tmpc" in columns else kelvin("tmpf")
    )
    if "wxcodes" in columns:
        weather = columns.text("wxcodes")
        found = [matches(weather, each) for each in _PRECIPITATION.values()]
        reports.keep_readings("precipitation_type", np.select(found, list(_PRECIPITATION), np.nan))
    return reports
