"""Other libraries' tree models in the flat form."""

from typing import Any

from ...errors import InputError
from ..form import Trees
from .from_lightgbm import from_lightgbm
from .from_sklearn import from_sklearn
from .from_xgboost import from_xgboost

_READERS = {"xgboost": from_xgboost, "lightgbm": from_lightgbm, "sklearn": from_sklearn}


def import_trees(model: Any) -> tuple[Trees, str]:
    """A fitted model's trees, and the link from their raw output to its prediction.

    The link is "identity", "logistic" or "log". A classifier's prediction is the probability of its second
    class. Takes our own forests, and models of XGBoost, LightGBM and scikit-learn that have one output.
    """
    if isinstance(model, Trees):
        return model, "identity"
    if hasattr(type(model), "trees_"):
        return model.trees_, "identity"
    libraries = [kind.__module__.partition(".")[0] for kind in type(model).__mro__]
    if not (library := next((name for name in libraries if name in _READERS), None)):
        raise InputError(
            f"A {type(model).__name__} is not a tree model of Stormgrove, XGBoost, LightGBM or scikit-learn."
        )
    if hasattr(model, "get_params"):
        _require_fitted(model)
    trees, link = _READERS[library](model)
    trees.check()
    return trees, link


def _require_fitted(model: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"This {type(model).__name__} is not fitted; call its `fit` first.") from None
