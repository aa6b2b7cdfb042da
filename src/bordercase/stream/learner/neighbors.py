"""The cases nearest to a row, and their vote."""

import math

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.kernels import simd
from bordercase.kernels.compile import inlined, kernel, subkernel
from bordercase.kernels.simd import broadcast, if_less, load, store
from bordercase.stream.learner.arrays import EMPTY, CaseArrays, Scratch, blocks_in_use
from bordercase.stream.learner.scaling import scaled
from bordercase.stream.learner.top_k import MAX_DISTANCE, select_nearest

# The most that one feature's squared gap can count: five deviations; or for two categories, the
# mean gap of a number.
MAX_GAP, MISMATCH = 25.0, 2.0
NO_ROW = -2  # of no case, and of no free slot


@kernel
def predict_rows(
    cases: CaseArrays, scratch: Scratch, rows: Array, numbers: Ints, predicted: Ints
) -> int:
    """Each row's class, without the vote of a case that has the row's number.

    Returns how many cases voted on the last row. They are left in `scratch.neighbors`.
    """
    count = 0
    for i in range(len(rows)):
        count = search(cases, scratch, rows[i], numbers[i])
        predicted[i] = vote(cases, scratch, count)
    return count


@inlined
def search(cases: CaseArrays, scratch: Scratch, row: Array, number: int) -> int:
    """Find the cases that vote on a row, and return how many there are."""
    measure(cases, scratch, set_terms(cases, scratch, row), True)
    if number != NO_ROW:
        for slot in range(cases.voting[0].slots_used):
            if cases.rows[slot] == number:
                scratch.distances[slot] = np.inf
    return select_nearest(scratch, blocks_in_use(cases), cases.voting[0].voters)


@subkernel
def set_terms(cases: CaseArrays, scratch: Scratch, row: Array) -> int:
    """Describe a row in `scratch.terms`, and return their number.

    A feature that the row lacks is left out. One that a case lacks costs the expected gap.
    """
    count = 0
    for j in range(min(len(row), len(cases.features))):
        feature = cases.features[j]
        if feature.weight > 0 and not math.isnan(row[j]):
            term, point = scratch.terms[count], scaled(cases, j, row[j])
            term.feature, term.point, term.weight = j, point, feature.weight
            if feature.is_category:
                term.cap = term.if_missing = MISMATCH
            else:  # without a blur, the distance is the plain Euclidean one
                term.cap = MAX_GAP if cases.voting[0].blur else MAX_DISTANCE
                term.if_missing = min(MAX_GAP, 1 + point * point)
            count += 1
    return count


@subkernel
def measure(cases: CaseArrays, scratch: Scratch, terms: int, with_age: bool) -> None:
    """Every slot's distance from the row of `scratch.terms`. A free slot's is infinite."""
    zero, infinity, width = broadcast(0.0), broadcast(np.inf), len(cases.features)
    has_missing = cases.voting[0].has_missing
    for block in range(blocks_in_use(cases)):
        total = broadcast(cases.voting[0].blur + 1e-20)  # never 0, as its logarithm is taken
        for t in range(terms):
            term = scratch.terms[t]
            points, cap = load(cases.points, block * width + term.feature), broadcast(term.cap)
            gap = simd.add_squared_gap(zero, points, broadcast(term.point))
            capped = if_less(gap, cap, gap, cap)
            gap = (
                if_less(gap, infinity, capped, broadcast(term.if_missing))
                if has_missing
                else capped
            )
            total = simd.add_product(total, gap, broadcast(term.weight))
        factors = load(cases.age_factors, block)
        if with_age:
            store(scratch.distances, block, simd.multiply(total, factors))
        else:
            store(scratch.distances, block, if_less(factors, infinity, total, infinity))


@subkernel
def vote(cases: CaseArrays, scratch: Scratch, count: int) -> int:
    """The class with the most votes; of tied ones, that of the nearest case.

    Leaves each voter's share in `scratch.neighbors`, and each class's in `scratch.class_votes`,
    which ends with the label EMPTY.
    """
    neighbors, votes, total, classes, winner = scratch.neighbors, scratch.class_votes, 0.0, 0, 0
    sharpness = np.float32(cases.voting[0].sharpness)
    log_nearest = math.log(neighbors[0].distance if count else MAX_DISTANCE)
    for j in range(count):
        log_ratio = math.log(neighbors[j].distance) - log_nearest
        neighbors[j].log_ratio, neighbors[j].vote = log_ratio, math.exp(-sharpness * log_ratio)
        total += neighbors[j].vote
    for j in range(count):
        label, at = cases.labels[np.uint32(neighbors[j].slot)], 0
        while at < classes and votes[at].label != label:
            at += 1
        if at == classes:
            votes[at].label, votes[at].share, classes = label, 0.0, classes + 1
        neighbors[j].vote /= total
        votes[at].share += neighbors[j].vote
    votes[classes].label = EMPTY
    for at in range(1, classes):
        if votes[at].share > votes[winner].share:
            winner = at
    return int(votes[winner].label)


@inlined
def share_of(scratch: Scratch, label: int) -> float:
    """A class's share of the last vote."""
    votes, at = scratch.class_votes, 0
    while votes[at].label != label and votes[at].label != EMPTY:
        at += 1
    return float(votes[at].share) if votes[at].label == label else 0.0
