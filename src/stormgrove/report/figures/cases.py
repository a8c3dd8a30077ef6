"""Figures of one case: its maps, and its series at a site."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import InputError, suggestion
from ...recipe.case_studies import Colouring
from .maps import Positions, field_map, site_map
from .style import BLUE, GREEN, GREY, PURPLE, SKY, VERMILION, WIDE, line_style, new_figure, wrapped

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import Series

# The steps of the Storm Prediction Center's probabilistic outlooks, in colours like its own.
PALETTES = {
    "spc": ((0.05, 0.15, 0.3, 0.45, 0.6, 1), ("#C5A392", "#FFEB7F", "#FF7F7F", "#FF7FFF", "#C895F6")),
    "spc-tornado": (
        (0.02, 0.05, 0.1, 0.15, 0.3, 0.45, 0.6, 1),
        ("#79BA7A", "#C5A392", "#FFEB7F", "#FF7F7F", "#FF7FFF", "#C895F6", "#5C85D6"),
    ),
}
# By the codes of GRIB2 table 4.201.
_PRECIPITATION = {
    1: ("Rain", GREEN, "o"),
    3: ("Freezing rain", VERMILION, "D"),
    5: ("Snow", BLUE, "*"),
    7: ("Rain and snow", SKY, "X"),
    8: ("Ice pellets", PURPLE, "^"),
}


@dataclass(frozen=True)
class Layer:
    """Values with their positions: rows by columns on a grid, or one for each site."""

    latitude: np.ndarray
    longitude: np.ndarray
    values: np.ndarray

    @property
    def gridded(self) -> bool:
        return self.values.ndim == 2

    def contour(self, level: float, within: float | None = None) -> list[Positions]:
        """The lines along which a gridded layer has this value."""
        from contourpy import contour_generator

        if not self.gridded or min(self.values.shape) < 2:
            return []
        values = np.ma.masked_where(~(np.abs(self.values - level) <= (within or np.inf)), self.values)
        east = np.unwrap(self.longitude, period=360)
        lines: Any = contour_generator(east, self.latitude, values, line_type="Separate").lines(level)
        return [(line[:, 1], line[:, 0]) for line in lines]

    def outline(self) -> list[Positions]:
        """The lines along the sides of the boxes that hold 1."""
        from scipy.ndimage import map_coordinates

        sides = (np.add.outer(np.arange(size), [-0.49, 0.49]).ravel() for size in self.values.shape)
        corners = np.meshgrid(*sides, indexing="ij")
        north, east = (
            map_coordinates(each, corners, order=1, mode="nearest")
            for each in (self.latitude, np.unwrap(self.longitude, period=360))
        )
        return Layer(north, east, np.kron(self.values == 1, np.ones((2, 2)))).contour(0.5)


def colour_options(colouring: Colouring) -> dict[str, Any]:
    """The `levels` and `colors` that a recipe asks of a map."""
    from matplotlib import colormaps
    from matplotlib.colors import is_color_like

    levels, colors = colouring.levels, colouring.colors
    if isinstance(colors, str) and colors in PALETTES:
        if levels:
            raise InputError(f"The palette {colors!r} brings its own levels. Remove `levels`.")
        return dict(zip(("levels", "colors"), PALETTES[colors], strict=True))
    if isinstance(colors, str) and colors not in colormaps:
        raise InputError(f"There is no colour map {colors!r}. {suggestion(colors, [*PALETTES, *colormaps])}")
    for color in colors if isinstance(colors, tuple) else ():
        if not is_color_like(color):
            raise InputError(f"{color!r} is not a colour. Write one as 'red' or '#FF7F7F'.")
    return {key: value for key, value in {"levels": levels, "colors": colors}.items() if value}


def layer_map(layer: Layer, *, points: Mapping[str, Positions], **options: Any) -> "Figure":
    """A field with the points on top, or else a dot for each site, which points would hide."""
    if layer.gridded:
        return field_map(layer.latitude, layer.longitude, layer.values, points=points, **options)
    return site_map(layer.latitude, layer.longitude, layer.values, **options)


@dataclass(frozen=True)
class Panel:
    label: str
    lines: Mapping[str, "Series"]
    """Each is indexed by time."""
    level: float | None = None
    """A guide across, such as the event's threshold."""
    limits: tuple[float, float] | None = None


def _broken(line: "Series") -> "Series":
    """With a missing value in each long silence, so that no line is drawn across it."""
    steps = line.index.to_series().diff()
    gaps = line.index[steps > 3 * steps.median()] - np.timedelta64(1, "s")
    return line.reindex(line.index.union(gaps))


def site_series(
    panels: Sequence[Panel],
    *,
    title: str,
    marked: Sequence[datetime] = (),
    precipitation: "Series | None" = None,
) -> "Figure":
    """Panels over one time axis. `precipitation` holds types, which are marked along the top of the first."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, num2date

    height = 0.7 + 1.15 * len(panels)
    figure, grid = new_figure(len(panels), width=WIDE, height=height, sharex=True, squeeze=False)
    for axes, panel in zip(grid.flat, panels, strict=True):
        keys = {}
        for at, (name, line) in enumerate(panel.lines.items()):
            look = line_style(at) | {"marker": "o" if len(line) < 80 else "", "markersize": 2}
            (keys[name],) = axes.plot(_broken(line), linewidth=1.1, **look)
        if panel is panels[0] and precipitation is not None and len(precipitation):
            axes.margins(y=0.2)
            for code, (name, color, marker) in _PRECIPITATION.items():
                if len(times := precipitation.index[precipitation == code]):
                    top = {"transform": axes.get_xaxis_transform(), "color": color}
                    (keys[name],) = axes.plot(times, np.full(len(times), 0.95), marker, **top)
        if panel.level is not None:
            axes.axhline(panel.level, color=GREY, linewidth=0.6)
        for time in marked:
            axes.axvline(time, color=GREY, linewidth=0.6, linestyle="--")
        axes.set(ylabel=wrapped(panel.label, 20), ylim=panel.limits)
        axes.grid(axis="y")
        axes.legend(
            keys.values(), [wrapped(key, 20) for key in keys], loc="center left", bbox_to_anchor=(1, 0.5)
        )
    grid[0, 0].set_title(wrapped(title, 90))
    axes.xaxis.set_major_locator(locator := AutoDateLocator())
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
    axes.set_xlabel(f"Time (UTC), from {num2date(axes.dataLim.x0):%Y-%m-%d}")
    return figure
