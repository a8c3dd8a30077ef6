"""The simulated fields and GRIB files that benchmarks share."""

import struct
import tempfile
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from stormgrove.fields import GribField, write_grib
from stormgrove.fields.grib.messages import load_eccodes
from stormgrove.grids import Grid, named_grid

from .harness import timed
from .peers.grib import decode

RUN, HOUR = datetime(2021, 1, 10), timedelta(hours=1)
SHAPES = {"small": (335, 569), "usual": (1059, 1799), "large": (3349, 5689)}


def native_grid(size):
    """HRRR's area, with a tenth of its points, all of them, or ten times as many."""
    hrrr, shape = named_grid("hrrr"), SHAPES[size]
    step = 3000 * 1799 / shape[1]
    return Grid.from_projection(hrrr.projection, shape=shape, first=hrrr.position(0, 0), dx=step, dy=step)


def simulated_field(shape, seed=0):
    """Smooth noise with fine grain, of mean 0 and spread near 1."""
    rng = np.random.default_rng(seed)
    coarse = rng.normal(size=(shape[0] // 20 + 1, shape[1] // 20 + 1)).astype(np.float32)
    smooth = ndimage.uniform_filter(coarse.repeat(20, 0).repeat(20, 1)[: shape[0], : shape[1]], 20)
    return 1.5 * smooth + 0.05 * rng.standard_normal(shape, dtype=np.float32)


def bare_decode(paths):
    load_eccodes()
    decode(paths)


def decode_seconds(field):
    """ecCodes' time to decode the field from HRRR's packing."""
    eccodes = load_eccodes()
    handle = eccodes.codes_grib_new_from_samples("GRIB2")
    settings = {"Nj": field.shape[0], "Ni": field.shape[1], "bitsPerValue": 12}
    eccodes.codes_set_key_vals(handle, settings)
    eccodes.codes_set_values(handle, field.ravel().astype(np.float64))
    eccodes.codes_set(handle, "packingType", "grid_complex_spatial_differencing")
    seconds, _ = timed(lambda: eccodes.codes_get_values(handle), repeats=5)
    eccodes.codes_release(handle)
    return seconds


def _message(name, values, grid, valid=RUN + HOUR):
    with tempfile.TemporaryDirectory() as folder:
        write_grib(
            path := Path(folder, "one"), [GribField(name, values, grid, RUN, valid, grid_relative=True)]
        )
        return path.read_bytes()


def _data_start(message):
    """Where section 5, on the packing, begins."""
    at = 16
    while message[at + 4] != 5:
        at += int.from_bytes(message[at : at + 4])
    return at


@cache
def packed_message(grid, seed=0, roughness=0.007):
    """In HRRR's packing: whole numbers below 4096, whose neighbours differ by about `roughness` of that."""
    eccodes, rng = load_eccodes(), np.random.default_rng(seed)
    smooth = ndimage.zoom(rng.random((36, 60), dtype=np.float32), np.divide(grid.shape, (36, 60)), order=1)
    values = (4080 * (smooth + 3 * roughness * (rng.random(grid.shape) - smooth))).round()
    handle = eccodes.codes_new_from_message(_message("gust", values, grid))
    eccodes.codes_set(handle, "packingType", "grid_complex_spatial_differencing")
    eccodes.codes_set(handle, "bitsPerValue", 12)
    eccodes.codes_set_values(handle, values.ravel())
    return eccodes.codes_get_message(handle)


def write_hours(folder, grid, fields, leads, roughness=0.007):
    """A file for each lead. `fields` maps names to ranges. Peaks rise from hour to hour.

    Packing is slow, so a few patterns are rescaled through their headers.
    """
    folder.mkdir(exist_ok=True)
    for count, lead in enumerate(leads):
        with (folder / f"f{lead:02}.grib2").open("wb") as file:
            for number, (name, (low, high)) in enumerate(fields.items()):
                header = _message(name, np.zeros(grid.shape, np.float32), grid, RUN + lead * HOUR)
                pattern, at = packed_message(grid, number % 5, roughness), _data_start(header)
                message = bytearray(header[:at] + pattern[_data_start(pattern) :])
                power = int(np.floor(np.log2((high - low) / 4096)))
                least = (low + high) / 2 - 2.0 ** (power + 11) + 0.01 * count
                struct.pack_into(">fHH", message, at + 11, least, abs(power) | (power < 0) << 15, 0)
                struct.pack_into(">Q", message, 8, len(message))
                file.write(message)
    return sorted(folder.glob("f*.grib2"))
