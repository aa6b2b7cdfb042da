"""Errors over time, in a fixed number of bins that widen as the stream grows."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.kernels.compile import kernel
from bordercase.schema.classes import MISSING

BINS = 1024
# The columns: labelled rows, then the errors of each way to predict.
LABELLED, SERVED, CANDIDATE, REPEAT = range(4)
CLOCK = np.dtype([(name, "i8") for name in ("first", "rows", "width", "last_label")])


class Timeline(NamedTuple):
    bins: Ints
    clock: Array


def new_timeline(first_row: int, last_label: int = MISSING) -> Timeline:
    return Timeline(np.zeros((BINS, 4), np.int64), np.array([(first_row, 0, 1, last_label)], CLOCK))


@kernel
def count_errors(timeline: Timeline, labels: Ints, answers: Ints) -> None:
    bins, clock = timeline.bins, timeline.clock[0]
    for i in range(len(labels)):
        if clock.rows == BINS * clock.width:
            clock.width *= 2
            for b in range(BINS):
                for c in range(4):
                    bins[b, c] = bins[2 * b, c] + bins[2 * b + 1, c] if 2 * b < BINS else 0
        b, label = clock.rows // clock.width, labels[i]
        clock.rows += 1
        if label != MISSING:
            bins[b, LABELLED] += 1
            bins[b, SERVED] += answers[i, 0] != label
            bins[b, CANDIDATE] += answers[i, 1] != label
            bins[b, REPEAT] += clock.last_label != label
            clock.last_label = label
