"""How observations become columns of the sample table."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from .base import Settings
from .sampling_features import SizeSetting
from .sampling_inputs import Window
from .thresholds import Thresholds, ThresholdSetting


class _Label(Settings):
    observations: str | None = None
    """Which of the recipe's observations to read, if it has several."""
    kind: str | None = None
    """The kind of observation; by default the label's name."""


class SiteLabel(_Label):
    """A value measured at sites."""

    type: Literal["site"] = "site"
    unit: str | None = None
    """The unit to convert to; by default the kind's own."""
    match: Window = (timedelta(minutes=-15), timedelta(minutes=15))
    """The readings that belong to a row, from its time, with both ends."""
    pick: Literal["nearest", "latest", "max", "min", "mean"] = "nearest"
    """Which of a sensor's readings in that window counts."""
    sensors: Literal["min", "max", "mean"] = "mean"
    """How a site's sensors are joined. `"min"` is the coldest."""
    keep: Thresholds = ()
    """Readings count only if they meet these."""
    most_hourly_change: SizeSetting | None = None
    """A sensor's value is dropped if it is further than this from that of the hour before."""
    most_daily_range: SizeSetting | None = None
    """A sensor's UTC day is dropped if its values span more than this."""
    least_daily_range: SizeSetting | None = None
    """A sensor's UTC day is dropped if its values span less than this: it is stuck."""
    disagree: ThresholdSetting | None = None
    """Adds `NAME_disagree`, 1 where a site's sensors fall on both sides of this, and their `NAME_spread`."""
    occurrence: bool = False
    """For gusts: gives 1 where one is reported, and 0 where the site reported its wind without one."""


class ReportLabel(_Label):
    """1 if a grid box holds a report in the cases' window, 0 if not, and missing if no file covers it."""

    type: Literal["reports"]
    threshold: ThresholdSetting | None = None
    """The size from which a report counts."""
    unknown_size: bool = True
    """Whether a report without a size counts."""
    tracks: bool = True
    """Whether a track marks every box along it, or only its start."""
    practically_perfect: SizeSetting | None = None
    """Adds the column `NAME_perfect`: the label under a Gaussian smoother of this standard deviation."""


class CellLabel(_Label):
    """1 at places inside the box of a cell that is first detected in the cases' window."""

    type: Literal["cells"]
    kind: str | None = "cell"
    """The kind of observation."""
    widen: float = Field(0.125, ge=0, le=5)
    """Degrees added to each side of a box."""


class OutlookLabel(_Label):
    """An outlook's probability, such as the kind `outlook_hail`, as a baseline. Missing without a file."""

    type: Literal["outlook"]


def _site_by_default(given: Any) -> Any:
    return {"type": "site", **given} if isinstance(given, dict) else given


Label = Annotated[
    SiteLabel | ReportLabel | CellLabel | OutlookLabel,
    Field(discriminator="type"),
    BeforeValidator(_site_by_default),
]
