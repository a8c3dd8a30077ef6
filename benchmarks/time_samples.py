"""From full-size model files to samples and to a forecast. The fields are simulated, in HRRR's packing."""

import struct
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import zoom

import stormgrove
from stormgrove import learn
from stormgrove.fields import GribField, read_records, scan, write_grib
from stormgrove.forecasting import Forecaster
from stormgrove.grids import named_grid
from stormgrove.recipe.learning import Learner, Split
from stormgrove.recipe.sampling import Sampling
from stormgrove.recipe.thresholds import Threshold
from stormgrove.samples import bind_features, build_samples, stored_definitions
from stormgrove.tables import to_samples
from stormgrove.tasks import StageCache, thread_count

from .harness import Result, timed
from .time_fields import bare_decode, load_eccodes

DEMO = Path(stormgrove.__file__).parent / "demos"
GRID, RUN, HOUR = named_grid("hrrr"), datetime(2021, 1, 10), timedelta(hours=1)
STUDY_FOREST = {"n_estimators": 500, "max_depth": 20, "min_samples_leaf": 5, "min_samples_split": 8}
DEMO_FOREST = {"n_estimators": 200, "max_depth": 15, "min_samples_leaf": 20}
ROAD_ROUGHNESS = 0.05
"""As in HRRR over Idaho, where neighbours differ by 0.7 K in temperature and 5 to 14 W/m² in heat fluxes."""

ROAD_FIELDS = {
    **dict.fromkeys(("skin_temperature", "temperature_2m"), (263, 279)),
    **dict.fromkeys(("u_wind_10m", "v_wind_10m"), (-7, 7)),
    **dict.fromkeys(("sensible_heat_flux", "latent_heat_flux", "ground_heat_flux"), (-50, 80)),
    **dict.fromkeys(("low_cloud_cover", "middle_cloud_cover", "high_cloud_cover"), (0, 100)),
    **dict.fromkeys(("friction_velocity", "roughness_length"), (0.02, 0.8)),
    "dewpoint_2m": (255, 275),
    "downward_shortwave": (0, 300),
    "downward_longwave": (180, 320),
    "upward_longwave": (270, 340),
    "vegetation_type": (1, 20),
}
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
FORECAST = """
import sys
import stormgrove
stormgrove.forecast(sys.argv[1], sys.argv[2], out=sys.argv[3])
status = open("/proc/self/status").read() if sys.platform == "linux" else "VmHWM: nan"
print(status.split("VmHWM:")[1].split()[0])
"""


def message_of(folder, name, values, valid=RUN + HOUR):
    write_grib(folder / "one", [GribField(name, values, GRID, RUN, valid, grid_relative=True)])
    return (folder / "one").read_bytes()


def data_start(message):
    """Where section 5, on the packing, begins."""
    at = 16
    while message[at + 4] != 5:
        at += int.from_bytes(message[at : at + 4])
    return at


@cache
def packed_pattern(seed, roughness):
    """Sections 5 to 8 for whole numbers below 4096. Neighbours differ by about `roughness` of that range."""
    eccodes, rng = load_eccodes(), np.random.default_rng(seed)
    smooth = zoom(rng.random((36, 60), dtype=np.float32), np.divide(GRID.shape, (36, 60)), order=1)
    values = (4080 * (smooth + 3 * roughness * (rng.random(GRID.shape) - smooth))).round()
    with tempfile.TemporaryDirectory() as folder:
        handle = eccodes.codes_new_from_message(message_of(Path(folder), "gust", values))
    eccodes.codes_set(handle, "packingType", "grid_complex_spatial_differencing")
    eccodes.codes_set(handle, "bitsPerValue", 12)
    eccodes.codes_set_values(handle, values.ravel())
    message = eccodes.codes_get_message(handle)
    return message[data_start(message) :]


def write_hours(folder, fields, leads, roughness=0.007):
    """Packing is slow, so a few patterns are rescaled through their headers. Peaks rise from hour to hour."""
    for count, lead in enumerate(leads):
        with (folder / f"f{lead:02}.grib2").open("wb") as file:
            for number, (name, (low, high)) in enumerate(fields.items()):
                header = message_of(folder, name, np.zeros(GRID.shape, np.float32), RUN + lead * HOUR)
                message = bytearray(
                    header[: (at := data_start(header))] + packed_pattern(number % 5, roughness)
                )
                power = int(np.floor(np.log2((high - low) / 4096)))
                least = (low + high) / 2 - 2.0 ** (power + 11) + 0.01 * count
                struct.pack_into(">fHH", message, at + 11, least, abs(power) | (power < 0) << 15, 0)
                struct.pack_into(">Q", message, 8, len(message))
                file.write(message)
    (folder / "one").unlink()
    return sorted(folder.glob("f*.grib2"))


