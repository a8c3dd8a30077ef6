"""Countries and US states, as masks and as lines for maps. See outlines.LICENSE for their credit."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, suggestion
from .geodesy import as_doubles, nearest_point, wrap_longitude

OUTLINE_LAYERS = ("coasts", "countries", "states")
OUTLINE_CREDIT = "Outlines: Natural Earth and the US Census Bureau"

_DETACHED = {"Alaska", "Hawaii", "Puerto Rico", "Guam", "American Samoa", "United States Virgin Islands"}
_DETACHED |= {"Commonwealth of the Northern Mariana Islands"}
_ALIASES = dict.fromkeys(("us", "usa", "united states"), "united states of america")
_ALIASES |= {"uk": "united kingdom", "contiguous us": "conus", "czech republic": "czechia"}


@cache
def _atlas() -> tuple[list[np.ndarray], dict[str, Any]]:
    with files(__package__).joinpath("outlines.npz").open("rb") as file, np.load(file) as stored:
        points = np.cumsum(stored["steps"], axis=1).T / 1000
        points.flags.writeable = False
        return np.split(points, np.cumsum(stored["lengths"])[:-1]), json.loads(stored["index"].tobytes())


@cache
def _regions() -> dict[str, list]:
    countries, states = (dict(_atlas()[1][kind]) for kind in ("countries", "states"))
    conus = [polygon for name, polygons in states.items() if name not in _DETACHED for polygon in polygons]
    countries["Georgia (country)"], states["Georgia (US)"] = countries.pop("Georgia"), states.pop("Georgia")
    return {"conus": conus} | countries | states


def region_name(name: str) -> str:
    """The atlas's spelling of a country, a US state or "conus" (the contiguous US), in any letter case."""
    key = " ".join(name.replace("_", " ").lower().split())
    if key == "georgia":
        raise InputError(f"Two regions are named {name!r}. Write 'Georgia (US)' or 'Georgia (country)'.")
    known = {each.lower(): each for each in _regions()}
    if (key := _ALIASES.get(key, key)) not in known:
        raise InputError(f"No country or US state is named {name!r}. {suggestion(name, _regions())}")
    return known[key]


def _ring(numbers: list[int]) -> Any:
    import shapely

    arcs = _atlas()[0]
    longitude, latitude = np.concatenate([arcs[n] if n >= 0 else arcs[~n][::-1] for n in numbers]).T
    points = np.column_stack([np.unwrap(longitude, period=360), latitude])
    if abs(points[-1, 0] - points[0, 0]) > 180:  # Antarctica's coast goes round the pole
        points = np.vstack([points, [points[-1, 0], -90], [points[0, 0], -90]])
    return shapely.Polygon(points).buffer(0) if len(points) > 3 else shapely.Polygon()


@cache
def _shape(name: str) -> Any:
    """Longitudes run on past ±180 where a region crosses that meridian."""
    import shapely

    parts = []
    for rings in _regions()[name]:
        shell, *holes = sorted(map(_ring, rings), key=lambda ring: -ring.area)
        parts.append(shell.difference(shapely.union_all(holes)) if holes else shell)
    shape = shapely.union_all(parts)
    shapely.prepare(shape)
    return shape


def region_mask(name: str, latitude: ArrayLike, longitude: ArrayLike, *, buffer_km: float = 0) -> np.ndarray:
    """Whether places lie in a region (see `region_name`), or within `buffer_km` of it.

    Shores are true to a few kilometres, so give coastal stations a buffer.
    """
    import shapely

    shape = _shape(region_name(name))
    latitude, longitude = as_doubles(latitude, wrap_longitude(longitude))
    west, south, east, north = shape.bounds
    inside = np.zeros(latitude.shape, dtype=bool)
    for turned in (longitude - 360, longitude, longitude + 360):
        near = (turned >= west) & (turned <= east) & (latitude >= south) & (latitude <= north)
        inside[near] |= shapely.intersects_xy(shape, turned[near], latitude[near])
    if buffer_km > 0:
        rim = shapely.get_coordinates(shapely.segmentize(shape, 0.02))
        km, _ = nearest_point(
            latitude[~inside], longitude[~inside], rim[:, 1], rim[:, 0], within_km=buffer_km
        )
        inside[~inside] = np.isfinite(km)
    return inside


def outlines(layer: str, bounds: tuple[float, float, float, float] | None = None) -> list[np.ndarray]:
    """Lines of (longitude, latitude) rows for "coasts", borders of "countries", or US "states".

    `bounds` is (west, south, east, north), and keeps the lines that come near it. They are given in
    its longitudes, which may pass ±180; no line jumps across the map.
    """
    if layer not in OUTLINE_LAYERS:
        raise InputError(f"No outlines are named {layer!r}. {suggestion(layer, OUTLINE_LAYERS)}")
    west, south, east, north = bounds or (-180, -90, 180, 90)
    east += 360 * (east < west)
    lines, low, high = _layer(layer)
    return [
        lines[number] + (turn, 0)
        for turn in (-360, 0, 360)
        for number in np.flatnonzero(
            ((low < (east - turn, north)) & (high > (west - turn, south))).all(axis=1)
        )
    ]


@cache
def _layer(layer: str) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Lines cut at 180°, and the corners of the box around each."""
    arcs, index = _atlas()
    lines = []
    for arc in (arcs[number] for number in index["layers"][layer]):
        jumps = np.flatnonzero(np.abs(arc[1:, 0] - arc[:-1, 0]) > 180) + 1
        lines += [line for line in np.split(arc, jumps) if len(line) > 1 and line[0, 1] > -89]
    points, starts = np.concatenate(lines), np.cumsum([0, *map(len, lines[:-1])])
    return lines, np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
