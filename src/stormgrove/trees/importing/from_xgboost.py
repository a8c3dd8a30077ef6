"""XGBoost boosters and their scikit-learn wrappers."""

import json
import math
import re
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
_COLUMNS = (
    "right_children",
    "split_indices",
    "split_conditions",
    "default_left",
    "sum_hessian",
    "loss_changes",
)
_TYPES = {b"d": ">f4", b"D": ">f8", b"U": "u1", b"i": "i1", b"I": ">i2", b"l": ">i4", b"L": ">i8"}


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
    learner, stored = json.loads(booster.save_config())["learner"], bytes(booster.save_raw("ubj"))
    shape, objective = learner["learner_model_param"], learner["objective"]["name"]
    if (kind := "dart" if _key("weight_drop") in stored else learner["gradient_booster"]["name"]) != "gbtree":
        raise unsupported(model, f"the {kind} booster")
    if max(int(shape["num_class"]), int(shape["num_target"])) > 1:
        raise unsupported(model, "more than two classes, or more than one target,")
    if objective not in _LINKS:
        raise unsupported(model, f"the objective {objective}")
    if _column(stored, "split_type")[0].any():
        raise unsupported(model, "a categorical split")
    link = _LINKS[objective]
    base = _margin(shape["base_score"], link)
    (left, sizes), width = _column(stored, "left_children"), int(shape["num_feature"])
    if len(sizes) < booster.num_boosted_rounds():
        raise unsupported(model, "this release's way of storing trees")
    if not sizes:
        return lay_out([], width, base=base), link
    right, feature, condition, missing_left, cover, gain = (_column(stored, name)[0] for name in _COLUMNS)
    threshold = np.nextafter(condition, np.float32(-np.inf))  # XGBoost goes left only below it
    nodes = LooseTree(left, right, feature, threshold, missing_left, condition, cover, gain)
    return lay_out([nodes], width, base=base, sizes=sizes), link


def _margin(base_score: str, link: str) -> float:
    """The base score, written 0.5 before release 3.1 and [5E-1] since, on the raw scale."""
    score = float(np.float32(base_score.strip("[]")))
    if link == "logistic":
        score = min(max(score, 1e-6), 1 - 1e-6)  # XGBoost's own guard, for targets of one class
        return math.log(score / (1 - score))
    return math.log(max(score, 1e-300)) if link == "log" else score


def _key(name: str) -> bytes:
    return b"L" + len(name).to_bytes(8) + name.encode()


def _column(stored: bytes, name: str) -> tuple[np.ndarray, list[int]]:
    """One array of every tree, end to end, and their lengths, from a model in Universal Binary JSON.

    Writing and parsing the model as text would take several times as long as explaining a few rows.
    """
    heads = list(re.finditer(re.escape(_key(name)) + rb"\[\$(.)#L(.{8})", stored, re.DOTALL))
    kind, sizes = (
        np.dtype(_TYPES[heads[0][1]] if heads else "u1"),
        [int.from_bytes(head[2]) for head in heads],
    )
    step = kind.itemsize
    parts = [stored[head.end() : head.end() + size * step] for head, size in zip(heads, sizes, strict=True)]
    return np.frombuffer(b"".join(parts), kind).astype(kind.newbyteorder("=")), sizes
