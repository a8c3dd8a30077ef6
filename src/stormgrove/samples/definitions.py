"""The definitions of features, as a model stores them and as a table's columns take them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..observations import KINDS
from ..recipe.sampling import Sampling
from ..tables import Samples
from .assembly import COLD
from .labels import label_units, observed_features
from .plan import make_plan


def stored_definitions(sampling: Sampling) -> dict[str, Any]:
    """The JSON for `Model.sampling`, with the version of each formula in use."""
    sampling = sampling.sample_side()
    terms = [term for term in make_plan(sampling).terms() if term.formula and term.formula.version]
    versions = {term.name: term.formula.version for term in terms if term.formula}
    return sampling.model_dump(mode="json") | {"formulas": versions}


def bind_features(samples: Samples, sampling: Sampling) -> Samples:
    """A table's samples, in which each column that the recipe defines has that definition's unit and tags."""
    defined = {column.name: column.feature for column in make_plan(sampling.sample_side()).columns}
    units = {name: unit for name in samples.columns if name in defined and (unit := defined[name].unit)}
    features = tuple(each if each.categories else defined.get(each.name, each) for each in samples.features)
    return replace(samples, features=features, units={**units, **samples.units})


def planned_columns(sampling: Sampling) -> Samples:
    """The table that `build_samples` would make, with no rows. No file is read."""
    plan = make_plan(sampling.sample_side())
    known: dict[str, dict[str, str]] = {name: {} for name in sampling.observations}
    for label in sampling.labels:
        name, kind = sampling.observations_of(label), sampling.kind_of(label)
        options = sampling.observations[name].options
        stated = options.units
        if isinstance(stated, dict):
            stated = stated.get(kind) or stated.get(str(options.values.get(kind))) or ""
        if unit := KINDS[kind].unit if kind in KINDS else stated:
            known[name][kind] = unit
    features = [*(column.feature for column in plan.columns), *observed_features(plan, known)]
    predictors = tuple(each for each, used in zip(features, plan.predictors, strict=True) if used)
    others = {each.name: each.unit for each, used in zip(features, plan.predictors, strict=True) if not used}
    units = others | label_units(sampling, known) | ({COLD: None} if plan.counted else {})
    types = {"time": "datetime64[us]", "latitude": "float64", "longitude": "float64", "case": "object"}
    types |= {"grid_row": "int32", "grid_column": "int32"} if sampling.places.grid else {"site": "object"}
    types |= {"group": "object"} if sampling.cases.storms else {}
    columns = pd.DataFrame(
        {name: np.empty(0, kind) for name, kind in (dict.fromkeys(units, "float32") | types).items()}
    )
    values = np.empty((0, len(predictors)), dtype=np.float32)
    return Samples(columns, values, predictors, {name: unit for name, unit in units.items() if unit})
