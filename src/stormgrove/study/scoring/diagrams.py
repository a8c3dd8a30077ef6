"""The diagrams of all cases and of named subsets."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ...errors import InputError
from ...report import Picture, Section
from ...report.figures.amounts import density_scatter
from ...report.figures.probability import (
    FEW_IN_BIN,
    attributes_diagram,
    histogram_with_spread,
    performance_diagram,
    roc_diagram,
    value_diagram,
)
from ...report.numbers import format_number
from ...verification import SCORES, curves
from ...verification.cases import Cases
from ...verification.contest import MAIN, Contest
from ...verification.groups import Groups, group_rows, numeric_column
from ...verification.summary import arranged, by_group
from .context import HeldOut, Part, described, shown
from .tables import group_table, rival_table

_MOST_BASELINES = 4
_MOST_CURVES = 200


def _with_members(
    entries: Mapping[str, Cases], groups: Groups | None, curve: Any, mean: Any
) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """A curve for each entry; with groups, also the main forecast's in each group, and their mean."""
    whole = {shown(name): curve(cases) for name, cases in entries.items()}
    if groups is None or not (members := [curve(entries[MAIN].take(rows)) for _, rows in groups.rows()]):
        return whole, {}
    return whole | {f"Model, mean by {groups.name}": mean(members)}, {f"Model, each {groups.name}": members}


def event_diagrams(
    held: HeldOut, contest: Contest, stem: str = "", groups: Groups | None = None
) -> list[Part]:
    main = contest.main
    reliability, members = _with_members(contest.entries, groups, curves.reliability, curves.mean_reliability)
    reliability[shown(MAIN)] = curves.reliability_with_intervals(contest)
    attributes = Picture(
        f"{stem}attributes",
        partial(attributes_diagram, reliability, members, main.observed.mean()),
        "Attributes diagram. Probabilities that mean what they say lie on the diagonal; points in "
        "the shaded area add skill. The level line is the base rate."
        + f" Open circles rest on fewer than {FEW_IN_BIN} cases."
        * any(((each.count > 0) & (each.count < FEW_IN_BIN)).any() for each in reliability.values()),
    )
    if np.ptp(main.observed) == 0:
        return [attributes]
    detection = _with_members(contest.entries, groups, curves.detection, curves.mean_detection)
    marks = curves.detection(main, np.array(main.options.levels))
    return [
        Picture(
            f"{stem}roc",
            partial(roc_diagram, *detection),
            "ROC diagram. Better forecasts bend to the top left; the diagonal is chance.",
        ),
        Picture(
            f"{stem}performance",
            partial(performance_diagram, *detection, marks),
            "Performance diagram. Better forecasts lie to the top right. Shading is the critical success "
            "index, dashed lines are frequency bias, and dots mark warning from that probability.",
        ),
        attributes,
    ]


def scatter_diagrams(held: HeldOut, contest: Contest, stem: str = "") -> list[Part]:
    edges = curves.common_edges(
        contest.main.observed, *(cases.forecast for cases in contest.entries.values())
    )
    counts = {name: curves.density(cases, edges) for name, cases in contest.entries.items()}
    most = max(each.max() for each in counts.values())
    pictures: list[Part] = []
    for name, cases in contest.entries.items():
        values = {
            score: SCORES[score](cases.forecast, cases.observed) for score in ("rmse", "bias", "correlation")
        }
        note = "\n".join(f"{SCORES[score].label} {format_number(value)}" for score, value in values.items())
        draw = partial(
            density_scatter,
            counts[name],
            edges,
            title=shown(name),
            note=note,
            unit=held.unit_of("observed"),
            most=most,
        )
        beyond = int(
            (
                (np.maximum(cases.forecast, cases.observed) > edges[-1])
                | (np.minimum(cases.forecast, cases.observed) < edges[0])
            ).sum()
        )
        caption = f"{shown(name)} against observations. Perfect forecasts lie on the dashed line."
        caption += f" Cases beyond the axes ({beyond:,}) are drawn at the edge." if beyond else ""
        pictures.append(Picture(f"{stem}scatter-{shown(name)}", draw, caption))
    return pictures


