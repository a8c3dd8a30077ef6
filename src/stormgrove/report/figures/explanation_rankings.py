"""Figures of importance and effects."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .explanation_parts import name_rows, panel_grid, rows_height, spread_out
from .style import (
    BLUE,
    GREY,
    INK,
    SKY,
    WIDE,
    add_bars,
    add_legend,
    line_style,
    name_ticks,
    new_figure,
    wrapped,
)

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
        add_bars(axes, 0, rows - 0.35, median, 0.7, color=BLUE)
    else:
        axes.hlines(rows, least, most, color=INK, linewidth=0.6, zorder=1)
        add_bars(axes, lower, rows - 0.3, upper - lower, 0.6, fc=SKY, ec=INK, linewidth=0.5, zorder=2)
        axes.vlines(median, rows - 0.3, rows + 0.3, color=INK, linewidth=1.2, zorder=3)
    axes.axvline(0, color=GREY, linewidth=0.6)
    axes.locator_params(axis="x", nbins=4)
    axes.grid(axis="x")
    axes.set_xlabel(wrapped(label, 36))
    name_rows(axes, names)
    return figure


def multipass_ranks(names: Sequence[str], ranks: np.ndarray, scores: np.ndarray, *, label: str) -> "Figure":
    """`ranks` is names by folds, one past the last pass if never chosen. `scores` is passes + 1 by folds."""
    passes = len(scores) - 1
    figure, (order, left) = new_figure(1, 2, width=WIDE, height=max(2.2, rows_height(names)))
    shares = (ranks[..., None] == np.arange(passes + 2)).mean(axis=1)
    rows, places = np.nonzero(shares)
    colours = np.where(places <= passes, BLUE, GREY)
    order.scatter(places, rows, s=12 + 70 * shares[rows, places], color=colours, lw=0)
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
        method, fold, x, y = (curves[key].to_numpy() for key in ("method", "fold", "value", "effect"))
        look: dict[str, Any] = (
            {"linewidth": 1.4} if len(set(fold)) == 1 else {"linewidth": 0.8, "alpha": 0.75}
        )
        if categories:
            look |= {"linestyle": "none", "marker": "o"}
            name_ticks(each.xaxis, categories, most=12, room=30)
        for at, key in enumerate(CURVES):
            if folds := [(method == key) & (fold == own) for own in dict.fromkeys(fold[method == key])]:
                # One line for all folds, broken between them.
                across = np.concatenate([np.append(x[rows], np.nan) for rows in folds])
                up = np.concatenate([np.append(y[rows] - y[rows].mean(), np.nan) for rows in folds])
                (keys[CURVES[key]],) = each.plot(across, up, **line_style(at) | look)
        each.axhline(0, color=GREY, linewidth=0.6)
        each.set_xlabel(wrapped(name, 31))
        spread_out(each.xaxis, x)
    figure.supylabel(label, size=8)
    add_legend(figure, list(keys.values()), list(keys))
    return figure
