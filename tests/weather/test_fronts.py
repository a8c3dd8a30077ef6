import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from stormgrove import weather
from stormgrove.errors import InputError
from stormgrove.grids import Grid, distance_km, named_grid
from stormgrove.recipe.fronts import FrontDetection

EUROPE = Grid.from_axes(np.arange(40, 60.1, 0.25), np.arange(-15, 15.1, 0.25))


def km_east_of(meridian, grid):
    return 6371.229 * np.arcsin(
        np.cos(np.radians(grid.latitude)) * np.sin(np.radians(grid.longitude - meridian))
    )


def find(theta, grid, speed=10, **settings):
    u, settings = np.full(grid.shape, speed), FrontDetection(wind="full", **settings)
    return weather.find_cold_fronts(theta, grid, u=u, v=0 * u, settings=settings)


def step(x, amplitude=10):
    return 310 + amplitude * np.tanh(x / 100)


@pytest.mark.parametrize("smoother", ["neighbours", "gaussian"])
@pytest.mark.parametrize(
    ("grid", "meridian"),
    [
        (EUROPE, 0.1),
        (Grid.from_axes(np.arange(-60, -39, 1.0), np.arange(165, 196, 1.0)), 180),
        (named_grid("hrrr").crop(slice(200, 800, 3), slice(800, 1400, 3)), -90),
    ],
    ids=["Europe", "southern, across 180°", "Lambert at 9 km"],
)
def test_a_step_in_theta_e_is_one_cold_front_with_the_warm_side_ahead(grid, meridian, smoother):
    x = km_east_of(meridian, grid)
    (front,) = find(step(x), grid, smoother=smoother)
    inner = np.s_[grid.shape[0] // 4 : -grid.shape[0] // 4]
    distance = weather.front_distance([front], grid.latitude[inner], grid.longitude[inner])
    assert_allclose(distance.km, x[inner], rtol=0.005, atol=3)
    assert not distance.beyond_end.any()
    assert not find(step(x), grid, speed=-10, smoother=smoother)


def test_weak_short_and_uniform_fields_hold_no_front():
    x = km_east_of(0, EUROPE)
    assert not find(step(x, amplitude=2), EUROPE)
    assert not find(step(x), EUROPE, min_length_km=2500)
    assert not find(np.full(EUROPE.shape, 300), EUROPE)
    assert np.isnan(weather.front_distance([], [50], [0]).km).all()


def test_the_gradient_minimum_between_two_fronts_is_not_a_third():
    x = km_east_of(0, EUROPE)
    fronts = find(step(x - 200, 20) + step(x + 200, 20), EUROPE)
    assert len(fronts) == 2
    assert_allclose(weather.front_distance(fronts, 50, [-1, 1]).km, [128, -128], atol=8)


def test_pieces_join_across_a_small_gap_only():
    theta = step(km_east_of(0.1, EUROPE))
    theta[40] = np.nan
    assert [len(front.pieces) for front in find(theta, EUROPE, join_km=300)] == [2]
    assert len(find(theta, EUROPE, join_km=100, min_length_km=500)) == 2


def test_places_beyond_an_end_are_flagged_and_measured_to_it():
    fronts = find(step(km_east_of(0, EUROPE)), EUROPE)
    distance = weather.front_distance(fronts, [64, 50, np.nan], [1, 1, 1])
    assert distance.beyond_end.tolist() == [True, False, False]
    assert_allclose(distance.km[[0, 2]], [distance_km(64, 1, 60, 0), np.nan], atol=0.5)


def test_an_absent_field_is_named_rather_than_read_as_no_front():
    with pytest.raises(InputError, match="height"):
        weather.find_cold_fronts(np.ones(EUROPE.shape), EUROPE)
    with pytest.raises(InputError, match="θe"):
        find(np.full(EUROPE.shape, np.nan), EUROPE)


@pytest.mark.parametrize(("wind", "length"), [("geostrophic", 2930), ("full", 2370)])
def test_the_front_of_26_october_2010_agrees_with_an_independent_script(real_data, wind, length):
    with xr.open_dataset(real_data / "netcdf/gfs_2010102612_coldfront_ncss.nc") as source:
        level = source.sel(isobaric3=70_000, isobaric5=70_000).squeeze().sortby("lat").load()
    names = [
        "Temperature",
        "Relative_humidity",
        "Geopotential_height",
        "u-component_of_wind",
        "v-component_of_wind",
    ]
    temperature, relative, height, u, v = (level[f"{name}_isobaric"].values for name in names)
    dewpoint = weather.dewpoint_from_relative_humidity(temperature, relative)
    humidity = weather.specific_humidity_from_dewpoint(dewpoint, 70_000)
    theta = weather.equivalent_potential_temperature(temperature, humidity, 70_000)
    grid = Grid.from_axes(level.lat, level.lon)
    fronts = weather.find_cold_fronts(
        theta, grid, height=height, u=u, v=v, settings=FrontDetection(wind=wind)
    )
    assert len(fronts) == 4
    assert fronts[0].length_km == pytest.approx(length, abs=10)
    # Four points on the front, then Indianapolis, Chicago and Kansas City.
    places = [35, 37, 40, 43, 39.77, 41.88, 39.1], [-95.6, -92.6, -90.5, -90.8, -86.16, -87.63, -94.58]
    assert_allclose(weather.front_distance(fronts, *places).km, [0, 0, 0, 0, 364, 242, -280], atol=6)
