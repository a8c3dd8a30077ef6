"""A forecast as PNG maps."""

import textwrap
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..report.figures.maps import bounds_around, field_map
from ..report.figures.style import INK, VERMILION, WIDE
from ..report.page import Picture
from ..report.pictures import save_picture
from .choices import Choices, Shown, leads_of, valid_text, value_range
from .formats import EACH_TIME
from .marks import MARKS, marks

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

_NO_FORECAST = "#E4E6E9"
_HEADROOM = 0.12
"""Inches. The layout of a map with a fixed shape lets its title overshoot."""
_CROWD = 300
_MARKS_ACROSS = 60
_MARK_STYLES: dict[str, dict[str, Any]] = {
    "out_of_range": {"marker": ".", "markersize": 1.6, "markeredgewidth": 0},
    "cold_start": {"marker": "_", "markersize": 2.2, "markeredgewidth": 0.35},
}


def write(forecast: "xr.Dataset", path: Path, choices: Choices) -> None:
    """One map of the highest value over all times or, if the name holds {time}, a map for each."""
    shown, maps = Shown.of(forecast, choices), {path: slice(0, forecast.sizes["time"])}
    if EACH_TIME in path.name:
        maps = {
            path.with_name(path.name.replace(EACH_TIME, f"{time:%Y%m%dT%H%MZ}")): slice(at, at + 1)
            for at, time in enumerate(forecast.indexes["time"])
        }
    for name, times in maps.items():
        picture = Picture(name.stem, partial(_draw, forecast, shown, times, choices))
        save_picture(picture, name)


def _draw(forecast: "xr.Dataset", shown: Shown, times: slice, choices: Choices) -> "Figure":
    latitude, longitude = forecast["latitude"].values, forecast["longitude"].values
    field, scale = np.fmax.reduce(shown.values[times]), 100 if shown.probability else 1
    when = valid_text(forecast, times.start, times.stop - 1, choices.zone)
    lone = times.stop - times.start == 1
    top = [1.0] if shown.probability else [value_range(shown.values)[1]] * (len(shown.levels) < 2)
    known = np.isfinite(field) if np.isfinite(field).any() else np.ones(field.shape, bool)
    rim = _rim(known)
    unit = "%" if shown.probability else shown.unit
    figure = field_map(
        latitude,
        longitude,
        field * np.float32(scale),
        label=shown.label + f" ({unit})" * bool(unit),
        title=f"{when}, lead {leads_of(forecast)[times.start]:g} h" if lone else f"Highest from {when}",
        levels=np.unique(np.round(np.multiply([*shown.levels, *top], scale), 6)).tolist(),
        bounds=bounds_around(latitude[rim], longitude[rim].round(1), margin=max(0.01, known.sum() ** -0.5)),
        width=WIDE,
    )
    axes = figure.axes[0]
    # Grey shows where there is no forecast, which is not the same as a low one.
    axes.set_facecolor(_NO_FORECAST)
    mesh = next(each for each in axes.collections if each.get_array() is not None)
    mesh.set_cmap(mesh.get_cmap().with_extremes(under="white"))
    middle = np.mean(axes.get_xlim())

    def plot(north: Any, east: Any, label: str, **style: Any) -> None:
        if len(north):
            x = (np.asarray(east) - middle + 180) % 360 - 180 + middle
            axes.plot(x, north, linestyle="", label=label, color=INK, scalex=False, scaley=False, **style)

    for offset, (name, meaning) in enumerate(MARKS.items()):
        dots = _thinned(forecast[name].values[times].max(axis=0) > 0, offset)
        plot(latitude[dots], longitude[dots], meaning + " at some time" * (not lone), **_MARK_STYLES[name])
    if choices.observed is not None:
        points = choices.observed[choices.observed["time"].isin(forecast["time"].values[times])]
        points = points.groupby(["latitude", "longitude"], as_index=False)["event"].max()
        for label, rows, fill in (
            ("Observed: no event", points["event"] == 0, "white"),
            ("Observed: event", points["event"] == 1, INK),
            ("Observed", points["event"].isna(), "0.6"),
        ):
            look = {
                "markerfacecolor": fill,
                "markersize": 4 if len(points) < _CROWD else 2.4,
                "markeredgewidth": 0.5,
            }
            plot(points["latitude"][rows], points["longitude"][rows], label, marker="o", zorder=5, **look)
    _add_notes(figure, marks(forecast.attrs))
    return figure


def _rim(known: np.ndarray) -> np.ndarray:
    """The known points that have an unknown neighbour, and a few others in case they surround a pole."""
    around = np.pad(known, 1)
    inner = around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
    inner[::16, ::16] = False
    return known & ~inner


def _thinned(marked: np.ndarray, offset: int) -> tuple[np.ndarray, np.ndarray]:
    """A point for each square of boxes with a mark, so that none is lost and the colours show through."""
    step = -(-max(marked.shape) // _MARKS_ACROSS)
    rows, columns = (np.arange(0, size, step) for size in marked.shape)
    up, across = np.nonzero(np.logical_or.reduceat(np.logical_or.reduceat(marked, rows), columns, axis=1))
    inward = offset * (step // 2)
    return np.minimum(rows[up] + inward, marked.shape[0] - 1), np.minimum(
        columns[across] + inward, marked.shape[1] - 1
    )


def _add_notes(figure: "Figure", said: list[str]) -> None:
    """The key and the marks go under the map, which keeps its size."""
    lines = [line for each in said for line in textwrap.wrap(each, 135, max_lines=2, placeholder="…")]
    handles, labels = figure.axes[0].get_legend_handles_labels()
    words = 0.125 * len(lines) + 0.05
    foot = words + 0.2 * -(-len(handles) // 3)
    figure.set_figheight(height := figure.get_figheight() + foot + _HEADROOM)
    engine: Any = figure.get_layout_engine()
    engine.set(rect=(0, foot / height, 1, 1 - (foot + _HEADROOM) / height))
    if handles:
        figure.legend(
            handles,
            labels,
            loc="lower center",
            bbox_to_anchor=(0.5, words / height),
            ncols=3,
            markerscale=1.6,
        )
    figure.text(0.015, 0.04 / height, "\n".join(lines), size=7, color=VERMILION, va="bottom")
