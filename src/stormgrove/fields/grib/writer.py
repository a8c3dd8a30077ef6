"""Writing GRIB2, with simple packing and NCEP's tables."""

import math
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...errors import InputError
from ...grids import Grid
from ...grids.geographic import GeographicGrid
from ...grids.projected import ProjectedGrid
from ...tasks import atomic_path, map_threads, thread_count
from ..catalogue import Catalogue, load_catalogue
from ..levels import parse_level
from ..times import Span, Time, as_span, as_time
from .messages import grib2_parts
from .products import STATISTICS

_ABSENT = b"\xff" * 6
_BLOCK = 1 << 16
"""So many values stay in the processor's cache while they are packed."""
_PROCESSES = {name: code for code, name in STATISTICS.items()}


@dataclass(frozen=True)
class GribField:
    """A field to write: `values` are rows × columns on `grid`, in the catalogue's unit, NaN where missing."""

    name: str
    values: ArrayLike
    grid: Grid
    run_time: Time
    valid_time: Time
    window: Span | None = None
    """The length of the window that ends at `valid_time`. Sums, means and extremes default to an hour."""
    member: int | None = None
    above: float | None = None
    """With this or `below`, the values are the probability, in percent, that the field passes it."""
    below: float | None = None
    grid_relative: bool = False
    """Whether wind components lie along the grid's axes."""
    note: str = ""
    """Text for the section that GRIB2 leaves to local use."""


def write_grib(path: str | Path, fields: Iterable[GribField], *, catalogue: Catalogue | None = None) -> None:
    """Write one message for each field, to 1 part in 32,000 of its range or better.

    A field outside the catalogue needs an entry with its `grib` code, through `load_catalogue`.
    """
    catalogue = catalogue or load_catalogue()
    fields = iter(fields)
    with atomic_path(path) as partial, partial.open("wb") as file:
        while batch := list(islice(fields, 2 * thread_count())):
            each_of = map_threads if batch[0].grid.size > _BLOCK else map
            for parts in each_of(lambda field: _message(field, catalogue), batch):
                file.writelines(parts)


def _section(number: int, *parts: bytes) -> bytes:
    return b"".join(((5 + sum(map(len, parts))).to_bytes(4), bytes([number]), *parts))


def _signed(value: float, size: int = 4) -> bytes:
    return (abs(round(value)) | (round(value) < 0) << (8 * size - 1)).to_bytes(size)


def _scaled(value: float | None) -> bytes:
    if value is None:
        return _ABSENT[:5]
    digits = 0
    while not math.isclose(value * 10**digits, round(value * 10**digits)) and abs(value) * 10**digits < 1e8:
        digits += 1
    return bytes([digits]) + _signed(value * 10**digits)


def _clock(time: datetime) -> bytes:
    return struct.pack(">H5B", *time.timetuple()[:6])


