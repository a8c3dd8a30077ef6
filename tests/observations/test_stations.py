import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from stormgrove.errors import InputError
from stormgrove.observations import read_stations
from tests.builders.isd import isd_record

ASOS = (
    "station,valid,tmpf,sknt,gust,peak_wind_gust,peak_wind_time\nJFK,2020-08-04 "
    "14:54,32,25,39,47,2020-08-04 14:39\n"
)


def of(frame, kind):
    return frame[frame["kind"] == kind]


def isd_csv(*rows):
    header = "STATION,DATE,LATITUDE,LONGITUDE,ELEVATION,REPORT_TYPE,WND,TMP,OC1\n"
    return header + "".join(
        f'72000012345,2020-01-01T0{hour}:00:00,40.0,-105.0,1500,FM-15,"270,5,N,0051,5","-0025,5","{gust}"\n'
        for hour, gust in enumerate(rows)
    )


def test_isd_tells_a_gust_from_a_missing_one_from_none(read):
    groups = ["OC100515", "OC199999", "", "OC103007"]
    fixed = "".join(isd_record(f"202001010{hour}00", extra=group) for hour, group in enumerate(groups))
    frame = read(gzip.compress(fixed.encode()))
    assert_allclose(of(frame, "gust")["value"], [5.1, np.nan])
    assert of(frame, "wind_speed")["gusting"].tolist() == [True, True, False, True]
    assert_allclose(of(frame, "air_temperature")["value"], 270.65)
    assert frame.loc[0, ["latitude", "longitude", "site", "elevation"]].tolist() == [
        40,
        -105,
        "72000012345",
        1500,
    ]
    assert frame.attrs["rejected"] == {"gust failed its quality check": 1}
    pd.testing.assert_frame_equal(read(isd_csv("0051,5", "9999,9", "", "0300,7")), frame)


def test_a_gust_group_in_the_remarks_is_not_a_gust(read):
    assert of(read(isd_record(extra="MW1051", remarks="OC103005")), "gust").empty


def test_a_station_at_0_0_is_rejected_unless_it_is_placed(read):
    record = isd_record(position="+00000+000000")
    frame = read(record)
    assert (len(frame), frame.attrs["rejected"], frame.attrs["periods"]) == (0, {"no valid position": 1}, {})
    stations = pd.DataFrame({"USAF": [720000], "WBAN": [12345], "LAT": [34.5], "LON": [291.0]})
    assert read(record, stations=stations).loc[0, ["latitude", "longitude"]].tolist() == [34.5, -69]
    assert read(record, position=(1, 2)).loc[0, ["latitude", "longitude"]].tolist() == [1, 2]


def test_summaries_repeats_and_broken_records_are_counted(read):
    gusty = isd_record(extra="MW1051OC101505")
    text = 2 * gusty + isd_record(kind="SOD") + isd_record("202002300000") + "junk\r\n\n" + gusty[:-9]
    frame = read(text)
    assert len(frame) == 3
    reasons = ["daily or monthly summary", "no valid time", "malformed record", "record cut short"]
    assert frame.attrs["rejected"] == dict.fromkeys(
        [*reasons, *(f"repeated {kind}" for kind in frame["kind"])], 1
    )


def test_a_long_silence_is_not_covered(read):
    frame = read("".join(isd_record(f"202001{day}0000") for day in ("01", "02", "09")))
    assert [(start[8:10], end[8:10]) for start, end in frame.attrs["periods"]["gust"]] == [
        ("01", "02"),
        ("09", "09"),
    ]


def test_the_hours_maximum_includes_the_peak_wind(read):
    remarked = isd_record("202008041454", extra="OC102015", remarks="METAR 18025G39KT RMK PK WND 18047/1439")
    for frame in (read(ASOS, zone="UTC"), read(remarked, peaks=True)):
        gusts = of(frame, "gust")
        assert gusts["value"].max() == pytest.approx(24.18, abs=0.005)
        assert gusts.loc[gusts["value"].idxmax(), ["time", "sensor"]].tolist() == [
            pd.Timestamp("2020-08-04 14:39"),
            "peak",
        ]


def test_a_peak_before_midnight_and_a_synoptic_gust(read):
    text = isd_record("202001020005", remarks="PK WND 18040/55") + isd_record(
        "202001020600", extra="OD139900701999"
    )
    gusts = of(read(text, peaks=True), "gust")
    assert gusts["time"].astype(str).tolist() == ["2020-01-01 23:55:00", "2020-01-02 06:00:00"]
    assert_allclose(gusts["value"], [20.578, 7], atol=0.001)


