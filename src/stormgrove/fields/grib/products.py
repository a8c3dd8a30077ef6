"""What a GRIB field is, and when: its product section, in the same terms for both editions."""

import struct
import zlib
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..levels import level_name
from .messages import Message, handle_of, load_eccodes, signed

ECMWF = 98
_ERA5, _ERA5_LAND = "ea", "l5"
STATISTICS = {0: "mean", 1: "sum", 2: "max", 3: "min", 4: "change", 255: "range"}
# Code table 4.4. GRIB1 gives other meanings to 13 and 14.
_SECONDS = {0: 60, 1: 3600, 2: 86400, 10: 10800, 11: 21600, 12: 43200, 13: 1, 254: 1}
_GRIB1_SECONDS = _SECONDS | {13: 900, 14: 1800}
_MONTHS = {3: 1, 4: 12, 5: 120, 6: 360, 7: 1200}
# Product templates that begin like 4.0, and where each describes its window, if it has one.
_WINDOW_AT = {0: 0, 1: 0, 2: 0, 5: 0, 6: 0, 15: 0, 60: 0, 8: 34, 9: 47, 10: 35, 11: 37, 12: 36, 61: 44}
_ENSEMBLE_SUMMARIES = {0: "mean", 1: "weighted_mean", 2: "deviation", 4: "spread", 8: "min", 9: "max"}
# GRIB1 level types: the GRIB2 type, the factor to its unit, and whether the two octets are two bounds.
_GRIB1_LEVELS = {
    20: (20, 0.01, False),
    100: (100, 100.0, False),
    101: (100, 1000.0, True),
    102: (101, 1.0, False),
    103: (102, 1.0, False),
    105: (103, 1.0, False),
    106: (103, 100.0, True),
    107: (104, 1e-4, False),
    108: (104, 0.01, True),
    109: (105, 1.0, False),
    111: (106, 0.01, False),
    112: (106, 0.01, True),
    115: (108, 100.0, False),
    116: (108, 100.0, True),
    210: (100, 1.0, False),
}


class Identity(NamedTuple):
    """All that decides a field's name."""

    edition: int
    centre: int
    code: str
    level: str
    statistic: str | None
    wording: str = "{}"
    """How the name is changed for a probability, a percentile or a summary of members."""


class Product(NamedTuple):
    identity: Identity
    run_time: np.datetime64
    valid_time: np.datetime64
    window_start: np.datetime64 | None
    member: int | None


def read_product(message: Message) -> Product:
    return _grib1(message) if message.edition == 1 else _grib2(message)


def look_up(message: Message, *keys: str) -> list[Any]:
    """The values of ecCodes keys; None for those that the message lacks."""
    eccodes = load_eccodes()
    with handle_of(message) as handle:
        return [
            eccodes.codes_get(handle, key) if eccodes.codes_is_defined(handle, key) else None for key in keys
        ]


@lru_cache(maxsize=4096)
def _time(year: int, month: int, day: int, hour: int, minute: int, second: int = 0) -> np.datetime64:
    return np.datetime64(datetime(year, month, day, hour, minute, second), "s")


def _after(time: np.datetime64, count: int, unit: int, seconds: dict[int, int] = _SECONDS) -> np.datetime64:
    if not count:
        return time
    if unit in _MONTHS:
        month = time.astype("datetime64[M]")
        return month + np.timedelta64(count * _MONTHS[unit], "M") + (time - month)
    if unit not in seconds:
        raise ValueError(f"unknown unit of time {unit}")
    return time + np.timedelta64(count * seconds[unit], "s")


def _scaled(octets: bytes) -> float | None:
    if octets[1:] == b"\xff\xff\xff\xff":
        return None
    return signed(octets[1:]) / 10.0 ** (0 if octets[0] == 255 else signed(octets[:1]))


@lru_cache(maxsize=4096)
def _level(surfaces: bytes) -> str:
    kind, other_kind = surfaces[0], surfaces[6]
    first, second = _scaled(surfaces[1:6]), _scaled(surfaces[7:12])
    if other_kind in (kind, 255):
        return level_name(kind, first, second if other_kind == kind else None)
    if (kind, other_kind) == (1, 8):
        return "atmosphere"
    if {kind, other_kind} == {1, 103}:
        return level_name(103, 0, first if kind == 103 else second)
    return f"{level_name(kind, first)}_to_{level_name(other_kind, second)}"


