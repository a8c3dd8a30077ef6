"""The windows that ECMWF's NetCDF files leave unsaid.

ERA5 sums each hour alone, ERA5-Land sums from midnight and forecasts from their start, all under one name.
They are told apart by a file's marks and by how its values change. Where neither settles it, the window
stays unknown.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from ...grids import Grid
from ..record import Values
from ..times import HOUR
from ..units import is_energy
from .coordinates import short_name, text_of
from .storage import Slices

_RAIN_IN_MM = {"m": 1000, "mm": 1, "kg m**-2": 1}
# For sums that cannot be negative: the least gain of a running total between two times, allowing for packing.
_RAIN = dict.fromkeys(("tp", "cp", "lsp", "total_precipitation"), -0.05)
_RADIATION = dict.fromkeys(("ssrd", "tisr"), -2e4) | {"strd": 2e5}
_MOST_PAIRS = 48


@dataclass(frozen=True)
class UnsaidWindows:
    """`ends` and `runs` label all the slices of a variable. Without a run time, the two are equal."""

    dataset: xr.Dataset
    slices: Slices
    grid: Grid
    ends: np.ndarray
    runs: np.ndarray
    members: int

    def starts(self, *, summed: bool) -> np.ndarray | None:
        if self._are_monthly_means():
            return None
        if (self.ends > self.runs).any():
            return self._in_forecasts(summed)
        if not self._is_era5:
            is_hourly = self._step_is_an_hour and (not summed or self._trend(None) == "own")
            return self.ends - HOUR if is_hourly else None
        if self.members > 1 or '"enda"' in self._history:
            return self.ends - 3 * HOUR if self.members <= 10 else None
        on_ensemble_grid = abs(self.grid.spacing_km - 55.6) < 0.1 and not (_hours(self.ends) % 3).any()
        if on_ensemble_grid and not (self._title or '"oper"' in self._history):
            return None  # The ensemble's mean has no number.
        return self._in_analyses() if summed else self.ends - HOUR

    def _in_forecasts(self, summed: bool) -> np.ndarray | None:
        leads = self.ends - self.runs
        # ERA5 itself is made of forecasts from 06 and 18 UTC.
        like_era5 = np.isin(_hours(self.runs), (6, 18)).all() and not (leads > 12 * HOUR).any()
        if like_era5 and self._title:
            return self.ends - (3 if self.members > 1 else 1) * HOUR
        if not (leads > HOUR).any():
            return self.runs
        if not summed:
            # Extremes cover the time since the model's last output, which may not be in the file.
            return np.maximum(self.ends - HOUR, self.runs) if self._step_is_an_hour else None
        trend = self._trend(self.runs) if like_era5 else "running"
        if trend == "own" and self._step_is_an_hour:
            return self.ends - HOUR
        return self.runs if trend == "running" else None

    def _in_analyses(self) -> np.ndarray | None:
        midnights = (self.ends - HOUR).astype("datetime64[D]").astype("datetime64[s]")
        if "land" in self._title:
            return midnights
        if "valid_time_stop" in self.dataset.attrs:
            return self.ends - HOUR  # The analysis-ready store, whose first decades are empty.
        trend = self._trend(midnights)
        if abs(self.grid.spacing_km - 11.12) > 0.05:
            return None if trend == "running" else self.ends - HOUR
        # This is ERA5-Land's grid, but ERA5 can be ordered on it too. Only ERA5 has values at sea.
        missing = np.isnan(self.slices.read((0,) * len(self.slices.outer)))
        if trend == "running" or (not trend and missing.any() and not missing.all()):
            return midnights
        return self.ends - HOUR if trend or self._title else None

    @cached_property
    def _history(self) -> str:
        return str(self.dataset.attrs.get("history", ""))

    @cached_property
    def _title(self) -> str:
        """Which of ERA5 and ERA5-Land the file says it holds, if either."""
        said = " ".join(str(text) for key, text in self.dataset.attrs.items() if key != "history")
        return max(re.findall(r"era5(?:.?land)?", said.lower()), key=len, default="")

    @property
    def _is_era5(self) -> bool:
        """Whether it is named, or has marks of the Climate Data Store that summing over time would lose."""
        packed = self.slices.variable.encoding.get("dtype") == np.int16
        return bool(
            self._title
            or "valid_time_stop" in self.dataset.attrs
            or "expver" in self.dataset.variables
            or (packed and "adaptor.mars.internal" in self._history)
        )

    @property
    def _step_is_an_hour(self) -> bool:
        gaps = np.diff(self.ends, axis=self._axis)
        return gaps.size > 0 and bool((gaps == HOUR).all())

    @property
    def _axis(self) -> int:
        return self.slices.outer.index(self.slices.time) if self.slices.time else 0

    def _are_monthly_means(self) -> bool:
        if kind := text_of(self.slices.variable, "GRIB_stepType"):
            return kind.startswith("avg")
        return not self._title and bool((self.ends == self.ends.astype("datetime64[M]")).all())

    def _trend(self, origins: np.ndarray | None) -> str | None:
        """Whether the file's sums are "running" totals since `origins`, or fall and so are each their "own".

        Totals of unknown origins fall too, where one forecast follows another, but never twice in a row.
        """
        follows = np.diff(self.ends, axis=self._axis) > np.timedelta64(0, "s")
        if origins is not None:
            follows &= np.diff(origins, axis=self._axis) == np.timedelta64(0, "s")
        trend = None
        for name, variable in self.dataset.variables.items():
            name, units = short_name(name, variable), text_of(variable, "units")
            is_rain = name in _RAIN and units in _RAIN_IN_MM
            if variable.dims != self.slices.variable.dims or not (
                is_rain or (name in _RADIATION and is_energy(units))
            ):
                continue
            least = _RAIN[name] / _RAIN_IN_MM[units] if is_rain else _RADIATION[name]
            hours, points, pairs, fallen = set(), 0, 0, 0
            for time, before, after in self._pairs(variable, follows):
                fallen = fallen + 1 if (after - before < least).any() else 0
                if fallen == 1 + (origins is None):
                    return "own"
                if count := np.count_nonzero(before > 2 * abs(least)):
                    hours.add(int(_hours(time)))
                    points, pairs = points + int(count), pairs + 1
                if pairs == _MOST_PAIRS:
                    break
            # Sunshine grows all morning, and rain at a few points may do so by chance.
            if len(hours) >= (2 if least > 0 else 10) or (is_rain and points >= 500):
                trend = "running"
        return trend

    def _pairs(
        self, variable: xr.Variable, follows: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Values, Values]]:
        """Each time that another `follows`, with the values at both."""
        slices = Slices(self.slices.path, variable, self.slices.across, self.slices.time)
        for *others, step in np.argwhere(np.moveaxis(follows, self._axis, -1)):
            here, following = ((*others[: self._axis], at, *others[self._axis :]) for at in (step, step + 1))
            yield self.ends[here], slices.read(here), slices.read(following)


def _hours(times: np.ndarray) -> np.ndarray:
    return (times - times.astype("datetime64[D]")) // HOUR
