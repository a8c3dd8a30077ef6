"""Running a formula over whole grids, a cache-sized block at a time."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import numpy as np

Values = Any
"""A number or an array. The arguments of one formula broadcast together."""

Arguments = ParamSpec("Arguments")
_BLOCK = 1 << 16


def as_singles(values: Values) -> np.ndarray:
    return np.ma.filled(np.asanyarray(values, dtype=np.float32), np.nan)


def pointwise(formula: Callable[Arguments, Values]) -> Callable[Arguments, np.ndarray]:
    """Gives a formula float32 arguments, and keeps its temporary arrays in the processor's cache.

    Formulas switch terms off by multiplying with a comparison rather than with `np.where`: it is
    quicker, and NaN times zero stays NaN.
    """

    @wraps(formula)
    def over_blocks(*args: Any, **kwargs: Any) -> np.ndarray:
        named = {name: value for name, value in kwargs.items() if value is not None}
        given = [None if each is None else as_singles(each) for each in (*args, *named.values())]
        shape = np.broadcast_shapes(*(each.shape for each in given if each is not None))
        flat = [
            each if each is None or not each.ndim else np.broadcast_to(each, shape).ravel() for each in given
        ]
        result = np.empty(shape, dtype=np.float32)
        run: Callable[..., Values] = formula
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            for start in range(0, result.size, _BLOCK):
                block = slice(start, start + _BLOCK)
                parts = [each if each is None or not each.ndim else each[block] for each in flat]
                options = dict(zip(named, parts[len(args) :], strict=True))
                result.reshape(-1)[block] = run(*parts[: len(args)], **options)
        return result

    return over_blocks
