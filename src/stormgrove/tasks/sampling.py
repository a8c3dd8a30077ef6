"""Taking part of a table's rows: a random sample, or one block after another."""

import numpy as np


def some_of(rows: np.ndarray, most: int | str, seed: int = 0) -> np.ndarray:
    """At most `most` of the row numbers, drawn at random and sorted. "all" keeps them all."""
    if isinstance(most, str) or len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


def row_blocks(rows: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, rows, size)]
