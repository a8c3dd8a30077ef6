"""Unit conversion on plain numbers."""

import re
from functools import cache
from typing import Any

import numpy as np

from ..errors import InputError

# Spellings of the field that pint lacks or reads as something else (coulomb, farad, kilotonne).
_SPELLINGS = {
    **dict.fromkeys(("c", "°c", "degc", "deg c", "deg_c", "celsius"), "degC"),
    **dict.fromkeys(("f", "°f", "degf", "deg f", "deg_f", "fahrenheit"), "degF"),
    **dict.fromkeys(("kt", "kts", "kn", "knot", "knots"), "knot"),
    **dict.fromkeys(("mb", "mbar", "hpa"), "hPa"),
    **dict.fromkeys(("kph", "kmh", "km/h"), "km/h"),
    **dict.fromkeys(("1", "fraction", "0-1"), "dimensionless"),
    **{name.lower(): name for name in ("K", "mph", "m/s", "in", "mm", "cm", "km", "dBZ", "J/kg")},
    "gpm": "m",
}
# Only products of named units with one-digit powers reach pint, which evaluates what it is given.
_FACTOR = r"[A-Za-z_%°µ]{1,30}(?:(?:\^|\*\*)?-?\d|⁻?[¹²³])?"
_UNIT = re.compile(rf"(?:1/)?{_FACTOR}(?:(?: ?[/*] ?| ){_FACTOR}){{0,5}}")


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    registry.define("dBZ = [reflectivity]")
    return registry


def _spelled(unit: str) -> str:
    return _SPELLINGS.get(unit.strip().lower(), unit.strip())


def _parsed(unit: str) -> Any:
    try:
        if _UNIT.fullmatch(_spelled(unit)):
            return _registry().Unit(re.sub(r"(?<=[A-Za-z])(-?\d)", r"**\1", _spelled(unit)))
    except (AssertionError, AttributeError, KeyError, TypeError, ValueError):
        pass
    raise InputError(f"{unit!r} is not a known unit. Write it like 'degC', 'm/s', 'kt', 'mm' or 'W/m^2'.")


@cache
def conversion(source: str, target: str) -> tuple[float, float]:
    """The scale and shift that turn a value in `source` into `target`."""
    if _spelled(source) == _spelled(target):
        return 1.0, 0.0
    # Loading pint takes longer than a small forecast, so the commonest pair goes round it.
    if {_spelled(source), _spelled(target)} == {"K", "degC"}:
        return 1.0, 273.15 if _spelled(target) == "K" else -273.15
    units = _parsed(source), _parsed(target)
    try:
        with np.errstate(all="raise"):  # Decibels, which no scale and shift convert, overflow or assert.
            shift, far = (_registry().convert(value, *units) for value in (0.0, 1e6))
    except (ArithmeticError, AssertionError, TypeError) as error:
        raise InputError(
            f"{source!r} cannot be converted to {target!r}. Give a unit of that kind."
        ) from error
    return (far - shift) / 1e6, shift


def convert(values: Any, source: str, target: str) -> Any:
    """A number or array in another unit. Temperatures are readings, not differences."""
    scale, shift = conversion(source, target)
    return values if (scale, shift) == (1.0, 0.0) else values * scale + shift
