"""What an observation file may be unable to say about itself."""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import Field

from .base import Settings

Role = Literal[
    "time", "clock", "site", "sensor", "latitude", "longitude", "point", "north", "south", "east", "west"
]


class ObservationOptions(Settings):
    zone: str | None = None
    """The zone of times that state none, such as "UTC", "America/Chicago" or "UTC-6"."""
    day: date | None = None
    """The convective day of an SPC daily file whose name and text do not give it."""
    kind: str | None = None
    """What every row reports, where the file does not show it: "hail", "wind_report", "tornado", "cell"…"""
    values: dict[str, str | list[str]] = Field(default_factory=dict)
    """For any other table: each kind and its column, or its columns if a site has several sensors."""
    units: str | dict[str, str] = Field(default_factory=dict)
    """The unit of those columns: one for all, or one for each kind or column."""
    columns: dict[Role, str] = Field(default_factory=dict)
    """Its other columns, where their names are unusual. `clock` is a time of day beside a date, and
    `point` is text such as POINT (-122.3 47.6)."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February, if no date in the file shows it."""
    position: (
        tuple[Annotated[float, Field(ge=-90, le=90)], Annotated[float, Field(ge=-180, le=360)]] | None
    ) = None
    """The latitude and longitude of rows that have none."""
    period: tuple[datetime, datetime] | None = None
    """The start and end, in UTC, of the time that the file covers, in place of what its rows suggest."""
    peaks: bool = False
    """Whether to add peak winds from the remarks and extra groups of ISD and GHCNh reports to their gusts."""
