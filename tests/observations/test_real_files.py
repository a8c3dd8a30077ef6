"""Counts and times of real files, against figures that were worked out independently."""

import csv
import json
import re
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest

from stormgrove.observations import observation_format, read_observations, read_stations
from stormgrove.observations.reading import _read_file
from stormgrove.observations.source import Source
from stormgrove.recipe.observations import ObservationOptions
from stormgrove.tables import parse_times, read_table, table_keys
from stormgrove.verification import verify

MPH, KNOT = 0.44704, 1852 / 3600
KINDS = {"hail": "hail", "wind": "wind_report", "tornado": "tornado"}
TYPES = {
    "hail": {"hail"},
    "tornado": {"tornado"},
    "wind_report": {"thunderstorm wind", "tstm wnd gst", "tstm wnd dmg"},
}


# Each file has one of these facts, by which a test asks for it.
MARKS = {
    *("convective_day", "max_mag", "event_types", "types", "labels", "gust_qc", "blank_lat", "lines"),
    *("earliest", "min_road_F", "tracks", "cat_rt_1", "sites", "rmse_vmax", "wind_severe_15km"),
}
ONLY_OF_THE_TEXT = {
    "rows_with_commas_in_comment": "comments are not read; the counts show that those rows are kept",
    "lines_not_of_declared_length": "the count of records shows that those lines are read",
    "rows_with_other_wind_groups": "these groups hold no gust at the report's time, and give no rows",
}


class Facts(dict):
    """A file's facts, which know whether they have been looked up."""

    def __init__(self):
        self.used = set()

    def __getitem__(self, name):
        self.used.add(name)
        return super().__getitem__(name)

    def get(self, name, default=None):
        return self[name] if name in self else default  # noqa: SIM401


@pytest.fixture
def facts(real_data):
    facts = defaultdict(Facts)
    with (real_data / "observation_checks.tsv").open() as file:
        for name, fact, value in list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]:
            try:
                facts[name][fact] = json.loads(value)
            except ValueError:
                facts[name][fact] = value
    return facts


@pytest.fixture
def files_with(real_data, facts):
    """The files that have a given fact, each with all its facts. The test must use every one."""
    given = []

    def files_with(fact, folder=""):
        found = [(real_data / name, each) for name, each in facts.items() if fact in each and folder in name]
        assert found and fact in MARKS
        given.extend(found)
        return found

    yield files_with
    assert not {
        (path.name, name) for path, each in given for name in {*each} - each.used - {*ONLY_OF_THE_TEXT}
    }


def test_every_file_has_a_test(facts):
    assert [name for name, known in facts.items() if not MARKS & set(known)] == []


def every_row(path, **options):
    """The reader's time, position and other keys of each row, rejected rows included."""
    return _read_file(Source(path, ObservationOptions(**options))).shared


def cells(path):
    """The columns as the readers see them, for those that they do not pass on."""
    return Source(path, ObservationOptions()).columns()


def tally(text):
    return Counter(text.to_pylist())


def span(times):
    return pd.Timestamp(times.min()), pd.Timestamp(times.max())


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
        columns = cells(path)
        assert np.isnan(every_row(path)["latitude"]).sum() == facts["rows_zero_start_position"]
        assert list(columns.written)[-len(facts["last_columns"]) :] == facts["last_columns"]
        for name in {"tz", "sg", "mt"} & set(facts):
            assert tally(columns.text(name)) == facts[name]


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
        rows = every_row(path)
        assert len(rows["time"]) == facts["rows"]
        assert span(rows["time"]) == (utc(facts["earliest_utc"]), utc(facts["latest_utc"]))
        assert np.isnan(rows["latitude"]).sum() == facts["rows_without_position"]
        assert tally(cells(path).text("cz_timezone")) == facts["time_zones"]


def test_local_storm_reports(files_with):
    for path, facts in files_with("types"):
        frame = read_observations(path)
        assert_types(frame, facts["types"])
        assert len(frame) + sum(frame.attrs["rejected"].values()) == facts["reports"]
        ((start, end),) = frame.attrs["periods"]["wind_report"]
        assert (utc(start), utc(end) - pd.Timedelta("1min")) == (utc(facts["earliest"]), utc(facts["latest"]))


def test_outlooks(files_with):
    for path, facts in files_with("labels"):
        frame = read_observations(path)
        assert frame["label"].tolist() == [label for label in facts["labels"] if label]
        assert all(shape.area > 0 for shape in frame["geometry"])
        drawn = [each for each in facts["geometry_types"] if each != "GeometryCollection"]
        assert [shape.geom_type for shape in frame["geometry"]] == drawn
        for ((start, end),) in frame.attrs["periods"].values():
            assert (utc(start), utc(end)) == (utc(facts["valid"]), utc(facts["expire"]))


