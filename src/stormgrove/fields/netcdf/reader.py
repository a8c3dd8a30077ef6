"""NetCDF files and Zarr stores as records."""

from pathlib import Path

from ...errors import InputError
from ..catalogue import Catalogue
from ..record import Record
from ..times import Period
from .cf import scan_cf
from .storage import open_dataset
from .wrf import scan_wrf


def scan_netcdf(
    path: Path, catalogue: Catalogue, names: frozenset[str] | None, period: Period | None
) -> list[Record]:
    # Closing frees the handle; the file opens again when a field is read.
    with open_dataset(path) as dataset:
        try:
            if {"south_north", "west_east"} <= set(dataset.dims):
                return scan_wrf(path, dataset, catalogue, names)
            return scan_cf(path, dataset, catalogue, names, period)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
