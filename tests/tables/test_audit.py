from itertools import product

import numpy as np
import pandas as pd
import pytest

from stormgrove.tables import audit, read_table, to_samples
from stormgrove.tables.giveaways import _rule_errors

ROWS = 3000


def audited(frame, target="y", kind="event", observed=None, **roles):
    samples = to_samples(frame, targets=[target], **roles)
    return audit(samples, target, samples.column(target) if observed is None else observed, kind)


def named(findings):
    return [(each.kind, *each.columns) for each in findings]


def blocked(findings):
    return {name for each in findings if each.blocking for name in each.columns}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def events(rng):
    frame = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=["a", "b", "c"])
    return frame.assign(y=frame["a"] + rng.normal(size=ROWS) > 1)


@pytest.fixture
def amounts(events, rng):
    return events.assign(y=5 * events["a"] + 2 * rng.normal(size=ROWS))


def test_sound_tables_have_no_findings(events, amounts):
    assert audited(events) == audited(amounts, kind="amount") == []


def test_idle_columns_can_be_left_out(events, rng):
    nearly_zero = np.zeros(ROWS)
    nearly_zero[2] = 1  # in a row that screening passes over
    frame = events.assign(
        count=rng.permutation(ROWS),
        name=[f"row {each}" for each in range(ROWS)],
        one=1,
        empty=np.nan,
        rare=nearly_zero,
    ).assign(twin=events["b"], nearly_b=events["b"] + nearly_zero)
    findings = audited(frame, baselines=["twin"])
    assert named(findings) == [
        ("index", "count", "name"),
        ("constant", "one", "empty"),
        ("copy", "twin", "b"),
    ]
    assert [name for each in findings for name in each.leave_out] == ["count", "name", "one", "empty", "b"]
    assert not blocked(findings)


@pytest.mark.parametrize(
    "leak",
    [
        lambda y, noise: ~y,
        lambda y, noise: np.where(y, 1, -1) * abs(noise),
        lambda y, noise: np.where(y, noise, np.nan),
        lambda y, noise: np.where(
            y, np.where(noise > 0, "black ice", "snow"), np.where(noise > 0, "dry", "wet")
        ),
    ],
    ids=["opposite", "threshold", "missing", "text"],
)
def test_a_column_that_gives_away_an_event_stops_the_run(events, rng, leak):
    assert blocked(audited(events.assign(leak=leak(events["y"], rng.normal(size=ROWS))))) == {"leak"}


@pytest.mark.parametrize("leak", [lambda y: 32 - 1.8 * y, np.exp, np.round, lambda y: y <= 0])
def test_a_column_that_gives_away_an_amount_stops_the_run(amounts, leak):
    frame = amounts.assign(leak=leak(amounts["y"]))
    assert blocked(audited(frame, kind="amount")) == {"leak"}
    assert blocked(audited(frame, observed=frame["y"] <= -3)) == {"leak"}


def test_a_forecast_and_its_error_give_away_the_amount_together(amounts):
    assert blocked(audited(amounts.assign(error=amounts["b"] - amounts["y"]), kind="amount")) == {
        "b",
        "error",
    }


def test_strong_predictors_do_not_stop_the_run(rng):
    truth = rng.normal(size=40_000)
    frame = pd.DataFrame({"forecast": truth + 0.1 * rng.normal(size=len(truth))})  # correlation 0.995
    for y in (truth > 0, truth > 2.8):
        assert not blocked(audited(frame.assign(y=y)))
    for y in (truth, np.maximum(truth - 2, 0)):
        assert not blocked(audited(frame.assign(y=y), kind="amount"))


def test_chance_in_a_small_table_does_not_stop_the_run(rng):
    frame = pd.DataFrame(rng.normal(size=(12, 300))).add_prefix("x").assign(y=np.arange(12) < 2)
    assert not blocked(audited(frame))


def test_a_yes_no_forecast_of_the_event_is_not_another_label(events):
    frame = events.rename(columns={"y": "frost"}).assign(frost_warning=events["y"] & (events["b"] > 0))
    assert not blocked(audited(frame, "frost"))
    assert blocked(audited(frame.assign(frost_near=events["y"] | (events["c"] > 0)), "frost")) == {
        "frost_warning",
        "frost_near",
    }


