"""What the simulated seasons share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..recipe.files import load_recipe
from ..recipe.recipe import Recipe, changed
from ..study.templates import shipped_recipes
from ..tasks import fingerprint, write_text


def write_once(folder: Path, settings: Any, write: Callable[[], object]) -> None:
    """Call `write` unless it has filled the folder for these settings. A rerun then keeps its cache."""
    marker, key = folder / "SIMULATED.txt", fingerprint(settings)
    text = f"These files are simulated, and show no real weather.\n{key}\n"
    if marker.is_file() and marker.read_text(encoding="utf-8") == text:
        return
    marker.unlink(missing_ok=True)
    write()
    write_text(marker, text)


def simulated_recipe(name: str, folder: Path, changes: dict[str, Any]) -> Recipe:
    """A shipped recipe with some changes, marked as simulated, that reads `folder`."""
    marks = {"simulated": True, "data": str(folder.resolve())}
    return changed(load_recipe(shipped_recipes()[name]), changes | marks)


def smooth_noise(random: np.random.Generator, shape: tuple[int, ...], cells: float) -> np.ndarray:
    """Noise of unit variance, smoothed over its last two axes with a standard deviation of `cells`."""
    margin = int(3 * cells)

    def smoother(length: int) -> np.ndarray:
        apart = np.subtract.outer(np.arange(length), np.arange(-margin, length + margin))
        weights = np.exp(-0.5 * (apart / cells) ** 2)
        return weights / np.linalg.norm(weights, axis=1, keepdims=True)

    rows, columns = smoother(shape[-2]), smoother(shape[-1])
    white = random.standard_normal((*shape[:-2], rows.shape[1], columns.shape[1]))
    return (rows @ white @ columns.T).astype(np.float32)
