import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from stormgrove.errors import InputError
from stormgrove.verification import SCORES, curves, score_named
from stormgrove.verification.cases import TENTHS, Cases, Options, bin_index
from stormgrove.verification.distributions import Quantiles
from stormgrove.verification.totals import Totals
from tests.builders.predictions import amount_predictions, event_predictions


@pytest.mark.parametrize("decimals", [1, 8])
@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("brier", metrics.brier_score_loss),
        ("bss", metrics.r2_score),
        ("log_loss", metrics.log_loss),
        ("auc", metrics.roc_auc_score),
        ("pr_auc", metrics.average_precision_score),
    ],
)
def test_event_scores_match_scikit_learn(name, oracle, decimals):
    table = event_predictions()
    forecast = table["forecast"].round(decimals)
    assert SCORES[name](forecast, table["observed"]) == pytest.approx(oracle(table["observed"], forecast))


def test_contingency_scores_match_the_scores_package():
    from scores.categorical import BinaryContingencyManager

    table = event_predictions()
    counts = BinaryContingencyManager(
        xr.DataArray(1.0 * (table["forecast"] >= 0.5)), xr.DataArray(table["observed"])
    )
    expected = {
        "pod": counts.probability_of_detection(),
        "far": counts.false_alarm_ratio(),
        "frequency_bias": counts.frequency_bias(),
        "csi": counts.critical_success_index(),
    }
    for name, value in expected.items():
        assert SCORES[name](table["forecast"], table["observed"]) == pytest.approx(float(value))


@pytest.mark.parametrize("offset", [0, 1e5])
def test_amount_scores_match_the_scores_package(offset):
    from scores import continuous

    table = amount_predictions()
    forecast, observed = (xr.DataArray(table[name] + offset) for name in ("raw", "observed"))
    expected = {
        "bias": continuous.additive_bias(forecast, observed),
        "mae": continuous.mae(forecast, observed),
        "mse": continuous.mse(forecast, observed),
        "rmse": continuous.rmse(forecast, observed),
        "correlation": continuous.correlation.pearsonr(forecast, observed),
        "crmse": np.std(forecast - observed),
        "r2": metrics.r2_score(observed, forecast),
    }
    for name, value in expected.items():
        assert SCORES[name](forecast, observed) == pytest.approx(float(value), rel=1e-9)


def test_value_by_hand():
    # Cost 0.25: climatology pays 0.25, a perfect forecast 0.1, and this one 2 × 0.25 + 1 in 5 cases.
    cases = Cases(np.array([0.9, 0.3, 0.1, 0.1, 0]), np.array([1.0, 0, 1, 0, 0]), Options(cost_loss=0.25))
    expected = (0.25 - 0.3) / (0.25 - 0.1)
    assert SCORES["value"].of(Totals(cases))[0] == pytest.approx(expected)
    assert curves.value_curve(cases, np.array([0.25]))[0] == pytest.approx(expected)


def test_ten_forecasts_of_a_tenth_with_one_event():
    forecast, observed = [0.1] * 10, [1] + [0] * 9
    found = [
        SCORES[name](forecast, observed) for name in ("brier", "reliability", "resolution", "uncertainty")
    ]
    assert found == pytest.approx([0.09, 0, 0, 0.09])


def test_parts_of_the_brier_score_by_hand():
    forecast, observed = [0.25] * 4 + [0.75] * 4, [0, 0, 0, 0, 1, 1, 1, 0]
    assert SCORES["reliability"](forecast, observed) == pytest.approx(0.25**2 / 2)
    assert SCORES["resolution"](forecast, observed) == pytest.approx(0.375**2)


