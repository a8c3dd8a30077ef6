"""A forecast as GeoJSON: for each time, the area at or above each level, and the marked areas."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from contourpy import contour_generator

from ..errors import InputError
from ..forecasting import grid_of
from ..grids import Grid, wrap_longitude
from ..tasks import atomic_path, map_threads
from .choices import Choices, Shown, leads_of
from .marks import MARKS, marks

if TYPE_CHECKING:
    import xarray as xr

_DECIMALS = 5
_CLEARANCE = 0.01
"""Of a step. Outlines keep this far from the grid's points, so that rounding cannot make them touch."""
_FINEST_KM, _NEAR_POLE = 0.5, 80


def write(forecast: "xr.Dataset", path: Path, choices: Choices) -> None:
    about = {
        "name": forecast.attrs["title"],
        "shows": Shown.of(forecast, choices).label,
        "marks": marks(forecast.attrs),
    }
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.write(json.dumps({"type": "FeatureCollection"} | about)[:-1] + ', "features": [')
        for number, (properties, geometry) in enumerate(_features(forecast, choices)):
            file.write(f'{"," * bool(number)}\n{{"type": "Feature", "properties": {json.dumps(properties)}')
            file.write(f', "geometry": {geometry}}}')
        file.write("\n]}\n")


def _features(forecast: "xr.Dataset", choices: Choices) -> Iterator[tuple[dict[str, Any], str]]:
    grid, shown = grid_of(forecast), Shown.of(forecast, choices)
    if not grid.is_rectilinear and any(grid.contains([90, -90], 0)):
        raise InputError(f"GeoJSON cannot hold areas round a pole, and the grid ({grid}) has one. Use .nc.")
    times, runs = (np.datetime_as_string(forecast[name].values, "s", "UTC") for name in ("time", "run"))
    flags = {"simulated": bool(forecast.attrs["simulated"]), "fallback": "fallback" in forecast.attrs}
    for position, lead in enumerate(leads_of(forecast)):
        when = {"time": times[position], "run": runs[position], "lead_hours": lead}
        layers: list[tuple[str, float | None]] = [(choices.variable, level) for level in shown.levels]
        shapes = areas_from(shown.values[position], shown.levels, grid)
        for name in MARKS:
            layers.append((name, None))
            shapes += areas_from(forecast[name].values[position] > 0, [0.5], grid)
        for (layer, level), text in zip(layers, map_threads(shapely.to_geojson, shapes), strict=True):
            if text is not None:
                yield {"layer": layer, "at_least": level} | when | flags, text


def areas_from(field: np.ndarray, levels: Sequence[float], grid: Grid) -> list[Any]:
    """For each level, where the field, taken as linear between its points, reaches it; None if nowhere."""
    low, high = (float(extreme.reduce(field, axis=None)) for extreme in (np.fmin, np.fmax))
    if min(field.shape) < 2 or not high >= np.float32(min(levels)):
        return [None] * len(levels)
    tracer = contour_generator(z=field, fill_type="ChunkCombinedOffsetOffset")
    # A point exactly at a level is inside.
    below = [float(np.float32(level)) - 1e-10 * max(abs(level), high - low, 1e-30) for level in levels]
    has_gaps = bool(np.isnan(field).any())
    traced = [tracer.filled(level, np.inf) for level in below]
    return map_threads(lambda each: _placed(each, grid, has_gaps), traced)


def _placed(traced: Any, grid: Grid, has_gaps: bool) -> Any:
    (points,), (rings,), (polygons,) = traced
    if points is None:
        return None
    whole = np.floor(points + 1e-11)
    between = points - whole > 1e-11
    column, row = (whole + between * np.clip(points - whole, _CLEARANCE, 1 - _CLEARANCE)).T
    latitude, longitude = grid.position(row, column)
    middle = float(grid.position((grid.shape[0] - 1) / 2, (grid.shape[1] - 1) / 2)[1])
    corners = np.column_stack([wrap_longitude(longitude, middle), latitude]).round(_DECIMALS)
    offsets = rings.astype(np.int64), polygons.astype(np.int64), np.array([0, len(polygons) - 1])
    (shape,) = shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, corners, offsets)
    # Checking takes longer than tracing, and only these can make an outline meet itself.
    doubtful = has_gaps or grid.spacing_km < _FINEST_KM or np.abs(latitude).max() > _NEAR_POLE
    if doubtful and not shape.is_valid:
        shape = shape.buffer(0).reverse()  # buffer turns shells clockwise, and GeoJSON wants the opposite
    return _cut_at_date_line(shape) if np.abs(corners[:, 0]).max() > 180 else shape


def _cut_at_date_line(shape: Any) -> Any:
    from shapely.affinity import translate
    from shapely.geometry.polygon import orient

    world = shapely.box(-180, -90, 180, 90)
    parts = shapely.get_parts([translate(shape, turn).intersection(world) for turn in (-360, 0, 360)])
    return shapely.MultiPolygon([orient(part) for part in parts if part.area])
