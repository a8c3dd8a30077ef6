"""Telling model files by their content, and listing the records of any number of them."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from ..errors import InputError
from .catalogue import Catalogue, load_catalogue
from .derived import complete, with_ingredients
from .grib.reader import scan_grib
from .packed import UNPACKING_ERRORS, contents, copy_on_disk, is_packed
from .record import Member, Record
from .times import TIMELESS, Period, Time, as_time

_Some = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Paths = _Some | Mapping[Member, _Some]
"""Files, folders or patterns; or a mapping from each member's name to those."""

_HEAD = 4096
_NETCDF = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF\r\n\x1a\n")
_GRIB = re.compile(rb"GRIB...[\x01\x02]", re.DOTALL)


def _format_of(head: bytes) -> str | None:
    return "netcdf" if head.startswith(_NETCDF) else "grib" if _GRIB.search(head) else None


def _is_zarr(path: Path) -> bool:
    return any((path / marker).is_file() for marker in ("zarr.json", ".zgroup", ".zmetadata"))


def _head(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(_HEAD)


def _packed_model_files(path: Path, head: bytes) -> Iterator[IO[bytes]]:
    return (
        (file for file in contents(path, head) if _format_of(file.read(_HEAD)))
        if is_packed(head)
        else iter(())
    )


def is_model_output(path: str | os.PathLike[str]) -> bool:
    """Whether this is GRIB or NetCDF (plain, compressed or zipped) or Zarr, from its first bytes."""
    path = Path(path)
    try:
        if path.is_dir():
            return _is_zarr(path)
        head = _head(path)
        return any(_packed_model_files(path, head)) if is_packed(head) else bool(_format_of(head))
    except UNPACKING_ERRORS:
        return False


def model_files(paths: _Some) -> list[Path]:
    """The files meant by paths and patterns, each once. A folder means all model output under it."""
    found: list[Path] = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = Path(given).expanduser()
        if path.is_file() or _is_zarr(path):
            found.append(path)
        elif inside := list(_model_output_in(_matches(path))):
            found += inside
        elif path.is_dir():
            raise InputError(f"The folder {path} holds no GRIB, NetCDF or Zarr output.")
        else:
            raise InputError(f"{path} does not exist, and matches no model file. Check the path.")
    return list(dict.fromkeys(found))


def _matches(path: Path) -> list[Path]:
    return [path] if path.is_dir() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207


def _model_output_in(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if is_model_output(path):
            yield path
        elif path.is_dir():
            # Hidden files include downloads that are not yet whole.
            yield from _model_output_in(sorted(each for each in path.iterdir() if each.name[0] != "."))


def scan(
    paths: Paths | Iterable[Record],
    *,
    catalogue: Catalogue | None = None,
    names: Iterable[str] | None = None,
    period: tuple[Time, Time] | None = None,
    whole_only: bool = False,
) -> list[Record]:
    """The records of model files, in order, from their headers alone.

    `names` keeps only those fields and what they can be derived from. `period` keeps the valid times from
    its first to its last, inclusive. `whole_only` salvages the whole messages of a cut GRIB file.
    """
    catalogue = catalogue or load_catalogue()
    wanted = None if names is None else with_ingredients([names] if isinstance(names, str) else names)
    limits = None if period is None else (as_time(period[0]), as_time(period[1]))

    def records_of(given: Any) -> list[Record]:
        items = [given] if isinstance(given, str | os.PathLike) else list(given)
        records = [item for item in items if isinstance(item, Record)]
        for path in model_files(item for item in items if not isinstance(item, Record)):
            records += _scan_file(path, catalogue, wanted, limits, whole_only)
        return records

    if isinstance(paths, Mapping):
        records = [
            replace(each, member=member) for member, given in paths.items() for each in records_of(given)
        ]
    else:
        records = records_of(paths)
    if limits:
        records = [
            each
            for each in records
            if limits[0] <= each.valid_time <= limits[1] or each.valid_time == TIMELESS
        ]
    return complete(records)


def _scan_file(
    path: Path, catalogue: Catalogue, names: frozenset[str] | None, period: Period | None, whole_only: bool
) -> list[Record]:
    try:
        head = _NETCDF[0] if path.is_dir() else _head(path)
        unpacked = [copy_on_disk(file) for file in _packed_model_files(path, head)]
    except UNPACKING_ERRORS as error:
        raise InputError(f"{path} cannot be read: {error}. Check the file, or fetch it again.") from error
    records = []
    for part in unpacked:
        try:
            found = _scan_file(part, catalogue, names, period, whole_only)
        except InputError as error:
            raise InputError(str(error).replace(str(part), str(path))) from error
        records += [replace(record, path=path) for record in found]
    if unpacked:
        return records
    if _format_of(head) == "netcdf":
        from .netcdf.reader import scan_netcdf  # Loading xarray would triple the time to read a GRIB file.

        return scan_netcdf(path, catalogue, names, period)
    if _format_of(head) == "grib":
        return scan_grib(path, catalogue, names, period, whole_only=whole_only)
    state = "is not model output" if head else "is empty"
    raise InputError(f"{path} {state}. Give a GRIB, NetCDF or Zarr file, or a zip of such files.")
