"""The Storm Prediction Center's daily lists of preliminary reports."""

import csv
import re
from datetime import date

import numpy as np
import pyarrow as pa

from ..errors import InputError
from ..tables.numbers import parse_numbers
from .kinds import INCH, MILE_PER_HOUR
from .patterns import clock, looked_up
from .periods import DAY, HOUR
from .reports import Reports
from .source import Source, UnstatedError

_HEADER = re.compile(r'(?i)[ "]*time[ "]*([,;|\t])[ "]*(e?f[-_ ]?scale|speed|size)\b.*county.*lat')
_TITLE = re.compile(r'(?i)[ "]*raw .* for (\d{6})\b')
_NAME = re.compile(r"(?<!\d)(\d{6})_rpts|(?<!\d)((?:19|20)\d\d-?[01]\d-?[0-3]\d)(?!\d)", re.IGNORECASE)
_KINDS = {"speed": "wind_report", "size": "hail"}
_MAGNITUDE = re.compile(r"(?i)(?:ef|f|e|m|u)?-?(?=\d)")
_STATE, _DEGREES = re.compile(r"[A-Za-z]{2}"), re.compile(r"-?\d+[.,]\d+")
_LONGEST_LINE = 20_000


def is_spc_daily(source: Source) -> bool:
    return any(_HEADER.match(line[:200]) for line in source.head[:2000].decode(errors="replace").splitlines())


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


def _cells(line: str, separator: str) -> list[str]:
    """Time, magnitude, latitude and longitude. SPC quotes nothing, so any text may hold separators."""
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    for state in range(4, min(8, len(cells) - 2)):
        if _STATE.fullmatch(cells[state]) and _DEGREES.fullmatch(cells[state + 1]):
            break
    else:
        state = 4
    # Without the comment's separator, the longitude may have lost its last digits.
    return [*cells[:2], *cells[state + 1 : state + 3]] if len(cells) > state + 3 else []


def read_spc_daily(source: Source) -> Reports:
    rows, kinds, days, sections = [], [], [], []
    titled, separator = None, ","
    for line in re.split(r"[\r\n]+", source.data.decode()):
        line = line[:_LONGEST_LINE]
        if title := _TITLE.match(line[:200]):
            titled = _day(title[1])
        elif header := _HEADER.match(line[:200]):
            separator = header[1]
            sections.append((_KINDS.get(header[2].lower(), "tornado"), _convective_day(source, titled)))
        elif sections and line.strip(f'{separator} "\x1a') and not line.startswith("#"):
            if cells := _cells(line, separator):
                rows.append(cells)
                kinds.append(sections[-1][0])
                days.append(sections[-1][1])
            else:
                source.rejected["wrong number of cells"] += 1
    times, sizes, norths, easts = zip(*rows, strict=True) if rows else [()] * 4
    hour, minute = clock(pa.array(times, pa.string()))
    known = (hour < 24) & (minute < 60)
    # The day runs from 12 UTC to 12 UTC, so earlier hours belong to the next date.
    minutes = np.where(known, (hour + 24 * (hour < 12)) * 60 + minute, 0).astype("timedelta64[m]")
    time = np.where(known, np.array(days, "datetime64[D]") + minutes, np.datetime64("NaT", "m"))
    bare = [
        "" if size.upper() == "EFU" else _MAGNITUDE.sub("", size, 1) if size[:1].isalpha() else size
        for size in sizes
    ]
    size, unread = parse_numbers(pa.array(bare, pa.string()))
    kind = np.array(kinds, str)
    scale = looked_up(pa.array(kinds, pa.string()), {"HAIL": INCH / 100, "WIND_REPORT": MILE_PER_HOUR}, 1.0)
    scale[(kind == "hail") & (size < 10)] = INCH  # already turned from hundredths into inches

    reports = Reports(source, len(rows))
    reports.place(time, *(parse_numbers(pa.array(each, pa.string()), ",")[0] for each in (norths, easts)))
    reports.reject("unreadable magnitude", unread)
    reports.keep(kind, np.where((size == 0) & (kind != "tornado"), np.nan, np.round(size * scale, 9)))
    for name, day in sections:
        start = np.datetime64(day) + 12 * HOUR
        reports.cover([name], [(start, start + DAY)])
    return reports
