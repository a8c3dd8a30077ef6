"""Gradient boosting on binned features."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from .averaging import average_upwards
from .binning import MISSING, Binned, transposed
from .form import LEAF, NODE_TYPES, Trees
from .lanes import RUN, WIDTH, aligned, kernel, peek
from .levelwise import (
    BINS,
    BLOCK,
    DEEPEST,
    LEAF_FIELDS,
    NODE,
    Nodes,
    Room,
    Rules,
    below,
    coarsen,
    draw,
    grow_tree,
)
from .losses import LOSSES, Outcomes, take_slopes, total_loss

# Each tree draws its rows by reading one run of random bytes from another of this many starts.
_STARTS = 65_536


@dataclass(frozen=True)
class BoostSettings:
    """Under XGBoost's names, with its meanings."""

    loss: Literal["squared", "logistic", "gamma"]
    n_estimators: int
    learning_rate: float
    max_depth: int
    subsample: float = 1.0
    colsample_bytree: float = 1.0
    colsample_bylevel: float = 1.0
    colsample_bynode: float = 1.0
    min_child_weight: float = 1.0
    gamma: float = 0.0
    reg_lambda: float = 1.0
    reg_alpha: float = 0.0
    early_stopping_rounds: int | None = None


@dataclass(frozen=True, eq=False)
class Ranked:
    """Some rows' bins by rank, which any number of boosters can share: training rows, then held-out ones."""

    ranks: np.ndarray
    """uint8, columns × rows, with each of the two parts padded to whole runs."""
    edges: np.ndarray
    n_train: int
    n_held: int

    @classmethod
    def of(
        cls, binned: Binned, train: np.ndarray, held: np.ndarray, columns: np.ndarray | None = None
    ) -> "Ranked":
        columns = np.arange(binned.n_features) if columns is None else columns
        rows = _padded(train, held, np.intp)
        ranks = np.empty((len(columns), len(rows)), np.uint8)
        for written, column in zip(ranks, columns, strict=True):
            written[:] = transposed.py_func(binned.by_feature[column].take(rows))
        return cls(ranks, binned.edges[columns], len(train), len(held))


class Boosted(NamedTuple):
    trees: Trees
    """What is added to the start."""
    held: np.ndarray
    """The raw forecasts of the held-out rows, with their start."""


class _Columns(NamedTuple):
    ranks: np.ndarray
    edges: np.ndarray
    stretches: np.ndarray
    allowed: np.ndarray
    """Shuffled, so that the present tree's come first."""
    shifts: np.ndarray
    """For each of the present tree's."""


