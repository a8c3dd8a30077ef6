import json
import re

import numpy as np
import pandas as pd
import pytest

from stormgrove.errors import InputError
from stormgrove.recipe.thresholds import Threshold
from stormgrove.recipe.verification import Verification
from stormgrove.report import Picture, Section, Table
from stormgrove.report.figures.style import styled
from stormgrove.study.scoring import Sweep, score_predictions
from tests.builders.pages import parts_of
from tests.builders.predictions import amount_predictions, event_predictions

HISTORY = {
    "tuning": {
        "score": "brier",
        "trials": [{"value": value} for value in (0.3, 0.1, 0.2)],
        "best": {"depth": 3},
    },
    "selection": {
        "score": "auc",
        "kept": 1,
        "curve": [{"count": 1, "value": 0.8}],
        "ranks": {"a": 2, "b": 1},
    },
    "screening": {"dropped": [{"feature": "c", "like": "a", "correlation": 0.99}]},
}


def scored(table, kind="event", settings=None, **options):
    result = score_predictions(
        table, kind=kind, settings=Verification(resamples=200, **settings or {}), **options
    )
    json.dumps(result.scores, allow_nan=False)
    return result


def figures(parts):
    found = {}
    for part in parts:
        if isinstance(part, Section):
            found |= figures(part.parts)
        elif isinstance(part, Picture):
            with styled():
                found[part.name] = part.draw()
    return found


def test_the_verdict_of_a_model_that_wins():
    table = event_predictions()
    result = scored(table, baselines=["climatology", "rough"])
    errors = table[["forecast", "rough"]].sub(table["observed"], axis=0).pow(2).mean()
    gain = 100 * (1 - errors["forecast"] / errors["rough"])
    assert result.verdict[0] == "The model beats both baselines."
    assert result.verdict[2].startswith(
        f"It beats rough: its Brier score is {gain:.1f} % lower (95 % interval"
    )
    assert result.scores["scores"]["brier"]["value"] == pytest.approx(errors["forecast"])
    assert result.scores["baselines"]["rough"]["scores"]["brier"]["value"] == pytest.approx(errors["rough"])


def test_the_verdict_admits_a_loss_a_tie_and_a_better_variant():
    table = event_predictions().rename(columns={"forecast": "good", "rough": "forecast"})
    table = table.assign(same=table["forecast"], better=table["good"])
    verdict = scored(table, baselines=["same", "good"], variants=["better"]).verdict
    assert verdict[0] == "The model is worse than 1 of 2 baselines."
    assert verdict[2].startswith("It is worse than good")
    assert verdict[3].startswith("It cannot be told apart from same")
    assert verdict[-1] == "The variant better scores clearly better than the model."
    assert scored(table, baselines=["same"]).verdict[0] == "The model does not clearly beat its baseline."


def test_the_verdict_claims_nothing_without_an_interval():
    result = scored(event_predictions(days=12), baselines=["climatology"])
    assert "too few independent cases" in result.verdict[0]
    assert not any("beats" in line for line in result.verdict)
    assert "only 4" in result.notices[0]


def test_the_verdict_names_a_bias():
    table = event_predictions().assign(forecast=lambda each: each["forecast"] ** 0.4)
    assert "run too high" in scored(table).verdict[-1]


