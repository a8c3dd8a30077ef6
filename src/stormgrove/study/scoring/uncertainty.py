"""For amounts: how good the quantiles and exceedance probabilities are, and errors by size."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ...recipe.thresholds import Threshold
from ...report import Picture, Section, Table
from ...report.figures.amounts import histogram
from ...report.figures.charts import Series, line_chart
from ...report.figures.probability import attributes_diagram
from ...verification import curves
from ...verification.cases import Cases
from ...verification.contest import MAIN, Contest
from ...verification.groups import numeric_column
from ...verification.summary import arranged
from .context import HeldOut, Part, shown
from .tables import cell, group_table


def _exceedance_contest(held: HeldOut, column: str, threshold: Threshold) -> Contest:
    """A rival without probabilities of its own says yes where its amount passes the threshold."""
    unit, contest = held.units.get("observed"), held.contest
    observed = threshold.holds(contest.main.observed, unit).astype(np.float64)
    entries = {}
    for name, cases in contest.entries.items():
        if (own := column if name == MAIN else f"{name}_{column}") in held.table:
            forecast = numeric_column(held.table[own])
        else:
            forecast = np.where(np.isnan(cases.forecast), np.nan, threshold.holds(cases.forecast, unit))
        entries[name] = Cases(forecast, observed, cases.options)
    return replace(contest, kind="event", entries=entries).take(np.isfinite(entries[MAIN].forecast))


def _exceedance_parts(held: HeldOut, exceedances: Mapping[str, Threshold]) -> list[Part]:
    pictures: list[Part] = []
    rows, scores = [], ("brier", "bss", "auc", "pr_auc")
    for column, threshold in exceedances.items():
        contest = _exceedance_contest(held, column, threshold)
        result, events = contest.assess(scores), int(contest.main.observed.sum())
        held.scores.setdefault("exceedance", {})[str(threshold)] = arranged(result, held.roster) | {
            "events": events
        }
        for name, each in ({MAIN: result} | result["rivals"]).items():
            if name in (MAIN, *held.informed_baselines) or f"{name}_{column}" in held.table:
                own = [cell(each["scores"], score) for score in scores[1:]]
                own_events = int(contest.against([name]).shared().main.observed.sum())
                rows.append([str(threshold), shown(name), own_events, *own, cell(each, "improvement", 100)])
        if events:
            curve = {f"Model, {threshold}": curves.reliability_with_intervals(contest)}
            draw = partial(attributes_diagram, curve, {}, contest.main.observed.mean())
            pictures.append(
                Picture(
                    f"attributes-{threshold}",
                    draw,
                    f"Attributes diagram of the probability of a value {threshold}.",
                )
            )
    header = [
        "Event",
        "Forecast",
        "Events",
        *map(held.label, scores[1:]),
        "Model's reduction in Brier score (%)",
    ]
    caption = "Exceedance. A forecast without probabilities counts as yes or no."
    return [*pictures, Table(header, rows, caption)] if rows else []


def uncertainty_section(held: HeldOut, exceedances: Mapping[str, Threshold]) -> Section:
    parts: list[Part] = []
    if pit := held.scores.get("pit"):
        scores = ("crps", "twcrps", "coverage", "coverage_top")
        names = [
            name for name, cases in held.contest.entries.items() if cases.quantiles or name in held.baselines
        ]
        rows = [
            [
                shown(name),
                *(cell(held.result(name)["scores"], each) for each in scores),
                cell(held.result(name).get("difference"), "crps"),
                held.result(name)["n"],
            ]
            for name in names
        ]
        parts.append(Table(["Forecast", *map(held.label, scores), "Model's CRPS minus this", "Cases"], rows))
        draw = partial(
            histogram,
            np.array(pit["density"]),
            np.array(pit["edges"]),
            across="Quantile at which the outcome fell",
            up="Relative frequency",
            ideal=1,
        )
        caption = (
            "PIT histogram. It is flat for a calibrated forecast; high ends mean too narrow a range, "
            "a hump too wide a range, and a slope a bias."
        )
        parts.append(Picture("pit", draw, caption))
    return Section("Uncertainty", parts + _exceedance_parts(held, exceedances))


def band_section(held: HeldOut) -> Section:
    pictures: list[Part] = []
    tables: list[Part] = []
    for side, results in held.scores.get("bands", {}).items():
        series = {shown(MAIN): Series.of([each["scores"]["bias"] for each in results.values()])}
        for name in held.complete(held.informed_baselines)[:3]:
            series[shown(name)] = Series.of(
                [each["baselines"][name]["scores"]["bias"] for each in results.values()]
            )
        across = side.capitalize() + held.unit_of("observed")
        draw = partial(line_chart, list(results), series, across=across, up=held.label("bias"), level=0)
        caption = (
            "Bias by the size of the model's forecast. Its own should be near zero throughout."
            if side == MAIN
            else "Bias by the size of the outcome. Even a sound forecast falls short of the largest outcomes."
        )
        pictures.append(Picture(f"bias-by-{side}", draw, caption))
        tables.append(group_table(held, across, results, ("bias", "mae", "rmse"), f"Errors by {side} value"))
    return Section("Errors by band", pictures + tables)
