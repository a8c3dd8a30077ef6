"""How far observations of the same thing differ, which bounds what any gridded forecast can reach."""

from pydantic import Field

from .base import Settings
from .thresholds import Thresholds, ThresholdSetting


class Variability(Settings):
    """Differences between nearby sites, and between the sensors of a site, over all rows."""

    column: str
    """A label or column measured at sites. Its sensors are compared if the label has `disagree`."""
    within_km: float = Field(5, gt=0, le=100)
    """Sites this close are compared."""
    large: float = Field(gt=0)
    """A difference above this, in the column's unit, counts as large."""
    event: ThresholdSetting
    """Two values disagree if only one of them meets this."""
    near: Thresholds = ()
    """Compare again where both values meet these."""
