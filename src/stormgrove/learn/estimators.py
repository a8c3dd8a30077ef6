"""Our forests as scikit-learn estimators."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_random_state, compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from ..errors import InputError
from ..tasks import limit_threads, thread_count
from ..trees import LEAF, ForestSettings, Trees, bin_features, grow_forest, join_trees, out_of_bag, predict

_INPUT: dict[str, Any] = {"dtype": np.float32, "ensure_all_finite": "allow-nan"}


class NoSingleForestError(InputError, AttributeError):
    """Also an AttributeError, as `hasattr` and `dir` expect of a property."""


class _NotFittedError(NotFittedError, InputError):
    """What scikit-learn expects of an unfitted estimator, and what our callers catch."""


class _Forest(BaseEstimator):
    forests_: list[Trees]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def trees_(self) -> Trees:
        """The forest in the flat form. A classifier's gives the probability of the second class."""
        if not hasattr(self, "forests_"):
            raise _NotFittedError(f"This {type(self).__name__} is not fitted; call its `fit` first.")
        if len(self.forests_) > 1:
            raise NoSingleForestError(
                f"This {type(self).__name__} has a forest for each of {len(self.forests_)} classes or "
                "targets. Take one from its `forests_`."
            )
        return self.forests_[0]

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of a tree's fall in impurity, averaged over trees."""
        check_is_fitted(self)
        total = np.zeros(self.n_features_in_)
        for forest in self.forests_:
            splits = forest.feature != LEAF
            tree = np.repeat(np.arange(forest.n_trees), np.diff(forest.starts))[splits]
            in_tree = np.maximum(np.bincount(tree, forest.gain[splits])[tree], 1e-300)
            total += np.bincount(forest.feature[splits], forest.gain[splits] / in_tree, len(total))
        return total / (total.sum() or 1)

    def _threads(self) -> AbstractContextManager[None]:
        jobs = self.n_jobs
        if jobs is not None and (not isinstance(jobs, int | np.integer) or jobs == 0):
            raise InputError(f"n_jobs is {jobs!r}; give a number of threads, or None or -1 for all.")
        count = -1 if jobs is None else int(jobs)
        return limit_threads(count if count > 0 else thread_count() + 1 + count)

    def _settings(self, *, for_events: bool) -> ForestSettings:
        settings = ForestSettings(**{each.name: getattr(self, each.name) for each in fields(ForestSettings)})
        if settings.for_events != for_events:
            wanted = "gini, entropy or log_loss" if for_events else "squared_error"
            raise InputError(f"The 'criterion' parameter of {type(self).__name__} must be {wanted}.")
        if self.oob_score and not settings.bootstrap:
            raise InputError("oob_score needs bootstrap=True, or no row is out of the bag.")
        if self.monotonic_cst is not None:
            raise InputError("monotonic_cst is not supported; leave it as None.")
        return settings

    def _grow(self, X: np.ndarray, targets: np.ndarray, weight: Any, settings: ForestSettings) -> None:
        """A forest for each row of `targets`, or with a warm start the trees that they lack."""
        old = getattr(self, "forests_", []) if self.warm_start else []
        kept = old[0].n_trees if old else 0
        if kept > settings.n_estimators:
            raise InputError(
                f"With warm_start, n_estimators must be at least the {kept} trees already grown."
            )
        if old and (len(old), old[0].n_features) != (len(targets), X.shape[1]):
            raise InputError("With warm_start, the features and the classes or targets must stay the same.")
        if kept == settings.n_estimators:
            warnings.warn("A warm start grows no trees unless n_estimators is raised.", stacklevel=3)
            return
        if not old:
            self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        added = replace(settings, n_estimators=settings.n_estimators - kept)
        with self._threads():
            binned = bin_features(X, None if weight is None else weight > 0)
            new = [
                grow_forest(binned, y, added, weight=weight, seed=self._seed, first_tree=kept)
                for y in targets
            ]
        self.forests_ = [_pool(*pair) for pair in zip(old, new, strict=True)] if old else new

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **_INPUT)
        with self._threads():
            return np.column_stack([predict(forest, X) for forest in self.forests_])

    def _out_of_bag(
        self, X: np.ndarray, weight: Any, settings: ForestSettings
    ) -> tuple[np.ndarray, np.ndarray]:
        """The outputs, and which rows have them."""
        with self._threads():
            outputs = [
                out_of_bag(each, X, settings, weight=weight, seed=self._seed) for each in self.forests_
            ]
        scored = ~np.isnan(outputs[0])
        if not scored.any():
            raise InputError("Every tree drew every row, so there is no out-of-bag score; grow more trees.")
        if not scored.all():
            warnings.warn(
                f"Every tree drew {np.sum(~scored)} rows; oob_score_ leaves them out.", stacklevel=3
            )
        return np.column_stack(outputs), scored


