"""Two models' rows side by side: the same rows, the same classes, one label each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.change.matching import by_id, check_one_order, in_step
from bordercase.change.sides import sides_of, with_all_classes
from bordercase.rows.items import Items
from bordercase.rows.pandas_index import check_same_index
from bordercase.rows.predictions import Columns, Predictions
from bordercase.schema.classes import Name
from bordercase.schema.values import as_labels
from bordercase.sources.fetching import gathered
from bordercase.sources.protocol import RowSource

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

    def named(self, rows: Ints) -> Iterator[pl.DataFrame]:
        """Some common rows, in one block or more: `id`, the `old` label, the `new`, and `label`.

        That is from whichever side has one.
        """
        labelled = [name for name in ("new", "old") if _has_labels(getattr(self, name))]
        blocks = [
            unscored(side).fetch(at[rows], _id_and_label, BLOCK_ROWS, "Fetching rows")
            if len(rows)
            else [_id_and_label(side[:0])]
            for side, at in self.sides
        ]
        for old, new in zip(*blocks, strict=True):
            ids = (old if self.named_by_old else new)["id"]
            block = pl.DataFrame({"id": ids, "old": old["label"], "new": new["label"]})
            yield block.with_columns(label=pl.coalesce(labelled or "new"))

    def distinct_labels(self, rows: Ints) -> pl.Series:
        return pl.concat(block["label"].unique() for block in self.named(rows)).unique().sort()


def pair(old: Any, new: Any, what: str = "rows", labels: Any = None) -> Pairing:
    """Match rows by id and classes by name. Rows without ids are matched by position."""
    old, new = sides_of(old, new)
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
        if old.in_memory and new.in_memory:
            check_same_index(old[:].index, new[:].index)
    sides, added, dropped = with_all_classes(old, new)
    positions = in_step(len(old)) if by_position else by_id(old, new)
    return Pairing(*sides, *positions, by_position, added, dropped)


def check_common(pairing: Pairing) -> None:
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
            unscored(side).fetch(at, _text, BLOCK_ROWS // 16, "Comparing the texts")
            for side, at in pairing.sides
        )
        if not all(old["text"].equals(new["text"]) for old, new in zip(*texts, strict=True)):
            raise InputError("The rows have no ids, and their texts differ. Give each row an id.")


def ids_at(side: RowSource, positions: Ints) -> pl.Series:
    ids: pl.Series = gathered(unscored(side), positions, lambda rows: {"id": rows.ids})["id"]
    return ids


def unscored(side: RowSource) -> RowSource:
    """Without scores, features and images, so that taking rows copies none of them."""

    def change(rows: Predictions) -> Predictions:
        none, items = rows.proba[:, :0], Items(texts=rows.items.texts, fields=rows.items.fields)
        return rows.replace(proba=none, decided=none, features=None, items=items, index=None)

    return side.mapped(change)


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
