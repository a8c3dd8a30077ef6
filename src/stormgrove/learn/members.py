"""For `best`: one booster of the blend, and how it is paced and grown."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .boosting import boost, quantise
from .calibration import fewer_class
from .lessons import Lesson, Start

BINS = 128
# The rows × (columns + 12) × rounds that one booster may cost, within these bounds on its rounds.
WORK, FEWEST_ROUNDS, MOST_ROUNDS = 1.6e9, 120, 420
# Early stopping looks at no more held-out rows than this, unless they hold few events.
CHECK_ROWS, ENOUGH_EVENTS = 20_000, 1500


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
    lesson: Lesson, member: Member, start: Start | None, train: np.ndarray, test: np.ndarray | None = None
) -> tuple[Any, np.ndarray]:
    """A booster and, if there are `test` rows to stop it, its raw forecasts of them."""
    softness = start.softness if start and member.soft else 0.0

    def inputs(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        X = lesson.matrix(rows, start=start)
        if start and member.from_linear:
            return X.take(member.columns, axis=1), start.linear.predict(X)
        return X.take(member.columns, axis=1), np.full(len(X), lesson.base(train))

    def binned(rows: np.ndarray, like: Any = None) -> Any:
        X, margin = inputs(rows)
        matrix = quantise(X, like=like, bins=BINS)
        matrix.set_base_margin(margin)
        return matrix

    parameters = _parameters(lesson, member, lesson.y[train])
    matrix, labels = binned(train), lesson.labels(train, softness)
    if test is None:
        return boost(matrix, labels, parameters, member.rounds), np.empty(0)
    some = test
    if len(test) > CHECK_ROWS and not (lesson.is_event and fewer_class(lesson.y[test]) < ENOUGH_EVENTS):
        some = np.sort(np.random.default_rng(0).choice(test, CHECK_ROWS, replace=False))
    check = binned(some, matrix), lesson.labels(some, softness)
    booster = boost(matrix, labels, parameters, member.rounds, check=check, patience=round(2 / member.rate))
    X, margin = inputs(test)
    return booster, booster.inplace_predict(X, base_margin=margin, predict_type="margin").astype(np.float64)


def _parameters(lesson: Lesson, member: Member, y: np.ndarray) -> dict[str, Any]:
    if not lesson.is_event:
        least_leaf = np.clip(len(y) / 3000, 4, 60)
    elif member.coarse:
        least_leaf = np.clip(len(y) * y.var() / 30, 1, 15)
    else:
        least_leaf = np.clip(len(y) * y.var() / 3000, 0.5, 8)
    return {
        "objective": "binary:logistic" if lesson.is_event else "reg:squarederror",
        "base_score": 0.5 if lesson.is_event else 0.0,  # none, on the raw scale: the start takes its place
        "eta": member.rate,
        "max_depth": member.depth,
        "subsample": 0.7,
        "colsample_bynode": max(member.column_share, min(1, 3 / len(member.columns))),
        "min_child_weight": float(least_leaf),
        "reg_lambda": 5 if lesson.is_event else 10,
        "max_bin": BINS,
        "seed": lesson.problem.seed + member.depth + member.from_linear,
    }
