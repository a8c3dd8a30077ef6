"""One target's scores and its part of the report."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..report import Section, Table
from ..tables import Samples
from ..tasks import serial_blas
from .explanation import explanation_sections, load_fold_explanation
from .held_out import HeldOut
from .run_folder import folder_name
from .saved_models import outcome
from .scoring import Scored, Sweep, score_predictions
from .target_plan import TargetPlan
from .variants import Variant, spelled

BY_ROW = (
    "The rows were split at random. If nearby rows share weather, these scores are too good: name a time, "
    "site or group column, and split by that."
)
SAME_TIMES = (
    "The record is too short to hold out times, so places were held out. Training saw the same weather "
    "nearby, and on other days the scores may be worse."
)


@serial_blas()
def assess(plan: TargetPlan, held: HeldOut, samples: Samples, folder: Path, seed: int) -> Scored:
    others = plan.variants[1:]
    scored = score_predictions(
        held.predictions.reset_index(drop=True),
        kind=plan.target.kind,
        baselines=[each.name for each in plan.references if not each.ceiling],
        variants=[each.name for each in others] + [each.name for each in plan.references if each.ceiling],
        settings=plan.verification,
        unit=plan.target.unit,
        units={name: unit for name in plan.verification.columns() if (unit := samples.unit(name))},
        exceedances=held.model.thresholds(),
        sweeps=_sweeps(others),
        history=held.model.history,
        seed=seed,
    )
    sections = [*scored.sections, *_explained(plan, held, folder), _method(plan, held)]
    notices = _shared_weather(plan, samples) + _unplaced(plan, samples) + plan.notices + scored.notices
    return replace(scored, notices=notices, sections=sections)


def _shared_weather(plan: TargetPlan, samples: Samples) -> list[str]:
    unasked = plan.variants[0].split.method == "auto" and plan.folds.method in ("regions", "sites")
    return [BY_ROW] * plan.folds.by_row + [SAME_TIMES] * (unasked and "time" in samples.columns)


def _unplaced(plan: TargetPlan, samples: Samples) -> list[str]:
    lost = samples.keys.isna().any(axis=1).to_numpy() & samples.where(plan.settings.where)
    lost &= ~np.isnan(plan.target.values(samples))
    for fold in plan.folds.folds:
        for rows in (fold.train, fold.calibrate, fold.test):
            if rows is not None:
                lost[rows] = False
    notice = f"Rows left out for want of the time, place or group that the split needs: {lost.sum():,}."
    return [notice] if lost.any() else []


def _sweeps(variants: list[Variant]) -> list[Sweep]:
    curves: dict[tuple[str, str], dict[Any, str]] = defaultdict(dict)
    for variant in variants:
        if variant.swept:
            series, setting, value = variant.swept
            curves[series, setting][value] = variant.name
    return [Sweep(setting, columns, series) for (series, setting), columns in curves.items()]


def _explained(plan: TargetPlan, held: HeldOut, folder: Path) -> list[Section]:
    sections: list[Section] = []
    for variant in plan.variants if plan.explanation.enabled else []:
        for stratum in (variant.strata or [""]) if variant.explained else []:
            paths = [each.explanation_path(stratum) for each in held.work[variant.name]]
            folds = [load_fold_explanation(path) for path in paths if path.stat().st_size]
            if variant is plan.variants[0]:
                sections += explanation_sections(folds, plan.explanation, out=folder)
            elif folds:
                title = f"{variant.name} {stratum}".strip()
                parts = explanation_sections(
                    folds, plan.explanation, out=folder / "variants" / folder_name(title)
                )
                sections.append(Section(f"Explanation of {title}", parts))
    return sections


def _method(plan: TargetPlan, held: HeldOut) -> Section:
    model, main = held.model, plan.variants[0]
    learner = {key: each for key, each in model.learner.items() if key not in ("name", "features")}
    how = "A saved model, unchanged" if main.saved_model else f"The learner `{model.learner.get('name')}`"
    compared = [("forecast", f"{how}, on {len(model.features)} features: {spelled(learner)}.")]
    compared += [(each.name, each.description) for each in plan.references]
    described = {each.swept[0] if each.swept else each.name: each.description for each in plan.variants[1:]}
    folds = [
        (each.name, len(each.train), None if each.calibrate is None else len(each.calibrate), len(each.test))
        for each in plan.folds.folds
    ]
    return Section(
        "Method",
        [
            f"The model forecasts {outcome(plan.target)}. {plan.folds.description}",
            Table(("Name", "What it is"), [*compared, *described.items()], "What was compared."),
            Table(("Fold", "Training", "Calibration", "Test"), folds, "Rows in each fold.", folded=True),
        ],
    )
