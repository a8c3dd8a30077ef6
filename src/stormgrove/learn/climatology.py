"""Baselines that know only the training outcomes, by season and by place."""

import numpy as np
import pandas as pd

from ..errors import InputError, suggestion
from .data import TrainingData
from .places import has_position, points_km, site_codes
from .target import Target

CLIMATOLOGIES = ("climatology", "monthly_climatology", "local_climatology", "local_seasonal_climatology")
# A local mean is drawn toward the wider one as if by this many rows, lest a thin record be a straw man.
PRIOR_ROWS = 5
_PENTADS = 73


def possible_climatologies(keys: pd.DataFrame) -> list[str]:
    """Those of CLIMATOLOGIES that rows with these keys allow."""
    timed, placed = "time" in keys, "site" in keys or has_position(keys)
    allowed = True, timed, placed, timed and placed
    return [name for name, possible in zip(CLIMATOLOGIES, allowed, strict=True) if possible]


def climatology(
    name: str,
    data: TrainingData,
    target: Target,
    train: np.ndarray,
    test: np.ndarray,
    *,
    radius_km: float = 120.0,
    days: float = 15.0,
) -> np.ndarray:
    """A forecast for the `test` rows from the outcomes of the `train` rows.

    A month or site that training lacks takes the overall mean. The local seasonal form is smoothed by
    Gaussians with standard deviations of `radius_km` and `days`.
    """
    if name not in CLIMATOLOGIES:
        raise InputError(f"There is no baseline {name!r}. {suggestion(name, CLIMATOLOGIES)}")
    keys, observed = data.keys, target.observed(data.samples)
    if name not in possible_climatologies(keys):
        raise InputError(
            f"The baseline {name!r} needs times or sites that the rows lack. Name their columns."
        )
    train = train[~np.isnan(observed[train])]
    if not len(train):
        raise InputError(f"No training row has a value of {target.column!r}. Check the split.")
    y = observed[train]
    if name == "climatology":
        return np.full(len(test), y.mean())
    if name == "monthly_climatology":
        months = keys["time"].dt.month.fillna(0).to_numpy(np.intp) - 1
        return _group_means(months[train], y, months[test], prior=1e-12)
    sites = data.remember("sites", None, lambda: site_codes(keys))
    assert sites
    if name == "local_climatology":
        return _group_means(sites[0][train], y, sites[0][test], prior=PRIOR_ROWS)
    return _smoothed(keys, sites[0], y, train, test, radius_km, days)


def _group_means(groups: np.ndarray, y: np.ndarray, wanted: np.ndarray, prior: float) -> np.ndarray:
    size, known = max(groups.max(), wanted.max(initial=0)) + 2, groups >= 0
    totals, counts = (np.bincount(groups[known], weights, size) for weights in (y[known], None))
    return ((totals + prior * y.mean()) / (counts + prior))[wanted]


def _smoothed(
    keys: pd.DataFrame,
    sites: np.ndarray,
    y: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    radius_km: float,
    days: float,
) -> np.ndarray:
    from scipy.spatial import KDTree

    day = keys["time"].dt.day_of_year.to_numpy(float)
    pentad = np.minimum(np.nan_to_num(day - 1) // 5, _PENTADS - 1).astype(np.intp)
    place, nearby = sites, None
    if has_position(keys):
        spot, spots = pd.factorize(keys["latitude"].to_numpy(float) + 1j * keys["longitude"].to_numpy(float))
        # Places are pooled in cells much smaller than the kernel, which bounds the work.
        cells, cell = np.unique(
            np.round(points_km(spots.real, spots.imag) * 4 / radius_km), axis=0, return_inverse=True
        )
        place, tree = np.append(cell, -1)[spot], KDTree(cells / 4)
        nearby = tree.sparse_distance_matrix(tree, 3, output_type="coo_matrix")
        nearby.data = np.exp(-(nearby.data**2) / 2)
    known = (place >= 0) & ~np.isnan(day)
    apart = 5 * abs(
        (np.subtract.outer(*[np.arange(_PENTADS)] * 2) + _PENTADS // 2) % _PENTADS - _PENTADS // 2
    )
    seasonal = np.exp(-((apart / days) ** 2) / 2)
    slot, size = (place * _PENTADS + pentad)[train][known[train]], (max(place.max(), 0) + 1) * _PENTADS
    totals, counts = (np.bincount(slot, w, size).reshape(-1, _PENTADS) for w in (y[known[train]], None))
    if nearby is not None:
        totals, counts = nearby @ totals, nearby @ counts
    local = (totals.sum(axis=1) + PRIOR_ROWS * y.mean()) / (counts.sum(axis=1) + PRIOR_ROWS)
    means = (totals @ seasonal + PRIOR_ROWS * local[:, None]) / (counts @ seasonal + PRIOR_ROWS)
    return np.where(known[test], means[place[test], pentad[test]], y.mean())
