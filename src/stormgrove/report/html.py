"""One offline HTML file from a page."""

import base64
import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import count, groupby
from numbers import Real
from pathlib import Path
from typing import Any

from ..tasks import map_forked, track, write_text
from .numbers import format_estimate, format_number
from .page import Estimate, Page, Picture, Section, Table
from .pictures import Drawn, save_picture


def _pictures(parts: Sequence[Any]) -> Iterator[Picture]:
    for part in parts:
        if isinstance(part, Section):
            yield from _pictures(part.parts)
        elif isinstance(part, Picture):
            yield part


def _file_stem(name: str, taken: set[str]) -> str:
    stem = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:80] or "figure"
    free = next(each for n in count(1) if (each := stem if n == 1 else f"{stem}-{n}") not in taken)
    taken.add(free)
    return free


def _numeric_columns(table: Table) -> set[int]:
    return {
        at for row in table.rows for at, cell in enumerate(row) if at and isinstance(cell, Real | Estimate)
    }


def write_report(page: Page, folder: str | Path, *, formats: Sequence[str] = ()) -> Path:
    """Write report.html, and each picture under figures/ as PNG and in any further `formats`."""
    from jinja2 import Environment, StrictUndefined

    folder, images = Path(folder), {}
    taken: set[str] = set()
    pictures = list({id(each): each for each in _pictures(page.sections)}.values())
    names = [f"figures/{_file_stem(picture.name, taken)}.png" for picture in pictures]

    def draw(at: int) -> Drawn:
        return save_picture(pictures[at], folder / names[at], simulated=page.simulated, formats=formats)

    drawings = track(map_forked(draw, len(pictures)), "Drawing figures", len(pictures))
    for picture, file, drawn in zip(pictures, names, drawings, strict=True):
        images[id(picture)] = {"file": file, "drawn": drawn, "data": base64.b64encode(drawn.png).decode()}

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "number": format_number,
        "estimate": lambda cell: format_estimate(cell.value, cell.low, cell.high),
        "image": lambda picture: images[id(picture)],
        "runs": lambda parts: [(kind.__name__, list(run)) for kind, run in groupby(parts, type)],
        "numeric_columns": _numeric_columns,
    }
    environment.tests["estimate"] = lambda cell: isinstance(cell, Estimate)
    template = environment.from_string((files(__package__) / "report.html.jinja").read_text("utf-8"))
    write_text(folder / "report.html", template.render(page=page))
    return folder / "report.html"
