"""Plain charts of scores and frequencies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .style import (
    BLUE,
    COLORS,
    DIVERGING,
    GREY,
    INK,
    MARKERS,
    add_bars,
    add_legend,
    line_style,
    name_ticks,
    new_figure,
    plain_log_ticks,
    shortened,
    wrapped,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Series:
    """Values with their intervals; NaN where there is none."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, estimates: Sequence[Mapping[str, Any] | None]) -> "Series":
        """From entries of scores.json."""
        ends = ("value", "low", "high")
        return cls(*(np.array([(each or {}).get(end) for each in estimates], dtype=float) for end in ends))

    def scaled(self, factor: float) -> "Series":
        return Series(self.value * factor, self.low * factor, self.high * factor)


def _positions(axis: Any, places: np.ndarray | Sequence[str]) -> np.ndarray:
    """Numbers lie where they are; names are spaced evenly."""
    if isinstance(places, np.ndarray):
        if (places % 1 == 0).all():
            axis.get_major_locator().set_params(integer=True)
        return places
    name_ticks(axis, places)
    return np.arange(len(places), dtype=float)


def line_chart(
    places: np.ndarray | Sequence[str],
    series: Mapping[str, Series],
    *,
    across: str,
    up: str,
    truth: Series | None = None,
    level: float | None = None,
    chosen: float | None = None,
    floor: float | None = None,
    joined: bool = True,
) -> "Figure":
    """Lines with intervals. `truth` is drawn in black; `level` and `chosen` are guides across and up.

    The axis stops at `floor`, and a value below it is drawn there as an arrowhead.
    """
    figure, axes = new_figure(height=2.7)
    x = _positions(axes.xaxis, places)
    looks = [line_style(at) | {"marker": MARKERS[at % len(MARKERS)]} for at in range(len(series))]
    drawn = list(zip(series, series.values(), looks, strict=True))
    if truth is not None:
        drawn.append(
            ("Observed", truth, {"color": INK, "marker": "o", "markerfacecolor": "white", "linewidth": 1})
        )
    handles, banded = [], joined and len(x) > 14
    step = np.diff(np.sort(x)).min() if len(x) > 1 else 1
    for at, (_, each, look) in enumerate(drawn):
        beside = x if banded else x + (at - (len(drawn) - 1) / 2) * step * min(0.08, 0.5 / len(drawn))
        look = (
            look
            | {"zorder": 3 + (at == 0), "markersize": 2 if banded else 3.5}
            | ({} if joined else {"linestyle": ""})
        )
        handles += axes.plot(beside, each.value, **look)
        if floor is not None and (under := each.value < floor).any():
            axes.plot(beside[under], np.full(under.sum(), floor), "v", color=look["color"], clip_on=False)
        if banded:
            axes.fill_between(x, each.low, each.high, color=look["color"], alpha=0.15, linewidth=0)
        else:
            axes.vlines(beside, each.low, each.high, color=look["color"], linewidth=0.8)
    if floor is not None and axes.get_ylim()[0] < floor:
        axes.set_ylim(floor, max(axes.dataLim.y1, 0) + 0.05 * abs(floor))
    if level is not None:
        axes.axhline(level, color=GREY, linewidth=0.6)
    if chosen is not None:
        axes.axvline(chosen, color=GREY, linewidth=0.8, linestyle="--")
    axes.set(xlabel=wrapped(across, 50), ylabel=wrapped(up, 36))
    axes.grid(axis="y")
    if len(drawn) > 1:
        add_legend(figure, handles, [name for name, _, _ in drawn])
    return figure


def interval_chart(
    names: Sequence[str], series: Series, *, across: str, level: float | None = None
) -> "Figure":
    """A row for each name, with a dot and its interval."""
    figure, axes = new_figure(
        height=0.75 + (0.3 if any(len(name) > 24 for name in names) else 0.2) * len(names)
    )
    y = np.arange(len(names))
    if level is not None:
        axes.axvline(level, color=GREY, linewidth=0.7, linestyle="--")
    axes.hlines(y, series.low, series.high, color=BLUE, linewidth=1.4)
    axes.plot(series.value, y, "o", color=BLUE, markersize=4.5)
    axes.set_yticks(y, [wrapped(name, 24) for name in names])
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=wrapped(across, 40))
    axes.locator_params(axis="x", nbins=4)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return figure