def _pool(*forests: Trees) -> Trees:
    total = sum(forest.n_trees for forest in forests)
    return join_trees([replace(forest, value=forest.value * (forest.n_trees / total)) for forest in forests])


def _weights(sample_weight: Any, X: np.ndarray) -> np.ndarray | None:
    if sample_weight is None:
        return None
    return _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)


class ForestClassifier(ClassifierMixin, _Forest):
    """A random forest with the parameters of scikit-learn's RandomForestClassifier, on binned features.

    NaN is a missing value. `n_jobs=None` uses every core, and the result does not depend on it. More than
    two classes get a forest each, against the rest. docs/forest.md lists the other differences.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: str | int | float | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: str | dict | None = None,
        ccp_alpha: float = 0.0,
        max_samples: int | float | None = None,
        monotonic_cst: None = None,
    ) -> None:
        _keep_parameters(self, locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        settings = self._settings(for_events=True)
        X, y = validate_data(self, X, y, **_INPUT)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        weight = self._weigh_classes(y, labels, _weights(sample_weight, X))
        events = np.arange(len(classes)) if len(classes) > 2 else np.array([1])
        self._grow(X, labels == events[:, None], weight, settings)
        self.classes_, self.n_classes_, self.n_outputs_ = classes, len(classes), 1
        if self.oob_score:
            outputs, scored = self._out_of_bag(X, weight, settings)
            self.oob_decision_function_ = self._probabilities(outputs)
            score = self.oob_score if callable(self.oob_score) else accuracy_score
            self.oob_score_ = score(y[scored], classes[self.oob_decision_function_[scored].argmax(axis=1)])
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._probabilities(self._outputs(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _weigh_classes(self, y: np.ndarray, labels: np.ndarray, weight: Any) -> np.ndarray | None:
        if self.class_weight is None:
            return weight
        weight = np.ones(len(y)) if weight is None else weight
        if isinstance(self.class_weight, dict):
            return weight * compute_sample_weight(self.class_weight, y)
        if self.class_weight not in ("balanced", "balanced_subsample"):
            raise InputError(f"class_weight is {self.class_weight!r}; give 'balanced', a dict or None.")
        totals = np.bincount(labels, weight)
        return weight * (totals.sum() / len(totals) / np.where(totals > 0, totals, 1))[labels]

    def _probabilities(self, outputs: np.ndarray) -> np.ndarray:
        outputs = outputs.clip(0, 1)  # a sum of shares can pass one by rounding
        if self.n_classes_ <= 2:
            return np.hstack([1 - outputs, outputs][: self.n_classes_])
        outputs[outputs.sum(axis=1) == 0] = 1
        return outputs / outputs.sum(axis=1, keepdims=True)


class ForestRegressor(RegressorMixin, _Forest):
    """A random forest with the parameters of scikit-learn's RandomForestRegressor, on binned features.

    NaN is a missing value. `n_jobs=None` uses every core, and the result does not depend on it. Several
    targets get a forest each. docs/forest.md lists the other differences.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: str | int | float | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: int | float | None = None,
        monotonic_cst: None = None,
    ) -> None:
        _keep_parameters(self, locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        settings = self._settings(for_events=False)
        X, y = validate_data(self, X, y, y_numeric=True, multi_output=True, **_INPUT)
        weight = _weights(sample_weight, X)
        self._grow(X, y.reshape(len(y), -1).T, weight, settings)
        self.n_outputs_ = len(self.forests_)
        if self.oob_score:
            outputs, scored = self._out_of_bag(X, weight, settings)
            self.oob_prediction_ = outputs[:, 0] if self.n_outputs_ == 1 else outputs
            score = self.oob_score if callable(self.oob_score) else r2_score
            self.oob_score_ = score(y[scored], self.oob_prediction_[scored])
        return self

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._outputs(X)
        return outputs[:, 0] if self.n_outputs_ == 1 else outputs


def _keep_parameters(estimator: _Forest, given: dict[str, Any]) -> None:
    """Store a constructor's arguments unchanged under their own names, as scikit-learn requires."""
    for name, value in given.items():
        if name != "self":
            setattr(estimator, name, value)
