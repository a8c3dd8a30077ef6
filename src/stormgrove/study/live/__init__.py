"""`--latest`: the files of the newest complete run, fetched once and safely under cron."""

import hashlib
import json
import re
import shutil
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ...archives import Download, discard_others, download, utc_now
from ...errors import InputError, NotPublishedError
from ...forecasting import plan_of, state_time
from ...forecasting.state import counter_definitions
from ...learn import Model
from ...recipe.sampling import Sampling
from ...recipe.sampling_inputs import HOUR
from ...samples.plan import Plan
from ...samples.schedule import Output
from ...samples.sources import Feed, fill
from ...tasks import fingerprint, write_text
from ..fetching import merged, raise_failures
from .cycles import Cycle, Cycles, live_sampling

LONGEST_WAIT = 600
"""Seconds to wait for another forecast that uses the same folder."""
MOST_RUNS_BACK = 48


@dataclass(frozen=True)
class LiveRun:
    """What `Forecaster` needs for one run, and where its products go."""

    run: datetime
    done: bool
    """The products are already there, from the same run, model and settings."""
    out: list[Path]
    files: dict[str, list[Path]]
    times: list[datetime]
    state: Path
    sampling: Sampling
    fallback: str | None
    """A sentence for every product, if a newer run is late."""


@contextmanager
def latest_run(
    model: Model,
    out: Sequence[str | Path],
    settings: Any = None,
    *,
    sites: Any = None,
    archive: str | None = None,
    address: str | None = None,
    folder: str | Path | None = None,
    fall_back: int = 1,
    last_lead: int | None = None,
    now: datetime | None = None,
) -> Iterator[LiveRun]:
    """Fetch the newest complete run. If the block ends well, the run is recorded and its state is kept.

    Args:
        out: The products' paths, which may hold `{run:%Y%m%d%H}`.
        settings: Whatever else shapes the products, so that a change of it makes them again.
        sites: Whatever names the forecast's places, if they are not the grid.
        archive: The weather model to read, in place of the one that the model was trained on.
        address: Another base address for its archive.
        folder: Where downloads and state are kept; by default a hidden folder beside the first product.
        fall_back: How many runs to go back when one is late.
        last_lead: In hours; by default the run's last.

    Raises:
        NotPublishedError: No run is complete yet, or another forecast holds the folder for too long.
    """
    if not 0 <= fall_back <= MOST_RUNS_BACK:
        raise InputError(f"--fall-back is {fall_back}. Give a number of runs from 0 to {MOST_RUNS_BACK}.")
    model = model.portable()
    sampling = live_sampling(plan_of(model).sampling, archive, address)
    cycles = Cycles(plan_of(model, sampling), None if last_lead is None else min(last_lead, 9999) * HOUR)
    now = now or utc_now()
    _filled(out, now)
    kept = _Folder(_own_folder(out, folder), cycles.plan, sites)
    with kept.locked():
        cycle, feeds, fallback = _newest_complete(cycles, kept, now, fall_back)
        files: dict[str, list[Path]] = {feed.name: [] for feed in feeds}
        for (feed, _, _), each in cycle.outputs.items():
            if feed in feeds and (path := kept.downloads / each.path).is_file():
                files[feed.name].append(path)
        paths = _filled(out, cycle.run)
        made_from = fingerprint(
            cycle.run, cycle.times, sorted(files), fallback, model, sampling, settings, sites
        )
        done = kept.has_made(paths, made_from)
        with kept.state_for(cycle.run, copy=not done) as state:
            yield LiveRun(cycle.run, done, paths, files, cycle.times, state, sampling, fallback)
        if not done:
            kept.record(paths, made_from)


def _filled(out: Sequence[str | Path], run: datetime) -> list[Path]:
    try:
        return [Path(fill(str(each), run=run)) for each in out]
    except ValueError as error:
        raise InputError("In --out, the only placeholder is the run's time, as in {run:%Y%m%d%H}.") from error


def _own_folder(out: Sequence[str | Path], folder: str | Path | None) -> Path:
    """It is named for the first product, so that forecasts that share `folder` keep apart."""
    if not (out or folder):
        raise InputError("Give `out`, or a `folder` for the downloads.")
    first = Path(out[0] if out else "forecast").absolute()
    fixed = Path(*takewhile(lambda part: "{" not in part, first.parent.parts))
    name = re.sub(r"[^\w.]+", "-", str(first.relative_to(fixed))).strip("-")
    if folder:
        return Path(folder) / f"{name}-{zlib.crc32(bytes(fixed)):08x}"
    return fixed / ".live" / name


