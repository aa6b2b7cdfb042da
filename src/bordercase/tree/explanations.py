"""The explanations of many rows, as parallel arrays."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, overload

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints, Mask
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted, percent
from bordercase.base.tensors import to_numpy
from bordercase.kernels.top_two import CONTESTED, TopTwo, top_two
from bordercase.kernels.tree_arrays import FINAL, SUPPORT, Found
from bordercase.result import Result, overruled_notes, reading_summary
from bordercase.rows.predictions import Chunk
from bordercase.schema.values import ids_as_text, series_of
from bordercase.sources.fetching import ids_among
from bordercase.sources.per_row import Arrays, PerRow
from bordercase.sources.protocol import ALL_BUT_IDS, LABELS_TOO, RowSource
from bordercase.tree.explanation import Explanation
from bordercase.tree.explanation_table import table_of
from bordercase.tree.telling import most_telling, shortlist

if TYPE_CHECKING:
    from bordercase.tree.tree import Tree

Part = TypeVar("Part")
# Lists of the most telling rows up to this long share one pass over the rows.
USUAL_LIST = 100


class Counts(NamedTuple):
    disagreements: int
    contested: int
    far: int


def explain(tree: "Tree", rows: RowSource) -> "Explanations":
    explained = Explanations(tree, PerRow(rows, _room, partial(_fill, tree), "Explaining"))
    # The first pass is made now, so that bad rows are refused now.
    _ = explained.searched.whole if rows.in_memory else explained.counts
    return explained


def _room(rows: int) -> Arrays:
    return *TopTwo.room(rows), *Found.room(rows)


def _fill(tree: "Tree", chunk: Chunk, into: Arrays) -> None:
    top = top_two(chunk.rows.decided, TopTwo(*into[:-1]))
    tree.space.search(tree.flat, chunk.rows, top, Found(into[-1]))


@dataclass(frozen=True, eq=False, repr=False)
class Explanations(Result):
    """One explanation for each row. Indexes, slices and iterates like a sequence."""

    title = "The predictions, explained"
    view = "explanations"

    tree: "Tree"
    searched: PerRow

    @property
    def rows(self) -> RowSource:
        return self.searched.source

    @cached_property
    def top(self) -> TopTwo:
        return TopTwo(*self.searched.whole[:-1])

    @cached_property
    def found(self) -> Found:
        return Found(self.searched.whole[-1])

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, at: int) -> Explanation: ...
    @overload
    def __getitem__(self, at: slice | Array | list[int]) -> "Explanations": ...
    def __getitem__(self, at: Any) -> "Explanation | Explanations":
        one = isinstance(at := to_numpy(at), int | np.integer)
        if one and self.rows.in_memory:
            return Explanation(self, range(len(self))[at])
        some = Explanations(self.tree, self.searched.at(at))
        return Explanation(some, 0) if one else some

    def __iter__(self) -> Iterator[Explanation]:
        for batch in self._each(lambda _, batch: batch, "Explaining", ()):
            yield from (Explanation(batch, position) for position in range(len(batch)))

    def by_id(self, row_id: object) -> Explanation:
        found = ids_among(self.rows, ids_as_text(series_of([row_id])), "Finding the row")
        if not found:
            hint = (
                ""
                if self.rows.schema.has_ids
                else " These rows have no ids, and are numbered from 0."
            )
            raise InputError(f"No row has the id {row_id!r}.{hint}")
        return self[min(found.values())]

    @property
    def agrees(self) -> Mask:
        """Where the descent ends at a case of the model's class."""
        return np.asarray(self.tree.flat.classes[self.found.cases[FINAL]] == self.top.predicted)

    @property
    def far(self) -> Mask:
        """Where no case of the row's class is near it."""
        return np.asarray(self.found.distances[SUPPORT] > self.tree.radius)

    @property
    def contested(self) -> Mask:
        return self.top.margin < CONTESTED

    @cached_property
    def counts(self) -> Counts:
        def count(_: int, own: Explanations) -> list[int]:
            return [int(np.count_nonzero(mask)) for mask in (~own.agrees, own.contested, own.far)]

        return Counts(*map(sum, zip(*self._each(count, "Explaining"), strict=True)))

    @property
    def fidelity(self) -> float | None:
        return (len(self) - self.counts.disagreements) / len(self) if len(self) else None

    def most_telling(self, most: int, each_class: bool = False) -> Ints:
        """Positions of the rows to look at first: where the tree disagrees, then the contested.

        With `each_class`, up to half of the places go to the first row of each class.
        """
        listed = self._usual_shortlist if most <= USUAL_LIST else self._shortlist(most)
        return most_telling(listed, most, each_class)

    @property
    def sentence(self) -> str:
        return (
            "The tree agrees with the model on "
            f"{percent(self.fidelity, 2)} of {counted(len(self), 'row')}. The model hesitates "
            f"on {self.counts.contested:,} of them, and {self.counts.far:,} lie far from the cases."
        )

    @property
    def notes(self) -> list[str]:
        """What a reader should know of the rows' classes."""
        tree = self.tree
        if self.rows.schema.has_decisions or not tree.origin.overruled or tree.threshold:
            return overruled_notes(self.rows.overruled)
        return [
            "These rows come without the model's decisions, so their largest scores are taken for "
            f"them. In training that was wrong for {counted(tree.origin.overruled, 'row')}: give "
            "the decisions as `predicted`."
        ]

    @property
    def sources(self) -> list[RowSource]:
        return [self.rows, self.tree.cases]

    def summary(self) -> dict[str, Any]:
        return {
            "rows": len(self),
            "fidelity": self.fidelity,
            **self.counts._asdict(),
            "cases": len(self.tree),
            "space": self.tree.space.name,
            **reading_summary(self.rows),
            "notes": self.notes,
        }

    def to_polars(self) -> pl.DataFrame:
        return pl.concat(self.table_parts())

    def table_parts(self) -> Iterator[pl.DataFrame]:
        return self._each(lambda _, batch: table_of(batch), "Writing", ALL_BUT_IDS)

    @cached_property
    def _usual_shortlist(self) -> pl.DataFrame:
        return self._shortlist(USUAL_LIST)

    def _shortlist(self, most: int) -> pl.DataFrame:
        def step(start: int, own: Explanations) -> pl.DataFrame:
            keys = own.top.margin.astype(float) + 2 * own.agrees
            return shortlist(start, keys, own.top.predicted, most)

        return pl.concat(self._each(step, "Choosing rows to show"))

    def _each(
        self,
        use: Callable[[int, "Explanations"], Part],
        doing: str,
        unread: Collection[str] = LABELS_TOO,
    ) -> Iterator[Part]:
        """`use` of the first position, and the explanations, of each batch that is in memory."""
        tree, job = self.tree, self.searched.of(self.rows[:0], ())

        def step(chunk: Chunk, arrays: Arrays) -> Part:
            return use(chunk.start, Explanations(tree, job.of(chunk.rows, arrays)))

        return self.searched.each(step, doing, unread)
