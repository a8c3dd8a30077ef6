"""GRIB written by ecCodes, whose encoder shares no code with our reader."""

import bz2
import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from stormgrove.errors import InputError
from stormgrove.fields import FieldIndex, GribField, inspect_fields, is_model_output, scan, write_grib
from stormgrove.fields.grib import values as unpacking
from stormgrove.fields.grib.messages import find_messages, grib2_parts, handle_of, load_eccodes
from tests.builders.model_files import RUN, eccodes_message, hours, lambert_grid

FIELD = np.arange(12.0).reshape(3, 4) + 280
"""Rows from 40°N to 42°N, columns from 100°W to 97°W."""


@pytest.fixture
def saved(tmp_path):
    def save(*messages):
        path = tmp_path / "modèle output.bin"
        path.write_bytes(b"".join(messages))
        return path

    return save


def code(category, number, template=0, **keys):
    return {
        "productDefinitionTemplateNumber": template,
        "parameterCategory": category,
        "parameterNumber": number,
    } | keys


def layer(kind, first, second):
    keys = {}
    for which, value in (("First", first), ("Second", second)):
        keys[f"typeOf{which}FixedSurface"] = kind
        keys |= {f"scaleFactorOf{which}FixedSurface": 0, f"scaledValueOf{which}FixedSurface": value}
    return keys


def over(process, start, end):
    return {"typeOfStatisticalProcessing": process, "stepRange": f"{start}-{end}"}


def test_local_fields_are_told_apart_by_number_layer_and_statistic(saved):
    index = FieldIndex(
        saved(
            eccodes_message(100, **code(7, 199, 8), **layer(103, 5000, 2000), **over(2, 0, 1)),
            eccodes_message(40, **code(7, 199, 8), **layer(103, 3000, 0), **over(2, 0, 1)),
            eccodes_message(-20, **code(7, 200, 8), **layer(103, 5000, 2000), **over(3, 0, 1)),
        )
    )
    assert {name: index.read(name)[0, 0] for name in index.names} == {
        "max_updraft_helicity_2_5km": 100,
        "max_updraft_helicity_0_3km": 40,
        "min_updraft_helicity_2_5km": -20,
    }


def test_another_centres_local_code_is_not_ncep_s(saved):
    (record,) = scan(saved(eccodes_message(1, centre=78, **code(7, 199), **layer(103, 5000, 2000))))
    assert record.name == "parameter_0_7_199_2_5km"
    assert record.read()[0, 0] == 1


def test_two_fields_in_one_message_with_a_reused_bitmap(saved):
    holed = np.where(np.arange(12) == 5, np.nan, 1)
    height = {"typeOfFirstFixedSurface": 103, "level": 10}
    u, v = find_messages(saved(*(eccodes_message(holed * (1 + n), **code(2, n), **height) for n in (2, 3))))
    first = u.identification, u.grid, u.product, u.packing, u.stored(u.bitmap), u.stored(u.data)
    index = FieldIndex(
        saved(*grib2_parts(0, *first, v.product, v.packing, b"\0\0\0\6\6\xfe", v.stored(v.data)))
    )
    np.testing.assert_array_equal(index.read("wind_speed_10m"), 5 * holed.reshape(3, 4)[::-1])


@pytest.mark.parametrize(
    ("unit", "step", "valid"), [(0, 15, "12:15"), (0, 60, "13:00"), (1, 2, "14:00"), (10, 1, "15:00")]
)
def test_steps_in_any_unit(saved, unit, step, valid):
    (record,) = scan(saved(eccodes_message(1, indicatorOfUnitOfTimeRange=unit, forecastTime=step)))
    assert (record.run_time, record.valid_time) == (RUN, np.datetime64(f"2024-05-06T{valid}"))


