"""Some of a source's rows, or something of each, in an order that the caller sets."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.progress import advancing
from bordercase.base.threads import in_parallel
from bordercase.rows.predictions import Predictions
from bordercase.rows.row import Row
from bordercase.schema import values as columns
from bordercase.sources.chunks import over_chunks
from bordercase.sources.parts import Parts
from bordercase.sources.protocol import ALL_BUT_IDS, Chunk, RowSource
from bordercase.sources.sorting import KEY, in_key_order

# By name, NumPy arrays or Polars series with a value, or a line of them, for each row.
Columns: TypeAlias = dict[str, Any]
Describe: TypeAlias = Callable[[Predictions], Columns]
RANKED_AT_ONCE = 1 << 20


def position_type(rows: int) -> np.dtype[np.signedinteger[Any]]:
    return np.dtype(np.int32) if rows < 2**31 else np.dtype(np.int64)


def rows_at(source: RowSource, positions: Iterable[int]) -> list[Row]:
    at = np.fromiter(positions, int)
    if isinstance(source, Predictions):
        return [source.row(position) for position in at]
    rows = source.take(at)
    return [rows.row(n) for n in range(len(at))]


def taker(source: RowSource, among: Ints) -> Callable[[Ints], Predictions]:
    """`source.take` for many calls, which all ask for rows among these."""
    if isinstance(source, Predictions):
        return source.take
    rows = source.take(ascending := np.sort(among))
    return lambda positions: rows.take(np.searchsorted(ascending, positions))


def ids_among(source: RowSource, wanted: pl.Series, doing: str) -> dict[str, int]:
    """The position of each row that has one of these ids, which are text."""
    listing = wanted.implode()

    def step(chunk: Chunk) -> list[tuple[str, int]]:
        ids = columns.ids_as_text(chunk.rows.ids)
        found = ids.is_in(listing).arg_true()
        return [(text, chunk.start + at) for text, at in zip(ids[found], found, strict=True)]

    if isinstance(source, Predictions):
        return dict(step(Chunk(0, source)))
    return dict(pair for found in over_chunks(step, source, doing, ALL_BUT_IDS) for pair in found)


def lined_up(
    source: RowSource, positions: Ints, describe: Describe, size: int, doing: str
) -> Iterator[Columns]:
    """`describe` of the rows at these distinct positions, in that order, `size` at a time.

    Parts are read once, and sorted on the disk unless the positions ascend.
    """
    if not isinstance(source, Parts):
        starts, advance = range(0, len(positions), size), advancing(doing, len(positions))

        def step(at: int) -> Columns:
            return describe(source.take(positions[at : at + size]))

        for at, described in zip(starts, in_parallel(step, starts), strict=True):
            advance(min(size, len(positions) - at))
            yield described
        return
    series = {name for name, v in describe(source.first).items() if isinstance(v, pl.Series)}
    for frame in _cut(_frames(source, positions, describe, doing), size):
        yield {c.name: c if c.name in series else c.to_numpy(writable=True) for c in frame}


def gathered(source: RowSource, positions: Ints, describe: Describe) -> Columns:
    """`describe` of the rows at these distinct positions, all at once."""
    if not isinstance(source, Parts) or not len(positions):
        return describe(source.take(positions))
    [whole] = lined_up(source, positions, describe, len(positions), "Fetching rows")
    return whole


def in_groups(source: RowSource, groups: Sequence[Ints], name: str) -> Iterator[Array]:
    """For each group of positions, its rows of one array, such as "proba". No group is empty."""
    if isinstance(source, Predictions) or not groups:
        yield from (getattr(source, name)[group] for group in groups)
        return
    every, size = np.concatenate(groups), source.first.chunk_rows
    blocks = lined_up(
        source, every, lambda rows: {name: getattr(rows, name)}, size, "Fetching rows"
    )
    rest = getattr(source.first, name)[:0]
    for group in groups:
        held = [rest]
        for _ in range(len(rest), len(group), size):
            held.append(next(blocks)[name])
        own, rest = np.split(np.concatenate(held) if held[1:] else rest, [len(group)])
        yield own


def _frames(
    source: Parts, positions: Ints, describe: Describe, doing: str
) -> Iterator[pl.DataFrame]:
    ascending = bool((positions[1:] > positions[:-1]).all())
    chosen = None
    if len(positions) < len(source):
        chosen = positions if ascending else np.sort(positions)
    frames = source.run(lambda chunk: pl.DataFrame(describe(chunk.rows)), doing, chosen)
    if ascending:
        return frames

    def keyed() -> Iterator[pl.DataFrame]:
        ranks, done = _ranks(positions, chosen), 0
        for frame in frames:
            yield frame.with_columns(pl.Series(KEY, ranks[done : done + len(frame)].copy()))
            done += len(frame)

    return (frame.drop(KEY) for frame in in_key_order(keyed(), doing))


def _ranks(positions: Ints, ascending: Ints | None) -> Ints:
    """As `argsort`, in less time and memory. Without `ascending`, they are all from 0 up."""
    ranks = np.empty(positions.max() + 1, position_type(len(positions)))
    for start in range(0, len(positions), RANKED_AT_ONCE):
        own = positions[start : start + RANKED_AT_ONCE]
        ranks[own] = np.arange(start, start + len(own))
    return ranks if ascending is None else ranks[ascending]


def _cut(frames: Iterable[pl.DataFrame], size: int) -> Iterator[pl.DataFrame]:
    rest = None
    for frame in frames:
        rest = frame if rest is None else pl.concat([rest, frame], how="vertical_relaxed")
        while len(rest) >= size:
            yield rest[:size]
            rest = rest[size:]
    if rest is not None and len(rest):
        yield rest
