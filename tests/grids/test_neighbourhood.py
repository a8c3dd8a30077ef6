import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter, generic_filter

from stormgrove.errors import InputError
from stormgrove.grids import Grid, distance_km, gaussian_smooth, named_grid, neighbourhood, shift
from tests.builders.grids import EVERY_KIND, kilometre_grid


def spike(grid, row, column):
    values = np.zeros(grid.shape)
    values[row, column] = 1
    return values


def test_a_lone_report_peaks_at_the_known_probability():
    grid = named_grid("ncep211")
    assert gaussian_smooth(spike(grid, 30, 40), grid, 120).max() == pytest.approx(0.073, abs=1e-4)


@pytest.mark.parametrize("shape", [(3, 9), (140, 300)])
@pytest.mark.parametrize("gaps", [False, True])
def test_smoothing_equals_scipy_normalised_by_the_points_present(shape, gaps):
    values = np.random.default_rng(0).random((2, *shape))
    present = (values > 0.2) | (not gaps)
    total, weight = (
        gaussian_filter(each * present, (0, 4, 4), mode="constant", truncate=5) for each in (values, 1.0)
    )
    found = gaussian_smooth(np.where(present, values, np.nan), kilometre_grid(*shape), 4)
    assert_allclose(found, np.where(present, total / weight, np.nan), atol=1e-6)


def test_kilometres_are_round_on_a_latitude_longitude_grid():
    grid = Grid.from_axes(np.arange(55, 65, 0.1), np.arange(0, 20, 0.1))
    km = distance_km(grid.latitude, grid.longitude, 60, 10)
    smooth = gaussian_smooth(spike(grid, 50, 100), grid, 50)
    assert_allclose(smooth / smooth.max(), np.exp(-0.5 * (km / 50) ** 2), atol=0.02)
    disc = neighbourhood(spike(grid, 50, 100), grid, 100, "max")
    assert disc[km < 98].all()
    assert not disc[km > 102].any()


@pytest.mark.parametrize("statistic", ["max", "min", "mean", "sum"])
def test_statistics_equal_a_plain_filter(statistic):
    values = np.random.default_rng(1).normal(size=(14, 17))
    values[values > 1] = np.nan
    disc = np.hypot(*np.ogrid[-3:4, -3:4]) <= 3
    expected = generic_filter(
        values, getattr(np, f"nan{statistic}"), footprint=disc, mode="constant", cval=np.nan
    )
    assert_allclose(
        neighbourhood(values, kilometre_grid(14, 17), 3, statistic), expected + 0 * values, atol=1e-5
    )


def test_global_grids_wrap_even_at_the_poles():
    grid = Grid.from_axes(np.arange(-90, 91, 10), np.arange(0, 360, 10))
    values = spike(grid, 9, 0)
    discs = [neighbourhood(values, grid, 1200, statistic) for statistic in ("mean", "max")]
    for result in (gaussian_smooth(values, grid, 1200), *discs):
        assert result[9, -1] == pytest.approx(result[9, 1])
        assert result[9, -1] > 0
        assert np.isfinite(result).all()
    assert shift(values, grid, east=1)[9, -1] == 1


def test_shift_reads_the_neighbour_and_is_missing_beyond_the_edge():
    found = shift([[1, 2], [3, 4]], kilometre_grid(2, 2), north=1, east=-1)
    assert_array_equal(found, [[np.nan, 3], [np.nan, np.nan]])


@pytest.mark.parametrize("km", [-1, np.nan, 120_000])
def test_impossible_distances_are_refused(km):
    with pytest.raises(InputError, match="smoothing width"):
        gaussian_smooth(np.ones((30, 40)), EVERY_KIND["lambert"], km)
