"""Steps run on one pool of threads. Results come back in order, whatever the thread count."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import Any, TypeAlias, TypeVar

from bordercase.base.errors import InputError

Task = TypeVar("Task")
Part = TypeVar("Part")
# `map(step, tasks)`, run somewhere.
Runner: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
POOL_NAME = "bordercase-"


def thread_count() -> int:
    """BORDERCASE_THREADS if it is set, else the cores that this process may use."""
    setting = os.environ.get("BORDERCASE_THREADS")
    if not setting:
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"BORDERCASE_THREADS must be a whole number from 1, not {setting!r}.")
    return int(setting)


def in_parallel(step: Callable[[Task], Part], tasks: Iterable[Task]) -> Iterator[Part]:
    """`map(step, tasks)`, with only a few tasks under way at a time, so that memory stays flat."""
    rest = iter(tasks)
    first = list(islice(rest, 2))
    nested = threading.current_thread().name.startswith(POOL_NAME)  # it would wait for itself
    if len(first) < 2 or nested or (threads := thread_count()) == 1:
        yield from map(step, chain(first, rest))
        return
    pending: deque[Future[Part]] = deque()
    try:
        for task in chain(first, rest):
            pending.append(_pool(threads, os.getpid()).submit(step, task))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Kept by process, because a forked child inherits the pool but none of its threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix=f"{POOL_NAME}{process}")
