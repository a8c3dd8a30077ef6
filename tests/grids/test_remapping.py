import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stormgrove.errors import InputError
from stormgrove.grids import REMAP_METHODS, Grid, boxes, grid_sampler, named_grid, remapper, site_sampler
from tests.builders.grids import EVERY_KIND

nan = np.nan
SQUARE = Grid.from_axes([10, 11], [20, 21])
FINE = Grid.from_axes(np.arange(10), np.arange(10))
COARSE = Grid.from_axes([2, 7], [2, 7, 12])


def test_sites_by_hand():
    values, places = [[0, 1], [2, 3]], ([10.25, 11, 9.8, 9.4], [20.75, 21, 20, 20])
    assert_array_equal(site_sampler(SQUARE, *places, "nearest")(values), [1, 3, 0, nan])
    assert_array_equal(site_sampler(SQUARE, *places, "bilinear")(values), [1.25, 3, nan, nan])


def test_a_missing_corner_matters_only_if_it_has_weight():
    sampler = site_sampler(SQUARE, [10, 10, 10.5], [20, 20.5, 20.5], "bilinear")
    assert_array_equal(sampler([[0, 1], [nan, 3]]), [0, 0.5, nan])
    assert_array_equal(sampler(np.ma.masked_equal([[0, 1], [-999, 3]], -999)), [0, 0.5, nan])


@pytest.mark.parametrize("start", [0, 180, 356, -180])
def test_global_grids_give_the_same_value_wherever_they_start(start):
    grid = Grid.from_axes([-1, 1], np.arange(start, start + 360, 2) % 360)
    east = np.array([-180, -179, -5, -1, 0, 179, 355, 359])
    found = site_sampler(grid, 0, east, "bilinear")(np.sin(np.radians(grid.longitude)))
    assert_allclose(found, np.sin(np.radians(east)), atol=2e-4)


@pytest.mark.parametrize("grid", EVERY_KIND.values(), ids=EVERY_KIND)
def test_bilinear_is_exact_for_a_plane_and_keeps_leading_axes(grid):
    rng = np.random.default_rng(1)
    index = [rng.uniform(0, length - 1, 50) for length in grid.shape]
    assert_allclose(
        site_sampler(grid, *grid.position(*index), "bilinear")(np.indices(grid.shape)), index, atol=3e-3
    )


@pytest.mark.parametrize("method", ["nearest", "bilinear"])
def test_no_sites_and_no_site_inside(method):
    assert site_sampler(SQUARE, [], [], method)(np.ones((2, 2))).shape == (0,)
    assert np.isnan(site_sampler(SQUARE, [0, nan], [0, 0], method)(np.ones((3, 2, 2)))).all()


def test_budget_needs_half_of_its_points():
    values, budget = np.arange(100.0).reshape(10, 10), grid_sampler(FINE, COARSE, "budget")
    assert_array_equal(budget(values), [[22, 27, nan], [72, 77, nan]])
    values[:2, :5] = values[2, :2] = nan
    assert budget(values)[0, 0] == pytest.approx(np.nanmean(values[:5, :5]))
    values[2, 2] = nan
    assert np.isnan(budget(values)[0, 0])


def test_a_formula_can_be_computed_only_where_the_budget_reads():
    source = named_grid("hrrr").crop(slice(400, 600), slice(800, 1000))
    budget = grid_sampler(source, named_grid("ncep211"), "budget")
    values = np.random.default_rng(2).random(source.shape, dtype=np.float32)
    assert budget.points.size < source.size / 20
    assert_array_equal(budget.combine(budget.gather(values) ** 2), budget(values**2))


@pytest.mark.parametrize("method", ["nearest", "bilinear", "budget", "max", "min", "mean"])
def test_a_uniform_field_keeps_its_exact_value(method):
    source = named_grid("ncep218").crop(slice(100, 180), slice(200, 290))
    result = remapper(source, EVERY_KIND["lambert"], method)(np.full(source.shape, 273.15))
    assert set(result[~np.isnan(result)]) == {np.float32(273.15)}


def test_box_statistics_equal_pandas_groups():
    source, target = named_grid("hrrr").crop(slice(300, 450), slice(200, 411)), named_grid("ncep211")
    values = np.random.default_rng(3).normal(size=source.shape).astype(np.float32)
    values[:60, :60] = values[::7, ::3] = nan
    labels = target.box_index(source.latitude, source.longitude).ravel()
    groups, box = (
        pd.Series(values.ravel()).dropna().groupby(labels[~np.isnan(values.ravel())]),
        boxes(source, target),
    )
    expected = {name: groups.agg(name) for name in ("max", "min", "mean", "count")}
    for name, table in expected.items():
        assert_allclose(
            remapper(source, target, name)(values).ravel(), table.reindex(range(target.size)), atol=1e-6
        )
    reaching = groups.agg(lambda each: (each >= 1).sum()).reindex(range(target.size))
    assert_array_equal(box.count(values, 1).ravel(), reaching)
    largest, points = box.locate_max(values)
    assert_array_equal(points.ravel(), groups.idxmax().reindex(range(target.size), fill_value=-1))
    assert_array_equal(box.pick(-values, points), -largest)


@pytest.mark.parametrize("target", EVERY_KIND.values(), ids=EVERY_KIND)
def test_every_point_is_counted_in_the_box_that_exact_projection_gives(target):
    north, east = (float(each) for each in target.position(target.shape[0] - 3, 0))
    plane = {"proj": "stere", "lat_0": north, "lon_0": east, "R": 6371229}
    source = Grid.from_projection(
        plane, shape=(203, 190), first=(north, east), first_index=(99, 99), dx=9e3, dy=9e3
    )
    labels = target.box_index(source.latitude, source.longitude).ravel()
    expected = np.bincount(labels[labels >= 0], minlength=target.size)
    counts = boxes(source, target).count(np.ones(source.shape, dtype=bool)).ravel()
    assert expected.any()
    assert_array_equal(counts[expected > 0], expected[expected > 0])


def test_boxes_finer_than_the_source_leave_no_holes():
    values = np.arange(6.0).reshape(2, 3)
    assert_array_equal(remapper(COARSE, FINE, "max")(values), remapper(COARSE, FINE, "nearest")(values))


def test_weights_are_computed_once_for_equal_grids():
    twin = Grid.from_json(FINE.to_json())
    assert boxes(twin, COARSE) is boxes(FINE, COARSE)
    assert remapper(twin, COARSE, "budget") is remapper(FINE, COARSE, "budget")
    assert site_sampler(twin, [1], [2]) is site_sampler(FINE, [1.0], [2.0])


@pytest.mark.parametrize("method", REMAP_METHODS)
def test_values_from_another_grid_are_refused(method):
    with pytest.raises(InputError, match=r"shape \(3, 2\)"):
        remapper(COARSE, FINE, method)(np.ones((3, 2)))


def test_an_unknown_method_is_refused():
    with pytest.raises(InputError, match="Did you mean 'bilinear'"):
        remapper(FINE, COARSE, "linear")
