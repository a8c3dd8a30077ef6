"""One thread budget, shared by our kernels and by the libraries."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_budget: ContextVar[int | None] = ContextVar("thread_budget", default=None)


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


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Results in order, for work that releases the GIL. Nested calls share the budget."""
    items = list(items)
    budget = thread_count()
    threads = min(budget, len(items))
    if threads <= 1:
        return [function(item) for item in items]

    def within_share(item: Item) -> Result:
        with limit_threads(budget // threads):
            return function(item)

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(within_share, items))
