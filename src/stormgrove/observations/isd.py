"""NOAA's Integrated Surface Database, fixed-width and CSV, and its successor GHCNh."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view

from ..tables.numbers import matches, parse_numbers
from ..tables.times import read_times, times_from_parts
from .kinds import KNOT
from .patterns import numbers_in, pieces
from .periods import HOUR, MINUTE
from .reports import Reports
from .source import Columns, Source

_MANDATORY = 105
# So that the work on a large file stays in the cache.
_BYTES_AT_ONCE, _RECORDS_AT_ONCE = 2**19, 2048
_RECORD = re.compile(rb"(?m)^\d{4}[0-9A-Z]{6}\d{17}.[+-]\d{5}[+-]\d{6}")
_FAILED = "[2367]"
_CSV_COLUMNS = re.compile(r"(station|date|latitude|longitude|elevation|report_type|wnd|tmp|oc1|od\d|rem)$")
_GHCNH_COLUMNS = re.compile(
    r"(station(_id)?|date|year|month|day|hour|minute|latitude|longitude|elevation|rem|remarks)$"
    r"|(temperature|wind_speed|wind_gust)(_quality_code|_report_type)?$"
)
# GHCNh marks its own failed checks by letter. These letters come from ISD, and mean accepted or corrected.
_GHCNH_FAILED = r"[2367]|[^\dAPIMR;\s]"


class Readings(NamedTuple):
    value: np.ndarray
    failed: np.ndarray


def _keep_reports(
    reports: Reports,
    place: dict,
    wind: Readings,
    gust: Readings,
    gusting: np.ndarray,
    celsius: Readings,
) -> None:
    reports.reject("daily or monthly summary", matches(place["report_type"], "^SO[DM]"))
    place["elevation"] = np.where(abs(place["elevation"] - 4000) < 4900, place["elevation"], np.nan)
    reports.place(**place)
    reports.keep_readings("gust", gust.value, gusting, gust.failed)
    reports.keep_wind(wind.value, gusting, wind.failed)
    reports.keep_readings("air_temperature", celsius.value + 273.15, failed=celsius.failed)


def _keep_peaks(reports: Reports, remarks: pa.Array, groups: pa.Array) -> None:
    """The peak wind of a METAR's remarks at its own time, or else a highest gust of the past hour or less."""
    knots, hour, minute = numbers_in(
        remarks, r"PK WND \d{3}(?P<knots>\d{2,3})/(?P<hour>\d\d)?(?P<minute>\d\d)\b"
    )
    time = reports.shared["time"]
    of_day = (time - time.astype("datetime64[D]")) / MINUTE
    ago = np.where(np.isnan(hour), (of_day - minute) % 60, (of_day - hour * 60 - minute) % 1440) * MINUTE
    remarked = ~np.isnan(knots) & (ago <= 2 * HOUR)
    (tenths,) = numbers_in(groups, r"OD\d[34],?(?:01|99),?(?P<tenths>[01]\d{3}),?[^2367,]")
    speed = np.where(remarked, knots * KNOT, tenths / 10)
    reports.keep_readings("gust", speed, time=np.where(remarked, time - ago, time), sensor="peak")


def is_isd(source: Source) -> bool:
    return bool(_RECORD.search(source.head[:4000]))


def _find(buffer: np.ndarray, *words: bytes) -> np.ndarray:
    """Where any of the words starts, in order."""
    found = []
    for start in range(0, len(buffer), _BYTES_AT_ONCE):
        for word in words:
            block = buffer[start : start + _BYTES_AT_ONCE + len(word) - 1]
            places = np.flatnonzero(block[: max(len(block) - len(word) + 1, 0)] == word[0])
            for offset, letter in enumerate(word[1:], 1):
                places = places[block[places + offset] == letter]
            found.append(start + places)
    return np.sort(np.concatenate(found))


