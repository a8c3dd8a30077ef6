"""Real files, against values worked out with ecCodes, netCDF4, NCL and separate scripts."""

import csv
import re
from functools import cache

import numpy as np
import pytest
import xarray as xr

from stormgrove.errors import InputError
from stormgrove.fields import FieldIndex, load_catalogue, open_fields, scan
from stormgrove.fields.grib.messages import find_messages
from stormgrove.fields.grib.products import look_up, read_product
from stormgrove.grids import distance_km

REFUSED = {"rotated.grib2": "template 3.32769", "ncl_reference.nc": "XLAT"}
# The stored variable: our name, and the scale and shift from its unit to ours.
VARIABLES = {
    "PBLH": ("boundary_layer_height", 1, 0),
    "blh": ("boundary_layer_height", 1, 0),
    "UST": ("friction_velocity", 1, 0),
    "T2": ("temperature_2m", 1, 0),
    "t2m": ("temperature_2m", 1, 0),
    "T": ("potential_temperature_level1", 1, 300),
    **dict.fromkeys(("U10", "UGRD", "u10"), ("u_wind_10m", 1, 0)),
    "v10": ("v_wind_10m", 1, 0),
    **dict.fromkeys(("t", "Temperature_isobaric"), ("temperature_{}hPa", 1, 0)),
    "q": ("specific_humidity_{}hPa", 1, 0),
    "u": ("u_wind_{}hPa", 1, 0),
    "tp": ("precipitation", 1000, 0),
    "cp": ("convective_precipitation", 1000, 0),
    "Pressure_reduced_to_MSL_msl": ("sea_level_pressure", 1, 0),
}
GRIB_NAMES = {
    "2t": "temperature_2m",
    "10u": "u_wind_10m",
    "10v": "v_wind_10m",
    "refc": "composite_reflectivity",
}