def _grib2(message: Message) -> Product:
    section = message.product
    template = int.from_bytes(section[7:9])
    centre = int.from_bytes(message.identification[5:7])
    code = f"{message.discipline}/{section[9]}/{section[10]}"
    run = _time(*struct.unpack_from(">H5B", message.identification, 12))
    if template not in _WINDOW_AT:
        return _rare_template(message, template, centre, code, run)
    start = statistic = None
    if at := _WINDOW_AT[template]:
        *end, process, unit, length = struct.unpack_from(">H5B5xBxBI", section, at)
        statistic = STATISTICS.get(process, f"statistic{process}")
        valid = _time(*end)
        start = _after(valid, -length, unit)
    else:
        valid = _after(run, signed(section[18:22]), section[17])
    member = None
    if template in (1, 11, 60, 61):
        # NCEP numbers negative and positive perturbations alike.
        member = -section[35] if section[34] == 2 else section[35]
    identity = Identity(2, centre, code, _level(section[22:34]), statistic, _wording(template, section))
    return Product(identity, run, valid, start, member)


def _wording(template: int, section: bytes) -> str:
    if template in (2, 12):
        return f"ensemble_{_ENSEMBLE_SUMMARIES.get(section[34], f'summary{section[34]}')}_{{}}"
    if template in (6, 10):
        return f"percentile_{section[34]}_of_{{}}"
    if template == 15:
        return f"area_{STATISTICS.get(section[34], section[34])}_of_{{}}"
    if template in (5, 9):
        lower, upper = (f"{_scaled(section[at : at + 5]) or 0:g}" for at in (37, 42))
        events = {0: f"below_{lower}", 1: f"above_{upper}", 3: f"above_{lower}", 4: f"below_{upper}"}
        return f"probability_of_{{}}_{events.get(section[36], f'from_{lower}_to_{upper}')}"
    return "{}"


def _rare_template(message: Message, template: int, centre: int, code: str, run: np.datetime64) -> Product:
    """Satellite bands, aerosols and the like, told apart by a digest of what their templates add."""
    surface = "typeOfFirstFixedSurface", "level"
    detail = "constituentType", "aerosolType", "scaledValueOfCentralWaveNumber", "scaledValueOfFirstSize"
    more = ("scaledValueOfFirstWavelength", "tileIndex", "probabilityType", "scaledValueOfUpperLimit")
    day, clock, member, *rest = look_up(
        message, "validityDate", "validityTime", "perturbationNumber", *surface, *detail, *more, "stepType"
    )
    valid = _time(day // 10000, day // 100 % 100, day % 100, clock // 100, clock % 100) if day else run
    level = "atmosphere" if rest[0] is None else f"{rest[0]}_{rest[1]}"
    wording = f"{{}}_template{template}_{zlib.crc32(repr(rest).encode()) & 0xFFFF:04x}"
    return Product(Identity(2, centre, code, level, None, wording), run, valid, None, member)


def _grib1(message: Message) -> Product:
    section = message.product
    table, centre, parameter, kind = section[3], section[4], section[8], section[9]
    run = _time((section[24] - 1) * 100 + section[12], *section[13:17])
    unit, first, second, meaning = section[17:21]
    statistic = {0: None, 1: None, 10: None, 2: "max", 3: "mean", 4: "sum", 5: "change"}.get(meaning, "mean")
    start = None
    if meaning in (2, 3, 4, 5):
        start, valid = (_after(run, step, unit, _GRIB1_SECONDS) for step in (first, second))
    else:
        valid = _after(run, first * 256 + second if meaning == 10 else first, unit, _GRIB1_SECONDS)
    # Outside the range that was renumbered, the two editions agree on level types.
    kind, size, layer = _GRIB1_LEVELS.get(kind, (kind + 1000 * (100 <= kind < 200), 1.0, False))
    bounds = section[10:12] if layer else [int.from_bytes(section[10:12])]
    level = level_name(kind, *(bound * size for bound in bounds))
    member = None
    if centre == ECMWF and len(section) > 40:
        member, archive = _ecmwf_labels(message)
        if archive == _ERA5_LAND and statistic == "sum":
            start = run  # It sums from midnight, whatever the header says.
        # ERA5 takes some surface fields from short forecasts, but is one analysis to its users.
        if archive == _ERA5 and kind == 1 and (start is not None or first <= 12):
            run = valid
    elif centre == 7 and len(section) > 44 and section[40] == 1 and section[41] <= 3:
        member = {1: 0, 2: -section[42], 3: section[42]}.get(section[41])
    code = f"{2 if table <= 3 else table}/{parameter}"
    return Product(Identity(1, centre, code, level, statistic), run, valid, start, member)


_labels: dict[bytes, tuple[int | None, str]] = {}


def _ecmwf_labels(message: Message) -> tuple[int | None, str]:
    """The member, and the archive's class, from ECMWF's local section."""
    local = message.product[40:]
    if local not in _labels:
        number, total, archive, kind = look_up(message, "number", "totalNumber", "marsClass", "marsType")
        in_ensemble = number or total or kind in ("cf", "pf")
        _labels[local] = number if in_ensemble else None, archive
    return _labels[local]
