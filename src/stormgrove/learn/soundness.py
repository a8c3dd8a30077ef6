"""Checks that the parts of a model from outside fit together, before any kernel trusts them."""

import numpy as np

from .components import Calibrator, Component, Linear
from .distribution import Distribution
from .model import FEATURE_LEVELS, Model


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _numbers(array: np.ndarray | None, *shape: int) -> bool:
    return array is not None and array.dtype.kind == "f" and array.shape == shape and np.isfinite(array).all()


def _ascending(array: np.ndarray) -> bool:
    return array.size > 0 and _numbers(array, array.size) and bool((np.diff(array) >= 0).all())


def check_model(model: Model) -> None:
    """Raise ValueError naming the first fault."""
    inputs, width = len(model.features), len(model.columns)
    require(inputs and len(set(model.names)) == inputs, "its features are absent or repeated")
    before = inputs
    for step in model.derived:
        require(step.fits(before), f"its {step.step} features do not fit together")
        before += len(step.features)
    for part in (model, model.portable()):
        require(part.components, "it has no components")
        for component in part.components:
            _check_component(component, width)
        if part.calibrator:
            _check_calibrator(part.calibrator)
        if part.distribution:
            _check_distribution(part.distribution, width)
        require(bool(part.distribution) == bool(model.distribution), "its fallback issues other columns")
    require(model.kind == "amount" or not model.distribution, "an event has a distribution")
    if model.fallback and model.fallback.gate is not None:
        require(0 <= model.fallback.gate < width, "its fallback reads a column that it lacks")
    shapes = (model.quantiles, (inputs, len(FEATURE_LEVELS))), (model.missing_share, (inputs,))
    require(all(array is None or array.shape == shape for array, shape in shapes), "its ranges are misshapen")
    require(not model.habits or model.habits.fits(inputs), "its record of training is misshapen")
    months = model.domain.get("months", [])
    require(isinstance(months, list) and all(each in range(1, 13) for each in months), "its months are none")
    model.thresholds()
    if model.occurrence:
        require(
            model.occurrence.kind == "event" and not model.occurrence.occurrence, "its occurrence is no event"
        )
        check_model(model.occurrence)


def _check_component(component: Component, width: int) -> None:
    predictor = component.predictor
    if not isinstance(predictor, Linear):
        predictor.check()
        require(predictor.n_features == width, "its trees read other columns than it has")
        return
    require(
        _numbers(predictor.centre, width)
        and _numbers(predictor.slope, width)
        and predictor.missing.shape == (width,)
        and not np.isinf(predictor.missing).any()
        and (predictor.bounds is None or predictor.bounds.shape == (width, 2))
        and all(
            0 <= at < width and terms.size and _numbers(terms, terms.size)
            for at, terms in predictor.levels.items()
        ),
        "its linear terms do not match its columns",
    )


def _check_calibrator(calibrator: Calibrator) -> None:
    knots, levels = calibrator.knots, calibrator.levels
    if knots is not None or levels is not None:
        require(
            knots is not None and _ascending(knots) and _numbers(levels, knots.size),
            "its calibration is no curve",
        )


def _check_distribution(distribution: Distribution, width: int) -> None:
    knots, levels, errors = distribution.knots, distribution.levels, distribution.errors
    require(
        _ascending(knots)
        and _ascending(levels)
        and 3 <= len(levels) <= 1000
        and (np.diff(levels, prepend=0, append=1) > 0).all()
        and _numbers(errors, len(knots), len(levels))
        and (np.diff(errors) >= 0).all(),
        "its quantiles are misshapen or cross",
    )
    if spread := distribution.spread:
        require(spread.link == "log" and spread.weight > 0, "its spread can be negative")
        _check_component(spread, width)
