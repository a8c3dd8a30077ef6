"""Columns that a model works out for itself, in the same way for training and for every later row.

Each step has `features`, the `keys` it needs, `compute(X, keys)` on the matrix so far, and `fits(width)`,
which checks a stored one.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from ..errors import InputError
from ..tables.sample_table import Feature
from .context import Ensemble, TimeAndPlace
from .panel import Neighbours
from .site_effects import SiteEffects


@dataclass(frozen=True, eq=False)
class Blank:
    """Columns that a portable model does not read, kept so that its matrix has the same shape."""

    features: tuple[Feature, ...]
    step: Literal["blank"] = "blank"

    @property
    def keys(self) -> tuple[str, ...]:
        return ()

    def fits(self, width: int) -> bool:
        return True

    def compute(self, X: np.ndarray, keys: pd.DataFrame) -> np.ndarray:
        return np.full((len(X), len(self.features)), np.nan, dtype=np.float32)


Derivation = Annotated[
    TimeAndPlace | Ensemble | Neighbours | SiteEffects | Blank, Field(discriminator="step")
]


def without_sites(step: Derivation) -> Derivation:
    return Blank(step.features) if isinstance(step, Neighbours | SiteEffects) else step


def with_derived(values: np.ndarray, keys: pd.DataFrame, steps: tuple[Derivation, ...]) -> np.ndarray:
    """The values, and after them the columns of each step."""
    if not steps:
        return values
    if absent := [*dict.fromkeys(key for step in steps for key in step.keys if key not in keys)]:
        raise InputError(f"The model needs each row's {' and '.join(absent)}. Name that column.")
    width = values.shape[1]
    X = np.empty((len(values), width + sum(len(step.features) for step in steps)), dtype=np.float32)
    X[:, :width] = values
    for step in steps:
        X[:, width : width + len(step.features)] = step.compute(X[:, :width], keys)
        width += len(step.features)
    return X
