"""Calibrated, verified and explained hazard forecasts from weather model output."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from .errors import InputError
from .version import __version__

# Each name's module is imported on first use, so that `import stormgrove` costs nothing.
_HOMES = {
    "ForestClassifier": "learn.estimators",
    "ForestRegressor": "learn.estimators",
    "accumulated_local_effects": "explain",
    "adapt": "study.adapt",
    "check": "study.checking",
    "contributions": "explain",
    "detect_cells": "study.cell_detection",
    "explain": "study.explanation",
    "fetch": "study.fetching",
    "forecast": "study.forecasting",
    "gain_importance": "explain",
    "init": "study.templates",
    "inspect": "study.inspection",
    "load_model": "learn",
    "open_fields": "fields",
    "partial_dependence": "explain",
    "permutation_importance": "explain",
    "predict": "study.predicting",
    "read_observations": "observations",
    "read_table": "tables",
    "run": "study.running",
    "train": "study.training",
    "verify": "verify",
    "verify_forecasts": "study.past_forecasts",
}
__all__ = ["InputError", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stormgrove' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # Importing a subpackage such as `verify` would otherwise hide the function of that name.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
