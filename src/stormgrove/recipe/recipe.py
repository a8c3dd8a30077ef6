"""A whole recipe."""

from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, model_validator

from ..errors import suggestion
from .base import Names
from .case_studies import CaseStudy
from .explanation import Explanation
from .learning import Learner, Split
from .predictors import Predictors
from .sampling import Sampling
from .study import Baseline, Experiment, Name, Table, Target
from .variability import Variability
from .verification import Verification

FORMAT = 1
Section = TypeVar("Section", bound=BaseModel)

_KEPT_BY_ANY_LEARNER = {"features", "without", "train_where", "exceedance", "quantiles", "offset"}


class Recipe(Sampling):
    """A study: its rows, its targets, its learner and its comparisons."""

    format: int = Field(FORMAT, ge=1, le=FORMAT)
    """The version of the recipe language."""
    name: Name = "study"
    """The report's title, and the run folder's name under runs/ unless another is given."""
    description: str = ""
    """A line under the title, such as the credit for the data."""
    data: str = "."
    """The data folder, from the recipe's own. `--data` overrides it."""
    method: Literal["sound", "paper"] = "sound"
    """`paper` applies the changes under `[paper]`."""
    paper: dict[str, Any] = Field(default_factory=dict)
    """Changes to any other part of the recipe that restore a published procedure, flaws and all."""
    simulated: bool = False
    """Marks the model, its report and its forecasts as made from simulated data."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The same seed gives the same result on any number of threads or workers."""
    confirm: Names = ()
    """Columns that the audit suspects, and that you vouch for."""
    model: str | None = None
    """A saved model to score unchanged, on the rows that it has not seen. Nothing is trained."""
    table: Table | None = None
    """A table to learn from."""
    targets: tuple[Target, ...] = Field(min_length=1)
    """What to predict."""
    split: Split = Field(default_factory=Split)
    """Which rows are held out."""
    learner: Learner = Field(default_factory=Learner)
    """What is fitted."""
    baselines: tuple[Baseline, ...] = ()
    """Forecasts to beat."""
    experiments: tuple[Experiment, ...] = ()
    """Variants to compare."""
    verification: Verification = Field(default_factory=Verification)
    """Scores and their figures."""
    explanation: Explanation = Field(default_factory=Explanation)
    """Contributions, importance and effects."""
    case_studies: tuple[CaseStudy, ...] = ()
    """Held-out times to show in detail."""
    variability: Variability | None = None
    """Adds to the report how far the observations at nearby sites differ."""
    predictors: Predictors | None = None
    """Adds to the report the correlations and means of some columns."""
    figure_formats: tuple[Literal["pdf", "svg"], ...] = ()
    """Formats to save each figure in, besides PNG."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.table and not (self.sources and self.labels):
            raise ValueError("give a [table], or else [sources] and [labels] to build rows from")
        if self.table and self.labels:
            raise ValueError("give a [table] or [labels], not both")
        if self.method == "paper" and not self.paper:
            raise ValueError("method = 'paper' needs a [paper] table that says what the paper did otherwise")
        titles = [target.title for target in self.targets]
        if len({title.casefold() for title in titles}) < len(titles):
            raise ValueError("two targets share a name; give each its own `name`")
        asking = (*self.baselines, *self.experiments, *self.case_studies)
        named = [name for each in asking for name in each.targets]
        for name in [*named, *(target.occurrence for target in self.targets if target.occurrence)]:
            if name not in titles:
                raise ValueError(f"there is no target {name!r}. {suggestion(name, titles)}")
        for study in self.case_studies:
            if study.precipitation and study.precipitation not in self.observations:
                hint = suggestion(study.precipitation, self.observations)
                raise ValueError(f"precipitation = {study.precipitation!r} is not in [observations]. {hint}")
        return self

    def as_run(self) -> "Recipe":
        """The recipe with its `method` applied."""
        return changed(self, self.paper) if self.method == "paper" else self


def merged(base: Any, changes: Any) -> Any:
    """Tables merge by key, and lists of named tables by name. Anything else is replaced.

    `false` in place of a table removes it, since TOML has no word for nothing.
    """
    if isinstance(base, dict) and isinstance(changes, dict):
        kept = {key: each for key, each in base.items() if changes.get(key) is not False}
        return kept | {
            key: merged(base.get(key), each)
            for key, each in changes.items()
            if not (each is False and isinstance(base.get(key), dict))
        }
    if _named_tables(base) and _named_tables(changes):
        old, new = ({each["name"]: each for each in tables} for tables in (base, changes))
        return list(merged(old, new).values())
    return changes


def _named_tables(value: Any) -> bool:
    if not isinstance(value, list) or not all(isinstance(each, dict) and "name" in each for each in value):
        return False
    return 0 < len(value) == len({each["name"] for each in value})


def as_written(section: BaseModel) -> dict[str, Any]:
    return section.model_dump(mode="json", exclude_unset=True, exclude_none=True, by_alias=True)


def changed(section: Section, changes: dict[str, Any]) -> Section:
    """A checked copy of a section, with changes merged in."""
    if not changes:
        return section
    written = as_written(section)
    if isinstance(section, Learner):
        if changes.get("name", section.name) != section.name:
            written = {key: each for key, each in written.items() if key in _KEPT_BY_ANY_LEARNER}
        changes = {key: each for key, each in changes.items() if each is not False or key in _kept(written)}
    return type(section).model_validate(merged(written, changes))


def _kept(written: dict[str, Any]) -> set[str]:
    """The keys of a learner for which `false` means something: its switches, and the tables it has."""
    return {*written, *(key for key, field in Learner.model_fields.items() if field.annotation is bool)}
