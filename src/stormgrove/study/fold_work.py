"""The unit of work: one variant on one fold. Each result is cached, so a run resumes where it stopped."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from .. import learn
from ..errors import InputError
from ..learn.panel import COMPLETE_TIMES
from ..learn.places import has_position, site_codes
from ..recipe.explanation import Explanation
from ..recipe.recipe import as_written
from ..recipe.thresholds import Conditions
from ..tables import Samples
from ..tasks import Executor, file_stamp, fingerprint
from .baselines import Reference, reference_forecast
from .saved_models import load_for, unseen_by
from .variants import MAIN, Variant
from .workspace import Workspace

FINAL = -1


@dataclass(frozen=True)
class FoldWork:
    workspace: Workspace
    target: learn.Target
    where: Conditions
    variant: Variant
    number: int
    """The fold's position, or FINAL for the refit."""
    seed: int
    explanation: Explanation | None = None
    keep_model: bool = False

    @property
    def folds(self) -> learn.Folds:
        variant = self.variant
        return self.workspace.folds(self.target, self.where, variant.split, self.seed, variant.unseen_sites)

    @property
    def fold(self) -> learn.Fold:
        return self.folds.final if self.number == FINAL else self.folds.folds[self.number]

    @cached_property
    def key(self) -> str:
        """Leaves out the variant's name, so that equal variants are fitted once."""
        learner = self.variant.learner
        # A default that is spelt out, or a distribution that an event does not have, changes nothing.
        plain = {"quantiles": False, "exceedance": []} if self.target.kind == "event" else {}
        learner = learner.model_copy(
            update=plain | {"settings": learner.options.model_dump(exclude_none=True)}
        )
        variant = replace(self.variant, learner=learner, name="", explained=False, swept=None, description="")
        saved = variant.saved_model and file_stamp(variant.saved_model)
        strata = list(variant.strata)
        # An inner split takes the outer gap unless it states its own, even if that is the default.
        inner = [
            step and step.split and as_written(step.split) for step in (learner.selection, learner.tuning)
        ]
        parts = self.target, self.where, variant, strata, inner, saved, self.number, self.seed
        return fingerprint(self.workspace.digest, *parts)

    def model(self, stratum: str = "", executor: Executor | None = None) -> learn.Model:
        """The fold's model, from the cache where it was kept."""
        if self.variant.saved_model:
            return load_for(self.variant.saved_model, self.target)
        if (path := self._model_path(stratum)).exists():
            return learn.load_model(path)
        fold, inside = self.fold, self._strata[stratum]
        calibrate = fold.calibrate
        try:
            model = learn.fit_model(
                self.workspace.data,
                self.target,
                self.variant.learner,
                self._completed(self._drawn(fold.train[inside[fold.train]])),
                split=self.variant.split,
                calibrate=None if calibrate is None else self._completed(calibrate[inside[calibrate]]),
                seed=self.seed,
                cache=self.workspace.cache,
                executor=executor,
                portable=self.variant.unseen_sites,
            )
        except InputError as error:
            name = self.target.name if self.variant.name == MAIN else f"{self.variant.name} {stratum}"
            raise InputError(f"In fold {fold.name} of {name.strip()!r}: {error}") from error
        if self.keep_model or self.number == FINAL:
            model.save(path)
        return model

    def _model_path(self, stratum: str) -> Path:
        return self.workspace.cache.path("models", fingerprint(self.key, stratum), ".sgm")

    @property
    def _strata(self) -> dict[str, np.ndarray]:
        free, masks = np.ones(len(self.workspace.samples), dtype=bool), {}
        for name, conditions in (self.variant.strata or {"": {}}).items():
            masks[name] = free & self.workspace.samples.where(conditions)
            free = free & ~masks[name]
        return masks

    def _completed(self, rows: np.ndarray) -> np.ndarray:
        """For `best`, with the rows that lack only an outcome, if those make a whole panel of neighbours."""
        keys, blank = self.workspace.data.keys, np.isnan(self.target.values(self.workspace.samples))
        if not (
            self.variant.learner.name == "best" and "time" in keys and has_position(keys) and blank.any()
        ):
            return rows
        places = site_codes(keys)
        assert places
        sites, times = np.unique(places[0][rows]), keys["time"].iloc[rows].unique()
        whole = np.union1d(rows, np.flatnonzero(blank & np.isin(places[0], sites) & keys["time"].isin(times)))
        return whole if len(whole) >= COMPLETE_TIMES * len(sites) * len(times) else rows

    def _drawn(self, rows: np.ndarray) -> np.ndarray:
        """For a learning curve, the rows of some cases. A larger draw holds every smaller one."""
        if self.variant.training_cases is None:
            return rows
        keys = self.workspace.data.keys.iloc[rows]
        name = next((name for name in ("group", "case", "time") if name in keys), None)
        cases = rows if name is None else keys[name].dt.floor("D") if name == "time" else keys[name]
        codes, distinct = pd.factorize(cases)
        order = np.random.default_rng([self.seed, self.number]).permutation(len(distinct))
        return rows[order[codes] < self.variant.training_cases]

    @property
    def _forecast_path(self) -> Path:
        return self.workspace.cache.path("forecasts", self.key, ".parquet")

    def explanation_path(self, stratum: str) -> Path:
        key = fingerprint(self.key, stratum, self.explanation)
        return self.workspace.cache.path("explanations", key, ".npz")

    @property
    def finished(self) -> bool:
        if self.number == FINAL:
            return bool(self.variant.saved_model) or self._model_path("").exists()
        strata = (self.variant.strata or [""]) if self.explanation else []
        explained = all(self.explanation_path(stratum).exists() for stratum in strata)
        return explained and self._forecast_path.exists()

    def forecasts(self) -> pd.DataFrame:
        """What the finished fold issued, indexed by row."""
        return pd.read_parquet(self._forecast_path)

    def run(self) -> None:
        if self.finished:
            return
        if self.number == FINAL:
            self.model()
            return
        samples, parts = self.workspace.samples, [pd.DataFrame({"forecast": []}, index=np.empty(0, int))]
        for stratum, inside in self._strata.items():
            test = self.fold.test[inside[self.fold.test]]
            model = self.model(stratum) if len(test) else None
            if model and self.variant.saved_model:
                test = test[unseen_by(model, samples, self.variant.split.gap)[test]]
            if model is None or not len(test):
                self._mark_nothing_to_explain(stratum)
                continue
            shown = with_neighbours(model, samples, test)
            issued = model.predict(samples.take(shown)).set_axis(shown)
            parts.append(issued.loc[test].select_dtypes(float))
            if self.explanation:
                self._explain(model, stratum, shown, test)
        self.workspace.cache.ensure("forecasts", self.key, ".parquet", pd.concat(parts).to_parquet)

    def _mark_nothing_to_explain(self, stratum: str) -> None:
        if self.explanation:
            path = self.explanation_path(stratum)
            self.workspace.cache.ensure("explanations", path.stem, ".npz", Path.touch)

    def _explain(self, model: learn.Model, stratum: str, shown: np.ndarray, test: np.ndarray) -> None:
        from .explanation import explain_fold

        assert self.explanation
        samples, train = self.workspace.samples, self.fold.train
        observed = self.target.observed(samples)
        on_training = self.explanation.permutation.on == "training"
        explained = explain_fold(
            model,
            samples.take(shown),
            np.where(np.isin(shown, test), observed[shown], np.nan),
            self.explanation,
            name=self.fold.name,
            seed=self.seed,
            training=(samples.take(train), observed[train]) if on_training else None,
        )
        self.workspace.cache.ensure(
            "explanations", self.explanation_path(stratum).stem, ".npz", explained.save
        )

    def baseline(self, reference: Reference) -> np.ndarray:
        """A baseline's forecast for the fold's test rows."""
        workspace = self.workspace
        parts = self.target, self.where, self.variant.split, self.number, self.seed, reference

        def write(path: Path) -> None:
            np.save(path, reference_forecast(reference, workspace.data, self.target, self.fold))

        return np.load(
            workspace.cache.ensure("baselines", fingerprint(workspace.digest, *parts), ".npy", write)
        )


def with_neighbours(model: learn.Model, samples: Samples, rows: np.ndarray) -> np.ndarray:
    """The rows and, for a model that reads neighbouring sites, the others at their times."""
    if model.fallback is None or model.fallback.gate is None:
        return rows
    times = samples.columns["time"]
    return np.flatnonzero(times.isin(times.iloc[rows].unique()))
