"""Labels that are no class of the model, each matched to a class that it nearly spells."""

import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

import polars as pl

from bordercase.rows.predictions import Chunk
from bordercase.schema.classes import OUTSIDE, Name
from bordercase.sources.protocol import IDS_AND_ITEMS, RowSource

# The commonest are named. A column of free text could have a million.
MOST_UNKNOWN = 20
# How alike a misspelling and a class must be, from 0 to 1. Lower names more, and guesses more.
LIKENESS = 0.8


class UnknownLabel(NamedTuple):
    """A label that is no class of the model.

    Attributes:
        label: The label as it was given.
        rows: The number of rows that have it.
        near: The class that it nearly spells, if there is one.
    """

    label: Name
    rows: int
    near: Name | None

    @property
    def words(self) -> str:
        return f"“{self.label}”" + f" (nearly “{self.near}”)" * (self.near is not None)


def unknown_labels(rows: RowSource) -> tuple[UnknownLabel, ...]:
    """The commonest first."""

    def step(chunk: Chunk) -> pl.DataFrame:
        outside = pl.Series(chunk.rows.code_column == OUTSIDE)
        return chunk.rows.label_column.alias("label").filter(outside).value_counts()

    counts = pl.concat(
        rows.map_chunks(step, "Counting labels", IDS_AND_ITEMS), how="vertical_relaxed"
    )
    counts = counts.group_by("label").sum().sort("count", "label", descending=[True, False])
    return tuple(
        UnknownLabel(label, count, _near_miss(label, rows.classes))
        for label, count in counts.head(MOST_UNKNOWN).iter_rows()
    )


def _near_miss(label: Name, classes: Sequence[Name]) -> Name | None:
    spelt, spellings = _normalize_spelling(label), [_normalize_spelling(name) for name in classes]
    # One digit more or less makes another number, not a misspelling.
    likeness = 1 if any(letter.isdigit() for letter in spelt) else LIKENESS
    close = get_close_matches(spelt, spellings, 1, likeness)
    return classes[spellings.index(close[0])] if close else None


def _normalize_spelling(name: Name) -> str:
    """Without case, accents, spaces and underscores."""
    letters = unicodedata.normalize("NFKD", str(name)[:200]).casefold()
    return "".join(c for c in letters if not (c.isspace() or c == "_" or unicodedata.combining(c)))
