"""`cells`: a table of new convective cells, from any gridded reflectivity composite."""

from pathlib import Path

import numpy as np
import pandas as pd

from .. import weather
from ..errors import InputError, suggestion
from ..fields import FieldIndex
from ..fields.files import Paths
from ..observations.cells import OBSERVED
from ..tables import write_table
from ..tables.names import listed
from ..tasks import track

_USUAL = "composite_reflectivity"


def detect_cells(
    files: Paths,
    *,
    out: str | Path | None = None,
    field: str | None = None,
    threshold: float = 46.0,
    min_area_km2: float = 15.0,
    max_gap_minutes: float = 15.0,
) -> pd.DataFrame:
    """A row for each cell that overlaps none in the scan before, ready to make labels from.

    `observed_from` and `observed_until` give the unbroken run of scans that it belongs to. A run without a
    new cell has a row with only those, so that a quiet hour differs from one without radar.

    Args:
        files: GRIB, NetCDF or Zarr files, folders or patterns.
        out: A table to write.
        field: The reflectivity's name, as `inspect` shows it; by default the composite, or the only field
            in dBZ.
        threshold: The least reflectivity of a cell, in dBZ.
        min_area_km2: Its least area.
        max_gap_minutes: Scans further apart than this are not compared.
    """
    if not (0 < threshold < 100 and 0 <= min_area_km2 < np.inf and max_gap_minutes > 0):
        raise InputError(
            f"The threshold is {threshold:g} dBZ, the area {min_area_km2:g} km² and the gap "
            f"{max_gap_minutes:g} minutes. Give positive numbers, and a threshold below 100."
        )
    index = FieldIndex(files)
    name = _reflectivity(index, field)
    records = [index.find(name, time) for time in index.valid_times(name)]
    if len(grids := {record.grid for record in records}) > 1:
        raise InputError(f"{name} lies on {len(grids)} grids. Give the files of one at a time.")
    if len(records) < 2:
        raise InputError(
            f"{records[0].path} has one scan of {name}. To call a cell new, give the one before."
        )
    scans = ((record.valid_time, record.read()) for record in track(records, "Finding cells", len(records)))
    cells = weather.first_detections(
        scans, grids.pop(), threshold=threshold, min_area_km2=min_area_km2, max_gap_minutes=max_gap_minutes
    )
    if not cells.attrs["periods"]:
        raise InputError(f"Fewer than two scans of {name} have any values. Check the files.")
    table = _with_spans(cells, np.array([record.valid_time for record in records], "datetime64[s]"))
    if out is not None:
        write_table(table, out)
    return table


def _reflectivity(index: FieldIndex, field: str | None) -> str:
    units = {record.name: record.units for record in index.records}
    if field is None:
        found = [_USUAL] if _USUAL in units else [name for name in units if units[name].lower() == "dbz"]
        if len(found) != 1:
            held = (
                f"several fields in dBZ, {listed(found)}"
                if found
                else f"nothing in dBZ, only {listed(units)}"
            )
            raise InputError(f"The files hold {held}. Name the reflectivity with --field.")
        return found[0]
    if field not in units:
        raise InputError(f"The files hold no {field!r}. {suggestion(field, units)}")
    if units[field].lower() not in ("dbz", "db", "", "unknown"):
        raise InputError(f"{field} is in {units[field]}. Name a reflectivity in dBZ.")
    return field


def _with_spans(cells: pd.DataFrame, scans: np.ndarray) -> pd.DataFrame:
    """A scan stands for the time until the next is due, and the first of a run vouches for nothing."""
    first, last = np.searchsorted(scans, np.array(cells.attrs["periods"], "datetime64[s]")).T
    starts, ends = scans[first + 1], scans[last] + (scans[last] - scans[last - 1])
    spans = pd.DataFrame(dict(zip(OBSERVED, (starts, ends), strict=True)))
    own = np.searchsorted(starts, cells["time"].to_numpy(), side="right") - 1
    cells = (
        cells.rename(columns={"time": "time_utc"}).round(dict.fromkeys(cells.columns[1:], 4)).set_axis(own)
    )
    return cells.join(spans, how="right").reset_index(drop=True)
