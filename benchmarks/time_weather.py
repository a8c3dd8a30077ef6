"""Formulas, fronts and cells on simulated fields, against MetPy and the GRIB decode."""

import metpy.calc as mp
import numpy as np
from contourpy import contour_generator
from metpy.units import units
from pyproj import Geod
from scipy import ndimage

from stormgrove import grids, weather

from .fields import decode_seconds, native_grid, simulated_field
from .harness import Result, attempt, timed

TEN_SUMMERS = 10 * 92 * 24
GEOD = Geod(ellps="WGS84")


def european_hour(seed):
    """Simulated 700-hPa fields at 0.25°, with a curved cold front across Germany."""
    grid = grids.Grid.from_axes(np.arange(40, 70.1, 0.25), np.arange(-20, 20.1, 0.25))
    north, east = grid.latitude, grid.longitude
    ahead = 70 * (east - 9 - 0.5 * (north - 51) + 0.03 * (north - 51) ** 2)
    temperature = 270 + 4 * np.tanh(ahead / 120) + 0.3 * simulated_field(grid.shape, seed)
    humidity, height = 0.003 + 0.0015 * np.tanh(ahead / 120), 3100 - 12 * (north - 40)
    return grid, *(each.astype(np.float32) for each in (temperature, humidity, height))


def our_distances(grid, temperature, humidity, height, places):
    theta = weather.equivalent_potential_temperature(temperature, humidity, 70_000)
    return weather.front_distance(weather.find_cold_fronts(theta, grid, height=height), *places).km


def metpy_front(grid, temperature, humidity, height):
    """The same steps as a user would script them. Returns each vertex and the warm side's bearing."""
    pressure, (north, east) = 700 * units.hPa, grid.axes
    dewpoint = mp.dewpoint_from_specific_humidity(pressure, humidity * units("kg/kg"))
    # MetPy keeps half of the centre in each pass, so 60 of its passes are as wide as our 30.
    theta = mp.smooth_n_point(
        mp.equivalent_potential_temperature(pressure, temperature * units.K, dewpoint), 5, 60
    )
    dx, dy = mp.lat_lon_grid_deltas(east, north)
    slope = mp.gradient(theta, deltas=(dy, dx))
    strength = np.hypot(*slope)
    steepening = mp.gradient(strength, deltas=(dy, dx))
    parameter = -(steepening[0] * slope[0] + steepening[1] * slope[1]) / strength
    across = mp.gradient(parameter, deltas=(dy, dx))
    smooth_height = mp.smooth_n_point(height * units.m, 5, 60)
    u, v = mp.geostrophic_wind(smooth_height, dx, dy, latitude=grid.latitude * units.degree)
    tests = [strength.m - 3e-5, (across[0] * slope[0] + across[1] * slope[1]).m]
    tests.append(((v * across[0] + u * across[1]) / np.hypot(*across)).m - 1)
    vertices = []
    for line in contour_generator(z=parameter.m).lines(0):
        at = [
            ndimage.map_coordinates(each, line.T[::-1], order=1) for each in (*tests, slope[1].m, slope[0].m)
        ]
        found = np.column_stack([east[0] + line[:, 0] / 4, north[0] + line[:, 1] / 4, np.arctan2(*at[3:])])
        labels, count = ndimage.label(np.all(np.array(at[:3]) > 0, axis=0))
        pieces = (found[labels == number + 1] for number in range(count))
        vertices += [each for each in pieces if GEOD.line_length(each[:, 0], each[:, 1]) >= 1e6]
    return np.concatenate(vertices).T


def point_by_point(front, places):
    east, north, warm = front
    distances = []
    for latitude, longitude in zip(*places, strict=True):
        bearing, _, metres = GEOD.inv(
            east, north, np.full(east.size, longitude), np.full(east.size, latitude)
        )
        nearest = metres.argmin()
        distances.append(
            np.copysign(metres[nearest] / 1000, np.cos(np.radians(bearing[nearest]) - warm[nearest]))
        )
    return np.array(distances)


