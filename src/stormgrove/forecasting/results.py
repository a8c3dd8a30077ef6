"""A forecast as a dataset on its grid, or as a table at sites."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..grids import Grid
from ..learn import Model, load_model
from ..observations import read_stations
from ..samples.labels import observed_columns
from ..samples.places import GridPoints, Sites
from ..samples.readings import read_file, site_positions, with_site_names
from .forecaster import Forecaster, plan_of
from .members import GivenPaths
from .step import ForecastStep

if TYPE_CHECKING:
    import xarray as xr

_MARKS = {
    "out_of_range": "number of inputs outside the range seen in training",
    "cold_start": "1 where a counter lacks history",
}


def forecast_fields(
    model: Model | str | Path,
    files: GivenPaths,
    *,
    each_step: Callable[[ForecastStep], object] | None = None,
    **options: Any,
) -> "xr.Dataset":
    """`forecast` (time, y, x) for every time that the files allow, and missing outside the model's domain.

    Beside it lie the model's other outputs and the marks `out_of_range` and `cold_start`. The attributes
    `warnings`, `inputs_out_of_range` and `grid` are JSON. `each_step` is called with each time's features.
    `options` are those of `Forecaster`. Raises `InputError` naming any field that is absent or implausible.
    """
    return as_dataset(Forecaster(model, files, **options), each_step)


def as_dataset(
    forecaster: Forecaster, each_step: Callable[[ForecastStep], object] | None = None
) -> "xr.Dataset":
    import xarray as xr

    places, model, count = forecaster.places, forecaster.model, len(forecaster.times)
    assert isinstance(places, GridPoints)
    # Once the model's kernels are loaded, fields are decoded by a quicker way.
    model.blend(np.zeros((2, len(model.columns)), np.float32, order="F"))
    arrays: dict[str, np.ndarray] = {}
    runs, shares = [], dict[str, float]()
    for position, step in enumerate(forecaster):
        for name, values in _columns(step).items():
            if name not in arrays:
                arrays[name] = np.empty((count, *places.grid.shape), dtype=values.dtype)
            arrays[name][position] = places.spread(values, 0 if name in _MARKS else np.nan)
        runs.append(step.run)
        for name, share in step.out_of_range_shares.items():
            shares[name] = shares.get(name, 0) + share / count
        if each_step:
            each_step(step)
    variables = {
        name: (("time", "y", "x"), values, _attributes(model, name) | {"grid_mapping": "crs"})
        for name, values in arrays.items()
    }
    coordinates = {
        "time": ("time", np.array(forecaster.times, "datetime64[ns]"), {"standard_name": "time"}),
        "run": ("time", np.array(runs, "datetime64[ns]"), {"standard_name": "forecast_reference_time"}),
    }
    attributes = {
        "title": ("Simulated: " if model.simulated else "") + _subject(model),
        "target": model.target,
        "kind": model.kind,
        "simulated": int(model.simulated),
        "warnings": json.dumps(forecaster.warnings),
        "inputs_out_of_range": json.dumps(
            {name: float(f"{shares[name]:.3g}") for name in sorted(shares, key=lambda name: -shares[name])}
        ),
        "grid": json.dumps(places.grid.to_json()),
    }
    return xr.Dataset(variables, coordinates | _horizontal(places.grid), attributes)


def grid_of(forecast: "xr.Dataset") -> Grid:
    """The grid of what `forecast_fields` returned."""
    return Grid.from_json(json.loads(forecast.attrs["grid"]))


def forecast_sites(
    model: Model | str | Path,
    files: GivenPaths,
    *,
    sites: str | Path | pd.DataFrame | None = None,
    observations: str | Path | list[Path] | pd.DataFrame | None = None,
    **options: Any,
) -> pd.DataFrame:
    """A row for each time and site, with features made just as in training; `attrs["warnings"]` lists doubts.

    The sites are a table of `site`, `latitude` and `longitude`, or else those of `observations`, which a
    model that reads each site's latest reading needs. `options` are those of `Forecaster`.
    """
    model = model if isinstance(model, Model) else load_model(model)
    plan = plan_of(model, options.get("sampling"))
    sampling = plan.sampling
    if sampling.places.grid:
        raise InputError(
            "This model forecasts for grid boxes. Use forecast_fields, and read its boxes at the sites."
        )
    if observations is None and (plan.observed or sites is None):
        raise InputError("Give `observations`: the model reads them." if plan.observed else "Give `sites`.")
    names = {sampling.observations_of(str(steps.observed)) for steps in plan.observed} or {
        *map(sampling.observations_of, sampling.labels)
    }
    frames = {}
    for name in sorted(names) if observations is not None else ():
        given: Any = observations
        settings = sampling.observations[name].model_copy(update={"stations": None})
        frames[name] = given if isinstance(given, pd.DataFrame) else read_file(settings, Path(), given)
    units = {name: frame.attrs.get("units", {}) for name, frame in frames.items()}
    frames = {name: with_site_names(frame) for name, frame in frames.items()}
    if sites is None and not frames:
        raise InputError("Give `sites`: this model does not say how to read observations.")
    places = Sites.at(
        site_positions(next(iter(frames.values())) if sites is None else read_stations(sites)), sampling
    )
    forecaster = Forecaster(model, files, sites=places, **options)
    forecaster.observed = observed_columns(plan, frames, units, forecaster.times, places)
    keys = {"site": places.names, "latitude": places.latitude, "longitude": places.longitude}
    steps = [pd.DataFrame({"time": step.time, **keys, **_columns(step)}) for step in forecaster]
    table = pd.concat(steps, ignore_index=True)
    table.attrs["warnings"] = forecaster.warnings
    return table


def _columns(step: ForecastStep) -> dict[str, np.ndarray]:
    return step.outputs | {"out_of_range": step.out_of_range, "cold_start": step.cold.astype(np.int8)}


def _condition(model: Model) -> str:
    return ", if one occurs" if model.occurrence else ""


def _subject(model: Model) -> str:
    if model.kind == "amount":
        return model.target + _condition(model)
    return f"probability of {model.target}" + (f" {model.event}" if model.event else "")


def _attributes(model: Model, name: str) -> dict[str, str]:
    if name in _MARKS:
        return {"long_name": _MARKS[name], "units": "1"}
    if name == "occurrence" or name.startswith("p_"):
        return {
            "long_name": f"probability of {model.target}: {name.removeprefix('p_').replace('_', ' ')}",
            "units": "1",
        }
    unit = "1" if model.kind == "event" else model.unit
    meaning = (
        _subject(model)
        if name == "forecast"
        else f"{model.target}: percentile {name[1:].lstrip('0')}{_condition(model)}"
    )
    return {"long_name": meaning} | ({"units": unit} if unit else {})


def _horizontal(grid: Grid) -> dict[str, Any]:
    coordinates: dict[str, Any] = {"crs": ((), np.int32(0), grid.cf_attributes)}
    for name, way in (("latitude", "north"), ("longitude", "east")):
        attributes = {"standard_name": name, "units": f"degrees_{way}"}
        coordinates[name] = ("y", "x"), getattr(grid, name).astype(np.float32), attributes
    mapping = grid.cf_attributes.get("grid_mapping_name")
    if grid.axes and mapping != "latitude_longitude":
        rotated = mapping == "rotated_latitude_longitude"
        for name, turned, values in zip("yx", ("grid_latitude", "grid_longitude"), grid.axes, strict=True):
            standard, unit = (turned, "degrees") if rotated else (f"projection_{name}_coordinate", "m")
            coordinates[name] = name, values, {"standard_name": standard, "units": unit, "axis": name.upper()}
    return coordinates
