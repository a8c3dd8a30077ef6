"""Diagrams for forecasts of an amount."""

from typing import TYPE_CHECKING

import numpy as np

from .style import BLUE, GREY, INK, new_figure, plain_log_ticks, wrapped

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def density_scatter(
    counts: np.ndarray, edges: np.ndarray, *, title: str, note: str, unit: str, most: int
) -> "Figure":
    """Counts by forecast (rows) and observation (columns), coloured up to `most` on a logarithmic scale."""
    from matplotlib.colors import LogNorm

    figure, axes = new_figure(height=3.1)
    mesh = axes.pcolormesh(
        edges, edges, np.ma.masked_equal(counts, 0), norm=LogNorm(1, max(most, 10)), rasterized=True
    )
    axes.plot(edges[[0, -1]], edges[[0, -1]], color=GREY, linewidth=0.7, linestyle="--")
    axes.text(0.04, 0.97, note, transform=axes.transAxes, va="top", size=7)
    axes.set(xlabel=f"Observed{unit}", ylabel=f"Forecast{unit}", title=wrapped(title, 40))
    bar = figure.colorbar(mesh, label="Cases", aspect=28, pad=0.02)
    bar.minorticks_off()
    plain_log_ticks(bar.ax.yaxis)
    return figure


def histogram(
    counts: np.ndarray, edges: np.ndarray, *, across: str, up: str = "Cases", ideal: float | None = None
) -> "Figure":
    figure, axes = new_figure(height=2.6)
    axes.stairs(counts, edges, fill=True, color=BLUE, alpha=0.85)
    if ideal is not None:
        axes.axhline(ideal, color=INK, linewidth=0.8, linestyle="--")
    axes.set(xlim=(edges[0], edges[-1]), xlabel=wrapped(across, 50), ylabel=up)
    return figure