def test_no_echo_is_missing(saved):
    tops = np.where(FIELD > 285, 9999, -999)
    values = FieldIndex(saved(eccodes_message(tops, **code(16, 3), typeOfFirstFixedSurface=3))).read(
        "echo_top"
    )
    assert np.nanmean(values) == 9999
    assert np.isnan(values).sum() == 6


def test_a_maximum_at_hour_zero_is_missing(saved):
    path = saved(eccodes_message(0, **code(7, 199, 8), **layer(103, 5000, 2000), **over(2, 0, 0)))
    assert np.isnan(FieldIndex(path).read("max_updraft_helicity_2_5km", RUN)).all()
    assert inspect_fields(path, (41, -99))["fields"][0]["value"] is None


def test_a_probability_is_not_the_amount(saved):
    limit = {"probabilityType": 1, "scaleFactorOfUpperLimit": 1, "scaledValueOfUpperLimit": 127}
    index = FieldIndex(saved(eccodes_message(30, **code(1, 8, 9), **over(1, 11, 12), **limit)))
    assert [(each.name, each.units) for each in index.records] == [
        ("probability_of_precipitation_above_12.7", "%")
    ]
    assert index.get("precipitation", hours(12)) is None


def test_summaries_of_members_and_rare_templates_keep_apart(saved):
    gases = [
        eccodes_message(kind, **code(20, 0, 40), constituentType=kind, forecastTime=3) for kind in (0, 4)
    ]
    records = scan(saved(eccodes_message(2, **code(0, 0, 2), derivedForecast=4), *gases))
    assert records[0].name == "ensemble_spread_skin_temperature"
    assert records[1].name != records[2].name
    assert (records[2].valid_time, records[2].read()[0, 0]) == (hours(3), 4)


def test_grid_winds_are_turned_and_earth_winds_are_not(tmp_path):
    grid = lambert_grid()
    for relative, expected in ((True, (9.753, 2.209)), (False, (10, 0))):
        for name, speed in (("u_wind_10m", 10), ("v_wind_10m", 0)):
            field = GribField(name, np.full(grid.shape, speed), grid, RUN, RUN, grid_relative=relative)
            write_grib(tmp_path / name, [field])
        found = FieldIndex(tmp_path).sample(["u_wind_10m", "v_wind_10m"], RUN, [40], [-118])
        np.testing.assert_allclose(np.ravel(list(found.values())), expected, atol=1e-3)


def test_a_lone_grid_wind_is_not_passed_off_as_eastward(tmp_path):
    grid = lambert_grid()
    write_grib(
        tmp_path / "u", [GribField("u_wind_10m", np.ones(grid.shape), grid, RUN, RUN, grid_relative=True)]
    )
    index = FieldIndex(tmp_path / "u")
    assert index.names == ["u_wind_10m_grid_relative"]
    with pytest.raises(InputError, match="Add v_wind_10m"):
        index.find("u_wind_10m")


@pytest.mark.parametrize("sample", ["GRIB1", "GRIB2"])
@pytest.mark.parametrize("mode", range(0, 256, 16))
def test_every_scanning_mode(saved, sample, mode):
    westward, northward, by_column, alternating = (bool(mode & bit) for bit in (128, 64, 32, 16))
    if alternating and sample == "GRIB1":
        mode, alternating = mode - 16, False  # GRIB1 has no such flag.
    stored = FIELD[:: 1 if northward else -1, :: -1 if westward else 1]
    stored = (stored.T if by_column else stored).copy()
    if alternating:
        stored[1::2] = stored[1::2, ::-1]
    (y0, y1), (x0, x1) = (40, 42)[:: 1 if northward else -1], (260, 263)[:: -1 if westward else 1]
    (record,) = scan(saved(eccodes_message(stored, sample, box=(y0, x0, y1, x1), scanningMode=mode, level=0)))
    assert (record.grid.latitude[0, 0], record.grid.longitude[0, 0]) == (40, -100)
    np.testing.assert_allclose(record.read() * (9.80665 if record.units == "m" else 1), FIELD, rtol=1e-6)