def _overlays(held: HeldOut, rows: np.ndarray, stem: str) -> list[Part]:
    main = held.contest.main
    forecast, event = main.forecast[rows], held.kind == "event"
    across = "Forecast probability" if event else f"Forecast{held.unit_of('observed')}"
    pictures: list[Part] = []
    for name in held.settings.overlays:
        edges = np.array(main.options.levels) if event else curves.common_edges(forecast, bins=20)
        spread = curves.spread_by_bin(forecast, numeric_column(held.table[name])[rows], edges)
        draw = partial(histogram_with_spread, edges, spread, across=across, label=name + held.unit_of(name))
        pictures.append(
            Picture(
                f"{stem}forecasts-with-{name}",
                draw,
                f"How often each forecast is issued, and {name} when it is.",
            )
        )
    return pictures


def _value_picture(contest: Contest) -> Picture:
    reach = np.clip(np.ceil(10 * contest.main.forecast.max()) / 10, 0.1, 0.995)
    ratios = np.linspace(0, reach, 200)[1:]
    values = {shown(name): curves.value_curve(cases, ratios) for name, cases in contest.entries.items()}
    caption = (
        "Value to a user who protects whenever the probability reaches cost ÷ loss. "
        "Climatology is worth 0 and a perfect forecast 1."
    )
    return Picture("value", partial(value_diagram, ratios, values), caption)


def _averaged(held: HeldOut, contest: Contest, groups: Groups, into: dict[str, Any]) -> list[Part]:
    """The scores of each group and their plain mean, which some papers report in place of pooled scores."""
    results = by_group(contest.against([]), groups, {})
    means = {}
    for score in contest.score_names():
        values = [
            value
            for each in results.values()
            if (value := each["scores"].get(score, {}).get("value")) is not None
        ]
        means[score] = {"value": float(np.mean(values)) if values else None, "low": None, "high": None}
    into["mean_by"] = {groups.name: {"groups": results, "scores": means}}
    rows = results | {"Mean": {"n": len(contest), "scores": means}}
    scores = [*held.leading_scores, *(f"bss_{name}" for name in contest.main.references)]
    return [group_table(held, groups.name, rows, scores, f"Scores of each {groups.name}, and their mean")]


def _diagrams(held: HeldOut, rows: np.ndarray, stem: str, into: dict[str, Any]) -> list[Part]:
    rivals = [name for name in held.strongest_baselines if name in held.informed_baselines]
    # A baseline with gaps would take cases away from the model's own curves.
    rivals = [name for name in rivals if np.isfinite(held.contest.entries[name].forecast[rows]).all()]
    contest = held.contest.against(rivals[:_MOST_BASELINES]).take(rows)
    groups = group_rows(held.table, by).take(rows) if (by := held.settings.curves_by) else None
    if groups and len(groups.labels) > _MOST_CURVES:
        raise InputError(
            f"curves_by = {groups.name!r} makes {len(groups.labels):,} curves, and the limit is "
            f"{_MOST_CURVES}. Choose a longer period, or use scores_by."
        )
    if held.kind == "amount":
        parts = scatter_diagrams(held, contest, stem)
    else:
        parts = event_diagrams(held, contest, stem, groups)
        parts += [_value_picture(contest)] if not stem and np.ptp(contest.main.observed) else []
    return parts + _overlays(held, rows, stem) + (_averaged(held, contest, groups, into) if groups else [])


def diagram_section(held: HeldOut) -> Section:
    return Section("Diagrams", _diagrams(held, np.ones(len(held.table), bool), "", held.scores))


def subset_section(held: HeldOut) -> Section:
    sections = []
    for name, conditions in held.settings.subsets.items():
        rows = held.where(conditions)
        contest = held.contest.against(held.baselines).take(rows)
        result = contest.assess()
        entry = held.scores.setdefault("subsets", {})[name] = arranged(
            result, {"baselines": held.roster["baselines"]}
        )
        parts: list[Part] = [
            f"The {rows.sum():,} cases with {described(conditions)}. {contest.blocks.shortage or ''}"
        ]
        if rows.any():
            parts.append(rival_table(held, held.baselines, {MAIN: result} | result["rivals"]))
            parts += _diagrams(held, rows, f"{name}-", entry)
        sections.append(Section(name.replace("_", " "), parts))
    return Section("Subsets", sections)
