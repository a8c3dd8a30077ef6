"""Telling a column in another unit from one in unusual weather.

A large change of unit shows in the size of the values. °F for °C, or knots for m/s, can pass for a warm or a
windy day, so there the size only raises a suspicion, and something else must bear it out.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError
from ..tasks import some_of
from .roles import key_columns
from .sample_table import Feature
from .training_record import TrainingRecord, at_levels

_SOME_ROWS, _MANY_ROWS, _ROWS_OF_A_CLIMATE, _DAYS_OF_A_CLIMATE = 12, 25, 200, 20
_SAMPLED_ROWS = 3_000
_BULK = (0.05, 0.25, 0.5, 0.75, 0.95)
_QUANTITIES = {
    "": r"hrs|hours|days|count|dir|height|time",  # as in hours of frost, or wind direction
    "temperature": r"temp|tmp|dew|dwp|°[cf]|deg_?[cf]|chill"
    r"|\b(t|td|tt|t ?m(ax|in|ean)|tair|tsfc|d 2 m|skt)\b",
    "wind": r"wind|gust|speed|spd|m/s|\b(v ?max|v ?mean|ws|ff|fx|si|sknt)\b",
}
_PLACE_OR_DATE = (
    r"\b(elev(ation)?|alt(itude)?|terrain|orog(raphy)?|hsurf|date|day of|doy|(station|site) height)\b"
)


class Slip(NamedTuple):
    """A value x in the unit of training arrives as scale × x + offset."""

    words: str
    scale: float
    offset: float = 0
    quantity: str | None = None

    def undone(self, values: np.ndarray) -> np.ndarray:
        return (values - self.offset) / self.scale


_FAHRENHEIT = Slip("°F in place of °C", 1.8, 32, "temperature")
_CELSIUS = Slip("°C in place of °F", 1 / 1.8, -32 / 1.8, "temperature")
_SPEEDS = [
    Slip(f"{given} in place of {learnt}", scale, 0, "wind")
    for unit, ratio in (("knots", 1.944), ("mph", 2.237), ("km/h", 3.6))
    for given, learnt, scale in ((unit, "m/s", ratio), ("m/s", unit, 1 / ratio))
]
_FACTORS = [
    Slip(f"a unit that makes it {scale:.4g} times as large", scale)
    for ratio in (10, 25.4, 33.86, 100, 1000)  # with inches, and inches of mercury
    for scale in (ratio, 1 / ratio)
]


def _quantity(feature: Feature) -> str:
    words = re.sub(r"(\d+)|_", r" \1 ", f"{feature.name} {feature.unit or ''}".lower())
    quantity = next((quantity for quantity, names in _QUANTITIES.items() if re.search(names, words)), "")
    return quantity or ("place or date" if re.search(_PLACE_OR_DATE, words) else "")


def _by_size(values: np.ndarray, quantiles: np.ndarray, quantity: str) -> str | None:
    """The unit that values of this size must be in, whatever the weather."""
    low, seldom, high = at_levels(quantiles, 0, 0.01, 1)
    middle, span, positive = float(np.median(values)), high - low, values[values > 0]
    if quantity == "place or date":
        # Another site may lie at any height, so only metres and kilometres can be told apart.
        apart = 0 < 100 * high < middle or (len(np.unique(values)) > 2 and 0 < 300 * values.max() < low)
        return "a unit a thousand times as large or small" if apart else None
    if low >= 0 and len(positive):
        if 0.5 < high < 1.05 and np.median(positive) > 10 * high and positive.max() < 105:
            return "percent in place of fractions"
        # Cloud is often under 1 %, but then seldom just under.
        nearly_whole = len(positive) >= _MANY_ROWS and positive.max() > 0.9 and (positive % 1).any()
        if 90 < high < 105 and positive.max() < 1.05 and (nearly_whole or (seldom > 5 and low > 1)):
            return "fractions in place of percent"
    if not span or low - span <= middle <= high + span:
        return None
    # Rain or hours that start from zero may really reach 273.
    if low > -100 and high < 100 and low != 0 and values.min() > 170 and middle < 340:
        return "kelvin in place of °C" if low - span / 2 <= middle - 273.15 <= high + span else None
    if low > 170 and high < 350 and -100 < middle < 140:
        return "°C or °F in place of kelvin"
    # A quantity that can be nil may be any size in a few rows, unlike a pressure.
    if low > span:
        fitting = (each for each in _FACTORS if low - span / 2 <= middle / each.scale <= high + span / 2)
        return next((each.words for each in fitting), None)
    return "a much smaller unit" if len(values) >= _MANY_ROWS and abs(middle) > 10 * max(-low, high) else None


class _NewRows:
    def __init__(self, frame: pd.DataFrame, matrix: np.ndarray, record: TrainingRecord, places: list[int]):
        # At random, since every nth row could be all of one site or one hour.
        rows = some_of(np.arange(len(matrix)), _SAMPLED_ROWS)
        self.frame, self.matrix, self.record = frame, matrix[rows].astype(float), record
        known = {place: self.matrix[~np.isnan(self.matrix[:, place]), place] for place in places}
        self.values = {place: values for place, values in known.items() if len(values)}
        self.quantity = {place: _quantity(record.features[place]) for place in self.values}
        self.days = np.unique(np.asarray(self._keys("time").get("time", []), "datetime64[D]"))
        months = self.days.astype("datetime64[M]").astype(int) % 12
        # None where the rows or the training table have no dates.
        self.in_season = (
            bool(np.isin(months + 1, record.months).mean() > 0.8) if len(months) and record.months else None
        )
        self.usual = record.quantiles
        """Training's quantiles, in the rows' season if they have one."""
        if record.habits and 0 < len(set(months)) <= 3:
            seasonal = record.habits.monthly[months].mean(axis=0)
            self.usual = np.where(np.isnan(seasonal), record.quantiles, seasonal)
        self.bulk = {
            place: np.sort(values)[np.round(np.multiply(_BULK, len(values) - 1)).astype(int)]
            for place, values in self.values.items()
            if np.ptp(at_levels(self.usual[place], 0.05, 0.95)) > 0
        }

    def _keys(self, *keys: str) -> pd.DataFrame:
        with suppress(InputError):
            return key_columns(self.frame, self.record.keys, keys).dropna()
        return pd.DataFrame()

    @cached_property
    def are_varied(self) -> bool:
        """Whether they are too many for one spell of weather, or one place's climate, to set them apart."""
        if len(self.days):
            enough = len(self.days) >= _DAYS_OF_A_CLIMATE and len(self.frame) >= _MANY_ROWS
        else:
            enough = len(self.frame) >= _ROWS_OF_A_CLIMATE
        places = self._keys("site") if "site" in self.record.keys else self._keys("latitude", "longitude")
        return enough and self.in_season is not False and len(places.drop_duplicates()) not in (1, 2)

    def misfit(self, place: int, slip: Slip | None = None) -> float:
        """The widest gap between a column's quantiles and training's, over the spread of training's."""
        bulk, learnt = self.bulk[place], at_levels(self.usual[place], *_BULK)
        return float(np.abs((slip.undone(bulk) if slip else bulk) - learnt).max() / np.ptp(learnt))

    def is_unusual(self, place: int) -> bool:
        lower, upper = at_levels(self.usual[place], 0.25, 0.75)
        return not lower <= self.bulk[place][2] <= upper

    def is_suspect(self, place: int, slip: Slip) -> bool:
        """Whether an unusual column would be less so without the slip."""
        low, upper, high = at_levels(self.usual[place], 0.001, 0.75, 0.999)
        return (
            (slip != _CELSIUS or upper > 20)
            and low <= slip.undone(self.bulk[place][2]) <= high
            and self.misfit(place, slip) < self.misfit(place)
        )

    def departures(self, place: int, slip: Slip, suspects: list[int]) -> tuple[float, float] | None:
        """How far a column lies from what the unsuspected ones imply, as it stands and without the slip.

        Both are in standard errors. None if those columns explain less than half of its variance.
        """
        if not (habits := self.record.habits):
            return None
        spread = np.sqrt(np.diag(habits.covariance))
        present = [each for each, values in self.values.items() if len(values) > len(self.matrix) / 2]
        others = [each for each in present if each not in suspects and spread[each]]
        if not (others and spread[place]):
            return None
        both = [*others, place]
        correlation = habits.covariance[np.ix_(both, both)] / np.outer(spread[both], spread[both])
        # The ridge keeps near copies, such as a sum beside its parts, from cancelling each other.
        weights = np.linalg.lstsq(correlation[:-1, :-1] + 0.02 * np.eye(len(others)), correlation[-1, :-1])[0]
        if not (unexplained := 1 - weights @ correlation[-1, :-1]) < 0.5:
            return None
        scores = np.nan_to_num((self.matrix[:, others] - habits.means[others]) / spread[others])
        implied = habits.means[place] + spread[place] * (scores @ weights)
        given, error = self.matrix[:, place], spread[place] * np.sqrt(max(unexplained, 0.02))
        return np.nanmedian(abs(given - implied)) / error, np.nanmedian(
            abs(slip.undone(given) - implied)
        ) / error

    def repeats_climate(self, place: int, slip: Slip, suspects: list[int]) -> bool:
        """Whether varied rows are spread as training's were, but for the slip."""
        given, undone = self.misfit(place), self.misfit(place, slip)
        if given < max(0.4, 3 * undone) or not self.are_varied:
            return False
        if np.median([self.misfit(each) for each in self.bulk if each not in suspects] or [0]) > 0.3:
            return False
        if self.quantity[place] != slip.quantity:
            # Amounts that are often nil, such as rain or hours of frost, may be any size in another season.
            often_nil = not np.ptp(at_levels(self.usual[place], 0.05, 0.25))
            return given > max(0.9, 15 * undone) and undone < 0.15 and not often_nil
        # Scattered days may have been chosen for their storms or calms, so they must match more closely.
        unbroken = len(self.days) > 1 and (np.diff(self.days).astype(int) == 1).mean() > 0.9
        return given > (3 if unbroken else 12) * undone and all(
            self.misfit(each) > 2 * self.misfit(each, slip)
            for each in suspects
            if self.quantity[each] == slip.quantity
        )

    def is_beyond_season(self, place: int, slip: Slip) -> bool:
        low, high = at_levels(self.usual[place], 0, 1)
        middle, margin = self.bulk[place][2], (high - low) / 2
        if slip.quantity == "wind":
            return middle > max(self.record.quantiles[place, -1], 30)
        far = middle > max(high + margin, 20) if slip == _FAHRENHEIT else low > 25 and middle < low - margin
        return far and bool(self.in_season)

    def is_too_hot(self, place: int) -> bool:
        """Whether a temperature is none in °C. Only a winter that never passed 25 is surely not in °F too."""
        high = self.record.quantiles[place, -1]
        limit = max(45, high + 8) if self.in_season and high < 50 else 60 if high < 25 else np.inf
        return self.quantity[place] == "temperature" and limit < np.median(self.values[place]) < 140

    def has_slipped(self, place: int, slip: Slip, suspects: list[int]) -> bool:
        if self.quantity[place] != slip.quantity:
            return self.quantity[place] != "place or date" and self.repeats_climate(place, slip, suspects)
        alike = [each for each in suspects if self.quantity[each] == slip.quantity]
        # One wild value is not a column in another unit.
        several = len(self.values[place]) >= _SOME_ROWS or (len(alike) > 1 and slip.quantity == "temperature")
        if departures := self.departures(place, slip, alike):
            given, undone = departures
            if given < 2 * undone:
                return False
            if several and self.in_season is not False and given > 4 and undone < 1.5:
                return True
        return self.repeats_climate(place, slip, suspects) or (several and self.is_beyond_season(place, slip))


def other_units(
    frame: pd.DataFrame, matrix: np.ndarray, record: TrainingRecord, places: list[int]
) -> Iterator[tuple[int, str]]:
    """Those of the `places` of `matrix` whose values are plainly in another unit, each with that unit."""
    rows = _NewRows(frame, matrix, record, places)
    unusual = [*filter(rows.is_unusual, rows.bulk)]
    suspects = {
        slip: [place for place in unusual if rows.is_suspect(place, slip)]
        for slip in (_FAHRENHEIT, _CELSIUS, *_SPEEDS, *_FACTORS)
    }
    for place, values in rows.values.items():
        slips = (
            slip for slip, own in suspects.items() if place in own and rows.has_slipped(place, slip, own)
        )
        if unit := _by_size(values, record.quantiles[place], rows.quantity[place]):
            yield place, unit
        elif rows.is_too_hot(place):
            yield place, _FAHRENHEIT.words
        elif slip := min(slips, key=lambda slip: rows.misfit(place, slip), default=None):
            yield place, slip.words
