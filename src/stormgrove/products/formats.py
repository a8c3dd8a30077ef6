"""Which product a file's suffix names."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..tables import table_writer
from .choices import Choices

if TYPE_CHECKING:
    import xarray as xr

EACH_TIME = "{time}"
"""In the name of a map, asks for one at each time."""
# Each kind is a module here with a `write`.
_KINDS = {
    "netcdf": (".nc", ".nc4"),
    "grib": (".grib2", ".grb2"),
    "contours": (".geojson",),
    "maps": (".png",),
    "viewer": (".html",),
}


def product_kind(path: str | Path) -> str:
    """ "netcdf", "grib", "contours", "maps", "viewer" or "summaries". Any other suffix is refused."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it, such as {path / 'forecast.nc'}.")
    for kind, suffixes in _KINDS.items():
        if path.suffix.lower() in suffixes:
            return kind
    try:
        table_writer(path)
    except InputError:
        known = ", ".join(suffixes[0] for suffixes in _KINDS.values())
        raise InputError(f"{path} names no product. End it in {known}, or .csv, .xlsx or .parquet.") from None
    return "summaries"


def write_product(forecast: "xr.Dataset", path: str | Path, choices: Choices | None = None) -> None:
    """Write what the suffix names, whole or not at all."""
    import_module(f".{product_kind(path)}", __package__).write(forecast, Path(path), choices or Choices())
