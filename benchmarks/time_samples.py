"""From model files to samples at 80 km. The fields are simulated, and coarser than HRRR's when small."""

import tempfile
import tomllib
from pathlib import Path

import numpy as np

import stormgrove as sg
from stormgrove.recipe.sampling import Sampling
from stormgrove.samples import build_samples
from stormgrove.tasks import StageCache

from .fields import RUN, bare_decode, native_grid, write_hours
from .harness import Result, attempt, first_call, timed
from .peers.grib import decode

HOURS = {"small": 2, "usual": 4, "large": 40}
SEVERE_FIELDS = {
    **{f"{way}_wind_{level}": (-25, 25) for way in "uv" for level in ("10m", "925hPa", "500hPa")},
    **dict.fromkeys(("max_u_wind_10m", "max_v_wind_10m", "u_storm_motion", "v_storm_motion"), (-20, 20)),
    **{
        f"{name}_{level}": (middle - drier - 8, middle - drier + 8)
        for name, drier in (("temperature", 0), ("dewpoint", 8))
        for level, middle in {"2m": 298, "925hPa": 293, "850hPa": 289, "700hPa": 279, "500hPa": 262}.items()
    },
    **dict.fromkeys(("max_updraft_helicity_2_5km", "max_updraft_helicity_0_3km"), (0, 100)),
    **dict.fromkeys(("storm_relative_helicity_0_1km", "storm_relative_helicity_0_3km"), (-50, 400)),
    **dict.fromkeys(("max_reflectivity_1000m", "reflectivity_1000m", "max_updraft"), (0, 55)),
    **dict.fromkeys(("surface_cape", "most_unstable_cape", "echo_top"), (0, 4000)),
    **dict.fromkeys(("surface_cin", "most_unstable_cin"), (-250, 0)),
    **dict.fromkeys(("max_downdraft", "lifted_index"), (-10, 0)),
    "height_700hPa": (3000, 3150),
    "height_500hPa": (5700, 5900),
    "surface_pressure": (90_000, 102_000),
}
SEVERE = """
features = [
  { over = "max", field = [
    "max_reflectivity_1000m", "echo_top", "max_updraft", "max_updraft_helicity_2_5km",
    "max_updraft_helicity_0_3km", "storm_relative_helicity_0_1km", "storm_relative_helicity_0_3km",
    "peak_wind_speed_10m", "supercell_composite", "significant_tornado", "significant_hail",
    "energy_helicity_0_1km", "energy_helicity_0_3km",
  ] },
  { over = "min", field = ["max_downdraft", "lifted_index"] },
  { over = "mean", field = [
    "temperature_2m", "dewpoint_2m", "dewpoint_depression_2m", "dewpoint_depression_925hPa",
    "dewpoint_depression_850hPa", "dewpoint_depression_700hPa", "dewpoint_depression_500hPa",
    "shear_10m_500hPa", "shear_10m_925hPa", "most_unstable_cape", "most_unstable_cin", "cape_ratio",
    "lapse_rate_700hPa_500hPa",
  ] },
  { name = "cape_shear", field = "most_unstable_cape", times = "shear_10m_500hPa", over = "max" },
  { name = "n30dbz", field = "echo", at_largest = "max_updraft", remap = "count" },
  { field = "critical_angle", at_largest = "significant_tornado" },
  { field = "wind_direction_10m", at_largest = "peak_wind_speed_10m" },
]
derived = { echo = { field = "reflectivity_1000m", threshold = ">= 30 dBZ" } }
sources = { hrrr = { path = "f{lead:02}.grib2", lead = "12 h" } }
places = { grid = "ncep211" }
"""


def build(folder, hours, **changes):
    cases = {"start": RUN.date(), "hours": [12], "window": ["0 h", f"{hours} h"], "issued": "6 h"}
    with tempfile.TemporaryDirectory() as stages:
        sampling = Sampling(**tomllib.loads(SEVERE) | changes, cases=cases)
        return build_samples(sampling, folder, StageCache(Path(stages)))


def member(paths, size):
    folder, hours = paths[0].parent, len(paths)
    job, given = (
        "32 features of one severe-weather member",
        f"{hours} h × {len(SEVERE_FIELDS)} fields" + ", coarse" * (size.name == "small"),
    )
    bare = size.peer(lambda: bare_decode(paths[:2]), hours / 2)
    against = "ecCodes, decoding alone", bare, 1 / 1.5
    build(folder, 1)
    seconds, samples = timed(lambda: build(folder, hours))
    assert len(samples.features) == 32 and np.isfinite(samples.values).mean() > 0.9
    yield Result(job, given, seconds, *against, "the peer is scaled from 2 hours")
    if not size.for_growth:
        note = "both in a new process; ours also computes the 80-km weights"
        cold = against[0], first_call(decode, paths), against[2]
        yield Result(f"{job}, first call", given, first_call(build, folder, hours), *cold, note)


def own_formula(paths, size):
    @sg.formula("own_depression", ["temperature_2m", "dewpoint_2m"], unit="K", difference=True)
    def _depression(temperature, dewpoint):
        return temperature - dewpoint

    def maximum(field):
        return lambda: build(
            paths[0].parent, len(paths), features=[{"field": field, "over": "max"}], derived={}
        )

    peer = size.peer(maximum("dewpoint_depression_2m"))
    job, seconds = "`sg.formula`: a feature from a user's formula", timed(maximum("own_depression"))[0]
    yield Result(job, f"{len(paths)} h × 2 fields", seconds, "the same, built in", peer, 1 / 1.3)


def run(size):
    grid = native_grid("small" if size.name == "small" else "usual")
    with tempfile.TemporaryDirectory() as folder:
        paths = write_hours(Path(folder), grid, SEVERE_FIELDS, range(13, 13 + HOURS[size.name]))
        for part in member, own_formula:
            yield from attempt(part, paths, size)
