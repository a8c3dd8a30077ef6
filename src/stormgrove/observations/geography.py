"""GeoJSON and zipped shapefiles, as columns and shapes."""

import io
import json
import re
import struct
import zipfile
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..errors import InputError
from ..tables.files import UNPACKING_ERRORS, check_nesting, open_zip
from .source import Columns, Source

Shape = dict[str, Any] | None


def is_zipped_shapefile(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.lower().endswith(".shp") for name in archive.namelist())
    except (*UNPACKING_ERRORS, ValueError):
        return False


def is_geojson(source: Source) -> bool:
    return source.head.lstrip().startswith(b"{") and bool(
        re.search(rb'"(features|FeatureCollection)"', source.head)
    )


def _shapefile_features(path: Path) -> list[dict[str, Any]]:
    import shapefile

    features = []
    try:
        with open_zip(path) as archive:
            members = {name.lower(): name for name in archive.namelist() if "__MACOSX" not in name}
            for layer in (name.removesuffix(".shp") for name in members if name.endswith(".shp")):
                shapes, records = (
                    io.BytesIO(archive.read(members[f"{layer}.{end}"])) for end in ("shp", "dbf")
                )
                for each in shapefile.Reader(
                    shp=shapes, dbf=records, encodingErrors="replace"
                ).iterShapeRecords():
                    shape = each.shape.__geo_interface__ if each.shape.points else None
                    features.append(
                        {"properties": each.record.as_dict() | {"layer": layer}, "geometry": shape}
                    )
    except InputError:
        raise
    except (*UNPACKING_ERRORS, LookupError, ValueError, struct.error, shapefile.ShapefileException) as error:
        raise InputError(f"{path} is not a whole shapefile ({error}). Fetch it again.") from error
    return features


def read_features(source: Source) -> tuple[Columns, list[Shape]]:
    features = _shapefile_features(source.path) if is_zipped_shapefile(source.path) else None
    data = source.data if features is None else b""
    try:
        if features is None:
            check_nesting(features := json.loads(data)["features"])
        rows = [feature.get("properties") or {} for feature in features]
        names = dict.fromkeys(name for row in rows for name in row)
        table = {
            name: pa.array(["" if row.get(name) is None else str(row[name]) for row in rows])
            for name in names
        }
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(
            f"{source.path} is not whole GeoJSON ({str(error)[:80]}). Fetch it again."
        ) from error
    return Columns(pa.table(table)), [feature.get("geometry") for feature in features]
