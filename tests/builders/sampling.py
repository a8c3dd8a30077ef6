"""Small recipes, and made-up model output and observations in the real formats."""

import tomllib
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

import stormgrove
from stormgrove.fields import GribField, write_grib
from stormgrove.grids import named_grid
from stormgrove.learn import Target, TrainingData, fit_model
from stormgrove.recipe.learning import Learner, Split
from stormgrove.recipe.sampling import Sampling
from stormgrove.recipe.thresholds import Threshold
from stormgrove.samples import build_samples, stored_definitions
from stormgrove.tasks import StageCache

PACKAGE = Path(stormgrove.__file__).parent
HOUR = timedelta(hours=1)
START = datetime(2021, 1, 10)
IOWA = named_grid("hrrr").crop(slice(640, 646), slice(1000, 1008))
ROWS, COLUMNS = np.indices(IOWA.shape)


def sampling(text="", **changes):
    """From TOML text or a recipe's path, with whole sections replaced."""
    given = tomllib.loads(text.read_text(encoding="utf-8") if isinstance(text, Path) else text)
    return Sampling.model_validate({k: v for k, v in given.items() if k in Sampling.model_fields} | changes)


def build(settings, folder, executor=None):
    return build_samples(settings, folder, StageCache(folder / "cache"), executor)


def write_output(path, run, valid, fields, grid=IOWA, **options):
    values = {name: np.broadcast_to(each, grid.shape) for name, each in fields.items()}
    write_grib(path, [GribField(name, each, grid, run, valid, **options) for name, each in values.items()])
    return path


def hourly(folder, hours, fields, lead=2, grid=IOWA):
    """A file `VALID.grib2` for each hour from START, of `fields(hour)`."""
    valid = {hour: START + hour * HOUR for hour in hours}
    return [
        write_output(folder / f"{time:%Y%m%d%H}.grib2", time - lead * HOUR, time, fields(hour), grid)
        for hour, time in valid.items()
    ]


def hourly_recipe(features, *, cases=None, **sections):
    """For the files of `hourly`, on their own grid unless `places` is given."""
    return sampling(
        **{
            "sources": {"hrrr": {"path": "{valid:%Y%m%d%H}.grib2", "lead": "2 h", "delay": "1 h"}},
            "cases": {"start": START.date(), "issued": "1 h"} | (cases or {}),
            "places": {"grid": "native"},
            "features": features,
        }
        | sections
    )


def road_fields(hour, grid=IOWA):
    """Simulated: all that the road recipe reads, with a daily cycle through freezing."""
    noise = np.random.default_rng(hour).normal(size=(22, *grid.shape)).astype(np.float32)
    sun = np.cos((hour - 18) * np.pi / 12)
    skin = 272.5 + 5 * sun + np.linspace(-3, 3, grid.shape[1]) + 0.3 * noise[0]
    about = {
        "temperature_2m": (skin - 2 * sun, 0.5),
        "dewpoint_2m": (skin - 6, 1),
        "infrared_brightness_temperature": (255, 8),
        "downward_longwave": (240, 20),
        "upward_longwave": (5.67e-8 * skin**4, 1),
        "sensible_heat_flux": (40 * sun, 20),
        "latent_heat_flux": (10, 10),
        "ground_heat_flux": (-40 * sun, 20),
        "u_wind_10m": (3, 2),
        "v_wind_10m": (-1, 2),
    }
    up_to = {"friction_velocity": 0.8, "roughness_length": 0.5}
    up_to |= {f"{layer}_cloud_cover": 100 for layer in ("low", "middle", "high", "total")}
    up_to |= dict.fromkeys(
        ("downward_shortwave", "visible_beam_flux", "visible_diffuse_flux"), max(0, 400 * sun)
    )
    fields = {name: mean + spread * noise[1 + i] for i, (name, (mean, spread)) in enumerate(about.items())}
    fields |= {name: most * np.tanh(np.abs(noise[11 + i])) for i, (name, most) in enumerate(up_to.items())}
    return fields | {
        "skin_temperature": skin,
        "vegetation_type": np.where(np.indices(grid.shape)[0] % 3, 12, 13),
    }


def write_rwis(path, readings, grid=IOWA):
    """IEM's layout, from (station, (row, column), time, °C of each sensor)."""
    lines = ["station,obtime,longitude,latitude,tfs0,tfs1"]
    for station, place, time, values in readings:
        latitude, longitude = grid.position(*place)
        degrees = [f"{each * 1.8 + 32:.2f}" for each in values] + [""] * (2 - len(values))
        lines.append(f"{station},{time:%Y-%m-%d %H:%M},{longitude:.5f},{latitude:.5f},{','.join(degrees)}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")


def small_model(samples, settings, column, event=None, trees=10):
    """A forest on all rows, with the recipe's definitions."""
    from dataclasses import replace

    kind = "event" if event else "amount"
    target = Target(column, column, kind, event and Threshold.parse(event), samples.unit(column))
    learner = Learner(
        name="forest", calibration="none", settings={"n_estimators": trees, "min_samples_leaf": 3}
    )
    model = fit_model(TrainingData(samples), target, learner, np.arange(len(samples)), split=Split(gap="0 h"))
    return replace(model, sampling=stored_definitions(settings))
