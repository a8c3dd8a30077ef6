"""Which columns of a user's table are keys, targets and features."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .classes import in_classes
from .encoding import DAYS, categories_of, feature_matrix
from .names import (
    LATITUDE_NAMES,
    LONGITUDE_NAMES,
    find_column,
    find_columns,
    listed,
    matching_columns,
    usual_column,
)
from .numbers import as_names, as_numbers, bad_value
from .sample_table import KEYS, Feature, Samples
from .times import date_columns, parse_times, times_from_parts

_TIME_PARTS = (("year", "yr", "yyyy"), ("month", "mo", "mon"), ("day", "dy", "dd"), ("hour", "hr", "hh"))


def find_time_column(frame: pd.DataFrame, time: str | None = None, ignore: Sequence[str] = ()) -> str | None:
    """The column named, or else the table's lone date column. Several are an error."""
    if time:
        return find_column(time, frame.columns)
    dates = [name for name in date_columns(frame) if name not in ignore]
    if len(dates) > 1:
        raise InputError(
            f"The table has several date columns: {listed(dates)}. Say which is the time that a row is valid "
            "for, with --time or the `time` setting."
        )
    return dates[0] if dates else None


def find_position_columns(
    columns: Sequence[str], latitude: str | None = None, longitude: str | None = None
) -> tuple[str, str] | None:
    """The columns named, or else those with the usual names if both are there."""
    north = find_column(latitude, columns) if latitude else usual_column(LATITUDE_NAMES, columns)
    east = find_column(longitude, columns) if longitude else usual_column(LONGITUDE_NAMES, columns)
    if north and east:
        return north, east
    if latitude or longitude:
        raise InputError("A position needs two columns. Name both the latitude and the longitude.")
    return None


def wrapped_longitude(degrees: np.ndarray) -> np.ndarray:
    return np.where(degrees > 180, degrees - 360, degrees)


def _times_in_parts(frame: pd.DataFrame) -> np.ndarray | None:
    """Times from year, month, day and perhaps hour columns."""
    names = [usual_column(spellings, frame.columns) for spellings in _TIME_PARTS]
    if not all(names[:3]):
        return None
    try:
        times = times_from_parts(*(as_numbers(frame[name]) for name in names if name))
    except InputError:
        return None
    return None if np.isnat(times).mean() > 0.5 else times


def _key(key: str, column: pd.Series) -> Any:
    if key == "time":
        return parse_times(column)
    if key in ("site", "group"):
        return as_names(column).to_pandas()
    degrees = as_numbers(column)
    low, high = (-90, 90) if key == "latitude" else (-180, 360)
    if (outside := (degrees < low) | (degrees > high)).any():
        problem = f"which is no {key}. Give degrees from {low} to {high}, or rename the column."
        raise bad_value(column, None, outside, problem)
    return degrees if key == "latitude" else wrapped_longitude(degrees)


def key_columns(
    frame: pd.DataFrame, sources: Mapping[str, str], needed: Sequence[str] | None = None
) -> pd.DataFrame:
    """The keys, or the `needed` ones, from the columns that `sources` names for them.

    With no column for the time, it comes from year, month, day and hour columns.
    """
    wanted = [key for key in KEYS if key in sources and (needed is None or key in needed)]
    names = find_columns([sources[key] for key in wanted], frame.columns)
    columns = {key: _key(key, frame[name]) for key, name in zip(wanted, names, strict=True)}
    if (
        "time" not in sources
        and (needed is None or "time" in needed)
        and (times := _times_in_parts(frame)) is not None
    ):
        columns = {"time": times} | columns
    if absent := [key for key in needed or () if key not in columns]:
        raise InputError(f"The table has no column for the {' or '.join(absent)} of its rows. Add one.")
    return pd.DataFrame(columns, index=pd.RangeIndex(len(frame)))


def _key_sources(
    frame: pd.DataFrame,
    given: Mapping[str, str | None],
    free: list[str],
    dates: list[str],
    ignored: Sequence[str] = (),
) -> dict[str, str]:
    sources = {key: find_column(name, frame.columns) for key, name in given.items() if name}
    # Ignoring the only date must not bring on a split by row.
    if "time" not in sources and dates:
        sources["time"] = find_time_column(frame[dates], None, () if len(dates) == 1 else ignored) or dates[0]
    position = find_position_columns(free, given["latitude"], given["longitude"])
    sources |= zip(("latitude", "longitude"), position or (), strict=False)
    return {key: sources[key] for key in KEYS if key in sources}


