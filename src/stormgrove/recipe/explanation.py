"""What a run works out about why its model forecasts as it does."""

from typing import Annotated, Literal

from pydantic import Field

from .base import Settings
from .thresholds import Conditions, ThresholdSetting

Tag = Literal["feature", "field", "group", "member", "model", "lag", "offset"]
Count = Annotated[int, Field(ge=0, le=1000)]
RowLimit = Annotated[int, Field(ge=1)] | Literal["all"]


class Permutation(Settings):
    """How much skill is lost when a feature's values are shuffled among rows."""

    scores: list[str] = Field(default_factory=list)
    """Scores to rank by. If empty, the Brier skill score for an event and the RMSE for an amount."""
    passes: Count = 4
    """1 shuffles one feature at a time. More also rank that many by the multipass method; 0 skips it all."""
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    """Shuffles in each fold."""
    rows: RowLimit = 3000
    """Most rows of each fold, drawn at random, or "all". A rare event gets more, to hold 200 events."""
    groups: dict[str, list[str]] = Field(default_factory=dict)
    """Features to shuffle together as well, as in {direction = ["sin_direction", "cos_direction"]}."""
    by: list[Tag] | None = None
    """Tags whose features are shuffled together as well. If not given, "field" where one has several."""
    on: Literal["held_out", "training"] = "held_out"
    """Which rows are shuffled. Training rows flatter features that the model has overfitted."""


class Explanation(Settings):
    """Contributions, importance and effects, each from the fold's model that did not see the rows."""

    enabled: bool = True
    """False leaves explanations out of the run."""
    method: Literal["path", "shap"] = "path"
    """Path (Saabas) contributions, or exact TreeSHAP, which takes far longer on a deep forest."""
    rows: RowLimit = 20_000
    """Most rows of each fold to compute contributions for, drawn at random, or "all"."""
    by: list[Tag] | None = None
    """Tags to sum contributions by. If not given, every tag that joins some features and parts others."""
    outcome: ThresholdSetting | None = None
    """For an amount, what counts as an event when contributions are split by outcome, as ">= 17.5 m/s"."""
    subsets: dict[str, Conditions] = Field(default_factory=dict)
    """Further sets of rows to average contributions over, as in {ahead = {front_distance = ">= 0"}}."""
    top: Annotated[int, Field(ge=1, le=60)] = 12
    """How many features a ranking shows."""
    scatter: Count | list[str] = 6
    """Features or fields whose contribution is drawn against their value, or how many of the leading ones."""
    member_sums: list[str] = Field(default_factory=list)
    """Fields whose members' summed contribution is drawn against the ensemble mean."""
    pairs: Count = 0
    """How many of the leading pairs of features to draw, from joint contributions."""
    effects: Count | list[str] = 6
    """Features to draw partial dependence and accumulated local effects for, or how many leading ones."""
    effect_rows: RowLimit = 400
    """Most rows of each fold behind those curves."""
    gain: bool = True
    """Show the fall in impurity or loss that each feature's splits gave, if the model is all trees."""
    permutation: Permutation = Permutation()
