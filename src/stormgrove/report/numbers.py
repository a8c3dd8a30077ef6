"""Numbers as a reader wants them."""

import math
from numbers import Integral, Real
from typing import Any

MISSING = "–"


def format_number(value: Any) -> str:
    """Counts in full, other numbers to three significant digits, and anything else as it is."""
    if value is None or (isinstance(value, Real) and not math.isfinite(value)):
        return MISSING
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    number = float(value)
    if isinstance(value, Integral) or abs(number) >= 99.95:
        text = f"{number:,.0f}"
    else:
        text = f"{number:#.3g}" if abs(number) > 1e-12 else "0"
    return "−" + text[1:] if text.startswith("-") else text


def format_estimate(value: float | None, low: float | None, high: float | None) -> tuple[str, str]:
    """The value and its interval (empty if there is none), to the same decimal place."""
    if value is None or low is None or high is None or not math.isfinite(value + low + high):
        return format_number(value), ""
    largest = max(abs(value), abs(low), abs(high))
    places = max(0, 2 - math.floor(math.log10(largest))) if largest > 1e-12 else 0
    middle, *ends = (f"{each:z,.{places}f}".replace("-", "−") for each in (value, low, high))
    return middle, " to ".join(ends)
