"""Matplotlib's axes with a cheaper ruler.

Matplotlib makes five artists for each tick and measures them again in each pass of the layout, which is
over half the cost of a small figure. These axes keep its scales, locators and formatters, and draw the
marks and words directly. So there are no tick objects to style: `tick_params` takes only `length`,
`width`, `pad`, `labelsize` and, along x, `rotation`.
"""

from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis, YAxis
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox

# In font sizes.
_ASCENT, _LINE_PITCH = 0.78, 1.12
_MEASURE = RendererAgg(1, 1, 200)


class _Block(NamedTuple):
    """Some lines of text. Lengths are in points from where the text is anchored."""

    lines: list[str]
    starts: np.ndarray
    corners: np.ndarray
    font: FontProperties
    angle: float


@lru_cache
def _font(size: float) -> FontProperties:
    return FontProperties(size=size)


@lru_cache(maxsize=4096)
def _block(text: str, size: float, angle: float, across: float, up: float) -> _Block:
    """`across` and `up` place the anchor in the unturned text: from 0 at the left or foot to 1."""
    lines, font = text.split("\n"), _font(size)
    widths = np.array([_MEASURE.get_text_width_height_descent(line, font, False)[0] for line in lines])
    widths = widths * 72 / _MEASURE.dpi
    height = size * (1 + _LINE_PITCH * (len(lines) - 1))
    baselines = (1 - up) * height - size * (_ASCENT + _LINE_PITCH * np.arange(len(lines)))
    corners = (np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) - (across, up)) * (widths.max(), height)
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    turn = np.array([[cos, sin], [-sin, cos]])
    return _Block(lines, np.column_stack([-across * widths, baselines]) @ turn, corners @ turn, font, angle)


