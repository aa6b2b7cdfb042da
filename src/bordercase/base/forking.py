"""In a forked child, a wait for the threads of Polars becomes an error that names `spawn`."""

import inspect
import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextvars import copy_context
from functools import cache, partial, wraps
from typing import Any, ParamSpec, TypeVar, cast

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

IMPORTED_IN = os.getpid()
# A process that uses less than this share of a core for so long is waiting, not working.
IDLE_SHARE, IDLE_SECONDS = 0.01, 0.3
FORKED = (
    "Polars cannot work in a process that was forked after Polars had been used. Start the "
    'processes with spawn: multiprocessing.get_context("spawn").Pool().'
)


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
