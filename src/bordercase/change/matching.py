"""Which rows of two sides have the same id."""

from itertools import chain

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints, position_type
from bordercase.base.errors import InputError
from bordercase.rows.predictions import Chunk
from bordercase.schema.values import ids_as_text
from bordercase.sources.protocol import ALL_BUT_IDS, RowSource
from bordercase.sources.sorting import KEY, in_key_order


def in_step(rows: int) -> tuple[Ints, Ints]:
    return (np.arange(rows, dtype=position_type(rows)),) * 2


def check_one_order(old: RowSource, new: RowSource) -> None:
    """Rows without ids pair by position, unless a column shows that they are in two orders."""
    if not set(old.schema.roles.row_keys) & set(new.schema.roles.row_keys):
        return
    before, after = _key_sums(old), _key_sums(new)
    for name in (name for name in before if name in after):
        if before[name][0] == after[name][0] and before[name][1] != after[name][1]:
            raise InputError(
                f"The rows have no ids, and both sides have the same values of {name!r} in another "
                f"order. If it tells the rows apart, pair them by it with --id-column {name} "
                f"(id_column=). If the rows are in one order, leave it out with --ignore {name}."
            )


def _key_sums(side: RowSource) -> dict[str, Array]:
    """For each row key, a sum of its hashes that ignores their order, and one that does not."""

    def step(chunk: Chunk) -> Array:
        weights = 2 * np.arange(chunk.place.start, chunk.place.stop, dtype=np.uint64) + 1
        return np.asarray(np.stack([weights**0, weights]) @ chunk.rows.row_keys)

    sums = np.sum(list(side.map_chunks(step, "Comparing the order", ALL_BUT_IDS)), axis=0)
    return dict(zip(side.schema.roles.row_keys, sums.T, strict=True))


def by_id(old: RowSource, new: RowSource) -> tuple[Ints, Ints]:
    """For each id on both sides, in the old side's order, its position on either."""
    types = old[:0].ids.dtype, new[:0].ids.dtype
    if old.in_memory and new.in_memory:
        ids = old[:].ids, new[:].ids
        if types[0] != types[1] or (types[0] == pl.String and not ids[0].equals(ids[1])):
            ids = ids_as_text(ids[0]), ids_as_text(ids[1])
        if ids[0].equals(ids[1]):
            return in_step(len(old))
        return _matched(*(each.to_frame().with_row_index("at") for each in ids))
    if types[0] == types[1] and old.id_digest == new.id_digest:
        return in_step(len(old))
    return _through_a_sort(old, new, as_text=types[0] != types[1] or types[0] == pl.String)


def _matched(old: pl.DataFrame, new: pl.DataFrame) -> tuple[Ints, Ints]:
    both = old.join(new, on="id", maintain_order="left")
    return both["at"].to_numpy().astype(int), both["at_right"].to_numpy().astype(int)


def _through_a_sort(old: RowSource, new: RowSource, as_text: bool) -> tuple[Ints, Ints]:
    """Sorted by their hashes, equal ids come together. New positions go as -1 - position."""
    dtype = position_type(max(len(old), len(new)))

    def step(chunk: Chunk) -> pl.DataFrame:
        ids = ids_as_text(chunk.rows.ids) if as_text else chunk.rows.ids
        at = np.arange(chunk.place.start, chunk.place.stop, dtype=dtype)
        return pl.DataFrame({KEY: ids.hash(), "id": ids, "at": at})

    olds, news = (side.map_chunks(step, "Reading the ids", ALL_BUT_IDS) for side in (old, new))
    frames = chain(olds, (frame.with_columns(at=-1 - pl.col("at")) for frame in news))
    partners = np.full(len(old), -1, dtype)
    for frame in in_key_order(frames, "Pairing the rows"):
        rows, is_old = frame.drop(KEY), frame["at"] >= 0
        in_old, complements = _matched(rows.filter(is_old), rows.filter(~is_old))
        partners[in_old] = -1 - complements
    paired = partners >= 0
    return np.arange(len(old), dtype=dtype)[paired], partners[paired]
