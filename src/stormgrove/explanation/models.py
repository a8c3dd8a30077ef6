"""Our models and other libraries' models, in the form that is explained."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from .. import learn, tables, trees
from ..errors import InputError
from ..learn.components import Component, Link
from ..learn.model import Model, feature_values
from ..tables.sample_table import Feature, Samples
from .form import Explainable, Term
from .library_check import check_reading


def explainable(model: Any, rows: Any = None) -> Explainable:
    """Read a model once, for many calls. One that knows no feature names takes those of the table `rows`."""
    if isinstance(model, Explainable):
        return model
    if isinstance(model, str | Path):
        model = learn.load_model(model)
    return _from_ours(model) if isinstance(model, Model) else _from_library(model, rows)


def _from_ours(model: Model) -> Explainable:
    event = model.kind == "event"
    plain = Explainable(
        terms=tuple(Term(each, is_forest=model.learner.get("name") == "forest") for each in model.components),
        features=model.columns,
        kind=model.kind,
        read=model.matrix,
        calibrator=model.calibrator if event else None,
        bounds=(0, 1) if event else None if model.floor is None else (model.floor, np.inf),
    )
    if model.fallback is None or model.fallback.gate is None:
        return plain
    return replace(plain, fallback=_from_ours(model.portable()), gate=model.fallback.gate)


def _unwrapped(model: Any) -> Any:
    if type(model).__name__ == "FrozenEstimator":
        return _unwrapped(model.estimator)
    return _unwrapped(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def _imported(model: Any, weight: float = 1.0) -> Component:
    predictor, link = trees.import_trees(model)
    check_reading(model, component := Component(predictor, cast(Link, link), weight))
    return component


def _is_forest(model: Any) -> bool:
    return hasattr(model, "bootstrap")


def _from_library(model: Any, rows: Any) -> Explainable:
    model = _unwrapped(model)
    classes = getattr(model, "classes_", None)
    if classes is not None and len(classes) > 2:
        raise InputError(
            f"The model has {len(classes)} classes. Only an event or an amount can be explained."
        )
    if pairs := getattr(model, "calibrated_classifiers_", None):
        terms = tuple(_calibrated_term(pair, 1 / len(pairs)) for pair in pairs)
    else:
        terms = (Term(_imported(model), is_forest=_is_forest(model)),)
    first: Any = terms[0].component.predictor
    names = _feature_names(model)
    by_name = names is not None
    if names is None:
        given = rows.columns if isinstance(rows, pd.DataFrame) else ()
        names = (
            list(given) if len(given) == first.n_features else [f"x{at}" for at in range(first.n_features)]
        )
    features = tuple(Feature(str(name)) for name in names)
    event = classes is not None or terms[0].component.link == "logistic"
    return Explainable(
        terms=terms,
        features=features,
        kind="event" if event else "amount",
        read=partial(_read, features, by_name),
        classes=tuple(classes) if classes is not None and len(classes) == 2 else None,
    )


def _calibrated_term(pair: Any, weight: float) -> Term:
    """One member of scikit-learn's `CalibratedClassifierCV`."""
    from .library_calibration import calibration_curve

    estimator = _unwrapped(pair.estimator)
    component = _imported(estimator, weight)
    curve = calibration_curve(pair, component, getattr(estimator, "loss", None))
    return Term(component, curve, _is_forest(estimator))


def _feature_names(model: Any) -> list[str] | None:
    for attribute in ("feature_names_in_", "feature_names", "feature_name"):
        if (names := getattr(model, attribute, None)) is not None:
            names = list(names() if callable(names) else names)
            # LightGBM makes these up when it is given none.
            return None if names == [f"Column_{at}" for at in range(len(names))] else names
    return None


def _read(features: tuple[Feature, ...], by_name: bool, rows: Any) -> np.ndarray:
    if isinstance(rows, Samples):
        return feature_values(rows, features) if by_name else rows.values
    frame = rows if isinstance(rows, pd.DataFrame) else tables.read_table(rows)
    if not by_name:
        return frame.to_numpy(na_value=np.nan)
    # LightGBM stores the spaces in a name as underscores.
    absent = {feature.name for feature in features} - set(frame.columns)
    spelled = {name: stored for name in frame.columns if (stored := str(name).replace(" ", "_")) in absent}
    return tables.feature_matrix(frame.rename(columns=spelled), features)
