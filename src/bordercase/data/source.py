"""The row source that every job runs over."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, Protocol

from bordercase.data.arrays import Ints
from bordercase.data.classes import Name

if TYPE_CHECKING:
    from bordercase.data.predictions import Predictions


class Chunk(NamedTuple):
    """Consecutive rows, and the position of the first of them in their source."""

    start: int
    rows: "Predictions"


class RowSource(Protocol):
    """Rows that can be visited in chunks and fetched by position.

    A job is a step per chunk and a merge, and its result must not depend on where the chunks end.
    """

    @property
    def classes(self) -> tuple[Name, ...]: ...

    def __len__(self) -> int: ...

    def chunks(self) -> Iterator[Chunk]: ...

    def take(self, positions: Ints) -> "Predictions": ...
