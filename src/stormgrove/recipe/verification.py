"""How held-out forecasts are scored, and which breakdowns the report shows."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from .base import Duration, Settings
from .thresholds import Conditions

PERIODS = ("year", "season", "month", "week", "day", "month_of_year", "hour")
SHORTEST_BLOCK = timedelta(days=3)


def _rising(values: list[float]) -> list[float]:
    if len(values) < 2 or values != sorted(set(values)):
        raise ValueError(f"{values} must be two or more numbers in rising order")
    return values


Probability = Annotated[float, Field(ge=0, le=1)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Edges = Annotated[list[float], AfterValidator(_rising)]


class Grouping(Settings):
    """A way to divide rows. A bare name stands for `{by = name}`."""

    bare = "by"
    by: str
    """A column, or a period: year, season, month, week, day, month_of_year or hour (UTC)."""
    edges: Edges | None = None
    """Bins of a numeric column, closed on the left; the last is closed on both sides."""
    width: float | None = Field(default=None, gt=0)
    """Equal bins of this width, in place of `edges`."""

    @model_validator(mode="after")
    def _one_kind_of_bin(self) -> Self:
        if self.edges and self.width:
            raise ValueError("give only one of `edges` and `width`")
        return self


class Frequency(Grouping):
    """Modelled against observed frequency (for amounts, the mean) in each group."""

    against: Grouping | None = None
    """A second grouping, which turns the curves into heat maps."""
    where: Conditions = Field(default_factory=dict)
    """Use only the rows that meet these conditions."""
    compare: list[str] = Field(default_factory=list)
    """Baselines and variants to draw beside the model."""


class Resampling(Settings):
    """How intervals are made."""

    resample: Literal["auto", "group", "time", "region", "row"] = "auto"
    """What is drawn with replacement. "auto" takes storms (`group`), else blocks of time, else regions,
    and rows only where the table has none of these. "row" gives intervals that are too narrow for weather."""
    block: Duration = Field(default=SHORTEST_BLOCK, ge=SHORTEST_BLOCK)
    """The length of a block of time; at least three days."""
    region_km: float = Field(default=500.0, ge=1)
    """The side of a region, where all rows share one time."""
    resamples: int = Field(default=2000, ge=100, le=100_000)
    """How many times to resample."""
    confidence: Fraction = 0.95
    """The share of resamples inside an interval."""


class Verification(Resampling):
    """Scores and figures of the held-out forecasts."""

    compare_resampling: list[Literal["group", "time", "region", "row"]] = Field(default_factory=list)
    """Other things to resample, whose intervals are shown beside the usual ones. No verdict rests on them."""
    warn_at: Fraction = 0.5
    """The probability from which a forecast counts as "yes" in POD, FAR, frequency bias and CSI."""
    cost_loss: Fraction | None = None
    """The cost of protecting over the loss it prevents, for the value score. By default the base rate."""
    probability_levels: Annotated[list[Probability], AfterValidator(_rising)] | None = None
    """Bin edges of the attributes diagram and marked points of the performance diagram, from 0 to 1."""
    scores_by: list[Grouping] | None = None
    """Score each group of these separately. By default a period that suits the length of the record."""
    curves_by: Grouping | None = None
    """Draw a curve for each of these groups (such as "fold" or "week") with their mean, and average
    their scores."""
    subsets: dict[str, Conditions] = Field(default_factory=dict)
    """Named parts of the rows to verify again, as in `near_freezing = {road = [">= -5", "<= 5"]}`."""
    overlays: list[str] = Field(default_factory=list)
    """Columns whose mean and 10th and 90th percentiles are drawn over the histogram of forecasts."""
    frequencies: list[Frequency] = Field(default_factory=list)
    """Figures of modelled against observed frequency."""
    comparisons: dict[str, list[str]] = Field(default_factory=dict)
    """Named sets of baselines and variants to draw in the same diagrams as the model."""
    map_scores: list[str] | None = None
    """Scores to map by site, with their change against a baseline. By default the Brier score or RMSE."""
    map_baseline: str | None = None
    """That baseline. By default the strongest."""
    site_columns: list[str] = Field(default_factory=list)
    """Columns to map by site, such as elevation."""
    bands: Edges | None = None
    """For amounts: edges of the bands in which errors are given. By default from the observed quantiles."""
    tail_from: float | None = None
    """For amounts: threshold-weighted CRPS counts values above this. By default the observed 95th
    percentile."""

    def columns(self) -> list[str]:
        """The further columns that the predictions must carry."""
        groupings = [*(self.scores_by or []), self.curves_by, *self.frequencies]
        groupings += [each.against for each in self.frequencies]
        names = [each.by for each in groupings if each and each.by not in (*PERIODS, "fold")]
        for conditions in (*self.subsets.values(), *(each.where for each in self.frequencies)):
            names += conditions
        names += [*self.overlays, *self.site_columns]
        return [name for name in dict.fromkeys(names) if name not in ("observed", "forecast")]
