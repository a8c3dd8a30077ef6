"""Mean positive, negative and net contributions, from sums that chunks and folds can add up."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .models import explainable
from .parts import stream_contributions
from .tags import Grouping, partition, sum_columns

ALL, EVENT, NO_EVENT = "all rows", "event", "no event"


def outcome_subsets(event: np.ndarray) -> dict[str, np.ndarray]:
    """Masks from outcomes of 1, 0 or NaN."""
    return {EVENT: event == 1, NO_EVENT: event == 0}


def signed_sums(
    values: np.ndarray, groups: Mapping[str, Sequence[int]], subsets: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """For each subset of rows and each group, the sums of its positive and of its negative contributions.

    A group's features are added within a row before the sign is taken, so members can cancel.
    """
    summed = sum_columns(values, groups)
    masks = np.array([np.ones(len(values)), *subsets.values()], np.float64)
    sums = {
        "rows": np.repeat([ALL, *subsets], len(groups)),
        "name": list(groups) * len(masks),
        "columns": [len(members) for members in groups.values()] * len(masks),
        "count": np.repeat(masks.sum(axis=1).astype(np.int64), len(groups)),
        "positive": (masks @ np.maximum(summed, 0)).ravel(),
        "negative": (masks @ np.minimum(summed, 0)).ravel(),
    }
    return pd.DataFrame(sums)


def mean_parts(sums: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Means over all the rows behind some `signed_sums`, largest first within each subset.

    A group that one of the sums lacks, as when a fold's model dropped a feature, gave nothing there.
    """
    sums = list(sums)
    counts = pd.concat([each.drop_duplicates("rows") for each in sums]).groupby("rows")["count"].sum()
    how = {"columns": "max", "positive": "sum", "negative": "sum"}
    means = pd.concat(sums).groupby(["rows", "name"], sort=False, as_index=False).agg(how)
    means.insert(3, "count", means["rows"].map(counts))
    means = means[means["count"] > 0]
    positive, negative = means["positive"] / means["count"], means["negative"] / means["count"]
    means = means.assign(
        positive=positive, negative=negative, net=positive + negative, size=positive - negative
    )
    return means.iloc[np.lexsort([-means["size"], pd.factorize(means["rows"])[0]])].reset_index(drop=True)


def mean_contributions(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    by: Grouping = "feature",
    method: str = "path",
    scale: str = "issued",
) -> pd.DataFrame:
    """Mean positive, negative, net and absolute (`size`) contributions, streamed over any number of rows.

    With the outcomes `y` of an event, also over the rows with and without it.
    """
    if method == "joint":
        raise InputError("Joint contributions cannot be summed by feature. Use 'path' or 'shap'.")
    model = explainable(model, X)
    X = model.matrix(X)
    groups = partition(model.features, by)
    subsets = {} if y is None else outcome_subsets(model.outcomes(y, len(X), kind="event"))
    return mean_parts(
        signed_sums(chunk.values, groups, {name: mask[rows] for name, mask in subsets.items()})
        for rows, chunk in stream_contributions(model, X, method, scale)
    )
