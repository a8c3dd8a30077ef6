"""Splits in time: blocks, whole groups, dates, years and alternating weeks."""

from collections.abc import Callable
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from ..recipe.base import format_duration
from ..recipe.learning import Split
from .folds import Fold, Folds, UnsplittableError, equal_runs, final_fold, rotate

_PERIODS = {"day": "datetime64[D]", "month": "datetime64[M]", "year": "datetime64[Y]"}


def _times(keys: pd.DataFrame) -> np.ndarray:
    if "time" not in keys:
        raise UnsplittableError("This split needs times. Name the time column, or choose another split.")
    times = keys["time"].to_numpy("datetime64[s]")
    if np.isnat(times).all():
        raise UnsplittableError("No row has a time to split by. Check the time column.")
    return times


def _clear_of(times: np.ndarray, held: np.ndarray, gap: timedelta) -> np.ndarray:
    """A mask of the times that are at least `gap` from every held one."""
    held = np.sort(pd.unique(held[~np.isnat(held)]))
    if not len(held):
        return np.ones(len(times), dtype=bool)
    after = np.searchsorted(held, times).clip(max=len(held) - 1)
    nearest = np.minimum(abs(held[after] - times), abs(times - held[(after - 1).clip(min=0)]))
    return nearest >= np.timedelta64(gap)


def _time_gap(keys: pd.DataFrame, split: Split) -> Callable[[np.ndarray], np.ndarray]:
    codes, moments = pd.factorize(_times(keys), use_na_sentinel=False)
    return lambda test: _clear_of(moments, moments[pd.unique(codes[test])], split.gap)[codes]


def by_blocks(keys: pd.DataFrame, split: Split, seed: int, *, turns: int = 1) -> Folds:
    codes = pd.factorize(_times(keys), sort=True)[0]
    if codes.max() < 1:
        raise UnsplittableError("All rows have the same time. Name a site column, or ignore the time column.")
    part = equal_runs(codes, split.folds * turns, "time")
    part = np.where(part < 0, -1, part % split.folds)
    gap = format_duration(split.gap)
    return rotate(
        part,
        f"{part.max() + 1} contiguous blocks of time, each held out in turn with a gap of {gap}.",
        "blocks",
        clear=_time_gap(keys, split),
        remedy=f"The record is too short for a gap of {gap}: add times, name a column of separate storms or "
        "runs with --group, or shorten the split's `gap` in a recipe.",
    )


