"""The labels counted against the model's classes, and the checks that come before an audit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bordercase.base.arrays import Ints, Mask
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted, percent
from bordercase.kernels.top_two import top_two
from bordercase.rows.predictions import Chunk
from bordercase.schema.classes import MISSING, Name
from bordercase.sources.protocol import IDS_AND_ITEMS, RowSource

# Fewer rows than this can disagree with the model by bad luck alone.
ENOUGH_ROWS = 8
# Agreement that no model worth auditing with falls to: outright, and as a multiple of chance.
LEAST_AGREEMENT, OVER_CHANCE = 0.15, 1.5
# A label is displaced when under STAYING of its rows are scored as its class, and over MOVED as
# one other class. Looser bounds catch swapped columns of weaker models, and refuse noisier labels.
STAYING, MOVED = 0.2, 0.6
# Scores look memorised when at most this share of at least so many labels disagree. A higher share
# catches more models that were scored on their training rows, and more that are merely excellent.
MEMORISED_SHARE, MEMORISED_ROWS = 0.004, 100
# Where one class has nearly all rows, any model agrees with nearly all labels. So the other classes
# must have this share of the rows, or this many, and the disagreements are set against them.
OTHERS_SHARE, OTHERS_ROWS = 0.05, 250


@dataclass(frozen=True, eq=False)
class ConfusionCounts:
    """Of the rows whose label is a class."""

    classes: tuple[Name, ...]
    table: Ints  # label x the model's class
    graded: bool  # whether any score lies between 0 and 1
    missing: int = 0  # the other rows: without a label,
    outside: int = 0  # and with one that is no class

    @staticmethod
    def of(rows: RowSource) -> "ConfusionCounts":
        width = len(rows.classes)

        def step(chunk: Chunk) -> tuple[Ints, Ints | int, bool, int]:
            """The cells of the table, and what to add to each: counted here where that is less."""
            codes, proba = chunk.rows.code_column, chunk.rows.proba
            cells = (codes * np.int64(width) + top_two(chunk.rows.decided).predicted)[codes >= 0]
            graded = any(np.count_nonzero(some > 0) > len(some) for some in (proba[:1], proba))
            rest = graded, int(np.count_nonzero(codes == MISSING))
            if len(cells) < width * width:
                return cells, 1, *rest
            return np.arange(width * width), np.bincount(cells, minlength=width * width), *rest

        table, graded, missing = np.zeros(width * width, np.int64), False, 0
        for cells, counts, any_graded, unlabelled in rows.map_chunks(
            step, "Counting labels", IDS_AND_ITEMS
        ):
            np.add.at(table, cells, counts)
            graded, missing = graded or any_graded, missing + unlabelled
        outside = len(rows) - int(table.sum()) - missing
        return ConfusionCounts(rows.classes, table.reshape(width, width), graded, missing, outside)

    @cached_property
    def rows(self) -> int:
        return int(self.table.sum())

    @cached_property
    def labelled(self) -> Ints:
        """The rows that carry each label."""
        return np.asarray(self.table.sum(axis=1))

    @property
    def disagreements(self) -> int:
        return self.rows - int(self.table.trace())

    @property
    def agreement(self) -> float:
        return 1 - self.disagreements / self.rows

    @property
    def memorised(self) -> bool:
        others = self.rows - int(self.labelled.max())
        return (
            self.rows >= MEMORISED_ROWS
            and others >= min(OTHERS_SHARE * self.rows, OTHERS_ROWS)
            and self.disagreements <= MEMORISED_SHARE * min(self.rows, 2 * others)
        )

    @cached_property
    def never_predicted(self) -> Mask:
        """The classes that many rows are labelled with, and that the model gives to none."""
        return np.asarray((self.table.sum(axis=0) == 0) & (self.labelled >= ENOUGH_ROWS))

    def check_scores_are_graded(self) -> None:
        if self.disagreements and not self.graded:
            raise InputError(
                "Every score is 0 or 1, so a wrong label cannot be told from a mistake of the "
                "model. Pass the model's probabilities or logits, not its decisions."
            )

    def check_column_order(self) -> None:
        chance = (self.labelled / self.rows) @ (self.table.sum(axis=0) / self.rows)
        least = min(0.5, max(LEAST_AGREEMENT, OVER_CHANCE * chance))
        favourite = self.table.argmax(axis=1)
        displaced = (
            (self.labelled >= ENOUGH_ROWS)
            & (self.table.diagonal() < STAYING * self.labelled)
            & (self.table.max(axis=1) > MOVED * self.labelled)
        )
        # A rare class may vanish into a common one. Only swapped ones take each other's places.
        swapped = displaced & displaced[favourite]
        if self.rows >= ENOUGH_ROWS and self.agreement < least:
            problem = f"Only {percent(self.agreement)} of {counted(self.rows, 'label')} agree with"
        elif swapped.any():
            problem = "Whole classes of labels disagree with"
        else:
            return
        examples = [
            f"rows labelled {self.classes[c]!r} are mostly scored {self.classes[favourite[c]]!r}"
            for c in np.flatnonzero(swapped if swapped.any() else displaced)[:2]
        ]
        raise InputError(
            f"{problem} the scores{': ' * bool(examples)}{', and '.join(examples)}. Check that the "
            "order of the score columns is that of the classes, and that the labels are in the "
            "order of the rows."
        )
