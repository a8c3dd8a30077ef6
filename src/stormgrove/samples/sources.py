"""Which run, and which files, each member gives to a row."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, lru_cache
from pathlib import Path
from string import Formatter

from ..errors import InputError
from ..fields import is_model_output
from ..recipe.sampling import Sampling
from ..recipe.sampling_inputs import HOUR, Member, Source

EPOCH = datetime(1970, 1, 1)


def floor_time(time: datetime, step: timedelta) -> datetime:
    return time - (time - EPOCH) % step


@dataclass(frozen=True, eq=False)
class Feed:
    """One member of one source. A source without members is its own."""

    source_name: str
    source: Source
    member: Member

    @property
    def name(self) -> str:
        return self.member.name

    @property
    def id(self) -> str:
        return self.member.id or self.member.name

    @property
    def lacks(self) -> set[str]:
        return {*self.source.lacks, *self.member.lacks}

    def run_for(self, time: datetime) -> datetime | None:
        """The run that a row of this time reads, if the source has runs."""
        if self.source.lead is None:
            return None
        return floor_time(time - self.source.lead, self.source.runs_every) - self.member.lag

    def reaches(self, run: datetime | None, valid: datetime) -> bool:
        return run is None or self.member.last_lead is None or valid - run <= self.member.last_lead

    def patterns(self, run: datetime | None, valid: datetime, case: str, start: datetime) -> list[str]:
        """Its paths for one output. A storm's simulation is taken to begin at the storm's `start`."""
        run = run or start
        known = {"run": run, "valid": valid, "lead": (valid - run) // HOUR, "member": self.id, "case": case}
        return [fill(template, **known) for template in self.source.path]


def feeds_of(sampling: Sampling) -> list[Feed]:
    """Every member of the recipe. A model trained on a table reads whatever files it is given."""
    sources = sampling.sources or {"model": Source(path=("*",))}
    feeds = [
        Feed(name, source, member)
        for name, source in sources.items()
        for member in source.members or [Member(name=name)]
    ]
    names = [feed.name for feed in feeds]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"Two members are named {twice!r}. Give each its own name, and `id` for its path.")
    for feed in feeds:
        if feed.source.lead is None and (feed.member.lag or feed.member.last_lead):
            raise InputError(f"The member {feed.name!r} has a lag or last lead, so give its source a `lead`.")
    return feeds


@cache
def _parts(template: str) -> list[tuple[str, str | None, str | None, str | None]]:
    return list(Formatter().parse(template))


def fill(template: str, **known: object) -> str:
    parts = []
    for text, name, form, _ in _parts(template):
        if name and name not in known:
            raise InputError(f"{{{name}}} has no meaning in the path {template!r}. Use {{valid:%Y%m%d}}.")
        parts += [text, _written(known[name], form) if name else ""]
    return "".join(parts)


@lru_cache(maxsize=512)
def _written(value: object, form: str | None) -> str:
    return format(value, form or ("%Y%m%d%H" if isinstance(value, datetime) else ""))


def find_files(data: Path, patterns: Iterable[str]) -> dict[str, list[Path]]:
    """The files and Zarr stores of each path, in which only `*` is special. A folder is listed only once."""

    @cache
    def listed(pattern: str) -> list[str]:
        escaped = "".join(part if "*" in part else glob.escape(part) for part in re.split(r"(\*+)", pattern))
        return glob.glob(escaped, root_dir=data, recursive=True)  # noqa: PTH207

    def matching(pattern: str) -> list[str]:
        name = os.path.basename(pattern)  # noqa: PTH119
        if "*" not in name or name.startswith((".", "**")):
            return listed(pattern) if "*" in pattern else [pattern]
        texts = name.split("*")
        longest, whole = max(texts, key=len), ".*".join(map(re.escape, texts))
        likely = [each for each in listed(pattern.removesuffix(name) + "*") if longest in each]
        return [each for each in likely if re.fullmatch(whole, os.path.basename(each))]  # noqa: PTH119

    def is_input(name: str) -> bool:
        # A season asks this of a quarter of a million paths, and making a Path takes longer than the look.
        path = os.path.join(data, name)  # noqa: PTH118
        if os.path.isfile(path):  # noqa: PTH113
            return not name.endswith(".idx")
        return os.path.isdir(path) and is_model_output(path)  # noqa: PTH112

    return {
        pattern: sorted(data / name for name in matching(pattern) if is_input(name))
        for pattern in dict.fromkeys(patterns)
    }


def shown(path: Path, data: Path) -> str:
    return str(path.relative_to(data) if path.is_relative_to(data) else path)
