import json

import numpy as np
import pandas as pd
import pytest

from stormgrove.errors import InputError
from stormgrove.recipe.verification import Grouping
from stormgrove.verification import verify
from stormgrove.verification.groups import group_rows
from tests.builders.predictions import amount_predictions, event_predictions

CHANCES, OUTCOMES, BRIER = [0.1, 0.8, 0.4, 0.7], [0, 1, 0, 1], 0.075


def brier(forecast, observed=OUTCOMES, name="f", **options):
    table = pd.DataFrame({name: forecast, "o": observed})
    return verify(table, forecast=name, observed="o", **options)["scores"]["brier"]["value"]


@pytest.mark.parametrize("forecast", [CHANCES, [10, 80, 40, 70], ["10%", "80 %", "40%", "70%"]])
@pytest.mark.parametrize("observed", [OUTCOMES, ["no", "Yes", "NO", "yes"], [False, True, False, True]])
def test_fractions_and_percentages_of_any_yes_or_no(forecast, observed):
    assert brier(forecast, observed) == pytest.approx(BRIER)


def test_small_percentages_are_not_taken_for_fractions():
    assert brier(["0.5%", "1%"], [0, 0]) == pytest.approx((0.005**2 + 0.01**2) / 2)
    assert brier([0.5] * 200, [1] + [0] * 199, name="tornado_pct") == pytest.approx(0.005 * 0.995)


def test_an_event_is_made_from_amounts():
    road = [3, -2, 0.1, 0]
    assert brier(CHANCES, road, event="<=0") == pytest.approx(BRIER)
    assert brier([10, 80, 40, 70], road, event="<=0") == pytest.approx(BRIER)
    assert brier(CHANCES, np.add(road, 273.15), event="<= 32 degF", unit="K") == pytest.approx(BRIER)


def test_a_gust_forecast_is_not_taken_for_a_percentage():
    table = amount_predictions()
    result = verify(table, event=">=17.5", baselines=["raw", "above"])
    wrong = (table[["forecast", "raw"]] >= 17.5).ne(table["observed"] >= 17.5, axis=0).mean()
    assert result["scores"]["brier"]["value"] == pytest.approx(wrong["forecast"])
    assert result["baselines"]["raw"]["scores"]["brier"]["value"] == pytest.approx(wrong["raw"])
    assert result["baselines"]["above"]["improvement"]["high"] < 0
    assert "read as an amount" in result["notes"][0]


@pytest.mark.parametrize(
    ("forecast", "observed", "options", "message"),
    [
        ([0.1, 1.2, 0.4, 0.7], OUTCOMES, {}, "not clear what it is"),
        ([-3, 4, 0, 2], OUTCOMES, {}, "no probability"),
        ([8, 25, 12, 30], [0, 0, 0, 1], {}, "not clear what it is"),
        ([60, 25, 45, 30], OUTCOMES, {}, "not clear what it is"),
        (CHANCES, [3, -2, 8, 0], {}, "what counts as the event"),
        (CHANCES, OUTCOMES, {"event": "<=0"}, "already holds yes or no"),
        ([0.1, 0.7, 0.3, 0.5], [0, 0.9, 0.2, 0.6], {"event": ">=0.5"}, "not clear what it is"),
        ([10, 12, 11, 15], [11, -9999, 10, 14], {}, "code for a missing value"),
        (CHANCES, [None] * 4, {}, "None of the 4 rows"),
        (CHANCES, OUTCOMES, {"by": "month"}, "needs times"),
        (CHANCES, OUTCOMES, {"by": "region"}, "no column 'region'"),
        (CHANCES, OUTCOMES, {"baselines": "o"}, "is the observation"),
        (CHANCES, OUTCOMES, {"scores": "crps"}, "not a score"),
    ],
)
def test_doubt_is_refused(forecast, observed, options, message):
    with pytest.raises(InputError, match=message):
        brier(forecast, observed, **options)


def test_the_user_can_settle_the_doubt():
    rain = [0.1, 0.7, 0.3, 0.5], [0, 0.9, 0.2, 0.6]
    assert brier(*rain, event=">=0.5", forecast_is="amount") == 0
    assert brier(*rain, event=">=0.5", forecast_is="probability") == pytest.approx(0.11)
    dry = pd.DataFrame({"forecast": [0, 2.0], "observed": 0})
    assert verify(dry, kind="amount")["scores"]["mae"]["value"] == 1


