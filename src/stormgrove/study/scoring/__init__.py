"""Scores, a verdict and the report's verification sections."""

from .assessment import Scored, score_predictions
from .variants import Sweep

__all__ = ["Scored", "Sweep", "score_predictions"]
