"""XGBoost boosters and their scikit-learn wrappers."""

import json
import math
from typing import Any

import numpy as np

from ..form import Trees
from .layout import LooseTree, lay_out, unsupported

_LINKS = {
    **dict.fromkeys(["binary:logistic", "reg:logistic"], "logistic"),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], "log"),
    **dict.fromkeys(["reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror"], "identity"),
    **dict.fromkeys(["reg:absoluteerror", "reg:quantileerror"], "identity"),
}


def from_xgboost(model: Any) -> tuple[Trees, str]:
    """As each predicts by default: a wrapper stops at its best iteration, and a Booster uses all trees."""
    booster = model
    if hasattr(model, "get_booster"):
        if model.missing is not None and not np.isnan(model.missing):
            raise unsupported(model, f"missing = {model.missing}, in place of NaN,")
        booster = model.get_booster()
        if (best := booster.attr("best_iteration")) is not None and model.booster != "gblinear":
            booster = booster[: int(best) + 1]
    elif not hasattr(model, "save_raw"):
        raise unsupported(model, "anything but a Booster or its wrapper")
    learner = json.loads(booster.save_raw("json"))["learner"]
    shape, objective = learner["learner_model_param"], learner["objective"]["name"]
    if learner["gradient_booster"]["name"] != "gbtree" or "weight_drop" in learner["gradient_booster"]:
        raise unsupported(model, f"the {learner['gradient_booster']['name']} booster")
    if max(int(shape["num_class"]), int(shape["num_target"])) > 1:
        raise unsupported(model, "more than two classes, or more than one target,")
    if objective not in _LINKS:
        raise unsupported(model, f"the objective {objective}")
    trees = learner["gradient_booster"]["model"]["trees"]
    if any(any(tree["split_type"]) for tree in trees):
        raise unsupported(model, "a categorical split")
    link = _LINKS[objective]
    base = _margin(shape["base_score"], link)
    return lay_out([_loosen(tree) for tree in trees], int(shape["num_feature"]), base=base), link


def _margin(base_score: str, link: str) -> float:
    """The base score, written 0.5 before release 3.1 and [5E-1] since, on the raw scale."""
    score = float(np.float32(base_score.strip("[]")))
    if link == "logistic":
        score = min(max(score, 1e-6), 1 - 1e-6)  # XGBoost's own guard, for targets of one class
        return math.log(score / (1 - score))
    return math.log(max(score, 1e-300)) if link == "log" else score


def _loosen(tree: dict[str, Any]) -> LooseTree:
    condition = np.array(tree["split_conditions"], np.float32)
    return LooseTree(
        left=tree["left_children"],
        right=tree["right_children"],
        feature=tree["split_indices"],
        threshold=np.nextafter(condition, np.float32(-np.inf)),  # XGBoost goes left only below it
        missing_left=tree["default_left"],
        value=condition,
        cover=tree["sum_hessian"],
        gain=tree["loss_changes"],
    )
