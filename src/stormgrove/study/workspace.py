"""What all of a run's tasks share. A worker reads it from the cache once, and is sent only its path."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from .. import learn
from ..recipe.learning import Split
from ..recipe.thresholds import Conditions
from ..tables import Samples, load_samples, save_samples
from ..tasks import StageCache, fingerprint


class Workspace:
    def __init__(self, samples: Samples, cache: StageCache, digest: str | None = None) -> None:
        self.data = learn.TrainingData(samples)
        self.cache = cache
        self.digest = digest or self.data.digest

    @property
    def samples(self) -> Samples:
        return self.data.samples

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        path = self.cache.ensure("rows", self.digest, ".parquet", lambda to: save_samples(self.samples, to))
        return _reopened, (path, self.cache, self.digest)

    def folds(
        self, target: learn.Target, where: Conditions, split: Split, seed: int, unseen_sites: bool
    ) -> learn.Folds:
        """Folds of the rows that have an outcome, numbered as in the whole table."""

        def make() -> learn.Folds:
            rows = np.flatnonzero(self.samples.where(where) & ~np.isnan(target.values(self.samples)))
            keys = self.data.keys.iloc[rows].reset_index(drop=True)
            folds = learn.make_folds(keys, split, seed)
            if unseen_sites:
                folds = learn.hold_out_sites(folds, keys, seed)

            def renumbered(fold: learn.Fold) -> learn.Fold:
                calibrate = None if fold.calibrate is None else rows[fold.calibrate]
                return learn.Fold(fold.name, rows[fold.train], rows[fold.test], calibrate)

            return replace(folds, folds=tuple(map(renumbered, folds.folds)), final=renumbered(folds.final))

        key = fingerprint(target.column, where, split, seed, unseen_sites)
        return self.data.remember("outer folds", key, make, room=2)


@lru_cache(maxsize=1)
def _reopened(path: Path, cache: StageCache, digest: str) -> Workspace:
    return Workspace(load_samples(path), cache, digest)
