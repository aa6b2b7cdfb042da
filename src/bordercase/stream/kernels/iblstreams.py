"""The editing rules of IBLStreams (Shaker and Hüllermeier, 2012)."""

import math

import numpy as np

from bordercase.kernels.compile import inlined, subkernel
from bordercase.stream.kernels import edits
from bordercase.stream.kernels.base import EMPTY, Base, Memory, Room

# The nearest VOTERS predict. The rules look at the nearest AROUND.
VOTERS, AROUND = 5, 50
SHARPNESS = 1.0
# The share of the cases around that must agree before any is redundant.
PURE = 0.98
# Drift is an error this many standard errors, and this much, above its lowest.
DEVIATIONS, RISE = 4.0, 0.25
# The rise over this many rows sets the share of the base that goes.
LATELY = 20


@subkernel
def edit(base: Base, memory: Memory, room: Room, count: int, label: int) -> None:
    """Make room for a row whose `count` nearest cases are in `room.near`."""
    counts, near = memory.counts[0], room.near
    if count == AROUND:
        reach = math.sqrt(near[VOTERS - 1].key)
        dense = reach < counts.usual_reach
        counts.usual_reach += (reach - counts.usual_reach) / min(counts.learnt, 1000)
        _edit_around(base, memory, room, label, dense)
    if counts.size == counts.limit:
        oldest = near[0].slot
        for j in range(min(count, VOTERS)):
            if base.rows[near[j].slot] < base.rows[oldest]:
                oldest = near[j].slot
        edits.remove(base, memory, oldest, edits.OLD)
    _answer_drift(base, memory)


@inlined
def _edit_around(base: Base, memory: Memory, room: Room, label: int, dense: bool) -> None:
    near, young = room.near, room.tally
    agreeing, stale, ours, theirs = 0, 0, 1, 0
    for j in range(AROUND):
        slot, younger = near[j].slot, 0
        for other in range(AROUND):
            younger += base.rows[near[other].slot] > base.rows[slot]
        if younger < VOTERS:
            young[younger].label = base.labels[slot]
        if j < VOTERS and younger >= AROUND // 2:
            stale |= 1 << j
        agreeing += base.labels[slot] == label
    for j in range(VOTERS):
        alike = 0
        for other in range(VOTERS):
            alike += young[other].label == young[j].label
        if young[j].label == label:
            ours = alike + 1
        else:
            theirs = max(theirs, alike)
    leads = (ours - theirs) / (VOTERS + 1) > 1 / (memory.counts[0].classes + 1)
    crowded = theirs == 0 and agreeing >= PURE * AROUND and dense
    for j in range(VOTERS):
        if stale >> j & 1:
            if leads and base.labels[near[j].slot] != label:
                edits.remove(base, memory, near[j].slot, edits.INCONSISTENT)
            elif crowded:
                edits.remove(base, memory, near[j].slot, edits.REDUNDANT)


@inlined
def _answer_drift(base: Base, memory: Memory) -> None:
    counts, span = memory.counts[0], len(memory.misses)
    if counts.learnt < counts.last_drift + span:
        return
    error = _error_over(memory, span)
    lowest = counts.lowest_error = min(counts.lowest_error, error)
    if error - lowest > max(RISE, DEVIATIONS * math.sqrt(lowest * (1 - lowest) / span)):
        for _ in range(int((_error_over(memory, LATELY) - lowest) * counts.size)):
            oldest, row = 0, np.iinfo(np.int64).max
            for slot in range(base.rule[0].used):
                if EMPTY < base.rows[slot] < row:
                    oldest, row = slot, base.rows[slot]
            edits.remove(base, memory, oldest, edits.DRIFT)
        counts.last_drift = counts.learnt


@inlined
def _error_over(memory: Memory, rows: int) -> float:
    misses, learnt = 0, memory.counts[0].learnt
    for back in range(1, rows + 1):
        misses += memory.misses[(learnt - back) % len(memory.misses)]
    return misses / rows