def _duration(span: timedelta) -> bytes:
    seconds = int(span.total_seconds())
    unit, size = next((unit, size) for unit, size in ((1, 3600), (0, 60), (13, 1)) if seconds % size == 0)
    return bytes([unit]) + _signed(seconds // size)


@lru_cache(maxsize=1024)
def _coded(name: str, catalogue: Catalogue) -> tuple[list[int], bytes, str | None, float]:
    """The parameter's numbers, its two surfaces, its statistic and its scale."""
    field = catalogue[name]
    surface = parse_level(field.level)
    if not field.definition.grib or not surface:
        raise InputError(f"{name!r} cannot be written as GRIB2. Give its entry a `grib` code and a level.")
    kind, low, high = surface
    if high is None:
        surfaces = bytes([kind]) + _scaled(low or 0) + _ABSENT
    else:
        # The top of a layer comes first.
        top, bottom = (high, low) if kind in (102, 103, 108) else (low, high)
        surfaces = bytes([kind]) + _scaled(top) + bytes([kind]) + _scaled(bottom)
    numbers = [int(number) for number in field.definition.grib[0].split("/")]
    return numbers, surfaces, field.statistic, field.definition.scale


def _message(field: GribField, catalogue: Catalogue) -> list[bytes | memoryview]:
    (discipline, *parameter), surfaces, statistic, scale = _coded(field.name, catalogue)
    run, valid = (as_time(time).astype(datetime) for time in (field.run_time, field.valid_time))
    is_probability = field.above is not None or field.below is not None
    template, detail, start = 0, b"", valid
    if is_probability:
        event = 0 if field.above is None else 1 if field.below is None else 2
        limits = (field.above, field.below) if event == 2 else (field.below, field.above)
        template, detail = 5, bytes([0, 1, event]) + _scaled(limits[0]) + _scaled(limits[1])
    elif field.member is not None:
        if not 0 <= field.member < 255:
            raise InputError(f"GRIB2 cannot hold member {field.member}. Number members from 0 to 254.")
        template, detail = 1, bytes([3 if field.member else 0, field.member, 255])
    if statistic:
        hour = max(min(timedelta(hours=1), valid - run), timedelta(0))
        start = valid - (hour if field.window is None else as_span(field.window).astype(timedelta))
        template = {0: 8, 1: 11, 5: 9}[template]
        detail += _clock(valid) + struct.pack(">BI2B", 1, 0, _PROCESSES[statistic], 2)
        detail += _duration(valid - start) + b"\xff\0\0\0\0"
    elif field.window is not None:
        raise InputError(
            f"{field.name!r} is an instant's value. Drop its window, or name it 'max_{field.name}'."
        )
    head = struct.pack(">2H5BHB", 0, template, *parameter, 5 if is_probability else 2, 0, 255, 0, 0)
    values = field.grid.flatten(field.values)
    return grib2_parts(
        discipline,
        _section(1, struct.pack(">2H3B", 7, 0, 2, 1, 1), _clock(run), b"\2\1"),
        _section(2, field.note.encode()) if field.note else b"",
        _grid_section(field.grid, field.grid_relative),
        _section(4, head, _duration(start - run), surfaces, detail),
        *_packed(values if is_probability or scale == 1 else values / np.float32(scale)),
    )


def _packed(values: np.ndarray) -> list[bytes | memoryview]:
    bitmap, least, greatest = _section(6, b"\xff"), float(values.min()), float(values.max())
    if not math.isfinite(least + greatest):
        present = np.isfinite(values)
        bitmap, values = _section(6, b"\0", np.packbits(present).tobytes()), values[present]
        least, greatest = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    exponent, bits, codes = 0, 0, np.empty(values.size if greatest > least else 0, ">u2")
    if codes.size:
        exponent, bits = max(math.ceil(math.log2((greatest - least) / 65535)), -127), 16
        for start in range(0, codes.size, _BLOCK):
            block = slice(start, start + _BLOCK)
            codes[block] = np.rint((values[block] - least) * 2.0**-exponent)
    packing = struct.pack(">IHf", values.size, 0, least) + _signed(exponent, 2) + bytes([0, 0, bits, 0])
    return [_section(5, packing), bitmap, struct.pack(">IB", 5 + codes.nbytes, 7), codes.view(np.uint8).data]


def _degrees(*angles: Any) -> bytes:
    return b"".join(_signed(float(angle) * 1e6) for angle in angles)


def _point(latitude: Any, longitude: Any) -> bytes:
    return _degrees(latitude, longitude % 360)


@lru_cache(maxsize=32)
def _grid_section(grid: Grid, grid_relative: bool) -> bytes:
    flags = bytes([0x30 | 8 * grid_relative])
    earth, described = b"\6" + _ABSENT[:5] * 3, None
    if isinstance(grid, GeographicGrid):
        described = _geographic(grid, flags)
    elif isinstance(grid, ProjectedGrid):
        major, minor = (grid.cf_attributes[f"semi_{axis}_axis"] for axis in ("major", "minor"))
        if major != minor:
            earth = b"\7" + _ABSENT[:5] + _scaled(major) + _scaled(minor)
        elif major != 6371229:
            earth = b"\1" + _scaled(major) + _ABSENT[:5] * 2
        described = _projected(grid, flags)
    if not described:
        raise InputError(
            f"GRIB2 cannot describe this grid ({grid}). Write NetCDF, or remap it to a named grid."
        )
    template, details = described
    counts = struct.pack(">2I", *grid.shape[::-1])
    return _section(3, struct.pack(">BIHH", 0, grid.size, 0, template), earth, counts, details)


def _geographic(grid: GeographicGrid, flags: bytes) -> tuple[int, bytes] | None:
    y, x = grid.axes
    if any(np.abs(axis - np.linspace(axis[0], axis[-1], axis.size)).max() > 1e-3 for axis in (y, x)):
        return None
    steps = _degrees(*(np.ptp(axis) / max(axis.size - 1, 1) for axis in (x, y)))
    details = bytes(4) + _ABSENT[:4] + _point(y[0], x[0]) + flags + _point(y[-1], x[-1]) + steps + b"\x40"
    return (1, details + _point(*grid.south_pole) + bytes(4)) if grid.south_pole else (0, details)


def _projected(grid: ProjectedGrid, flags: bytes) -> tuple[int, bytes] | None:
    given = grid.parameters
    angles = {key: float(value) for key, value in given.items() if key.startswith(("lat_", "lon_"))}
    # GRIB2 has no scale factor, so it goes into the steps.
    factor = float(given.get("k_0", given.get("k", 1)))
    steps = _signed(grid.dx / factor * 1000) + _signed(grid.dy / factor * 1000)
    first, meridian = _point(*grid.position(0, 0)) + flags, angles.get("lon_0", 0)
    if given["proj"] == "lcc":
        parallel = angles["lat_1"]
        details = first + _point(parallel, meridian) + steps + bytes([0x80 * (parallel < 0), 0x40])
        return 30, details + _degrees(parallel, angles.get("lat_2", parallel), -90, 0)
    if given["proj"] == "stere" and abs(pole := angles.get("lat_0", 0)) == 90:
        return 20, first + _point(angles.get("lat_ts", pole), meridian) + steps + bytes(
            [0x80 * (pole < 0), 0x40]
        )
    if given["proj"] == "merc":
        last = _point(*grid.position(grid.rows - 1, grid.columns - 1))
        return 10, first + _degrees(angles.get("lat_ts", 0)) + last + b"\x40" + bytes(4) + steps
    return None
