"""What every reader does with a file's rows: reject the unusable, by reason, and keep the rest by kind."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..tables.numbers import coded_names
from ..tables.roles import wrapped_longitude
from .kinds import KINDS
from .periods import HOUR, Span, runs_of
from .source import Source

LONGEST_SILENCE = 24 * HOUR
_DAMAGE = ("no valid", "wrong number", "unreadable", "malformed", "record cut", "unknown time zone")


def placed(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """Whether each position is on the globe. Archives write (0, 0) for one that they do not know."""
    return (
        (abs(latitude) <= 90)
        & (longitude >= -180)
        & (longitude <= 360)
        & ((latitude != 0) | (longitude != 0))
    )


class Reports:
    """A file's rows. A row is counted under the first reason for which it is rejected."""

    def __init__(self, source: Source, count: int) -> None:
        self.source = source
        self.good = np.ones(count, bool)
        self.shared: dict[str, Any] = {}
        self.site_codes = np.zeros(count, np.int32)
        self.parts: list[pa.Table] = []
        self.periods: dict[str, list[Span]] = {}
        self.units: dict[str, str] = {}

    def reject(self, reason: str, bad: Any) -> None:
        self.source.rejected[reason] += int(np.count_nonzero(self.good & bad))
        self.good &= ~np.asarray(bad)

    def reject_types(self, types: pa.Array, unwanted: np.ndarray) -> None:
        for each in pc.value_counts(types.filter(self.good & unwanted)).to_pylist():
            self.source.rejected[f"event type {each['values'][:40]}"] += each["counts"]
        self.good &= ~unwanted

    def place(
        self,
        time: np.ndarray,
        latitude: np.ndarray,
        longitude: np.ndarray,
        *,
        needs_position: bool = True,
        **shared: Any,
    ) -> None:
        """Set what all values of a row share, and reject rows with no time or position."""
        coded = {name: coded_names(shared[name]) for name in ("site", "sensor") if name in shared}
        shared |= {name: codes.dictionary_decode() for name, codes in coded.items()}
        site, stations = shared.get("site"), self.source.stations
        if site is not None:
            self.site_codes = coded["site"].indices.to_numpy()
        known = placed(latitude, longitude)
        if not known.all():
            fallback = np.array([self.source.options.position or (np.nan, np.nan)])
            if stations is not None and site is not None:
                listed = stations.reindex(site.to_pandas())[["latitude", "longitude"]].to_numpy()
                fallback = np.where(np.isnan(listed), fallback, listed)
            latitude, longitude = np.where(known, [latitude, longitude], fallback.T)
        self.reject("no valid time", np.isnat(time))
        if needs_position:
            self.reject("no valid position", np.isnan(latitude))
        self.shared = {"time": time.astype("datetime64[us]"), "latitude": latitude}
        self.shared |= {"longitude": wrapped_longitude(longitude), **shared}

    def keep(self, kind: Any, value: np.ndarray, rows: Any = True, **extra: Any) -> None:
        """Add `rows` as observations of `kind`, which is one name or one for each row."""
        rows = self.good & rows
        for name in [kind] if isinstance(kind, str) else np.unique(kind[rows]):
            if limits := KINDS.get(name):
                impossible = rows & (kind == name) & ((value < limits.low) | (value > limits.high))
                self.source.rejected[f"impossible {name}"] += int(impossible.sum())
                rows = rows & ~impossible
        taken, columns = pa.array(np.flatnonzero(rows)), {}
        for name, column in (self.shared | {"kind": kind, "value": value} | extra).items():
            if isinstance(column, str):
                columns[name] = pa.repeat(column, len(taken))
            else:
                whole = column if isinstance(column, pa.Array) else pa.array(column)
                columns[name] = whole if len(taken) == len(rows) else whole.take(taken)
        self.parts.append(pa.table(columns))

    def keep_readings(
        self, kind: str, value: np.ndarray, rows: Any = None, failed: Any = False, **extra: Any
    ) -> None:
        """Add a station's readings: those present, unless they failed a check or repeat an earlier one."""
        rows = self.good & (~np.isnan(value) if rows is None else rows)
        self.source.rejected[f"{kind} failed its quality check"] += int(np.count_nonzero(rows & failed))
        rows &= ~np.asarray(failed)
        if not rows.any():
            return
        time = (self.shared | extra)["time"]
        crowded = self._crowded(time) if "time" in extra else self._crowded_rows
        repeats = self._repeats(crowded[rows[crowded]], self.shared | extra, value)
        self.source.rejected[f"repeated {kind}"] += len(repeats)
        rows[repeats] = False
        self.keep(kind, value, rows, **extra)
        self.cover([kind], runs_of(time[rows], LONGEST_SILENCE))

    def _crowded(self, time: np.ndarray) -> np.ndarray:
        """The rows that may share a site and a time with another. They are rare, and only they can repeat."""
        moment = time.view(np.int64) + self.site_codes
        ordered = np.sort(moment)
        return np.flatnonzero(np.isin(moment, ordered[1:][ordered[1:] == ordered[:-1]]))

    @cached_property
    def _crowded_rows(self) -> np.ndarray:
        return self._crowded(self.shared["time"])

    def _repeats(self, rows: np.ndarray, columns: dict[str, Any], value: np.ndarray) -> np.ndarray:
        if not len(rows):
            return rows
        identity = {name: columns[name][rows] for name in ("time", "latitude", "longitude")}
        for name in ("site", "sensor"):
            if isinstance(columns.get(name), pa.Array):
                identity[name] = columns[name].take(rows).to_pandas()
        return rows[pd.DataFrame(identity | {"value": value[rows]}).duplicated()]

    def keep_wind(self, speed: np.ndarray, gusting: np.ndarray | None, failed: Any = False) -> None:
        """Add mean winds. Where `gusting` is false, the wind was measured and there was no gust."""
        flag = pa.nulls(len(speed), pa.bool_()) if gusting is None else gusting
        self.keep_readings("wind_speed", speed, failed=failed, gusting=flag)
        if gusting is not None:
            self.cover(["gust"], self.periods.get("wind_speed", []))

    def check_damage(self) -> None:
        """A file that is mostly unreadable must not pass for a quiet day."""
        damage = {why: count for why, count in self.source.rejected.items() if why.startswith(_DAMAGE)}
        kept = sum(map(len, self.parts))
        if sum(damage.values()) > kept:
            self.periods = {}
        if "report_type" in self.shared:  # a station with no position is sound, and `stations` can place it
            damage.pop("no valid position", None)
        if not kept and sum(damage.values()) > 5:
            reason = max(damage, key=damage.__getitem__)
            raise InputError(
                f"No row of {self.source.path} can be used ({reason}: {damage[reason]:,} rows). "
                "Use the file as it was published, not a copy saved by a spreadsheet."
            )

    def cover(self, kinds: Iterable[str], spans: list[Span]) -> None:
        for kind in kinds:
            self.periods.setdefault(str(kind), []).extend(spans)
