import numpy as np
import pytest

from stormgrove.errors import InputError
from stormgrove.fields import FieldIndex, inspect_fields, open_fields
from tests.builders.model_files import RUN, hours, wrfout


@pytest.fixture
def saved(tmp_path):
    def save(dataset, name="wrfout_d01"):
        dataset.to_netcdf(tmp_path / name)
        return tmp_path / name

    return save


def by_time(*values):
    return np.array(values)[:, None, None]


def test_winds_are_destaggered(saved):
    np.testing.assert_array_equal(FieldIndex(saved(wrfout())).read("u_wind_level1", RUN)[0], [1, 3, 5])


def test_winds_are_turned_by_the_files_angles(saved):
    index = FieldIndex(saved(wrfout(U10=10, V10=0, SINALPHA=0.6, COSALPHA=0.8)))
    assert [index.read(f"{axis}_wind_10m", RUN)[0, 0] for axis in "uv"] == pytest.approx([8, 6])
    assert index.columns(RUN).v[2, 0] == pytest.approx([0.6, 1.8, 3])


def test_any_pressure_level_or_height(saved):
    expected = {
        "temperature_800hPa": 304 * 0.8**0.2857,
        "height_750hPa": 2000 + 1000 * np.log(800 / 750) / np.log(800 / 700),
        "potential_temperature_750m": 301,
        "specific_humidity_800hPa": 0.01 / 1.01,
        "wind_speed_950hPa": 1,  # Underground, the wind is that of the lowest level.
        "temperature_950hPa": np.nan,
        "u_wind_500hPa": np.nan,
    }
    for names in (None, expected):
        index = FieldIndex(saved(wrfout(), f"wrfout {names is None}"), names=names)
        found = [index.read(name, RUN)[0, 0] for name in expected]
        np.testing.assert_allclose(found, list(expected.values()), rtol=1e-5)
    assert index.columns(RUN).height[:, 0, 0] == pytest.approx([500, 1500, 2500])
    assert index.columns(RUN).underground(95000).all()


def test_a_moving_nest_is_placed_at_each_time(saved):
    path = saved(wrfout(drift=0.1, T2=[[280], [281], [282]]))
    entries = inspect_fields(path, (40.1, -100))["fields"]
    assert [each["value"] for each in entries if each["name"] == "temperature_2m"] == [281, 280]
    assert open_fields(path).latitude[:, 0, 0].values == pytest.approx([40, 40.1])


def test_rain_adds_its_parts_and_buckets(saved):
    dataset = wrfout(3, RAINNC=by_time(0, 90, 5), I_RAINNC=by_time(0, 0, 1), RAINC=by_time(0, 1, 2))
    index = FieldIndex(saved(dataset.assign_attrs(BUCKET_MM=100)))
    assert index.read("precipitation", hours(2), window="1 h")[0, 0] == 16
    assert index.read("precipitation", hours(2), window="2 h")[0, 0] == 107


def test_extremes_cover_the_time_since_the_last_output(saved):
    paths = [
        saved(wrfout(1, first_hour=step / 2, UP_HELI_MAX=peak), f"w{step}")
        for step, peak in enumerate((0, 90, 20))
    ]
    index = FieldIndex(paths)
    assert np.isnan(index.read("max_updraft_helicity_2_5km", RUN)).all()
    assert index.read("max_updraft_helicity_2_5km", hours(1), window="1 h")[0, 0] == 90


@pytest.mark.parametrize(
    ("neighbour", "minutes"), [("14_45", 15), ("14_00", 60), ("16_00", 60), ("12_00", None)]
)
def test_a_lone_file_takes_its_window_from_its_neighbours(saved, neighbour, minutes):
    path = saved(wrfout(1, first_hour=3, UP_HELI_MAX=90), "wrfout_d01_2024-05-06_15_00_00")
    path.with_name(f"wrfout_d01_2024-05-06_{neighbour}_00").touch()
    index = FieldIndex(path)
    assert index.find("max_updraft_helicity_2_5km").window == (minutes and np.timedelta64(minutes, "m"))
    if not minutes:
        with pytest.raises(InputError, match=r"does not say what span of time.*ncrcat"):
            index.find("max_updraft_helicity_2_5km", hours(3), window="1 h")


def test_what_is_absent_is_named(saved):
    index = FieldIndex(saved(wrfout(MY_TRACER=3).drop_vars("PH")))
    assert index.read("MY_TRACER", RUN)[0, 0] == 3
    with pytest.raises(InputError, match="no boundary_layer_height"):
        index.find("boundary_layer_height", RUN)
    with pytest.raises(InputError, match="lacks the variable PH"):
        index.columns(RUN).height.max()
    with pytest.raises(InputError, match=r"bare: its grid cannot be placed"):
        FieldIndex(saved(wrfout().drop_vars("XLAT"), "bare"))
