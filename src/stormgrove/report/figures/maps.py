"""Maps with borders, drawn without the network. Degrees are to scale at the map's middle latitude."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...grids import outlines
from .style import BLUE, DIVERGING, GREEN, INK, MARKERS, NARROW, SEQUENTIAL, add_legend, new_figure, wrapped

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Bounds = tuple[float, float, float, float]
"""West, south, east and north. East may pass 180."""
Positions = tuple[Any, Any]
"""Latitudes and longitudes."""
_BORDERS = {"states": ("#9A9A9A", 0.35), "countries": ("#5A5A5A", 0.55), "coasts": ("#5A5A5A", 0.45)}
_NO_VALUE = "#C4C4C4"
_LINES = (BLUE, INK, GREEN)


def bounds_around(latitude: Any, longitude: Any, margin: float = 0.05) -> Bounds:
    """The narrowest box that holds the points, across the date line if need be, with a margin."""
    east = np.unique(np.asarray(longitude, float) % 360)
    east = east[np.isfinite(east)]
    gaps = np.diff(east, append=east[0] + 360)
    west, width = (east[(gaps.argmax() + 1) % len(east)] + 180) % 360 - 180, 360 - gaps.max()
    if width > 330:
        west, width = -180, 360
    south, north = float(np.nanmin(latitude)), float(np.nanmax(latitude))
    pad = margin * max(width, north - south, 6)
    # A line of sites still gets a map of some breadth.
    wider = min(max(pad, (0.6 * (north - south) - width) / 2, 0.01), (360 - width) / 2)
    taller = max(pad, (0.25 * width - (north - south)) / 2, 0.01)
    return west - wider, max(south - taller, -90), west + width + wider, min(north + taller, 90)


def _into(bounds: Bounds, longitude: Any) -> np.ndarray:
    middle = (bounds[0] + bounds[2]) / 2
    return (np.asarray(longitude, float) - middle + 180) % 360 - 180 + middle


def _degrees(value: float, sides: str) -> str:
    value = round((value + 180) % 360 - 180, 6)
    return f"{abs(value):g}°{sides[int(value > 0)] if value % 180 else ''}"


def _stretch(bounds: Bounds) -> float:
    return 1 / max(float(np.cos(np.radians((bounds[1] + bounds[3]) / 2))), 0.2)


def base_map(axes: Any, bounds: Bounds) -> None:
    """Turn axes into a map in longitude and latitude, with coasts and borders above any field."""
    from matplotlib.collections import LineCollection

    for layer, (color, width) in _BORDERS.items():
        lines = LineCollection(outlines(layer, bounds), colors=color, linewidths=width, zorder=2)
        axes.add_collection(lines, autolim=False)
    axes.set(xlim=bounds[::2], ylim=bounds[1::2], aspect=_stretch(bounds))
    axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
    axes.xaxis.set_major_formatter(lambda value, _: _degrees(value, "WE"))
    axes.yaxis.set_major_formatter(lambda value, _: _degrees(value, "SN"))
    axes.tick_params(labelsize=6.5, length=2)
    axes.spines[:].set_visible(True)


def _new_map(bounds: Bounds, title: str, width: float) -> tuple["Figure", Any]:
    shape = (bounds[3] - bounds[1]) * _stretch(bounds) / (bounds[2] - bounds[0])
    figure, axes = new_figure(width=width, height=(width - 0.45) * min(shape, 1) + 0.8 + 0.2 * bool(title))
    base_map(axes, bounds)
    axes.set_title(wrapped(title, int(13 * width)))
    return figure, axes


def _coloring(
    values: np.ndarray,
    limits: tuple[float, float] | None,
    diverging: bool,
    levels: Sequence[float] | None = None,
    colors: Any = None,
) -> tuple[dict[str, Any], str]:
    """Options for the artist, and the ends of the colour bar that values pass."""
    from matplotlib import colormaps
    from matplotlib.colors import BoundaryNorm, ListedColormap, Normalize

    known = values[np.isfinite(values)]
    least, most = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
    colors = colors or (DIVERGING if diverging else "YlOrRd" if levels is not None else SEQUENTIAL)
    palette = colormaps[colors] if isinstance(colors, str) else ListedColormap(colors)
    if levels is not None:
        blank = {} if diverging else {"under": "none"}
        norm = BoundaryNorm(levels, palette.N)
        return {"cmap": palette.with_extremes(**blank), "norm": norm}, "max" if most > levels[
            -1
        ] else "neither"
    reach = max(-least, most)
    low, high = limits or ((-reach, reach) if diverging else (least, most))
    if low == high:
        low, high = low - diverging, high + 1
    ends = ("neither", "min", "max", "both")[int(least < low) + 2 * int(most > high)]
    return {"cmap": palette, "norm": Normalize(low, high)}, ends


def _color_bar(figure: "Figure", artist: Any, label: str, ends: str, levels: Sequence[float] | None) -> None:
    from matplotlib.ticker import MaxNLocator

    options: dict[str, Any] = {"ticks": MaxNLocator(5, steps=[1, 2, 5, 10])}
    if levels is not None:
        options = {"ticks": levels, "format": "{x:g}"}
    options |= {"location": "bottom", "shrink": 0.8, "aspect": 34, "pad": 0.02, "extend": ends}
    figure.colorbar(artist, label=wrapped(label, 50), **options)


def site_map(
    latitude: np.ndarray,
    longitude: np.ndarray,
    values: np.ndarray,
    *,
    label: str,
    title: str = "",
    limits: tuple[float, float] | None = None,
    diverging: bool = False,
    levels: Sequence[float] | None = None,
    colors: str | Sequence[str] | None = None,
    lines: Mapping[str, Sequence[Positions]] | None = None,
    bounds: Bounds | None = None,
    width: float = NARROW,
) -> "Figure":
    """A coloured dot at each site, and a small grey one where its value is missing."""
    bounds = bounds or bounds_around(latitude, longitude)
    figure, axes = _new_map(bounds, title, width)
    values, x, y = np.asarray(values, float), _into(bounds, longitude), np.asarray(latitude, float)
    known = np.isfinite(values)
    size = np.clip(7000 * (width / NARROW) ** 2 / len(values), 2.5, 30)
    axes.plot(x[~known], y[~known], "o", color=_NO_VALUE, ms=(size / 2) ** 0.5, mew=0, zorder=3)
    coloring, ends = _coloring(values, limits, diverging, levels, colors)
    order = np.flatnonzero(known)[np.argsort(np.abs(values[known]))]
    edge = {"edgecolors": "#444444", "linewidths": 0.2 if size > 5 else 0}
    dots = axes.scatter(x[order], y[order], c=values[order], s=size, zorder=4, **edge, **coloring)
    _color_bar(figure, dots, label, ends, levels)
    _overlay(axes, bounds, {}, lines or {})
    return figure


def _corners(centres: np.ndarray) -> np.ndarray:
    padded = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    return (padded[1:, 1:] + padded[:-1, 1:] + padded[1:, :-1] + padded[:-1, :-1]) / 4


def _coarsened(field: np.ndarray, step: int) -> np.ndarray:
    """The value of largest size in each square of cells, so that a small storm stays on the map."""
    padded = np.pad(field, [(0, -size % step) for size in field.shape], mode="edge")
    parts = np.array([padded[row::step, column::step] for row in range(step) for column in range(step)])
    high: np.ndarray = np.fmax.reduce(parts)
    low: np.ndarray = np.fmin.reduce(parts)
    return np.where(high >= -low, high, low)


def _mesh(
    axes: Any, bounds: Bounds, positions: Positions, field: np.ndarray, pixels: int, **coloring: Any
) -> Any:
    x, y = _into(bounds, positions[1]), np.asarray(positions[0], float)
    if (np.abs(np.diff(x[0])) > 180).any() and (x == x[0]).all():  # a global grid that starts mid-map
        order = np.argsort(x[0])
        x, y, field = x[:, order], y[:, order], field[:, order]
    shown = (x >= bounds[0]) & (x <= bounds[2]) & (y >= bounds[1]) & (y <= bounds[3])
    window = tuple(
        slice(max(at[0] - 1, 0), at[-1] + 2)
        if len(at := np.flatnonzero(shown.any(axis=1 - axis)))
        else slice(2)
        for axis in (0, 1)
    )
    x, y, field = _corners(x[window]), _corners(y[window]), field[window]
    if (step := -(-max(field.shape) // pixels)) > 1:
        kept = np.ix_(*([*range(0, size, step), size] for size in field.shape))
        x, y, field = x[kept], y[kept], _coarsened(field, step)
    return axes.pcolormesh(x, y, np.ma.masked_invalid(field), rasterized=True, zorder=1, **coloring)


def field_map(
    latitude: np.ndarray,
    longitude: np.ndarray,
    field: np.ndarray,
    *,
    label: str,
    title: str = "",
    limits: tuple[float, float] | None = None,
    diverging: bool = False,
    levels: Sequence[float] | None = None,
    colors: str | Sequence[str] | None = None,
    points: Mapping[str, Positions] | None = None,
    lines: Mapping[str, Sequence[Positions]] | None = None,
    bounds: Bounds | None = None,
    width: float = NARROW,
) -> "Figure":
    """A gridded field, blank where missing, with named sets of points (reports) and lines (fronts) on top.

    Positions and field are rows by columns. With `levels` the colours come in steps, and values below the
    first are blank. `colors` names a colour map, or lists a colour for each step.
    """
    field = np.asarray(field, np.float32)
    known = np.isfinite(field) if np.isfinite(field).any() else np.ones(field.shape, bool)
    bounds = bounds or bounds_around(latitude[known], np.round(longitude[known], 1), margin=0.02)
    figure, axes = _new_map(bounds, title, width)
    coloring, ends = _coloring(field, limits, diverging, levels, colors)
    mesh = _mesh(axes, bounds, (latitude, longitude), field, int(140 * width), **coloring)
    _color_bar(figure, mesh, label, ends, levels)
    _overlay(axes, bounds, points or {}, lines or {})
    return figure


def _overlay(
    axes: Any, bounds: Bounds, points: Mapping[str, Positions], lines: Mapping[str, Sequence[Positions]]
) -> None:
    handles = {}
    for at, (name, paths) in enumerate(lines.items()):
        for north, east in paths:
            (handles[name],) = axes.plot(_into(bounds, east), north, color=_LINES[at % 3], lw=1, zorder=3)
    size = np.clip(45 / np.sqrt(1 + sum(len(north) for north, _ in points.values())), 1.4, 3.5)
    for at, (name, (north, east)) in enumerate(points.items()):
        fill, edge = (INK, "white") if at % 2 == 0 else ("white", INK)
        look = {"mfc": fill, "mec": edge, "mew": size / 9, "ms": size, "zorder": 5 - at / len(points)}
        (handles[name],) = axes.plot(_into(bounds, east), north, MARKERS[at % len(MARKERS)], **look)
    if handles:
        add_legend(axes.figure, list(handles.values()), list(handles))
