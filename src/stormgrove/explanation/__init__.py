"""Contributions, importance and effects, for our models and for other libraries' trees."""

from .effects import accumulated_local_effects, partial_dependence
from .importance import gain_importance, permutation_importance
from .models import explainable
from .parts import Contributions, contributions, stream_contributions
from .sums import mean_contributions
from .words import Reason, Reasons, reasons

__all__ = [
    "Contributions",
    "Reason",
    "Reasons",
    "accumulated_local_effects",
    "contributions",
    "explainable",
    "gain_importance",
    "mean_contributions",
    "partial_dependence",
    "permutation_importance",
    "reasons",
    "stream_contributions",
]
