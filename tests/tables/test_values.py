import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from stormgrove.errors import InputError
from stormgrove.tables import as_event, as_numbers, date_columns, find_column, find_columns, parse_times


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["1.5", " 2 ", "n/a", None, "inf"], [1.5, 2, np.nan, np.nan, np.nan]),
        (["1,5", "1.234,5", "1,234"], [1.5, 1234.5, 1.234]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1 234", "−2", "1e3"], [1234, -2, 1000]),
        (["Yes", "NO", "true", "0", ""], [1, 0, 1, 0, np.nan]),
        (pd.array([True, None], "boolean"), [1, np.nan]),
    ],
)
def test_numbers(written, values):
    assert_array_equal(as_numbers(written), values)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (["1,234", "5"], "'1,234' in row 1.*decimals or thousands"),
        (["1.5", "2.5", "3,5"], "'3,5' in row 3"),
        (["0", "1", "T"], "'T' in row 3"),
        (["yes", "no", "maybe"], "'maybe' in row 3"),
    ],
)
def test_doubtful_numbers_are_refused_by_row(written, cause):
    with pytest.raises(InputError, match=f"'rain' holds {cause}"):
        as_numbers(pd.Series(written, name="rain"))


def test_an_amount_is_not_an_event():
    assert_array_equal(as_event(["y", "N", None]), [1, 0, np.nan])
    with pytest.raises(InputError, match="row 2, which is neither yes nor no"):
        as_event([0, 2.5])


@pytest.mark.parametrize(
    "written",
    [
        *("2024-01-31 18:00", "2024-01-31T18:00:00Z", "2024-01-31T12:00-06:00", "2024-01-31 23:30:00 +0530"),
        *(
            "2024/1/31 18:00 UTC",
            "31.01.2024 18:00",
            "31/01/24 18:00",
            "1/31/2024 6:00:00 PM",
            "31-JAN-24 18:00:00",
        ),
        *(
            "Wed, 31 Jan 2024 18:00:00 GMT",
            "January 31st, 2024 6 pm",
            "2024-01-31_18:00:00",
            "20240131T1800Z",
        ),
        *("2024013118", 202401311800, 45322.75, 1706724000, 1706724000000),
        pd.Timestamp("2024-01-31 19:00", tz="Europe/Paris"),
    ],
    ids=str,
)
def test_every_spelling_gives_the_same_time(written):
    assert_array_equal(parse_times([written, None]), np.array(["2024-01-31T18", "NaT"], "M8[us]"))


def test_midnight_and_noon():
    times = parse_times(["1/31/2024 12:00 AM", "1/31/2024 12:00 PM", "1/31/2024 24:00"])
    assert_array_equal(times, np.array(["2024-01-31T00", "2024-01-31T12", "2024-02-01"], "M8[us]"))


def test_the_order_of_day_and_month_is_settled_for_the_whole_column():
    assert parse_times(["01/02/2024", "13/02/2024"])[0] == np.datetime64("2024-02-01")
    assert parse_times(["01/02/2024", "02/13/2024"])[0] == np.datetime64("2024-01-02")
    assert parse_times(["01/02/2024"], day_first=False)[0] == np.datetime64("2024-01-02")
    with pytest.raises(InputError, match="either the day or the month"):
        parse_times(["01/02/2024", "02/02/2024"])
    with pytest.raises(InputError, match="day first in '13/02/2024' and the month first"):
        parse_times(["13/02/2024", "02/13/2024"])


@pytest.mark.parametrize("bad", ["2023-02-29", "2024-01-01 25:00", "Total", "2024-01-01 10:00 CST"])
def test_an_impossible_time_is_refused_by_row(bad):
    with pytest.raises(InputError, match="in row 2"):
        parse_times(["2024-01-01", bad])


def test_local_times_follow_summer_time_unless_they_state_a_zone():
    times = parse_times(["2024-01-01 06:00", "2024-07-01 07:00", "2024-07-01 12:00Z"], zone="america/chicago")
    assert pd.DatetimeIndex(times).hour.tolist() == [12, 12, 12]
    assert parse_times(["2024-07-01 06:00"], zone="UTC-6")[0] == np.datetime64("2024-07-01T12")
    with pytest.raises(InputError, match="Did you mean 'America/Chicago'"):
        parse_times(["2024-07-01"], zone="America/Chigaco")


@given(
    st.datetimes(pd.Timestamp("1900").to_pydatetime(), pd.Timestamp("2100").to_pydatetime()),
    st.sampled_from(["%Y%m%d%H%M%S", "%d.%m.%Y %H:%M:%S", "%b %d %Y %I:%M:%S %p", "%Y/%m/%d %H%M%S"]),
)
def test_what_strftime_writes_is_read_back(time, form):
    assert parse_times([time.strftime(form)])[0] == np.datetime64(time, "s")


def test_date_columns_are_found_by_content_and_bare_numbers_only_by_name():
    frame = pd.DataFrame(
        {
            "when": ["01/02/2024", "02/02/2024"],
            "Run Date": [20210504, 20210505],
            "pressure": [20210504, 20210505],
            "station": ["00164", "45000"],
            "date_marker": [48.0, 2020.0],
            "time_to_sunrise": [40000.5, 41000.0],
            "clock": ["12:30", "13:30"],
        }
    )
    assert date_columns(frame) == ["when", "Run Date"]


def test_names_match_without_regard_to_case_or_spaces():
    assert find_columns([" road temp", "t", "T"], ["Road_Temp", "T", "t"]) == ["Road_Temp", "t", "T"]
    with pytest.raises(InputError, match=r"no column 'road_tmp' or 'wind'\. Did you mean 'Road_Temp'"):
        find_columns(["road_tmp", "wind"], ["Road_Temp", "x"])
    with pytest.raises(InputError, match="could mean 'Lat' or 'LAT'"):
        find_column("lat", ["Lat", "LAT"])
