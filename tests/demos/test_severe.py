"""The shipped recipe must find what was planted in a short simulated season."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import stormgrove as sg
from stormgrove.demos.severe import START, simulate, weather_of
from stormgrove.demos.severe_weather import BOXES, PLANTED
from stormgrove.recipe.files import load_recipe
from stormgrove.recipe.recipe import as_written, changed
from stormgrove.study.forecasting import forecast

DAYS = 36


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saison d'orages")
    recipe = simulate(folder / "data", days=DAYS)
    members = next(as_written(each) for each in recipe.experiments if each.name == "IM") | {"targets": "hail"}
    smaller = {
        "split": {"folds": 6},
        "experiments": [],
        "verification": {"comparisons": False, "resamples": 100},
        "explanation": {"pairs": 0},
    }
    recipe = changed(changed(recipe, smaller), {"experiments": [members]})
    with patch("stormgrove.study.running.write_report") as writer:
        return recipe, sg.run(recipe, out=folder / "run"), writer.call_args.args[0]


def truth(hazard, rows):
    days = np.array([weather_of(number).probabilities()[hazard].ravel() for number in range(DAYS)])
    return days[(rows["time"] - START).dt.days, BOXES.box_index(rows["latitude"], rows["longitude"])]


def skill(forecast, observed):
    return 1 - np.mean((forecast - observed) ** 2) / np.var(observed)


@pytest.mark.parametrize("hazard", PLANTED)
def test_held_out_skill_is_near_the_rules_own(season, hazard):
    rows = season[1].targets[hazard].predictions
    rule = truth(hazard, rows)
    assert rows["observed"].mean() == pytest.approx(rule.mean(), rel=0.1)
    best, found = skill(rule, rows["observed"]), skill(rows["forecast"], rows["observed"])
    # The rule knows where the storms truly are. Tornadoes are rare, so there is less to learn from.
    assert (0.6 if hazard == "tornado" else 0.7) * best < found < best
    assert found > 0.1 + skill(rows["seasonal climatology"], rows["observed"])
    assert 0 < skill(rows["SPC outlook"], rows["observed"]) < best


@pytest.mark.parametrize("hazard", PLANTED)
def test_probabilities_are_reliable(season, hazard):
    rows = season[1].targets[hazard].predictions
    bins = rows.groupby(pd.cut(rows["forecast"], [-1, 0.02, 0.05, 0.15, 0.3, 0.45, 1]), observed=True)
    gaps = (bins["forecast"].mean() - bins["observed"].mean()).abs()
    assert np.average(gaps, weights=bins.size()) < 0.025
    assert gaps[bins.size() >= 200].max() < 0.12


def ranked(folder, by):
    return (
        pd.read_csv(folder / "mean_contributions.csv")
        .query("by == @by and rows == 'all rows'")["name"]
        .tolist()
    )


@pytest.mark.parametrize(("hazard", "field"), PLANTED.items())
def test_the_planted_field_comes_first(season, hazard, field):
    folder = season[1].targets[hazard].folder
    assert [ranked(folder, by)[0] for by in ("field", "group", "offset")] == [field, "storm", "centre"]


def test_the_better_members_count_for_more(season):
    folder = season[1].targets["hail"].folder / "variants" / "IM"
    assert [ranked(folder, by)[0] for by in ("field", "lag")] == [PLANTED["hail"], "current"]


def test_surrogate_severe_knows_only_the_hazard_that_helicity_decides(season):
    hail, wind = (season[1].targets[name].predictions for name in ("hail", "wind"))
    assert skill(hail["surrogate severe"], hail["observed"]) > 0.8 * skill(hail["forecast"], hail["observed"])
    assert skill(wind["surrogate severe"], wind["observed"]) < 0.8 * skill(wind["forecast"], wind["observed"])


def test_everything_is_marked_as_simulated(season):
    _, finished, page = season
    assert page.simulated
    assert all(each.model.simulated and each.scores["simulated"] for each in finished.targets.values())


def test_a_rerun_keeps_the_files_and_the_saved_recipe_is_whole(season):
    recipe, finished, _ = season
    data = finished.folder.parent / "data"
    before = {path: path.stat().st_mtime_ns for path in data.rglob("*.*")}
    simulate(data, days=DAYS)
    assert {path: path.stat().st_mtime_ns for path in data.rglob("*.*")} == before
    assert load_recipe(finished.folder / "recipe.toml").model_dump() == recipe.model_dump()


def test_the_model_forecasts_from_the_simulated_files(season, tmp_path):
    finished = season[1]
    runs = finished.folder.parent / "data" / "href"
    out = tmp_path / "hail.nc"
    forecast(finished.folder / "hail" / "model.sgm", [runs / "2021040912", runs / "2021041000"], out=out)
    with xr.open_dataset(out) as written:
        (issued,) = written["forecast"].to_numpy()
    rows = finished.targets["hail"].predictions.query("case == '2021-04-10'")
    assert np.isfinite(issued).sum() == len(rows)
    at_rows = issued.ravel()[BOXES.box_index(rows["latitude"], rows["longitude"])]
    assert np.corrcoef(at_rows, truth("hail", rows))[0, 1] > 0.85
