"""Evenly spaced grids on a map projection: Lambert, polar stereographic, Mercator and others."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from .geodesy import Pair, as_doubles, wrap_longitude
from .grid import Grid, Projection

_TITLES = {"lcc": "Lambert conformal", "stere": "stereographic", "merc": "Mercator"}


@lru_cache(maxsize=64)
def _projector(text: str) -> Any:
    from pyproj import Proj
    from pyproj.exceptions import ProjError

    try:
        return Proj(text)
    except ProjError as error:
        raise InputError(f"The grid cannot be placed: {text!r} is not a valid projection.") from error


def _as_text(projection: Projection) -> str:
    """One spelling for one projection, so that equal grids compare equal."""
    if isinstance(projection, str):
        return projection
    words = []
    for name, value in sorted(projection.items(), key=lambda item: (item[0] != "proj", item[0])):
        if not isinstance(value, str):
            value = f"{float(wrap_longitude(value) if name == 'lon_0' else value):.12g}"
        words.append(f"+{name}={value}")
    return " ".join(words)


@dataclass(frozen=True, repr=False)
class ProjectedGrid(Grid):
    """`x0` and `y0` place the south-west point; they and the steps are in metres."""

    projection: str
    rows: int
    columns: int
    x0: float
    y0: float
    dx: float
    dy: float

    def __post_init__(self) -> None:
        if not (min(self.shape) > 0 and self.dx > 0 and self.dy > 0 and np.isfinite(self.x0 + self.y0)):
            raise InputError(
                f"The grid cannot be placed: it has {self.columns} × {self.rows} points, steps of "
                f"{self.dx:g} and {self.dy:g} m, and starts at ({self.x0:g}, {self.y0:g}) m."
            )

    @classmethod
    def anchored(
        cls,
        projection: Projection,
        shape: tuple[int, int],
        place: tuple[float, float],
        dx: float,
        dy: float,
        index: tuple[float, float],
    ) -> Grid:
        text = _as_text(projection)
        x, y = _projector(text)(float(wrap_longitude(place[1])), float(place[0]))
        x0, y0 = round(float(x - index[1] * dx), 3), round(float(y - index[0] * dy), 3)
        return cls(text, int(shape[0]), int(shape[1]), x0, y0, float(dx), float(dy))

    @classmethod
    def along(cls, mapping: Mapping[str, Any], x: ArrayLike, y: ArrayLike) -> Grid:
        from pyproj import CRS
        from pyproj.exceptions import CRSError

        name = mapping.get("grid_mapping_name")
        try:
            with warnings.catch_warnings(action="ignore"):  # that PROJ text drops the datum's name
                text = CRS.from_cf({"prime_meridian_name": "Greenwich", **mapping}).to_proj4()
        except (CRSError, KeyError) as error:
            raise InputError(
                f"The grid cannot be placed: its mapping {name!r} fails with {error}."
            ) from error
        x, y = np.asarray(x, dtype=np.float64), np.asarray(y, dtype=np.float64)
        steps = [float(axis[-1] - axis[0]) / max(axis.size - 1, 1) for axis in (x, y)]
        if any(
            (np.abs(np.diff(a) - step) > 0.01 * abs(step)).any()
            for a, step in zip((x, y), steps, strict=True)
        ):
            raise InputError(f"The grid cannot be placed: the axes of its mapping {name!r} are uneven.")
        return cls(text, y.size, x.size, float(x[0]), float(y[0]), steps[0] or steps[1], steps[1] or steps[0])

    def to_json(self) -> dict[str, Any]:
        return {"kind": "projected", **asdict(self)}

    def __str__(self) -> str:
        name = self.parameters.get("proj", "projected")
        return f"{_TITLES.get(name, name)}, {self.columns} × {self.rows} points at {self.dx / 1000:.4g} km"

    @property
    def parameters(self) -> dict[str, str]:
        """The PROJ parameters, by name."""
        return dict(word.lstrip("+").split("=", 1) for word in self.projection.split() if "=" in word)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def axes(self) -> Pair:
        return self.y0 + self.dy * np.arange(self.rows), self.x0 + self.dx * np.arange(self.columns)

    @property
    def cf_attributes(self) -> dict[str, Any]:
        attributes = _projector(self.projection).crs.to_cf()
        if attributes.get("grid_mapping_name") == "lambert_conformal_conic":
            # CF requires these origins, which pyproj leaves implied.
            attributes.setdefault("latitude_of_projection_origin", attributes["standard_parallel"])
        elif attributes.get("grid_mapping_name") == "polar_stereographic":
            attributes.setdefault("latitude_of_projection_origin", float(self.parameters["lat_0"]))
        return {name: value for name, value in attributes.items() if value != "unknown"}

    @cached_property
    def _circumference(self) -> float:
        """The x distance once round the Earth, on a cylinder; else zero."""
        if self.parameters.get("proj") != "merc":
            return 0.0
        project, centre = _projector(self.projection), float(self.parameters.get("lon_0", 0))
        return 4 * (project(centre + 90, 0)[0] - project(centre, 0)[0])

    def locate(self, latitude: ArrayLike, longitude: ArrayLike) -> Pair:
        latitude, longitude = as_doubles(latitude, longitude)
        x, y = _projector(self.projection)(wrap_longitude(longitude), latitude)
        x, y = (np.where(np.isfinite(each), each, np.nan) for each in (x, y))
        if self._circumference:
            middle = self.x0 + self.dx * (self.columns - 1) / 2
            x -= self._circumference * np.round((x - middle) / self._circumference)
        return (y - self.y0) / self.dy, (x - self.x0) / self.dx

    def position(self, row: ArrayLike, column: ArrayLike) -> Pair:
        row, column = as_doubles(row, column)
        x, y = self.x0 + column * self.dx, self.y0 + row * self.dy
        longitude, latitude = _projector(self.projection)(x, y, inverse=True)
        return np.asarray(latitude), np.asarray(longitude)

    def crop(self, rows: slice, columns: slice) -> Grid:
        up, across = range(self.rows)[rows], range(self.columns)[columns]
        corner = {"x0": self.x0 + across.start * self.dx, "y0": self.y0 + up.start * self.dy}
        steps = {"dx": self.dx * across.step, "dy": self.dy * up.step}
        return replace(self, rows=len(up), columns=len(across), **corner, **steps)  # type: ignore[arg-type]

    @cached_property
    def steps_km(self) -> tuple[float, np.ndarray]:
        if self.parameters.get("proj") == "lcc":
            # Published smoothing radii count in a Lambert grid's nominal step, which is close to true.
            return self.dy / 1000, np.full(self.rows, self.dx / 1000)
        return super().steps_km

    def _angle(self, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        given = self.parameters
        name, origin = given.get("proj"), float(given.get("lat_1", given.get("lat_0", 0)))
        if name == "merc":
            return np.zeros(np.broadcast(row, column).shape)
        if name == "lcc" or (name == "stere" and abs(origin) == 90):
            # Meridians are straight lines through the pole.
            side = np.sign(origin)
            pole_row, pole_column = self.locate(90 * side, 0)
            return np.arctan2(side * self.dx * (column - pole_column), side * self.dy * (pole_row - row))
        return super()._angle(row, column)
