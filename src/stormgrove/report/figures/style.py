"""The look that all figures share. Matplotlib is loaded only when one is drawn."""

import textwrap
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
COLORS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, "#555555")
INK, GREY, FAINT = "#1A1A1A", "#767676", "#D9D9D9"
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"
DASHES = ("-", "--", "-.", ":")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
# Inches: one and two columns of a journal page.
NARROW, WIDE = 3.6, 7.2

_SETTINGS: dict[Any, Any] = {
    "figure.dpi": 200,
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.titley": 1,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "grid.color": FAINT,
    "grid.linewidth": 0.4,
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "image.cmap": SEQUENTIAL,
    "text.hinting": "no_hinting",
    "pdf.fonttype": 42,
    # Labels hold users' column names, in which a dollar sign is a dollar sign.
    "text.parse_math": False,
}


def styled() -> AbstractContextManager[None]:
    """The shared style, whatever the user's own matplotlib settings are."""
    from matplotlib import rc_context, rcParamsDefault
    from matplotlib.rcsetup import cycler

    defaults = {key: rcParamsDefault[key] for key in rcParamsDefault if key != "backend"}
    return rc_context(defaults | _SETTINGS | {"axes.prop_cycle": cycler(color=COLORS)})


def new_figure(
    rows: int = 1, columns: int = 1, *, width: float = NARROW, height: float = 3.3, **options: Any
) -> tuple["Figure", Any]:
    """A figure and its axes, as from `pyplot.subplots`. Narrow figures read best on a phone."""
    from .quick_axes import QuickFigure

    figure = QuickFigure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def line_style(position: int) -> dict[str, Any]:
    """Colour and dashes together, so that lines differ in grey print too."""
    return {"color": COLORS[position % len(COLORS)], "linestyle": DASHES[position % len(DASHES)]}


def wrapped(label: object, width: int = 28) -> str:
    """A user's name for something, in at most two lines. Long names keep their ends, where they differ."""
    lines = textwrap.wrap(text := " ".join(str(label).split()), width)
    if len(lines) > 2:
        lines = [(text := shortened(text, 2 * width))[:width], text[width:]]
    return "\n".join(lines)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[most // 2 - most :]}"


def name_ticks(axis: Any, names: Sequence[str], *, most: int = 13, room: int = 48) -> None:
    """Name the places 0, 1, …, thinned to `most`, and turned if they need over `room` letters."""
    shown = range(0, len(names), -(-len(names) // most))
    labels = [wrapped(names[at], 16) for at in shown]
    if axis.axis_name == "x" and len(labels) * (max(map(len, labels)) + 1) > room:
        labels = [shortened(str(names[at]), 20) for at in shown]
        axis.set_tick_params(rotation=40)
    axis.set_ticks(shown, labels)


def add_bars(axes: Any, left: Any, bottom: Any, width: Any, height: Any, **look: Any) -> Any:
    """Rectangles as one artist, which is far quicker than `bar`."""
    from matplotlib.collections import PolyCollection

    x, y, across, up = np.broadcast_arrays(*map(np.asarray, (left, bottom, width, height)))
    corners: Any = np.array([(x, y), (x + across, y), (x + across, y + up), (x, y + up)]).transpose(2, 0, 1)
    bars = axes.add_collection(PolyCollection(corners, linewidth=look.pop("linewidth", 0), snap=True, **look))
    axes.autoscale()
    return bars


def add_legend(figure: "Figure", handles: list[Any], labels: list[str]) -> None:
    """A legend under the axes, where it hides nothing. The figure grows to hold it."""
    labels = [wrapped(label, 56) for label in labels]
    letters = max(len(label) for label in labels) + 8
    columns = max(1, min(len(labels), int(figure.get_figwidth() * 18 / letters)))
    figure.set_figheight(figure.get_figheight() + 0.15 * -(-len(labels) // columns))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, columnspacing=1.2)


def plain_log_ticks(axis: Any) -> None:
    """Label a logarithmic axis or colour bar. The usual labels need mathtext, which the style turns off."""
    from matplotlib.ticker import NullFormatter

    axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    axis.set_minor_formatter(NullFormatter())
