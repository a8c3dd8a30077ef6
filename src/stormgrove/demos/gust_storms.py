"""Simulated windstorms over the north-east US, written as WRF history files."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from ..grids import Grid
from ..tasks import atomic_path
from ..weather.constants import GRAVITY
from .simulation import smooth_noise

SPIN_UP = 12
"""Hours at the start of each run in which its winds are still too weak."""
_SPACING = 40_000
_PROJECTION: dict[str, float | str] = {
    "proj": "lcc",
    "lat_0": 30,
    "lat_1": 30,
    "lat_2": 60,
    "lon_0": -74,
    "R": 6_370_000,
}
GRID = Grid.from_projection(_PROJECTION, shape=(27, 29), first=(37.8, -81.3), dx=_SPACING, dy=_SPACING)
# The bounds of the layers, in m above ground. Wind grows with height up to _FREE_AIR, below 850 hPa.
_INTERFACES = np.array([0, 60, 200, 400, 700, 1100, 1600, 2300, 3400], np.float32)[:, None, None]
_FREE_AIR = 550
_SCALE_HEIGHT = 8200


@dataclass(frozen=True, eq=False)
class Storm:
    """The true weather, as hours by rows by columns, in SI units."""

    times: list[datetime]
    terrain: np.ndarray
    speed_10m: np.ndarray
    speed_aloft: np.ndarray
    direction: np.ndarray
    mixed_depth: np.ndarray
    friction_velocity: np.ndarray
    theta_2m: np.ndarray
    stability: np.ndarray
    """The rise of potential temperature above the boundary layer, in K/m."""
    sea_level_pressure: np.ndarray


def _terrain() -> np.ndarray:
    """Rounded hills where the Alleghenies, Catskills, Adirondacks and White Mountains are."""
    hills = [
        (39.5, -79.3, 650),
        (41.5, -77.6, 520),
        (42.2, -74.8, 520),
        (44.1, -74.2, 600),
        (44.3, -71.4, 650),
    ]
    heights = [
        top * np.exp(-((GRID.latitude - north) ** 2 + (0.75 * (GRID.longitude - east)) ** 2) / 1.3)
        for north, east, top in hills
    ]
    return np.array(heights, np.float32).sum(axis=0)


def make_storm(start: datetime, hours: int, random: np.random.Generator) -> Storm:
    """A cold front crosses from the west, with a band of strong wind along it and calm air far ahead."""
    hour = np.arange(hours)[:, None, None]

    def weather(cells: float) -> np.ndarray:
        first, second = smooth_noise(random, (2, *GRID.shape), cells)
        return first * np.cos(hour / 3) + second * np.sin(hour / 3)

    front = -80 + 12 * (hour - SPIN_UP) / (hours - SPIN_UP) + 0.5 * (GRID.latitude - 42)
    ahead = GRID.longitude - front
    behind, band = 1 / (1 + np.exp(1.5 * ahead)), np.exp(-((ahead / 4.5) ** 2))
    aloft = (3 + 5 * behind + random.uniform(13, 24) * band) * np.exp(0.14 * weather(3))
    speed = aloft * 0.4 * np.exp(0.22 * weather(2))
    afternoon = np.cos(2 * np.pi * (start.hour + hour - 19) / 24)
    return Storm(
        times=[start + timedelta(hours=each) for each in range(hours)],
        terrain=_terrain(),
        speed_10m=speed,
        speed_aloft=aloft,
        direction=190 + 110 * behind + 25 * weather(4),
        mixed_depth=np.clip((750 + 250 * afternoon + 300 * behind) * np.exp(0.35 * weather(3)), 150, 2200),
        friction_velocity=0.075 * speed * np.exp(0.3 * weather(1.5)),
        theta_2m=random.uniform(278, 290) - 8 * behind + 3 * afternoon + 2 * weather(4),
        stability=0.005 * np.exp(0.3 * weather(4)),
        sea_level_pressure=101_000 - 1500 * band + 400 * weather(5),
    )


def _staggered(values: np.ndarray, axis: int) -> np.ndarray:
    widths = [(1, 1) if each == axis % values.ndim else (0, 0) for each in range(values.ndim)]
    padded = np.moveaxis(np.pad(values, widths, mode="edge"), axis, 0)
    return np.moveaxis((padded[1:] + padded[:-1]) / 2, 0, axis)


def _variables(storm: Storm) -> dict[str, tuple[np.ndarray, str]]:
    """WRF's own variables and units, with winds along the grid's axes."""
    height, angle = (_INTERFACES[1:] + _INTERFACES[:-1]) / 2, GRID.wind_angle()
    spun_up = np.where(np.arange(len(storm.times)) < SPIN_UP, 0.5, 1)[:, None, None]
    blowing_from = np.radians(storm.direction) - angle
    east, north = -np.sin(blowing_from) * spun_up, -np.cos(blowing_from) * spun_up
    rise = np.minimum(np.log(height / 10) / np.log(_FREE_AIR / 10), 1)
    speed = storm.speed_10m[:, None] + (storm.speed_aloft - storm.speed_10m)[:, None] * rise
    above = np.maximum(height - storm.mixed_depth[:, None], 0)
    theta = storm.theta_2m[:, None] + 0.0005 * height + storm.stability[:, None] * above
    surface = storm.sea_level_pressure * np.exp(-storm.terrain / _SCALE_HEIGHT)
    thinning = np.exp(-height / _SCALE_HEIGHT)
    base = 100_000 * np.exp(-storm.terrain / _SCALE_HEIGHT) * thinning
    return {
        "XLAT": (GRID.latitude, "degree_north"),
        "XLONG": (GRID.longitude, "degree_east"),
        "HGT": (storm.terrain, "m"),
        "COSALPHA": (np.cos(angle), ""),
        "SINALPHA": (-np.sin(angle), ""),
        "U10": (storm.speed_10m * east, "m s-1"),
        "V10": (storm.speed_10m * north, "m s-1"),
        "UST": (storm.friction_velocity * spun_up, "m s-1"),
        "PBLH": (storm.mixed_depth, "m"),
        "PSFC": (surface, "Pa"),
        "TH2": (storm.theta_2m, "K"),
        "T2": (storm.theta_2m * (surface / 100_000) ** 0.2857, "K"),
        "U": (_staggered(speed * east[:, None], -1), "m s-1"),
        "V": (_staggered(speed * north[:, None], -2), "m s-1"),
        "T": (theta - 300, "K"),
        "P": (surface[:, None] * thinning - base, "Pa"),
        "PB": (base[None], "Pa"),
        "PH": (np.zeros((1, len(_INTERFACES), *GRID.shape)), "m2 s-2"),
        "PHB": (GRAVITY * (storm.terrain + _INTERFACES)[None], "m2 s-2"),
        "QVAPOR": (np.full((1, *base.shape), 0.002), "kg kg-1"),
    }


def write_wrfout(path: Path, storm: Storm) -> None:
    import xarray as xr

    axes = {"bottom_top": len(_INTERFACES) - 1, "south_north": GRID.shape[0], "west_east": GRID.shape[1]}
    times = np.array([f"{time:%Y-%m-%d_%H:%M:%S}" for time in storm.times], "S19")
    variables = {}
    for name, (values, units) in _variables(storm).items():
        shape = values.shape[-3:] if values.ndim == 4 else GRID.shape
        dimensions = [
            axis + "_stag" * (size != axes[axis])
            for axis, size in zip(list(axes)[-len(shape) :], shape, strict=True)
        ]
        hourly = np.broadcast_to(values.astype(np.float32), (len(times), *shape))
        unchanging = values.ndim == 2 or len(values) == 1
        variables[name] = xr.Variable(("Time", *dimensions), hourly, {"units": units}, {"zlib": unchanging})
    attributes = {
        "TITLE": " OUTPUT FROM WRF, SIMULATED BY STORMGROVE",
        "SIMULATION_START_DATE": times[0].decode(),
        "MAP_PROJ": 1,
        "TRUELAT1": _PROJECTION["lat_1"],
        "TRUELAT2": _PROJECTION["lat_2"],
        "STAND_LON": _PROJECTION["lon_0"],
        "DX": _SPACING,
        "DY": _SPACING,
    }
    dataset = xr.Dataset({"Times": ("Time", times), **variables}, attrs=attributes)
    with atomic_path(path) as partial:
        dataset.to_netcdf(partial, encoding={"Times": {"char_dim_name": "DateStrLen"}})
