"""Features as one-byte codes, made once and shared by every fit on the same table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..tasks import map_threads, some_of
from .lanes import WIDTH, count_true, kernel, load, step, store

MISSING = 255
"""The code of NaN. Bins of values have the ranks below it; see `transposed` for their codes."""
_SAMPLE = 50_000
_BLOCK = 128
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True, eq=False)
class Binned:
    """Codes lie both ways round: large nodes read by feature, and scattered rows are cheaper by row."""

    by_feature: np.ndarray
    """uint8, features × rows."""
    by_row: np.ndarray
    """uint8, rows × features."""
    low: np.ndarray
    """float32, features × 256: the least value seen in each bin, and infinity past the last bin."""
    high: np.ndarray
    """The greatest value seen in each bin."""
    edges: np.ndarray
    """The greatest value that falls in each bin; infinity from the last bin on."""

    @property
    def n_rows(self) -> int:
        return self.by_row.shape[0]

    @property
    def n_features(self) -> int:
        return self.by_row.shape[1]


def bin_features(X: np.ndarray, rows: np.ndarray | None = None) -> Binned:
    """Code all of X (rows × features, NaN where missing), with bins placed by `rows` alone if given."""
    X = np.asarray(X, dtype=np.float32)
    if X.ndim != 2 or not X.size:
        raise InputError(f"Trees need a table with rows and features, not one of shape {X.shape}.")
    n_rows, n_features = X.shape
    sample = some_of(positions(rows, n_rows, "rows"), _SAMPLE)
    low, high, edges = np.full((3, n_features, MISSING + 1), np.inf, np.float32)
    by_feature, by_row = np.empty((n_features, n_rows), np.uint8), np.empty(X.shape, np.uint8)

    def place(first: int) -> None:
        part = slice(first, first + together)
        ordered = np.array(X[sample, part].T, order="C")
        ordered.sort()
        for values, *bins in zip(ordered, low[part], high[part], edges[part], strict=True):
            _place_bins(values, *bins)

    def encode(first: int) -> None:
        _encode(np.array(X[first : first + share], order="C"), edges, first, by_feature, by_row)

    share = _BLOCK * max(1, 2048 // n_features)
    together = min(WIDTH, 1 + n_features // 16)  # a cache line of each row, if that is little of the table
    map_threads(place, range(0, n_features, together))
    map_threads(encode, range(0, n_rows, share))
    return Binned(by_feature, by_row, low, high, edges)


def positions(chosen: np.ndarray | None, size: int, name: str) -> np.ndarray:
    """Indices or a mask (None for all) as int32 indices, which kernels may then trust."""
    if chosen is None:
        return np.arange(size, dtype=np.int32)
    chosen = np.asarray(chosen)
    if chosen.dtype == bool and chosen.shape == (size,):
        chosen = np.flatnonzero(chosen)
    if not chosen.size:
        raise InputError(f"No {name} are chosen, so no trees can be grown.")
    if chosen.ndim != 1 or chosen.dtype.kind not in "iu" or chosen.min() < 0 or chosen.max() >= size:
        raise InputError(f"`{name}` must be a mask of length {size}, or indices from 0 to {size - 1}.")
    return chosen.astype(np.int32)


@step
def midpoint(below: float, above: float) -> np.float32:
    """The greatest float32 that is at most halfway, and so always less than `above`."""
    exact = (np.float64(below) + np.float64(above)) / 2
    rounded = np.float32(exact)
    return np.nextafter(rounded, np.float32(-np.inf)) if rounded > exact else rounded


@kernel
def _place_bins(ordered: np.ndarray, low: np.ndarray, high: np.ndarray, edges: np.ndarray) -> None:
    """Bins for one feature's sorted values: one for each value if they fit, or else by rank.

    A common value, such as zero, counts for little, which leaves the bins to the rest. Bins narrow
    towards both ends, since hazards live in the tails.
    """
    values, counts = np.empty(len(ordered), np.float32), np.empty(len(ordered), np.int64)
    distinct = 0
    for value in ordered:
        if np.isnan(value):
            break
        value = min(max(value, -_LARGEST), _LARGEST)
        if distinct == 0 or value != values[distinct - 1]:
            values[distinct], counts[distinct] = value, 0
            distinct += 1
        counts[distinct - 1] += 1
    cap = total = len(ordered)
    for _ in range(4):
        total = 0
        for i in range(distinct):
            counts[i] = min(counts[i], cap)
            total += counts[i]
        cap = total // MISSING + 1
    bins = seen = 0
    full = 0.0
    for i in range(distinct):
        if bins == 0 or (bins < MISSING and (seen >= full or distinct - i <= MISSING - bins)):
            low[bins] = values[i]
            bins += 1
            even = bins / MISSING
            full = total * (0.05 * even + 0.95 * even * even * (3 - 2 * even))
        high[bins - 1] = values[i]
        seen += counts[i]
    for i in range(bins - 1):
        edges[i] = midpoint(high[i], low[i + 1])


@step
def transposed(code: Any) -> Any:
    """Ranks from codes, or the reverse. Laid out by code, each lane of a histogram has adjacent bins."""
    return (code >> 4) + (code & 15) * WIDTH


@kernel
def _encode(X: np.ndarray, edges: np.ndarray, first: int, by_feature: np.ndarray, by_row: np.ndarray) -> None:
    """Find each value's sixteen bins with one comparison of lanes, and its bin among those with another."""
    n_features, n_rows = by_feature.shape
    coarse = edges[:, WIDTH - 1 :: WIDTH].copy()
    for start in range(0, len(X), _BLOCK):
        size = min(_BLOCK, len(X) - start)
        for feature in range(n_features):
            ends = load(coarse, feature * WIDTH)
            for row in range(start, start + size):
                value = X[np.uint64(row), np.uint64(feature)]
                lane = count_true(value > ends)
                within = count_true(value > load(edges, (feature * WIDTH + lane) * WIDTH))
                code = (within * WIDTH + lane) | (MISSING * np.isnan(value))
                store(by_feature, feature * n_rows + first + row, code)
                store(by_row, (first + row) * n_features + feature, code)
