from dataclasses import replace
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

from stormgrove.errors import InputError
from stormgrove.explanation import contributions, mean_contributions, reasons, stream_contributions
from stormgrove.explanation.sharing import share_through
from stormgrove.learn import Calibrator, Component
from stormgrove.learn.model import Fallback
from stormgrove.tables import Feature
from tests.builders.explained import calibrated_blend, forest, linear, model_of, simulated, small_trees

METHODS = ("path", "shap", "joint")
X, AMOUNT, EVENT = simulated()
NEW = simulated(60, seed=1)[0]


def library_model(name):
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier, XGBRegressor

    from stormgrove.learn.estimators import ForestClassifier

    few = {"n_estimators": 8, "random_state": 0}
    if name == "xgboost-log":
        return XGBRegressor(objective="reg:gamma", n_jobs=1, **few).fit(X, np.exp(AMOUNT / 4))
    return {
        "forest": ensemble.RandomForestClassifier(max_depth=7, **few),
        "boosting": ensemble.GradientBoostingClassifier(**few),
        "exponential": ensemble.GradientBoostingClassifier(loss="exponential", **few),
        "histogram": ensemble.HistGradientBoostingClassifier(max_iter=5),
        "xgboost": XGBClassifier(n_jobs=1, **few),
        "lightgbm": LGBMClassifier(n_jobs=1, verbose=-1, **few),
        "ours": ForestClassifier(**few),
    }[name].fit(X, EVENT)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["forest", "boosting", "histogram", "xgboost", "xgboost-log", "lightgbm"])
def test_raw_values_equal_shap_and_issued_ones_sum_to_the_prediction(name):
    import shap

    model = library_model(name)
    explainer = shap.TreeExplainer(model)
    expected = explainer.shap_values(NEW)
    found = contributions(model, NEW, "shap", "raw")
    assert found.values == pytest.approx(expected[..., 1] if expected.ndim == 3 else expected, abs=2e-6)
    assert found.base == pytest.approx(np.ravel(explainer.expected_value)[-1], abs=2e-6)
    issued = model.predict_proba(NEW)[:, 1] if hasattr(model, "predict_proba") else model.predict(NEW)
    for method in METHODS:
        assert contributions(model, NEW, method).total == pytest.approx(
            issued, abs=1e-6 * float(issued.max())
        )


def test_path_values_equal_shaps_approximate_mode():
    import shap

    expected = shap.TreeExplainer(forest()).shap_values(NEW, approximate=True)[..., 1]
    assert contributions(forest(), NEW).values == pytest.approx(expected, abs=1e-12)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize("name", ["forest", "boosting", "exponential", "xgboost", "lightgbm", "ours"])
def test_calibrated_classifiers_sum_to_their_probability(name, method):
    rows, _, event = simulated(200, seed=2)
    model = CalibratedClassifierCV(FrozenEstimator(library_model(name)), method=method, cv=2).fit(rows, event)
    # XGBoost adds in single precision, and a steep isotonic step magnifies its rounding.
    tolerance = 1e-4 if name == "xgboost" else 1e-6
    assert contributions(model, NEW).total == pytest.approx(model.predict_proba(NEW)[:, 1], abs=tolerance)


def test_a_model_that_does_not_forecast_as_its_trees_do_is_refused():
    class Newer(ensemble.RandomForestClassifier):
        def predict_proba(self, X):
            return super().predict_proba(X[:, ::-1])

    rows, _, event = simulated(200, seed=2)
    with pytest.raises(InputError, match="Newer does not forecast as its stored trees do"):
        contributions(Newer(5, random_state=0).fit(rows, event), NEW)


def test_an_ensemble_of_calibrated_forests():
    model = CalibratedClassifierCV(
        ensemble.RandomForestClassifier(4, random_state=0), method="isotonic", cv=3
    )
    model.fit(X, EVENT)
    for method in METHODS:
        assert contributions(model, NEW, method).total == pytest.approx(model.predict_proba(NEW)[:, 1])


