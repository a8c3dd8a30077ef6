"""A field's name, resolved into what to read and what to work out from it."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import ValidationError

from ..errors import InputError, suggestion
from ..fields import load_catalogue
from ..recipe.sampling import Sampling
from ..recipe.sampling_features import DerivedField, FeatureSteps
from ..recipe.thresholds import Threshold
from ..recipe.units import conversion
from .registry import COLUMNS, CONTEXT, Formula, find_formula, known_formulas

DEEPEST = 12
MOST_TERMS = 2000


@dataclass(frozen=True)
class Expression:
    """A value for each point and hour: a field of the files if it has no formula."""

    name: str
    unit: str | None = None
    inputs: tuple["Expression", ...] = ()
    options: tuple[tuple[str, Any], ...] = ()
    formula: Formula | None = field(default=None, compare=False)
    difference: bool = False
    discrete: bool = False
    """Classes or directions, which are never averaged or interpolated."""
    static: bool = False
    statistic: str | None = None
    """What a field of the files holds over a window."""
    window: timedelta | None = None
    """That window's length, unless it is one step of the model's output."""

    def __hash__(self) -> int:
        # Hashing the whole tree at every look-up would cost as much as the work on a small grid.
        return hash(self.name)

    @property
    def circular(self) -> bool:
        return self.discrete and self.unit == "degree"

    def terms(self) -> Iterator["Expression"]:
        yield self
        for each in self.inputs:
            yield from each.terms()

    @cached_property
    def stored(self) -> tuple["Expression", ...]:
        """The terms that are read from files."""
        return tuple(
            dict.fromkeys(each for each in self.terms() if not each.formula and each.name not in CONTEXT)
        )

    def totalled(self, window: timedelta) -> "Expression":
        """The same, with its accumulated fields taken over `window`."""
        inputs = tuple(each.totalled(window) for each in self.inputs)
        return replace(self, inputs=inputs, window=window if self.statistic == "sum" else None)

    def conversion(self, unit: str | None) -> tuple[float, float]:
        """The scale and shift into `unit`."""
        if unit is None or self.unit is None:
            return 1.0, 0.0
        scale, shift = conversion(self.unit, unit)
        return scale, 0.0 if self.difference else shift

    def threshold(self, threshold: Threshold, unit: str | None = None) -> Threshold:
        """A bare threshold for its values, once they are in `unit`."""
        unit = unit or self.unit
        if self.difference and threshold.unit and unit:
            return Threshold(threshold.comparison, threshold.value * conversion(threshold.unit, unit)[0])
        return replace(threshold.to(unit), unit=None)


def indicator(values: np.ndarray, *, threshold: Threshold) -> np.ndarray:
    """1 where the threshold holds, 0 where it does not, and missing where the value is."""
    result = threshold.holds(values).astype(np.float32)
    result[np.isnan(values)] = np.nan
    return result


def _filled(values: np.ndarray, *, value: float) -> np.ndarray:
    return np.where(np.isnan(values), np.float32(value), values)


def _rescaled(values: np.ndarray, *, scale: float, shift: float) -> np.ndarray:
    return values * scale + shift


def _step(
    name: str, function: Any, inputs: tuple[Expression, ...], unit: str | None, **options: Any
) -> Expression:
    """One of the recipe language's own operations, which have no version."""
    formula = Formula(name, function, (), unit, version=0)
    static = all(each.static for each in inputs)
    return Expression(
        name, unit, inputs, tuple(options.items()), formula, inputs[0].difference, static=static
    )


def _in_unit(expression: Expression, unit: str | None) -> Expression:
    scale, shift = expression.conversion(unit)
    same = (scale, shift) == (1.0, 0.0)
    return (
        expression if same else _step("converted", _rescaled, (expression,), unit, scale=scale, shift=shift)
    )


