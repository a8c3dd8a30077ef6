"""Comparisons such as "<= 0 degC"."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from ..errors import InputError
from .base import Several
from .units import convert

_COMPARISONS = {
    "<=": lambda values, low, high: values <= high,
    ">=": lambda values, low, high: values >= low,
    "<": lambda values, low, high: values < low,
    ">": lambda values, low, high: values > high,
    "==": lambda values, low, high: (values >= low) & (values <= high),
    "!=": lambda values, low, high: (values < low) | (values > high),
}
_OTHER_SIGNS = {"≤": "<=", "≥": ">=", "=<": "<=", "=>": ">=", "=": "==", "≠": "!="}
_FORM = re.compile(
    r"(<=|>=|==|!=|=<|=>|[<>=≤≥≠])\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)\s*([^\d\s.,].*)?"
)
LONGEST = 80


@dataclass(frozen=True)
class Threshold:
    comparison: str
    value: float
    unit: str | None = None

    @classmethod
    def parse(cls, given: Any) -> "Threshold":
        if isinstance(given, cls):
            return given
        text = str(given).strip().replace("−", "-")
        found = _FORM.fullmatch(text) if len(text) <= LONGEST else None
        if not found or not 1e-99 < abs(float(found[2]) or 1) < 1e99:
            raise InputError(
                f"{text[:LONGEST]!r} is not a threshold. Write a comparison, a number with a decimal point "
                "and, if it has one, a unit: '<= 0 degC', '>= 17.5 m/s' or '> 0'."
            )
        return cls(_OTHER_SIGNS.get(found[1], found[1]), float(found[2]), found[3])

    def __str__(self) -> str:
        return f"{self.comparison} {self.value:.12g} {self.unit or ''}".strip()

    def to(self, unit: str | None) -> "Threshold":
        """The same threshold for values in `unit`. One without a unit is taken to be in it already."""
        if self.unit is None:
            return Threshold(self.comparison, self.value, unit or None)
        if not unit:
            raise InputError(
                f"The threshold '{self}' has a unit, but the unit of its column is not known. "
                "State the column's unit, or write the threshold as a bare number in that unit."
            )
        return Threshold(self.comparison, float(convert(self.value, self.unit, unit)), unit)

    def holds(self, values: Any, unit: str | None = None) -> np.ndarray:
        """Where the comparison is true; false where a value is missing.

        Values within float32 rounding of the limit count as equal to it, so that 32 °F stored in kelvin
        is at freezing and 17.5 stored as float32 is at 17.5.
        """
        limit = self.to(unit).value
        low, high = (np.float64(limit + side * abs(limit) * 2.0**-23) for side in (-1, 1))
        values = np.asarray(values, dtype=None if getattr(values, "dtype", None) == np.float32 else float)
        return _COMPARISONS[self.comparison](values, low, high)


def _as_text(given: Threshold | list[Threshold]) -> Any:
    return [str(each) for each in given] if isinstance(given, list) else str(given)


ThresholdSetting = Annotated[
    Threshold, PlainValidator(Threshold.parse, json_schema_input_type=str), PlainSerializer(str)
]
Thresholds = Several[ThresholdSetting]
# Column name to the comparisons that must all hold, as in {road = [">= -5 degC", "<= 5 degC"]}.
Conditions = dict[str, Annotated[ThresholdSetting | list[ThresholdSetting], PlainSerializer(_as_text)]]