def grow_boosted(
    ranked: Ranked,
    y: np.ndarray,
    start: np.ndarray | float,
    settings: BoostSettings,
    *,
    columns: np.ndarray | None = None,
    weight: np.ndarray | None = None,
    seed: int = 0,
) -> Boosted:
    """`y` and the raw `start` are for the training rows and then the held-out ones; `weight` for the first.

    With `early_stopping_rounds` and held-out rows, the trees end at the round that was best for those.
    Sums are held in 31 bits, so amounts should be standardised or start from their mean.
    """
    assert settings.max_depth <= DEEPEST
    n_train, n_held, (width, size) = ranked.n_train, ranked.n_held, ranked.ranks.shape
    random, allowed = (
        np.random.default_rng(seed),
        np.array(range(width) if columns is None else columns, np.int64),
    )
    rules = _rules(settings, _whole_runs(n_train), len(allowed))
    stretches = np.minimum(256, (BINS - 2) * 256 // np.maximum(np.isfinite(ranked.edges).sum(axis=1), 1))
    weight = np.append(np.ones(n_train) if weight is None else weight, np.ones(n_held))
    y, weight, raw = (
        _padded(each[:n_train], each[n_train:], np.float32)
        for each in (y, weight, np.broadcast_to(start, y.shape))
    )
    spare = np.empty(2 * rules.training_rows + WIDTH, np.float32)
    nodes = Nodes(*(np.zeros(settings.n_estimators << rules.depth + 1, kind) for kind in NODE_TYPES.values()))
    starts, held = np.zeros(settings.n_estimators + 1, np.int32), raw[rules.training_rows :].copy()
    rounds = _boost(
        _Columns(ranked.ranks, ranked.edges, stretches, allowed, np.empty_like(allowed)),
        Outcomes(LOSSES.index(settings.loss), y, weight, raw, spare),
        np.frombuffer(random.bytes(rules.training_rows + _STARTS), np.uint8),
        (settings.early_stopping_rounds or 0) * (n_held > 0),
        _room(rules, size, random),
        rules,
        nodes,
        starts,
        held,
    )
    arrays = {name: each[: starts[rounds]].copy() for name, each in zip(NODE_TYPES, nodes, strict=True)}
    average_upwards(arrays["left"], arrays["value"], arrays["cover"].astype(np.float64))
    return Boosted(
        Trees(starts[: rounds + 1], **arrays, n_features=width, base=0.0), held[:n_held].astype(np.float64)
    )


def _whole_runs(count: int) -> int:
    return -(-count // RUN) * RUN


def _padded(train: np.ndarray, held: np.ndarray, kind: type) -> np.ndarray:
    both: np.ndarray = np.zeros((middle := _whole_runs(len(train))) + _whole_runs(len(held)), kind)
    both[: len(train)], both[middle : middle + len(held)] = train, held
    return both


def _rules(settings: BoostSettings, training_rows: int, columns: int) -> Rules:
    by_tree = max(1, int(settings.colsample_bytree * columns))
    by_level = max(1, int(settings.colsample_bylevel * by_tree))
    return Rules(
        depth=settings.max_depth,
        training_rows=training_rows,
        row_limit=max(0, round(256 * settings.subsample) - 1),
        tree_columns=by_tree,
        level_columns=by_level,
        node_columns=max(1, int(settings.colsample_bynode * by_level)),
        least_weight=float(settings.min_child_weight),
        least_gain=float(settings.gamma),
        l2=float(settings.reg_lambda),
        l1=float(settings.reg_alpha),
        rate=float(settings.learning_rate),
    )


def _room(rules: Rules, rows: int, random: np.random.Generator) -> Room:
    # Leaves of the last level, half of all, need no histogram.
    halves = aligned(2**rules.depth * rules.tree_columns * BINS)
    return Room(
        codes=aligned(-(-rows // BLOCK) * BLOCK * rules.tree_columns // 4).view(np.uint8),
        leaf=aligned(rows // 4).view(np.uint8),
        slopes=np.empty(rules.training_rows, np.int64),
        histograms=halves.view(np.int64),
        halves=halves,
        listed=np.empty(BLOCK + WIDTH, np.int32),
        leaves=np.empty((2**rules.depth, LEAF_FIELDS), np.int64),
        order=np.arange(rules.tree_columns),
        state=random.integers(2**63, size=1),
    )


@kernel
def _boost(
    columns: _Columns,
    outcomes: Outcomes,
    chances: np.ndarray,
    patience: int,
    room: Room,
    rules: Rules,
    nodes: Nodes,
    starts: np.ndarray,
    held: np.ndarray,
) -> int:
    """Fill `nodes`, `starts` and `held`, and give the number of rounds to keep."""
    ranks, edges, stretches, allowed, shifts = columns
    raw, values, kept, least = outcomes.raw, outcomes.spare, 0, np.inf
    for tree in range(len(starts) - 1):
        draw(room.state, allowed, rules.tree_columns, len(allowed))
        for at in range(rules.tree_columns):
            shifts[at], codes = below(room.state, np.int64(256)), room.codes[at * BLOCK :]
            coarsen(ranks[allowed[at]], stretches[allowed[at]], shifts[at], codes, rules.tree_columns)
        pull_unit, weight_unit = take_slopes(outcomes, room.slopes)
        drawn = chances[below(room.state, np.int64(_STARTS)) :]
        leaves = grow_tree(room, rules, drawn, nodes, np.int64(starts[tree]), pull_unit, weight_unit)
        starts[tree + 1] = starts[tree] + 2 * leaves - 1
        for node in range(starts[tree], starts[tree + 1]):
            if nodes.feature[node] != LEAF:
                column, shift = allowed[nodes.feature[node]], shifts[nodes.feature[node]]
                rank = (256 * int(nodes.cut[node]) + 255 - shift) // stretches[column]
                nodes.feature[node], nodes.cut[node] = column, edges[column, min(rank, MISSING)]
        for leaf in range(leaves):  # there are never more leaves than training rows
            values[leaf] = nodes.value[room.leaves[leaf, NODE]]
        for row in range(len(raw)):
            raw[row] += values[np.uint64(peek(room.leaf, row))]
        lost = total_loss(outcomes, rules.training_rows) if patience else -tree
        if lost < least or not tree:
            kept, least = tree + 1, lost
            for row in range(len(held)):
                held[row] = raw[np.uint64(rules.training_rows + row)]
        elif tree + 1 - kept >= patience:
            break
    return kept