def road_model(forest, every):
    recipe = tomllib.loads((DEMO / "road.toml").read_text(encoding="utf-8"))
    sampling = Sampling(features=recipe["features"])
    names = [each["name"] for each in recipe["features"]]
    table = pd.read_parquet(DEMO / "road_surface.parquet", columns=[*names, "date", "obs_rt"]).iloc[::every]
    samples = bind_features(to_samples(table, targets=["obs_rt"], time="date"), sampling)
    target = learn.Target("frozen", "obs_rt", "event", Threshold("<=", 0), None)
    learner = Learner(name="forest", calibration="none", settings=forest)
    model = learn.fit_model(
        learn.TrainingData(samples), target, learner, np.arange(len(samples)), split=Split()
    )
    return replace(model, sampling=stored_definitions(sampling)), samples


def in_new_process(*arguments):
    command = [sys.executable, *arguments]
    return timed(lambda: subprocess.run(command, capture_output=True, check=True), repeats=2)


def road_forecasts(path, forest, every):
    from sklearn.ensemble import RandomForestClassifier

    saved, out, trees = path.with_name("model.sgm"), path.with_name("road.nc"), forest["n_estimators"]
    model, samples = road_model(forest, every)
    model.save(saved)
    matrix = np.ascontiguousarray(next(iter(Forecaster(model, path))).matrix())
    few = 10 * thread_count()
    peer = RandomForestClassifier(
        criterion="entropy", n_jobs=thread_count(), random_state=0, **forest | {"n_estimators": few}
    ).fit(samples.values, samples.column("obs_rt") <= 0)
    against = "scikit-learn, prediction alone", timed(lambda: peer.predict_proba(matrix))[0] * trees / few, 2

    job = f"Road forecast on 1799 × 1059 points, {trees} trees of depth {forest['max_depth']}"
    note = f"simulated fields; the peer is scaled from {few} trees"
    yield Result(f"{job}: prediction alone", timed(lambda: model.issue(matrix))[0], *against, note)
    seconds, _ = in_new_process("-m", "stormgrove", "forecast", saved, path, "--out", out)
    yield Result(f"{job}: the command, GRIB2 in, NetCDF out", seconds, *against, note)
    seconds, done = in_new_process("-c", FORECAST, saved, path, out)
    note += f"; {float(done.stdout) / 2**20:.2f} GB at most (limit 2)"
    yield Result(f"{job}: a new Python process, GRIB2 in, NetCDF out", seconds, *against, note)


def member_day(folder, hours):
    paths = write_hours(folder, SEVERE_FIELDS, range(13, 13 + hours))

    def build(hours):
        cases = {"start": RUN.date(), "hours": [12], "window": ["0 h", f"{hours} h"], "issued": "6 h"}
        with tempfile.TemporaryDirectory() as stages:
            return build_samples(
                Sampling(**tomllib.loads(SEVERE), cases=cases), folder, StageCache(Path(stages))
            )

    build(1)
    seconds, samples = timed(lambda: build(hours))
    assert len(samples.features) == 32 and np.isfinite(samples.values).mean() > 0.9
    few = paths[:2]
    bare = timed(lambda: bare_decode(few))[0] * hours / len(few)
    threaded = timed(lambda: read_records(scan(few), lambda *_: None))[0] * hours / len(few)
    job = (
        f"One severe-weather member: 32 features from {hours} hours of {len(SEVERE_FIELDS)} full-size fields"
    )
    note = (
        f"the peer is scaled from {len(few)} hours; {seconds / threaded:.2f} times our own decoding on "
        f"{thread_count()} threads; remapping weights already computed"
    )
    return Result(job, seconds, "ecCodes, decoding alone", bare, 1 / 1.5, note)


def run(size):
    forests = [DEMO_FOREST] if size == "small" else [STUDY_FOREST, DEMO_FOREST]
    every, hours = {"small": (10, 2), "usual": (1, 8), "large": (1, 24)}[size]
    with tempfile.TemporaryDirectory() as folder:
        (path,) = write_hours(Path(folder), ROAD_FIELDS, [2], ROAD_ROUGHNESS)
        for forest in forests:
            yield from road_forecasts(path, forest | {"max_features": 5}, every)
    with tempfile.TemporaryDirectory() as folder:
        yield member_day(Path(folder), hours)
