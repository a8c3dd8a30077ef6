"""Explanations for a run, fold by fold, and for a saved model on a table."""

from .folds import check_explanation, explain_fold
from .sections import explanation_sections
from .stored import FoldExplanation, load_fold_explanation
from .table import explain

__all__ = [
    "FoldExplanation",
    "check_explanation",
    "explain",
    "explain_fold",
    "explanation_sections",
    "load_fold_explanation",
]
