"""What a study predicts, and what it is compared with."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from .base import Names, Settings
from .learning import Split
from .thresholds import Conditions, ThresholdSetting
from .verification import Grouping

Name = Annotated[str, Field(min_length=1, max_length=200)]
# Choices made in other folds have seen this one's test rows, and another learner's mean nothing.
_CHOOSES_ANEW = {
    "split",
    "unseen_sites",
    "model",
    "name",
    "preset",
    "features",
    "screening",
    "selection",
    "tuning",
}


class Table(Settings):
    """A table of the user's own, in place of sources and observations."""

    path: str = Field(pattern=r"^[^\x00]+$")
    """Its path below the data folder."""
    time: str | None = None
    """The column of valid times; by default the table's lone date column."""
    site: str | None = None
    """The column that names each row's site."""
    group: str | None = None
    """The column whose values, such as storms, the default split holds out whole. A split by date keeps
    only its `gap`."""
    latitude: str | None = None
    """The column of latitudes, if it has an unusual name."""
    longitude: str | None = None
    """The column of longitudes, if it has an unusual name."""
    ignore: Names = ()
    """Columns that are not features."""
    use: Names = ()
    """Time, site or position columns that are features too."""
    units: dict[str, str] = Field(default_factory=dict)
    """The units of columns, for thresholds and figures."""
    events: dict[str, Names] = Field(default_factory=dict)
    """For a target of words, those that mean yes, as in `events.state = ["ice", "snow"]`."""


class Target(Settings):
    """One thing to predict."""

    column: Name
    """A label, or a column of the table."""
    name: Name | None = None
    """Its name in the report, and its subfolder where there are several; by default the column's."""
    event: ThresholdSetting | None = None
    """What makes an event of the column's amounts. Without it, a yes/no column is an event and any other
    an amount."""
    where: Conditions = Field(default_factory=dict)
    """Only rows that meet these conditions are learnt from and scored."""
    occurrence: str | None = None
    """For an amount that is only sometimes reported, the target that says whether it is. Its model is
    stored inside this one's."""
    learner: dict[str, Any] = Field(default_factory=dict)
    """Changes to `[learner]` for this target."""
    verification: dict[str, Any] = Field(default_factory=dict)
    """Changes to `[verification]` for this target."""
    explanation: dict[str, Any] = Field(default_factory=dict)
    """Changes to `[explanation]` for this target."""

    @property
    def title(self) -> str:
        return self.name or self.column


class ForTargets(Settings):
    targets: Names = ()
    """The targets that it is for; by default all."""

    def is_for(self, target: Target) -> bool:
        return not self.targets or target.title in self.targets


class Baseline(ForTargets):
    """A forecast to beat. Constant, monthly and local climatology are always there."""

    column: Names = ()
    """The column that holds it. Of several, or of a pattern such as "uh_*", each fold takes the one that
    does best on its training rows. With `{member}`, as in "uh*km_{member}", each member's best column is
    taken, and they are averaged."""
    name: Name | None = None
    """Its name in the results; by default the column's."""
    event: ThresholdSetting | None = None
    """Forecasts 1 where the column meets this, and 0 elsewhere."""
    fit: Literal["auto", "none", "linear", "log", "factor"] = "auto"
    """How the column is corrected on the training rows: not at all, by a regression (logistic for events),
    by one on its logarithm, or by a factor. `auto` shows the column as it is and with a regression."""
    climatology: Literal["seasonal"] | list[Grouping] | None = None
    """In place of a column: a climatology smoothed over place and season, or the training mean in each
    combination of these groupings."""
    ceiling: bool = False
    """Marks a hindcast that uses the observations. It is shown, and the verdict leaves it out."""

    @property
    def title(self) -> str:
        return self.name or self.column[0]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.column) == bool(self.climatology):
            raise ValueError("give a baseline exactly one of `column` and `climatology`")
        if self.climatology and (self.event or self.fit != "auto"):
            raise ValueError("a `climatology` takes no `event` and no `fit`")
        if self.event and self.fit not in ("auto", "none"):
            raise ValueError(f"fit = {self.fit!r} reads the column's amounts, so remove `event`")
        if not self.name and len(self.column) != 1:
            raise ValueError("give this baseline a `name`")
        return self


class Experiment(ForTargets):
    """Variants of the main model, scored on the same rows with paired intervals."""

    name: Name
    """Its name in the results."""
    learner: dict[str, Any] = Field(default_factory=dict)
    """Changes to `[learner]`. Another learner's `name` keeps only the choice of features, rows and
    thresholds."""
    keep_choices: bool = False
    """Starts from the features and settings that the main model chose in each fold, and does not screen,
    eliminate or tune again. `learner` then changes those, as `without` does for an ablation."""
    add: Names = ()
    """With `keep_choices`: features to add to those, as names, patterns or tags."""
    split: Split | None = None
    """Another split."""
    unseen_sites: bool = False
    """Tests each fold on some of the sites, and trains it on the others."""
    sweep: dict[str, Annotated[list[Any], Field(min_length=1, max_length=200)]] = Field(default_factory=dict)
    """Settings to vary one at a time, as in `{ max_depth = [5, 15] }`: any key of `[learner]` or its
    `settings`, or one of `[split]` written as `"split.folds"`."""
    training_cases: tuple[Annotated[int, Field(ge=1)], ...] = ()
    """A learning curve: train on this many storms or days of each fold, drawn at random."""
    strata: dict[str, Conditions] = Field(default_factory=dict)
    """Fit a separate model to the rows that meet each set of conditions. A row takes the first it meets."""
    model: str | None = None
    """Score this saved model, unchanged, in place of fitting one."""
    explain: bool = False
    """Explains this variant as the main model is explained."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sweep and self.training_cases:
            raise ValueError("give only one of `sweep` and `training_cases`")
        if self.add and not self.keep_choices:
            raise ValueError("`add` goes with `keep_choices = true`; otherwise list the learner's `features`")
        if self.keep_choices:
            keys = {key.partition(".")[0] for key in (*self.learner, *self.sweep)}
            keys |= {key for key in ("split", "model", "unseen_sites") if getattr(self, key)}
            for key in sorted(keys & _CHOOSES_ANEW):
                raise ValueError(
                    f"`keep_choices` keeps the main model's folds and choices. Remove it, or `{key}`"
                )
        if self.model and (self.learner or self.sweep or self.training_cases or self.strata):
            raise ValueError("a saved `model` is not fitted, so it takes no settings for fitting")
        return self
