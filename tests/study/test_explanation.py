import html
import re
from dataclasses import replace
from importlib import import_module
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

from stormgrove import learn, tables
from stormgrove.errors import InputError
from stormgrove.explanation import mean_contributions
from stormgrove.learn import Component
from stormgrove.recipe.explanation import Explanation
from stormgrove.recipe.learning import Learner, Split
from stormgrove.recipe.thresholds import Threshold
from stormgrove.report import Page, Picture, write_report
from stormgrove.study.explanation import (
    check_explanation,
    explain,
    explain_fold,
    explanation_sections,
    load_fold_explanation,
)
from stormgrove.study.explanation.table import _observed
from stormgrove.study.run_folder import run_folder
from stormgrove.tables import Feature, Samples
from stormgrove.trees import ForestSettings, bin_features, grow_forest
from tests.builders.explained import calibrated_blend, linear, model_of, simulated, small_trees

BARE = {"scatter": 0, "effects": 0, "gain": False, "permutation": {"passes": 0}}


def explain_held_out(folds, settings, out=None):
    summaries = [explain_fold(*fold, settings, name=str(at)) for at, fold in enumerate(folds, 1)]
    return explanation_sections(summaries, settings, out=out)


def samples_of(model, X):
    keys = pd.DataFrame({"time": pd.date_range("2020-05-01", periods=len(X), freq="h"), "site": "A"})
    return Samples(keys, np.asarray(X, np.float32), model.features)


def pictures(sections):
    return [part.name for section in sections for part in section.parts if isinstance(part, Picture)]


def ensemble_fold(seed):
    """Two fields of two members on 3 × 3 boxes; only the storm field at the centre matters."""
    features = tuple(
        Feature(
            f"{field} {member} {north}{east}",
            unit,
            field,
            group,
            member,
            f"model {member}",
            lag,
            (north, east),
        )
        for field, unit, group in (("$uh$", "m2/s2", "storm"), ("<cape>", "J/kg", "environment"))
        for member, lag in (("a", 0), ("b", 12))
        for north in (-1, 0, 1)
        for east in (-1, 0, 1)
    )
    rng = np.random.default_rng(seed)
    X = rng.gamma(2, 20, (1200, len(features))).astype(np.float32)
    event = (X[:, 4] + X[:, 13] + rng.normal(0, 10, len(X)) > 120).astype(float)
    settings = ForestSettings(n_estimators=8, max_depth=4, max_features=12)
    model = model_of(grow_forest(bin_features(X[:600]), event[:600], settings, seed=seed), features=features)
    return model, samples_of(model, X[600:]), event[600:]


def test_every_picture_of_an_ensemble_study(tmp_path):
    permutation = {
        "scores": ["auc"],
        "passes": 2,
        "repeats": 2,
        "groups": {"pair": ["$uh$ a 00", "$uh$ b 00"]},
    }
    settings = Explanation(
        pairs=2,
        scatter=["$uh$"],
        member_sums=["$uh$"],
        effects=1,
        by=["group", "offset"],
        permutation=permutation,
    )
    sections = explain_held_out(map(ensemble_fold, (0, 1)), settings, out=tmp_path)
    assert pictures(sections) == [
        *(f"contributions-by-{tag}" for tag in ("feature", "group", "offset")),
        *("contribution-against-value", "summed-contribution-against-mean", "pairs"),
        *(f"importance-{kind}-auc" for kind in ("single-pass", "multipass", "field", "named groups")),
        *("importance-gain", "effects", "waterfall"),
    ]
    page = write_report(Page("Simulated", sections, simulated=True), tmp_path).read_text("utf-8")
    assert "All 1,200 held-out rows" in page and "<cape>" not in page
    leaders = pd.read_csv(tmp_path / "mean_contributions.csv").groupby("by")["name"].first()
    assert leaders[["group", "offset", "offset in storm"]].tolist() == ["storm", "centre", "centre"]
    assert pd.read_csv(tmp_path / "pairs.csv")["pair"][0] == "$uh$ a 00 × $uh$ b 00"


