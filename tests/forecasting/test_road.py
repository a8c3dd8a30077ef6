import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stormgrove.errors import InputError
from stormgrove.forecasting import Forecaster, forecast_fields, forecast_sites, grid_of, state_time
from stormgrove.learn import load_model
from stormgrove.recipe.sampling_inputs import Domain
from stormgrove.samples import bind_features, stored_definitions
from stormgrove.tables import to_samples
from tests.builders.freezing import freezing_model, write_run
from tests.builders.sampling import (
    HOUR,
    IOWA,
    PACKAGE,
    START,
    build,
    hourly,
    road_fields,
    sampling,
    small_model,
    write_output,
    write_rwis,
)

SITES = {f"S{row}{column}": (row, column) for row in (0, 2, 5) for column in (0, 3, 7)}
HOURS = [hour for hour in range(48) if hour != 20]


def write_hour(folder, hour, lead=2, **changes):
    run = START + (hour - lead) * HOUR
    fields = {name: each for name, each in (road_fields(hour) | changes).items() if each is not None}
    path = folder / f"hrrr/{run:%Y%m%d}/hrrr.t{run:%H}z.f{lead:02}.grib2"
    return write_output(path, run, START + hour * HOUR, fields)


@pytest.fixture(scope="module")
def road(tmp_path_factory):
    """The shipped recipe on two simulated days less one hour: its files by hour, samples and model."""
    folder = tmp_path_factory.mktemp("road")
    files = {hour: write_hour(folder, hour) for hour in HOURS}
    skin = {hour: road_fields(hour)["skin_temperature"] - 273.15 for hour in range(48)}
    readings = [
        (site, place, START + (hour - 1 / 12) * HOUR, skin[hour][place] + np.array([0.5, 1.5]))
        for hour in range(48)
        for site, place in SITES.items()
    ]
    write_rwis(folder / "rwis" / "iowa_202101.csv", readings)
    cases = {"start": "2021-01-10", "end": "2021-01-11", "issued": "1 h"}
    settings = sampling(PACKAGE / "study" / "recipes" / "road.toml", cases=cases)
    samples = build(settings, folder)
    small_model(samples, settings, "road_temperature", "<= 0 degC").save(folder / "model.sgm")
    return files, samples, load_model(folder / "model.sgm")


def test_training_and_forecast_features_are_identical(road):
    files, samples, model = road
    assert len(samples) == 47 * 9 and len(samples.features) == 30 and np.isfinite(samples.values).all()
    points = np.ravel_multi_index(np.transpose([SITES[site] for site in sorted(SITES)]), IOWA.shape)
    matrices = []
    forecast = forecast_fields(
        model, files.values(), each_step=lambda step: matrices.append(step.matrix(points))
    )
    assert_array_equal(np.concatenate(matrices), samples.values)
    at_sites = {name: forecast[name].to_numpy().reshape(47, -1)[:, points].ravel() for name in forecast}
    assert_allclose(at_sites["forecast"], model.predict(samples)["forecast"], atol=1e-6)
    assert_array_equal(at_sites["cold_start"], samples.column("cold_start"))
    assert not at_sites["out_of_range"].any()
    assert forecast["forecast"].dims == ("time", "y", "x") and grid_of(forecast).shape == IOWA.shape


def test_the_state_carries_counters_from_run_to_run(road, tmp_path):
    files, _, model = road
    whole = {step.time: step.matrix() for step in Forecaster(model, [files[hour] for hour in HOURS[:26]])}
    state = tmp_path / "state.npz"
    with pytest.raises(InputError, match="'05/06/2024' is not a time"):
        forecast_fields(model, files[0], times=["05/06/2024"])
    forecast_fields(model, [files[hour] for hour in range(19)], state=state, times=[START + 18 * HOUR])
    # Hour 19 is run twice, 20 is missing, and the last run is also given an old file again.
    for hours in ([19], [19], [21], [22], [21, 23]):
        *_, step = Forecaster(model, [files[hour] for hour in hours], state=state)
        assert_array_equal(step.matrix(), whole[step.time])
    list(Forecaster(model, files[5], state=state))
    assert state_time(state) == START + 23 * HOUR

    state.write_text("not a state")
    with pytest.raises(InputError, match="not a state file"):
        forecast_fields(model, files[24], state=state)


