import json
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import stormgrove as sg
from stormgrove.products import read_districts, read_sites
from tests.builders.freezing import FEATURES, chance, freezing_model, place, write_run

# On row 0, column 4 has skin temperatures of 2, −1, −3 and 1 °C at 07, 08, 09 and 10 UTC.
SITES = pd.DataFrame(
    [
        {"site": "=bridge"} | place(0, 4),
        {"site": "warm"} | place(0, 14),
        {"site": "far", "latitude": 10, "longitude": 10},
    ]
)


def table(folder, files, model=None, **options):
    sg.forecast(model or freezing_model(), files, out=folder / "out.csv", **options)
    return pd.read_csv(folder / "out.csv")


def test_onset_duration_and_peak_in_a_time_zone(files, tmp_path):
    bridge, warm, far = table(tmp_path, files, sites=SITES, above="70%", zone="america/boise").itertuples()
    assert bridge.site == "'=bridge"
    assert (bridge.onset, bridge.end, bridge.duration_hours) == (
        "2024-01-10 01:00-07:00",
        "2024-01-10 03:00-07:00",
        2,
    )
    assert (bridge.peak, bridge.peak_time) == (pytest.approx(chance(-3), abs=1e-3), "2024-01-10 02:00-07:00")
    assert pd.isna(warm.onset) and warm.duration_hours == 0 and warm.times_out_of_range == 2
    assert np.isnan([far.peak, far.duration_hours]).all() and far.marks.startswith("Outside the grid")


def test_an_absent_hour_adds_nothing_to_the_duration(files, tmp_path):
    assert table(tmp_path, [*files[:2], files[3]], sites=SITES, above=0.01)["duration_hours"][0] == 3


def test_times_stay_apart_when_the_clocks_go_back(tmp_path):
    files = write_run(tmp_path, run=datetime(2024, 11, 3, 6), leads=(1, 2))
    rows = table(tmp_path, files, sites=SITES[:1], series=True, zone="America/Boise")
    assert rows["time"].tolist() == ["2024-11-03 01:00-06:00", "2024-11-03 01:00-07:00"]
    np.testing.assert_allclose(rows["forecast"], chance(np.array([2, -1])), atol=1e-3)


def test_overlapping_windows_count_each_hour_once(files, tmp_path):
    model = freezing_model({"cases": {"window": ["0 h", "3 h"]}})
    row = table(tmp_path, files, model, sites=SITES).iloc[0]
    assert (row["onset"], row["end"], row["duration_hours"]) == (
        "2024-01-10 08:00+00:00",
        "2024-01-10 12:00+00:00",
        4,
    )


def districts(path, shapes):
    features = [
        {"properties": {"code": 1, "Name": name}, "geometry": shape} for name, shape in shapes.items()
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def test_a_district_takes_its_highest_box(files, tmp_path):
    def line(*points):
        return [[*place(*point).values()][::-1] for point in points]

    def square(low, high):
        return {
            "type": "Polygon",
            "coordinates": [line((low, low), (low, high), (high, high), (high, low), (low, low))],
        }

    road = {"type": "LineString", "coordinates": line((0, 7), (0, 12))}
    shapes = {"large": square(3.6, 8.5), "tiny": square(8.1, 8.2), "road": road, "away": square(100, 110)}
    rows = table(tmp_path, files, districts=districts(tmp_path / "d.geojson", shapes))
    assert rows["district"].tolist() == list(shapes)
    np.testing.assert_allclose(rows["peak"], chance(np.array([4.5 - 7, 9 - 7, 0, np.nan])), atol=1e-3)


def test_districts_in_metres_are_refused(tmp_path):
    path = districts(tmp_path / "d.geojson", {"A": {"type": "Point", "coordinates": [500000, 4600000]}})
    with pytest.raises(sg.InputError, match="'A' is not in degrees"):
        read_districts(path)


def test_sites_as_people_save_them(tmp_path):
    (tmp_path / "s.csv").write_text(
        "Our bridges\n\nHeight;Bridge;LAT;Lon\n3;Pont é;41,9;-117,1\n;;;\n4;B;42,0;-117,0\n"
    )
    assert read_sites(tmp_path / "s.csv").to_numpy().tolist() == [["Pont é", 41.9, -117.1], ["B", 42, -117]]
    with pytest.raises(sg.InputError, match="'A' at latitude -117"):
        read_sites(pd.DataFrame({"site": ["A"], "lat": [-117], "lon": [42]}))


def test_a_model_that_reads_sensors_gives_a_table_and_no_map(files, tmp_path):
    sampling = {
        "features": [*FEATURES, {"observed": "road_temperature"}],
        "observations": {
            "rwis": {"path": "*", "options": {"values": {"road_temperature": "t"}, "units": "degC"}}
        },
        "labels": {"road_temperature": {"unit": "degC"}},
        "cases": {"issued": "1 h"},
    }
    SITES[:1].assign(time="2024-01-10T06:00Z", t=1).to_csv(tmp_path / "seen.csv", index=False)
    options = {"model": freezing_model(sampling), "observations": tmp_path / "seen.csv"}
    assert table(tmp_path, files, **options)["duration_hours"].tolist() == [2]
    with pytest.raises(sg.InputError, match="has no map"):
        sg.forecast(files=files, out=tmp_path / "a.png", **options)
