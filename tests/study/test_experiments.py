import numpy as np
import pandas as pd
import pytest

import stormgrove as sg
from stormgrove.errors import InputError
from tests.builders.station_table import station_table

pytestmark = pytest.mark.usefixtures("pages")
COMMON = """
[table]
path = "gusts.parquet"
site = "station"
ignore = "model_gust"
[learner]
name = "glm-identity"
[explanation]
enabled = false
[verification]
resamples = 100
"""
GUST = '[[targets]]\ncolumn = "gust"\n'


def run(folder, text, table=None, top="", out="run"):
    (station_table() if table is None else table).to_parquet(folder / "gusts.parquet")
    (folder / "study.toml").write_text(top + COMMON + text)
    return sg.run(folder / "study.toml", out=folder / out)


def rmse(finished, variant):
    return finished.scores["variants"][variant]["scores"]["rmse"]["value"]


def test_ablations_sweeps_and_learning_curves(tmp_path):
    finished = run(
        tmp_path,
        GUST
        + """
        [[experiments]]
        name = "blind"
        learner = { without = ["wind"] }
        [[experiments]]
        name = "forest"
        learner = { name = "forest", settings = { n_estimators = 10, max_features = 1.0 } }
        sweep = { max_depth = [1, 6], "split.folds" = [3] }
        [[experiments]]
        name = "curve"
        training_cases = [1, 500]
        """,
    )
    assert rmse(finished, "blind") == pytest.approx(np.sqrt(1 + 4 * 1.5**4), rel=0.1)
    assert rmse(finished, "forest max_depth=1") > 2 * rmse(finished, "forest max_depth=6")
    assert rmse(finished, "curve training_cases=1") > 1.1
    np.testing.assert_allclose(
        finished.predictions["curve training_cases=500"], finished.predictions["forecast"]
    )
    assert finished.scores["variants"]["forest split.folds=3"]["n"] == 1200


def test_separate_models_learn_what_one_line_cannot(tmp_path):
    table = station_table()
    table["gust"] += np.where(table.noise > 0, table.wind, 0)
    strata = 'strata = { high = { noise = "> 0" }, rest = {} }'
    finished = run(tmp_path, f'{GUST}[[experiments]]\nname = "apart"\n{strata}', table)
    assert rmse(finished, "apart") == pytest.approx(1, abs=0.07)
    assert finished.scores["scores"]["rmse"]["value"] > 2


def test_several_targets_get_subfolders_and_a_rerun_leaves_no_stale_results(tmp_path):
    strong = (
        '[[targets]]\ncolumn = "gust"\nname = "../strong"\nevent = ">= 12"\nlearner = { name = "logistic" }'
    )
    both = run(tmp_path, GUST + 'occurrence = "../strong"\n' + strong)
    assert sg.load_model(tmp_path / "run/gust/model.sgm").occurrence.kind == "event"
    assert both.targets["../strong"].folder.parent == tmp_path / "run"
    (tmp_path / "run/gust/notes.txt").write_text("mine")
    run(tmp_path, GUST)
    assert [path.name for path in (tmp_path / "run/gust").iterdir()] == ["notes.txt"]


def test_a_saved_model_is_scored_unchanged_on_times_that_it_has_not_seen(tmp_path):
    table = station_table()
    model = run(tmp_path, GUST, table[table.date < "2020-03-01"], out="first").model
    held = run(tmp_path, GUST, table, top='model = "first/model.sgm"').predictions
    assert held["time"].min() == pd.Timestamp("2020-03-03")
    np.testing.assert_allclose(held["forecast"], model.predict(table.loc[held["row"]])["forecast"])
    with pytest.raises(InputError, match="own target"):
        run(tmp_path, GUST + 'event = "> 9"', top='model = "first/model.sgm"')


def test_the_paper_switch_applies_its_changes(tmp_path):
    text = GUST + '[paper.split]\nmethod = "rows"\nfolds = 2'
    assert run(tmp_path, text).predictions["fold"].nunique() == 5
    assert run(tmp_path, text, top='method = "paper"').predictions["fold"].nunique() == 2


def test_baselines_by_choice_factor_and_bins(tmp_path):
    table = station_table()
    held = run(
        tmp_path,
        GUST
        + """
        [split]
        method = "date"
        test_from = 2020-04-01
        gap = "0 h"
        [[baselines]]
        name = "factor"
        column = ["noise", "wind"]
        fit = "factor"
        [[baselines]]
        name = "binned"
        climatology = [{ by = "wind", edges = [0, 6, 100] }]
        """,
    ).predictions
    before, after = table[table.date < "2020-04-01"], table.loc[held["row"]]
    factor = np.linalg.lstsq(before[["wind"]], before.gust)[0][0]
    np.testing.assert_allclose(held["factor"], factor * after.wind)
    means = before.groupby(before.wind >= 6).gust.mean()
    np.testing.assert_allclose(held["binned"], (after.wind >= 6).map(means), atol=0.02)


def test_each_member_of_a_baseline_takes_its_own_best_column(tmp_path):
    table = station_table()
    errors = {"low_a": 1, "high_a": 9, "low_a_late": -9, "high_a_late": -3}
    table = table.assign(
        **{f"raw_{name}": table.gust + table.wind * 0.3 + each for name, each in errors.items()}
    )
    table.loc[::2, ["raw_low_a_late", "raw_high_a_late"]] = np.nan
    baseline = '[[baselines]]\nname = "members"\ncolumn = "raw_*_{member}"\nfit = "none"'
    names = [f"raw_{name}" for name in errors]
    held = run(tmp_path, GUST + baseline, table, top=f"confirm = {names}").predictions
    expected = table[["raw_low_a", "raw_high_a_late"]].mean(axis=1)
    np.testing.assert_allclose(held["members"], expected[held["row"]], rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[experiments]]\nname = "a"\nsweep = { max_dept = [1] }', "max_dept"),
        ('[[experiments]]\nname = "a"\nlearner = { features = ["wnd"] }', "Did you mean 'wind'"),
        ('[[experiments]]\nname = "climatology"', "another `name`"),
        ('[[baselines]]\ncolumn = "gust"', "is the target"),
    ],
)
def test_bad_experiments_are_refused_before_any_fit(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, GUST + text)
    assert not (tmp_path / "run/cache/forecasts").exists()


@pytest.mark.parametrize(
    "change", ["unseen_sites = true", 'learner = { name = "forest" }', 'sweep = { "split.folds" = [3] }']
)
def test_choices_are_kept_only_with_the_same_folds_and_learner(tmp_path, change):
    with pytest.raises(InputError, match="keeps the main model's folds"):
        run(tmp_path, f'{GUST}[[experiments]]\nname = "other"\nkeep_choices = true\n{change}')
