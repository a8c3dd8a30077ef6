"""The shipped road recipes, on simulated GRIB2 and RWIS files."""

import tomllib
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stormgrove as sg
from stormgrove.archives.inventory import read_inventory, stored_as
from stormgrove.fields import load_catalogue
from stormgrove.learn import make_folds
from stormgrove.recipe.files import load_recipe
from stormgrove.recipe.recipe import changed
from stormgrove.report import Picture, Table, save_picture
from stormgrove.samples import needed_inputs
from stormgrove.study.fetching import planned_downloads
from stormgrove.study.templates import shipped_recipes
from stormgrove.study.variants import variants_of
from tests.builders.pages import parts_of, section_of
from tests.builders.road_season import SITES, STUCK, TIMES, shipped, write_model_output, write_observations
from tests.builders.sampling import IOWA, PACKAGE

RECIPES = shipped_recipes()


@pytest.fixture(scope="module")
def road(tmp_path_factory):
    """The data folder, the run and its page."""
    folder, recipe, written = tmp_path_factory.mktemp("road"), shipped("road"), []
    write_observations(folder)
    write_model_output(folder, recipe)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("stormgrove.study.running.write_report", lambda page, *_, **__: written.append(page))
        return folder, sg.run(recipe, data=folder, out=folder / "run"), written[0]


def test_the_road_recipe_scores_three_thresholds_against_three_baselines(road):
    _, run, _ = road
    assert list(run.targets) == ["freezing", "minus_3", "minus_6"]
    for outcome, threshold in zip(run.targets.values(), (0, -3, -6), strict=True):
        rows = outcome.predictions
        assert (rows["observed"] == (rows["road_temperature"].round(2) <= threshold)).all()
        assert (rows["skin"] == (rows["sfc_temp"] <= threshold)).all()
        assert {"soil", "air", "soil_calibrated"} < set(outcome.scores["baselines"])
        assert outcome.scores["scores"]["auc"]["value"] > 0.85
        assert len(outcome.model.features) == 30 and len(outcome.model.history["tuning"]["trials"]) == 2
        near = rows["road_temperature"].round(2).between(threshold - 5, threshold + 5).sum()
        assert outcome.scores["subsets"]["observed_near_threshold"]["n"] == near
    freezing = run.targets["freezing"]
    assert set(freezing.scores["variants"]) == {"untuned", "unseen_sites", "all_temperatures", "lanes_agree"}
    assert set(freezing.predictions["site"]) == set(SITES) - {STUCK}


def test_the_report_says_how_lanes_and_nearby_sites_differ(road):
    (table,) = parts_of(section_of(road[2], "The observations"), Table)
    rows = {row[0]: row[1:] for row in table.rows}
    # Six pairs of neighbours, one of them with the stuck site; the lanes are always 1 °C apart.
    assert rows["Sites within 5 km"][0] == 5 * len(TIMES)
    assert rows["Sensors of one site"][:4] == pytest.approx([11 * len(TIMES), 1, 1, 0], abs=0.01)


def test_a_case_maps_what_the_held_out_model_issued(road, tmp_path):
    _, run, page = road
    outcome, pictures = run.targets["freezing"], parts_of(section_of(page, "Case studies"), Picture)
    case = outcome.scores["case_studies"][0]
    rows = outcome.predictions[outcome.predictions["time"] == case["time"]]
    assert case["brier"] == pytest.approx(((rows["forecast"] - rows["observed"]) ** 2).mean())
    series, forecast = pictures[:2]
    (layer,) = forecast.draw.args
    assert layer.values.shape == IOWA.shape
    assert [layer.values[SITES[site]] for site in rows["site"]] == pytest.approx(rows["forecast"].tolist())
    assert list(series.draw.args[0][0].lines) == ["tfs0", "tfs1"] and "AMW" in series.caption
    assert set(series.draw.keywords["precipitation"]) == {5}
    for picture in (series, forecast, *parts_of(section_of(page, "The observations"), Picture)[-2:]):
        assert save_picture(picture, tmp_path / "figure.png").width > 500


def test_the_two_hour_model_is_scored_unchanged_at_18_hours(road, pages):
    folder, run, _ = road
    trained = run.targets["freezing"]
    recipe = shipped("road-hrrr18", model=str(trained.folder / "model.sgm"))
    write_model_output(folder, recipe)
    later = sg.run(recipe, data=folder, out=folder / "18")
    # The simulated forecasts are the same at every lead, and the last week had all the calibration rows.
    last = trained.predictions["fold"] == trained.predictions["fold"].max()
    assert (
        later.predictions["forecast"].tolist()[-last.sum() :]
        == trained.predictions["forecast"][last].tolist()
    )