@pytest.mark.parametrize(("first", "last"), [(0, 270), (180, 90), (356, 359), (358, 1)])
def test_longitudes_may_start_anywhere(saved, first, last):
    longitudes = first + np.linspace(0, (last - first) % 360, 4)
    index = FieldIndex(saved(eccodes_message(FIELD, box=(42, first, 40, last))))
    found = index.sample(["skin_temperature"], RUN, [42] * 4, longitudes)
    np.testing.assert_array_equal(found["skin_temperature"], FIELD[0])


@pytest.mark.parametrize("holed", [False, True])
@pytest.mark.parametrize(
    "packing",
    ["simple", "complex", "complex_spatial_differencing", "jpeg", "ccsds", "ieee", "second_order"],
)
def test_every_packing(saved, packing, holed):
    values = np.where(holed & (FIELD == 283), np.nan, FIELD + 9715)  # 9999 is ecCodes' mark for missing.
    (record,) = scan(saved(eccodes_message(values[::-1], packingType=f"grid_{packing}")))
    np.testing.assert_allclose(record.read(), values, atol=0.01)


def test_png_packing(saved):
    # The ecCodes wheel cannot write PNG, so the 16-bit codes of a simple message go into an image here.
    (simple,) = find_messages(saved(eccodes_message(FIELD[::-1])))
    image = io.BytesIO()
    Image.fromarray(np.frombuffer(simple.stored(simple.data)[5:], ">u2").astype("u2").reshape(3, 4)).save(
        image, "png"
    )
    packing = simple.packing[:9] + (41).to_bytes(2) + simple.packing[11:]
    data = (5 + image.tell()).to_bytes(4) + b"\7" + image.getvalue()
    headers = simple.identification, simple.grid, simple.product, packing, b"\0\0\0\6\6\xff"
    np.testing.assert_array_equal(scan(saved(*grib2_parts(0, *headers, data)))[0].read(), FIELD)


@pytest.mark.parametrize("bits", [1, 7, 8, 12, 16, 24, 32])
def test_our_simple_unpacking_equals_eccodes(saved, bits):
    path = saved(
        eccodes_message(np.random.default_rng(bits).normal(size=12), decimalScaleFactor=2, bitsPerValue=bits)
    )
    with handle_of(find_messages(path)[0]) as handle:
        expected = load_eccodes().codes_get_values(handle).reshape(3, 4)[::-1]
    np.testing.assert_allclose(scan(path)[0].read(), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("packing", "order"),
    [("simple", 0), ("complex", 0), *(("complex_spatial_differencing", n) for n in (1, 2))],
)
def test_the_kernel_equals_eccodes(saved, monkeypatch, packing, order):
    eccodes, rng = load_eccodes(), np.random.default_rng(order)
    values = np.maximum(rng.normal(size=6000).cumsum(), 0) - 3.3
    message = eccodes_message(values, Ni=100, Nj=60, decimalScaleFactor=1, packingType=f"grid_{packing}")
    handle = eccodes.codes_new_from_message(message)
    eccodes.codes_set(handle, "bitsPerValue", 13)
    if order:
        eccodes.codes_set(handle, "orderOfSpatialDifferencing", order)
    eccodes.codes_set_values(handle, values)
    (message,) = find_messages(saved(eccodes.codes_get_message(handle)))
    expected = unpacking.unpack(message)
    monkeypatch.setattr(unpacking, "_FEW_POINTS", 0)
    monkeypatch.setattr(unpacking, "_POINTS_THAT_REPAY_NUMBA", 0)
    found = unpacking.unpack(message)
    assert found.dtype == np.float32
    np.testing.assert_array_equal(found, expected.astype(np.float32))
    np.testing.assert_array_equal(found, eccodes.codes_get_values(handle).astype(np.float32))


