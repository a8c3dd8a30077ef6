"""A forecast as NetCDF, GRIB2, GeoJSON, tables at places, maps and a viewer."""

from .choices import Choices
from .formats import product_kind, write_product
from .marks import marks
from .netcdf import open_forecast
from .places import read_districts, read_sites
from .reasons import ReasonCollector
from .summaries import place_table, site_series_table

__all__ = [
    "Choices",
    "ReasonCollector",
    "marks",
    "open_forecast",
    "place_table",
    "product_kind",
    "read_districts",
    "read_sites",
    "site_series_table",
    "write_product",
]
