import gc
import tempfile
import zipfile

import numpy as np
import pytest
import xarray as xr

from stormgrove.errors import InputError
from stormgrove.fields import FieldIndex, is_model_output, open_fields, scan
from tests.builders.model_files import RUN, era5, hours, lambert_grid

AIR = {"t2m": ("K", 280 + np.arange(12).reshape(3, 4)), "tcc": ("(0 - 1)", 0.5)}
SUMS = {"tp": ("m", 0.002), "ssrd": ("J m**-2", 360000), "sshf": ("J m**-2", -36000)}


def write_old(path):
    packed = {"t2m": {"dtype": "int16", "scale_factor": 0.001, "add_offset": 285, "_FillValue": -32767}}
    for name, (_, value) in SUMS.items():
        packed[name] = {"dtype": "int16", "scale_factor": abs(value) / 1000, "_FillValue": -32767}
    era5(AIR | SUMS, new=False).to_netcdf(path, format="NETCDF3_64BIT", encoding=packed)


def write_zip(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README", "not a field")
        for name, variables in (("instant.nc", AIR), ("accum.nc", SUMS)):
            era5(variables).to_netcdf(path.with_name(name))
            archive.write(path.with_name(name), name)


def write_zarr(path):
    names = {"t2m": "2m_temperature", "tcc": "total_cloud_cover", "tp": "total_precipitation"}
    dataset = era5(AIR | SUMS, new=False, times=20).rename(names)
    dataset.attrs = {"valid_time_start": "2024-05-06", "valid_time_stop": "2024-05-06"}
    dataset.to_zarr(path, zarr_format=2)


@pytest.mark.parametrize(
    "write", [write_old, lambda path: era5(AIR | SUMS).to_netcdf(path), write_zip, write_zarr]
)
def test_era5_is_the_same_in_every_layout(tmp_path, write):
    write(tmp_path / "téléchargement")
    assert is_model_output(tmp_path / "téléchargement")
    index = FieldIndex(tmp_path / "téléchargement")
    assert {name: index.read(name, hours(1))[0, 0] for name in index.names} == pytest.approx(
        {"temperature_2m": 288, "total_cloud_cover": 50, "precipitation": 2}
        | {"mean_downward_shortwave": 100, "mean_sensible_heat_flux": 10}
    )
    assert index.read("precipitation", hours(1), window="2 h", run=hours(1))[0, 0] == pytest.approx(4)
    assert (index.members, index.grids[0].longitude[0, 0]) == ([None], -100)
    assert index.valid_times()[-1] < hours(12)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_final_era5_comes_before_preliminary(index_of, order):
    series = [280, 281, np.nan, np.nan], [np.nan, 282, 283, np.nan]
    parts = [era5({"t2m": ("K", np.array(each)[:, None, None])}, new=False, times=4) for each in series]
    dataset = xr.concat(parts, xr.DataArray([1, 5], dims="expver")).isel(expver=order).transpose("time", ...)
    values = [record.read()[0, 0] for record in index_of(dataset).records]
    np.testing.assert_array_equal(values, [280, 281, 283, np.nan])


def test_era5_heights_and_upward_motion(index_of):
    stored = {"z": ("m**2 s**-2", 49033.25), "gh": ("gpm", 5000), "w": ("Pa s**-1", -1), "t": ("K", 273)}
    index = index_of(era5(stored, levels=[700, 500]))
    assert [each.read()[0, 0] for each in index.records if each.name == "height_500hPa"] == pytest.approx(
        [5000] * 4
    )
    # By hand: 287.05 × 273 / (70000 × 9.80665).
    assert index.read("vertical_velocity_700hPa", RUN)[0, 0] == pytest.approx(0.11416, rel=1e-3)


def test_a_short_name_in_another_unit_is_another_field(index_of):
    index = index_of(era5({"w": ("m s-1", 2), "precipitation": ("furlongs per fortnight", 1)}))
    assert index.names == ["w", "precipitation_as_stored"]


def test_a_projected_cf_file_with_bounds_and_its_own_units(index_of):
    grid = lambert_grid()
    y, x = grid.axes

    def variable(value, standard_name, units, **more):
        attributes = {"standard_name": standard_name, "units": units, "grid_mapping": "crs"} | more
        return ("time", "x", "y"), np.full((1, 4, 3), value), attributes

    since = {"units": "hours since 2024-05-06 12:00", "bounds": "limits"}
    dataset = xr.Dataset(
        {
            "tas": variable(20.0, "air_temperature", "degC"),
            "ua": variable(10.0, "x_wind", "m s-1"),
            "va": variable(0.0, "y_wind", "m s-1"),
            "pr": variable(4.0, "precipitation_amount", "kg m-2", cell_methods="time: sum"),
            "limits": (("time", "two"), [[0.0, 3.0]]),
            "crs": ((), 0, grid.cf_attributes),
        },
        {"time": ("time", [1.5], since), "height": ((), 80.0, {"units": "m"})}
        | {"x": ("x", x / 1000, {"units": "km"}), "y": ("y", y[::-1] / 1000, {"units": "km"})},
    )
    index = index_of(dataset)
    found = index.sample(["temperature_80m", "u_wind_80m", "v_wind_80m"], None, [40], [-118])
    np.testing.assert_allclose(np.ravel(list(found.values())), [293.15, 9.753, 2.209], atol=1e-3)
    rain = index.find("precipitation")
    assert (rain.window_start, rain.valid_time) == (RUN, hours(3))


def test_runs_steps_and_members(index_of):
    dataset = era5({"t2m": ("K", 280)}, new=False).expand_dims(number=[0, 1], step=[0, 6])
    dataset["step"].attrs = {"units": "hours", "standard_name": "forecast_period"}
    index = index_of(dataset)
    assert index.find("temperature_2m", hours(7), member=1).run_time == hours(1)
    assert len(index.records) == 8


def test_a_single_point(index_of):
    index = index_of(era5(AIR).isel(latitude=0, longitude=1))
    assert index.sample(["temperature_2m"], RUN, [42], [-99])["temperature_2m"] == [281]


def test_terrain_without_a_time_serves_any(index_of):
    dataset = era5({"z": ("m**2 s**-2", 980.665)}).isel(valid_time=0, drop=True)
    assert index_of(dataset).read("terrain_height", hours(5))[0, 0] == pytest.approx(100)


def test_points_in_a_list_are_refused(index_of):
    places = {"lat": ("cell", [1.0, 2]), "lon": ("cell", [3.0, 4])}
    with pytest.raises(InputError, match=r"a\.nc: its grid cannot be placed.*'cell'"):
        index_of(xr.Dataset({"t": ("cell", [1.0, 2])}, places))


@pytest.mark.parametrize("unlimited", [[], ["time"]])
@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF3_64BIT_DATA", "NETCDF4"])
def test_a_cut_file_is_an_error_that_names_it(tmp_path, kind, unlimited):
    dataset = era5(AIR, new=False, times=20)
    dataset.to_netcdf(tmp_path / "whole", format=kind, engine="netcdf4", unlimited_dims=unlimited)
    assert len(scan(tmp_path / "whole")) == 40
    content = (tmp_path / "whole").read_bytes()
    for size in (len(content) // 2, len(content) - 1):
        (tmp_path / f"{size} cut.nc").write_bytes(content[:size])
        with pytest.raises(InputError, match=r"cut\.nc is cut short"):
            scan(tmp_path / f"{size} cut.nc")


def test_unpacked_copies_last_only_as_long_as_their_records(tmp_path, monkeypatch):
    write_zip(tmp_path / "a.zip")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    record = scan(tmp_path / "a.zip")[0]
    gc.collect()
    assert (len(list(scratch.iterdir())), record.read()[0, 0]) == (1, 288)
    del record
    gc.collect()
    assert not list(scratch.iterdir())


def test_a_saved_dataset_opens_as_the_same_fields(tmp_path):
    era5(AIR | SUMS).to_netcdf(tmp_path / "era5.nc")
    first = open_fields(tmp_path / "era5.nc")
    first.to_netcdf(tmp_path / "ours.nc")
    xr.testing.assert_equal(open_fields(tmp_path / "ours.nc"), first)


def test_geopotential_on_an_unstated_level_is_not_terrain(tmp_path):
    steady, changing = ("m**2 s**-2", 50000), ("m**2 s**-2", np.array([50000, 50100])[:, None, None])
    for number, variables in enumerate(({"z": steady, "t": ("K", 250)}, {"z": changing})):
        era5(variables, new=False).to_netcdf(tmp_path / str(number))
        assert FieldIndex(tmp_path / str(number)).names == list(variables)


def test_a_stray_constant_is_not_a_level(index_of):
    assert "temperature_2m" in index_of(era5(AIR, new=False).assign(P0=((), 1e5, {"units": "Pa"}))).names


def test_ncar_s_copy_of_era5(index_of):
    dataset = era5({"CP": ("m", 0.001)}, new=False).expand_dims(forecast_hour=[1, 2], axis=1)
    dataset = dataset.assign_coords(time=[hours(-6), hours(6)]).rename(time="forecast_initial_time")
    dataset["CP"].attrs["short_name"] = "cp"
    dataset.attrs = {"DATA_SOURCE": "ECMWF: ERA5 hourly data"}
    assert index_of(dataset).read("convective_precipitation", hours(8), window="2 h")[0, 0] == pytest.approx(
        2
    )
