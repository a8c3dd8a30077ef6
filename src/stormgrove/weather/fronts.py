"""Cold fronts as lines where the thermal front parameter (TFP) is zero, after Hewson (1998).

doi:10.1017/S1350482798000553. With n the unit gradient of θe, TFP = −∇|∇θe| · n.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError
from ..grids import Grid, distance_km
from ..grids.geodesy import EARTH_RADIUS_KM, Pair, east_and_north, unit_vectors
from ..grids.sampling import sampler_at_indices
from .dynamics import geostrophic_wind, gradient
from .pointwise import Values
from .smoothing import synoptic_smooth

if TYPE_CHECKING:
    from ..recipe.fronts import FrontDetection


@dataclass(frozen=True, eq=False)
class Piece:
    """An unbroken stretch of front."""

    latitude: np.ndarray
    longitude: np.ndarray
    warm_side: np.ndarray
    """At each vertex, the direction toward the warm air as an Earth-centred vector (vertices, 3)."""

    @property
    def vectors(self) -> np.ndarray:
        return unit_vectors(self.latitude, self.longitude)


@dataclass(frozen=True, eq=False)
class Front:
    """Pieces that lie within the joining distance of one another."""

    pieces: tuple[Piece, ...]
    length_km: float
    """Of the pieces, without the gaps between them."""

    @property
    def latitude(self) -> np.ndarray:
        """For drawing: the vertices of all pieces, with NaN between pieces."""
        return np.concatenate([np.append(piece.latitude, np.nan) for piece in self.pieces])[:-1]

    @property
    def longitude(self) -> np.ndarray:
        return np.concatenate([np.append(piece.longitude, np.nan) for piece in self.pieces])[:-1]


def _unit(east: np.ndarray, north: np.ndarray) -> Pair:
    size = np.maximum(np.sqrt(east * east + north * north), 1e-100)
    return east / size, north / size


def _zero_lines(parameter: np.ndarray, grid: Grid) -> list[np.ndarray]:
    """Each line's vertices as fractional (column, row)."""
    from contourpy import contour_generator

    if grid.wraps:
        parameter = np.concatenate([parameter, parameter[:, :1]], axis=1)
    lines = contour_generator(
        z=np.ma.masked_invalid(parameter), line_type="Separate", corner_mask=False
    ).lines(0)
    return [np.asarray(line) for line in lines]


def _pieces(theta: np.ndarray, u: Values, v: Values, grid: Grid, settings: "FrontDetection") -> list[Piece]:
    slope = gradient(theta, grid)
    strength, warm = np.hypot(*slope), _unit(*slope)
    steepening = gradient(strength, grid)
    parameter = -(steepening[0] * warm[0] + steepening[1] * warm[1])
    lines = _zero_lines(parameter, grid)
    if not lines:
        return []
    column, row = np.concatenate(lines).T
    fields = np.stack([strength, *warm, *_unit(*gradient(parameter, grid)), grid.field(u), grid.field(v)])
    strength, warm_x, warm_y, across_x, across_y, u, v = sampler_at_indices(grid, row, column, "bilinear")(
        fields
    )
    kept = strength * 1e5 > settings.min_gradient
    kept &= across_x * warm_x + across_y * warm_y > 0  # TFP is also zero where the gradient is least
    kept &= u * across_x + v * across_y > settings.min_speed * np.hypot(across_x, across_y)
    vertices = np.flatnonzero(kept)
    latitude, longitude = grid.position(row[kept], column[kept])
    east, north = east_and_north(latitude, longitude)
    warm_side = warm_x[kept, None] * east + warm_y[kept, None] * north
    line = np.repeat(np.arange(len(lines)), [len(each) for each in lines])[kept]
    breaks = np.flatnonzero((np.diff(vertices) > 1) | (np.diff(line) > 0)) + 1
    runs = np.split(np.arange(vertices.size), breaks)
    return [Piece(latitude[run], longitude[run], warm_side[run]) for run in runs if run.size > 1]


def _join(pieces: list[Piece], join_km: float) -> list[Front]:
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import cKDTree

    owner = np.repeat(np.arange(len(pieces)), [piece.latitude.size for piece in pieces])
    latitude, longitude = np.concatenate([(piece.latitude, piece.longitude) for piece in pieces], axis=1)
    steps = distance_km(latitude[:-1], longitude[:-1], latitude[1:], longitude[1:]) * (np.diff(owner) == 0)
    close = cKDTree(unit_vectors(latitude, longitude)).query_pairs(
        join_km / EARTH_RADIUS_KM, output_type="ndarray"
    )
    touching = np.eye(len(pieces), dtype=bool)
    touching[owner[close[:, 0]], owner[close[:, 1]]] = True
    count, front = connected_components(touching, directed=False)
    lengths = np.bincount(front[owner[1:]], steps, minlength=count)
    return [
        Front(tuple(pieces[each] for each in np.flatnonzero(front == number)), float(lengths[number]))
        for number in np.argsort(-lengths, kind="stable")
    ]


def find_cold_fronts(
    theta_e: Values,
    grid: Grid,
    *,
    height: Values = None,
    u: Values = None,
    v: Values = None,
    settings: "FrontDetection | None" = None,
) -> list[Front]:
    """The cold fronts in one unsmoothed field of θe in K, longest first.

    The geostrophic wind needs `height` in m of the same pressure surface, which is smoothed as θe
    is. The full wind needs earth-relative `u` and `v`.
    """
    from ..recipe.fronts import FrontDetection

    settings = settings or FrontDetection()
    needed = {"height": height} if settings.wind == "geostrophic" else {"u": u, "v": v}
    for name, values in {"θe": theta_e, **needed}.items():
        if values is None or np.shape(values) != grid.shape or np.isnan(grid.field(values)).all():
            raise InputError(
                f"Finding fronts with the {settings.wind} wind needs one field of {name} on the grid "
                f"({grid}). It is absent, all missing or of another shape."
            )

    def smooth(values: Values) -> np.ndarray:
        return synoptic_smooth(
            values, grid, settings.smoothing_passes, gaussian=settings.smoother == "gaussian"
        )

    if settings.wind == "geostrophic":
        u, v = geostrophic_wind(smooth(height), grid)
    pieces = _pieces(smooth(theta_e), u, v, grid, settings)
    fronts = _join(pieces, settings.join_km) if pieces else []
    return [front for front in fronts if front.length_km >= settings.min_length_km]
