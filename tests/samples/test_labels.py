import json
from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stormgrove.errors import InputError
from stormgrove.grids import Grid, named_grid
from tests.builders.sampling import HOUR, IOWA, START, build, hourly, hourly_recipe, write_rwis

MINUTE = timedelta(minutes=1)
AIR = [{"field": "temperature_2m"}]
ROAD = {"unit": "degC", "match": ["-15 min", "0 min"], "pick": "latest", "sensors": "min"}
DAY = {"hours": [12], "window": ["0 h", "24 h"]}


def air(_):
    return {"temperature_2m": 270}


def at_sites(folder, labels, hours, features=AIR, **options):
    hourly(folder, hours, air)
    observations = {"sites": {"path": "*.csv", "options": {"zone": "UTC"}} | options}
    settings = hourly_recipe(
        features, cases={"hours": hours}, places={}, observations=observations, labels=labels
    )
    return build(settings, folder)


def test_the_coldest_sensor_s_latest_reading_in_the_quarter_hour_counts(tmp_path):
    noon = START + 12 * HOUR
    minutes = {-20: [-9, -9], -10: [3, -1], -5: [2], 5: [-7, -7], 44: [1, 1], 120: [0, -2]}
    write_rwis(
        tmp_path / "a.csv",
        [("A", (1, 1), noon + minute * MINUTE, values) for minute, values in minutes.items()],
    )
    write_rwis(tmp_path / "b.csv", [("far", (50, 1), noon, [1])])
    samples = at_sites(tmp_path, {"road_temperature": ROAD | {"disagree": "<= 0 degC"}}, [12, 13, 14])
    assert samples.columns["time"].dt.hour.tolist() == [12, 14]
    for name, expected in {"": [-1, -2], "_disagree": [1, 0], "_spread": [3, 2]}.items():
        assert_allclose(samples.column(f"road_temperature{name}"), expected, atol=1e-6)
    assert samples.notes["sites_outside"] == ["far"] and samples.unit("road_temperature") == "degC"


def test_spikes_wild_days_and_stuck_sensors_are_dropped_and_counted(tmp_path):
    series = {
        "good": lambda hour: hour / 4,
        "spike": lambda hour: 60 if hour == 12 else hour / 4,
        "stuck": lambda hour: hour / 30,
        "wild": lambda hour: 2.5 * hour - 30,
    }
    readings = [
        (site, (1, 1), START + hour * HOUR, [of(hour)]) for site, of in series.items() for hour in range(24)
    ]
    write_rwis(tmp_path / "a.csv", readings)
    checks = {"most_hourly_change": "54 degF", "most_daily_range": "50 degC", "least_daily_range": "1 K"}
    samples = at_sites(tmp_path, {"road_temperature": ROAD | checks}, [11, 12])
    assert samples.column("site").tolist() == ["good", "spike", "good"]
    assert sorted(samples.notes["rejected"].values()) == [1, 2, 2]


def test_the_latest_observation_is_the_last_one_available_at_the_issue_time(tmp_path):
    minutes = {10 * 60 + 45: 1, 10 * 60 + 55: 2, 12 * 60: 3, 18 * 60: 4}
    write_rwis(
        tmp_path / "a.csv",
        [("A", (1, 1), START + minute * MINUTE, [each]) for minute, each in minutes.items()],
    )
    features = [*AIR, {"name": "persistence", "observed": "road_temperature", "predictor": False}]
    samples = at_sites(tmp_path, {"road_temperature": ROAD}, [12, 18], features, delay="10 min")
    assert_allclose(samples.columns["persistence"], [1, np.nan], atol=1e-6)
    assert samples.names == ["temperature_2m"]


