"""The severe weather study on simulated samples. The paper has three hazards × 16 folds × 200 trees."""

import shutil
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd

from stormgrove.grids import named_grid, region_mask
from stormgrove.recipe.files import load_recipe
from stormgrove.recipe.recipe import Recipe, as_written, changed
from stormgrove.samples import planned_columns
from stormgrove.study import fold_work, running
from stormgrove.study.templates import shipped_recipes
from stormgrove.tables import Samples, save_samples
from stormgrove.tasks import thread_count

from . import tables
from .harness import Result, peak_memory, timed

DAYS = {"small": 16, "usual": 32, "large": 320, "paper": 653}
SHORTER = {"split": {"folds": 4}, "targets": [{"column": "hail"}]}
TABLE = "samples.parquet"
SHIPPED = load_recipe(shipped_recipes()["severe"])
STAGES = {
    "contributions": (fold_work.FoldWork, "_explain"),
    "scores": (running, "assess"),
    "figures": (running, "write_report"),
}


def write_samples(folder, days):
    """A simulated table with the columns of the 3 × 3 design, on boxes over the contiguous US."""
    features = tuple(each for each in planned_columns(SHIPPED.sample_side()).features if each.offset)
    values, events = tables.simulated_severe_hazards(days * tables.BOXES_IN_A_DAY, len(features))
    grid = named_grid("ncep211")
    inside = region_mask("conus", grid.latitude, grid.longitude, buffer_km=SHIPPED.domain.buffer_km)
    keys = {"time": pd.date_range("2018-04-01 12:00", periods=days).repeat(tables.BOXES_IN_A_DAY)}
    keys |= {
        name: np.tile(getattr(grid, name)[inside][: tables.BOXES_IN_A_DAY], days)
        for name in ("latitude", "longitude")
    }
    save_samples(Samples(pd.DataFrame(keys | events), values, features), folder / TABLE)


def study(folder, changes):
    """The shipped recipe's main model, scores and path contributions, on that table."""
    written = as_written(SHIPPED)
    kept = {key: written[key] for key in ("targets", "split", "learner", "verification", "explanation")}
    recipe = Recipe.model_validate(kept | {"data": str(folder), "table": {"path": TABLE}, "simulated": True})
    alone = {"verification": {"comparisons": False}, "explanation": {"pairs": 0}}
    return changed(changed(recipe, alone), changes)


def ours(folder, changes):
    """The seconds of the whole run and of some stages in it, and the hail model's skill."""
    seconds = Counter()

    def clocked(stage, function):
        def call(*given, **options):
            start = time.perf_counter()
            result = function(*given, **options)
            seconds[stage] += time.perf_counter() - start
            return result

        return call

    for stage, (owner, name) in STAGES.items():
        patch.object(owner, name, clocked(stage, getattr(owner, name))).start()
    recipe = study(folder, changes)

    def afresh():
        seconds.clear()
        shutil.rmtree(folder / "run", ignore_errors=True)

    whole, finished = timed(lambda: running.run(recipe, out=folder / "run"), repeats=1, before=afresh)
    seconds["all"] = whole
    return seconds, finished.targets["hail"].scores["scores"]["bss"]["value"]


def scikit_learn(folder, recipe, trees):
    """Seconds for a tree of each hazard on one fold's training rows, with all cores at work."""
    from sklearn.ensemble import RandomForestClassifier

    from stormgrove.learn import make_folds
    from stormgrove.tables import load_samples

    samples = load_samples(folder / TABLE)
    train = samples.take(make_folds(samples.keys, recipe.split, 0).folds[recipe.split.folds // 2].train)
    settings = recipe.learner.options.model_dump(exclude={"max_samples"}) | {"n_estimators": trees}
    forest = RandomForestClassifier(**settings, n_jobs=thread_count(), random_state=0)
    fits = (
        timed(lambda name=each.column: forest.fit(train.values, train.column(name)), repeats=1)[0]
        for each in recipe.targets
    )
    return sum(fits) / trees


def run(size):
    days, trees, whole = DAYS[size.name], 2 * thread_count(), size.name == "paper"
    changes, given = {} if whole else SHORTER, f"{days} days × {tables.BOXES_IN_A_DAY:,} boxes × 306"
    with TemporaryDirectory() as name:
        write_samples(folder := Path(name), days)
        seconds, skill = ours(folder, changes)
        note = f"Peak memory {peak_memory() / 1000:.2f} GB; the limit at the paper's size is 4 GB."
        yield Result("The whole run, with its report", given, seconds["all"], note=note)
        recipe = study(folder, changes)
        folds, grown = recipe.split.folds, recipe.learner.options.n_estimators
        peer = None if size.for_growth else scikit_learn(folder, recipe, trees) * grown * (folds + 1)
    added = seconds["contributions"] + seconds["scores"]
    rest = seconds["all"] - added - seconds["figures"]
    yield Result(
        f"Run: {', '.join(each.column for each in recipe.targets)} × {folds} folds × {grown} trees",
        given,
        rest,
        "scikit-learn",
        peer,
        50 if whole else 2,
        f"Ours includes reading, the audit, forecasts and baselines. scikit-learn only fits, and is "
        f"extrapolated from {trees} trees a hazard. Both count a final refit. Hail Brier skill {skill:.3f}.",
    )
    yield Result(
        "Scores, and path contributions of every held-out row",
        given,
        added,
        "the run without them",
        rest,
        5 if whole else None,
        f"They add {added / rest:.1%}, of which scores {seconds['scores'] / rest:.1%}.",
    )
