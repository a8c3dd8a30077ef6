"""Scores, frequencies and counts by period or column."""

from functools import partial
from typing import Any

import numpy as np

from ...recipe.verification import Frequency, Grouping
from ...report import Picture, Section, Table
from ...report.figures.amounts import histogram
from ...report.figures.charts import Series, count_bars, heat_map, line_chart
from ...verification import curves
from ...verification.blocks import FEWEST_BLOCKS
from ...verification.cases import bin_index
from ...verification.contest import MAIN, Contest
from ...verification.groups import Groups, group_rows
from ...verification.summary import by_group
from .context import HeldOut, Part, described, places_of, shown
from .tables import group_table


def _usual_period(held: HeldOut) -> list[Grouping]:
    if "time" not in held.table or held.table["time"].nunique() < 2:
        return []
    days = (held.table["time"].max() - held.table["time"].min()).days
    return [Grouping(by="year" if days > 1500 else "month" if days > 75 else "week" if days > 20 else "day")]


def _series(groups: Groups, results: dict[str, Any], name: str, score: str, under: str = "rivals") -> Series:
    found = [results.get(label) for label in groups.labels]
    return Series.of(
        [each and (each if name == MAIN else each[under][name])["scores"][score] for each in found]
    )


def _is_ordered(held: HeldOut, grouping: Grouping, groups: Groups) -> bool:
    return groups.centres is not None or grouping.by not in held.table


def breakdown_section(held: HeldOut) -> Section:
    parts: list[Part] = []
    tables: list[Part] = []
    rivals = held.strongest_baselines[:2]
    charted = ("bss", "auc") if held.kind == "event" else ("rmse", "bias")
    for grouping in _usual_period(held) if held.settings.scores_by is None else held.settings.scores_by:
        groups = group_rows(held.table, grouping)
        results = by_group(
            held.contest.against(rivals), groups, {"baselines": {name: name for name in rivals}}
        )
        held.scores["by"][grouping.by] = results
        if len(results) < 2:
            continue
        for score in charted:
            # A climatology's ROC area within a period says nothing, and its lack of skill hides the detail.
            names = held.complete(
                name for name in rivals if name in held.informed_baselines or score == "rmse"
            )
            series = {
                shown(name): _series(groups, results, name, score, "baselines") for name in (MAIN, *names)
            }
            model = series[shown(MAIN)]
            caption = f"{held.label(score)} by {groups.name}."
            caption += " Skill is against each group's own base rate." if score == "bss" else ""
            if (np.isfinite(model.value) & np.isnan(model.low)).any():
                caption += f" An interval needs {FEWEST_BLOCKS} {held.contest.blocks.noun}"
                caption += ", and events in several." if held.kind == "event" else "."
            draw = partial(
                line_chart,
                places_of(groups),
                series,
                across=held.axis(groups),
                up=held.label(score),
                level=0 if score in ("bias", "bss") else None,
                joined=groups.centres is not None,
                floor=-1 if score == "bss" else None,
            )
            parts.append(Picture(f"{score}-by-{groups.name}", draw, caption))
        scores = ["base_rate" if held.kind == "event" else "bias", *held.leading_scores]
        tables.append(group_table(held, groups.name, results, scores, f"Scores by {groups.name}"))
    return Section(
        "Scores by period" if held.settings.scores_by is None else "Scores by group", parts + tables
    )


def _measure(held: HeldOut) -> tuple[str, float]:
    return ("Frequency (%)", 100) if held.kind == "event" else (f"Mean{held.unit_of('observed')}", 1)


def _frequency_curves(
    held: HeldOut, contest: Contest, groups: Groups, wanted: Frequency, scope: str
) -> tuple[Picture, list[list[Any]]]:
    up, factor = _measure(held)
    results = contest.assess_by(groups, ["mean_forecast", "mean_observed"])
    truth = _series(groups, results, MAIN, "mean_observed").scaled(factor)
    series = {
        shown(name): _series(groups, results, name, "mean_forecast").scaled(factor)
        for name in contest.entries
    }
    errors = {name: float(np.nanmean(np.abs(each.value - truth.value))) for name, each in series.items()}
    held.scores.setdefault("frequencies", []).append(
        {"by": wanted.by, "where": described(wanted.where), "mae": errors, "groups": results}
    )
    draw = partial(
        line_chart,
        places_of(groups),
        series,
        across=held.axis(groups),
        up=up,
        truth=truth,
        joined=_is_ordered(held, wanted, groups),
    )
    picture = Picture(
        f"frequency-by-{groups.name}", draw, f"Modelled and observed by {groups.name}{scope}, with intervals."
    )
    return picture, [[groups.name + scope, name, error] for name, error in errors.items()]


