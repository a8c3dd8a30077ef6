"""The model output that a recipe reads, as a list to download."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from ..recipe.sampling import Sampling
from .cases import Case, list_cases
from .plan import make_plan
from .schedule import Output, Reads


@dataclass(frozen=True)
class NeededInput:
    """One output of one member's run."""

    source: str
    member: str
    """What `{member}` stands for."""
    run: datetime | None
    valid: datetime
    fields: frozenset[str]
    """Catalogue names. `fields.ingredients` tells what may stand in for one that is not stored."""
    paths: tuple[str, ...]
    """The source's paths for it, below the data folder."""
    required: bool = True
    """If false, it is read only where an accumulation or mean must be made up from earlier outputs."""

    @property
    def lead(self) -> timedelta | None:
        return None if self.run is None else self.valid - self.run


def needed_inputs(sampling: Sampling, data: str | Path = ".") -> list[NeededInput]:
    """All the model output that a recipe reads, in order of time. Only a storm table is read from `data`."""
    plan = make_plan(sampling.sample_side())
    found: dict[tuple[str, datetime | None, datetime, tuple[str, ...]], NeededInput] = {}

    def add(case: Case, output: Output, fields: set[str], required: bool) -> None:
        assert output.feed
        _, run, valid = output
        paths = tuple(output.patterns(case))
        if known := found.get(key := (output.feed.id, run, valid, paths)):
            fields, required = fields | known.fields, required or known.required
        found[key] = NeededInput(
            output.feed.source_name, output.feed.id, run, valid, frozenset(fields), paths, required
        )

    every, counted = Reads(plan.columns), Reads(plan.counters)
    for case in list_cases(plan, Path(data)):
        for both in every.at(case.times), counted.at(sorted({*case.steps} - {*case.times})):
            for outputs, required in zip(both, (True, False), strict=True):
                for output, fields in outputs.items():
                    add(case, output, fields, required)
    return sorted(
        found.values(), key=lambda each: (each.valid, each.run or each.valid, each.source, each.member)
    )
