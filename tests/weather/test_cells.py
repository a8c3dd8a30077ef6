import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from stormgrove import weather
from stormgrove.errors import InputError
from stormgrove.grids import Grid, named_grid
from tests.builders.grids import kilometre_grid

GRID = kilometre_grid()
START = np.datetime64("2020-06-01T12:00")
MINUTE = np.timedelta64(1, "m")


def scan(*corners):
    values = np.zeros(GRID.shape)
    for row, column in corners:
        values[row : row + 3, column : column + 5] = 46
    return values


def test_a_cell_needs_46_dbz_and_15_square_kilometres():
    values = scan((19, 18), (2, 2), (30, 30))
    values[2, 2], values[30:33, 30:35], values[20, 20] = np.nan, 45.9, 58
    cells = weather.find_cells(values, GRID)
    assert (len(cells), cells.labels.sum()) == (1, 15)
    found = cells.latitude, cells.longitude, cells.area_km2, cells.max_reflectivity, cells.north - cells.south
    assert_allclose(np.ravel(found), [50, 10, 15, 58, 3 / 111.2], atol=1e-4)
    assert len(weather.find_cells(scan(), GRID)) == 0


def test_a_cell_across_the_seam_of_a_global_grid_is_one():
    grid = Grid.from_axes([0, 1, 2], np.arange(-180, 180))
    values = np.zeros(grid.shape)
    values[1, [-2, -1, 0]] = 50
    cells = weather.find_cells(values, grid)
    assert_allclose([cells.west, cells.longitude, cells.east], [[177.5], [179], [-179.5]])


def test_only_cells_that_overlap_none_before_are_new():
    blind = scan((5, 9), (30, 30))
    blind[15:25] = np.nan
    scans = {0: scan((5, 5)), 5: scan((5, 7), (30, 30)), 10: blind, 15: scan((20, 20))}
    scans |= {90: scan((10, 30)), 95: scan((10, 30), (35, 2))}
    table = weather.first_detections(
        [(START + minute * MINUTE, values) for minute, values in scans.items()], GRID
    )
    assert table.time.tolist() == [START + 5 * MINUTE, START + 95 * MINUTE]
    assert GRID.box_index(table.latitude, table.longitude).tolist() == [31 * 41 + 32, 36 * 41 + 4]
    assert table.attrs["periods"] == [
        (START, START + 15 * MINUTE),
        (START + 90 * MINUTE, START + 95 * MINUTE),
    ]


@pytest.mark.parametrize(("minute", "message"), [(-5, "in order"), (60, "within 15 minutes")])
def test_scans_out_of_order_or_too_sparse_are_refused(minute, message):
    with pytest.raises(InputError, match=message):
        weather.first_detections([(START, scan()), (START + minute * MINUTE, scan())], GRID)


def test_real_hrrr_reflectivity(real_data):
    import eccodes

    with (real_data / "grib/hrrr_2022101401_subh_refc_vbdsf.grib2").open("rb") as file:
        message = eccodes.codes_grib_new_from_file(file)
    values = eccodes.codes_get_values(message).reshape(1059, 1799)
    eccodes.codes_release(message)
    cells = weather.find_cells(values, named_grid("hrrr"))
    # Two pixels of about 9 km² make a cell, and one does not.
    pixels = np.bincount(ndimage.label(values >= 46, np.ones((3, 3)))[0].ravel())[1:]
    assert len(cells) == (pixels >= 2).sum() > 50
    assert_allclose(cells.area_km2, 9 * pixels[pixels >= 2], rtol=0.1)
    assert cells.max_reflectivity.max() == values.max()


def test_a_composite_that_stores_clear_air_as_missing_still_has_new_cells():
    shower, storm = np.full(GRID.shape, np.nan), np.where(scan((5, 5)), 50, np.nan)
    shower[6, 7] = 30
    assert len(weather.first_detections([(START, shower), (START + 5 * MINUTE, storm)], GRID)) == 1
