"""How a rerun recognises the rows that the state has consumed."""

import zlib
from collections.abc import Callable, Iterator
from hashlib import blake2b
from itertools import chain
from operator import eq
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints, is_in_sorted
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted
from bordercase.schema.classes import label_key, plain
from bordercase.schema.named_columns import is_id
from bordercase.schema.stream_schema import LabelledRows
from bordercase.schema.values import Column

# Which of the earlier sources a rerun repeats is told by this many of its first rows.
FIRST_ROWS = 8
# So many of the latest rows with ids are recognised if they come again, at 8 bytes each.
KNOWN_ROWS = 100_000


class Fingerprint(NamedTuple):
    """A hash of some rows' values. It does not depend on the file's format or on its parts.

    States hold it, so the way that it is computed is part of their format.
    """

    rows: int = 0
    checksum: int = 0
    first_hashes: tuple[int, ...] = ()  # of the FIRST_ROWS

    def extended(self, hashes: Array) -> "Fingerprint":
        """With more rows, given by their `row_hashes`."""
        hashes = _mixed(np.arange(self.rows, self.rows + len(hashes), dtype=np.uint64) + hashes)
        checksum = (self.checksum + int(hashes.sum())) % 2**64
        first = (*self.first_hashes, *hashes[:FIRST_ROWS].tolist())[:FIRST_ROWS]
        return Fingerprint(self.rows + len(hashes), checksum, first)

    def starts_like(self, other: "Fingerprint") -> bool:
        return all(map(eq, self.first_hashes, other.first_hashes))

    def to_json(self) -> list[str]:
        return list(map(str, (self.rows, self.checksum, *self.first_hashes)))

    @staticmethod
    def from_json(numbers: list[str]) -> "Fingerprint":
        rows, checksum, *first = map(int, numbers)
        return Fingerprint(rows, checksum, tuple(first))


class KnownRows:
    """The latest rows with ids. One that comes again with its values and label is not new."""

    def __init__(self, stored: bytes = b"") -> None:
        self._hashes = bytearray(stored)
        self._of_earlier_runs = np.sort(np.frombuffer(stored, "<u8"))

    def __len__(self) -> int:
        return len(self._hashes) // 8

    def add(self, rows: LabelledRows) -> None:
        self._hashes += self._identities(rows)[1].astype("<u8").tobytes()
        del self._hashes[: -8 * KNOWN_ROWS]

    def new_in(self, rows: LabelledRows) -> Ints:
        """The places of the rows that no earlier run had."""
        new, earlier = np.ones(rows.size, bool), self._of_earlier_runs
        if len(earlier):
            places, hashes = self._identities(rows)
            new[places] = ~is_in_sorted(hashes, earlier)
        return np.flatnonzero(new)

    def to_bytes(self) -> bytes:
        return bytes(self._hashes)

    @staticmethod
    def _identities(rows: LabelledRows) -> tuple[list[int], Array]:
        """The places of the rows with ids, and their hashes."""
        ids = {at: label_key(own) for at, own in enumerate(rows.ids) if own is not None}
        if not ids:
            return [], np.empty(0, np.uint64)
        digests = b"".join(blake2b(own.encode(), digest_size=8).digest() for own in ids.values())
        features = {name: column for name, column in rows.columns.items() if not is_id(name)}
        return [*ids], np.frombuffer(digests, "<u8") + row_hashes(rows._replace(columns=features))[
            [*ids]
        ]


def find_replay(
    parts: Iterator[LabelledRows], earlier: list[Fingerprint]
) -> tuple[Fingerprint | None, Iterator[LabelledRows]]:
    """The first of the `earlier` sources that the parts start like, and the parts again."""
    seen, held = Fingerprint(), []
    while earlier and seen.rows < min(FIRST_ROWS, earlier[0].rows) and (rows := next(parts, None)):
        held.append(rows)
        seen = seen.extended(row_hashes(rows.slice(0, FIRST_ROWS)))
        earlier = list(filter(seen.starts_like, earlier))
    return earlier[0] if earlier else None, chain(held, parts)


def skip_consumed(
    parts: Iterator[LabelledRows], consumed: Fingerprint, left_out: Callable[[], int], if_new: str
) -> Iterator[LabelledRows]:
    """The rows that follow those consumed, with which the parts must begin.

    `left_out` says how many rows at their end were not read, which may have been consumed too.
    `if_new` tells the user what to do if the rows are new ones.
    """

    def refusal(why: str) -> InputError:
        return InputError(
            f"It does not begin with the {counted(consumed.rows, 'row')} that the state has "
            f"consumed: {why}. Give the same rows, or another state; or {if_new}."
        )

    seen = Fingerprint()
    while seen.rows < consumed.rows:
        if (rows := next(parts, None)) is None:
            if seen.rows + left_out() == consumed.rows:
                return
            raise refusal(f"it has only {counted(seen.rows, 'row')}")
        due = consumed.rows - seen.rows
        seen = seen.extended(row_hashes(rows.slice(0, due)))
        if not seen.starts_like(consumed):
            raise refusal("its first rows are others")
        if seen.rows == consumed.rows:
            if seen.checksum != consumed.checksum:
                raise refusal("some of them differ")
            yield rows.slice(due)
    yield from parts


def row_hashes(rows: LabelledRows) -> Array:
    hashes = _cell_hashes(
        rows.labels if isinstance(rows.labels, list) else rows.labels.tolist(), ""
    )
    for name, column in rows.columns.items():
        hashes += _cell_hashes(column, str(name).casefold())
    return hashes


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
