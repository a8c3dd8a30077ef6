"""Fit every variant of a target on every fold, and gather what they forecast."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from .. import learn
from ..errors import InputError
from ..recipe.explanation import Explanation
from ..tasks import Executor, serial_blas, track
from .fold_work import FINAL, FoldWork
from .target_plan import TargetPlan
from .variants import Variant, with_choices
from .workspace import Workspace

# Each fit copies its rows, so only as many run side by side as hold this many values between them.
VALUES_AT_ONCE = 20_000_000
VALUES_OF_A_ROW = 20  # besides its features: keys, outcomes, forecasts and derived columns


@dataclass(frozen=True)
class HeldOut:
    predictions: pd.DataFrame
    """Indexed by the rows' numbers in the samples."""
    model: learn.Model
    work: dict[str, list[FoldWork]]
    """Each variant's finished folds."""


@serial_blas()
def fit_and_forecast(
    plan: TargetPlan, workspace: Workspace, executor: Executor, *, seed: int, keep_models: bool
) -> HeldOut:
    size = len(workspace.samples) * (len(workspace.samples.features) + VALUES_OF_A_ROW)
    folding = Executor(max(1, VALUES_AT_ONCE // size)) if executor.in_process else executor
    followed = any(each.own_settings is not None for each in plan.variants)
    main, final, history = _fold_work(plan, plan.variants[0], workspace, executor, seed)
    main = [replace(each, keep_model=keep_models or followed) for each in main]
    if followed:
        _finish(main, folding, "Fitting the main model")
    chosen = [each.model().learner for each in main] if followed else []
    work = {plan.variants[0].name: main}
    for variant in plan.variants[1:]:
        if variant.own_settings is None:
            work[variant.name] = _fold_work(plan, variant, workspace, executor, seed)[0]
            continue
        explanation, features = _explanation(plan, variant), workspace.samples.features
        work[variant.name] = [
            replace(
                each,
                variant=with_choices(variant, learner, features),
                explanation=explanation,
                keep_model=False,
            )
            for each, learner in zip(main, chosen, strict=True)
        ]

    # Long tasks first, so that no core is left idle at the end. Then fold by fold, so that variants which
    # share a fold's quantised rows follow one another.
    everything = sorted(chain(*work.values()), key=lambda each: (not each.explanation, each.number))
    # The refit joins them, unless it has trials to share among the workers.
    if executor.in_process or not final.variant.learner.tuning:
        everything.insert(1, final)
    _finish(everything, folding, f"Fitting folds of {plan.target.name}")
    (model,) = (each.model(executor=executor) for each in track([final], "Fitting the final model", 1))
    return HeldOut(_gathered(plan, work), replace(model, history=model.history | history), work)


def _finish(work: list[FoldWork], executor: Executor, label: str) -> None:
    waiting = {(each.key, bool(each.explanation)): each for each in work if not each.finished}
    executor.map(FoldWork.run, list(waiting.values()), label)


def _explanation(plan: TargetPlan, variant: Variant) -> Explanation | None:
    return plan.explanation if variant.explained and plan.explanation.enabled else None


def _fold_work(
    plan: TargetPlan, variant: Variant, workspace: Workspace, executor: Executor, seed: int
) -> tuple[list[FoldWork], FoldWork, dict]:
    explanation = _explanation(plan, variant)
    refit = FoldWork(workspace, plan.target, plan.settings.where, variant, FINAL, seed)
    learners = learn.plan_learners(
        workspace.data,
        plan.target,
        variant.learner,
        refit.folds,
        split=variant.split,
        seed=seed,
        cache=workspace.cache,
        executor=executor,
    )
    folds = [
        replace(refit, variant=replace(variant, learner=learner), number=number, explanation=explanation)
        for number, learner in enumerate(learners.folds)
    ]
    return folds, replace(refit, variant=replace(variant, learner=learners.final)), learners.history


def _gathered(plan: TargetPlan, work: dict[str, list[FoldWork]]) -> pd.DataFrame:
    main, *others = work.values()
    samples = main[0].workspace.samples
    issued = pd.concat([each.forecasts().assign(fold=each.fold.name) for each in main]).sort_index()
    if not len(issued):
        raise InputError("The saved model was trained on all the times tested. Score it on other times.")
    rows = issued.index.to_numpy()
    columns = {"row": rows} | {name: key.array for name, key in samples.keys.iloc[rows].items()}
    columns |= {"fold": issued.pop("fold").array, "observed": plan.target.observed(samples)[rows]}
    columns |= {name: values.to_numpy() for name, values in issued.items()}
    for reference in track(plan.references, "Fitting baselines", len(plan.references)):
        values = np.full(len(samples), np.nan)
        for each in main:
            values[each.fold.test] = each.baseline(reference)
        columns[reference.name] = values[rows]
    for variant, folds in zip(plan.variants[1:], others, strict=True):
        theirs = pd.concat([each.forecasts() for each in folds]).reindex(rows)
        for name, values in theirs.items():
            columns[variant.name if name == "forecast" else f"{variant.name}_{name}"] = values.to_numpy()
    columns |= {
        name: samples.column(name)[rows] for name in plan.verification.columns() if name not in columns
    }
    return pd.DataFrame(columns, index=rows)
