"""The archives of observations: what each is asked for, to fill a recipe's path."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from functools import partial
from pathlib import PurePath
from typing import Any

from ..errors import InputError, suggestion
from .observation_file import ObservationFile
from .web import Mirror, mirrors_at

DAY = timedelta(days=1)
ISD_ENDS = datetime(2025, 9, 1)
_HAZARDS = ("hail", "wind", "torn")
_SPC = (Mirror("https://www.spc.noaa.gov"),)
_IEM = (Mirror("https://mesonet.agron.iastate.edu"),)
_ISD = (
    Mirror("https://noaa-global-hourly-pds.s3.amazonaws.com"),
    Mirror("https://www.ncei.noaa.gov/data/global-hourly/access"),
)
_GHCNH = (
    Mirror("https://noaa-ghcnh-pds.s3.amazonaws.com"),
    Mirror("https://www.ncei.noaa.gov/oa/global-historical-climatology-network"),
)
_ASOS = {
    "data": ["tmpf", "dwpf", "drct", "sknt", "gust", "peak_wind_gust", "peak_wind_time", "wxcodes"],
    "report_type": ["3", "4"],  # Routine and special reports, without the five-minute ones.
    "tz": "UTC",
    "format": "onlycomma",
    "latlon": "yes",
    "elev": "yes",
    "missing": "empty",
}
_RWIS = {"src": "atmos", "what": "txt", "tz": "UTC", "gis": "true"}
_STATIONS_IN_A_NETWORK = 60

Request = Mapping[str, Any]


@dataclass(frozen=True)
class Slot:
    """A recipe's path with its placeholders filled. It may still hold a `*`."""

    path: str
    first: datetime
    last: datetime
    """The first and last of the rows' times that name it."""
    start: datetime
    end: datetime
    """The period of the readings that it should hold."""

    def paths(self, names: list[str]) -> dict[str, str]:
        if self.path.count("*") > 1 or ("*" not in self.path and len(names) > 1):
            raise InputError(
                f"Put one `*` in the path {self.path!r}, to stand for each of {', '.join(names[:5])}."
            )
        return {name: self.path.replace("*", name) for name in names}


def _names(request: Request, key: str, pattern: str, example: str) -> list[str]:
    given = request.get(key, [])
    names = [
        str(each).strip().upper().replace("-", "") for each in (given if isinstance(given, list) else [given])
    ]
    if not names or not all(re.fullmatch(pattern, name) for name in names):
        fault = f", not {given!r}" if key in request else ""
        raise InputError(f'It needs {key} written like request = {{ {key} = ["{example}"] }}{fault}.')
    return list(dict.fromkeys(names))


def _spc_daily(slot: Slot, request: Request) -> Iterator[ObservationFile]:
    if slot.first.date() != slot.last.date():
        raise InputError(f"SPC has a file for each day. Put {{valid:%y%m%d}}_rpts in the path {slot.path!r}.")
    end = datetime.combine(slot.first.date(), time(12)) + DAY
    for path in slot.paths(list(_HAZARDS) if "*" in slot.path else [""]).values():
        name = PurePath(path).name.lower()
        parts = [
            *(["filtered"] if re.search("(?<!un)filtered", name) else []),
            *(each for each in _HAZARDS if each in name),
        ]
        remote = "_".join([f"{slot.first:%y%m%d}_rpts", *parts]) + ".csv"
        key, span = f"climo/reports/{remote}", (end - DAY, end)
        yield ObservationFile(
            path, f"SPC's {remote}", _SPC, key, "SPC daily reports", 1e4, span, published=end
        )


def _spc_database(slot: Slot, request: Request) -> Iterator[ObservationFile]:
    name = PurePath(slot.path).name
    if "*" in slot.path or not re.fullmatch(r"\d{4}(-\d{4})?_\w+\.csv(\.zip)?", name):
        raise InputError(
            f"End the path with SPC's own name for the file, such as 1955-2024_hail.csv.zip, not {name!r}."
        )
    yield ObservationFile(slot.path, f"SPC's {name}", _SPC, f"wcm/data/{name}", "SPC database", 1e7)


def _station_years(slot: Slot, stations: list[str]) -> Iterator[tuple[str, str, int]]:
    if slot.first.year != slot.last.year:
        raise InputError(
            f"It has a file for each station and year. Put {{valid:%Y}} in the path {slot.path!r}."
        )
    return ((path, station, slot.first.year) for station, path in slot.paths(stations).items())


