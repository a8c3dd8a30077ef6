"""What every grid can do, and the ways to build one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..errors import InputError
from ..tasks import map_threads
from .geodesy import EARTH_RADIUS_KM, Pair, east_and_north, unit_vectors

Projection = Mapping[str, float | str] | str
"""PROJ parameters, such as `{"proj": "lcc", "lat_1": 25, "lon_0": -95, "R": 6371229}`, or their text."""


class Grid(ABC):
    """Where a field's points lie. Rows run south to north and columns west to east.

    Grids are immutable and compare by value, so they serve as cache keys. A flat index is
    `row * columns + column`.
    """

    @staticmethod
    def from_projection(
        projection: Projection,
        *,
        shape: tuple[int, int],
        first: tuple[float, float],
        dx: float,
        dy: float,
        first_index: tuple[float, float] = (0, 0),
    ) -> "Grid":
        """A map-projected grid with positive steps `dx` and `dy` in metres.

        `first` is the latitude and longitude of the point at (row, column) `first_index`: by
        default the south-west corner, and `(rows - 1, 0)` for a file that starts in the north.
        """
        from .projected import ProjectedGrid

        return ProjectedGrid.anchored(projection, shape, first, dx, dy, first_index)

    @staticmethod
    def from_axes(
        latitude: ArrayLike, longitude: ArrayLike, *, south_pole: tuple[float, float] | None = None
    ) -> "Grid":
        """A regular or Gaussian grid from ascending latitudes and eastward longitudes.

        The longitudes may start anywhere and cross any meridian. With `south_pole` (latitude,
        longitude), the axes are those of a rotated sphere.
        """
        from .geographic import GeographicGrid

        return GeographicGrid.along(latitude, longitude, south_pole)

    @staticmethod
    def from_coordinates(latitude: ArrayLike, longitude: ArrayLike) -> "Grid":
        """A grid known only by the 2-D latitudes and longitudes of its points."""
        from .curvilinear import CurvilinearGrid

        return CurvilinearGrid.through(latitude, longitude)

    @staticmethod
    def from_cf(mapping: Mapping[str, Any], x: ArrayLike, y: ArrayLike) -> "Grid":
        """A grid from CF grid-mapping attributes and ascending axes, in metres or degrees."""
        from .projected import ProjectedGrid

        name = mapping.get("grid_mapping_name")
        if name == "latitude_longitude":
            return Grid.from_axes(y, x)
        if name == "rotated_latitude_longitude":
            pole = -float(mapping["grid_north_pole_latitude"]), mapping["grid_north_pole_longitude"] + 180.0
            turned = np.asarray(x) - float(mapping.get("north_pole_grid_longitude", 0))
            return Grid.from_axes(y, turned, south_pole=pole)
        return ProjectedGrid.along(mapping, x, y)

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Grid":
        """The grid that `to_json` described."""
        from .curvilinear import CurvilinearGrid
        from .projected import ProjectedGrid

        kinds: dict[str, Any] = {
            "projected": ProjectedGrid,
            "geographic": lambda y, x, south_pole: Grid.from_axes(y, x, south_pole=south_pole),
            "curvilinear": CurvilinearGrid.decode,
        }
        try:
            return kinds[stored["kind"]](**{key: value for key, value in stored.items() if key != "kind"})
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The stored grid is damaged ({error}). Write the file again.") from error

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """Plain lists, numbers and text, ready for `json.dumps`."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @abstractmethod
    def locate(self, latitude: ArrayLike, longitude: ArrayLike) -> Pair:
        """The fractional row and column of places. Beyond the grid they are out of range or NaN."""

    @abstractmethod
    def position(self, row: ArrayLike, column: ArrayLike) -> Pair:
        """The latitude and longitude at fractional rows and columns: the inverse of `locate`."""

    @abstractmethod
    def crop(self, rows: slice, columns: slice) -> "Grid":
        """The grid of `values[rows, columns]`."""

    @abstractmethod
    def __str__(self) -> str: ...

    def __repr__(self) -> str:
        return f"<Grid: {self}>"

    @property
    def axes(self) -> Pair | None:
        """The 1-D y and x coordinates that go with `cf_attributes`, in metres or degrees, if any."""
        return None

    @property
    def cf_attributes(self) -> dict[str, Any]:
        """The attributes of a CF grid-mapping variable."""
        return {"grid_mapping_name": "latitude_longitude", "earth_radius": EARTH_RADIUS_KM * 1000}

    @property
    def is_rectilinear(self) -> bool:
        """Whether `axes` are true latitudes and longitudes."""
        return False

    @property
    def wraps(self) -> bool:
        """Whether the first column follows the last."""
        return False

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @cached_property
    def _coordinates(self) -> Pair:
        rows, columns = self.shape
        both, height = np.empty((2, rows, columns)), 1 + 30_000 // columns

        def fill(start: int) -> None:
            band = np.arange(start, min(start + height, rows))
            both[0, band], both[1, band] = self.position(band[:, None], np.arange(columns))

        map_threads(fill, range(0, rows, height))
        both.flags.writeable = False
        return both[0], both[1]

    @property
    def latitude(self) -> np.ndarray:
        """Of every point, as rows × columns. `position` is cheaper for a few points."""
        return self._coordinates[0]

    @property
    def longitude(self) -> np.ndarray:
        """Of every point, from −180 to 180."""
        return self._coordinates[1]

    @cached_property
    def steps_km(self) -> tuple[float, np.ndarray]:
        """The distance between rows, and for each row the distance between its columns."""
        rows, middle = np.arange(self.shape[0]), (self.shape[1] - 1) / 2
        between_rows, between_columns = (
            np.linalg.norm(self._step(rows, middle, *along), axis=-1) * EARTH_RADIUS_KM
            for along in ((1, 0), (0, 1))
        )
        return float(np.median(between_rows)), between_columns

    @property
    def spacing_km(self) -> float:
        """The nominal spacing: the distance between rows."""
        return self.steps_km[0]

    def _step(self, row: ArrayLike, column: ArrayLike, up: float, across: float) -> np.ndarray:
        """The change in the unit vector for a step of so many rows and columns."""
        ahead, behind = (
            unit_vectors(*self.position(np.add(row, up * part), np.add(column, across * part)))
            for part in (0.01, -0.01)
        )
        return (ahead - behind) / 0.02

    def box_outlines(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For boxes at flat indices: their corners' latitudes and longitudes (4 × boxes), and true km²."""
        width = self.shape[1] + 1
        corners = points + points // self.shape[1] + np.c_[[0, 1, width, width + 1]]
        # Projecting is slow, and neighbours share corners.
        distinct, places = np.unique(corners, return_inverse=True)
        north, east = self.position(distinct // width - 0.5, distinct % width - 0.5)
        a, b, c, d = unit_vectors(north, east).take(places, axis=0)
        area = np.linalg.norm(np.cross(d - a, c - b), axis=-1) / 2 * EARTH_RADIUS_KM**2
        return north[places], east[places], area

    def _angle(self, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        along = self._step(row, column, 0, 1)
        east, north = east_and_north(*self.position(row, column))
        return np.arctan2(-np.vecdot(along, north), np.vecdot(along, east))

    def wind_angle(self, points: np.ndarray | None = None) -> np.ndarray:
        """Radians clockwise from true north to the grid's north, everywhere or at flat indices."""
        if points is None:
            return self._angle(*np.indices(self.shape, sparse=True))
        return self._angle(*np.divmod(points, self.shape[1]))

    def _turn_at(self, points: np.ndarray | None) -> Pair:
        angle = self.wind_angle(points).astype(np.float32)
        return np.cos(angle), np.sin(angle)

    @cached_property
    def _turn(self) -> Pair:
        return self._turn_at(None)

    def earth_winds(self, u: np.ndarray, v: np.ndarray, points: np.ndarray | None = None) -> Pair:
        """Eastward and northward winds from grid-relative ones, on the grid or at flat indices."""
        cosine, sine = self._turn if points is None else self._turn_at(points)
        return u * cosine + v * sine, v * cosine - u * sine

    def box_index(self, latitude: ArrayLike, longitude: ArrayLike) -> np.ndarray:
        """The flat index of the box, centred on a point, that holds each place; −1 outside the grid."""
        return self.box_at(*self.locate(latitude, longitude))

    def box_at(self, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        """As `box_index`, from fractional rows and columns. A box holds its south and west edges."""
        rows, columns = self.shape
        row, column = np.floor(row + 0.5), np.floor(column + 0.5)
        with np.errstate(invalid="ignore"):
            if self.wraps:
                column = column % columns
            inside = (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
            return np.where(inside, row * columns + column, -1).astype(np.int64)

    def contains(self, latitude: ArrayLike, longitude: ArrayLike, *, margin: float = 0) -> np.ndarray:
        """Whether places lie in a box of the grid, and at least `margin` steps inside its outer points."""
        row, column = self.locate(latitude, longitude)
        inside = self.box_at(row, column) >= 0
        if margin:
            inside &= (row >= margin) & (row <= self.shape[0] - 1 - margin)
            inside &= self.wraps | ((column >= margin) & (column <= self.shape[1] - 1 - margin))
        return inside

    def field(self, values: ArrayLike, dtype: DTypeLike = np.float32) -> np.ndarray:
        """Values (…, rows, columns) as float32, with masked ones as NaN. Another shape is refused."""
        values = np.ma.filled(np.asanyarray(values, dtype=dtype), np.nan)
        if values.shape[-2:] != self.shape:
            raise InputError(f"Values of shape {values.shape} do not lie on the grid ({self}).")
        return values

    def flatten(self, values: ArrayLike) -> np.ndarray:
        """As `field`, but shaped (…, points)."""
        values = self.field(values)
        return values.reshape(*values.shape[:-2], self.size)

    def __getstate__(self) -> dict[str, Any]:
        # Cached coordinates would make each task sent to a worker tens of megabytes.
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}
