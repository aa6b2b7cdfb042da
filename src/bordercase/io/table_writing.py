"""A table written part by part, as CSV or Parquet."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from queue import Empty, Full, Queue
from typing import BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

# What a spreadsheet would run as a formula. A plain number such as -1 is harmless.
FORMULA = r"^(\s*[=+\-@]|[\t\r])"
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
# How often a part that waits for the sink looks whether the sink has failed.
LOOK_SECONDS = 0.05


def write_csv(parts: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    for number, part in enumerate(parts):
        _flat(part).write_csv(file, include_header=not number)


def write_parquet(parts: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    """Polars' sink runs on another thread, so that this one makes the parts and hears signals."""
    first, second = next(parts), next(parts, None)
    queue: Queue[pl.DataFrame | None] = Queue(2)
    source = register_io_source(lambda *_: _until_none(queue), schema=first.schema)
    try:
        if second is None:
            first.write_parquet(file)
            return
        with ThreadPoolExecutor(1) as thread:
            sink = thread.submit(source.sink_parquet, file)
            try:
                for part in chain([first, second], parts):
                    _hand(part.cast(first.schema), queue, sink)
                _hand(None, queue, sink)
            except BaseException:
                with suppress(Empty):
                    while True:
                        queue.get_nowait()
                queue.put(None)
                raise
        sink.result()
    except pl.exceptions.ComputeError as error:
        _, found, cause = str(error).partition("underlying IO error: ")
        raise OSError(cause) if found else error from None


def _until_none(queue: Queue[pl.DataFrame | None]) -> Iterator[pl.DataFrame]:
    while (part := queue.get()) is not None:
        yield part


def _hand(part: pl.DataFrame | None, queue: Queue[pl.DataFrame | None], sink: Future[None]) -> None:
    while not sink.done():
        with suppress(Full):
            return queue.put(part, timeout=LOOK_SECONDS)
    return sink.result()


def _flat(table: pl.DataFrame) -> pl.DataFrame:
    """Lists joined as `a > b > c`, and formulas made text by a leading apostrophe."""
    lists = pl.selectors.list().cast(pl.List(pl.String)).list.join(" > ")
    table = table.with_columns(lists)
    text = pl.selectors.string().as_expr()
    risky = text.str.contains(FORMULA) & ~text.str.contains(NUMBER)
    return table.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep())
