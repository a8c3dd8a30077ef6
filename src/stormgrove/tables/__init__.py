"""Users' tables in and out, and the samples that a model learns from."""

from .auditing import audit, missing_codes
from .classes import in_classes, named_classes
from .description import describe_table
from .encoding import feature_matrix
from .findings import Finding
from .names import find_column, find_columns
from .novelty import UnusualInputWarning, check_new_rows
from .numbers import as_event, as_numbers
from .reading import read_table
from .roles import find_position_columns, find_time_column, key_columns, table_keys, to_samples
from .sample_table import KEYS, Feature, Samples
from .storage import is_sample_table, load_samples, save_samples
from .times import date_columns, parse_times
from .writing import table_writer, write_table

__all__ = [
    "KEYS",
    "Feature",
    "Finding",
    "Samples",
    "UnusualInputWarning",
    "as_event",
    "as_numbers",
    "audit",
    "check_new_rows",
    "date_columns",
    "describe_table",
    "feature_matrix",
    "find_column",
    "find_columns",
    "find_position_columns",
    "find_time_column",
    "in_classes",
    "is_sample_table",
    "key_columns",
    "load_samples",
    "missing_codes",
    "named_classes",
    "parse_times",
    "read_table",
    "save_samples",
    "table_keys",
    "table_writer",
    "to_samples",
    "write_table",
]
