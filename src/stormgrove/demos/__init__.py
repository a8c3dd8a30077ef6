"""Whole studies on data that need no download: the real road table, and simulated seasons."""

from importlib import import_module
from pathlib import Path

from ..errors import InputError, suggestion
from ..study.running import Run, run

SIMULATED = ("severe", "gust", "cells")


def demo(study: str = "road", *, out: str | Path | None = None, workers: int | None = None) -> Run:
    """Run a demonstration into `out`, by default runs/demo-STUDY. Only `road` uses real data."""
    study = study.lower()
    out = Path(out or f"runs/demo-{study}")
    if study == "road":
        return run(Path(__file__).with_name("road.toml"), out=out, workers=workers)
    if study not in SIMULATED:
        raise InputError(f"There is no demo called {study!r}. {suggestion(study, ['road', *SIMULATED])}")
    recipe = import_module(f".{study}", __name__).simulate(out / "simulated-data")
    return run(recipe, out=out, workers=workers)