def fronts():
    """They have one size: an hour of the reanalysis."""
    hour = european_hour(0)
    grid = hour[0]
    detection, front = timed(lambda: metpy_front(*hour))
    germany = grids.region_mask("Germany", grid.latitude, grid.longitude)
    for name, mask, every in (("Germany", germany, 1), ("Europe", np.ones(grid.shape, bool), 20)):
        places = grid.latitude[mask], grid.longitude[mask]
        ours, km = timed(lambda places=places: our_distances(*hour, places), repeats=10)
        part = [each[::every] for each in places]
        peer, peer_km = timed(lambda part=part: point_by_point(front, part))
        gap = np.median(np.abs(km[::every] - peer_km))
        note = f"ten summers: {ours * TEN_SUMMERS / 60:.1f} min on one core; median difference {gap:.1f} km"
        note += f"; the peer's geodesics are scaled from every {every}th point" if every > 1 else ""
        job = f"Fronts in one hour at 0.25°, and distances in {name}"
        yield Result(
            job,
            f"{mask.sum():,} points",
            ours,
            "MetPy and pyproj, point by point",
            detection + peer * every,
            10,
            note,
        )


def formulas(size):
    grid = native_grid(size.name)
    a, b, c = (simulated_field(grid.shape, seed) for seed in range(3))
    cape, helicity, shear = np.maximum(1500 * a, 0), 100 + 100 * b, np.abs(15 + 8 * c)
    temperature, dewpoint, cloud_base, cin = 295 + 4 * a, 285 + 2 * b, np.abs(900 + 500 * c), -np.abs(60 * b)
    points, speed, energy = f"{grid.size:,} points", units("m/s"), units("J/kg")
    pairs = {
        "SCP": (
            lambda: weather.supercell_composite(cape, helicity, shear),
            lambda: mp.supercell_composite(cape * energy, helicity * energy, shear * speed),
        ),
        "STP": (
            lambda: weather.significant_tornado(cape, cloud_base, helicity, shear),
            lambda: mp.significant_tornado(
                cape * energy, cloud_base * units.m, helicity * energy, shear * speed
            ),
        ),
        "Wind direction": (
            lambda: weather.wind_direction(a, b),
            lambda: mp.wind_direction(a * speed, b * speed),
        ),
        "Relative humidity": (
            lambda: weather.relative_humidity_from_dewpoint(temperature, dewpoint),
            lambda: mp.relative_humidity_from_dewpoint(temperature * units.K, dewpoint * units.K),
        ),
    }
    for name, (ours, peer) in pairs.items():
        yield Result(name, points, timed(ours, repeats=7)[0], "MetPy", size.peer(peer))

    cold, pressure = temperature - 30, 95_000 + 1000 * c

    def severe_hour():
        deep = weather.bulk_shear(a, b, shear, c)
        weather.supercell_composite(cape, helicity, deep, cin)
        weather.significant_tornado(
            cape, weather.condensation_height(temperature, dewpoint), helicity, deep, cin
        )
        lapse = weather.lapse_rate(temperature, cold, 3000, pressure)
        weather.significant_hail(
            cape, weather.mixing_ratio_from_dewpoint(dewpoint, pressure), lapse, cold, deep
        )
        weather.energy_helicity(cape, helicity)
        weather.energy_helicity(cape, shear)

    ours, peer = timed(severe_hour, repeats=7)[0], None if size.for_growth else 17 * decode_seconds(a)
    yield Result("One hour's SCP, STP, SHIP and two EHI", points, ours, "decoding their 17 fields", peer, 5)

    reflectivity = 20 + 12 * a
    ours, cells = timed(lambda: weather.find_cells(reflectivity, grid))
    yield Result("Cells in one scan", points, ours, note=f"{len(cells):,} cells; `cells` has the peer")


def run(size):
    if not size.for_growth:
        yield from attempt(fronts)
    yield from attempt(formulas, size)
