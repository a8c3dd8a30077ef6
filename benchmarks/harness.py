"""What all benchmarks share: the sizes, the clock, and the form of a result.

A group is a module `time_NAME` here whose `run(size)` yields a `Result` for each job and peer.
"""

import multiprocessing
import resource
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import stormgrove

GOAL = 2
"""Times as fast as the peer, unless a job sets its own target."""
GROWTH = 10
SHARES = {"small": 0.1, "usual": 1, "large": GROWTH}


@dataclass(frozen=True)
class Size:
    name: str
    """One of `SHARES`, or "paper"."""
    for_growth: bool = False
    """Then there are no peers, and no jobs whose input cannot grow."""

    def of(self, usual):
        return max(1, round(usual * SHARES[self.name]))

    def peer(self, function, scale=1, **options):
        """A peer's seconds, times `scale` if it does only a part of the job."""
        return None if self.for_growth else timed(function, **options)[0] * scale


@dataclass(frozen=True)
class Result:
    job: str
    """The same at every size."""
    given: str = ""
    """How much input there was."""
    seconds: float | None = None
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = GOAL
    """The least ratio of the peer's time to ours. "At most 1.3 times the peer" is 1 / 1.3."""
    note: str = ""
    """Anything else measured: skill, a file's size, an extrapolation."""
    peak: float | None = None
    """Megabytes, of a job that had a process of its own. For others the group's process is measured."""
    failed: bool = False

    @property
    def ratio(self):
        return self.peer_seconds / self.seconds if self.peer_seconds and self.seconds else None


def timed(function, *, repeats=3, patience=1.5, before=lambda: None):
    """The least wall time of up to `repeats` calls, and the last result.

    Slow jobs run once, unless that call compiled a kernel, or may have been slow from its imports.
    """
    times, was_cold = [], False
    forget_peak()
    while was_cold or (len(times) < repeats and sum(times) < patience):
        result = None  # the last one would count towards the peak
        before()
        began, modules, start = time.time(), len(sys.modules), time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
        has_imported = len(sys.modules) > modules and times[0] < 5
        was_cold = len(times) == 1 and times[0] > 0.1 and (has_imported or _compiled_since(began))
    return min(times), result


def _compiled_since(moment):
    return any(path.stat().st_mtime > moment for path in Path(stormgrove.__file__).parent.rglob("*.nbc"))


def attempt(part, *given, name=None):
    """The results of `part(*given)`. If it fails, a row says so and the other parts still run."""
    try:
        yield from part(*given)
    except Exception as error:
        traceback.print_exc(limit=-4)
        last_line = f"{error}".strip().rpartition("\n")[2]
        yield Result(name or part.__name__, note=f"{type(error).__name__}: {last_line[:200]}", failed=True)


def in_new_process(function, *given):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(function, *given).result()


def first_call(function, *given):
    """Its seconds in a new process, which has imported the function's module and done nothing else."""
    return in_new_process(_once, function, *given)


def _once(function, *given):
    start = time.perf_counter()
    function(*given)
    return time.perf_counter() - start


def forget_peak():
    """Only Linux can. Elsewhere a peak is that of the process so far."""
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")


def peak_memory():
    """The most resident megabytes of this process since `forget_peak`, which `timed` calls."""
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
