"""From held-out predictions to scores, a verdict and the report's verification sections."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..recipe.thresholds import Threshold
from ..recipe.verification import Verification
from ..report import Section


@dataclass(frozen=True)
class Sweep:
    """Variants that differ in one setting, such as tree depth or the number of training storms."""

    setting: str
    columns: Mapping[Any, str]
    """Each value of the setting, and the variant (or "forecast") made with it."""
    series: str = ""
    """Sweeps of the same setting share a figure, with a line for each series."""


@dataclass(frozen=True)
class Scored:
    scores: dict[str, Any]
    verdict: list[str]
    sections: list[Section]
    notices: list[str]


def score_predictions(
    predictions: pd.DataFrame,
    *,
    kind: str,
    baselines: Sequence[str] = (),
    variants: Sequence[str] = (),
    settings: Verification | None = None,
    unit: str | None = None,
    units: Mapping[str, str] | None = None,
    exceedances: Mapping[str, Threshold] | None = None,
    sweeps: Sequence[Sweep] = (),
    history: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Scored:
    """Verify held-out predictions."""
    raise NotImplementedError
