"""From held-out predictions to scores, a verdict and the report's verification sections."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ...errors import InputError, suggestion
from ...recipe.thresholds import Threshold
from ...recipe.verification import Verification
from ...report import Section
from ...verification.contest import complete_rows, make_contest
from ...verification.summary import summarise
from .breakdowns import breakdown_section, cases_section, frequency_section
from .context import HeldOut
from .diagrams import diagram_section, subset_section
from .history import history_section
from .maps import map_section
from .resampling import resampling_section
from .tables import score_section
from .uncertainty import band_section, uncertainty_section
from .variants import Sweep, sweep_section, variant_section
from .verdict import verdict


@dataclass(frozen=True)
class Scored:
    scores: dict[str, Any]
    verdict: list[str]
    sections: list[Section]
    notices: list[str]


def score_predictions(
    predictions: pd.DataFrame,
    *,
    kind: str,
    baselines: Sequence[str] = (),
    variants: Sequence[str] = (),
    settings: Verification | None = None,
    unit: str | None = None,
    units: Mapping[str, str] | None = None,
    exceedances: Mapping[str, Threshold] | None = None,
    sweeps: Sequence[Sweep] = (),
    history: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Scored:
    """Verify held-out predictions.

    Parameters
    ----------
    predictions
        Keys, `observed`, `forecast`, any quantiles q05 … q95, a column for each baseline and variant
        (with NAME_q05 … if it has quantiles), and the columns that `settings.columns()` lists.
    units
        The units of those further columns.
    exceedances
        Columns of the probability that an amount passes a threshold. A rival's is NAME_COLUMN.
    history
        The model's records of tuning and selection.
    """
    settings = settings or Verification()
    for name in ("observed", "forecast", *baselines, *variants, *(exceedances or ()), *settings.columns()):
        if name not in predictions:
            raise InputError(f"There is no column {name!r} to verify with. {suggestion(name, predictions)}")
    table = complete_rows(predictions)
    contest = make_contest(table, kind=kind, rivals=[*baselines, *variants], settings=settings, seed=seed)
    roster = {"baselines": {name: name for name in baselines}, "variants": {name: name for name in variants}}
    scores = summarise(contest, roster, {}, missing=len(predictions) - len(table))
    known_units = {name: unit for name in ("observed", *contest.entries) if unit and kind == "amount"}
    held = HeldOut(table, contest, scores, roster, {**(units or {}), **known_units})
    sections = [
        score_section(held),
        diagram_section(held),
        uncertainty_section(held, exceedances or {}),
        band_section(held),
        subset_section(held),
        breakdown_section(held),
        frequency_section(held),
        map_section(held),
        variant_section(held, sweeps),
        resampling_section(held, sweeps),
        sweep_section(held, sweeps),
        history_section(history or {}),
        cases_section(held),
    ]
    notices = [*scores["notes"], *filter(None, [contest.blocks.shortage])]
    return Scored(scores, verdict(held), [each for each in sections if each.parts], notices)
