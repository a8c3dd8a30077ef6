"""Tree kernels: growing forests, predicting, and reading others' models. Arrays in, arrays out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .form import LEAF, NODE_TYPES, Trees, join_trees
from .settings import ForestSettings

if TYPE_CHECKING:
    from .binning import Binned, bin_features
    from .boosting import Boosted, BoostSettings, Ranked, grow_boosted
    from .forest import grow_forest, out_of_bag
    from .importing import import_trees
    from .prediction import find_leaves, predict

# These import numba, which is slow to load, so they wait until they are asked for.
_LAZY = {
    "Binned": "binning",
    "BoostSettings": "boosting",
    "Boosted": "boosting",
    "Ranked": "boosting",
    "bin_features": "binning",
    "grow_boosted": "boosting",
    "find_leaves": "prediction",
    "grow_forest": "forest",
    "import_trees": "importing",
    "out_of_bag": "forest",
    "predict": "prediction",
}

__all__ = [
    "LEAF",
    "NODE_TYPES",
    "Binned",
    "BoostSettings",
    "Boosted",
    "ForestSettings",
    "Ranked",
    "Trees",
    "bin_features",
    "find_leaves",
    "grow_boosted",
    "grow_forest",
    "import_trees",
    "join_trees",
    "out_of_bag",
    "predict",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_LAZY[name]}", __name__), name)
