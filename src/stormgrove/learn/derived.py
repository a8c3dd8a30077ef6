"""Columns that a model works out for itself, in the same way for training and for every later row."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from ..tables.sample_table import Feature


@dataclass(frozen=True, eq=False)
class Blank:
    """Columns that a portable model does not read, kept so that its matrix has the same shape."""

    features: tuple[Feature, ...]
    step: Literal["blank"] = "blank"
    keys = ()

    def compute(self, values: np.ndarray, keys: pd.DataFrame) -> np.ndarray:
        return np.full((len(values), len(self.features)), np.nan, dtype=np.float32)

    def portable(self) -> "Blank":
        return self


Derivation = Blank