@pytest.mark.parametrize(
    ("name", "method", "features"), [("road-nam", "sound", 26), ("road-gfs", "paper", 26)]
)
def test_the_36_hour_recipes_train_forests_of_their_own(road, pages, name, method, features):
    recipe = shipped(name, method=method, explanation={"enabled": False})
    write_model_output(road[0], recipe)
    run = sg.run(recipe, data=road[0], out=road[0] / name)
    assert set(run.predictions["time"].dt.hour) == {0, 6, 12, 18} and len(run.model.features) == features
    assert run.scores["scores"]["auc"]["value"] > 0.8


def test_the_hazard_template_runs(road, pages):
    recipe = shipped("hazard", split=False, learner={"name": "logistic"}, explanation={"enabled": False})
    write_model_output(road[0], recipe)
    run = sg.run(recipe, data=road[0], out=road[0] / "hazard")
    assert len(run.predictions) == len(TIMES) and run.scores["scores"]["auc"]["value"] > 0.8
    assert parts_of(section_of(pages[0], "Case studies"), Picture)[0].draw.args[0].gridded


def test_the_calendar_gives_the_papers_test_weeks():
    keys = pd.DataFrame({"time": pd.date_range("2016-10-01", "2018-03-31 23:00", freq="h")})
    folds = make_folds(keys, load_recipe(RECIPES["road"]).split).folds
    # The paper names weeks 1, 2, 5 and 7.
    assert [folds[week - 1].name for week in (1, 2, 5, 7)] == [
        "2017-10-18",
        "2017-11-14",
        "2018-02-03",
        "2018-03-29",
    ]
    assert len(folds) == 7 and all(fold.calibrate.max() < fold.test.min() for fold in folds)


def test_the_paper_switch_drops_disagreeing_lanes_and_calibrates_on_later_weeks():
    recipe = load_recipe(RECIPES["road"]).model_copy(update={"method": "paper"}).as_run()
    windows = []
    for target in recipe.targets:
        main = variants_of(recipe, target)[0]
        assert not main.split.past_only and "road_temperature_disagree" in main.learner.train_where
        windows.append([each.value for each in main.learner.train_where["road_temperature"]])
    assert windows == [[-5, 5], [-5, 5], [-11, -1]]


def test_the_recipes_that_share_a_model_share_its_definitions():
    road, later, demo = (
        tomllib.loads(path.read_text(encoding="utf-8"))
        for path in (RECIPES["road"], RECIPES["road-hrrr18"], PACKAGE / "demos" / "road.toml")
    )
    assert later["features"] == road["features"] and later["labels"] == road["labels"]
    assert demo["sources"] == road["sources"] and all(each in road["features"] for each in demo["features"])


@pytest.mark.parametrize("name", ["road", "road-hrrr18", "road-nam", "road-gfs", "hazard"])
def test_the_archives_can_serve_each_recipe(name):
    recipe = load_recipe(RECIPES[name])
    one_day = recipe.cases.model_copy(update={"end": recipe.cases.start})
    paths = [each.path for each in planned_downloads(recipe.model_copy(update={"cases": one_day}))]
    assert any(path.endswith(".grib2") for path in paths) and any(path.endswith(".csv") for path in paths)


@pytest.mark.parametrize(
    ("name", "inventory", "elsewhere"),
    [
        ("road", "hrrr_2025080100_wrfsfcf08", {"top_soil_temperature"}),
        ("road-nam", "nam_2026081200_awip3d_f01", set()),
        ("road-gfs", "gfs_2023110400_0p25_f021", set()),
    ],
)
def test_real_inventories_hold_what_each_recipe_reads(real_data, name, inventory, elsewhere):
    run, lead = datetime.strptime(inventory.split("_")[1], "%Y%m%d%H"), timedelta(hours=int(inventory[-2:]))
    offered = read_inventory(
        (real_data / "idx" / f"{inventory}.idx").read_text(), run, lead, load_catalogue()
    )
    needed = needed_inputs(shipped(name))[-1].fields
    assert {field for field in needed if not stored_as(field, offered)} == elsewhere


def test_the_rain_example_reports_what_it_lacks_and_claims_no_win(real_data, tmp_path, pages):
    recipe = load_recipe(Path(__file__).parents[2] / "examples" / "ensemble-rain.toml")
    quick = changed(recipe, {"learner": {"name": "logistic"}, "explanation": {"enabled": False}})
    run = sg.run(quick, data=real_data, out=tmp_path)
    assert any(text.startswith("720 of 1,836 sites lie outside") for text in parts_of(pages[0], str))
    assert {"fraction", "smoothed_fraction"} < set(run.scores["baselines"])
    assert run.predictions["fold"].nunique() == 5 and not any("It beats" in line for line in pages[0].verdict)
    (layer,) = parts_of(section_of(pages[0], "Case studies"), Picture)[0].draw.args
    assert layer.gridded and np.nanmax(layer.values) > 0.5
    assert run.scores["case_studies"][0]["time"] == datetime(2010, 1, 1, 12).isoformat()
