"""Sums by block, from which a score of any resample follows without going back to the rows."""

from functools import cached_property

import numpy as np

from .cases import TERMS, Cases, bin_index

# Resampled areas are found on about this many levels of the forecast; with fewer events, exactly.
RANK_LEVELS = 100


class Totals:
    """Means and counts for the cases as they are (row 0) and for each resample (the rows after it).

    Parameters
    ----------
    starts
        The first case of each block. The cases lie in order of block.
    weights
        Resamples by blocks: how often each block is drawn. Row 0 holds ones.
    """

    def __init__(self, cases: Cases, starts: np.ndarray | None = None, weights: np.ndarray | None = None):
        self.cases = cases
        self._starts = np.zeros(1, dtype=np.intp) if starts is None else starts
        self._weights = np.ones((1, 1)) if weights is None else weights
        self._sizes = np.diff(self._starts, append=len(cases.observed))
        self._means: dict[str, np.ndarray] = {}
        self.count = self._weights @ self._sizes.astype(np.float64)

    def __getitem__(self, term: str) -> np.ndarray:
        """The mean of one of the `TERMS`."""
        if term not in self._means:
            sums = np.add.reduceat(TERMS[term](self.cases), self._starts, dtype=np.float64)
            self._means[term] = self._weights @ sums / self.count
        return self._means[term]

    def by_bin(self, bins: np.ndarray, size: int, *values: np.ndarray) -> list[np.ndarray]:
        """The count in each bin, then the sum of each of `values`; all resamples by bins."""
        cells = np.repeat(np.arange(len(self._starts)) * size, self._sizes) + bins
        sums = [np.bincount(cells, each, len(self._starts) * size) for each in (None, *values)]
        return [self._weights @ each.reshape(-1, size).astype(np.float64) for each in sums]

    @cached_property
    def by_probability(self) -> list[np.ndarray]:
        """Counts, summed forecasts and events between the probability levels."""
        cases, levels = self.cases, self.cases.options.levels
        return self.by_bin(bin_index(cases.forecast, levels), len(levels) - 1, cases.forecast, cases.observed)

    @cached_property
    def by_rank(self) -> tuple[np.ndarray, np.ndarray]:
        """Events and non-events on rising levels of the forecast."""
        edges, events, others = self.cases.ranked
        if len(edges) > 2 * RANK_LEVELS:
            share = events / events.sum() + others / max(1, others.sum()) / 2
            # Finer towards the highest forecasts, where precision rests on few cases.
            steps = 1 - np.linspace(1, 0, RANK_LEVELS + 1)[1:-1] ** 1.5
            starts = np.searchsorted(np.cumsum(share), steps * share.sum())
            after_ties = np.flatnonzero(share[:-1] > 1 / RANK_LEVELS) + 1
            edges = edges[np.unique([0, *starts, *after_ties])]
        ranks = np.searchsorted(edges[1:], self.cases.forecast, side="right")
        count, hits = self.by_bin(ranks, len(edges), self.cases.observed)
        return hits, count - hits
