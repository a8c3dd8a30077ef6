from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stormgrove.errors import InputError
from stormgrove.samples import check_sampling, needed_inputs, planned_columns, stages
from stormgrove.tasks import open_executor
from tests.builders.sampling import (
    HOUR,
    PACKAGE,
    START,
    build,
    hourly,
    hourly_recipe,
    sampling,
    write_output,
    write_rwis,
)

FEATURES = [
    {"field": "temperature_2m"},
    {"name": "frozen", "field": "temperature_2m", "hours_in_a_row": "< 0 degC"},
]


def season(folder, days, **cases):
    """Six-hourly files and one site's readings. Days that are there already are left alone."""
    for day in range(days):
        if not (path := folder / "rwis" / f"{day}.csv").exists():
            hours = range(24 * day, 24 * day + 24, 6)
            hourly(folder, hours, lambda _: {"temperature_2m": 270})
            write_rwis(path, [("A", (1, 1), START + hour * HOUR, [-1]) for hour in hours])
    return hourly_recipe(
        FEATURES,
        cases={"end": START.date() + timedelta(days - 1)} | cases,
        sources={"m": {"path": "{valid:%Y%m%d%H}.grib2", "lead": "2 h", "step": "6 h"}},
        places={},
        observations={"rwis": {"path": "rwis/*.csv", "options": {"zone": "UTC"}}},
        labels={"road_temperature": {}},
    )


@pytest.fixture
def built(monkeypatch):
    """The cases whose features were extracted."""
    names, write = [], stages._write_features
    monkeypatch.setattr(
        stages, "_write_features", lambda *given: names.append(given[2].case.name) or write(*given)
    )
    return names


def test_only_new_and_changed_days_are_built(tmp_path, built):
    build(season(tmp_path, 2), tmp_path)
    samples = build(season(tmp_path, 3), tmp_path)
    assert built == ["2021-01-10", "2021-01-11", "2021-01-12"]
    assert samples.column("frozen").tolist() == list(range(6, 73, 6))
    assert samples.column("cold_start").tolist() == [1] * 3 + [0] * 9

    hourly(tmp_path, [30], lambda _: {"temperature_2m": 280})
    write_rwis(tmp_path / "rwis" / "0.csv", [("A", (1, 1), START, [5])])
    samples = build(season(tmp_path, 3), tmp_path)
    assert built[3:] == ["2021-01-11"]
    assert samples.column("frozen").tolist() == [6, 30, 0, 6, 12, 18, 24, 30, 36]
    assert samples.column("road_temperature")[0] == pytest.approx(278.15)


def test_bad_files_are_named_and_cost_only_their_own_times(tmp_path):
    settings = season(tmp_path, 4)
    (tmp_path / "2021011006.grib2").unlink()
    (cut := tmp_path / "2021011112.grib2").write_bytes(cut.read_bytes()[:-20])
    hourly(tmp_path, [66], lambda _: {"temperature_2m": -3})
    samples = build(settings, tmp_path)
    assert len(samples) == 13 and samples.notes["lost_times"] == 3
    first, second, third = (" ".join(each) for each in samples.notes["problems"].values())
    assert "2021011006.grib2 is missing" in first and cut.name in second and "other units" in third

    (tmp_path / "2021011300.grib2").write_text("<html>Not found</html>")
    with pytest.raises(InputError, match="costs 4 of the 16 times"):
        build(settings, tmp_path)


def test_workers_give_the_same_table_as_the_plan_foretells(tmp_path):
    folder = tmp_path / "données [1]"
    settings = season(folder, 2)
    with open_executor(2) as executor:
        samples = build(settings, folder, executor)
    assert_array_equal(samples.values, build(season(tmp_path, 2), tmp_path).values)
    planned = planned_columns(settings)
    assert (planned.features, planned.units) == (samples.features, samples.units)
    assert set(planned.columns) == set(samples.columns)


def test_check_finds_missing_files_and_fields_and_counts_rows(tmp_path):
    settings = season(tmp_path, 2)
    check = check_sampling(settings, tmp_path)
    assert (check.problems, check.warnings, check.cases, check.times, check.files) == ([], [], 2, 8, 8)
    (tmp_path / "2021011106.grib2").unlink()
    check = check_sampling(
        settings.model_copy(update={"features": hourly_recipe([{"field": "gust"}]).features}), tmp_path
    )
    assert check.missing_files == ["2021011106.grib2"] and len(check.warnings) == 1
    assert len(check.problems) == 1 and "no gust" in check.problems[0]
    assert check.rows >= 8


@pytest.mark.parametrize(
    ("source", "cases", "message"),
    [
        ({"lead": "2 h", "delay": "90 min"}, {"issued": "1 h"}, "published 30 min after"),
        ({}, {"issued": "1 h"}, "published 1 h after"),
        ({"lead": "2 h"}, {}, "Say when the forecast is issued"),
    ],
)
def test_nothing_comes_from_the_future(tmp_path, source, cases, message):
    settings = sampling(
        sources={"m": {"path": "*"} | source},
        cases={"start": "2021-01-10"} | cases,
        places={"grid": "native"},
        features=FEATURES,
    )
    assert message in check_sampling(settings, tmp_path).problems[0]
    with pytest.raises(InputError, match=message):
        build(settings, tmp_path)


def test_the_road_recipe_needs_two_winters_of_two_hour_forecasts():
    inputs = needed_inputs(sampling(PACKAGE / "study" / "recipes" / "road.toml"))
    assert len({each.valid for each in inputs}) == 2 * 182 * 24 and {each.lead for each in inputs} == {
        2 * HOUR
    }
    assert inputs[0].paths[0] == "hrrr/20160930/hrrr.t22z.f02.grib2"
    assert {"skin_temperature", "vegetation_type", "wind_speed_10m"} < inputs[0].fields