@given(st.lists(st.tuples(st.floats(0, 1, width=32), st.booleans()), min_size=1, max_size=30))
def test_parts_sum_to_the_brier_score_and_areas_match(pairs):
    forecast, observed = np.array(pairs, dtype=float).T
    parts = [SCORES[name](forecast, observed) for name in ("reliability", "resolution", "uncertainty")]
    assert parts[0] - parts[1] + parts[2] == pytest.approx(np.mean((forecast - observed) ** 2))
    if np.ptp(observed):
        assert SCORES["auc"](forecast, observed) == pytest.approx(metrics.roc_auc_score(observed, forecast))
    else:
        assert np.isnan(SCORES["auc"](forecast, observed))


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_bins_are_closed_on_the_left(precision):
    forecast = np.array([0, 0.3, 0.6, 0.7, 1], precision).astype(float)
    assert bin_index(forecast, TENTHS).tolist() == [0, 3, 6, 7, 9]
    curve = curves.reliability(Cases(forecast, np.ones(5)))
    assert curve.count.sum() == 5
    assert np.flatnonzero(np.isfinite(curve.observed)).tolist() == [0, 3, 6, 7, 9]


def test_missing_pairs_are_left_out_and_undefined_scores_are_nan():
    assert SCORES["mae"]([1, np.nan, 5], [2, 0, np.nan]) == 1
    assert np.isnan(SCORES["mae"]([np.nan], [1]))
    assert np.isnan(SCORES["correlation"]([0.1, 0.1, 0.1], [1, 2, 4]))
    with pytest.raises(InputError, match="shape"):
        SCORES["mae"]([[1], [2]], [1, 2])


def test_an_amount_has_no_brier_score():
    assert score_named("AUC", "event") is SCORES["auc"]
    with pytest.raises(InputError, match="not a score for an amount"):
        score_named("brier", "amount")


def test_detection_and_its_mean_by_hand():
    first = curves.detection(Cases(np.array([0.9, 0.6, 0.5, 0.1]), np.array([1.0, 0, 1, 1])), np.array([0.5]))
    assert [first.pod, first.pofd, first.success_ratio] == pytest.approx([2 / 3, 1, 2 / 3])
    quiet = curves.detection(Cases(np.array([0.1, 0.2]), np.zeros(2)), np.array([0.5]))
    mean = curves.mean_detection([first, quiet])
    assert [mean.pod, mean.pofd] == pytest.approx([2 / 3, 0.5])


def test_crps_matches_the_scores_package():
    from scores.probability import crps_for_ensemble, tail_tw_crps_for_ensemble

    random = np.random.default_rng(0)
    values, observed = np.sort(random.normal(size=(50, 10))), random.normal(size=50)
    quantiles = Quantiles(np.arange(0.05, 1, 0.1), values)  # levels that give each a tenth
    given = xr.DataArray(values, dims=["case", "member"]), xr.DataArray(observed, dims="case"), "member"
    assert quantiles.crps(observed).mean() == pytest.approx(float(crps_for_ensemble(*given)))
    assert quantiles.crps(observed, 0.5).mean() == pytest.approx(
        float(tail_tw_crps_for_ensemble(*given, 0.5))
    )


def test_crps_from_nineteen_quantiles_is_near_the_normal_distributions():
    table = amount_predictions(2000, 10)
    quantiles = Quantiles(np.arange(1, 20) / 20, table.filter(regex=r"^q\d").to_numpy())
    z = ((table["observed"] - table["forecast"]) / 1.5).to_numpy()
    from scipy.stats import norm

    exact = 1.5 * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - np.pi**-0.5)
    assert quantiles.crps(table["observed"].to_numpy()).mean() == pytest.approx(exact.mean(), rel=0.005)


def test_pit_shares_ties_so_that_a_dry_forecast_of_a_dry_day_is_flat():
    levels = np.array([0.25, 0.5, 0.75])
    assert Quantiles(levels, np.zeros((4, 3))).pit(np.zeros(4))[1] == pytest.approx([1, 1, 1, 1])
    assert Quantiles(levels, np.array([[1.0, 2, 3]] * 2)).pit(np.array([0, 2.5]))[1] == pytest.approx(
        [2, 0, 2, 0]
    )
