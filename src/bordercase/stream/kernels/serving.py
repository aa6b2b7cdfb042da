"""Rows served by the reference and learnt by the candidate, until an update is due."""

from bordercase.base.arrays import Array, Ints
from bordercase.kernels.compile import inlined, kernel
from bordercase.stream.kernels.base import Base, Memory, Room
from bordercase.stream.kernels.betting import Watch, weigh
from bordercase.stream.kernels.edits import INCONSISTENT
from bordercase.stream.kernels.learning import learn_row
from bordercase.stream.kernels.voting import NO_ROW, predict

# In `fates`, for each slot of a frozen base: its case's row, and why the candidate removed it.
ROW, REASON = range(2)


@kernel
def serve_rows(
    reference: Base,
    base: Base,
    memory: Memory,
    room: Room,
    watch: Watch,
    recent: Array,
    fates: Ints,
    rows: Array,
    labels: Ints,
    answers: Ints,
) -> int:
    """Fill in the served and the candidate's `answers`. Returns the rows done, negated at an alarm.

    `recent` holds the features of `watch.seen`; `fates` has a line for each frozen base.
    """
    for i in range(len(rows)):
        served = answers[i, 0] = predict(reference, room, rows[i], NO_ROW)
        candidate = answers[i, 1] = learn_row(base, memory, room, rows[i], labels[i])
        _read_edits(memory, watch, fates)
        for feature in range(rows.shape[1]):
            recent[watch.gate[0].rows % len(recent), feature] = rows[i, feature]
        if weigh(watch, labels[i], served, candidate):
            return -(i + 1)
    return len(rows)


@inlined
def _read_edits(memory: Memory, watch: Watch, fates: Ints) -> None:
    gate = watch.gate[0]
    for number in range(gate.edits_read, memory.counts[0].edits):
        edit = memory.edits[number % len(memory.edits)]
        for line in range(len(fates)):
            if edit.reason >= INCONSISTENT and fates[line, ROW, edit.slot] == edit.case:
                fates[line, REASON, edit.slot] = edit.reason
    gate.edits_read = memory.counts[0].edits
