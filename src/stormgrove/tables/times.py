"""Dates and times in any usual spelling, into UTC."""

import re
from datetime import timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError, suggestion
from .numbers import MISSING_NUMBERS, as_text, bad_value, distinct_text, matches, without_missing

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = "mon|tue|wed|thu|fri|sat|sun"
_WEEKDAY = rf"(?:(?:{_DAYS})[a-z]*\.?,? +)?"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_CLOCK = (
    r"(?:(?:,? +(?:at +)?|[t_:])(?P<hour>\d\d?)"
    r"(?:[:.h]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d(?:\.\d+)?))?)?"
    r" *(?P<half>[ap]\.?m\.?)?)? *(?P<utc>z|utc|gmt)? *(?:(?P<east>[+-]\d\d?):?(?P<east_minutes>\d\d)?)?$"
)
# Where `day` and `month` are both numbers and come first, their order is settled for the whole column.
_EITHER_ORDER = rf"(?P<day>\d\d?)(?:[-/ ]|\. ?)(?P<month>\d\d?)(?:[-/ ]|\. ?){_YEAR}"
_DATES = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    _EITHER_ORDER,
    rf"{_DAY}[-/ ]?{_MONTH},?[-/ ]?{_YEAR}",
    rf"{_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}",
    rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    r"(?P<year>\d{4})(?:[-/](?P<month>\d\d))?",
)
_START_OF_DATE = rf"(?i)^(\d|{'|'.join(_MONTHS)}|{_DAYS})"
_PARTS = ("year", "month", "day", "hour", "minute", "second", "east", "east_minutes")
_NAT = np.datetime64("NaT", "us")
_TIME_WORDS = re.compile(
    r"(?<!up)date|datum|time|valid|stamp|epoch|ymd|yyyy|(?<![a-z])(?:day|dtg|init|run)(?![a-z])"
)


def time_zone(name: str) -> tzinfo:
    """A zone by its name, such as America/Chicago, or by its offset, such as UTC-6."""
    if found := re.fullmatch(r"(?:utc|gmt|z)?(?:([+-])(1[0-4]|0?\d):?([0-5]\d)?)?", name.strip().lower()):
        offset = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
        return timezone(-offset if found[1] == "-" else offset)
    known = {each.lower(): each for each in available_timezones()}
    if (key := name.strip().lower().replace(" ", "_")) not in known:
        advice = suggestion(name, sorted(known.values())) if "/" in name else ""
        raise InputError(f"{name!r} is not a time zone. Write it like 'America/Chicago' or 'UTC-6'. {advice}")
    return ZoneInfo(known[key])


def times_from_parts(year: Any, month: Any, day: Any, hour: Any = 0, minute: Any = 0, second: Any = 0) -> Any:
    """datetime64[us], and NaT where the parts make no time. 24:00 is the end of the day."""
    parts = np.broadcast_arrays(
        *(np.asarray(each, float) for each in (year, month, day, hour, minute, second))
    )
    good = (parts[3] < 24) | (parts[4] + parts[5] == 0)
    for part, low, high in zip(parts, (1700, 1, 1, 0, 0, 0), (2200, 12, 31, 24, 59, 60), strict=True):
        good &= (part >= low) & (part <= high)
    year, month, day, hour, minute, second = (np.where(good, part, 1) for part in parts)
    months = ((year - 1970) * 12 + month - 1).astype("int64").astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("int64").astype("timedelta64[D]")
    clock = np.round((hour * 3600 + minute * 60 + second) * 1e6).astype("int64").astype("timedelta64[us]")
    return np.where(good & (days.astype("datetime64[M]") == months), days + clock, _NAT)


def _parts(text: pa.Array) -> dict[str, np.ndarray]:
    parts = {name: np.full(len(text), np.nan) for name in _PARTS}
    parts |= {name: np.zeros(len(text), bool) for name in ("zoned", "either_order")}
    for date in _DATES:
        rows = np.flatnonzero(np.isnan(parts["year"]))
        if not len(rows):
            break
        found = pc.extract_regex(text.take(rows), f"^{_WEEKDAY}{date}{_CLOCK if 'day' in date else '$'}")
        rows, found = rows[found.is_valid().to_numpy(zero_copy_only=False)], found.drop_null()
        if not len(rows):
            continue
        groups = {field.name: found.field(field.name) for field in found.type}
        if _MONTH in date:
            groups["month"] = pc.add(pc.index_in(groups["month"], pa.array(_MONTHS)), 1).cast(pa.string())
        for name in _PARTS:
            default = "1" if name in ("month", "day") else "0"
            digits = groups.get(name, pa.repeat(default, len(rows)))
            parts[name][rows] = pc.if_else(pc.equal(digits, ""), default, digits).cast(pa.float64())
        if "half" in groups:
            hour, twelve = parts["hour"][rows], matches(groups["half"], ".")
            hour_of_day = np.where(hour <= 12, hour % 12 + 12 * matches(groups["half"], "p"), np.nan)
            parts["hour"][rows] = np.where(twelve, hour_of_day, hour)
            parts["zoned"][rows] = matches(groups["utc"], ".") | matches(groups["east"], ".")
        parts["either_order"][rows] = date == _EITHER_ORDER
    short = parts["year"] < 100
    parts["year"][short] += np.where(parts["year"][short] < 50, 2000, 1900)
    return parts