def _isd(slot: Slot, request: Request) -> Iterator[ObservationFile]:
    if slot.last >= ISD_ENDS:
        raise InputError(
            f"ISD ends in August 2025, and the cases reach {slot.last:%Y-%m-%d}. GHCNh continues it: use "
            'archive = "ghcnh", with its station identifiers.'
        )
    for path, station, year in _station_years(
        slot, _names(request, "stations", r"[A-Z\d]{11}", "72509014739")
    ):
        key, span = f"{year}/{station}.csv", (slot.start, slot.end)
        yield ObservationFile(path, f"ISD {station} in {year}", _ISD, key, "ISD CSV", 7e6, span)


def _ghcnh(slot: Slot, request: Request) -> Iterator[ObservationFile]:
    stations = _names(request, "stations", r"[A-Z]{2}[A-Z\d]{9}", "USW00014739")
    for path, station, year in _station_years(slot, stations):
        key, span = f"hourly/access/by-year/{year}/psv/GHCNh_{station}_{year}.psv", (slot.start, slot.end)
        yield ObservationFile(path, f"GHCNh {station} in {year}", _GHCNH, key, "GHCNh", 12e6, span)


def _iem(service: str, slot: Slot, request: Request) -> Iterator[ObservationFile]:
    roads, by_station = service == "RWIS", "stations" in request
    networks = []
    if roads or not by_station:
        networks = _names(request, "networks", rf"[A-Z_]+_{service}", f"IA_{service}")
    if by_station and len(networks) > 1:
        raise InputError("Beside `stations`, name their one network.")
    if by_station and not roads and "networks" in request:
        raise InputError("Give `stations` or `networks`, not both.")
    names = (
        _names(request, "stations", r"[A-Z\d_]{3,20}", "RAMI4" if roads else "BOS")
        if by_station
        else networks
    )
    station_days = (slot.end - slot.start) / DAY * (1 if by_station else _STATIONS_IN_A_NETWORK)
    for name, path in slot.paths(names).items():
        if roads:
            query = _RWIS | {
                "network": networks[0] if by_station else name,
                "stations": name if by_station else "_ALL",
            }
        else:
            query = _ASOS | {"station" if by_station else "network": name}  # type: ignore[assignment]
        key, size = f"cgi-bin/request/{service.lower()}.py", station_days * (2e4 if roads else 2.5e3)
        span = slot.start, slot.end
        yield ObservationFile(path, f"{service} {name}", _IEM, key, f"IEM {service}", size, span, query)


OBSERVATIONS: dict[str, tuple[Callable[[Slot, Request], Iterator[ObservationFile]], tuple[str, ...]]] = {
    "spc_daily": (_spc_daily, ()),
    "spc_database": (_spc_database, ()),
    "isd": (_isd, ("stations",)),
    "ghcnh": (_ghcnh, ("stations",)),
    "iem_asos": (partial(_iem, "ASOS"), ("networks", "stations")),
    "iem_rwis": (partial(_iem, "RWIS"), ("networks", "stations")),
}
"""For each archive: its files for a slot, and the keys that its `request` may have."""


def check_request(request: Request, known: tuple[str, ...]) -> None:
    for key in request.keys() - known:
        hint = suggestion(key, known) if known else "This archive takes no `request`."
        raise InputError(f"Its request has the unknown key {key!r}. {hint}")


def observation_files(
    archive: str, slots: list[Slot], request: Request, address: str | None
) -> list[ObservationFile]:
    if archive not in OBSERVATIONS:
        raise InputError(
            f"{archive!r} is not an archive of observations. {suggestion(archive, OBSERVATIONS)}"
        )
    files_for, keys = OBSERVATIONS[archive]
    check_request(request, keys)
    files = [each for slot in slots for each in files_for(slot, request)]
    paths: dict[str, str] = {}
    for each in files:
        # Two copies would count every report twice.
        if not each.query and (other := paths.setdefault(each.origin, each.path)) != each.path:
            raise InputError(
                f"{each.origin} would be saved as both {other} and {each.path}. Give it one path."
            )
    return [replace(each, mirrors=mirrors_at(address, each.mirrors)) for each in files]
