"""Growth, against scikit-learn wherever bins lose nothing and ties are unlikely."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from stormgrove.errors import InputError
from stormgrove.tasks import limit_threads
from stormgrove.trees import LEAF, NODE_TYPES, ForestSettings, bin_features, find_leaves, grow_forest, predict
from stormgrove.trees.bagging import alias_table


def coarse_table(rows=1500, features=5, missing=0.0, seed=0):
    """Features with fewer values than there are bins, and an amount that depends on them."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 250, (rows, features)).astype(np.float32)
    y = X[:, 0] * X[:, -1] / 1e4 + np.sin(X[:, features // 2] / 30) + rng.normal(size=rows)
    X[rng.random(X.shape) < missing * (1 + (y[:, None] > 2))] = np.nan
    return X, y


def one_tree(X, y, weight=None, **settings):
    settings = ForestSettings(n_estimators=1, bootstrap=False, max_features=None, **settings)
    return grow_forest(bin_features(X), y, settings, weight=weight)


def assert_same(first, second):
    for name in NODE_TYPES:
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name), name)


@pytest.mark.parametrize("criterion", ["squared_error", "gini", "entropy"])
@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 10},
        {"min_samples_split": 0.04, "min_samples_leaf": 0.01},
        {"min_weight_fraction_leaf": 0.02},
        {"max_leaf_nodes": 17},
        {"min_impurity_decrease": 0.003, "min_samples_leaf": 10},
        {"ccp_alpha": 0.003, "min_samples_leaf": 10},
    ],
    ids=str,
)
def test_a_weighted_tree_is_the_one_that_scikit_learn_grows(criterion, missing, limits):
    X, y = coarse_table(missing=missing)
    weight = np.random.default_rng(1).uniform(0.2, 3, len(y))
    if criterion == "squared_error":
        theirs = DecisionTreeRegressor(random_state=0, **limits).fit(X, y, weight)
    else:
        y = y > 1.5
        theirs = DecisionTreeClassifier(criterion=criterion, random_state=0, **limits).fit(X, y, weight)
    ours = one_tree(X, y, weight, criterion=criterion, **limits)
    ours.check()
    np.testing.assert_allclose(predict(ours, X), theirs.tree_.value[theirs.apply(X), 0, -1], atol=1e-6)
    leaves, impurity = (
        theirs.tree_.children_left < 0,
        theirs.tree_.impurity * theirs.tree_.weighted_n_node_samples,
    )
    assert ours.gain.sum() == pytest.approx(impurity[0] - impurity[leaves].sum(), rel=1e-4)


@pytest.mark.parametrize("features", [1, 2, 3, 4, 6, 7, 40, 520])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_an_unweighted_tree_of_any_width_is_too_even_on_new_rows(features, missing):
    X, y = coarse_table(3000 if features < 10 else 500, features, missing)
    new = coarse_table(500, features, 0.1, seed=1)[0] + np.float32(0.25)
    theirs = DecisionTreeRegressor(min_samples_leaf=20, random_state=0).fit(X, y)
    ours = one_tree(X, y, criterion="squared_error", min_samples_leaf=20)
    np.testing.assert_allclose(predict(ours, X), theirs.predict(X), atol=1e-9)
    np.testing.assert_allclose(predict(ours, new), theirs.predict(new), atol=1e-9)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1e-12), (1e9, 1), (0, 1e15)])
def test_the_scale_of_amounts_does_not_change_the_tree(offset, scale):
    X, y = coarse_table()
    plain, moved = (
        one_tree(X, each, criterion="squared_error", min_samples_leaf=9) for each in (y, offset + y * scale)
    )
    np.testing.assert_array_equal(find_leaves(plain, X), find_leaves(moved, X))


def test_a_wild_amount_does_not_blur_the_others():
    X, y = coarse_table()
    y[7] = 1e12
    np.testing.assert_allclose(predict(one_tree(X, y, criterion="squared_error"), X), y)


def test_nodes_of_one_amount_are_not_split():
    X = coarse_table()[0]
    tree = one_tree(X, np.where(X[:, 1] > 99, 0.1, 0.7), criterion="squared_error")
    assert (list(tree.feature), tree.threshold[0]) == ([1, LEAF, LEAF], 99.5)


def test_a_split_that_gains_nothing_yet_is_still_made():
    X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    np.testing.assert_array_equal(predict(one_tree(X, y, criterion="entropy"), X), y)


def test_being_missing_can_be_the_signal():
    tree = one_tree(np.array([[1], [2], [np.nan], [np.nan]]), [0, 0, 1, 1])
    assert list(predict(tree, [[np.nan], [1e30], [np.inf], [-np.inf]])) == [1, 0, 0, 0]


def test_features_are_drawn_until_one_varies():
    X = np.zeros((200, 30), np.float32)
    X[:, 3], X[:, 17] = np.nan, np.arange(200)
    forest = grow_forest(bin_features(X), X[:, 17] > 99, ForestSettings(n_estimators=20, max_features=1))
    assert set(forest.feature[forest.starts[:-1]]) == {17}


