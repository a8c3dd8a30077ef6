"""Derived columns that need nothing but a row itself: its place, its time, and its ensembles."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from ..tables.sample_table import Feature
from .places import has_position

_POSITION = "latitude", "longitude"
_SUN = "sun_elevation", "sun_elevation_2h_earlier", "noon_sun_elevation"
_SOLAR_TIME = "solar_time_sine", "solar_time_cosine"
_HOUR = "hour_sine", "hour_cosine"
_SEASON = "season_sine", "season_cosine"
_KEYS = dict.fromkeys(_SUN + _SOLAR_TIME, ("time", *_POSITION)) | dict.fromkeys(_HOUR + _SEASON, ("time",))
_KEYS |= {key: (key,) for key in _POSITION}
_MEMBER = re.compile(r"(?i)(?:(?<![a-z])(?:member|mem|ens|mbr|m|p|e)[_ .-]?\d{1,3}|(?<=[_ .-])\d{1,2}$)")
FEWEST_MEMBERS = 3


@dataclass(frozen=True, eq=False)
class TimeAndPlace:
    """Position, the sun, the clock and the season. Each feature's name says which it is."""

    features: tuple[Feature, ...]
    step: Literal["time and place"] = "time and place"

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(key for feature in self.features for key in _KEYS[feature.name]))

    def fits(self, width: int) -> bool:
        return bool(self.features) and all(feature.name in _KEYS for feature in self.features)

    def compute(self, X: np.ndarray, keys: pd.DataFrame) -> np.ndarray:
        columns = [_from_keys(feature.name, keys) for feature in self.features]
        return np.column_stack(columns).astype(np.float32)


def _from_keys(name: str, keys: pd.DataFrame) -> np.ndarray:
    if name in _POSITION:
        return keys[name].to_numpy(np.float32)
    from .. import weather

    time = keys["time"].to_numpy("datetime64[s]")
    if len(time) and (time == time[0]).all():  # one time on a whole grid
        time = time[:1]
    wave = np.sin if name.endswith("_sine") else np.cos
    if name in _SEASON:
        return np.broadcast_to(wave(weather.day_of_year(time) * (2 * np.pi / 365.25)), len(keys))
    if name in _HOUR:
        return np.broadcast_to(wave(np.radians(15 * weather.hour_of_day(time))), len(keys))
    latitude, longitude = (keys[key].to_numpy(np.float32) for key in _POSITION)
    if name in _SOLAR_TIME:
        return wave(np.radians(15 * weather.hour_of_day(time) + longitude))
    if name == "noon_sun_elevation":
        return weather.sun_elevation(time.astype("datetime64[D]") + np.timedelta64(12, "h"), latitude, 0.0)
    earlier = np.timedelta64(2 if name == "sun_elevation_2h_earlier" else 0, "h")
    return weather.sun_elevation(time - earlier, latitude, longitude)


def time_and_place(keys: pd.DataFrame, taken: list[str]) -> TimeAndPlace | None:
    """What these training rows can support, apart from names that are `taken`."""
    names = [*_POSITION] if has_position(keys) else []
    if "time" in keys and len(times := keys["time"].dropna().drop_duplicates()):
        # Within a single year the season is only the date, which says nothing of other dates.
        seasonal = times.max() - times.min() > pd.Timedelta(days=400)
        if times.dt.hour.nunique() > 1 and times.dt.normalize().nunique() >= 10:
            names += [*_SUN[: 3 if seasonal else 2], *_SOLAR_TIME] if has_position(keys) else _HOUR
        names += _SEASON if seasonal else ()
    features = []
    for name in names:
        if name not in taken and (name not in _POSITION or keys[name].nunique() > 1):
            field = "position" if name in _POSITION else "season" if name in _SEASON else "sun"
            unit = "degree" if name in _POSITION + _SUN else None
            features.append(Feature(name, unit, field=field, group="time and place"))
    return TimeAndPlace(tuple(features)) if features else None


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The mean and the standard deviation of the members that a row has."""

    features: tuple[Feature, Feature]
    members: tuple[int, ...]
    """Columns of the matrix."""
    step: Literal["ensemble"] = "ensemble"

    @property
    def keys(self) -> tuple[str, ...]:
        return ()

    def fits(self, width: int) -> bool:
        return bool(self.members) and all(0 <= member < width for member in self.members)

    def compute(self, X: np.ndarray, keys: pd.DataFrame) -> np.ndarray:
        members = pd.DataFrame(X[:, self.members], dtype=np.float64)
        return np.column_stack([members.mean(axis=1), members.std(axis=1)]).astype(np.float32)


def ensembles(features: tuple[Feature, ...], X: np.ndarray) -> list[Ensemble]:
    """Sets of members, known by their tags, or by names such as `rain_m01` on columns that move together."""
    families = defaultdict(list)
    for column, feature in enumerate(features):
        if feature.member and feature.field:
            stem = (
                feature.name.replace(feature.member, "*") if feature.member in feature.name else feature.field
            )
            families[stem, feature.offset].append(column)
        elif feature.categories is None and (found := [*_MEMBER.finditer(feature.name)]):
            families[f"{feature.name[: found[-1].start()]}*{feature.name[found[-1].end() :]}", None].append(
                column
            )
    chosen: dict[str, Ensemble] = {}
    for (stem, offset), members in families.items():
        first = features[members[0]]
        if len(members) < FEWEST_MEMBERS or not (first.member or _alike(X[:, members])):
            continue
        name = re.sub(r"[_ .-]*\*[_ .-]*", "_", stem).strip("_") + (
            f"_{offset[0]}_{offset[1]}" if offset else ""
        )
        mean, spread = (
            Feature(f"{name}_ensemble_{kind}".lstrip("_"), first.unit, first.field, first.group)
            for kind in ("mean", "spread")
        )
        if not {mean.name, spread.name} & {feature.name for feature in features}:
            chosen.setdefault(name, Ensemble((mean, spread), tuple(members)))
    return [*chosen.values()]


def _alike(members: np.ndarray) -> bool:
    frame = pd.DataFrame(members[:: max(1, len(members) // 5000)])
    deviations = frame.std()
    return bool(deviations.max() < 3 * deviations.min() and (frame.corr().to_numpy() > 0.2).all())