def test_isd_and_ghcnh(files_with):
    for path, facts in files_with("gust_qc"):
        frame = read_observations(path, position=(0.5, 0.5))
        gusts, rejected = values(frame, "gust").dropna(), frame.attrs["rejected"]
        assert len(gusts) == facts["valid_gusts_qc_not_2367"]
        assert len(gusts) + rejected.get("gust failed its quality check", 0) == facts["gusts_present"]
        if len(gusts):
            assert gusts.max() == facts["max_valid_gust_ms"] == facts["max_gust_any_qc_ms"]
            assert frame["time"][gusts.idxmax()] == utc(facts["first_time_of_max_gust"])
        # The reader keeps of a quality code only whether it passes.
        assert len(gusts) == sum(count for code, count in facts["gust_qc"].items() if code not in "2367")
        assert sum(facts["gust_qc"].values()) == facts["gusts_present"]
        types = facts["report_types"]
        assert rejected.get("daily or monthly summary", 0) == types.get("SOD", 0) + types.get("SOM", 0)
        rows = every_row(path)
        assert len(rows["time"]) == facts["records"]
        assert pd.Series(rows["time"]).duplicated().sum() == facts["repeated_timestamps"]
        assert span(rows["time"]) == (utc(facts["earliest_utc"]), utc(facts["latest_utc"]))
        short = {re.sub(r"-[A-Za-z]+$", "", name).replace("-", ""): count for name, count in types.items()}
        assert {name.replace("-", ""): count for name, count in tally(rows["report_type"]).items()} == short
        assert "columns" not in facts or len(Source(path, ObservationOptions()).names) == facts["columns"]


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
    assert stations["site"].str.contains("[A-Za-z]").sum() == facts["usaf_with_letters"]
    assert cells(path).numbers("end").max() == facts["latest_END"]
    ((path, facts),) = files_with("lines")
    assert ",".join(cells(path).written.values()) == facts["first_line"]
    assert len(read_stations(path)) == facts["lines"] - 1


def test_asos(files_with):
    for path, facts in files_with("earliest", "asos/"):
        options = {} if "gust_count" in facts else {"zone": "UTC"}
        frame, times = read_observations(path, **options), every_row(path, **options)["time"]
        peaks = frame["sensor"] == "peak"
        assert (len(times), frame["site"].nunique()) == (facts["rows"], facts["stations"])
        assert span(times) == (utc(facts["earliest"]), utc(facts["latest"]))
        if "gust_count" in facts:
            gusts = values(frame[~peaks], "gust")
            assert (len(gusts), round(gusts.max(), 2)) == (facts["gust_count"], facts["gust_max_ms"])
            assert (
                peaks.sum() + frame.attrs["rejected"].get("repeated gust", 0) == facts["peak_wind_gust_count"]
            )
            assert round(frame["value"][peaks].max(), 2) == facts["peak_wind_gust_max_ms"]
            assert gusts.max() / KNOT == pytest.approx(facts["gust_max_kt"])
            assert frame["value"][peaks].max() / KNOT == pytest.approx(facts["peak_wind_gust_max_kt"])
            stamps = zip(pd.DatetimeIndex(times), cells(path).text("metar").to_pylist(), strict=True)
            matching = sum(f"{time:%d%H%M}Z" in metar for time, metar in stamps)
            assert matching == facts["rows_whose_valid_matches_METAR_Z_time"]


def test_the_seattle_road_file(files_with):
    ((path, facts),) = files_with("min_road_F")
    frame = read_observations(path, units="degF", zone="America/Los_Angeles")
    road = (values(frame, "road_temperature") - 273.15) * 1.8 + 32
    assert len(road) + frame.attrs["rejected"].get("repeated road_temperature", 0) == facts["rows"]
    assert (round(road.min(), 2), round(road.max(), 2)) == (facts["min_road_F"], facts["max_road_F"])
    assert (road <= 32).sum() == facts["road_le_32F"]
    table = read_table(path)
    assert (table["RoadSurfaceTemperature"] == table["AirTemperature"]).sum() == facts["road_equals_air"]
    assert frame["site"].nunique() == facts["stations"]
    assert_span(frame, facts["earliest_as_written"] + "-08:00", facts["latest_as_written"] + "-08:00")


def test_cell_tracks(files_with):
    for path, facts in files_with("tracks"):
        frame = read_observations(path)
        assert len(frame) == facts["steps"]
        assert frame["site"].nunique() == (frame["time"] == frame["first_seen"]).sum() == facts["tracks"]
        assert frame["value"].max() == facts["max_MESH_mm"]
        assert_span(frame, facts["first"], facts["last"])


def test_the_road_tables(files_with):
    ((path, facts),) = files_with("cat_rt_1")
    table = read_table(path)
    keys = table_keys(table, time="date")
    assert (*table.shape, table["cat_rt"].sum()) == (facts["rows"], facts["columns"], facts["cat_rt_1"])
    assert len(keys[["latitude", "longitude"]].drop_duplicates()) == facts["distinct_lat_lon"]
    assert keys["time"].dt.normalize().nunique() == facts["days"]
    assert_span(keys, facts["first"], facts["last"])
    for name in ("vbd_flux", "vdd_flux"):
        assert (table[name] == table["low_cloud"]).sum() == facts[f"rows_{name}_equals_low_cloud"]
    ((path, facts),) = files_with("sites")
    table = read_table(path)
    assert (len(table), table["RWIS_site"].nunique()) == (facts["rows"], facts["sites"])
    assert (table["vbd_flux"] == table["low_cloud"]).sum() == facts["rows_vbd_flux_equals_low_cloud"]


def test_the_gust_and_storm_tables(files_with):
    ((path, facts),) = files_with("rmse_vmax")
    table = read_table(path)
    gust = table["fx"]
    assert (len(table), len(np.unique(parse_times(table["date"])))) == (facts["rows"], facts["days"])
    assert ((gust >= 25).sum(), (gust > 50).sum()) == (facts["fx_ge_25"], facts["fx_gt_50"])
    assert gust.nlargest(8).tolist() == facts["fx_largest"]
    scores = verify(table, forecast="vmax", observed="fx", scores="rmse")["scores"]
    assert round(scores["rmse"]["value"], 3) == facts["rmse_vmax"]
    ((path, facts),) = files_with("wind_severe_15km")
    table = read_table(path)
    assert len(table) == facts["rows"]
    for name in ("wind_severe_15km", "tornado_severe_15km"):
        assert table[name].sum() == facts[name]


def test_training_tables_are_not_taken_for_observations(real_data):
    assert {observation_format(path) for path in (real_data / "tables").iterdir()} == {None}
