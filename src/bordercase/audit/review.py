"""A review: the decisions on some rows, what they say of the others, and the corrected labels."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from bordercase.audit.decisions_file import (
    DROP,
    KEEP,
    RELABEL,
    SKIP,
    DecisionsFile,
)
from bordercase.audit.matching import Decision, NamedRow, matched_decisions
from bordercase.base.arrays import Ints
from bordercase.rows.predictions import Chunk
from bordercase.schema.classes import Name, as_number, label_key
from bordercase.schema.values import series_of
from bordercase.sources.per_row import PerRow
from bordercase.sources.protocol import RowSource

# The audit's own estimate counts as much as a review that was expected to find this many errors,
# and did. More moves the estimate less after a few decisions.
PRIOR_ERRORS = 5


@dataclass(frozen=True, eq=False)
class Review:
    decisions: tuple[Decision, ...]  # in the order of the rows
    paths: tuple[Path, ...]  # that they were read from

    @staticmethod
    def of(audited: PerRow, cutoff: float, files: Sequence[DecisionsFile]) -> "Review":
        paths = tuple(file.path for file in files if file.path)
        return Review(matched_decisions(audited, cutoff, files), paths)

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(each.choice for each in self.decisions)

    @cached_property
    def decided(self) -> list[NamedRow]:
        return [each.row for each in self.decisions if each.choice != SKIP]

    @property
    def hit_ratio(self) -> float:
        """The wrong labels found, over those expected. A dropped row says nothing either way."""
        expected = sum(d.row.probability for d in self.decisions if d.choice in (KEEP, RELABEL))
        return (self.errors_found + PRIOR_ERRORS) / (expected + PRIOR_ERRORS)

    @cached_property
    def errors_found(self) -> int:
        """The relabelled rows, of those that were audited."""
        return sum(each.choice == RELABEL and each.row.code >= 0 for each in self.decisions)

    def positions(self, *choices: str) -> Ints:
        return np.array([d.row.position for d in self.decisions if d.choice in choices], np.int64)

    def lines(self, classes: Sequence[Name]) -> list[list[str]]:
        """As a page holds them, so that its download has the earlier decisions too."""
        return [
            [row.id, row.label, "", choice, str(classes[code]) if choice == RELABEL else row.label]
            for row, choice, code in self.decisions
        ]

    def corrected_parts(self, source: RowSource) -> Iterator[pl.DataFrame]:
        """All rows in their order, with `id`, `label`, `new_label` and `keep`."""
        relabelled, dropped = self.positions(RELABEL), self.positions(DROP)
        codes = np.array([each.new_code for each in self.decisions if each.choice == RELABEL], int)
        names = _classes_as_labels(source.classes, source[:0].label_column.dtype)

        def step(chunk: Chunk) -> pl.DataFrame:
            rows, place = chunk.rows, chunk.place
            own = slice(*np.searchsorted(relabelled, [place.start, place.stop]))
            new_labels = rows.label_column.cast(names.dtype).clone()
            new_labels.scatter(relabelled[own] - place.start, names.gather(codes[own]))
            keep = ~np.isin(np.arange(place.start, place.stop), dropped)
            columns = {"id": rows.ids, "label": rows.label_column, "new_label": new_labels}
            return pl.DataFrame(columns | {"keep": pl.Series(keep)})

        return source.map_chunks(step, "Correcting the labels", ("text", "image"))


def _classes_as_labels(classes: Sequence[Name], dtype: pl.DataType) -> pl.Series:
    """In the labels' type, or as text if that type cannot hold them all."""
    keys = list(map(label_key, classes))
    if dtype != pl.String and None not in map(as_number, keys):
        typed = pl.Series(keys).cast(pl.Int8 if dtype == pl.Boolean else dtype, strict=False)
        if not typed.has_nulls() and typed.cast(dtype).n_unique() == len(classes):
            return typed.cast(dtype)
    return series_of(map(str, classes))
