"""Observation files, told apart by content, into one long table."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import ValidationError

from ..errors import InputError
from ..recipe.observations import ObservationOptions
from ..tasks import map_threads
from . import any_table, cells, geography, iem, isd, outlooks, spc_daily, storm_archives
from .kinds import COLUMNS, KINDS
from .periods import Span, merged
from .reports import Reports
from .source import HEAD_BYTES, Source
from .stations import read_stations


def _read_features(source: Source) -> Reports:
    columns, shapes = geography.read_features(source)
    if outlooks.is_outlook(columns):
        return outlooks.read_outlook(source, columns, shapes)
    if "typetext" in columns or not shapes:
        return storm_archives.read_local_reports(source, columns)
    raise InputError(f"{source.path} holds neither storm reports nor an outlook. Save its points as a table.")


FORMATS: dict[str, tuple[Callable[[Source], bool], Callable[[Source], Reports]]] = {
    "zipped shapefile": (lambda source: geography.is_zipped_shapefile(source.path), _read_features),
    "GeoJSON": (geography.is_geojson, _read_features),
    "KONRAD3D": (cells.is_konrad3d, cells.read_konrad3d),
    "ISD": (isd.is_isd, isd.read_isd),
    "SPC daily reports": (spc_daily.is_spc_daily, spc_daily.read_spc_daily),
    "SPC database": (storm_archives.is_spc_database, storm_archives.read_spc_database),
    "NCEI Storm Events": (storm_archives.is_storm_events, storm_archives.read_storm_events),
    "IEM storm reports": (storm_archives.is_local_reports, storm_archives.read_local_reports),
    "GHCNh": (isd.is_ghcnh, isd.read_ghcnh),
    "ISD CSV": (isd.is_isd_csv, isd.read_isd_csv),
    "IEM RWIS": (iem.is_rwis, iem.read_iem_stations),
    "IEM ASOS": (iem.is_asos, iem.read_iem_stations),
    "hagelslag tracks": (cells.is_hagelslag, cells.read_hagelslag),
    "Stormgrove observations": (any_table.is_long_table, any_table.read_long_table),
}
_SCHEMA = pa.schema(
    zip(COLUMNS, [pa.timestamp("us"), *[pa.float64()] * 2, *[pa.string()] * 3, pa.float64()], strict=True)
)


def _format_of(source: Source) -> str | None:
    return next((name for name, (is_one, _) in FORMATS.items() if is_one(source)), None)


def observation_format(path: str | Path) -> str | None:
    """The name of a file's observation format, from its first lines; None for any other file."""
    try:
        return _format_of(Source(Path(path), ObservationOptions()))
    except InputError:
        return None


def _read_file(source: Source) -> Reports:
    name = None if source.options.values else _format_of(source)
    try:
        reports = FORMATS[name][1](source) if name else any_table.read_any_table(source)
    except InputError as error:
        if str(source.path) in str(error):
            raise
        raise InputError(f"{source.path}: {error}") from error
    if period := source.options.period:
        start, end = (pd.to_datetime(each, utc=True).to_datetime64() for each in period)
        reports.periods = {kind: [(start, end)] for kind in reports.periods}
    reports.check_damage()
    return reports


def _checked(options: dict[str, Any]) -> ObservationOptions:
    try:
        return ObservationOptions(**options)
    except ValidationError as error:
        problem = error.errors()[0]
        where = f"`{problem['loc'][0]}` cannot be {problem['input']!r}: " if problem["loc"] else ""
        raise InputError(where + problem["msg"].removeprefix("Value error, ")) from None


def read_observations(
    paths: str | Path | Iterable[str | Path],
    *,
    stations: str | Path | pd.DataFrame | None = None,
    **options: Any,
) -> pd.DataFrame:
    """One row for each value observed, from one file or several. `options` are `ObservationOptions`.

    The columns are `time` (UTC), `latitude`, `longitude`, `site`, `sensor`, `kind` and `value`, then any that
    the kinds add. `attrs["units"]` and `attrs["periods"]` give each kind's unit and the spans of time that
    the files cover; `attrs["rejected"]` counts what was left out, by reason. `stations` places sites that
    the files do not.
    """
    settings = _checked(options)
    places = None if stations is None else read_stations(stations).drop_duplicates("site").set_index("site")

    def read(path: str | Path) -> tuple[list[pa.Table], dict[str, list[Span]], dict[str, str], Counter[str]]:
        reports = _read_file(Source(Path(path), settings, places))
        return reports.parts, reports.periods, reports.units, reports.source.rejected

    paths = [Path(each) for each in ([paths] if isinstance(paths, str | Path) else paths)]
    # Small files are mostly Python's work, which threads only slow.
    small = all(path.is_file() and path.stat().st_size < HEAD_BYTES for path in paths)
    files = [*map(read, paths)] if small else map_threads(read, paths)
    parts, rejected = [_SCHEMA.empty_table()], Counter[str]()
    periods: dict[str, list[Span]] = {}
    units: dict[str, str] = {}
    for its_parts, its_periods, its_units, its_rejected in files:
        parts += its_parts
        rejected += its_rejected
        units |= its_units
        for kind, spans in its_periods.items():
            periods.setdefault(kind, []).extend(spans)
    frame = pa.concat_tables(parts, promote_options="default").to_pandas(
        types_mapper={pa.bool_(): pd.BooleanDtype()}.get
    )
    if "geometry" in frame:
        import shapely

        frame["geometry"] = shapely.from_wkb(np.asarray(frame["geometry"], object))
    frame.attrs = {
        "units": {kind: KINDS[kind].unit for kind in periods if kind in KINDS and periods[kind]} | units,
        "periods": {kind: merged(spans) for kind, spans in periods.items() if spans},
        "rejected": dict(rejected),
    }
    return frame
