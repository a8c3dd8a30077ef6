import netCDF4
import numpy as np
import pytest
from metpy.interpolate import log_interpolate_1d
from numpy.testing import assert_allclose, assert_array_equal

from stormgrove import weather

nan = np.nan


@pytest.mark.parametrize("order", [1, -1])
def test_interpolation_agrees_with_metpy_in_either_order(order):
    rng = np.random.default_rng(0)
    pressure = np.linspace(1e5, 3e4, 12)[:, None, None] + rng.uniform(0, 3000, (12, 4, 5))
    values = rng.normal(size=pressure.shape)
    found = weather.interpolate_columns(values[::order], pressure[::order], 7e4, log=True)
    assert found.dtype == np.float32
    assert_allclose(found, log_interpolate_1d(7e4, pressure, values, axis=0)[0], atol=2e-5)


def test_beyond_a_column_is_missing_or_its_nearer_end():
    values, levels, target = np.tile([[1.0], [2], [4]], 6), [10, 20, 30], [5, 10, 25, 30, 35, nan]
    assert_array_equal(weather.interpolate_columns(values, levels, target), [nan, 1, 3, 4, nan, nan])
    surface = weather.find_surface(levels, target, outside="nearest")
    assert_array_equal(surface(values), [1, 1, 3, 4, 4, nan])
    assert surface.outside.tolist() == [True, False, False, False, True, True]


def test_one_list_of_levels_serves_a_whole_grid():
    assert_array_equal(
        weather.interpolate_columns(np.indices((3, 2, 4))[0], [10, 20, 30], 15), np.full((2, 4), 0.5)
    )


def test_a_missing_level_is_not_bridged_and_not_read_without_need():
    assert_array_equal([weather.interpolate_columns([nan, 2, 4], [1, 2, 3], z) for z in (1.5, 2)], [nan, 2])
    assert np.isnan(weather.interpolate_columns([1, 2, 4], [1, nan, 3], 2, outside="nearest"))


def test_a_shallow_boundary_layer_is_floored():
    assert weather.surface_lapse_rate(290, [289.5, 288.5], [50, 150], 10) == pytest.approx(10)


def test_richardson_height_by_hand():
    # Ri is 0 at 500 m and (9.80665 / 300) × 3 × 1000 / (13² + 1) = 0.57686 at 1010 m.
    found = weather.bulk_richardson_height([10, 500, 1010], [300, 300, 303], [5, 10, 18], [0, 0, 0])
    assert found == pytest.approx(500 + 510 * 0.25 / 0.57686, rel=1e-4)


def test_both_branches_of_the_gust_by_hand():
    height, u = np.array([[50], [200], [500], [900], [1500]]), np.array([[11], [30], [20], [40], [90]])
    height, u, top = np.tile(height, 3), np.tile(u, 3), [800, 60, nan]
    assert_allclose(weather.upp_gust(10, height, u, 0 * u, top), [16, 10.97, nan])
    assert_allclose(weather.upp_profile_gust(10, height, u, 0 * u, top), [28, 28, nan])
    assert_allclose(weather.upp_profile_gust(10, height, u, 0 * u, [950, 950, 950]), 50)
    assert_allclose(weather.upp_profile_gust(50, height, u, 0 * u, top), [50, 50, nan])


@pytest.mark.parametrize(
    ("file", "where", "expected"),
    [
        ("wrfout_tibet_2005092100_allvars.nc", (2, 4, 5), [2.644, 2.644, 12.245, 10.340, 2003, 2.99]),
        ("wrfout_katrina_d02_moving_nest.nc", (0, 24, 24), [15.887, 11.785, 5.612, 5.514, 585, 15.16]),
    ],
)
def test_real_wrf_columns_agree_with_an_independent_script(real_data, file, where, expected):
    names = ["U", "V", "PH", "PHB", "P", "PB", "T", "QVAPOR", "T2", "U10", "V10"]
    with netCDF4.Dataset(real_data / "wrf" / file) as source:
        wrf = {name: source[name][where[0]] for name in names}
    u, v = (wrf["U"][..., 1:] + wrf["U"][..., :-1]) / 2, (wrf["V"][:, 1:] + wrf["V"][:, :-1]) / 2
    interfaces = (wrf["PH"] + wrf["PHB"] - wrf["PH"][0] - wrf["PHB"][0]) / 9.81
    height, pressure, theta = (interfaces[1:] + interfaces[:-1]) / 2, wrf["P"] + wrf["PB"], wrf["T"] + 300
    surfaces = [weather.find_surface(pressure, level, outside="nearest") for level in (95_000, 85_000)]
    temperature = weather.temperature_from_potential_temperature(theta, pressure)
    top = weather.bulk_richardson_height(height, weather.virtual_temperature(theta, wrf["QVAPOR"]), u, v)
    found = [weather.wind_speed(surface(u), surface(v)) for surface in surfaces]
    found += [weather.surface_lapse_rate(wrf["T2"], temperature, height, depth) for depth in (1000, 2000)]
    found += [
        top,
        weather.upp_gust(weather.wind_speed(wrf["U10"], wrf["V10"]), height, u, v, top, interfaces),
    ]
    assert_allclose([each[where[1:]] for each in found], expected, rtol=1e-3)
