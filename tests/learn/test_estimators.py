import inspect
import pickle
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from stormgrove.errors import InputError
from stormgrove.learn.estimators import ForestClassifier, ForestRegressor

X, AMOUNT = make_friedman1(1500, 7, noise=1, random_state=0)
EVENT = AMOUNT > 19
PAIRS = [(ForestClassifier, RandomForestClassifier, EVENT), (ForestRegressor, RandomForestRegressor, AMOUNT)]
AS_IN_SCIKIT_LEARN = {"check_sample_weight_equivalence_on_dense_data": "a bootstrap draws other rows"}


@parametrize_with_checks(
    [ForestClassifier(10), ForestRegressor(10)], expected_failed_checks=lambda _: AS_IN_SCIKIT_LEARN
)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("forest", [ForestClassifier, ForestRegressor])
def test_without_a_bootstrap_weights_are_repeated_rows(forest):
    weight = np.arange(len(X)) % 3
    rows, model = (
        np.repeat(np.arange(len(X)), weight),
        forest(1, bootstrap=False, max_depth=3, max_features=None),
    )
    coarse = X.round(2)
    weighted = model.fit(coarse, EVENT, weight).predict(coarse)
    np.testing.assert_allclose(weighted, model.fit(coarse[rows], EVENT[rows]).predict(coarse))


@pytest.mark.parametrize(("ours", "theirs", "y"), PAIRS)
def test_parameters_and_defaults_are_scikit_learns(ours, theirs, y):
    names = [name for name in inspect.signature(theirs).parameters if name != "categorical_features"]
    assert list(inspect.signature(ours).parameters) == names
    assert ours().get_params() == {name: theirs().get_params()[name] for name in names}


@pytest.mark.parametrize(("ours", "theirs", "y"), PAIRS)
def test_importances_and_out_of_bag_scores_are_near_scikit_learns(ours, theirs, y):
    first, second = (
        kind(60, oob_score=True, min_samples_leaf=3, random_state=0).fit(X, y) for kind in (ours, theirs)
    )
    np.testing.assert_allclose(first.feature_importances_, second.feature_importances_, atol=0.025)
    assert first.oob_score_ == pytest.approx(second.oob_score_, abs=0.015)


def test_skill_on_the_real_road_table_is_scikit_learns():
    road = pd.read_parquet(files("stormgrove.demos") / "road_surface.parquet")[::5]
    features, frozen = road.drop(columns=["date", "obs_rt", "cat_rt"]), road.cat_rt.to_numpy()
    scores = []
    for kind in ForestClassifier, RandomForestClassifier:
        model = kind(60, min_samples_leaf=20, random_state=0).fit(features[:12_000], frozen[:12_000])
        scores.append(np.mean((model.predict_proba(features[12_000:])[:, 1] - frozen[12_000:]) ** 2))
    assert scores[0] == pytest.approx(scores[1], rel=0.02)


def test_named_classes_and_columns_survive_pickling():
    iris = load_iris(as_frame=True)
    names = iris.target_names[iris.target]
    model = pickle.loads(pickle.dumps(ForestClassifier(oob_score=True, random_state=0).fit(iris.data, names)))
    assert list(model.predict(iris.data)) == list(names)
    assert model.oob_score_ > 0.92
    np.testing.assert_allclose(model.predict_proba(iris.data).sum(axis=1), 1)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(iris.data.iloc[:, ::-1])


def test_one_class_is_certain():
    model = ForestClassifier(3).fit(X, ["dry"] * len(X))
    assert (model.predict_proba(X[:1]).tolist(), model.predict(X[:1]).tolist()) == ([[1.0]], ["dry"])


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {False: 1, True: 9}])
@pytest.mark.parametrize("bootstrap", [True, False])
def test_class_weights_even_out_a_rare_event(class_weight, bootstrap):
    model = ForestClassifier(class_weight=class_weight, bootstrap=bootstrap, random_state=0)
    model.fit(np.zeros((1000, 1)), np.arange(1000) < 100)
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.5, abs=0.01)


def test_threads_and_warm_starts_do_not_change_the_forest():
    whole = ForestRegressor(12, random_state=3, n_jobs=1, oob_score=False).fit(X, AMOUNT)
    staged = ForestRegressor(5, random_state=3, n_jobs=3, warm_start=True).fit(X, AMOUNT)
    np.testing.assert_allclose(staged.set_params(n_estimators=12).fit(X, AMOUNT).predict(X), whole.predict(X))


def test_rows_that_every_tree_drew_are_left_out_of_the_score():
    with pytest.warns(UserWarning, match="leaves them out"):
        model = ForestRegressor(2, oob_score=True, random_state=0).fit(X, AMOUNT + 1000)
    assert np.isnan(model.oob_prediction_).mean() == pytest.approx((1 - 1 / np.e) ** 2, abs=0.04)
    assert model.oob_score_ > 0.4


@pytest.mark.parametrize(
    "given",
    [
        {"criterion": "squared_error"},
        {"n_jobs": 0},
        {"class_weight": "even"},
        {"oob_score": True, "bootstrap": False},
        {"monotonic_cst": [1] * 7},
    ],
    ids=str,
)
def test_bad_parameters_are_named(given):
    with pytest.raises(InputError, match=next(iter(given))):
        ForestClassifier(**given).fit(X, EVENT)
