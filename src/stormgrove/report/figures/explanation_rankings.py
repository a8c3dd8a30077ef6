"""Figures of importance and effects."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .explanation_parts import name_rows, panel_grid, rows_height, spread_out
from .style import BLUE, GREY, INK, SKY, WIDE, add_legend, line_style, new_figure, wrapped

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

CURVES = {"local": "Accumulated local effect", "partial": "Partial dependence"}


def importance_boxes(names: Sequence[str], values: np.ndarray, *, label: str) -> "Figure":
    """`values` is names by folds and repeats. A single column is drawn as bars."""
    figure, axes = new_figure(height=rows_height(names))
    rows = np.arange(len(names))
    least, lower, median, upper, most = np.quantile(values, [0, 0.25, 0.5, 0.75, 1], axis=1)
    if values.shape[1] == 1:
        axes.barh(rows, median, 0.7, color=BLUE)
    else:
        axes.hlines(rows, least, most, color=INK, linewidth=0.6, zorder=1)
        axes.barh(rows, upper - lower, 0.6, left=lower, color=SKY, edgecolor=INK, linewidth=0.5, zorder=2)
        axes.vlines(median, rows - 0.3, rows + 0.3, color=INK, linewidth=1.2, zorder=3)
    axes.axvline(0, color=GREY, linewidth=0.6)
    axes.use_sticky_edges = False
    axes.locator_params(axis="x", nbins=4)
    axes.grid(axis="x")
    axes.set_xlabel(wrapped(label, 36))
    name_rows(axes, names)
    return figure


def multipass_ranks(names: Sequence[str], ranks: np.ndarray, scores: np.ndarray, *, label: str) -> "Figure":
    """`ranks` is names by folds, one past the last pass if never chosen. `scores` is passes + 1 by folds."""
    passes = len(scores) - 1
    figure, (order, left) = new_figure(1, 2, width=WIDE, height=max(2.2, rows_height(names)))
    for row, own in enumerate(ranks):
        places, counts = np.unique(own, return_counts=True)
        colours = [BLUE if place <= passes else GREY for place in places]
        order.scatter(places, [row] * len(places), s=12 + 70 * counts / len(own), color=colours, lw=0)
    order.set_xticks(range(1, passes + 2), [*map(str, range(1, passes + 1)), "not\nchosen"])
    order.set(xlabel="Pass in which it was chosen", xlim=(0.5, passes + 1.5))
    order.grid(axis="y")
    name_rows(order, names)
    left.plot(scores, color=GREY, linewidth=0.5, alpha=0.6)
    left.plot(np.nanmedian(scores, axis=1), "o-", color=BLUE)
    left.set(xlabel="Features shuffled", ylabel=wrapped(label), xticks=range(passes + 1))
    left.set_title("Each fold, and their median" if scores.shape[1] > 1 else "")
    left.grid(axis="y")
    return figure


def effect_curves(panels: Mapping[str, tuple["DataFrame", Sequence[str] | None]], *, label: str) -> "Figure":
    """Each panel has curves of `value` and `effect` by `method` and `fold`, and any categories."""
    figure, axes = panel_grid(len(panels), sharey=True)
    keys = {}
    for each, (name, (curves, categories)) in zip(axes, panels.items(), strict=True):
        look = {"linewidth": 1.4} if curves["fold"].nunique() == 1 else {"linewidth": 0.8, "alpha": 0.75}
        for (method, _), curve in curves.groupby(["method", "fold"]):
            style = line_style(list(CURVES).index(method)) | look
            if categories:
                style |= {"linestyle": "none", "marker": "o"}
            (keys[CURVES[method]],) = each.plot(
                curve["value"], curve["effect"] - curve["effect"].mean(), **style
            )
        if categories and len(categories) <= 12:
            each.set_xticks(range(len(categories)), [wrapped(text, 12) for text in categories], rotation=45)
        each.axhline(0, color=GREY, linewidth=0.6)
        each.set_xlabel(wrapped(name, 36))
        spread_out(each.xaxis, curves["value"])
    figure.supylabel(label, size=8)
    add_legend(figure, list(keys.values()), list(keys))
    return figure
