"""Readings at sites, matched to the rows' times and checked."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from ..errors import InputError
from ..recipe.sampling import Sampling
from ..recipe.sampling_features import FeatureSteps
from ..recipe.sampling_labels import SiteLabel
from ..recipe.units import convert
from .expressions import indicator
from .places import Sites

_HOUR = np.timedelta64(1, "h")


@dataclass(frozen=True)
class _Series:
    """Readings in order of time. Each sensor of each site has a number."""

    time: np.ndarray
    value: np.ndarray
    sensor: np.ndarray
    site_of_sensor: np.ndarray

    @classmethod
    def of(cls, rows: pd.DataFrame, sites: Sites) -> "_Series":
        site = pd.Index(sites.names).get_indexer(rows["site"])
        order = np.flatnonzero((site >= 0) & rows["value"].notna().to_numpy())
        time = rows["time"].to_numpy("datetime64[s]")
        order = order[np.argsort(time[order], kind="stable")]
        names, count = pd.factorize(rows["sensor"], use_na_sentinel=False)
        pairs, sensor = np.unique((site * max(len(count), 1) + names)[order], return_inverse=True)
        return cls(time[order], rows["value"].to_numpy(float)[order], sensor, pairs // max(len(count), 1))

    def matched(self, times: np.ndarray, window: tuple[timedelta, timedelta], pick: str) -> np.ndarray:
        """Times by sensors."""
        result = np.full((len(times), len(self.site_of_sensor)), np.nan)
        firsts = np.searchsorted(self.time, times + np.timedelta64(window[0]), side="left")
        ends = np.searchsorted(self.time, times + np.timedelta64(window[1]), side="right")
        for row, time, near in zip(result, times, map(slice, firsts, ends), strict=True):
            sensor, value = self.sensor[near], self.value[near]
            if pick in ("max", "min", "mean"):
                row[:] = _joined(value, sensor, len(row), pick)
                continue
            away = np.abs(self.time[near] - time) if pick == "nearest" else time - self.time[near]
            order = np.argsort(away, kind="stable")
            taken, best = np.unique(sensor[order], return_index=True)
            row[taken] = value[order[best]]
        return result

    def by_site(self, values: np.ndarray, count: int, how: str) -> np.ndarray:
        """Times by sites, from times by sensors."""
        cell = np.arange(len(values))[:, None] * count + self.site_of_sensor
        return _joined(values.ravel(), cell.ravel(), len(values) * count, how).reshape(len(values), count)


def _joined(values: np.ndarray, group: np.ndarray, count: int, how: str) -> np.ndarray:
    """The "max", "min", "mean" or "count" of each group's values that are not missing."""
    present = ~np.isnan(values)
    values, group = values[present], group[present]
    if how in ("mean", "count"):
        sizes = np.bincount(group, minlength=count)
        return sizes if how == "count" else np.bincount(group, values, count) / np.where(sizes, sizes, np.nan)
    result = np.full(count, np.nan)
    (np.fmax if how == "max" else np.fmin).at(result, group, values)
    return result


