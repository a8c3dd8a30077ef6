"""A model whose forecasts can be worked out by hand, and files for it."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from stormgrove.fields import GribField, write_grib
from stormgrove.learn import Component, Linear, Model
from stormgrove.recipe.sampling import Sampling
from stormgrove.recipe.thresholds import Threshold
from stormgrove.samples import bind_features, planned_columns, stored_definitions
from tests.builders.model_files import lambert_grid

RUN = datetime(2024, 1, 10, 6)
GRID = lambert_grid(first=(41.8, -117.2), shape=(12, 16))
"""It holds the point where Oregon, Idaho and Nevada meet."""
FEATURES = [
    {"name": "skin", "field": "skin_temperature", "unit": "degC", "group": "temperature"},
    {"name": "air", "field": "temperature_2m", "unit": "degC", "group": "temperature"},
    {
        "name": "frozen",
        "field": "skin_temperature",
        "hours_in_a_row": "<= 0 degC",
        "warm_up": "2 h",
        "group": "history",
    },
]


def chance(skin):
    return 1 / (1 + np.exp(skin))


def freezing_model(sampling=None, **changes):
    """It issues `chance(skin)`, and saw skin temperatures from −20 to 9.5 °C."""
    given = {"features": FEATURES, "sources": {"hrrr": {"path": "*.grib2", "lead": "1 h"}}} | (sampling or {})
    sampling = Sampling.model_validate(given)
    features = bind_features(planned_columns(sampling), sampling).features
    slope = np.zeros(len(features))
    slope[0] = -1
    linear = Linear(0.0, np.zeros(len(features)), slope, np.zeros(len(features)))
    ranges = [(-20, 9.5), *[(-50, 50)] * (len(features) - 1)]
    model = Model(
        "event",
        "road",
        features,
        (Component(linear, "logistic"),),
        unit="degC",
        event=Threshold.parse("<= 0 degC"),
        quantiles=np.array([np.linspace(*ends, 11) for ends in ranges]),
        sampling=stored_definitions(sampling),
    )
    return replace(model, **changes)


def skin_at(lead, grid=GRID):
    """°C. It warms by 1 a column eastward and ⅛ a row northward, and is coldest at lead 3."""
    row, column = np.indices(grid.shape)
    return column + row / 8 + {1: 0, 2: -3, 3: -5, 4: -1}[lead] - 2.0


def write_run(folder, *, run=RUN, grid=GRID, leads=(1, 2, 3, 4), warmer=0):
    paths = [folder / f"{run:%Y%m%d%H}_f{lead}.grib2" for lead in leads]
    for lead, path in zip(leads, paths, strict=True):
        kelvin, valid = skin_at(lead, grid) + 273.15 + warmer, run + timedelta(hours=lead)
        write_grib(
            path,
            [GribField(name, kelvin, grid, run, valid) for name in ("skin_temperature", "temperature_2m")],
        )
    return paths


def place(row, column, grid=GRID):
    latitude, longitude = grid.position(row, column)
    return {"latitude": float(latitude), "longitude": float(longitude)}
