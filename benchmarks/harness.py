"""What all benchmarks share: the clock, and the form of a result.

A benchmark is a module here with `run(size)`, which yields a `Result` for each job.
"""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    job: str
    """What was done, and on how much."""
    seconds: float | None = None
    peer: str | None = None
    peer_seconds: float | None = None
    target: float | None = None
    """The least ratio of the peer's time to ours. "At most 1.3 times the peer" is 1 / 1.3."""
    note: str = ""
    """Anything else measured: memory, skill, an extrapolation."""

    @property
    def ratio(self):
        return self.peer_seconds / self.seconds if self.peer_seconds and self.seconds else None


def timed(function, *, repeats=3, patience=1.5):
    """The least wall time of up to `repeats` calls, and the last result. Slow jobs run once."""
    times = []
    while len(times) < repeats and sum(times) < patience:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result
