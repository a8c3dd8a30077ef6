"""From a recipe and its data folder to the sample table."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from ..errors import InputError
from ..grids import Grid, named_grid
from ..recipe.sampling import Sampling
from ..tables import Samples
from ..tasks import Executor, StageCache
from .assembly import assemble
from .cases import Case, list_cases
from .folder import CaseFiles, shared_files
from .places import GridPoints, Places, Sites
from .plan import Plan, make_plan
from .readings import Part, gather_readings, reach_of
from .schedule import schedule
from .stages import Work, build_case
from .timing import timing_problems

_CASES_TRIED_FOR_A_GRID = 30


def build_samples(
    sampling: Sampling, data: str | Path, cache: StageCache, executor: Executor | None = None
) -> Samples:
    """One row for each time and place that has a label and lies in the domain.

    Labels, and features that are not predictors, are in `.columns`. `.notes["messages"]` tells in
    sentences what was missing or rejected. Raises `InputError` if too much is lost.
    """
    data, executor, plan = Path(data), executor or Executor(), make_plan(sampling.sample_side())
    sampling = plan.sampling
    if problems := input_problems(plan, data):
        raise InputError("\n".join(problems))
    cases = list_cases(plan, data)
    names = dict.fromkeys(map(sampling.observations_of, sampling.labels))
    readings = {name: gather_readings(sampling, name, data, cases, cache, executor) for name in names}
    # Counters need a site's history from before it first reports, so with them every case takes all sites.
    everywhere: Places | None = None
    if sampling.places.grid:
        everywhere = grid_places(plan, data, cases)
    elif plan.counted:
        everywhere = _sites(sampling, {name: own.parts for name, own in readings.items()})
    works = []
    for case, shared in zip(cases, shared_files(plan, data, cases, executor), strict=True):
        reach = reach_of(sampling, case) if readings else (case.start, case.start)
        parts = {
            name: [part for part in own.parts if part.overlaps(*reach)] for name, own in readings.items()
        }
        places = _sites(sampling, parts) if everywhere is None else everywhere
        bare = {name: [replace(part, sites={}) for part in own] for name, own in parts.items()}
        works.append(Work(case, places, bare, shared))
    units = {name: own.units for name, own in readings.items()}
    built = executor.map(partial(build_case, plan, data, cache, units), works, "Building samples")
    return assemble(plan, works, built, readings)


def input_problems(plan: Plan, data: Path) -> list[str]:
    """What stops a recipe before any file is read."""
    sampling, problems = plan.sampling, []
    if not data.is_dir():
        problems.append(f"The data folder {data} does not exist. Give it with --data.")
    if not sampling.sources:
        problems.append("The recipe has no [sources]. Name the model output to read.")
    if not plan.feeds:
        problems.append("No feature reads model output. Add some under [[features]].")
    if not sampling.places.grid and not any(label.type == "site" for label in sampling.labels.values()):
        problems.append("The rows have no places. Add a label measured at sites, or set places.grid.")
    return problems + timing_problems(plan)


def grid_places(plan: Plan, data: Path, cases: list[Case]) -> GridPoints:
    name = str(plan.sampling.places.grid)
    grid = _native_grid(plan, data, cases) if name == "native" else named_grid(name)
    if not len(places := GridPoints(grid).within(plan.sampling.domain)):
        raise InputError(f"No point of the grid ({grid}) lies in the recipe's [domain]. Check its limits.")
    return places


def _native_grid(plan: Plan, data: Path, cases: list[Case]) -> Grid:
    """That of the first member, in the first file that can be read."""
    column = next(column for column in plan.columns if column.summary.stored)
    errors = []
    for case in islice(cases, 0, None, max(1, len(cases) // _CASES_TRIED_FOR_A_GRID)):
        files = CaseFiles(plan, data, case)
        for tasks in schedule(dict.fromkeys(case.times, (column,))).values():
            for task in tasks.values():
                try:
                    return files.find(task.outputs[-1], column.summary.stored[0]).grid
                except InputError as error:
                    errors.append(error)
    raise InputError(f"No file gives the native grid. {errors[0] if errors else ''}")


def _sites(sampling: Sampling, parts: Mapping[str, list[Part]]) -> Sites:
    """A site has the position that its earliest file gives."""
    names = {
        sampling.observations_of(key): None for key, label in sampling.labels.items() if label.type == "site"
    }
    ordered = [part for name in names for part in parts[name]]
    return Sites.at({site: at for part in ordered[::-1] for site, at in part.sites.items()}, sampling)