def test_a_gust_and_whether_one_is_reported(tmp_path):
    latitude, longitude = IOWA.position(2, 2)
    rows = {"11:54": "20,30", "12:10": "20,40", "12:54": "5,M", "14:30": "20,35", "14:54": "M,M"}
    lines = [f"AMW,2021-01-10 {time},{longitude:.4f},{latitude:.4f},{wind}" for time, wind in rows.items()]
    (tmp_path / "asos.csv").write_text("\n".join(["station,valid,lon,lat,sknt,gust", *lines]))
    labels = {"gust": {"unit": "kt"}, "reported": {"kind": "gust", "occurrence": True}}
    samples = at_sites(tmp_path, labels, [12, 13, 14, 15])
    assert_allclose(samples.column("gust"), [30, np.nan], atol=1e-4)
    assert_array_equal(samples.column("reported"), [1, 0])


def boxes_with(samples, name):
    marked = samples.column(name) == 1
    return set(zip(samples.column("grid_row")[marked], samples.column("grid_column")[marked], strict=True))


def on_grid_211(folder, labels, path, days=(0,), start=START, **cases):
    hours = [(start - START) // HOUR + 12 + 24 * day for day in days]
    hourly(folder, hours, air, grid=named_grid("ncep211"))
    cases = DAY | {"start": start.date(), "end": start.date() + timedelta(days[-1])} | cases
    return build(hourly_recipe(AIR, cases=cases, observations={"spc": {"path": path}}, labels=labels), folder)


def test_reports_mark_their_convective_day_and_an_absent_file_is_not_a_quiet_day(tmp_path):
    header = "Time,Speed,Location,County,State,Lat,Lon,Comments\n"
    rows = ["1200,58,A,B,OK,35.0,-95.0,", "1159,UNK,A,B,OK,35.0,-94.1,", "1500,57,A,B,OK,36.5,-95.0,"]
    (tmp_path / "210110_rpts_wind.csv").write_text(header + "\n".join(rows) + "\n")
    (tmp_path / "210111_rpts_wind.csv").write_text(header)
    wind = {"type": "reports", "kind": "wind_report", "threshold": ">= 50 kt"}
    labels = {"wind": wind, "sized": wind | {"unknown_size": False, "practically_perfect": "120 km"}}
    path = "{valid:%y%m%d}_rpts_wind.csv"
    samples = on_grid_211(tmp_path, labels, path, (0, 1, 2), most_lost=0.5)
    assert boxes_with(samples, "wind") == {(24, 52), (24, 53)} and boxes_with(samples, "sized") == {(24, 52)}
    assert samples.columns.groupby("case")["wind"].sum().to_dict() == {"2021-01-10": 2, "2021-01-11": 0}
    assert samples.column("sized_perfect").max() == pytest.approx(
        1 / (2 * np.pi * (120 / 81.271) ** 2), rel=0.01
    )
    assert "210112_rpts_wind.csv is missing" in " ".join(samples.notes["messages"])
    with pytest.raises(InputError, match="1 of the 3 files"):
        on_grid_211(tmp_path, labels, path, (0, 1, 2))


def test_a_tornado_marks_its_track(tmp_path):
    header = "om,yr,mo,dy,date,time,tz,st,stf,stn,mag,inj,fat,loss,closs,slat,slon,elat,elon,"
    header += "len,wid,ns,sn,sg,f1,f2,f3,f4,fc"
    row = "1,2021,1,10,2021-01-10,20:30:00,3,OK,40,0,2,0,0,0,0,35.0,-95.0,35.0,-93.2,100,50,1,1,1,1,0,0,0,0"
    (tmp_path / "torn.csv").write_text(f"{header}\n{row}\n")
    labels = {
        "tornado": {"type": "reports"},
        "start": {"type": "reports", "kind": "tornado", "tracks": False},
    }
    samples = on_grid_211(tmp_path, labels, "torn.csv")
    assert boxes_with(samples, "tornado") == {(24, 52), (24, 53), (24, 54)}
    assert boxes_with(samples, "start") == {(24, 52)}


def test_real_hail_reports_fall_in_the_boxes_that_pyproj_finds(real_data, tmp_path):
    import pandas as pd
    from pyproj import Proj

    path = real_data / "spc" / "240426_rpts_hail.csv"
    labels = {"hail": {"type": "reports", "threshold": ">= 2 in"}}
    samples = on_grid_211(tmp_path, labels, str(path), start=START.replace(2024, 4, 26))
    reports = pd.read_csv(path, usecols=["Size", "Lat", "Lon"], index_col=False).query("Size >= 200")
    cone = Proj(proj="lcc", lat_0=25, lat_1=25, lon_0=-95, R=6371229)
    x, y = ((np.array(cone(reports["Lon"], reports["Lat"])).T - cone(-133.459, 12.19)) / 81270.5).round().T
    assert boxes_with(samples, "hail") == set(zip(y, x, strict=True)) != set()


def test_an_outlook_gives_its_highest_level_and_no_rows_of_its_own(tmp_path):
    def area(label, size):
        ring = [[-95 + size * x, 35 + size * y] for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1))]
        times = {"VALID": "202101101200", "EXPIRE": "202101111200", "ISSUE": "202101100600"}
        about = {"DN": round(float(label) * 100), "LABEL": label, "LABEL2": "Hail Risk", **times}
        return {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [ring]},
            "properties": about,
        }

    outlook = {"type": "FeatureCollection", "features": [area("0.15", 0.2), area("0.05", 1)]}
    (tmp_path / "210110_hail.geojson").write_text(json.dumps(outlook))
    labels = {"outlook_hail": {"type": "outlook"}}
    days = (
        on_grid_211(tmp_path, labels, "{valid:%y%m%d}_hail.geojson", (0, 1))
        .column("outlook_hail")
        .reshape(2, 65, 93)
    )
    assert_allclose(days[0, 24, 52:55], [0.15, 0.05, 0])
    assert np.isnan(days[1]).all()

    # The next day's outlook is quiet. The first still holds at 03 UTC, and a window across both has none.
    quiet = {"DN": 0, "VALID": "202101111200", "EXPIRE": "202101121200", "ISSUE": "202101110600"}
    outlook["features"].append(area("0.05", 1) | {"geometry": None})
    outlook["features"][-1]["properties"] |= quiet
    (tmp_path / "210110_hail.geojson").write_text(json.dumps(outlook))
    hourly(tmp_path, [28, 36, 38], air, grid=named_grid("ncep211"))
    settings = hourly_recipe(
        AIR,
        cases={"start": "2021-01-11", "hours": [4, 12, 14], "window": ["-1 h", "1 h"]},
        places={"grid": "ncep211"},
        observations={"spc": {"path": "*.geojson"}},
        labels=labels,
    )
    levels = build(settings, tmp_path).column("outlook_hail").reshape(3, 65, 93)
    assert_allclose(levels[:, 24, 52], [0.15, np.nan, 0])


def test_a_cell_marks_its_widened_box_in_the_hour_of_its_first_detection(tmp_path):
    grid = Grid.from_axes(np.arange(49, 52, 0.25), np.arange(9, 12, 0.25))
    hourly(tmp_path, [15, 16, 17, 18], air, grid=grid)
    (tmp_path / "cells.csv").write_text(
        "id,time,north,south,east,west\n7,2021-01-10 16:55,50.125,50.05,10.05,10.0\n"
        "7,2021-01-10 17:00,51,50.9,11,10.9\n"
    )
    options = {"kind": "cell", "zone": "UTC", "period": ["2021-01-10T15:00", "2021-01-10T18:00"]}
    settings = hourly_recipe(
        AIR,
        cases={"hours": [15, 16, 17, 18], "window": ["0 h", "1 h"]},
        observations={"radar": {"path": "cells.csv", "options": options}},
        labels={"cell": {"type": "cells"}},
    )
    table = build(settings, tmp_path).columns
    assert table.groupby(table["time"].dt.hour)["cell"].sum().to_dict() == {15: 0, 16: 2, 17: 0}
    assert table.query("cell == 1")[["latitude", "longitude"]].to_numpy().tolist() == [[50, 10], [50.25, 10]]
