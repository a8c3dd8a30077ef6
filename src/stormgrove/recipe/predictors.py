"""What the report shows of the predictors themselves."""

from pydantic import Field

from .base import Names, Settings
from .verification import Grouping


class Mean(Grouping):
    """A column's mean, and the range of its middle 80 %, in each group of rows."""

    column: str
    """A feature or another column of numbers."""


class Predictors(Settings):
    """Figures of the columns, over all rows."""

    correlations: Names = Field((), max_length=30)
    """Columns whose Pearson correlations with one another are drawn."""
    means: tuple[Mean, ...] = ()
    """Curves such as `{ column = "cos_time", by = "hour" }`."""
