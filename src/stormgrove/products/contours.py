"""A forecast as GeoJSON: for each time, the area at or above each level, and the marked areas."""

import json
from collections.abc import Iterator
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
_JUST_BELOW = 1e-3
"""Of the field's range. A point exactly at a level is inside, with an area that outlasts rounding."""


def write(forecast: "xr.Dataset", path: Path, choices: Choices) -> None:
    about = {
        "name": forecast.attrs["title"],
        "shows": Shown.of(forecast, choices).label,
        "marks": marks(forecast.attrs),
    }
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.write(json.dumps({"type": "FeatureCollection"} | about)[:-1] + ', "features": [')
        for number, (properties, shape) in enumerate(_features(forecast, choices)):
            file.write(f'{"," * bool(number)}\n{{"type": "Feature", "properties": {json.dumps(properties)}')
            file.write(f', "geometry": {shapely.to_geojson(shape)}}}')
        file.write("\n]}\n")


def _features(forecast: "xr.Dataset", choices: Choices) -> Iterator[tuple[dict[str, Any], Any]]:
    grid, shown = grid_of(forecast), Shown.of(forecast, choices)
    if grid.cf_attributes.get("grid_mapping_name") == "polar_stereographic" and any(
        grid.contains([90, -90], 0)
    ):
        raise InputError(f"GeoJSON cannot hold areas round a pole, and the grid ({grid}) has one. Use .nc.")
    times, runs = (np.datetime_as_string(forecast[name].values, "s", "UTC") for name in ("time", "run"))
    flags = {"simulated": bool(forecast.attrs["simulated"]), "fallback": "fallback" in forecast.attrs}
    for position, lead in enumerate(leads_of(forecast)):
        when = {"time": times[position], "run": runs[position], "lead_hours": lead}
        layers: list[Any] = [(choices.variable, level, shown.values[position]) for level in shown.levels]
        layers += [(name, None, forecast[name].values[position] > 0) for name in MARKS]
        shapes = map_threads(
            lambda each: area_from(each[2], 0.5 if each[1] is None else each[1], grid), layers
        )
        for (layer, level, _), shape in zip(layers, shapes, strict=True):
            if shape is not None:
                yield {"layer": layer, "at_least": level} | when | flags, shape


def area_from(field: np.ndarray, level: float, grid: Grid) -> Any:
    """Where the field, taken as linear between its points, reaches the level; None if nowhere."""
    reached = field >= np.float32(level)
    if min(field.shape) < 2 or not reached.any():
        return None
    excess = field.astype(np.float64) - level
    excess[reached] = np.maximum(excess[reached], _JUST_BELOW * (float(np.nanmax(np.abs(excess))) or 1))
    tracer = contour_generator(z=excess, fill_type="ChunkCombinedOffsetOffset")
    traced: Any = tracer.filled(0, np.inf)
    (points,), (rings,), (polygons,) = traced
    if points is None:
        return None
    latitude, longitude = grid.position(points[:, 1], points[:, 0])
    middle = float(grid.position((grid.shape[0] - 1) / 2, (grid.shape[1] - 1) / 2)[1])
    corners = np.column_stack([middle + wrap_longitude(longitude - middle), latitude]).round(_DECIMALS)
    offsets = rings.astype(np.int64), polygons.astype(np.int64), np.array([0, len(polygons) - 1])
    (shape,) = shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, corners, offsets)
    if not shape.is_valid:
        shape = shape.buffer(0).reverse()  # buffer turns shells clockwise, and GeoJSON wants the opposite
    return _cut_at_date_line(shape) if np.abs(corners[:, 0]).max() > 180 else shape


def _cut_at_date_line(shape: Any) -> Any:
    from shapely.affinity import translate
    from shapely.geometry.polygon import orient

    world = shapely.box(-180, -90, 180, 90)
    parts = shapely.get_parts([translate(shape, turn).intersection(world) for turn in (-360, 0, 360)])
    return shapely.MultiPolygon([orient(part) for part in parts if part.area])
