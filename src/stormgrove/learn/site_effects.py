"""What each site does differently: a shrunken regression, site by site, of a general model's errors.

Trees would need a branch for every site to learn that one sensor lies in shade, or that one mast is
sheltered from the west. A ridge regression for each site learns it from a few dozen rows.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from ..tables.sample_table import Feature
from .folds import Fold
from .panel import Panel
from .places import Sites

FEATURE = Feature("site_effect", field="site", group="site")
FEWEST_ROWS_A_SITE, ROWS_FOR_SLOPES = 5, 30
MOST_SLOPES, MOST_PATTERNS = 48, 40
# Penalties, in rows: on a site's intercept, and those tried on its slopes.
_INTERCEPT_PENALTY, _SLOPE_PENALTIES = 4.0, (30.0, 100.0, 300.0, 1000.0, 1e9)
_SITES_TO_CHOOSE_BY = 100
_MOST_DEVIATIONS = 5.0
_YEAR = np.timedelta64(31_557_600, "s")
_EPOCH = np.datetime64("2000-01-01", "s")


@dataclass(frozen=True, eq=False)
class SiteEffects:
    """One column: the site's own correction. It is missing at a site that training did not see."""

    sites: Sites
    sources: tuple[int, ...]
    """Columns of the matrix."""
    centre: np.ndarray
    scale: np.ndarray
    coefficients: np.ndarray
    """Sites by terms: an intercept, the standardised sources, the patterns, and the recency terms."""
    panel: Panel | None = None
    patterns: np.ndarray | None = None
    """(Sources of the panel × sites) by patterns: the leading modes of the panel's anomalies."""
    last_year: float | None = None
    """The end of training, in years from 2000. Later rows take the sites as they were then."""
    memories: tuple[float, ...] = ()
    """Years over which each recency term fades, for sensors that were moved or replaced."""
    features: tuple[Feature, ...] = (FEATURE,)
    step: Literal["site effects"] = "site effects"

    @property
    def keys(self) -> tuple[str, ...]:
        return self.sites.keys + ("time",) * bool(self.panel or self.memories)

    def fits(self, width: int) -> bool:
        terms = 1 + len(self.sources) + len(self.memories)
        if self.panel:
            if self.patterns is None or self.patterns.shape[:-1] != (self.panel.normals.size,):
                return False
            terms += self.patterns.shape[1]
        return (
            self.sites.fits()
            and len(self.features) == 1
            and (not self.panel or self.panel.fits(width))
            and all(0 <= source < width for source in self.sources)
            and self.centre.shape == self.scale.shape == (len(self.sources),)
            and self.coefficients.shape == (len(self.sites.names), terms)
            and all(memory > 0 for memory in self.memories)
        )

    def terms(self, X: np.ndarray, keys: pd.DataFrame) -> np.ndarray:
        """float32, rows by terms. The intercept is missing at a time that lacks part of the panel."""
        standard = ((X[:, self.sources] - self.centre) / self.scale).astype(np.float32)
        parts = [np.ones((len(X), 1), dtype=np.float32), np.nan_to_num(standard)]
        if self.panel and self.patterns is not None:
            cube, time, _ = self.panel.anomalies(X, keys)
            strengths = np.nan_to_num(np.hstack([*cube])) @ self.patterns
            parts.append(np.vstack([strengths, np.zeros(strengths.shape[1])]).astype(np.float32)[time])
            parts[0][time < 0] = np.nan
        for memory in self.memories:
            age = np.nan_to_num((self.last_year or 0) - _years(keys)).clip(min=0)
            parts.append((4 * np.exp(-age / memory) - 1).astype(np.float32)[:, None])
        return np.hstack(parts).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)

    def effects(self, terms: np.ndarray, site: np.ndarray) -> np.ndarray:
        effect = np.einsum("ij,ij->i", terms, self.coefficients[site], dtype=np.float64)
        return np.where(site >= 0, effect, np.nan)

    def compute(self, X: np.ndarray, keys: pd.DataFrame) -> np.ndarray:
        return self.effects(self.terms(X, keys), self.sites.codes(keys)).astype(np.float32)[:, None]


def _years(keys: pd.DataFrame) -> np.ndarray:
    return (keys["time"].to_numpy("datetime64[s]") - _EPOCH) / _YEAR


