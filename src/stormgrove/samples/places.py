"""The places of the rows, and how a model's grid reaches them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..grids import Grid, region_mask, site_sampler, wrap_longitude
from ..recipe.sampling import Sampling
from ..recipe.sampling_inputs import Domain
from ..recipe.sampling_inputs import Places as PlaceSettings
from ..tasks.threads import Item, Result, map_threads


@dataclass(frozen=True, eq=False)
class Sites:
    names: np.ndarray
    latitude: np.ndarray
    longitude: np.ndarray

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def at(cls, positions: Mapping[str, Sequence[float]], sampling: Sampling) -> "Sites":
        """In order of name, without those that are excluded or lie outside the domain."""
        names = np.array(sorted(positions.keys() - set(sampling.places.exclude)), dtype=object)
        latitude, longitude = np.array([positions[name] for name in names], dtype=float).reshape(-1, 2).T
        kept = _in_domain(sampling.domain, latitude, longitude)
        return cls(names[kept], latitude[kept], longitude[kept])


@dataclass(frozen=True, eq=False)
class GridPoints:
    grid: Grid
    points: np.ndarray | None = None
    """Flat indices, ascending; None for all."""

    def __len__(self) -> int:
        return self.grid.size if self.points is None else len(self.points)

    def take(self, values: np.ndarray) -> np.ndarray:
        """The values at the places, from those on the whole grid."""
        return values.reshape(-1) if self.points is None else values.reshape(-1)[self.points]

    def spread(self, values: np.ndarray, outside: float = np.nan) -> np.ndarray:
        """The inverse of `take`: rows by columns."""
        if self.points is None:
            return values.reshape(self.grid.shape)
        whole = np.full(self.grid.size, outside, dtype=values.dtype)
        whole[self.points] = values
        return whole.reshape(self.grid.shape)

    @cached_property
    def latitude(self) -> np.ndarray:
        return self.take(self.grid.latitude)

    @cached_property
    def longitude(self) -> np.ndarray:
        return self.take(self.grid.longitude)

    def within(self, domain: Domain) -> "GridPoints":
        if not (domain.region or domain.latitude or domain.longitude):
            return self
        return GridPoints(
            self.grid, np.flatnonzero(_in_domain(domain, self.grid.latitude, self.grid.longitude))
        )


Places = Sites | GridPoints


def map_over(count: int, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Work on arrays of `count` places, on threads if they are long enough to repay them."""
    return map_threads(function, items) if count >= 50_000 else [function(item) for item in items]


def _in_domain(domain: Domain, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    kept = np.ones(latitude.shape, dtype=bool)
    if domain.latitude:
        kept &= (latitude >= min(domain.latitude)) & (latitude <= max(domain.latitude))
    if domain.longitude and (width := domain.longitude[1] - domain.longitude[0]) < 360:
        kept &= wrap_longitude(longitude - domain.longitude[0], 180) <= width % 360
    if domain.region:
        kept[kept] = region_mask(domain.region, latitude[kept], longitude[kept], buffer_km=domain.buffer_km)
    return kept


def covered(places: Places, grid: Grid, settings: PlaceSettings) -> np.ndarray:
    """Which places lie on a model's grid, and not in its margin."""
    margin = settings.margin
    if isinstance(places, Sites) or places.grid != grid:
        inside = grid.contains(places.latitude, places.longitude, margin=margin)
        if settings.grid is None:
            inside &= site_sampler(grid, places.latitude, places.longitude, settings.sample).inside
        return inside
    inner = np.zeros(grid.shape, dtype=bool)
    across = 0 if grid.wraps else margin
    inner[margin : grid.shape[0] - margin, across : grid.shape[1] - across] = True
    return places.take(inner)
