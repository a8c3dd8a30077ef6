import metpy.calc as mp
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from stormgrove import weather
from stormgrove.grids import Grid
from tests.builders.grids import EVERY_KIND

RADIUS = 6371229
EUROPE = Grid.from_axes(np.arange(40, 60, 0.25), np.arange(-10, 20, 0.25))


def waves(grid):
    north, east = np.radians(grid.latitude), np.radians(grid.longitude)
    return 270 + 8 * np.sin(12 * east + 1) * np.cos(14 * north), 3000 + 90 * np.cos(10 * east) * np.sin(
        16 * north
    )


def for_metpy(values, unit):
    north, east = EUROPE.axes
    coordinates = {"latitude": ("latitude", north, {"units": "degrees_north"})}
    coordinates["longitude"] = ("longitude", east, {"units": "degrees_east"})
    field = xr.DataArray(values, coordinates, ("latitude", "longitude"), attrs={"units": unit})
    return field.metpy.assign_crs(grid_mapping_name="latitude_longitude", earth_radius=RADIUS)


@pytest.mark.parametrize("grid", EVERY_KIND.values(), ids=EVERY_KIND)
def test_a_northward_flow_converges_as_the_meridians_do(grid):
    # For v = cos φ, −∇·v = 2 sin φ / a.
    north = np.radians(grid.latitude)
    found = weather.convergence(0 * north, np.cos(north), grid)
    assert_allclose(found * RADIUS, 2 * np.sin(north), atol=0.02)


def test_q_vector_convergence_agrees_with_metpy():
    temperature, height = waves(EUROPE)
    wind = mp.geostrophic_wind(for_metpy(height, "m"))
    q = mp.q_vector(*wind, for_metpy(temperature, "K"), 700 * mp.basic.units.hPa)
    expected = -mp.divergence(*q).metpy.magnitude
    found = weather.convergence(*weather.q_vector(temperature, height, 70_000, EUROPE), EUROPE)
    assert_allclose(
        weather.geostrophic_wind(height, EUROPE), [each.metpy.magnitude for each in wind], atol=0.01
    )
    assert_allclose(found, expected, atol=5e-3 * np.abs(expected).max())


def test_q_vector_convergence_is_the_same_on_a_fine_grid():
    values = []
    for step in (0.25, 0.025):
        grid = Grid.from_axes(np.arange(45, 55.01, step), np.arange(-8, 8.01, step))
        found = weather.q_vector_convergence(*waves(grid), 70_000, grid)
        every = round(0.25 / step)
        values.append(found[::every, ::every][18:23, 28:37])
    assert_allclose(values[1], values[0], atol=0.1 * np.abs(values[0]).max())


@pytest.mark.parametrize("step", [0.25, 0.5, 0.05])
def test_smoothing_has_one_width_on_any_grid(step):
    grid = Grid.from_axes(np.arange(-8, 8.01, step), np.arange(0, 5, step))
    smooth = weather.synoptic_smooth(np.abs(grid.latitude) < 1e-6, grid)
    assert np.sqrt(np.average(grid.latitude**2, weights=smooth)) == pytest.approx(0.25 * 15**0.5, rel=0.04)


def test_smoothing_keeps_a_slope_and_does_not_spread_a_gap():
    assert_allclose(weather.synoptic_smooth(EUROPE.latitude, EUROPE), EUROPE.latitude)
    values = np.ones(EUROPE.shape)
    values[5:9, 5:9] = values[0, 20] = values[1, 30] = np.nan
    assert_allclose(weather.synoptic_smooth(values, EUROPE), values)


def test_distance_to_high_ground():
    grid = Grid.from_axes([0], [0, 1, 2, 3, 4])
    terrain = [[900, 600, 100, np.nan, 0]]
    assert_allclose(
        weather.distance_to_high_ground(terrain, grid, 500), [[0, 0, 111.32, np.nan, 333.96]], atol=0.01
    )
    assert np.isnan(weather.distance_to_high_ground(terrain, grid, 1000)).all()
