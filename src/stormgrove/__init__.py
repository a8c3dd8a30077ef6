"""Calibrated, verified and explained hazard forecasts from weather model output."""

from importlib import import_module
from typing import Any

from .errors import InputError
from .version import __version__

# Each name's module is imported on first use, so that `import stormgrove` costs nothing.
_HOMES = {
    "ForestClassifier": "learn.estimators",
    "ForestRegressor": "learn.estimators",
    "accumulated_local_effects": "explanation",
    "adapt": "study.adapt",
    "check": "study.checking",
    "contributions": "explanation",
    "demo": "demos",
    "detect_cells": "study.cell_detection",
    "explain": "study.explanation",
    "fetch": "study.fetching",
    "forecast": "study.forecasting",
    "formula": "samples",
    "gain_importance": "explanation",
    "init": "study.templates",
    "inspect": "study.inspection",
    "load_model": "learn",
    "open_fields": "fields",
    "partial_dependence": "explanation",
    "permutation_importance": "explanation",
    "predict": "study.predicting",
    "read_observations": "observations",
    "read_table": "tables",
    "run": "study.running",
    "train": "study.training",
    "verify": "verification",
    "verify_forecasts": "study.past_forecasts",
}
__all__ = ["InputError", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stormgrove' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
