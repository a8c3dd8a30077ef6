"""The groups, each run in a process of its own, so that one's memory or crash does not touch another."""

import importlib
import multiprocessing
import resource
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .harness import Result, attempt, peak_memory

NAMES = sorted(path.stem.removeprefix("time_") for path in Path(__file__).parent.glob("time_*.py"))
WITH_PAPER_SIZE = ["demos", "gust", "learn", "severe"]
WITH_GROWTH = [name for name in NAMES if name not in ("demos", "startup")]
MEMORY_CAP = 8 * 2**30
"""On a process's data, which includes what libraries reserve and never touch."""


def results_of(module, size):
    """Each result as it comes."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send_results, args=(module, size, sender))
    process.start()
    sender.close()
    with receiver, suppress(EOFError):
        while True:
            yield receiver.recv()
    process.join()
    if process.exitcode:
        yield Result("The rest", note=f"the process ended with status {process.exitcode}", failed=True)


def _send_results(module, size, sender):
    if size.for_growth:
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))  # its children inherit this
    for result in attempt(lambda: importlib.import_module(module).run(size), name="The rest"):
        sender.send(replace(result, peak=result.peak or peak_memory()))
