from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stormgrove.errors import InputError
from stormgrove.forecasting import Forecaster, forecast_fields
from stormgrove.grids import named_grid
from stormgrove.samples import build_samples
from stormgrove.tasks import StageCache
from tests.builders.sampling import HOUR, START, build, sampling, small_model, write_output

RECIPE = """
features = [
  { name = "cape", field = "surface_cape", over = "max", members = ["mean", "each"], neighbours = 1 },
  { name = "label", field = "surface_cape", over = "min", predictor = false },
  { field = "latitude" },
]
cases = { start = 2021-01-10, hours = [12], window = ["0 h", "2 h"], issued = "6 h" }
places = { grid = "ncep211" }

[sources.wrf]
path = "{member}/{run:%d%H}_f{lead:02}.grib2"
lead = "12 h"
runs_every = "12 h"
members = ["a", "b", { name = "a_lagged", id = "a", lag = "12 h" }]
"""


@pytest.fixture(scope="module")
def ensemble(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("ensemble"), np.random.default_rng(0)
    grid = named_grid("hrrr").crop(slice(500, 650), slice(900, 1050))
    for member, run in (("a", START), ("b", START), ("a", START - 12 * HOUR)):
        for valid in (START + 13 * HOUR, START + 14 * HOUR):
            path = folder / f"{member}/{run:%d%H}_f{(valid - run) // HOUR:02}.grib2"
            write_output(path, run, valid, {"surface_cape": rng.gamma(2, 200, grid.shape)}, grid)
    samples = build(sampling(RECIPE), folder)
    return folder, samples, small_model(samples, sampling(RECIPE), "label", "> 0.5", trees=2)


def test_members_are_told_apart_by_path_and_run_and_give_the_training_features(ensemble):
    folder, samples, model = ensemble
    for files in ([folder / "a", folder / "b"], {"a": folder / "a", "b": folder / "b"}):
        (step,) = Forecaster(model, files)
        assert (step.time, step.run) == (START + 12 * HOUR, START)
        assert_array_equal(step.matrix(step.inside), samples.values)
        assert np.isnan(step.outputs["forecast"][~step.inside]).all()


def test_one_absent_member_is_named_and_two_are_refused(ensemble):
    folder, _, model = ensemble
    assert "member b was left out" in forecast_fields(model, folder / "a").attrs["warnings"]
    with pytest.raises(InputError, match="No file of the member 'a'"):
        forecast_fields(model, folder / "b")
    with pytest.raises(InputError, match="no member 'c'"):
        forecast_fields(model, {"c": folder / "a"})


def test_the_rain_model_draws_its_map(real_data, tmp_path):
    settings = sampling(Path(__file__).parents[2] / "examples" / "ensemble-rain.toml")
    model = small_model(
        build_samples(settings, real_data, StageCache(tmp_path)), settings, "rainfall", ">= 10 mm"
    )
    forecast = forecast_fields(model, real_data / "ensemble")
    assert forecast["forecast"].shape == (1, 154, 169)
    assert "stage4_24h" in forecast.attrs["warnings"]
    wet, dry = (
        forecast["forecast"][0].where(abs(forecast["latitude"] - each) < 1).mean(skipna=True)
        for each in (45, 34)
    )
    assert wet > 0.2 > dry
    forecast.to_netcdf(tmp_path / "rain.nc")
