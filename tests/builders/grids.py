"""Small grids of every kind."""

import numpy as np

from stormgrove.grids import Grid, named_grid

SPHERE = {"R": 6371229}


def kilometre_grid(rows=41, columns=41):
    """Steps of 1 km, true to scale, around 50°N 10°E."""
    cone = {"proj": "lcc", "lat_0": 50, "lat_1": 50, "lat_2": 50, "lon_0": 10, **SPHERE}
    middle = (rows // 2, columns // 2)
    return Grid.from_projection(
        cone, shape=(rows, columns), first=(50, 10), first_index=middle, dx=1e3, dy=1e3
    )


def _projected(first, **projection):
    return Grid.from_projection(projection | SPHERE, shape=(30, 40), first=first, dx=50_000, dy=40_000)


_LAMBERT = named_grid("ncep211").crop(slice(10, 40), slice(15, 55))
_GAUSSIAN = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(32)[0]))

EVERY_KIND = {
    "lambert": _LAMBERT,
    "southern lambert": _projected((-45, 160), proj="lcc", lat_0=-35, lat_1=-30, lat_2=-40, lon_0=175),
    "north polar": _projected((55, 175), proj="stere", lat_0=90, lat_ts=60, lon_0=210),
    "south polar": _projected((-70, 20), proj="stere", lat_0=-90, lat_ts=-60, lon_0=0),
    "mercator across 180": _projected((10, 170), proj="merc", lat_ts=20, lon_0=0),
    "regular across 0": Grid.from_axes(np.arange(40, 55, 0.5), np.arange(356, 376, 0.5) % 360),
    "global from 180": Grid.from_axes(np.arange(-85, 86, 5), np.arange(180, 540, 5)),
    "gaussian": Grid.from_axes(_GAUSSIAN, np.arange(64) * 5.625),
    "rotated": Grid.from_axes(np.arange(-6, 6, 0.4), np.arange(-8, 8, 0.4), south_pole=(-40, 10)),
    "curvilinear": Grid.from_coordinates(_LAMBERT.latitude, _LAMBERT.longitude),
}
