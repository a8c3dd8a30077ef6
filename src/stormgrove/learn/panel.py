"""Columns from neighbouring sites, for tables that hold every site at every time.

Where rows exist only when something was reported, the mere presence of neighbours would give the outcome
away. So only a complete panel is used, its sites are stored, and a time that lacks any gets no neighbours.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from ..tables.sample_table import Feature
from .places import Sites, has_position, points_km

FEWEST_SITES, MOST_SITES, FEWEST_TIMES, MOST_SOURCES = 8, 2000, 30, 4
# A few rows removed by quality control tell a model nothing, and their times take no neighbours.
COMPLETE_TIMES = 0.95
# In units of the usual distance from a site to the next.
_RADII = 1.25, 3.0, 10.0
_OUTPUTS = len(_RADII) + 4


@dataclass(frozen=True, eq=False)
class Panel:
    sites: Sites
    sources: tuple[int, ...]
    """Columns of the matrix."""
    normals: np.ndarray
    """Sources by sites: the training means."""

    def fits(self, width: int) -> bool:
        return (
            self.sites.fits()
            and len(self.sites.names) <= MOST_SITES
            and 0 < len(self.sources) <= MOST_SOURCES
            and all(0 <= source < width for source in self.sources)
            and self.normals.shape == (len(self.sources), len(self.sites.names))
        )

    def anomalies(self, X: np.ndarray, keys: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sources × complete times × sites, and each row's time and site in that; time −1 if it is not."""
        site = self.sites.codes(keys)
        time = _complete_times(site, keys, len(self.sites.names))
        inside = np.flatnonzero(time >= 0)
        cube = np.empty((len(self.sources), time.max(initial=-1) + 1, len(self.sites.names)))
        cube[:, time[inside], site[inside]] = X[:, self.sources][inside].T
        return cube - self.normals[:, None, :], time, site


def _complete_times(site: np.ndarray, keys: pd.DataFrame, count: int) -> np.ndarray:
    """Number the times that have each of `count` sites exactly once; −1 for all other rows."""
    time, moments = pd.factorize(keys["time"].to_numpy("datetime64[s]"), sort=True)
    known = (site >= 0) & (time >= 0)
    pairs = pd.unique(time[known] * count + site[known])
    rows, sites = (np.bincount(each, minlength=len(moments)) for each in (time[known], pairs // count))
    complete = (rows == count) & (sites == count)
    return np.where(known, np.append(np.where(complete, np.cumsum(complete) - 1, -1), -1)[time], -1)


@dataclass(frozen=True, eq=False)
class Neighbours:
    """For each source, its anomaly at the site, and the means, spread and gradient of anomalies around it."""

    features: tuple[Feature, ...]
    panel: Panel
    points: np.ndarray
    """Sites by 3, as from `points_km`."""
    radii: tuple[float, float, float]
    """Standard deviations of Gaussian weights, in km."""
    step: Literal["neighbours"] = "neighbours"

    @property
    def keys(self) -> tuple[str, ...]:
        return ("time", *self.panel.sites.keys)

    def fits(self, width: int) -> bool:
        return (
            self.panel.fits(width)
            and self.points.shape == (len(self.panel.sites.names), 3)
            and min(self.radii) > 0
            and len(self.features) == _OUTPUTS * len(self.panel.sources)
        )

    def compute(self, X: np.ndarray, keys: pd.DataFrame) -> np.ndarray:
        cube, time, site = self.panel.anomalies(X, keys)
        # A missing value counts as normal, so that only an absent row makes these columns missing.
        cube, inside = np.nan_to_num(cube), np.flatnonzero(time >= 0)
        means, gradients = self._weights()
        columns = np.full((len(self.features), len(X)), np.nan, dtype=np.float32)
        for anomaly, outputs in zip(cube, np.split(columns, len(cube)), strict=True):
            around = [anomaly @ weights.T for weights in means]
            spread = np.sqrt(np.maximum(anomaly**2 @ means[1].T - around[1] ** 2, 0))
            fields = anomaly, *around, spread, *(anomaly @ weights.T for weights in gradients)
            for output, field in zip(outputs, fields, strict=True):
                output[inside] = field[time[inside], site[inside]]
        return columns.T

    def _weights(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        from ..grids.geodesy import east_and_north, from_vectors

        apart = self.points[None] - self.points[:, None]
        squares = (apart**2).sum(axis=2)
        means = [np.exp(-squares / (2 * radius**2)) for radius in self.radii]
        means = [weights / weights.sum(axis=1, keepdims=True) for weights in means]
        gradients = []
        for direction in east_and_north(*from_vectors(self.points)):
            along = np.einsum("ijk,ik->ij", apart, direction) / self.radii[1]
            along -= (means[1] * along).sum(axis=1, keepdims=True)
            gradients.append(means[1] * along / ((means[1] * along**2).sum(axis=1, keepdims=True) + 0.03))
        return means, gradients


def find_neighbours(
    features: tuple[Feature, ...], X: np.ndarray, keys: pd.DataFrame, outcome: np.ndarray
) -> Neighbours | None:
    """For the features whose anomalies go best with the outcome's, if the training rows are a full panel."""
    sites = Sites.among(keys)
    if sites is None or "time" not in keys or not has_position(keys):
        return None
    count, site = len(sites.names), sites.codes(keys)
    if not FEWEST_SITES <= count <= MOST_SITES:
        return None
    complete = _complete_times(site, keys, count).max() + 1
    if complete < max(FEWEST_TIMES, COMPLETE_TIMES * keys["time"].nunique()):
        return None
    places = keys[["latitude", "longitude"]].groupby(site).median().loc[0:]
    points = points_km(places["latitude"], places["longitude"])
    distances = np.linalg.norm(points[None] - points[:, None], axis=2)
    spacing = np.median(np.where(distances > 0, distances, np.inf).min(axis=1))
    if np.isnan(points).any() or not np.isfinite(spacing):
        return None

    def anomaly(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        normal = np.nan_to_num(pd.Series(values, dtype=np.float64).groupby(site).mean().loc[0:].to_numpy())
        return normal, np.where(site >= 0, np.nan_to_num(values - normal[site]), 0)

    wanted, ranked = anomaly(outcome)[1], []
    for column, feature in enumerate(features):
        normal, departure = anomaly(X[:, column])
        if feature.categories is None and departure.std() > 1e-5 * abs(normal).max():
            ranked.append((-abs(departure @ wanted) / departure.std(), column, normal))
    if not (ranked := sorted(ranked, key=lambda each: each[:2])[:MOST_SOURCES]):
        return None
    near, middle, far = (float(f"{spacing * factor:.2g}") for factor in _RADII)
    kinds = ["anomaly", *(f"within_{radius:g}km" for radius in (near, middle, far))]
    kinds += ["spread_nearby", "eastward_gradient", "northward_gradient"]
    derived = tuple(
        Feature(f"{source.name}_{kind}", source.unit, source.field or source.name, "neighbours")
        for source in (features[column] for _, column, _ in ranked)
        for kind in kinds
    )
    if {feature.name for feature in derived} & {feature.name for feature in features}:
        return None
    panel = Panel(sites, tuple(column for _, column, _ in ranked), np.array([each[2] for each in ranked]))
    return Neighbours(derived, panel, points, (near, middle, far))