def _day_comes_first(text: pa.Array, parts: dict[str, np.ndarray], name: str | None) -> bool:
    first, second, either = parts["day"], parts["month"], parts["either_order"]
    day_first, month_first = either & (first > 12) & (second <= 12), either & (second > 12) & (first <= 12)
    if day_first.any() and month_first.any():
        one, other = (text[int(np.argmax(mask))].as_py() for mask in (day_first, month_first))
        raise InputError(
            f"Column {name!r} puts the day first in {one!r} and the month first in {other!r}. "
            "Write all dates as year-month-day."
        )
    # Dates with dots put the day first wherever they are used.
    unsure = either & (first != second) & (first <= 12) & (second <= 12) & ~matches(text, r"^\d+\.")
    if unsure.any() and not (day_first | month_first).any():
        raise InputError(
            f"Column {name!r} holds dates such as {text[int(np.argmax(unsure))].as_py()!r}, where either "
            "the day or the month may come first. Write them as year-month-day."
        )
    return not month_first.any()


def _from_counts(text: pa.Array) -> np.ndarray | None:
    """Spreadsheet day numbers, or seconds or milliseconds since 1970, if all values are of one such kind."""
    if not pc.all(pc.match_substring_regex(text, r"^\d{5,13}(\.\d+)?$")).as_py():
        return None
    counts = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    for origin, seconds in (("1899-12-30", 86400), ("1970-01-01", 1), ("1970-01-01", 1e-3)):
        since_1970 = np.round(counts * seconds) + np.datetime64(origin, "s").astype("int64")
        if np.nanmin(since_1970) > (-7e8 if seconds > 1 else 3e8) and np.nanmax(since_1970) < 4.2e9:
            return since_1970.astype("datetime64[s]").astype("datetime64[us]")
    return None


def _read(text: pa.Array, name: str | None, day_first: bool | None) -> tuple[np.ndarray, np.ndarray]:
    """Times, and a mask of those that state their zone and so are in UTC."""
    try:
        text[:50].cast(pa.timestamp("us"))  # a failing cast goes through every row first
        return text.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False), np.zeros(len(text), bool)
    except pa.ArrowInvalid:
        pass
    spaced = pc.replace_substring_regex(pc.utf8_lower(text), r"[\s\x{a0}\x{202f}]+", " ")
    parts = _parts(pc.replace_substring_regex(spaced, r"^(\d{8})(\d\d|\d{4}|\d{6})(z?)$", r"\1t\2\3"))
    if not (_day_comes_first(text, parts, name) if day_first is None else day_first):
        swap = parts["either_order"]
        parts["day"][swap], parts["month"][swap] = parts["month"][swap], parts["day"][swap]
    times = times_from_parts(*(parts[part] for part in _PARTS[:6]))
    if (~np.isnat(times)).sum() < (len(text) - text.null_count) / 2 and (
        counts := _from_counts(text)
    ) is not None:
        return counts, matches(text, r"^\d{9}")
    east = np.nan_to_num(parts["east"] * 60 + np.copysign(parts["east_minutes"], parts["east"]))
    return times - east.astype("int64").astype("timedelta64[m]"), parts["zoned"]


def read_times(
    column: Any, name: str | None = None, *, zone: str | None = None, day_first: bool | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """UTC times with NaT for any that cannot be read, and a mask of those that state no zone.

    A local time that the clocks skip or pass twice is NaT.
    """
    column = column.to_pandas() if isinstance(column, pa.Array | pa.ChunkedArray) else pd.Series(column)
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return column.dt.tz_convert(None).to_numpy("datetime64[us]"), np.zeros(len(column), bool)
    if column.dtype.kind == "M":
        times, zoned = column.to_numpy("datetime64[us]"), np.zeros(len(column), bool)
    else:
        text, rows = distinct_text(column)
        distinct = _read(without_missing(text, MISSING_NUMBERS), name or column.name, day_first)
        times, zoned = (each[rows] for each in distinct)
    unzoned = ~zoned & ~np.isnat(times)
    if zone is not None:
        local = pd.DatetimeIndex(times).tz_localize(time_zone(zone), ambiguous="NaT", nonexistent="NaT")
        times = np.where(unzoned, local.tz_convert(None).to_numpy("datetime64[us]"), times)
    return times, unzoned


def parse_times(
    column: Any, name: str | None = None, *, zone: str | None = None, day_first: bool | None = None
) -> np.ndarray:
    """datetime64[us] in UTC, with NaT for what is missing. Times that state no zone are in `zone`, or UTC."""
    times, _ = read_times(column, name, zone=zone, day_first=day_first)
    if (unread := np.isnat(times)).any():
        unread &= without_missing(as_text(column), MISSING_NUMBERS).is_valid().to_numpy(zero_copy_only=False)
    if unread.any():
        raise bad_value(column, name, unread, "which is not a date or time. Write it like 2024-01-31 18:00.")
    return times


def holds_dates(column: pd.Series) -> bool:
    """Whether most of a column is dates. Bare numbers count only under a name such as `date`."""
    if column.dtype.kind == "M":
        return bool(column.notna().any())
    name = str(column.name).lower()
    named = bool(_TIME_WORDS.search(name))
    if column.dtype.kind in "bm" or (column.dtype.kind in "iuf" and not named):
        return False
    column = column.dropna()
    text = without_missing(as_text(column.iloc[:: max(1, len(column) // 200)])).drop_null()
    bare = r"^[\d.]{0,4}$" if re.search("date|datum|valid", name) else r"^\d{0,7}(\.\d+)?$"
    if not len(text) or matches(text, bare if named else r"^\d*(\.\d+)?$").mean() > 0.5:
        return False
    if matches(text, _START_OF_DATE).mean() <= 0.5:  # far quicker than trying each form
        return False
    return any((~np.isnat(_read(text, name, first)[0])).mean() > 0.5 for first in (True, False))


def date_columns(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame.columns if holds_dates(frame[name])]
