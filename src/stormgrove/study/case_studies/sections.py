"""The report's section for each case."""

from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError
from ...grids import Grid
from ...learn import Model
from ...recipe.case_studies import CaseStudy
from ...recipe.recipe import Recipe
from ...report import Section, Table
from ...report.numbers import format_number
from ...verification import SCORES
from ..held_out import HeldOut
from ..scoring import Scored
from ..scoring.context import Part, shown
from ..target_plan import TargetPlan
from ..workspace import Workspace
from .choice import eventful_times, in_area, named_times
from .files import RawFiles
from .maps import case_maps, leading_fields
from .scene import Scene
from .series import case_series

_SCORES = {"event": ("brier", "auc"), "amount": ("rmse", "bias")}


def with_case_studies(
    results: Scored, recipe: Recipe, plan: TargetPlan, held: HeldOut, workspace: Workspace
) -> Scored:
    """The results with a section for each case, before that on the method, and with the cases' scores."""
    maker = _Cases(recipe, plan, held, workspace)
    sections = [section for study in plan.case_studies for section in maker.sections(study)]
    *before, method = results.sections
    return replace(
        results,
        sections=[*before, Section("Case studies", sections), method],
        scores=results.scores | {"case_studies": maker.scores},
    )


class _Cases:
    def __init__(self, recipe: Recipe, plan: TargetPlan, held: HeldOut, workspace: Workspace) -> None:
        self.plan, self.predictions, self.samples = plan, held.predictions, workspace.samples
        self.files = None if recipe.table else RawFiles(recipe, workspace.cache)
        self.work = {each.fold.name: each for each in held.work[plan.variants[0].name]}
        self.scores: list[dict[str, Any]] = []

    def sections(self, study: CaseStudy) -> list[Section]:
        rows = in_area(study, self.predictions)
        if study.times:
            return [Section(study.name, self._case(study, named_times(study, rows), rows))]
        return [
            Section(f"{study.name}: {time:%Y-%m-%d}", self._case(study, [time], rows))
            for time in eventful_times(study, rows, self.plan.target.kind)
        ]

    def _case(self, study: CaseStudy, times: list[datetime], rows: pd.DataFrame) -> list[Part]:
        target, names = self.plan.target, _SCORES[self.plan.target.kind]

        @cache
        def model(fold: str) -> Model:
            return self.work[fold].model()

        table, parts = [], list[Part]()
        if study.sites:
            parts += case_series(study, times, target, rows, self.samples, self.files)
        for time in times:
            own = rows[rows["time"] == time]
            scores = {name: SCORES[name](own["forecast"], own["observed"]) for name in names}
            table.append([f"{time:%Y-%m-%d %H:%M}", len(own), own["observed"].mean(), *scores.values()])
            table[-1] += self._best_baseline(own, names[0])
            known = {name: value if np.isfinite(value) else None for name, value in scores.items()}
            self.scores.append({"name": study.name, "time": time.isoformat(), "n": len(own), **known})
            scene = Scene(time, self.samples, own, {fold: model(fold) for fold in own["fold"].unique()})
            if "latitude" in own and own["latitude"].notna().any():
                parts += self._maps(scene, study, known)
            if study.top:
                parts.append(leading_fields(scene, study.top, target))
        labels = [SCORES[name].label for name in names]
        mean = "Share with the event" if target.kind == "event" else "Observed mean"
        header = ("Time (UTC)", "Places", mean, *labels, "Best baseline", f"Its {labels[0]}")
        return [Table(header, table, "One time is an illustration, and no evidence of skill."), *parts]

    def _best_baseline(self, rows: pd.DataFrame, score: str) -> list[Any]:
        names = [each.name for each in self.plan.references if not each.ceiling]
        errors = {
            name: SCORES[score](rows[name], rows["observed"]) for name in names if rows[name].notna().all()
        }
        return [shown(best := min(errors, key=errors.__getitem__)), errors[best]] if errors else [None, None]

    def _maps(self, scene: Scene, study: CaseStudy, scores: dict[str, Any]) -> list[Part]:
        files, target, notes = self.files, self.plan.target, list[Part]()
        if files and study.grid and not files.sampling.places.grid:
            try:
                steps = files.forecasts(scene.models.values(), scene.time, scene.rows["case"].iloc[0], study)
                scene = replace(scene, steps=steps)
            except InputError as error:
                notes.append(f"The forecast is shown only at the sites. {error}")
        if files and (grid := self.samples.notes.get("grid")):
            names, case = [each.column for each in study.contours], scene.rows["case"].iloc[0]
            scene = replace(
                scene, unmasked=files.on_whole_grid(names, scene.time, case, Grid.from_json(grid))
            )
        if len(scene.models) > 1:
            notes.append(
                f"The map joins {len(scene.models)} folds. Each place has the forecast of the model that did "
                "not see it or, between sites, the site nearest to it."
            )
        reports = files.reports(target.column, scene.time) if files and study.overlay == "auto" else None
        short = {"brier": "Brier", "auc": "AUC", "rmse": "RMSE", "bias": "bias"}
        scored = ", ".join(
            f"{short[name]} {format_number(each)}" for name, each in scores.items() if each is not None
        )
        return [*case_maps(scene, study, target, reports, scored), *notes]
