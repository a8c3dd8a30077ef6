"""Progress bars on standard error. The library shows none unless asked."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from .threads import stop_if_abandoned

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")

_display: ContextVar["Progress | None"] = ContextVar("progress", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Show bars for the long work done inside the block, if standard error is a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(
        *columns, TimeElapsedColumn(), console=console, transient=True, disable=not console.is_terminal
    ) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


def track(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, advancing a bar where bars are shown."""
    display = _display.get()
    if display is None:
        for item in items:
            stop_if_abandoned()
            yield item
        return
    bar = display.add_task(label, total=total)
    try:
        yield from display.track(items, total=total, task_id=bar)
    finally:
        display.remove_task(bar)