def test_joint_contributions_equal_a_plain_walk():
    model, found = forest(), contributions(forest(), NEW, "joint")
    expected = np.zeros(found.values.shape)
    for tree in (each.tree_ for each in model.estimators_):
        for at, row in enumerate(NEW):
            node, used = 0, set()
            while tree.children_left[node] >= 0:
                used.add(tree.feature[node])
                child = (
                    tree.children_left
                    if row[tree.feature[node]] <= tree.threshold[node]
                    else tree.children_right
                )[node]
                column = found.members.index(tuple(sorted(used)) if len(used) <= 2 else ())
                expected[at, column] += (tree.value[child, 0, 1] - tree.value[node, 0, 1]) / len(
                    model.estimators_
                )
                node = child
    assert found.values == pytest.approx(expected, abs=1e-12)
    assert found.names[-1] == "remainder"
    best = found.ranked_pairs().iloc[0]
    assert best["size"] == pytest.approx(max(np.abs(expected[:, 5:-1]).mean(axis=0)))
    assert best["pair"] == f"{best['first']} × {best['second']}"


def test_a_raw_forecast_of_30_per_cent_calibrated_to_18():
    trees = small_trees((0, 0.5, (0.1, 1), (0.3, 1)))
    model = model_of(trees, calibrator=Calibrator(knots=np.array([0, 1.0]), levels=np.array([0, 0.6])))
    row = np.ones((1, 2))
    assert contributions(model, row, scale="raw").total == pytest.approx([0.30])
    issued = contributions(model, row)
    assert (issued.base, *issued.values[0]) == pytest.approx((0.12, 0.06, 0))


def test_the_sharing_rule_by_hand():
    # For x², from 1: the raising team adds 4² − 1² going first and 3² − 0² going second, so 12.
    base, parts = share_through(np.square, 1.0, np.array([[2.0, 1.0, -1.0]]))
    assert (base, *parts[0]) == pytest.approx((1, 8, 4, -4))


@given(st.lists(st.floats(-2, 2), min_size=1, max_size=6), st.floats(0, 1))
def test_sharing_adds_up_keeps_signs_and_stays_bounded(parts, base):
    curve, parts = calibrated_blend().calibrator, np.array([parts])
    start, shared = share_through(curve, base, parts)
    assert start + shared.sum() == pytest.approx(curve(base + parts.sum(axis=1))[0], abs=1e-9)
    assert (shared * parts >= -1e-12).all() and np.abs(shared).max() <= 1 + 1e-12


@pytest.mark.parametrize("method", METHODS)
def test_blends_floors_and_fallbacks_sum_to_what_the_model_issues(method):
    rows = simulated(200, seed=3, missing=0.2)[0]
    blend = calibrated_blend()
    plainer = Fallback((Component(linear([1, 0, 0, 0, 0], 1.0), "logistic"),), gate=4)
    floored = model_of(Component(linear([2, -1, 1, 0, 0], 0.5)), kind="amount", floor=0.0)
    for model in (blend, replace(blend, fallback=plainer), floored):
        assert contributions(model, rows, method).total == pytest.approx(model.issue(rows), abs=1e-9)
    assert contributions(blend, rows, method, "raw").total == pytest.approx(blend.blend(rows))


def tagged():
    features = (
        Feature("uh_a", "m2/s2", field="uh", group="storm", member="a", lag=12, offset=(1, -1)),
        Feature("uh_b", "m2/s2", field="uh", group="storm", member="b"),
        Feature("temperature", "degC", group="environment"),
        Feature("surface", categories=("asphalt", "bridge")),
    )
    return model_of(Component(linear([1, 1, 2, 0.5], 10.0)), kind="amount", features=features)


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("field", {"uh": 2, "temperature": -7, "surface": 0.5}),
        ("group", {"storm": 2, "environment": -7, "no group": 0.5}),
        ("member", {"a": 3, "b": -1, "no member": -6.5}),
        ("lag", {"12 h earlier": 3, "current": -7.5}),
        ("offset", {"1 N 1 W": 3, "centre": -7.5}),
        ({"mine": ["uh_a", "surface"]}, {"mine": 3.5, "other": -8}),
    ],
)
def test_sums_by_tag(by, expected):
    assert contributions(tagged(), [[3, -1, -3.5, 1]], by=by).frame().iloc[0].to_dict() == expected


