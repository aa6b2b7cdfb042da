"""The rows that a state has consumed, and how a rerun recognises them."""

import zlib
from collections.abc import Iterator
from itertools import chain
from operator import eq
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted
from bordercase.schema.classes import plain
from bordercase.stream.cells import Rows
from bordercase.stream.classes import spelling
from bordercase.stream.shapes import Column

# A pipe that starts with this many of the first rows of an earlier one is taken to replay it.
OPENING = 8


class Consumed(NamedTuple):
    """A fingerprint of the rows' values. It does not depend on the file's format or its parts."""

    rows: int = 0
    total: int = 0
    opening: tuple[int, ...] = ()

    def and_then(self, rows: Rows) -> "Consumed":
        marks = np.arange(self.rows, self.rows + rows.size, dtype=np.uint64)
        labels = rows.labels if isinstance(rows.labels, list) else rows.labels.tolist()
        marks += _marks(labels, "")
        for name, column in rows.columns.items():
            marks += _marks(column, str(name).casefold())
        marks = _stirred(marks)
        total = (self.total + int(marks.sum())) % 2**64
        opening = (*self.opening, *marks[:OPENING].tolist())[:OPENING]
        return Consumed(self.rows + rows.size, total, opening)

    def stored(self) -> list[str]:
        return list(map(str, (self.rows, self.total, *self.opening)))

    @staticmethod
    def restored(numbers: list[str]) -> "Consumed":
        rows, total, *opening = map(int, numbers)
        return Consumed(rows, total, tuple(opening))


def replayed(
    parts: Iterator[Rows], known: list[Consumed]
) -> tuple[Consumed | None, Iterator[Rows]]:
    """The first of the `known` runs of rows that the parts open like, and the parts again."""
    seen, held = Consumed(), []
    while known and seen.rows < min(OPENING, known[0].rows) and (rows := next(parts, None)):
        held.append(rows)
        seen = seen.and_then(rows.cut(0, OPENING))
        known = [run for run in known if all(map(eq, run.opening, seen.opening))]
    return known[0] if known else None, chain(held, parts)


def after(consumed: Consumed, parts: Iterator[Rows]) -> Iterator[Rows]:
    """The rows that follow those consumed, with which the parts must begin."""
    seen = Consumed()
    while seen.rows < consumed.rows:
        if (rows := next(parts, None)) is None:
            raise _refusal(consumed, f"it has only {counted(seen.rows, 'row')}")
        due = consumed.rows - seen.rows
        seen = seen.and_then(rows.cut(0, due))
        if not all(map(eq, seen.opening, consumed.opening)):
            raise _refusal(consumed, "its first rows are others")
        if seen.rows == consumed.rows:
            if seen.total != consumed.total:
                raise _refusal(consumed, "some of them differ")
            yield rows.cut(due)
    yield from parts


def _refusal(consumed: Consumed, why: str) -> InputError:
    return InputError(
        f"It does not begin with the {counted(consumed.rows, 'row')} that the state has consumed: "
        f"{why}. Give the same rows, or another state; or --append if these rows follow them."
    )


def _marks(column: Column, name: str) -> Array:
    """A number for each cell: 0 for one that is missing. The labels' column has no name."""
    if isinstance(column, list):
        known: dict[Any, float] = {}
        column = np.array([_number(cell, known, not name) for cell in column], float)
    numbers = column.astype(float) + 0.0  # so that -0.0 is 0.0
    marks = _stirred(_stirred(numbers.view(np.uint64)) + np.uint64(zlib.crc32(name.encode()) + 1))
    return np.where(np.isnan(numbers), np.uint64(0), marks)


def _number(cell: Any, known: dict[Any, float], spelt: bool) -> float:
    if isinstance(cell, float | int) and not spelt:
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
