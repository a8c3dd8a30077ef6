"""Products on the full HRRR grid, from simulated fields, against the scripts that users write today."""

import json
import shutil
import tempfile
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from stormgrove import products
from stormgrove.fields import GribField, write_grib
from stormgrove.fields.grib.messages import load_eccodes
from stormgrove.forecasting import forecast_fields
from stormgrove.grids import gaussian_smooth, named_grid
from stormgrove.products.choices import PROBABILITY_LEVELS
from tests.builders.freezing import RUN, freezing_model

from .harness import Result, attempt, timed

SIZES = {"small": (3, 3), "usual": (1, 3), "large": (1, 30)}
"""The stride through the grid, and the number of leads."""


def simulated_forecast(folder, stride, leads):
    """A freezing line that moves south over rough ground, and the reasons for its forecast."""
    grid = named_grid("hrrr").crop(slice(None, None, stride), slice(None, None, stride))
    random, ground = np.random.default_rng(0), 0
    for km, size in ((60, 3), (15, 1), (4, 0.4)):
        noise = gaussian_smooth(random.normal(size=grid.shape), grid, km)
        ground = ground + size * noise / noise.std()
    for lead in range(1, leads + 1):
        kelvin, valid = 273.15 + (41 - grid.latitude) * 0.6 + ground - lead / 4, RUN + timedelta(hours=lead)
        fields = [
            GribField(name, kelvin, grid, RUN, valid) for name in ("skin_temperature", "temperature_2m")
        ]
        write_grib(folder / "run" / f"{lead}.grib2", fields)
    model = freezing_model(simulated=True)
    reasons = products.ReasonCollector(model, leads)
    return grid, forecast_fields(model, folder / "run", each_step=reasons), reasons


def xarray_netcdf(forecast, path):
    names = [*forecast.data_vars, "latitude", "longitude"]
    forecast.to_netcdf(path, encoding={name: {"zlib": True} for name in names})


def eccodes_grib(forecast, template, path):
    eccodes = load_eccodes()
    with template.open("rb") as file:
        handle = eccodes.codes_grib_new_from_file(file)
    with path.open("wb") as file:
        for variable in forecast.data_vars.values():
            for values in variable.values:
                eccodes.codes_set(handle, "bitsPerValue", 16)
                eccodes.codes_set_values(handle, values.ravel().astype(float))
                eccodes.codes_write(handle, file)
    eccodes.codes_release(handle)


def matplotlib_contours(forecast, path):
    from matplotlib.figure import Figure

    features = []
    for field in forecast["forecast"].values:
        drawn = (
            Figure()
            .subplots()
            .contourf(forecast["longitude"], forecast["latitude"], field, [*PROBABILITY_LEVELS, 1])
        )
        for band in drawn.get_paths():
            rings = [ring.round(5).tolist() for ring in band.to_polygons()]
            features.append({"type": "Feature", "geometry": {"type": "MultiPolygon", "coordinates": [rings]}})
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def matplotlib_map(forecast, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.2, 5), dpi=200, layout="constrained")
    peak = forecast["forecast"].max("time")
    figure.colorbar(figure.subplots().pcolormesh(forecast["longitude"], forecast["latitude"], peak))
    figure.savefig(path)


def kd_tree_sites(forecast, sites, path):
    from scipy.spatial import KDTree

    points = np.column_stack([forecast[name].values.ravel() for name in ("latitude", "longitude")])
    _, nearest = KDTree(points).query(sites[["latitude", "longitude"]])
    values = forecast["forecast"].values.reshape(forecast.sizes["time"], -1)[:, nearest]
    sites.assign(peak=values.max(axis=0), hours=(values >= 0.5).sum(axis=0)).to_csv(path)


def in_a_browser(path):
    """Seconds until the map is drawn, and from a first click to its reasons."""
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page = browser.new_page()
        opening, _ = timed(
            lambda: (page.goto(path.as_uri()), page.wait_for_selector("body[data-drawn]")), repeats=1
        )
        clicking, _ = timed(lambda: (page.click("#map"), page.wait_for_selector("#reasons")), repeats=1)
    return f"; Chromium draws it in {opening:.2f} s and answers a first click in {clicking:.2f} s"


def run(size):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        grid, forecast, reasons = simulated_forecast(folder, *SIZES[size.name])
        latitude, longitude = grid.position(
            *np.random.default_rng(0).uniform(0, np.subtract(grid.shape, 1), (1000, 2)).T
        )
        sites = pd.DataFrame(
            {"site": np.arange(1000).astype(str), "latitude": latitude, "longitude": longitude}
        )
        choices = products.Choices(sites=sites, above=0.5, reasons=reasons)
        peers = {
            "nc": ("xarray with zlib", lambda path: xarray_netcdf(forecast, path)),
            "grib2": ("ecCodes", lambda path: eccodes_grib(forecast, folder / "run" / "1.grib2", path)),
            "geojson": ("matplotlib contourf", lambda path: matplotlib_contours(forecast, path)),
            "png": ("matplotlib pcolormesh", lambda path: matplotlib_map(forecast, path)),
            "csv": ("SciPy KDTree", lambda path: kd_tree_sites(forecast, sites, path)),
            "html": ("", None),
        }
        given = f"{forecast.sizes['time']} leads × {grid.size:,} points"

        def product(suffix, peer, write):
            ours, theirs = folder / f"ours.{suffix}", folder / f"theirs.{suffix}"
            seconds, _ = timed(lambda: products.write_product(forecast, ours, choices))
            peer_seconds, note = (
                write and size.peer(partial(write, theirs)),
                f"{ours.stat().st_size / 1e6:.1f} MB",
            )
            if peer_seconds:
                note += f" against {theirs.stat().st_size / 1e6:.1f} MB"
            elif shutil.which("chromium") and not size.for_growth:
                note += in_a_browser(ours)
            yield Result(f"Write .{suffix}", given, seconds, peer, peer_seconds, note=note)

        for suffix, peer in peers.items():
            yield from attempt(product, suffix, *peer, name=f"Write .{suffix}")
