"""The curve of a scikit-learn `CalibratedClassifierCV`, from a model's raw output to its probability.

What its calibrators are fed differs between releases: probabilities, log-odds or margins. So scikit-learn
itself applies them, to a stand-in that echoes the raw outputs.
"""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from ..learn.components import Component


class _Echo(ClassifierMixin, BaseEstimator):
    def __init__(self, estimator: Any, component: Component, to_margin: float) -> None:
        self.estimator, self.component, self.to_margin = estimator, component, to_margin
        self.classes_ = estimator.classes_

    def predict_proba(self, raw: np.ndarray) -> np.ndarray:
        chance = self.component.linked(raw[:, 0])
        if self.component.link == "identity":  # votes must sum to exactly 0 or 1, whose log-odds are special
            chance = np.clip(chance.round(13), 0, 1)
        return np.column_stack([1 - chance, chance])

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, raw: np.ndarray) -> np.ndarray:
        return raw[:, 0] * self.to_margin


def calibration_curve(pair: Any, component: Component, loss: Any) -> Callable[[np.ndarray], np.ndarray]:
    """For one of `calibrated_classifiers_`, whose estimator has been imported as `component`."""
    echoing = copy(pair)
    # Under exponential loss the decision function is half the log-odds.
    echoing.estimator = _Echo(pair.estimator, component, 0.5 if loss == "exponential" else 1.0)
    return lambda raw: echoing.predict_proba(raw.reshape(-1, 1))[:, 1].reshape(raw.shape) if raw.size else raw
