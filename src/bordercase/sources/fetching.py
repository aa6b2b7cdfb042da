"""Some of a source's rows, or something of each, for one pass over it."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.rows.predictions import Chunk, Columns, Predictions, Row, chunk_rows
from bordercase.schema.values import ids_as_text
from bordercase.sources.lean_rows import keeping
from bordercase.sources.protocol import ALL_BUT_IDS, Describe, RowSource


def rows_at(source: RowSource, positions: Iterable[int]) -> list[Row]:
    rows = source.take(np.fromiter(positions, int))
    return [rows.row(n) for n in range(len(rows))]


def taker(source: RowSource, among: Ints) -> Callable[[Ints], Predictions]:
    """`source.take` for many calls, which all ask for rows among these."""
    if source.in_memory:
        return source.take
    rows = source.take(ascending := np.sort(among))
    return lambda positions: rows.take(np.searchsorted(ascending, positions))


def ids_among(source: RowSource, wanted: pl.Series, doing: str) -> dict[str, int]:
    """The position of each row that has one of these ids, which are text."""
    listing = wanted.implode()

    def step(chunk: Chunk) -> list[tuple[str, int]]:
        ids = ids_as_text(chunk.rows.ids)
        found = ids.is_in(listing).arg_true()
        return [(text, chunk.start + at) for text, at in zip(ids[found], found, strict=True)]

    return dict(pair for found in source.map_chunks(step, doing, ALL_BUT_IDS) for pair in found)


def gathered(source: RowSource, positions: Ints, describe: Describe) -> Columns:
    """`describe` of the rows at these distinct positions, all at once."""
    if not len(positions):
        return describe(source[:0])
    [whole] = source.fetch(positions, describe, len(positions), "Fetching rows")
    return whole


def in_groups(source: RowSource, groups: Sequence[Ints], name: str) -> Iterator[Array]:
    """For each group of positions, its rows of one array, such as "proba". No group is empty."""
    if not groups:
        return
    every, size = np.concatenate(groups), chunk_rows(source.schema)
    blocks = keeping(source, "features" if name == "features" else "scores").fetch(
        every, lambda rows: {name: getattr(rows, name)}, size, "Fetching rows"
    )
    rest = getattr(source[:0], name)
    for group in groups:
        held = [rest]
        for _ in range(len(rest), len(group), size):
            held.append(next(blocks)[name])
        rest = np.concatenate(held) if held[1:] else rest
        yield rest[: len(group)]
        rest = rest[len(group) :]
