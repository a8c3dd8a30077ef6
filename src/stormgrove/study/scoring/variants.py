"""Variants of the model, compared with it on the same cases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from ...report import Picture, Section, Table
from ...report.figures.charts import Series, interval_chart, line_chart, score_scatter
from ...verification.contest import MAIN, Contest
from .context import HeldOut, Part, shown
from .diagrams import event_diagrams, scatter_diagrams
from .tables import cell, rival_table

# More curves than this cannot be told apart in one diagram.
_MOST_IN_DIAGRAM = 5
_SETTING_LABELS = {"training_cases": "Storms or days in training"}


@dataclass(frozen=True)
class Sweep:
    """Variants that differ in one setting, such as tree depth or the number of training storms."""

    setting: str
    columns: Mapping[Any, str]
    """Each value of the setting, and the variant (or "forecast") made with it."""
    series: str = ""
    """Sweeps of the same setting share a figure, with a line for each series."""


def _paired_chart(held: HeldOut, rivals: list[str]) -> Picture:
    gains = Series.of([held.result(name).get("improvement") for name in rivals])
    across = f"Model's reduction in {held.label(held.headline, unit=False)} (%)"
    draw = partial(
        interval_chart, [shown(name) for name in rivals], gains.scaled(100), across=across, level=0
    )
    caption = (
        "Paired differences. Right of the line the model is better; an interval across it leaves that open."
    )
    return Picture("paired-differences", draw, caption)


def _score_charts(held: HeldOut, variants: list[str]) -> list[Part]:
    """Only forecasts of every case can stand side by side."""
    if not held.complete(variants):
        return []
    names = [MAIN, *held.complete([*variants, *held.informed_baselines])]
    labels = [shown(name) for name in names]
    pictures: list[Part] = []
    for score in held.leading_scores:
        series = Series.of([held.result(name)["scores"][score] for name in names])
        draw = partial(interval_chart, labels, series, across=held.label(score))
        pictures.append(
            Picture(f"{score}-by-model", draw, f"{held.label(score)} of each forecast, with its interval.")
        )
    if held.kind == "event":
        auc, bss = (
            Series.of([held.result(name)["scores"][score] for name in names]) for score in ("auc", "bss")
        )
        draw = partial(score_scatter, labels, auc, bss, across=held.label("auc"), up=held.label("bss"))
        pictures.append(
            Picture("bss-against-auc", draw, "Brier skill against ROC area. The best lie at top right.")
        )
    return pictures


def _comparison(held: HeldOut, title: str, names: Sequence[str]) -> Section:
    contest = held.contest.against(names).shared()
    if not len(contest):
        return Section(title, ["These forecasts have no cases in common."])
    draw = event_diagrams if held.kind == "event" else scatter_diagrams
    fewer = [f"On the {len(contest):,} cases that all of these forecast."] * (
        len(contest) < len(held.contest)
    )
    return Section(title, [*fewer, *draw(held, contest, stem=f"{title}-")])


def variant_section(held: HeldOut, sweeps: Sequence[Sweep]) -> Section:
    swept = {name for sweep in sweeps for name in sweep.columns.values()}
    variants = [name for name in held.variants if name not in swept]
    parts: list[Part] = []
    if variants:
        parts += [
            "Each variant is compared with the model on the same cases and resamples. Intervals that overlap "
            "can hide a clear difference, so judge by the paired one. Among many variants, a few will "
            "differ by chance, and one that is picked for its score here will do less well later.",
            rival_table(held, variants),
            _paired_chart(held, [*variants, *held.informed_baselines]),
            *_score_charts(held, variants),
        ]
    comparisons = held.settings.comparisons
    if not comparisons and 0 < len(variants) <= _MOST_IN_DIAGRAM:
        comparisons = {"The variants side by side": variants}
    parts += [_comparison(held, title, names) for title, names in comparisons.items()]
    return Section("Variants", parts)


def _steps(held: HeldOut, sweep: Sweep) -> list[dict[str, Any]]:
    """The scores at each value of the setting, and their paired change from the value before."""
    entries = held.contest.against(sweep.columns.values()).shared()
    names = list(sweep.columns.values())
    steps = []
    for before, name in pairwise(["", *names]):
        pair = {MAIN: entries.entries[name]} | ({"before": entries.entries[before]} if before else {})
        contest: Contest = replace(entries, entries=pair)
        result = contest.assess(held.leading_scores)
        change = result["rivals"].get("before", {}).get("difference")
        steps.append({"n": result["n"], "scores": result["scores"], "change": change})
    return steps


def _sweep_parts(held: HeldOut, setting: str, sweeps: list[Sweep]) -> list[Part]:
    values = list(dict.fromkeys(value for sweep in sweeps for value in sweep.columns))
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    if numeric:
        values.sort()
    results = {}
    for sweep in sweeps:
        sweep = replace(
            sweep, columns={value: sweep.columns[value] for value in values if value in sweep.columns}
        )
        results[sweep.series or shown(MAIN)] = dict(zip(sweep.columns, _steps(held, sweep), strict=True))
    held.scores.setdefault("sweeps", {})[setting] = {
        name: {str(value): step for value, step in steps.items()} for name, steps in results.items()
    }
    places = np.array(values, dtype=float) if numeric else [str(value) for value in values]
    parts: list[Part] = []
    across = _SETTING_LABELS.get(setting, setting)
    for score in held.leading_scores:
        series = {
            name: Series.of([steps.get(value, {}).get("scores", {}).get(score) for value in values])
            for name, steps in results.items()
        }
        draw = partial(line_chart, places, series, across=across, up=held.label(score))
        parts.append(Picture(f"{score}-against-{setting}", draw, f"{held.label(score)} against {setting}."))
    rows = [
        [
            name,
            str(value),
            cell(step["scores"], held.headline),
            *(cell(step["change"], each) for each in held.leading_scores),
        ]
        for name, steps in results.items()
        for value, step in steps.items()
    ]
    header = [
        "Series",
        setting,
        held.label(held.headline),
        *(f"Change in {held.label(each)}" for each in held.leading_scores),
    ]
    return [*parts, Table(header, rows, "Paired change from the row above", folded=True)]


def sweep_section(held: HeldOut, sweeps: Sequence[Sweep]) -> Section:
    settings = dict.fromkeys(sweep.setting for sweep in sweeps)
    parts = [
        Section(name, _sweep_parts(held, name, [each for each in sweeps if each.setting == name]))
        for name in settings
    ]
    return Section("Sensitivity", parts)
