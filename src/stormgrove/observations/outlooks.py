"""The Storm Prediction Center's convective outlooks, from SPC itself or from IEM."""

import re

import numpy as np
import pyarrow as pa

from ..errors import InputError
from ..tables.times import read_times
from .geography import Shape
from .reports import Reports
from .source import Columns, Source, UnstatedError

CATEGORIES = ("TSTM", "MRGL", "SLGT", "ENH", "MDT", "HIGH")
_HAZARDS = {
    "torn": "tornado",
    "hail": "hail",
    "wind": "wind",
    "cat": "category",
    "severe": "any",
    "any": "any",
    "prob": "any",
}
_HAZARD = re.compile(rf"(?:\b|_|sig|cig)({'|'.join(_HAZARDS)})")


def is_outlook(columns: Columns) -> bool:
    return "expire" in columns and bool(columns.first("label", "threshold", "dn"))


def _hazard(*clues: str) -> str | None:
    for clue in clues:
        if found := set(_HAZARD.findall(clue.lower())):
            return next(hazard for word, hazard in _HAZARDS.items() if word in found)
    return None


def _kind_and_value(
    source: Source, label: str, code: float, description: str, layer: str
) -> tuple[str, float]:
    """A probability, a category from 1 to 6, or NaN for an intensity group."""
    if label in CATEGORIES:
        return "outlook_category", CATEGORIES.index(label) + 1
    name = (layer or source.path.name).lower()
    hazard = _hazard(description, name, source.options.kind or "")
    if hazard is None and (label or code > 0):
        raise UnstatedError(
            f'{source.path} does not say which hazard its outlook is for. Give it, as in kind="tornado".',
            ("kind",),
        )
    probability = re.fullmatch(r"0?\.\d+", label)
    if label.startswith(("SIG", "CIG")) or (
        not probability and re.search("[sc]ig(torn|hail|wind|prob)", name)
    ):
        return f"outlook_significant_{hazard}", np.nan if label.startswith("CIG") else 0.1
    if hazard == "category":  # older files have only SPC's code: 2 to 6, then 8
        return "outlook_category", min(code - 1, 6)
    return f"outlook_{hazard or 'unknown'}", float(label) if probability else code / 100


def read_outlook(source: Source, columns: Columns, shapes: list[Shape]) -> Reports:
    import shapely

    def times(*names: str) -> np.ndarray:
        return read_times(columns.text(*names), names[0])[0]

    try:
        areas = np.array(
            [shapely.geometry.shape(each) if each else shapely.Polygon() for each in shapes], object
        )
        areas = shapely.make_valid(areas)
    except (AttributeError, LookupError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"{source.path} holds a broken polygon ({str(error)[:80]}). Fetch it again."
        ) from error
    if (abs(shapely.bounds(areas)) > 360).any():
        raise InputError(f"{source.path} is in a map projection. Use an outlook in latitude and longitude.")
    labels = [label.upper() for label in columns.text("label", "threshold").to_pylist()]
    descriptions = columns.text("label2", "category").to_pylist()
    # A row that does not name its hazard has that of the others, if they agree.
    hazards = set(filter(None, map(_hazard, descriptions)))
    common = hazards.pop() if len(hazards) == 1 and "layer" not in columns else ""
    clues = [each if _hazard(each) else common for each in descriptions], columns.text("layer").to_pylist()
    read = [
        _kind_and_value(source, *each) for each in zip(labels, columns.numbers("dn"), *clues, strict=True)
    ]
    kind, value = np.array([each for each, _ in read], str), np.array([each for _, each in read], float)
    # IEM calls the start ISSUE, and the time of issue PRODISS.
    start, end, issued = times("valid", "issue"), times("expire"), times("prodiss", "issue")

    reports, drawn = Reports(source, len(columns)), ~shapely.is_empty(areas)
    inside = np.where(drawn, shapely.point_on_surface(areas), None)
    reports.place(start, shapely.get_y(inside), shapely.get_x(inside), needs_position=False)
    reports.reject("no valid time", np.isnat(end))
    geometry = pa.array(shapely.to_wkb(areas), pa.binary())
    reports.keep(
        kind, value, drawn, end=end, issued=issued, label=pa.array(labels, pa.string()), geometry=geometry
    )
    for row in np.flatnonzero(reports.good):
        reports.cover([kind[row]], [(start[row], end[row])])
        reports.units[str(kind[row])] = "category" if kind[row] == "outlook_category" else "1"
    return reports