class Resolver:
    """Looks a name up among a recipe's derived fields, then the formulas, then the catalogue."""

    def __init__(self, sampling: Sampling) -> None:
        self.derived = sampling.derived
        self.versions = sampling.formulas
        self.catalogue = load_catalogue(sampling.fields)
        self.added = set(sampling.fields)
        self._terms = 0

    def feature(self, steps: FeatureSteps) -> Expression:
        self._terms = 0
        made = self._with_steps(steps.field[0], steps, ())
        # A sum of °C is not a sum of kelvins less one offset.
        return _in_unit(made, steps.unit) if steps.over == "sum" else made

    def named(self, name: str, within: tuple[str, ...] = ()) -> Expression:
        # A derived field may take the name of the field that it is made from.
        if name in self.derived and name not in within:
            return self._derived(name, self.derived[name], (*within, name))
        return self._plain(name, {}, {}, within)

    def _derived(self, name: str, definition: DerivedField, within: tuple[str, ...]) -> Expression:
        made = self._with_steps(definition.field, definition, within)
        if definition.threshold:
            step = _step("threshold", indicator, (made,), "1", threshold=made.threshold(definition.threshold))
            made = replace(step, difference=False)
        return made

    def _with_steps(
        self, name: str, steps: DerivedField | FeatureSteps, within: tuple[str, ...]
    ) -> Expression:
        if steps.inputs or steps.options:
            made = self._plain(name, steps.inputs, steps.options, within)
        else:
            made = self.named(name, within)
        if steps.minus:
            other = _in_unit(self.named(steps.minus, within), made.unit)
            # A temperature less a difference is still a temperature.
            apart = made.difference or not other.difference
            made = replace(_step("minus", np.subtract, (made, other), made.unit), difference=apart)
        if steps.times:
            other = self.named(steps.times, within)
            made = _step("times", np.multiply, (made, other), _product(made.unit, other.unit))
        if steps.if_missing is not None:
            filled = _step("if_missing", _filled, (made,), made.unit, value=steps.if_missing)
            made = replace(filled, discrete=made.discrete)
        return made

    def _plain(
        self, name: str, inputs: Mapping[str, str], options: Mapping[str, Any], within: tuple[str, ...]
    ) -> Expression:
        self._terms += 1
        if len(within) > DEEPEST or self._terms > MOST_TERMS:
            raise InputError(f"{within[0]!r} is built on itself, or on too many other fields. Simplify it.")
        if name not in self.added and (formula := find_formula(name)):
            return self._formula(name, formula, inputs, options, (*within, name))
        if inputs or options:
            raise InputError(f"{name!r} is not a formula, so it takes neither inputs nor options.")
        if name in CONTEXT or name == COLUMNS:
            placed = name in ("latitude", "longitude")
            return Expression(name, "degree" if placed else None, static=placed or name == "grid")
        if entry := self.catalogue.get(name):
            definition = entry.definition
            traits = {"discrete": definition.categorical, "static": definition.static}
            return Expression(name, entry.units, statistic=entry.statistic, **traits)  # type: ignore[arg-type]
        raise self._unknown(name)

    def _formula(
        self,
        name: str,
        formula: Formula,
        inputs: Mapping[str, str],
        options: Mapping[str, Any],
        within: tuple[str, ...],
    ) -> Expression:
        if (version := self.versions.get(name, formula.version)) != formula.version:
            raise InputError(
                f"Version {version} of the formula {name!r} is needed, and version {formula.version} "
                "is installed. Install that version, or train again."
            )
        for usual in inputs.keys() - formula.inputs:
            raise InputError(
                f"The formula {name!r} has no input {usual!r}. {suggestion(usual, formula.inputs)}"
            )
        parts = tuple(
            _in_unit(self.named(inputs[each], within), self.named(each, within).unit)
            if each in inputs
            else self.named(each, within)
            for each in formula.inputs
        )
        settings = tuple(sorted(_settings(name, formula, options).items()))
        static = all(part.static for part in parts)
        return Expression(
            name, formula.unit, parts, settings, formula, formula.difference, formula.circular, static
        )

    def _unknown(self, name: str) -> InputError:
        if name in self.versions:
            return InputError(f"The formula {name!r} is not installed. Install or register it first.")
        stored = [key if each.levels else f"{key}_700hPa" for key, each in self.catalogue.definitions.items()]
        hint = suggestion(name, [*self.derived, *known_formulas(), *stored, "latitude", "longitude"])
        return InputError(
            f"{name!r} is not a catalogue field, an installed formula or a derived field. {hint}"
        )


def _settings(name: str, formula: Formula, options: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords for a formula: the options given, checked against its defaults, and its levels."""
    if formula.settings:
        try:
            return {"settings": formula.settings.model_validate(dict(options))}
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                f"The options of {name!r}: {' '.join(map(str, problem['loc']))} {problem['msg']}"
            ) from error
    try:
        parameters = list(inspect.signature(formula.function).parameters.values())[len(formula.inputs) :]
    except ValueError:
        parameters = []
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    for key, value in options.items():
        if key not in defaults:
            hint = suggestion(key, defaults) if defaults else "It has none."
            raise InputError(f"The formula {name!r} has no option {key!r}. {hint}")
        if defaults[key] is not None and isinstance(value, str) != isinstance(defaults[key], str):
            raise InputError(f"The option {key!r} of {name!r} is {value!r}. Give one like {defaults[key]!r}.")
    levels = {each.name: formula.levels[each.name] for each in parameters if each.name in formula.levels}
    return {**options, **levels}


def _product(first: str | None, second: str | None) -> str | None:
    if first is None or second is None:
        return None
    return "*".join(unit for unit in (first, second) if unit != "1") or "1"
