"""The one form in which every model is explained, whoever trained it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..errors import InputError
from ..learn.components import Component, Linear
from ..tables.sample_table import Feature
from .sharing import Curve


@dataclass(frozen=True, eq=False)
class Term:
    component: Component
    calibrator: Curve | None = None
    """Takes the place of the link where each member of an ensemble has its own calibrator."""
    is_forest: bool = False

    @property
    def curve(self) -> Curve | None:
        """From the raw output to the scale on which the terms are added."""
        return self.calibrator or (None if self.component.link == "identity" else self.component.linked)

    def swapped(self, X: np.ndarray, donor: np.ndarray, group: np.ndarray) -> np.ndarray:
        """As `swapped_outputs`, for either kind of predictor."""
        if not isinstance(predictor := self.component.predictor, Linear):
            from ..trees.permutation import swapped_outputs

            return swapped_outputs(predictor, X, donor, group)
        raw = np.tile(predictor.predict(X), (group.max() + 1, 1))
        for at in np.flatnonzero(group >= 0).tolist():
            raw[group[at]] += predictor.term(at, donor[:, at]) - predictor.term(at, X[:, at])
        return raw

    def swept(self, X: np.ndarray, grids: Mapping[int, np.ndarray]) -> np.ndarray:
        """As `swept_outputs`, for either kind of predictor."""
        if not isinstance(predictor := self.component.predictor, Linear):
            from ..trees.sweeps import swept_outputs

            return swept_outputs(predictor, X, grids)
        moves = [
            predictor.term(at, grid)[:, None] - predictor.term(at, X[:, at]) for at, grid in grids.items()
        ]
        return predictor.predict(X) + np.concatenate(moves)


@dataclass(frozen=True, eq=False)
class Explainable:
    """It issues `calibrator(Σ weight × curve(raw))` over its terms, held within `bounds`."""

    terms: tuple[Term, ...]
    features: tuple[Feature, ...]
    kind: str
    read: Callable[[Any], np.ndarray]
    """From a table to the matrix of `features`."""
    calibrator: Curve | None = None
    bounds: tuple[float, float] | None = None
    classes: tuple[Any, Any] | None = None
    """A classifier's own labels for no event and event."""
    fallback: "Explainable | None" = None
    """Forecasts the rows in which the column `gate` is missing."""
    gate: int = 0

    def matrix(self, rows: Any) -> np.ndarray:
        X = rows if isinstance(rows, np.ndarray | list | tuple) else self.read(rows)
        try:
            X = np.ascontiguousarray(
                np.ma.filled(X.astype(np.float32), np.nan) if np.ma.isMA(X) else X, np.float32
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"The rows must be a table or an array of numbers: {error}.") from error
        if X.ndim != 2 or X.shape[1] != len(self.features):
            raise InputError(
                f"The model reads {len(self.features)} features, but the rows have shape {X.shape}. "
                "Give one row for each forecast and one column for each feature."
            )
        return X

    def outcomes(self, y: Any, count: int, kind: str | None = None) -> np.ndarray:
        """float64, NaN where unknown; for an event, 1 or 0."""
        if np.shape(y) not in ((count,), (count, 1)):
            raise InputError(f"There are {count:,} rows, but the outcomes have shape {np.shape(y)}.")
        column = pd.Series(np.ravel(y), name="y")
        if self.classes and column.dropna().isin(self.classes).all():
            return np.where(column.isna(), np.nan, column.isin(self.classes[1:]))
        read = tables.as_event if (kind or self.kind) == "event" else tables.as_numbers
        observed = np.asarray(read(column), np.float64)
        return np.where(np.isfinite(observed), observed, np.nan)

    def falls_back(self, X: np.ndarray) -> np.ndarray:
        return np.isnan(X[:, self.gate]) if self.fallback else np.zeros(len(X), bool)

    def issue(self, X: np.ndarray) -> np.ndarray:
        issued = self._issued(lambda term: term.component.raw(X))
        if self.fallback and (apart := self.falls_back(X)).any():
            issued[apart] = self.fallback.issue(X[apart])
        return issued

    def swapped(self, X: np.ndarray, donor: np.ndarray, groups: Sequence[Sequence[int]]) -> np.ndarray:
        """Issued forecasts, groups by rows, with each group of features in turn taken from `donor`."""
        group = np.full(X.shape[1], -1)
        for at, members in enumerate(groups):
            group[list(members)] = at
        issued = self._issued(lambda term: term.swapped(X, donor, group))
        if self.fallback:
            apart = np.array([self.falls_back(donor if self.gate in members else X) for members in groups])
            if apart.any():
                issued = np.where(apart, self.fallback.swapped(X, donor, groups), issued)
        return issued

    def swept(self, X: np.ndarray, grids: Mapping[int, np.ndarray]) -> np.ndarray:
        """Issued forecasts of the rows, with a line for each value of each column's grid in turn."""
        issued = self._issued(lambda term: term.swept(X, grids))
        if self.fallback and (apart := self.falls_back(X)).any():
            ungated = np.concatenate([np.full(len(grid), at != self.gate) for at, grid in grids.items()])
            issued[np.ix_(ungated, apart)] = self.fallback.swept(X[apart], grids)[ungated]
        return issued

    def _issued(self, raw_of: Callable[[Term], np.ndarray]) -> np.ndarray:
        blend: Any = 0.0
        for term in self.terms:
            raw = raw_of(term)
            if self.kind == "event":
                # Equal votes must stay tied whatever order they were added in, or scores of rank would move.
                raw = raw.round(12)
            blend = blend + term.component.weight * (term.curve(raw) if term.curve else raw)
        issued = self.calibrator(blend) if self.calibrator else blend
        return np.clip(issued, *self.bounds) if self.bounds else issued
