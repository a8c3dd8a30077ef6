"""Scores, curves and intervals."""

from .scores import ALL_SCORES, SCORES, Score, score_named

__all__ = ["ALL_SCORES", "SCORES", "Score", "score_named"]
