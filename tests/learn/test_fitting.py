from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from sklearn.isotonic import IsotonicRegression

from stormgrove import learn
from stormgrove.errors import InputError
from stormgrove.learn.calibration import fit_calibrator, prior_correction
from stormgrove.recipe.learner_options import PRESETS
from stormgrove.recipe.learning import Learner, Split
from stormgrove.tables import Feature
from stormgrove.tasks import limit_threads
from tests.builders.learning import AMOUNT, EVENT, as_data, fit, panel

FRAME = panel(300)
NUMBERS = ["wind", "noise"]
FEW = {"n_estimators": 15}
QUICK = {"n_estimators": 15, "learning_rate": 0.3, "max_depth": 3}


def test_linear_learners_agree_with_scikit_learn():
    from sklearn.linear_model import LinearRegression, LogisticRegression, TweedieRegressor

    X, happened = FRAME[NUMBERS], FRAME.y >= 13
    expected = {
        "logistic": LogisticRegression(C=1e6, tol=1e-9).fit(X, happened).predict_proba(X)[:, 1],
        "glm-identity": LinearRegression()
        .fit(X, FRAME.y)
        .predict(X)
        .clip(min=0 if FRAME.y.min() >= 0 else None),
        "glm-log": TweedieRegressor(power=0, link="log", alpha=0, tol=1e-9).fit(X, FRAME.y).predict(X),
    }
    for name, values in expected.items():
        model = fit(FRAME, EVENT if name == "logistic" else AMOUNT, name=name, features=NUMBERS)
        np.testing.assert_allclose(model.predict(FRAME).forecast, values, atol=1e-3)


def test_xgboost_agrees_with_the_library():
    from xgboost import XGBClassifier

    X = FRAME[NUMBERS].astype("float32")
    expected = XGBClassifier(**QUICK, n_jobs=1).fit(X, FRAME.y >= 13).predict_proba(X)[:, 1]
    model = fit(FRAME, EVENT, name="xgboost", settings=QUICK, features=NUMBERS)
    np.testing.assert_allclose(model.predict(FRAME).forecast, expected, atol=1e-5)


def test_a_linear_model_gives_text_and_missing_values_terms_of_their_own():
    frame = pd.DataFrame({"x": [1, 2, 3, np.nan] * 6, "cover": np.repeat(["a", "b", "c"], 8)})
    frame["y"] = frame.x.fillna(10) + frame.cover.map({"a": 0, "b": 7, "c": 1})
    model = fit(frame, name="glm-identity")
    np.testing.assert_allclose(model.predict(frame).forecast, frame.y, atol=0.01)
    with pytest.warns(UserWarning, match="never saw"):
        assert np.isfinite(model.predict(frame[:3].assign(cover="new")).forecast).all()


def test_a_tenth_of_negatives_kept_turns_a_half_into_0_091():
    assert prior_correction(0.1)(np.array([0.5])) == pytest.approx(1 / 11)


@pytest.mark.parametrize("name", ["logistic", "xgboost", "forest"])
@pytest.mark.parametrize(
    "tilt", [{"class_weight": "balanced"}, {"keep_negatives": 0.2}, {"event_share": 0.5, "class_weight": 2}]
)
def test_weights_and_undersampling_are_undone(name, tilt):
    settings = {"logistic": {}, "xgboost": QUICK, "forest": FEW}[name]
    model = fit(FRAME, EVENT, name=name, settings=settings, calibration="none", features=["wind"], **tilt)
    rate = (FRAME.y >= 13).mean()
    assert model.blend(model.matrix(FRAME)).mean() > rate + 0.05
    assert model.predict(FRAME).forecast.mean() == pytest.approx(rate, abs=0.025)


def test_training_near_the_threshold_is_calibrated_on_all_rows():
    model = fit(FRAME, EVENT, name="forest", settings=FEW, train_where={"y": [">= 11", "<= 15"]})
    assert model.predict(FRAME).forecast.mean() == pytest.approx((FRAME.y >= 13).mean(), abs=0.02)


def test_isotonic_calibration_pools_violators_and_holds_its_ends():
    calibrator = fit_calibrator(np.array([0.1, 0.2, 0.3, 0.4]), np.array([0.0, 1, 0, 1]), "isotonic")
    assert calibrator(np.array([0, 0.2, 0.3, 0.35, 1])) == pytest.approx([0, 0.5, 0.5, 0.75, 1])


@pytest.mark.parametrize("seed", range(3))
def test_isotonic_calibration_agrees_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    forecast = random.random(500).round(seed + 1)
    observed, asked = (random.random(500) < forecast**2).astype(float), np.linspace(0, 1, 77)
    expected = IsotonicRegression(out_of_bounds="clip").fit(forecast, observed).predict(asked)
    assert fit_calibrator(forecast, observed, "isotonic")(asked) == pytest.approx(expected)


def test_calibration_uses_rows_that_the_trees_did_not_see():
    noise = FRAME.assign(y=np.random.default_rng(1).permutation(FRAME.y))
    model = fit(noise, EVENT, name="forest", settings=FEW | {"min_samples_leaf": 1, "max_depth": 30})
    X = model.matrix(noise)
    assert model.blend(X).std() > 0.2
    assert model.issue(X).std() < 0.04


