import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import shapefile
import shapely
from numpy.testing import assert_allclose

from stormgrove.errors import InputError
from stormgrove.observations import COLUMNS, describe_observations, observation_format, read_observations
from stormgrove.tables import write_table
from tests.builders.isd import isd_record

ROAD = (
    "StationName,Where,DateTime,RoadSurfaceTemperature\n"
    "Bridge,POINT (-122.3 47.6),02/25/2020 02:14:00 PM,32\n"
    "Bridge,POINT (-122.3 47.6),11/01/2020 01:30:00 AM,41\n"
)
SQUARE = [[-100, 35], [-100, 37], [-98, 37], [-98, 35], [-100, 35]]


def test_a_road_file_asks_once_for_its_unit_and_zone(read):
    with pytest.raises(InputError, match=r"unit of 'RoadSurfaceTemperature'.*units=.*zone="):
        read(ROAD)
    frame = read(ROAD, units="°F", zone="America/Los_Angeles")
    assert frame.iloc[0].dropna().tolist() == [
        pd.Timestamp("2020-02-25 22:14"),
        47.6,
        -122.3,
        "Bridge",
        "road_temperature",
        pytest.approx(273.15),
    ]
    assert frame.attrs["rejected"] == {"local time that a clock change skips or repeats": 1}


def test_any_table_given_its_columns(read):
    text = "Nr;Tag;Zeit;B;L;Spur 1;Spur 2;Regen\n007;01.02.2024;13:30;50,5;350;-1,5;kaputt;0,2\n"
    frame = read(
        text,
        values={"road_temperature": ["spur 1", "spur 2"], "rain": "Regen"},
        units={"road_temperature": "degC", "Regen": "mm"},
        columns={"site": "nr", "latitude": "B", "longitude": "L"},
        zone="UTC+1",
    )
    assert frame.iloc[0].tolist() == [
        pd.Timestamp("2024-02-01 12:30"),
        50.5,
        -10,
        "007",
        "Spur 1",
        "road_temperature",
        271.65,
    ]
    assert frame["value"][1] == 0.2
    assert frame.attrs["units"] == {"road_temperature": "K", "rain": "mm"}
    assert frame.attrs["rejected"] == {"unreadable road_temperature": 1}


def test_a_header_may_state_the_unit_and_zone(read):
    assert read("Time (UTC),lat,lon,Gust (km/h)\n2024-01-01 06:00,50,8,36\n")["value"][0] == pytest.approx(10)


def test_a_list_of_reports_needs_no_values(read):
    frame = read("time,lat,lon\n2024-01-01T06:00Z,50,8\n", kind="hail")
    assert (frame["kind"][0], np.isnan(frame["value"][0])) == ("hail", True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"timezone": "UTC"}, "Did you mean 'zone'"),
        ({"day": "soon"}, "`day` cannot be 'soon'"),
        ({"zone": "Pacific time", "units": "degF"}, "not a time zone"),
        ({"zone": "UTC", "units": "kt"}, "RoadSurfaceTemperature.*cannot be converted"),
        ({"values": {"gust": "RoadTemperature"}}, "Did you mean 'RoadSurfaceTemperature'"),
    ],
)
def test_wrong_options_are_named(read, options, cause):
    with pytest.raises(InputError, match=cause):
        read(ROAD, **options)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_observations_that_were_saved_are_read_back(read, tmp_path, suffix):
    frame = read(isd_record(extra="OC101505") + isd_record("202001011554"))
    write_table(frame, tmp_path / f"saved.{suffix}")
    kept = [*COLUMNS, "gusting"]
    pd.testing.assert_frame_equal(read_observations(tmp_path / f"saved.{suffix}")[kept], frame[kept])


