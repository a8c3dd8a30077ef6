"""One member's hours, folded into one value for each place."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..errors import InputError
from ..grids import Grid, Sampler, boxes, grid_sampler, site_sampler
from .hours import Hour
from .places import GridPoints, Places, Sites
from .plan import Summary

_BOX_METHODS = ("max", "min", "mean", "count")


@dataclass(frozen=True, eq=False)
class Layer:
    """Values on the way to the places: on all of `grid` if it is given, else only at the points needed."""

    values: np.ndarray
    grid: Grid | None
    to_places: Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Route:
    """Which native points are read, and how values there become a layer."""

    points: np.ndarray | None
    finish: Callable[[np.ndarray], Layer]


class Router:
    """The routes from each native grid to the places. Equal routes share their points, and so their work."""

    def __init__(self, places: Places, site_method: str, remaps: bool) -> None:
        self.places, self.site_method, self.remaps = places, site_method, remaps
        self._samplers: dict[tuple[Grid, str], Sampler] = {}

    def target(self, grid: Grid | None) -> GridPoints | None:
        """The places, if they are boxes of another grid."""
        places = self.places
        return places if self.remaps and isinstance(places, GridPoints) and grid != places.grid else None

    def route(self, summary: Summary, grid: Grid | None, whole: bool) -> Route:
        places, discrete = self.places, summary.expression.discrete
        if grid is None:
            return Route(None, lambda values: Layer(values, None, lambda same: same))
        if target := self.target(grid):
            points, remap = _remapping(
                grid, target.grid, summary.remap or ("nearest" if discrete else "budget")
            )
            return Route(points, lambda values: Layer(remap(values), target.grid, target.take))
        if isinstance(places, Sites) or places.grid != grid:
            key = grid, "nearest" if discrete else self.site_method
            if key not in self._samplers:
                self._samplers[key] = site_sampler(grid, places.latitude, places.longitude, key[1])
            sampler = self._samplers[key]
            needed, from_needed, from_whole = sampler.points, sampler.combine, sampler
            if not whole:
                return Route(needed, lambda values: Layer(values, None, from_needed))
            return Route(None, lambda values: Layer(values.reshape(grid.shape), grid, from_whole))
        if whole:
            return Route(None, lambda values: Layer(values.reshape(grid.shape), grid, places.take))
        return Route(places.points, lambda values: Layer(values, None, lambda same: same))


def _remapping(
    source: Grid, target: Grid, method: str
) -> tuple[np.ndarray | None, Callable[..., np.ndarray]]:
    if method not in _BOX_METHODS:
        sampler = grid_sampler(source, target, method)
        return sampler.points, sampler.combine
    within = boxes(source, target)
    statistic = partial(within.count, at_least=1) if method == "count" else getattr(within, method)
    return None, lambda values: statistic(values.reshape(source.shape))


class Reduction:
    """Takes the hours of a window one by one, and holds only a running result."""

    def __init__(self, summary: Summary, router: Router, whole: bool) -> None:
        self.summary, self.router, self.whole = summary, router, whole
        self.grid: Grid | None = None
        self._route: Route | None = None
        self._values: np.ndarray | None = None
        self._other: np.ndarray | None = None
        """The count of hours for a mean, or the largest value of the peak field so far."""

    def route(self, grid: Grid | None) -> Route:
        if self._route is None:
            self.grid, self._route = grid, self.router.route(self.summary, grid, self.whole)
        elif grid != self.grid:
            raise InputError("The grid moves within a window, so its hours cannot be joined.")
        return self._route

    def points(self, grid: Grid | None) -> np.ndarray | None:
        """The native points that it reads, or None for all."""
        return None if self.summary.peak and self.router.target(grid) else self.route(grid).points

    def add(self, hour: Hour) -> None:
        route, summary = self.route(hour.grid), self.summary
        if summary.peak and (target := self.router.target(hour.grid)):
            self._add_box_peak(hour, route, target.grid)
            return
        values = hour.values(summary.expression, route.points)
        if summary.peak:
            peak = hour.values(summary.peak, route.points)
            higher = self._higher(peak)
            self._keep(higher, peak, values[higher])
        elif summary.over == "mean":
            if self._values is None or self._other is None:
                self._values, self._other = np.zeros(values.shape), np.zeros(values.shape, dtype=np.int32)
            present = ~np.isnan(values)
            np.add(self._values, values, out=self._values, where=present)
            self._other += present
        elif self._values is None:
            self._values = values.astype(
                np.float64 if summary.over == "sum" else np.float32, copy=bool(summary.over)
            )
        else:
            {"max": np.fmax, "min": np.fmin, "sum": np.add}[str(summary.over)](
                self._values, values, out=self._values
            )

    def _higher(self, peak: np.ndarray) -> np.ndarray:
        if self._other is None:
            self._other = np.full(peak.shape, -np.inf, dtype=np.float32)
            self._values = np.full(peak.shape, np.nan, dtype=np.float32)
        return peak > self._other

    def _keep(self, higher: np.ndarray, peak: np.ndarray, values: np.ndarray) -> None:
        assert self._other is not None and self._values is not None
        self._other[higher], self._values[higher] = peak[higher], values

    def _add_box_peak(self, hour: Hour, route: Route, target: Grid) -> None:
        """Each box has its own hour. A value that is not remapped is worked out only at the peaks."""
        assert hour.grid and self.summary.peak
        whole = hour.values(self.summary.peak, None).reshape(hour.grid.shape)
        peak, points = boxes(hour.grid, target).locate_max(whole)
        if not (higher := self._higher(peak)).any():
            return
        if self.summary.remap:
            values = route.finish(hour.values(self.summary.expression, route.points)).values[higher]
        else:
            values = hour.values(self.summary.expression, points[higher])
        self._keep(higher, peak, values)

    def finish(self) -> Layer:
        assert self._route and self._values is not None
        values = self._values
        if self.summary.peak and (target := self.router.target(self.grid)):
            return Layer(values, target.grid, target.take)
        if self.summary.over == "mean":
            values = values / np.where(self._other, self._other, np.nan)  # type: ignore[arg-type]
        return self._route.finish(values.astype(np.float32, copy=False))
