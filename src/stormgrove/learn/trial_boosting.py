"""XGBoost's algorithm on our shared bins, for the hundreds of throwaway fits of an elimination.

XGBoost quantises each set of columns anew, and sums every row and column even when it samples them. This
sums only those drawn, and keeps no trees: just the held-out forecasts and each column's gain.
Chen and Guestrin (2016), doi:10.1145/2939672.2939785, equations 5 and 7.
"""

import numpy as np
from numba import njit

from ..recipe.learner_options import BoostingOptions
from ..trees.binning import MISSING
from .components import log_odds, sigmoid

BINS = MISSING + 1
_BLOCK = 2048


def boost_trial(
    codes: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray | None,
    options: BoostingOptions,
    *,
    is_event: bool,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Forecasts of the held-out rows, and the total gain of each column.

    `codes` holds each value's bin by rank, as uint8, columns by rows: first the training rows, whose outcomes
    are `y`, and then the held-out ones.
    """
    count, random = len(codes), np.random.default_rng(seed)
    mean = np.average(y, weights=weight)
    raw = np.full(codes.shape[1], log_odds(mean) if is_event else mean)
    weight = np.ones(len(y)) if weight is None else weight
    rules = options.reg_lambda, options.reg_alpha, options.min_child_weight, max(options.gamma, 1e-6)
    levels = np.log2(np.arange(1, 2**options.max_depth)).astype(np.intp)
    gains, rows, slopes = np.zeros(count), np.empty(len(y), np.uint32), np.empty(len(y), np.complex128)
    for _ in range(options.n_estimators):
        (columns,) = np.nonzero(_drawn(np.ones((1, count), dtype=bool), options.colsample_bytree, random)[0])
        by_level = _drawn(
            np.ones((options.max_depth, len(columns)), dtype=bool), options.colsample_bylevel, random
        )
        allowed = _drawn(by_level[levels], options.colsample_bynode, random)
        state = np.uint64(random.integers(2**63))
        drawn = _draw_rows(raw, y, weight, is_event, options.subsample, state, rows, slopes)
        _add_tree(
            codes, columns, allowed, rows[:drawn], slopes[:drawn], rules, options.learning_rate, raw, gains
        )
    return (sigmoid(raw[len(y) :]) if is_event else raw[len(y) :]), gains


def _drawn(allowed: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """In each row of the mask, that share of what it allows, and at least one."""
    if share == 1:
        return allowed
    ranks = np.where(allowed, random.random(allowed.shape), 2).argsort(axis=1).argsort(axis=1)
    return ranks < max(1, int(share * allowed[0].sum()))


@njit(cache=True, nogil=True)
def _draw_rows(
    raw: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    is_event: bool,
    share: float,
    state: np.uint64,
    rows: np.ndarray,
    slopes: np.ndarray,
) -> int:
    """Fill `rows`, and `slopes` with the loss's first and second derivatives as one complex number each."""
    drawn, limit = 0, int(share * 2.0**32)
    for row in range(len(y)):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        rows[drawn] = row
        drawn += int(np.int64(state >> np.uint64(32)) < limit)
    for at in range(drawn):
        taken = rows[at]
        forecast = 1 / (1 + np.exp(-raw[taken])) if is_event else raw[taken]
        bend = max(forecast * (1 - forecast), 1e-16) if is_event else 1.0
        slopes[at] = complex((forecast - y[taken]) * weight[taken], bend * weight[taken])
    return drawn


@njit(cache=True, nogil=True)
def _sum_bins(
    codes: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
    slopes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Two columns at a time, so that a run of equal codes in one does not stall the additions."""
    for start in range(0, len(rows), _BLOCK):
        block = slice(start, start + _BLOCK)
        some, shifts, added = rows[block], offsets[block], slopes[block]
        for at in range(0, len(columns), 2):
            first, second = codes[columns[at]], codes[columns[min(at + 1, len(columns) - 1)]]
            first_sums, second_sums = sums[at], sums[at + 1]
            for i in range(len(some)):
                row, shift, slope = some[i], shifts[i], added[i]
                first_sums[shift + first[row]] += slope
                second_sums[shift + second[row]] += slope


@njit(cache=True, nogil=True, error_model="numpy")
def _step(total: complex, rules: tuple[float, float, float, float]) -> tuple[float, float]:
    """A leaf's value, and twice the fall in loss that it brings."""
    pull = max(abs(total.real) - rules[1], 0.0)
    value = pull / (total.imag + rules[0] + 1e-300)
    return -value if total.real > 0 else value, pull * value


@njit(cache=True, nogil=True)
def _best_split(
    sums: np.ndarray, allowed: np.ndarray, total: complex, rules: tuple[float, float, float, float]
) -> tuple[float, int, int, bool, complex]:
    """Gain, position among the columns (−1 for no split), last bin on the left, missing side, left total."""
    best, whole, least = (rules[3], -1, 0, False, 0j), _step(total, rules)[1], max(rules[2], 1e-9)
    for at in range(len(allowed)):
        if allowed[at]:
            missing = sums[at, MISSING]
            for side in range(2 if missing.imag > 1e-9 else 1):
                left = missing * side
                for last in range(MISSING):
                    left += sums[at, last]
                    if left.imag >= least and (total - left).imag >= least:
                        gain = _step(left, rules)[1] + _step(total - left, rules)[1] - whole
                        if gain > best[0]:
                            best = (gain, at, last, side == 1, left)
    return best


@njit(cache=True, nogil=True)
def _add_tree(
    codes: np.ndarray,
    columns: np.ndarray,
    allowed: np.ndarray,
    rows: np.ndarray,
    slopes: np.ndarray,
    rules: tuple[float, float, float, float],
    rate: float,
    raw: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Grow a tree level by level and add it to `raw`. Node n of a level has children 2n and 2n + 1."""
    node = np.zeros(codes.shape[1], np.uint8)
    totals = np.full(1, slopes.sum())
    sums = np.zeros((len(columns) + 1, BINS), np.complex128)
    offsets = np.zeros(len(rows), np.uint32)
    some, some_slopes = np.empty_like(rows), np.empty_like(slopes)
    _sum_bins(codes, columns, rows, offsets, slopes, sums)
    while True:
        count = len(totals)
        children = np.zeros(2 * count, np.complex128)
        descended = node + node
        for n in range(count):
            gain, at, last, missing_left, left = _best_split(
                sums[:, n * BINS : (n + 1) * BINS], allowed[count - 1 + n], totals[n], rules
            )
            children[2 * n] = totals[n]  # a node that is not split passes all its rows to the left
            if at >= 0:
                children[2 * n], children[2 * n + 1] = left, totals[n] - left
                gains[columns[at]] += gain
                column, own = codes[columns[at]], np.uint8(n)
                low, high = np.uint8(last), np.uint8(MISSING - missing_left)
                for row in range(len(node)):
                    descended[row] += (node[row] == own) & (column[row] > low) & (column[row] <= high)
        node, totals = descended, children
        if 2 * count > len(allowed):
            break
        # Only the lighter child of each pair is summed; the other is the parent less that.
        summed = np.zeros(2 * count, np.bool_)
        for n in range(count):
            summed[2 * n + (totals[2 * n + 1].imag < totals[2 * n].imag)] = True
        kept = 0
        for i in range(len(rows)):
            own = node[rows[i]]
            some[kept], some_slopes[kept], offsets[kept] = rows[i], slopes[i], own * BINS
            kept += summed[own]
        parents, sums = sums, np.zeros((len(columns) + 1, 2 * count * BINS), np.complex128)
        _sum_bins(codes, columns, some[:kept], offsets[:kept], some_slopes[:kept], sums)
        for at in range(len(columns)):
            for n in range(2 * count):
                if not summed[n]:
                    for code in range(BINS):
                        sums[at, n * BINS + code] = (
                            parents[at, n // 2 * BINS + code] - sums[at, (n ^ 1) * BINS + code]
                        )
    values = np.zeros(len(totals))
    for n in range(len(totals)):
        values[n] = rate * _step(totals[n], rules)[0]
    for row in range(len(raw)):
        raw[row] += values[node[row]]