def test_formats_are_told_by_content_and_other_files_are_left_alone(tmp_path):
    files = {
        "a.csv": isd_record(),
        "b.csv": "date,station,gust,vmax\n2020-01-01,A,9,8\n",
        "c": "GRIB\0\0\0\2",
        "d": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert [observation_format(tmp_path / name) for name in [*files, "absent"]] == [
        "ISD",
        None,
        None,
        None,
        None,
    ]
    described = json.loads(json.dumps(describe_observations(tmp_path / "a.csv"), allow_nan=False))
    assert (described["format"], described["sites"], described["first"]) == ("ISD", 1, "2020-01-01T14:54:00")
    assert (described["kinds"][0]["name"], described["kinds"][0]["max"]) == ("wind_speed", 5.1)


def test_a_cell_table_marks_first_detections_even_where_ids_return(read):
    rows = [("16:05", 1), ("16:00", 1), ("16:05", 2), ("22:00", 1)]
    frame = read(
        "id,time,north,south,east,west\n"
        + "".join(f"{cell},2016-06-01T{time}Z,51,50,9,8\n" for time, cell in rows)
    )
    assert frame["first_seen"].dt.strftime("%H:%M").tolist() == ["16:00", "16:00", "16:05", "22:00"]
    assert frame.loc[0, ["kind", "site", "latitude", "longitude", "north", "west"]].tolist() == [
        "cell",
        "1",
        50.5,
        8.5,
        51,
        8,
    ]
    assert frame.attrs["periods"] == {"cell": [("2016-06-01T16:00:00", "2016-06-01T23:00:00")]}


def konrad3d(cells):
    head = "<head><metadata><reference_time>2026-06-01T16:05:00Z</reference_time></metadata></head>"
    return f'<?xml version="1.0"?><konrad3d>{head}<cells>{cells}</cells></konrad3d>'


def test_konrad3d(read):
    cell = """<feature><metadata><identifier>12#</identifier>
    <reference_time>2026-06-01T16:05:00Z</reference_time></metadata>
    <geometry><covered_area>-1000000000</covered_area>
    <centroid_3d><geodetic_coordinate><latitude>50.1</latitude><longitude>8.2</longitude>
    </geodetic_coordinate></centroid_3d><polygons_projected><geodetic_coordinates><polygon>
    <latitudes>50.0 50.3 50.1</latitudes><longitudes>8.1 8.2 8.4</longitudes>
    </polygon></geodetic_coordinates></polygons_projected></geometry>
    <intensity><max_value>58.5</max_value></intensity>
    <tracking><reference_time_first_detection>2026-06-01T15:50:00Z</reference_time_first_detection></tracking>
    </feature>"""
    frame = read(konrad3d(cell))
    measured = ["latitude", "longitude", "value", "north", "south", "east", "west", "area"]
    assert_allclose(frame[measured], [[50.1, 8.2, 58.5, 50.3, 50, 8.4, 8.1, np.nan]])
    assert frame.loc[0, ["site", "first_seen"]].tolist() == ["12", pd.Timestamp("2026-06-01 15:50")]
    quiet = read(konrad3d(""))
    assert (len(quiet), quiet.attrs["periods"]) == (
        0,
        {"cell": [("2026-06-01T16:05:00", "2026-06-01T16:10:00")]},
    )
    for broken in (konrad3d(cell)[:-30], '<!DOCTYPE k [<!ENTITY a "b">]><konrad3d>&a;</konrad3d>'):
        with pytest.raises(InputError, match="not sound KONRAD3D"):
            read(broken)


def outlook(*labels, geometry=None):
    times = {"VALID": "202503151630", "EXPIRE": "202503161200", "ISSUE": "202503151634"}
    geometry = geometry or {"type": "Polygon", "coordinates": [SQUARE]}
    features = [
        {"geometry": geometry, "properties": times | {"DN": 0, "LABEL": label, "LABEL2": words}}
        for label, words in labels
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def test_outlooks_give_probabilities_categories_and_shapes(read):
    frame = read(outlook(("0.05", "5% Tornado Risk"), ("SIGN", "10% Significant Tornado Risk"), ("ENH", "")))
    assert frame["kind"].tolist() == ["outlook_tornado", "outlook_significant_tornado", "outlook_category"]
    assert frame["value"].tolist() == [0.05, 0.1, 4]
    assert frame["geometry"][0].equals(shapely.box(-100, 35, -98, 37))
    assert frame.loc[0, ["time", "end", "issued"]].map(lambda time: f"{time:%d %H%M}").tolist() == [
        "15 1630",
        "16 1200",
        "15 1634",
    ]
    with pytest.raises(InputError, match="which hazard"):
        read(outlook(("0.05", "")))


def test_an_empty_outlook_covers_its_day_with_no_area(read):
    frame = read(
        outlook(("", ""), geometry={"type": "GeometryCollection", "geometries": []}), "day1otlk_hail.geojson"
    )
    assert (len(frame), frame.attrs["periods"]) == (
        0,
        {"outlook_hail": [("2025-03-15T16:30:00", "2025-03-16T12:00:00")]},
    )


def test_an_outlook_as_iem_zips_it(read):
    parts, packed = {end: io.BytesIO() for end in ("shp", "shx", "dbf")}, io.BytesIO()
    with shapefile.Writer(**parts) as writer:
        for name in ("ISSUE", "EXPIRE", "PRODISS", "THRESHOLD", "CATEGORY"):
            writer.field(name, "C")
        writer.poly([SQUARE])
        writer.record("202005231200", "202005241200", "202005230558", "0.15", "WIND")
    with zipfile.ZipFile(packed, "w") as archive:
        for end, part in parts.items():
            archive.writestr(f"outlooks.{end}", part.getvalue())
    row = read(packed.getvalue()).iloc[0]
    assert (row["kind"], row["value"], row["time"].hour, row["issued"].hour, row["geometry"].area) == (
        "outlook_wind",
        0.15,
        12,
        5,
        4,
    )


@pytest.mark.parametrize(
    "text",
    ['{"features": [', '{"features": ' + "[" * 100_000, '{"features": [3]}'],
    ids=["cut", "deep", "odd"],
)
def test_broken_geojson_is_refused(read, text):
    with pytest.raises(InputError, match="not whole GeoJSON"):
        read(text)


@pytest.mark.parametrize(
    ("name", "hour"),
    [
        ("time (UTC-6)", 18),
        ('"Date Time, GMT-06:00"', 18),
        ("time_utc+1", 11),
        ("TimeUTC", 12),
        ("outcome", 9),
    ],
)
def test_a_header_states_a_zone_with_its_offset_or_none(read, name, hour):
    frame = read(f"site,{name},gust (kt)\nA,2020-01-01 12:00,20\n", zone="UTC+3")
    assert frame["time"].dt.hour.tolist() == [hour]


def test_deep_nesting_is_refused(read):
    shape = {"type": "Polygon", "coordinates": [SQUARE]}
    for _ in range(100):
        shape = {"type": "GeometryCollection", "geometries": [shape]}
    for text in outlook(("ENH", ""), geometry=shape), konrad3d("<feature>" * 5000 + "</feature>" * 5000):
        with pytest.raises(InputError, match="nested deeper than the limit of 64"):
            read(text)
