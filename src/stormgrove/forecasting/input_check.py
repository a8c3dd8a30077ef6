"""A forecast's inputs against what training saw. Unusual weather is marked; the impossible is refused."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..learn import Model
from ..learn.model import FEATURE_LEVELS
from ..samples.plan import Column

_FAINT = 100
"""A feature is faint if it is nowhere more than a hundredth of its usual large values."""
_RARE = 0.05
_FEWEST_PLACES = 25
_SUNLIGHT = ("shortwave", "visible_")


@dataclass(frozen=True)
class Findings:
    beyond: np.ndarray
    """At each place, how many features lie outside their training range."""
    shares: dict[str, float]
    """For each such feature, the share of the places at which it does."""
    warnings: list[str]


def check_inputs(
    model: Model, columns: Mapping[str, Column], features: Mapping[str, np.ndarray], rows: Any
) -> Findings:
    """`columns` and `features` hold definitions and values by name. `rows` are the places forecast."""
    beyond = np.zeros(len(features[model.names[0]][rows]), dtype=np.int16)
    shares, warnings = dict[str, float](), list[str]()
    if not len(beyond):
        return Findings(beyond, shares, warnings)
    for name, quantiles in model.seen_in_training().items():
        column, own = columns.get(name), features[name][rows]
        slack = 1e-5 * np.abs(quantiles).max()
        low, high = np.float32(quantiles[0] - slack), np.float32(quantiles[-1] + slack)
        least, most = np.fmin.reduce(own), np.fmax.reduce(own)
        if least < low or most > high:
            outside = (own < low) | (own > high)
            beyond += outside
            shares[name] = int(np.count_nonzero(outside)) / len(own)
        if column and _is_plain(column) and len(own) >= _FEWEST_PLACES:
            warnings += _faintness(column, float(least), float(most), quantiles)
    return Findings(beyond, shares, warnings)


def _is_plain(column: Column) -> bool:
    """Whether the feature is a field of the files, in a unit whose zero means none."""
    expression = column.summary.expression
    stepped = column.counter or column.threshold or column.conversion[1] or column.statistic == "spread"
    sunlight = any(word in expression.name for word in _SUNLIGHT)
    return bool(expression.stored) and not (expression.formula or expression.static or stepped or sunlight)


def _faintness(column: Column, least: float, most: float, quantiles: np.ndarray) -> list[str]:
    """Too large a unit hides inside the plausible range, where too small a one does not."""
    size = max(abs(least), abs(most))
    usual = max(abs(quantiles[FEATURE_LEVELS.index(level)]) for level in (0.01, 0.99))
    if not size <= usual / _FAINT or not usual:
        return []
    name, unit = column.summary.expression.name, column.feature.unit
    found = "zero everywhere" if size == 0 else f"nowhere beyond {size:.3g} {unit}"
    message = f"{name} is {found}, where training saw {column.name} reach {usual:.3g} {unit}."
    below, above = np.interp([-2 * size, 2 * size], quantiles, FEATURE_LEVELS)
    # Cloud, rain and CAPE are often nil, so for them this may be weather. Wind and heat fluxes never are.
    if least < most and above - below < _RARE and not _is_often_nil(name):
        raise InputError(f"{message} It is corrupt or in other units; mend or replace the files.")
    return [f"{message} If the weather is not that quiet, check the files."]


def _is_often_nil(name: str) -> bool:
    return not any(word in name for word in ("wind", "gust", "flux", "friction", "layer_height", "water"))
