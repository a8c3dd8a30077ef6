"""Features as named steps. The steps always run in the order in which they are listed here."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from .base import Names, Settings, Several
from .sampling_inputs import Offset, Wait, Window
from .thresholds import ThresholdSetting
from .units import conversion


@dataclass(frozen=True)
class Size:
    """A distance or a difference with its unit, such as "120 km" or "30 degC"."""

    value: float
    unit: str

    @classmethod
    def parse(cls, given: Any) -> "Size":
        if isinstance(given, cls):
            return given
        found = re.fullmatch(r"\s*(\d{1,9}(?:\.\d{1,12})?)\s*([^\d\s.,].{0,30}?)\s*", str(given))
        if not found:
            raise ValueError(
                f"{given!r} is not a size. Write a number and its unit, as in '120 km' or '30 K'."
            )
        return cls(float(found[1]), found[2])

    def __str__(self) -> str:
        return f"{self.value:.12g} {self.unit}"

    def to(self, unit: str) -> float:
        return self.value * conversion(self.unit, unit)[0]


SizeSetting = Annotated[Size, PlainValidator(Size.parse, json_schema_input_type=str), PlainSerializer(str)]
MemberStatistic = Literal["mean", "median", "min", "max", "spread", "each"]


class _Hourly(Settings):
    inputs: dict[str, str] = Field(default_factory=dict)
    """Fields to give a formula in place of its usual ones, as `{ usual = "other" }`."""
    options: dict[str, bool | int | float | str] = Field(default_factory=dict)
    """A formula's settings."""
    minus: str | None = None
    """A field to subtract."""
    times: str | None = None
    """A field to multiply by."""
    if_missing: float | None = None
    """The value, in the field's own unit, at points that have none, as echo tops have none in clear air."""


class DerivedField(_Hourly):
    """A field of the recipe's own, worked out hour by hour on the model's grid."""

    field: str
    """A catalogue field, a formula or another derived field."""
    threshold: ThresholdSetting | None = None
    """Gives 1 where this holds and 0 elsewhere."""


class FeatureSteps(_Hourly):
    """One feature, or several that share their steps."""

    name: str | None = None
    """The column's name; by default the field's. With several fields, `{}` stands for each one's name."""
    field: Names = ()
    """One or more catalogue fields, formulas or derived fields."""
    like: Names = ()
    """In place of `field`: repeat earlier features of these names or groups, with these steps changed."""
    observed: str | None = None
    """In place of `field`: a site label, whose latest reading as of the issue time is taken."""
    max_age: Wait = timedelta(hours=3)
    """How old that reading may be at the issue time."""
    source: Names = ()
    """The sources to read; by default all."""
    shift: Several[Offset] = ()
    """Leads and lags: a column for each of these times from the row's own."""
    over: Literal["max", "min", "mean", "sum", "total"] | None = None
    """A statistic of the hours in the window. `"total"` reads the model's own accumulation."""
    at_largest: str | None = None
    """In place of `over`: take the value at the hour, and the point in the box, where this field peaks."""
    window: Window | None = None
    """The hours for `over` and `at_largest`, without the first; by default the cases' window."""
    remap: Literal["max", "min", "mean", "count", "budget", "nearest", "bilinear"] | None = None
    """How to reach a named grid; by default a maximum or minimum stays one, and the rest take `"budget"`.
    `"count"` gives the number of points in a box at which a 0/1 field is 1."""
    threshold: ThresholdSetting | None = None
    """Gives 1 where this holds and 0 elsewhere. The mean over members is then their fraction."""
    smooth: SizeSetting | None = None
    """The standard deviation of a Gaussian smoother, as in `"120 km"`."""
    neighbours: int = Field(0, ge=0, le=5)
    """Adds a column for each grid box up to this many steps away: 1 gives 3 × 3."""
    members: Several[MemberStatistic] = Field(("mean",), min_length=1)
    """Statistics over the members that are there. `"each"` gives every member a column."""
    hours_in_a_row: ThresholdSetting | None = None
    """Counts the hours for which this has held, the present one included."""
    longest_gap: Wait = timedelta(hours=3)
    """That count carries on over missing hours up to this long."""
    warm_up: Wait = timedelta(hours=24)
    """A count that is shorter than this only for want of history is marked as cold."""
    unit: str | None = None
    """The unit to convert to; by default the field's own."""
    group: str | None = None
    """A tag by which features are chosen and their contributions summed."""
    predictor: bool = True
    """If false, the column is there for baselines and masks, and no model learns from it."""
    optional: bool = False
    """If true, files that lack the field leave the column empty and cost no rows."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(map(bool, (self.field, self.like, self.observed))) != 1:
            raise ValueError("give a feature exactly one of field, like and observed")
        if self.over and self.at_largest:
            raise ValueError("give only one of over and at_largest")
        if self.window and not (self.over or self.at_largest or self.like):
            raise ValueError("a window needs a statistic: add `over` or `at_largest`")
        if self.name and len(self.field) > 1 and "{}" not in self.name:
            raise ValueError(f"the name {self.name!r} is for several fields, so put {{}} in it")
        allowed = {"name", "observed", "max_age", "threshold", "unit", "group", "predictor"}
        if self.observed and (others := set(self.model_dump(exclude_defaults=True)) - allowed):
            raise ValueError(f"an observed feature cannot take {', '.join(sorted(others))}")
        return self


def single_features(features: tuple[FeatureSteps, ...]) -> list[FeatureSteps]:
    """The same features, each named and with one field."""
    singles: list[FeatureSteps] = []
    originals: list[FeatureSteps] = []
    for steps in features:
        pattern = steps.name or "{}"
        if not steps.like:
            named: list[tuple[str, tuple[str, ...]]]
            named = [(each, (each,)) for each in steps.field] or [(f"latest_{steps.observed}", ())]
            new = [
                steps.model_copy(update={"name": pattern.replace("{}", name), "field": field})
                for name, field in named
            ]
            originals += new
            singles += new
            continue
        changes = {
            key: getattr(steps, key) for key in steps.model_dump(exclude_defaults=True) if key != "like"
        }
        for wanted in steps.like:
            models = [each for each in originals if wanted in (each.name, each.group)]
            if not models:
                raise ValueError(f"like = {wanted!r} is not the name or group of an earlier feature")
            singles += [
                each.model_copy(update=changes | {"name": pattern.replace("{}", str(each.name))})
                for each in models
            ]
    return singles
