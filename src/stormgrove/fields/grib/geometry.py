"""Where the points of a GRIB field lie, and in what order they are stored."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...grids import Grid
from ..layout import Layout, along_axes, through_points
from ..record import Values
from .messages import Message, handle_of, load_eccodes

_WINDS_ALONG_GRID = 8


@dataclass(frozen=True, eq=False)
class Geometry:
    layout: Layout
    size: int
    """How many values the file stores."""
    grid_relative: bool = False
    by_column: bool = False
    alternating: bool = False
    picks: NDArray[np.intp] | None = None
    """For a reduced grid, the stored point nearest to each point of the full one."""

    def arrange(self, stored: NDArray[Any]) -> Values:
        if self.picks is not None:
            return self.layout.arrange(stored[self.picks])
        lines = stored.reshape(self.layout.grid.shape[:: -1 if self.by_column else 1])
        if self.alternating:
            lines[1::2] = lines[1::2, ::-1]
        return self.layout.arrange(lines.T if self.by_column else lines, shared=False)


class _Keys:
    """The ecCodes keys of one message."""

    def __init__(self, handle: Any) -> None:
        self.handle, self.eccodes = handle, load_eccodes()

    def __getitem__(self, key: str) -> float:
        return self.eccodes.codes_get_double(self.handle, key)

    def __contains__(self, key: str) -> bool:
        return bool(self.eccodes.codes_is_defined(self.handle, key))

    def flag(self, key: str) -> bool:
        return key in self and bool(self[key])

    def array(self, key: str) -> NDArray[Any]:
        return self.eccodes.codes_get_array(self.handle, key)

    def point(self, which: str) -> tuple[float, float]:
        return self[f"latitudeOf{which}InDegrees"], self[f"longitudeOf{which}InDegrees"]


_known: dict[bytes, Geometry] = {}


def read_geometry(message: Message) -> Geometry:
    if (geometry := _known.get(message.grid)) is None:
        with handle_of(message) as handle:
            keys = _Keys(handle)
            try:
                geometry = _geometry(keys)
            except (InputError, keys.eccodes.CodesInternalError) as error:
                number = int.from_bytes(message.grid[12:14] if message.edition == 2 else message.grid[5:6])
                kind = f"template 3.{number}" if message.edition == 2 else f"GRIB1 type {number}"
                raise InputError(
                    f"{message.path}: its grid ({_grid_type(keys)}, {kind}) cannot be placed on the Earth. "
                    "Regrid the file to a Lambert or latitude-longitude grid, with wgrib2 or CDO."
                ) from error
        if len(_known) >= 256:
            _known.clear()
        _known[message.grid] = geometry
    return geometry


def _grid_type(keys: _Keys) -> str:
    return keys.eccodes.codes_get_string(keys.handle, "gridType") if "gridType" in keys else "unknown"


def _geometry(keys: _Keys) -> Geometry:
    kind = _grid_type(keys)
    if kind == "reduced_gg":
        return _reduced_gaussian(keys)
    shape = int(keys["Nj"]), int(keys["Ni"])
    if not 0 < shape[0] * shape[1] == keys["numberOfDataPoints"]:
        raise InputError("Its rows differ in length.")
    by_column = keys.flag("jPointsAreConsecutive")
    if kind in ("regular_ll", "rotated_ll", "regular_gg", "rotated_gg"):
        layout = _geographic(keys, kind, shape)
    elif kind in ("lambert", "polar_stereographic", "mercator"):
        layout = _projected(keys, kind, shape)
    elif kind in ("lambert_azimuthal_equal_area", "transverse_mercator", "lambert_lam") and not by_column:
        layout = through_points(
            keys.array("latitudes").reshape(shape), keys.array("longitudes").reshape(shape)
        )
    else:
        raise InputError("Its kind is unknown.")
    northward = kind in ("regular_ll", "regular_gg", "mercator")
    turned = not northward and bool(int(keys["resolutionAndComponentFlags"]) & _WINDS_ALONG_GRID)
    return Geometry(layout, shape[0] * shape[1], turned, by_column, keys.flag("alternativeRowScanning"))


def _longitudes(keys: _Keys, count: int) -> NDArray[np.float64]:
    first, last = keys.point("FirstGridPoint")[1], keys.point("LastGridPoint")[1]
    direction = -1 if keys.flag("iScansNegatively") else 1
    span = (direction * (last - first)) % 360 or 360
    if abs(span * count / max(count - 1, 1) - 360) < 0.01:
        span = 360 - 360 / count  # GRIB1 rounds the last longitude to a thousandth of a degree.
    return first + direction * np.linspace(0, span, count)


def _latitudes(keys: _Keys, count: int, *, gaussian: bool) -> NDArray[np.float64]:
    first, last = keys.point("FirstGridPoint")[0], keys.point("LastGridPoint")[0]
    if not gaussian:
        return np.linspace(first, last, count)
    every = np.array(list(keys.eccodes.codes_get_gaussian_latitudes(int(keys["N"]))))
    start, end = (int(np.abs(every - latitude).argmin()) for latitude in (first, last))
    if abs(end - start) + 1 != count:
        raise InputError("Its latitudes are not Gaussian.")
    return every[np.linspace(start, end, count).round().astype(int)]


def _geographic(keys: _Keys, kind: str, shape: tuple[int, int]) -> Layout:
    rotated = kind.startswith("rotated")
    if rotated and keys.flag("angleOfRotationInDegrees"):
        raise InputError("It is turned about its pole.")
    latitudes = _latitudes(keys, shape[0], gaussian=kind.endswith("gg"))
    return along_axes(latitudes, _longitudes(keys, shape[1]), keys.point("SouthernPole") if rotated else None)


def _reduced_gaussian(keys: _Keys) -> Geometry:
    counts = keys.array("pl")
    if counts.sum() != keys["numberOfDataPoints"] or keys.point("FirstGridPoint")[1] != 0:
        raise InputError("Its rows do not go round the Earth.")
    turns = np.arange(counts.max()) / counts.max()
    picks = (counts.cumsum() - counts)[:, None] + np.rint(turns * counts[:, None]).astype(int) % counts[
        :, None
    ]
    layout = along_axes(_latitudes(keys, len(counts), gaussian=True), 360 * turns)
    return Geometry(layout, int(counts.sum()), picks=picks)


def _projected(keys: _Keys, kind: str, shape: tuple[int, int]) -> Layout:
    projection: dict[str, float | str]
    if kind == "lambert":
        parallel = keys["Latin1InDegrees"]
        projection = {"proj": "lcc", "lat_1": parallel, "lat_2": keys["Latin2InDegrees"], "lat_0": parallel}
        projection["lon_0"] = keys["LoVInDegrees"]
    elif kind == "polar_stereographic":
        side = -1 if keys.flag("southPoleOnProjectionPlane") else 1
        projection = {"proj": "stere", "lat_0": 90 * side, "lat_ts": side * abs(keys["LaDInDegrees"])}
        projection["lon_0"] = keys["orientationOfTheGridInDegrees"]
    else:
        projection = {"proj": "merc", "lat_ts": keys["LaDInDegrees"], "lon_0": _longitudes(keys, 3)[1]}
    if keys.flag("earthIsOblate"):
        projection |= {"a": keys["earthMajorAxisInMetres"], "b": keys["earthMinorAxisInMetres"]}
    else:
        projection["R"] = keys["radius"]
    dx, dy = (keys[f"D{axis}InMetres"] for axis in ("ij" if kind == "mercator" else "xy"))
    southward, westward = not keys.flag("jScansPositively"), keys.flag("iScansNegatively")
    corner = (shape[0] - 1) * southward, (shape[1] - 1) * westward
    first = keys.point("FirstGridPoint")
    grid = Grid.from_projection(projection, shape=shape, first=first, dx=dx, dy=dy, first_index=corner)
    return Layout(grid, southward, westward)
