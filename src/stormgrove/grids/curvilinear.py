"""Grids known only by the positions of their points."""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from .geodesy import Pair, as_doubles, from_vectors, point_tree, unit_vectors, wrap_longitude
from .grid import Grid


@dataclass(frozen=True, repr=False)
class CurvilinearGrid(Grid):
    """`degrees` holds all latitudes and then all longitudes, as little-endian float32."""

    rows: int
    columns: int
    degrees: bytes

    @classmethod
    def through(cls, latitude: ArrayLike, longitude: ArrayLike) -> Grid:
        latitude, longitude = np.asarray(latitude), wrap_longitude(longitude)
        if latitude.ndim != 2 or latitude.shape != longitude.shape or min(latitude.shape) < 2:
            raise InputError(
                f"The grid cannot be placed: latitudes {latitude.shape} and longitudes {longitude.shape} "
                "must have the same two dimensions, each of at least two points."
            )
        if not (np.isfinite(longitude).all() and (np.abs(latitude) <= 90).all() and np.ptp(latitude) > 0):
            raise InputError(
                "The grid cannot be placed: its coordinates are missing, constant or not degrees."
            )
        rows, columns = latitude.shape
        return cls(rows, columns, np.stack([latitude, longitude]).astype("<f4").tobytes())

    @classmethod
    def decode(cls, rows: int, columns: int, degrees: str) -> Grid:
        return cls.through(*np.frombuffer(b64decode(degrees), "<f4").reshape(2, rows, columns))

    def to_json(self) -> dict[str, Any]:
        degrees = b64encode(self.degrees).decode()
        return {"kind": "curvilinear", "rows": self.rows, "columns": self.columns, "degrees": degrees}

    def __str__(self) -> str:
        return f"curvilinear, {self.columns} × {self.rows} points at about {self.spacing_km:.3g} km"

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @cached_property
    def _coordinates(self) -> Pair:
        both = np.frombuffer(self.degrees, "<f4").reshape(2, *self.shape).astype(np.float64)
        both.flags.writeable = False
        return both[0], both[1]

    @cached_property
    def _vectors(self) -> np.ndarray:
        return unit_vectors(*self._coordinates)

    @cached_property
    def _tree(self) -> Any:
        return point_tree(*self._coordinates)

    def _surface(self, row: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The bilinear surface through the points, and its slopes along rows and columns."""
        j = np.clip(np.nan_to_num(row), 0, self.rows - 2).astype(np.intp)
        i = np.clip(np.nan_to_num(column), 0, self.columns - 2).astype(np.intp)
        up, across = (row - j)[..., None], (column - i)[..., None]
        corner = self._vectors[j, i]
        north, east = self._vectors[j + 1, i] - corner, self._vectors[j, i + 1] - corner
        twist = self._vectors[j + 1, i + 1] - corner - north - east
        return corner + up * north + across * (east + up * twist), north + across * twist, east + up * twist

    def locate(self, latitude: ArrayLike, longitude: ArrayLike) -> Pair:
        latitude, longitude = as_doubles(latitude, longitude)
        placed = (np.abs(latitude) <= 90) & np.isfinite(longitude)
        wanted = unit_vectors(latitude[placed], longitude[placed])
        start = np.array(np.divmod(self._tree.query(wanted)[1], self.columns), dtype=np.float64)
        index = start.copy()
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            for _ in range(3):
                # Newton's method for where the ray to the place meets the surface, by Cramer's rule.
                point, north, east = self._surface(*index)
                across_ray = np.cross(east, wanted)
                volume = np.vecdot(north, across_ray)
                index[0] -= np.vecdot(point, across_ray) / volume
                index[1] -= np.vecdot(point, np.cross(wanted, north)) / volume
        # Far from the grid the surface means nothing, and the antipode would fall inside it.
        near = (np.abs(index - start).max(axis=0) < 3) & (np.vecdot(point, wanted) > 0)
        found = np.full((2, *latitude.shape), np.nan)
        found[:, placed] = np.where(near, index, np.nan)
        return found[0], found[1]

    def position(self, row: ArrayLike, column: ArrayLike) -> Pair:
        return from_vectors(self._surface(*as_doubles(row, column))[0])

    def crop(self, rows: slice, columns: slice) -> Grid:
        return self.through(self.latitude[rows, columns], self.longitude[rows, columns])