def _first_in_each(places: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The first of the sorted `places` from each start on, or the end if none comes before it."""
    return np.minimum(np.append(places, np.iinfo(int).max)[np.searchsorted(places, starts)], ends)


def _number(characters: np.ndarray) -> np.ndarray:
    """Fixed-width digits, perhaps signed, with one row for each place. NaN where they are anything else."""
    signed = (characters[0] == ord("+")) | (characters[0] == ord("-"))
    digits = characters - np.uint8(ord("0"))
    digits[0, signed] = 0
    value = np.zeros(characters.shape[1], np.int32)
    for place in digits:
        value = value * 10 + place
    return np.where((digits <= 9).all(axis=0), np.where(characters[0] == ord("-"), -value, value), np.nan)


def _tenths(characters: np.ndarray) -> Readings:
    """A value in tenths, then its quality code."""
    value = _number(characters[:-1])
    return Readings(np.where(value == 9999, np.nan, value / 10), np.isin(characters[-1], list(b"2367")))


def _text(characters: np.ndarray) -> pa.Array:
    printable = np.ascontiguousarray(np.where(characters < 127, characters, ord("?")).T)
    offsets = np.arange(len(printable) + 1, dtype=np.int32) * len(characters)
    return pc.ascii_trim_whitespace(
        pa.StringArray.from_buffers(len(printable), pa.py_buffer(offsets), pa.py_buffer(printable))
    )


def read_isd(source: Source) -> Reports:
    buffer = np.frombuffer(source.data + b"\n".ljust(1 + _MANDATORY), np.uint8)
    breaks = _find(buffer, b"\r", b"\n")
    starts, ends = np.append(0, breaks[:-1] + 1), breaks
    whole = ends - starts >= _MANDATORY
    source.rejected["malformed record"] += int(np.count_nonzero(~whole & (buffer[starts] > ord(" "))))
    starts, ends = starts[whole], ends[whole]
    fixed, windows = np.empty((_MANDATORY, len(starts)), np.uint8), sliding_window_view(buffer, _MANDATORY)
    for first in range(0, len(starts), _RECORDS_AT_ONCE):
        fixed[:, first : first + _RECORDS_AT_ONCE] = windows[starts[first : first + _RECORDS_AT_ONCE]].T

    # Optional groups run up to the remarks or the quality notes, whose free text may look like a group.
    notes = _find(buffer, b"REM", b"EQD", b"QNN")
    groups_end = _first_in_each(notes, starts + _MANDATORY, ends)
    gust_start = _first_in_each(_find(buffer, b"OC1"), starts + _MANDATORY, groups_end)
    gusting = gust_start < groups_end
    gust = _tenths(
        np.where(gust_start + 8 <= groups_end, sliding_window_view(buffer, 5)[gust_start + 3].T, 32).astype(
            np.uint8
        )
    )
    wind, declared = _tenths(fixed[65:70]), _number(fixed[:4]) + _MANDATORY

    reports = Reports(source, len(starts))
    reports.reject(
        "malformed record", np.isnan(declared) | ~np.isin(fixed[[28, 34, 87]], list(b"+-")).all(axis=0)
    )
    reports.reject("record cut short", (ends - starts < declared) & (groups_end == ends))
    parts = (_number(fixed[start:end]) for start, end in ((15, 19), (19, 21), (21, 23), (23, 25), (25, 27)))
    place = {
        "time": times_from_parts(*parts),
        "latitude": _number(fixed[28:34]) / 1000,
        "longitude": _number(fixed[34:41]) / 1000,
        "site": _text(fixed[4:15]),
        "elevation": _number(fixed[46:51]),
        "report_type": _text(fixed[41:46]),
    }
    _keep_reports(reports, place, wind, gust, gusting, _tenths(fixed[87:93]))
    if source.options.peaks:
        offsets = np.column_stack([starts + _MANDATORY, groups_end, ends]).ravel()
        ascii_only = pa.py_buffer(np.minimum(buffer, 127))
        sections = pa.LargeStringArray.from_buffers(
            max(len(offsets) - 1, 0), pa.py_buffer(np.append(offsets, 0)), ascii_only
        )
        _keep_peaks(reports, sections[1::3], sections[::3])
    return reports


def is_isd_csv(source: Source) -> bool:
    return {"station", "date"} <= source.names and bool(
        {"wnd", "oc1"} & source.names or {"tmp", "report_type"} <= source.names
    )


def _group(text: pa.Array, before: str = "") -> Readings:
    digits, quality = pieces(text, rf"^{before}(?P<digits>[+-]?\d{{1,4}})[,.](?P<quality>\w)$")
    value = parse_numbers(digits)[0]
    return Readings(np.where(value == 9999, np.nan, value / 10), matches(quality, _FAILED))


def _position(columns: Columns) -> dict:
    return {name: columns.numbers(name) for name in ("latitude", "longitude", "elevation")}


def read_isd_csv(source: Source) -> Reports:
    columns = source.columns(_CSV_COLUMNS.match)
    wind = _group(columns.text("wnd"), r"\d+,\w,\w,")
    place = _position(columns) | {
        "time": read_times(columns.text("date"), "DATE", day_first=source.options.day_first)[0],
        "site": pc.utf8_lpad(columns.text("station"), 11, "0"),  # a spreadsheet drops leading zeros
        "report_type": columns.text("report_type"),
    }
    reports, gusts = Reports(source, len(columns)), columns.text("oc1")
    _keep_reports(reports, place, wind, _group(gusts), matches(gusts, r"\d"), _group(columns.text("tmp")))
    if source.options.peaks:
        groups = pc.binary_join_element_wise("", *map(columns.text, ("od1", "od2", "od3")), "OD1")
        _keep_peaks(reports, columns.text("rem"), groups)
    return reports


def is_ghcnh(source: Source) -> bool:
    checked = {"temperature_quality_code", "wind_speed_quality_code", "wind_gust_quality_code"} & source.names
    return bool(checked and {"station", "station_id"} & source.names)


def read_ghcnh(source: Source) -> Reports:
    columns = source.columns(_GHCNH_COLUMNS.match)
    measured = ("wind_speed", "wind_gust", "temperature")
    wind, gust, celsius = (
        Readings(columns.numbers(name), matches(columns.text(f"{name}_quality_code"), _GHCNH_FAILED))
        for name in measured
    )
    if "hour" in columns:
        time = times_from_parts(*map(columns.numbers, ("year", "month", "day", "hour", "minute")))
    else:
        time, _ = read_times(columns.text("date"), "DATE", day_first=source.options.day_first)
    types = pc.binary_join_element_wise(*(columns.text(f"{name}_report_type") for name in measured), " ")
    (first_type,) = pieces(types, r"(?P<type>FM-?\d+|[A-Z]+)")
    place = _position(columns) | {
        "time": time,
        "site": columns.text("station", "station_id"),
        "report_type": pc.replace_substring_regex(first_type, "^FM-?", "FM-"),
    }
    reports = Reports(source, len(columns))
    _keep_reports(reports, place, wind, gust, matches(columns.text("wind_gust"), r"\d"), celsius)
    if source.options.peaks:
        _keep_peaks(reports, columns.text("rem", "remarks"), columns.text())
    return reports
