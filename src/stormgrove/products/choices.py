"""What the user chose for the products, and what follows from it for one forecast."""

import json
from dataclasses import dataclass
from datetime import UTC, timedelta, tzinfo
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..explanation.words import unit_sign
from ..verification.groups import round_width

if TYPE_CHECKING:
    import xarray as xr

    from .reasons import ReasonCollector

LIKELY = 0.5
"""An amount that only sometimes occurs, such as a gust, counts where its `occurrence` reaches this."""
PROBABILITY_LEVELS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True, eq=False)
class Choices:
    variable: str = "forecast"
    """The output that maps, contours, tables and the viewer show."""
    levels: tuple[float, ...] = ()
    """Ascending, for contours and colours."""
    above: float | None = None
    """The value from which a place's onset and duration count."""
    zone: tzinfo = UTC
    series: bool = False
    """Whether tables have a row for each place and time."""
    sites: pd.DataFrame | None = None
    districts: dict[str, Any] | None = None
    observed: pd.DataFrame | None = None
    """Points to overlay: the forecast's `time`, `latitude`, `longitude`, `event` (or NaN) and `text`."""
    reasons: "ReasonCollector | None" = None


def is_probability(kind: str, variable: str) -> bool:
    return kind == "event" or variable == "occurrence" or variable.startswith("p_")


@dataclass(frozen=True, eq=False)
class Shown:
    """One output of a forecast, as times by rows by columns."""

    values: np.ndarray
    label: str
    unit: str
    probability: bool
    levels: tuple[float, ...]
    conditional: bool

    @classmethod
    def of(cls, forecast: "xr.Dataset", choices: Choices) -> "Shown":
        variable = forecast[choices.variable]
        probability = is_probability(forecast.attrs["kind"], choices.variable)
        values, label = variable.values, variable.attrs["long_name"]
        if conditional := "occurrence" in forecast and not probability:
            values = np.where(forecast["occurrence"].values >= LIKELY, values, np.float32("nan"))
            label = label.replace(", if one occurs", "") + ", where one is likely"
        levels = choices.levels or (PROBABILITY_LEVELS if probability else _round_levels(values))
        if label.startswith("probability"):
            label = "P" + label[1:]
        return cls(values, label, unit_sign(variable.attrs.get("units")), probability, levels, conditional)


def value_range(values: np.ndarray) -> tuple[float, float]:
    low, high = float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))
    return (low, high) if low < high else (low, low + 1) if low == high else (0.0, 1.0)


def _round_levels(values: np.ndarray) -> tuple[float, ...]:
    low, high = value_range(values)
    step = round_width(high - low, 12)
    return tuple(float(f"{count * step:.10g}") for count in range(int(low // step), int(high // step) + 1))


def window_of(attributes: dict[Any, Any]) -> tuple[timedelta, timedelta] | None:
    """The period that each forecast stands for, from its time."""
    hours = json.loads(attributes.get("window_hours", "null"))
    return (timedelta(hours=hours[0]), timedelta(hours=hours[1])) if hours else None


def leads_of(forecast: "xr.Dataset") -> np.ndarray:
    """Hours from each time's run."""
    return (forecast["time"].values - forecast["run"].values) / np.timedelta64(1, "h")


def clock(time: Any, zone: tzinfo) -> str:
    return f"{pd.Timestamp(time, tz=UTC).tz_convert(zone):%a %d %b %Y %H:%M %Z}"


def valid_text(forecast: "xr.Dataset", first: int, last: int, zone: tzinfo) -> str:
    """The moment or period that some of the times stand for."""
    before, after = window_of(forecast.attrs) or (timedelta(0), timedelta(0))
    start, end = (pd.Timestamp(each) for each in forecast["time"].values[[first, last]])
    return " to ".join(clock(time, zone) for time in dict.fromkeys((start + before, end + after)))
