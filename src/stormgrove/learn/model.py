"""A fitted model, and the numbers it issues."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from .. import tables
from ..errors import InputError
from ..recipe.thresholds import Threshold, ThresholdSetting
from ..tables.sample_table import Feature, Samples
from ..tables.training_record import FEATURE_LEVELS as FEATURE_LEVELS
from ..tables.training_record import Habits, TrainingRecord
from .components import Calibrator, Component
from .derived import Derivation, with_derived, without_sites
from .distribution import QUANTILES, Distribution
from .panel import Neighbours

_SIGN_WORDS = {">=": "at_least", ">": "above", "<=": "at_most", "<": "below"}

Table: TypeAlias = pd.DataFrame | Samples | str | Path


class FallbackWarning(UserWarning):
    """Some rows lacked the neighbouring sites that the model reads."""


@dataclass(frozen=True, eq=False)
class Fallback:
    """A plainer forecast from the same matrix, which holds where there are no known sites."""

    components: tuple[Component, ...]
    calibrator: Calibrator | None = None
    distribution: Distribution | None = None
    gate: int | None = None
    """Rows in which this column of the matrix is missing take the fallback."""


@dataclass(frozen=True, eq=False)
class Model:
    """It issues `calibrate(Σ weight × link(raw))` over its components, each of which reads `matrix`."""

    kind: Literal["event", "amount"]
    target: str
    features: tuple[Feature, ...]
    """What it reads from a table or from fields."""
    components: tuple[Component, ...]
    unit: str | None = None
    event: ThresholdSetting | None = None
    calibrator: Calibrator | None = None
    distribution: Distribution | None = None
    floor: float | None = None
    """The least amount issued: 0 if training saw no negative amount."""
    exceedance: tuple[ThresholdSetting, ...] = ()
    """Thresholds whose probabilities `predict` adds."""
    derived: tuple[Derivation, ...] = ()
    """Further columns of the matrix, worked out from the features, time and place."""
    keys: dict[str, str] = field(default_factory=dict)
    """The training table's names for time, site, latitude and longitude."""
    fallback: Fallback | None = None
    occurrence: "Model | None" = None
    """For an amount that is only sometimes reported, the model of whether it is."""
    quantiles: np.ndarray | None = None
    """Features by FEATURE_LEVELS, over the training rows."""
    missing_share: np.ndarray | None = None
    """For each feature, over the training rows."""
    habits: Habits | None = None
    period: tuple[str, str] | None = None
    """The first and last training times, in ISO form."""
    domain: dict[str, Any] = field(default_factory=dict)
    """What training covered: `months`, and the bounds of `latitude` and `longitude`."""
    learner: dict[str, Any] = field(default_factory=dict)
    """The learner as it was fitted, after any tuning."""
    history: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    simulated: bool = False
    sampling: dict[str, Any] | None = None
    """The sample side of the recipe, by which features are made from fields."""

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def columns(self) -> tuple[Feature, ...]:
        """The columns of `matrix`: the features, then the derived ones."""
        return self.features + tuple(feature for step in self.derived for feature in step.features)

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and greatest training value of each feature."""
        if self.quantiles is None:
            return {}
        return {
            name: (low, high)
            for name, (low, *_, high) in zip(self.names, self.quantiles.tolist(), strict=True)
        }

    @property
    def output_names(self) -> list[str]:
        """The columns that `predict` gives."""
        names = ["forecast", *([*QUANTILES, *self.thresholds()] if self.distribution else [])]
        return names + ["occurrence"] * bool(self.occurrence) + ["neighbours"] * self.reads_neighbours

    def matrix(self, table: Table) -> np.ndarray:
        """float32, rows by `columns`."""
        if isinstance(table, Samples):
            return self.extend(feature_values(table, self.features), table.keys)
        frame = tables.read_table(table)
        needed = [*dict.fromkeys(key for step in self.derived for key in step.keys)]
        keys = tables.key_columns(frame, self.keys or {key: key for key in needed}, needed)
        return self.extend(tables.feature_matrix(frame, self.features), keys)

    def extend(self, values: np.ndarray, keys: pd.DataFrame) -> np.ndarray:
        """The matrix, from the values of `features` and the rows' keys."""
        return with_derived(values, keys, self.derived)

    @property
    def reads_neighbours(self) -> bool:
        """Whether a row's forecast depends on the other rows of its time."""
        return any(isinstance(step, Neighbours) for step in self.derived)

    def portable(self) -> "Model":
        """The model for grids and other places without known sites. It has the same `columns`."""
        if self.fallback is None:
            return self
        plain = self.fallback
        return replace(
            self,
            components=plain.components,
            calibrator=plain.calibrator,
            distribution=plain.distribution,
            derived=tuple(without_sites(step) for step in self.derived),
            fallback=None,
        )

    def falls_back(self, X: np.ndarray) -> np.ndarray:
        """A mask of the rows at unknown sites or without their neighbours, which take the portable model."""
        if self.fallback is None or self.fallback.gate is None:
            return np.zeros(len(X), dtype=bool)
        return np.isnan(X[:, self.fallback.gate])

    def branches(self, X: np.ndarray) -> list[tuple["Model", np.ndarray | slice]]:
        """Models without a fallback, and the rows of X that each one forecasts. Nearly always just one."""
        apart = self.falls_back(X)
        if not apart.any():
            return [(replace(self, fallback=None), slice(None))]
        both = [
            (replace(self, fallback=None), np.flatnonzero(~apart)),
            (self.portable(), np.flatnonzero(apart)),
        ]
        return [(model, rows) for model, rows in both if len(rows)]

    def blend(self, X: np.ndarray) -> np.ndarray:
        """The weighted sum of the components."""
        return sum((component.output(X) for component in self.components), np.zeros(len(X)))

    def calibrate(self, blend: np.ndarray) -> np.ndarray:
        """The issued number for each blend."""
        if self.kind == "event":
            return np.clip(self.calibrator(blend) if self.calibrator else blend, 0, 1)
        return blend if self.floor is None else np.maximum(blend, self.floor)

    def issue(self, X: np.ndarray) -> np.ndarray:
        """The probability or the expected amount for each row of the matrix, in float64."""
        if X.ndim != 2 or X.shape[1] != len(self.columns):
            raise InputError(f"The model reads {len(self.columns)} columns, not an array of shape {X.shape}.")
        issued = np.empty(len(X))
        for model, rows in self.branches(X):
            issued[rows] = model.calibrate(model.blend(X[rows]))
        return issued

    def outputs(self, X: np.ndarray, exceedance: Iterable[Threshold | str] = ()) -> dict[str, np.ndarray]:
        """`forecast` and, for amounts, the quantiles and the probabilities of thresholds."""
        forecast = self.issue(X)
        thresholds = self.thresholds(exceedance)
        if self.distribution is None:
            return {"forecast": forecast}
        values = np.empty((len(X), len(QUANTILES) + len(thresholds)), order="F")
        for model, rows in self.branches(X):
            assert model.distribution
            given = forecast[rows], X[rows]
            levels = np.array([*QUANTILES.values()])
            values[rows, : len(QUANTILES)] = model.distribution.quantiles(*given, levels)
            for column, threshold in enumerate(thresholds.values(), len(QUANTILES)):
                sign = threshold.comparison
                below = model.distribution.below(*given, threshold.value, or_equal=sign in ("<=", ">"))
                values[rows, column] = below if sign in ("<", "<=") else 1 - below
        return {"forecast": forecast} | dict(zip([*QUANTILES, *thresholds], values.T, strict=True))

    def thresholds(self, more: Iterable[Threshold | str] = ()) -> dict[str, Threshold]:
        """The column, such as `p_at_least_25`, of each stored or further threshold, in the model's unit."""
        more = [more] if isinstance(more, str | Threshold) else list(more)
        if more and self.distribution is None:
            raise InputError(
                "Only a model of an amount with its distribution gives probabilities of thresholds."
            )
        columns = {}
        for threshold in (Threshold.parse(each).to(self.unit) for each in (*self.exceedance, *more)):
            if threshold.comparison not in _SIGN_WORDS:
                raise InputError(f"The threshold '{threshold}' must use one of {', '.join(_SIGN_WORDS)}.")
            columns[f"p_{_SIGN_WORDS[threshold.comparison]}_{threshold.value:.6g}"] = threshold
        return columns

    def seen_in_training(self) -> dict[str, np.ndarray]:
        """Each feature's quantiles. An occurrence model's prevail, since it saw the quiet weather too."""
        seen: dict[str, np.ndarray] = {}
        for each in (self, self.occurrence):
            if each and each.quantiles is not None:
                seen.update(zip(each.names, each.quantiles, strict=True))
        return seen

    @property
    def record(self) -> TrainingRecord | None:
        """What `tables.check_new_rows` judges a table by."""
        if self.quantiles is None or self.missing_share is None:
            return None
        seen, months = self.seen_in_training(), self.domain.get("months", ())
        quantiles = np.array([seen[name] for name in self.names])
        # The habits of the rows in which an amount occurred say little of the others.
        habits = self.habits
        if self.occurrence:
            habits = self.occurrence.habits if self.occurrence.names == self.names else None
        return TrainingRecord(self.features, quantiles, self.missing_share, habits, months, self.keys)

    def predict(
        self,
        table: Table,
        *,
        exceedance: Iterable[Threshold | str] = (),
        confirm: Sequence[str] = (),
        mark: bool = False,
    ) -> pd.DataFrame:
        """`forecast` for each row, in order; for amounts also q05 … q95 and the thresholds' probabilities.

        With an occurrence model, `occurrence` is added and the probabilities allow for it, while `forecast`
        and the quantiles are those of an amount that occurs. A model that reads neighbouring sites adds
        `neighbours`, false where some were absent and a plainer model was used.

        Args:
            confirm: Columns to use as they stand, although they seem to be in another unit.
            mark: Add `out_of_range`, the number of each row's predictors beyond their training range.
        """
        rows = table if isinstance(table, Samples) else tables.read_table(table)
        exceedance = [*self.thresholds(exceedance).values()]
        X = self.matrix(rows)
        columns = self.outputs(X, exceedance)
        if self.occurrence:
            columns = self.with_occurrence(columns, self.occurrence.issue(self.occurrence.matrix(rows)))
        if not isinstance(rows, Samples):
            blank, beyond = tables.check_new_rows(rows, X, self.record, confirm)
            columns = {name: np.where(blank, np.nan, values) for name, values in columns.items()}
            if mark:
                columns["out_of_range"] = beyond
        if self.reads_neighbours:
            columns["neighbours"] = ~self.falls_back(X)
            if not isinstance(table, Samples) and (count := (~columns["neighbours"]).sum()):
                message = (
                    f"{count:,} of {len(X):,} rows lack some of the training sites at their time, or lie at "
                    "other sites. They were forecast without neighbours, less well: see the column "
                    "`neighbours`."
                )
                warnings.warn(message, FallbackWarning, stacklevel=2)
        return pd.DataFrame(
            columns, index=table.index if isinstance(table, pd.DataFrame) and len(table) == len(X) else None
        )

    @staticmethod
    def with_occurrence(outputs: dict[str, np.ndarray], occurrence: np.ndarray) -> dict[str, np.ndarray]:
        """`outputs` over all rows, where an amount that does not occur is below every threshold."""
        joined = outputs | {"occurrence": occurrence}
        for name, probability in outputs.items():
            if name.startswith(("p_at_least_", "p_above_")):
                joined[name] = occurrence * probability
            elif name.startswith("p_"):
                joined[name] = 1 - occurrence * (1 - probability)
        return joined

    def save(self, path: str | Path) -> None:
        from .model_file import save_model

        save_model(self, path)


def feature_values(samples: Samples, features: tuple[Feature, ...]) -> np.ndarray:
    """These features' values, with text coded by their categories and not by the samples' own."""
    if features == samples.features:
        return samples.values
    own = {feature.name: feature for feature in samples.features}
    values = np.empty((len(samples), len(features)), dtype=np.float32)
    for column, feature in enumerate(features):
        values[:, column] = samples.column(feature.name)
        theirs = own.get(feature.name, feature)
        if theirs.categories != feature.categories:
            if theirs.categories is None or feature.categories is None:
                raise InputError(f"{feature.name!r} is text in only one of the model and the samples.")
            codes = pd.Index(feature.categories).get_indexer(pd.Index(theirs.categories))
            recoded = np.append(np.where(codes < 0, np.nan, codes), np.nan)
            values[:, column] = recoded[np.nan_to_num(values[:, column], nan=-1).astype(np.intp)]
        elif feature.unit and theirs.unit and theirs.unit != feature.unit:
            raise InputError(
                f"{feature.name!r} is in {theirs.unit} here, but the model learnt it in {feature.unit}. "
                "Give the feature the model's unit."
            )
    return values
