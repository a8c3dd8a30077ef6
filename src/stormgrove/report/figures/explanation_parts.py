"""Figures of contributions."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..numbers import format_number
from .style import (
    BLUE,
    DIVERGING,
    FAINT,
    GREY,
    INK,
    NARROW,
    VERMILION,
    WIDE,
    add_bars,
    add_legend,
    new_figure,
    plain_log_ticks,
    wrapped,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


def panel_grid(count: int, **options: Any) -> tuple["Figure", list[Any]]:
    """Up to three panels across."""
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    width, height = (NARROW, 2.8) if count == 1 else (WIDE, 0.3 + 1.9 * rows)
    figure, axes = new_figure(rows, columns, width=width, height=height, squeeze=False, **options)
    for spare in axes.flat[count:]:
        spare.remove()
    for each in axes.flat[:count]:
        each.locator_params(nbins=5)
    return figure, list(axes.flat[:count])


def spread_out(axis: Any, values: Any) -> None:
    """Give a long-tailed quantity, such as a count of hours, a logarithmic axis that still holds zero."""
    from matplotlib.scale import SymmetricalLogScale

    positive = np.asarray(values)[np.asarray(values) > 0]
    if len(positive) and np.nanmin(values) >= 0 and positive.max() > 30 * np.median(positive):
        least = 10 ** np.floor(np.log10(np.median(positive) / 2))
        axis.axes.set(**{f"{axis.axis_name}scale": SymmetricalLogScale(axis, linthresh=least, linscale=0.5)})
        axis.axes.autoscale(axis=axis.axis_name)
        axis.get_major_locator().set_params(numticks=5)
        plain_log_ticks(axis)


def name_rows(axes: Any, names: Sequence[str], width: int = 28) -> None:
    """Label rows 0, 1, … from the top."""
    axes.set_yticks(range(len(names)), [wrapped(name, width) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def rows_height(names: Sequence[str]) -> float:
    return 0.8 + len(names) * (0.27 if any("\n" in wrapped(name) for name in names) else 0.19)


def signed_bars(names: Sequence[str], panels: Mapping[str, "DataFrame"], *, label: str) -> "Figure":
    """Each panel has a row of `positive` and `negative` for each name."""
    width = NARROW if len(panels) == 1 else WIDE
    figure, axes = new_figure(
        1, len(panels), width=width, height=rows_height(names) + 0.15, sharex=True, sharey=True, squeeze=False
    )
    rows = np.arange(len(names))
    for each, (title, means) in zip(axes.flat, panels.items(), strict=True):
        add_bars(each, 0, rows - 0.35, means["positive"], 0.7, color=VERMILION)
        add_bars(each, 0, rows - 0.35, means["negative"], 0.7, color=BLUE)
        each.plot(means["positive"] + means["negative"], rows, "o", color=INK, mec="white", mew=0.5)
        each.axvline(0, color=INK, linewidth=0.6)
        each.locator_params(axis="x", nbins=5)
        each.grid(axis="x")
        each.set_title(wrapped(title))
        name_rows(each, names)
    figure.supxlabel(label, size=8)
    return figure


def value_scatters(panels: Mapping[str, "DataFrame"], *, label: str, observed: str) -> "Figure":
    """Dots of `value` and `contribution`, coloured by `event` or, failing that, by `observed`."""
    from matplotlib.colors import to_rgba_array

    figure, axes = panel_grid(len(panels), sharey=True)
    amounts = np.concatenate([dots["observed"].dropna() for dots in panels.values()])
    palette = to_rgba_array([BLUE, VERMILION, GREY], 0.55)
    by_event = any(dots["event"].notna().any() for dots in panels.values())
    for each, (name, dots) in zip(axes, panels.items(), strict=True):
        place = dots["value"].to_numpy(), dots["contribution"].to_numpy()
        if by_event or not len(amounts):
            # Dots of one colour are stamped, which is far quicker. Taking turns, no colour buries another.
            outcome = dots["event"].fillna(2).to_numpy(int)
            for turn in np.array_split(np.arange(len(dots)), 3):
                for code in np.unique(outcome):
                    rows = turn[outcome[turn] == code]
                    each.plot(
                        place[0][rows],
                        place[1][rows],
                        "o",
                        color=palette[code],
                        ms=1.7,
                        mew=0,
                        rasterized=True,
                    )
        else:
            low, high = np.quantile(amounts, [0.01, 0.99])
            drawn = each.scatter(
                *place, c=dots["observed"], s=3, lw=0, marker="8", vmin=low, vmax=high, rasterized=True
            )
        each.axhline(0, color=GREY, linewidth=0.6)
        each.set_xlabel(wrapped(name, 31))
        spread_out(each.xaxis, place[0])
    figure.supylabel(label, size=8)
    if by_event:
        keys = [axes[0].plot([], [], "o", color=color)[0] for color in (VERMILION, BLUE)]
        add_legend(figure, keys, ["Event", "No event"])
    elif len(amounts):
        figure.colorbar(drawn, ax=axes, label=observed, extend="both", aspect=30)
    return figure


def pair_scatters(panels: Mapping[tuple[str, str], "DataFrame"], *, label: str) -> "Figure":
    """Dots at `x` and `y`, coloured by `contribution` on one scale."""
    figure, axes = panel_grid(len(panels))
    limit = max(dots["contribution"].abs().quantile(0.99) for dots in panels.values()) or 1
    for each, ((first, second), dots) in zip(axes, panels.items(), strict=True):
        colours = {"c": dots["contribution"], "cmap": DIVERGING, "vmin": -limit, "vmax": limit}
        drawn = each.scatter(dots["x"], dots["y"], s=4, lw=0, rasterized=True, **colours)
        each.set(xlabel=wrapped(first), ylabel=wrapped(second), facecolor=FAINT)  # zero is white
        spread_out(each.xaxis, dots["x"])
        spread_out(each.yaxis, dots["y"])
    figure.colorbar(drawn, ax=axes, label=wrapped(label, 22), extend="both")
    return figure


def offset_squares(panels: Mapping[str, Mapping[Any, float]], *, label: str) -> "Figure":
    """Each panel maps (north, east) to a size. North is up."""
    figure, axes = panel_grid(len(panels))
    figure.set_figheight(figure.get_figheight() + 0.3)  # about square
    reach = max(1, *(abs(step) for sizes in panels.values() for offset in sizes for step in offset))
    most = max(size for sizes in panels.values() for size in sizes.values()) or 1
    steps = np.arange(-reach, reach + 1)
    for each, (title, sizes) in zip(axes, panels.items(), strict=True):
        square = np.full((len(steps), len(steps)), np.nan)
        for (north, east), size in sizes.items():
            square[north + reach, east + reach] = size
            if reach == 1:
                color = "white" if size > 0.6 * most else INK
                each.text(east, north, f"{size:.2g}", ha="center", va="center", size=7, color=color)
        drawn = each.pcolormesh(steps, steps, square, cmap="Blues", vmin=0, vmax=most, ec="white")
        each.set(title=wrapped(title), xlabel="Boxes east", xticks=steps, yticks=steps)
    axes[0].set_ylabel("Boxes north")
    figure.colorbar(drawn, ax=axes, label=wrapped(label, 26))
    return figure


def waterfall(base: float, steps: Sequence[tuple[str, str, float]], *, label: str) -> "Figure":
    """Steps of (name, value as text, contribution) that lead from the base to the forecast."""
    sizes = np.array([size for _, _, size in steps])
    levels = base + np.append(0, np.cumsum(sizes))
    figure, axes = new_figure(width=WIDE, height=0.6 + 0.24 * (len(steps) + 2))
    rows = np.arange(1, len(steps) + 1)
    add_bars(axes, levels[:-1], rows - 0.325, sizes, 0.65, color=np.where(sizes > 0, VERMILION, BLUE))
    axes.vlines(levels, np.arange(len(levels)), np.arange(len(levels)) + 1, color=GREY, linewidth=0.6)
    axes.plot([base, levels[-1]], [0, len(steps) + 1], "D", color=INK)
    ends = [base, *np.maximum(levels[:-1], levels[1:]), levels[-1]]
    texts = [
        format_number(base),
        *("+" * int(size > 0) + format_number(size) for size in sizes),
        format_number(levels[-1]),
    ]
    for row, (end, text) in enumerate(zip(ends, texts, strict=True)):
        axes.text(end, row, f"  {text}", va="center", size=7.5)
    names = ["Base", *(f"{name} = {shown}" if shown else name for name, shown, _ in steps), "Forecast"]
    name_rows(axes, names, 52)
    span = np.ptp(levels) or 1
    axes.set(xlabel=label, xlim=(levels.min() - 0.04 * span, levels.max() + 0.12 * span))
    return figure
