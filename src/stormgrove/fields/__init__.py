"""Model output as canonical fields: one name, unit and orientation, whichever model and format it came in."""

from .catalogue import Catalogue, Field, load_catalogue
from .columns import Columns
from .derived import ingredients
from .files import is_model_output, model_files, scan
from .grib.writer import GribField, write_grib
from .index import FieldIndex
from .opening import inspect_fields, open_fields
from .record import MissingFieldError, Record, aggregate, read_records
from .windows import FieldWarning

__all__ = [
    "Catalogue",
    "Columns",
    "Field",
    "FieldIndex",
    "FieldWarning",
    "GribField",
    "MissingFieldError",
    "Record",
    "aggregate",
    "ingredients",
    "inspect_fields",
    "is_model_output",
    "load_catalogue",
    "model_files",
    "open_fields",
    "read_records",
    "scan",
    "write_grib",
]
