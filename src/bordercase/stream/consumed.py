"""The rows that a state has consumed, and how a rerun recognises them."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bordercase.data.arrays import Array
from bordercase.data.classes import plain
from bordercase.data.errors import InputError
from bordercase.data.words import counted
from bordercase.stream.cells import Rows
from bordercase.stream.classes import spelling
from bordercase.stream.shapes import Column

# A pipe that starts with this many of the stream's first rows is taken to replay it.
OPENING = 8


class Consumed(NamedTuple):
    """A fingerprint of the rows' values. It does not depend on the file's format or its parts."""

    rows: int = 0
    total: int = 0
    opening: tuple[int, ...] = ()

    def and_then(self, rows: Rows) -> "Consumed":
        marks = np.arange(self.rows, self.rows + rows.size, dtype=np.uint64)
        labels = rows.labels if isinstance(rows.labels, list) else rows.labels.tolist()
        marks += _marks([str(y) if isinstance(y, float) and y == y else y for y in labels], "")
        for name, column in rows.columns.items():
            marks += _marks(column, str(name).casefold())
        marks = _stirred(marks)
        total = (self.total + int(marks.sum())) % 2**64
        opening = (*self.opening, *marks[:OPENING].tolist())[:OPENING]
        return Consumed(self.rows + rows.size, total, opening)


def unseen(parts: Iterable[Rows], consumed: Consumed, piped: bool) -> Iterator[Rows]:
    """The rows after those consumed. A pipe may also start with new rows straight away."""
    seen, held, rest = Consumed(), list[Rows](), iter(parts)
    while seen.rows < consumed.rows:
        rows = next(rest, None)
        if rows is None:
            raise _refusal(consumed, f"it has only {counted(seen.rows, 'row')}")
        held, due = [*held[:OPENING], rows], consumed.rows - seen.rows
        seen = seen.and_then(rows.cut(0, due))
        if seen.opening != consumed.opening[: len(seen.opening)]:
            if not piped:
                raise _refusal(consumed, "its first rows are others")
            yield from held
            break
        if seen.rows == consumed.rows:
            if seen.total != consumed.total:
                raise _refusal(consumed, "some of them differ")
            yield rows.cut(due)
    yield from rest


def _refusal(consumed: Consumed, why: str) -> InputError:
    return InputError(
        f"It does not begin with the {counted(consumed.rows, 'row')} that the state has consumed: "
        f"{why}. Give the same file, or another state. Rows that only follow can be piped to `-`."
    )


def _marks(column: Column, name: str) -> Array:
    """A number for each cell: 0 for one that is missing."""
    if isinstance(column, list):
        known: dict[Any, float] = {}
        column = np.array([_number(cell, known) for cell in column])
    numbers = column.astype(float) + 0.0  # so that -0.0 is 0.0
    marks = _stirred(_stirred(numbers.view(np.uint64)) + np.uint64(zlib.crc32(name.encode()) + 1))
    return np.where(np.isnan(numbers), np.uint64(0), marks)


def _number(cell: Any, known: dict[Any, float]) -> float:
    if isinstance(cell, float):
        return cell
    key = cell if isinstance(cell, str | int) else plain(cell)
    if key not in known:
        known[key] = np.nan if key in (None, "") else zlib.crc32(spelling(key).encode())
    return known[key]


def _stirred(words: Array) -> Array:
    """Each bit of the result depends on all the bits of a word."""
    for _ in range(2):
        words = (words ^ words >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(words ^ words >> np.uint64(29))
