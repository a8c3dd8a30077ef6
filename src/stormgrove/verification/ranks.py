"""Areas under the ROC and precision-recall curves, from counts at each level of the forecast."""

import numpy as np


def ranked_counts(forecast: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lower edges of rising levels, and the events and non-events in each.

    Each forecast that came with an event is a level, and so is each gap between them. That is all the
    detail either area can see, and it needs two plain sorts in place of a much slower argsort.
    """
    happened = observed > 0.5
    values, tied = np.unique(forecast[happened], return_counts=True)
    edges = np.full(2 * len(values) + 1, -np.inf)
    edges[1::2], edges[2::2] = values, np.nextafter(values.astype(np.float64), np.inf)
    events = np.zeros(len(edges))
    events[1::2] = tied
    quiet = np.sort(forecast[~happened])
    return edges, events, np.diff(np.searchsorted(quiet, edges), append=len(quiet)).astype(np.float64)


def roc_area(events: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The trapezoidal area; levels rise along the last axis."""
    below = np.cumsum(others, axis=-1) - others / 2
    return (events * below).sum(axis=-1) / (events.sum(axis=-1) * others.sum(axis=-1))


def precision_recall_area(events: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Average precision: steps, since straight lines between points would flatter the forecast."""
    events, others = events[..., ::-1], others[..., ::-1]
    precision = np.cumsum(events, axis=-1) / np.maximum(np.cumsum(events + others, axis=-1), 1)
    return (events * precision).sum(axis=-1) / events.sum(axis=-1)