def _newest_complete(
    cycles: Cycles, kept: "_Folder", now: datetime, fall_back: int
) -> tuple[Cycle, list[Feed], str | None]:
    """The run to use, its members that are whole, and a sentence if it stands in for a late one."""
    due = cycles.newest(now - cycles.complete_after)
    runs = [cycles.newest(now)]
    while sum(run <= due for run in runs) <= fall_back:
        runs.append(cycles.newest(runs[-1] - cycles.every))
    candidates = [cycles.cycle(run, kept.counted_before(run)) for run in runs]
    discard_others((each for cycle in candidates for each in cycle.outputs.values()), kept.downloads)
    name, reasons = str(cycles.source.archive).upper(), {}
    for cycle in candidates:
        feeds, reasons[cycle.run] = _fetch(cycle, cycles.plan, kept.downloads, overdue=cycle.run <= due)
        if feeds and cycle.run >= due:
            return cycle, feeds, None
        if feeds:
            late = f"The {name} run of {_spoken(due)} is late"
            return cycle, feeds, f"{late}, so this forecast is from that of {_spoken(cycle.run)}."
    older = f", nor is any back to {_spoken(runs[-1])}" if fall_back else ""
    raise NotPublishedError(
        f"The {name} run of {_spoken(due)} is not complete yet{older}. Try again later, or raise "
        f"--fall-back. {reasons[due]}"
    )


def _spoken(run: datetime) -> str:
    return f"{run:%Y-%m-%d %H} UTC"


def _fetch(cycle: Cycle, plan: Plan, folder: Path, *, overdue: bool) -> tuple[list[Feed], str]:
    """The members that are whole, or none and the reason if they are too few.

    A run waits for all its members until it is overdue. Then the forecast names those that it goes without.
    """
    last = {output.feed: output for output in sorted(cycle.required, key=lambda each: (each.valid, each.run))}
    newest = min(feed.member.lag for feed in plan.feeds)
    leaders = [feed for feed in plan.feeds if feed.member.lag == newest]
    least = plan.sampling.cases.least_members * len(plan.feeds) if overdue else len(plan.feeds)
    whole, reason = list(plan.feeds), ""
    # Leads are published in order, so a run that is not ready costs one request, for its last.
    stages: list[Any] = [[last[feed] for feed in leaders if feed in last], cycle.required, cycle.outputs]
    for stage in stages:
        outputs: list[Output] = [output for output in stage if output.feed in whole]
        downloads: list[Download] = [cycle.outputs[output] for output in outputs]
        fetched = download(merged(downloads), folder)
        raise_failures(fetched)
        for path in fetched.own:
            warnings.warn(f"{folder / path} was changed after it was fetched. Delete it.", stacklevel=2)
        for output in cycle.required.intersection(outputs):
            if (absence := fetched.absent.get(cycle.outputs[output].path)) and output.feed in whole:
                whole.remove(output.feed)
                reason = absence
        if len(whole) < least or set(leaders).isdisjoint(whole):
            return [], reason
    return whole, ""


class _Folder:
    """What one forecast keeps from run to run: downloads, the counters' state, and what it last wrote."""

    def __init__(self, path: Path, plan: Plan, sites: Any) -> None:
        self.path, self.downloads, self._record = path, path / "downloads", path / "written.json"
        sources = [[feed.name, feed.source.archive, feed.source.lead] for feed in plan.feeds]
        identity = json.dumps(
            [counter_definitions(plan), sources, plan.sampling.domain, plan.sampling.places, sites],
            default=str,
        )
        self._prefix = f"state-{hashlib.sha256(identity.encode()).hexdigest()[:12]}-"

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / "lock").acquire(timeout=LONGEST_WAIT)
        except Timeout as error:
            raise NotPublishedError(
                f"Another forecast is still using {self.path}. Try again later."
            ) from error
        with held:
            for leftover in self.path.glob(".partial-*"):
                leftover.unlink()
            yield

    def _state_of(self, run: datetime) -> Path:
        return self.path / f"{self._prefix}{run:%Y%m%d%H}.npz"

    def _state_before(self, run: datetime) -> Path | None:
        """Each run starts from an earlier run's state, so making it again gives the same counts."""
        states = self.path.glob(f"{self._prefix}*.npz")
        return max((each for each in states if each < self._state_of(run)), default=None)

    def counted_before(self, run: datetime) -> datetime | None:
        while state := self._state_before(run):
            try:
                return state_time(state)
            except InputError:
                warnings.warn(f"{state} was unreadable, and has been removed.", stacklevel=2)
                state.unlink()
        return None

    @contextmanager
    def state_for(self, run: datetime, *, copy: bool) -> Iterator[Path]:
        """A working copy of the state, which is kept only if the block ends well."""
        working, earlier = self.path / ".partial-state.npz", self._state_before(run)
        try:
            if earlier and copy:
                shutil.copyfile(earlier, working)
            yield working
            if working.exists():
                working.replace(self._state_of(run))
                for old in set(self.path.glob("state-*-*.npz")) - {earlier, self._state_of(run)}:
                    old.unlink()
        finally:
            working.unlink(missing_ok=True)

    def _written(self) -> dict[str, str]:
        with suppress(FileNotFoundError, ValueError):
            return dict(json.loads(self._record.read_bytes()))
        return {}

    def has_made(self, products: list[Path], made_from: str) -> bool:
        """A name with `{time}` stands for a map of each lead."""
        written = self._written()
        return bool(products) and all(
            ("{time}" in each.name or each.exists()) and written.get(str(each.resolve())) == made_from
            for each in products
        )

    def record(self, products: list[Path], made_from: str) -> None:
        same = {path: made for path, made in self._written().items() if made == made_from}
        write_text(self._record, json.dumps(same | {str(each.resolve()): made_from for each in products}))
