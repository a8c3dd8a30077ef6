"""The maps and the leading fields of one held-out time."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ... import learn
from ...explanation.sums import mean_parts, signed_sums
from ...explanation.tags import partition
from ...explanation.words import unit_sign
from ...recipe.case_studies import CaseStudy
from ...report import Picture
from ...report.figures.cases import Layer, colour_options, layer_map
from ...report.figures.explanation_parts import signed_bars
from ...report.figures.maps import Bounds, Positions, bounds_around
from .scene import Scene

MOST_CONTRIBUTION_MAPS = 6


def with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({sign})" if (sign := unit_sign(unit)) else name


def _bounds(study: CaseStudy, layer: Layer) -> Bounds:
    if study.area:
        west, south, east, north = study.area
        return west, south, west + ((east - west) % 360 or 360), north
    known = np.isfinite(layer.values)
    return bounds_around(layer.latitude[known], layer.longitude[known].round(1), margin=0.03)


def _marks(
    scene: Scene, study: CaseStudy, target: learn.Target, reports: pd.DataFrame | None
) -> tuple[dict[str, Positions], dict[str, list[Positions]]]:
    """The points and the lines that lie on every map."""
    lines = {}
    for each in study.contours:
        layer = scene.unmasked.get(each.column) or scene.column(each.column)
        lines[each.name or f"{each.column} = {each.level:g}"] = layer.contour(each.level, each.within)
    if study.overlay == "none" or target.kind != "event":
        return {}, lines
    if reports is not None:
        return {f"Reports ({len(reports):,})": (reports["latitude"], reports["longitude"])}, lines
    observed = scene.of_rows(scene.rows["observed"].to_numpy())
    if observed.gridded:
        return {}, lines | {"Observed events": observed.outline()}
    outcomes = {"Event": observed.values == 1, "No event": observed.values == 0}
    return {name: (observed.latitude[own], observed.longitude[own]) for name, own in outcomes.items()}, lines


def case_maps(
    scene: Scene, study: CaseStudy, target: learn.Target, reports: pd.DataFrame | None, scored: str
) -> list[Picture]:
    forecast, observed = scene.forecast(), scene.of_rows(scene.rows["observed"].to_numpy())
    points, lines = _marks(scene, study, target, reports)
    when, bounds = f"{scene.time:%Y-%m-%d %H:%M} UTC", _bounds(study, forecast)

    def picture(name: str, layer: Layer, caption: str, **options: Any) -> Picture:
        options = {"title": when, "points": points, "lines": lines, "bounds": bounds} | options
        stem = f"case-{target.name}-{scene.time:%Y%m%dT%H%M}-{name}"
        return Picture(stem, partial(layer_map, layer, **options), caption)

    look: dict[str, Any]
    if target.kind == "event":
        top = float(np.nanmax(forecast.values))
        look = {"label": "Probability", "limits": (0, 1 if top > 0.5 else top), "colors": "YlOrRd"}
    else:
        both = np.append(forecast.values, observed.values)
        look = {"label": with_unit(target.name, target.unit), "limits": (np.nanmin(both), np.nanmax(both))}
    look |= colour_options(study.forecast)
    label = f"{look['label']}; {scored}"
    pictures = [picture("forecast", forecast, f"The forecast for {when}.", **look | {"label": label})]
    if study.overlay != "none" and (target.kind != "event" or not forecast.gridded):
        look |= (
            {"label": "Event (1) or none (0)", "limits": (0, 1), "levels": None}
            if target.kind == "event"
            else {}
        )
        pictures.append(picture("observed", observed, "What was observed.", **look))
    for each in study.maps:
        label = with_unit(each.column, scene.samples.unit(each.column))
        look = {"colors": "YlGnBu"} | colour_options(each)
        pictures.append(picture(each.column, scene.column(each.column), f"{label}.", label=label, **look))
    layers = scene.contribution_layers(study.contribution_maps) if study.contribution_maps else {}
    largest = sorted(layers, key=lambda name: -np.nanmean(np.abs(layers[name].values)))
    # One scale for all, so that a group that matters little looks pale.
    reach = max((float(np.nanmax(np.abs(each.values))) for each in layers.values()), default=0)
    for name in largest[:MOST_CONTRIBUTION_MAPS]:
        look = {"label": _contribution(target), "limits": (-reach, reach), "diverging": True}
        caption = (
            f"What the {study.contribution_maps} “{name}” added to the forecast (red) or took from it (blue)."
        )
        pictures.append(picture(f"from-{name}", layers[name], caption, title=f"{name}, {when}", **look))
    return pictures


def _contribution(target: learn.Target) -> str:
    return (
        "Contribution to the probability"
        if target.kind == "event"
        else with_unit("Contribution", target.unit)
    )


def leading_fields(scene: Scene, count: int, target: learn.Target) -> Picture:
    sums = (signed_sums(each.values, partition(each.features, "field"), {}) for _, each in scene.parts)
    means, when = mean_parts(sums).head(count), f"{scene.time:%Y-%m-%d %H:%M} UTC"
    return Picture(
        f"case-{target.name}-{scene.time:%Y%m%dT%H%M}-fields",
        partial(signed_bars, means["name"].tolist(), {when: means}, label=_contribution(target)),
        f"The {len(means)} fields that moved the forecast most, as means over the {len(scene.rows):,} places "
        "scored. Red raised it, blue lowered it, and the dot is the net.",
    )
