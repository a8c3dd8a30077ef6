from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
from sklearn import inspection, metrics
from sklearn.ensemble import RandomForestClassifier

from stormgrove.errors import InputError
from stormgrove.explanation import (
    accumulated_local_effects,
    explainable,
    gain_importance,
    partial_dependence,
    permutation_importance,
)
from stormgrove.explanation.importance import _shuffles
from stormgrove.learn import Component
from stormgrove.learn.model import Fallback
from tests.builders.explained import calibrated_blend, forest, linear, model_of, simulated, small_trees

X, AMOUNT, EVENT = simulated(300, seed=1)
NAMES = [f"x{at}" for at in range(5)]


@pytest.mark.parametrize(
    ("kind", "score"),
    [
        ("event", "roc_auc"),
        ("event", "neg_brier_score"),
        ("amount", "neg_mean_squared_error"),
        ("amount", "r2"),
    ],
)
def test_single_pass_equals_scikit_learn_repeat_for_repeat(kind, score):
    # Pure leaves give many tied forecasts, which the ROC area must keep tied.
    model, y = forest(kind, max_depth=None, n_estimators=7), EVENT if kind == "event" else AMOUNT
    expected = inspection.permutation_importance(model, X, y, scoring=score, n_repeats=3, random_state=4)
    found = permutation_importance(model, X, y, score, repeats=3, seed=4).set_index("feature").loc[NAMES]
    assert found.filter(like="repeat_").to_numpy() == pytest.approx(expected.importances, abs=1e-10)
    assert found["spread"].to_numpy() == pytest.approx(expected.importances_std, abs=1e-10)


def brier_with(model, rows, columns):
    (order,) = _shuffles(len(rows), 1, 0)
    shuffled = rows.copy()
    shuffled[:, columns] = rows[order][:, columns]
    return np.mean((model.issue(shuffled) - EVENT) ** 2)


def test_multipass_equals_a_plain_loop():
    plainer = Fallback((Component(linear([1, 0, 0, 0, 0]), "logistic"),), gate=4)
    model, rows = replace(calibrated_blend(), fallback=plainer), simulated(300, seed=1, missing=0.1)[0]
    chosen, scores = [], []
    for _ in range(5):
        tried = {at: brier_with(model, rows, [*chosen, at]) for at in range(5) if at not in chosen}
        chosen.append(max(tried, key=tried.get))
        scores.append(tried[chosen[-1]])
    found = permutation_importance(model, rows, EVENT, "brier", passes=9, repeats=1)
    assert found["feature"].tolist() == ["abcde"[at] for at in chosen]
    assert found["score"].tolist() == pytest.approx(scores)
    assert found["importance"][0] == pytest.approx(scores[-1] - brier_with(model, rows, []))


@pytest.mark.parametrize("most", [1, 10**6])
def test_groups_may_overlap(monkeypatch, most):
    monkeypatch.setattr(import_module("stormgrove.explanation.importance"), "MOST_FORECASTS", most)
    model, groups = calibrated_blend(), {"ab": ["a", "b"], "bc": ["b", "c"], "d": ["d"]}
    found = permutation_importance(model, X, EVENT, "brier", repeats=1, by=groups).set_index("feature")[
        "score"
    ]
    expected = [brier_with(model, X, columns) for columns in ([0, 1], [1, 2], [3])]
    assert found[list(groups)].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    "score", [metrics.brier_score_loss, lambda forecast, y: -np.mean((forecast - y) ** 2)]
)
def test_more_is_more_important_whichever_way_a_score_runs(score):
    expected = permutation_importance(forest(), X, EVENT, "brier")
    found = permutation_importance(forest(), X, EVENT, score)
    assert found["feature"][0] == "x0"
    assert found["importance"].tolist() == pytest.approx(expected["importance"].tolist())


