"""The cells recipe finds the fronts and the rule planted in simulated summers."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import stormgrove as sg
from stormgrove.demos import cells, cells_weather
from stormgrove.forecasting import forecast_fields
from stormgrove.grids import region_mask
from stormgrove.recipe.files import load_recipe
from stormgrove.recipe.recipe import changed
from stormgrove.report import Picture
from stormgrove.samples import build_samples
from stormgrove.study.templates import shipped_recipes
from stormgrove.tasks import StageCache
from tests.builders.pages import parts_of

SIZE = {"test_days": 1, "training_days": 2}


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    quick = {"n_estimators": 30, "learning_rate": 0.25}
    space = {"n_estimators": [40], "max_depth": [2, 3], "learning_rate": [0.2]}
    changes = {
        "learner": {"settings": quick, "tuning": {"trials": 2, "space": space}},
        "experiments": [
            {"name": "chosen by PR area", "learner": {"selection": {"step": 24}}},
            {"name": "weighted", "sweep": {"class_weight": [1, 10]}},
            {"name": "undersampled", "sweep": {"event_share": [0.2]}},
        ],
        "verification": {"resamples": 100},
        "explanation": {"rows": 500, "effects": 0, "scatter": 0, "permutation": {"repeats": 1}},
    }
    return changed(cells.simulate(tmp_path_factory.mktemp("summers"), **SIZE), changes)


@pytest.fixture(scope="module")
def run_and_page(recipe, tmp_path_factory):
    with patch("stormgrove.study.running.write_report") as write:
        return sg.run(recipe, out=tmp_path_factory.mktemp("run")), write.call_args.args[0]


@pytest.fixture(scope="module")
def finished(run_and_page):
    return run_and_page[0]


@pytest.fixture(scope="module")
def samples(recipe, finished):
    return build_samples(recipe.sample_side(), recipe.data, StageCache(finished.folder / "cache"))


@pytest.fixture(scope="module")
def first_day():
    return cells_weather.make_day(cells.summer_days(1, 1, 1)[0], np.random.default_rng(cells.SEED))


def planted(samples):
    names = "most_unstable_cape", "precipitable_water", "vertical_velocity_700hPa", "hour_of_day"
    return cells.planted_probability(*map(samples.column, (*names, "front_distance")))


def test_rows_are_the_german_points_within_500_km_of_the_planted_front(samples, first_day):
    rows = samples.keys.assign(found=samples.column("front_distance"))
    rows = rows[rows["time"].isin(first_day.times)]
    ahead = first_day.ahead_km[
        np.searchsorted(first_day.times, rows["time"].to_numpy()),
        np.searchsorted(-cells_weather.LATITUDE, -rows["latitude"]),
        np.searchsorted(cells_weather.LONGITUDE, rows["longitude"]),
    ]
    assert rows["time"].nunique() == 24 and np.abs(rows["found"] - ahead).max() < 40
    assert 495 < np.abs(samples.column("front_distance")).max() <= 500
    assert region_mask("Germany", samples.column("latitude"), samples.column("longitude")).all()


def test_labels_follow_the_rule_at_the_first_scan_alone(samples):
    chance, cell = planted(samples), samples.column("cell")
    for own in (chance < 0.01, (chance >= 0.01) & (chance < 0.1), chance >= 0.1):
        assert abs(cell[own].sum() - chance[own].sum()) < 4 * np.sqrt(chance[own].sum())


def test_leads_and_the_baseline_read_the_right_hours(samples, first_day):
    at = np.flatnonzero(samples.column("time") == first_day.times[cells_weather.MARGIN])[0]
    row = samples.column("latitude")[at] == cells_weather.LATITUDE
    column = samples.column("longitude")[at] == cells_weather.LONGITUDE
    cape = first_day.surface["cape"][:, row, column].ravel()
    assert samples.column("most_unstable_cape_3h_before")[at] == pytest.approx(cape[0], abs=3)
    assert samples.column("most_unstable_cape_2h_after")[at] == pytest.approx(cape[5], abs=3)
    rows = np.flatnonzero(samples.column("time") == first_day.times[cells_weather.MARGIN + 12])
    points = len(cells_weather.LATITUDE) - 1 - samples.column("grid_row"), samples.column("grid_column")
    stamped_13_utc = first_day.surface["cp"][cells_weather.MARGIN + 13][points][rows]
    assert stamped_13_utc.any()
    np.testing.assert_allclose(samples.column("convective_rain")[rows], 1000 * stamped_13_utc, atol=0.006)


def test_elimination_goes_two_at_a_time_from_60_and_keeps_the_rule(finished):
    selection = finished.model.history["selection"]
    assert [each["count"] for each in selection["curve"]] == list(range(60, 4, -2))
    names = set(finished.model.names)
    assert {"precipitable_water", "vertical_velocity_700hPa"} <= names
    assert names & {"most_unstable_cape", "maximum_updraft"} and names & {"hour_of_day", "cos_time"}


def test_the_model_beats_every_baseline_but_not_the_rule(finished, samples):
    table, scores = finished.predictions, finished.scores
    assert scores["simulated"] and set(table["time"].dt.year) == {2008, 2010}
    best = roc_auc_score(table["observed"], planted(samples)[table["row"]])
    auc = scores["scores"]["auc"]["value"]
    assert best - 0.05 < auc < best + 0.005
    assert {"convective rain", "log convective rain", "CAPE alone", "hour and distance"} < {
        *scores["baselines"]
    }
    assert all(each["scores"]["auc"]["value"] < auc - 0.03 for each in scores["baselines"].values())


def test_ablations_and_weights(finished):
    table = finished.predictions
    auc = {name: each["scores"]["auc"]["value"] for name, each in finished.scores["variants"].items()}
    main = finished.scores["scores"]["auc"]["value"]
    assert auc["without CAPE"] < main - 0.02
    assert auc["updraft for CAPE"] == pytest.approx(main, abs=0.01)
    # The same features and settings, so the same model.
    np.testing.assert_allclose(table["weighted class_weight=1"], table["forecast"], rtol=1e-5)
    for name in ("weighted class_weight=10", "undersampled event_share=0.2"):
        assert table[name].mean() == pytest.approx(table["forecast"].mean(), rel=0.25)


def test_the_hour_matters_more_behind_the_front(finished):
    def share(side):
        (path,) = finished.folder.glob(f"variants/each_side_{side}*/gain_importance.csv")
        gain = pd.read_csv(path).set_index("feature")["importance"]
        return gain.filter(["hour_of_day", "cos_time", "mean_downward_shortwave"]).sum()

    assert share("behind") > 1.5 * share("ahead")


def test_the_report_has_every_kind_of_figure(run_and_page):
    names = " ".join(each.name for each in parts_of(run_and_page[1], Picture))
    kinds = "elimination feature-ranks tuning importance-gain correlations cos_time-by-hour case-cell-"
    kinds += " frequency-by-year frequency-by-month frequency-by-front_distance frequency-by-hour"
    assert [each for each in [*kinds.split(), "against-front_distance"] if each not in names] == []


def test_the_map_of_labels_draws_the_front_beyond_the_border(run_and_page):
    labels = next(each for each in parts_of(run_and_page[1], Picture) if each.name.endswith("-cell"))
    north = np.concatenate([line[0] for line in labels.draw.keywords["lines"]["Cold front"]])
    assert north.min() < 46.5 and north.max() > 55.5


def test_a_forecast_repeats_training_and_is_missing_far_from_the_front(recipe, finished, samples):
    counts = samples.keys.groupby("time").size()
    time = counts.idxmin()
    files = sorted(Path(recipe.data).glob(f"era5/*{time:%Y%m}.nc"))
    grid = forecast_fields(finished.folder / "model.sgm", files, times=[time])["forecast"].values.ravel()
    own = samples.take(np.flatnonzero(samples.keys["time"] == time))
    assert np.isfinite(grid).sum() == counts[time] < counts.max()
    np.testing.assert_allclose(grid[np.isfinite(grid)], finished.model.predict(own)["forecast"], rtol=1e-5)


def test_a_rerun_keeps_the_files_and_the_saved_recipe(recipe, finished):
    stamps = {path: path.stat().st_mtime_ns for path in Path(recipe.data).rglob("*")}
    cells.simulate(Path(recipe.data), **SIZE)
    assert stamps == {path: path.stat().st_mtime_ns for path in Path(recipe.data).rglob("*")}
    assert load_recipe(finished.folder / "recipe.toml") == recipe


def test_the_recipe_finds_the_real_front_of_26_october_2010(real_data, tmp_path):
    (table := tmp_path / "cells.csv").write_text(
        "id,time,north,south,east,west\n1,2010-10-26 12:20,40.1,39.9,-85.9,-86.1\n"
    )
    changes = {
        "features": [{"field": ["front_distance", "max_q_convergence", "lapse_rate_700hPa_500hPa"]}],
        "sources": {"era5": {"path": "netcdf/gfs_2010102612_coldfront_ncss.nc"}},
        "observations": {"radar": {"path": str(table)}},
        "cases": {"start": "2010-10-26", "end": "2010-10-26", "months": [10], "hours": [12]},
        "domain": {"region": "United States", "latitude": [30, 46], "longitude": [-105, -75]},
    }
    sampling = changed(load_recipe(shipped_recipes()["cells"]), changes).sample_side()
    samples = build_samples(sampling, real_data, StageCache(tmp_path))
    distance = samples.keys.assign(km=samples.column("front_distance")).set_index(["latitude", "longitude"])[
        "km"
    ]
    # An independent script puts Indianapolis 364 km ahead and Kansas City 280 km behind.
    assert distance[40, -86] == pytest.approx(364, abs=75) and distance[39, -95] == pytest.approx(
        -280, abs=75
    )
    assert list(distance.index[samples.column("cell") == 1]) == [(40, -86)]
    assert (40, -78) not in distance.index and np.isfinite(samples.values).all()