def outline_site_effects(
    X: np.ndarray, keys: pd.DataFrame, sources: np.ndarray, panel: Panel | None
) -> SiteEffects | None:
    """The terms that these training rows can support, with no coefficients yet. No outcome is read."""
    sites = Sites.among(keys)
    if sites is None or not 2 <= len(sites.names) <= len(X) / FEWEST_ROWS_A_SITE:
        return None
    sloped = len(X) >= ROWS_FOR_SLOPES * len(sites.names)
    sample = pd.DataFrame(
        X[:: max(1, len(X) // 20_011)][:, sources[: MOST_SLOPES * sloped]], dtype=np.float64
    )
    varied = (sample.std() > 0).to_numpy()
    outline = SiteEffects(
        sites,
        tuple(sources[: len(varied)][varied].tolist()),
        sample.mean().to_numpy()[varied],
        sample.std().to_numpy()[varied],
        np.empty((0, 0), dtype=np.float32),
    )
    if sloped and "time" in keys and (span := np.nanmax(years := _years(keys)) - np.nanmin(years)) > 3:
        outline = replace(outline, last_year=float(np.nanmax(years)), memories=(span / 7, span / 2))
    if sloped and panel:
        anomalies = np.nan_to_num(np.hstack([*panel.anomalies(X, keys)[0]]))
        deviations = np.where(anomalies.std(axis=0) > 0, anomalies.std(axis=0), np.inf)
        _, sizes, modes = np.linalg.svd(
            anomalies[:: 1 + len(anomalies) // 3000] / deviations, full_matrices=False
        )
        count = min(MOST_PATTERNS, (sizes > 1e-6 * sizes[0]).sum())
        patterns = (modes[:count] / deviations).T
        # Weaker modes are given less room, so that the penalty shrinks them more.
        room = np.sqrt(sizes[:count] / sizes[min(5, count - 1)]).clip(max=1.5)
        outline = replace(outline, panel=panel, patterns=patterns * room / (anomalies @ patterns).std(axis=0))
    return outline


def fit_site_effects(
    terms: np.ndarray, site: np.ndarray, count: int, pull: np.ndarray, weight: np.ndarray, folds: list[Fold]
) -> tuple[np.ndarray, np.ndarray, float]:
    """Coefficients for `count` sites, each row's effect as fitted without its fold, and the gain of those.

    `pull` and `weight` are minus the first, and the second, derivative of each row's loss, in units where
    the noise has variance 1. The gain is the fall in that loss.
    """
    width, usable = terms.shape[1], (site >= 0) & ~np.isnan(terms[:, 0])
    teaches, fold_of = np.zeros((len(folds) + 1, len(site)), dtype=bool), np.full(len(site), -1)
    teaches[-1] = True
    for number, fold in enumerate(folds):
        teaches[number, fold.train], fold_of[fold.test] = True, number
    order = np.flatnonzero(usable)[np.argsort(site[usable], kind="stable")]
    rows_of = np.split(order, np.searchsorted(site[order], np.arange(1, count)))

    def fitted(rows: np.ndarray, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each penalty, the site's coefficients and its rows' held-out effects."""
        Z, seen = terms[rows].astype(np.float64), teaches[:, rows]
        curvature = (Z.T * (seen * weight[rows])[:, None, :]) @ Z
        solved = np.linalg.solve(curvature + penalties[:, None], ((seen * pull[rows]) @ Z)[..., None])[..., 0]
        held_out = np.einsum("ij,pij->pi", Z, solved[:, fold_of[rows]])
        return solved[:, -1], held_out * (fold_of[rows] >= 0)

    def gain(rows: np.ndarray, effect: np.ndarray) -> np.ndarray:
        return effect @ pull[rows] - effect**2 @ weight[rows] / 2

    penalties = np.array([np.diag([_INTERCEPT_PENALTY] + [each] * (width - 1)) for each in _SLOPE_PENALTIES])
    some = rows_of[:: 1 + count // _SITES_TO_CHOOSE_BY]
    best = penalties[[np.argmax(sum(gain(rows, fitted(rows, penalties)[1]) for rows in some))]]
    coefficients, effects = np.zeros((count, width), dtype=np.float32), np.full(len(site), np.nan)
    for number, rows in enumerate(rows_of):
        (coefficients[number],), (effects[rows],) = fitted(rows, best)
    return coefficients, effects, float(gain(order, effects[order]))
