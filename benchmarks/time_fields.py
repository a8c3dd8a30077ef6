"""Reading model output, against a bare ecCodes decode and against cfgrib."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import stormgrove as sg
from stormgrove.fields import FieldIndex, GribField, read_records, write_grib
from stormgrove.fields.grib.messages import load_eccodes
from stormgrove.grids import named_grid, remapper, site_sampler

from .fields import bare_decode, packed_message
from .harness import Result, attempt, first_call, timed
from .peers.grib import by_cfgrib, decode
from .tables import real_file

RUN = np.datetime64("2023-07-22T00", "s")
HOUR = np.timedelta64(1, "h")
NAME = "max_reflectivity_1000m"


def full_field():
    """A message of HRRR's size and packing, and whether its values are real."""
    if path := real_file("grib/hrrr_2023072206_f01_tsfc.grib2"):
        return path.read_bytes(), "real HRRR values"
    return packed_message(named_grid("hrrr")), "simulated values"


def hourly_files(folder, message, count):
    """The message as the hourly maximum of each hour of one run."""
    eccodes = load_eccodes()
    handle = eccodes.codes_new_from_message(message)
    keys = {"productDefinitionTemplateNumber": 8, "parameterCategory": 16, "parameterNumber": 198}
    keys |= {"typeOfFirstFixedSurface": 103, "level": 1000, "dataDate": 20230722, "dataTime": 0}
    for hour in range(count):
        for key, value in (
            keys | {"typeOfStatisticalProcessing": 2, "stepRange": f"{hour}-{hour + 1}"}
        ).items():
            eccodes.codes_set(handle, key, value)
        (folder / f"f{hour + 1:03}.grib2").write_bytes(eccodes.codes_get_message(handle))
    return sorted(folder.iterdir())


def daily_maxima(paths):
    index, window = FieldIndex(paths), min(len(paths), 24)
    ends = [RUN + end * HOUR for end in range(window, len(paths) + 1, window)]
    return [
        index.remap([NAME], end, named_grid("ncep211"), method="max", window=f"{window} h") for end in ends
    ]


def means(paths):
    records = FieldIndex(paths).records
    remap = remapper(records[0].grid, named_grid("ncep211"), "budget")
    return np.mean(read_records(records, lambda _, values: remap(values)), axis=0)


def at_sites(paths):
    records, rng = FieldIndex(paths).records, np.random.default_rng(1)
    sample = site_sampler(
        records[0].grid, rng.uniform(28, 47, 1000), rng.uniform(-120, -75, 1000), "bilinear"
    )
    return read_records(records, lambda _, values: sample(values))


def full_grids(size):
    (message, origin), hours = full_field(), size.of(24)
    jobs = {"daily box maxima at 80 km": daily_maxima, "means at 80 km": means, "1,000 sites": at_sites}
    with tempfile.TemporaryDirectory() as folder:
        paths, given = hourly_files(Path(folder), message, hours), f"{hours} fields"
        against = "bare ecCodes decode", size.peer(lambda: bare_decode(paths)), 1 / 1.3
        cold = against[0], None if size.for_growth else first_call(decode, paths), against[2]
        for job, function in jobs.items():
            yield Result(f"HRRR to {job}", given, timed(partial(function, paths))[0], *against, origin)
            if not size.for_growth:
                note = "both in a new process; ours also computes the weights"
                yield Result(f"HRRR to {job}, first call", given, first_call(function, paths), *cold, note)


def crops(size):
    job, folder = "`sg.open_fields`: load real crops of 52 HRRR fields", real_file("grib/hrrr_idaho")
    if not folder:
        yield Result(job, note="the real files are absent")
        return
    real = sorted(folder.glob("*.grib2"))
    paths = [real[at % len(real)] for at in range(size.of(4))]
    seconds, _ = timed(lambda: [sg.open_fields(path).load() for path in paths])
    given, note = f"{len(paths)} of them", "the peer is scaled from one file"
    yield Result(job, given, seconds, "cfgrib", size.peer(lambda: by_cfgrib(paths[0]), len(paths)), 30, note)
    yield Result(job, given, seconds, "bare ecCodes decode", size.peer(lambda: bare_decode(paths)))


def small_files(size):
    grid, count = named_grid("ncep211"), size.of(1000)
    values = np.random.default_rng(2).random(grid.shape, np.float32)
    names = [f"temperature_{level}hPa" for level in range(550, 1001, 50)]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{step}.grib2") for step in range(count)]

        def write():
            for step, path in enumerate(paths):
                write_grib(
                    path,
                    [GribField(name, values, grid, RUN + step * HOUR, RUN + step * HOUR) for name in names],
                )

        given = f"{count:,} files"
        yield Result("Write files of 10 small fields", given, timed(write, repeats=1)[0])
        bare, note = size.peer(lambda: bare_decode(paths[:100]), count / 100), "the peer is scaled from 100"
        seconds, _ = timed(lambda: read_records(FieldIndex(paths).records, lambda _, values: None))
        yield Result("Index and decode those", given, seconds, "bare ecCodes decode", bare, note=note)


def run(size):
    for part in full_grids, crops, small_files:
        yield from attempt(part, size)
