"""The shipped gust recipes' own features, on real and written files."""

from datetime import datetime, timedelta

import numpy as np
import pytest
import xarray as xr

from stormgrove.archives.inventory import read_inventory, stored_as
from stormgrove.errors import InputError
from stormgrove.fields import GribField, load_catalogue, write_grib
from stormgrove.recipe.files import load_recipe
from stormgrove.recipe.recipe import changed
from stormgrove.samples import build_samples, needed_inputs, planned_columns
from stormgrove.study.target_plan import check_names, target_settings
from stormgrove.study.templates import shipped_recipes
from stormgrove.tasks import StageCache
from tests.builders.model_files import lambert_grid

TIBET, KATRINA = "wrfout_tibet_2005092100_allvars.nc", "wrfout_katrina_d02_moving_nest.nc"
NOT_IN_KATRINA = ("friction_velocity", "boundary_layer_height", "boundary_layer_lapse_rate")
COMPARED = (
    "wind_speed_10m",
    "wind_speed_950hPa",
    "wind_speed_850hPa",
    "surface_lapse_rate_1000m",
    "surface_lapse_rate_2000m",
    "upp_gust",
)


def shipped(name, **changes):
    return changed(load_recipe(shipped_recipes()[name]), changes)


def row_at(recipe, path, step, point, folder):
    """The recipe's row for a made-up station on one point of a real file."""
    with xr.open_dataset(path, decode_cf=False) as file:
        time = datetime.strptime(file.Times.values[step].tobytes().decode(), "%Y-%m-%d_%H:%M:%S")
        north, east = (
            float(file[name].isel(Time=step, missing_dims="ignore")[point]) for name in ("XLAT", "XLONG")
        )
    (folder / "wrf/storm").mkdir(parents=True)
    (folder / "wrf/storm/wrfout_d02_all").symlink_to(path)
    (folder / "storms.csv").write_text(f"storm,start,end\nstorm,{time - timedelta(hours=12)},{time}\n")
    (folder / f"isd/{time:%Y}").mkdir(parents=True)
    (folder / f"isd/{time:%Y}/station.csv").write_text(
        "STATION,DATE,LATITUDE,LONGITUDE,REPORT_TYPE,WND,OC1\n"
        f'99999900001,{time.isoformat()},{north},{east},FM-15,"270,5,N,0051,5","0072,5"\n'
    )
    samples = build_samples(changed(recipe, {"places": {"margin": 0}}), folder, StageCache(folder / "cache"))
    return {name: samples.column(name).item() for name in (*samples.names, "upp_gust", "gust")}


@pytest.mark.parametrize("name", ["gust", "gust-hrrr"])
def test_every_name_in_the_recipe_is_known(name):
    recipe = shipped(name)
    for target in recipe.targets:
        check_names(recipe, target, planned_columns(recipe.sample_side()))


def test_no_default_choice_sees_a_test_storm_and_the_papers_do():
    sound, paper = shipped("gust"), shipped("gust", method="paper").as_run()
    variants, verification, explanation = target_settings(sound, sound.targets[0])
    assert not any(each.learner.tuning and each.learner.tuning.average for each in variants)
    assert (verification.resample, explanation.permutation.on) == ("auto", "held_out")
    variants, verification, explanation = target_settings(paper, paper.targets[0])
    averaged = {each.name for each in variants if each.learner.tuning and each.learner.tuning.average}
    assert averaged == {"forecast", "forest", "residual target"}
    assert (verification.resample, explanation.permutation.on) == ("row", "training")
    assert not any(each.learner.screening for each in variants)
    assert sum(each.group != "candidate" for each in planned_columns(paper.sample_side()).features) == 11


def test_features_from_a_real_wrf_file_equal_those_of_a_separate_script(real_data, tmp_path):
    row = row_at(shipped("gust"), real_data / "wrf" / TIBET, 2, (4, 5), tmp_path)
    expected = [2.759, 2.644, 2.644, 12.245, 10.340, 2.99]
    assert [row[name] for name in COMPARED] == pytest.approx(expected, abs=0.01)
    assert row["gust"] == pytest.approx(7.2)  # a report of 14 kt is kept
    assert row["wind_sine_10m"] ** 2 + row["wind_cosine_10m"] ** 2 == pytest.approx(1, abs=1e-3)
    # At 5 km, θ is 1.2 to 1.3 times T, and the two gradients differ by the dry adiabat.
    theta_gradient = row["surface_theta_gradient_2000m"]
    assert row["surface_lapse_rate_2000m"] + theta_gradient / 1.25 == pytest.approx(9.76, abs=0.15)


