"""Diagrams for forecasts of an event."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from ...verification.curves import Detection, Reliability
from .style import (
    BLUE,
    FAINT,
    GREY,
    INK,
    MARKERS,
    VERMILION,
    add_legend,
    line_style,
    new_figure,
    plain_log_ticks,
    wrapped,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEW_IN_BIN = 10
_THIN = {"color": "#8FA9BA", "linewidth": 0.6, "zorder": 2}
_GUIDE = {"color": GREY, "linewidth": 0.6, "linestyle": (0, (4, 3)), "zorder": 1}


def _unit_square(axes: Any, across: str, up: str, top: float = 1) -> None:
    axes.set(xlim=(0, top), ylim=(0, top), xlabel=across, ylabel=up)
    axes.spines[:].set_visible(True)


def _lines(
    axes: Any, curves: Mapping[str, Any], members: Mapping[str, Sequence[Any]], **style: Any
) -> tuple[list[Any], list[str]]:
    """Draw (x, y) pairs over thin `members`, whose mean is the last pair. Returns handles and labels."""
    handles, labels = [], []
    for at, (name, (x, y)) in enumerate(curves.items()):
        known = np.isfinite(x + y)
        lone = {"marker": MARKERS[at % len(MARKERS)], "markersize": 3 if known.sum() > 1 else 6}
        look = line_style(at) | {"zorder": 3 + (at == 0)} | style | (lone if known.sum() <= 21 else {})
        if members and at == len(curves) - 1:
            look = {"color": INK, "linestyle": ":", "linewidth": 1.1, "zorder": 4.5}
        handles += axes.plot(x[known], y[known], in_layout=False, **look)
        labels.append(name)
    for name, pairs in members.items():
        handles += [axes.plot(x[np.isfinite(x + y)], y[np.isfinite(x + y)], **_THIN)[0] for x, y in pairs][:1]
        labels.append(name)
    return handles, labels


def _distinct(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    moved = np.append(True, (np.diff(x) != 0) | (np.diff(y) != 0))
    return x[moved], y[moved]


def roc_diagram(curves: Mapping[str, Detection], members: Mapping[str, Sequence[Detection]]) -> "Figure":
    figure, axes = new_figure(height=3.45)
    axes.plot([0, 1], [0, 1], **_GUIDE)
    pairs = {name: _distinct(each.pofd, each.pod) for name, each in curves.items()}
    thin = {name: [(each.pofd, each.pod) for each in group] for name, group in members.items()}
    add_legend(figure, *_lines(axes, pairs, thin, clip_on=False))
    _unit_square(axes, "Probability of false detection", "Probability of detection")
    return figure


def _performance_guides(axes: Any) -> None:
    ratio, pod = np.meshgrid(*[np.linspace(0.001, 1, 80)] * 2)
    csi, levels = 1 / (1 / ratio + 1 / pod - 1), np.arange(1, 10) / 10
    axes.contourf(ratio, pod, csi, np.arange(11) / 10, cmap="Greys", vmin=0.05, vmax=3.2, zorder=0)
    for level in levels:
        axes.text(0.99, level, f"{level:g}", size=6, color=GREY, ha="right", va="bottom")
    for bias in (0.25, 0.5, 1, 2, 4):
        end = (min(1, 1 / bias), min(1, bias))
        axes.plot([0, end[0]], [0, end[1]], **_GUIDE)
        axes.text(end[0] + 0.012 * (bias < 1), end[1] + 0.012 * (bias >= 1), f"{bias:g}", size=6, color=GREY)


def performance_diagram(
    curves: Mapping[str, Detection], members: Mapping[str, Sequence[Detection]], marks: Detection
) -> "Figure":
    """Roebber's (2009) diagram, doi:10.1175/2008WAF2222159.1. `marks` are labelled on the first curve."""
    figure, axes = new_figure(height=3.45)
    _performance_guides(axes)
    # Warning always, at probability 0, is no part of a yes-or-no forecast.
    pairs = {name: _distinct(each.success_ratio[1:], each.pod[1:]) for name, each in curves.items()}
    thin = {
        name: [(each.success_ratio[1:], each.pod[1:]) for each in group] for name, group in members.items()
    }
    add_legend(figure, *_lines(axes, pairs, thin))
    last = (np.inf, np.inf)
    for level, x, y in zip(marks.thresholds, marks.success_ratio, marks.pod, strict=True):
        if level > 0 and y > 0:
            axes.plot(
                x, y, "o", color=BLUE, markeredgecolor="white", markeredgewidth=0.5, markersize=4.5, zorder=5
            )
            if np.hypot(x - last[0], y - last[1]) > 0.07:
                side = -1 if x > 0.1 and y > 0.06 else 1
                place = {"ha": "right", "va": "top"} if side < 0 else {}
                label = f"{100 * level:g} %"
                axes.text(x + side * 0.014, y + side * 0.014, label, size=6, color=INK, zorder=6, **place)
                last = (x, y)
    _unit_square(axes, "Success ratio (1 − FAR)", "Probability of detection")
    return figure


