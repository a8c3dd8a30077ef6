"""The sample side of a recipe: how raw files become rows of features and labels."""

from datetime import timedelta
from typing import Self

from pydantic import Field, model_validator

from ..errors import suggestion
from .base import Settings
from .fields import FieldDefinition
from .sampling_features import DerivedField, FeatureSteps, single_features
from .sampling_inputs import Cases, Domain, ObservationFiles, Places, Source
from .sampling_labels import Label, SiteLabel


class Sampling(Settings):
    sources: dict[str, Source] = Field(default_factory=dict)
    """Model output, by name."""
    observations: dict[str, ObservationFiles] = Field(default_factory=dict)
    """Observations, by name."""
    cases: Cases = Field(default_factory=Cases)
    """The times of the rows."""
    places: Places = Field(default_factory=Places)
    """The places of the rows."""
    domain: Domain = Field(default_factory=Domain)
    """Where the model is valid."""
    fields: dict[str, FieldDefinition] = Field(default_factory=dict)
    """Entries to add to the catalogue of fields, by name."""
    derived: dict[str, DerivedField] = Field(default_factory=dict)
    """Fields worked out from others, by name."""
    features: tuple[FeatureSteps, ...] = ()
    """The predictors and other computed columns. With a table, they define its columns of the same names."""
    labels: dict[str, Label] = Field(default_factory=dict)
    """Columns made from observations, by name."""
    formulas: dict[str, int] = Field(default_factory=dict)
    """The versions of the formulas in use. A model records them, and is refused where they differ."""

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        site_labels = [name for name, label in self.labels.items() if isinstance(label, SiteLabel)]
        for steps in single_features(self.features):
            for source in steps.source:
                if source not in self.sources:
                    hint = suggestion(source, self.sources)
                    raise ValueError(f"the feature {steps.name!r} names no known source: {source!r}. {hint}")
            if steps.observed and steps.observed not in site_labels:
                hint = suggestion(steps.observed, site_labels)
                raise ValueError(f"observed = {steps.observed!r} is not a site label. {hint}")
            if (steps.over or steps.at_largest) and not (steps.window or self.cases.window):
                raise ValueError(f"the feature {steps.name!r} needs a window, its own or that of [cases]")
        for name in self.labels:
            if self.observations_of(name) not in self.observations:
                hint = suggestion(self.observations_of(name), self.observations)
                raise ValueError(f"the label {name!r} must name one of the recipe's [observations]. {hint}")
        return self

    def observations_of(self, label: str) -> str:
        """The name of the observations that a label reads."""
        only = next(iter(self.observations)) if len(self.observations) == 1 else label
        return self.labels[label].observations or only

    def kind_of(self, label: str) -> str:
        return self.labels[label].kind or label

    @property
    def label_span(self) -> timedelta:
        """The length of the period that a row stands for. No gap between folds may be shorter."""
        return self.cases.window[1] - self.cases.window[0] if self.cases.window else timedelta(0)

    def sample_side(self) -> "Sampling":
        """These settings alone, without those that a whole recipe adds."""
        return Sampling.model_construct(**{key: getattr(self, key) for key in Sampling.model_fields})
