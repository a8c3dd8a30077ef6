"""The fitted parts of a model, as plain arrays."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from .. import trees
from ..trees.form import Trees

Link = Literal["identity", "logistic", "log"]
# Probabilities nearer than this to 0 or 1 have no finite log-odds worth trusting.
EDGE = 1e-6


def sigmoid(values: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(values, -700, 700)))


def log_loss(raw: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of log-odds. NumPy's `logaddexp` takes several times as long."""
    return np.log1p(np.exp(-abs(raw))) + np.maximum(raw, 0) - y * raw


def log_odds(probability: np.ndarray) -> np.ndarray:
    probability = np.clip(probability, EDGE, 1 - EDGE)
    return np.log(probability / (1 - probability))


def base_log_odds(y: np.ndarray) -> float:
    """Of the share of events, with half an event and half a non-event added so that it is finite."""
    return float(np.log((y.sum() + 0.5) / (len(y) - y.sum() + 0.5)))


@dataclass(frozen=True, eq=False)
class Linear:
    """A raw output of `base` plus one term for each column."""

    base: float
    centre: np.ndarray
    slope: np.ndarray
    """A number's term is slope × (value − centre)."""
    missing: np.ndarray
    """The term of a missing value."""
    levels: dict[int, np.ndarray] = field(default_factory=dict)
    """For each text column, by position, the term of each category."""
    bounds: np.ndarray | None = None
    """Columns by 2: values are held within these, so that one wild input cannot run away with the sum."""

    def term(self, column: int, values: np.ndarray) -> np.ndarray:
        """What these values of one column add to the raw output."""
        known = np.isfinite(values)
        if column in self.levels:
            known &= (values >= 0) & (values < len(self.levels[column]))
            term = self.levels[column][np.where(known, values, 0).astype(np.intp)]
        else:
            values = np.where(known, values, 0).astype(np.float64)
            values = values if self.bounds is None else values.clip(*self.bounds[column])
            term = self.slope[column] * (values - self.centre[column])
        return np.where(known, term, self.missing[column])

    def terms(self, X: np.ndarray) -> np.ndarray:
        """Rows by columns; each row sums to the raw output less `base`."""
        return np.column_stack([self.term(column, X[:, column]) for column in range(X.shape[1])])

    def predict(self, X: np.ndarray) -> np.ndarray:
        raw = np.full(len(X), self.base, dtype=np.float64)
        for column in sorted({*np.flatnonzero((self.slope != 0) | (self.missing != 0)), *self.levels}):
            raw += self.term(column, X[:, column])
        return raw

    def scaled(self, factor: float, shift: float) -> "Linear":
        """The model whose raw output is `factor` times this one's, plus `shift`."""
        levels = {column: factor * terms for column, terms in self.levels.items()}
        base, slope, missing = float(factor * self.base + shift), factor * self.slope, factor * self.missing
        return replace(self, base=base, slope=slope, missing=missing, levels=levels)


def widened(predictor: Any, columns: np.ndarray, width: int) -> Any:
    """Trees or a linear model fitted to `columns` of a matrix, renumbered to read all `width` of them."""
    if isinstance(predictor, Trees):
        feature = np.append(columns, trees.LEAF).astype(np.int32)[predictor.feature]
        return replace(predictor, feature=feature, n_features=width)
    centre, slope, missing = wide = np.zeros((3, width))
    wide[:, columns] = predictor.centre, predictor.slope, predictor.missing
    bounds = None
    if predictor.bounds is not None:
        bounds = np.tile([-np.inf, np.inf], (width, 1))
        bounds[columns] = predictor.bounds
    levels = {int(columns[column]): terms for column, terms in predictor.levels.items()}
    return Linear(predictor.base, centre, slope, missing, levels, bounds)


@dataclass(frozen=True, eq=False)
class Component:
    """One predictor of a blend. It reads the model's whole matrix and adds `weight × link(raw)`."""

    predictor: Trees | Linear
    link: Link = "identity"
    weight: float = 1.0
    name: str = ""

    def raw(self, X: np.ndarray) -> np.ndarray:
        if isinstance(self.predictor, Linear):
            return self.predictor.predict(X)
        return trees.predict(self.predictor, X)

    def linked(self, raw: np.ndarray) -> np.ndarray:
        """Raw outputs on the scale of the blend, before the weight."""
        if self.link == "identity":
            return raw
        return sigmoid(raw) if self.link == "logistic" else np.exp(np.minimum(raw, 700))

    def output(self, X: np.ndarray) -> np.ndarray:
        return self.weight * self.linked(self.raw(X))


@dataclass(frozen=True, eq=False)
class Calibrator:
    """The last step, from the blend to a probability.

    The blend is a probability, or log-odds if `takes_log_odds`. Its log-odds are multiplied by `slope` and
    moved by `shift`; then, if there are knots, it is interpolated between them.
    """

    slope: float = 1.0
    shift: float = 0.0
    takes_log_odds: bool = False
    knots: np.ndarray | None = None
    levels: np.ndarray | None = None

    def __call__(self, blend: np.ndarray) -> np.ndarray:
        if self.takes_log_odds or (self.slope, self.shift) != (1.0, 0.0):
            blend = sigmoid(self.slope * (blend if self.takes_log_odds else log_odds(blend)) + self.shift)
        if self.knots is None or self.levels is None:
            return blend
        return np.interp(blend, self.knots, self.levels)
