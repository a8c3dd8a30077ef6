import json
import pickle

import numpy as np
import pyproj
import pytest
from numpy.testing import assert_allclose

from stormgrove.errors import InputError
from stormgrove.grids import Grid, distance_km, geodesic, named_grid, nearest_point, wrap_longitude
from tests.builders.grids import EVERY_KIND

every_grid = pytest.mark.parametrize("grid", EVERY_KIND.values(), ids=EVERY_KIND)


def test_ncep_211_has_its_known_points():
    grid = named_grid("NCEP 211")
    assert_allclose(grid.position([24, 64], [52, 92]), [[35, 57.289], [-95, -49.386]], atol=1e-3)
    assert grid.spacing_km == pytest.approx(81.2705)
    assert np.sqrt(grid.box_outlines(np.array([24 * grid.shape[1] + 52]))[2][0]) == pytest.approx(
        80.0, abs=0.05
    )


def test_hrrr_points_lie_where_eccodes_puts_them():
    assert named_grid("hrrr").box_index([35.39, 44.88], [-97.6, 266.77]).tolist() == [745682, 1384443]


@every_grid
def test_locate_undoes_position(grid):
    rng = np.random.default_rng(0)
    row, column = (rng.uniform(-0.4, length - 0.6, 200) for length in grid.shape)
    latitude, longitude = grid.position(row, column)
    assert (np.abs(longitude) <= 180).all()
    assert_allclose(grid.locate(latitude, longitude % 360), [row, column], atol=1e-5)


@every_grid
def test_stored_and_sent_grids_are_equal_and_small(grid):
    again = Grid.from_json(json.loads(json.dumps(grid.to_json())))
    assert again == grid
    assert hash(again) == hash(grid)
    size = len(pickle.dumps(again))
    assert again.latitude.shape == grid.shape
    assert len(pickle.dumps(again)) == size


@every_grid
def test_a_crop_keeps_its_places(grid):
    part = np.s_[3:20:2, 5:17]
    assert_allclose(grid.crop(*part).latitude, grid.latitude[part], atol=1e-6)
    assert_allclose(wrap_longitude(grid.crop(*part).longitude - grid.longitude[part]), 0, atol=1e-6)


@pytest.mark.parametrize("name", [name for name, grid in EVERY_KIND.items() if grid.axes])
def test_cf_attributes_place_the_grid_for_pyproj_and_for_us(name):
    grid = EVERY_KIND[name]
    (y, x), attributes = grid.axes, grid.cf_attributes
    mapping = pyproj.CRS.from_cf({k: v for k, v in attributes.items() if k != "crs_wkt"})
    sphere = pyproj.CRS("+proj=longlat +R=6371229")
    east, north = pyproj.Transformer.from_crs(mapping, sphere, always_xy=True).transform(*np.meshgrid(x, y))
    for other in (grid, Grid.from_cf(attributes, x, y)):
        assert_allclose(other.latitude, north, atol=1e-5)
        assert_allclose(wrap_longitude(other.longitude - east), 0, atol=1e-5)


def test_a_lambert_wind_turns_to_true_north():
    grid = named_grid("hrrr")
    point = grid.box_index([40], [-118])
    assert_allclose(np.ravel(grid.earth_winds(10, 0, point)), [9.753, 2.209], atol=3e-3)


@every_grid
def test_a_wind_up_the_grid_blows_toward_the_next_row(grid):
    sphere, (row, column) = pyproj.Geod(a=1, b=1), np.indices(grid.shape)
    bearing = sphere.inv(*grid.position(row, column)[::-1], *grid.position(row + 0.01, column)[::-1])[0]
    expected = np.sin(np.radians(bearing)), np.cos(np.radians(bearing))
    assert_allclose(grid.earth_winds(np.zeros(grid.shape), np.ones(grid.shape)), expected, atol=5e-3)


@pytest.mark.parametrize("name", [name for name, grid in EVERY_KIND.items() if not grid.wraps])
def test_far_and_impossible_places_are_outside(name):
    grid = EVERY_KIND[name]
    north, east = grid.position(10, 10)
    assert not grid.contains([-north, np.nan, 95, north], [east + 180, east, east, np.nan]).any()
    assert grid.contains(*grid.position([3.9, 4.1, 10], [10, 10, 3]), margin=4).tolist() == [
        False,
        True,
        False,
    ]


def test_a_gaussian_grid_covers_the_poles():
    assert EVERY_KIND["gaussian"].box_index([-90, 90], [0, 359]).tolist() == [0, 31 * 64]


def test_a_single_point_has_a_box():
    assert Grid.from_axes([46.8], [9.8]).contains([46.85, 47.8], 9.8).tolist() == [True, False]


@pytest.mark.parametrize(
    "build",
    [
        lambda: Grid.from_axes([50, 49], [0, 1]),
        lambda: Grid.from_axes([49, 50], [1, 0]),
        lambda: Grid.from_axes([0, 3000], [0, 1]),
        lambda: Grid.from_coordinates(np.zeros((3, 3)), np.zeros((3, 3))),
        lambda: Grid.from_projection({"proj": "nowhere"}, shape=(2, 2), first=(0, 0), dx=1, dy=1),
        lambda: Grid.from_projection({"proj": "merc"}, shape=(2, 2), first=(0, 0), dx=0, dy=1),
        lambda: Grid.from_cf({"grid_mapping_name": "odd"}, [0, 1], [0, 1]),
    ],
)
def test_a_grid_that_cannot_be_placed_is_refused(build):
    with pytest.raises(InputError, match="cannot be placed"):
        build()


def test_bad_names_and_stored_grids_are_refused():
    with pytest.raises(InputError, match="Did you mean 'hrrr'"):
        named_grid("hrr")
    with pytest.raises(InputError, match="damaged"):
        Grid.from_json({"kind": "projected", "rows": 3})


def test_geodesics_are_on_the_ellipsoid():
    assert distance_km(0, 0, 90, 0) == pytest.approx(10001.966, abs=1e-3)  # WGS 84's quarter meridian
    assert_allclose(geodesic(0, 179.5, 0, -179.5), [111.3195, 90], atol=1e-4)


def test_nearest_point_passes_over_missing_and_distant_points():
    km, index = nearest_point([0, 0, np.nan], [0, 20, 0], [np.nan, 0, 0], [0, 1, 5], within_km=200)
    assert_allclose(km, [111.3195, np.nan, np.nan], atol=1e-3)
    assert index.tolist() == [1, -1, -1]
