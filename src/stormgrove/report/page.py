"""What a report holds. All text is plain, and is escaped when the page is written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Estimate:
    """A table cell that shows a value with its interval."""

    value: float | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    """Cells are text, numbers, `Estimate`s or None."""
    caption: str = ""
    folded: bool = False
    """Show only the caption until the reader opens it."""


@dataclass(frozen=True)
class Picture:
    name: str
    """The stem of its file under figures/. It is made safe and unique."""
    draw: Callable[[], "Figure"]
    """Called once, under the shared style, when the page is written."""
    caption: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence["str | Table | Picture | Section"]
    """Paragraphs, tables, pictures and subsections. Narrow pictures in a row lie side by side."""


@dataclass(frozen=True)
class Page:
    title: str
    sections: Sequence[Section]
    subtitle: str = ""
    verdict: Sequence[str] = ()
    notices: Sequence[str] = ()
    """Warnings shown above everything else."""
    simulated: bool = False
    """Puts a banner on the page and a mark on every figure."""
