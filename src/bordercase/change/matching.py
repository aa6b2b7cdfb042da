"""Which rows of two sides have the same id."""

from itertools import chain

import numpy as np
import polars as pl

from bordercase.base.arrays import Ints
from bordercase.rows.predictions import Predictions
from bordercase.schema.values import ids_as_text
from bordercase.sources.chunks import over_chunks
from bordercase.sources.fetching import position_type
from bordercase.sources.parts import Parts
from bordercase.sources.protocol import ALL_BUT_IDS, Chunk, RowSource
from bordercase.sources.sorting import KEY, in_key_order


def in_step(rows: int) -> tuple[Ints, Ints]:
    return (np.arange(rows, dtype=position_type(rows)),) * 2


def by_id(old: RowSource, new: RowSource) -> tuple[Ints, Ints]:
    """For each id on both sides, in the old side's order, its position on either."""
    if isinstance(old, Predictions) and isinstance(new, Predictions):
        ids = old.ids, new.ids
        if ids[0].dtype != ids[1].dtype or (
            ids[0].dtype == pl.String and not ids[0].equals(ids[1])
        ):
            ids = ids_as_text(ids[0]), ids_as_text(ids[1])
        if ids[0].equals(ids[1]):
            return in_step(len(old))
        return _matched(*(each.to_frame().with_row_index("at") for each in ids))
    types = old.first.ids.dtype, new.first.ids.dtype
    digests = [side.survey.id_digest if isinstance(side, Parts) else None for side in (old, new)]
    if types[0] == types[1] and digests[0] == digests[1]:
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

    olds, news = (over_chunks(step, side, "Reading the ids", ALL_BUT_IDS) for side in (old, new))
    frames = chain(olds, (frame.with_columns(at=-1 - pl.col("at")) for frame in news))
    partners = np.full(len(old), -1, dtype)
    for frame in in_key_order(frames, "Pairing the rows"):
        rows, is_old = frame.drop(KEY), frame["at"] >= 0
        in_old, complements = _matched(rows.filter(is_old), rows.filter(~is_old))
        partners[in_old] = -1 - complements
    paired = partners >= 0
    return np.arange(len(old), dtype=dtype)[paired], partners[paired]
