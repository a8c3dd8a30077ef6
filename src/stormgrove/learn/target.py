"""What a model predicts."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..recipe.thresholds import Threshold
from ..tables.sample_table import Samples


@dataclass(frozen=True)
class Target:
    name: str
    column: str
    """A column of the samples: amounts, or 0 and 1."""
    kind: Literal["event", "amount"]
    event: Threshold | None = None
    """What makes an event of the column's amounts."""
    unit: str | None = None
    """The column's unit."""

    def values(self, samples: Samples) -> np.ndarray:
        """The column as it stands, in float64, with NaN where it is missing."""
        values = np.asarray(samples.column(self.column), dtype=np.float64)
        return np.where(np.isfinite(values), values, np.nan)

    def observed(self, samples: Samples) -> np.ndarray:
        """The amounts, or 0 and 1, with NaN where the column is missing."""
        values = self.values(samples)
        if self.event is None:
            return values
        happened = self.event.holds(values, self.unit or samples.unit(self.column))
        return np.where(np.isnan(values), np.nan, happened)
