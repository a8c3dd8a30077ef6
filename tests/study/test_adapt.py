from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
import tomli_w

import stormgrove as sg
from stormgrove import tables
from stormgrove.fields import GribField, write_grib
from stormgrove.study.adapt.habits import habits
from tests.builders import learning
from tests.builders.freezing import FEATURES, GRID, RUN, chance, freezing_model, place, write_run


def with_habits(model, frame, target, time):
    samples = tables.to_samples(frame, targets=[target], time=time, use=model.names)
    history = {"habits": habits(model, samples, np.arange(len(frame)))}
    times = samples.columns["time"]
    period = times.min().isoformat(), times.max().isoformat()
    months = sorted(times.dt.month.unique())
    return replace(
        model, history=history, period=period, keys={"time": time}, domain={"months": list(map(int, months))}
    )


@pytest.fixture(scope="module")
def winters():
    frame = pd.read_parquet(files("stormgrove.demos") / "road_surface.parquet")
    return [
        rows for _, rows in frame.groupby((pd.to_datetime(frame["date"]) - pd.Timedelta(days=200)).dt.year)
    ]


def road_model(winter):
    left_out = ["obs_rt", "cat_rt", "date", "lat", "lon", "vbd_flux", "vdd_flux"]
    features = tuple(tables.Feature(name) for name in winter.columns.drop(left_out))
    ranges = np.column_stack([winter[[each.name for each in features]].agg(how) for how in ("min", "max")])
    return with_habits(freezing_model(features=features, quantiles=ranges), winter, "obs_rt", "date")


@pytest.mark.parametrize("trained", [0, 1])
def test_the_real_hrrr_upgrade_is_caught_and_another_winter_is_not(winters, trained):
    model = road_model(winters[trained])
    assert set(sg.adapt(model, winters[1 - trained]).predictors["state"]) == {"as trained"}
    found = sg.adapt(model, winters[2])
    assert found.named("shifted") == ["sfc_rough", "uplwav_flux"]
    # An emissivity of 0.94 in place of 1 takes 19 W/m² from a surface near freezing.
    assert found.predictors.set_index("name")["shift"]["uplwav_flux"] == pytest.approx(-19, abs=3)
    assert winters[2]["uplwav_flux"].between(*model.ranges["uplwav_flux"]).mean() > 0.98
    week = winters[2][pd.to_datetime(winters[2]["date"]).between("2019-01-07", "2019-01-14")]
    assert sg.adapt(model, week).named("shifted") == ["uplwav_flux"]


def season(year, bias=0.0):
    """Simulated. The road freezes with the probability that the model gives for the true skin temperature."""
    random = np.random.default_rng(year)
    skin = random.normal(0, 3, 4000)
    columns = {
        "skin": skin + bias,
        "air": skin + random.normal(0, 0.3, 4000),
        "frozen": random.poisson(3, 4000),
    }
    road = np.where(random.random(4000) < chance(skin), -1.0, 1.0)
    return pd.DataFrame(
        columns | {"road": road, "when": pd.date_range(f"{year}-01-01", periods=4000, freq="30min")}
    )


def test_recalibration_undoes_a_bias_without_touching_the_components(tmp_path):
    model = with_habits(freezing_model(), season(2020), "road", "when")
    found = sg.adapt(model, season(2021, bias=2), out=tmp_path / "new.sgm")
    assert found.recalibrated
    assert "skin" in found.named("shifted") and "frozen" in found.named("as trained")
    assert (
        found.scores["scores"]["brier"]["value"]
        < 0.8 * found.scores["baselines"]["unchanged"]["scores"]["brier"]["value"]
    )
    adapted, later = sg.load_model(tmp_path / "new.sgm"), season(2022, bias=2)
    assert np.abs(adapted.predict(later)["forecast"] - chance(later["skin"] - 2)).mean() < 0.03
    np.testing.assert_array_equal(adapted.components[0].predictor.slope, model.components[0].predictor.slope)
    with pytest.raises(sg.InputError, match="trained on these times"):
        sg.adapt(adapted, season(2021), recalibrate=True)


