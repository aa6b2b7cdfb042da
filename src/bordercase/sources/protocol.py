"""The row source that every job runs over: `Predictions` in memory, or `Parts` that are not."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, Protocol, Self, TypeAlias, TypeVar

from bordercase.base.arrays import Ints
from bordercase.rows.predictions import Chunk, Columns, Predictions
from bordercase.schema.classes import Name
from bordercase.schema.schema import Schema

Part = TypeVar("Part")
# What is done to each row by itself, so that it may be done to any chunk.
Change: TypeAlias = Callable[[Predictions], Predictions]
Describe: TypeAlias = Callable[[Predictions], Columns]
# What a step may say that it does not look at, so that it need not be read.
IDS_AND_ITEMS = ("id", "text", "image")
ALL_BUT_IDS = ("label", "text", "image")
LABELS_TOO = (*IDS_AND_ITEMS, "label")


class RowSource(Protocol):
    """A job is a step for each chunk and a merge. Its result must not depend on where chunks end.

    A step may run in another process: it returns what it finds, and changes nothing.
    """

    @property
    def schema(self) -> Schema: ...

    @property
    def classes(self) -> tuple[Name, ...]: ...

    @property
    def in_memory(self) -> bool:
        """Whether a job may keep an array of results for each row, as the rows are kept."""

    @property
    def overruled(self) -> int | None:
        """The rows whose decision is not their largest score; None if no decisions were given."""

    @property
    def id_digest(self) -> bytes | None:
        """If known: equal for sources that have the same ids in the same order."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any) -> Predictions:
        """`source[:0]` costs nothing, and has the types of all the rows."""

    def take(self, positions: Ints) -> Predictions:
        """It may cost a pass over the rows, so ask once for all that are needed."""

    def fetch(
        self, positions: Ints, describe: Describe, size: int, doing: str
    ) -> Iterator[Columns]:
        """`describe` of the rows at these distinct positions, in that order, `size` at a time."""

    def mapped(self, change: Change) -> Self: ...

    def map_chunks(
        self, step: Callable[[Chunk], Part], doing: str, unread: Collection[str] = ()
    ) -> Iterator[Part]:
        """`step` of each chunk, in order. `doing` names the work in a progress bar.

        The columns whose roles are `unread` may be left empty.
        """
