"""`Parts`: a row source that holds none of its rows."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import polars as pl

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError, naming_file
from bordercase.base.formatting import counted
from bordercase.base.progress import advancing
from bordercase.base.threads import Runner
from bordercase.io.table import Table, joined
from bordercase.rows.decoding import decode
from bordercase.rows.predictions import Chunk, Columns, Predictions, chunk_rows
from bordercase.schema.cells import table_cells
from bordercase.schema.classes import Name
from bordercase.schema.schema import Schema
from bordercase.sources.protocol import LABELS_TOO, Change, Describe, Part
from bordercase.sources.reading import naming_cells
from bordercase.sources.scan import Scan
from bordercase.sources.sorting import in_blocks, reordered
from bordercase.sources.stores import Store, loaded, mark_of

# Chunks that are decoded at a time. More cost less time, and more memory.
DECODED_CHUNKS = 8
# A piece's work: given its rows, their positions in the table, and how many were visited before.
Work = Callable[[Table, range | Ints, int], Part]


@dataclass(frozen=True, eq=False, repr=False)
class Parts:
    """Predictions that are read piece by piece whenever a job passes over them.

    `open_predictions` makes one, and every job takes it in place of `Predictions`.
    """

    store: Store
    pieces: list[Any]
    scan: Scan
    runner: Runner
    stored: Schema  # of the table, before any change
    empty: Predictions  # no rows, with all the changes made
    changes: tuple[Change, ...] = ()

    in_memory: ClassVar[bool] = False

    @property
    def schema(self) -> Schema:
        return self.empty.schema

    @property
    def classes(self) -> tuple[Name, ...]:
        """The model's classes."""
        return self.schema.classes

    @property
    def id_digest(self) -> bytes:
        return self.scan.id_digest

    @cached_property
    def overruled(self) -> int | None:
        """How many rows' decision is not their largest score. None if no decisions were given."""
        if not self.schema.has_decisions:
            return None
        return sum(self.map_chunks(lambda chunk: chunk.rows.overruled or 0, "Reading", LABELS_TOO))

    def __len__(self) -> int:
        return sum(self.scan.sizes)

    def mapped(self, change: Change) -> "Parts":
        return replace(self, empty=change(self.empty), changes=(*self.changes, change))

    def __getitem__(self, rows: Any) -> Predictions:
        """Some of the rows in memory, by position, slice, positions or mask."""
        every = range(len(self))
        if isinstance(rows, slice):
            return self.take(np.arange(*rows.indices(len(every))))
        at = np.atleast_1d(rows)
        if at.dtype == np.bool_ and at.shape == (len(every),):
            return self.take(np.flatnonzero(at))
        if len(at) and at.dtype.kind not in "iu":
            raise IndexError("Rows are chosen by whole numbers, or by a mask of them all.")
        return self.take(np.array([every[position] for position in at], int))

    def take(self, positions: Ints) -> Predictions:
        if not len(positions):
            return self.empty
        distinct, order = np.unique(positions.astype(np.int64), return_inverse=True)
        tables = list(self._over_pieces(lambda table, *_: table, "Fetching rows", distinct))
        return self._decoding()(joined(tables), distinct).take(order)

    def fetch(
        self, positions: Ints, describe: Describe, size: int, doing: str
    ) -> Iterator[Columns]:
        """The rows are read once, and sorted on the disk unless the positions ascend."""
        ascending = bool((positions[1:] > positions[:-1]).all())
        chosen = None
        if len(positions) < len(self):
            chosen = positions if ascending else np.sort(positions)
        frames = self.map_chunks(lambda c: pl.DataFrame(describe(c.rows)), doing, chosen=chosen)
        if not ascending:
            frames = reordered(frames, positions, chosen, doing)
        series = {name for name, v in describe(self.empty).items() if isinstance(v, pl.Series)}
        for frame in in_blocks(frames, size):
            yield {c.name: c if c.name in series else c.to_numpy(writable=True) for c in frame}

    def map_chunks(
        self,
        step: Callable[[Chunk], Part],
        doing: str,
        unread: Collection[str] = (),
        chosen: Ints | None = None,
    ) -> Iterator[Part]:
        """With `chosen` positions, which ascend, it is as if no other rows were there."""
        decoded, size = self._decoding(), DECODED_CHUNKS * chunk_rows(self.schema)

        def work(table: Table, positions: range | Ints, start: int) -> list[Part]:
            parts: list[Part] = []
            for at in range(0, len(positions), size):
                own = positions[at : at + size]
                rows = decoded(table.take(range(at, at + len(own))), own)
                parts += [step(Chunk(start + at + c.start, c.rows)) for c in rows.chunks()]
            return parts

        for parts in self._over_pieces(work, doing, chosen, self.stored.roles.only_for(unread)):
            yield from parts

    def _decoding(self) -> Callable[[Table, range | Ints], Predictions]:
        """A function that refers to no piece and no runner, so that it is small to send."""
        name, schema, changes = self.store.name, self.stored, self.changes

        def decoded(table: Table, positions: range | Ints) -> Predictions:
            with naming_file(name):
                rows = decode_piece(table, positions, schema)
            return reduce(lambda rows, change: change(rows), changes, rows)

        return decoded

    def _over_pieces(
        self, work: Work[Part], doing: str, chosen: Ints | None, unread: Collection[str] = ()
    ) -> Iterator[Part]:
        name, sizes = self.store.name, self.scan.sizes

        def tasks() -> Iterator[tuple[Any, ...]]:
            ends = np.cumsum([0, *sizes]).tolist()
            cuts = ends if chosen is None else chosen.searchsorted(np.array(ends, chosen.dtype))
            for piece, mark, (start, end), (low, high) in zip(
                self.pieces, self.scan.marks, pairwise(ends), pairwise(cuts), strict=True
            ):
                if high > low:
                    own = None if chosen is None or high - low == end - start else chosen[low:high]
                    yield piece, mark, range(start, end), own, int(low)

        def step(task: tuple[Any, bytes, range, Ints | None, int]) -> tuple[int, Part]:
            piece, mark, positions, own, start = task
            with naming_file(name):
                table = loaded(piece, unread)
                if (len(table.table), mark_of(piece)) != (len(positions), mark):
                    raise InputError(
                        "Its rows differ from one pass to the next, or come in another order, as "
                        "after a merge or a shuffle. Call persist() on it, or save it first."
                    )
            if own is None:
                return len(positions), work(table, positions, start)
            rows = own.astype(np.int64)
            return len(rows), work(table.take(rows - positions.start), rows, start)

        with naming_file(name):
            self.store.check_unchanged()
        advance = advancing(doing, len(self) if chosen is None else len(chosen))
        for count, part in self.runner(step, tasks()):
            advance(count)
            yield part

    def __repr__(self) -> str:
        return f"Parts({self.store.name!r}, {counted(len(self), 'row')}, {self.schema.kind})"


def decode_piece(table: Table, positions: range | Ints, schema: Schema) -> Predictions:
    """Rows without ids are numbered by their `positions` in the whole table."""
    with naming_cells(table, schema.roles):
        rows = Predictions.of(decode(table_cells(table, schema.roles), schema, ids_checked=True))
    if rows.schema.has_ids:
        return rows
    return rows.replace(keys=positions if isinstance(positions, range) else pl.Series(positions))
