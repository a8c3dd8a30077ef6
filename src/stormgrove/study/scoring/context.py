"""What the verification sections share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...explanation.words import unit_sign
from ...recipe.thresholds import Conditions
from ...recipe.verification import Verification
from ...report import Picture, Section, Table
from ...tables import Samples
from ...verification import ALL_SCORES
from ...verification.contest import HEADLINE, MAIN, Contest
from ...verification.groups import Groups
from ...verification.summary import Roster

Part = str | Table | Picture | Section
CLIMATOLOGIES = {
    "climatology": "Constant climatology",
    "monthly_climatology": "Monthly climatology",
    "local_climatology": "Local climatology",
}


def shown(name: str) -> str:
    if name.casefold() in ("model", "observed"):  # or its curve would pass for ours, or replace it
        return f"{name} (rival)"
    return "Model" if name == MAIN else CLIMATOLOGIES.get(name, name)


def described(conditions: Conditions) -> str:
    return " and ".join(
        f"{name} {threshold}"
        for name, thresholds in conditions.items()
        for threshold in (thresholds if isinstance(thresholds, list) else [thresholds])
    )


def places_of(groups: Groups) -> np.ndarray | list[str]:
    return groups.labels if groups.centres is None or len(groups.labels) < 2 else groups.centres


@dataclass(frozen=True)
class HeldOut:
    table: pd.DataFrame
    contest: Contest
    scores: dict[str, Any]
    """The content of scores.json. A section adds the numbers that it computes."""
    roster: Roster
    units: Mapping[str, str]

    @property
    def kind(self) -> str:
        return self.contest.kind

    @property
    def settings(self) -> Verification:
        return self.contest.settings

    @property
    def baselines(self) -> list[str]:
        return list(self.roster["baselines"])

    @property
    def informed_baselines(self) -> list[str]:
        """Those that look at the weather, and so have curves worth drawing."""
        return [name for name in self.baselines if name not in CLIMATOLOGIES]

    @property
    def variants(self) -> list[str]:
        return list(self.roster["variants"])

    @property
    def headline(self) -> str:
        return HEADLINE[self.kind]

    @property
    def leading_scores(self) -> list[str]:
        return (
            ["brier", "bss", "auc", "pr_auc"]
            if self.kind == "event"
            else ["rmse", "mae", "crmse", "correlation"]
        )

    @property
    def strongest_baselines(self) -> list[str]:
        """From the one that the model improves on least."""
        gains = {name: self.result(name)["improvement"]["value"] for name in self.baselines}
        return sorted((name for name in gains if gains[name] is not None), key=gains.__getitem__)

    def complete(self, names: Iterable[str]) -> list[str]:
        """Those without gaps. Only they have the model's cases, so only they are charted beside it."""
        return [name for name in names if self.result(name)["n"] == self.scores["n"]]

    def result(self, name: str) -> dict[str, Any]:
        return self.scores if name == MAIN else (self.scores["baselines"] | self.scores["variants"])[name]

    def unit_of(self, column: str) -> str:
        return f" ({sign})" if (sign := unit_sign(self.units.get(column))) else ""

    def axis(self, groups: Groups) -> str:
        name = groups.name
        return name + self.unit_of(name) if name in self.table else name[0].upper() + name[1:]

    def label(self, score: str, *, unit: bool = True) -> str:
        return ALL_SCORES[score].label + (
            self.unit_of("observed") if unit and ALL_SCORES[score].in_unit else ""
        )

    def where(self, conditions: Conditions) -> np.ndarray:
        return Samples(self.table, np.empty((len(self.table), 0)), (), self.units).where(conditions)
