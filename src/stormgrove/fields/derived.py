"""Fields that follow from others: winds turned to true north, speeds, and one humidity from another."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from .. import weather
from .canonical import GRID_RELATIVE
from .levels import parse_level, split_level
from .record import Record, Values
from .times import HOUR, spoken

_COMPONENT = re.compile(r"(?<![a-z0-9])([uv])_")
# For each family: its unit, and the ways to compute it with the inputs that each takes, best first.
_WAYS: dict[str, tuple[str, dict[Callable[..., Any], tuple[str, ...]]]] = {
    "wind_speed": ("m/s", {weather.wind_speed: ("u_wind", "v_wind")}),
    "max_wind_speed": ("m/s", {weather.wind_speed: ("max_u_wind", "max_v_wind")}),
    "dewpoint": (
        "K",
        {
            weather.dewpoint_from_specific_humidity: ("specific_humidity", "pressure"),
            weather.dewpoint_from_relative_humidity: ("temperature", "relative_humidity"),
        },
    ),
    "relative_humidity": ("%", {weather.relative_humidity_from_dewpoint: ("temperature", "dewpoint")}),
    "specific_humidity": (
        "kg/kg",
        {
            weather.specific_humidity_from_mixing_ratio: ("mixing_ratio",),
            weather.specific_humidity_from_dewpoint: ("dewpoint", "pressure"),
        },
    ),
    "mixing_ratio": ("kg/kg", {weather.mixing_ratio_from_specific_humidity: ("specific_humidity",)}),
    # Moisture would change the result by under 1 %; without it, every source gives the same answer.
    "vertical_velocity": ("m/s", {weather.vertical_velocity: ("omega", "temperature", "pressure")}),
}


@dataclass(frozen=True)
class Formula:
    function: Callable[..., Values]
    inputs: tuple[str, ...]
    units: str

    def record(self, name: str, inputs: Sequence[Record | None]) -> Record | None:
        """The derived record, if all inputs are present and belong together."""
        parts = tuple(part for part in inputs if part)
        if len(parts) < len(inputs) or len({_occasion(part) for part in parts}) > 1:
            return None
        return replace(parts[0], name=name, units=self.units, load=self.function, parts=parts, description="")


@cache
def formulas(name: str) -> tuple[Formula, ...]:
    """The ways to compute a field that a file lacks."""
    family, level = split_level(name) or ("", "")
    units, ways = _WAYS.get(family, ("", {}))
    kind, pressure, bottom = parse_level(level) or (0, None, None)
    found = []
    for function, families in ways.items():
        inputs = [f"{each}_{level}" for each in families]
        if families[-1] == "pressure" and kind == 100 and pressure and bottom is None:
            function, inputs = partial(_on_isobar, function, pressure), inputs[:-1]
        elif families[-1] == "pressure" and level == "2m":
            inputs[-1] = "surface_pressure"
        found.append(Formula(function, tuple(inputs), units))
    return tuple(found)


def _on_isobar(function: Callable[..., Values], pressure: float, *inputs: Values) -> Values:
    return function(*inputs, pressure)


def partner_of(name: str) -> str:
    """The other component of a wind; any other name is its own partner."""
    return _COMPONENT.sub(lambda found: "v_" if found[1] == "u" else "u_", name, count=1)


@cache
def ingredients(name: str, _tried: frozenset[str] = frozenset()) -> list[tuple[str, ...]]:
    """The sets of stored fields from which `name` can be had, best first. A wind needs both components."""
    ways = [tuple(sorted({name, partner_of(name)}))]
    for formula in formulas(name):
        if _tried.isdisjoint(formula.inputs):
            sets: list[tuple[str, ...]] = [()]
            for each in formula.inputs:
                sets = [(*known, *more) for known in sets for more in ingredients(each, _tried | {name})]
            ways += [tuple(sorted(set(each))) for each in sets]
    return list(dict.fromkeys(ways))


def with_ingredients(names: Iterable[str]) -> frozenset[str]:
    plain = (name.removesuffix(GRID_RELATIVE) for name in names)
    return frozenset(each for name in plain for way in ingredients(name) for each in way)


def _occasion(record: Record) -> tuple[Any, ...]:
    return record.valid_time, record.run_time, record.window_start, record.member, record.grid


def complete(records: list[Record]) -> list[Record]:
    """Add what no single message or variable can say. Doing so twice changes nothing."""
    records = _turn_winds(_doubt_hourly_windows(_fill_wrf_windows(records)))
    by_name = defaultdict(list)
    for record in records:
        by_name[record.name].append(record)
    # Upward motion is always offered in m/s, and the strongest wind as a speed, which has longer windows too.
    upward = [name.replace("omega", "vertical_velocity") for name in by_name if name.startswith("omega_")]
    for name in [*upward, "max_wind_speed_10m"]:
        for formula in formulas(name)[:1]:
            stored = {_occasion(record) for record in by_name.get(name, ())}
            first, *others = (
                {_occasion(each): each for each in by_name.get(part, ())} for part in formula.inputs
            )
            for occasion, record in first.items():
                parts = [record, *(other.get(occasion) for other in others)]
                if occasion not in stored and (derived := formula.record(name, parts)):
                    records.append(derived)
    return records


def _turn_winds(records: list[Record]) -> list[Record]:
    """Replace each pair of grid-relative components, taking partners from the same file first."""
    turned: dict[Record, Record] = {}
    for same_file in (True, False):
        waiting: dict[Any, list[Record]] = defaultdict(list)
        for record in records:
            if record.name.endswith(GRID_RELATIVE) and record not in turned:
                waiting[record.name, _occasion(record), same_file and record.path].append(record)
        for (name, *rest), found in waiting.items():
            if name < partner_of(name):
                for u, v in zip(found, waiting.get((partner_of(name), *rest), ()), strict=False):
                    turned |= turned_pair(u, v, u.grid.earth_winds)
    return [turned.get(record, record) for record in records]


def turned_pair(u: Record, v: Record, turn: Callable[..., Any]) -> dict[Record, Record]:
    """For each grid-relative component, the true one. `turn` runs once for both."""
    both = replace(u, load=turn, parts=(u, v))
    return {
        each: replace(each, name=each.name.removesuffix(GRID_RELATIVE), load=itemgetter(at), parts=(both,))
        for at, each in enumerate((u, v))
    }


def _doubt_hourly_windows(records: list[Record]) -> list[Record]:
    """Where a run writes an extreme between hours with no window, the one on the hour may be as short."""
    doubted = {
        (each.name, each.run_time, each.member)
        for each in records
        if each.statistic and each.window_start is None and (each.valid_time - each.run_time) % HOUR
    }
    if not doubted:
        return records
    return [
        replace(each, window_start=None)
        if each.window_is_assumed and (each.name, each.run_time, each.member) in doubted
        else each
        for each in records
    ]


def _fill_wrf_windows(records: list[Record]) -> list[Record]:
    """WRF resets its extremes at each output, and a file of one time does not say when the last was."""
    unknown = [each for each in records if each.columns and each.statistic and each.window_start is None]
    gaps = [*np.diff(sorted({each.valid_time for each in unknown}))]
    for path, time in {each.path: each.valid_time for each in unknown}.items():
        gaps += _gap_to_neighbour(path, time)
    # Files may have been left out, so a gap longer than an hour is no proof of a longer window.
    interval = min(gaps) if gaps and min(gaps) <= HOUR else None
    filled = {
        each: replace(each, window_start=max(each.valid_time - (interval or HOUR), each.run_time))
        for each in unknown
        if interval or each.valid_time == each.run_time
    }
    return [filled.get(record, record) for record in records] if filled else records


def _gap_to_neighbour(path: Path, time: np.datetime64) -> list[np.timedelta64]:
    """To the nearest output within an hour that lies beside a file, by the time in WRF's file names."""
    if stamp := re.search(r"\d{4}-\d\d-\d\d(.)\d\d(.)\d\d", path.name):
        for minutes in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 60):
            gap = np.timedelta64(60 * minutes, "s")
            for other in (time - gap, time + gap):
                text = spoken(other).replace(" ", stamp[1]).replace(":", stamp[2])
                if path.with_name(path.name.replace(stamp[0], text)).exists():
                    return [gap]
    return []
