from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from pyproj import Geod

from stormgrove.errors import InputError
from stormgrove.learn import inner_folds, make_folds
from stormgrove.recipe.learning import Split
from tests.builders.learning import as_data, panel

GAP = np.timedelta64(72, "h")


def timed(start, periods, freq):
    return pd.DataFrame({"time": pd.date_range(start, periods=periods, freq=freq)})


def nearest(keys, some, others):
    times = keys["time"].to_numpy()
    return abs(np.unique(times[some])[:, None] - np.unique(times[others])).min()


def test_the_severe_studys_folds_are_13_of_41_days_then_3_of_40():
    folds = make_folds(timed("2018-04-01", 653, "D"), Split(folds=16, gap="0 h")).folds
    assert [len(fold.test) for fold in folds] == [41] * 13 + [40] * 3
    assert all(len(fold.train) + len(fold.test) == 653 for fold in folds)


@given(st.lists(st.integers(0, 5000), min_size=40, max_size=200), st.integers(2, 6))
def test_blocks_test_each_row_once_and_keep_the_gap_in_any_row_order(hours, count):
    keys = pd.DataFrame({"time": pd.Timestamp("2020") + pd.to_timedelta([*hours, *range(0, 5000, 20)], "h")})
    folds = make_folds(keys, Split(folds=count)).folds
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(keys)))
    for fold in folds:
        assert nearest(keys, fold.train, fold.test) >= GAP
        for inner in inner_folds(keys, fold.train, Split(), 0):
            assert {*inner.train, *inner.test} <= {*fold.train}
            assert nearest(keys, inner.train, inner.test) >= GAP


def test_the_gap_is_never_less_than_the_labels_window():
    keys = timed("2020", 100, "D")
    fold = make_folds(keys, Split().at_least(timedelta(days=7))).folds[0]
    assert nearest(keys, fold.train, fold.test) == np.timedelta64(7, "D")


def test_the_road_studys_calendar():
    keys = timed("2016-10-01", 547 * 24, "h")
    folds = make_folds(keys, Split(method="alternating", calibrate_from="2017-10-01"))
    # The paper names the first, second, fifth and last of these.
    starts = "2017-10-18 2017-11-14 2017-12-11 2018-01-07 2018-02-03 2018-03-02 2018-03-29"
    assert [fold.name for fold in folds.folds] == starts.split()
    assert [len(fold.test) // 24 for fold in folds.folds] == [7] * 6 + [3]
    for fold in folds.folds:
        assert len(fold.calibrate) == 7 * 14 * 24
        assert min(nearest(keys, fold.calibrate, fold.test), nearest(keys, fold.calibrate, fold.train)) >= GAP
    past = make_folds(keys, Split(method="alternating", calibrate_from="2017-10-01", past_only=True))
    assert [len(fold.calibrate) // (14 * 24) for fold in past.folds] == [1, 2, 3, 4, 5, 6, 7]
    assert all(fold.calibrate.max() < fold.test.min() for fold in past.folds)


def test_dates_and_years_keep_the_test_period_out_of_the_final_fit():
    keys = timed("2007-01-01", 1461, "D")
    years = make_folds(keys, Split(method="years", test_years="even"))
    assert set(keys.time.dt.year[years.folds[0].test]) == {2008, 2010}
    assert nearest(keys, years.final.train, years.folds[0].test) == GAP
    dated = make_folds(
        keys, Split(method="date", calibrate_from="2008-01-01", test_from="2009-01-01T01:00+01:00")
    )
    (fold,) = dated.folds
    ends = [str(keys.time[rows[-1]].date()) for rows in (dated.final.train, dated.final.calibrate, fold.test)]
    assert ends == ["2007-12-29", "2008-12-29", "2010-12-31"]
    with pytest.raises(InputError, match=r"no rows to test.*2007-01-01"):
        make_folds(keys, Split(method="date", test_from="2030-01-01"))


def test_storms_stay_whole_in_order_of_time_and_apart():
    keys = timed("2020", 40, "D").assign(group=np.repeat([*"dcbaefgh"], 5))
    folds = make_folds(keys, Split(method="leave-one-out")).folds
    assert [fold.name for fold in folds] == [*"dcbaefgh"]
    assert all(nearest(keys, fold.train, fold.test) == GAP for fold in folds)
    for fold in inner_folds(keys, folds[0].train, Split(), 0):
        assert not {*keys.group[fold.train]} & {*keys.group[fold.test]}
    months = make_folds(timed("2016-10-01", 182, "D"), Split(method="leave-one-out", by="month")).folds
    assert [fold.name for fold in months][::5] == ["2016-10", "2017-03"]


def test_groups_that_share_all_times_say_that_they_have_no_gap():
    keys = timed("2020", 40, "D").assign(group=[*"ab"] * 20)
    assert "may share weather" in make_folds(keys, Split()).description


def test_unseen_sites_and_times_share_neither():
    keys = as_data(panel()).keys
    for fold in make_folds(keys, Split(method="sites-and-times")).folds:
        assert not {*keys.site[fold.train]} & {*keys.site[fold.test]}
        assert nearest(keys, fold.train, fold.test) >= GAP
    by_position = make_folds(keys.drop(columns="site"), Split(method="sites", folds=3)).folds
    assert [keys.site[fold.test].nunique() for fold in by_position] == [4, 4, 4]


def test_a_single_time_is_split_into_buffered_regions_across_the_date_line():
    north, east = np.random.default_rng(0).random((2, 300)) * 10
    keys = pd.DataFrame(
        {"time": pd.Timestamp("2020"), "latitude": north, "longitude": (east + 355) % 360 - 180}
    )
    folds = make_folds(keys, Split(buffer_km=100))
    assert folds.method == "regions"
    for fold in folds.folds:
        assert len(fold.test) == 60
        a, b = (each.ravel() for each in np.meshgrid(fold.train, fold.test))
        assert 99e3 < Geod(ellps="WGS84").inv(east[a], north[a], east[b], north[b])[2].min() < 115e3


def test_only_a_table_without_keys_is_split_by_row():
    assert make_folds(pd.DataFrame(index=range(50)), Split()).by_row
    with pytest.raises(InputError, match="too short for a gap of 72 h"):
        make_folds(timed("2020", 48, "h"), Split())


def test_a_row_without_a_time_is_in_no_fold():
    keys = timed("2020", 100, "D")
    keys.loc[50, "time"] = pd.NaT
    folds = make_folds(keys, Split())
    assert all(50 not in [*fold.train, *fold.test] for fold in (*folds.folds, folds.final))


@pytest.mark.parametrize(
    "settings", [{"method": "date"}, {"test_from": "2020-01-01"}, {"gap": "-1 h"}, {"folds": 1}]
)
def test_settings_that_would_do_nothing_or_harm_are_refused(settings):
    with pytest.raises(ValidationError):
        Split(**settings)
