"""WRF's model levels at one time, and fields interpolated from them."""

import weakref
from collections.abc import Callable, Container
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from .. import weather
from ..grids import Grid
from ..weather.constants import GRAVITY
from .levels import HYBRID, parse_level, split_level
from .record import MissingFieldError, Record, Values

_BASE_POTENTIAL_TEMPERATURE = 300
_HEIGHT = ("PH", "PHB")
_PRESSURE = ("P", "PB")
FAMILIES = {
    "pressure": ("Pa", _PRESSURE),
    "height": ("m", _HEIGHT),
    "temperature": ("K", ("T", *_PRESSURE)),
    "potential_temperature": ("K", ("T",)),
    "mixing_ratio": ("kg/kg", ("QVAPOR",)),
    "u_wind": ("m/s", ("U", "V")),
    "v_wind": ("m/s", ("U", "V")),
    "vertical_velocity": ("m/s", ("W",)),
}
"""What can be had on any level: its unit, and the variables that it needs."""


class Columns:
    """Read-only float32 arrays of (level, row, column), lowest level first, on the mass points."""

    def __init__(
        self, path: Path, grid: Grid, levels: int, variables: Container[str], stored: Callable[[str], Values]
    ) -> None:
        self.path, self.grid, self.levels = path, grid, levels
        self._variables, self._stored = variables, stored

    @property
    def pressure(self) -> Values:
        """In Pa."""
        return self._family("pressure")

    @property
    def height(self) -> Values:
        """In m above ground."""
        return self._family("above_ground")

    @property
    def interfaces(self) -> Values:
        """The heights above ground of the layers' bounds: one more than there are levels."""
        heights = self._stored_heights()
        return heights - heights[0]

    @property
    def temperature(self) -> Values:
        return self._family("temperature")

    @property
    def potential_temperature(self) -> Values:
        return self._family("potential_temperature")

    @property
    def mixing_ratio(self) -> Values:
        """Of water vapour, in kg/kg."""
        return self._family("mixing_ratio")

    @property
    def u(self) -> Values:
        """Toward true east, in m/s."""
        return self._family("u_wind")

    @property
    def v(self) -> Values:
        """Toward true north, in m/s."""
        return self._family("v_wind")

    def underground(self, pressure: float) -> np.ndarray:
        """Where a pressure, in Pa, lies below the lowest model level."""
        return self.pressure[0] < pressure

    def earth_winds(self, u: Values, v: Values) -> Values:
        """Both components, stacked, from winds along the grid's axes."""
        if "COSALPHA" in self._variables and "SINALPHA" in self._variables:
            cosine, sine = self._stored("COSALPHA"), self._stored("SINALPHA")
            if cosine.any():
                return np.stack([u * cosine - v * sine, v * cosine + u * sine])
        return np.stack(self.grid.earth_winds(u, v))

    def record(self, name: str, like: Record) -> Record | None:
        """A field such as `temperature_700hPa`, `u_wind_80m` or `pressure_level1`, if it can be had."""
        family, level = split_level(name) or ("", "")
        kind, value, other = parse_level(level) or (0, None, None)
        if family not in FAMILIES or value is None or other is not None:
            return None
        units, needs = FAMILIES[family]
        # Below 20 m a field is the model's own diagnosis or nothing: the levels are too coarse there.
        if kind == 100 or (kind == 103 and value >= 20):
            needs, load = (
                (*needs, *(_PRESSURE if kind == 100 else _HEIGHT)),
                partial(self._on, family, kind, value),
            )
        elif kind == HYBRID and 1 <= value <= self.levels:
            load = partial(self._on_level, family, int(value) - 1)
        else:
            return None
        if not all(each in self._variables for each in needs):
            return None
        times = like.run_time, like.valid_time, None
        return Record(name, units, level, *times, None, like.member, like.grid, like.path, load, columns=self)

    def _on_level(self, family: str, level: int) -> Values:
        return self._family(family)[level].copy()

    def _on(self, family: str, kind: int, value: float) -> Values:
        coordinate = self.pressure if kind == 100 else self.height
        values = weather.interpolate_columns(self._family(family), coordinate, value, log=kind == 100)
        if family not in ("u_wind", "v_wind"):
            return values
        below = self.underground(value) if kind == 100 else coordinate[0] > value
        return np.where(below, self._family(family)[0], values)

    def _variable(self, name: str) -> Values:
        if name not in self._variables:
            raise MissingFieldError(f"{self.path} lacks the variable {name}. Add it to WRF's output.")
        return self._stored(name)

    def _stored_heights(self) -> Values:
        return (self._variable("PH") + self._variable("PHB")) / np.float32(GRAVITY)

    def _family(self, family: str) -> Values:
        if family in ("u_wind", "v_wind"):
            return _remembered(weakref.ref(self), "winds")[int(family == "v_wind")]
        return _remembered(weakref.ref(self), family)

    def _compute(self, family: str) -> Values:
        match family:
            case "pressure":
                return self._variable("P") + self._variable("PB")
            case "height":
                return _between(self._stored_heights())
            case "above_ground":
                return _between(self.interfaces)
            case "potential_temperature":
                return self._variable("T") + np.float32(_BASE_POTENTIAL_TEMPERATURE)
            case "temperature":
                return weather.temperature_from_potential_temperature(
                    self.potential_temperature, self.pressure
                )
            case "winds":
                return self.earth_winds(self._variable("U"), self._variable("V"))
            case "vertical_velocity":
                return _between(self._variable("W"))
            case _:
                return self._variable("QVAPOR")


def _between(interfaces: Values) -> Values:
    return (interfaces[:-1] + interfaces[1:]) / 2


@lru_cache(maxsize=12)
def _remembered(columns: Callable[[], Columns], family: str) -> Values:
    """Enough for two times. The reference is weak so that files close when their records are dropped."""
    values = columns()._compute(family)
    values.flags.writeable = False
    return values
