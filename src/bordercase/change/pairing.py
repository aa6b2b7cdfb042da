"""Two models' rows side by side: matched by id or by position, with one label each."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Ints, position_type
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.change.class_alignment import open_sides, with_all_classes
from bordercase.change.row_order import check_one_order
from bordercase.rows.predictions import Chunk, Columns, Predictions
from bordercase.schema.classes import Name
from bordercase.schema.values import as_labels, ids_as_text
from bordercase.sources.fetching import gathered
from bordercase.sources.lean_rows import keeping
from bordercase.sources.protocol import ALL_BUT_IDS, RowSource
from bordercase.sources.sorting import KEY, in_key_order

# Rows whose ids and labels are fetched at a time.
BLOCK_ROWS = 1 << 18


@dataclass(frozen=True, eq=False)
class Pairing:
    """Both sides are whole, and have the classes of both models in one order."""

    old: RowSource
    new: RowSource
    in_old: Ints  # for each row that both have, its position on that side
    in_new: Ints
    by_position: bool
    added_classes: tuple[Name, ...]
    dropped_classes: tuple[Name, ...]

    def __len__(self) -> int:
        return len(self.in_old)

    @property
    def classes(self) -> tuple[Name, ...]:
        return self.old.classes

    @property
    def sides(self) -> tuple[tuple[RowSource, Ints], tuple[RowSource, Ints]]:
        return (self.old, self.in_old), (self.new, self.in_new)

    @property
    def only_old(self) -> Ints:
        return _others(self.in_old, len(self.old))

    @property
    def only_new(self) -> Ints:
        return _others(self.in_new, len(self.new))

    @property
    def named_by_old(self) -> bool:
        """Common rows go by their new ids, unless only the old side has real ones."""
        return self.old.schema.has_ids and not self.new.schema.has_ids

    def ids_and_labels(self, rows: Ints) -> Iterator[pl.DataFrame]:
        """Some common rows, in one block or more.

        The columns are `id`, the `old` label, the `new`, and `label` from whichever side has one.
        """
        labelled = [name for name in ("new", "old") if _has_labels(getattr(self, name))]
        blocks = [
            keeping(side, "ids", "labels").fetch(
                at[rows], _id_and_label, BLOCK_ROWS, "Fetching rows"
            )
            if len(rows)
            else [_id_and_label(side[:0])]
            for side, at in self.sides
        ]
        for old, new in zip(*blocks, strict=True):
            ids = (old if self.named_by_old else new)["id"]
            block = pl.DataFrame({"id": ids, "old": old["label"], "new": new["label"]})
            yield block.with_columns(label=pl.coalesce(labelled or "new"))

    def distinct_labels(self, rows: Ints) -> list[Name]:
        if not len(rows):
            return []
        labels = (block["label"].unique() for block in self.ids_and_labels(rows))
        return pl.concat(labels).unique().sort().to_list()


def pair_rows(old: Any, new: Any, what: str = "rows", labels: Any = None) -> Pairing:
    """Match rows by id and classes by name. Rows without ids are matched by position."""
    old, new = open_sides(old, new)
    if labels is not None:
        if old.schema.has_labels or new.schema.has_labels:
            raise InputError("The rows have labels already. Give them in one place.")
        new = new[:]
        column = as_labels(new.in_order(labels=labels)["labels"], len(new))
        new = new.with_labels(column)
    by_position = not (old.schema.has_ids and new.schema.has_ids)
    if by_position and len(old) != len(new):
        raise InputError(
            f"The old {what} are {len(old):,} and the new {len(new):,}, and without ids on both "
            "sides they cannot be matched. Give each row an id."
        )
    if by_position:
        check_one_order(old, new)
    sides, added, dropped = with_all_classes(old, new)
    positions = _same_positions(len(old)) if by_position else _match_by_id(old, new)
    return Pairing(*sides, *positions, by_position, added, dropped)


def check_same_rows(pairing: Pairing) -> None:
    """Rows to compare two models on must be the same rows."""
    sides = pairing.old, pairing.new
    if not len(pairing):
        old, new = (listed(ids_at(side, np.arange(min(3, len(side))))) for side in sides)
        raise InputError(
            f"No row is on both sides: the old ids are {old}... and the new {new}... Score the "
            "same rows with both models."
        )
    if pairing.by_position and all("texts" in side.schema.item_kinds for side in sides):
        texts = (
            keeping(side, "texts").fetch(at, _text, BLOCK_ROWS // 16, "Comparing the texts")
            for side, at in pairing.sides
        )
        if not all(old["text"].equals(new["text"]) for old, new in zip(*texts, strict=True)):
            raise InputError("The rows have no ids, and their texts differ. Give each row an id.")


def ids_at(side: RowSource, positions: Ints) -> pl.Series:
    ids: pl.Series = gathered(keeping(side, "ids"), positions, lambda rows: {"id": rows.ids})["id"]
    return ids


def _id_and_label(rows: Predictions) -> Columns:
    return {"id": rows.ids, "label": rows.label_column}


def _text(rows: Predictions) -> Columns:
    return {"text": rows.items.texts}


def _has_labels(side: RowSource) -> bool:
    """A column of nothing but gaps is none."""
    return side.schema.has_labels and (not side.in_memory or side[:].label_column.count() > 0)


def _others(positions: Ints, size: int) -> Ints:
    others = np.ones(size, np.bool_)
    others[positions] = False
    return np.flatnonzero(others)


def _same_positions(rows: int) -> tuple[Ints, Ints]:
    return (np.arange(rows, dtype=position_type(rows)),) * 2


def _match_by_id(old: RowSource, new: RowSource) -> tuple[Ints, Ints]:
    """For each id on both sides, in the old side's order, its position on either."""
    types = old[:0].ids.dtype, new[:0].ids.dtype
    if old.in_memory and new.in_memory:
        ids = old[:].ids, new[:].ids
        if types[0] != types[1] or (types[0] == pl.String and not ids[0].equals(ids[1])):
            ids = ids_as_text(ids[0]), ids_as_text(ids[1])
        if ids[0].equals(ids[1]):
            return _same_positions(len(old))
        return _join_on_id(*(each.to_frame().with_row_index("at") for each in ids))
    if types[0] == types[1] and old.id_digest == new.id_digest:
        return _same_positions(len(old))
    return _match_by_sorting(old, new, as_text=types[0] != types[1] or types[0] == pl.String)


def _join_on_id(old: pl.DataFrame, new: pl.DataFrame) -> tuple[Ints, Ints]:
    both = old.join(new, on="id", maintain_order="left")
    return both["at"].to_numpy().astype(int), both["at_right"].to_numpy().astype(int)


def _match_by_sorting(old: RowSource, new: RowSource, as_text: bool) -> tuple[Ints, Ints]:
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
        in_old, complements = _join_on_id(rows.filter(is_old), rows.filter(~is_old))
        partners[in_old] = -1 - complements
    paired = partners >= 0
    return np.arange(len(old), dtype=dtype)[paired], partners[paired]
