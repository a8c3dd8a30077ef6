import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import stormgrove as sg
from stormgrove.cli import main
from tests.builders.freezing import chance, freezing_model, place, write_run


@pytest.fixture
def stormgrove(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    freezing_model(simulated=True).save("model.sgm")

    def called(line):
        with pytest.raises(SystemExit) as exit:
            main(line.split())
        return exit.value.code, "".join(capsys.readouterr())

    return called


def test_forecast_then_verify(stormgrove, tmp_path):
    write_run(tmp_path / "run")
    status, said = stormgrove("forecast model.sgm run --out past/a.nc --out a.geojson")
    assert status == 0 and "Forecast 4 times" in said and "Mark: SIMULATED" in said
    assert (tmp_path / "a.geojson").exists()
    for hour in (7, 8):
        pd.DataFrame([{"time": f"2024-01-10 0{hour}:00", "t": 1} | place(0, 4)]).to_csv(
            f"{hour}.csv", index=False
        )
    options = " ".join(
        f"--observation-option {each}" for each in ("zone=UTC", "values.road_temperature=t", "units=degC")
    )
    status, said = stormgrove(f"verify past --observations 7.csv 8.csv {options} --json")
    assert status == 0, said
    assert list(json.loads(said)["by"]["lead"]) == ["1", "2"] and json.loads(said)["simulated"]


def test_adapt(stormgrove, tmp_path):
    write_run(tmp_path / "run", warmer=10)
    status, said = stormgrove("adapt model.sgm run")
    assert status == 0 and "0 missing, 0 shifted, 1 out of range, 2 as trained" in said
    assert json.loads(stormgrove("adapt model.sgm run --json")[1])["predictors"][0]["name"] == "skin"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--out a.nc --out a.tiff", "a.tiff names no product"),
        ("--out a.csv", "Give --sites or --districts"),
        ("--out a.nc --above 50", "no probability"),
        ("--out a.nc --zone Mars", "not a time zone"),
        ("--out a.nc --variable q95", "gives no 'q95'"),
        ("--out a.nc --fall-back 2", "goes with --latest"),
        ("--out a.nc --observation-option zone", "KEY=VALUE"),
    ],
)
def test_bad_options_are_refused_before_any_file_is_read(stormgrove, options, cause):
    status, said = stormgrove(f"forecast model.sgm absent.grib2 {options}")
    assert status == 2 and cause in said


def test_the_subpackage_does_not_hide_the_function():
    from stormgrove.forecasting import forecast_fields

    assert callable(forecast_fields) and sg.forecast.__module__ == "stormgrove.study.forecasting"


def test_a_process_of_its_own_forecasts_from_a_zarr_store(tmp_path):
    freezing_model({"sources": {"era5": {"path": "*.zarr"}}}).save(tmp_path / "model.sgm")
    axes = {
        "time": pd.date_range("2024-01-10", periods=3, freq="h"),
        "latitude": [42.0, 41.0],
        "longitude": [10.0, 11.0, 12.0],
    }
    skin = np.arange(18.0).reshape(3, 2, 3) / 2 - 4
    kelvin = xr.DataArray(skin + 273.15, axes, attrs={"units": "K"})
    xr.Dataset({"skt": kelvin, "t2m": kelvin}).to_zarr(tmp_path / "é a.zarr", consolidated=False)
    command = [sys.executable, "-m", "stormgrove", "forecast", "model.sgm", "é a.zarr", "--out", "a.nc"]
    subprocess.run(command, cwd=tmp_path, check=True)
    with xr.open_dataset(tmp_path / "a.nc") as issued:
        np.testing.assert_allclose(issued["forecast"], chance(skin[:, ::-1]), atol=1e-4)
