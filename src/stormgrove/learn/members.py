"""For `best`: one booster of the blend, and how it is paced and grown."""

from dataclasses import dataclass, replace

import numpy as np

from .. import trees
from ..tasks import map_threads
from .lessons import Lesson, Start

# The rows × (columns + 12) × rounds that one booster may cost, within these bounds on its rounds.
WORK, FEWEST_ROUNDS, MOST_ROUNDS = 1.6e9, 120, 420
# A tree sees half of the columns, but at least this many.
FEWEST_COLUMNS = 8
NO_ROWS = np.empty(0, np.intp)


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    columns: np.ndarray
    from_linear: bool
    """Whether it starts from the linear forecast, or from a constant."""
    depth: int
    column_share: float
    soft: bool = True
    """Whether it learns soft labels, where an event has an amount behind it."""
    coarse: bool = False
    """Whether leaves must hold many events, as they should where rows of one storm are near copies."""
    rate: float = 0.1
    rounds: int = 100

    def paced(self, lesson: Lesson) -> "Member":
        """With all the rounds that it can afford, and steps long enough to converge in them."""
        rounds = affordable_rounds(lesson, self.columns)
        return replace(self, rate=float(np.clip(35 / rounds, 0.08, 0.25)), rounds=rounds)

    def for_all_rows(self, stop: float) -> "Member":
        """From where the inner folds stopped. More rows bear more, and spare rounds go on shorter steps."""
        distance = 1.25 * stop * self.rate
        rate = float(np.clip(distance / self.rounds, self.rate / 2.5, 1.25 * self.rate))
        return replace(self, rate=rate, rounds=max(1, round(distance / rate)))


def affordable_rounds(lesson: Lesson, columns: np.ndarray) -> int:
    return int(np.clip(WORK / (len(lesson.y) * (len(columns) + 12)), FEWEST_ROUNDS, MOST_ROUNDS))


def grow(
    lesson: Lesson, members: list[Member], start: Start | None, train: np.ndarray, test: np.ndarray = NO_ROWS
) -> "list[trees.Boosted]":
    """Each member's trees and, if there are `test` rows to stop them, its raw forecasts of those."""
    ranked, rows = lesson.ranked(train, test, start), np.concatenate([train, test])

    def grown(member: Member) -> "trees.Boosted":
        return trees.grow_boosted(
            ranked,
            lesson.labels(rows, start.softness if start and member.soft else 0.0),
            start.raw[rows] if start and member.from_linear else lesson.base(train),
            _settings(lesson, member, lesson.y[train]),
            columns=member.columns,
            seed=lesson.problem.seed + member.depth + member.from_linear,
        )

    return map_threads(grown, members)


def _settings(lesson: Lesson, member: Member, y: np.ndarray) -> "trees.BoostSettings":
    if not lesson.is_event:
        least_leaf = np.clip(len(y) / 3000, 4, 60)
    elif member.coarse:
        least_leaf = np.clip(len(y) * y.var() / 30, 1, 15)
    else:
        least_leaf = np.clip(len(y) * y.var() / 3000, 0.5, 8)
    by_tree = float(np.clip(FEWEST_COLUMNS / len(member.columns), 0.5, 1))
    return trees.BoostSettings(
        "logistic" if lesson.is_event else "squared",
        member.rounds,
        member.rate,
        member.depth,
        subsample=0.7,
        colsample_bytree=by_tree,
        colsample_bynode=min(1, max(member.column_share, 3 / len(member.columns)) / by_tree),
        min_child_weight=float(least_leaf),
        reg_lambda=5 if lesson.is_event else 10,
        early_stopping_rounds=round(2 / member.rate),
    )
