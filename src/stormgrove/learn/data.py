"""What many fits on one sample table share."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from .. import trees
from ..errors import InputError, suggestion
from ..recipe.learning import Learner, Split
from ..tables.names import folded
from ..tables.sample_table import Feature, Samples, offset_label
from ..tasks import fingerprint
from .folds import Fold
from .splits import inner_folds
from .target import Target

if TYPE_CHECKING:
    from ..trees.binning import Binned

Kept = TypeVar("Kept")
_TAGS = ("field", "group", "member", "model", "offset")
_BLOCK_ROWS = 8192


def extremes_of(values: np.ndarray) -> np.ndarray:
    """Each column's least and greatest value, and its count of missing ones."""
    return np.stack([np.fmin.reduce(values), np.fmax.reduce(values), np.isnan(values).sum(axis=0)])


class TrainingData:
    """Samples, with the binned values and recent work that folds, trials, targets and threads share."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self._shelves: dict[str, dict[Hashable, Any]] = {}
        self._lock, self._of_thread = threading.Lock(), threading.local()

    def __reduce__(self) -> tuple[type, tuple[Samples]]:
        return TrainingData, (self.samples,)

    @cached_property
    def keys(self) -> pd.DataFrame:
        """The rows' keys. A table with none gets `original`, so that copies of a row share a fold."""
        keys, values = self.samples.keys, self.samples.values
        if len(keys.columns):
            return keys
        original, distinct = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(values), index=False))
        # Where rows take few values, equal ones are no copies.
        return keys.assign(original=original) if len(distinct) >= max(100, len(values) / 10) else keys

    @property
    def binned(self) -> "Binned":
        return self.remember("binned", None, lambda: trees.bin_features(self.samples.values))

    @cached_property
    def digest(self) -> str:
        """Changes with any value, column or unit, and with the table's names for its keys."""
        samples = self.samples
        columns = pd.util.hash_pandas_object(samples.columns, index=False).to_numpy()
        names = [*samples.columns], dict(samples.units), samples.notes.get("keys")
        return fingerprint(samples.values, samples.features, columns, names)

    def matrix(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        values = self.samples.values
        if np.array_equal(columns, np.arange(values.shape[1])):
            return values.take(rows, axis=0)
        chosen = np.empty((len(rows), len(columns)), dtype=np.float32)
        for start in range(0, len(rows), 4096):
            chosen[start : start + 4096] = values.take(rows[start : start + 4096], axis=0).take(
                columns, axis=1
            )
        return chosen

    def extremes(self, rows: np.ndarray) -> np.ndarray:
        """As `extremes_of` these rows. Folds share most blocks of the table, so each is read only once."""
        values, wanted = self.samples.values, np.zeros(len(self.samples), dtype=bool)
        wanted[rows], parts = True, []
        for start in range(0, len(values), _BLOCK_ROWS):
            block, own = values[start : start + _BLOCK_ROWS], wanted[start : start + _BLOCK_ROWS]
            if own.all():
                parts.append(self.remember("extremes", start, partial(extremes_of, block), room=len(values)))
            elif own.any():
                parts.append(extremes_of(block[own]))
        least, greatest, missing = np.stack(parts, axis=1)
        return np.stack([np.fmin.reduce(least), np.fmax.reduce(greatest), missing.sum(axis=0)])

    def remember(
        self, shelf: str, key: Hashable, make: Callable[[], Kept], *, room: int = 1, shared: bool = True
    ) -> Kept:
        """The result of `make`, kept until `room` newer ones have come onto its shelf.

        A thread waits for what another is making. What its user will change must not be `shared`.
        """
        with self._lock:
            kept = (self._shelves if shared else vars(self._of_thread)).setdefault(shelf, {})
            while key not in kept and len(kept) >= room:
                del kept[next(iter(kept))]
            making, made = kept.setdefault(key, (threading.Lock(), []))
        with making:
            if not made:
                made.append(make())
        return made[0]


@dataclass(frozen=True, eq=False)
class Problem:
    """One target on shared data, with the outer split that inner splits follow."""

    data: TrainingData
    target: Target
    split: Split
    seed: int

    @property
    def is_event(self) -> bool:
        return self.target.kind == "event"

    @cached_property
    def observed(self) -> np.ndarray:
        observed = self.target.observed(self.data.samples)
        if self.is_event and (odd := observed[(observed != 0) & (observed != 1) & ~np.isnan(observed)]).size:
            raise InputError(
                f"{self.target.column!r} holds {odd[0]:g}, so it is not a column of 0 and 1. "
                "Say what makes an event, such as '>= 25'."
            )
        return observed

    def offset(self, learner: Learner) -> np.ndarray:
        if learner.offset is None:
            return np.zeros(len(self.observed))
        return np.asarray(self.data.samples.column(learner.offset), dtype=np.float32).astype(np.float64)

    def usable(self, rows: np.ndarray, learner: Learner) -> np.ndarray:
        """Those of the rows (numbers or a mask) that have an outcome, and an offset if one is needed."""
        rows = np.arange(len(self.observed))[rows]
        return rows[np.isfinite((self.observed - self.offset(learner))[rows])]

    def wanted(self, rows: np.ndarray, learner: Learner) -> np.ndarray:
        """Those of the rows that meet the learner's `train_where`."""
        return rows[self.data.samples.where(learner.train_where)[rows]] if learner.train_where else rows

    def inner_folds(self, rows: np.ndarray, split: Split | None = None) -> list[Fold]:
        return inner_folds(self.data.keys, rows, self.split, self.seed, split=split)


def choose_features(features: tuple[Feature, ...], learner: Learner) -> np.ndarray:
    """The positions of the features that a learner's `features` and `without` leave."""
    chosen = {*range(len(features))} if learner.features is None else _matching(features, learner.features)
    chosen -= _matching(features, learner.without)
    if not chosen:
        raise InputError("The learner's `features` and `without` leave no feature. Keep at least one.")
    return np.array(sorted(chosen))


def _matching(features: tuple[Feature, ...], patterns: list[str]) -> set[int]:
    positions = {feature.name: position for position, feature in enumerate(features)}
    matched = set()
    for pattern in patterns:
        if pattern in positions:
            matched.add(positions[pattern])
            continue
        tag, _, wanted = pattern.partition(":")
        tag, wanted = (tag, wanted) if tag in _TAGS and wanted else ("name", pattern)
        values = [getattr(feature, tag) for feature in features]
        if tag == "offset":
            values = [each and offset_label(each) for each in values]
        found = {i for i, value in enumerate(values) if value and fnmatchcase(folded(value), folded(wanted))}
        if not found:
            known = dict.fromkeys(filter(None, values))
            raise InputError(
                f"No feature has the {tag} {wanted!r}. {suggestion(wanted, known) if known else ''}"
            )
        matched |= found
    return matched
