import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import stormgrove as sg
from stormgrove.errors import InputError
from stormgrove.learn import tuning
from tests.builders.station_table import station_table

QUICK = {"explanation": {"enabled": False}, "verification": {"resamples": 100}}
pytestmark = pytest.mark.usefixtures("pages")


def train(table, out, **options):
    return sg.train(table, out=out, **{"target": "gust", "learner": "glm-identity", **QUICK, **options})


def test_an_amount_reaches_its_noise_and_the_folder_holds_the_results(tmp_path):
    table = station_table()
    run = train(table, tmp_path, site="station", baseline="model_gust")
    saved = pd.read_parquet(tmp_path / "predictions.parquet")
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert saved["observed"].tolist() == table["gust"].tolist()
    assert saved["site"].iloc[1] == "0001"
    assert scores["scores"]["rmse"]["value"] == pytest.approx(
        np.sqrt(np.mean((saved.forecast - table.gust) ** 2))
    )
    assert scores["scores"]["rmse"]["value"] == pytest.approx(1, abs=0.06)
    assert scores["baselines"]["model_gust"]["scores"]["bias"]["value"] == pytest.approx(3, abs=0.1)
    assert "model_gust" in run.model.names
    pd.testing.assert_frame_equal(
        sg.load_model(tmp_path / "model.sgm").predict(table), run.model.predict(table)
    )


def test_baselines_are_fitted_on_the_training_rows_alone(tmp_path):
    table = station_table()
    table.loc[table.date >= "2020-04-01", "gust"] += 10
    held = train(table, tmp_path, baseline="model_gust", test_from="2020-04-01").predictions
    before = table[table.date <= "2020-03-29"]  # 72 hours before the first test row
    line = LinearRegression().fit(before[["model_gust"]], before.gust)
    np.testing.assert_allclose(held["climatology"], before.gust.mean())
    np.testing.assert_allclose(
        held["model_gust_corrected"], line.predict(table.loc[held.row, ["model_gust"]]), atol=0.05
    )


def test_a_baseline_amount_takes_the_events_threshold_in_its_own_unit(tmp_path):
    table = station_table().assign(model_gust=lambda rows: rows.model_gust * 3.6)
    table.to_csv(tmp_path / "gusts.csv", index=False)
    (tmp_path / "kmh.toml").write_text("""
        table = { path = "gusts.csv", units = { gust = "m/s", model_gust = "km/h" } }
        targets = [{ column = "gust", event = ">= 12" }]
        learner = { name = "logistic" }
        baselines = [{ column = "model_gust" }]
        explanation = { enabled = false }
    """)
    held = sg.run(tmp_path / "kmh.toml", out=tmp_path / "run").predictions
    assert held["model_gust"].tolist() == (table.model_gust >= 43.2).tolist()


def test_a_baseline_called_forecast_is_not_mistaken_for_the_model(tmp_path):
    table = station_table().rename(columns={"model_gust": "forecast"})
    held = train(table, tmp_path, baseline="forecast").predictions
    assert held["forecast_baseline"].tolist() == table["forecast"].tolist()
    assert (held["forecast"] - held["observed"]).mean() == pytest.approx(0, abs=0.1)


def test_a_giveaway_stops_the_run_until_it_is_ignored_or_confirmed(tmp_path):
    table = station_table().assign(strong=lambda rows: np.where(rows.gust >= 12, "yes", "no"))
    options = {"target": "strong", "learner": "logistic"}
    with pytest.raises(InputError, match="--ignore gust"):
        train(table, tmp_path, **options)
    assert "gust" not in train(table, tmp_path, ignore="gust", **options).model.names
    assert "gust" in train(table, tmp_path, confirm="gust", **options).model.names


def test_idle_columns_are_left_out_and_rows_without_a_target_are_not_scored(tmp_path):
    table = station_table().assign(twin=lambda rows: rows.wind, one=1.0)
    table.loc[:9, "gust"] = np.nan
    run = train(table, tmp_path)
    assert not {"twin", "one"} & set(run.model.names)
    assert run.scores["n"] == len(table) - 10


def test_a_split_by_row_is_said_at_the_top(tmp_path, pages):
    train(station_table().drop(columns=["date", "station"]), tmp_path)
    assert "at random" in pages[0].notices[0]


def test_the_folders_recipe_repeats_the_run_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = train(
        station_table(), "déjà vu", learner={"name": "forest", "settings": {"n_estimators": 5}}, seed=3
    )
    monkeypatch.chdir("/")
    again = sg.run(tmp_path / "déjà vu" / "recipe.toml", out=tmp_path / "again")
    pd.testing.assert_frame_equal(first.predictions, again.predictions)
    assert (tmp_path / "déjà vu" / "model.sgm").read_bytes() == (
        tmp_path / "again" / "model.sgm"
    ).read_bytes()