def test_every_value_of_the_grid_checks(real_data):
    with (real_data / "grid_checks.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if not row["file"].startswith("idx/")]
    index_of = cache(lambda name: FieldIndex(scan(real_data / name, whole_only="_cut" in name)))
    for row in rows:
        if words := next((words for end, words in REFUSED.items() if row["file"].endswith(end)), None):
            with pytest.raises(InputError, match=words):
                index_of(row["file"])
            continue
        index = index_of(row["file"])
        record, expected = (grib_check if row["field"].startswith("field") else netcdf_check)(index, row)
        place = float(row["lat"]), float(row["lon"])
        point = np.unravel_index(record.grid.box_index(*place), record.grid.shape)
        assert distance_km(*place, *record.grid.position(*point)) < 0.02 * record.grid.spacing_km, row
        assert along_the_grid(index, record, point) == pytest.approx(expected, 2e-6, 2e-6, nan_ok=True), row
    assert len(rows) > 190


def grib_check(index, row):
    number, short_name = re.match(r"field (\d+) of \d+: (\S+)", row["field"]).groups()
    record = index.records[int(number) - 1]
    assert record.name.startswith(GRIB_NAMES.get(short_name, ""))
    return record, float(row["value"]) / (9.80665 if short_name == "z" else 1)


def netcdf_check(index, row):
    name, scale, shift = VARIABLES[row["field"].split()[0]]
    level = re.search(r"=(\d{3})", row["field"])
    name = name.format(level[1] if level else 900)
    stamp, step = re.search(r"\S+T\d\d:\S+", row["field"]), re.search(r"Time\[(\d+)\]", row["field"])
    time = stamp[0] if stamp else index.valid_times()[int(step[1]) if step else 0]
    return index.find(name, time, member=0 if "number" in row["field"] else None), float(
        row["value"]
    ) * scale + shift


def along_the_grid(index, record, point):
    """The stored value: winds are turned back by α = sin φ₀ (λ − λ₀), which our grids do not use."""
    if not record.parts or not re.match("[uv]_wind", record.name):
        return record.read()[point]
    u, v = (index.read(axis + record.name[1:], record.valid_time)[point] for axis in "uv")
    given = record.grid.parameters
    cone = {"lcc": np.sin(np.radians(float(given.get("lat_1", 0)))), "stere": 1, "merc": 0}[given["proj"]]
    angle = cone * np.radians(record.grid.position(*point)[1] - float(given["lon_0"]))
    return (
        u * np.cos(angle) - v * np.sin(angle)
        if record.name[0] == "u"
        else u * np.sin(angle) + v * np.cos(angle)
    )


def test_our_headers_agree_with_eccodes(real_data):
    for path in sorted(real_data.glob("*/*.grib*")) + sorted(real_data.glob("grib/*/*"))[:1]:
        messages = find_messages(path, whole_only=True)
        for message in messages[:: 1 + len(messages) // 60]:
            product = read_product(message)
            day, clock, kind = look_up(message, "validityDate", "validityTime", "stepType")
            assert f"{product.valid_time.item():%Y%m%d%H%M}" == f"{day}{clock:04}", path
            assert (kind == "instant") == (product.window_start is None), path


def test_a_global_file_equals_its_crop_in_the_other_row_order(real_data):
    for whole, crop in (("t2m_global", "nomads_crop"), ("soilw_global", "soilw_nomads_crop")):
        whole, crop = (
            open_fields(real_data / f"grib/gfs_2026072918_f00_{name}.grib2") for name in (whole, crop)
        )
        (name,) = whole
        np.testing.assert_allclose(
            whole[name].sel(latitude=crop.latitude, longitude=crop.longitude), crop[name], 1e-6
        )


def test_the_nam_file_has_both_winds_of_each_message(real_data):
    path = real_data / "grib/nam_2018091700_f00_grid211.grib2"
    assert len(find_messages(path)) == 181
    assert not [name for name in FieldIndex(path).names if name.endswith("grid_relative")]


def test_the_cut_file_is_refused_and_its_echo_tops_have_no_marker(real_data):
    path = real_data / "grib/hrrr_2023091411_f12_refc_cut.grib2"
    with pytest.raises(InputError, match=r"refc_cut\.grib2 is cut short"):
        open_fields(path)
    assert np.nanmin(FieldIndex(scan(path, whole_only=True)).read("echo_top")) > 0


def test_real_values_lie_in_the_catalogues_ranges(real_data):
    names = (
        "grib/hrrr_idaho/*0722[01]8*",
        "grib/gfs_2011*",
        "grib/wrfruc*",
        "era5/old_sl_sw*",
        "wrf/*allvars.nc",
    )
    for record in {
        (each.path, each.name): each for each in scan([real_data / name for name in names])
    }.values():
        if field := load_catalogue().get(record.name):
            values = record.read()
            assert not ((values < field.range[0]) | (values > field.range[1])).any(), record


def test_six_member_files_open_as_an_ensemble(real_data):
    dataset = open_fields(real_data / "ensemble/arw-*")
    assert dataset.member.values[0] == "arw-fer-gep1"
    assert dataset.precipitation.shape == (6, 1, 154, 169)


def test_wrf_temperature_equals_ncl(real_data):
    index = FieldIndex(real_data / "wrf/wrfout_tibet_2008102612_thermo.nc")
    with xr.open_dataset(real_data / "wrf/wrfout_tibet_2008102612_ncl_reference.nc", decode_cf=False) as ncl:
        np.testing.assert_allclose(index.columns(index.valid_times()[3]).temperature, ncl.TK[3], atol=0.01)


@pytest.mark.parametrize(
    ("name", "step", "point", "speeds", "lapse_rates"),
    [
        ("tibet_2005092100_allvars", 2, (4, 5), [2.759, 2.644, 2.644], [12.245, 10.340]),
        ("katrina_d02_moving_nest", 0, (24, 24), [13.206, 15.887, 11.785], [5.612, 5.514]),
    ],
)
def test_wrf_winds_and_lapse_rates(real_data, name, step, point, speeds, lapse_rates):
    index = FieldIndex(real_data / f"wrf/wrfout_{name}.nc")

    def at(name):
        return index.read(name, index.valid_times()[step])[point]

    assert [at(f"wind_speed_{level}") for level in ("10m", "950hPa", "850hPa")] == pytest.approx(
        speeds, abs=0.01
    )
    found = [(at("temperature_2m") - at(f"temperature_{km}000m")) / km for km in (1, 2)]
    assert found == pytest.approx(lapse_rates, abs=0.01)


def test_totals_of_a_moving_nest_are_not_subtracted_across_its_moves(real_data):
    index = FieldIndex(real_data / "wrf/wrfout_katrina_d02_moving_nest.nc")
    assert len(index.grids) == 4
    assert index.get("precipitation", index.valid_times()[1], window="3 h") is None


def test_totals_of_unknown_start_count_from_the_first_time(real_data):
    path = real_data / "wrf/wrf_idaho_2015030206_73h_surface.nc"
    index = FieldIndex(path)
    with xr.open_dataset(path, decode_cf=False) as stored:
        rain = index.read("precipitation", index.valid_times()[72], window="72 h")
        np.testing.assert_allclose(rain, stored.RAINNC[72] - stored.RAINNC[0], atol=1e-4)