def test_copies_of_a_feature_are_used_alike():
    X, y = coarse_table(features=1)
    settings = ForestSettings(n_estimators=10, criterion="squared_error", max_features=None)
    forest = grow_forest(bin_features(X[:, [0, 0, 0]]), y, settings)
    np.testing.assert_allclose(
        np.bincount(forest.feature[forest.feature >= 0]) / (forest.feature >= 0).sum(), 1 / 3, atol=0.03
    )


@pytest.mark.parametrize("criterion", ["squared_error", "entropy"])
@pytest.mark.parametrize("max_features", [2, None])
def test_the_seed_alone_decides_the_forest(criterion, max_features):
    X, y = coarse_table(missing=0.05)
    settings = ForestSettings(n_estimators=40, criterion=criterion, max_features=max_features, max_depth=9)
    forests = []
    for threads, seed in (1, 5), (3, 5), (1, 6):
        with limit_threads(threads):
            forests.append(grow_forest(bin_features(X), y > 1, settings, seed=seed))
    assert_same(forests[0], forests[1])
    assert (predict(forests[0], X) != predict(forests[2], X)).any()


@pytest.mark.parametrize("bootstrap", [True, False])
def test_subsets_give_the_forest_of_a_copy_and_read_no_other_target(bootstrap):
    X, y = coarse_table(features=8)
    rows, columns, weight = np.arange(len(y)) % 3 > 0, [6, 0, 7], np.linspace(1, 2, len(y))
    y[~rows] = weight[~rows] = np.nan
    settings = ForestSettings(
        n_estimators=5, criterion="squared_error", bootstrap=bootstrap, min_samples_leaf=5
    )
    shared = grow_forest(bin_features(X, rows), y, settings, rows=rows, columns=columns, weight=weight)
    assert_same(
        shared, grow_forest(bin_features(X[rows][:, columns]), y[rows], settings, weight=weight[rows])
    )


@pytest.mark.parametrize(("max_samples", "drawn"), [(None, 1500), (0.18, 270), (40, 40), (2.0, 3000)])
def test_the_bootstrap_has_the_size_asked_for(max_samples, drawn):
    X, y = coarse_table()
    forest = grow_forest(bin_features(X), y > 1, ForestSettings(n_estimators=3, max_samples=max_samples))
    assert list(forest.cover[forest.starts[:-1]]) == [drawn] * 3


def test_weights_are_chances_of_being_drawn():
    y = np.arange(1000) % 10 == 0
    forest = grow_forest(bin_features(np.zeros((1000, 1))), y, ForestSettings(), weight=np.where(y, 9.0, 1.0))
    assert predict(forest, [[0]])[0] == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize("seed", range(5))
def test_the_alias_table_gives_each_row_its_share(seed):
    rng = np.random.default_rng(seed)
    weight = rng.lognormal(0, 2, 200) * (rng.random(200) < 0.7)
    keep, alias = alias_table(weight)
    stands = np.minimum(keep, 1)
    np.testing.assert_allclose(
        (stands + np.bincount(alias, 1 - stands, 200)) / 200, weight / weight.sum(), atol=1e-12
    )


def test_each_node_holds_the_mean_of_its_leaves_and_leaves_hold_enough_rows():
    X, y = coarse_table(missing=0.1)
    forest = grow_forest(bin_features(X), y > 1, ForestSettings(n_estimators=8, min_samples_leaf=7))
    branch = forest.feature != LEAF
    left, mass = forest.left[branch], forest.cover * forest.value
    np.testing.assert_allclose(mass[branch], mass[left] + mass[left + 1])
    assert np.bincount(find_leaves(forest, X).ravel())[~branch].min() >= 7


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"y": [0, 1, 2]}, "Row 2 has the target 2.0, which must be 0 or 1"),
        ({"y": [0, np.nan, 1]}, "Row 1 has the target nan"),
        ({"y": [0, 1]}, "one for each of the 3 rows"),
        ({"rows": [0, 3]}, "indices from 0 to 2"),
        ({"rows": []}, "No rows are chosen"),
        ({"columns": [-1]}, "indices from 0 to 2"),
        ({"weight": [1, -1, 1]}, "not negative"),
        ({"weight": [0, 0, 0]}, "not all zero"),
    ],
)
def test_bad_input_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        grow_forest(bin_features(np.eye(3)), settings=ForestSettings(), **{"y": [0, 1, 1]} | given)


@pytest.mark.parametrize(
    "given",
    [
        {"n_estimators": 0},
        {"criterion": "poisson"},
        {"max_depth": 2.5},
        {"min_samples_leaf": 0},
        {"max_features": "auto"},
        {"max_features": 1.5},
        {"ccp_alpha": float("nan")},
        {"max_samples": 0.5, "bootstrap": False},
    ],
    ids=str,
)
def test_bad_settings_are_named(given):
    with pytest.raises(InputError, match=next(iter(given))):
        replace(ForestSettings(), **given)
