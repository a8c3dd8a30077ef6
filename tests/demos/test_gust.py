"""The gust recipe finds the rule planted in simulated storms."""

import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from stormgrove.demos.gust import NOISE, planted_gust, simulate
from stormgrove.demos.gust_storms import SPIN_UP
from stormgrove.forecasting import forecast_fields
from stormgrove.recipe.files import load_recipe
from stormgrove.recipe.recipe import changed
from stormgrove.samples import build_samples
from stormgrove.study.running import run
from stormgrove.tasks import StageCache

SIZE = {"storms": 10, "hours": 4, "stations": 70}


def quick(space):
    tuning = {"trials": 2, "groups": 2, "space": space}
    return {"tuning": tuning, "settings": {name: values[0] for name, values in space.items()}}


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    forest = quick({"n_estimators": [15], "max_samples": [0.5, 0.8]})
    changes = {
        "learner": quick({"n_estimators": [30], "learning_rate": [0.2, 0.25], "min_child_weight": [10]}),
        "experiments": [
            {"name": "forest", "learner": forest, "explain": False},
            {"name": "XGBoost curve", "training_cases": [1, 9]},
            {"name": "forest curve", "training_cases": [1], "learner": {"settings": {"n_estimators": 5}}},
        ],
        "verification": {"resamples": 200},
        "explanation": {"effects": 0, "scatter": 0, "permutation": {"repeats": 1}},
    }
    return changed(simulate(tmp_path_factory.mktemp("storms"), **SIZE), changes)


@pytest.fixture(scope="module")
def finished(recipe, tmp_path_factory):
    with patch("stormgrove.study.running.write_report"):
        return run(recipe, out=tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def scores(finished):
    return finished.targets["gust"].scores


def rmse(result):
    return result["scores"]["rmse"]["value"]


def test_the_files_give_back_the_rule_without_spin_up_or_margin(recipe, finished):
    samples = build_samples(recipe.sample_side(), recipe.data, StageCache(finished.folder / "cache"))
    assert len(samples) == np.prod(list(SIZE.values()))
    names = "wind_speed_10m", "wind_speed_850hPa", "boundary_layer_height", "terrain_height"
    speed, aloft, kilometres, terrain = map(samples.column, names)
    mean = planted_gust(speed, aloft, 1000 * kilometres, terrain)
    errors = (samples.column("gust") - mean)[mean > 11]  # far enough above the floor to be reported always
    assert errors.mean() == pytest.approx(0, abs=0.1)
    assert errors.std() == pytest.approx(NOISE, abs=0.1)
    assert not samples.column("gust_reported")[mean < 3].any()


def test_the_model_beats_every_baseline_but_not_the_noise(scores):
    assert scores["simulated"]
    assert {"UPP", "UPP corrected", "gust factor"} <= set(scores["baselines"])
    assert all(each["improvement"]["low"] > 0 for each in scores["baselines"].values())
    assert 0.9 * NOISE < rmse(scores) < 2 * NOISE


def test_the_experiments(scores):
    variants = scores["variants"]
    assert {"forest", "GLM identity", "GLM log", "residual target"} <= set(variants)
    assert rmse(variants["XGBoost curve training_cases=1"]) > rmse(variants["XGBoost curve training_cases=9"])
    check = variants["independent check"]["difference"]["rmse"]
    assert check["low"] <= check["value"] <= check["high"]
    assert abs(check["value"]) < 0.2
    assert 0.1 < variants["unseen stations"]["n"] / scores["n"] < 0.3


def test_intervals_by_row_are_narrower_than_by_storm(scores):
    by_storm, by_row = (each["scores"]["rmse"] for each in (scores, scores["resampled"]["row"]))
    assert by_row["value"] == pytest.approx(by_storm["value"])
    assert by_row["high"] - by_row["low"] < by_storm["high"] - by_storm["low"]


def test_screening_keeps_the_rule_and_drops_the_candidates(finished):
    names = set(finished.targets["gust"].model.names)
    assert {"wind_speed_10m", "wind_speed_850hPa", "boundary_layer_height", "terrain_height"} <= names
    assert not {"temperature_2m", "potential_temperature_2m", "surface_theta_gradient_2000m"} & names


def test_importance_ranks_the_rule_first(finished):
    table = pd.read_csv(finished.targets["gust"].folder / "permutation_importance.csv")
    single = table[table["method"] == "single-pass"]
    assert single["fold"].nunique() == SIZE["storms"]
    leaders = single.groupby("feature")["importance"].sum().nlargest(4).index
    assert leaders[0] == "wind_speed_10m"
    assert {"wind_speed_850hPa", "boundary_layer_height"} <= set(leaders)


def test_a_forecast_in_calm_air_says_that_no_gust_is_likely(recipe, finished):
    storms = pd.read_csv(f"{recipe.data}/storms.csv", parse_dates=["start"])
    time = storms["start"][0] + pd.Timedelta(hours=SPIN_UP)
    model = finished.targets["gust"].folder / "model.sgm"
    files, steps = f"{recipe.data}/wrf/{storms['storm'][0]}", []
    forecast = forecast_fields(model, files, times=[time], each_step=steps.append)
    speed = steps[0].matrix(slice(None))[:, 0].reshape(forecast["forecast"].shape)
    inside = forecast["forecast"].notnull().values  # not the margin
    calm, stormy = inside & (speed < 2), inside & (speed > 10)
    assert calm.any() and stormy.any()
    assert "if one occurs" in forecast["forecast"].attrs["long_name"]
    assert forecast["occurrence"].values[calm].max() < 0.25
    assert forecast["p_at_least_17.5"].values[calm].max() < 0.01
    assert forecast["occurrence"].values[stormy].min() > 0.9
    # The amount's own training rows hold no calm air, but that is not unusual weather.
    assert json.loads(forecast.attrs["inputs_out_of_range"]).get("wind_speed_10m", 0) < 0.05
    assert "spin-up" not in forecast.attrs["warnings"]
    early = forecast_fields(model, files, times=[time - pd.Timedelta(hours=1)])
    assert "spin-up" in early.attrs["warnings"]


@pytest.mark.filterwarnings("error::stormgrove.tables.UnusualInputWarning")
def test_calm_rows_of_a_table_are_not_unusual(recipe, finished):
    samples = build_samples(recipe.sample_side(), recipe.data, StageCache(finished.folder / "cache"))
    calm = pd.DataFrame(samples.values, columns=samples.names).nsmallest(30, "wind_speed_10m")
    assert finished.targets["gust"].model.predict(calm)["occurrence"].max() < 0.25


def test_a_rerun_keeps_the_files_and_the_recipe(recipe, finished):
    folder = Path(recipe.data)
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    simulate(folder, **SIZE)
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before
    again = load_recipe(finished.folder / "recipe.toml")
    assert again.model_dump() == recipe.model_dump()
