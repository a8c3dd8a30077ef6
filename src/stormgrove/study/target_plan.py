"""Everything that a run will do for one target, checked before any of it starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .. import learn
from ..errors import InputError
from ..recipe.case_studies import CaseStudy
from ..recipe.explanation import Explanation
from ..recipe.files import checking
from ..recipe.learning import Learner
from ..recipe.recipe import Recipe, changed
from ..recipe.study import Target
from ..recipe.verification import Verification
from ..tables import KEYS, Samples
from .baselines import Reference, columns_of, is_empty, references_of
from .rows import learnable
from .saved_models import load_for
from .variants import Variant, at_unseen_sites, variants_of
from .workspace import Workspace

RESERVED = (*KEYS, "row", "fold", "observed", "forecast", *learn.QUANTILES)
UNDATED = (
    "The saved model or these rows have no times, so rows that it learnt from cannot be left out. "
    "If there are any, its scores are too good."
)


@dataclass(frozen=True)
class TargetPlan:
    settings: Target
    target: learn.Target
    variants: list[Variant]
    """The main model comes first."""
    references: list[Reference]
    verification: Verification
    explanation: Explanation
    folds: learn.Folds
    case_studies: list[CaseStudy]
    notices: list[str]


def target_settings(recipe: Recipe, target: Target) -> tuple[list[Variant], Verification, Explanation]:
    """What the recipe alone says of a target."""
    with checking(f"The target {target.title!r}"):
        verification = changed(recipe.verification, target.verification)
        explanation = changed(recipe.explanation, target.explanation)
    return variants_of(recipe, target), verification, explanation


def check_names(recipe: Recipe, target: Target, samples: Samples) -> None:
    """Refuse a column, feature or unit that the settings name wrongly. The samples need have no rows."""
    variants, verification, _ = target_settings(recipe, target)
    for name in (target.column, *(name for name in verification.columns() if name not in RESERVED)):
        samples.column(name)
    for name in {*verification.overlays, *verification.site_columns} - {*RESERVED}:
        samples.numbers(name)
    samples.where(target.where | ({target.column: target.event} if target.event else {}))
    for conditions in (*verification.subsets.values(), *(each.where for each in verification.frequencies)):
        samples.where({name: each for name, each in conditions.items() if name not in RESERVED})
    for variant in variants:
        if not variant.saved_model:
            learn.choose_features(samples.features, variant.learner)
            if variant.added:
                learn.choose_features(samples.features, Learner(features=list(variant.added)))
            for conditions in (variant.learner.train_where, *variant.strata.values()):
                samples.where(conditions)
            if variant.learner.offset:
                samples.numbers(variant.learner.offset)
            _refuse_outcome(target, "offset", [variant.learner.offset])
            _refuse_outcome(target, "strata", [name for each in variant.strata.values() for name in each])
    for baseline in recipe.baselines:
        if baseline.is_for(target):
            for name in columns_of(baseline, samples):
                samples.numbers(name)
            if isinstance(baseline.climatology, list) and not baseline.ceiling:
                _refuse_outcome(target, "climatology", [each.by for each in baseline.climatology])
    if recipe.variability:
        samples.where({recipe.variability.column: [recipe.variability.event, *recipe.variability.near]})
    if shown := recipe.predictors:
        for name in (*shown.correlations, *(each.column for each in shown.means)):
            samples.numbers(name)
    for study in recipe.case_studies:
        for name in study.columns() if study.is_for(target) else ():
            samples.column(name)


def _refuse_outcome(target: Target, setting: str, names: Sequence[str | None]) -> None:
    if target.column in names:
        raise InputError(
            f"`{setting}` reads {target.column!r}, the target, and so gives the answer away. "
            "Name a column that is known in advance."
        )


def plan_target(recipe: Recipe, settings: Target, workspace: Workspace) -> TargetPlan:
    from .explanation import check_explanation

    samples = workspace.samples
    target = learnable(settings, samples)
    variants, verification, explanation = target_settings(recipe, settings)

    def folds_of(variant: Variant) -> learn.Folds:
        return workspace.folds(target, settings.where, variant.split, recipe.seed, variant.unseen_sites)

    if _may_memorise_sites(variants, folds_of(variants[0])):
        try:
            folds_of(twin := at_unseen_sites(variants[0]))
            variants.insert(1, twin)
        except learn.UnsplittableError:
            pass  # there are no sites to hold out, and so none to memorise
    check_names(recipe, settings, samples)
    partner = next((each for each in recipe.targets if each.title == settings.occurrence), None)
    if partner and (target.kind, learnable(partner, samples).kind) != ("amount", "event"):
        raise InputError(f"`occurrence` pairs an amount with an event. Check the target {target.name!r}.")
    notices = []
    for variant in variants:
        folds_of(variant)
        if variant.strata and not any(samples.where(each).any() for each in variant.strata.values()):
            raise InputError(f"No row is in the `strata` of {variant.name!r}. Loosen their conditions.")
        if variant.saved_model:
            if not load_for(variant.saved_model, target).period or "time" not in samples.columns:
                notices = [UNDATED]
        else:
            learn.check_learner(variant.learner, target.kind)
    if explanation.enabled:
        check_explanation(explanation, samples.features, target.kind)

    baselines = [each for each in recipe.baselines if each.is_for(settings)]
    empty = [each for each in baselines if is_empty(each, samples)]
    notices += [f"The baseline {each.title!r} has no values, so it is not compared." for each in empty]
    taken = (*RESERVED, *learn.CLIMATOLOGIES)
    references = [
        replace(each, name=f"{each.name}_baseline") if each.name in taken and not each.climatology else each
        for each in references_of([each for each in baselines if each not in empty], samples, target)
    ]
    names = [*RESERVED, *(each.name for each in variants[1:]), *(each.name for each in references)]
    names += [name for name in verification.columns() if name not in RESERVED]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"Two columns of the results would be called {repeated[0]!r}. Give the baseline or experiment "
            "another `name`."
        )
    studies = [each for each in recipe.case_studies if each.is_for(settings)]
    folds = folds_of(variants[0])
    if studies:
        from .case_studies import check_case_studies

        check_case_studies(studies, folds, samples)
    return TargetPlan(
        settings, target, variants, references, verification, explanation, folds, studies, notices
    )


def _may_memorise_sites(variants: list[Variant], folds: learn.Folds) -> bool:
    """`best` reads position, so its skill at new sites is always shown beside its skill at known ones."""
    main = variants[0]
    asked = any(each.unseen_sites for each in variants)
    apart = folds.method in ("sites", "sites-and-times", "regions")
    return main.learner.name == "best" and not (asked or apart or main.saved_model)