def _kept(
    frame: pd.DataFrame, kind: str, label: SiteLabel, unit: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The readings of a kind that meet the label's `keep`, and those that do not."""
    rows = frame[frame["kind"] == kind]
    keep = np.ones(len(rows), dtype=bool)
    for threshold in label.keep:
        keep &= threshold.to(label.unit or unit).holds(rows["value"], unit)
    return rows[keep], rows[~keep & rows["value"].notna()]


def _in_unit(values: np.ndarray, unit: str | None, wanted: str | None, name: str) -> np.ndarray:
    if wanted and not unit:
        raise InputError(
            f"The unit of {name!r} is not known. Give `units` in the options of its observations."
        )
    # Rounded, so that 32 °F, stored in kelvin, comes out as exactly 0 °C.
    return convert(values, unit, wanted).round(9) if unit and wanted else values


def site_label(
    frame: pd.DataFrame,
    sampling: Sampling,
    name: str,
    unit: str | None,
    times: Sequence[datetime],
    sites: Sites,
) -> tuple[dict[str, np.ndarray], Counter[str]]:
    """The label's columns as times by sites, and a count of the values dropped, by reason."""
    label, kind, wanted = sampling.labels[name], sampling.kind_of(name), np.array(times, "datetime64[s]")
    assert isinstance(label, SiteLabel)
    rows, _ = _kept(frame, kind, label, unit)
    if label.occurrence:
        return {name: _occurrence(frame, rows, label, wanted, sites)}, Counter()
    series, checked = _Series.of(rows, sites), wanted
    if label.most_hourly_change or label.most_daily_range or label.least_daily_range:
        first, last = wanted[[0, -1]].astype("datetime64[D]")
        checked = np.union1d(wanted, np.arange(first - _HOUR, last + 24 * _HOUR, _HOUR))
    values, rows_wanted = series.matched(checked, label.match, label.pick), np.searchsorted(checked, wanted)
    dropped = Counter[str]()
    for reason, faulty in _faults(values, checked, label, unit or ""):
        dropped[f"{name}: {reason}"] += int((faulty & ~np.isnan(values))[rows_wanted].sum())
        values[faulty] = np.nan
    values = _in_unit(values[rows_wanted], unit, label.unit, name)
    columns = {name: series.by_site(values, len(sites), label.sensors)}
    if label.disagree:
        low, high = (series.by_site(values, len(sites), how) for how in ("min", "max"))
        sides = [label.disagree.holds(each, label.unit or unit) for each in (low, high)]
        columns[f"{name}_disagree"] = np.where(np.isnan(low), np.nan, sides[0] != sides[1])
        sensors = series.by_site(values, len(sites), "count")
        columns[f"{name}_spread"] = np.where(sensors > 1, high - low, np.nan)
    return columns, +dropped


def _faults(
    values: np.ndarray, times: np.ndarray, label: SiteLabel, unit: str
) -> Iterator[tuple[str, np.ndarray]]:
    """Each rule's reason and mask. The caller blanks `values` between rules, so a spike costs no day."""
    if label.most_hourly_change:
        before = np.minimum(np.searchsorted(times, times - _HOUR), len(times) - 1)
        change = np.where((times[before] == times - _HOUR)[:, None], np.abs(values - values[before]), 0)
        limit = label.most_hourly_change
        yield f"changed by more than {limit} in an hour", change.round(6) > limit.to(unit)
    if label.most_daily_range or label.least_daily_range:
        _, starts, day = np.unique(times.astype("datetime64[D]"), return_index=True, return_inverse=True)
        span = (np.fmax.reduceat(values, starts) - np.fmin.reduceat(values, starts)).round(6)[day]
        if label.most_daily_range:
            yield f"day spans more than {label.most_daily_range}", span > label.most_daily_range.to(unit)
        if label.least_daily_range:
            yield f"day spans less than {label.least_daily_range}", span < label.least_daily_range.to(unit)


def _occurrence(
    frame: pd.DataFrame, gusts: pd.DataFrame, label: SiteLabel, times: np.ndarray, sites: Sites
) -> np.ndarray:
    """1 exactly where the gust's own label has a value. A file without a gust column says nothing."""

    def any_reading(rows: pd.DataFrame) -> np.ndarray:
        series = _Series.of(rows, sites)
        return ~np.isnan(series.by_site(series.matched(times, label.match, "max"), len(sites), "max"))

    flags = frame["gusting"] if "gusting" in frame else pd.Series(None, frame.index)
    winds = frame[frame["kind"] == "wind_speed"]
    flags = flags[winds.index].astype("boolean")
    _, light = _kept(frame, "gust", label, "m/s")
    calm = any_reading(winds[~flags.fillna(True)]) | any_reading(light)
    return np.where(any_reading(gusts), 1.0, np.where(calm, 0.0, np.nan))


def latest_reading(
    frame: pd.DataFrame,
    sampling: Sampling,
    steps: FeatureSteps,
    unit: str | None,
    times: Sequence[datetime],
    sites: Sites,
) -> np.ndarray:
    """Times by sites: the last reading that was there at the issue time.

    The label's daily checks are not made, because they look at hours still to come.
    """
    name = str(steps.observed)
    label = sampling.labels[name]
    assert isinstance(label, SiteLabel) and sampling.cases.issued is not None
    newest = -sampling.cases.issued - sampling.observations[sampling.observations_of(name)].delay
    series = _Series.of(_kept(frame, sampling.kind_of(name), label, unit)[0], sites)
    values = series.matched(
        np.array(times, "datetime64[s]"), (-sampling.cases.issued - steps.max_age, newest), "latest"
    )
    values = _in_unit(series.by_site(values, len(sites), label.sensors), unit, steps.unit or label.unit, name)
    if steps.threshold:
        return indicator(
            values, threshold=replace(steps.threshold.to(steps.unit or label.unit or unit), unit=None)
        )
    return values
