"""Random forests (Breiman 2001, doi:10.1023/A:1010933404324) on binned features."""

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..tasks import map_threads, thread_count
from .bagging import Bag, alias_table, fill_bag
from .binning import Binned, positions
from .form import NODE_TYPES, Trees, join_trees
from .growth import Nodes, Rules, Table, grow_trees, new_work
from .prediction import predict
from .pruning import prune
from .settings import CRITERIA, ForestSettings

_ROWS_IN_BATCH = 500_000
"""Trees are grown in batches of about this many rows: few calls from Python, yet a quick Ctrl-C."""
_MOST_ROWS = 2**29


def grow_forest(
    binned: Binned,
    y: np.ndarray,
    settings: ForestSettings,
    *,
    rows: np.ndarray | None = None,
    columns: np.ndarray | None = None,
    weight: np.ndarray | None = None,
    seed: int = 0,
    first_tree: int = 0,
) -> Trees:
    """Grow a forest whose raw output is an event's probability, or an amount.

    `y` (0 or 1 for events) and `weight` have an entry for every binned row; only those in `rows` are read.
    The trees number their features by position in `columns`. With the bootstrap, weights are chances of
    being drawn. Each tree depends only on the seed and its own number, counted from `first_tree`.
    """
    bag = _bag(binned.n_rows, settings, rows, weight)
    table = Table(
        binned.by_feature,
        binned.by_row,
        binned.low,
        binned.high,
        positions(columns, binned.n_features, "columns"),
        _targets(y, binned.n_rows, bag.rows, settings),
    )
    n_rows, n_features = min(bag.draws or len(bag.rows), len(bag.rows)), len(table.columns)
    least_split, least_leaf = settings.least_rows(len(bag.rows))
    depth = int(min(settings.max_depth or n_rows, settings.max_leaf_nodes or n_rows, n_rows))
    rules = Rules(
        CRITERIA[settings.criterion],
        depth,
        settings.features_drawn(n_features),
        least_split,
        least_leaf,
        float(settings.min_weight_fraction_leaf),
        bool(len(bag.weight) or settings.min_weight_fraction_leaf),
    )
    most_nodes = 2 * min(2 ** min(depth, 31), max(1, n_rows // least_leaf))

    def grow(seeds: np.ndarray) -> Trees:
        nodes = Nodes(*(np.empty(len(seeds) * most_nodes, kind) for kind in NODE_TYPES.values()))
        starts = grow_trees(table, bag, rules, seeds, new_work(table, bag, rules), nodes)
        arrays = {name: array[: starts[-1]].copy() for name, array in nodes._asdict().items()}
        return prune(Trees(starts, **arrays, n_features=n_features), settings)

    seeds = _seeds(seed, first_tree, settings.n_estimators)
    size = max(1, min(_ROWS_IN_BATCH // len(bag.rows), len(seeds) // (4 * thread_count())))
    forest = join_trees(map_threads(grow, [seeds[i : i + size] for i in range(0, len(seeds), size)]))
    np.divide(forest.value, len(seeds), out=forest.value)
    return forest


def out_of_bag(
    forest: Trees, X: np.ndarray, settings: ForestSettings, *, weight: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """For a forest grown on all of X: each row's mean over the trees that did not draw it, or NaN."""
    bag, mass = _bag(len(X), settings, None, weight), np.empty(len(X), np.float32)
    total, votes = np.zeros((2, len(X)))
    for tree, state in enumerate(_seeds(seed, 0, forest.n_trees)):
        fill_bag(bag, np.array([state]), mass)
        total += np.where(mass == 0, predict(replace(forest.part(tree, tree + 1), base=0.0), X), 0)
        votes += mass == 0
    return total * forest.n_trees / np.where(votes > 0, votes, np.nan)


def _seeds(seed: int, first: int, count: int) -> np.ndarray:
    return np.random.SeedSequence(seed).generate_state(first + count, np.uint64)[first:]


def _for_each_row(values: np.ndarray, n_rows: int, name: str) -> np.ndarray:
    values = np.require(values, np.float64, ["C", "W", "E"])
    if values.shape != (n_rows,):
        raise InputError(f"The {name} have shape {values.shape}; give one for each of the {n_rows} rows.")
    return values


def _targets(y: np.ndarray, n_rows: int, rows: np.ndarray, settings: ForestSettings) -> np.ndarray:
    y = _for_each_row(y, n_rows, "targets")
    used = y[rows]
    bad = (used != 0) & (used != 1) if settings.for_events else ~(np.abs(used) < 1e100)
    if bad.any():
        wanted = "0 or 1" if settings.for_events else "finite"
        raise InputError(f"Row {rows[bad][0]} has the target {used[bad][0]}, which must be {wanted}.")
    return y


def _bag(n_rows: int, settings: ForestSettings, rows: np.ndarray | None, weight: np.ndarray | None) -> Bag:
    rows = positions(rows, n_rows, "rows")
    keep, alias, factor, total = np.empty(0), np.empty(0, np.int32), np.empty(0), float(len(rows))
    if weight is not None:
        used = _for_each_row(weight, n_rows, "weights")[rows]
        total = float(used.sum())
        if not (used.min() >= 0 and 1e-30 < total < 1e30):
            raise InputError("Weights must be finite and not negative, and not all zero.")
        if not settings.bootstrap:
            factor = np.zeros(n_rows)
            factor[rows] = used
        elif used.min() < used.max():
            keep, alias = alias_table(used)
    draws = settings.rows_drawn(len(rows), total)
    if max(draws, len(rows)) > _MOST_ROWS:
        raise InputError(f"A tree can take at most {_MOST_ROWS:,} rows; use fewer, or lower max_samples.")
    return Bag(rows, draws, keep, alias, factor)