def _well_filled(curve: Reliability) -> tuple[np.ndarray, np.ndarray]:
    return curve.forecast, np.where(curve.count >= FEW_IN_BIN, curve.observed, np.nan)


def attributes_diagram(
    curves: Mapping[str, Reliability], members: Mapping[str, Sequence[Reliability]], base_rate: float
) -> "Figure":
    """Hsu and Murphy's (1986) diagram, doi:10.1016/0169-2070(86)90048-8, over the count in each bin."""
    figure, (axes, below) = new_figure(2, height=3.45, sharex=True, height_ratios=(5, 1))
    for x, edge in ((np.array([0, base_rate]), 0), (np.array([base_rate, 1]), 1)):
        axes.fill_between(x, (x + base_rate) / 2, edge, color="#F0F0F0", linewidth=0, zorder=0)
    axes.plot([0, 1], [0, 1], **_GUIDE)
    axes.axhline(base_rate, color=GREY, linewidth=0.5, linestyle=":")
    first = next(iter(curves.values()))
    if first.low is not None:
        axes.vlines(first.forecast, first.low, first.high, color=BLUE, linewidth=0.9, zorder=4)
    pairs = {name: _well_filled(each) for name, each in curves.items()}
    thin = {name: [_well_filled(each) for each in group] for name, group in members.items()}
    forecasts = list(curves.values())[: len(curves) - bool(members)]
    for at, each in enumerate(forecasts):
        few, color = each.count < FEW_IN_BIN, line_style(at)["color"]
        axes.plot(
            each.forecast[few],
            each.observed[few],
            "o",
            color=color,
            fillstyle="none",
            markeredgewidth=0.6,
            clip_on=False,
            in_layout=False,  # an unclipped line without points would claim the figure's corner
        )
    add_legend(figure, *_lines(axes, pairs, thin, clip_on=False))
    highest = max(
        np.nanmax([each.forecast, each.observed], initial=0)
        for each in chain(curves.values(), *members.values())
    )
    _unit_square(axes, "", "Observed frequency", min(1, np.ceil(highest * 11 + 1e-9) / 10))
    below.stairs(first.count, first.edges, fill=True, color=FAINT)
    for at, each in enumerate(forecasts):
        below.stairs(
            np.where(each.count > 0, each.count, np.nan),
            each.edges,
            baseline=None,
            linewidth=0.8,
            **line_style(at),
        )
    most = max(10, *(each.count.max() for each in curves.values()))
    below.set(yscale="log", ylim=(0.7, most * 3), xlabel="Forecast probability", ylabel="Cases")
    below.set_yticks([1, 10 ** int(np.log10(most))])
    below.minorticks_off()
    plain_log_ticks(below.yaxis)
    return figure


def value_diagram(cost_loss: np.ndarray, curves: Mapping[str, np.ndarray]) -> "Figure":
    figure, axes = new_figure(height=3.45)
    axes.axhline(0, **_GUIDE)
    add_legend(figure, *_lines(axes, {name: (cost_loss, value) for name, value in curves.items()}, {}))
    axes.set(
        xlim=(0, cost_loss[-1]), ylim=(-0.1, 1), xlabel="Cost of protecting ÷ loss", ylabel="Relative value"
    )
    return figure


def histogram_with_spread(edges: np.ndarray, spread: np.ndarray, *, across: str, label: str) -> "Figure":
    """Counts of forecasts, under the mean and 10th to 90th percentiles of a column in each bin."""
    figure, axes = new_figure(height=2.7)
    count, mean, low, high = spread
    centres = (edges[1:] + edges[:-1]) / 2
    bars = axes.bar(centres, count, np.diff(edges), color=FAINT, edgecolor="white", linewidth=0.5)
    axes.set(xlim=edges[[0, -1]], xlabel=across, ylabel="Cases")
    over = axes.twinx()
    over.spines["right"].set_visible(True)
    band = over.fill_between(centres, low, high, color=VERMILION, alpha=0.18, linewidth=0)
    (line,) = over.plot(centres, mean, "o-", color=VERMILION)
    over.set_ylabel(wrapped(label, 36))
    add_legend(figure, [bars, line, band], ["Cases", "Mean", "10th to 90th percentile"])
    return figure