def test_later_leads_continue_the_counters_but_not_the_stored_state(road, tmp_path):
    files = [write_hour(tmp_path, 10 + lead, lead, skin_temperature=260) for lead in (2, 3, 4)]
    forecaster = Forecaster(road[2], files, state=tmp_path / "state.npz")
    assert [step.features["sfcT_hrs_bl_frez"][0] for step in forecaster] == [1, 2, 3]
    assert state_time(tmp_path / "state.npz") == START + 12 * HOUR
    assert any("longer lead" in each for each in forecaster.warnings)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("friction_velocity", lambda values: None, "no friction_velocity"),
        ("skin_temperature", lambda values: values - 273.15, "skin_temperature .* other units"),
        ("downward_shortwave", lambda values: values * 3600, "downward_shortwave .* other units"),
        ("upward_longwave", lambda values: values / 1000, "upward_longwave .* other units"),
        ("sensible_heat_flux", lambda values: values / 1000, "sensible_heat_flux .* other units"),
        ("dewpoint_2m", lambda values: values * np.nan, "dewpoint_2m has no values"),
    ],
)
def test_absent_and_impossible_fields_are_refused_by_name(road, tmp_path, name, change, message):
    with pytest.raises(InputError, match=message):
        forecast_fields(road[2], write_hour(tmp_path, 18, **{name: change(road_fields(18)[name])}))


def test_unusual_weather_is_forecast_and_marked(road, tmp_path):
    dewpoint = road_fields(18)["dewpoint_2m"]
    dewpoint[1, 1] = 100
    forecast = forecast_fields(road[2], write_hour(tmp_path, 18, dewpoint_2m=dewpoint, low_cloud_cover=0))
    assert np.isfinite(forecast["forecast"]).all() and forecast["out_of_range"][0, 1, 1] >= 1
    assert "dwpt2m" in json.loads(forecast.attrs["inputs_out_of_range"])
    assert "low_cloud_cover is zero everywhere" in forecast.attrs["warnings"]


def test_masked_points_are_not_forecast_and_a_gap_in_one_field_is_marked(road, tmp_path):
    fields = {name: np.array(each, dtype=float) for name, each in road_fields(18).items()}
    for values in fields.values():
        values[0] = np.nan
    fields["dewpoint_2m"][1] = np.nan
    forecast = forecast_fields(road[2], write_hour(tmp_path, 18, **fields)).isel(time=0)
    assert np.isnan(forecast["forecast"][0]).all() and np.isfinite(forecast["forecast"][1:]).all()
    assert (forecast["out_of_range"][1] >= 1).all()


def test_files_between_the_trained_steps_do_not_break_a_count(tmp_path):
    model = freezing_model({"sources": {"hrrr": {"path": "*", "lead": "2 h", "step": "3 h"}}})
    kelvin = {hour: 275 if hour == 1 else 270 for hour in range(4)}
    files = hourly(
        tmp_path, kelvin, lambda hour: dict.fromkeys(("skin_temperature", "temperature_2m"), kelvin[hour])
    )
    # Training saw frost at hours 0 and 3, and counted three hours for each.
    assert [step.features["frozen"][0] for step in Forecaster(model, files)] == [3, 0, 5, 6]


def test_a_state_is_refused_if_its_counter_counts_something_else(tmp_path):
    def model(limit):
        counter = {"field": "cold", "hours_in_a_row": "== 1"}
        derived = {"cold": {"field": "skin_temperature", "threshold": limit}}
        return freezing_model({"features": [counter], "derived": derived})

    files = write_run(tmp_path)
    forecast_fields(model("< 0 degC"), files, state=tmp_path / "state.npz")
    with pytest.raises(InputError, match="other counters"):
        forecast_fields(model("< -5 degC"), files, state=tmp_path / "state.npz")


def test_the_forecast_is_missing_outside_the_domain(road):
    files, _, model = road
    limit = float(IOWA.latitude.mean())
    domain = Domain(latitude=(limit, 90), where={"urban": "== 0"}).model_dump(mode="json")
    forecast = forecast_fields(replace(model, sampling=model.sampling | {"domain": domain}), files[3])
    expected = (IOWA.latitude >= limit) & (road_fields(3)["vegetation_type"] != 13)
    assert_array_equal(np.isfinite(forecast["forecast"][0]), expected)


def test_a_model_of_a_table_needs_definitions(road):
    files, _, model = road
    with pytest.raises(InputError, match="trained on a table"):
        forecast_fields(replace(model, sampling=None), files[0])
    with pytest.raises(InputError, match="how to make 'sfc_temp'"):
        forecast_fields(
            replace(model, sampling=model.sampling | {"features": model.sampling["features"][1:]}), files[0]
        )


def test_a_model_that_reads_sensors_forecasts_at_sites_as_it_was_trained(road):
    files, _, model = road
    folder = files[0].parents[2]
    features = [{"field": "skin_temperature"}, {"observed": "road_temperature"}]
    settings = sampling(**model.sampling | {"features": features})
    samples = build(settings, folder)
    model = small_model(samples, settings, "road_temperature")
    with pytest.raises(InputError, match="only at sites"):
        forecast_fields(model, files[30])
    table = forecast_sites(model, files[30], observations=folder / "rwis" / "iowa_202101.csv")
    expected = model.predict(samples)[samples.column("time") == np.datetime64(START + 30 * HOUR)]
    assert_allclose(table[["forecast", "q05", "q95"]], expected[["forecast", "q05", "q95"]], atol=1e-5)

    write_rwis(folder / "stale.csv", [("S00", (0, 0), START, [1])])
    stale = forecast_sites(model, files[30], observations=folder / "stale.csv")
    assert any("missing at every site" in each for each in stale.attrs["warnings"])