def test_folds_are_weighted_by_their_rows_even_if_one_lacks_a_feature(tmp_path):
    wide = model_of(Component(linear([1, 2])), kind="amount")
    narrow = model_of(Component(linear([3])), kind="amount")
    folds = [
        (wide, samples_of(wide, [[1, 1], [-1, 1], [1, -2], [9, 9]]), [20, 5, 6, np.nan]),
        (narrow, samples_of(wide, [[2, 9]]), [30]),
        (narrow, samples_of(wide, np.zeros((0, 2))), []),
    ]
    explain_held_out(
        folds, Explanation(**BARE, outcome=">= 17.5", subsets={"low": {"b": "< 0"}}), out=tmp_path
    )
    means = pd.read_csv(tmp_path / "mean_contributions.csv").set_index(["rows", "name"])
    assert means.loc[("all rows", "a"), ["count", "positive", "negative"]].tolist() == [4, 2, -0.25]
    assert means.loc[("all rows", "b"), ["positive", "negative"]].tolist() == [1, -1]
    assert means.loc[("event", "a"), ["count", "net"]].tolist() == [2, 3.5]
    assert means.loc[("no event", "a"), ["count", "net"]].tolist() == [2, 0]
    assert means.loc[("low", "b"), ["count", "net"]].tolist() == [1, -4]


def test_a_summary_survives_its_file(tmp_path):
    summary = explain_fold(*ensemble_fold(0), Explanation(pairs=1), name="first")
    summary.save(tmp_path / "déjà vu.zip")
    loaded = load_fold_explanation(tmp_path / "déjà vu.zip")
    assert (loaded.name, loaded.facts, list(loaded.tables)) == (
        summary.name,
        summary.facts,
        list(summary.tables),
    )
    for name, table in summary.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], table)


def test_chunks_add_up_and_rare_events_get_more_rows(monkeypatch):
    monkeypatch.setattr(import_module("stormgrove.explanation.parts"), "CHUNK_CELLS", 1)
    model, X = calibrated_blend(), simulated(10_000)[0]
    event = (np.arange(len(X)) < 400).astype(float)
    fold = model, samples_of(model, X), event
    assert explain_fold(*fold, Explanation(**BARE, rows=100), name="a").facts["explained"] == 5000
    sums = (
        explain_fold(*fold, Explanation(**BARE, rows="all"), name="a")
        .tables["sums"]
        .set_index(["rows", "name"])
    )
    means = mean_contributions(model, X, event).set_index(["rows", "name"])
    assert (sums["positive"] / sums["count"])[means.index].tolist() == pytest.approx(
        means["positive"].tolist()
    )


def test_training_rows_are_shuffled_only_on_request():
    model, held_out, event = ensemble_fold(0)
    training = held_out.take(np.arange(250)), event[:250]
    for on, count in (("held_out", 600), ("training", 250)):
        settings = Explanation(**BARE | {"permutation": {"on": on, "passes": 1}})
        summary = explain_fold(model, held_out, event, settings, name="a", training=training)
        assert set(summary.tables["permutation"]["count"]) == {count}


def test_a_model_without_splits_on_a_fold_without_events(tmp_path):
    model = model_of(small_trees((0.1, 5)))
    sections = explain_held_out(
        [(model, samples_of(model, [[1, np.nan]] * 3), np.zeros(3))], Explanation(pairs=1)
    )
    assert "no permutation importance" in write_report(Page("Simulated", sections), tmp_path).read_text(
        "utf-8"
    )
    assert explanation_sections([], Explanation()) == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scatter": ["sfc_tmp"]}, "scatter names 'sfc_tmp'.*Did you mean 'sfc_temp'"),
        ({"permutation": {"groups": {"g": ["x"]}}}, "groups names 'x'"),
        ({"permutation": {"scores": ["auc"]}}, "not a score for an amount"),
        ({"subsets": {"event": {}}}, "cannot use the name"),
    ],
)
def test_settings_are_checked_before_training(settings, message):
    with pytest.raises(InputError, match=message):
        check_explanation(Explanation(**settings), [Feature("sfc_temp")], "amount")


