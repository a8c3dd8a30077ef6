"""Thousands of small ridge regressions, one for each site and fold."""

from typing import NamedTuple

import numpy as np

from ..tasks import map_threads
from ..trees.lanes import WIDTH, kernel, load, step, store
from .folds import Fold

# Penalties, in rows: on a site's intercept, and those tried on its slopes.
INTERCEPT_PENALTY, SLOPE_PENALTIES = 4.0, (30.0, 100.0, 300.0, 1000.0, 1e9)
_SITES_TO_CHOOSE_BY = 100
_BATCHES = 8


class _Rows(NamedTuple):
    terms: np.ndarray
    pull: np.ndarray
    weight: np.ndarray
    left_out: np.ndarray
    """Folds by rows, with a last fold that leaves out nothing."""
    fold: np.ndarray
    """The fold that tests the row, or −1."""
    order: np.ndarray
    """The usable rows, site by site."""
    starts: np.ndarray


def fit_site_effects(
    terms: np.ndarray, site: np.ndarray, count: int, pull: np.ndarray, weight: np.ndarray, folds: list[Fold]
) -> tuple[np.ndarray, np.ndarray, float]:
    """Coefficients for `count` sites, each row's effect as fitted without its fold, and the gain of those.

    `pull` and `weight` are minus the first, and the second, derivative of each row's loss, in units where
    the noise has variance 1. The gain is the fall in that loss.
    """
    usable = (site >= 0) & ~np.isnan(terms[:, 0])
    left_out, fold_of = np.ones((len(folds) + 1, len(site)), dtype=bool), np.full(len(site), -1)
    left_out[-1] = False
    for number, fold in enumerate(folds):
        left_out[number, fold.train], fold_of[fold.test] = False, number
    order = np.flatnonzero(usable)[np.argsort(site[usable], kind="stable")]
    starts = np.searchsorted(site[order], np.arange(count + 1))
    rows = _Rows(np.ascontiguousarray(terms, np.float32), pull, weight, left_out, fold_of, order, starts)
    coefficients, width = np.zeros((count, terms.shape[1]), np.float32), terms.shape[1]

    def fitted(sites: np.ndarray, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        effects = np.zeros((len(penalties), len(site)))

        def batch(first: int) -> None:
            room = np.zeros((3, width + 1, (width // WIDTH + 1) * WIDTH))
            _fit_sites(rows, sites[first::_BATCHES].copy(), penalties, room, coefficients, effects)

        map_threads(batch, range(_BATCHES))
        return effects, effects[:, order] @ pull[order] - effects[:, order] ** 2 @ weight[order] / 2

    penalties = np.array(SLOPE_PENALTIES)
    best = fitted(np.arange(0, count, 1 + count // _SITES_TO_CHOOSE_BY), penalties)[1].argmax()
    (effects,), (gain,) = fitted(np.arange(count), penalties[[best]])
    return coefficients, np.where(usable, effects, np.nan), float(gain)


@step
def _add_multiple(system: np.ndarray, line: int, factor: float, added: np.ndarray) -> None:
    """To a line of a symmetric system, of which only the lanes from the diagonal on are kept."""
    for at in range(line - line % WIDTH, len(added), WIDTH):
        store(system[line], at, load(system[line], at) + load(added, at) * factor)


@step
def _add_row(system: np.ndarray, rows: _Rows, row: int, sign: float) -> None:
    """The normal equations have their right-hand side as a last column. A last line is spare."""
    width, added = len(system) - 1, system[-1]
    for term in range(width):
        added[term] = rows.terms[row, term] * rows.weight[row]
    added[width] = rows.pull[row]
    for term in range(width):
        _add_multiple(system, term, sign * rows.terms[row, term], added)


@step
def _copy(given: np.ndarray, system: np.ndarray) -> None:
    for at in range(0, given.size, WIDTH):
        store(system, at, load(given, at))


@step
def _solve(system: np.ndarray, penalty: float) -> None:
    """Into the last line, by Gaussian elimination, which needs no pivoting where there is a ridge."""
    width, solution = len(system) - 1, system[-1]
    for term in range(width):
        system[term, term] += penalty if term else INTERCEPT_PENALTY
        for line in range(term + 1, width):
            _add_multiple(system, line, -system[term, line] / system[term, term], system[term])
    for term in range(width - 1, -1, -1):
        rest = system[term, width]
        for later in range(term + 1, width):
            rest -= system[term, later] * solution[later]
        solution[term] = rest / system[term, term]


@kernel
def _fit_sites(
    rows: _Rows,
    sites: np.ndarray,
    penalties: np.ndarray,
    room: np.ndarray,
    coefficients: np.ndarray,
    effects: np.ndarray,
) -> None:
    """Write held-out `effects` for each penalty, and `coefficients` for the last."""
    whole, taught, solved = room[0], room[1], room[2]
    width, solution = coefficients.shape[1], solved[-1]
    for site in sites:
        own = rows.order[rows.starts[site] : rows.starts[site + 1]]
        for at in range(whole.size):
            store(whole, at, 0.0)
        for row in own:
            _add_row(whole, rows, row, 1.0)
        for fold in range(len(rows.left_out)):
            _copy(whole, taught)
            for row in own:
                if rows.left_out[fold, row]:
                    _add_row(taught, rows, row, -1.0)
            for choice in range(len(penalties)):
                _copy(taught, solved)
                _solve(solved, penalties[choice])
                for term in range(width):
                    coefficients[site, term] = solution[term]
                for row in own:
                    if rows.fold[row] == fold:
                        effect = 0.0
                        for term in range(width):
                            effect += rows.terms[row, term] * solution[term]
                        effects[choice, row] = effect
