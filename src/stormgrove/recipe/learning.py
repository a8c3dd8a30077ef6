"""How rows are split, and what is fitted to them."""

from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from ..errors import suggestion
from .base import ONE_WILL_DO, Duration, Settings
from .learner_options import OPTIONS, PRESETS, Share
from .thresholds import Conditions, ThresholdSetting

Value = bool | int | float | str


def _as_datetime(given: Any) -> Any:
    if str(given).strip(" +-").replace(".", "").isdigit():  # it would be read as seconds since 1970
        raise ValueError("write a date as 2024-01-31, or a time as 2024-01-31T12:00:00")
    return datetime(given.year, given.month, given.day) if type(given) is date else given


def _as_utc(moment: datetime) -> datetime:
    if not 1700 < moment.year < 2250:
        raise ValueError("give a time between the years 1700 and 2250")
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


Moment = Annotated[datetime, BeforeValidator(_as_datetime), AfterValidator(_as_utc)]

_NEEDS = {"date": "test_from", "years": "test_years", "alternating": "calibrate_from"}
_READ_BY = {
    "test_from": ("date",),
    "test_years": ("years",),
    "by": ("groups", "leave-one-out", "sites-and-times", "auto"),
    "buffer_km": ("regions", "auto"),
    **dict.fromkeys(("test_until", "calibrate_from"), ("date", "alternating")),
    **dict.fromkeys(("past_only", "calibration_length", "test_length"), ("alternating",)),
}


class Split(Settings):
    """Which rows are held out."""

    method: Literal[
        "auto",
        "blocks",
        "groups",
        "leave-one-out",
        "date",
        "years",
        "alternating",
        "sites",
        "sites-and-times",
        "regions",
        "rows",
    ] = "auto"
    """`auto` takes the first that the rows allow of groups, blocks of time, regions and sites, and splits
    by row only a table with none of these."""
    folds: int = Field(5, ge=2, le=1000)
    """How many folds, where the method leaves that open."""
    gap: Duration = timedelta(hours=72)
    """No training row lies nearer in time than this to a held-out row."""
    by: Literal["group", "case", "day", "month", "year"] = "group"
    """What `groups` and `leave-one-out` keep whole. Any but `group` makes `auto` split by it."""
    test_from: Moment | None = None
    """For `date`: the first time tested. Earlier rows train."""
    test_until: Moment | None = None
    """For `date` and `alternating`: the end of the test period, itself left out."""
    calibrate_from: Moment | None = None
    """For `date` and `alternating`: training ends, and calibration begins, at this time."""
    test_years: list[int] | Literal["even", "odd"] | None = None
    """For `years`: the years tested. All others train."""
    calibration_length: Duration = timedelta(days=14)
    """For `alternating`: the length of each calibration block."""
    test_length: Duration = timedelta(days=7)
    """For `alternating`: the length of each test block."""
    past_only: bool = False
    """For `alternating`: calibrate each test block on the blocks before it alone."""
    buffer_km: float = Field(50.0, ge=0)
    """For `regions`: no training row lies nearer than this to a held-out row."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        needed = _NEEDS.get(self.method)
        if needed and not getattr(self, needed):
            raise ValueError(f"the split method {self.method!r} needs `{needed}`.")
        for name, methods in _READ_BY.items():
            if getattr(self, name) != Split.model_fields[name].default and self.method not in methods:
                raise ValueError(f"`{name}` has no effect on {self.method!r}. Set method = {methods[0]!r}.")
        if self.gap < timedelta(0) or min(self.calibration_length, self.test_length) < timedelta(hours=1):
            raise ValueError("`gap` cannot be negative, and blocks must be at least an hour long.")
        moments = [each for each in (self.calibrate_from, self.test_from, self.test_until) if each]
        if moments != sorted(set(moments)):
            raise ValueError("`calibrate_from`, `test_from` and `test_until` must follow one another.")
        return self

    def at_least(self, window: timedelta) -> "Split":
        """The same split with a gap no shorter than a label's window."""
        return self.model_copy(update={"gap": max(self.gap, window)})


class Range(Settings):
    """The values of one setting to search. Whole bounds give whole values."""

    low: int | float
    """The least value."""
    high: int | float
    """The greatest value."""
    log: bool = False
    """Whether to search evenly in the logarithm."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("`low` cannot pass `high`, and must be above 0 on a log scale.")
        return self

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    @property
    def examples(self) -> list[float]:
        """The ends and, unless both are whole, a fraction next to the upper one."""
        return [self.low, self.high] + [self.high - (self.high - self.low) / 1001.1] * (not self.is_whole)


class Tuning(Settings):
    """A search for the learner's settings, inside the training rows."""

    method: Literal["tpe", "random"] = "tpe"
    """Tree-structured Parzen estimation, a Bayesian search, or random draws."""
    trials: int = Field(50, ge=1, le=10_000)
    """How many settings to try."""
    score: str | None = None
    """What to judge by. By default `brier` for events and `rmse` for amounts."""
    space: dict[str, Range | Annotated[list[Value], Field(min_length=1)]] = Field(default_factory=dict)
    """Each setting's range, as {low = 2, high = 8}, or list of choices. By default the preset's."""
    split: Split | None = None
    """The inner folds. By default three, made as by `auto`."""
    groups: int | None = Field(None, ge=1)
    """Tune once for each of this many groups of outer folds, on rows that none of them tests, and not once
    for every fold."""
    average: bool = False
    """Give every fold the mean of the groups' winners, as Jahan et al. do. Those settings have seen the test
    rows."""


