"""Tables as newcomers bring them, and the slips that they make."""

import numpy as np
import pandas as pd
import pytest

import stormgrove as sg
from stormgrove.study.explanation.table import _observed
from stormgrove.tables import UnusualInputWarning, in_classes, to_samples

QUICK = {"learner": "logistic", "explanation": {"enabled": False}}


def weather(rows=240):
    random = np.random.default_rng(0)
    temp = random.normal(0, 4, rows).round(2)
    road = temp + random.normal(0, 3, rows)
    return pd.DataFrame(
        {
            "date": pd.date_range("2023-01-01", periods=rows, freq="12h"),
            "temp": temp,
            "pressure": random.normal(1000, 8, rows).round(1),
            "rain": random.gamma(1, 2, rows).round(1),
            "surface": random.choice(["asphalt", "bridge"], rows),
            "state": np.select([road < -3, road < 0], ["Ice", "snow"], "none"),
        }
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    table = weather()
    table.loc[:6, "date"] = pd.NaT
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("stormgrove.study.running.write_report", lambda *_, **__: None)
        return sg.train(table, target="state", event="ice, snow", out=tmp_path_factory.mktemp("run"), **QUICK)


def test_words_name_the_event_in_train_verify_and_explain(run):
    table = weather()
    frozen = (table["state"] != "none").to_numpy()
    assert run.predictions["observed"].tolist() == frozen[run.predictions["row"]].tolist()
    issued = sg.predict(run.folder, table)
    scores = sg.verify(issued, observed="state", event="== ICE,snow")["scores"]
    assert scores["brier"]["value"] == pytest.approx(((issued["forecast"] - frozen) ** 2).mean())
    renamed = table.rename(columns=str.upper)
    assert _observed(sg.load_model(run.folder), renamed, None).tolist() == frozen.tolist()


def test_words_that_cannot_be_the_event_are_refused():
    with pytest.raises(sg.InputError, match=r"holds words.*--event"):
        to_samples(weather(), targets=["state"])
    with pytest.raises(sg.InputError, match="never holds 'iec'"):
        in_classes(weather()["state"], ["iec"])
    with pytest.raises(sg.InputError, match="not a threshold"):
        in_classes(weather()["temp"], ["below 0"])
    np.testing.assert_equal(
        in_classes(pd.Series(["ice", None, "n/a", "dry"]), ["Ice"]), [1, np.nan, np.nan, 0]
    )


def test_commands_named_like_subpackages_are_functions():
    assert (sg.verify.__name__, sg.explain.__name__) == ("verify", "explain")


def test_a_pattern_ignores_many_columns():
    samples = to_samples(weather(), targets=["temp"], ignore=["S*", "*e*"])
    assert samples.names == ["rain"]
    with pytest.raises(sg.InputError, match="no column 'wind"):
        to_samples(weather(), targets=["temp"], ignore=["wind*"])


def test_rows_without_a_time_are_counted(run):
    assert any(each.endswith("the split needs: 7.") for each in run.targets["state"].notices)


@pytest.mark.parametrize("rows", [1, 240])
@pytest.mark.parametrize(
    ("column", "change", "cause"),
    [
        ("temp", lambda values: values + 273.15, "kelvin in place of °C"),
        ("pressure", lambda values: values * 100, "100 times as large"),
        ("pressure", lambda values: values / 10, "0.1 times as large"),
        ("rain", lambda values: values.mask(values.index == 0, -9999), "row 1.*code for a missing value"),
    ],
)
def test_other_units_and_codes_are_refused(run, rows, column, change, cause):
    table = weather()[:rows]
    with pytest.raises(sg.InputError, match=f"'{column}'.*{cause}"):
        run.model.predict(table.assign(**{column: change(table[column])}))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"temp": 35.0}, "'temp' is outside the training range"),
        ({"rain": 280.0}, "'rain' is outside the training range"),
        ({"surface": "gravel"}, "'surface' holds 'gravel'"),
        ({"temp": np.nan}, "'temp' is missing in 100%"),
    ],
)
def test_unusual_weather_is_forecast_and_named(run, changes, words):
    with pytest.warns(UnusualInputWarning, match=words):
        assert run.model.predict(weather()[:5].assign(**changes))["forecast"].notna().all()


def test_a_row_without_predictors_has_no_forecast(run):
    table = weather()
    table.loc[3, ["temp", "pressure", "rain", "surface"]] = np.nan
    assert np.flatnonzero(run.model.predict(table)["forecast"].isna()).tolist() == [3]


def test_columns_named_like_a_runs_keys_are_not_resampled_by(run):
    issued = sg.predict(run.model, weather()).assign(fold=1, group=np.arange(240))
    assert "blocks of 3 days" in sg.verify(issued, observed="state", event="ice")["intervals"]["note"]


def test_inspect_knows_run_folders_and_recipes(run):
    assert sg.inspect(run.folder)["kind"] == "model"
    with pytest.raises(sg.InputError, match="stormgrove check"):
        sg.inspect(run.folder / "recipe.toml")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"event": "<= -100"}, "runs from .* but is 0 in every row"),
        ({"event": "<= 1,5"}, r"is not a threshold[^\n]*$"),
        ({"ignore": ["rain", " mm"]}, "goes in double quotes"),
    ],
)
def test_refusals_name_the_cause(tmp_path, options, message):
    table = weather().rename(columns={"rain": "rain, mm"})
    with pytest.raises(sg.InputError, match=message):
        sg.train(table, target="temp", out=tmp_path, **options)


def test_fahrenheit_is_refused_unless_confirmed_and_is_then_marked(run):
    table = weather().assign(temp=lambda rows: rows["temp"] * 1.8 + 32)
    with pytest.raises(sg.InputError, match=r"'temp'.*°F in place of °C"):
        sg.predict(run.model, table)
    with pytest.warns(UnusualInputWarning):
        issued = sg.predict(run.model, table, confirm=["temp"])
    assert (issued["out_of_range"] >= (table["temp"] > 15)).all()
