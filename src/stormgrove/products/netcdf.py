"""A forecast as CF NetCDF, and back."""

import errno
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..forecasting import grid_of
from ..tasks import atomic_path
from ..version import __version__
from .choices import Choices, leads_of, window_of
from .marks import marks

if TYPE_CHECKING:
    import xarray as xr

FORMAT = 1
_TIME = {"units": "seconds since 1970-01-01 00:00:00", "calendar": "standard", "dtype": "float64"}
_DATUM = ("reference_ellipsoid_name", "prime_meridian_name", "horizontal_datum_name")
"""CF takes all of these or none."""
_UDUNITS = {"mph": "mile/hour", "in": "inch"}


def write(forecast: "xr.Dataset", path: Path, choices: Choices) -> None:
    stored = _with_cf_names(forecast)
    encoding: dict[Any, dict[str, Any]] = {name: {"_FillValue": None} for name in stored.variables}
    for name, variable in stored.variables.items():
        if variable.dtype.kind == "M":
            encoding[name] |= _TIME
        elif variable.ndim == 3:
            chunks = (1, *(min(size, 512) for size in variable.shape[1:]))
            deflated = {"zlib": True, "complevel": 1, "chunksizes": chunks}
            encoding[name] = deflated if _deflates_well(variable.values) else {}
    with atomic_path(path) as partial:
        try:
            stored.to_netcdf(partial, engine="netcdf4", encoding=encoding)
        except RuntimeError as error:  # how the library reports a full disk
            raise OSError(errno.EIO, str(error)) from error


def _deflates_well(values: np.ndarray) -> bool:
    """Noisy values take longest to deflate and shrink least, so some rows are tried first."""
    rows = values.reshape(-1, values.shape[-1])
    tried = rows[:: max(1, len(rows) // 24)].tobytes()
    return len(zlib.compress(tried, 1)) < len(tried) / 2


def _with_cf_names(forecast: "xr.Dataset") -> "xr.Dataset":
    stored, grid = forecast.copy().reset_coords("crs"), grid_of(forecast)
    if not all(name in stored["crs"].attrs for name in _DATUM):
        stored["crs"].attrs = {name: each for name, each in stored["crs"].attrs.items() if name not in _DATUM}
    lead = {"standard_name": "forecast_period", "units": "hours"}
    stored.coords["lead"] = "time", leads_of(forecast), lead
    stored["time"].attrs["axis"] = "T"
    if window := window_of(forecast.attrs):
        ends = forecast["time"].values[:, None] + np.array(window, "timedelta64[s]")
        stored["time_bounds"] = ("time", "ends"), ends
        stored["time"].attrs["bounds"] = "time_bounds"
    if grid.axes and grid.is_rectilinear:
        # Mapping programs place a regular grid only by its two axes.
        names = {"y": "latitude", "x": "longitude"}
        axes = {
            name: (name, values, stored[name].attrs | {"axis": axis.upper()})
            for (axis, name), values in zip(names.items(), grid.axes, strict=True)
        }
        stored = stored.drop_vars(list(axes)).rename_dims(names).assign_coords(axes)
    for variable in stored.data_vars.values():
        if variable.attrs.get("units") in _UDUNITS:
            variable.attrs["units"] = _UDUNITS[variable.attrs["units"]]
    stored["forecast"].attrs["ancillary_variables"] = "out_of_range cold_start"
    made = f"Stormgrove {__version__}"
    stored.attrs |= {"Conventions": "CF-1.8", "source": made, "history": f"Written by {made}"}
    stored.attrs |= {"stormgrove_format": FORMAT, "comment": " ".join(marks(forecast.attrs)) or "No marks."}
    # CF's names hold only letters, digits and underscores.
    spelled = {name: str(name).replace("-", "minus_").replace(".", "_").replace("+", "") for name in stored}
    return stored.rename_vars(spelled)


def open_forecast(path: str | Path) -> "xr.Dataset":
    """A forecast file of ours, read lazily. Close it, or use it in a `with`."""
    import xarray as xr

    try:
        forecast = xr.open_dataset(path, engine="netcdf4", decode_timedelta=False, cache=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as NetCDF. Write it again, or remove it.") from error
    if (version := forecast.attrs.get("stormgrove_format")) is None or version > FORMAT:
        forecast.close()
        if version is None:
            raise InputError(f"{path} was not written by `stormgrove forecast`. Move it elsewhere.")
        raise InputError(f"{path} was written by a newer release. Upgrade Stormgrove.")
    return forecast
