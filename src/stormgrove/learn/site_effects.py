"""What each site does differently: a shrunken regression, site by site, of a general model's errors.

Trees would need a branch for every site to learn that one sensor lies in shade, or that one mast is
sheltered from the west. A ridge regression for each site learns it from a few dozen rows.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from ..tables.sample_table import Feature
from .panel import Panel
from .places import Sites

FEATURE = Feature("site_effect", field="site", group="site")
FEWEST_ROWS_A_SITE, ROWS_FOR_SLOPES = 5, 30
MOST_SLOPES, MOST_PATTERNS = 48, 40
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

    @property
    def width(self) -> int:
        """The number of terms."""
        patterns = self.patterns.shape[1] if self.panel and self.patterns is not None else 0
        return 1 + len(self.sources) + patterns + len(self.memories)

    def fits(self, width: int) -> bool:
        if self.panel and (self.patterns is None or self.patterns.shape[:-1] != (self.panel.normals.size,)):
            return False
        return (
            self.sites.fits()
            and len(self.features) == 1
            and (not self.panel or self.panel.fits(width))
            and all(0 <= source < width for source in self.sources)
            and self.centre.shape == self.scale.shape == (len(self.sources),)
            and self.coefficients.shape == (len(self.sites.names), self.width)
            and all(memory > 0 for memory in self.memories)
        )

    def terms(self, X: np.ndarray, keys: pd.DataFrame) -> np.ndarray:
        """float32, rows by terms. The intercept is missing at a time that lacks part of the panel."""
        terms = np.zeros((len(X), self.width), np.float32)
        terms[:, 0] = 1
        standard = (X.take(self.sources, axis=1) - self.centre.astype(np.float32)) / self.scale.astype(
            np.float32
        )
        np.copyto(terms[:, 1 : 1 + len(self.sources)], standard, where=~np.isnan(standard))
        if self.panel and self.patterns is not None:
            cube, time, _ = self.panel.anomalies(X, keys)
            strengths = np.nan_to_num(np.hstack([*cube])) @ self.patterns
            strengths = np.vstack([strengths, np.zeros(strengths.shape[1])]).astype(np.float32)
            terms[:, 1 + len(self.sources) : self.width - len(self.memories)] = strengths[time]
            terms[time < 0, 0] = np.nan
        if self.memories:
            age = np.nan_to_num((self.last_year or 0) - _years(keys)).clip(min=0)
            terms[:, -len(self.memories) :] = 4 * np.exp(-age[:, None] / self.memories) - 1
        return terms.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=terms)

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
