"""How the issued forecast changes along one feature."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .form import Explainable
from .models import explainable
from .parts import CHUNK_CELLS
from .tags import positions


def _grid(values: np.ndarray, points: int, every_value: bool) -> np.ndarray:
    """Values that occur, evenly spaced by rank, so that no outlier or empty range takes the room."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) <= points or every_value:
        return distinct
    # Ties count for less, or a field that is mostly zero would have no points where it acts.
    ranks = np.cumsum(np.sqrt(counts))
    return np.unique(distinct[np.searchsorted(ranks, np.linspace(ranks[0], ranks[-1], points))])


def _grids(
    model: Explainable, X: np.ndarray, features: Sequence[str] | None, points: int
) -> dict[int, np.ndarray]:
    if points < 2:
        raise InputError(f"points is {points}, but a curve needs at least 2.")
    columns = range(len(model.features)) if features is None else positions(model.features, features)
    grids = {at: _grid(X[:, at], points, bool(model.features[at].categories)) for at in columns}
    return {at: grid for at, grid in grids.items() if len(grid)}


def _curves(model: Explainable, grids: dict[int, np.ndarray], effects: list[np.ndarray]) -> pd.DataFrame:
    if not grids:
        return pd.DataFrame(columns=["feature", "value", "effect"])
    names = [model.features[at].name for at, grid in grids.items() for _ in grid]
    values = np.concatenate(list(grids.values()))
    return pd.DataFrame({"feature": names, "value": values, "effect": np.concatenate(effects)})


def partial_dependence(
    model: Any, X: Any, features: Sequence[str] | None = None, *, points: int = 20
) -> pd.DataFrame:
    """The mean forecast (`effect`) with each `feature` set to each `value` in every row (Friedman 2001).

    With correlated features this asks about weather that cannot occur; accumulated local effects do not.
    """
    model = explainable(model, X)
    X = model.matrix(X)
    if not (grids := _grids(model, X, features, points)):
        return _curves(model, {}, [])
    step = max(256, CHUNK_CELLS // sum(map(len, grids.values())))
    sums = sum(model.swept(X[at : at + step], grids).sum(axis=1) for at in range(0, len(X), step))
    return _curves(model, grids, [np.divide(sums, len(X))])


def accumulated_local_effects(
    model: Any, X: Any, features: Sequence[str] | None = None, *, points: int = 20
) -> pd.DataFrame:
    """The `effect` of each `feature` at each `value`, about a mean of zero.

    Each row is moved only across its own interval, which is closed on the right, and the mean changes are
    summed from the left (Apley and Zhu 2020, doi:10.1111/rssb.12377). Rows that lack the value are left
    out, and so are text features, whose categories have no order.
    """
    model = explainable(model, X)
    X = model.matrix(X)
    grids = _grids(model, X, features, points)
    grids = {at: grid for at, grid in grids.items() if len(grid) > 1 and not model.features[at].categories}
    if not grids:
        return _curves(model, {}, [])
    lower, upper, intervals = X.copy(), X.copy(), {}
    for at, edges in grids.items():
        intervals[at] = np.clip(np.searchsorted(edges, X[:, at]) - 1, 0, len(edges) - 2)
        lower[:, at], upper[:, at] = edges[intervals[at]], edges[intervals[at] + 1]
    groups = [[at] for at in grids]
    changes = model.swapped(X, upper, groups) - model.swapped(X, lower, groups)
    curves = []
    for (at, edges), change in zip(grids.items(), changes, strict=True):
        known = np.isfinite(X[:, at])
        interval = intervals[at][known]
        # Every interval holds a row, since its right edge is a value that occurs.
        effect = np.append(0, np.cumsum(np.bincount(interval, change[known]) / np.bincount(interval)))
        effect -= np.interp(X[known, at], edges, effect).mean()
        curves.append(effect)
    return _curves(model, grids, curves)
