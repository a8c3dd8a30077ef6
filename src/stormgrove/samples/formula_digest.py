"""What changes when a formula is edited, even if its author forgets to raise its version."""

from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from ..tasks import fingerprint
from .registry import Formula

_DATA = int | float | str | tuple | list | dict | np.ndarray | np.generic


def formula_digest(formula: Formula) -> list[Any]:
    """Covers its code, its defaults, and the constants and functions that it takes from its own module."""
    traits = formula.version, formula.inputs, formula.unit, formula.whole_grid, formula.difference
    return [*traits, _value(formula.function, getattr(formula.function, "__module__", None), set())]


def _value(value: Any, module: str | None, seen: set[FunctionType]) -> Any:
    if isinstance(value, FunctionType) and value.__module__ == module and value not in seen:
        seen.add(value)
        used = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        used += [value.__globals__.get(name) for name in _names(value.__code__)]
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # a variable that was never set
                used.append(cell.cell_contents)
        return [
            _code(value.__code__),
            repr(value.__kwdefaults__),
            [_value(each, module, seen) for each in used],
        ]
    if isinstance(value, _DATA):
        with suppress(TypeError, ValueError):
            return fingerprint(value)
    return None


def _names(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def _code(code: Any) -> Any:
    if not isinstance(code, CodeType):
        return sorted(map(repr, code)) if isinstance(code, frozenset) else repr(code)
    return [code.co_code.hex(), code.co_names, [_code(each) for each in code.co_consts]]