@pytest.mark.parametrize(
    ("target", "learner"),
    [
        (EVENT, {"name": "forest", "settings": FEW, "screening": {"importance": 0}}),
        (AMOUNT, {"name": "xgboost", "settings": QUICK | {"early_stopping_rounds": 2}}),
        (AMOUNT, {"name": "glm-log", "selection": {"fewest": 1}, "tuning": {"trials": 2}}),
        (EVENT, {"name": "best"}),
    ],
)
def test_neither_outcomes_outside_the_training_rows_nor_the_thread_count_matter(target, learner):
    frame, train = panel(60), np.arange(480)
    spoiled = frame.assign(y=np.where(frame.index < 480, frame.y, -frame.y))
    with limit_threads(1):
        first = fit(frame, target, train, **learner).predict(frame)
    with limit_threads(2):
        second = fit(spoiled, target, train, **learner).predict(frame)
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_presets_calibrate_only_where_the_paper_does():
    for preset, name in PRESETS:
        assert Learner(name=name, preset=preset).options
    assert fit(FRAME, EVENT, name="forest", preset="severe", settings=FEW).calibrator is None
    road = fit(
        FRAME, EVENT, np.arange(1800), np.arange(1900, 3600), name="forest", preset="road", settings=FEW
    )
    assert road.predict(FRAME[1900:]).forecast.mean() == pytest.approx((FRAME.y[1900:] >= 13).mean())


@pytest.mark.parametrize("learner", [{"name": "glm-identity"}, {"name": "forest", "settings": FEW}])
def test_a_residual_target_adds_its_offset_back_and_is_missing_without_it(learner):
    frame = FRAME.assign(guess=FRAME.y - 3)
    model = fit(frame, offset="guess", features=["noise"], **learner)
    np.testing.assert_allclose(model.predict(frame).forecast, frame.y, atol=1e-4)
    with pytest.warns(UserWarning, match="is missing"):
        assert model.predict(frame[:2].assign(guess=np.nan)).isna().all(axis=None)


def test_the_model_records_what_it_was_trained_on():
    frame = FRAME.assign(y=FRAME.y.where(FRAME.index >= 12), noise=FRAME.noise.where(FRAME.index % 4 > 0))
    model = fit(frame, name="glm-identity")
    assert model.period == ("2020-01-02T00:00:00", "2020-10-26T00:00:00")
    assert model.ranges["wind"] == pytest.approx((frame.wind[12:].min(), frame.wind[12:].max()))
    assert model.missing_share.tolist() == [0, 0, 0.25, 0]


def test_text_in_other_samples_is_read_by_its_words_and_not_its_codes():
    model = fit(FRAME.assign(y=FRAME.y + 5 * (FRAME.cover == "wood")), name="glm-identity")
    woods = FRAME[FRAME.cover == "wood"].reset_index(drop=True)
    pd.testing.assert_frame_equal(model.predict(as_data(woods).samples), model.predict(woods))


def test_recalibration_follows_a_shift():
    later = FRAME.assign(y=FRAME.y + 2)
    samples = as_data(later).samples
    event = learn.recalibrate(fit(FRAME, EVENT, name="logistic"), samples, EVENT)
    assert event.predict(later).forecast.mean() == pytest.approx((later.y >= 13).mean(), abs=0.002)
    amount = learn.recalibrate(fit(FRAME, name="glm-identity"), samples, AMOUNT).predict(later)
    assert amount.forecast.mean() == pytest.approx(later.y.mean(), abs=0.01)
    assert later.y.between(amount.q05, amount.q95).mean() == pytest.approx(0.9, abs=0.015)


def test_an_occurrence_model_weighs_the_probabilities_alone():
    amount = fit(FRAME, name="glm-identity", exceedance=[">= 12", "< 12"])
    alone = amount.predict(FRAME)
    paired = replace(amount, occurrence=fit(FRAME, EVENT, name="logistic")).predict(FRAME)
    np.testing.assert_allclose(paired.p_at_least_12, alone.p_at_least_12 * paired.occurrence)
    np.testing.assert_allclose(paired.p_at_least_12 + paired.p_below_12, 1)
    assert paired.q50.equals(alone.q50)


def test_features_are_chosen_by_name_pattern_and_tag():
    features = (Feature("uh_1", group="storm"), Feature("uh[2]", group="storm"), Feature("cape", group="air"))

    def chosen(**settings):
        return learn.choose_features(features, Learner(**settings)).tolist()

    assert chosen(features=["UH*"]) == [0, 1]
    assert chosen(features=["uh[2]", "cape"], without=["group:air"]) == [1]
    with pytest.raises(InputError, match="Did you mean 'storm'"):
        chosen(without=["group:storms"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "forest", "settings": {"max_dept": 3}}, "max_depth"),
        ({"name": "xgboost", "settings": {"subsample": 2}}, "subsample = 2"),
        ({"name": "xgboost", "preset": "road"}, "Set name to: forest"),
        ({"name": "forest", "tuning": {"space": {"max_depth": {"low": 0, "high": 5}}}}, "max_depth = 0"),
        ({"tuning": {}}, "`best` takes no `tuning`"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(ValidationError, match=message):
        Learner(**settings)


def test_a_learner_that_does_not_suit_the_target_is_refused():
    with pytest.raises(InputError, match="Use 'logistic'"):
        fit(FRAME, EVENT, name="glm-log")
    with pytest.raises(InputError, match="not a column of 0 and 1"):
        learn.fit_model(as_data(FRAME), replace(EVENT, event=None), Learner(), np.arange(99), split=Split())


def test_a_few_unlucky_cases_do_not_flatten_a_forecast():
    chance = np.tile([0.4, 0.6], 20)
    observed = np.tile([0.0, 0, 1, 1], 10)  # as many events at 0.4 as at 0.6
    assert fit_calibrator(chance, observed, "logistic")(chance) == pytest.approx(0.5)
    # Twenty events against a doubt of forty leave two thirds of the log-odds of 3 to 2.
    expected = 1 / (1 + 1.5 ** np.array([2 / 3, -2 / 3]))
    assert fit_calibrator(chance, observed, "auto")(chance[:2]) == pytest.approx(expected, abs=1e-6)
