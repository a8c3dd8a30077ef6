"""Simulated summer days on which a cold front crosses Germany, and their ERA5 NetCDF files."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import xarray as xr

from .. import weather
from ..tasks import atomic_path
from .simulation import smooth_noise

SPACING = 0.5
LATITUDE, LONGITUDE = np.arange(57, 44.9, -SPACING), np.arange(2, 18.1, SPACING)
"""North to south, as in ERA5, and tall enough for a front of 1000 km."""
LEVELS = (925, 900, 850, 700, 600, 500, 250)
LIFT_AHEAD_KM = 280
"""Where ascent is strongest, ahead of the front at 700 hPa."""
MARGIN = 3
"""Hours before and after each day, for leads and lags."""

_GRAVITY, _CORIOLIS, _GAS_CONSTANT = 9.80665, 1.13e-4, 287.05
_NORTH, _EAST = np.meshgrid(LATITUDE, LONGITUDE, indexing="ij")
# Each variable's unit, and the step in which it is packed into 16 bits.
_PACKING = {
    **dict.fromkeys(("t", "t2m", "d2m"), ("K", 0.02)),
    **dict.fromkeys(("u", "v", "u10", "v10"), ("m s**-1", 0.2)),
    **dict.fromkeys(("tcc", "hcc"), ("(0 - 1)", 0.02)),
    "q": ("kg kg**-1", 2e-5),
    "r": ("%", 0.5),
    "z": ("m**2 s**-2", 4.0),
    "w": ("Pa s**-1", 0.01),
    "cape": ("J kg**-1", 5.0),
    "tcwv": ("kg m**-2", 0.1),
    "ssrd": ("J m**-2", 2e4),
    "cp": ("m", 1e-5),
}


@dataclass(frozen=True)
class Day:
    """Arrays are hours by rows by columns, with levels after the hours in `aloft`."""

    times: np.ndarray
    ahead_km: np.ndarray
    ascent: np.ndarray
    """At 700 hPa, upward in m/s."""
    aloft: dict[str, np.ndarray]
    surface: dict[str, np.ndarray]


def _terrain() -> np.ndarray:
    alps = 1700 * np.exp(-(((_NORTH - 46.5) / 0.9) ** 2) - ((_EAST - 11) / 5) ** 2)
    return alps + 450 * np.exp(-(((_NORTH - 49.5) / 2.2) ** 2)) * (1 + 0.3 * np.sin(1.7 * _EAST))


def make_day(day: date, random: np.random.Generator) -> Day:
    hours = np.arange(-MARGIN, 24 + MARGIN)
    times, hour = np.datetime64(day, "s") + hours * np.timedelta64(1, "h"), hours[:, None, None]

    def noise(cells: float = 3) -> np.ndarray:
        """Of unit variance, and renewed every six hours."""
        knots = smooth_noise(random, (len(hours) // 6 + 2, *_NORTH.shape), cells)
        before, turn = (hours + MARGIN) // 6, np.pi / 2 * ((hour + MARGIN) % 6) / 6
        return np.cos(turn) * knots[before] + np.sin(turn) * knots[before + 1]

    north_km, east_km = 111.2 * (_NORTH - 51), 111.2 * np.cos(np.radians(_NORTH)) * (_EAST - 10)
    tilt, at_noon, km_an_hour = random.uniform([0, -280, 8], [0.25, 280, 16])
    bend = 30 * np.sin(north_km / 250 + random.uniform(0, 2 * np.pi))
    ahead = (east_km - tilt * north_km - bend - at_noon - km_an_hour * (hour - 12)) / np.hypot(1, tilt)
    side, band = np.tanh(ahead / 100), np.exp(-(((ahead - LIFT_AHEAD_KM) / 140) ** 2))
    sun = np.sin(np.radians(weather.sun_elevation(times[:, None, None], _NORTH, _EAST))).clip(0)
    warmth, westerly, moist = random.normal(0, 1.5), random.uniform(9, 15), noise()

    ascent = 0.04 * band - 0.02 * np.exp(-((ahead / 80) ** 2)) + 0.025 * noise(2)
    layers: dict[str, list[np.ndarray]] = {name: [] for name in "tqrzuvw"}
    for level in LEVELS:
        # The front and its wind are clean at 700 hPa, where it is looked for.
        rough, height = 0.1 if level == 700 else 1, 44_331 * (1 - (level / 1013.25) ** 0.19)
        t = 294 - 0.0063 * height + warmth + 3.5 * side + rough * noise(4)
        r = np.clip(60 + 14 * side + rough * (6 * moist + 9 * noise()), 5, 100)
        wind = westerly * (0.4 + height / 5000)
        up = ascent if level == 700 else 0.3 * ascent + 0.03 * noise(2)
        dewpoint = weather.dewpoint_from_relative_humidity(t, r)
        values = {
            "t": t,
            "q": weather.specific_humidity_from_dewpoint(dewpoint, 100.0 * level),
            "r": r,
            "z": _GRAVITY * (height + 3 * rough * noise(5)) - _CORIOLIS * wind * 1000 * north_km,
            "u": wind + 2 * noise(),
            "v": 4 * side + 2 * noise(),
            "w": -up * 100 * level * _GRAVITY / (_GAS_CONSTANT * t),
        }
        for name, each in values.items():
            layers[name].append(each)

    cape = 250 * np.exp(0.6 * band + 0.8 * noise(2.5))
    cloud, t2m = np.clip(0.5 + 0.3 * noise(), 0, 1), 291 + warmth + 2 * side + 4 * sun + 2 * noise()
    showers = np.log(cape / 250) + 25 * ascent + 1.5 * noise(2) - 1.5
    surface = {
        "t2m": t2m,
        "d2m": np.minimum(t2m, 285 + 2 * side + 1.5 * moist + 1.2 * noise()),
        "u10": 3 + 1.5 * noise(),
        "v10": side + 1.5 * noise(),
        "cape": cape,
        "tcwv": 28 + 2 * side + 4 * moist,
        "tcc": cloud,
        "hcc": cloud * np.clip(0.5 + 0.3 * noise(), 0, 1),
        "ssrd": 3600 * 950 * sun * (1 - 0.9 * cloud),
        # An hour's rain is stamped at its end.
        "cp": 5e-4 * np.roll(showers.clip(0), 1, axis=0),
        "z": np.broadcast_to(_GRAVITY * _terrain(), side.shape),
    }
    return Day(times, ahead, ascent, {name: np.stack(each, axis=1) for name, each in layers.items()}, surface)


def write_era5(folder: Path, days: list[Day]) -> None:
    """One month's files of pressure levels and of single levels."""
    times = np.concatenate([day.times for day in days])
    axes = {
        "valid_time": times,
        "pressure_level": ("pressure_level", np.array(LEVELS, float), {"units": "hPa"}),
        "latitude": ("latitude", LATITUDE, {"units": "degrees_north"}),
        "longitude": ("longitude", LONGITUDE, {"units": "degrees_east"}),
    }
    kinds = {"pressure": [day.aloft for day in days], "single": [day.surface for day in days]}
    for kind, fields in kinds.items():
        own = {name: axis for name, axis in axes.items() if kind == "pressure" or name != "pressure_level"}
        dataset = xr.Dataset(coords=own, attrs={"title": "Simulated fields in the layout of ERA5"})
        for name in fields[0]:
            (unit, step), values = _PACKING[name], np.concatenate([each[name] for each in fields])
            dataset[name] = list(own), values, {"units": unit}
            packing = {"dtype": "int16", "scale_factor": step, "_FillValue": -32767}
            dataset[name].encoding = packing | {"zlib": True, "complevel": 1}
        with atomic_path(folder / f"{kind}_{times[MARGIN].item():%Y%m}.nc") as path:
            dataset.to_netcdf(path)
