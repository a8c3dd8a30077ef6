"""Python-bound work on several cores, such as drawing, whose closures cannot be sent to another process."""

import gc
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from .threads import limit_threads, thread_count

Result = TypeVar("Result")

TASKS_PER_PROCESS = 2
_inherited: list[Callable[[int], Any]] = []


def _inherit(function: Callable[[int], Any]) -> None:
    # Progress bars wrap these streams in a lock, which another thread may have held at the fork.
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    gc.freeze()  # a search for cycles would copy every inherited page
    _inherited.append(function)


def _call_inherited(number: int) -> Any:
    with limit_threads(1):
        return _inherited[-1](number)


def map_forked(function: Callable[[int], Result], count: int) -> Iterator[Result]:
    """`function` of 0 to `count` − 1, in order. Only its results and the files that it writes come back.

    The first call runs here, so that what it imports is loaded once. Forking is safe only on Linux, and
    elsewhere all calls run here.
    """
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import current_process, get_context

    processes = min(thread_count(), (count - 1) // TASKS_PER_PROCESS)
    if processes < 2 or sys.platform != "linux" or current_process().daemon:
        yield from map(function, range(count))
        return
    yield function(0)
    pool = ProcessPoolExecutor(processes, get_context("fork"), _inherit, (function,))
    try:
        with warnings.catch_warnings():
            # The other threads show progress or are idle, and the children touch none of their locks.
            warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
            results = pool.map(_call_inherited, range(1, count))
        yield from results
    finally:
        pool.shutdown(cancel_futures=True)
