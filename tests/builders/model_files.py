"""Small model files: GRIB written by ecCodes, and NetCDF in the layouts of ERA5 and WRF."""

import numpy as np
import xarray as xr

from stormgrove.fields.grib.messages import load_eccodes
from stormgrove.grids import Grid

RUN = np.datetime64("2024-05-06T12:00", "s")


def hours(count):
    return RUN + np.timedelta64(round(count * 3600), "s")


def small_grid():
    return Grid.from_axes([40, 41, 42], [-100, -99, -98, -97])


def lambert_grid(first=(40, -118), shape=(3, 4)):
    """HRRR's projection."""
    projection = {"proj": "lcc", "lat_1": 38.5, "lat_2": 38.5, "lat_0": 38.5, "lon_0": -97.5, "R": 6371229}
    return Grid.from_projection(projection, shape=shape, first=first, dx=3000, dy=3000)


def eccodes_message(values, sample="GRIB2", *, box=(42, 260, 40, 263), **keys):
    """A message from ecCodes' own encoder. `values` are in stored order; `box` holds the end points."""
    eccodes = load_eccodes()
    handle = eccodes.codes_grib_new_from_samples(sample)
    settings = {"centre": keys.pop("centre", 7), "dataDate": 20240506, "dataTime": 1200}
    if box:
        settings |= {"Ni": 4, "Nj": 3, "iDirectionIncrementInDegrees": 1, "jDirectionIncrementInDegrees": 1}
        ends = [
            f"{axis}Of{end}GridPointInDegrees"
            for end in ("First", "Last")
            for axis in ("latitude", "longitude")
        ]
        settings |= dict(zip(ends, box, strict=True))
    packing = keys.pop("packingType", None)
    values = np.ravel(values).astype(float) if np.ndim(values) else np.full(12, float(values))
    settings |= {"missingValue": 1e20, "bitmapPresent": int(np.isnan(values).any())}
    for key, value in (settings | keys).items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set(handle, "bitsPerValue", keys.get("bitsPerValue", 16))
    eccodes.codes_set_values(handle, np.nan_to_num(values, nan=1e20))
    if packing:
        eccodes.codes_set(handle, "packingType", packing)
        eccodes.codes_set(handle, "bitsPerValue", 16)
        eccodes.codes_set_values(handle, np.nan_to_num(values, nan=1e20))
    message = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return message


def era5(variables, *, new=True, levels=None, times=2):
    """`variables` maps each name to its unit and to values that broadcast to (time, [level,] 3, 4)."""
    time, level = ("valid_time", "pressure_level") if new else ("time", "level")
    coordinates = {time: [hours(step) for step in range(times)]}
    if levels:
        coordinates[level] = level, levels, {"units": "hPa" if new else "millibars"}
    coordinates["latitude"] = "latitude", [42.0, 41, 40], {"units": "degrees_north"}
    coordinates["longitude"] = "longitude", [260.0, 261, 262, 263], {"units": "degrees_east"}
    shape = (times, len(levels), 3, 4) if levels else (times, 3, 4)
    arrays = {
        name: (list(coordinates), np.broadcast_to(np.float32(values), shape), {"units": units})
        for name, (units, values) in variables.items()
    }
    if new:
        return xr.Dataset(arrays, coordinates | {"number": 0, "expver": "0001"})
    return xr.Dataset(arrays, coordinates, {"history": "grib_to_netcdf -o adaptor.mars.internal-1.nc"})


def wrfout(times=2, *, drift=0.0, first_hour=0, **variables):
    """3 × 3 points and 3 layers, 1 km deep, over terrain at 500 m. A nest drifts north by `drift` degrees."""
    flat, deep = ("Time", "south_north", "west_east"), ("Time", "bottom_top", "south_north", "west_east")

    def filled(dimensions, values):
        shape = [times, *(4 if name.endswith("_stag") else 3 for name in dimensions[1:])]
        return dimensions, np.broadcast_to(np.float32(values), shape)

    def by_level(*values):
        return np.array(values)[:, None, None]

    stamps = [str(hours(first_hour + step)).replace("T", "_") for step in range(times)]
    staggered = ("Time", "bottom_top_stag", *flat[1:])
    arrays = {
        "Times": ("Time", np.array(stamps, "S19")),
        "XLAT": filled(flat, np.array([[40], [40.1], [40.2]]) + drift * np.arange(times)[:, None, None]),
        "XLONG": filled(flat, [-100, -99.9, -99.8]),
        "HGT": filled(flat, 500),
        "PB": filled(deep, by_level(89000, 79000, 69000)),
        "P": filled(deep, 1000),
        "PHB": filled(staggered, 9.80665 * by_level(500, 1500, 2500, 3500)),
        "PH": filled(staggered, 0),
        "T": filled(deep, by_level(0, 4, 8)),
        "QVAPOR": filled(deep, 0.01),
        "U": filled((*deep[:3], "west_east_stag"), [0, 2, 4, 6]),
        "V": filled((*deep[:2], "south_north_stag", "west_east"), 0),
        "COSALPHA": filled(flat, 1),
        "SINALPHA": filled(flat, 0),
    }
    arrays |= {name: filled(flat, values) for name, values in variables.items()}
    return xr.Dataset(arrays, attrs={"SIMULATION_START_DATE": "2024-05-06_12:00:00"})