def _heat_maps(held: HeldOut, contest: Contest, across: Groups, up: Groups, scope: str) -> list[Part]:
    label, factor = _measure(held)
    cells = up.crossed(across)
    sources = {"Observed": contest.main.observed} | {
        shown(name): each.forecast for name, each in contest.entries.items()
    }
    means = {
        name: factor * cells.means(values).reshape(len(up.labels), -1) for name, values in sources.items()
    }
    stacked = np.array(list(means.values()))
    if np.isnan(stacked).all():
        return [f"No cases lie in the bins of {across.name} and {up.name}{scope}."]
    event = held.kind == "event"
    limits = (0 if event else np.nanmin(stacked), np.nanmax(stacked) or 1)
    blanks = dict.fromkeys(means, "no cases")
    results = contest.against([]).assess_by(cells, ["mean_forecast", "mean_observed"])
    for name, score in (("Observed", "mean_observed"), (shown(MAIN), "mean_forecast")):
        series = _series(cells, results, MAIN, score).scaled(factor)
        for end, values in (("lower", series.low), ("upper", series.high)):
            if np.isfinite(values).any():
                means[title := f"{name}: {end} end of the interval"] = values.reshape(len(up.labels), -1)
                blanks[title] = "too few cases for an interval"
    names = {
        "across": held.axis(across),
        "up": held.axis(up),
        "label": label,
    }
    return [
        Picture(
            f"{up.name}-against-{across.name}-{name}",
            partial(
                heat_map,
                places_of(across),
                places_of(up),
                values,
                title=name,
                limits=limits,
                power=0.5 if event else 1,
                **names,
            ),
            f"{name}, by {across.name} and {up.name}{scope}. Blank cells have {blanks[name]}.",
        )
        for name, values in means.items()
    ]


def frequency_section(held: HeldOut) -> Section:
    parts: list[Part] = []
    errors: list[list[Any]] = []
    for wanted in held.settings.frequencies:
        contest = held.contest.against(wanted.compare)
        rows = held.where(wanted.where) & contest.shared_rows
        contest, groups = contest.take(rows), group_rows(held.table, wanted).take(rows)
        scope = f", where {described(wanted.where)}" if wanted.where else ""
        if not (groups.codes >= 0).any():
            parts.append(f"There are no cases to show by {groups.name}{scope}.")
        elif wanted.against:
            parts += _heat_maps(
                held, contest, groups, group_rows(held.table, wanted.against).take(rows), scope
            )
        else:
            picture, table_rows = _frequency_curves(held, contest, groups, wanted, scope)
            parts.append(picture)
            errors += table_rows
    if errors:
        unit = " (percentage points)" if held.kind == "event" else held.unit_of("observed")
        parts.append(
            Table(
                ["By", "Forecast", f"MAE{unit}"], errors, "Mean distance from the observed curve", folded=True
            )
        )
    return Section("Modelled and observed", parts)


def cases_section(held: HeldOut) -> Section:
    observed, parts = held.contest.main.observed, []
    if held.kind == "amount":
        edges = curves.common_edges(observed, bins=50)
        counts = np.bincount(bin_index(observed, edges), minlength=len(edges) - 1)
        draw = partial(histogram, counts, edges, across=f"Observed{held.unit_of('observed')}")
        parts.append(
            Picture("observed", draw, "The observed values. The outer bars include any beyond them.")
        )
    if _usual_period(held):
        groups = group_rows(held.table[["time"]], Grouping(by="month_of_year"))
        classes = {"Event": observed, "No event": 1 - observed} if held.kind == "event" else {"Cases": None}
        draw = partial(
            count_bars,
            groups.labels,
            {name: groups.counts(each) for name, each in classes.items()},
            across="Month",
        )
        parts += [Picture("cases-by-month", draw, "Held-out cases in each month of the year.")] * (
            len(groups.labels) > 1
        )
    return Section("The cases", parts)
