"""`Parts`: a row source that holds none of its rows."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError, naming_file
from bordercase.base.formatting import counted
from bordercase.base.progress import advancing
from bordercase.base.threads import Runner
from bordercase.io.table import Table
from bordercase.io.table_file import joined
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import Name
from bordercase.sources.decoding import Decoder, check_read_alike, picked
from bordercase.sources.protocol import Change, Chunk
from bordercase.sources.stores import Store, loaded, mark_of
from bordercase.sources.survey import Survey

# Chunks that are decoded at a time. More cost less time, and more memory.
DECODED_CHUNKS = 8
Part = TypeVar("Part")
# A piece's work: given its rows, their positions in the table, and how many were visited before.
Work = Callable[[Table, range | Ints, int], Part]


@dataclass(frozen=True, eq=False, repr=False)
class Parts:
    """Predictions that are read piece by piece whenever a job passes over them.

    `open_predictions` makes one, and every job takes it in place of `Predictions`.
    """

    store: Store
    pieces: list[Any]
    survey: Survey
    decoder: Decoder
    runner: Runner
    first: Predictions
    read_as: tuple[str, tuple[Name, ...]]  # the kind and the classes, before any change
    changes: tuple[Change, ...] = ()

    @property
    def classes(self) -> tuple[Name, ...]:
        return self.first.classes

    def __len__(self) -> int:
        return sum(self.survey.sizes)

    def mapped(self, change: Change) -> "Parts":
        return replace(self, first=change(self.first), changes=(*self.changes, change))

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
        """These rows, in memory."""
        if not len(positions):
            return self.first[:0]
        distinct, order = np.unique(positions.astype(np.int64), return_inverse=True)
        tables = list(self._over_pieces(lambda table, *_: table, "Fetching rows", distinct))
        return self._decoding()(joined(tables), distinct).take(order)

    def run(
        self,
        step: Callable[[Chunk], Part],
        doing: str,
        chosen: Ints | None = None,
        unread: Collection[str] = (),
    ) -> Iterator[Part]:
        """`step` of each chunk. With `chosen`, which ascend, as if no other rows were there."""
        decode, size = self._decoding(), DECODED_CHUNKS * self.first.chunk_rows

        def work(table: Table, positions: range | Ints, start: int) -> list[Part]:
            parts: list[Part] = []
            for at in range(0, len(positions), size):
                own = positions[at : at + size]
                rows = decode(picked(table, range(at, at + len(own))), own)
                parts += [step(Chunk(start + at + c.start, c.rows)) for c in rows.chunks()]
            return parts

        for parts in self._over_pieces(work, doing, chosen, self.decoder.only_for(unread)):
            yield from parts

    def _decoding(self) -> Callable[[Table, range | Ints], Predictions]:
        """A function that refers to no piece and no runner, so that it is small to send."""
        name, decoder, read_as, changes = self.store.name, self.decoder, self.read_as, self.changes

        def decode(table: Table, positions: range | Ints) -> Predictions:
            with naming_file(name):
                rows = decoder.rows(table, positions)
                if rows.labels is None:  # unread, though they may have named the classes
                    rows = rows.replace(classes=read_as[1])
                check_read_alike(rows, read_as, table.place_of(0))
            return reduce(lambda rows, change: change(rows), changes, rows)

        return decode

    def _over_pieces(
        self, work: Work[Part], doing: str, chosen: Ints | None, unread: Collection[str] = ()
    ) -> Iterator[Part]:
        name, sizes = self.store.name, self.survey.sizes

        def tasks() -> Iterator[tuple[Any, ...]]:
            ends = np.cumsum([0, *sizes]).tolist()
            cuts = ends if chosen is None else chosen.searchsorted(np.array(ends, chosen.dtype))
            for piece, mark, (start, end), (low, high) in zip(
                self.pieces, self.survey.marks, pairwise(ends), pairwise(cuts), strict=True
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
            return len(rows), work(picked(table, rows - positions.start), rows, start)

        with naming_file(name):
            self.store.check_unchanged()
        advance = advancing(doing, len(self) if chosen is None else len(chosen))
        for count, part in self.runner(step, tasks()):
            advance(count)
            yield part

    def __repr__(self) -> str:
        return f"Parts({self.store.name!r}, {counted(len(self), 'row')}, {self.first.kind})"
