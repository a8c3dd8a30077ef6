"""Weights and remapping on HRRR's grid, against the usual scipy scripts and the GRIB decode."""

import numpy as np
from scipy import ndimage
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial import cKDTree

from stormgrove import grids

from .harness import Result, timed

SHAPES = {"small": (335, 569), "usual": (1059, 1799), "large": (3349, 5689)}


def native_grid(size):
    """HRRR's area, with a tenth of its points, all of them, or ten times as many."""
    hrrr, shape = grids.named_grid("hrrr"), SHAPES[size]
    step = 3000 * 1799 / shape[1]
    return grids.Grid.from_projection(
        hrrr.projection, shape=shape, first=hrrr.position(0, 0), dx=step, dy=step
    )


def simulated_field(shape, seed=0):
    """Smooth noise with fine grain, of mean 0 and spread near 1."""
    rng = np.random.default_rng(seed)
    coarse = rng.normal(size=(shape[0] // 20 + 1, shape[1] // 20 + 1)).astype(np.float32)
    smooth = ndimage.uniform_filter(coarse.repeat(20, 0).repeat(20, 1)[: shape[0], : shape[1]], 20)
    return 1.5 * smooth + 0.05 * rng.standard_normal(shape, dtype=np.float32)


def decode_seconds(field):
    """ecCodes' time to decode the field from HRRR's packing."""
    import eccodes

    handle = eccodes.codes_grib_new_from_samples("GRIB2")
    settings = {"Nj": field.shape[0], "Ni": field.shape[1], "bitsPerValue": 12}
    eccodes.codes_set_key_vals(handle, settings)
    eccodes.codes_set_values(handle, field.ravel().astype(np.float64))
    eccodes.codes_set(handle, "packingType", "grid_complex_spatial_differencing")
    seconds, _ = timed(lambda: eccodes.codes_get_values(handle), repeats=5)
    eccodes.codes_release(handle)
    return seconds


def run(size):
    source, target = native_grid(size), grids.named_grid("ncep211")
    field = simulated_field(source.shape)
    points, decode = f"{source.size:,} points", decode_seconds(field)

    def fresh_boxes():
        grids.boxes.cache_clear()
        return grids.boxes(native_grid(size), target)

    def projected_labels():
        return target.box_index(*source.position(*np.indices(source.shape)))

    ours, boxes = timed(fresh_boxes)
    peer, labels = timed(projected_labels)
    yield Result(f"Box weights, {points} to 80 km", ours, "pyproj on every point", peer, 2)

    def fresh_budget():
        grids.grid_sampler.cache_clear()
        return grids.grid_sampler(native_grid(size), target, "budget")

    def tree_budget():
        places = np.column_stack([source.latitude.ravel(), source.longitude.ravel()])
        return cKDTree(places, balanced_tree=False, compact_nodes=False)

    source.latitude  # noqa: B018 (the peer is given its coordinates)
    ours, budget = timed(fresh_budget)
    peer, note = timed(tree_budget)[0], "the peer only builds its tree"
    yield Result(f"Neighbour budget weights, {points}", ours, "scipy cKDTree", peer, 2, note)

    rng = np.random.default_rng(1)
    rows, columns = (rng.uniform(0, length - 1, 1000) for length in source.shape)
    sites = grids.site_sampler(source, *source.position(rows, columns), "bilinear")
    jobs = {
        "Box maximum": boxes.max,
        "Box mean": boxes.mean,
        "Box count": lambda values: boxes.count(values, 1.0),
        "Box maximum and its position": boxes.locate_max,
        "Neighbour budget": budget,
        "Bilinear at 1,000 sites": sites,
    }
    for name, job in jobs.items():
        job(field)
        ours, _ = timed(lambda job=job: job(field), repeats=20)
        yield Result(f"{name}, {points}", ours, "decoding the field with ecCodes", decode, 5)

    def scattered_maximum():
        largest = np.full(target.size + 1, -np.inf, dtype=np.float32)
        np.maximum.at(largest, labels.ravel(), field.ravel())

    ours, peer = timed(lambda: boxes.max(field), repeats=20)[0], timed(scattered_maximum)[0]
    yield Result(f"Box maximum, {points}", ours, "numpy maximum.at", peer, 2)

    axes = [np.arange(length) for length in source.shape]
    peer, _ = timed(lambda: RegularGridInterpolator(axes, field)((rows, columns)), repeats=20)
    ours, _ = timed(lambda: sites(field), repeats=20)
    yield Result("Bilinear at 1,000 sites", ours, "scipy RegularGridInterpolator", peer, 2)

    sigma = 120 / source.spacing_km
    ours, _ = timed(lambda: grids.gaussian_smooth(field, source, 120))
    peer, _ = timed(lambda: ndimage.gaussian_filter(field, sigma))
    yield Result(f"Gaussian of 120 km, {points}", ours, "scipy gaussian_filter", peer, 2)

    reach = int(40 / source.spacing_km)
    disc = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= 40 / source.spacing_km
    ours, _ = timed(lambda: grids.neighbourhood(field, source, 40, "max"))
    peer, _ = timed(lambda: ndimage.maximum_filter(field[:200], footprint=disc))
    peer, note = peer * source.shape[0] / 200, "the peer is scaled from 200 rows"
    yield Result(f"Maximum within 40 km, {points}", ours, "scipy maximum_filter", peer, 2, note)
