"""Counts and times of real files, against figures that were worked out independently."""

import csv
import json
from collections import defaultdict

import pandas as pd
import pytest

from stormgrove.observations import observation_format, read_observations, read_stations

MPH, KNOT = 0.44704, 1852 / 3600
KINDS = {"hail": "hail", "wind": "wind_report", "tornado": "tornado"}
TYPES = {
    "hail": {"hail"},
    "tornado": {"tornado"},
    "wind_report": {"thunderstorm wind", "tstm wnd gst", "tstm wnd dmg"},
}


@pytest.fixture(scope="module")
def files_with(real_data):
    """The files that have a given fact, each with all its facts."""
    facts = defaultdict(dict)
    with (real_data / "observation_checks.tsv").open() as file:
        for name, fact, value in list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]:
            try:
                facts[name][fact] = json.loads(value)
            except ValueError:
                facts[name][fact] = value

    def files_with(fact):
        found = [(real_data / name, known) for name, known in facts.items() if fact in known]
        assert found
        return found

    return files_with


def utc(text):
    return pd.to_datetime(str(text), utc=True).tz_convert(None)


def assert_span(frame, first, last):
    assert (frame["time"].min(), frame["time"].max()) == (utc(first), utc(last))


def values(frame, kind):
    return frame.loc[frame["kind"] == kind, "value"]


def test_spc_daily_files(files_with):
    for path, facts in files_with("convective_day"):
        dated = "_rpts" in path.name or "raw" in path.name
        frame = read_observations(path, **({} if dated else {"day": facts["convective_day"]}))
        rejected = sum(frame.attrs["rejected"].values())
        if "invented_or_spoiled_rows" in facts:  # three of them are well formed
            invented = (frame["latitude"] == 45) | (
                (frame["latitude"] == 32.3) & (frame["longitude"] == -94.42)
            )
            frame, rejected = frame[~invented], rejected + invented.sum()
        assert rejected == facts.get("invented_or_spoiled_rows", 0)
        for word, kind in KINDS.items():
            assert len(values(frame, kind)) == facts.get(f"{word}_reports", 0)
            assert values(frame, kind).isna().sum() == facts.get(f"{word}_UNK", 0)
        for fact, kind, unit in (("max_hail_in", "hail", 25.4), ("max_wind_mph", "wind_report", MPH)):
            assert fact not in facts or values(frame, kind).max() == pytest.approx(facts[fact] * unit)
        assert frame["time"].iloc[0] == utc(facts["first_row_utc"])
        assert_span(frame, facts["earliest_utc"], facts["latest_utc"])
        assert (frame["time"].dt.normalize() > utc(facts["convective_day"])).sum() == facts[
            "reports_on_next_date"
        ]


def test_the_spc_database(files_with):
    for path, facts in files_with("max_mag"):
        frame = read_observations(path)
        (kind,) = set(frame["kind"])
        size = (frame["value"] / {"hail": 25.4, "wind_report": KNOT, "tornado": 1}[kind]).round(6)
        assert kind[:4] in path.name
        assert len(frame) == facts.get("tornadoes_sg1", facts["rows"])
        assert len(frame) + sum(frame.attrs["rejected"].values()) == facts["rows"]
        assert frame["time"][0] == utc(facts["first_row_utc"])
        assert_span(frame, facts["earliest_utc"], facts["latest_utc"])
        assert (size.max(), size.fillna(-9).min()) == (facts["max_mag"], facts["min_mag"])
        # One of the unrated rows of 2021 is a part of a tornado.
        assert size.isna().sum() == facts.get("rows_mag_unknown", 0) - (path.name == "2021_torn.csv")
        for fact, least in {"sg1_EF2plus": 2, "ge_1in": 1, "ge_2in": 2, "ge_50kt": 50, "ge_65kt": 65}.items():
            assert fact not in facts or (size >= least).sum() == facts[fact]


def assert_types(frame, types):
    rejected = frame.attrs["rejected"]
    for kind, names in TYPES.items():
        expected = sum(count for name, count in types.items() if name.lower() in names)
        assert len(values(frame, kind)) == expected
    others = {
        name: count
        for name, count in types.items()
        if not any(name.lower() in each for each in TYPES.values())
    }
    assert rejected == {f"event type {name}": count for name, count in others.items()}


def test_storm_events(files_with):
    for path, facts in files_with("event_types"):
        frame = read_observations(path, position=(0.5, 0.5))
        assert_types(frame, facts["event_types"])
        assert frame["time"][0] == utc(facts["first_row_utc"])
        if len(frame) == facts["rows"]:
            assert_span(frame, facts["earliest_utc"], facts["latest_utc"])
            assert (
                read_observations(path).attrs["rejected"].get("no valid position", 0)
                == facts["rows_without_position"]
            )
        else:  # the first and last rows are of other event types
            ((start, end),) = frame.attrs["periods"]["hail"]
            assert utc(start) == utc(facts["earliest_utc"]) < utc(facts["latest_utc"]) < utc(end)


