import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from stormgrove.errors import InputError
from stormgrove.observations import describe_observations, read_observations, was_observed
from stormgrove.recipe.thresholds import Threshold

WIND = "Time,Speed,Location,County,State,Lat,Lon,Comments\n"
HAIL, TORNADO = WIND.replace("Speed", "Size"), WIND.replace("Speed", "F_Scale")
DATABASE = (
    "om,yr,mo,dy,date,time,tz,st,stf,stn,mag,inj,fat,loss,closs,slat,slon,elat,elon,len,wid,ns,sn,sg,"
    "f1,f2,f3,f4\n"
)
NAME = "240426_rpts.csv"


def daily(time="1500", size="UNK", place="Town", comment="Trees down."):
    return f"{time},{size},{place},Some,OK,34.94,-95.77,{comment}\n"


def archived(size, *, zone=3, end="0,0", width=0, segment=0, date="2011,4,27,2011-04-27"):
    return (
        f"1,{date},20:30:00,{zone},AL,1,0,{size},0,0,0,0,33.0,-87.0,{end},0,{width},0,0,{segment},0,0,0,0\n"
    )


def times(frame):
    return frame["time"].dt.strftime("%m-%d %H:%M").tolist()


def test_an_early_hour_belongs_to_the_next_date_and_commas_lose_no_row(read):
    rows = daily("0152", comment='"Trees, 6 in wide, down') + daily("1200", place="Big, Sky") + daily("5")
    frame = read(WIND + rows, NAME)
    assert times(frame) == ["04-27 01:52", "04-26 12:00", "04-27 00:05"]
    assert frame[["latitude", "longitude", "kind"]].drop_duplicates().to_numpy().tolist() == [
        [34.94, -95.77, "wind_report"]
    ]
    assert frame["value"].isna().all()
    assert frame.attrs["rejected"] == {}


def test_58_mph_is_severe_and_57_is_not(read):
    frame = read(WIND + daily(size=58) + daily(size="E57"), NAME)
    assert Threshold.parse(">= 50 kt").holds(
        frame["value"], frame.attrs["units"]["wind_report"]
    ).tolist() == [True, False]


def test_sections_and_a_title_that_gives_the_day(read):
    title = "Raw Hail LSR for 130401 12Z to 11:59Z the next day\n"
    frame = read(
        title + TORNADO + daily(size="EF2") + HAIL.replace("Size", "Size(1/100in.)") + daily(size=175) + WIND
    )
    assert frame[["kind", "value"]].to_numpy().tolist() == [["tornado", 2], ["hail", 44.45]]
    assert frame.attrs["periods"]["wind_report"] == [("2013-04-01T12:00:00", "2013-04-02T12:00:00")]


def test_a_daily_file_saved_by_a_spreadsheet(read):
    text = "Lon;Lat;State;County;Size;Time\r\n-95,77;34,94;OK;Some;100;152\r\n;;;;;\r\n"
    assert read(text.encode("utf-8-sig"), NAME).iloc[0].dropna().tolist() == [
        pd.Timestamp("2024-04-27 01:52"),
        34.94,
        -95.77,
        "hail",
        25.4,
    ]


def test_a_file_with_no_date_asks_for_it(read, tmp_path):
    with pytest.raises(InputError, match=r'today\.csv.*day="'):
        read(WIND + daily(), "today.csv")
    described = describe_observations(tmp_path / "today.csv")
    assert (described["rows"], described["first"], described["periods"]) == (1, None, {})
    assert "day=" in described["needs"]
    assert times(read(WIND + daily(), "today.csv", day="2013-05-19")) == ["05-19 15:00"]
    with pytest.raises(InputError, match="is for 2024-04-26"):
        read(WIND, NAME, day="2013-05-19")


def test_spoiled_rows_are_counted_by_reason(read):
    spoiled = daily("2460") + daily(size="fast") + daily(size=999) + daily().replace("34.94", "purple")
    frame = read(WIND + 6 * daily() + spoiled + "1500,60,Town,Some,OK,34.94,-9", NAME)
    assert len(frame) == 6
    reasons = [
        "no valid time",
        "unreadable magnitude",
        "impossible wind_report",
        "no valid position",
        "wrong number of cells",
    ]
    assert frame.attrs["rejected"] == dict.fromkeys(reasons, 1)


def test_an_empty_file_is_a_quiet_day_but_an_absent_or_spoiled_one_is_not(tmp_path):
    for day, text in {
        "01": HAIL,
        "02": HAIL + daily(size=100),
        "04": HAIL + daily("noon"),
        "05": HAIL,
    }.items():
        (tmp_path / f"2404{day}_rpts_hail.csv").write_text(text)
    frame = read_observations(sorted(tmp_path.iterdir()))
    starts = pd.date_range("2024-03-31 12:00", periods=7)
    ends = starts + pd.Timedelta("24h")
    assert was_observed(frame, "hail", starts, ends).tolist() == [
        False,
        True,
        True,
        False,
        False,
        True,
        False,
    ]
    assert not was_observed(frame, "tornado", starts, ends).any()


