"""Why one row got its forecast, in words and physical units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..tables.sample_table import Feature
from .models import explainable
from .parts import Contributions, contributions
from .tags import Grouping


@dataclass(frozen=True)
class Reason:
    name: str
    contribution: float
    value: float | None
    """The feature's value; for a field, the mean over its members and offsets; None if there is none."""
    unit: str | None
    shown: str
    """The value as text: "−3.2 °C", a category, "missing", or empty for a group of unlike features."""


@dataclass(frozen=True)
class Reasons:
    """`base`, the leading `parts` and the `rest` sum to `forecast`."""

    base: float
    parts: tuple[Reason, ...]
    rest: float
    forecast: float


def unit_sign(unit: str | None) -> str:
    return {"degC": "°C", "degF": "°F", "1": "", "dimensionless": "", None: ""}.get(unit, unit or "")


def group_values(X: np.ndarray, features: tuple[Feature, ...], members: tuple[int, ...] | list[int]) -> Any:
    """Each row's mean over features of one field, such as its members. None for unlike features."""
    chosen = [features[at] for at in members]
    quantities = {(each.field or each.name, each.unit) for each in chosen}
    # Two features of one member and box are different statistics of the field, such as its maximum and mean.
    if len(quantities) != 1 or len({(each.member, each.offset, each.lag) for each in chosen}) < len(chosen):
        return None
    values = X[:, list(members)].astype(np.float64)
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=1) / (~np.isnan(values)).sum(axis=1)


def _reason(parts: Contributions, X: np.ndarray, row: int, column: int) -> Reason:
    name, size, members = parts.names[column], float(parts.values[row, column]), parts.members[column]
    if (values := group_values(X[row : row + 1], parts.features, members)) is None:
        return Reason(name, size, None, None, "")
    value, feature = float(values[0]), parts.features[members[0]]
    if not np.isfinite(value):
        return Reason(name, size, None, feature.unit, "missing")
    if feature.categories and 0 <= value < len(feature.categories):
        return Reason(name, size, value, None, feature.categories[int(value)])
    digits = f"{value:.0f}" if abs(value) >= 999.5 else f"{value:.4g}"
    shown = f"{'mean ' * (len(members) > 1)}{digits.replace('-', '−')} {unit_sign(feature.unit)}"
    return Reason(name, size, value, feature.unit, shown.strip())


def reasons(
    model: Any, X: Any, *, top: int = 8, by: Grouping = "feature", method: str = "path"
) -> list[Reasons]:
    """For each row, the `top` largest parts of its issued forecast, with the values behind them."""
    if top < 1:
        raise InputError(f"top is {top}, but must be at least 1.")
    model = explainable(model, X)
    X = model.matrix(X)
    parts = contributions(model, X, method, by=by)
    found = []
    for row, (values, forecast) in enumerate(zip(parts.values, parts.total, strict=True)):
        order = np.argsort(-np.abs(values), kind="stable")
        leading = tuple(_reason(parts, X, row, column) for column in order[:top] if values[column] != 0)
        found.append(Reasons(parts.base, leading, float(values[order[top:]].sum()), float(forecast)))
    return found
