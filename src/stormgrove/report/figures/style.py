"""The look that all figures share. Matplotlib is loaded only when one is drawn."""

import textwrap
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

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
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def line_style(position: int) -> dict[str, Any]:
    """Colour and dashes together, so that lines differ in grey print too."""
    return {"color": COLORS[position % len(COLORS)], "linestyle": DASHES[position % len(DASHES)]}


def wrapped(label: object, width: int = 28) -> str:
    """A user's name for something, in at most two lines."""
    return textwrap.fill(str(label), width, max_lines=2, placeholder="…")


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