@pytest.mark.parametrize("method", ["shap", "joint"])
def test_a_saved_model_on_a_table(tmp_path, method):
    X, amount, _ = simulated(50)
    features = tuple(Feature(name) for name in ("forecast", "base", "=c", "d", "e"))
    model = replace(
        calibrated_blend(), features=features, event=Threshold.parse("> 0.5"), keys={"site": "id"}
    )
    table = pd.DataFrame(X, columns=model.names).assign(y=amount, id="007")
    model.save(tmp_path / "model.sgm")
    tables.write_table(table, tmp_path / "rows.csv")
    settings = Explanation(**BARE)
    report = explain(
        tmp_path / "model.sgm",
        tmp_path / "rows.csv",
        tmp_path / "é x",
        method=method,
        row=7,
        settings=settings,
    )
    parts = tables.read_table(report.parent / "contributions.csv")
    assert list(parts)[:7] == ["row", "id", "forecast", "base", "forecast (part)", "base (part)", "=c"]
    assert parts["forecast"].to_numpy() == pytest.approx(model.issue(X))
    assert parts.iloc[:, 3:].sum(axis=1).to_numpy() == pytest.approx(model.issue(X))
    page = html.unescape(report.read_text("utf-8"))
    assert "Row 7." in page and re.search("link or a calibrator", page)
    counts = pd.read_csv(report.parent / "mean_contributions.csv").groupby("rows")["count"].first()
    assert counts["event"] == (amount > 0.5).sum()


def test_a_column_of_yes_and_no_is_not_put_to_the_threshold():
    model = replace(calibrated_blend(), event=Threshold.parse("<= 0"))
    table = pd.DataFrame({"y": [0, 1], "frozen": [1, 0]})
    for column in (None, "frozen"):
        assert _observed(model, table, column).tolist() == [1, 0]


def test_skin_temperature_leads_on_the_road_table():
    frame = (
        pd.read_parquet(files("stormgrove.demos") / "road_surface.parquet").iloc[::8].reset_index(drop=True)
    )
    samples = tables.to_samples(
        frame, targets=["cat_rt"], time="date", ignore=["obs_rt", "vbd_flux", "vdd_flux"]
    )
    target, rows = learn.Target("cat_rt", "cat_rt", "event"), np.arange(len(samples))
    learner = Learner(name="forest", settings={"n_estimators": 40}, calibration="none")
    model = learn.fit_model(learn.TrainingData(samples), target, learner, rows[:8000], split=Split())
    settings = Explanation(**BARE | {"permutation": {"passes": 5}})
    summary = explain_fold(
        model, samples.take(rows[8200:]), target.observed(samples)[8200:], settings, name="a"
    )
    leaders = summary.tables["permutation"].query("method == 'multipass'")["feature"][:5].tolist()
    # Handler et al. (2020) have these among their top four.
    assert {"sfc_temp", "temp2m", "sfcT_hrs_bl_frez"} <= set(leaders) and leaders[0] == "sfc_temp"


def test_a_runs_report_is_not_overwritten(tmp_path):
    with run_folder(tmp_path, None) as staging:
        for name in ("model.sgm", "report.html"):
            (staging / name).write_text("kept")
    with pytest.raises(InputError, match="holds a run"):
        explain(calibrated_blend(), pd.DataFrame(simulated(5)[0], columns=list("abcde")), tmp_path)
    assert (tmp_path / "report.html").read_text() == "kept"


def test_explaining_again_leaves_nothing_stale_and_spares_other_files(tmp_path):
    X, amount, _ = simulated(50)
    model = replace(calibrated_blend(), event=Threshold.parse("> 0.5"))
    rows, settings = (
        pd.DataFrame(X, columns=model.names),
        Explanation(**BARE | {"permutation": {"passes": 1}}),
    )
    (tmp_path / "effects.csv").write_text("mine")
    explain(model, rows.assign(y=amount), tmp_path, settings=settings)
    figures = set(tmp_path.glob("figures/*"))
    assert (tmp_path / "permutation_importance.csv").exists()
    explain(model, rows, tmp_path, settings=settings)
    assert set(tmp_path.glob("figures/*")) < figures
    assert not (tmp_path / "permutation_importance.csv").exists()
    assert (tmp_path / "effects.csv").read_text() == "mine"
