import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from stormgrove.learn.distribution import fit_distribution

RANDOM = np.random.default_rng(0)
FORECAST = RANDOM.uniform(5, 20, 60_000)
WIDENING = fit_distribution(FORECAST, FORECAST * (1 + 0.1 * RANDOM.normal(size=len(FORECAST))))
NO_COLUMNS = np.empty((1, 0))


def test_quantiles_widen_with_the_forecast_as_the_truth_does():
    levels = np.array([0.05, 0.5, 0.95])
    for forecast in (7.0, 12.0, 18.0):
        found = WIDENING.quantiles(np.array([forecast]), NO_COLUMNS, levels)[0]
        assert found == pytest.approx(stats.norm.ppf(levels, forecast, forecast / 10), abs=0.1)


@given(st.floats(-50, 100), st.lists(st.floats(1e-6, 1 - 1e-6), min_size=1, max_size=5))
def test_quantiles_never_cross_and_probabilities_invert_them(forecast, levels):
    forecast, levels = np.array([forecast]), np.sort(levels)
    quantiles = WIDENING.quantiles(forecast, NO_COLUMNS, levels)[0]
    assert (np.diff(quantiles) >= 0).all()
    found = [WIDENING.below(forecast, NO_COLUMNS, limit, or_equal=True)[0] for limit in quantiles]
    assert found == pytest.approx(levels, abs=1e-9)


def test_an_amount_beyond_all_training_is_possible():
    assert 0 < 1 - WIDENING.below(np.array([20.0]), NO_COLUMNS, 30.0, or_equal=True)[0] < 1e-3


def test_the_chance_of_any_rain_is_right_though_most_days_are_dry():
    wetness = RANDOM.normal(size=20_000)
    rain = np.maximum(wetness + RANDOM.normal(size=len(wetness)) - 0.5, 0)
    expected = (wetness - 0.5) * stats.norm.cdf(wetness - 0.5) + stats.norm.pdf(wetness - 0.5)
    fitted, X = fit_distribution(expected, rain, floor=0.0), np.empty((len(rain), 0))
    chance = 1 - fitted.below(expected, X, 0.0, or_equal=True)
    assert abs(chance - stats.norm.cdf(wetness - 0.5)).mean() < 0.025
    assert not fitted.below(expected, X, 0.0, or_equal=False).any()
    assert fitted.quantiles(expected, X, np.array([0.05])).min() == 0
