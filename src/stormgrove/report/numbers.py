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


def format_interval(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f"{format_number(low)} to {format_number(high)}"