def test_the_ensemble_rain_example_gives_the_scores_worked_out_separately(real_data, tmp_path):
    from stormgrove.samples import build_samples
    from stormgrove.tasks import StageCache

    settings = sampling(Path(__file__).parents[2] / "examples" / "ensemble-rain.toml")
    samples = build_samples(settings, real_data, StageCache(tmp_path))
    event = samples.column("rainfall") >= 10
    assert (len(samples), len(samples.notes["sites_outside"])) == (1116, 720)
    assert event.mean() == pytest.approx(0.19, abs=0.005) and np.isfinite(samples.values).all()
    assert np.mean((samples.column("fraction") - event) ** 2) == pytest.approx(0.0605, abs=5e-5)
    assert np.mean((samples.column("smoothed_fraction") - event) ** 2) == pytest.approx(0.051, abs=5e-4)


def with_paths(settings, *paths):
    source = settings.sources["m"].model_copy(update={"path": paths})
    return settings.model_copy(update={"sources": {"m": source}})


def test_alternative_paths_are_not_missing_but_parts_of_a_whole_are(tmp_path):
    settings = with_paths(season(tmp_path, 2), "{valid:%Y%m%d%H}.grib2", "old/{valid:%Y%m%d%H}.grb")
    (tmp_path / "old").mkdir()
    (tmp_path / "2021011006.grib2").rename(tmp_path / "old" / "2021011006.grb")
    check = check_sampling(settings, tmp_path)
    assert (check.problems, check.warnings, check.files, check.missing_files) == ([], [], 8, [])
    (tmp_path / "2021011012.grib2").unlink()
    assert check_sampling(settings, tmp_path).missing_files == ["2021011012.grib2"]

    write_output(tmp_path / "terrain.grib2", START, START, {"terrain_height": 300})
    check = check_sampling(with_paths(settings, "terrain.grib2", "new/{valid:%Y%m%d%H}.grib2"), tmp_path)
    assert len(check.missing_files) == 8 and "8 of 9 model files" in check.problems[0]


def test_alternative_paths_of_observations_are_not_missing(tmp_path):
    settings = season(tmp_path, 2)
    (tmp_path / "rwis" / "0.csv").rename(tmp_path / "10.csv")
    (tmp_path / "rwis" / "1.csv").rename(tmp_path / "rwis" / "11.csv")
    paths = ("{valid:%d}.csv", "rwis/{valid:%d}.csv", "typo/*.csv")
    files = settings.observations["rwis"].model_copy(update={"path": paths})
    settings = settings.model_copy(update={"observations": {"rwis": files}})
    check = check_sampling(settings, tmp_path)
    assert (check.problems, check.warnings) == ([], [f"{tmp_path / 'typo/*.csv'} matches no file."])
    samples = build(settings, tmp_path)
    assert len(samples) == 8 and samples.notes["unread_observations"] == check.warnings


def test_a_path_that_all_days_share_gives_each_only_its_own_files(tmp_path, built):
    features = hourly_recipe([*FEATURES, {"field": "terrain_height"}]).features
    write_output(tmp_path / "terrain.grib2", START - 999 * HOUR, START - 999 * HOUR, {"terrain_height": 300})
    for days in (3, 4):
        settings = with_paths(season(tmp_path, days), "*.grib2").model_copy(update={"features": features})
        samples = build(settings, tmp_path)
    assert len(built) == 4 and samples.column("frozen").tolist() == list(range(6, 97, 6))
    assert set(samples.column("terrain_height")) == {300}


def test_sources_in_another_order_are_not_taken_from_the_cache(tmp_path):
    for name, kelvin in (("a", 270), ("b", 280)):
        hourly(tmp_path / name, [0], lambda _, kelvin=kelvin: {"temperature_2m": kelvin})
    for order in ("ab", "ba"):
        sources = {name: {"path": f"{name}/*.grib2", "lead": "2 h"} for name in order}
        features = [{"name": "t", "field": "temperature_2m", "members": "each"}]
        samples = build(hourly_recipe(features, sources=sources, cases={"hours": [0]}), tmp_path)
        assert (samples.column("t_a")[0], samples.column("t_b")[0]) == (270, 280)


def test_a_zarr_store_is_a_source_and_a_changed_chunk_is_noticed(tmp_path):
    zarr = pytest.importorskip("zarr")
    import xarray as xr

    coordinates = {
        "time": [np.datetime64(START + hour * HOUR, "ns") for hour in (0, 24, 48)],
        "latitude": ("latitude", [40.0, 41], {"units": "degrees_north"}),
        "longitude": ("longitude", [0.0, 1], {"units": "degrees_east"}),
    }
    air = (tuple(coordinates), np.full((3, 2, 2), 270, np.float32), {"units": "K"})
    xr.Dataset({"t2m": air}, coordinates).to_zarr(tmp_path / "era5.zarr", zarr_format=2)
    cases = {"end": START.date() + timedelta(2), "hours": [0], "issued": None, "diagnosis": True}
    settings = hourly_recipe(FEATURES[:1], sources={"era5": {"path": "*.zarr"}}, cases=cases)
    assert check_sampling(settings, tmp_path).problems == []
    assert build(settings, tmp_path).column("temperature_2m").tolist() == [270] * 12
    zarr.open(tmp_path / "era5.zarr")["t2m"][2] = 280
    assert build(settings, tmp_path).column("temperature_2m").tolist() == [270] * 8 + [280] * 4
