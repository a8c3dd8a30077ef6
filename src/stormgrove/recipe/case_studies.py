"""Single held-out cases, shown in detail."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from .base import Names, Settings, Several
from .explanation import Tag
from .learning import Moment
from .sampling_inputs import Wait, Window
from .study import ForTargets, Name
from .verification import Edges

Few = Annotated[int, Field(ge=0, le=20)]


class Colouring(Settings):
    """How a map is coloured."""

    levels: Edges | None = None
    """The edges of the colour steps; probabilities run from 0 to 1. Values below the first are blank."""
    colors: str | tuple[str, ...] | None = None
    """A matplotlib colour map, a colour for each step, or one of the Storm Prediction Center's palettes,
    which bring their levels: `"spc"` (hail, wind or any hazard) and `"spc-tornado"`."""

    @model_validator(mode="after")
    def _one_colour_a_step(self) -> Self:
        if isinstance(self.colors, tuple) and len(self.colors) != len(self.levels or ()) - 1:
            raise ValueError("a list of `colors` needs `levels`, and one colour fewer than there are levels")
        return self


class ColumnMap(Colouring):
    """A map of one column. A bare name stands for `{column = name}`."""

    bare = "column"
    column: Name
    """A feature, a label or another column of the rows."""


class Contour(Settings):
    """A line on every map, along which a column has one value."""

    column: Name
    """A feature or another column of the rows."""
    level: float = 0.0
    """The value, in the column's unit."""
    within: float | None = Field(None, gt=0)
    """Ignore values further than this from the level, so that a jump across it is not drawn."""
    name: Name | None = None
    """Its name in the key, such as "Cold front"."""


class CaseStudy(ForTargets):
    """Series, maps and reasons for some held-out times, from the models that did not see them."""

    name: Name = "Case study"
    """Its heading in the report."""
    times: Several[Moment] = Field((), max_length=20)
    """The rows' times, in UTC, that make up one case. A bare date will do if the day has one time."""
    most_eventful: Few = 0
    """In place of `times`: this many cases of one time each, at least two days apart."""
    rank_by: Literal["events", "onsets", "errors"] = "events"
    """What makes a time eventful: the most events (for an amount, the highest mean), the most sites
    that had no event at their time before, or the largest sum of squared errors."""
    sites: Few | Names = 0
    """Sites to draw series for, or how many of those where the forecast changes most."""
    span: Window = (timedelta(hours=-12), timedelta(hours=12))
    """How far the series reach before the first time and after the last."""
    series: tuple[Names, ...] = ()
    """Columns to draw under the observations, a panel for each entry: `[["air", "skin"], "sunlight"]`."""
    precipitation: str | None = None
    """The `[observations]` whose nearest station marks the type of precipitation on the series."""
    forecast: Colouring = Field(default_factory=Colouring)
    """The colours of the forecast's map."""
    maps: tuple[ColumnMap, ...] = ()
    """Other columns to map."""
    overlay: Literal["auto", "labels", "none"] = "auto"
    """What is marked on the maps. `auto` takes storm reports where the target is made from them, and
    otherwise the labels: each sensor's outcome, or the grid boxes with an event."""
    contours: tuple[Contour, ...] = ()
    """Lines to draw, as in `[{ column = "front_distance", within = 100, name = "Front" }]`."""
    area: tuple[float, float, float, float] | None = None
    """The western, southern, eastern and northern limits of the maps and of the case's scores."""
    grid: bool = True
    """For a model trained at sites from model output: forecast on the model's grid from the case's files.
    If false, the maps have a dot for each site."""
    history: Annotated[Wait, Field(le=timedelta(days=31))] = timedelta(hours=48)
    """How far back that forecast reads files to count hours in a row."""
    top: Few = 10
    """How many of the fields that contributed most to list."""
    contribution_maps: Tag | None = None
    """Map the contributions, summed by this tag, such as "group". The six largest are drawn."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.times) == bool(self.most_eventful):
            raise ValueError("give a case study exactly one of `times` and `most_eventful`")
        if self.area and not (-90 <= self.area[1] < self.area[3] <= 90 and self.area[0] != self.area[2]):
            raise ValueError("`area` is [west, south, east, north], in degrees")
        if not self.sites and (self.series or self.precipitation):
            raise ValueError("series are drawn at `sites`; name some, or say how many")
        return self

    def columns(self) -> list[str]:
        """The columns of the rows that it draws."""
        mapped = [each.column for each in self.maps] + [each.column for each in self.contours]
        return list(dict.fromkeys([*(name for panel in self.series for name in panel), *mapped]))
