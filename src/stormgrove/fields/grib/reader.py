"""GRIB messages as records."""

import struct
from collections.abc import Container
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ...weather.constants import GRAVITY
from ..canonical import GRID_RELATIVE, Conversion
from ..catalogue import Catalogue, Field, statistic_prefix
from ..record import Record, Values
from ..times import HOUR, Period, window_seconds
from ..units import is_energy
from .geometry import Geometry, read_geometry
from .messages import Message, find_messages
from .products import ECMWF, Identity, Product, look_up, read_product
from .values import unpack

# NCEP, its neighbours and NCAR share one table of local codes; elsewhere those numbers mean other things.
_NCEP_TABLE_CENTRES = {7, 8, 9, 57, 58, 59, 60, 161}
# ECMWF and the German and French services count heat fluxes as positive toward the ground.
_DOWNWARD_FLUX_CENTRES = {ECMWF, 78, 85}
_GEOPOTENTIAL = {"0/3/4", "2/6"}
_LONG_FILE = 2000


class _Meaning(NamedTuple):
    name: str
    units: str
    level: str
    statistic: str | None
    conversion: Conversion = Conversion()
    field: Field | None = None
    description: str = ""


_meanings: WeakKeyDictionary[Catalogue, dict[Identity, _Meaning]] = WeakKeyDictionary()
_long_files: dict[Any, list[tuple[Message, Product]]] = {}


def _headers(path: Path, whole_only: bool) -> list[tuple[Message, Product]]:
    """Those of the last few long files are kept, since a month's file is scanned for each of its days."""
    status = path.stat()
    key = path, whole_only, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    if headers := _long_files.get(key):
        return headers
    headers = []
    for message in find_messages(path, whole_only=whole_only):
        try:
            headers.append((message, read_product(message)))
        except (ValueError, IndexError, OverflowError, struct.error) as error:
            raise message.damaged(f"has a damaged header ({error})") from error
    if len(headers) > _LONG_FILE:
        if len(_long_files) == 4:
            _long_files.clear()
        _long_files[key] = headers
    return headers


def scan_grib(
    path: Path, catalogue: Catalogue, names: Container[str] | None, period: Period | None, *, whole_only: bool
) -> list[Record]:
    meanings = _meanings.setdefault(catalogue, {})
    records = []
    for message, (identity, run, valid, start, member) in _headers(path, whole_only):
        if period and not period[0] <= valid <= period[1]:
            continue
        meaning = meanings.get(identity) or meanings.setdefault(
            identity, _meaning(message, identity, catalogue)
        )
        name, units, level, statistic, conversion, field, description = meaning
        if names is not None and name not in names:
            continue
        if statistic and not identity.statistic:
            # Some models code a total since the start, or an hourly extreme, as an instant's value.
            start = run if statistic in ("sum", "mean") else max(run, valid - HOUR)
            # ECMWF's extremes cover one, three or six hours, and those between hours need not cover one.
            between_hours = statistic in ("max", "min") and (valid - run) % HOUR
            if between_hours or (identity.centre == ECMWF and start > run):
                start = None
        geometry = read_geometry(message)
        if geometry.grid_relative and field and field.definition.vector:
            name += GRID_RELATIVE
        seconds = window_seconds(start, valid)
        load = partial(_read, message, geometry, conversion, seconds)
        about = name, units, level, run, valid, start, statistic, member
        records.append(Record(*about, geometry.layout.grid, path, load, description=description))
        records[-1].window_is_assumed = (
            bool(valid > run) and statistic in ("max", "min") and not identity.statistic
        )
    _rename_second_choices(records, catalogue)
    return records


def _read(message: Message, geometry: Geometry, conversion: Conversion, seconds: float | None) -> Values:
    # The stated count is checked first, since a damaged one could fill the memory.
    if (
        int.from_bytes(message.packing[5:9]) > geometry.size
        or (values := unpack(message)).size != geometry.size
    ):
        raise message.damaged(f"has values that do not fit its {geometry.size:,} points")
    return conversion.apply(geometry.arrange(values), seconds)


def _meaning(message: Message, identity: Identity, catalogue: Catalogue) -> _Meaning:
    field, conversion = _match(message, identity, catalogue)
    if field:
        meaning = _Meaning(field.name, field.units, field.level, field.statistic, conversion, field)
    else:
        description, units = (text or "unknown" for text in look_up(message, "name", "units"))
        # GRIB1 says only that a value covers a window, not that it is the maximum.
        statistic = "range" if (identity.edition, identity.statistic) == (1, "max") else identity.statistic
        name = f"{statistic_prefix(statistic)}parameter_{identity.code.replace('/', '_')}_{identity.level}"
        meaning = _Meaning(name, units, identity.level, statistic, description=description)
    if identity.wording == "{}":
        return meaning
    meaning = meaning._replace(name=identity.wording.format(meaning.name))
    if identity.wording.startswith("probability"):
        return meaning._replace(units="%", conversion=Conversion(), field=None)
    return meaning if identity.wording == "ensemble_mean_{}" else meaning._replace(field=None)


def _match(message: Message, identity: Identity, catalogue: Catalogue) -> tuple[Field | None, Conversion]:
    edition, centre, code, level, statistic, _ = identity
    if centre == ECMWF:
        parameter, units = look_up(message, "paramId", "units")
        summed = "sum" if is_energy(units) and not statistic else statistic
        field = catalogue.match("ecmwf", parameter, level, summed)
        if not field and not level.endswith("hPa") and not level.startswith("level"):
            # ECMWF puts every single-level field, even the 2-m temperature, on the surface.
            field = catalogue.match("ecmwf", parameter, None, summed)
        if field and (summed == "sum" or not is_energy(units)):
            return field, Conversion.of(field, units, field.definition.ecmwf_sign)
    numbers = [int(number) for number in code.split("/")]
    local = max(numbers) >= (128 if edition == 1 else 192)
    scheme = "grib1" if edition == 1 else "grib"
    field = catalogue.match(
        scheme, code, level, statistic, added_only=local and centre not in _NCEP_TABLE_CENTRES
    )
    if not field:
        return None, Conversion()
    factor = field.definition.scale / (GRAVITY if code in _GEOPOTENTIAL and field.units == "m" else 1)
    if centre in _DOWNWARD_FLUX_CENTRES and field.definition.ecmwf_sign < 0 and field.units == "W/m^2":
        factor = -factor
    summed_flux = statistic == "sum" and field.statistic == "mean"
    return field, Conversion.of(field, "J m-2" if summed_flux else field.units, factor)


def _rename_second_choices(records: list[Record], catalogue: Catalogue) -> None:
    """Where a file has one field on two of its accepted levels, the better keeps the name."""
    levels: dict[str, set[str]] = {}
    for record in records:
        levels.setdefault(record.name, set()).add(record.level)
    for record in records:
        if len(found := levels[record.name]) > 1 and (field := catalogue.get(record.name)):
            best = next((level for level in field.definition.levels if level in found), record.level)
            if record.level != best:
                record.name += f"_{record.level}"
