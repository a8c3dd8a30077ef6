"""`check`: what is wrong or missing in a recipe, and what it will cost, before any work."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..recipe.files import open_recipe
from ..recipe.recipe import Recipe
from ..tasks import StageCache
from .rows import audited, table_rows
from .target_plan import check_names, plan_target, target_settings
from .workspace import Workspace

# A fit holds the table, its bins and a fold's copy of the held-out rows, beside the libraries themselves.
MEMORY_PER_TABLE_BYTE, LIBRARY_BYTES = 2.5, 400e6


@dataclass(frozen=True)
class Checked:
    problems: list[str] = field(default_factory=list)
    """What would stop the run."""
    warnings: list[str] = field(default_factory=list)
    estimates: dict[str, Any] = field(default_factory=dict)


def check(recipe: Recipe | str | Path, *, data: str | Path | None = None) -> Checked:
    """Look for missing files, fields and bad settings, and estimate rows, download size and memory.

    Nothing is downloaded or written. A recipe that cannot be read at all raises `InputError`.
    """
    settings = open_recipe(recipe, data).as_run()
    found = Checked()
    variants = [each for target in settings.targets for each in target_settings(settings, target)[0]]
    found.estimates["models compared"] = len(variants)
    for path in {each.saved_model for each in variants if each.saved_model}:
        if not Path(path).exists():
            found.problems.append(f"There is no saved model at {path}. Run the recipe that makes it first.")
    try:
        (_check_table if settings.table else _check_files)(settings, found)
    except InputError as error:
        found.problems.append(str(error))
    return found


def size_text(count: float) -> str:
    unit, size = next(
        (unit, size) for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 0)) if count >= size
    )
    return f"about {count / (size or 1e3):,.3g} {unit}"


def _memory(rows: int, features: int) -> float:
    return LIBRARY_BYTES + MEMORY_PER_TABLE_BYTE * 4 * rows * features


def _check_table(recipe: Recipe, found: Checked) -> None:
    samples, findings = audited(recipe, table_rows(recipe))
    found.warnings.extend(each.message for each in findings)
    found.estimates.update(rows=len(samples), features=len(samples.features))
    found.estimates["memory"] = size_text(_memory(len(samples), len(samples.features)))
    workspace = Workspace(samples, StageCache(Path()), digest="unused")
    for target in recipe.targets:
        found.estimates[f"split of {target.title}"] = plan_target(recipe, target, workspace).folds.description


def _check_downloads(recipe: Recipe, found: Checked) -> None:
    from ..archives import still_to_fetch
    from .fetching import planned_downloads

    try:
        sizes = still_to_fetch(planned_downloads(recipe), Path(recipe.data))
    except InputError as error:
        # A recipe whose files are all there can run, whatever stands in the way of fetching them.
        if str(error) not in found.problems:
            (found.problems or found.warnings).append(str(error))
        return
    if sizes:
        found.estimates["download"] = size = size_text(sum(sizes.values()))
        advice = (
            f"Run `stormgrove fetch` on this recipe to get or complete {len(sizes):,} of its files ({size})."
        )
        (found.problems or found.warnings).insert(0, advice)


def _check_files(recipe: Recipe, found: Checked) -> None:
    from ..samples import check_sampling, planned_columns

    sampling = check_sampling(recipe.sample_side(), Path(recipe.data))
    found.problems.extend(sampling.problems)
    found.warnings.extend(sampling.warnings)
    found.estimates.update(
        {
            name: getattr(sampling, name)
            for name in ("cases", "times", "files", "missing_files", "rows", "features")
        }
    )
    if sampling.rows:
        found.estimates["memory"] = size_text(
            max(sampling.memory_bytes or 0, _memory(sampling.rows, sampling.features))
        )
    _check_downloads(recipe, found)
    columns = planned_columns(recipe.sample_side())
    for target in recipe.targets:
        check_names(recipe, target, columns)