@pytest.mark.parametrize("layout", ["parts", "date", "parquet"])
def test_ghcnh(read, layout):
    table = pd.DataFrame(
        {"wind_gust": [18.5, 30.0, 31.0, None], "wind_gust_Quality_Code": ["", "w", "7", ""]}
    )
    table = table.assign(LATITUDE=40.6, LONGITUDE=-73.8, wind_speed=5.0, wind_speed_Report_Type="FM15-METAR")
    if layout == "parts":
        table = table.assign(Station_ID="USW00094789", Year=2025, Month=1, Day=1, Hour=range(4), Minute=51)
    else:
        table = table.assign(STATION="USW00094789", DATE=[f"2025-01-01T0{hour}:51:00" for hour in range(4)])
    frame = read(table.to_parquet() if layout == "parquet" else table.to_csv(sep="|", index=False))
    assert of(frame, "gust")[["time", "value", "report_type"]].to_numpy().tolist() == [
        [pd.Timestamp("2025-01-01 00:51"), 18.5, "FM-15"]
    ]
    assert of(frame, "wind_speed")["gusting"].tolist() == [True, True, True, False]
    assert frame.attrs["rejected"] == {"gust failed its quality check": 2}


def test_an_asos_zone_comes_from_the_file_or_is_asked_for(read):
    with pytest.raises(InputError, match='zone="UTC"'):
        read(ASOS)
    with_metar = ASOS.replace("time\n", "time,metar\n").replace("14:39\n", "14:39,KJFK 041854Z 18025G39KT\n")
    for frame in (
        read(ASOS, zone="America/New_York"),
        read("#DEBUG: Time Zone     -> America/New_York\n" + ASOS, zone="UTC"),
        read(ASOS.replace("valid", "valid(America/New_York)")),
        read(with_metar),
    ):
        assert of(frame, "gust")["time"].dt.strftime("%H:%M").tolist() == ["18:54", "18:39"]
        assert of(frame, "air_temperature")["value"].tolist() == [273.15]


def test_a_download_without_gusts_cannot_say_that_there_were_none(read):
    frame = read("station,valid, sknt \nORD,2010-10-23 00:51,7.00\nORD,2010-10-23 01:51,M\n", zone="UTC")
    assert frame["gusting"].isna().tolist() == [True]
    assert "gust" not in frame.attrs["periods"]


def test_rwis_keeps_each_pavement_sensor_and_no_probe_below(read):
    text = (
        "station,obtime,longitude,latitude,subf,tfs0,tfs0_text,tfs1,gust\nRAMI4,2021-01-10 "
        "12:05,-93.6,42.0,40,32,Dry,-999,10\n"
    )
    frame = read(text + "RAMI4,2021-01-10 12:10,-93.6,42.0,40,,Dry,23,\n", zone="UTC")
    road = of(frame, "road_temperature")
    assert road["sensor"].tolist() == ["tfs0", "tfs1"]
    assert_allclose(road["value"], [273.15, 268.15])
    assert frame.attrs["rejected"] == {"impossible road_temperature": 1}


def test_an_unreadable_rwis_position_is_counted_and_an_absent_one_is_kept(read):
    rows = (f"R{at},2021-01-10 12:05,{lon},42.0,32\n" for at, lon in enumerate(["-93.6", "-9x.6", ""]))
    frame = read("station,obtime,longitude,latitude,tfs0\n" + "".join(rows), zone="UTC")
    assert (frame["site"].tolist(), frame.attrs["rejected"]) == (["R0", "R2"], {"no valid position": 1})


def test_an_apology_is_not_data(read):
    with pytest.raises(InputError, match="observed"):
        read("Sorry, no results found for query!")


def test_a_station_list_needs_positions():
    with pytest.raises(InputError, match="site, latitude and longitude"):
        read_stations(pd.DataFrame({"site": ["A"]}))


def test_present_weather_gives_the_type_of_precipitation(read):
    codes = {"-RA BR": 1, "+TSRA": 1, "-FZDZ SN": 3, "FZFG -SN": 5, "-RASN": 7, "-SNPL": 8}
    written = [*codes, "BLSN", "VCSH", "FZFG", "M"]
    lines = [f"ORD,2020-01-01 {hour:02}:51,30,{code}\n" for hour, code in enumerate(written)]
    frame = read("station,valid,tmpf,wxcodes\n" + "".join(lines), zone="UTC")
    assert of(frame, "precipitation_type")["value"].tolist() == list(codes.values())


@pytest.mark.parametrize("block", [1, 2, 7, 150])
def test_groups_are_found_across_the_blocks_that_a_file_is_searched_in(read, monkeypatch, block):
    text = "".join(
        isd_record(f"202001010{hour}00", extra=f"OC101{hour}05", remarks="OC103005") for hour in range(4)
    )
    monkeypatch.setattr("stormgrove.observations.isd._BYTES_AT_ONCE", block)
    monkeypatch.setattr("stormgrove.observations.isd._RECORDS_AT_ONCE", 3)
    assert of(read(text), "gust")["value"].tolist() == pytest.approx([10, 11, 12, 13])
