"""What is wrong or missing in a recipe's files, and what it will cost, before any work."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from ..errors import InputError
from ..grids import named_grid
from ..recipe.sampling import Sampling
from .building import grid_places, input_problems
from .cases import Case, list_cases
from .folder import CaseFiles
from .places import GridPoints, Sites
from .plan import Plan, make_plan
from .readings import indented, kinds_of, observation_paths, read_file, site_positions, with_site_names
from .schedule import Output, Reads, schedule
from .sources import Feed, find_files


@dataclass
class SamplingCheck:
    problems: list[str] = field(default_factory=list)
    """What would stop the run."""
    warnings: list[str] = field(default_factory=list)
    """What would cost some rows or members."""
    cases: int = 0
    times: int = 0
    files: int = 0
    """The paths of model output that are needed."""
    missing_files: list[str] = field(default_factory=list)
    features: int = 0
    rows: int | None = None
    """At most this many on a grid. At sites, judged by one observation file. None if unknown."""

    @property
    def memory_bytes(self) -> int | None:
        """Of the finished table."""
        return None if self.rows is None else self.rows * (4 * self.features + 80)


def check_sampling(sampling: Sampling, data: str | Path) -> SamplingCheck:
    """Looks for every file, and into the headers of one output of each member."""
    check, data = SamplingCheck(), Path(data)
    try:
        plan = make_plan(sampling.sample_side())
        check.problems += input_problems(plan, data)
        check.features = sum(plan.predictors)
        cases = list_cases(plan, data)
        check.cases, check.times = len(cases), sum(len(case.times) for case in cases)
        complete = _check_model_output(plan, data, cases, check)
        sites = _check_observations(plan, data, cases, check)
        if (grid := sampling.places.grid) and grid != "native":
            check.rows = check.times * len(GridPoints(named_grid(grid)).within(sampling.domain))
        elif grid and complete:
            check.rows = check.times * len(grid_places(plan, data, complete))
        elif not grid and sites:
            check.rows = check.times * sites
    except InputError as error:
        check.problems.append(str(error))
    return check


def _report(
    check: SamplingCheck, plan: Plan, missing: list[str], count: int, what: str, share: float
) -> None:
    if missing:
        message = f"{len(missing):,} of {count:,} {what} are missing. Fetch them, or check --data.\n"
        message += indented(missing)
        (check.problems if share > plan.sampling.cases.most_lost else check.warnings).append(message)


def _check_model_output(plan: Plan, data: Path, cases: list[Case], check: SamplingCheck) -> list[Case]:
    """Returns the cases that have some files."""
    present: dict[str, bool] = {}
    suffices: dict[tuple[Feed | None, tuple[bool, ...]], bool] = {}
    examples: dict[Feed | None, tuple[Case, datetime, set[Output]]] = {}
    lost, usable, missing, reads = 0, [], set[str](), Reads(plan.columns)
    for case in cases:
        outputs = {time: reads.outputs(time) for time in case.times}
        read_at = {output: time for time, own in outputs.items() for output in own}
        paths = {output: output.patterns(case) for output in read_at}
        new = (pattern for own in paths.values() for pattern in own if pattern not in present)
        present |= {pattern: bool(found) for pattern, found in find_files(data, new).items()}
        whole = set()
        for output, own in paths.items():
            there = tuple(present[pattern] for pattern in own)
            # Several paths may be alternatives, or parts of a whole. Only the headers can tell which.
            if (key := (output.feed, there)) not in suffices:
                suffices[key] = all(there) or (
                    any(there)
                    and not any(_absent_fields(plan, data, case, read_at[output], {output}).values())
                )
            if suffices[key]:
                whole.add(output)
            else:
                missing.update([each for each in own if not present[each]] if any(there) else own[:1])
        for time, read in outputs.items():
            feeds, short = ({each.feed for each in own} for own in (read, read - whole))
            lost += len(feeds - short) < plan.sampling.cases.least_members * len(feeds)
            for feed in {each.feed for each in read & whole} - examples.keys():
                examples[feed] = case, time, {each for each in whole if each.feed is feed}
        if whole:
            usable.append(case)
    check.files, check.missing_files = sum(present.values()) + len(missing), sorted(missing)
    _report(check, plan, check.missing_files, check.files, f"model files in {data}", lost / check.times)
    for example in filter(None, map(examples.get, plan.feeds)):
        for message, needed in _absent_fields(plan, data, *example).items():
            (check.problems if needed and len(plan.feeds) == 1 else check.warnings).append(message)
    return usable


def _absent_fields(plan: Plan, data: Path, case: Case, time: datetime, among: set[Output]) -> dict[str, bool]:
    """Why each field of one time is not found in some outputs, and whether a row needs it."""
    files = CaseFiles(plan, data, replace(case, steps=(), times=(time,)))
    needed = {(column.summary, column.shift) for column in plan.columns if not column.optional}
    errors: dict[str, tuple[str, bool]] = {}
    for (summary, shift, _), task in schedule({time: plan.columns})[time].items():
        there = [each for each in task.outputs if each in among]
        for stored in summary.stored if there else ():
            try:
                files.find(there[-1], stored)
            except InputError as error:
                if (summary, shift) in needed or stored.name not in errors:
                    errors[stored.name] = str(error), (summary, shift) in needed
    return dict(sorted(errors.values(), key=lambda each: each[1]))


def _check_observations(plan: Plan, data: Path, cases: list[Case], check: SamplingCheck) -> int:
    """Reads the smallest file of each entry. Returns a guess at the number of sites."""
    sampling, sites = plan.sampling, 0
    for name in dict.fromkeys(map(sampling.observations_of, sampling.labels)):
        files = sampling.observations[name]
        paths, missing, unused = observation_paths(files, data, cases)
        types = {
            label.type for key, label in sampling.labels.items() if sampling.observations_of(key) == name
        }
        count = len(paths) + len(missing)
        share = 0 if types == {"outlook"} else len(missing) / count
        _report(check, plan, missing, count, f"files of the observations {name!r} in {data}", share)
        check.warnings += [f"{data / template} matches no file." for template in unused]
        if not paths:
            continue
        try:
            frame = read_file(files, data, min(paths, key=lambda path: path.stat().st_size))
        except InputError as error:
            (check.problems if 1 / len(paths) > sampling.cases.most_lost else check.warnings).append(
                str(error)
            )
            continue
        if len(paths) == 1 and (lacking := set(kinds_of(sampling, name)) - set(frame.attrs["periods"])):
            check.problems.append(
                f"{paths[0]} holds no {', '.join(sorted(lacking))}. Check the labels' `kind`."
            )
        if "site" in types:
            count = len(Sites.at(site_positions(with_site_names(frame)), sampling))
            sites = max(sites, len(paths) if count == 1 else count)
    return sites
