"""The fields of the rows that two models are compared on, from whichever side has each."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
import polars as pl

from bordercase.base.arrays import Ints
from bordercase.base.spelling import normalize_name
from bordercase.change.field_table import FieldTable
from bordercase.change.pairing import Pairing
from bordercase.rows.predictions import Columns, Predictions
from bordercase.sources.lean_rows import keeping
from bordercase.sources.protocol import RowSource

# Rows whose fields are fetched at a time.
BLOCK_ROWS = 1 << 18


class FieldSource(Protocol):
    def blocks(self, rows: Ints | slice, names: Sequence[str]) -> Iterator[FieldTable]:
        """These fields of some common rows, in their order."""


class PairedFields:
    def __init__(self, pairing: Pairing) -> None:
        self.sides = pairing.sides[::-1]
        new, old = (side.schema.fields for side, _ in self.sides)
        known = set(map(normalize_name, new))
        self.names = [*new, *(name for name in old if normalize_name(name) not in known)]

    def blocks(self, rows: Ints | slice, names: Sequence[str]) -> Iterator[FieldTable]:
        streams, left = [], list(names)
        for side, at in self.sides:
            if own := [name for name in left if name in side.schema.fields]:
                streams.append(field_blocks(side, at[rows], own))
                left = [name for name in left if name not in own]
        for parts in zip(*streams, strict=True):
            yield FieldTable(pl.DataFrame([column for part in parts for column in part]))


def joined_blocks(source: FieldSource, rows: Ints, names: Sequence[str]) -> FieldTable:
    """These fields of one row or more, all at once."""
    tables = (block.table for block in source.blocks(rows, names))
    return FieldTable(pl.concat(tables, how="vertical_relaxed")[list(names)])


def field_blocks(side: RowSource, positions: Ints, names: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Some fields of one side's rows."""
    lean = keeping(side, fields=names)
    return map(pl.DataFrame, lean.fetch(positions, _columns, BLOCK_ROWS, "Reading the fields"))


def _columns(rows: Predictions) -> Columns:
    return {} if rows.items.fields is None else rows.items.fields.to_dict()


def sampled_rows(rows: int, most: int) -> Ints:
    """Ascending positions: of all rows, or of `most` drawn at random."""
    return np.sort(np.random.default_rng(0).choice(rows, min(rows, most), replace=False))
