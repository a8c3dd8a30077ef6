import numpy as np
import pandas as pd
import pytest

from stormgrove import learn
from stormgrove.errors import InputError
from stormgrove.learn import site_ridge
from stormgrove.learn.context import ensembles
from stormgrove.learn.site_ridge import fit_site_effects
from stormgrove.recipe.learning import Learner, Split
from stormgrove.tables import Feature
from tests.builders.learning import AMOUNT, EVENT, as_data, fit, panel

FRAME = panel(300)
TRAIN, LATER = FRAME[:2880], FRAME[3000:]


@pytest.fixture(scope="module")
def model():
    return fit(TRAIN, exceedance=[">= 13"])


def error(model, frame=LATER):
    return np.sqrt(np.mean((model.predict(frame).forecast - frame.y) ** 2))


def test_it_finds_the_sites_and_the_neighbours_and_its_intervals_hold(model):
    issued = model.predict(LATER)
    assert error(model) < 0.56  # the noise is 0.5
    assert error(model.portable()) > 0.65
    assert LATER.y.between(issued.q05, issued.q95).mean() == pytest.approx(0.9, abs=0.04)
    assert issued.p_at_least_13.mean() == pytest.approx((LATER.y >= 13).mean(), abs=0.015)
    assert list(issued) == model.output_names


def test_whole_times_give_the_same_forecasts_in_any_batch_and_order(model):
    whole = model.predict(LATER)
    some = LATER[24:48].sample(frac=1, random_state=0)
    stranger = some[:1].assign(station="new", wind=99.0).set_axis([-1])
    with pytest.warns(learn.FallbackWarning, match="1 of 25 rows"):
        part = model.predict(pd.concat([some, stranger]))
    pd.testing.assert_frame_equal(part[:24], whole.loc[some.index], atol=1e-9)
    pd.testing.assert_frame_equal(model.predict(LATER.assign(station=LATER.station.astype(int))), whole)


def test_a_time_that_lacks_a_site_falls_back_and_says_so(model):
    with pytest.warns(learn.FallbackWarning, match="11 of 23 rows"):
        issued = model.predict(LATER[1:24])
    assert issued.neighbours.tolist() == [False] * 11 + [True] * 12
    assert issued.forecast[:11].equals(model.portable().predict(LATER[1:12].drop(columns="station")).forecast)
    with pytest.raises(InputError, match="no column 'station'"):
        model.predict(LATER.drop(columns="station"))


def test_rows_that_exist_only_when_reported_get_no_neighbours():
    reported = fit(TRAIN[TRAIN.y > 8].reset_index(drop=True))
    assert not reported.reads_neighbours
    assert reported.predict(LATER[5:6]).equals(reported.predict(LATER)[5:6])


def test_position_that_only_names_a_site_is_kept_from_grids():
    random = np.random.default_rng(0)
    frame = panel(40, 60)
    frame["y"] = frame.wind + 2 * np.tile(random.normal(size=60), 40) + random.normal(size=len(frame))
    portable = fit(frame, quantiles=False).portable()
    assert portable.predict(frame).equals(portable.predict(frame.assign(lat=0.0, lon=0.0)))


def test_site_effects_are_ridge_means_and_no_row_sees_its_own_outcome():
    site, pull = np.array([0, 0, 0, 0, 1]), np.array([1.0, 2, 3, 10, 5])
    folds = [
        learn.Fold("a", np.array([2, 3, 4]), np.array([0, 1])),
        learn.Fold("b", np.array([0, 1]), np.array([2, 3, 4])),
    ]
    coefficients, effects, _ = fit_site_effects(np.ones((5, 1)), site, 2, pull, np.ones(5), folds)
    assert coefficients.ravel() == pytest.approx([16 / (4 + 4), 5 / (1 + 4)])
    assert effects == pytest.approx([13 / 6, 13 / 6, 3 / 6, 3 / 6, 0])


@pytest.mark.parametrize("width", [2, 15, 16, 40])
def test_site_slopes_equal_scikit_learns_ridge(width, monkeypatch):
    from sklearn.linear_model import Ridge

    monkeypatch.setattr(site_ridge, "SLOPE_PENALTIES", (site_ridge.INTERCEPT_PENALTY,))
    random = np.random.default_rng(width)
    terms, site = random.normal(size=(300, width)).astype(np.float32), random.integers(0, 3, 300)
    y, weight = random.normal(size=300), random.uniform(0.1, 2, 300)
    fold = learn.Fold("a", np.arange(180), np.arange(200, 300))
    coefficients, effects, _ = fit_site_effects(terms, site, 4, y * weight, weight, [fold])
    assert not coefficients[3].any()
    for each in range(3):
        own = np.flatnonzero(site == each)
        whole, early = (
            Ridge(4, fit_intercept=False).fit(terms[rows].astype(float), y[rows], weight[rows])
            for rows in (own, own[own < 180])
        )
        assert coefficients[each] == pytest.approx(whole.coef_, abs=1e-6)
        assert effects[own] == pytest.approx(early.predict(terms[own]) * (own >= 200), abs=1e-6)


def test_a_fit_for_other_sites_alone_is_the_whole_models_portable_one(model):
    learner, rows = Learner(exceedance=[">= 13"]), np.arange(len(TRAIN))
    alone = learn.fit_model(as_data(TRAIN), AMOUNT, learner, rows, split=Split(), portable=True)
    pd.testing.assert_frame_equal(alone.predict(LATER), model.portable().predict(LATER))


def test_members_are_found_by_name_and_an_absent_one_is_no_zero():
    random = np.random.default_rng(0)
    X = (random.normal(size=(200, 1)) + random.normal(size=(200, 9))).astype(np.float32)
    X[:, 6:] = random.normal(size=(200, 3))
    names = ["rain_m01", "rain_m02", "rain_m03", "t_850", "t_700", "t_500", "idle_1", "idle_2", "idle_3"]
    (found,) = ensembles(tuple(map(Feature, names)), X)
    assert [feature.name for feature in found.features] == ["rain_ensemble_mean", "rain_ensemble_spread"]
    assert found.compute(np.array([[1, np.nan, 3]]), None)[0] == pytest.approx([2, np.sqrt(2)])


@pytest.mark.parametrize("target", [AMOUNT, EVENT, learn.Target("y", "y", "event")])
@pytest.mark.parametrize(
    "keys", [[], ["time"], ["station"], ["lat", "lon"], ["time", "station", "lat", "lon"]]
)
def test_small_untidy_tables_with_any_keys(target, keys):
    frame = panel(16, 4)[[*keys, "wind", "cover", "y"]].assign(empty=np.nan, fixed=1.0)
    frame.loc[::9, "wind"] = np.nan
    if target.kind == "event" and not target.event:
        frame["y"] = (frame.y > 10) * 1.0
    frame.loc[5, "y"] = np.nan
    issued, observed = fit(frame, target).predict(frame), target.observed(as_data(frame).samples)
    assert np.isfinite(issued).all(axis=None)
    assert np.nanmean((issued.forecast - observed) ** 2) < np.nanvar(observed)


def test_the_unit_of_the_amount_does_not_matter():
    frame = TRAIN[["wind", "noise", "y"]][:300]
    tiny = fit(frame.assign(y=frame.y * 2.0**-30)).predict(frame)
    np.testing.assert_allclose(tiny * 2.0**30, fit(frame).predict(frame), rtol=1e-6)


def test_one_wild_input_cannot_run_away_with_the_forecast(model):
    with pytest.warns(UserWarning, match="outside the training range"):
        assert model.predict(LATER[:12].assign(noise=1e9)).forecast.between(0, 30).all()
