import numpy as np
import pytest

from stormgrove.errors import InputError
from stormgrove.grids import OUTLINE_LAYERS, Grid, outlines, region_mask


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [
        ("CONUS", (35.5, 262.5), (61.2, -149.5)),
        ("usa", (61.2, -149.5), (45.4, -75.8)),
        ("germany", (52.5, 13.4), (50.1, 14.4)),
        ("South Africa", (-26.2, 28.0), (-29.5, 28.2)),  # Lesotho is a hole
        ("Russia", (67, -177), (65, -160)),
        ("Antarctica", (-88, 100), (-60, 0)),
        ("new_york", (42.7, -73.8), (42.4, -71.1)),
        ("Georgia (US)", (33.7, -84.4), (41.7, 44.8)),
    ],
)
def test_known_places(name, inside, outside):
    assert region_mask(name, *zip(inside, outside, (np.nan, 0), strict=True)).tolist() == [True, False, False]


def test_germany_has_its_area():
    grid = Grid.from_axes(np.arange(47, 55.2, 0.05), np.arange(5.5, 15.5, 0.05))
    rows, columns = np.nonzero(region_mask("Germany", grid.latitude, grid.longitude))
    assert grid.box_outlines(rows * grid.shape[1] + columns)[2].sum() == pytest.approx(357_600, rel=0.01)


def test_a_buffer_is_in_kilometres():
    # Colorado's southern border is the 37th parallel, 55 km from the place.
    assert [bool(region_mask("Colorado", 36.5, -105, buffer_km=km)) for km in (0, 50, 60)] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(("name", "hint"), [("Germny", "Did you mean 'Germany'"), ("Georgia", "Two regions")])
def test_unknown_and_ambiguous_names_are_refused(name, hint):
    with pytest.raises(InputError, match=hint):
        region_mask(name, 0, 0)


@pytest.mark.parametrize("layer", OUTLINE_LAYERS)
def test_no_outline_jumps_across_the_map(layer):
    assert max(np.abs(np.diff(line[:, 0])).max() for line in outlines(layer)) < 10


def test_outlines_keep_to_the_bounds_and_their_longitudes():
    assert not outlines("states", (5, 47, 15, 55))
    assert outlines("countries", (5, 47, 15, 55))
    fiji = np.concatenate(outlines("coasts", (176, -20, -177, -15)))[:, 0]
    assert 175 < fiji.min() < 180 < fiji.max() < 185


def test_the_whole_world_is_drawn_once():
    assert np.abs(np.concatenate(outlines("coasts"))[:, 0]).max() <= 180
