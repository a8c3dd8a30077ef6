"""Folds, and how to make them from a part for each row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..errors import InputError

# A gap or buffer that leaves less than this share of the other rows has made its split useless.
LEAST_KEPT = 0.25


@dataclass(frozen=True, eq=False)
class Fold:
    """Ascending row numbers."""

    name: str
    train: np.ndarray
    test: np.ndarray
    calibrate: np.ndarray | None = None

    @property
    def seen(self) -> np.ndarray:
        """The rows that train or calibrate."""
        return self.train if self.calibrate is None else np.union1d(self.train, self.calibrate)


@dataclass(frozen=True, eq=False)
class Folds:
    folds: tuple[Fold, ...]
    final: Fold
    """The rows of the final refit, which tests nothing."""
    description: str
    method: str
    """The split's method; never `auto`."""

    @property
    def by_row(self) -> bool:
        return self.method == "rows"


class UnsplittableError(InputError):
    """The rows cannot be split in this way."""


def rotate(
    part: np.ndarray,
    description: str,
    method: str,
    *,
    names: list[str] | None = None,
    clear: Callable[[np.ndarray], np.ndarray] | None = None,
    remedy: str = "",
) -> Folds:
    """Hold out each part in turn. `clear` says which rows are far enough from those held out."""
    folds = []
    for number in range(part.max() + 1):
        test, others = np.flatnonzero(part == number), (part != number) & (part >= 0)
        train = np.flatnonzero(others & clear(test) if clear else others)
        if len(train) < LEAST_KEPT * others.sum():
            raise UnsplittableError(f"The split leaves only {len(train):,} rows to train on. {remedy}")
        folds.append(Fold(names[number] if names else str(number + 1), train, test))
    return Folds(tuple(folds), final_fold(np.flatnonzero(part >= 0)), description, method)


def final_fold(train: np.ndarray, calibrate: np.ndarray | None = None) -> Fold:
    return Fold("final", train, np.empty(0, dtype=np.intp), calibrate)


def equal_runs(codes: np.ndarray, parts: int, what: str) -> np.ndarray:
    """Cut the codes 0, 1, 2 … into runs of equal length, the longer first. -1 stays."""
    count = codes.max(initial=-1) + 1
    if count < 2:
        raise UnsplittableError(f"The rows hold {count} {what}, and a split needs two. Add rows.")
    lengths = [len(run) for run in np.array_split(np.arange(count), min(parts, count))]
    return np.append(np.repeat(np.arange(len(lengths)), lengths), -1)[codes]
