import json

import numpy as np
import pytest

from stormgrove.errors import InputError
from stormgrove.fields import GribField, inspect_fields, open_fields, write_grib
from stormgrove.fields.grib import reader
from tests.builders.model_files import RUN, hours, lambert_grid, small_grid

RAMP = np.arange(12.0).reshape(3, 4)


def field(name="gust", offset=0, end=0, run=RUN, grid=None, **more):
    return GribField(name, RAMP + offset, grid or small_grid(), run, hours(end), **more)


@pytest.fixture
def saved(tmp_path):
    def save(*fields, name="a.grib2"):
        write_grib(tmp_path / name, fields)
        return tmp_path / name

    return save


def test_values_are_read_only_when_used(saved, monkeypatch):
    decoded = []
    unpack = reader.unpack
    monkeypatch.setattr(reader, "unpack", lambda message: decoded.append(message) or unpack(message))
    dataset = open_fields(
        saved(*(field(offset=10 * step, end=step) for step in range(4)), field("visibility"))
    )
    assert "gust" in repr(dataset)
    assert not decoded
    assert dataset.gust.sel(time=hours(2), latitude=41, longitude=-98).item() == 26
    assert len(decoded) == 1
    np.testing.assert_array_equal(
        dataset.gust[[3, 1, 3], ::-1, [0, 2]], [RAMP[::-1, ::2] + n for n in (30, 10, 30)]
    )
    assert dataset.visibility.isnull().all(["latitude", "longitude"]).values.tolist() == [
        False,
        True,
        True,
        True,
    ]


def test_runs_get_a_dimension_only_where_they_overlap(saved):
    series = open_fields(saved(field(end=1), field(end=2, run=hours(1))))
    assert (series.gust.dims[0], list(series.run.values)) == ("time", [RUN, hours(1)])
    lagged = open_fields(saved(field(end=2), field(offset=5, end=2, run=hours(1)), name="b"))
    assert lagged.gust.sel(run=hours(1), time=hours(2))[0, 0] == 5


def test_members_by_number_by_path_or_by_name(saved):
    numbered = open_fields(saved(field(member=1), field(offset=5, member=3), field("terrain_height")))
    assert numbered.gust[:, 0, 0, 0].values.tolist() == [0, 5]
    assert "member" not in numbered.terrain_height.dims
    paths = [saved(field(offset=n, end=step), name=f"m{n}/f{step}.grib2") for n in (1, 2) for step in (0, 1)]
    assert open_fields(paths).gust.sel(member="m2")[:, 0, 0].values.tolist() == [2, 2]
    assert open_fields({"arw": paths[0], "fv3": paths[2]}).member.values.tolist() == ["arw", "fv3"]


def test_grids_and_windows_are_kept_apart(saved):
    rain = [field("precipitation", hours_, 12, window=f"{hours_} h") for hours_ in (12, 1, 3)]
    dataset = open_fields(saved(*rain, field(end=12), field(end=12, grid=lambert_grid())))
    firsts = {name: each[0, 0, 0].item() for name, each in dataset.items()}
    assert firsts == {
        "precipitation": 1,
        "precipitation_3h": 3,
        "precipitation_since_start": 12,
        "gust": 0,
        "gust_grid2": 0,
    }
    assert dataset.precipitation_start.values == [hours(11)]
    assert dataset.gust_grid2.dims == ("time", "y_2", "x_2")
    assert dataset.longitude_2[0, 0].item() == pytest.approx(-118)


def test_names_and_period(saved):
    path = saved(*(field(f"{axis}_wind_10m", end=step) for axis in "uv" for step in range(3)))
    dataset = open_fields(path, ["wind_speed_10m"], period=("2024-05-06T13:00", "2024-05-06T14:00"))
    np.testing.assert_allclose(dataset.to_dataarray()[0], [RAMP * 2**0.5] * 2, rtol=1e-6)
    with pytest.raises(InputError, match="no gust"):
        open_fields(path, ["gust"])


def test_inspection_is_plain_json(saved):
    path = saved(field("temperature_2m", 280, end=0.25))
    (entry,) = json.loads(json.dumps(inspect_fields(path, (41.2, 261.4))))["fields"]
    expected = {
        "name": "temperature_2m",
        "units": "K",
        "level": "2m",
        "valid_time": "2024-05-06T12:15:00Z",
        "value": 285,
    }
    assert expected.items() <= entry.items()
    assert inspect_fields(path, (43, -99))["fields"][0]["value"] is None
    with pytest.raises(InputError, match="latitude, then the longitude"):
        inspect_fields(path, (-99, 41))
