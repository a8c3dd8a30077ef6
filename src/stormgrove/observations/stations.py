"""Station lists: ISD's, GHCNh's, or any table of sites and positions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ..errors import InputError
from ..recipe.observations import ObservationOptions
from ..tables.names import LATITUDE_NAMES, LONGITUDE_NAMES, usual_column
from ..tables.roles import wrapped_longitude
from ..tables.writing import to_arrow
from .reports import placed
from .source import Columns, Source

_SITE_NAMES = ("site", "ghcn_id", "stid", "station", "station_id", "site_id", "id", "icao")


def read_stations(stations: str | Path | pd.DataFrame) -> pd.DataFrame:
    """`site`, `latitude`, `longitude`, `elevation` (m) and `name`, with NaN for what is not known."""
    if isinstance(stations, pd.DataFrame):
        columns, where = Columns(to_arrow(stations)), "The station list"
    else:
        columns, where = Source(Path(stations), ObservationOptions()).columns(), str(stations)
    north, east = (usual_column(names, columns.written) for names in (LATITUDE_NAMES, LONGITUDE_NAMES))
    if not (north and east and columns.first("usaf", *_SITE_NAMES)):
        raise InputError(f"{where} needs the columns site, latitude and longitude.")
    site = columns.text(*_SITE_NAMES)
    if "usaf" in columns:
        parts = (pc.utf8_lpad(columns.text(name), width, "0") for name, width in (("usaf", 6), ("wban", 5)))
        site = pc.binary_join_element_wise(*parts, "")
    latitude, longitude = columns.numbers(north), columns.numbers(east)
    known, height = (
        placed(latitude, longitude),
        columns.numbers(usual_column(("elevation", "elev"), columns.written)),
    )
    return pd.DataFrame(
        {
            "site": site.to_pandas(),
            "latitude": np.where(known, latitude, np.nan),
            "longitude": np.where(known, wrapped_longitude(longitude), np.nan),
            "elevation": np.where(height > -999, height, np.nan),
            "name": columns.text("name", "station_name").to_pandas(),
        }
    )
