"""The rows that a model learns from, whether built from raw files or taken from a user's table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, suggestion
from ..recipe.thresholds import Conditions

# Whichever of these a sample table has identify its rows. `time` is UTC without a zone; `site`, `group`
# (a storm, say) and `case` are text.
KEYS = ("time", "site", "latitude", "longitude", "group", "case")


@dataclass(frozen=True)
class Feature:
    """One predictor, and the tags by which results can be summed."""

    name: str
    unit: str | None = None
    field: str | None = None
    group: str | None = None
    member: str | None = None
    model: str | None = None
    lag: float | None = None
    """Hours by which its run or valid time is earlier."""
    offset: tuple[int, int] | None = None
    """Grid boxes north and east of the row's own."""
    categories: tuple[str, ...] | None = None
    """For a text column: value i stands for categories[i], and any other text is missing."""


def offset_label(offset: Sequence[int]) -> str:
    steps = [f"{abs(n)} {sides[n < 0]}" for n, sides in zip(offset, ("NS", "EW"), strict=True) if n]
    return " ".join(steps) or "centre"


@dataclass(frozen=True)
class Samples:
    columns: pd.DataFrame
    """Keys, labels and baseline inputs, on a RangeIndex."""
    values: np.ndarray
    """float32, rows by features; NaN is missing."""
    features: tuple[Feature, ...]
    units: Mapping[str, str] = field(default_factory=dict)
    """Units of `columns`, where known."""
    notes: Mapping[str, Any] = field(default_factory=dict)
    """JSON values for the report: what was missing or rejected on the way."""

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def keys(self) -> pd.DataFrame:
        return self.columns[[key for key in KEYS if key in self.columns]]

    def column(self, name: str) -> np.ndarray:
        """A key, label or feature."""
        if name in self.columns:
            return self.columns[name].to_numpy()
        if name not in self.names:
            raise InputError(f"There is no column {name!r}. {suggestion(name, [*self.columns, *self.names])}")
        return self.values[:, self.names.index(name)]

    def numbers(self, name: str) -> np.ndarray:
        """A column that holds neither text nor times."""
        values = self.column(name)
        coded = name not in self.columns and self.features[self.names.index(name)].categories
        if coded or values.dtype.kind not in "fiub":
            raise InputError(f"The column {name!r} does not hold numbers. Name one that does.")
        return values

    def unit(self, name: str) -> str | None:
        return self.units.get(name) or next((each.unit for each in self.features if each.name == name), None)

    def where(self, conditions: Conditions) -> np.ndarray:
        """A mask of the rows that meet every condition."""
        mask = np.ones(len(self), dtype=bool)
        for name, thresholds in conditions.items():
            for threshold in thresholds if isinstance(thresholds, list) else [thresholds]:
                mask &= threshold.holds(self.numbers(name), self.unit(name))
        return mask

    def take(self, rows: np.ndarray | Sequence[int]) -> "Samples":
        columns = self.columns.iloc[rows].reset_index(drop=True)
        return replace(self, columns=columns, values=self.values[rows])
