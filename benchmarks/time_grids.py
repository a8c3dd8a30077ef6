"""Weights and remapping on HRRR's grid, against the usual scipy scripts and the GRIB decode."""

from functools import partial

import numpy as np
from scipy import ndimage
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial import cKDTree

from stormgrove import grids

from .fields import decode_seconds, native_grid, simulated_field
from .harness import Result, attempt, timed

TARGET = grids.named_grid("ncep211")


def box_labels(source):
    return TARGET.box_index(*source.position(*np.indices(source.shape)))


def weights(source, field, size):
    def fresh_boxes():
        grids.boxes.cache_clear()
        return grids.boxes(native_grid(size.name), TARGET)

    def fresh_budget():
        grids.grid_sampler.cache_clear()
        return grids.grid_sampler(native_grid(size.name), TARGET, "budget")

    def tree_budget():
        places = np.column_stack([source.latitude.ravel(), source.longitude.ravel()])
        return cKDTree(places, balanced_tree=False, compact_nodes=False)

    points, peer = f"{source.size:,} points", size.peer(lambda: box_labels(source))
    yield Result("Box weights to 80 km", points, timed(fresh_boxes)[0], "pyproj on every point", peer)
    peer, note = size.peer(tree_budget), "the peer has its coordinates, and only builds its tree"
    yield Result("Neighbour budget weights", points, timed(fresh_budget)[0], "SciPy cKDTree", peer, note=note)


def remapping(source, field, size):
    rng, points, boxes = np.random.default_rng(1), f"{source.size:,} points", grids.boxes(source, TARGET)
    rows, columns = (rng.uniform(0, length - 1, 1000) for length in source.shape)
    jobs = {
        "Box maximum": boxes.max,
        "Box mean": boxes.mean,
        "Box count": lambda values: boxes.count(values, 1.0),
        "Box maximum and its position": boxes.locate_max,
        "Neighbour budget": grids.grid_sampler(source, TARGET, "budget"),
        "Bilinear at 1,000 sites": grids.site_sampler(source, *source.position(rows, columns), "bilinear"),
    }
    decode, labels = (None, None) if size.for_growth else (decode_seconds(field), box_labels(source).ravel())
    axes = [np.arange(length) for length in source.shape]
    peers = {
        "Box maximum": (
            "NumPy maximum.at",
            lambda: np.maximum.at(np.full(TARGET.size + 1, -np.inf, np.float32), labels, field.ravel()),
        ),
        "Bilinear at 1,000 sites": (
            "SciPy RegularGridInterpolator",
            lambda: RegularGridInterpolator(axes, field)((rows, columns)),
        ),
    }
    for name, job in jobs.items():
        job(field)
        ours, _ = timed(partial(job, field), repeats=20)
        yield Result(name, points, ours, "ecCodes, decoding the field", decode, 5)
        if name in peers:
            yield Result(name, points, ours, peers[name][0], size.peer(peers[name][1], repeats=20))


def smoothing(source, field, size):
    points, peer = (
        f"{source.size:,} points",
        size.peer(lambda: ndimage.gaussian_filter(field, 120 / source.spacing_km)),
    )
    ours, _ = timed(lambda: grids.gaussian_smooth(field, source, 120))
    yield Result("Gaussian of 120 km", points, ours, "SciPy gaussian_filter", peer)

    reach = int(40 / source.spacing_km)
    disc = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= 40 / source.spacing_km
    peer = size.peer(lambda: ndimage.maximum_filter(field[:200], footprint=disc), source.shape[0] / 200)
    ours, _ = timed(lambda: grids.neighbourhood(field, source, 40, "max"))
    note = "the peer is scaled from 200 rows"
    yield Result("Maximum within 40 km", points, ours, "SciPy maximum_filter", peer, note=note)


def run(size):
    source = native_grid(size.name)
    field = simulated_field(source.shape)
    for part in weights, remapping, smoothing:
        yield from attempt(part, source, field, size)
