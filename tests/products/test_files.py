import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from shapely.geometry import shape

import stormgrove as sg
from stormgrove.errors import InputError
from stormgrove.fields import scan
from stormgrove.fields.grib.messages import load_eccodes
from stormgrove.forecasting import Forecaster
from stormgrove.grids import Grid, named_grid
from stormgrove.learn.distribution import fit_distribution
from stormgrove.products import Choices, maps, open_forecast, place_table, read_sites, write_product
from stormgrove.products.choices import Shown
from stormgrove.products.contours import areas_from
from tests.builders.freezing import GRID, chance, freezing_model, place, skin_at, write_run

DATE_LINE = Grid.from_axes(50 + np.arange(12), 172 + np.arange(16))


def amount_model(**changes):
    """It issues minus the skin temperature."""
    model = freezing_model({"cases": {"window": ["-1 h", "0 h"]}}, kind="amount", event=None, **changes)
    issued = np.linspace(-9, 9, 400)
    spread = fit_distribution(issued, issued + np.random.default_rng(0).normal(size=400), floor=None)
    linear = replace(model.components[0], link="identity")
    return replace(model, components=(linear,), distribution=spread)


def messages(path):
    eccodes = load_eccodes()
    with path.open("rb") as file:
        while (handle := eccodes.codes_grib_new_from_file(file)) is not None:
            keys = ("parameterNumber", "productDefinitionTemplateNumber", "validityTime", "dataTime")
            found = {key: eccodes.codes_get(handle, key, int) for key in keys}
            yield found | {
                key: eccodes.codes_get_array(handle, key) for key in ("latitudes", "longitudes", "values")
            }
            eccodes.codes_release(handle)


@pytest.mark.parametrize("amount", [False, True])
def test_netcdf_passes_the_cf_checker(tmp_path, amount):
    from compliance_checker.cf.cf_1_8 import CF1_8Check
    from compliance_checker.suite import CheckSuite

    files = write_run(tmp_path, grid=DATE_LINE if amount else GRID)
    model, more = (amount_model(), ["<= -2.5"]) if amount else (freezing_model(), [])
    sg.forecast(model, files, out=tmp_path / "été 1.nc", exceedance=more)
    suite = CheckSuite()
    suite.checkers = {"cf": CF1_8Check}
    with suite.load_dataset(str(tmp_path / "été 1.nc")) as opened:
        results, errors = suite.run_all(opened, ["cf"])["cf"]
    assert not errors
    assert len(results) > 10
    assert [each.msgs for each in results if each.value[0] < each.value[1] and each.weight > 1] == []
    with xr.open_dataset(tmp_path / "été 1.nc", decode_timedelta=False) as stored:
        assert stored["lead"].values.tolist() == [1, 2, 3, 4]
        np.testing.assert_allclose(
            stored["forecast"][1], -skin_at(2) if amount else chance(skin_at(2)), atol=2e-3
        )
        assert stored["out_of_range"][0, 0, [11, 12]].values.tolist() == [0, 1]
        assert ({"q05", "q95", "p_at_most_minus_2_5", "time_bounds"} <= set(stored.variables)) == amount


def test_eccodes_reads_the_grib_at_the_right_places(files, tmp_path):
    sg.forecast(freezing_model(), files, out=tmp_path / "a.grib2")
    found = [each for each in messages(tmp_path / "a.grib2") if each["parameterNumber"] == 1]
    assert [(each["dataTime"], each["validityTime"]) for each in found] == [
        (600, 700),
        (600, 800),
        (600, 900),
        (600, 1000),
    ]
    assert found[1]["productDefinitionTemplateNumber"] == 5
    row, column = GRID.locate(found[1]["latitudes"], found[1]["longitudes"])
    np.testing.assert_allclose(found[1]["values"], 100 * chance(column + row / 8 - 5), atol=0.1)


def test_grib_holds_quantiles_and_windows(files, tmp_path):
    sg.forecast(
        amount_model(), files, out=tmp_path / "a.grib2", times=["2024-01-10 08:00"], exceedance=[">=2"]
    )
    found = {each["parameterNumber"]: each for each in messages(tmp_path / "a.grib2")}
    assert [found[number]["productDefinitionTemplateNumber"] for number in (1, 3, 195)] == [8, 9, 8]
    assert found[1]["validityTime"] == 800
    assert (found[105]["values"] < found[195]["values"]).all()


def test_contours_enclose_what_reaches_each_level(files, tmp_path):
    sg.forecast(freezing_model(), files, out=tmp_path / "a.geojson", levels=["50%", 0.9])
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    areas = {
        (own["layer"], own["at_least"]): shape(each["geometry"])
        for each in features
        if (own := each["properties"])["time"] == "2024-01-10T08:00:00Z"
    }
    # On row 4 the chance is a half at column 4.5.
    inside, outside = (shapely.Point([*place(4, column).values()][::-1]) for column in (4.4, 4.6))
    assert areas["forecast", 0.5].contains(inside) and not areas["forecast", 0.5].contains(outside)
    assert areas["forecast", 0.9].area < areas["forecast", 0.5].area
    assert not areas["out_of_range", None].intersects(areas["forecast", 0.5])


