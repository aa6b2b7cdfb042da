"""Adding and removing cases, with a log of the reasons."""

import numpy as np

from bordercase.base.arrays import Array
from bordercase.kernels.compile import inlined, subkernel
from bordercase.kernels.simd import LANES
from bordercase.stream.learner.arrays import EMPTY, CaseArrays, LearnerArrays
from bordercase.stream.learner.scaling import scaled

# The reasons for adding come first. Those from INCONSISTENT on are for removing.
REASONS = {
    "new class": "no case had its label",
    "mistake": "the model had predicted it wrongly",
    "contested": "it lies where the classes meet",
    "recent": "every new row is kept for a while",
    "inconsistent": "later rows near it had other labels",
    "redundant": "cases near it say the same",
    "old": "another row took its place",
    "drift": "the error rose sharply, and it was among the oldest",
}
NEW_CLASS, MISTAKE, CONTESTED, RECENT, INCONSISTENT, REDUNDANT, OLD, DRIFT = range(len(REASONS))
# The lines of a table of edits, which has a reason or -1 for each slot of two models.
REMOVED, ADDED = range(2)
# A new case starts at this age, so that the last row does not outweigh all others.
FIRST_AGE = 10.0


@subkernel
def add(cases: CaseArrays, learner: LearnerArrays, row: Array, label: int, reason: int) -> int:
    """Make the row a case, and return its slot."""
    counters = learner.counters[0]
    slot = learner.free_slots[counters.n_cases]
    counters.n_cases += 1
    cases.voting[0].slots_used = max(cases.voting[0].slots_used, slot + 1)
    cases.rows[slot], cases.labels[slot], learner.reasons[slot] = counters.rows, label, reason
    learner.ages[slot], learner.utility[slot], learner.conflict[slot] = FIRST_AGE, 0.0, 0.0
    learner.class_counts[label] += 1
    for j in range(len(cases.features)):
        value = row[j] if j < len(row) else np.nan
        learner.values[slot, j] = value
        cases.points[slot // LANES, j, slot % LANES] = scaled(cases, j, value)
    _log(cases, learner, slot, reason)
    return int(slot)


@subkernel
def remove(cases: CaseArrays, learner: LearnerArrays, slot: int, reason: int) -> None:
    _log(cases, learner, slot, reason)
    counters = learner.counters[0]
    counters.n_cases -= 1
    learner.free_slots[counters.n_cases] = slot
    learner.class_counts[cases.labels[slot]] -= 1
    cases.rows[slot], cases.age_factors[slot], learner.ages[slot] = EMPTY, np.inf, np.inf
    for j in range(len(cases.features)):  # no state or snapshot keeps a row that is gone
        learner.values[slot, j] = cases.points[slot // LANES, j, slot % LANES] = np.nan


@inlined
def _log(cases: CaseArrays, learner: LearnerArrays, slot: int, reason: int) -> None:
    counters = learner.counters[0]
    edit = learner.edit_log[counters.edits % len(learner.edit_log)]
    edit.row, edit.case, edit.label = counters.rows, cases.rows[slot], cases.labels[slot]
    edit.slot, edit.reason = slot, reason
    counters.edits += 1
