"""Features and labels from raw files, by the same code in training and in the live forecast."""

from .building import build_samples
from .checking import SamplingCheck, check_sampling
from .definitions import bind_features, planned_columns, stored_definitions
from .needs import NeededInput, needed_inputs
from .registry import Formula, formula, known_formulas

__all__ = [
    "Formula",
    "NeededInput",
    "SamplingCheck",
    "bind_features",
    "build_samples",
    "check_sampling",
    "formula",
    "known_formulas",
    "needed_inputs",
    "planned_columns",
    "stored_definitions",
]