def test_local_storm_reports(files_with):
    for path, facts in files_with("types"):
        frame = read_observations(path)
        assert_types(frame, facts["types"])
        ((start, end),) = frame.attrs["periods"]["wind_report"]
        assert (utc(start), utc(end) - pd.Timedelta("1min")) == (utc(facts["earliest"]), utc(facts["latest"]))


def test_outlooks(files_with):
    for path, facts in files_with("labels"):
        frame = read_observations(path)
        assert frame["label"].tolist() == [label for label in facts["labels"] if label]
        assert all(shape.area > 0 for shape in frame["geometry"])
        for ((start, end),) in frame.attrs["periods"].values():
            assert (utc(start), utc(end)) == (utc(facts["valid"]), utc(facts["expire"]))


def test_isd_and_ghcnh(files_with):
    for path, facts in files_with("gust_qc"):
        frame = read_observations(path, position=(0.5, 0.5))
        gusts, rejected = values(frame, "gust").dropna(), frame.attrs["rejected"]
        assert len(gusts) == facts["valid_gusts_qc_not_2367"]
        assert len(gusts) + rejected.get("gust failed its quality check", 0) == facts["gusts_present"]
        if len(gusts):
            assert gusts.max() == facts["max_valid_gust_ms"]
            assert frame["time"][gusts.idxmax()] == utc(facts["first_time_of_max_gust"])
        types = facts["report_types"]
        assert rejected.get("daily or monthly summary", 0) == types.get("SOD", 0) + types.get("SOM", 0)
        # A record with neither wind nor temperature gives no row.
        heard = (
            frame["time"].nunique()
            + facts["repeated_timestamps"]
            + rejected.get("daily or monthly summary", 0)
        )
        if path.name.startswith(("014160", "024130")):
            assert heard < facts["records"]
        else:
            assert abs(heard - facts["records"]) <= facts["repeated_timestamps"], path.name
            assert_span(frame, facts["earliest_utc"], facts["latest_utc"])


def test_the_mobile_station_has_no_position(real_data):
    assert read_observations(real_data / "isd/00702699999.csv").attrs["rejected"] == {
        "no valid position": 6843
    }


def test_station_lists(files_with):
    ((path, facts),) = files_with("blank_lat")
    stations = read_stations(path)
    assert (len(stations), stations["site"][0]) == (facts["rows"], "00702699999")
    # One more station has a latitude but no longitude.
    assert stations["latitude"].isna().sum() == facts["blank_lat"] + facts["at_0_0"] + 1
    ((path, facts),) = files_with("lines")
    assert len(read_stations(path)) == facts["lines"] - 1


def test_asos(files_with):
    for path, facts in files_with("stations"):
        if path.parent.name != "asos":
            continue
        frame = read_observations(path, **({} if "gust_count" in facts else {"zone": "UTC"}))
        peaks = frame["sensor"] == "peak"
        assert frame["site"].nunique() == facts["stations"]
        assert (frame["time"][~peaks].min().date(), frame["time"].max()) == (
            utc(facts["earliest"]).date(),
            utc(facts["latest"]),
        )
        if "gust_count" in facts:
            gusts = values(frame[~peaks], "gust")
            assert (len(gusts), round(gusts.max(), 2)) == (facts["gust_count"], facts["gust_max_ms"])
            assert (
                peaks.sum() + frame.attrs["rejected"].get("repeated gust", 0) == facts["peak_wind_gust_count"]
            )
            assert round(frame["value"][peaks].max(), 2) == facts["peak_wind_gust_max_ms"]


def test_the_seattle_road_file(files_with):
    ((path, facts),) = files_with("min_road_F")
    frame = read_observations(path, units="degF", zone="America/Los_Angeles")
    road = (values(frame, "road_temperature") - 273.15) * 1.8 + 32
    assert len(road) + frame.attrs["rejected"].get("repeated road_temperature", 0) == facts["rows"]
    assert (round(road.min(), 2), round(road.max(), 2)) == (facts["min_road_F"], facts["max_road_F"])
    assert frame["site"].nunique() == facts["stations"]
    assert_span(frame, facts["earliest_as_written"] + "-08:00", facts["latest_as_written"] + "-08:00")


def test_cell_tracks(files_with):
    for path, facts in files_with("tracks"):
        frame = read_observations(path)
        assert len(frame) == facts["steps"]
        assert frame["site"].nunique() == (frame["time"] == frame["first_seen"]).sum() == facts["tracks"]
        assert frame["value"].max() == facts["max_MESH_mm"]
        assert_span(frame, facts["first"], facts["last"])


def test_training_tables_are_not_taken_for_observations(real_data):
    assert {observation_format(path) for path in (real_data / "tables").iterdir()} == {None}
