"""The spaces in which rows are compared."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.kernels.distance import at_unit_length
from bordercase.kernels.search import flat_tree, search
from bordercase.kernels.top_two import TopTwo, top_two
from bordercase.kernels.tree_arrays import FlatTree, Found
from bordercase.rows.items import Items
from bordercase.rows.predictions import Predictions
from bordercase.schema.schema import Schema
from bordercase.sources.protocol import RowSource
from bordercase.sources.sampling import draw_evenly
from bordercase.tree.fields import Field, field_of, restored_field

SPACES = ("scores", "features", "fields")
# The distance between two rows that are scored alike and differ in every field. More makes cases
# resemble their rows more closely, and descents stray from the model's class more often.
FIELDS_WEIGHT = 1.6
# Rows that the fields' scales are taken from.
SCALE_ROWS = 20_000


@dataclass(frozen=True)
class Space:
    """Turns rows into points, between which distances are Euclidean."""

    name: str
    dimensions: int  # of the scores or the features, without the fields
    fields: tuple[Field, ...] = ()

    @staticmethod
    def of(name: str | None, rows: RowSource, seed: int) -> "Space":
        """The space for these training rows. By default that of their fields, if any are shown."""
        name = name or ("fields" if rows.schema.fields else "scores")
        space = _bare(name, rows.schema)
        if name != "fields":
            return space
        sample = draw_evenly(rows.mapped(space.lean), SCALE_ROWS, seed, shareable_only=True)
        return replace(space, fields=tuple(map(field_of, _shown(sample))))

    @staticmethod
    def restored(stored: Mapping[str, Any], cases: Predictions) -> "Space":
        space = _bare(stored["space"], cases.schema)
        if space.name != "fields":
            return space
        fields = (
            restored_field(column, stored["scales"].get(column.name, {}))
            for column in _shown(cases)
        )
        return replace(space, fields=tuple(fields))

    def stored(self) -> dict[str, Any]:
        scales = {field.name: field.stored() for field in self.fields if field.stored()}
        return {"space": self.name, "scales": scales}

    def narrowed_to(self, cases: Predictions) -> "Space":
        """The same space, knowing no value of a field but those of the cases."""
        fields = (field.narrowed_to(_shown(cases)[field.name]) for field in self.fields)
        return replace(self, fields=tuple(fields))

    def lean(self, rows: Predictions) -> Predictions:
        """The rows with only what this space reads, so that sampling them copies little."""
        rows = self.without_items(rows)
        return rows if self.name == "features" else rows.replace(features=None)

    def without_items(self, rows: Predictions) -> Predictions:
        """Like `lean`, but features stay, since novelty reads them in any space."""
        fields = rows.items.fields if self.name == "fields" else None
        return rows.replace(items=Items(fields=fields))

    @property
    def width(self) -> int:
        return self.dimensions + sum(field.width for field in self.fields)

    @property
    def likeness(self) -> str:
        """What nearness means here. Near in score space is scored alike, not looking alike."""
        return "is scored like" if self.name == "scores" else "resembles"

    def points(self, rows: Predictions) -> Floats:
        if self.name == "scores":
            return rows.decided
        if self.name == "features":
            return at_unit_length(self._features(rows))
        return self._of_fields(rows)

    def search(
        self, tree: FlatTree, rows: Predictions, top: TopTwo, into: Found | None = None
    ) -> Found:
        """Like a search for the rows' points, without a copy of all their features."""
        unit = self.name == "features"
        return search(tree, self._features(rows) if unit else self.points(rows), top, into, unit)

    def flat(self, cases: Predictions, parents: Ints) -> FlatTree:
        """These cases as a tree that can be searched for this space's points."""
        own, of_scores = top_two(cases.decided).predicted, self.name == "scores"
        return flat_tree(self.points(cases), own, parents, len(cases.classes), of_scores)

    def _features(self, rows: Predictions) -> Array:
        if rows.features is None or rows.features.shape[1] != self.dimensions:
            given = "none" if rows.features is None else rows.features.shape[1]
            raise InputError(
                f"The tree compares rows by {self.dimensions} features, but these rows have "
                f"{given}. Give the same embedding that the tree was built with."
            )
        return rows.features

    def _of_fields(self, rows: Predictions) -> Floats:
        table = pl.DataFrame() if rows.items.fields is None else rows.items.fields
        absent = [field.name for field in self.fields if field.name not in table.columns]
        if absent:
            raise InputError(
                f"The tree compares rows by their fields, but these rows lack {listed(absent)}. "
                "Give them as columns of the file, or as a data frame in items=."
            )
        weight = FIELDS_WEIGHT / len(self.fields) ** 0.5
        parts = [field.coordinates(table[field.name]) * weight for field in self.fields]
        return np.hstack([rows.decided, *parts], dtype=np.float32)


def _bare(name: str, rows: Schema) -> Space:
    if name not in SPACES:
        raise InputError(f"space must be one of {listed(SPACES)}, not {name!r}.")
    if name != "features":
        return Space(name, len(rows.classes))
    if not rows.feature_count:
        raise InputError("space='features' needs features, and these rows have none.")
    return Space(name, rows.feature_count)


def _shown(rows: Predictions) -> pl.DataFrame:
    if rows.items.fields is None:
        raise InputError(
            "space='fields' needs fields, and none are shown. Name the columns with --show, or "
            "pass a data frame as items=."
        )
    return rows.items.fields
