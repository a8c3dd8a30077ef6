"""Run a recipe into a run folder."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from ..learn import Model
from ..recipe.files import open_recipe, recipe_text
from ..recipe.recipe import Recipe
from ..report import Page, Section, write_report
from ..tables import Finding, write_table
from ..tasks import Executor, StageCache, open_executor, write_text
from .adapt.habits import habits
from .data_sections import audit_section, provenance, provenance_section
from .held_out import HeldOut, fit_and_forecast
from .rows import audited, load_rows
from .run_folder import folder_name, run_folder
from .saved_models import seen_spans
from .scoring import Scored
from .target_plan import TargetPlan, plan_target, target_settings
from .target_results import assess
from .workspace import Workspace


@dataclass(frozen=True)
class Outcome:
    """What a run found for one target."""

    folder: Path
    model: Model
    predictions: pd.DataFrame
    scores: dict[str, Any]
    verdict: list[str]
    notices: list[str]


@dataclass(frozen=True)
class Run:
    """A finished run. With one target, `model`, `predictions` and `scores` are that target's."""

    folder: Path
    targets: dict[str, Outcome]
    findings: list[Finding]
    simulated: bool

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def model(self) -> Model:
        return self._only.model

    @property
    def predictions(self) -> pd.DataFrame:
        return self._only.predictions

    @property
    def scores(self) -> dict[str, Any]:
        return self._only.scores

    @property
    def _only(self) -> Outcome:
        if len(self.targets) > 1:
            raise InputError(
                f"The run has several targets. Take one of `targets`: {', '.join(self.targets)}."
            )
        return next(iter(self.targets.values()))

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}, targets={list(self.targets)})"


def run(
    recipe: Recipe | str | Path,
    *,
    data: str | Path | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Run:
    """Build the samples, fit and score every model, and write the run folder.

    Finished work is cached in the folder, so running again does only what changed or was cut short.

    Args:
        data: The data folder, in place of the recipe's.
        out: The run folder; by default runs/NAME.
        workers: Local processes to share cases, folds and trials among.
        scheduler: The address of a Dask scheduler to hand them to instead.
    """
    written = open_recipe(recipe, data)
    settings = written.as_run()
    for target in settings.targets:
        target_settings(settings, target)
    out = Path("runs", folder_name(written.name)) if out is None else Path(out)
    source = None if isinstance(recipe, Recipe) else Path(recipe)
    with run_folder(out, source, _inputs(settings)) as staging, open_executor(workers, scheduler) as executor:
        write_text(staging / "recipe.toml", recipe_text(written))
        return _run(settings, out, staging, executor)


def _inputs(recipe: Recipe) -> list[Path]:
    models = [Path(path) for path in (recipe.model, *(each.model for each in recipe.experiments)) if path]
    return [*models, Path(recipe.data, recipe.table.path)] if recipe.table else models


def _run(recipe: Recipe, out: Path, staging: Path, executor: Executor) -> Run:
    cache = StageCache(out.resolve() / "cache")
    samples, findings = audited(recipe, load_rows(recipe, cache, executor))
    workspace = Workspace(samples, cache)
    plans = {target.title: plan_target(recipe, target, workspace) for target in recipe.targets}
    places = {name: Path(folder_name(name) if len(plans) > 1 else "") for name in plans}
    closing = []
    if recipe.variability:
        from .variability import variability_section

        closing.append(variability_section(recipe, workspace))
    if recipe.predictors:
        from .predictors import predictors_section

        closing.append(predictors_section(recipe.predictors, samples))

    outcomes, results = {}, {}
    for name, plan in plans.items():
        held = fit_and_forecast(
            plan, workspace, executor, seed=recipe.seed, keep_models=bool(plan.case_studies)
        )
        result = assess(plan, held, samples, staging / places[name], recipe.seed)
        if plan.case_studies:
            from .case_studies import with_case_studies

            result = with_case_studies(result, recipe, plan, held, workspace)
        results[name] = result
        scores = result.scores | {"simulated": True} if recipe.simulated else result.scores
        model = _labelled(recipe, plan, held, scores, workspace)
        predictions = held.predictions.reset_index(drop=True)
        outcomes[name] = Outcome(
            out / places[name], model, predictions, scores, result.verdict, result.notices
        )

    for name, plan in plans.items():
        if partner := plan.settings.occurrence:
            paired = replace(outcomes[name].model, occurrence=outcomes[partner].model)
            outcomes[name] = replace(outcomes[name], model=paired)
        outcome, folder = outcomes[name], staging / places[name]
        outcome.model.save(folder / "model.sgm")
        write_table(outcome.predictions, folder / "predictions.parquet")
        write_text(folder / "scores.json", json.dumps(outcome.scores, indent=1))
    closing += [audit_section(findings, samples.notes), provenance_section(recipe, workspace)]
    write_report(_page(recipe, results, closing), staging, formats=recipe.figure_formats)
    return Run(out, outcomes, findings, recipe.simulated)


def _labelled(
    recipe: Recipe, plan: TargetPlan, held: HeldOut, scores: dict[str, Any], workspace: Workspace
) -> Model:
    if recipe.model:
        return held.model
    sampling = None
    if recipe.features:
        from ..samples import stored_definitions

        sampling = stored_definitions(recipe.sample_side())
    made = provenance(recipe, workspace) | {
        "split": plan.folds.description,
        "column": plan.target.column,
        "seen": seen_spans(workspace.samples, plan.folds.final),
    }
    own = {key: scores[key] for key in ("n", "scores")}
    history = held.model.history | {"habits": habits(held.model, workspace.samples, plan.folds.final.train)}
    return replace(
        held.model,
        history=history,
        scores=own,
        provenance=made,
        simulated=recipe.simulated,
        sampling=sampling,
    )


def _page(recipe: Recipe, results: dict[str, Scored], closing: list[Section]) -> Page:
    sections, verdict, notices = [], [], []
    if recipe.method == "paper":
        notices.append("This run follows the published procedure, with the flaws that the default mends.")
    if recipe.cases.diagnosis:
        notices.append(
            "These scores describe a diagnosis: the inputs would not be there in time for a forecast."
        )
    for name, result in results.items():
        notices += [each for each in result.notices if each not in notices]
        if len(results) == 1:
            sections, verdict = result.sections, result.verdict
        else:
            sections.append(Section(name, [*result.verdict, *result.sections]))
            verdict = verdict or [f"There are {len(results)} targets, each with a model of its own."]
            verdict += [f"{name}: {line}" for line in result.verdict[:1]]
    return Page(recipe.name, [*sections, *closing], recipe.description, verdict, notices, recipe.simulated)
