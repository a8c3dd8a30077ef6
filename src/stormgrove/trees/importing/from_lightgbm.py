"""LightGBM boosters and their scikit-learn wrappers."""

from typing import Any

from ..form import Trees
from .layout import LooseTree, lay_out, unsupported

_LINKS = {
    **dict.fromkeys(["binary", "cross_entropy"], "logistic"),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "log"),
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile", "mape"], "identity"),
}


def from_lightgbm(model: Any) -> tuple[Trees, str]:
    """Up to the best iteration, if there is one. Cover is the count of rows."""
    booster = getattr(model, "booster_", model)
    if not hasattr(booster, "dump_model"):
        raise unsupported(model, "anything but a Booster or its wrapper")
    dump = booster.dump_model()
    objective, *options = dump.get("objective", "custom").split()
    if dump["num_tree_per_iteration"] > 1:
        raise unsupported(model, "more than two classes")
    if objective not in _LINKS or "sqrt" in options:
        raise unsupported(model, f"the objective {' '.join([objective, *options])}")
    trees = [_loosen(model, tree["tree_structure"]) for tree in dump["tree_info"]]
    scale = next((float(each.partition(":")[2]) for each in options if each.startswith("sigmoid:")), 1.0)
    scale /= len(trees) if dump["average_output"] else 1
    return lay_out(trees, dump["max_feature_idx"] + 1, scale=scale), _LINKS[objective]


def _loosen(model: Any, root: dict[str, Any]) -> LooseTree:
    nodes = [root]
    rows: list[tuple] = []
    for node in nodes:
        if "leaf_const" in node:
            raise unsupported(model, "linear_tree")
        if "leaf_value" in node:
            rows.append((-1, -1, 0, 0.0, False, node["leaf_value"], node.get("leaf_count", 1), 0.0))
            continue
        if node["decision_type"] != "<=":
            raise unsupported(model, "a categorical split")
        if node["missing_type"] == "Zero":
            raise unsupported(model, "zero_as_missing")
        # The dump writes infinity as 1e300. A feature that was never missing in training reads NaN as zero.
        threshold = float("inf") if node["threshold"] >= 1e300 else node["threshold"]
        missing_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
        split = node["split_feature"], threshold, missing_left
        rows.append((len(nodes), len(nodes) + 1, *split, 0.0, node["internal_count"], node["split_gain"]))
        nodes += node["left_child"], node["right_child"]
    return LooseTree(*zip(*rows, strict=True))
