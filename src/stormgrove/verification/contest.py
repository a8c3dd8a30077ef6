"""Several forecasts of the same outcomes, scored on the same resamples."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, suggestion
from ..recipe.verification import Grouping, Verification
from ..tasks import map_threads
from .blocks import Blocks, make_blocks
from .cases import TENTHS, Cases, Options
from .distributions import Quantiles, quantile_columns
from .groups import Groups, group_places, group_rows, numeric_column
from .scores import ALL_SCORES, SCORES
from .totals import Totals

MAIN = "forecast"
HEADLINE = {"event": "brier", "amount": "rmse"}
# With fewer rows, a climatology taken from the sample itself mostly repeats each outcome.
FEWEST_FOR_CLIMATOLOGY = 30
# Resamples in which a score is undefined (no event was drawn, say) are left out, up to this share.
_MOST_UNDEFINED = 0.1
_FEWEST_FOR_THREADS = 5000
_Draws = dict[str, np.ndarray]


@dataclass(frozen=True)
class Contest:
    kind: str
    entries: Mapping[str, Cases]
    """`MAIN`, which is complete, then its rivals, which may have gaps."""
    blocks: Blocks
    settings: Verification
    seed: int = 0

    @property
    def main(self) -> Cases:
        return self.entries[MAIN]

    def __len__(self) -> int:
        return len(self.main.observed)

    def take(self, rows: np.ndarray) -> "Contest":
        entries = {name: cases.take(rows) for name, cases in self.entries.items()}
        return replace(self, entries=entries, blocks=self.blocks.take(rows))

    def against(self, rivals: Iterable[str]) -> "Contest":
        names = [MAIN, *rivals]
        for name in names:
            if name not in self.entries:
                raise InputError(
                    f"There is no baseline or variant {name!r}. {suggestion(name, self.entries)}"
                )
        return replace(self, entries={name: self.entries[name] for name in names})

    @property
    def shared_rows(self) -> np.ndarray:
        """A mask of the cases for which every entry has a forecast."""
        return np.logical_and.reduce([np.isfinite(cases.forecast) for cases in self.entries.values()])

    def shared(self) -> "Contest":
        return self if (rows := self.shared_rows).all() else self.take(rows)

    def score_names(self) -> list[str]:
        """Every score that these cases allow."""
        names = [name for name, score in SCORES.items() if score.kind == self.kind]
        names[2:2] = [f"bss_{reference}" for reference in self.main.references]
        return names + ["crps", "twcrps", "coverage", "coverage_top"] * (self.main.quantiles is not None)

    def assess(self, scores: Sequence[str] | None = None) -> dict[str, Any]:
        """`n` and `scores` of the main forecast, and the same for each of its `rivals`.

        A rival also has `difference` (main minus rival, for each score) and `improvement` (the share of
        the rival's Brier score or RMSE that the main forecast removes). Both are paired: they come from
        the cases that the two share, and from the same resamples of them.
        """
        names = list(scores or self.score_names())
        whole = [name for name, cases in self.entries.items() if np.isfinite(cases.forecast).all()]
        undefined = dict.fromkeys(names, np.full(1, np.nan))
        draws = self.against(whole)._resample(names) if len(self) else dict.fromkeys(whole, undefined)
        rivals = {}
        for name in list(self.entries)[1:]:
            if name in whole:
                rivals[name] = self._compared(draws[MAIN], draws[name])
            else:
                rivals[name] = self.against([name]).shared().assess(names)["rivals"][name]
        return {"n": len(self), "scores": self._estimates(draws[MAIN]), "rivals": rivals}

    def assess_by(self, groups: Groups, scores: Sequence[str] | None = None) -> dict[str, dict[str, Any]]:
        return {groups.labels[at]: self.take(rows).assess(scores) for at, rows in groups.rows()}

    def intervals(self) -> dict[str, Any]:
        """How the intervals were made, or why there are none."""
        blocks, settings = self.blocks, self.settings
        note = blocks.shortage or (
            f"Intervals are {100 * settings.confidence:g} % intervals from {settings.resamples:,} paired "
            f"resamples of {blocks.count:,} {blocks.noun}."
        )
        if blocks.method == "row" and not blocks.shortage:
            note += " Rows that share weather are not independent, so the intervals may be too narrow."
        return {
            "method": blocks.method,
            "blocks": blocks.count,
            "resamples": 0 if blocks.shortage else settings.resamples,
            "confidence": settings.confidence,
            "note": note,
        }

    def _resample(self, scores: Sequence[str]) -> dict[str, _Draws]:
        """For each entry and score: its value, then its value in each resample."""
        if self.blocks.shortage:
            return {name: _evaluate(Totals(cases), scores) for name, cases in self.entries.items()}
        rounds = [
            self._round(scores, *each) for each in self.blocks.rounds(self.settings.resamples, self.seed)
        ]
        return {
            name: {
                score: np.concatenate([first[:1], *(each[at][score][1:] for each in rounds)])
                for score, first in rounds[0][at].items()
            }
            for at, name in enumerate(self.entries)
        }

    def _round(self, scores: Sequence[str], order: np.ndarray, *blocks: np.ndarray) -> list[_Draws]:
        def evaluate(cases: Cases) -> _Draws:
            return _evaluate(Totals(cases.take(order), *blocks), scores)

        if len(order) < _FEWEST_FOR_THREADS:
            return list(map(evaluate, self.entries.values()))
        return map_threads(evaluate, self.entries.values())

    def _estimates(self, draws: _Draws) -> dict[str, dict[str, float | None]]:
        return {name: self._estimate(values) for name, values in draws.items()}

    def _estimate(self, values: np.ndarray) -> dict[str, float | None]:
        if not np.isfinite(values[0]):
            return {"value": None, "low": None, "high": None}
        resampled = np.sort(values[1:][np.isfinite(values[1:])])
        if len(resampled) <= (1 - _MOST_UNDEFINED) * (len(values) - 1):
            return {"value": float(values[0]), "low": None, "high": None}
        beyond = int(self.blocks.tail(self.settings.confidence) * len(resampled))
        return {
            "value": float(values[0]),
            "low": float(resampled[beyond]),
            "high": float(resampled[-1 - beyond]),
        }

    def _compared(self, main: _Draws, rival: _Draws) -> dict[str, Any]:
        differences = {name: main[name] - rival[name] for name in rival if name in main}
        result = {
            "n": len(self),
            "scores": self._estimates(rival),
            "difference": self._estimates(differences),
        }
        if (headline := HEADLINE[self.kind]) in rival:
            with np.errstate(divide="ignore", invalid="ignore"):
                result["improvement"] = self._estimate(1 - main[headline] / rival[headline])
        return result


def _evaluate(totals: Totals, scores: Sequence[str]) -> _Draws:
    has_interval = totals.cases.distribution.has_interval
    return {name: ALL_SCORES[name].of(totals) for name in scores if has_interval or "coverage" not in name}


def given_climatology(table: pd.DataFrame, name: str) -> bool:
    return (column := f"{name}_climatology") in table and bool(table[column].notna().all())


def _probabilities(column: pd.Series) -> np.ndarray:
    values = numeric_column(column)
    if ((values < -1e-6) | (values > 1 + 1e-6)).any():
        raise InputError(
            f"{column.name!r} runs from {np.nanmin(values):g} to {np.nanmax(values):g}, so it is no "
            "probability. Give probabilities from 0 to 1, or yes and no as 1 and 0."
        )
    return values


def _climatologies(table: pd.DataFrame, observed: np.ndarray) -> dict[str, np.ndarray]:
    """The columns monthly_climatology and local_climatology, or else the frequencies in these rows."""
    found = {}
    for name in ("monthly", "local"):
        if given_climatology(table, name):
            found[name] = _probabilities(table[f"{name}_climatology"])
            continue
        if name == "monthly":
            groups = group_rows(table[["time"]], Grouping(by="month_of_year")) if "time" in table else None
        else:
            groups = group_places(table)
        if groups and groups.labels and len(table) >= FEWEST_FOR_CLIMATOLOGY * len(groups.labels):
            found[name] = np.append(groups.means(observed), observed.mean())[groups.codes]
    return found


def _quantiles(table: pd.DataFrame, name: str) -> Quantiles | None:
    columns = quantile_columns(table, "" if name == MAIN else f"{name}_")
    if len(columns) < 2:
        return None
    values = np.column_stack([numeric_column(table[column]) for column in columns])
    if np.isnan(values).all():
        return None
    if (crossing := (np.diff(values, axis=1) < 0).any(axis=1)).any():
        raise InputError(
            f"The quantiles {', '.join(columns)} cross in {crossing.sum():,} rows. Sort them within each row."
        )
    return Quantiles(np.array(list(columns.values())), values)


def complete_rows(table: pd.DataFrame) -> pd.DataFrame:
    """The rows with an outcome and a forecast, all its quantiles included."""
    needed = ["observed", MAIN, *quantile_columns(table)]
    known = np.logical_and.reduce([np.isfinite(numeric_column(table[name])) for name in needed])
    if not known.any():
        raise InputError(f"None of the {len(table):,} rows has both a forecast and an observation to verify.")
    return (table if known.all() else table[known]).reset_index(drop=True)


def make_contest(
    table: pd.DataFrame, *, kind: str, rivals: Sequence[str] = (), settings: Verification, seed: int = 0
) -> Contest:
    """From `complete_rows` with `observed`, `forecast`, the rivals' columns and any keys."""
    observed = numeric_column(table["observed"])
    levels = tuple(sorted({0.0, 1.0, *(settings.probability_levels or TENTHS)}))
    tail_from = settings.tail_from
    if tail_from is None and kind == "amount":
        tail_from = float(np.quantile(observed, 0.95))
    options = Options(settings.warn_at, settings.cost_loss, levels, tail_from)
    references = _climatologies(table, observed) if kind == "event" else {}
    entries = {}
    for name in (MAIN, *rivals):
        forecast = (_probabilities if kind == "event" else numeric_column)(table[name])
        if quantiles := _quantiles(table, name) if kind == "amount" else None:
            # A missing range would otherwise count as one that missed the outcome.
            forecast = np.where(np.isfinite(quantiles.values).all(axis=1), forecast, np.nan)
        entries[name] = Cases(forecast, observed, options, references, quantiles)
    return Contest(kind, entries, make_blocks(table, settings), settings, seed)
