"""What became of each row that both models scored: its old class, its new class and its label."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted, listed
from bordercase.base.threads import in_parallel
from bordercase.change.fingerprints import ScorePrints
from bordercase.change.lean_rows import keeping
from bordercase.change.pairing import Pairing
from bordercase.kernels.top_two import top_two
from bordercase.rows.predictions import CHUNK_CELLS, Columns, Predictions
from bordercase.schema.classes import MISSING, OUTSIDE, positions_of

# What a change of class did to a row. OTHER: it was wrong and still is, or has no label.
BROKEN, FIXED, OTHER = range(3)
# How a row's labels on the two sides compare. UNTOLD: neither is a class, so their codes can't say.
SAME, DIFFERENT, ONE_SIDED, UNTOLD = range(4)
# A share of the rows, and a number of them, below which a mismatch of labels may be chance.
COMMON, FEW_ROWS = 0.01, 20


class Transitions(NamedTuple):
    """For each common row, in the fewest bytes that hold a class."""

    old: Ints  # its class
    new: Ints
    label_match: Ints  # how the two sides' labels compare
    labels: Ints  # from whichever side has one
    old_margin: Floats  # empty unless there are fields to search
    shift: float  # the mean probability that moved between classes
    labelled: int  # the rows with a label; none, if no label is a class of either model
    class_rows: Ints  # the rows with each label
    prints: ScorePrints

    def outcomes(self, rows: Ints) -> Ints:
        labels, outcomes = self.labels[rows], np.full(len(rows), OTHER, np.int8)
        outcomes[self.new[rows] == labels] = FIXED
        outcomes[self.old[rows] == labels] = BROKEN
        return outcomes

    def fixed_and_broken(self, rows: Ints) -> tuple[int, int]:
        outcomes = self.outcomes(rows)
        return int(np.count_nonzero(outcomes == FIXED)), int(np.count_nonzero(outcomes == BROKEN))


def find_transitions(pairing: Pairing) -> Transitions:
    count = len(pairing.classes)
    codes = np.empty((4, len(pairing)), np.min_scalar_type(-count))
    fielded = any(side.schema.fields for side, _ in pairing.sides)
    margin, size = np.empty(len(pairing) * fielded, np.float32), max(1, CHUNK_CELLS // count)

    def step(block: tuple[int, Columns, Columns]) -> tuple[float, Ints, ScorePrints]:
        start, old, new = block
        place = slice(start, start + size)
        known = np.asarray(np.where(new["label"] == MISSING, old["label"], new["label"]))
        lines = old["class"], new["class"], _label_match(old["label"], new["label"]), known
        for line, values in zip(codes, lines, strict=True):
            line[place] = values
        if fielded:
            margin[place] = old["margin"]
        moved = np.einsum("ij->i", np.abs(new["proba"] - old["proba"])).sum(dtype=float) / 2
        changed = old["class"] != new["class"]
        prints = ScorePrints.of(start, len(pairing), changed, old["proba"], new["proba"])
        return float(moved), np.bincount(known[known >= 0], minlength=count), prints

    sides = (
        keeping(side, "scores", "label_codes").fetch(at, _answers, size, "Comparing")
        for side, at in pairing.sides
    )
    shift, class_rows = 0.0, np.zeros(count, int)
    prints = [ScorePrints.of(0, 0, np.empty(0, np.bool_), *np.empty((2, 0, count), np.float32))]
    for moved, rows, own in in_parallel(
        step, zip(range(0, len(pairing), size), *sides, strict=True)
    ):
        shift, class_rows = shift + moved, class_rows + rows
        prints.append(own)
    old, new, label_match, labels = codes
    labelled = int(np.count_nonzero(labels != MISSING)) if class_rows.any() else 0
    mean = shift / max(1, len(pairing))
    joined = ScorePrints._make(map(np.concatenate, zip(*prints, strict=True)))
    return Transitions(old, new, label_match, labels, margin, mean, labelled, class_rows, joined)


def _label_match(old: Ints, new: Ints) -> Ints:
    match = np.where(old == new, np.int8(SAME), np.int8(DIFFERENT))
    match[(old == MISSING) != (new == MISSING)] = ONE_SIDED
    match[(old == OUTSIDE) & (new == OUTSIDE)] = UNTOLD
    return match


def relabelled(pairing: Pairing, transitions: Transitions) -> Ints:
    """The common rows that both sides label, and label differently."""
    differs = transitions.label_match == DIFFERENT
    outside = np.flatnonzero(transitions.label_match == UNTOLD)
    labels = (
        each
        for block in pairing.ids_and_labels(outside)
        for each in block["old", "new"].iter_rows()
    )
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


def _answers(rows: Predictions) -> dict[str, Array]:
    top = top_two(rows.decided)
    answers = {"class": top.predicted, "margin": top.margin, "label": rows.code_column}
    return answers | {"proba": rows.proba}
