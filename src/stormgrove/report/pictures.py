"""Drawing a picture and saving it."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..tasks import atomic_path
from .figures.style import NARROW, VERMILION, styled
from .page import Picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Drawn:
    png: bytes
    width: int
    height: int
    wide: bool


def _mark_simulated(figure: "Figure") -> None:
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    if isinstance(engine := figure.get_layout_engine(), ConstrainedLayoutEngine):
        figure.set_figheight(figure.get_figheight() + 0.16)
        engine.set(rect=(0, 0, 1, 1 - 0.16 / figure.get_figheight()))
    figure.text(0.99, 0.993, "SIMULATED DATA", ha="right", va="top", size=7, weight="bold", color=VERMILION)


def save_picture(
    picture: Picture, path: str | Path, *, simulated: bool = False, formats: Sequence[str] = ()
) -> Drawn:
    """Write a PNG at `path`, and beside it a file in each further format ("pdf", "svg")."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    with styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = picture.draw()
        if simulated:
            _mark_simulated(figure)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
        image.save(png := io.BytesIO(), "PNG", compress_level=3, dpi=(figure.dpi, figure.dpi))
        with atomic_path(path) as partial:
            partial.write_bytes(png.getvalue())
        figure.set_layout_engine("none")
        for suffix in set(formats) - {"png"}:
            with atomic_path(Path(path).with_suffix(f".{suffix}")) as partial:
                figure.savefig(partial, dpi=300)
    return Drawn(png.getvalue(), *image.size, wide=figure.get_figwidth() > 1.3 * NARROW)