class Selection(Settings):
    """Recursive feature elimination with cross-validation, inside the training rows."""

    step: int = Field(2, ge=1)
    """Features removed in each round."""
    fewest: int = Field(6, ge=1)
    """The count at which to stop."""
    score: str | None = None
    """What picks the count. By default `auc` for events and `rmse` for amounts."""
    split: Split | None = None
    """The inner folds. By default three, made as by `auto`."""
    keep_negatives: Share = 1.0
    """For speed, fit on this share of the non-events, weighted to stand for all."""


class Screening(Settings):
    """Cheap removal of features, inside the training rows and before any selection."""

    correlation: Share | None = None
    """Drop a feature whose absolute correlation with an earlier one reaches this."""
    importance: float | None = Field(None, ge=0, lt=1)
    """Drop a feature whose share of the held-out permutation importance is no more than this."""


class Learner(Settings):
    """What is fitted."""

    name: Literal["best", "forest", "xgboost", "logistic", "glm-identity", "glm-log"] = "best"
    """`best` blends boosted trees, with features from time and place, and needs no tuning."""
    preset: Literal["road", "severe", "gust", "cells"] | None = None
    """Start from a paper's settings for this learner."""
    settings: dict[str, Value] = Field(default_factory=dict)
    """The learner's own settings, over the preset's."""
    features: Annotated[list[str], ONE_WILL_DO] | None = None
    """Use only these features: names, patterns such as "uh_*", or tags such as "group:storm"."""
    without: Annotated[list[str], ONE_WILL_DO] = Field(default_factory=list)
    """Leave out these features, given in the same way."""
    calibration: Literal["auto", "none", "isotonic", "logistic"] = "auto"
    """For events. `auto` follows the preset, or else calibrates forests, and any learner that has
    calibration rows or `train_where`."""
    class_weight: Literal["none", "balanced"] | Annotated[float, Field(gt=0)] | None = None
    """The weight of an event against a non-event. It is undone before a probability is issued."""
    keep_negatives: Share = 1.0
    """Train on this share of the non-events. It is undone too."""
    event_share: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Or drop non-events until events are this share of the training rows."""
    train_where: Conditions = Field(default_factory=dict)
    """Fit only on rows that meet these conditions. Calibration and testing use all rows."""
    offset: str | None = None
    """For amounts: learn the error of this column, and add the column back."""
    quantiles: bool = True
    """For amounts: fit a distribution, which costs some small inner fits."""
    exceedance: Annotated[list[ThresholdSetting], ONE_WILL_DO] = Field(default_factory=list)
    """For amounts: thresholds whose probabilities are issued, such as ">= 25 m/s"."""
    screening: Screening | None = None
    """Remove redundant or idle features."""
    selection: Selection | None = None
    """Eliminate features recursively."""
    tuning: Tuning | None = None
    """Search for settings."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.preset and (self.preset, self.name) not in PRESETS:
            names = ", ".join(name for preset, name in PRESETS if preset == self.preset)
            raise ValueError(f"the preset {self.preset!r} is not for {self.name!r}. Set name to: {names}.")
        if self.event_share and self.keep_negatives < 1:
            raise ValueError("give `keep_negatives` or `event_share`, not both.")
        if self.name == "best":
            given = [
                name for name in ("tuning", "selection", "event_share", "train_where") if getattr(self, name)
            ]
            given += ["class_weight"] * (self.class_weight not in (None, "none"))
            given += ["keep_negatives"] * (self.keep_negatives < 1)
            if given:
                raise ValueError(f"`best` takes no `{given[0]}`. Name another learner, such as 'xgboost'.")
        self._options(self.settings)
        for name, values in (self.tuning.space if self.tuning else {}).items():
            if name not in (known := [*OPTIONS[self.name].model_fields, "class_weight"]):
                raise ValueError(f"{self.name} has no setting {name!r} to tune. {suggestion(name, known)}")
            for value in values if isinstance(values, list) else values.examples:
                self.model_copy(update={"tuning": None}).with_settings({name: value})
        return self

    def _options(self, settings: dict[str, Value]) -> Any:
        try:
            return OPTIONS[self.name].model_validate(self.from_preset("settings", {}) | settings)
        except ValidationError as error:
            first = error.errors()[0]
            where = f"{first['loc'][0]} = {first['input']!r}: " if first["loc"] else ""
            message = first["msg"].removeprefix("Value error, ")
            raise ValueError(f"in the settings of {self.name}, {where}{message}") from None

    @property
    def options(self) -> Any:
        """The learner's settings in full: the defaults, then the preset's, then the recipe's."""
        return self._options(self.settings)

    def from_preset(self, key: str, default: Any) -> Any:
        return PRESETS.get((self.preset or "", self.name), {}).get(key, default)

    def with_settings(self, changes: dict[str, Any]) -> "Learner":
        """A checked copy. Each key is an attribute, or else one of the learner's own settings."""
        own = {key: value for key, value in changes.items() if key in Learner.model_fields}
        settings = self.settings | {key: value for key, value in changes.items() if key not in own}
        return Learner.model_validate(dict(self) | {"settings": settings} | own)
