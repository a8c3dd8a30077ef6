import numpy as np
import pytest

from stormgrove.errors import InputError
from stormgrove.fields import GribField, load_catalogue, scan, write_grib
from stormgrove.fields.levels import level_name, parse_level
from tests.builders.model_files import RUN, small_grid

SEVERE = """
max_reflectivity_1000m echo_top max_updraft max_downdraft max_updraft_helicity_2_5km
max_updraft_helicity_0_3km storm_relative_helicity_0_1km storm_relative_helicity_0_3km temperature_2m
dewpoint_2m dewpoint_925hPa height_500hPa u_wind_10m v_wind_925hPa most_unstable_cape most_unstable_cin
surface_cape surface_cin u_storm_motion v_shear_0_6km max_wind_speed_10m max_u_wind_10m lifted_index
condensation_level_height freezing_level_height terrain_height gust boundary_layer_height
"""
ROAD = """
skin_temperature friction_velocity roughness_length downward_shortwave downward_longwave upward_longwave
sensible_heat_flux latent_heat_flux ground_heat_flux low_cloud_cover middle_cloud_cover high_cloud_cover
total_cloud_cover infrared_brightness_temperature vegetation_type
"""


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("MXUPHL:5000-2000 m above ground:23-24 hour max fcst", "max_updraft_helicity_2_5km"),
        ("MAXDVV:100-1000 mb:0-0 day max fcst", "max_downdraft"),
        ("USTM:6000-0 m above ground:anl", "u_storm_motion"),
        ("TMP:surface:8 hour fcst", "skin_temperature"),
        ("TMP:700 mb:495 min fcst", "temperature_700hPa"),
        ("DSWRF:surface:6-7 hour ave fcst", "mean_downward_shortwave"),
        ("APCP:surface:0-1 day acc fcst", "precipitation"),
        ("TSOIL:0-0.1 m below ground:anl", "top_soil_temperature"),
        ("REFC:entire atmosphere (considered as a single layer):anl", "composite_reflectivity"),
        ("TCDC:boundary layer cloud layer:anl", None),
    ],
)
def test_inventory_lines(line, name):
    field = load_catalogue().match_inventory(*line.split(":"))
    assert (field and field.name) == name


@pytest.mark.parametrize(
    ("inventory", "names"),
    [
        ("hrrr_2025080100_wrfsfcf24.idx", f"{SEVERE} {ROAD} visible_beam_flux visible_diffuse_flux"),
        ("rrfs_2024020118_prslevf04.inv", f"{SEVERE} {ROAD} top_soil_temperature"),
        (
            "gfs_2025080100_0p25_f007.idx",
            "mean_ground_heat_flux top_soil_temperature lifted_index total_cloud_cover",
        ),
        (
            "nam_2026081200_awip3d_f01.idx",
            "downward_shortwave top_soil_temperature u_storm_motion most_unstable_cape",
        ),
        (
            "hiresw_arw_2026081000_2p5km_f24.idx",
            "max_updraft echo_top max_updraft_helicity_2_5km max_v_wind_10m",
        ),
    ],
)
def test_real_inventories_hold_what_the_studies_need(real_data, inventory, names):
    lines = (real_data / "idx" / inventory).read_text().splitlines()
    fields = [load_catalogue().match_inventory(*line.split(":")[3:6]) for line in lines]
    assert set(names.split()) - {field.name for field in fields if field} == set()


@pytest.mark.parametrize(
    "name", ["700hPa", "0.7hPa", "2m", "2_5km", "0_500m", "0_90hPa_above_ground", "level3", "surface"]
)
def test_level_names_parse_back(name):
    assert level_name(*parse_level(name)) == name


def test_a_recipe_names_a_field_outside_the_catalogue(tmp_path):
    entry = {"units": "mm", "levels": ["atmosphere"], "statistic": "max", "grib": ["0/1/31"], "scale": 1000}
    catalogue = load_catalogue({"max_hail_size": entry})
    field = GribField("max_hail_size", np.full((3, 4), 25), small_grid(), RUN, "2024-05-06T13:00")
    write_grib(tmp_path / "a", [field], catalogue=catalogue)
    (plain,), (named,) = scan(tmp_path / "a"), scan(tmp_path / "a", catalogue=catalogue)
    assert (plain.name, plain.read()[0, 0]) == ("max_parameter_0_1_31_atmosphere", pytest.approx(0.025))
    assert (named.name, named.read()[0, 0]) == ("max_hail_size", pytest.approx(25))
    assert "max_hail_size" not in load_catalogue()


def test_a_bad_entry_is_named():
    with pytest.raises(InputError, match=r"fields\.hail\.grib"):
        load_catalogue({"hail": {"units": "mm", "grib": ["0.1.31"]}})