def test_text_classes_and_missing_outcomes():
    labels = np.array(["dry", "frozen"], object)[EVENT]
    model = RandomForestClassifier(3, random_state=0).fit(X, labels)
    expected = permutation_importance(model, X[5:], EVENT[5:])
    labels[:5] = None
    assert permutation_importance(model, X, labels).equals(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": EVENT[:9]}, "300 rows"),
        ({"y": EVENT * 0}, "undefined"),
        ({"y": AMOUNT}, "neither yes nor no"),
        ({"y": EVENT * np.nan}, "at least two rows"),
        ({"score": "acu"}, "not a score"),
        ({"score": "frequency_bias"}, "neither better"),
        ({"passes": 0}, "at least 1"),
        ({"by": {"g": ["x9"]}}, "no feature 'x9'"),
        ({"by": {}}, "no groups"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        permutation_importance(forest(), X, **{"y": EVENT} | options)


def test_gain_equals_the_libraries_own():
    from xgboost import XGBRegressor

    found = gain_importance(forest()).set_index("feature")["importance"][NAMES]
    assert found.to_numpy() == pytest.approx(forest().feature_importances_, abs=1e-6)
    for kind, per_split in (("total_gain", False), ("gain", True)):
        model = XGBRegressor(n_estimators=5, n_jobs=1, importance_type=kind).fit(X, AMOUNT)
        found = gain_importance(model, per_split=per_split).set_index("feature")["importance"][NAMES]
        assert found.to_numpy() == pytest.approx(model.feature_importances_, abs=1e-6)


def test_partial_dependence_equals_scikit_learn():
    curve = partial_dependence(forest(), X, points=7).query("feature == 'x1'")
    expected = inspection.partial_dependence(forest(), X, [1], custom_values={1: curve["value"].to_numpy()})
    assert curve["effect"].to_numpy() == pytest.approx(expected["average"][0])


@pytest.mark.parametrize("seed", range(3))
def test_partial_dependence_is_the_mean_forecast_with_the_value_put_in(seed):
    random = np.random.default_rng(seed)
    rows = np.where(random.random(X.shape) < 0.2, np.nan, X.round(seed)).astype(np.float32)
    plain, blend = explainable(forest()), explainable(calibrated_blend())
    for model in (plain, blend, replace(blend, fallback=plain, gate=1)):
        for name, value, effect in partial_dependence(model, rows, points=9).itertuples(index=False):
            changed = rows.copy()
            changed[:, [each.name for each in model.features].index(name)] = value
            assert effect == pytest.approx(model.issue(changed).mean(), abs=1e-9)


def test_local_effects_by_hand():
    # The forecast is 8 where a > 1.5 and b > 0.5. Of the two rows at a = 2, one has b = 1: a step of 4.
    model = model_of(small_trees((0, 1.5, (0, 1), (1, 0.5, (0, 1), (8, 1)))), kind="amount")
    rows = [[0, 1], [1, 1], [2, 0], [2, 1], [np.nan, 1]]
    curve = accumulated_local_effects(model, rows, ["a"])
    assert curve[["value", "effect"]].to_numpy().tolist() == [[0, -2], [1, -2], [2, 2]]


def test_local_effects_of_a_line_and_of_features_without_spread():
    rows = X.copy()
    rows[:, 3], rows[:, 4] = 1, np.nan
    curves = accumulated_local_effects(model_of(Component(linear([3, 0, 0, 1, 1])), kind="amount"), rows)
    line = curves.query("feature == 'a'")
    assert line["effect"].to_numpy() == pytest.approx(3 * (line["value"] - rows[:, 0].mean()), abs=1e-5)
    assert set(curves["feature"]) == {"a", "b", "c"}


def test_a_mostly_zero_feature_gets_points_where_it_is_not():
    rows = X.copy()
    rows[:, 0] = np.maximum(rows[:, 0] - 1.2, 0)
    values = partial_dependence(forest(), rows, ["x0"], points=10)["value"]
    assert (values.min(), values.max()) == (0, rows[:, 0].max()) and len(values) == 10
