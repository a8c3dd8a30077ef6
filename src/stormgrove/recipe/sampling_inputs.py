"""Where a recipe's rows come from: its files, its times and its places."""

from datetime import date, timedelta
from string import Formatter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ..errors import suggestion
from .base import Duration, Names, Settings, Several
from .observations import ObservationOptions
from .thresholds import Thresholds

HOUR = timedelta(hours=1)
_YEAR = timedelta(days=366)
PLACEHOLDERS = ("run", "lead", "valid", "member", "case")


def _template(text: str) -> str:
    for _, name, form, conversion in Formatter().parse(text):
        if name is not None and (name not in PLACEHOLDERS or conversion or "{" in (form or "")):
            raise ValueError(f"{{{name}}} in {text!r} is not a placeholder. {suggestion(name, PLACEHOLDERS)}")
        if name in ("lead", "member", "case") and form and not (name == "lead" and form[:2] in ("02", "03")):
            raise ValueError(
                f"{{{name}:{form}}} in {text!r} has an unknown form. Write {{lead:02}} or {{{name}}}."
            )
    return text


def _ordered(span: tuple[timedelta, timedelta]) -> tuple[timedelta, timedelta]:
    if span[0] > span[1] or span[1] - span[0] > timedelta(days=31):
        raise ValueError("a window runs from its earlier to its later end, and spans at most 31 days")
    return span


Templates = Several[Annotated[str, AfterValidator(_template)]]
Offset = Annotated[Duration, Field(ge=-_YEAR, le=_YEAR)]
Window = Annotated[tuple[Offset, Offset], AfterValidator(_ordered)]
Wait = Annotated[Duration, Field(ge=timedelta(0), le=_YEAR)]
Step = Annotated[Duration, Field(ge=timedelta(minutes=1), le=_YEAR)]
Day = Annotated[date, Field(ge=date(1800, 1, 1), le=date(2200, 1, 1))]
Months = tuple[Annotated[int, Field(ge=1, le=12)], ...]


class Member(Settings):
    """One member of an ensemble. A bare name will do."""

    bare = "name"
    name: str
    """Its name in columns and reports."""
    id: str | None = None
    """What `{member}` stands for in the path; by default the name."""
    number: int | None = None
    """Its number in the files' headers, when one file holds several members."""
    lag: Wait = timedelta(0)
    """How much older its run is than the source's."""
    last_lead: Wait | None = None
    """Where its run ends. Windows are cut short there."""
    lacks: Names = ()
    """Fields or formulas that it does not have. It is left out of the features that need them."""
    in_statistics: bool = True
    """Whether it enters means and other statistics over members."""


class Source(Settings):
    """The files of one weather model or reanalysis."""

    path: Templates
    """One or more paths below the data folder. They may hold `*` and the placeholders `{run:%Y%m%d%H}`,
    `{lead:02}` (hours), `{valid:%Y%m}`, `{member}` and `{case}`."""
    lead: Wait | None = None
    """A row takes the newest run that is at least this much older than the row's time. Leave it out for
    a reanalysis, or for one simulation of each storm."""
    runs_every: Step = HOUR
    """The time between runs, counted from 00 UTC."""
    step: Step = HOUR
    """The time between a run's outputs."""
    delay: Wait = timedelta(0)
    """How long after its nominal time a run is published."""
    members: tuple[Member, ...] = ()
    """The members, if there are several. Those of all sources make one ensemble."""
    lacks: Names = ()
    """Fields or formulas that none of its members has."""
    archive: str | None = None
    """The public archive from which `fetch` gets the files."""
    address: str | None = None
    """Another base address for that archive."""
    request: dict[str, Any] = Field(default_factory=dict)
    """What to ask that archive for, such as an area."""


class ObservationFiles(Settings):
    """Files of observations, reports, cells or outlooks."""

    path: Templates
    """One or more paths below the data folder. They may hold `*`, `{valid:%y%m%d}` and `{case}`."""
    options: ObservationOptions = Field(default_factory=ObservationOptions)
    """What the files do not say about themselves, such as their unit and time zone."""
    stations: str | None = None
    """A station list below the data folder, for files without positions."""
    delay: Wait = timedelta(0)
    """How long after its time a reading is available."""
    archive: str | None = None
    """The public archive from which `fetch` gets the files."""
    address: str | None = None
    """Another base address for that archive."""
    request: dict[str, Any] = Field(default_factory=dict)
    """What to ask that archive for, such as networks or stations."""


class Cases(Settings):
    """The times of the rows. They are built a case at a time: a UTC day or a storm."""

    start: Day | None = None
    """The first day."""
    end: Day | None = None
    """The last day; by default the first."""
    months: Months = ()
    """The season: only days in these months."""
    days: tuple[Day, ...] = ()
    """Single days, in place of `start` and `end`."""
    storms: str | None = None
    """In place of days, a table with the columns `storm`, `start` and `end`."""
    spin_up: Wait = timedelta(0)
    """How much of each storm's beginning gives no rows."""
    hours: tuple[Annotated[int, Field(ge=0, le=23)], ...] = ()
    """The UTC hours that give rows; by default all."""
    window: Window | None = None
    """The period that a row stands for, from its time: `["0 h", "24 h"]` is the day that follows."""
    issued: Offset | None = None
    """How long before a row's time its forecast is issued. No input may be published later."""
    diagnosis: bool = False
    """Declares that the inputs, such as a reanalysis, would not be there in time for a forecast."""
    most_lost: float = Field(0.2, ge=0, le=1)
    """The run fails if missing or corrupt files cost more than this share of the times."""
    least_members: float = Field(0.5, gt=0, le=1)
    """A time is lost if less than this share of a feature's members is there."""

    @model_validator(mode="after")
    def _one_calendar(self) -> Self:
        if sum(map(bool, (self.start, self.days, self.storms))) > 1:
            raise ValueError("give only one of start, days and storms")
        if self.end and (not self.start or self.end < self.start):
            raise ValueError(f"end is {self.end}, so give a start on or before that day")
        if self.diagnosis and self.issued is not None:
            raise ValueError("a diagnosis has no issue time; remove `issued` or `diagnosis`")
        return self


class Places(Settings):
    """Where the rows lie: at the observing sites, unless a grid is named."""

    grid: str | None = None
    """`"native"` for the model's own grid, or a named grid such as `"ncep211"`."""
    sample: Literal["nearest", "bilinear"] = "nearest"
    """How sites take values from the grid: `"nearest"` or `"bilinear"`."""
    margin: int = Field(0, ge=0)
    """Places within this many cells of the grid's edge are left out."""
    exclude: Names = ()
    """Sites to leave out."""


class Domain(Settings):
    """Where the model is valid. There are no rows outside it, and the forecast is missing there."""

    region: str | None = None
    """A country or other named region."""
    buffer_km: float = Field(0, ge=0, le=2000)
    """How far beyond its border the region reaches."""
    latitude: tuple[float, float] | None = None
    """The southern and northern limits."""
    longitude: tuple[float, float] | None = None
    """The western and eastern limits."""
    where: dict[str, Thresholds] = Field(default_factory=dict)
    """Limits on features, as in `{ front_distance = [">= -500 km", "<= 500 km"] }`."""