def test_a_file_of_unreadable_rows_is_refused(read):
    with pytest.raises(InputError, match=r"No row .* \(no valid time: 9 rows\)"):
        read(WIND + 9 * daily("noon"), NAME)


def test_the_database_keeps_central_standard_time_and_counts_a_tornado_once(read):
    whole = archived(4, end="34.0,-85.0", width=900, segment=1)
    frame = read(
        DATABASE + whole + 2 * archived(4, width=900, segment=2) + archived(-9, zone=9, width=10, segment=1)
    )
    assert times(frame) == ["04-28 02:30", "04-27 20:30"]
    assert (frame["time"][0] - pd.Timedelta("12h")).day == 27
    assert_allclose(frame[["value", "end_latitude", "end_longitude"]], [[4, 34, -85], [np.nan] * 3])
    assert frame.attrs["rejected"] == {"part of a tornado that is listed whole": 2}
    assert frame.attrs["periods"] == {"tornado": [("2011-04-01T06:00:00", "2011-05-01T06:00:00")]}


def test_the_database_hazard_is_told_by_content_or_asked_for(read):
    assert read(DATABASE + archived(1.75))[["kind", "value"]].to_numpy().tolist() == [["hail", 44.45]]
    headless = read(archived(50) + archived(0))
    assert set(headless["kind"]) == {"wind_report"}
    assert_allclose(headless["value"], [25.7222, np.nan], atol=1e-4)
    with pytest.raises(InputError, match='kind="hail"'):
        read(DATABASE + archived(2))
    assert read(DATABASE + archived(2), kind="hail")["value"][0] == 50.8


def test_a_year_that_the_database_lacks_was_not_observed(read):
    frame = read(DATABASE + archived(1.75) + archived(1.75, date="2013,2,1,2013-02-01"))
    assert [(start[:7], end[:7]) for start, end in frame.attrs["periods"]["hail"]] == [
        ("2011-04", "2012-01"),
        ("2013-01", "2013-03"),
    ]


@pytest.mark.parametrize(
    ("names", "date"), [("BEGIN_YEARMONTH,BEGIN_DAY", "195005,4"), ("BEGIN_DATE", "05/04/1950")]
)
def test_storm_events_in_local_standard_time(read, names, date):
    rows = [
        "5,Hail,EST-5,1.00,,35,-80",
        "1830,Thunderstorm Wind,MST,50,,35,-105",
        "900,Tornado,GST10,0,EF3,13,144",
        "900,Tornado,CST,0,EFU,35,-97",
        "900,Hail,UNK,1,,35,-97",
        "900,Hail,CST,1,,,",
        "900,Drought,CST,,,,",
    ]
    header = f"{names},BEGIN_TIME,EVENT_TYPE,CZ_TIMEZONE,MAGNITUDE,TOR_F_SCALE,BEGIN_LAT,BEGIN_LON\n"
    frame = read(header + "".join(f"{date},{row}\n" for row in rows))
    assert times(frame) == ["05-04 05:05", "05-05 01:30", "05-03 23:00", "05-04 15:00"]
    assert_allclose(frame["value"], [25.4, 25.7222, 3, np.nan], atol=1e-4)
    assert frame.attrs["rejected"] == {
        "event type Drought": 1,
        "unknown time zone": 1,
        "no valid position": 1,
    }


def test_local_storm_reports_as_csv_and_as_geojson(read):
    rows = [("HAIL", 1.0), ("TSTM WND GST", 60), ("TSTM WND DMG", None), ("NON-TSTM WND GST", 70)]
    text = "VALID,VALID2,LAT,LON,MAG,TYPETEXT\n"
    text += "".join(f"202405070213,2024/05/07 02:13,35.75,-98.18,{size},{kind}\n" for kind, size in rows)
    place = {"valid": "2024-05-07T02:13:00Z", "lat": 35.75, "lon": -98.18}
    features = [{"properties": place | {"typetext": kind, "magnitude": size}} for kind, size in rows]
    for frame in (read(text), read(json.dumps({"features": features}))):
        assert times(frame) == ["05-07 02:13"] * 3
        assert_allclose(frame["value"], [25.4, 26.8224, np.nan])
        assert frame.attrs["rejected"] == {"event type NON-TSTM WND GST": 1}
    covered = read(text, period=("2024-05-06T12:00", "2024-05-07T07:00-05:00")).attrs["periods"]
    assert covered["tornado"] == [("2024-05-06T12:00:00", "2024-05-07T12:00:00")]
