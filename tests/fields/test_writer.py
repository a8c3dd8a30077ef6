from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pyproj import Geod

from stormgrove.errors import InputError
from stormgrove.fields import GribField, load_catalogue, scan, write_grib
from stormgrove.fields.grib.messages import find_messages, handle_of, load_eccodes
from stormgrove.fields.grib.products import look_up
from stormgrove.grids import Grid, named_grid
from tests.builders.model_files import RUN, hours, lambert_grid, small_grid


def projected(first, **projection):
    return Grid.from_projection({"R": 6370000} | projection, shape=(5, 6), first=first, dx=9000, dy=9000)


GRIDS = {
    "regular": small_grid,
    "date line": lambda: Grid.from_axes([-10, -9.5], [179, 180, 181]),
    "rotated": lambda: Grid.from_axes([-1, 0, 1], [-2, -1, 0], south_pole=(-40, 10)),
    "211": lambda: named_grid("ncep211"),
    "secant": lambda: projected((45, 5), proj="lcc", lat_1=30, lat_2=60, lat_0=50, lon_0=10),
    "north": lambda: projected((50, -120), proj="stere", lat_0=90, lat_ts=60, lon_0=-105),
    "south": lambda: projected((-70, 100), proj="stere", lat_0=-90, lat_ts=-60, lon_0=120),
    "mercator": lambda: projected((18, -160), proj="merc", lat_ts=20, lon_0=-150),
}


@pytest.mark.parametrize("kind", GRIDS)
def test_we_and_eccodes_both_place_what_we_write(tmp_path, kind):
    grid = GRIDS[kind]()
    write_grib(tmp_path / "a", [GribField("gust", np.ones(grid.shape), grid, RUN, RUN)])
    ours = scan(tmp_path / "a")[0].grid
    with handle_of(find_messages(tmp_path / "a")[0]) as handle:
        theirs = [load_eccodes().codes_get_array(handle, key) for key in ("latitudes", "longitudes")]
    for places in (theirs, (ours.latitude.ravel(), ours.longitude.ravel())):
        np.testing.assert_allclose(grid.locate(*places), np.indices(grid.shape).reshape(2, -1), atol=1e-3)


def test_every_catalogued_field_comes_back_under_its_name(tmp_path):
    definitions = load_catalogue().definitions
    names = [name if each.levels else f"{name}_700hPa" for name, each in definitions.items()]
    names += ["mean_downward_shortwave", "max_temperature_2m", "u_shear_0_1km", "soil_moisture_0_10cm_deep"]
    write_grib(
        tmp_path / "a", [GribField(name, np.full((3, 4), 7), small_grid(), RUN, hours(2)) for name in names]
    )
    assert {each.name: each.read()[0, 0] for each in scan(tmp_path / "a")} == dict.fromkeys(names, 7)


def test_eccodes_reads_times_members_and_probabilities(tmp_path):
    common = np.ones((3, 4)), small_grid(), RUN
    fields = [
        GribField("precipitation", *common, hours(9), timedelta(hours=6), member=4),
        GribField("temperature_2m", *common, hours(0.25)),
        GribField("max_gust", *common, hours(24), "24 h", above=25.7),
    ]
    write_grib(tmp_path / "a", fields)
    rain, air, chance = find_messages(tmp_path / "a")
    assert look_up(rain, "shortName", "stepRange", "number") == ["tp", "3-9", 4]
    assert look_up(air, "shortName", "validityTime") == ["2t", 1215]
    assert look_up(chance, "probabilityType", "scaledValueOfUpperLimit", "stepRange") == [1, 257, "0-24"]


@given(arrays(np.float32, (3, 4), elements=st.floats(-1e6, 1e6, width=32) | st.just(np.nan)))
def test_values_return_to_the_promised_precision(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "round trip.grib2"
    write_grib(path, [GribField("gust", values, small_grid(), RUN, RUN)])
    span = np.ptp(values[np.isfinite(values)]) if np.isfinite(values).any() else 0
    np.testing.assert_allclose(scan(path)[0].read(), values, atol=float(span) / 32000 + 1e-30, rtol=1e-6)


def test_what_grib_cannot_hold_is_refused_and_nothing_is_left(tmp_path):
    bent = Grid.from_coordinates(lambert_grid().latitude, lambert_grid().longitude)
    for name, grid, words in (
        ("gust", bent, "cannot describe this grid"),
        ("gusty", small_grid(), "Did you mean"),
    ):
        with pytest.raises(InputError, match=words):
            write_grib(tmp_path / "a", [GribField(name, np.ones((3, 4)), grid, RUN, RUN)])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["rotated", "secant", "north", "south"])
def test_a_wind_along_the_rows_points_to_the_next_column(tmp_path, kind):
    grid = GRIDS[kind]()
    winds = {"u_wind_10m": np.ones(grid.shape), "v_wind_10m": np.zeros(grid.shape)}
    write_grib(
        tmp_path / "a", [GribField(*wind, grid, RUN, RUN, grid_relative=True) for wind in winds.items()]
    )
    u, v = (record.read()[0, 0] for record in scan(tmp_path / "a"))
    bearing = Geod(ellps="sphere").inv(*grid.position(0, 0)[::-1], *grid.position(0, 0.01)[::-1])[0]
    assert np.degrees(np.arctan2(u, v)) == pytest.approx(bearing, abs=0.01)
