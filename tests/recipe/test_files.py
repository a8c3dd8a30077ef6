import pytest

from stormgrove.errors import InputError
from stormgrove.recipe.files import load_recipe, recipe_text
from stormgrove.recipe.learning import Learner
from stormgrove.recipe.recipe import changed, merged
from stormgrove.study.target_plan import target_settings
from stormgrove.study.templates import shipped_recipes

SMALLEST = 'table = { path = "a.csv" }\ntargets = [{ column = "y" }]\n'
TUNED = "learner.name = 'forest'\nlearner.tuning.space."


@pytest.mark.parametrize("name", shipped_recipes())
def test_shipped_recipes_load_by_either_method_and_round_trip(name, tmp_path):
    recipe = load_recipe(shipped_recipes()[name])
    (tmp_path / "again.toml").write_text(recipe_text(recipe), encoding="utf-8")
    assert load_recipe(tmp_path / "again.toml").model_dump() == recipe.model_dump()
    for settings in (recipe, changed(recipe, recipe.paper)):
        assert all(target_settings(settings, target)[0] for target in settings.targets)


def test_a_recipe_saved_by_notepad_reads_the_same(tmp_path):
    (tmp_path / "a.toml").write_bytes(b"\xef\xbb\xbf" + SMALLEST.replace("\n", "\r\n").encode())
    assert load_recipe(tmp_path / "a.toml").targets[0].column == "y"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SMALLEST + "[split]\nfold = 3", "split: unknown setting 'fold'. Did you mean 'folds'"),
        (SMALLEST + "[split]\nfolds = 1", "split.folds = 1"),
        (SMALLEST + "[split]\ngap = 72", "'72 h'"),
        (SMALLEST + "[paper.learner]\nname = 'tree'", r"under \[paper\]: learner.name = 'tree'"),
        (SMALLEST + "[split]\ngap = '9999999 weeks'", "century"),
        (SMALLEST + "[split]\nmethod = 'date'\ntest_from = 20180101", "2024-01-31"),
        (SMALLEST + "[split]\nmethod = 'blocks'\nby = 'year'", "`by` has no effect"),
        (SMALLEST + "[split]\nmethod = 'sites'\nbuffer_km = 100", "`buffer_km` has no effect"),
        (SMALLEST + "[split]\npast_only = true", "`past_only` has no effect"),
        (SMALLEST + "[[baselines]]\ncolumn = 'a'\nevent = '> 1'\nfit = 'log'", "remove `event`"),
        (SMALLEST + "[verification]\ncurves_by = { by = 'a', edges = [0, 1], width = 2 }", "only one"),
        (SMALLEST + "learner = { name = 'glm-log', settings.penalty = 1e308 }", "penalty = 1e"),
        (SMALLEST + TUNED + "max_depth = { low = 1.0, high = 9.0 }", "max_depth = 8.99"),
        (SMALLEST + TUNED + "max_features = { low = 0.5, high = 3 }", "max_features = 2.99"),
        (SMALLEST + "data = '~no such user'", "recipe's paths"),
        (SMALLEST + "format = 2", "Upgrade Stormgrove"),
        (SMALLEST + "method = 'paper'", r"needs a \[paper\]"),
        ('table = { path = "a.csv" }\n[targets]\ncolumn = "y"', r"\[\[targets\]\]"),
        ('table = { path = "a.csv" }', "`targets` is missing"),
        ('data = "C:\\Users"', "single quotes"),
        ("a = " + "[" * 5000 + "]" * 5000, "deep"),
        ("#" * 1_000_001, "too large"),
    ],
    ids=lambda value: value[-30:],
)
def test_faults_are_named(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_recipe(tmp_path / "a.toml")


def test_changes_merge_by_key_and_name_and_false_removes_a_table():
    base = {"a": {"b": 1, "c": {"d": 2}}, "list": [{"name": "x", "n": 1}, {"name": "y"}], "on": True}
    changes = {"a": {"c": False}, "list": [{"name": "x", "n": 2}], "on": False}
    assert merged(base, changes) == {
        "a": {"b": 1},
        "list": [{"name": "x", "n": 2}, {"name": "y"}],
        "on": False,
    }


def test_another_learner_keeps_the_features_and_not_the_settings():
    forest = Learner(name="forest", settings={"max_depth": 3}, features=["a"], tuning={"trials": 2})
    assert changed(forest, {"name": "logistic", "tuning": False}) == Learner(name="logistic", features=["a"])
    assert changed(forest, {"tuning": False}).options.max_depth == 3
