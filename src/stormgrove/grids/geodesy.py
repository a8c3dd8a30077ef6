"""Positions, distances and directions on the Earth. Angles are in degrees."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

EARTH_RADIUS_KM = 6371.229
"""The sphere of NCEP's and ECMWF's model grids."""
KM_PER_DEGREE = EARTH_RADIUS_KM * np.pi / 180

Pair = tuple[np.ndarray, np.ndarray]


def as_doubles(*values: ArrayLike) -> tuple[np.ndarray, ...]:
    return tuple(np.broadcast_arrays(*(np.asarray(each, dtype=np.float64) for each in values)))


def wrap_longitude(longitude: ArrayLike, centre: float = 0.0) -> np.ndarray:
    """The same meridians, from `centre` − 180 up to but not including `centre` + 180."""
    longitude = np.asarray(longitude, dtype=np.float64)
    return longitude - 360 * np.floor((longitude - centre + 180) / 360)


def unit_vectors(latitude: ArrayLike, longitude: ArrayLike) -> np.ndarray:
    """Points on the unit sphere, with x, y and z along a new last axis."""
    north, east = np.radians(as_doubles(latitude, longitude))
    ring = np.cos(north)
    return np.stack([ring * np.cos(east), ring * np.sin(east), np.sin(north)], axis=-1)


def from_vectors(vectors: np.ndarray) -> Pair:
    """The latitude and longitude that vectors of any length point to."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(z, np.sqrt(x * x + y * y))), np.degrees(np.arctan2(y, x))


def east_and_north(latitude: ArrayLike, longitude: ArrayLike) -> Pair:
    """The local eastward and northward unit vectors."""
    latitude, longitude = as_doubles(latitude, longitude)
    return unit_vectors(0, longitude + 90), unit_vectors(latitude + 90, longitude)


def geodesic(
    latitude: ArrayLike, longitude: ArrayLike, to_latitude: ArrayLike, to_longitude: ArrayLike
) -> Pair:
    """The length in km of the shortest path on WGS 84, and its first bearing clockwise from north."""
    from pyproj import Geod

    north, east, to_north, to_east = as_doubles(latitude, longitude, to_latitude, to_longitude)
    bearing, _, metres = Geod(ellps="WGS84").inv(east, north, to_east, to_north)
    return np.asarray(metres) / 1000, np.asarray(bearing)


def distance_km(
    latitude: ArrayLike, longitude: ArrayLike, to_latitude: ArrayLike, to_longitude: ArrayLike
) -> np.ndarray:
    """The length of the shortest path on WGS 84."""
    return geodesic(latitude, longitude, to_latitude, to_longitude)[0]


def point_tree(latitude: ArrayLike, longitude: ArrayLike) -> Any:
    """A k-d tree of the points' unit vectors, flattened."""
    from scipy.spatial import cKDTree

    return cKDTree(unit_vectors(latitude, longitude).reshape(-1, 3), balanced_tree=False, compact_nodes=False)


def nearest_point(
    latitude: ArrayLike,
    longitude: ArrayLike,
    among_latitude: ArrayLike,
    among_longitude: ArrayLike,
    *,
    within_km: float = np.inf,
) -> Pair:
    """For each place, the distance in km to the nearest of some points, and that point's flat index.

    The point is chosen on the sphere and measured on WGS 84. A place without a position, or
    with no point `within_km`, gets NaN and −1.
    """
    latitude, longitude = as_doubles(latitude, longitude)
    among = [each.ravel() for each in as_doubles(among_latitude, among_longitude)]
    distance, index = np.full(latitude.shape, np.nan), np.full(latitude.shape, -1)
    placed, usable = np.isfinite(latitude + longitude), np.flatnonzero(np.isfinite(among[0] + among[1]))
    if usable.size and placed.any():
        tree = point_tree(among[0][usable], among[1][usable])
        reach = 1.01 * within_km / EARTH_RADIUS_KM  # the ellipsoid differs by less than this slack
        found = tree.query(unit_vectors(latitude[placed], longitude[placed]), distance_upper_bound=reach)[1]
        index[placed] = np.append(usable, -1)[found]
        near = index >= 0
        distance[near] = distance_km(latitude[near], longitude[near], *(each[index[near]] for each in among))
        index[distance > within_km], distance[distance > within_km] = -1, np.nan
    return distance, index