def test_figures_of_an_event():
    table = event_predictions().assign(ahead=lambda each: each["rough"].where(each["distance"] > 0))
    table["timid"] = table["forecast"] / 2
    settings = {
        "curves_by": "fold",
        "probability_levels": [0.02, 0.05, 0.15, 0.5],
        "subsets": {"near": {"distance": [">= -0.1 km", "<= 0.1 km"]}, "none": {"distance": "> 999"}},
        "overlays": ["signal"],
        "frequencies": [
            {"by": "distance", "width": 250, "compare": ["rough"]},
            {"by": "distance", "width": 250, "against": "hour", "where": {"signal": "> 0"}},
        ],
    }
    assert Verification(**settings).columns() == ["distance", "signal"]
    result = scored(
        table,
        settings=settings,
        baselines=["rough"],
        variants=["ahead", "timid"],
        units={"distance": "m"},
        history=HISTORY,
    )
    drawn = figures(result.sections)
    assert {
        "roc",
        "performance",
        "value",
        "near-attributes",
        "near-forecasts-with-signal",
        "bss-by-week",
    } <= set(drawn)
    assert {
        "map-brier-change",
        "map-Events",
        "bss-against-auc",
        "elimination",
        "feature-ranks",
        "cases-by-month",
    } <= set(drawn)
    assert drawn["tuning"].axes[0].lines[1].get_ydata().tolist() == [0.3, 0.1, 0.1]

    frequency = 100 * table["observed"].groupby(table["distance"] // 250).mean()
    assert drawn["frequency-by-distance"].axes[0].lines[-1].get_ydata() == pytest.approx(frequency.to_numpy())
    some = table[table["signal"] > 0]
    heat = 100 * some["observed"].groupby([some["time"].dt.hour, some["distance"] // 250]).mean().unstack()
    mesh = drawn["hour (UTC)-against-distance-Observed"].axes[0].collections[0]
    np.testing.assert_allclose(mesh.get_array().filled(np.nan), heat)
    low, high = (
        drawn[f"hour (UTC)-against-distance-Observed: {end} end of the interval"].axes[0].collections[0]
        for end in ("lower", "upper")
    )
    assert ((low.get_array() <= heat.to_numpy()) & (heat.to_numpy() <= high.get_array())).all()
    assert (high.get_array() - low.get_array()).mean() > 1
    assert drawn["attributes"].axes[1].patches[0].get_data().edges.tolist() == [0, 0.02, 0.05, 0.15, 0.5, 1]

    by_fold = ((table["forecast"] - table["observed"]) ** 2).groupby(table["fold"]).mean()
    assert result.scores["mean_by"]["fold"]["scores"]["brier"]["value"] == pytest.approx(by_fold.mean())
    assert result.scores["subsets"]["near"]["n"] == (table["distance"].abs() <= 100).sum()
    assert result.scores["variants"]["ahead"]["n"] == (table["distance"] > 0).sum()


def test_figures_of_an_amount():
    table = amount_predictions().assign(few=lambda each: each["forecast"] + 1)
    result = scored(
        table,
        "amount",
        {"bands": [10, 17.5], "site_columns": ["distance"]},
        unit="m/s",
        baselines=["raw"],
        variants=["few"],
        exceedances={"above": Threshold.parse(">= 63 km/h")},
        sweeps=[Sweep("storms", {60: "forecast", 5: "few"})],
    )
    drawn = figures(result.sections)
    assert {"scatter-raw", "pit", "bias-by-observed", "map-rmse-raw", "map-distance", "observed"} <= set(
        drawn
    )
    assert drawn["scatter-Model"].axes[0].collections[0].get_array().sum() == len(table)
    errors = table[["few", "forecast", "raw"]].sub(table["observed"], axis=0)
    assert drawn["mae-against-storms"].axes[0].lines[0].get_ydata() == pytest.approx(
        errors.abs().mean().to_numpy()[:2]
    )
    by_site = errors.pow(2).groupby(table["site"]).mean() ** 0.5
    dots = drawn["map-rmse-change"].axes[0].collections[-1].get_array()
    assert sorted(dots) == pytest.approx(sorted(100 * (by_site["forecast"] / by_site["raw"] - 1)))
    brier = ((table["above"] - (table["observed"] >= 17.5)) ** 2).mean()
    assert result.scores["exceedance"][">= 63 km/h"]["scores"]["brier"]["value"] == pytest.approx(brier)
    assert list(result.scores["bands"]["observed"]) == ["below 10", "10 to 17.5", "17.5 and above"]


@pytest.mark.parametrize("kind", ["event", "amount"])
@pytest.mark.parametrize("columns", [["observed", "forecast"], slice(None)])
def test_cases_that_are_all_alike(kind, columns):
    table = (
        event_predictions(40, 2).loc[:, columns].assign(observed=0.0, forecast=0.0, same=0.0, empty=np.nan)
    )
    result = scored(table, kind, baselines=["same"], variants=["empty"])
    assert "cannot be judged" in result.verdict[0]
    assert figures(result.sections)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"overlays": ["signl"]}, "Did you mean 'signal'"),
        ({"overlays": ["site"]}, "must hold numbers"),
        ({"comparisons": {"x": ["nothing"]}}, "no baseline or variant"),
        ({"map_scores": ["skill"]}, "not a score"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        scored(event_predictions(), settings=settings)


def test_a_baseline_named_model_does_not_take_the_models_place():
    table = event_predictions().rename(columns={"rough": "Model"})
    (legend,) = figures(scored(table, baselines=["Model"]).sections[1:2])["roc"].legends
    assert [text.get_text() for text in legend.get_texts()] == ["Model", "Model (rival)"]


def test_scores_of_unequal_cases_are_not_drawn_side_by_side():
    table = event_predictions()
    table["easy"] = table["forecast"].where(table["forecast"] < table["forecast"].median())
    table["also"] = table["easy"]
    result = scored(table, baselines=["easy"], variants=["also", "rough"])
    pictures = {each.name: each.draw.args for part in result.sections for each in parts_of(part, Picture)}
    assert pictures["brier-by-model"][0] == ["Model", "rough"]
    alone = scored(table, variants=["also"]).sections
    assert "brier-by-model" not in {each.name for part in alone for each in parts_of(part, Picture)}
    assert pictures["paired-differences"][0] == ["also", "rough", "easy"]
    assert [
        list(args[1]) for name, args in pictures.items() if re.match("bss-by-[^m]|bss-by-month", name)
    ] == [["Model"]]
    assert "cannot be compared" in parts_of(result.sections[0], Table)[0].caption


def two_sites(**columns):
    places = {"site": ["a", "b"], "latitude": [40.0, 41.0], "longitude": [-100.0, -99.0]}
    return pd.DataFrame(places | columns).loc[[0, 1] * 10]


def test_a_site_where_the_baseline_is_perfect_counts_against_the_model():
    table = two_sites(observed=[0.0, 1.0], forecast=[0.2, 0.9], never=[0.0, 0.0])
    maps = next(each for each in scored(table, baselines=["never"]).sections if each.title == "Maps")
    assert any("better (blue) at 1 of 2 sites" in each.caption for each in maps.parts)


def test_maps_of_scores_warn_at_the_level_that_was_asked_for():
    table = two_sites(observed=[1.0, 1.0], forecast=[0.3, 0.1])
    result = scored(table, settings={"warn_at": 0.2, "map_scores": ["pod"]})
    maps = next(each for each in result.sections if each.title == "Maps")
    assert maps.parts[0].draw.args[-1].tolist() == [1, 0]


def test_a_rivals_missing_range_is_not_a_range_that_missed():
    table = pd.DataFrame({"observed": np.arange(20.0), "forecast": np.arange(20.0) + 1})
    for prefix in ("", "other_"):
        table[f"{prefix}q05"], table[f"{prefix}q95"] = table["observed"] - 1, table["observed"] + 2
    table["other"], table.loc[:9, "other_q95"] = table["forecast"], np.nan
    other = scored(table, "amount", baselines=["other"]).scores["baselines"]["other"]
    assert (other["n"], other["scores"]["coverage"]["value"]) == (10, 1)


def test_a_climatology_in_percent_is_refused():
    with pytest.raises(InputError, match="'local_climatology' runs from 30"):
        scored(event_predictions().assign(local_climatology=30.0))