class _Ruler(Axis):
    axis_name: str
    label_position: Any
    majorTicks: Any = []  # noqa: RUF012
    minorTicks: Any = []  # noqa: RUF012

    def __init__(self, axes: Axes) -> None:
        self._look: dict[str, Any] = {}
        self._marked: tuple[Any, ...] = (None,)
        super().__init__(axes, clear=False)

    def get_major_ticks(self, numticks: int | None = None) -> list[Any]:
        return []

    get_minor_ticks = get_major_ticks

    def reset_ticks(self) -> None:
        pass

    def set_tick_params(self, which: str = "major", reset: bool = False, **look: Any) -> None:
        if which != "minor":
            self._look |= look

    def grid(self, visible: bool | None = None, which: str = "major", **look: Any) -> None:
        self.set_tick_params(which, grid=visible is not False)

    def _styled(self, setting: str, default: str) -> Any:
        key: Any = f"{self.axis_name}tick.{default}"
        return self._look.get(setting, rcParams[key])

    def _shares(self, values: Any) -> np.ndarray:
        """How far along the axis each value lies; NaN beyond its ends."""
        start, end, *places = self.get_transform().transform(np.append(self.get_view_interval(), values))
        shares = (np.array(places) - start) / (end - start)
        return np.where(np.abs(shares - 0.5) <= 0.5 + 1e-9, shares, np.nan)

    def _marks(self) -> tuple[Any, ...]:
        """Where the ticks lie, their labels, and what the labels leave out, such as a power of ten."""
        if (key := (*self.get_view_interval(), self.get_tick_space())) != self._marked[0]:
            values, formatter = self.get_majorticklocs(), self.get_major_formatter()
            shares = self._shares(values)
            labels = list(compress(formatter.format_ticks(list(values)), shown := np.isfinite(shares)))
            self._marked = key, shares[shown], labels, formatter.get_offset()
        return self._marked[1:]

    def _at(self, shares: Any, outward: float = 0) -> np.ndarray:
        """Positions in points: along the axis, and some points out from it."""
        (left, bottom), (right, top) = self.axes.bbox.get_points() * 72 / self.axes.figure.dpi
        if self.axis_name == "x":
            x, y = left + np.asarray(shares) * (right - left), bottom - outward
        else:
            x = right + outward if self.label_position == "right" else left - outward
            y = bottom + np.asarray(shares) * (top - bottom)
        return np.column_stack(np.broadcast_arrays(x, y))

    def _words(self) -> list[tuple[np.ndarray, _Block]]:
        """The labels of the ticks, and last that of the axis, each with its anchor."""
        name, side, look = self.axis_name, self.label_position, self._look
        shares, labels, offset = self._marks()
        reach, words = self._styled("length", "major.size"), []
        if (labelled := look.get(f"label{side}", True)) and len(labels):
            size, angle = self._styled("labelsize", "labelsize"), look.get("rotation", 0)
            anchor = {"bottom": (1 if angle else 0.5, 1), "left": (1, 0.56), "right": (0, 0.56)}[side]
            blocks = [_block(label, size, angle, *anchor) for label in labels]
            reach += self._styled("pad", "major.pad")
            words = list(zip(self._at(shares, reach), blocks, strict=True))
            reach += max(np.abs(each.corners[:, int(name == "x")]).max() for each in blocks)
        if title := ", ".join(filter(None, [self.label.get_text(), labelled and _factor(offset)])):
            turn = {"bottom": (0, 0.5, 1), "left": (90, 0.5, 0), "right": (90, 0.5, 1)}[side]
            block = _block(title, self.label.get_fontsize(), *turn)
            # Only its depth claims room: shrinking the axes would not make a long label fit.
            block = block._replace(corners=block.corners * (name != "x", name == "x"))
            words.append((self._at([0.5], reach + self.labelpad)[0], block))
        return words

    def get_tightbbox(self, renderer: Any = None, *, for_layout_only: bool = False) -> Bbox | None:
        if not (words := self._words()):
            return None
        corners = np.concatenate([anchor + block.corners for anchor, block in words])
        return Bbox(np.array([corners.min(axis=0), corners.max(axis=0)]) * self.axes.figure.dpi / 72)

    def draw(self, renderer: Any, *_: Any) -> None:
        if not self.get_visible():
            return
        scale, pen, name = self.axes.figure.dpi / 72, renderer.new_gc(), self.axis_name
        shares, length = self._marks()[0], self._styled("length", "major.size")
        strokes = [(shares, length, "black", self._styled("width", "major.width"))]
        if self.get_scale() == "log":
            strokes.append((self._shares(self.get_minorticklocs()), length / 2, "black", 0.5))
        if self._look.get("grid"):
            span = self.axes.bbox.size[int(name == "x")] / scale
            strokes.insert(0, (shares, -span, rcParams["grid.color"], rcParams["grid.linewidth"]))
        for places, reach, color, width in strokes:
            if reach and len(places):
                ends = np.hstack([self._at(places), self._at(places, reach)]).reshape(-1, 2)
                pen.set_foreground(color)
                pen.set_linewidth(width)
                path = Path(ends, [Path.MOVETO, Path.LINETO] * len(places))
                renderer.draw_path(pen, path, Affine2D().scale(scale))
        pen.set_foreground("black")
        for anchor, block in self._words():
            for line, (x, y) in zip(block.lines, (anchor + block.starts) * scale, strict=True):
                y = renderer.get_canvas_width_height()[1] - y if renderer.flipy() else y
                if line:
                    renderer.draw_text(pen, x, y, line, block.font, block.angle)
        pen.restore()


def _factor(offset: str) -> str:
    return f"× {offset}" if offset.startswith("1e") else offset


class _XRuler(_Ruler, XAxis):
    pass


class _YRuler(_Ruler, YAxis):
    pass


class QuickAxes(Axes):
    def __init__(self, *place: Any, **options: Any) -> None:
        super().__init__(*place, **options)
        for side in ("left", "right", "bottom", "top"):
            self.spines[side].set_position(("outward", 0))  # as the first tick would have done

    def _init_axis(self) -> None:
        self.xaxis, self.yaxis = _XRuler(self), _YRuler(self)

    def get_default_bbox_extra_artists(self) -> list[Any]:
        """Only words can stick out."""
        return [each for each in (*self.texts, self.get_legend()) if each and each.get_in_layout()]


class QuickFigure(Figure):
    """Twin axes and colour bars are quick too."""

    def add_subplot(self, *place: Any, **options: Any) -> Any:
        return super().add_subplot(*place, axes_class=QuickAxes, **options)

    def add_axes(self, *place: Any, **options: Any) -> Any:
        return super().add_axes(*place, axes_class=QuickAxes, **options)
