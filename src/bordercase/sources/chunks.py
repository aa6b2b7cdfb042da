"""A step run over each chunk of a row source."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

from bordercase.base.progress import advancing
from bordercase.base.threads import in_parallel
from bordercase.sources.protocol import Chunk, RowSource

Part = TypeVar("Part")


def over_chunks(
    step: Callable[[Chunk], Part], source: RowSource, doing: str, unread: Collection[str] = ()
) -> Iterator[Part]:
    """`step` of each chunk, in order. `doing` names the work in a progress bar.

    A source either hands out its `chunks`, or can `run` a step where its rows are. The
    columns whose roles are `unread` may then be left empty.
    """
    rows: Any = source
    if hasattr(rows, "run"):
        yield from rows.run(step, doing, unread=unread)
        return
    advance = advancing(doing, len(source))
    for size, part in in_parallel(lambda chunk: (len(chunk.rows), step(chunk)), rows.chunks()):
        advance(size)
        yield part
