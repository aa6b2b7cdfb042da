"""How a rerun goes on: it recognises the rows consumed, and still has their predictions."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import eq
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted
from bordercase.schema.classes import Name, label_key, plain
from bordercase.schema.stream_schema import LabelledRows
from bordercase.schema.values import Column
from bordercase.stream.learner.run import PredictionCodes

# A pipe that starts with this many of the first rows of an earlier one is taken to replay it.
FIRST_ROWS = 8
# The journal is compressed in blocks of 131,072 rows, so that a save compresses only the last.
BLOCK_BYTES = 3 * 2 * 2**17


class Fingerprint(NamedTuple):
    """A hash of some rows' values. It does not depend on the file's format or on its parts.

    States hold it, so the way that it is computed is part of their format.
    """

    rows: int = 0
    checksum: int = 0
    first_hashes: tuple[int, ...] = ()  # of the FIRST_ROWS

    def extended(self, rows: LabelledRows) -> "Fingerprint":
        hashes = np.arange(self.rows, self.rows + rows.size, dtype=np.uint64)
        labels = rows.labels if isinstance(rows.labels, list) else rows.labels.tolist()
        hashes += _cell_hashes(labels, "")
        for name, column in rows.columns.items():
            hashes += _cell_hashes(column, str(name).casefold())
        hashes = _mixed(hashes)
        checksum = (self.checksum + int(hashes.sum())) % 2**64
        first = (*self.first_hashes, *hashes[:FIRST_ROWS].tolist())[:FIRST_ROWS]
        return Fingerprint(self.rows + rows.size, checksum, first)

    def starts_like(self, other: "Fingerprint") -> bool:
        return all(map(eq, self.first_hashes, other.first_hashes))

    def to_json(self) -> list[str]:
        return list(map(str, (self.rows, self.checksum, *self.first_hashes)))

    @staticmethod
    def from_json(numbers: list[str]) -> "Fingerprint":
        rows, checksum, *first = map(int, numbers)
        return Fingerprint(rows, checksum, tuple(first))


def find_replay(
    parts: Iterator[LabelledRows], earlier: list[Fingerprint]
) -> tuple[Fingerprint | None, Iterator[LabelledRows]]:
    """The first of the `earlier` sources that the parts start like, and the parts again."""
    seen, held = Fingerprint(), []
    while earlier and seen.rows < min(FIRST_ROWS, earlier[0].rows) and (rows := next(parts, None)):
        held.append(rows)
        seen = seen.extended(rows.slice(0, FIRST_ROWS))
        earlier = list(filter(seen.starts_like, earlier))
    return earlier[0] if earlier else None, chain(held, parts)


def skip_consumed(parts: Iterator[LabelledRows], consumed: Fingerprint) -> Iterator[LabelledRows]:
    """The rows that follow those consumed, with which the parts must begin."""
    seen = Fingerprint()
    while seen.rows < consumed.rows:
        if (rows := next(parts, None)) is None:
            raise _refusal(consumed, f"it has only {counted(seen.rows, 'row')}")
        due = consumed.rows - seen.rows
        seen = seen.extended(rows.slice(0, due))
        if not seen.starts_like(consumed):
            raise _refusal(consumed, "its first rows are others")
        if seen.rows == consumed.rows:
            if seen.checksum != consumed.checksum:
                raise _refusal(consumed, "some of them differ")
            yield rows.slice(due)
    yield from parts


class Journal:
    """Every row's label and two predictions, so that a rerun's table is whole.

    They are three 16-bit class numbers a row, as one zlib stream after another.
    """

    def __init__(self, first: int, classes: Sequence[Name], stored: bytes = b"") -> None:
        self.classes = classes  # the stream's own list, which grows
        self.first, self._compressed, self._last_block = first, bytearray(stored), bytearray()

    def append(self, table: PredictionCodes) -> None:
        self._last_block += np.column_stack([table.labels, table.answers]).astype("<i2").tobytes()
        if len(self._last_block) >= BLOCK_BYTES:
            self._compressed += zlib.compress(self._last_block, 1)
            self._last_block.clear()

    def to_bytes(self) -> bytes:
        return bytes(self._compressed) + zlib.compress(self._last_block, 1)

    def __iter__(self) -> Iterator[PredictionCodes]:
        """At least one block, though it may be empty."""
        first, rest = self.first, self.to_bytes()
        while rest:
            block = zlib.decompressobj()
            codes = np.frombuffer(block.decompress(rest), "<i2").reshape(-1, 3)
            yield PredictionCodes(first, codes[:, 0], codes[:, 1:], self.classes)
            first, rest = first + len(codes), block.unused_data


def _refusal(consumed: Fingerprint, why: str) -> InputError:
    return InputError(
        f"It does not begin with the {counted(consumed.rows, 'row')} that the state has consumed: "
        f"{why}. Give the same rows, or another state; or --append if these rows follow them."
    )


def _cell_hashes(column: Column, name: str) -> Array:
    """0 for a cell that is missing. The labels' column has no name."""
    if isinstance(column, list):
        known: dict[Any, float] = {}
        column = np.array([_as_number(cell, known, not name) for cell in column], float)
    numbers = column.astype(float) + 0.0  # so that -0.0 is 0.0
    hashes = _mixed(_mixed(numbers.view(np.uint64)) + np.uint64(zlib.crc32(name.encode()) + 1))
    return np.where(np.isnan(numbers), np.uint64(0), hashes)


def _as_number(cell: Any, known: dict[Any, float], is_label: bool) -> float:
    if isinstance(cell, float | int) and not is_label:
        return cell
    key = cell if isinstance(cell, str | int) else plain(cell)
    if key not in known:
        known[key] = np.nan if key in (None, "") else zlib.crc32(label_key(key).encode())
    return known[key]


def _mixed(words: Array) -> Array:
    """Each bit of the result depends on all the bits of a word."""
    for _ in range(2):
        words = (words ^ words >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(words ^ words >> np.uint64(29))
