"""Labels that the two sides disagree on, or that are not spelt as the classes are."""

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted, listed
from bordercase.change.pairing import Pairing
from bordercase.change.transitions import DIFFERENT, NO_CLASS, Transitions
from bordercase.schema.classes import OUTSIDE, positions_of

# A share of the rows, and a number of them, below which a mismatch of labels may be chance.
COMMON, FEW_ROWS = 0.01, 20


def relabelled(pairing: Pairing, transitions: Transitions) -> Ints:
    """The common rows that both sides label, and label differently."""
    differs = transitions.label_match == DIFFERENT
    outside = np.flatnonzero(transitions.label_match == NO_CLASS)
    blocks = pairing.ids_and_labels(outside) if len(outside) else ()
    labels = (each for block in blocks for each in block["old", "new"].iter_rows())
    for row, (left, right) in zip(outside, labels, strict=True):
        differs[row] = left != right and positions_of([left], [right]) != [0]
    return np.flatnonzero(differs)


def check_labels(pairing: Pairing, transitions: Transitions) -> None:
    _refuse_contradictions(pairing, relabelled(pairing, transitions))
    _refuse_mix_up(pairing, transitions)


def _refuse_contradictions(pairing: Pairing, rows: Ints) -> None:
    if len(rows):
        row_id, old, new, _ = next(pairing.ids_and_labels(rows[:1])).row(0)
        remedy = (
            "Give the rows ids, or put them in one order"
            if pairing.by_position
            else "Use one set of labels"
        )
        raise InputError(
            f"The labels contradict each other in {counted(len(rows), 'row')}: row {row_id!r} is "
            f"{old!r} in the old rows and {new!r} in the new. {remedy}."
        )


def _refuse_mix_up(pairing: Pairing, transitions: Transitions) -> None:
    """Many labels that are no class, beside a common class that is no label, are a mix-up."""
    unknown, count = np.flatnonzero(transitions.labels == OUTSIDE), len(pairing.classes)
    if not transitions.labelled or len(unknown) < max(FEW_ROWS, COMMON * transitions.labelled):
        return
    predicted = np.maximum(*(np.bincount(side, minlength=count) for side in transitions[:2]))
    unused = np.flatnonzero((predicted >= COMMON * len(pairing)) & (transitions.class_rows == 0))
    if len(unused):
        raise InputError(
            f"No row is labelled {listed(pairing.classes[c] for c in unused)}, while "
            f"{len(unknown):,} have labels that are no class: "
            f"{listed(pairing.distinct_labels(unknown))}. Spell the labels as the classes are, "
            "or leave those labels empty."
        )
