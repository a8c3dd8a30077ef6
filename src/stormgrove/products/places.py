"""The user's own sites and districts, and the grid boxes that they cover."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..grids import Grid
from ..recipe.observations import ObservationOptions
from ..tables import as_numbers, find_position_columns, read_table
from ..tables.names import folded

_NAME_KEYS = ("name", "district", "county", "region", "id")


def read_sites(sites: str | Path | pd.DataFrame) -> pd.DataFrame:
    """`site`, `latitude` and `longitude`, in the table's order. The first column of text names the sites."""
    table = read_table(sites)
    where = "The table of sites" if isinstance(sites, pd.DataFrame) else str(sites)
    north, east = find_position_columns(list(table.columns)) or ("", "")
    if not (north and east and len(table)):
        raise InputError(f"{where} needs a row for each site, with the columns site, latitude and longitude.")
    others = [name for name in table if name not in (north, east)]
    others.sort(key=lambda name: (folded(str(name)) != "site", pd.api.types.is_numeric_dtype(table[name])))
    names = table[others[0]].astype(str).to_numpy() if others else np.arange(1, len(table) + 1).astype(str)
    latitude, longitude = (np.asarray(as_numbers(table[name]), float) for name in (north, east))
    if (bad := ~((np.abs(latitude) <= 90) & (longitude >= -180) & (longitude <= 360))).any():
        at = int(bad.argmax())
        raise InputError(
            f"{where} puts {str(names[at])!r} at latitude {latitude[at]:g}, longitude {longitude[at]:g}. "
            "Give both in degrees, each in its own column."
        )
    return pd.DataFrame({"site": names, "latitude": latitude, "longitude": longitude})


def read_districts(path: str | Path) -> dict[str, Any]:
    """Shapes by name, from GeoJSON or a zipped shapefile. Areas or lines that share a name are joined."""
    import shapely
    from shapely.geometry import shape

    from ..observations.geography import read_features
    from ..observations.source import Source

    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Give districts as GeoJSON or a zipped shapefile.")
    columns, geometries = read_features(Source(Path(path), ObservationOptions()))
    key = columns.first(*_NAME_KEYS) or next(iter(columns.written), None)
    names = columns.text(key).to_pylist() if key else [None] * len(geometries)
    parts: dict[str, list[Any]] = {}
    for number, (name, geometry) in enumerate(zip(names, geometries, strict=True), 1):
        name = name or f"district {number}"
        try:
            part = shapely.make_valid(shape(geometry))
        except (AttributeError, KeyError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
            raise InputError(f"In {path}, {name!r} has no readable shape. Mend or remove it.") from error
        if not (np.abs(part.bounds) <= (360, 90, 360, 90)).all():
            raise InputError(f"In {path}, {name!r} is not in degrees. Save the file in WGS 84 (EPSG:4326).")
        parts.setdefault(name, []).append(part)
    if not parts:
        raise InputError(f"{path} holds no districts. Give a file of areas or lines.")
    return {name: shapely.union_all(own) for name, own in parts.items()}


def district_boxes(shape: Any, grid: Grid) -> np.ndarray:
    """Flat indices of the boxes whose centres lie in an area, or else that it or a line passes through."""
    import shapely

    outline = shapely.get_coordinates(shapely.segmentize(shape, grid.spacing_km / 111 / 8))
    row, column = grid.locate(outline[:, 1], outline[:, 0])
    if shape.area:
        spans = []
        for index, size in zip((row, column), grid.shape, strict=True):
            known = np.isfinite(index).all() and not grid.wraps
            spans.append(
                np.arange(max(int(index.min()), 0), min(int(index.max()) + 2, size))
                if known
                else np.arange(size)
            )
        near = (spans[0][:, None] * grid.shape[1] + spans[1]).ravel()
        north, east = grid.latitude.ravel()[near], grid.longitude.ravel()[near]
        shapely.prepare(shape)
        inside = shapely.intersects_xy(shape, east, north) | shapely.intersects_xy(shape, east + 360, north)
        if inside.any():
            return near[inside]
    passed = np.unique(grid.box_at(row, column))
    return passed[passed >= 0]
