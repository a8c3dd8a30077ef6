"""The time, member and level of each slice of a CF variable."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from ...errors import InputError
from ..levels import level_name
from ..units import scale_and_shift

_PRESSURES = {"pa": 1.0, "hpa": 100.0, "mb": 100.0, "mbar": 100.0, "millibar": 100.0, "millibars": 100.0}
_PRESSURES |= {"hectopascal(hpa)": 100.0, "hectopascals": 100.0, "kpa": 1000.0}
LENGTHS = {"m": 1.0, "meter": 1.0, "meters": 1.0, "metre": 1.0, "metres": 1.0, "km": 1000.0, "cm": 0.01}
_PRESSURE_NAMES = ("level", "lev", "plev", "pressure_level", "isobaricinhpa")
_MEMBER_NAMES = ("number", "member", "realization", "ensemble", "ens", "ensemble_member")
_RUN_NAMES = ("reftime", "reference_time", "run_time", "run", "init_time", "forecast_initial_time")
_STEP_NAMES = ("step", "lead_time", "forecast_hour", "prediction_timedelta")


def text_of(variable: xr.Variable, attribute: str) -> str:
    return str(variable.attrs.get(attribute, "")).strip()


def short_name(name: Hashable, variable: xr.Variable) -> str:
    """NCAR's copy of ERA5 renames its variables, and keeps ECMWF's name in an attribute."""
    return text_of(variable, "short_name") or str(name)


def decode_times(variable: xr.Variable) -> xr.Variable | None:
    """A coordinate as `datetime64[s]`, or None if it does not hold times."""
    if " since " not in text_of(variable, "units"):
        return None
    kept = {key: variable.attrs[key] for key in ("units", "calendar") if key in variable.attrs}
    try:
        with warnings.catch_warnings(action="ignore"):
            times = xr.decode_cf(xr.Dataset({"times": (variable.dims, variable.values, kept)}))[
                "times"
            ].values
        if times.dtype == object:
            times = np.array([time.isoformat() for time in times.flat], "datetime64[ms]").reshape(times.shape)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"its times, in {kept}, are not real dates. Convert them to the standard calendar."
        ) from error
    # Times stored as fractions of a day fall a hair short of their second.
    return xr.Variable(variable.dims, (times + np.timedelta64(500, "ms")).astype("datetime64[s]"))


class Labels:
    """The coordinates of a variable's slices. Each is an `xarray.Variable`, or None if the file lacks it."""

    def __init__(self, dataset: xr.Dataset, variable: xr.Variable, outer: tuple[Hashable, ...]) -> None:
        self.valid: Any = None
        self.run: Any = None
        self.start: Any = None
        self.member: Any = None
        self.level: Any = None
        step = own_start = None
        # xarray hands every scalar coordinate to every variable; the file says which are really its own.
        own = str(variable.encoding.get("coordinates") or "").split()
        for name in dict.fromkeys(
            [
                *outer,
                *dataset.coords,
                *(each for each in dataset.variables if not dataset.variables[each].ndim),
            ]
        ):
            if name not in dataset.variables or not set((each := dataset.variables[name]).dims) <= set(outer):
                continue
            plain, standard = str(name).lower().rstrip("0123456789"), text_of(each, "standard_name")
            if name == text_of(variable, "window_start"):
                own_start = decode_times(each)
            elif (times := decode_times(each)) is not None:
                if standard == "forecast_reference_time" or plain in _RUN_NAMES:
                    self.run = times
                elif self.valid is None or plain == "valid_time":
                    self.valid, self.start = times, _window_starts(dataset, each)
            elif standard == "forecast_period" or plain in _STEP_NAMES:
                step = xr.Variable(
                    each.dims,
                    (each.values * scale_and_shift(text_of(each, "units") or "hours", "s")[0])
                    .round()
                    .astype("timedelta64[s]"),
                )
            elif standard == "realization" or plain in _MEMBER_NAMES:
                # ERA5 calls its one analysis number 0.
                if each.size > 1 or each.values.item() != 0:
                    self.member = xr.Variable(
                        each.dims, each.values.astype(int if each.dtype.kind in "fiu" else str)
                    )
            elif (
                each.ndim or name in own or (not own and (name in dataset.coords or plain in _PRESSURE_NAMES))
            ):
                levels = _levels(dataset, plain, each)
                if levels is not None and (self.level is None or each.ndim > self.level.ndim):
                    self.level = levels
        if step is not None and self.run is None and self.valid is not None:
            if "valid_time" in dataset.variables:
                self.run = _added(self.valid, -step)
            else:
                self.run, self.valid = self.valid, None
        if self.valid is None and self.run is not None:
            self.valid = self.run if step is None else _added(self.run, step)
        if own_start is not None and self.valid is not None:
            # As `open_fields` writes it.
            self.start = xr.Variable.concat(
                [own_start, self.valid.set_dims(own_start.sizes)], "bound"
            ).transpose(..., "bound")
        known = {each for label in vars(self).values() if label is not None for each in label.dims}
        self.unexplained = [each for each in outer if each not in known and variable.sizes[each] > 1]


def _added(run: xr.Variable, step: xr.Variable) -> xr.Variable:
    return (run + step).astype("datetime64[s]")


def _window_starts(dataset: xr.Dataset, time: xr.Variable) -> xr.Variable | None:
    """The two bounds of each time, along a last dimension."""
    bounds = dataset.variables.get(text_of(time, "bounds"))
    return None if bounds is None else decode_times(xr.Variable(bounds.dims, bounds.values, time.attrs))


def _levels(dataset: xr.Dataset, name: str, variable: xr.Variable) -> xr.Variable | None:
    if variable.dtype.kind not in "fiu" or name == "expver":
        return None
    units, standard = text_of(variable, "units").lower(), text_of(variable, "standard_name")
    if units in _PRESSURES:
        kind, size = 108 if "difference" in name or "fromground" in name else 100, _PRESSURES[units]
    elif not units and name in _PRESSURE_NAMES and variable.values.max() > 137:
        kind, size = 100, 100.0 if variable.values.max() <= 1100 else 1.0
    elif units in LENGTHS:
        depth = "depth" in name or text_of(variable, "positive") == "down"
        above_sea = "altitude" in f"{name} {standard}" or "sea" in name
        kind, size = 106 if depth else 102 if above_sea else 103, LENGTHS[units]
        if not (variable.ndim or depth or "height" in f"{name} {standard}"):
            return None
    elif variable.ndim and name in (*_PRESSURE_NAMES, "hybrid", "model_level"):
        kind, size = 105, 1.0
    else:
        return None
    bounds = dataset.variables.get(text_of(variable, "bounds"))
    is_layer = bounds is not None and ("layer" in name or kind == 106)
    values = (
        bounds.values.reshape(-1, 2) if bounds is not None and is_layer else variable.values.reshape(-1, 1)
    )
    names = [level_name(kind, *(float(f"{bound:.6g}") * size for bound in row)) for row in values]
    return xr.Variable(variable.dims, np.array(names, object).reshape(variable.shape))