def test_repeated_rows_are_counted_in_spite_of_a_row_number(events):
    frame = pd.concat([events, events[:7]], ignore_index=True).reset_index()
    assert any("7 rows repeat" in each.message and "row 3,001" in each.message for each in audited(frame))


def test_impossible_targets(amounts):
    assert blocked(audited(amounts.assign(y=0))) == blocked(audited(amounts.assign(y=np.nan))) == {"y"}
    amounts.loc[:3, "y"] = amounts.loc[:40, "b"] = -9999
    findings = audited(amounts, kind="amount")
    assert named(findings) == [("impossible_target", "y"), ("missing_code", "b")]
    assert findings[0].blocking
    assert "-9999 in 4 rows" in findings[0].message


def test_the_real_road_tables(real_data):
    frame = read_table(real_data / "tables/road_surface_data.csv.gz")
    assert (frame.shape, frame["cat_rt"].sum()) == ((100_000, 38), 39_173)
    keys = to_samples(frame, targets=["cat_rt"], time="date").keys
    assert (len(keys[["latitude", "longitude"]].drop_duplicates()), keys["time"].dt.date.nunique()) == (
        952,
        546,
    )
    assert [str(each) for each in keys["time"].agg(["min", "max"])] == [
        "2016-10-01 02:00:00",
        "2019-03-31 23:00:00",
    ]
    findings = audited(frame, "cat_rt", time="date")
    assert named(findings)[:3] == [
        ("giveaway", "obs_rt"),
        ("index", "Unnamed: 0.1", "Unnamed: 0"),
        ("copy", "low_cloud", "vbd_flux", "vdd_flux"),
    ]
    assert findings[3].message.startswith("76 rows")
    assert blocked(audited(frame, "obs_rt", "amount", time="date")) == {"cat_rt"}
    assert not blocked(audited(frame, "cat_rt", time="date", ignore=["obs_rt"]))

    frame = read_table(real_data / "tables/road_example_dataset_1000.csv")
    assert (len(frame), frame["RWIS_site"].nunique()) == (1000, 600)
    findings = audited(frame, "cat_rt", time="date")
    assert blocked(findings) == {"obs_rt"}
    assert ("copy", "low_cloud", "vbd_flux", "vdd_flux") in named(findings)


def test_the_real_gust_table(real_data):
    frame = read_table(real_data / "tables/gust_germany.parquet")
    assert (len(frame), frame["date"].nunique(), (frame["fx"] >= 25).sum()) == (268_140, 2460, 904)
    for options in ({"kind": "amount"}, {"observed": frame["fx"] >= 25}):
        (finding,) = audited(frame, "fx", site="station", **options)
        assert "(62, 68, 89, 95)" in finding.message
        assert not finding.blocking


def test_the_real_storm_table(real_data):
    frame = read_table(real_data / "tables/wofs_storms.feather")
    assert (len(frame), frame["wind_severe_15km"].sum(), frame["tornado_severe_15km"].sum()) == (
        1092,
        132,
        26,
    )
    assert blocked(audited(frame, "hail_severe_15km")) == {"hail_severe_15km"}
    labels = {name for name in frame if "severe" in name and frame[name].any()}
    for target in labels:
        assert blocked(audited(frame, target)) == labels - {target}


@pytest.mark.parametrize("seed", range(20))
def test_the_best_threshold_is_that_of_trying_every_one(seed):
    random = np.random.default_rng(seed)
    event, weights = np.arange(30) < random.integers(1, 29), random.uniform(1, 3, 2)
    values = random.integers(0, 5, 30) + event * random.integers(-3, 4)
    values, weight = np.where(random.random(30) < 0.1, np.nan, values), weights[event.astype(int)]
    errors = min(
        weight[np.where(np.isnan(values), missing, (values > cut) == above) != event].sum()
        for cut, above, missing in product(range(-4, 9), (True, False), (True, False))
    )
    rarer = min(weight[event].sum(), weight[~event].sum())
    assert _rule_errors(values, event, weights) == pytest.approx(errors / rarer)