@given(st.integers(0, 10**6), st.sampled_from([GRID, DATE_LINE, named_grid("hrrr").crop(*np.s_[-12:, -16:])]))
def test_any_field_gives_valid_areas_within_the_world(seed, grid):
    values = np.float32([0, 0.1, 0.1999999, 0.2, 0.2000001, 1])
    field = np.random.default_rng(seed).choice(values, grid.shape)
    (area,) = areas_from(field, [0.2], grid)
    (holed,) = areas_from(np.where(field == 0, np.nan, field), [0.2], grid)
    assert holed.is_valid
    assert area.is_valid and np.abs(area.bounds).max() <= 180
    assert all(part.exterior.is_ccw for part in shapely.get_parts(area))
    inner = np.s_[1:-1, 1:-1]
    held = shapely.intersects_xy(area, grid.longitude[inner], grid.latitude[inner])
    np.testing.assert_array_equal(held, field[inner] >= np.float32(0.2))


def test_a_map_for_each_time(files, tmp_path):
    sg.forecast(freezing_model(target="$x^$"), files[:2], out=tmp_path / "at {time}.png")
    assert sorted(each.name for each in tmp_path.iterdir()) == [
        "at 20240110T0700Z.png",
        "at 20240110T0800Z.png",
    ]
    with Image.open(tmp_path / "at 20240110T0700Z.png") as image:
        assert (128, 0, 38) in {colour for _, colour in image.getcolors(10**6)}


def test_every_product_shows_the_marks(files, tmp_path):
    forecast = sg.forecast(freezing_model(simulated=True), files).assign_attrs(fallback="The run is late.")
    words = ["SIMULATED", "The run is late.", "Inputs outside the training range", "counters lack history"]
    choices = Choices(sites=read_sites(_one_site(tmp_path)))
    for suffix in ("nc", "grib2", "geojson", "html", "csv"):
        write_product(forecast, tmp_path / f"a.{suffix}", choices)
        assert all(word.encode() in (tmp_path / f"a.{suffix}").read_bytes() for word in words), suffix
    figure = maps._draw(forecast, Shown.of(forecast, choices), slice(0, 4), choices)
    assert all(word in figure.texts[0].get_text() for word in words)
    rows = place_table(forecast, Choices(sites=choices.sites, series=True))
    assert rows["marks"].str.startswith("SIMULATED. Older cycle.").all()


def test_paths_may_hold_spaces_accents_and_brackets(tmp_path):
    (folder := tmp_path / "Übung [1] été 雪").mkdir()
    forecast = sg.forecast(freezing_model(), write_run(folder)[:1])
    choices = Choices(sites=read_sites(_one_site(folder)))
    for suffix in ("nc", "grib2", "geojson", "png", "html", "csv", "xlsx", "parquet"):
        write_product(forecast, folder / "é é" / f"prévision 1.{suffix}", choices)
    assert len([each for each in (folder / "é é").iterdir() if each.stat().st_size]) == 8
    assert len(scan(folder / "é é")) == 6
    with open_forecast(folder / "é é" / "prévision 1.nc") as stored:
        np.testing.assert_array_equal(stored["forecast"], forecast["forecast"])


def test_no_grid_round_a_pole_is_written_as_geojson(files, tmp_path):
    grid = Grid.from_axes(np.arange(12) - 6, np.arange(16) - 8, south_pole=(0, 0))
    forecast = sg.forecast(freezing_model(), files[:1]).assign_attrs(grid=json.dumps(grid.to_json()))
    with pytest.raises(InputError, match="round a pole"):
        write_product(forecast, tmp_path / "a.geojson")


def test_products_name_no_folder_of_this_machine(files, monkeypatch):
    said = ["It left out /srv/private/a.grib2, in W/m^2 and m/s."]
    monkeypatch.setattr(Forecaster, "warnings", said)
    assert json.loads(sg.forecast(freezing_model(), files[:1]).attrs["warnings"]) == [
        "It left out a.grib2, in W/m^2 and m/s."
    ]


def _one_site(folder):
    (folder / "site.csv").write_text("site,lat,lon\nA,{latitude},{longitude}\n".format(**place(0, 0)))
    return folder / "site.csv"


def test_an_amount_counts_only_where_it_is_likely_to_occur(files, tmp_path):
    model = amount_model(occurrence=freezing_model())
    forecast = sg.forecast(model, files, out=tmp_path / "a.nc")
    shown = Shown.of(forecast, Choices())
    assert np.isnan(shown.values[0, 0]).tolist()[3:5] == [True, True] and shown.values[0, 0, 0] > 0

    sites = pd.DataFrame([{"site": "warm"} | place(0, 12)])
    (row,) = place_table(forecast, Choices(sites=sites, above=-20)).itertuples()
    assert np.isnan(row.peak) and row.duration_hours == 0 and "Outside" not in row.marks
