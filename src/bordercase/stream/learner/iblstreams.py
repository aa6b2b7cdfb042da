"""The editing rules of IBLStreams (Shaker and Hüllermeier, 2012)."""

import math

import numpy as np

from bordercase.kernels.compile import inlined, subkernel
from bordercase.stream.learner import edits
from bordercase.stream.learner.arrays import EMPTY, CaseArrays, LearnerArrays, Scratch

# The nearest VOTERS predict. The rules look at the nearest NEIGHBORS.
VOTERS, NEIGHBORS = 5, 50
SHARPNESS = 1.0
# The share of the neighbours that must agree before any is redundant.
MIN_PURITY = 0.98
# Drift is an error this many standard errors, and this much, above its lowest.
DRIFT_DEVIATIONS, DRIFT_RISE = 4.0, 0.25
# The rise over this many rows sets the share of the cases that is removed.
DRIFT_ROWS = 20
LAST_ROW = np.iinfo(np.int64).max


@subkernel
def edit(
    cases: CaseArrays, learner: LearnerArrays, scratch: Scratch, count: int, label: int
) -> None:
    """Make room for a row whose `count` nearest cases are in `scratch.neighbors`."""
    counters, neighbors = learner.counters[0], scratch.neighbors
    if count == NEIGHBORS:
        radius = math.sqrt(neighbors[VOTERS - 1].distance)
        dense = radius < counters.mean_radius
        counters.mean_radius += (radius - counters.mean_radius) / min(counters.learnt, 1000)
        _edit_neighbors(cases, learner, scratch, label, dense)
    if counters.n_cases == counters.max_cases:
        oldest = neighbors[0].slot
        for j in range(min(count, VOTERS)):
            if cases.rows[neighbors[j].slot] < cases.rows[oldest]:
                oldest = neighbors[j].slot
        edits.remove(cases, learner, oldest, edits.OLD)
    _react_to_drift(cases, learner)


@inlined
def _edit_neighbors(
    cases: CaseArrays, learner: LearnerArrays, scratch: Scratch, label: int, dense: bool
) -> None:
    """The youngest neighbours and the row decide the fate of the voters among the older half."""
    neighbors, youngest = scratch.neighbors, scratch.class_votes
    agreeing, old_voters = 0, 0  # a bit for each voter
    for j in range(NEIGHBORS):
        slot, younger = neighbors[j].slot, 0
        for other in range(NEIGHBORS):
            younger += cases.rows[neighbors[other].slot] > cases.rows[slot]
        if younger < VOTERS:
            youngest[younger].label = cases.labels[slot]
        if j < VOTERS and younger >= NEIGHBORS // 2:
            old_voters |= 1 << j
        agreeing += cases.labels[slot] == label
    own_votes, rival_votes = 1, 0
    for j in range(VOTERS):
        alike = 0
        for other in range(VOTERS):
            alike += youngest[other].label == youngest[j].label
        if youngest[j].label == label:
            own_votes = alike + 1
        else:
            rival_votes = max(rival_votes, alike)
    leads = (own_votes - rival_votes) / (VOTERS + 1) > 1 / (learner.counters[0].classes + 1)
    crowded = rival_votes == 0 and agreeing >= MIN_PURITY * NEIGHBORS and dense
    for j in range(VOTERS):
        if old_voters >> j & 1:
            if leads and cases.labels[neighbors[j].slot] != label:
                edits.remove(cases, learner, neighbors[j].slot, edits.INCONSISTENT)
            elif crowded:
                edits.remove(cases, learner, neighbors[j].slot, edits.REDUNDANT)


@inlined
def _react_to_drift(cases: CaseArrays, learner: LearnerArrays) -> None:
    counters, span = learner.counters[0], len(learner.recent_errors)
    if counters.learnt < counters.last_drift + span:
        return
    error = _error_over(learner, span)
    lowest = counters.lowest_error = min(counters.lowest_error, error)
    if error - lowest > max(DRIFT_RISE, DRIFT_DEVIATIONS * math.sqrt(lowest * (1 - lowest) / span)):
        for _ in range(int((_error_over(learner, DRIFT_ROWS) - lowest) * counters.n_cases)):
            oldest, row = 0, LAST_ROW
            for slot in range(cases.voting[0].slots_used):
                if EMPTY < cases.rows[slot] < row:
                    oldest, row = slot, cases.rows[slot]
            edits.remove(cases, learner, oldest, edits.DRIFT)
        counters.last_drift = counters.learnt


@inlined
def _error_over(learner: LearnerArrays, rows: int) -> float:
    errors, learnt = 0, learner.counters[0].learnt
    for back in range(1, rows + 1):
        errors += learner.recent_errors[(learnt - back) % len(learner.recent_errors)]
    return errors / rows