@pytest.mark.parametrize("by_kernel", [False, True])
@pytest.mark.parametrize(
    ("packing", "at"), [*(("complex_spatial_differencing", at) for at in (19, 31, 35, 42, 48)), ("jpeg", 44)]
)
def test_damage_that_would_crash_eccodes_is_an_error(saved, monkeypatch, packing, at, by_kernel):
    if by_kernel:
        monkeypatch.setattr(unpacking, "_FEW_POINTS", 0)
        monkeypatch.setattr(unpacking, "_POINTS_THAT_REPAY_NUMBA", 0)
    content = bytearray(eccodes_message(FIELD**2, packingType=f"grid_{packing}"))
    content[content.index(find_messages(saved(content))[0].packing) + at] = 255
    with pytest.raises(InputError, match=r"output\.bin: the GRIB field near byte \d+ has damaged values"):
        scan(saved(content))[0].read()


def test_a_grid_without_points_is_refused(saved):
    content = bytearray(eccodes_message(FIELD, "GRIB1"))
    content[content.index(find_messages(saved(content))[0].grid) + 7] = 0
    with pytest.raises(InputError, match=r"output\.bin: its grid .* cannot be placed"):
        scan(saved(content))


def test_a_long_file_is_read_afresh_once_it_changes(saved):
    early, late = (eccodes_message(FIELD, step=step) for step in (1, 2))
    for count in (1, 1, 2):
        path = saved(*[early] * 2001, *[late] * count)
        assert [len(scan(path, period=(hours(2), hours(3)))) for _ in range(2)] == [count] * 2


@pytest.mark.parametrize(
    "sample",
    [
        "regular_gg_sfc_grib1",
        "regular_gg_sfc_grib2",
        "reduced_gg_pl_32_grib2",
        "rotated_ll_sfc_grib2",
        "polar_stereographic_sfc_grib1",
        "polar_stereographic_sfc_grib2",
    ],
)
def test_points_lie_where_eccodes_puts_them(saved, sample):
    eccodes = load_eccodes()
    handle = eccodes.codes_grib_new_from_samples(sample)
    if "polar" in sample:
        for key, value in {"jScansPositively": 1, "DxInMetres": 50000, "DyInMetres": 50000}.items():
            eccodes.codes_set(handle, key, value)
    latitude, longitude = (eccodes.codes_get_array(handle, key) for key in ("latitudes", "longitudes"))
    eccodes.codes_set(handle, "paramId", 130)
    eccodes.codes_set(handle, "bitsPerValue", 16)
    eccodes.codes_set_values(handle, np.arange(float(latitude.size)))
    index = FieldIndex(saved(eccodes.codes_get_message(handle)))
    (found,) = index.sample(index.names, None, latitude, longitude).values()
    np.testing.assert_array_equal(found, np.arange(latitude.size))


def test_a_spectral_field_is_refused_by_name(saved):
    eccodes = load_eccodes()
    path = saved(eccodes.codes_get_message(eccodes.codes_grib_new_from_samples("sh_ml_grib2")))
    with pytest.raises(
        InputError, match=r"modèle output.bin: its grid \(sh, template 3.50\) cannot be placed"
    ):
        scan(path)


def test_era5_grib_has_the_catalogues_names_units_and_signs(saved):
    def message(value, parameter, **keys):
        labels = {"setLocalDefinition": 1, "marsClass": "ea", "indicatorOfTypeOfLevel": 1, "level": 0}
        return eccodes_message(
            value, "GRIB1", centre=98, **labels, table2Version=128, indicatorOfParameter=parameter, **keys
        )

    hour = {"timeRangeIndicator": 4, "P1": 2, "P2": 3}
    parts = (
        message(0.5, 164),
        message(49033.25, 129),
        message(0.002, 228, **hour),
        message(-360000, 146, **hour),
    )
    records = scan(saved(*parts))
    assert {each.name: each.read()[0, 0] for each in records} == pytest.approx(
        {"total_cloud_cover": 50, "terrain_height": 5000, "precipitation": 2, "mean_sensible_heat_flux": 100},
        rel=1e-5,
    )
    assert (records[2].run_time, records[2].window_start, records[2].member) == (hours(3), hours(2), None)


