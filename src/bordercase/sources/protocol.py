"""The row source that every job runs over."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TypeAlias

from bordercase.base.arrays import Ints
from bordercase.schema.classes import Name

if TYPE_CHECKING:
    from bordercase.rows.predictions import Predictions

# What is done to each row by itself, so that it may be done to any chunk.
Change: TypeAlias = Callable[["Predictions"], "Predictions"]
# What a step may say that it does not look at, so that it need not be read.
IDS_AND_ITEMS = ("id", "text", "image")
ALL_BUT_IDS = ("label", "text", "image")
LABELS_TOO = (*IDS_AND_ITEMS, "label")


class Chunk(NamedTuple):
    """Consecutive rows, and the position of the first of them in their source."""

    start: int
    rows: "Predictions"

    @property
    def place(self) -> slice:
        return slice(self.start, self.start + len(self.rows))


class RowSource(Protocol):
    """Rows that `over_chunks` can visit, and that can be fetched by position.

    A job is a step per chunk and a merge, and its result must not depend on where the chunks end.
    A step may run in another process: it returns what it finds, and changes nothing.
    """

    @property
    def classes(self) -> tuple[Name, ...]: ...

    @property
    def first(self) -> "Predictions":
        """The first row. It shows what all have: their kind, and ids, labels or features."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any) -> "Predictions": ...

    def take(self, positions: Ints) -> "Predictions":
        """It may cost a pass over the rows, so ask once for all that are needed."""

    def mapped(self, change: Change) -> Self: ...
