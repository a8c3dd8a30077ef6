"""The last step of every reader: stored numbers into the catalogue's unit, sign and missing values."""

from dataclasses import dataclass

import numpy as np

from .catalogue import Field
from .record import Values
from .units import is_energy, scale_and_shift

GRID_RELATIVE = "_grid_relative"
"""Ends the name of a wind component that is along the grid's axes, until its partner is found."""


@dataclass(frozen=True, slots=True)
class Conversion:
    scale: float = 1.0
    shift: float = 0.0
    missing_below: float | None = None
    per_second: bool = False
    never_negative: bool = False

    @classmethod
    def of(cls, field: Field, units: str, factor: float = 1.0) -> "Conversion":
        """From values in `units`, which are first multiplied by `factor`."""
        per_second = is_energy(units) and field.units == "W/m^2"
        scale, shift = (1.0, 0.0) if per_second else scale_and_shift(units, field.units)
        amount = field.statistic == "sum" and field.range is not None and field.range[0] == 0
        return cls(scale * factor, shift, field.definition.missing_below, per_second, amount)

    def apply(self, values: Values, window_seconds: float | None = None) -> Values:
        """Convert in place."""
        # Models fill the maxima and sums of an empty window, at hour 0, with zeros that mean nothing.
        if window_seconds == 0 and (self.per_second or not np.any(np.abs(values) > 0)):
            values.fill(np.nan)
            return values
        scale = self.scale / window_seconds if self.per_second and window_seconds else self.scale
        if scale != 1:
            values *= np.float32(scale)
        if self.shift:
            values += np.float32(self.shift)
        if self.missing_below is not None:
            values[values < self.missing_below] = np.nan
        if self.never_negative:
            # Packing leaves dry points a hair to either side of zero.
            values[(values < 1e-9) & (values > -0.01)] = 0
            values[values < 0] = np.nan
        return values