def by_dealt_blocks(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
    days = pd.Series(_times(keys).astype("datetime64[D]")).nunique()
    # Blocks at least eight gaps long. Five turns, so that blocks do not fall in step with the years.
    turns = days // (8 * max(split.gap / timedelta(days=1), 1) * split.folds)
    return by_blocks(keys, split, seed, turns=int(np.clip(turns, 1, 5)))


def by_groups(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
    if split.by in _PERIODS:
        codes, periods = pd.factorize(_times(keys).astype(_PERIODS[split.by]), sort=True)
        labels = periods.astype(_PERIODS[split.by]).astype(str)
    elif split.by in keys:
        codes, found = pd.factorize(keys[split.by], sort=True)
        labels = np.asarray(found, dtype=str)
    else:
        raise UnsplittableError(f"The rows have no {split.by}. Name its column, or set the split's `by`.")
    known = codes >= 0
    if "time" in keys:
        order = np.argsort(keys["time"][known].groupby(codes[known]).min().to_numpy(), kind="stable")
    else:
        order = np.random.default_rng(seed).permutation(len(labels))
    ranks = np.append(np.argsort(order), -1)[codes]
    if split.method == "leave-one-out":
        part, names = equal_runs(ranks, len(labels), split.by), labels[order].tolist()
        method, description = "leave-one-out", f"Each of {len(labels)} {split.by}s held out in turn"
    else:
        part, names = equal_runs(ranks, split.folds, split.by), None
        method, description = "groups", f"{part.max() + 1} folds of whole {split.by}s, each held out in turn"
    if "time" not in keys:
        return rotate(part, f"{description}.", method, names=names)
    try:
        with_gap = f"{description} with a gap of {format_duration(split.gap)}."
        return rotate(part, with_gap, method, names=names, clear=_time_gap(keys, split))
    except UnsplittableError:
        shared = f"{description}. They lie too close in time for a gap, so folds may share weather."
        return rotate(part, shared, method, names=names)


def _within(times: np.ndarray, start: datetime | None, end: datetime | None) -> np.ndarray:
    inside = ~np.isnat(times)
    if start is not None:
        inside &= times >= np.datetime64(start)
    if end is not None:
        inside &= times < np.datetime64(end)
    return inside


def _needed(mask: np.ndarray, purpose: str, times: np.ndarray) -> np.ndarray:
    if not mask.any():
        raise UnsplittableError(
            f"The split leaves no rows to {purpose}. The rows run from {np.nanmin(times)} to "
            f"{np.nanmax(times)}: choose dates or years within that, allowing for the gap."
        )
    return np.flatnonzero(mask)


def _day(moment: datetime) -> str:
    return moment.isoformat(" ", "minutes").removesuffix(" 00:00")


def by_date(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
    assert split.test_from
    times = _times(keys)
    test = _needed(_within(times, split.test_from, split.test_until), "test", times)
    earlier = _within(times, None, split.test_from) & _clear_of(times, times[test], split.gap)
    calibrate, middle = None, ""
    if split.calibrate_from:
        calibrate = _needed(earlier & _within(times, split.calibrate_from, None), "calibrate on", times)
        earlier &= _within(times, None, split.calibrate_from) & _clear_of(times, times[calibrate], split.gap)
        middle = f", calibrated from then to {_day(split.test_from)}"
    train = _needed(earlier, "train on", times)
    description = (
        f"Trained before {_day(split.calibrate_from or split.test_from)}{middle} and tested from then "
        f"{f'to {_day(split.test_until)}' if split.test_until else 'on'}, "
        f"with a gap of {format_duration(split.gap)}."
    )
    return Folds((Fold("test", train, test, calibrate),), final_fold(train, calibrate), description, "date")


def by_years(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
    times = _times(keys)
    known, years = ~np.isnat(times), times.astype("datetime64[Y]").astype(np.int64) + 1970
    if isinstance(split.test_years, list):
        tested = np.isin(years, split.test_years)
    else:
        tested = years % 2 == (split.test_years == "odd")
    test = _needed(known & tested, "test", times)
    train = _needed(known & ~tested & _clear_of(times, times[test], split.gap), "train on", times)
    listed = ", ".join(np.unique(years[test]).astype(str))
    description = (
        f"Tested on {listed} and trained on other years, with a gap of {format_duration(split.gap)}."
    )
    return Folds((Fold("test", train, test),), final_fold(train), description, "years")


def by_turns(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
    assert split.calibrate_from
    times, start = _times(keys), split.calibrate_from
    cycle = split.calibration_length + split.test_length + 2 * split.gap
    test_start = split.calibration_length + split.gap
    season = _within(times, start, split.test_until)
    turn, phase = np.divmod(np.where(season, times - np.datetime64(start, "s"), 0), np.timedelta64(cycle))
    calibrating = season & (phase < np.timedelta64(split.calibration_length))
    testing = season & (phase >= np.timedelta64(test_start)) & (phase < np.timedelta64(cycle - split.gap))
    calibrate, tests = _needed(calibrating, "calibrate on", times), _needed(testing, "test", times)
    earlier = _within(times, None, start) & _clear_of(times, times[season], split.gap)
    train = _needed(earlier, "train on", times)
    folds = []
    for number in np.unique(turn[tests]).tolist():
        seen = calibrate[turn[calibrate] <= number] if split.past_only else calibrate
        name = _day(start + number * cycle + test_start)
        folds.append(Fold(name, train, tests[turn[tests] == number], seen if len(seen) else None))
    description = (
        f"Trained before {_day(start)}. Then {format_duration(split.calibration_length)} of calibration "
        f"alternate with {format_duration(split.test_length)} of testing, "
        f"{format_duration(split.gap)} apart. "
        f"Each of {len(folds)} test blocks is calibrated on "
        f"{'the blocks before it' if split.past_only else 'all calibration blocks, later ones too'}."
    )
    return Folds(tuple(folds), final_fold(train, calibrate), description, "alternating")
