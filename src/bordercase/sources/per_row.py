"""What a job finds for each row: kept for rows in memory, and found anew for rows that are not."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

from bordercase.base.arrays import Array
from bordercase.rows.predictions import Chunk, Predictions
from bordercase.sources.protocol import IDS_AND_ITEMS, RowSource

Part = TypeVar("Part")
Arrays: TypeAlias = tuple[Array, ...]  # each with a value, or a line of them, for each row


@dataclass(frozen=True, eq=False)
class PerRow:
    source: RowSource
    room: Callable[[int], Arrays]
    fill: Callable[[Chunk, Arrays], None]  # in place: a copy would take a quarter of the time
    doing: str
    reads: Collection[str] = ()  # the roles that `fill` needs, though a use of its arrays may not

    @cached_property
    def whole(self) -> Arrays:
        """For all rows, wherever they are."""
        arrays = self.room(len(self.source))

        def step(chunk: Chunk) -> None:
            self.fill(chunk, tuple(array[chunk.place] for array in arrays))

        if self.source.in_memory:
            list(self.source.map_chunks(step, self.doing))
            return arrays
        for place, found in self.each(lambda chunk, found: (chunk.place, found), self.doing):
            for array, values in zip(arrays, found, strict=True):
                array[place] = values
        return arrays

    @property
    def is_kept(self) -> bool:
        """Whether the rows are in memory, with their arrays."""
        return self.source.in_memory and "whole" in vars(self)

    def of(self, rows: Predictions, arrays: Arrays) -> "PerRow":
        """The same job for other rows, whose arrays are known."""
        known = replace(self, source=rows)
        vars(known)["whole"] = arrays
        return known

    def at(self, rows: Any) -> "PerRow":
        """The same job for some of the rows: a position, a slice, positions or a mask."""
        some = self.source[rows]
        if not self.is_kept:
            return replace(self, source=some)
        at = self.source[:].located(rows)
        return self.of(some, tuple(array[at] for array in self.whole))

    def each(
        self,
        use: Callable[[Chunk, Arrays], Part],
        doing: str,
        unread: Collection[str] = IDS_AND_ITEMS,
    ) -> Iterator[Part]:
        """`use` of each chunk with its arrays. Rows in memory are one chunk."""
        if self.source.in_memory:
            return iter([use(Chunk(0, self.source[:]), self.whole)])
        room, fill = self.room, self.fill

        def step(chunk: Chunk) -> Part:
            fill(chunk, arrays := room(len(chunk.rows)))
            return use(chunk, arrays)

        return self.source.map_chunks(step, doing, [r for r in unread if r not in self.reads])
