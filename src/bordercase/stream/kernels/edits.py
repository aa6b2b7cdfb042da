"""Cases added and removed, each with its reason."""

import numpy as np

from bordercase.base.arrays import Array
from bordercase.kernels.compile import inlined, subkernel
from bordercase.kernels.simd import LANES
from bordercase.stream.kernels.base import EMPTY, Base, Memory
from bordercase.stream.kernels.scaling import scaled

REASONS = {
    "new class": "no case had its label",
    "mistake": "the base had predicted it wrongly",
    "contested": "the vote on it was close",
    "recent": "every new row is kept for a while",
    "inconsistent": "later rows near it had other labels",
    "redundant": "cases near it say the same",
    "old": "it made room for a newer row",
    "drift": "the error rose sharply, and it was among the oldest",
}
NEW_CLASS, MISTAKE, CONTESTED, RECENT, INCONSISTENT, REDUNDANT, OLD, DRIFT = range(len(REASONS))
# A new case starts at this age, so that the last row does not outweigh all others.
FIRST_AGE = 10.0


@subkernel
def add(base: Base, memory: Memory, row: Array, label: int, reason: int) -> int:
    """Make the row a case. Returns its slot."""
    counts = memory.counts[0]
    slot = memory.free[counts.size]
    counts.size += 1
    base.rule[0].used = max(base.rule[0].used, slot + 1)
    base.rows[slot], base.labels[slot], memory.reasons[slot] = counts.rows, label, reason
    memory.ages[slot], memory.worth[slot], memory.doubt[slot] = FIRST_AGE, 0.0, 0.0
    memory.held[label] += 1
    for feature in range(len(base.axes)):
        value = row[feature] if feature < len(row) else np.nan
        memory.values[slot, feature] = value
        base.points[slot // LANES, feature, slot % LANES] = scaled(base, feature, value)
    _record(base, memory, slot, reason)
    return int(slot)


@subkernel
def remove(base: Base, memory: Memory, slot: int, reason: int) -> None:
    _record(base, memory, slot, reason)
    counts = memory.counts[0]
    counts.size -= 1
    memory.free[counts.size] = slot
    memory.held[base.labels[slot]] -= 1
    base.rows[slot], base.fade[slot], memory.ages[slot] = EMPTY, np.inf, np.inf
    for feature in range(len(base.axes)):  # no state or snapshot keeps a row that is gone
        memory.values[slot, feature] = base.points[slot // LANES, feature, slot % LANES] = np.nan


@inlined
def _record(base: Base, memory: Memory, slot: int, reason: int) -> None:
    counts = memory.counts[0]
    edit = memory.edits[counts.edits % len(memory.edits)]
    edit.row, edit.case, edit.label = counts.rows, base.rows[slot], base.labels[slot]
    edit.slot, edit.reason = slot, reason
    counts.edits += 1
