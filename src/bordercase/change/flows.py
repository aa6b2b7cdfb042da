"""What became of each row that both models scored."""

from typing import NamedTuple

import numpy as np

from bordercase.change.pairing import Pairing
from bordercase.data.arrays import Array, Floats, Ints
from bordercase.data.classes import MISSING, OUTSIDE
from bordercase.data.errors import InputError
from bordercase.data.items import NO_ITEMS
from bordercase.data.predictions import Predictions
from bordercase.data.source import Chunk
from bordercase.data.words import listed
from bordercase.neighbors.top_two import top_two
from bordercase.runners.chunks import over_chunks

# What a change of class did to a row. OTHER: it was wrong and still is, or has no label.
BROKEN, FIXED, OTHER = range(3)
# A share of the rows, and a number of them, below which a mismatch of labels may be chance.
COMMON, FEW_ROWS = 0.01, 20


class Flows(NamedTuple):
    """For each common row."""

    old: Ints  # its class
    new: Ints
    old_margin: Floats
    shift: Array  # the probability that moved between classes
    labels: Ints

    def outcomes(self, rows: Ints) -> Ints:
        labels = self.labels[rows]
        return np.select(
            [self.old[rows] == labels, self.new[rows] == labels], [BROKEN, FIXED], OTHER
        )

    @property
    def labelled(self) -> int:
        """The rows with a label; none, if no label is a class of either model."""
        return int((self.labels != MISSING).sum()) if (self.labels >= 0).any() else 0


def flows_of(pairing: Pairing) -> Flows:
    old, new = _scores_only(pairing.old).take(pairing.in_old), _scores_only(pairing.new)

    def step(chunk: Chunk) -> tuple[Array, ...]:
        before = chunk.rows
        after = new.take(pairing.in_new[chunk.start : chunk.start + len(before)])
        top = top_two(before.decided)
        shift = np.einsum("ij->i", np.abs(after.proba - before.proba)) / 2
        return top.predicted, top_two(after.decided).predicted, top.margin, shift

    parts = zip(*over_chunks(step, old, "Comparing"), strict=True)
    before, after, margin, shift = map(np.concatenate, parts)
    old_labels, new_labels = pairing.label_codes()
    return Flows(
        before, after, margin, shift, np.where(new_labels == MISSING, old_labels, new_labels)
    )


def check_labels(pairing: Pairing, flows: Flows) -> None:
    """Many labels that are no class, beside a common class that is no label, are a mix-up."""
    strangers, count = np.flatnonzero(flows.labels == OUTSIDE), len(pairing.classes)
    if not flows.labelled or len(strangers) < max(FEW_ROWS, COMMON * flows.labelled):
        return
    predicted = np.maximum(*(np.bincount(side, minlength=count) for side in flows[:2]))
    labelled = np.bincount(flows.labels[flows.labels >= 0], minlength=count)
    orphans = np.flatnonzero((predicted >= COMMON * len(pairing)) & (labelled == 0))
    if len(orphans):
        names, spelt = (pairing.classes[c] for c in orphans), pairing.label_column(strangers)
        raise InputError(
            f"No row is labelled {listed(names)}, while {len(strangers):,} have labels that are no "
            f"class: {listed(spelt.unique().sort())}. Spell the labels as the classes are, or "
            "leave those labels empty."
        )


def _scores_only(rows: Predictions) -> Predictions:
    return rows.replace(keys=range(len(rows)), labels=None, features=None, items=NO_ITEMS)
