"""The rows to review, each with trusted rows to compare it with."""

from dataclasses import dataclass

import numpy as np

from bordercase.audit.census import codes_of
from bordercase.data.arrays import Array, Ints
from bordercase.data.classes import Name
from bordercase.data.predictions import Predictions
from bordercase.data.row import Row
from bordercase.data.source import Chunk
from bordercase.tree.sampling import lowest_keys

# A trusted row's label is at most this likely to be wrong, and the model agrees with it.
TRUSTED = 0.1
# A class's surest rows, of which the nearest in the features is shown. More look more like the
# suspect, and less like their class.
CANDIDATES = 50


@dataclass(frozen=True, eq=False)
class Doubt:
    """A row whose label is in doubt, beside a trusted row of either class, if there is one."""

    row: Row
    label: Name  # spelt as its class is
    suggested: Name
    error_probability: float
    suspect: bool
    like_label: Row | None
    like_suggested: Row | None

    @property
    def claim(self) -> str:
        likely = "probably" if self.suspect else "perhaps"
        return f"Labelled “{self.label}”, but {likely} “{self.suggested}”"


@dataclass(frozen=True, eq=False)
class Trusted:
    """The rows whose labels are safest, for each class."""

    rows: Predictions
    positions: Ints
    classes: Ints

    @staticmethod
    def of(rows: Predictions, error_probability: Array) -> "Trusted":
        width = len(rows.classes)

        def draw(chunk: Chunk) -> tuple[Ints, Array]:
            codes, scores = codes_of(chunk.rows), chunk.rows.decided
            doubt = error_probability[chunk.start : chunk.start + len(codes)]
            trusted = (scores.argmax(axis=1) == codes) & (doubt <= TRUSTED)
            return np.where(trusted, codes, width), np.nan_to_num(doubt)

        surest = lowest_keys(rows, draw, np.array([CANDIDATES] * width + [0]))
        return Trusted(rows, surest.positions, surest.strata)

    def beside(self, position: int, code: int) -> Row | None:
        """A trusted row of the class `code`, to compare with the row at `position`."""
        candidates = self.positions[(self.classes == code) & (self.positions != position)]
        if not len(candidates):
            return None
        if (features := self.rows.features) is None:
            return self.rows.row(candidates[0])
        gaps = features[candidates].astype(np.float64) - features[position]
        return self.rows.row(candidates[np.linalg.norm(gaps, axis=1).argmin()])
