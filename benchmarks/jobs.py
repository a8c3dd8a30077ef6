"""A whole job, timed as a command beside its peers' scripts, and as a call beside the first of them.

Commands and scripts are new processes, so start-up counts. Calls on both sides have their libraries loaded.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir, contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

from . import peers
from .harness import Result, attempt, timed

# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""
PEERS_LIBRARIES = "sklearn.ensemble", "sklearn.inspection", "matplotlib.pyplot", "xarray", "scipy.ndimage"


@dataclass(frozen=True)
class Peer:
    name: str
    script: str
    """A function in `peers` and its arguments, such as "tables.describe table.csv"."""
    compare: Callable[[], str] | None = None
    """A note on what the two sides wrote."""


@dataclass(frozen=True)
class Job:
    about: str
    line: str
    """What follows `stormgrove`."""
    call: partial | None = None
    peers: tuple[Peer, ...] = ()
    writes: str | None = None
    """Deleted before each try, so that nothing is resumed."""

    def title(self, prefix):
        return f"`{prefix}`: {self.about}" if self.about else f"`{prefix}`"

    @property
    def command(self):
        return self.line.split()[0]

    def clear(self):
        if self.writes and (path := Path(self.writes)).exists():
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)


@dataclass(frozen=True)
class Process:
    seconds: float
    peak: float
    """Megabytes."""
    printed: list[str]


def grib_scripts(function, arguments, compare=None):
    """One script with each of two readers, the quicker first."""
    readers = "ecCodes", "cfgrib"
    return tuple(
        Peer(f"{each} script", f"model_output.{function} {each} {arguments}", compare) for each in readers
    )


@contextmanager
def scratch_folder():
    """The working folder, for the time being."""
    with tempfile.TemporaryDirectory() as name, chdir(name):
        yield


def process(module, line, *, repeats=3, before=lambda: None, **environment):
    """The quickest of a few runs of `python -m`."""
    paths = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    command, runs = [sys.executable, "-S", "-c", LAUNCHER, sys.executable, "-m", module, *line.split()], []

    def once():
        given = os.environ | {"PYTHONPATH": paths, "MPLBACKEND": "Agg"} | environment
        done = subprocess.run(command, env=given, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{module} {line} failed:\n{done.stderr}")
        *printed, last = done.stdout.splitlines()
        seconds, peak = map(float, last.split())
        runs.append(Process(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, printed))

    timed(once, repeats=repeats, before=before)
    return min(runs, key=lambda each: each.seconds)


def report_size(folder):
    figures = len(list(Path(folder).glob("figures/*")))
    return f"report of {Path(folder, 'report.html').stat().st_size / 1e6:.1f} MB, {figures} figures"


def forecasts_differ(ours, theirs):
    import xarray

    own, other = (xarray.load_dataset(path)["forecast"].values for path in (ours, theirs))
    return f"the two sides' chances differ by {abs(own - other).mean():.3f} on average"


def _notes(*parts):
    return "; ".join(filter(None, parts))


def _as_command(job, given, size):
    ours = process("stormgrove", job.line, before=job.clear)
    report = job.writes and Path(job.writes, "report.html").exists() and report_size(job.writes)
    row = partial(Result, job.title(job.command), given, ours.seconds, peak=ours.peak)
    if size.for_growth or not job.peers:
        yield row(note=_notes(f"peak {ours.peak:,.0f} MB", report))
        return
    for peer in job.peers:
        theirs = process("benchmarks.peers", peer.script)
        part = peers.Part(*json.loads(theirs.printed[-1]))
        memory = f"peak {ours.peak:,.0f} MB against {theirs.peak:,.0f}"
        note = _notes(memory, report, part.note, peer.compare and peer.compare())
        yield row(peer.name, theirs.seconds + part.seconds_left, note=note)


def _as_call(job, given, size):
    twice = {"repeats": 2, "patience": 6}  # the first call may still import something
    seconds, _ = timed(job.call, before=job.clear, **twice)
    row = partial(Result, job.title(f"sg.{job.call.func.__name__}"), given, seconds)
    if size.for_growth or not job.peers:
        yield row()
        return
    for library in PEERS_LIBRARIES:
        import_module(library)
    with redirect_stdout(io.StringIO()):
        peer_seconds, part = timed(partial(peers.call, *job.peers[0].script.split()), **twice)
    yield row(job.peers[0].name, peer_seconds + part.seconds_left, note=part.note)


def run_jobs(jobs, given, size):
    """In order, in the working folder: a job may read what an earlier one wrote."""
    for job in jobs:
        yield from attempt(_as_command, job, given, size, name=job.title(job.command))
        if job.call:
            yield from attempt(_as_call, job, given, size, name=job.title(f"sg.{job.call.func.__name__}"))


def first_use(job, given):
    """With no compiled kernels, and then again with those that it compiled."""
    with tempfile.TemporaryDirectory() as kernels:
        cold, warm = (
            process("stormgrove", job.line, repeats=1, before=job.clear, NUMBA_CACHE_DIR=kernels)
            for _ in range(2)
        )
    note = f"{warm.seconds:.1f} s the next time; peak {cold.peak:,.0f} MB"
    yield Result(f"{job.title(job.command)}, first use after installing", given, cold.seconds, note=note)