def test_features_that_a_real_file_cannot_give_are_refused_by_name(real_data, tmp_path):
    with pytest.raises(InputError) as refusal:
        row_at(shipped("gust"), real_data / "wrf" / KATRINA, 0, (24, 24), tmp_path)
    assert [name for name in NOT_IN_KATRINA if name not in str(refusal.value)] == []


def test_the_other_features_of_that_file_equal_those_of_a_separate_script(real_data, tmp_path):
    recipe = shipped("gust")
    kept = [
        steps.model_copy(update={"field": fields})
        for steps in recipe.features
        if (fields := tuple(name for name in steps.field if name in COMPARED))
    ]
    recipe = recipe.model_copy(update={"features": tuple(kept)})
    row = row_at(recipe, real_data / "wrf" / KATRINA, 0, (24, 24), tmp_path)
    # The script takes mixing ratio for specific humidity, which lifts Z from 579.6 to 585 m. That is across a
    # layer's bound at 583 m, so its gust of 15.16 has the wind of the next level up. Ours is 15.801 m/s.
    expected = [13.206, 15.887, 11.785, 5.612, 5.514, 13.206 + (15.801 - 13.206) * (1 - 579.6 / 2000)]
    assert [row[name] for name in COMPARED] == pytest.approx(expected, abs=0.01)


def test_a_real_hrrr_surface_file_lists_every_field(real_data):
    text = (real_data / "idx/hrrr_2025080100_wrfsfcf08.idx").read_text()
    offered = read_inventory(text, datetime(2025, 8, 1), timedelta(hours=8), load_catalogue())
    first = next(iter(needed_inputs(shipped("gust-hrrr", cases={"end": "2022-10-01"}).sample_side())))
    assert "gust" in first.fields
    assert [name for name in first.fields if not stored_as(name, offered)] == []


def test_hrrr_rows_by_hand(tmp_path):
    grid, valid = lambert_grid(first=(42, -72)), datetime(2022, 10, 1, 12)
    fields = {"gust": 12, "friction_velocity": 0.5, "boundary_layer_height": 800, "terrain_height": 500}
    fields |= {"temperature_2m": 285, "temperature_850hPa": 278, "temperature_700hPa": 270}
    fields |= {"height_850hPa": 1500, "height_700hPa": 3000}
    for level, size in {"10m": 1, "925hPa": 2, "850hPa": 3}.items():
        fields |= {f"u_wind_{level}": 3 * size, f"v_wind_{level}": 4 * size}
    run = valid - timedelta(hours=6)
    write_grib(
        tmp_path / "hrrr.20221001/conus/hrrr.t06z.wrfsfcf06.grib2",
        [GribField(name, np.full(grid.shape, value), grid, run, valid) for name, value in fields.items()],
    )
    place = f"{grid.longitude[1, 1]},{grid.latitude[1, 1]}"
    (tmp_path / "asos").mkdir()
    (tmp_path / "asos/MA_ASOS_202210.csv").write_text(
        "station,valid,lon,lat,sknt,gust\n"
        f"AAA,2022-10-01 11:54,{place},12,20\nBBB,2022-10-01 11:54,{place},3,\n"
    )
    recipe = shipped("gust-hrrr", cases={"end": "2022-10-01", "hours": [12]})
    samples = build_samples(recipe, tmp_path, StageCache(tmp_path / "cache"))
    assert samples.values[0] == pytest.approx([5, 10, 15, 0.5, 12, 0.8, 7, 6, -0.6, -0.8, 500], abs=1e-3)
    assert samples.column("gust") == pytest.approx([10.289, np.nan], abs=1e-3, nan_ok=True)
    assert samples.column("gust_reported").tolist() == [1, 0]
