"""Independent tasks on this process, on local workers or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from ..errors import InputError
from .progress import track
from .threads import limit_threads, serial_blas, stream_threads, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

ATTEMPTS = 3
CONNECT_SECONDS = 15


class Executor:
    """Runs tasks in this process, `at_once` of them side by side on threads.

    A task is a picklable function of one small item. It reads its inputs from the shared folder and may
    be run again if its worker dies, so it must be safe to repeat.
    """

    in_process = True

    def __init__(self, at_once: int = 1) -> None:
        self.at_once = at_once

    def map(self, function: Callable[[Item], Result], items: Sequence[Item], label: str) -> list[Result]:
        """Results in the order of `items`. The first error is raised."""
        return list(track(self._results(function, items), label, len(items)))

    def _results(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        # The first runs alone, because threads that import libraries at the same time can fail.
        yield from map(function, items[:1])
        yield from stream_threads(function, items[1:], self.at_once)


def _run_limited(function: Callable[[Item], Result], threads: int, item: Item) -> Result:
    with limit_threads(threads), serial_blas():
        return function(item)


def _workers_died(count: int) -> InputError:
    return InputError(
        f"Workers died {count} times on one task, most often for want of memory. "
        "Run again with fewer --workers or more memory for each; finished work is kept."
    )


class LocalWorkers(Executor):
    in_process = False

    def __init__(self, workers: int) -> None:
        self.workers = workers

    def _results(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        from loky import BrokenProcessPool, get_reusable_executor

        task = partial(_run_limited, function, max(1, thread_count() // self.workers))
        done = deaths = 0
        while done < len(items):
            pool = get_reusable_executor(self.workers, timeout=60)
            try:
                for result in pool.map(task, items[done:]):
                    done, deaths = done + 1, 0
                    yield result
            except BrokenProcessPool as error:
                deaths += 1
                if deaths == ATTEMPTS:
                    raise _workers_died(deaths) from error
            except BaseException:
                # After an error or Ctrl-C, the workers would go on with the tasks that they hold.
                pool.shutdown(kill_workers=True)
                raise


def _run_on_dask(function: Callable[[Item], Result], boxed: Callable[[], Item]) -> Result:
    from distributed import get_worker

    # Workers often share a machine, so a task takes more than one thread only where it is told to.
    owns_its_cores = get_worker().state.nthreads == 1 and "STORMGROVE_THREADS" in os.environ
    return _run_limited(function, thread_count() if owns_its_cores else 1, boxed())


def _unbox(item: Item) -> Item:
    return item


class DaskWorkers(Executor):
    in_process = False

    def __init__(self, client: Any) -> None:
        self.client = client

    def _results(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        from distributed import KilledWorker

        # Boxed, because Dask would look inside lists and dataclasses for graphs of its own.
        boxed = [partial(_unbox, item) for item in items]
        futures = self.client.map(partial(_run_on_dask, function), boxed, pure=False)
        try:
            for future in futures:
                yield future.result()
        except KilledWorker as error:
            raise _workers_died(error.allowed_failures + 1) from error
        finally:
            self.client.cancel(futures)


@contextmanager
def open_executor(workers: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """`workers` local processes, the Dask scheduler at `scheduler`, or by default this process."""
    if workers is not None and workers < 1:
        raise InputError(f"--workers is {workers}. Give 1 or more.")
    if scheduler is None:
        yield LocalWorkers(workers) if workers and workers > 1 else Executor()
        return
    if workers is not None:
        raise InputError("Give --workers for local cores or --scheduler for a cluster, not both.")
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Install Stormgrove with its `cluster` extra.") from error
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler!r}. Check the address. {error}") from error
    with client:
        yield DaskWorkers(client)
