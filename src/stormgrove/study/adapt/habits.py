"""How a model's predictors behaved in training, and whether new rows behave the same.

Weather moves predictors together, and a change of weather model moves one without the others. So each
predictor is held against its closest partners, and against how much it varied from week to week.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...learn import Model
from ...tables import Samples
from ...tasks import some_of

FEWEST_ROWS, FEWEST_DAYS, FEWEST_WEEKS = 100, 21, 8
_MOST_VALUES, _MOST_ROWS = 2_000_000, 30_000
_PARTNERS, _CLOSE, _KNOTS = 3, 0.8, 12
_SPREADS, _DRIFTS, _LEAST_SHARE = 3.0, 1.5, 0.1
"""A tie breaks past these multiples of its scatter, its largest weekly drift and the predictor's spread."""
_SEASON_DAYS = 90
"""Fewer days may be one odd spell of weather, so their quartiles are allowed a whole standard deviation."""
_LEVELS = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class Shift:
    size: float
    """In the predictor's unit."""
    partner: str | None = None


def habits(model: Model, samples: Samples, rows: np.ndarray) -> dict[str, Any]:
    """JSON for `model.history["habits"]`. It holds summaries, and no row."""
    names = [each.name for each in model.features if not each.categories]
    most = min(_MOST_ROWS, max(_MOST_VALUES // max(len(names), 1), 2000))
    rows = some_of(rows, most)
    if not names or len(rows) < FEWEST_ROWS:
        return {}
    table = pd.DataFrame({name: samples.column(name)[rows] for name in names}, dtype=float)
    weeks = _weeks(samples.columns["time"].iloc[rows]) if "time" in samples.columns else []
    with np.errstate(invalid="ignore", divide="ignore"):
        likeness = np.atleast_2d(np.corrcoef(table.fillna(table.mean()).to_numpy(), rowvar=False))
    likeness = np.nan_to_num(np.abs(likeness)) - np.eye(len(names))
    found: dict[str, Any] = {}
    for name, own in zip(names, likeness, strict=True):
        values = table[name].to_numpy()
        partners = [names[at] for at in np.argsort(-own)[:_PARTNERS] if own[at] >= _CLOSE]
        ties = {partner: _tie(values, table[partner].to_numpy(), weeks) for partner in partners}
        found[name] = {"ties": {partner: tie for partner, tie in ties.items() if tie}}
    if len(weeks) >= FEWEST_WEEKS:
        week_of = np.full(len(table), np.nan)
        for number, week in enumerate(weeks):
            week_of[week] = number
        weekly = table.groupby(week_of).quantile(np.array(_LEVELS)).groupby(level=1)
        lows, highs, spreads = weekly.min(), weekly.max(), table.std()
        for name in lows.dropna(axis=1):
            found[name] |= {
                "quartiles": [_short(lows[name]), _short(highs[name])],
                "spread": float(spreads[name]),
            }
    return found


def _weeks(times: pd.Series) -> list[np.ndarray]:
    weeks = times.reset_index(drop=True).pipe(lambda each: each.groupby(each.dt.floor("7D")).indices)
    return [rows for rows in weeks.values() if len(rows) >= 20]


def _short(values: Any) -> list[float]:
    return [float(f"{value:.7g}") for value in values]


def _tie(values: np.ndarray, partner: np.ndarray, weeks: list[np.ndarray]) -> dict[str, Any] | None:
    """The usual value for each value of the partner, and the departure that would be a shift."""
    both = np.flatnonzero(~np.isnan(values + partner))
    if len(both) < FEWEST_ROWS:
        return None
    bins = both[np.argsort(partner[both], kind="stable")][: len(both) // _KNOTS * _KNOTS].reshape(_KNOTS, -1)
    knots, first = np.unique(np.median(partner[bins], axis=1), return_index=True)
    if len(knots) < _KNOTS / 2:
        return None
    tie: dict[str, Any] = {"partner": _short(knots), "usual": _short(np.median(values[bins], axis=1)[first])}
    departures = _departures(tie, values, partner)
    scatter = 1.4826 * np.nanmedian(np.abs(departures))
    weekly = [own[~np.isnan(own)] for own in (departures[week] for week in weeks)]
    drift = max((abs(np.median(own)) for own in weekly if len(own) >= 20), default=0)
    limit = max(_SPREADS * scatter, _DRIFTS * drift, _LEAST_SHARE * values[both].std())
    return tie | {"limit": float(limit)} if limit > 0 else None


def _departures(tie: dict[str, Any], values: np.ndarray, partner: np.ndarray) -> np.ndarray:
    """Missing where the partner lies beyond what training shows."""
    return values - np.interp(partner, tie["partner"], tie["usual"], left=np.nan, right=np.nan)


def broken_ties(known: dict[str, Any], table: pd.DataFrame) -> dict[str, Shift]:
    """The predictors that moved against a partner. Of a pair, it is the one that left its others too."""
    moves: dict[str, dict[str, tuple[float, float]]] = {name: {} for name in table}
    for name in table:
        for partner, tie in known.get(name, {}).get("ties", {}).items():
            if partner in table:
                departures = _departures(tie, table[name].to_numpy(), table[partner].to_numpy())
                if np.count_nonzero(~np.isnan(departures)) >= FEWEST_ROWS:
                    size = float(np.nanmedian(departures))
                    moves[name][partner] = size, abs(size) / tie["limit"]

    def elsewhere(name: str, but: str) -> float | None:
        return min((share for other, (_, share) in moves[name].items() if other != but), default=None)

    shifts = {}
    for name, own in moves.items():
        for partner, (size, share) in sorted(own.items(), key=lambda item: item[1][1]):
            ours, theirs = elsewhere(name, partner), elsewhere(partner, name)
            if share > 1 and (ours is None or theirs is None or ours >= theirs / 2):
                shifts[name] = Shift(size, partner)
    return shifts


def left_weekly_bounds(known: dict[str, Any], table: pd.DataFrame, days: int) -> dict[str, Shift]:
    """The predictors with a quartile beyond that of every training week. It takes weeks of rows to tell."""
    shifts = {}
    for name in table:
        if (bounds := known.get(name, {}).get("quartiles")) and table[name].count() >= FEWEST_ROWS:
            quartiles = np.nanquantile(table[name].to_numpy(), _LEVELS)
            beyond = quartiles - np.clip(quartiles, *bounds)
            if np.abs(beyond).max() > known[name]["spread"] * (_LEAST_SHARE if days >= _SEASON_DAYS else 1):
                shifts[name] = Shift(float(beyond[np.abs(beyond).argmax()]))
    return shifts