def test_a_recalibration_that_is_worse_or_untried_is_not_kept(tmp_path):
    model, rows, later = freezing_model(keys={"time": "when"}), season(2021), season(2022)
    rows.loc[:1999, "skin"] += 3  # an odd spell, which the second half does not share
    for overlap, reason in ((rows, "not clearly better"), (rows[:200], "too short")):
        found = sg.adapt(model, overlap, out=tmp_path / "new.sgm")
        assert not found.recalibrated and reason in found.notes[-1]
        issued = sg.load_model(tmp_path / "new.sgm").predict(later)["forecast"]
        np.testing.assert_allclose(issued, chance(later["skin"]), atol=1e-6)
    forced = sg.adapt(model, rows, recalibrate=True, force=True)
    assert forced.recalibrated and (forced.model.predict(later)["forecast"] - issued).mean() > 0.05


def test_hours_before_a_lag_do_not_make_it_seem_missing(tmp_path):
    lagged = {"name": "before", "field": "skin_temperature", "unit": "degC", "shift": "-2 h"}
    sources = {"hrrr": {"path": "*.grib2", "lead": "1 h", "runs_every": "6 h"}}
    model = freezing_model({"features": [*FEATURES, lagged], "sources": sources})
    found = sg.adapt(model, write_run(tmp_path, leads=(1, 2, 3)))
    assert found.named("missing") == [] and found.rows == GRID.size


def test_missing_predictors_are_reported_and_stop_a_recalibration():
    model, rows = freezing_model(), season(2021).drop(columns="air").assign(frozen=np.nan)
    assert sg.adapt(model, rows).named("missing") == ["air", "frozen"]
    with pytest.raises(sg.InputError, match="lacks air, frozen"):
        sg.adapt(model, rows, recalibrate=True)


def test_model_output_that_lacks_a_field(tmp_path):
    write_grib(
        tmp_path / "a.grib2",
        [GribField("skin_temperature", np.full(GRID.shape, 290), GRID, RUN, "2024-01-10T07:00")],
    )
    found = sg.adapt(freezing_model(), tmp_path / "a.grib2")
    assert (found.named("missing"), found.named("out of range")) == (["air"], ["skin"])


def test_a_recipe_gives_the_model_its_new_source(tmp_path):
    write_run(tmp_path, warmer=-3)
    rows = [
        {"site": f"{row} {column}", "time": f"2024-01-10T{hour:02}:00Z", "t": column - 4.5}
        | place(row, column)
        for row in range(4)
        for column in range(12)
        for hour in (7, 8, 9, 10)
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "seen.csv", index=False)
    recipe = {
        "features": FEATURES,
        "sources": {"other": {"path": "{run:%Y%m%d%H}_f{lead}.grib2", "lead": "1 h", "runs_every": "6 h"}},
        "observations": {
            "rwis": {"path": "seen.csv", "options": {"values": {"road_temperature": "t"}, "units": "degC"}}
        },
        "cases": {"start": RUN.date(), "hours": [7, 8, 9, 10], "issued": "1 h"},
        "labels": {"road": {"kind": "road_temperature"}},
        "targets": [{"column": "road", "event": "<= 0 degC"}],
    }
    (tmp_path / "other.toml").write_text(tomli_w.dumps(recipe))
    found = sg.adapt(freezing_model(), tmp_path / "other.toml", recalibrate=True, force=True)
    assert found.rows == 192 and list(found.model.sampling["sources"]) == ["other"]
    issued = sg.forecast(found.model, [*tmp_path.glob("*.grib2")])["forecast"][:, :4, :12]
    assert float(issued.mean()) == pytest.approx(5 / 12, abs=0.02)

    # An hour without its file gives no rows, as in training, in place of rows without predictors.
    (tmp_path / "2024011006_f4.grib2").unlink()
    recipe["cases"]["most_lost"] = 0.5
    (tmp_path / "other.toml").write_text(tomli_w.dumps(recipe))
    assert sg.adapt(freezing_model(), tmp_path / "other.toml", recalibrate=True).rows == 144


def test_rows_without_an_outcome_still_serve_as_neighbours():
    frame = learning.panel(330)
    model, later = learning.fit(frame[:2400]), frame[2520:].copy()
    later["y"] += 5
    later.iloc[::12, later.columns.get_loc("y")] = np.nan
    issued = sg.adapt(model, later, recalibrate=True, force=True).model.predict(later)
    assert issued["neighbours"].all()
    assert (issued["forecast"] - later["y"]).mean() == pytest.approx(0, abs=0.05)
