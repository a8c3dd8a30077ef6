"""The Storm Prediction Center's daily lists of preliminary reports."""

import csv
import re
from datetime import date
from functools import lru_cache
from math import inf, nan
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..tables.numbers import MISSING_NUMBERS
from .kinds import INCH, MILE_PER_HOUR
from .periods import DAY, HOUR, MINUTE
from .reports import Reports
from .source import Source, UnstatedError

_HEADER_CELLS = {
    role: re.compile(pattern, re.IGNORECASE)
    for role, pattern in {
        "time": "time",
        "size": r"(e?f[-_ ]?scale|speed|size) ?(\(.*)?",
        "latitude": "lat",
        "longitude": "lon",
        "county": "county",
        "state": "state",
    }.items()
}
_TITLE = re.compile(r'(?i)[ "]*raw .* for (\d{6})\b')
_NAME = re.compile(r"(?<!\d)(\d{6})_rpts|(?<!\d)((?:19|20)\d\d-?[01]\d-?[0-3]\d)(?!\d)", re.IGNORECASE)
_KINDS = {"speed": "wind_report", "size": "hail"}
_MAGNITUDE = re.compile(r"(?:ef|f|e|m|u)?-?(\d{1,4}(?:[.,]\d+)?)", re.ASCII | re.IGNORECASE)
_UNKNOWN = {*MISSING_NUMBERS, "efu", "-9"}
_NUMBER = re.compile(r"[-+−]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?")
_CLOCK = re.compile(r"(\d{1,4})(?:\.0+)?|(\d\d?):(\d\d)(?::00)?")
_STATE, _DEGREES = re.compile(r"[A-Za-z]{2}"), re.compile(r"-?\d+[.,]\d+")
_LONGEST_LINE = 20_000


class Section(NamedTuple):
    kind: str
    separator: str
    places: dict[str, int]
    width: int


def _split(line: str, separator: str) -> list[str]:
    cells = (
        next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if '"' in line
        else line.split(separator)
    )
    return [cell.strip() for cell in cells]


def _section(line: str) -> Section | None:
    """The section that a header line starts."""
    if line[:1].isdigit() or "county" not in line[:200].lower():
        return None
    separator = max(",;|\t", key=line.count)
    cells = _split(line[:200], separator)
    places = {
        role: at
        for at, cell in enumerate(cells)
        for role, name in _HEADER_CELLS.items()
        if name.fullmatch(cell)
    }
    if len(places) < len(_HEADER_CELLS) or any("date" in cell.lower() for cell in cells):
        return None
    kind = next(
        (kind for word, kind in _KINDS.items() if cells[places["size"]].lower().startswith(word)), "tornado"
    )
    return Section(kind, separator, places, len(cells))


def is_spc_daily(source: Source) -> bool:
    return any(map(_section, source.head[:2000].decode(errors="replace").splitlines()))


def _day(digits: str) -> date | None:
    digits = digits.replace("-", "")
    try:
        return date.fromisoformat(digits if len(digits) == 8 else ("19" if digits > "9" else "20") + digits)
    except ValueError:
        return None


def _convective_day(source: Source, titled: date | None) -> date:
    named = _NAME.search(source.path.name)
    stated, given = titled or (_day(named[1] or named[2]) if named else None), source.options.day
    if stated and given and stated != given and (titled or (named and named[1])):
        raise InputError(f"{source.path} is for {stated}, but `day` is {given}. Leave `day` out.")
    if day := given or stated:
        return day
    raise UnstatedError(
        f"{source.path} is an SPC daily file, which holds no dates. Give its convective day, as in "
        'day="2024-04-26", or name it like 240426_rpts.csv.',
        ("day",),
    )


def _row(line: str, section: Section) -> list[str]:
    """Time, magnitude, latitude and longitude; nothing if the line is cut short."""
    cells, places = _split(line, section.separator), section.places
    # SPC quotes nothing, so a separator in a place name pushes the later cells along.
    for shift in range(len(cells) - section.width + 1):
        if _STATE.fullmatch(cells[places["state"] + shift]) and _DEGREES.fullmatch(
            cells[places["latitude"] + shift]
        ):
            break
    else:
        shift = 0
    wanted = places["time"], places["size"], places["latitude"] + shift, places["longitude"] + shift
    # A line that ends at its longitude, with cells still to come, may have lost digits.
    return [cells[at] for at in wanted] if len(cells) >= min(section.width, max(wanted) + 2) else []


def _number(text: str) -> float:
    return float(text.replace(",", ".").replace("−", "-")) if _NUMBER.fullmatch(text) else nan


@lru_cache(4096)
def _minutes(text: str) -> float:
    """After midnight of the convective day, which runs from 12 UTC to 12 UTC of the next date."""
    found = _CLOCK.fullmatch(text)
    hour, minute = divmod(int("".join(found.groups(""))), 100) if found else (nan, nan)
    return (hour + 24 * (hour < 12)) * 60 + minute if hour < 24 and minute < 60 else nan


@lru_cache(4096)
def _magnitude(text: str, kind: str) -> float:
    """In our units; NaN if it is unknown, and infinite if it is unreadable."""
    if text.lower() in _UNKNOWN:
        return nan
    found = _MAGNITUDE.fullmatch(text)
    size = _number(found[1]) if found else inf
    if kind == "tornado":
        return size
    # Hail is in hundredths of an inch, unless a user has already divided it.
    scale = MILE_PER_HOUR if kind == "wind_report" else INCH if size < 10 else INCH / 100
    return round(size * scale, 9) or nan


def read_spc_daily(source: Source) -> Reports:
    """A day holds a few hundred rows at most, which are quicker to read one by one than as columns."""
    rows, kinds, sections = [], [], []
    titled = section = None
    for line in source.data.decode().replace("\r", "\n").split("\n"):
        line = line[:_LONGEST_LINE]
        if title := _TITLE.match(line[:200]):
            titled = _day(title[1])
        elif started := _section(line):
            section, midnight = started, np.datetime64(_convective_day(source, titled), "m")
            sections.append((section.kind, midnight + 12 * HOUR))
            start = int(midnight.astype(int))
        elif section and line.strip(f'{section.separator} "\x1a') and not line.startswith("#"):
            if cells := _row(line, section):
                clock, size, north, east = cells
                rows.append(
                    (start + _minutes(clock), _magnitude(size, section.kind), _number(north), _number(east))
                )
                kinds.append(section.kind)
            else:
                source.rejected["wrong number of cells"] += 1
    minutes, value, latitude, longitude = np.array(rows, float).reshape(-1, 4).T
    reports = Reports(source, len(rows))
    reports.place(np.datetime64("1970") + minutes * MINUTE, latitude, longitude)
    reports.reject("unreadable magnitude", np.isinf(value))
    reports.keep(np.array(kinds, str), value)
    for kind, noon in sections:
        reports.cover([kind], [(noon, noon + DAY)])
    return reports
