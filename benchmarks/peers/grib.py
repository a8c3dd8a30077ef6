"""Reading GRIB files in a script: with cfgrib, as most do, or with ecCodes, which is quicker."""

import time
import warnings
from pathlib import Path

import numpy as np

from . import Part

FILES_FOR_CFGRIB = 20


def messages(path):
    import eccodes

    with Path(path).open("rb") as file:
        while handle := eccodes.codes_grib_new_from_file(file):
            yield handle
            eccodes.codes_release(handle)


def decode(paths):
    from eccodes import codes_get_values

    for path in paths:
        for handle in messages(path):
            codes_get_values(handle)


def by_eccodes(path):
    """The valid time, and the flat fields by short name."""
    from eccodes import codes_get, codes_get_values

    fields, valid = {}, None
    for handle in messages(path):
        valid = valid or f"{codes_get(handle, 'validityDate')}{codes_get(handle, 'validityTime'):04}"
        fields[codes_get(handle, "shortName")] = codes_get_values(handle, np.float32)
    return valid, fields


def datasets_of(path):
    import cfgrib

    with warnings.catch_warnings(action="ignore"):
        return cfgrib.open_datasets(str(path), backend_kwargs={"indexpath": ""})


def by_cfgrib(path):
    datasets = datasets_of(path)
    fields = {each.GRIB_shortName: each.values.ravel() for one in datasets for each in one.data_vars.values()}
    return datasets[0].valid_time.dt.strftime("%Y%m%d%H%M").item(), fields


def coordinates(path):
    """Latitudes and longitudes, as rows by columns."""
    from eccodes import codes_get, codes_get_array

    handle = next(messages(path))
    shape = codes_get(handle, "Nj"), codes_get(handle, "Ni")
    north, east = (codes_get_array(handle, key).reshape(shape) for key in ("latitudes", "longitudes"))
    return north, (east + 180) % 360 - 180


def read_folder(folder, library):
    """The times, each field as times by points, the coordinates, and what was scaled."""
    import pandas as pd

    paths, part = sorted(Path(folder).glob("*.grib2")), Part()
    if library == "ecCodes":
        read = [by_eccodes(path) for path in paths]
    else:
        read, part = _mostly_by_cfgrib(paths)
    times = pd.to_datetime([valid for valid, _ in read], format="%Y%m%d%H%M")
    fields = {name: np.stack([each[name] for _, each in read]) for name in read[0][1]}
    start = time.perf_counter()
    place = coordinates(paths[0])
    if library == "cfgrib":  # which has already worked them out
        part = part._replace(seconds_left=part.seconds_left - (time.perf_counter() - start))
    return times, fields, place, part


def _mostly_by_cfgrib(paths):
    """It is slow, so ecCodes stands in for it after the first files, and is taken off the clock."""
    first, timed, rest = paths[0], paths[1 : 1 + FILES_FOR_CFGRIB], paths[1 + FILES_FOR_CFGRIB :]
    read, start = [by_cfgrib(first)], time.perf_counter()
    read += [by_cfgrib(path) for path in timed]
    middle = time.perf_counter()
    read += [by_eccodes(path) for path in rest]
    if not rest:
        return read, Part()
    left = (middle - start) * len(rest) / len(timed) - (time.perf_counter() - middle)
    return read, Part(left, f"cfgrib is scaled from {len(timed)} files")