@pytest.fixture(scope="module")
def demo_model():
    settings = sampling(PACKAGE / "demos" / "road.toml")
    table = pd.read_parquet(PACKAGE / "demos" / "road_surface.parquet").iloc[::5]
    ignore = ["cat_rt", "vbd_flux", "vdd_flux", "tot_cloud", "sat_irbt"]
    samples = bind_features(to_samples(table, targets=["obs_rt"], time="date", ignore=ignore), settings)
    assert len(samples.features) == 26 and all(each.unit for each in samples.features)
    model = small_model(samples, settings, "obs_rt", "<= 0")
    assert model.sampling == stored_definitions(settings)
    return model


def test_july_in_idaho_is_forecast_and_marked(real_data, demo_model):
    forecast = forecast_fields(demo_model, real_data / "grib" / "hrrr_idaho")
    assert forecast.sizes["time"] == 41 and float(forecast["forecast"].mean(skipna=False)) < 0.05
    assert (forecast["out_of_range"] > 0).all() and "July" in forecast.attrs["warnings"]
    assert forecast["cold_start"].mean(["y", "x"]).to_numpy().tolist() == [1] * 23 + [0] * 18


def test_a_cooled_copy_gives_what_predict_gives_on_features_from_eccodes(real_data, demo_model, tmp_path):
    import eccodes

    # Category and number in the GRIB2 tables, and the type of level where that is needed.
    codes = {
        "0/0/0/1": "sfc_temp",
        "0/0/0/103": "temp2m",
        "0/0/6/103": "dwpt2m",
        "0/2/2/103": "u",
        "0/2/3/103": "v",
    }
    surface = {"0/2/30": "fric_vel", "2/0/1": "sfc_rough", "0/4/7": "swave_flux", "0/5/3": "dllwave_flux"}
    surface |= {
        "0/5/4": "uplwav_flux",
        "0/0/11": "sens_hf",
        "0/0/10": "lat_hf",
        "2/0/10": "gflux",
        "2/0/198": "land",
    }
    codes |= {f"{code}/1": name for code, name in surface.items()}
    codes |= {"0/6/3/214": "low_cloud", "0/6/4/224": "mid_cloud", "0/6/5/234": "high_cloud"}
    keys = "discipline", "parameterCategory", "parameterNumber", "typeOfFirstFixedSurface"
    hours, counts = [], {}
    for path in sorted((real_data / "grib" / "hrrr_idaho").glob("*.grib2"))[:16]:
        row = {}
        with path.open("rb") as original, (tmp_path / path.name).open("wb") as copy:
            while message := eccodes.codes_grib_new_from_file(original):
                name = codes.get("/".join(str(eccodes.codes_get_long(message, key)) for key in keys))
                if cooled := name in ("sfc_temp", "temp2m", "dwpt2m"):
                    eccodes.codes_set_values(message, eccodes.codes_get_values(message) - 22)
                row[name] = eccodes.codes_get_values(message) - (273.15 if cooled else 0)
                eccodes.codes_write(message, copy)
                eccodes.codes_release(message)
        for name, short in (("sfc_temp", "sfcT"), ("temp2m", "tmp2m")):
            for side, holds in (("bl", row[name] <= 2e-5), ("ab", row[name] > 2e-5)):
                counts[key] = (counts.get(key := f"{short}_hrs_{side}_frez", 0) + 1) * holds
        hours.append(pd.DataFrame(row | counts))
    table = pd.concat(hours).eval(
        """wind10m = (u**2 + v**2) ** 0.5
        hrrr_dT = temp2m - sfc_temp
        d_ground = gflux - sens_hf
        d_rad_d = swave_flux - dllwave_flux
        d_rad_u = swave_flux - uplwav_flux
        urban = (land == 13) * 1
        rural = 1 - urban
        date_marker = 172"""
    )[demo_model.names]
    matrices = []
    forecast = forecast_fields(demo_model, tmp_path, each_step=lambda step: matrices.append(step.matrix()))
    assert_allclose(np.concatenate(matrices), table, atol=1e-3)
    expected = demo_model.predict(table)["forecast"].to_numpy()
    assert 0.1 < expected.mean() < 0.9
    assert np.mean(np.abs(forecast["forecast"].to_numpy().ravel() - expected) > 1e-6) < 0.002