def score_scatter(names: Sequence[str], x: Series, y: Series, *, across: str, up: str) -> "Figure":
    figure, axes = new_figure(height=3.0)
    handles = []
    for at in range(len(names)):
        color = COLORS[at % len(COLORS)]
        axes.plot([x.low[at], x.high[at]], [y.value[at]] * 2, color=color, linewidth=0.6)
        axes.plot([x.value[at]] * 2, [y.low[at], y.high[at]], color=color, linewidth=0.6)
        handles += axes.plot(
            x.value[at], y.value[at], MARKERS[at % len(MARKERS)], color=color, markersize=5.5
        )
    axes.set(xlabel=across, ylabel=up)
    axes.grid()
    add_legend(figure, handles, list(names))
    return figure


def count_bars(places: Sequence[str], counts: Mapping[str, np.ndarray], *, across: str) -> "Figure":
    """Counts of one or two classes side by side, on a logarithmic scale if the first is rare."""
    figure, axes = new_figure(height=2.6)
    x, width, totals = (
        _positions(axes.xaxis, places),
        0.8 / len(counts),
        [each.sum() for each in counts.values()],
    )
    handles = [
        add_bars(axes, x - 0.4 + at * width, 0, width, values, color=(BLUE, "#B5B5B5")[at])
        for at, values in enumerate(counts.values())
    ]
    if totals[0] < totals[-1] / 20:
        axes.set(yscale="log", ylim=(0.7, 1.5 * max(each.max() for each in counts.values())))
    else:
        axes.set_ylim(bottom=0)
    axes.set(xlabel=across, ylabel="Cases")
    plain_log_ticks(axes.yaxis)
    if len(counts) > 1:
        add_legend(figure, handles, list(counts))
    return figure


def heat_map(
    columns: np.ndarray | Sequence[str],
    rows: np.ndarray | Sequence[str],
    values: np.ndarray,
    *,
    across: str,
    up: str,
    title: str,
    label: str,
    limits: tuple[float, float],
    power: float = 1,
) -> "Figure":
    """Values by row and column, blank where missing. A `power` below 1 tells small values apart."""
    from matplotlib.colors import PowerNorm

    figure, axes = new_figure(height=2.9)
    x, y = _positions(axes.xaxis, columns), _positions(axes.yaxis, rows)
    norm = PowerNorm(power, *limits)
    mesh = axes.pcolormesh(x, y, np.ma.masked_invalid(values), norm=norm, shading="nearest", rasterized=True)
    axes.set(xlabel=wrapped(across, 44), ylabel=wrapped(up, 36), title=wrapped(title, 40))
    figure.colorbar(mesh, label=label, aspect=28, pad=0.02)
    return figure


def trial_chart(values: np.ndarray, best: np.ndarray, *, up: str) -> "Figure":
    """The score of each tuning trial, and the best so far."""
    figure, axes = new_figure(height=2.6)
    x = _positions(axes.xaxis, np.arange(1.0, len(values) + 1))
    handles = axes.plot(x, values, "o", color=GREY, markersize=2.5) + axes.step(
        x, best, where="post", color=BLUE
    )
    axes.set(xlabel="Trial", ylabel=up)
    axes.grid(axis="y")
    add_legend(figure, handles, ["Trial", "Best so far"])
    return figure


def rank_bars(names: Sequence[str], ranks: Sequence[float], *, across: str) -> "Figure":
    """Bars from the top down; those of rank 1 stand out."""
    figure, axes = new_figure(height=0.7 + 0.115 * len(names))
    y = np.arange(len(names))
    add_bars(axes, 0, y - 0.4, ranks, 0.8, color=[BLUE if rank == 1 else "#B5B5B5" for rank in ranks])
    axes.set_yticks(y, [shortened(name, 34) for name in names])
    axes.set(xlim=(0, None), ylim=(len(names) - 0.4, -0.6), xlabel=across)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.tick_params(axis="y", length=0, labelsize=6)
    return figure


def correlation_chart(names: Sequence[str], values: np.ndarray) -> "Figure":
    """The lower triangle of a matrix of correlations, with each written in its square."""
    side = 0.36 * len(names)
    figure, axes = new_figure(width=side + 2.1, height=side + 1.2)
    lower = np.where(np.tri(len(names), k=-1, dtype=bool), values, np.nan)[1:, :-1]
    axes.imshow(lower, cmap=DIVERGING, vmin=-1, vmax=1)
    for row, column in np.argwhere(np.isfinite(lower)):
        value = round(lower[row, column], 2) + 0.0
        look = {"color": "white" if abs(value) > 0.6 else INK, "size": 7, "ha": "center", "va": "center"}
        axes.text(column, row, f"{value:.2f}".replace("-", "−"), **look)
    labels, at = [wrapped(name, 36) for name in names], range(len(names) - 1)
    axes.set_xticks(at, labels[:-1])
    axes.tick_params(axis="x", rotation=40)
    axes.set_yticks(at, labels[1:])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure
