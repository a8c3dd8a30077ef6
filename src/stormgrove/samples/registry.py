"""Formulas by name. A recipe or model holds only a name and a version, never code."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from string import Formatter
from typing import Any, TypeVar

from ..errors import InputError
from ..fields.levels import parse_level
from ..recipe.base import Settings

ENTRY_POINTS = "stormgrove.formulas"
# Inputs that no file holds: the valid time, each point's position, and the `Grid`.
CONTEXT = ("time", "latitude", "longitude", "grid")
# The input that gives a formula the model's own levels, as `fields.Columns`.
COLUMNS = "model_levels"

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Formula:
    name: str
    function: Callable[..., Any]
    inputs: tuple[str, ...]
    unit: str | None
    version: int = 1
    whole_grid: bool = False
    difference: bool = False
    circular: bool = False
    settings: type[Settings] | None = None
    levels: Mapping[str, str] = field(default_factory=dict)
    """What the placeholders of its name stand for, once it is found by a name with levels."""

    def at_levels(self, name: str) -> "Formula | None":
        """This formula for the levels in `name`, or None if `name` is not of its pattern."""
        found = _pattern(self.name).fullmatch(name)
        if not found or not all(map(parse_level, found.groupdict().values())):
            return None
        levels = found.groupdict()
        return replace(self, inputs=tuple(each.format(**levels) for each in self.inputs), levels=levels)


@cache
def _pattern(name: str) -> re.Pattern[str]:
    return re.compile(
        "".join(
            re.escape(text) + (f"(?P<{level}>\\d[\\d.]*[A-Za-z]+)" if level else "")
            for text, level, _, _ in Formatter().parse(name)
        )
    )


_FORMULAS: dict[str, Formula] = {}


def formula(
    name: str,
    inputs: Iterable[str],
    *,
    unit: str | None = None,
    version: int = 1,
    whole_grid: bool = False,
    difference: bool = False,
    circular: bool = False,
    settings: type[Settings] | None = None,
) -> Callable[[Function], Function]:
    """A decorator that lets recipes use a function as the field `name`.

    The function is given `inputs` in order, as float32 arrays in the catalogue's units which it must not
    change, and a feature's `options` as keywords. An input is a catalogue field, another formula, or one
    of "time", "latitude", "longitude", "grid" and "model_levels". A name such as "shear_{lower}_{upper}"
    serves for any levels, which fill the same placeholders in `inputs` and are passed to keyword-only
    parameters of those names.

    Raise `version` whenever the results change, so that older models are refused. With `whole_grid` the
    arrays are rows by columns; otherwise they are flat and hold only the points needed. A `difference`
    of temperatures converts without an offset. A `circular` result, such as a direction, is never averaged.
    With a `settings` class, the options are checked by it and passed as the one keyword `settings`.
    """

    def register(function: Function) -> Function:
        _load_ours()
        traits = whole_grid, difference, circular, settings
        _FORMULAS[name] = Formula(name, function, tuple(inputs), unit, version, *traits)
        return function

    return register


def _load_ours() -> None:
    """Ours come first, so that a user's formula of the same name takes its place."""
    import_module(f"{__package__}.formulas")


@cache
def _load_entry_points() -> None:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS):
        try:
            entry.load()
        except Exception as error:
            raise InputError(
                f"The formulas of {entry.value} do not load: {error}. Mend or remove it."
            ) from error


def known_formulas() -> dict[str, Formula]:
    """Ours, those of installed packages and those registered from Python, by name."""
    _load_ours()
    _load_entry_points()
    return _FORMULAS


def find_formula(name: str) -> Formula | None:
    known = known_formulas()
    if name in known and "{" not in name:
        return known[name]
    return next(filter(None, (each.at_levels(name) for each in known.values() if "{" in each.name)), None)
