"""What became of each row that both models scored: its old class, its new class and its label."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.base.threads import in_parallel
from bordercase.change.fingerprints import ScoreFingerprints
from bordercase.change.pairing import Pairing
from bordercase.kernels.top_two import top_two
from bordercase.rows.predictions import CHUNK_CELLS, Columns, Predictions
from bordercase.schema.classes import MISSING, OUTSIDE
from bordercase.sources.lean_rows import keeping

# What a change of class did to a row. OTHER: it was wrong and still is, or has no label.
BROKEN, FIXED, OTHER = range(3)
# How a row's labels on the two sides compare. NO_CLASS: neither is one, so their codes can't say.
SAME, DIFFERENT, ONE_SIDED, NO_CLASS = range(4)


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
    prints: ScoreFingerprints

    def outcomes(self, rows: Ints) -> Ints:
        labels, outcomes = self.labels[rows], np.full(len(rows), OTHER, np.int8)
        outcomes[self.new[rows] == labels] = FIXED
        outcomes[self.old[rows] == labels] = BROKEN
        return outcomes


def find_transitions(pairing: Pairing) -> Transitions:
    count = len(pairing.classes)
    codes = np.empty((4, len(pairing)), np.min_scalar_type(-count))
    has_fields = any(side.schema.fields for side, _ in pairing.sides)
    margin, size = np.empty(len(pairing) * has_fields, np.float32), max(1, CHUNK_CELLS // count)

    def step(block: tuple[int, Columns, Columns]) -> tuple[float, Ints, ScoreFingerprints]:
        start, old, new = block
        place = slice(start, start + size)
        known = np.asarray(np.where(new["label"] == MISSING, old["label"], new["label"]))
        lines = old["class"], new["class"], _label_match(old["label"], new["label"]), known
        for line, values in zip(codes, lines, strict=True):
            line[place] = values
        if has_fields:
            margin[place] = old["margin"]
        moved = np.einsum("ij->i", np.abs(new["proba"] - old["proba"])).sum(dtype=float) / 2
        changed = old["class"] != new["class"]
        prints = ScoreFingerprints.of(start, len(pairing), changed, old["proba"], new["proba"])
        return float(moved), np.bincount(known[known >= 0], minlength=count), prints

    sides = (
        keeping(side, "scores", "label_codes").fetch(at, _answers, size, "Comparing")
        for side, at in pairing.sides
    )
    shift, class_rows = 0.0, np.zeros(count, int)
    prints = [
        ScoreFingerprints.of(0, 0, np.empty(0, np.bool_), *np.empty((2, 0, count), np.float32))
    ]
    blocks = zip(range(0, len(pairing), size), *sides, strict=True)
    for moved, rows, own in in_parallel(step, blocks):
        shift, class_rows = shift + moved, class_rows + rows
        prints.append(own)
    old, new, label_match, labels = codes
    labelled = int(np.count_nonzero(labels != MISSING)) if class_rows.any() else 0
    mean = shift / max(1, len(pairing))
    joined = ScoreFingerprints._make(map(np.concatenate, zip(*prints, strict=True)))
    return Transitions(old, new, label_match, labels, margin, mean, labelled, class_rows, joined)


def _label_match(old: Ints, new: Ints) -> Ints:
    match = np.where(old == new, np.int8(SAME), np.int8(DIFFERENT))
    match[(old == MISSING) != (new == MISSING)] = ONE_SIDED
    match[(old == OUTSIDE) & (new == OUTSIDE)] = NO_CLASS
    return match


def _answers(rows: Predictions) -> dict[str, Array]:
    top = top_two(rows.decided)
    answers = {"class": top.predicted, "margin": top.margin, "label": rows.code_column}
    return answers | {"proba": rows.proba}
