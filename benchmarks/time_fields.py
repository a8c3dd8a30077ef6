"""Reading model output, against a bare ecCodes decode and against cfgrib."""

import os
import tempfile
import tracemalloc
import warnings
from pathlib import Path

import numpy as np

from stormgrove.fields import FieldIndex, GribField, open_fields, read_records, write_grib
from stormgrove.fields.grib.messages import load_eccodes
from stormgrove.grids import named_grid, remapper, site_sampler

from .harness import Result, timed

RUN = np.datetime64("2023-07-22T00", "s")
HOUR = np.timedelta64(1, "h")
NAME = "max_reflectivity_1000m"


def real_files():
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    return Path(os.environ.get("STORMGROVE_TEST_DATA", beside)) / "grib"


def full_field():
    """A message of HRRR's size and packing, and whether its values are real."""
    if (path := real_files() / "hrrr_2023072206_f01_tsfc.grib2").exists():
        return path.read_bytes(), "real HRRR values"
    eccodes, grid = load_eccodes(), named_grid("hrrr")
    values = np.random.default_rng(0).integers(-4, 5, grid.shape).cumsum(axis=1) / 16
    with tempfile.TemporaryDirectory() as folder:
        write_grib(Path(folder, "field"), [GribField(NAME, values, grid, RUN, RUN + HOUR)])
        handle = eccodes.codes_new_from_message(Path(folder, "field").read_bytes())
    eccodes.codes_set(handle, "packingType", "grid_complex_spatial_differencing")
    return eccodes.codes_get_message(handle), "simulated values"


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


def bare_decode(paths):
    eccodes = load_eccodes()
    for path in paths:
        with path.open("rb") as file:
            while handle := eccodes.codes_grib_new_from_file(file):
                eccodes.codes_get_values(handle)
                eccodes.codes_release(handle)


def full_grids(days):
    message, origin = full_field()
    rng = np.random.default_rng(1)
    sites = rng.uniform(28, 47, 1000), rng.uniform(-120, -75, 1000)

    def to_80_km():
        index = FieldIndex(paths)
        ends = [RUN + 24 * (day + 1) * HOUR for day in range(days)]
        return [index.remap([NAME], end, named_grid("ncep211"), method="max", window="24 h") for end in ends]

    def hourly_means():
        records = FieldIndex(paths).records
        remap = remapper(records[0].grid, named_grid("ncep211"), "budget")
        return np.mean(read_records(records, lambda _, values: remap(values)), axis=0)

    def at_sites():
        records = FieldIndex(paths).records
        sample = site_sampler(records[0].grid, *sites, "bilinear")
        return read_records(records, lambda _, values: sample(values))

    with tempfile.TemporaryDirectory() as folder:
        paths = hourly_files(Path(folder), message, 24 * days)
        bare, _ = timed(lambda: bare_decode(paths))
        jobs = {
            "24-hour box maxima at 80 km": to_80_km,
            "means at 80 km": hourly_means,
            "1,000 sites": at_sites,
        }
        for job, function in jobs.items():
            tracemalloc.start()
            function()  # Weights are computed once for each pair of grids.
            tracemalloc.clear_traces()
            function()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            note = f"{origin}; {peak / 1e6:.0f} MB of arrays at most; weights already computed"
            seconds, _ = timed(function)
            yield Result(
                f"{len(paths)} HRRR fields to {job}", seconds, "bare ecCodes decode", bare, 1 / 1.3, note
            )


def crops(count):
    paths = sorted(real_files().glob("hrrr_idaho/*.grib2"))[:count]
    job = f"open and load {count} crops of 52 HRRR fields"
    if not paths:
        return Result(job, note="the real files are absent")
    import cfgrib

    def with_cfgrib():
        with warnings.catch_warnings(action="ignore"):
            return [
                each.load() for each in cfgrib.open_datasets(str(paths[0]), backend_kwargs={"indexpath": ""})
            ]

    seconds, _ = timed(lambda: [open_fields(path).load() for path in paths])
    peer, _ = timed(with_cfgrib, repeats=1)
    return Result(
        job, seconds, "cfgrib", peer * len(paths), 30, "one file at a time; cfgrib timed on one and scaled"
    )


def small_files(count):
    grid = named_grid("ncep211")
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

        yield Result(f"write {count:,} files of 10 small fields", timed(write, repeats=1)[0])
        seconds, _ = timed(lambda: read_records(FieldIndex(paths).records, lambda _, values: None))
        bare, _ = timed(lambda: bare_decode(paths[:100]), repeats=1)
        job = f"index and decode {count:,} files of 10 small fields"
        yield Result(
            job,
            seconds,
            "bare ecCodes decode",
            bare * count / 100,
            2,
            "simulated; peer timed on 100 and scaled",
        )


def run(size):
    yield from full_grids(10 if size == "large" else 1)
    yield crops({"small": 1, "usual": 4, "large": 40}[size])
    yield from small_files({"small": 100, "usual": 1000, "large": 10_000}[size])
