"""Steps run on one pool of threads. Results come back in order, whatever the thread count.

In a forked child, a wait for the threads of Polars becomes an error.
"""

import inspect
import multiprocessing
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache, partial, wraps
from itertools import chain, islice
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

from bordercase.base.errors import InputError

Task = TypeVar("Task")
Part = TypeVar("Part")
Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
# `map(step, tasks)`, run somewhere.
Runner: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
POOL_NAME = "bordercase-"

IMPORTED_IN = os.getpid()
# A process that uses less than this share of a core for so long is waiting, not working.
IDLE_SHARE, IDLE_SECONDS = 0.01, 0.3
FORKED = (
    "Polars cannot work in a process that was forked after Polars had been used. Start the "
    'processes with spawn: multiprocessing.get_context("spawn").Pool().'
)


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


def guarded_after_fork(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """The function, which raises RuntimeError where it would wait for Polars' lost threads.

    A forked child inherits Polars' pool but none of its threads, so whatever Polars hands to the
    pool waits for ever. Some calls never need the pool, and those still work.
    """

    @wraps(function)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        if not _has_lost_polars(os.getpid()):
            return function(*args, **kwargs)
        value = _unless_hung(partial(function, *args, **kwargs))
        return cast(Value, _each_unless_hung(value)) if inspect.isgenerator(value) else value

    return guarded


def _unless_hung(call: Callable[[], Value]) -> Value:
    if not (future := _run_until_idle(call)).done():
        raise RuntimeError(FORKED)
    return future.result()


def _each_unless_hung(items: Iterator[Any]) -> Iterator[Any]:
    end = object()
    while (item := _unless_hung(partial(next, items, end))) is not end:
        yield item


@cache
def _has_lost_polars(process: int) -> bool:
    """Polars does not say whether the parent had started its threads, so a child tries them."""
    if process == IMPORTED_IN and multiprocessing.parent_process() is None:
        return False
    import polars as pl

    return not _run_until_idle(pl.LazyFrame({"n": [2, 1]}).sort("n").collect).done()


def _run_until_idle(call: Callable[[], Value]) -> Future[Value]:
    """On a thread that can be left behind. It is not done if the process has fallen idle."""
    future: Future[Value] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    while True:
        before = time.process_time()
        wait([future], IDLE_SECONDS)
        if future.done() or time.process_time() - before < IDLE_SHARE * IDLE_SECONDS:
            return future