def table_keys(
    frame: pd.DataFrame,
    *,
    time: str | None = None,
    site: str | None = None,
    group: str | None = None,
    latitude: str | None = None,
    longitude: str | None = None,
) -> pd.DataFrame:
    """The keys that `to_samples` would find, without reading any other column."""
    given = {"time": time, "site": site, "group": group, "latitude": latitude, "longitude": longitude}
    return key_columns(
        frame, _key_sources(frame, given, list(frame.columns), [] if time else date_columns(frame))
    )


def _outcomes(column: pd.Series, classes: Sequence[str] | None) -> np.ndarray:
    if classes:
        return in_classes(column, classes)
    try:
        return as_numbers(column)
    except InputError:
        if not (words := categories_of(column)):
            raise
    raise InputError(
        f"Column {column.name!r} holds words: {listed(words)}. A baseline must be numbers. For a target, say "
        f"which words are the event, as in --event {words[-1][:40]!r}; in a recipe, with `table.events`."
    )


def to_samples(
    frame: pd.DataFrame,
    *,
    targets: Sequence[str],
    time: str | None = None,
    site: str | None = None,
    group: str | None = None,
    latitude: str | None = None,
    longitude: str | None = None,
    ignore: Sequence[str] = (),
    baselines: Sequence[str] = (),
    units: Mapping[str, str] | None = None,
    use: Sequence[str] | None = None,
    events: Mapping[str, Sequence[str]] | None = None,
) -> Samples:
    """Every row of a table from `read_table`, as samples.

    Targets and baselines lie in `columns` as float64, under the names given here, beside the keys and the
    columns that are not features. Keys and dates are features only if named in `use`. `notes["keys"]` maps
    each key to the column that it came from. `events` gives, for columns of words, those that mean yes.
    """
    if not len(frame):
        raise InputError("The table has no rows below its header.")
    present = list(frame.columns)
    measured = dict(zip([*targets, *baselines], find_columns([*targets, *baselines], present), strict=True))
    ignored, used = matching_columns(ignore, present), find_columns(use or (), present)
    outcomes = [measured[name] for name in targets]
    if clash := [name for name in measured if name in KEYS]:
        raise InputError(f"A target or baseline cannot be called {clash[0]!r}. Rename the column.")
    if clash := [name for name in baselines if measured[name] in outcomes]:
        raise InputError(f"{clash[0]!r} is the target, so it cannot be a baseline too. Name a forecast.")

    free = [name for name in present if name not in measured.values()]
    dates = [name for name in date_columns(frame) if name in free]
    named = {"time": time, "site": site, "group": group, "latitude": latitude, "longitude": longitude}
    keys = _key_sources(frame, named, free, dates, ignored)
    columns: dict[str, Any] = dict(key_columns(frame, keys).items())
    classes = dict(zip(find_columns(events or {}, present), (events or {}).values(), strict=True))
    columns |= {given: _outcomes(frame[name], classes.get(name)) for given, name in measured.items()}

    known_units = dict(zip(find_columns(units or {}, present), (units or {}).values(), strict=True))
    kept_out = {*outcomes, *ignored} | ({*keys.values(), *dates} - set(used))
    features = tuple(
        Feature(name, DAYS)
        if name in dates
        else Feature(name, known_units.get(name), categories=categories_of(frame[name]))
        for name in present
        if name not in kept_out
    )
    if not features:
        raise InputError("No column is left to predict from. Ignore fewer columns, or add some to the table.")
    for name in free:
        if name in kept_out and keys.get(name) != name:
            # A column that only shares a key's name must not be taken for that key.
            columns[f"{name} (column)" if name in KEYS else name] = frame[name].array
    known_units |= {given: known_units[name] for given, name in measured.items() if name in known_units}
    return Samples(
        pd.DataFrame(columns),
        feature_matrix(frame, features),
        features,
        units={name: unit for name, unit in known_units.items() if name in columns},
        notes={"keys": keys},
    )