def test_stray_bytes_and_headers_are_skipped(saved):
    header = b"\x01\r\r\n001\r\r\nYTPB98 KWBE 061200 GRIB bulletin\r\r\n"
    path = saved(header, eccodes_message(1), b"\0" * 7, header, eccodes_message(2, forecastTime=1), b"G")
    assert is_model_output(path)
    assert [each.read()[0, 0] for each in scan(path)] == [1, 2]


@pytest.mark.parametrize("kept", [4, 10, 60, -1])
def test_a_cut_file_is_an_error_that_names_it(saved, kept):
    path = saved(eccodes_message(1), eccodes_message(FIELD)[:kept])
    with pytest.raises(InputError, match=r"modèle output\.bin is cut short"):
        scan(path)
    assert len(scan(path, whole_only=True)) == 1


def test_a_damaged_header_never_gives_a_traceback(saved):
    whole = eccodes_message(FIELD, **code(1, 8, 8), **over(1, 0, 1))
    refused = 0
    for at in np.random.default_rng(0).choice(len(whole) - 30, 40, replace=False):
        try:
            for record in scan(saved(whole[:at], b"\xfd", whole[at + 1 :])):
                record.read()
        except InputError:
            refused += 1
    assert refused > 5


def test_compressed_files_and_what_is_not_model_output(saved):
    assert scan(saved(bz2.compress(eccodes_message(7))))[0].read()[0, 0] == 7
    for content, words in ((b"", "is empty"), (b"GRIB,value\n1,2\n", "is not model output")):
        assert not is_model_output(saved(content))
        with pytest.raises(InputError, match=words):
            scan(saved(content))


@pytest.mark.parametrize("first", ["pyproj", "stormgrove.fields"])
def test_python_exits_cleanly_whichever_library_loads_first(saved, first):
    path = saved(eccodes_message(FIELD))
    script = (
        f"import {first}, sys, stormgrove.fields as f; f.scan(sys.argv[1]); import pyproj; pyproj.CRS(4326)"
    )
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == 0


def test_mercator_in_grib1(saved):
    keys = {
        "dataRepresentationType": 1,
        "LaDInDegrees": 0,
        "DiInMetres": 111133,
        "DjInMetres": 111133,
        "Ni": 4,
        "Nj": 3,
    }
    keys |= {"latitudeOfFirstGridPointInDegrees": 0, "longitudeOfFirstGridPointInDegrees": 179}
    keys |= {
        "latitudeOfLastGridPointInDegrees": 2,
        "longitudeOfLastGridPointInDegrees": -178,
        "scanningMode": 64,
    }
    (record,) = scan(saved(eccodes_message(FIELD, "GRIB1", box=None, **keys)))
    # On GRIB1's sphere, 111,133 m is one degree of the equator.
    assert record.grid.longitude[0] % 360 == pytest.approx([179, 180, 181, 182], abs=1e-3)


def test_an_extreme_coded_as_an_instant_is_hourly_unless_it_is_written_more_often(saved):
    def index_of(*minutes):
        keys = code(7, 199) | layer(103, 5000, 2000) | {"indicatorOfUnitOfTimeRange": 0}
        return FieldIndex(saved(*(eccodes_message(each, **keys, forecastTime=each) for each in minutes)))

    name = "max_updraft_helicity_2_5km"
    assert index_of(60, 120).read(name, hours(2), window="2 h")[0, 0] == 120
    assert index_of(180, 360).get(name, hours(6), window="3 h") is None
    with pytest.raises(InputError, match="does not say what span"):
        index_of(75, 90, 105, 120).read(name, hours(2), window="1 h")
