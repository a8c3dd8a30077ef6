"""Folds that keep held-out weather out of training: the choice of a method, outside and inside."""

from collections.abc import Callable, Sequence
from datetime import timedelta

import numpy as np
import pandas as pd

from ..recipe.learning import Split
from .folds import Fold, Folds, UnsplittableError, equal_runs, rotate
from .place_splits import by_regions, by_sites, hold_out_sites
from .places import has_position
from .time_splits import by_blocks, by_date, by_dealt_blocks, by_groups, by_turns, by_years

INNER_FOLDS = 3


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
        inner = Split(folds=count, gap=outer.gap, buffer_km=outer.buffer_km)
        narrow = inner.model_copy(update={"gap": inner.gap / 8, "buffer_km": 0.0})
        none = narrow.model_copy(update={"gap": timedelta(0)})
        ways = [(by_regions, inner)] * (outer.method == "regions")
        if outer.by == "case" or "group" in keys:
            ways += [(by_groups, inner.model_copy(update={"by": outer.by}))]
        ways += [(by_dealt_blocks, inner)] * ("group" not in keys)
        ways += [(_auto, inner), (_auto, narrow), (_auto, none), (_rows, none)]
        folds = _first_possible(ways, inside, seed)
    return [Fold(fold.name, rows[fold.train], rows[fold.test]) for fold in folds.folds]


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
    if split.by != "group":
        return by_groups(keys, split, seed)
    usable = {
        by_groups: "group" in keys,
        by_blocks: "time" in keys,
        by_regions: has_position(keys),
        by_sites: "site" in keys,
    }
    methods = [method for method, has_keys in usable.items() if has_keys] or [_rows]
    return _first_possible([(method, split) for method in methods], keys, seed)


def _sites_and_times(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
    in_time = (by_groups if "group" in keys or split.by != "group" else by_blocks)(keys, split, seed)
    return hold_out_sites(in_time, keys, seed, parts=split.folds)


def _rows(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
    # In table order, since neighbouring rows are the likeliest to share weather, unless that order is sorted
    # by the outcome; short runs dealt at random serve both cases.
    runs = equal_runs(pd.factorize(keys.get("original", np.arange(len(keys))))[0], 10 * split.folds, "row")
    part = (np.random.default_rng(seed).permutation(runs.max() + 1) % split.folds)[runs]
    description = f"{part.max() + 1} folds of rows. Rows that share weather may lie in different folds."
    return rotate(part, description, "rows")


_METHODS: dict[str, _Method] = {
    "auto": _auto,
    "blocks": by_blocks,
    "groups": by_groups,
    "leave-one-out": by_groups,
    "date": by_date,
    "years": by_years,
    "alternating": by_turns,
    "sites": by_sites,
    "sites-and-times": _sites_and_times,
    "regions": by_regions,
    "rows": _rows,
}
