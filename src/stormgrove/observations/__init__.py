"""Observation files into one long table of reports."""

from .description import describe_observations
from .kinds import COLUMNS, KINDS, STORM_REPORTS
from .periods import was_observed
from .reading import observation_format, read_observations
from .source import UnstatedError
from .stations import read_stations

__all__ = [
    "COLUMNS",
    "KINDS",
    "STORM_REPORTS",
    "UnstatedError",
    "describe_observations",
    "observation_format",
    "read_observations",
    "read_stations",
    "was_observed",
]
