"""Scores, curves and intervals."""

from .scores import ALL_SCORES, SCORES, Score, score_named
from .table import verify

__all__ = ["ALL_SCORES", "SCORES", "Score", "score_named", "verify"]