def test_a_saved_file_with_gaps(tmp_path):
    path = tmp_path / "prévisions d'hiver.csv"
    path.write_text(
        "Date;Chance;Ice\n01.02.2024;0,1;no\n13.02.2024;0,8;yes\n14.02.2024;;yes\n15.02.2024;0,5;NA\n"
    )
    result = verify(path, forecast="chance", observed="ice")
    assert (result["n"], result["missing"], result["kind"]) == (2, 2, "event")
    assert result["scores"]["brier"] == {"value": pytest.approx(0.025), "low": None, "high": None}
    assert "2 of 4 rows" in result["notes"][0]
    assert result["intervals"]["method"] == "time"


def test_undefined_scores_are_null_in_json():
    result = verify(event_predictions().assign(observed=0, empty=np.nan), baselines="empty", by="month")
    assert json.loads(json.dumps(result, allow_nan=False))["scores"]["auc"]["value"] is None
    assert result["baselines"]["empty"]["n"] == 0


def test_a_baseline_with_gaps_is_compared_on_shared_cases():
    table = amount_predictions()
    table.loc[::3, "raw"] = np.nan
    result, shared = verify(table, baselines="raw"), table.dropna()
    errors = shared[["forecast", "raw"]].sub(shared["observed"], axis=0).abs().mean()
    assert (result["n"], result["baselines"]["raw"]["n"]) == (1200, 800)
    assert result["baselines"]["raw"]["difference"]["mae"]["value"] == pytest.approx(
        errors["forecast"] - errors["raw"]
    )


def test_scores_by_column_and_period_match_pandas():
    table = event_predictions()
    table.loc[::7, "forecast"] = np.nan
    result = verify(table, by=["Site", "month", Grouping(by="distance", width=250)], scores="brier")["by"]
    squared = (table["forecast"] - table["observed"]) ** 2
    keys = [table["site"], table["time"].dt.strftime("%Y-%m"), table["distance"] // 250]
    for found, key in zip(result.values(), keys, strict=True):
        assert [each["scores"]["brier"]["value"] for each in found.values()] == pytest.approx(
            list(squared.groupby(key).mean())
        )
    assert next(iter(result["distance"])) == "-500 to -250"


def test_skill_against_monthly_and_local_frequencies():
    table = event_predictions()
    scores, error = (
        verify(table, site="site")["scores"],
        ((table["forecast"] - table["observed"]) ** 2).mean(),
    )
    for name, key in (("bss_monthly", table["time"].dt.month), ("bss_local", table["site"])):
        reference = ((table["observed"].groupby(key).transform("mean") - table["observed"]) ** 2).mean()
        assert scores[name]["value"] == pytest.approx(1 - error / reference)
    given = verify(table.assign(local_climatology=0.5))["scores"]
    assert given["bss_local"]["value"] == pytest.approx(1 - error / 0.25)
    assert "bss_local" not in verify(event_predictions(5, 100))["scores"]


def test_quantiles_are_verified():
    table = amount_predictions()
    result = verify(table, baselines="raw")
    inside = table["observed"].between(table["q05"], table["q95"])
    assert result["scores"]["coverage"]["value"] == pytest.approx(inside.mean())
    assert result["scores"]["coverage_top"]["value"] == pytest.approx(
        inside[table["forecast"].nlargest(60).index].mean()
    )
    raw = result["baselines"]["raw"]["scores"]
    assert raw["crps"] == pytest.approx(raw["mae"])
    assert "coverage" not in raw
    assert sum(each["n"] for each in result["bands"]["observed"].values()) == len(table)
    assert "crps" not in verify(table, forecast="raw")["scores"]
    with pytest.raises(InputError, match="cross"):
        verify(table.assign(q05=99.0))


def test_periods_and_bins():
    times = pd.to_datetime(["2020-12-31 23:00", "2021-01-04 00:00", None, "2020-10-01 06:00"])
    table = pd.DataFrame({"time": times, "x": np.float32([0.7, 1, 1.1, np.nan])})

    def labels(**grouping):
        groups = group_rows(table, Grouping(**grouping))
        return [groups.labels[code] if code >= 0 else None for code in groups.codes]

    assert labels(by="week") == ["2020-12-28", "2021-01-04", None, "2020-09-28"]
    assert labels(by="season") == ["DJF", "DJF", None, "SON"]
    assert labels(by="month_of_year") == ["Dec", "Jan", None, "Oct"]
    assert group_rows(table, Grouping(by="month_of_year")).labels == ["Oct", "Dec", "Jan"]
    assert labels(by="hour", width=12) == ["12 to 24", "0 to 12", None, "0 to 12"]
    assert labels(by="x", edges=[0, 0.7, 1]) == ["0.7 to 1", "0.7 to 1", None, None]
    with pytest.raises(InputError, match="limit"):
        labels(by="x", width=1e-9)
