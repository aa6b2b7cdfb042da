"""One row, as a result shows it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bordercase.rows.items import Item
from bordercase.schema.classes import MISSING, Name

if TYPE_CHECKING:
    from bordercase.rows.predictions import Predictions


@dataclass(frozen=True, eq=False, repr=False)
class Row:
    """A row or a case: its id, class, label, probabilities and item."""

    rows: "Predictions"
    position: int

    @property
    def id(self) -> Name:
        return self.rows.id_at(self.position)

    @property
    def predicted(self) -> Name:
        """Its class: what the model predicts."""
        return self.rows.classes[int(self.rows.decided[self.position].argmax())]

    @property
    def label(self) -> Name | None:
        return None if self.rows.labels is None else self.rows.labels[self.position]

    @property
    def mistaken(self) -> bool:
        """Whether it has a label that differs from its class."""
        codes, predicted = self.rows.label_codes, self.rows.decided[self.position].argmax()
        return codes is not None and codes[self.position] not in (MISSING, predicted)

    @property
    def probabilities(self) -> dict[Name, float]:
        """The model's own probabilities, unshifted by any threshold."""
        return dict(zip(self.rows.classes, self.rows.proba[self.position].tolist(), strict=True))

    def top(self, count: int) -> list[tuple[Name, float]]:
        """Its likeliest classes with their probabilities, its own class first."""
        order = np.argsort(-self.rows.decided[self.position], kind="stable")[:count]
        return [(self.rows.classes[c], float(self.rows.proba[self.position, c])) for c in order]

    def shares(self, *classes: Name) -> list[tuple[Name, float]]:
        proba = self.rows.proba[self.position]
        return [(name, float(proba[self.rows.classes.index(name)])) for name in classes]

    @cached_property
    def item(self) -> Item:
        return self.rows.items.one(self.position, self.id)

    def __repr__(self) -> str:
        return f"Row(id={self.id!r}, predicted={self.predicted!r}, label={self.label!r})"


def with_item(*versions: Row | None) -> Row:
    """Of the versions of one row, the first that has an item; or else the first."""
    return max(filter(None, versions), key=lambda row: bool(row.rows.items.kinds))
