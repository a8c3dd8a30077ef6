"""Forecasts split into a base and one part for each feature, group or pair."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, suggestion
from ..learn.components import Linear
from ..tables.sample_table import Feature
from ..tasks import row_blocks
from ..trees.form import Trees
from .form import Explainable, Term
from .models import explainable
from .sharing import hold_within, share_through
from .tags import Grouping, partition, sum_columns

METHODS, SCALES = ("path", "shap", "joint"), ("issued", "raw")
REMAINDER = "remainder"
CHUNK_CELLS = 2_000_000
Splitter = Callable[[Term, np.ndarray], tuple[float, np.ndarray]]
Members = tuple[tuple[int, ...], ...]


@dataclass(frozen=True, eq=False)
class Contributions:
    values: np.ndarray
    """float64, rows by `names`."""
    base: float
    """The forecast before any feature is looked at."""
    names: tuple[str, ...]
    members: Members
    """For each column, the positions in `features` of the features that it stands for."""
    features: tuple[Feature, ...]
    method: str
    scale: str

    @property
    def total(self) -> np.ndarray:
        """Base plus parts: on the issued scale, the forecast."""
        return self.base + self.values.sum(axis=1)

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, columns=list(self.names))

    def by(self, grouping: Grouping) -> "Contributions":
        """Summed by a tag of the features, or by named groups (the rest become "other")."""
        if self.members != _singles(len(self.features)):
            raise InputError("Only contributions of single features can be summed. Use 'path' or 'shap'.")
        groups = partition(self.features, grouping)
        members = tuple(map(tuple, groups.values()))
        return replace(self, values=sum_columns(self.values, groups), names=tuple(groups), members=members)

    def ranked_pairs(self) -> pd.DataFrame:
        """The pairs of joint contributions by mean absolute size, largest first."""
        if self.method != "joint":
            raise InputError(f"{self.method!r} contributions have no pairs. Ask for method='joint'.")
        pairs = [at for at, members in enumerate(self.members) if len(members) == 2]
        first, second = ([self.features[self.members[at][side]].name for at in pairs] for side in (0, 1))
        ranking = {"pair": [self.names[at] for at in pairs], "first": first, "second": second}
        sizes = np.abs(self.values).mean(axis=0)[pairs]
        return pd.DataFrame(ranking | {"size": sizes}).sort_values("size", ascending=False, ignore_index=True)


def contributions(
    model: Any, X: Any, method: str = "path", scale: str = "issued", *, by: Grouping | None = None
) -> Contributions:
    """Split each row's forecast into `.base` plus one part for each feature; for a classifier, of the event.

    Args:
        model: One of our models or its file, one of our estimators, or a tree model from scikit-learn
            (calibrated or not), XGBoost or LightGBM.
        X: An array of rows by features, or a table whose columns are matched by name.
        method: "path" (Saabas), "shap" (exact path-dependent TreeSHAP), or "joint", which has a column for
            each feature acting alone, each pair, and the remainder from three or more.
        scale: "issued" sums to the final forecast. "raw" is before link and calibration.
        by: A tag ("field", "group", "member", "model", "lag", "offset") or named groups to sum by. Memory
            then grows only with the number of groups.
    """
    model = explainable(model, X)
    X = model.matrix(X)
    chunks = stream_contributions(model, X, method, scale, by=by)
    rows, first = next(chunks)
    if len(first.values) == len(X):
        return first
    values = np.empty((len(X), len(first.names)))
    values[rows] = first.values
    for rows, chunk in chunks:
        values[rows] = chunk.values
    return replace(first, values=values)


def stream_contributions(
    model: Any, X: Any, method: str = "path", scale: str = "issued", *, by: Grouping | None = None
) -> Iterator[tuple[slice, Contributions]]:
    """`contributions` in chunks of about 16 MB, each with the rows that it covers."""
    for value, known, what in ((method, METHODS, "method"), (scale, SCALES, "scale")):
        if value not in known:
            raise InputError(f"{value!r} is not a {what} of contributions. {suggestion(str(value), known)}")
    model = explainable(model, X)
    X = model.matrix(X)
    terms = model.terms + (model.fallback.terms if model.fallback else ())
    members, columns = _joint_columns(terms, X.shape[1]) if method == "joint" else (_singles(X.shape[1]), {})
    names = tuple(" × ".join(model.features[at].name for at in each) or REMAINDER for each in members)

    def split(term: Term, X: np.ndarray) -> tuple[float, np.ndarray]:
        if isinstance(predictor := term.component.predictor, Linear):
            return predictor.base, np.pad(predictor.terms(X), ((0, 0), (0, len(names) - X.shape[1])))
        # Here, so that `check` and linear models need not load numba.
        from ..trees.paths import expected_output, path_contributions
        from ..trees.shap import shap_contributions

        if method == "shap":
            return expected_output(predictor), shap_contributions(predictor, X)
        return expected_output(predictor), path_contributions(predictor, X, columns.get(term), len(names))

    for rows in row_blocks(max(len(X), 1), max(4096, CHUNK_CELLS // len(names))):
        base, values = _combined(model, X[rows], split, scale)
        if model.fallback and (apart := model.falls_back(X[rows])).any():
            plainer_base, values[apart] = _combined(model.fallback, X[rows][apart], split, scale)
            values[apart, model.gate] += plainer_base - base  # its absence is why the base differs
        chunk = Contributions(values, base, names, members, model.features, method, scale)
        yield rows, chunk if by is None else chunk.by(by)


def _combined(model: Explainable, X: np.ndarray, split: Splitter, scale: str) -> tuple[float, np.ndarray]:
    # Outputs under different links cannot be added until each has been through its own.
    linked = scale == "issued" or len({term.component.link for term in model.terms}) > 1
    base, values = 0.0, np.zeros(0)
    for term in model.terms:
        start, parts = share_through(term.curve if linked else None, *split(term, X))
        if (weight := term.component.weight) != 1:
            parts *= weight
        base, values = base + weight * start, parts + values if values.size else parts
    if scale == "raw":
        return base, values
    base, values = share_through(model.calibrator, base, values)
    return hold_within(model.bounds, base, values) if model.bounds else (base, values)


def _singles(width: int) -> Members:
    return tuple((at,) for at in range(width))


def _joint_columns(terms: tuple[Term, ...], width: int) -> tuple[Members, dict[Term, np.ndarray]]:
    """Every feature, each pair in use and the remainder; and the column that each node credits."""
    from ..trees.paths import joint_keys

    keys = {term: joint_keys(trees) for term in terms if isinstance(trees := term.component.predictor, Trees)}
    found = np.unique(np.concatenate([[0], *(each[each < width**2] for each in keys.values())]))
    pairs = found[found // width != found % width]
    members = (*_singles(width), *(divmod(key, width) for key in pairs.tolist()), ())
    columns = {}
    for term, key in keys.items():
        nodes = np.flatnonzero(key < width**2)
        low, high = np.divmod(key[nodes], width)
        columns[term] = np.full(len(key), len(members) - 1, np.int32)
        columns[term][nodes] = np.where(low == high, low, width + np.searchsorted(pairs, key[nodes]))
    return members, columns
