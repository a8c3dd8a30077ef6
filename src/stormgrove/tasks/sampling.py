"""Fewer rows, for work that need not see them all."""

import numpy as np


def some_of(rows: np.ndarray, most: int | str, seed: int = 0) -> np.ndarray:
    """At most `most` of the row numbers, drawn at random and sorted. "all" keeps them all."""
    if isinstance(most, str) or len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))
