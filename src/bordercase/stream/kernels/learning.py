"""One row tested, then learnt. Single rows and whole arrays take this same path."""

import math

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.kernels import simd
from bordercase.kernels.compile import inlined, kernel, subkernel
from bordercase.kernels.simd import broadcast, if_less, load, store
from bordercase.schema.classes import MISSING
from bordercase.stream.kernels import adaptive, edits, iblstreams, tuning
from bordercase.stream.kernels.base import Base, Memory, Room, blocks_of
from bordercase.stream.kernels.scaling import rescale
from bordercase.stream.kernels.selection import smallest
from bordercase.stream.kernels.voting import measure, share_of, terms_of, vote

# Rows between two looks at the features' scales; at first, the gap doubles up to this.
RESCALING = 256
# The error rate is a mean over about this many rows.
ERROR_SPAN = 200
# A row is contested if its label has less of the vote: against one rival, a margin of 0.5.
CLEAR = 0.75


@kernel
def learn_rows(
    base: Base, memory: Memory, room: Room, rows: Array, labels: Ints, predicted: Ints
) -> None:
    for i in range(len(rows)):
        predicted[i] = learn_row(base, memory, room, rows[i], labels[i])


@subkernel
def learn_row(base: Base, memory: Memory, room: Room, row: Array, label: int) -> int:
    """What the base predicted before it saw the label."""
    counts, voters = memory.counts[0], base.rule[0].voters
    terms = terms_of(base, room, row)
    measure(base, room, terms, True)
    count = smallest(room, blocks_of(base), iblstreams.AROUND if counts.published else voters)
    predicted = vote(base, room, min(count, voters))
    if label != MISSING:
        share, missed = share_of(room, label), predicted != label
        reason = edits.MISTAKE if missed else edits.CONTESTED if share < CLEAR else edits.RECENT
        reason = reason if memory.held[label] else edits.NEW_CLASS
        memory.misses[counts.learnt % len(memory.misses)] = missed
        counts.learnt, counts.classes = counts.learnt + 1, max(counts.classes, label + 1)
        counts.error += (missed - counts.error) / min(counts.learnt, ERROR_SPAN)
        worth = 0.0
        if counts.published:
            iblstreams.edit(base, memory, room, count, label)
        else:
            tuning.observe(base, memory, room, terms, count, label, share)
            worth = adaptive.edit(base, memory, room, count, label)
        memory.worth[edits.add(base, memory, row, label, reason)] = worth
        _follow_features(base, memory, room, row)
        if not counts.published and counts.learnt % tuning.BATCH == 0:
            tuning.step(base, memory)
        _grow_older(base, memory)
    counts.rows += 1
    return predicted


@inlined
def _follow_features(base: Base, memory: Memory, room: Room, row: Array) -> None:
    """Take in new features, and keep the scales current."""
    counts, appeared = memory.counts[0], False
    due = counts.learnt % RESCALING == 0 or counts.learnt & (counts.learnt - 1) == 0
    for feature in range(len(row)):
        axis, present = base.axes[feature], not math.isnan(row[feature])
        new = present and axis.weight == 0 and not axis.id
        if (new and counts.learnt > 1) or (axis.weight > 0 and not present):
            base.rule[0].gappy = True
        if new:
            # A category's mismatch then counts as much as the whole range of a number.
            axis.weight, appeared = 0.5 if axis.category else 1.0, True
        stirred = present and axis.spread == 0 and row[feature] != axis.centre
        if (new or due or stirred) and axis.weight > 0 and not axis.category:
            rescale(base, memory.values, feature, counts.published != 0, room.sample)
    if appeared and not counts.published:
        tuning.apply(base, memory)


@inlined
def _grow_older(base: Base, memory: Memory) -> None:
    one, endless, recency = broadcast(1.0), broadcast(np.inf), broadcast(base.rule[0].recency)
    for block in range(blocks_of(base)):
        ages = simd.add(load(memory.ages, block), one)
        store(memory.ages, block, ages)
        store(base.fade, block, if_less(ages, endless, simd.rough_power(ages, recency), endless))
