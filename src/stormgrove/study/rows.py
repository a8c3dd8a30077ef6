"""A recipe's rows, from a table or from raw files, and their audit."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from .. import learn, tables
from ..errors import InputError
from ..recipe.recipe import Recipe
from ..recipe.study import Target
from ..tables import Finding, Samples
from ..tables.names import listed
from ..tasks import Executor, StageCache


def load_rows(recipe: Recipe, cache: StageCache, executor: Executor) -> Samples:
    if recipe.table:
        return table_rows(recipe)
    from ..samples import build_samples

    return build_samples(recipe.sample_side(), Path(recipe.data), cache, executor)


def table_rows(recipe: Recipe) -> Samples:
    table = recipe.table
    assert table
    path = Path(recipe.data) / table.path
    if tables.is_sample_table(path):
        return _stored_rows(recipe, tables.load_samples(path))
    frame = tables.read_table(path)
    targets = list(dict.fromkeys(target.column for target in recipe.targets))
    baselines = [
        name for each in recipe.baselines for name in each.column if name in frame or "*" not in name
    ]
    try:
        samples = tables.to_samples(
            frame, targets=targets, baselines=baselines, **table.model_dump(exclude={"path"})
        )
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
    if not recipe.features:
        return samples
    from ..samples import bind_features

    return bind_features(samples, recipe.sample_side())


def _stored_rows(recipe: Recipe, samples: Samples) -> Samples:
    """A sample table has its keys already, so only the choice of columns is left."""
    assert recipe.table
    if given := recipe.table.model_dump(exclude={"path", "ignore"}, exclude_defaults=True):
        raise InputError(
            f"{recipe.table.path} is a sample table with its own keys. Leave out {listed(given)}."
        )
    ignored = tables.find_columns(recipe.table.ignore, [*samples.names, *samples.columns])
    return without_features(samples, {*ignored, *(target.column for target in recipe.targets)})


def without_features(samples: Samples, names: set[str]) -> Samples:
    """The samples with these features kept only as plain columns."""
    kept = [position for position, name in enumerate(samples.names) if name not in names]
    if len(kept) == len(samples.features):
        return samples
    if not kept:
        raise InputError(f"Without {listed(sorted(names))}, no column is left to predict from. Add some.")
    moved = [each for each in samples.features if each.name in names and each.name not in samples.columns]
    columns = pd.DataFrame({each.name: samples.column(each.name) for each in moved})
    return replace(
        samples,
        columns=samples.columns.join(columns),
        values=samples.values.take(kept, axis=1),
        features=tuple(samples.features[position] for position in kept),
        units={**samples.units, **{each.name: each.unit for each in moved if each.unit}},
    )


def learnable(target: Target, samples: Samples) -> learn.Target:
    """The target with its kind and unit, which only the rows can tell."""
    amount = learn.Target(target.title, target.column, "amount", None, samples.unit(target.column))
    values = amount.values(samples)
    if np.isnan(values).all():
        raise InputError(f"No row has a value of {target.column!r}. Check that column.")
    if target.event is None and not np.isin(values[~np.isnan(values)], (0, 1)).all():
        return amount
    return replace(amount, kind="event", event=target.event)


def audited(recipe: Recipe, samples: Samples) -> tuple[Samples, list[Finding]]:
    """The findings, and the samples without the columns that nothing can be learnt from."""
    findings: dict[Finding, None] = {}
    confirmed = set(tables.find_columns(recipe.confirm, [*samples.names, *samples.columns]))
    for each in recipe.targets:
        target = learnable(each, samples)
        observed = np.where(samples.where(each.where), target.observed(samples), np.nan)
        if np.isnan(observed).all():
            raise InputError(f"No row of {target.name!r} meets its `where`. Loosen those conditions.")
        found = tables.audit(samples, target.column, observed, target.kind)
        # Targets share their rows, so repeats are told of once.
        told = {"repeated_rows"} & {finding.kind for finding in findings}
        findings |= dict.fromkeys(finding for finding in found if finding.kind not in told)
    if stops := [each for each in findings if each.blocking and not confirmed.issuperset(each.columns)]:
        raise InputError("\n".join(["The audit stopped the run.", *map(_with_remedy, stops)]))
    # Built features are the recipe's own choice, and a saved model reads what it was trained on.
    if not recipe.table or recipe.model:
        return samples, [replace(each, leave_out=()) for each in findings]
    kept = [
        replace(each, leave_out=tuple(name for name in each.leave_out if name not in confirmed))
        for each in findings
    ]
    return without_features(samples, {name for each in kept for name in each.leave_out}), kept


def _with_remedy(finding: Finding) -> str:
    if finding.kind != "giveaway":
        return finding.message
    names = ",".join(finding.columns)
    return (
        f"{finding.message} Leave it out with --ignore {names} or, if it is known in advance, "
        f"keep it with --confirm {names}. In a recipe these are `ignore` and `confirm`."
    )
