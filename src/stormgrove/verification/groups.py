"""Dividing rows by a column, by bins of it, by period or by place."""

import calendar
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..errors import InputError, suggestion
from ..recipe.verification import PERIODS, Grouping
from .cases import bin_index, lowered

MOST_GROUPS = 10_000
# A column of fractions with more values than this is binned.
_MOST_VALUES = 30
_SEASONS = ("DJF", "MAM", "JJA", "SON")


@dataclass(frozen=True)
class Groups:
    name: str
    labels: list[str]
    codes: np.ndarray
    """The position in `labels` of each row's group; −1 for a row in none."""
    centres: np.ndarray | None = None
    """Where each group lies on a numeric axis, if it does."""

    def take(self, rows: np.ndarray) -> "Groups":
        return replace(self, codes=self.codes[rows])

    def rows(self) -> Iterator[tuple[int, np.ndarray]]:
        """The position and the rows of each group that has any."""
        order = np.argsort(self.codes, kind="stable")
        bounds = np.searchsorted(self.codes[order], np.arange(len(self.labels) + 1))
        for position in np.flatnonzero(np.diff(bounds)):
            yield int(position), order[bounds[position] : bounds[position + 1]]

    def means(self, values: np.ndarray) -> np.ndarray:
        """The mean of the known values in each group; NaN where there are none."""
        return pd.Series(values).groupby(self.codes).mean().reindex(range(len(self.labels))).to_numpy()

    def counts(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.codes + 1, weights, len(self.labels) + 1)[1:]

    def crossed(self, other: "Groups") -> "Groups":
        """Every pair of groups, with `other` changing fastest."""
        _refuse_too_many(f"{self.name} against {other.name}", len(self.labels) * len(other.labels))
        codes = np.where(
            np.minimum(self.codes, other.codes) < 0, -1, self.codes * len(other.labels) + other.codes
        )
        return Groups(self.name, [f"{one}, {two}" for one in self.labels for two in other.labels], codes)


def _refuse_too_many(name: str, count: float) -> None:
    if count > MOST_GROUPS:
        raise InputError(
            f"Grouping by {name!r} makes {count:,.0f} groups, and the limit is {MOST_GROUPS:,}. "
            "Choose another column, a longer period or wider bins."
        )


def round_width(span: float, bins: int) -> float:
    """A width of 1, 2 or 5 times a power of ten that cuts `span` into at most about `bins`."""
    power = 10 ** np.floor(np.log10((span or 1) / bins))
    return float(next(step * power for step in (1, 2, 5, 10) if step * power * bins >= span))


def even_edges(low: float, high: float, width: float) -> np.ndarray:
    first = np.floor(low / width)
    return np.arange(first, max(np.ceil(high / width), first + 1) + 1) * width + 0.0


def _binned(values: np.ndarray, grouping: Grouping) -> Groups:
    known = values[np.isfinite(values)]
    low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
    if grouping.edges:
        edges = np.array(grouping.edges)
    else:
        width = grouping.width or round_width(high - low, 12)
        _refuse_too_many(grouping.by, (high - low) / width)
        edges = even_edges(low, high, width)
    inside = (values >= lowered(edges[0])) & (-values >= lowered(-edges[-1]))
    labels = [f"{edges[at]:.7g} to {edges[at + 1]:.7g}" for at in range(len(edges) - 1)]
    return Groups(
        grouping.by, labels, np.where(inside, bin_index(values, edges), -1), (edges[1:] + edges[:-1]) / 2
    )


def _by_period(times: pd.Series, period: str) -> Groups:
    if period == "hour":
        hours = times.dt.hour
        codes, found = pd.factorize(hours, sort=True)
        return Groups("hour (UTC)", [f"{hour:02.0f}" for hour in found], codes, found.to_numpy(np.float64))
    if period in ("season", "month_of_year"):
        codes, found = pd.factorize(
            times.dt.month % 12 // 3 if period == "season" else times.dt.month, sort=True
        )
        names = _SEASONS if period == "season" else calendar.month_abbr
        # A winter runs from October to March, so start after the longest gap.
        first = int(np.argmax(np.diff(found, prepend=found[-1] - len(names)))) if len(found) else 0
        codes = np.where(codes < 0, -1, (codes - first) % max(len(found), 1))
        return Groups(period.replace("_", " "), [names[int(each)] for each in np.roll(found, -first)], codes)
    codes, periods = pd.factorize(times.dt.to_period(period[0].upper()), sort=True)
    form = {"year": "%Y", "month": "%Y-%m"}.get(period, "%Y-%m-%d")
    _refuse_too_many(period, len(periods))
    return Groups(period, list(periods.start_time.strftime(form)), codes)


def group_rows(table: pd.DataFrame, grouping: Grouping) -> Groups:
    """A column of the name comes before a period of it. Weeks start on Monday."""
    name = grouping.by
    if name not in table:
        if name not in PERIODS:
            raise InputError(f"There is no column or period {name!r}. {suggestion(name, [*table, *PERIODS])}")
        if "time" not in table:
            raise InputError(f"Grouping by {name} needs times, and the table has none. Name its time column.")
        if name != "hour" or not (grouping.edges or grouping.width):
            return _by_period(table["time"], name)
    column = table[name] if name in table else table["time"].dt.hour
    if grouping.edges or grouping.width:
        return _binned(numeric_column(column), grouping)
    if column.dtype.kind == "f" and (column.dropna() % 1 != 0).any() and column.nunique() > _MOST_VALUES:
        return _binned(numeric_column(column), grouping)
    # Folds keep their order of appearance, in which "10" follows "9".
    codes, found = pd.factorize(column, sort=name != "fold" or column.dtype.kind in "iuf")
    _refuse_too_many(name, len(found))
    if column.dtype.kind in "iuf":
        centres = found.to_numpy(np.float64)
        return Groups(
            name, [f"{each:.0f}" if each % 1 == 0 else f"{each:.7g}" for each in centres], codes, centres
        )
    return Groups(name, [str(each) for each in found], codes)


def numeric_column(column: pd.Series) -> np.ndarray:
    if column.dtype.kind not in "biuf":
        raise InputError(f"Column {column.name!r} must hold numbers for this use. Choose a numeric column.")
    return column.to_numpy(np.float64, na_value=np.nan)


def group_places(table: pd.DataFrame) -> Groups | None:
    """Sites, or else distinct positions, merged into ever larger boxes until they are few enough."""
    if "site" in table and 0 < table["site"].nunique() <= MOST_GROUPS:
        return group_rows(table, Grouping(by="site"))
    if not {"latitude", "longitude"} <= set(table):
        return None
    position = table["latitude"].to_numpy(np.float64) + 1j * table["longitude"].to_numpy(np.float64)
    for degrees in (1e-4, 0.02, 0.1, 0.25, 0.5, 1, 3):
        codes, found = pd.factorize(np.round(position / degrees))
        if len(found) <= MOST_GROUPS:
            break
    labels = [f"{each.real:.6g}, {each.imag:.6g}" for each in found * degrees]
    return Groups("position", labels, codes) if labels else None
