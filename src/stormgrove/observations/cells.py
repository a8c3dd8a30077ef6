"""Radar cells: KONRAD3D scans and hagelslag tracks."""

import re
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError
from ..tables.files import check_nesting
from ..tables.numbers import parse_numbers
from ..tables.roles import wrapped_longitude
from ..tables.times import read_times
from .periods import HOUR, MINUTE, runs_of
from .reports import Reports
from .source import Source

BOUNDS = ("north", "south", "east", "west")
OBSERVED = ("observed_from", "observed_until")
"""The columns in which a table of cells may say when the radar was watching."""
LONGEST_TRACK_GAP = 3 * HOUR
"""An identifier that returns after longer than this belongs to a new cell."""
_SCAN = 5 * MINUTE
_FILL = -999_999_999


def keep_cells(reports: Reports, value: np.ndarray, bounds: dict[str, np.ndarray], **extra: Any) -> None:
    """A bound that is not known lies at the cell's centre."""
    for side in BOUNDS:
        centre = reports.shared["latitude" if side in BOUNDS[:2] else "longitude"]
        edge = wrapped_longitude(bounds.get(side, centre))
        extra[side] = np.where(np.isnan(edge), centre, edge)
    reports.reject("bounds in the wrong order", extra["north"] < extra["south"])
    reports.keep("cell", value, **extra)


def _first_seen(time: np.ndarray, cell: np.ndarray) -> np.ndarray:
    order = np.lexsort((time, cell))
    starts = np.ones(len(time), bool)
    starts[1:] = (np.diff(cell[order]) != 0) | (np.diff(time[order]) > LONGEST_TRACK_GAP)
    first = np.empty_like(time)
    first[order] = time[order][starts][np.cumsum(starts) - 1]
    return first


def keep_tracks(reports: Reports, value: np.ndarray, bounds: dict[str, np.ndarray]) -> None:
    time = reports.shared["time"]
    first_seen = _first_seen(time, reports.site_codes) if "site" in reports.shared else time
    keep_cells(reports, value, bounds, first_seen=first_seen)
    # A table cannot show a scan with no cells, so it covers whole hours from its first to its last.
    hours = time[reports.good].astype("datetime64[h]")
    reports.cover(["cell"], [(start, end - MINUTE + HOUR) for start, end in runs_of(hours)])


def is_hagelslag(source: Source) -> bool:
    return {"step_id", "date", "centroid_lon", "centroid_lat"} <= source.names


def read_hagelslag(source: Source) -> Reports:
    columns = source.columns()
    reports = Reports(source, len(columns))
    time, _ = read_times(columns.text("date"), "Date", day_first=source.options.day_first)
    track = columns.text("obs_track_id", "track_id", "step_id")
    reports.place(time, columns.numbers("centroid_lat"), columns.numbers("centroid_lon"), site=track)
    keep_tracks(
        reports, columns.numbers(*(name for name in columns.written if re.match("mesh.*_max$", name))), {}
    )
    reports.units["cell"] = "mm"
    return reports


def is_konrad3d(source: Source) -> bool:
    return source.head.lstrip().startswith(b"<") and bool(
        re.search(rb"(?i)<(\w+:)?konrad3d\b", source.head[:4000])
    )


def _found(element: ElementTree.Element, path: str) -> list[str]:
    """The text of the elements at a path whose steps may lie at any depth, in any namespace."""
    steps = "".join(f"//{{*}}{step}" for step in path.split("/"))
    return [each.text.strip() for each in element.iterfind(f".{steps}") if each.text]


def _numbers(texts: list[str]) -> np.ndarray:
    values, _ = parse_numbers(pa.array(texts, pa.string()))
    return np.where(values <= _FILL, np.nan, values)


def read_konrad3d(source: Source) -> Reports:
    try:
        if b"<!ENTITY" in source.data:
            raise ValueError("it defines entities")
        check_nesting(root := ElementTree.fromstring(source.data.decode().lstrip()))
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{source.path} is not sound KONRAD3D XML ({error}). Fetch it again.") from error
    features = root.findall(".//{*}feature")

    def firsts(path: str) -> list[str]:
        return [next(iter(_found(feature, path)), "") for feature in features]

    def times(texts: list[str]) -> np.ndarray:
        return read_times(pd.Series(texts, dtype="string"), "reference_time")[0]

    bounds = {side: np.full(len(features), np.nan) for side in BOUNDS}
    for row, feature in enumerate(features):
        for axis, high, low in (("latitudes", "north", "south"), ("longitudes", "east", "west")):
            outline = _numbers(" ".join(_found(feature, f"geometry/polygons_projected/{axis}")).split())
            if np.isfinite(outline).any():
                bounds[high][row], bounds[low][row] = np.nanmax(outline), np.nanmin(outline)
    # A star or a hash after an identifier marks a split or a merger.
    names = zip(firsts("metadata/identifier"), features, strict=True)
    site = pa.array(
        [(name or feature.get("identifier", "")).rstrip("*#") for name, feature in names], pa.string()
    )
    reports, time = Reports(source, len(features)), times(firsts("metadata/reference_time"))
    centre = (_numbers(firsts(f"geometry/centroid_3d/{axis}")) for axis in ("latitude", "longitude"))
    reports.place(time, *centre, site=site)
    first_seen = times(firsts("tracking/reference_time_first_detection"))
    area = _numbers(firsts("geometry/covered_area"))
    keep_cells(reports, _numbers(firsts("intensity/max_value")), bounds, first_seen=first_seen, area=area)
    reports.units["cell"] = "dBZ"
    scans = times(_found(root, "metadata/reference_time"))
    reports.cover(["cell"], [(scan, scan + _SCAN) for scan in np.unique(scans[~np.isnat(scans)])])
    return reports
