"""A new source's rows, from a table, a recipe or model output, with whichever predictors it has."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ... import learn, tables
from ...errors import InputError
from ...learn import Model
from ...recipe.units import convert
from ...tables import Samples
from ...tables.names import folded
from ...tasks import Executor, StageCache

_MOST_GRID_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class NewRows:
    samples: Samples
    target: learn.Target | None
    sampling: dict[str, Any] | None
    """The definitions for a model of this source."""
    fault: InputError | None = None
    """Why training would refuse these rows. They then serve for the report alone."""


def new_rows(
    model: Model,
    source: pd.DataFrame | str | Path | Iterable[str | Path],
    *,
    observed: str | None,
    time: str | None,
    data: str | Path | None,
    scratch: Path,
) -> NewRows:
    from ...fields import is_model_output

    column = observed or model.provenance.get("column", model.target)
    if isinstance(source, pd.DataFrame):
        return _from_table(model, source, column, time, named=bool(observed))
    paths = [Path(each) for each in ([source] if isinstance(source, str | Path) else source)]
    if len(paths) != 1 or paths[0].is_dir() or is_model_output(paths[0]):
        return NewRows(_from_fields(model, paths), None, model.sampling)
    if paths[0].suffix.lower() == ".toml":
        return _from_recipe(model, paths[0], column, data, scratch)
    return _from_table(model, paths[0], column, time, named=bool(observed))


def _target(model: Model, samples: Samples, column: str) -> learn.Target | None:
    if column not in samples.columns:
        return None
    return learn.Target(model.target, column, model.kind, model.event, model.unit)


def _from_table(
    model: Model, table: pd.DataFrame | Path, column: str, time: str | None, named: bool
) -> NewRows:
    frame = tables.read_table(table)
    spelled = {folded(str(name)): name for name in frame.columns}
    features = tuple(each for each in model.features if folded(each.name) in spelled)
    if not features:
        raise InputError(
            f"The table has none of the model's predictors, such as {model.names[0]!r}. Rename its columns."
        )
    keys = {key: spelled[folded(name)] for key, name in model.keys.items() if folded(name) in spelled}
    columns = tables.table_keys(frame, **keys | ({"time": time} if time else {})).reset_index(drop=True)
    if named or folded(column) in spelled:
        read = tables.as_event if model.kind == "event" and not model.event else tables.as_numbers
        columns[column] = read(frame[tables.find_column(column, frame.columns)])
    samples = Samples(columns, tables.feature_matrix(frame, features), features)
    return NewRows(samples, _target(model, samples, column), model.sampling)


def _lenient(sampling: Any) -> Any:
    """With every field optional, so that an absent one is reported with the rest."""
    features = [
        each if each.observed else each.model_copy(update={"optional": True}) for each in sampling.features
    ]
    return sampling.model_copy(update={"features": tuple(features)})


def _from_recipe(model: Model, path: Path, column: str, data: str | Path | None, scratch: Path) -> NewRows:
    from ...recipe.files import load_recipe
    from ...samples import stored_definitions
    from ..rows import load_rows

    recipe = load_recipe(path).as_run()
    recipe = recipe.model_copy(update={"data": str(data)}) if data else recipe
    try:
        samples, fault = load_rows(recipe, StageCache(scratch), Executor()), None
    except InputError as error:
        samples, fault = load_rows(_lenient(recipe), StageCache(scratch), Executor()), error
    if column in samples.columns and model.unit and (unit := samples.unit(column)):
        samples.columns[column] = convert(samples.columns[column].astype(float), unit, model.unit)
    sampling = stored_definitions(recipe.sample_side()) if recipe.features else model.sampling
    return NewRows(samples, _target(model, samples, column), sampling, fault)


def _from_fields(model: Model, paths: list[Path]) -> Samples:
    from ...forecasting import Forecaster, plan_of

    plan, random = plan_of(model), np.random.default_rng(0)
    forecaster = Forecaster(model, paths, sampling=_lenient(plan.sampling))
    # Times whose windows and lags the files do not span would make their predictors seem missing.
    forecaster.times = forecaster.files.times(each.name for each in plan.columns if not each.optional)
    values, times = [], []
    for step in forecaster.inputs():
        rows = np.flatnonzero(step.inside)
        rows = random.choice(
            rows, min(len(rows), 1 + _MOST_GRID_ROWS // len(forecaster.times)), replace=False
        )
        values.append(np.column_stack([step.features[name][rows] for name in model.names]))
        times += [step.time] * len(rows)
    return Samples(pd.DataFrame({"time": pd.to_datetime(times)}), np.concatenate(values), model.features)
