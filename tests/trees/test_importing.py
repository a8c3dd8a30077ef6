"""Each imported model against its own library's prediction."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_limits

from stormgrove.errors import InputError
from stormgrove.learn.estimators import ForestClassifier, ForestRegressor
from stormgrove.trees import LEAF, import_trees, predict

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

RNG = np.random.default_rng(0)
COMPLETE = RNG.normal(size=(600, 4)).round(2).astype(np.float32)
AMOUNT = np.exp(COMPLETE[:, 0] / 2) + COMPLETE[:, 1] ** 2 + COMPLETE[:, 3] ** 2 + RNG.random(600)
X = np.where(RNG.random(COMPLETE.shape) < np.outer(AMOUNT > 2, [0.3, 0, 0.5, 0]), np.nan, COMPLETE)
INVERSE = {"identity": lambda raw: raw, "logistic": expit, "log": np.exp}
FEW = {"n_estimators": 6, "n_jobs": 1}
QUIET = {**FEW, "verbose": -1}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


def issued(model, rows):
    trees, link = import_trees(model)
    return INVERSE[link](predict(trees, rows))


def on_the_thresholds(trees, missing):
    """Rows whose values are the model's thresholds, or the float32 on either side."""
    rng = np.random.default_rng(1)
    cuts = trees.threshold[(trees.feature != LEAF) & (np.abs(trees.threshold) < 1e30)]
    cuts = np.append(cuts[np.abs(cuts) > 1e-30], np.float32(0))
    values = [cuts, np.nextafter(cuts[:-1], np.float32(9)), np.nextafter(cuts[:-1], np.float32(-9))]
    rows = rng.choice(np.concatenate(values), (2000, 4))
    return np.where(rng.random(rows.shape) < 0.1 * missing, np.nan, rows)


