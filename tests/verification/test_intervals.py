import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy import stats
from sklearn import metrics

from stormgrove.errors import InputError
from stormgrove.recipe.verification import Verification
from stormgrove.tasks import limit_threads
from stormgrove.verification import SCORES, verify
from stormgrove.verification.blocks import Blocks, make_blocks
from stormgrove.verification.cases import Cases
from stormgrove.verification.totals import Totals
from tests.builders.predictions import amount_predictions, event_predictions


def width(estimate):
    return estimate["high"] - estimate["low"]


def test_each_resample_equals_the_score_of_the_rows_drawn():
    table = event_predictions(60, 40)
    blocks = make_blocks(table, Verification())
    ((order, starts, weights),) = blocks.rounds(5, seed=0)
    totals = Totals(
        Cases(table["forecast"].to_numpy(), table["observed"].to_numpy()).take(order), starts, weights
    )
    for at, drawn in enumerate(weights):
        rows = table.loc[table.index.repeat(drawn[blocks.codes].astype(int))]
        for name in set(SCORES) - {"value"}:  # whose cost stays at the whole sample's base rate
            slack = {"auc": 3e-4, "pr_auc": 1e-3}.get(name, 1e-10)
            assert SCORES[name].of(totals)[at] == pytest.approx(
                SCORES[name](rows["forecast"], rows["observed"]), abs=slack
            )


def test_resampled_areas_hold_for_rare_events():
    random = np.random.default_rng(0)
    forecast = 1 / (1 + np.exp(-random.normal(-6, 2, 40_000)))
    observed = 1.0 * (random.random(40_000) < forecast)
    blocks = Blocks("group", "storms", np.arange(40_000) // 1000)
    ((_, starts, weights),) = blocks.rounds(12, seed=0)
    totals = Totals(Cases(forecast, observed), starts, weights)
    for name, oracle in (("auc", metrics.roc_auc_score), ("pr_auc", metrics.average_precision_score)):
        exact = np.array([oracle(observed, forecast, sample_weight=each[blocks.codes]) for each in weights])
        assert np.std(SCORES[name].of(totals) - exact) < 0.15 * np.std(exact)


def test_bundled_rows_give_scipys_interval():
    error = np.random.default_rng(0).gamma(0.5, size=6000)
    table = pd.DataFrame({"forecast": error + 5, "observed": 5.0})
    ours = verify(table, scores="mae", settings=Verification(resamples=5000))["scores"]["mae"]
    theirs = stats.bootstrap(
        (error,), np.mean, n_resamples=5000, method="percentile", batch=100, random_state=0
    )
    assert [ours["low"], ours["high"]] == pytest.approx(
        list(theirs.confidence_interval), abs=0.04 * width(ours)
    )


def test_block_intervals_cover_the_truth_where_row_intervals_do_not():
    covered = {"auto": 0, "row": 0}
    for seed in range(100):
        table = amount_predictions(36, 15, seed)[["time", "forecast", "observed"]]
        for method in covered:
            bias = verify(table, scores="bias", settings=Verification(resample=method, resamples=400))[
                "scores"
            ]["bias"]
            covered[method] += bias["low"] <= 0 <= bias["high"]
    assert covered["auto"] >= 90
    assert covered["row"] <= 75


def test_few_blocks_widen_the_interval_as_students_t_does():
    tail = Blocks("group", "storms", np.arange(10)).tail(0.95)
    assert tail == pytest.approx(stats.norm.cdf(stats.t.ppf(0.025, 9) * (10 / 9) ** 0.5), rel=0.03)


def test_differences_are_paired():
    table = amount_predictions().assign(shifted=lambda each: each["forecast"] + 0.01)
    result = verify(table, baselines="shifted")
    difference = result["baselines"]["shifted"]["difference"]["bias"]
    assert list(difference.values()) == pytest.approx([-0.01] * 3)
    assert width(result["scores"]["bias"]) > 0.1


@pytest.mark.parametrize(("days", "blocks"), [(29, 9), (30, 10), (32, 10)])
def test_no_interval_under_ten_blocks_of_three_whole_days(days, blocks):
    result = verify(amount_predictions(days), scores="rmse")
    assert result["intervals"]["blocks"] == blocks
    assert (result["scores"]["rmse"]["low"] is None) == (blocks < 10)
    assert ("at least 10 blocks of 3 days" in result["intervals"]["note"]) == (blocks < 10)


def test_what_is_resampled():
    table = event_predictions().assign(group=lambda each: each["fold"].astype(str))
    one_time = table.drop(columns="group").assign(time=pd.Timestamp("2021-01-01"))
    tables = [table, table.drop(columns="group"), one_time, one_time[["time", "site"]], table[["forecast"]]]
    assert [make_blocks(each, Verification()).method for each in tables] == [
        "group",
        "time",
        "region",
        "site",
        "row",
    ]
    assert make_blocks(table, Verification(resample="row")).count == len(table)
    with pytest.raises(InputError, match="needs time"):
        make_blocks(table[["forecast"]], Verification(resample="time"))
    with pytest.raises(ValidationError):
        Verification(block="1 day")


def test_same_result_on_any_threads_and_in_any_order_of_rows():
    table = event_predictions()
    with limit_threads(1):
        alone = verify(table, baselines="rough")
    with limit_threads(3):
        assert verify(table, baselines="rough") == alone
    assert verify(table[::-1])["scores"]["auc"] == pytest.approx(alone["scores"]["auc"])
    assert verify(table, seed=1)["scores"]["auc"]["low"] != alone["scores"]["auc"]["low"]
