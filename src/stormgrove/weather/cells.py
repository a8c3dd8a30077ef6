"""Convective cells in a gridded reflectivity composite."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..grids import Grid, wrap_longitude
from .pointwise import Values

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells of one scan: an entry for each, but for `labels`. Bounds enclose whole pixels."""

    labels: np.ndarray
    """On the grid: 0 outside cells, and k + 1 in cell k."""
    latitude: np.ndarray
    longitude: np.ndarray
    south: np.ndarray
    north: np.ndarray
    west: np.ndarray
    east: np.ndarray
    area_km2: np.ndarray
    max_reflectivity: np.ndarray

    def __len__(self) -> int:
        return self.latitude.size

    def overlapping(self, mask: np.ndarray) -> np.ndarray:
        """Which cells have a pixel in the mask."""
        return np.bincount(self.labels[mask & (self.labels > 0)], minlength=len(self) + 1)[1:] > 0


def _label(strong: np.ndarray, wraps: bool) -> np.ndarray:
    from scipy.ndimage import label

    if not wraps:
        return label(strong, np.ones((3, 3)))[0]

    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    labels, count = label(np.concatenate([strong, strong[:, :1]], axis=1), np.ones((3, 3)))
    seam = coo_array((np.ones(len(labels)), (labels[:, 0], labels[:, -1])), shape=(count + 1, count + 1))
    return connected_components(seam, directed=False)[1][labels[:, :-1]]


def find_cells(
    reflectivity: Values, grid: Grid, *, threshold: float = 46.0, min_area_km2: float = 15.0
) -> Cells:
    """Areas of at least `threshold` dBZ and `min_area_km2`, whose pixels touch at sides or corners."""
    field = grid.field(reflectivity)
    strong = field >= threshold
    points = np.flatnonzero(strong)
    cell = _label(strong, grid.wraps).ravel()[points]
    north, east, area = grid.box_outlines(points)
    # The slack keeps 15 pixels of a nominal 1 km² from failing by the map's scale.
    large = np.bincount(cell, area, minlength=1) >= max(min_area_km2 * 0.999, 1e-9)
    order = np.flatnonzero(large[cell])
    order = order[np.argsort(cell[order], kind="stable")]
    points, north, east, area = (each.take(order, axis=-1) for each in (points, north, east, area))
    cell = (np.cumsum(large) - 1)[cell[order]]
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    labels = np.zeros(grid.shape, dtype=np.int32)
    labels.ravel()[points] = cell + 1
    east = wrap_longitude(east - east[0, starts][cell]) + east[0, starts][cell]  # a cell may straddle 180°
    total = np.add.reduceat(area, starts)
    return Cells(
        labels,
        latitude=np.add.reduceat(north.mean(axis=0) * area, starts) / total,
        longitude=wrap_longitude(np.add.reduceat(east.mean(axis=0) * area, starts) / total),
        south=np.minimum.reduceat(north.min(axis=0), starts),
        north=np.maximum.reduceat(north.max(axis=0), starts),
        west=wrap_longitude(np.minimum.reduceat(east.min(axis=0), starts)),
        east=wrap_longitude(np.maximum.reduceat(east.max(axis=0), starts)),
        area_km2=total,
        max_reflectivity=np.maximum.reduceat(field.ravel()[points], starts),
    )


def first_detections(
    scans: Iterable[tuple[Any, Values]],
    grid: Grid,
    *,
    threshold: float = 46.0,
    min_area_km2: float = 15.0,
    max_gap_minutes: float = 15.0,
) -> "pd.DataFrame":
    """The cells that overlap none in the scan before, from (UTC time, dBZ) scans in order of time.

    The columns are `time` and those of `Cells`. Nothing can be called new in the first scan, after
    a gap, or where all its pixels were missing before. `attrs["periods"]` lists the (start, end] spans
    between scans that were compared: other times were not observed, rather than quiet.
    """
    import pandas as pd

    names = [each.name for each in fields(Cells) if each.name != "labels"]
    parts = [{"time": np.array([], "datetime64[s]")} | {name: np.array([]) for name in names}]
    periods: list[tuple[np.datetime64, np.datetime64]] = []
    before: tuple[np.datetime64, np.ndarray, np.ndarray] | None = None
    count = 0
    for stamp, reflectivity in scans:
        time, field, count = np.datetime64(stamp, "s"), grid.field(reflectivity), count + 1
        if before and time <= before[0]:
            raise InputError(f"The scan at {time} follows that at {before[0]}. Give each once, in order.")
        missing = np.isnan(field)
        if missing.all():
            continue
        cells = find_cells(field, grid, threshold=threshold, min_area_km2=min_area_km2)
        if before and (time - before[0]) / np.timedelta64(1, "m") <= max_gap_minutes:
            # One pixel seen is enough, since some composites store clear air as missing.
            new = ~cells.overlapping(before[1]) & cells.overlapping(before[2])
            parts.append(
                {"time": np.full(new.sum(), time)} | {name: getattr(cells, name)[new] for name in names}
            )
            start = periods.pop()[0] if periods and periods[-1][1] == before[0] else before[0]
            periods.append((start, time))
        before = time, cells.labels > 0, ~missing
    if count > 1 and not periods:
        raise InputError(
            f"No two of the {count} scans lie within {max_gap_minutes:g} minutes, so no cell can be "
            "called new. Give more frequent scans, or raise max_gap_minutes."
        )
    table = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    table.attrs["periods"] = periods
    return table
