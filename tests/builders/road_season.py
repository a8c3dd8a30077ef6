"""A few simulated winter days in the files that the shipped road recipes read."""

import tomllib
from datetime import date, datetime, timedelta

import numpy as np

from stormgrove.fields import GribField, write_grib
from stormgrove.recipe.files import parse_recipe
from stormgrove.recipe.recipe import merged
from stormgrove.samples import needed_inputs
from tests.builders.sampling import HOUR, IOWA, PACKAGE, road_fields, write_rwis

STEP = 3
TRAINING = [date(2017, month, day) for month in (1, 2) for day in (10, 11)]
DAYS = [*TRAINING, *(date(2017, 10, day) for day in range(1, 7))]
TIMES = [datetime(day.year, day.month, day.day, hour) for day in DAYS for hour in range(0, 24, STEP)]
# Pairs of sites in neighbouring boxes, 3 km apart.
SITES = {f"S{row}{column}": (row, column) for row in (0, 2, 5) for column in (0, 1, 6, 7)}
STUCK = "S57"


def weather(time):
    """The road follows the skin, which is some degrees colder on every other day."""
    fields = road_fields((time - datetime(2017, 1, 1)) // HOUR)
    skin = fields["skin_temperature"] - 3 * (time.day % 2)
    return fields | {"skin_temperature": skin, "top_soil_temperature": (skin + 273) / 2}


def write_observations(folder):
    """Two lanes, 1 °C apart. One site never changes, and an airport reports snow each morning."""
    random = np.random.default_rng(0)
    for month in {f"{time:%Y%m}" for time in TIMES}:
        times = [time for time in TIMES if f"{time:%Y%m}" == month]
        skin = {time: weather(time)["skin_temperature"] - 273.15 for time in times}
        readings = [
            (site, place, time - timedelta(minutes=5), road + np.array([0, 1]))
            for time in times
            for site, place in SITES.items()
            for road in [2 if site == STUCK else round(skin[time][place] + random.normal(0, 1.5), 1)]
        ]
        write_rwis(folder / "rwis" / f"IA_RWIS_{month}.csv", readings)
        air = {time: 32 + 1.8 * skin[time][3, 3] + random.normal(0, 3) for time in times}
        north, east = IOWA.position(3, 3)
        lines = [
            f"AMW,{time:%Y-%m-%d %H:%M},{east:.4f},{north:.4f},{air[time]:.0f},"
            f"{'-SN BR' * (6 <= time.hour <= 12)}\n"
            for time in times
        ]
        (folder / "asos").mkdir(exist_ok=True)
        (folder / "asos" / f"IA_ASOS_{month}.csv").write_text(
            "station,valid,lon,lat,tmpf,wxcodes\n" + "".join(lines)
        )


def write_model_output(folder, recipe):
    """The fields that the recipe reads. Where it reads a mean, that of the six hours before."""
    for needed in needed_inputs(recipe):
        values = weather(needed.valid)
        values["wind_speed_10m"] = np.hypot(values["u_wind_10m"], values["v_wind_10m"])
        fields = [
            GribField(name, values[name.removeprefix("mean_")], IOWA, needed.run, needed.valid, window)
            for name in sorted(needed.fields)
            for window in [6 * HOUR if name.startswith("mean_") else None]
        ]
        write_grib(folder / needed.paths[0], fields)


def shipped(name, **changes):
    """The shipped recipe, on the simulated days, with few trees and trials."""
    written = tomllib.loads((PACKAGE / "study" / "recipes" / f"{name}.toml").read_text(encoding="utf-8"))
    written["cases"] = {"days": DAYS, "issued": written["cases"]["issued"]}
    for source in written["sources"].values():
        source.setdefault("step", f"{STEP} h")
    calendar = {
        "calibrate_from": date(2017, 10, 1),
        "calibration_length": "36 h",
        "test_length": "24 h",
        "gap": "6 h",
    }
    small = {"simulated": True, "split": calendar, "verification": {"resamples": 100}}
    if "learner" in written:
        tuning = {"trials": 2, "space": {"max_depth": [2, 5]}}
        small["learner"] = {"settings": {"n_estimators": 10}, "tuning": tuning}
        small["explanation"] = {"effects": 1, "scatter": 1, "permutation": {"passes": 2}}
    return parse_recipe(merged(merged(written, small), changes), name)
