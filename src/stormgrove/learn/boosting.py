"""XGBoost, behind one door."""

from typing import Any, cast

import numpy as np

from .. import trees
from ..tasks import some_of, thread_count
from .components import Component, Link

# Bins are placed by at most about this many training rows; placing them is most of the cost of quantising.
SKETCH_ROWS = 100_000
# With fewer values than this each, threads spend longer meeting than working.
VALUES_FOR_A_THREAD = 100_000


def _threads(values: int) -> int:
    return min(thread_count(), 1 + values // VALUES_FOR_A_THREAD)


def quantise(X: np.ndarray, *, like: Any = None) -> Any:
    """X as XGBoost's bins, placed by its own rows or as in `like`."""
    import xgboost

    if like is None and len(X) > 2 * SKETCH_ROWS:
        sample = some_of(np.arange(len(X)), SKETCH_ROWS)
        like = xgboost.QuantileDMatrix(X[sample], nthread=_threads(X.size))
    return xgboost.QuantileDMatrix(X, ref=like, nthread=_threads(X.size))


def boost(
    matrix: Any,
    y: np.ndarray,
    parameters: dict[str, Any],
    rounds: int,
    *,
    weight: np.ndarray | None = None,
    check: tuple[Any, np.ndarray] | None = None,
    patience: int | None = None,
) -> Any:
    """A booster. With `check`, held-out bins and outcomes, it ends at the round that was best for them."""
    import xgboost

    matrix.set_info(label=y, weight=np.empty(0) if weight is None else weight)
    if check:
        check[0].set_label(check[1])
    booster = xgboost.train(
        parameters | {"nthread": _threads(len(y) * matrix.num_col()), "seed": parameters["seed"] % 2**31},
        matrix,
        rounds,
        evals=[(check[0], "held")] if check else None,
        early_stopping_rounds=patience if check else None,
        verbose_eval=False,
    )
    return booster[: booster.best_iteration + 1] if check else booster


def as_component(booster: Any) -> Component:
    imported, link = trees.import_trees(booster)
    return Component(imported, cast(Link, link), name="xgboost")
