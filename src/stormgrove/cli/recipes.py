"""Commands that work on recipes."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import InputError
from . import options


def demo(
    study: Annotated[
        str, Argument(help="road, on real data; or severe, gust or cells, on simulated data.")
    ] = "road",
    out: options.RunFolder = None,
    workers: options.Workers = None,
) -> None:
    """Run a whole study on data that come with Stormgrove."""
    from ..demos import demo
    from ..tasks import show_progress
    from .display import show_run

    with show_progress():
        finished = demo(study, out=out, workers=workers)
    show_run(finished)


def init(
    name: Annotated[str, Argument(help="table, hazard, or a study such as road, severe, gust or cells.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Where to write it; by default NAME.toml.")
    ] = None,
) -> None:
    """Write a commented recipe to edit."""
    from ..study.templates import init

    print(f"Wrote {init(name, out=out)}. Edit it, then give it to `stormgrove check`.")


def check(recipe: options.RecipeFile, data: options.Data = None) -> None:
    """Say what is wrong or missing in a recipe, and what it will cost."""
    from ..study.checking import check
    from .display import show_facts

    found = check(recipe, data=data)
    show_facts(found.estimates)
    for warning in found.warnings:
        print(f"Note: {warning}")
    if found.problems:
        raise InputError("\n  ".join([f"{recipe} cannot run yet.", *found.problems]))
    print(f"{recipe} is ready to run.")


def fetch(recipe: options.RecipeFile, data: options.Data = None) -> None:
    """Download what a recipe reads, or what is still missing of it."""
    from ..study.fetching import fetch, notes_on
    from ..tasks import show_progress

    with show_progress():
        fetched = fetch(recipe, data=data)
    for note in notes_on(fetched):
        print(f"Note: {note}")
    print(
        f"Files fetched: {len(fetched.downloaded):,} ({fetched.size / 1e6:,.1f} MB). "
        f"Already there: {len(fetched.cached) + len(fetched.own):,}."
    )


def run(
    recipe: options.RecipeFile,
    data: options.Data = None,
    out: options.RunFolder = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Run a recipe, or resume one that was stopped."""
    from ..study.running import run
    from ..tasks import show_progress
    from .display import show_run

    with show_progress():
        finished = run(recipe, data=data, out=out, workers=workers, scheduler=scheduler)
    show_run(finished)
