"""A recipe's experiments as a flat list of models to fit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .. import learn
from ..errors import InputError
from ..recipe.files import checking
from ..recipe.learning import Learner, Split
from ..recipe.recipe import Recipe, changed
from ..recipe.study import Experiment, Target
from ..recipe.thresholds import Conditions
from ..tables import Feature

MAIN = "forecast"
UNSEEN_SITES = "unseen_sites"


@dataclass(frozen=True)
class Variant:
    name: str
    learner: Learner
    split: Split
    unseen_sites: bool = False
    strata: dict[str, Conditions] = field(default_factory=dict)
    training_cases: int | None = None
    saved_model: str | None = None
    explained: bool = False
    swept: tuple[str, str, Any] | None = None
    """For one point of a curve: its series, the setting and the value."""
    description: str = ""
    own_settings: tuple[str, ...] | None = None
    """If it keeps the main model's choices: the settings that it does not take from there."""
    added: tuple[str, ...] = ()
    """Features that it adds to the main model's."""


def variants_of(recipe: Recipe, target: Target) -> list[Variant]:
    """The main model, and then every variant of it."""
    with checking(f"The learner of the target {target.title!r}"):
        learner = changed(recipe.learner, target.learner)
    split = recipe.split.at_least(recipe.label_span)
    main = Variant(MAIN, learner, split, saved_model=recipe.model, explained=True)
    variants = [main]
    for experiment in recipe.experiments:
        if experiment.is_for(target):
            with checking(f"The experiment {experiment.name!r}"):
                variants += _expanded(main, experiment)
    variants = [replace(each, split=each.split.at_least(recipe.label_span)) for each in variants]
    names = [each.name for each in variants]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two models would be called {repeated[0]!r}. Give that experiment another name.")
    return variants


def at_unseen_sites(main: Variant) -> Variant:
    return next(_expanded(main, Experiment(name=UNSEEN_SITES, unseen_sites=True)))


def _expanded(main: Variant, experiment: Experiment) -> Iterator[Variant]:
    # A distribution costs inner fits, so a variant has one only if it asks.
    plain = {} if experiment.learner.get("quantiles") else {"quantiles": False, "exceedance": []}
    base = Variant(
        experiment.name,
        changed(main.learner, plain | experiment.learner),
        experiment.split or main.split,
        unseen_sites=experiment.unseen_sites,
        strata=experiment.strata,
        saved_model=experiment.model,
        explained=experiment.explain,
        description=_described(experiment),
    )
    if experiment.keep_choices:
        own = (*experiment.learner, *experiment.learner.get("settings", ()))
        base = replace(base, own_settings=own, added=experiment.add)
    if not (experiment.sweep or experiment.training_cases):
        yield base
    for count in experiment.training_cases:
        yield replace(_point(base, "training_cases", count), training_cases=count)
    for setting, values in experiment.sweep.items():
        for value in values:
            point = _point(base, setting, value)
            if setting.startswith("split."):
                yield replace(point, split=changed(base.split, {setting.removeprefix("split."): value}))
            elif setting.partition(".")[0] in Learner.model_fields:
                yield replace(point, learner=changed(base.learner, _nested(setting.split("."), value)))
            else:
                yield replace(point, learner=base.learner.with_settings({setting: value}))


def _nested(keys: list[str], value: Any) -> Any:
    return {keys[0]: _nested(keys[1:], value)} if keys else value


def _point(base: Variant, setting: str, value: Any) -> Variant:
    value = value if isinstance(value, int | float | str) else str(value)
    own = None if base.own_settings is None else (*base.own_settings, setting.removeprefix("settings."))
    return replace(
        base, name=f"{base.name} {setting}={value}", swept=(base.name, setting, value), own_settings=own
    )


def with_choices(variant: Variant, chosen: Mapping[str, Any], features: tuple[Feature, ...]) -> Variant:
    """The variant with the features and settings that the main model's learner had in one fold."""
    assert variant.own_settings is not None
    learner = variant.learner
    columns = learn.choose_features(features, Learner.model_validate(chosen))
    wanted = [*(features[column].name for column in columns), *variant.added]
    settings = chosen["settings"] | {"class_weight": chosen.get("class_weight")}
    settings = {name: value for name, value in settings.items() if name not in variant.own_settings}
    without = learner.without if "without" in variant.own_settings else []
    fixed = {"features": wanted, "without": without, "screening": None, "selection": None, "tuning": None}
    return replace(variant, learner=learner.with_settings(settings | fixed), own_settings=None, added=())


def _described(experiment: Experiment) -> str:
    changes = experiment.model_dump(
        mode="json", exclude_defaults=True, exclude={"name", "targets", "explain"}
    )
    if changes.pop("unseen_sites", False):
        return f"Tested at times and sites that it was not trained on. {spelled(changes)}".strip()
    if changes.pop("keep_choices", False):
        return (
            f"The main model's features and settings. {spelled(changes.pop('learner', {}) | changes)}".strip()
        )
    if experiment.model:
        return "A saved model, unchanged."
    return spelled(changes.pop("learner", {}) | changes) or "The main model again."


def spelled(settings: Any) -> str:
    """Settings as a short line of text."""
    if isinstance(settings, dict):
        return "; ".join(
            f"{key} ({spelled(each)})" if isinstance(each, dict) else f"{key} = {spelled(each)}"
            for key, each in settings.items()
            if each not in ({}, [], None)
        )
    if isinstance(settings, list | tuple):
        return ", ".join(map(spelled, settings))
    return f"{settings:.4g}" if isinstance(settings, float) else str(settings)
