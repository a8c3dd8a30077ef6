"""A road forecast on HRRR's whole grid, from simulated fields in HRRR's packing."""

import tomllib
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import stormgrove as sg
from stormgrove import learn
from stormgrove.forecasting import Forecaster
from stormgrove.recipe.learning import Learner, Split
from stormgrove.recipe.sampling import Sampling
from stormgrove.recipe.thresholds import Threshold
from stormgrove.samples import bind_features, stored_definitions
from stormgrove.tables import to_samples
from stormgrove.tasks import thread_count

from .fields import native_grid, write_hours
from .harness import GROWTH, Result, attempt, timed
from .jobs import Job, forecasts_differ, grib_scripts, run_jobs, scratch_folder

DEMO = files("stormgrove.demos")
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


def prediction_alone(model, samples, forest, size):
    """Our seconds, scikit-learn's, and the trees that those are scaled from. Its forest is saved."""
    from sklearn import config_context
    from sklearn.ensemble import RandomForestClassifier

    matrix, few = np.ascontiguousarray(next(iter(Forecaster(model, "hrrr"))).matrix()), 10 * thread_count()
    peer = RandomForestClassifier(
        criterion="entropy", n_jobs=-1, random_state=0, **forest | {"n_estimators": few}
    )
    joblib.dump(peer.fit(samples.values, samples.column("obs_rt") <= 0), "peer.joblib")
    with config_context(assume_finite=True):
        theirs = size.peer(lambda: peer.predict_proba(matrix), forest["n_estimators"] / few)
    return timed(lambda: model.issue(matrix))[0], theirs, few


def forecasts(forest, given, size):
    model, samples = road_model(forest, 10 if size.name == "small" else 1)
    model.save("model.sgm")
    about = f"the whole grid, {forest['n_estimators']} trees of depth {forest['max_depth']}"
    job = Job(
        about,
        "forecast model.sgm hrrr --out road.nc",
        partial(sg.forecast, "model.sgm", "hrrr", out="road.nc"),
        grib_scripts(
            "forecast_roads",
            f"peer.joblib {forest['n_estimators']} hrrr peer.nc",
            partial(forecasts_differ, "road.nc", "peer.nc"),
        ),
    )
    if size.for_growth:
        yield from run_jobs([job], given, size)
        return
    seconds, theirs, few = prediction_alone(model, samples, forest, size)
    alone = {"peer": "scikit-learn, prediction alone", "peer_seconds": theirs}
    alone["note"] = f"the peer is scaled from {few} trees"
    yield Result(f"Prediction alone: {about}", given, seconds, **alone)
    for result in run_jobs([job], given, size):
        yield result
        if result.peer == job.peers[0].name:
            yield replace(result, **alone)


def run(size):
    """The grid is already the largest in use, so the hours grow."""
    grid, hours = (native_grid("usual"), GROWTH) if size.name == "large" else (native_grid(size.name), 1)
    given = f"{hours} h × {grid.size:,} points"
    with scratch_folder():
        write_hours(Path("hrrr"), grid, ROAD_FIELDS, range(2, 2 + hours), ROAD_ROUGHNESS)
        for forest in [DEMO_FOREST] if size.for_growth else [STUDY_FOREST, DEMO_FOREST]:
            yield from attempt(forecasts, forest | {"max_features": 5}, given, size)
        if not size.for_growth:
            peers = grib_scripts("describe", "hrrr/f02.grib2")
            call = partial(sg.inspect, "hrrr/f02.grib2", at=(43, -115))
            yield from run_jobs(
                [Job("17 fields at a point", "inspect hrrr/f02.grib2 --at 43,-115", call, peers)], given, size
            )
