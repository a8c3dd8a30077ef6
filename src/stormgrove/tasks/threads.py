"""One thread budget, shared by our kernels and by the libraries."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Event
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_budget: ContextVar[int | None] = ContextVar("thread_budget", default=None)
_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)


@cache
def _usable_cores() -> int:
    from loky import cpu_count  # honours affinity and container quotas, unlike os.cpu_count

    return cpu_count()


def thread_count() -> int:
    """How many threads the calling task may use."""
    setting = os.environ.get("STORMGROVE_THREADS", "")
    return _budget.get() or (int(setting) if setting.isdigit() else 0) or _usable_cores()


@contextmanager
def limit_threads(count: int) -> Iterator[None]:
    token = _budget.set(max(1, count))
    try:
        yield
    finally:
        _budget.reset(token)


@contextmanager
def serial_blas() -> Iterator[None]:
    """One thread for BLAS, whose long sums otherwise round differently on each number of cores."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield


def stop_if_abandoned() -> None:
    """End a thread's long work once Ctrl-C, or an error in another thread, has made it useless."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise CancelledError


def stream_threads(function: Callable[[Item], Result], items: Sequence[Item], most: int) -> Iterator[Result]:
    """Results in order, from at most `most` threads that share the budget."""
    budget, outer = thread_count(), _abandoned.get()
    threads, abandoned = min(budget, most, len(items)), outer or Event()

    def within_share(item: Item) -> Result:
        _budget.set(budget // threads)
        _abandoned.set(abandoned)
        stop_if_abandoned()
        return function(item)

    if threads <= 1:
        for item in items:
            stop_if_abandoned()
            yield function(item)
        return
    with ThreadPoolExecutor(threads) as pool:
        try:
            yield from pool.map(within_share, items)
        finally:
            if outer is None:
                abandoned.set()


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Results in order, for work that releases the GIL. Nested calls share the budget."""
    items = list(items)
    return list(stream_threads(function, items, len(items)))
