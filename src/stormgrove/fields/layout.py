"""From the order in which a file stores points to ours: rows south to north, columns west to east."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..grids import Grid
from .record import Values


@dataclass(frozen=True, eq=False)
class Layout:
    grid: Grid
    southward: bool = False
    westward: bool = False
    first_column: int = 0
    """Where our first column lies in a global grid, which we always start at 180°W."""

    def arrange(self, stored: NDArray[Any], *, shared: bool = True) -> Values:
        """From (rows, columns) in the file's order. The array is a new one if `stored` is `shared`."""
        if not (shared or self.southward or self.westward or self.first_column):
            return np.ascontiguousarray(stored, np.float32)
        turned = stored[:: -1 if self.southward else 1, :: -1 if self.westward else 1]
        parts = turned[:, self.first_column :], turned[:, : self.first_column]
        return np.concatenate(parts, axis=1, out=np.empty(stored.shape, np.float32))


def along_axes(
    latitude: ArrayLike, longitude: ArrayLike, south_pole: tuple[float, float] | None = None
) -> Layout:
    """The layout of 1-D axes that run in either direction."""
    y, x = np.atleast_1d(latitude), np.unwrap(np.atleast_1d(longitude).astype(np.float64), period=360)
    southward, westward = bool(y[0] > y[-1]), bool(x[0] > x[-1])
    y, x = y[:: -1 if southward else 1], x[:: -1 if westward else 1]
    grid = Grid.from_axes(y, x, south_pole=south_pole)
    if not grid.wraps:
        return Layout(grid, southward, westward)
    first = int(np.argmin((x + 180 + 1e-6) % 360))
    return Layout(Grid.from_axes(y, np.roll(x, -first), south_pole=south_pole), southward, westward, first)


def through_points(latitude: NDArray[Any], longitude: NDArray[Any]) -> Layout:
    """The layout of 2-D coordinates."""
    southward = bool(latitude[0].mean() > latitude[-1].mean())
    middle = np.unwrap(longitude[len(longitude) // 2].astype(np.float64), period=360)
    westward = bool(middle[0] > middle[-1])
    order = np.s_[:: -1 if southward else 1, :: -1 if westward else 1]
    return Layout(Grid.from_coordinates(latitude[order], longitude[order]), southward, westward)
