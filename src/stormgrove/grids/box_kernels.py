"""Reductions over boxes. A run is (first point, end, box): adjacent native points in one box."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def extreme(values: np.ndarray, runs: np.ndarray, sign: np.float32, result: np.ndarray) -> None:
    """Into `result`, the largest of sign × value, times sign. Boxes with no value are left alone."""
    for run in range(len(runs)):
        best = np.float32(-np.inf)
        for point in range(runs[run, 0], runs[run, 1]):
            value = sign * values[np.uint64(point)]
            best = value if value > best else best
        box = runs[run, 2]
        if best > -np.inf and not best <= sign * result[box]:
            result[box] = sign * best


@njit(cache=True, nogil=True)
def first_equal(values: np.ndarray, runs: np.ndarray, wanted: np.ndarray, result: np.ndarray) -> None:
    for run in range(len(runs)):
        box = runs[run, 2]
        if result[box] < 0:
            value = wanted[box]
            for point in range(runs[run, 0], runs[run, 1]):
                if values[np.uint64(point)] == value:
                    result[box] = point
                    break


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def add_up(values: np.ndarray, runs: np.ndarray, totals: np.ndarray, counts: np.ndarray) -> None:
    for run in range(len(runs)):
        total, count = 0.0, 0
        for point in range(runs[run, 0], runs[run, 1]):
            value = values[np.uint64(point)]
            total += float(value) if value == value else 0.0
            count += value == value
        totals[runs[run, 2]] += total
        counts[runs[run, 2]] += count


@njit(cache=True, nogil=True)
def count_reaching(values: np.ndarray, runs: np.ndarray, least: np.float32, result: np.ndarray) -> None:
    for run in range(len(runs)):
        reached, present = 0, 0
        for point in range(runs[run, 0], runs[run, 1]):
            value = values[np.uint64(point)]
            reached += value >= least
            present += value == value
        if present:
            box = runs[run, 2]
            result[box] = reached + (result[box] if result[box] > 0 else 0)
