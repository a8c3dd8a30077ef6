"""Labels that mark places over a window: storm reports, cell boxes and outlooks."""

from datetime import datetime

import numpy as np
import pandas as pd

from ..grids import Grid, gaussian_smooth, wrap_longitude
from ..recipe.sampling_labels import CellLabel, ReportLabel
from .places import GridPoints, Places

_TRACK_STEPS_IN_A_BOX = 50
_ON_THE_EDGE = 1e-6
"""Degrees within which a place is on a cell's edge, and so inside."""


def counted_reports(reports: pd.DataFrame, label: ReportLabel, unit: str | None) -> pd.DataFrame:
    """Those that are large enough for the label."""
    if label.threshold:
        reports = reports[label.threshold.holds(reports["value"], unit) | reports["value"].isna()]
    if not label.unknown_size:
        reports = reports[reports["value"].notna()]
    return reports


def report_label(
    reports: pd.DataFrame, name: str, label: ReportLabel, unit: str | None, places: GridPoints
) -> dict[str, np.ndarray]:
    reports = counted_reports(reports, label, unit)
    grid = places.grid
    marked = np.zeros(grid.size, dtype=np.float32)
    hit = grid.box_index(reports["latitude"].to_numpy(), reports["longitude"].to_numpy())
    if label.tracks and "end_latitude" in reports:
        hit = np.concatenate(
            [hit, *_along_tracks(reports.dropna(subset=["end_latitude", "end_longitude"]), grid)]
        )
    marked[hit[hit >= 0]] = 1
    columns = {name: places.take(marked)}
    if label.practically_perfect:
        smoothed = gaussian_smooth(marked.reshape(grid.shape), grid, label.practically_perfect.to("km"))
        columns[f"{name}_perfect"] = places.take(smoothed)
    return columns


def _along_tracks(tracks: pd.DataFrame, grid: Grid) -> list[np.ndarray]:
    result = []
    for south, west, north, east in tracks[
        ["latitude", "longitude", "end_latitude", "end_longitude"]
    ].to_numpy():
        across = float(wrap_longitude(east - west))
        boxes_long = np.hypot(north - south, across) * 111.2 / grid.spacing_km
        share = np.linspace(0, 1, 2 + int(boxes_long * _TRACK_STEPS_IN_A_BOX))
        result.append(grid.box_index(south + share * (north - south), west + share * across))
    return result


def cell_label(cells: pd.DataFrame, label: CellLabel, places: Places) -> np.ndarray:
    if "first_seen" in cells:
        cells = cells[cells["first_seen"].isna() | (cells["first_seen"] == cells["time"])]
    marked, widen = np.zeros(len(places), dtype=np.float32), label.widen + _ON_THE_EDGE
    centres = {"south": "latitude", "north": "latitude", "west": "longitude", "east": "longitude"}
    bounds = [cells.get(side, cells[centre]).fillna(cells[centre]) for side, centre in centres.items()]
    for south, north, west, east in zip(*bounds, strict=True):
        band = np.flatnonzero((places.latitude >= south - widen) & (places.latitude <= north + widen))
        marked[band[(places.longitude[band] - west + widen) % 360 <= (east - west) % 360 + 2 * widen]] = 1
    return marked


def outlook_label(areas: pd.DataFrame, start: datetime, end: datetime, places: Places) -> np.ndarray:
    """The highest level over each place, in the last outlook that covers the whole window.

    It is missing if the window spans two outlooks.
    """
    import shapely

    result = np.zeros(len(places), dtype=np.float32)
    if "geometry" not in areas:
        return result
    partly = (areas["time"] < end) & (areas["end"] > start) & (areas["end"] != end)
    if (areas := areas[(areas["time"] <= start) & (areas["end"] >= end)]).empty:
        return result + np.nan if partly.any() else result
    areas = areas[areas["issued"].isna() | (areas["issued"] == areas["issued"].max())]
    for area, level in zip(areas["geometry"], areas["value"], strict=True):
        inside = shapely.intersects_xy(area, places.longitude, places.latitude)
        result[inside] = np.fmax(result[inside], level)
    return result