def test_groups_are_summed_before_signs_are_taken_and_split_by_outcome():
    rows = [[3, -1, 0, 0], [-4, 0, 0, 0], [1, 0, 0, 0]]
    means = (
        mean_contributions(tagged(), rows, ["yes", "no", None], by="field")
        .set_index(["name", "rows"])
        .loc["uh"]
    )
    expected = [[3, 1, -4 / 3, -1 / 3, 7 / 3], [1, 2, 0, 2, 2], [1, 0, -4, -4, 4]]
    found = means.loc[["all rows", "event", "no event"], ["count", "positive", "negative", "net", "size"]]
    assert found.to_numpy() == pytest.approx(np.array(expected))


def test_streaming_changes_nothing(monkeypatch):
    rows, _, event = simulated(9000)
    whole = contributions(forest(), rows).values, mean_contributions(forest(), rows, event)
    monkeypatch.setattr(import_module("stormgrove.explanation.parts"), "CHUNK_CELLS", 1)
    assert len(list(stream_contributions(forest(), rows))) == 3
    assert np.array_equal(contributions(forest(), rows).values, whole[0])
    pd.testing.assert_frame_equal(mean_contributions(forest(), rows, event), whole[1])


def test_reasons_are_in_physical_units_and_add_up():
    (found,) = reasons(tagged(), [[3, -1, -3.5, 1]], by="field")
    assert [(part.name, part.shown) for part in found.parts] == [
        ("temperature", "−3.5 °C"),
        ("uh", "mean 1 m2/s2"),
        ("surface", "bridge"),
    ]
    (short,) = reasons(tagged(), [[3, -1, -3.5, 1]], top=1)
    assert (short.base, short.parts[0].contribution, short.rest, short.forecast) == (10, -7, 2.5, 5.5)


def test_table_columns_are_matched_by_name():
    from lightgbm import LGBMRegressor

    frame = pd.DataFrame(X, columns=["road temp", *"bcde"])
    for model in (ensemble.RandomForestRegressor(3), LGBMRegressor(n_estimators=3, n_jobs=1, verbose=-1)):
        model.fit(frame, AMOUNT)
        jumbled = frame.iloc[:, ::-1].assign(note="text")
        assert contributions(model, jumbled).total == pytest.approx(model.predict(frame))
        with pytest.raises(InputError, match="'e'"):
            contributions(model, frame.drop(columns="e"))
    assert contributions(forest(), frame).names == tuple(frame.columns)


@pytest.mark.parametrize("method", METHODS)
def test_no_rows(method):
    assert contributions(calibrated_blend(), NEW[:0], method).total.shape == (0,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: contributions(forest(), NEW, "shapp"), "Did you mean 'shap'"),
        (lambda: contributions(forest(), NEW, scale="logit"), "not a scale"),
        (lambda: contributions(forest(), NEW[0]), "shape"),
        (lambda: contributions(forest(), [list("abcde")]), "numbers"),
        (lambda: contributions(forest(), pd.DataFrame([list("abcde")])), "numbers"),
        (lambda: contributions(forest(), NEW, by="feild"), "Did you mean 'field'"),
        (lambda: contributions(forest(), NEW, by={"a": ["x0"], "b": ["x0"]}), "count twice"),
        (lambda: contributions(forest(), NEW, "joint", by="field"), "single features"),
        (lambda: contributions(ensemble.RandomForestClassifier(), NEW), "not fitted"),
        (lambda: contributions(CalibratedClassifierCV(), NEW), "not fitted"),
        (
            lambda: contributions(ensemble.RandomForestClassifier(1).fit(X, np.arange(400) % 3), NEW),
            "3 classes",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