def test_a_users_own_recipe_is_never_overwritten(tmp_path):
    (tmp_path / "recipe.toml").write_text("# mine")
    with pytest.raises(InputError, match="another --out"):
        train(station_table(), tmp_path)
    assert (tmp_path / "recipe.toml").read_text() == "# mine"


def test_predict_keeps_the_rows_and_a_column_called_forecast(tmp_path):
    table = station_table()
    model = train(table, tmp_path).model
    rows = sg.predict(model, table.iloc[::-1].assign(forecast="mine"), out=tmp_path / "out.csv")
    assert rows["forecast"].tolist() == model.predict(table)["forecast"].tolist()[::-1]
    assert set(sg.read_table(tmp_path / "out.csv")["forecast_input"]) == {"mine"}
    assert (rows["q05"] < rows["q95"]).all()


def test_copies_of_a_row_share_a_fold_in_a_table_without_keys(tmp_path):
    table = station_table(days=30).drop(columns=["date", "station"])
    folds = train(pd.concat([table, table]), tmp_path).predictions["fold"].tolist()
    assert folds[:300] == folds[300:]
    assert len(set(folds)) == 5


def test_a_split_by_month_needs_no_method(tmp_path):
    held = train(station_table(), tmp_path, split={"by": "month"}).predictions
    assert held["fold"].tolist() == held["time"].dt.month.astype(str).tolist()


def test_a_baseline_is_compared_or_the_report_says_why_not(tmp_path):
    table = station_table().assign(climatology=lambda rows: rows.model_gust, blank=np.nan)
    outcome = train(table, tmp_path, baseline=["climatology", "blank", "blank"]).targets["gust"]
    assert outcome.predictions["climatology_baseline"].tolist() == table["model_gust"].tolist()
    assert "The baseline 'blank' has no values, so it is not compared." in outcome.notices
    with pytest.raises(InputError, match="'surface' does not hold numbers"):
        train(table, tmp_path, baselines=[{"column": "surf*"}])


def test_a_saved_model_is_not_silently_scored_on_undated_rows(tmp_path):
    table = station_table().drop(columns="date")
    train(table, tmp_path / "first")
    again = train(table, tmp_path / "again", model=str(tmp_path / "first/model.sgm"))
    assert any("its scores are too good" in notice for notice in again.targets["gust"].notices)


def test_an_amount_is_tuned_by_groups_with_the_ranges_of_an_event(tmp_path, monkeypatch):
    ranges = {"max_depth": (2, 3), "class_weight": ["none", "balanced"]}
    monkeypatch.setitem(tuning._SPACES, ("road", "forest"), ranges)
    learner = {"name": "forest", "preset": "road", "settings": {"n_estimators": 2}, "quantiles": False}
    run = train(station_table(), tmp_path, learner=learner | {"tuning": {"trials": 1, "groups": 2}})
    assert list(run.model.history["tuning"]["best"]) == ["max_depth"]


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"learner": {"name": "forest", "offset": "gust"}}, "gives the answer away"),
        ({"experiments": [{"name": "e", "strata": {"high": {"gust": "> 9"}}}]}, "gives the answer away"),
        ({"baselines": [{"name": "b", "climatology": ["gust"]}]}, "gives the answer away"),
        ({"learner": {"name": "forest", "offset": "surface"}}, "does not hold numbers"),
        ({"targets": [{"column": "gust", "where": {"surface": "== 1"}}]}, "does not hold numbers"),
        ({"targets": [{"column": "gust", "where": {"date": "> 2020"}}]}, "does not hold numbers"),
        ({"experiments": [{"name": "e", "strata": {"high": {"wind": "> 99"}}}]}, "No row is in"),
        ({"experiments": [{"name": "e", "strata": {"high": {"wind": "> 17"}}}]}, "fold . of 'e high'"),
    ],
)
def test_settings_that_would_mislead_are_refused(tmp_path, sections, message):
    with pytest.raises(InputError, match=message):
        train(station_table(), tmp_path, **sections)


def test_missing_observations_do_not_cost_a_panel_its_neighbours(tmp_path):
    table = station_table(days=90).assign(lat=lambda rows: 40 + rows.station.astype(int) / 3, lon=-100.0)
    table.loc[::13, "gust"] = np.nan
    run = train(table, tmp_path, site="station", learner="best", split={"folds": 2})
    assert "neighbours" in [step.step for step in run.model.derived]
    assert run.predictions["row"].tolist() == table.dropna().index.tolist()
    assert run.scores["scores"]["rmse"]["value"] == pytest.approx(1, abs=0.15)


def test_the_report_says_when_only_places_could_be_held_out(tmp_path):
    notices = train(station_table(days=5), tmp_path, site="station").targets["gust"].notices
    assert any("too short to hold out times" in notice for notice in notices)
