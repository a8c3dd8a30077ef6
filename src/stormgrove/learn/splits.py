"""Folds that keep held-out weather out of training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from ..errors import InputError
from ..recipe.base import format_duration
from ..recipe.learning import Split
from .places import has_position, points_km, site_codes

INNER_FOLDS = 3
# A gap or buffer that leaves less than this share of the other rows has made its split useless.
LEAST_KEPT = 0.25
_PERIODS = {"day": "datetime64[D]", "month": "datetime64[M]", "year": "datetime64[Y]"}


@dataclass(frozen=True, eq=False)
class Fold:
    """Ascending row numbers."""

    name: str
    train: np.ndarray
    test: np.ndarray
    calibrate: np.ndarray | None = None

    @property
    def seen(self) -> np.ndarray:
        """The rows that train or calibrate."""
        return self.train if self.calibrate is None else np.union1d(self.train, self.calibrate)


@dataclass(frozen=True, eq=False)
class Folds:
    folds: tuple[Fold, ...]
    final: Fold
    """The rows of the final refit, which tests nothing."""
    description: str
    method: str
    """The split's method; never `auto`."""

    @property
    def by_row(self) -> bool:
        return self.method == "rows"


class UnsplittableError(InputError):
    """The rows cannot be split in this way."""


def make_folds(keys: pd.DataFrame, split: Split, seed: int = 0) -> Folds:
    """Split rows by their keys. A row that lacks the key it is split by is in no fold."""
    return _METHODS[split.method](keys, split, seed)


def inner_folds(
    keys: pd.DataFrame,
    rows: np.ndarray,
    outer: Split,
    seed: int,
    *,
    split: Split | None = None,
    count: int = INNER_FOLDS,
) -> list[Fold]:
    """Folds within `rows`, by `split` or else by the safe default, with the outer gap and buffer.

    Long records are dealt to the folds in several blocks each, so that every fold sees every season. Where
    the rows are too few for the gap it shrinks; the outer test rows are not touched by that.
    """
    inside = keys.iloc[rows]
    if split is not None:
        gap = split.gap if "gap" in split.model_fields_set else outer.gap
        folds = make_folds(inside, split.model_copy(update={"gap": gap}), seed)
    else:
        by = outer.by if outer.method in ("groups", "leave-one-out") else "group"
        inner = Split(folds=count, gap=outer.gap, buffer_km=outer.buffer_km, by=by)
        narrow = inner.model_copy(update={"gap": inner.gap / 8, "buffer_km": 0.0})
        none = narrow.model_copy(update={"gap": timedelta(0)})
        ways = [(_regions, inner)] * (outer.method == "regions") + [(_groups, inner)] * (by == "case")
        ways += [(_dealt_blocks, inner)] * ("group" not in keys)
        ways += [(_auto, inner), (_auto, narrow), (_auto, none), (_rows, none)]
        folds = _first_possible(ways, inside, seed)
    return [Fold(fold.name, rows[fold.train], rows[fold.test]) for fold in folds.folds]


def hold_out_sites(folds: Folds, keys: pd.DataFrame, seed: int = 0, *, parts: int = 5) -> Folds:
    """The same folds, each tested on one part of the sites and trained on the other parts."""
    part = _site_parts(keys, parts, seed)
    count = part.max() + 1

    def narrowed(number: int, fold: Fold) -> Fold:
        held, seen = part == number % count, (part != number % count) & (part >= 0)
        calibrate = None if fold.calibrate is None else fold.calibrate[seen[fold.calibrate]]
        return Fold(fold.name, fold.train[seen[fold.train]], fold.test[held[fold.test]], calibrate)

    kept = [narrowed(number, fold) for number, fold in enumerate(folds.folds)]
    kept = [fold for fold in kept if len(fold.train) and len(fold.test)]
    if not kept:
        raise UnsplittableError("No fold has both sites to train on and other sites to test. Add sites.")
    description = f"{folds.description} Each fold is tested on 1 in {count} sites, unseen in its training."
    return replace(folds, folds=tuple(kept), description=description, method="sites-and-times")


