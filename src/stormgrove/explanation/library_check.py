"""Making sure that another library's model was read rightly, since its next release may store more."""

import warnings
from copy import copy
from typing import Any

import numpy as np

from ..errors import InputError
from ..learn.components import Component
from ..trees.form import LEAF, Trees

_ROWS = 32
_TOLERANCE = 1e-3


def check_reading(model: Any, component: Component) -> None:
    """Refuse a model whose own forecasts differ from ours, on rows made from its thresholds."""
    trees = component.predictor
    assert isinstance(trees, Trees)
    X = np.zeros((_ROWS, trees.n_features), np.float32)
    size = abs(trees.threshold)  # LightGBM takes the tiniest numbers for zero
    if len(splits := np.flatnonzero((trees.feature != LEAF) & (size > 1e-30) & (size < 1e30))):
        drawn = np.random.default_rng(0).choice(splits, (_ROWS, 4 * trees.n_features))
        np.put_along_axis(X, trees.feature[drawn], trees.threshold[drawn], axis=1)
    ours, theirs = component.linked(component.raw(X)), _forecasts(model, X)
    if not np.allclose(ours, theirs, rtol=1e-5, atol=_TOLERANCE * np.ptp(theirs) + 1e-6 * abs(theirs).max()):
        raise InputError(
            f"This {type(model).__name__} does not forecast as its stored trees do, so it cannot be "
            "explained. It may use a setting that is newer than this Stormgrove: upgrade, or do without it."
        )


def _forecasts(model: Any, X: np.ndarray) -> np.ndarray:
    if hasattr(model, "inplace_predict"):
        return model.inplace_predict(X, validate_features=False)
    if hasattr(model, "estimators_"):  # starting its threads would take longer than the rows do
        model = copy(model)
        model.n_jobs, model.verbose = 1, 0
    with warnings.catch_warnings(action="ignore"):  # of the missing names of features
        return model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else model.predict(X)
