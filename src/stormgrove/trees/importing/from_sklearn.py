"""scikit-learn's trees, forests and both kinds of gradient boosting."""

from typing import Any

import numpy as np

from ..form import Trees
from .layout import LooseTree, lay_out, unsupported

_LINKS = {"IdentityLink": ("identity", 1), "LogLink": ("log", 1), "LogitLink": ("logistic", 1)}
_LINKS["HalfLogitLink"] = ("logistic", 2)


def from_sklearn(model: Any) -> tuple[Trees, str]:
    from sklearn import ensemble, tree

    forests = ensemble.RandomForestClassifier, ensemble.RandomForestRegressor
    extra_trees = ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor
    if getattr(model, "n_outputs_", 1) > 1:
        raise unsupported(model, "more than one target")
    if len(getattr(model, "classes_", "01")) != 2:
        raise unsupported(model, f"a target with {len(model.classes_)} classes, rather than two,")
    if np.any(getattr(model, "is_categorical_", None)):
        raise unsupported(model, "a categorical feature")
    if isinstance(model, tree.BaseDecisionTree):
        return lay_out([_loosen(model)], model.n_features_in_), "identity"
    if isinstance(model, forests + extra_trees):
        trees = [_loosen(each) for each in model.estimators_]
        return lay_out(trees, model.n_features_in_, scale=1 / len(trees)), "identity"
    if isinstance(model, ensemble.GradientBoostingClassifier | ensemble.GradientBoostingRegressor):
        return _from_boosting(model)
    if isinstance(model, ensemble.HistGradientBoostingClassifier | ensemble.HistGradientBoostingRegressor):
        return _from_histogram_boosting(model)
    raise unsupported(model, "anything but a tree, a forest or gradient boosting")


def _loosen(estimator: Any) -> LooseTree:
    tree = estimator.tree_
    left, right, cover = tree.children_left, tree.children_right, tree.weighted_n_node_samples
    impurity = tree.impurity * cover
    gain = impurity - impurity[left] - impurity[right]
    value = tree.value[:, 0, -1]
    return LooseTree(left, right, tree.feature, tree.threshold, tree.missing_go_to_left, value, cover, gain)


def _link(model: Any) -> tuple[str, int]:
    """The link, and the factor on raw values that it needs."""
    if (name := type(model._loss.link).__name__) not in _LINKS:
        raise unsupported(model, f"the link {name}")
    return _LINKS[name]


def _from_boosting(model: Any) -> tuple[Trees, str]:
    if model.init not in (None, "zero"):
        raise unsupported(model, f"a first estimate by {type(model.init).__name__}")
    link, factor = _link(model)
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32)).item()
    trees = [_loosen(each) for each in model.estimators_[:, 0]]
    return lay_out(trees, model.n_features_in_, base=base * factor, scale=model.learning_rate * factor), link


def _from_histogram_boosting(model: Any) -> tuple[Trees, str]:
    link, factor = _link(model)
    names = "right", "feature_idx", "num_threshold", "missing_go_to_left", "value", "count", "gain"
    trees = [
        LooseTree(np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)), *(nodes[name] for name in names))
        for nodes in (predictor.nodes for (predictor,) in model._predictors)
    ]
    base = model._baseline_prediction.item()
    return lay_out(trees, model.n_features_in_, base=base * factor, scale=factor), link