_Method = Callable[[pd.DataFrame, Split, int], Folds]


def _first_possible(ways: Sequence[tuple[_Method, Split]], keys: pd.DataFrame, seed: int) -> Folds:
    errors = []
    for method, split in ways:
        try:
            return method(keys, split, seed)
        except UnsplittableError as error:
            errors.append(error)
    raise errors[0]


def _auto(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
    usable = {
        _groups: "group" in keys,
        _blocks: "time" in keys,
        _regions: has_position(keys),
        _sites: "site" in keys,
    }
    methods = [method for method, has_keys in usable.items() if has_keys] or [_rows]
    return _first_possible([(method, split) for method in methods], keys, seed)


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


def _rotate(
    part: np.ndarray,
    description: str,
    method: str,
    *,
    names: list[str] | None = None,
    clear: Callable[[np.ndarray], np.ndarray] | None = None,
    remedy: str = "",
) -> Folds:
    """Hold out each part in turn. `clear` says which rows are far enough from those held out."""
    folds = []
    for number in range(part.max() + 1):
        test, others = np.flatnonzero(part == number), (part != number) & (part >= 0)
        train = np.flatnonzero(others & clear(test) if clear else others)
        if len(train) < LEAST_KEPT * others.sum():
            raise UnsplittableError(f"The split leaves only {len(train):,} rows to train on. {remedy}")
        folds.append(Fold(names[number] if names else str(number + 1), train, test))
    return Folds(tuple(folds), _final(np.flatnonzero(part >= 0)), description, method)


def _final(train: np.ndarray, calibrate: np.ndarray | None = None) -> Fold:
    return Fold("final", train, np.empty(0, dtype=np.intp), calibrate)


def _runs(codes: np.ndarray, parts: int, what: str) -> np.ndarray:
    """Cut the codes 0, 1, 2 … into runs of equal length, the longer first. -1 stays."""
    count = codes.max(initial=-1) + 1
    if count < 2:
        raise UnsplittableError(f"The rows hold {count} {what}, and a split needs two. Add rows.")
    lengths = [len(run) for run in np.array_split(np.arange(count), min(parts, count))]
    return np.append(np.repeat(np.arange(len(lengths)), lengths), -1)[codes]


def _blocks(keys: pd.DataFrame, split: Split, seed: int, *, turns: int = 1) -> Folds:
    part = _runs(pd.factorize(_times(keys), sort=True)[0], split.folds * turns, "time")
    part = np.where(part < 0, -1, part % split.folds)
    gap = format_duration(split.gap)
    return _rotate(
        part,
        f"{part.max() + 1} contiguous blocks of time, each held out in turn with a gap of {gap}.",
        "blocks",
        clear=_time_gap(keys, split),
        remedy=f"The record is too short for a gap of {gap}: add times, name a column of separate storms or "
        "runs with --group, or shorten the split's `gap` in a recipe.",
    )


def _dealt_blocks(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
    days = pd.Series(_times(keys).astype("datetime64[D]")).nunique()
    # Blocks at least eight gaps long. Five turns, so that blocks do not fall in step with the years.
    turns = days // (8 * max(split.gap / timedelta(days=1), 1) * split.folds)
    return _blocks(keys, split, seed, turns=int(np.clip(turns, 1, 5)))


def _groups(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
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
        part, names = _runs(ranks, len(labels), split.by), labels[order].tolist()
        method, description = "leave-one-out", f"Each of {len(labels)} {split.by}s held out in turn"
    else:
        part, names = _runs(ranks, split.folds, split.by), None
        method, description = "groups", f"{part.max() + 1} folds of whole {split.by}s, each held out in turn"
    if "time" not in keys:
        return _rotate(part, f"{description}.", method, names=names)
    try:
        with_gap = f"{description} with a gap of {format_duration(split.gap)}."
        return _rotate(part, with_gap, method, names=names, clear=_time_gap(keys, split))
    except UnsplittableError:
        shared = f"{description}. They lie too close in time for a gap, so folds may share weather."
        return _rotate(part, shared, method, names=names)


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


def _date(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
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
    return Folds((Fold("test", train, test, calibrate),), _final(train, calibrate), description, "date")


def _years(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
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
    return Folds((Fold("test", train, test),), _final(train), description, "years")


def _alternating(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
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
    return Folds(tuple(folds), _final(train, calibrate), description, "alternating")


def _site_parts(keys: pd.DataFrame, parts: int, seed: int) -> np.ndarray:
    sites = site_codes(keys)
    if sites is None:
        raise UnsplittableError("This split needs sites. Name the site column, or latitude and longitude.")
    codes, names = sites
    return _runs(np.append(np.random.default_rng(seed).permutation(len(names)), -1)[codes], parts, "site")


def _sites(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
    part = _site_parts(keys, split.folds, seed)
    return _rotate(part, f"{part.max() + 1} folds of whole sites, each held out in turn.", "sites")


def _sites_and_times(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
    in_time = (_groups if "group" in keys else _blocks)(keys, split, seed)
    return hold_out_sites(in_time, keys, seed, parts=split.folds)


def _bisect(points: np.ndarray, parts: int) -> np.ndarray:
    """Compact parts with equally many points, by cutting across the longest axis again and again."""
    part = np.zeros(len(points), dtype=np.intp)
    if parts > 1:
        centred = points - points.mean(axis=0)
        axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
        order = np.argsort(centred @ (axis * np.sign(axis[abs(axis).argmax()])), kind="stable")
        first, second = np.split(order, [len(points) * (parts // 2) // parts])
        part[first] = _bisect(points[first], parts // 2)
        part[second] = parts // 2 + _bisect(points[second], parts - parts // 2)
    return part


def _regions(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
    from scipy.spatial import KDTree

    if not has_position(keys):
        raise UnsplittableError("A split into regions needs latitude and longitude. Name their columns.")
    codes, places = pd.factorize(keys["latitude"].to_numpy(float) + 1j * keys["longitude"].to_numpy(float))
    if len(places) < 2:
        raise UnsplittableError("All rows lie at one place, so they form no regions. Choose another split.")
    points = points_km(places.real, places.imag)
    region = _bisect(points, min(split.folds, len(points)))

    def clear(test: np.ndarray) -> np.ndarray:
        held = KDTree(points[pd.unique(codes[test])])
        return (held.query(points, distance_upper_bound=split.buffer_km + 1)[0] >= split.buffer_km)[codes]

    return _rotate(
        np.append(region, -1)[codes],
        f"{region.max() + 1} regions, each held out in turn with a buffer of {split.buffer_km:g} km.",
        "regions",
        clear=clear,
        remedy=f"The area is too small for a buffer of {split.buffer_km:g} km: shorten `buffer_km`.",
    )


def _rows(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
    # In table order, since neighbouring rows are the likeliest to share weather, unless that order is sorted
    # by the outcome; short runs dealt at random serve both cases.
    runs = _runs(np.arange(len(keys)), 10 * split.folds, "row")
    part = (np.random.default_rng(seed).permutation(runs.max() + 1) % split.folds)[runs]
    description = f"{part.max() + 1} folds of rows. Rows that share weather may lie in different folds."
    return _rotate(part, description, "rows")


_METHODS: dict[str, _Method] = {
    "auto": _auto,
    "blocks": _blocks,
    "groups": _groups,
    "leave-one-out": _groups,
    "date": _date,
    "years": _years,
    "alternating": _alternating,
    "sites": _sites,
    "sites-and-times": _sites_and_times,
    "regions": _regions,
    "rows": _rows,
}