@pytest.mark.parametrize(
    "model",
    [
        ForestClassifier(6),
        ForestRegressor(6),
        tree.DecisionTreeClassifier(),
        tree.DecisionTreeRegressor(min_samples_split=9999),
        tree.ExtraTreeRegressor(),
        ensemble.RandomForestClassifier(6, class_weight="balanced"),
        ensemble.RandomForestRegressor(6),
        ensemble.ExtraTreesClassifier(6),
        ensemble.ExtraTreesRegressor(6),
        ensemble.GradientBoostingClassifier(n_estimators=6, subsample=0.5),
        ensemble.GradientBoostingClassifier(n_estimators=6, loss="exponential"),
        ensemble.GradientBoostingRegressor(n_estimators=6, loss="huber"),
        ensemble.GradientBoostingRegressor(n_estimators=6, init="zero"),
        ensemble.HistGradientBoostingClassifier(max_iter=6),
        ensemble.HistGradientBoostingRegressor(max_iter=6),
        ensemble.HistGradientBoostingRegressor(max_iter=6, loss="poisson"),
        xgboost.XGBClassifier(**FEW, scale_pos_weight=3),
        xgboost.XGBRFClassifier(**FEW),
        xgboost.XGBRegressor(**FEW, gamma=9, tree_method="exact"),
        xgboost.XGBRegressor(**FEW, grow_policy="lossguide", max_leaves=9),
        xgboost.XGBRegressor(**FEW, objective="reg:quantileerror", quantile_alpha=0.9),
        *(
            xgboost.XGBRegressor(**FEW, objective=name)
            for name in (
                "reg:gamma",
                "reg:tweedie",
                "count:poisson",
                "reg:absoluteerror",
                "reg:squaredlogerror",
            )
        ),
        xgboost.XGBRegressor(n_estimators=0, base_score=2),
        lightgbm.LGBMClassifier(**QUIET, sigmoid=0.7),
        lightgbm.LGBMClassifier(**QUIET, boosting_type="rf", subsample=0.6, subsample_freq=1),
        lightgbm.LGBMRegressor(**QUIET, boosting_type="dart"),
        lightgbm.LGBMRegressor(**QUIET, use_missing=False),
        lightgbm.LGBMRegressor(**QUIET, min_child_samples=999),
        *(lightgbm.LGBMRegressor(**QUIET, objective=name) for name in ("tweedie", "quantile", "huber")),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_imported_model_predicts_as_its_library_does(model):
    missing = not type(model).__name__.startswith("GradientBoosting")
    rows = X if missing else COMPLETE
    model.fit(rows, AMOUNT > 2 if is_classifier(model) else AMOUNT)
    rows = np.vstack([rows, on_the_thresholds(import_trees(model)[0], missing)])
    expected = model.predict_proba(rows)[:, 1] if is_classifier(model) else model.predict(rows)
    tolerance = 2e-6 if isinstance(model, xgboost.XGBModel) else 1e-12  # XGBoost adds in float32
    np.testing.assert_allclose(issued(model, rows), expected, rtol=tolerance, atol=tolerance)


def test_xgboost_stops_where_its_own_predict_does():
    model = xgboost.XGBRegressor(n_estimators=50, learning_rate=0.9, early_stopping_rounds=3, n_jobs=1)
    model.fit(X[:300], AMOUNT[:300], eval_set=[(X[300:], AMOUNT[300:])], verbose=False)
    booster = model.get_booster()
    assert import_trees(model)[0].n_trees == model.best_iteration + 1 < import_trees(booster)[0].n_trees
    np.testing.assert_allclose(issued(model, X), model.predict(X), atol=1e-5)
    np.testing.assert_allclose(issued(booster, X), booster.inplace_predict(X), atol=1e-5)


def test_lightgbm_stops_where_its_own_predict_does():
    train, test = lightgbm.Dataset(X[:300], AMOUNT[:300]), lightgbm.Dataset(X[300:], AMOUNT[300:])
    options, stop = (
        {"learning_rate": 0.9, "verbose": -1, "num_threads": 1},
        lightgbm.early_stopping(3, verbose=False),
    )
    booster = lightgbm.train(options, train, 99, [test], callbacks=[stop], keep_training_booster=True)
    assert import_trees(booster)[0].n_trees == booster.best_iteration < booster.num_trees()
    np.testing.assert_allclose(issued(booster, X), booster.predict(X))


@pytest.mark.parametrize("spelling", ["0.25", "2.5E-1", "[2.5E-1]"])
def test_each_spelling_of_the_base_score_gives_the_same_model(spelling, monkeypatch):
    booster = xgboost.XGBClassifier(**FEW, base_score=0.25).fit(X, AMOUNT > 2).get_booster()
    saved = json.loads(booster.save_config())
    saved["learner"]["learner_model_param"]["base_score"] = spelling
    monkeypatch.setattr(booster, "save_config", lambda: json.dumps(saved))
    assert import_trees(booster)[0].base == pytest.approx(np.log(1 / 3))


def test_branches_hold_what_scikit_learn_holds():
    model = tree.DecisionTreeRegressor(max_depth=5).fit(X, AMOUNT, sample_weight=AMOUNT)
    trees = import_trees(model)[0]
    np.testing.assert_allclose(np.sort(trees.value), np.sort(model.tree_.value.ravel()))
    gain = np.bincount(trees.feature + 1, trees.gain, 5)[1:]
    np.testing.assert_allclose(gain / gain.sum(), model.feature_importances_, atol=1e-6)


CATEGORIES = pd.DataFrame({"kind": pd.Categorical(np.digitize(AMOUNT, [1, 2, 3, 4]))})
THREE = np.digitize(AMOUNT, [2, 3])


@pytest.mark.parametrize(
    ("model", "rows", "y", "message"),
    [
        (ForestClassifier(2), X, THREE, "each of 3 classes"),
        (ensemble.RandomForestClassifier(2), X, THREE, "3 classes"),
        (ensemble.RandomForestRegressor(2), X, COMPLETE, "more than one target"),
        (
            ensemble.GradientBoostingRegressor(n_estimators=2, init=LinearRegression()),
            COMPLETE,
            AMOUNT,
            "LinearRegression",
        ),
        (ensemble.HistGradientBoostingRegressor(max_iter=2), CATEGORIES, AMOUNT, "categorical"),
        (LinearRegression(), COMPLETE, AMOUNT, "LinearRegression cannot be imported"),
        (xgboost.XGBClassifier(**FEW), X, THREE, "more than two classes"),
        (xgboost.XGBRegressor(**FEW, booster="gblinear"), X, AMOUNT, "gblinear"),
        (xgboost.XGBRegressor(**FEW, booster="dart", rate_drop=0.5), X, AMOUNT, "dart"),
        (xgboost.XGBRegressor(**FEW, missing=-999), COMPLETE, AMOUNT, "missing = -999"),
        (xgboost.XGBClassifier(**FEW, objective="binary:hinge"), X, AMOUNT > 2, "binary:hinge"),
        (xgboost.XGBRegressor(**FEW, enable_categorical=True), CATEGORIES, AMOUNT, "categorical"),
        (lightgbm.LGBMClassifier(**QUIET), X, THREE, "more than two classes"),
        (lightgbm.LGBMRegressor(**QUIET), CATEGORIES, AMOUNT, "categorical"),
        (lightgbm.LGBMRegressor(**QUIET, linear_tree=True), X, AMOUNT, "linear_tree"),
        (lightgbm.LGBMRegressor(**QUIET, zero_as_missing=True), X, AMOUNT, "zero_as_missing"),
        (lightgbm.LGBMRegressor(**QUIET, reg_sqrt=True), X, AMOUNT, "sqrt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_imported_exactly_is_refused_by_name(model, rows, y, message):
    with pytest.raises(InputError, match=message):
        import_trees(model.fit(rows, y))


@pytest.mark.parametrize(
    "model",
    [ForestRegressor(), ensemble.RandomForestRegressor(), xgboost.XGBRegressor(), lightgbm.LGBMRegressor()],
)
def test_an_unfitted_model_is_refused(model):
    with pytest.raises(InputError, match="not fitted"):
        import_trees(model)


def test_what_is_no_model_is_refused():
    with pytest.raises(InputError, match="A str is not a tree model"):
        import_trees("model.json")


def test_a_booster_that_was_read_from_a_file_keeps_its_base_and_link(tmp_path):
    xgboost.XGBRegressor(**FEW, objective="count:poisson").fit(X, np.abs(AMOUNT)).save_model(
        tmp_path / "m.json"
    )
    booster = xgboost.Booster(model_file=tmp_path / "m.json")
    trees, link = import_trees(booster)
    assert link == "log"
    assert np.exp(predict(trees, X)) == pytest.approx(booster.inplace_predict(X), rel=1e-5)
