"""A forecast's inputs against what training saw. Unusual weather is marked; the impossible is refused."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..learn import Model
from ..samples.plan import Column
from ..tables.training_record import FEATURE_LEVELS, at_levels, training_range

_FAINT = 100
"""A feature is faint if it is nowhere more than a hundredth of its usual large values."""
_RARE = 0.05
_FEWEST_PLACES = 25
_SUNLIGHT = ("shortwave", "visible_")


@dataclass(frozen=True)
class Findings:
    inside: np.ndarray
    """The places that can be forecast."""
    beyond: np.ndarray
    """At each place, how many features lie outside their training range, or are missing as never there."""
    shares: dict[str, float]
    """For each such feature, the share of the places at which it is."""
    warnings: list[str]


def check_inputs(
    model: Model, columns: Mapping[str, Column], features: Mapping[str, np.ndarray], inside: np.ndarray
) -> Findings:
    """`columns` and `features` hold definitions and values by name. `inside` marks the model's domain."""
    complete = _never_missing(model)
    read = [
        name
        for name, each in columns.items()
        if name in complete and each.summary.stored and not each.optional
    ]
    blank = np.full(len(inside), bool(read))
    for name in read:
        # Where the files give nothing, as under a bitmap's mask, there is nothing to forecast from.
        if not (blank := blank & np.isnan(features[name])).any():
            break
    inside = inside & ~blank
    found = Findings(inside, np.zeros(len(inside), dtype=np.int16), {}, [])
    rows = slice(None) if inside.all() else np.flatnonzero(inside)
    for name, quantiles in model.seen_in_training().items() if inside.any() else ():
        column, own, (low, high) = columns.get(name), features[name][rows], training_range(quantiles)
        if not (low <= (least := own.min()) and (most := own.max()) <= high):
            least, most = np.fmin.reduce(own), np.fmax.reduce(own)
            outside = (own < low) | (own > high) | (np.isnan(own) & (name in complete))
            if count := int(np.count_nonzero(outside)):
                found.beyond[rows] += outside
                found.shares[name] = count / len(own)
        if column and _is_plain(column) and len(own) >= _FEWEST_PLACES:
            found.warnings.extend(_faintness(column, float(least), float(most), quantiles))
        if not column and np.isnan(least):
            found.warnings.append(f"{name} is missing at every site: no reading was recent enough.")
    return found


def _never_missing(model: Model) -> set[str]:
    shares = {} if model.missing_share is None else dict(zip(model.names, model.missing_share, strict=True))
    return {name for name, share in shares.items() if share == 0}


def _is_plain(column: Column) -> bool:
    """Whether the feature is a field of the files, in a unit whose zero means none."""
    expression = column.summary.expression
    stepped = column.counter or column.threshold or column.conversion[1] or column.statistic == "spread"
    sunlight = any(word in expression.name for word in _SUNLIGHT)
    return bool(expression.stored) and not (expression.formula or expression.static or stepped or sunlight)


def _faintness(column: Column, least: float, most: float, quantiles: np.ndarray) -> list[str]:
    """Too large a unit hides inside the plausible range, where too small a one does not."""
    size = max(abs(least), abs(most))
    usual = np.abs(at_levels(quantiles, 0.01, 0.99)).max()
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
