"""The default policy: remove what later rows contradict, then what is redundant or old.

On a clean stream, the cases worth keeping lie along the boundaries, however old they are. On a
noisy one those would be the noise, and a plain sample of recent rows does better. The error rate
moves the policy from the one to the other.
"""

import math

import numpy as np

from bordercase.kernels import simd
from bordercase.kernels.compile import inlined, subkernel
from bordercase.kernels.simd import LANES, broadcast, if_less, load, store
from bordercase.stream.learner import edits
from bordercase.stream.learner.arrays import CaseArrays, LearnerArrays, Scratch, blocks_in_use
from bordercase.stream.learner.neighbors import measure, set_terms
from bordercase.stream.learner.top_k import select_nearest

# A row of another label adds to a case's conflict: its nearness, times the surprise of an error.
# The case is removed past this much, plus FORGIVEN full contradictions: any one row may be noise.
MAX_CONFLICT, FORGIVEN = 2.0, 2.0
# The youngest cases, as a share of `max_cases`, are removed only when they are contradicted.
PROTECTED = 0.1
# The error rate at which an age of `max_cases` rows costs one unit of utility.
NOISY = 0.13
# A case's utility is brought up to date before it is removed. This many are tried for each row.
TRIES = 2
# A case's utility is judged among this many of its neighbours.
NEIGHBORS = 16


@subkernel
def edit(
    cases: CaseArrays, learner: LearnerArrays, scratch: Scratch, count: int, label: int
) -> float:
    """Make room for a row that `count` neighbours have voted on. Returns the row's utility."""
    utility = _utility(cases, scratch, count, label, True)
    surprise = max(0.0, -math.log(learner.counters[0].error + 0.01) - 1)
    neighbors, sharpness = scratch.neighbors, np.float32(cases.voting[0].sharpness)
    first = neighbors[0].distance / cases.age_factors[neighbors[0].slot] if count else np.float32(0)
    for j in range(count):
        slot = neighbors[j].slot
        if learner.conflict[slot] == 0 and cases.labels[slot] == label:
            continue
        distance = neighbors[j].distance / cases.age_factors[slot]
        nearness = min(1.0, (first / distance) ** sharpness)
        if cases.labels[slot] == label:
            learner.conflict[slot] *= 1 - nearness
        else:
            learner.conflict[slot] += nearness * surprise
            if learner.conflict[slot] > MAX_CONFLICT + FORGIVEN * surprise:
                edits.remove(cases, learner, slot, edits.INCONSISTENT)
    if learner.counters[0].n_cases == learner.counters[0].max_cases:
        _evict(cases, learner, scratch)
    return utility


@inlined
def _evict(cases: CaseArrays, learner: LearnerArrays, scratch: Scratch) -> None:
    """Remove the case whose utility, less the cost of its age, is lowest."""
    counters = learner.counters[0]
    age_cost = ((counters.error / NOISY) ** 3 + 1e-3) / counters.max_cases
    checked = -1
    for attempt in range(TRIES + 1):
        slot = _least_useful(learner, scratch, blocks_in_use(cases), age_cost)
        if slot == checked or attempt == TRIES:
            break
        measure(cases, scratch, set_terms(cases, scratch, learner.values[slot]), False)
        scratch.distances[slot], checked = np.inf, slot
        learner.utility[slot] = _utility_from_distances(cases, scratch, cases.labels[slot])
    old = age_cost * learner.ages[slot] > -learner.utility[slot]
    edits.remove(cases, learner, slot, edits.OLD if old else edits.REDUNDANT)


@inlined
def _least_useful(learner: LearnerArrays, scratch: Scratch, blocks: int, age_cost: float) -> int:
    least = infinity = broadcast(np.inf)
    where = broadcast(0)
    youngest = broadcast(edits.FIRST_AGE + PROTECTED * learner.counters[0].max_cases)
    for block in range(blocks):
        ages = load(learner.ages, block)
        use = simd.add_product(load(learner.utility, block), ages, broadcast(-age_cost))
        use = if_less(ages, youngest, infinity, if_less(ages, infinity, use, infinity))
        where, least = if_less(use, least, broadcast(block), where), if_less(use, least, use, least)
    store(scratch.short_distances, 0, least)
    store(scratch.short_slots, 0, where)
    lane, lowest = 0, scratch.short_distances[0]
    for other in range(1, LANES):
        value = scratch.short_distances[other]
        lane, lowest = (other, value) if value < lowest else (lane, lowest)
    return int(scratch.short_slots[lane] * LANES + lane)


@inlined
def _utility_from_distances(cases: CaseArrays, scratch: Scratch, label: int) -> float:
    """`_utility` among the nearest NEIGHBORS. Mostly they need not be found to tell."""
    blocks, minima = blocks_in_use(cases), scratch.short_distances
    least_own = least_other = infinity = broadcast(np.inf)
    for block in range(blocks):
        distances, labels = load(scratch.distances, block), load(cases.labels, block)
        same = simd.if_equal(labels, broadcast(label), distances, infinity)
        different = simd.if_equal(labels, broadcast(label), infinity, distances)
        least_own = if_less(same, least_own, same, least_own)
        least_other = if_less(different, least_other, different, least_other)
    store(minima, 0, least_own)
    store(minima, 1, least_other)
    own = other = np.float32(np.inf)
    for lane in range(LANES):
        own, other = min(own, minima[lane]), min(other, minima[LANES + lane])
    within, bound = 0, broadcast(max(own, other))
    for block in range(blocks):
        within += simd.count_ones(simd.where_at_most(load(scratch.distances, block), bound))
    if within <= NEIGHBORS:
        return _log_ratio(_unblurred(cases, own), _unblurred(cases, other))
    return _utility(cases, scratch, select_nearest(scratch, blocks, NEIGHBORS), label, False)


@subkernel
def _utility(cases: CaseArrays, scratch: Scratch, count: int, label: int, with_age: bool) -> float:
    """The log of the distance to the nearest neighbour of this label over that to another's."""
    own, other, farthest = np.inf, np.inf, 0.0
    for j in range(count):
        slot = scratch.neighbors[j].slot
        age_factor = cases.age_factors[slot] if with_age else 1.0
        distance = _unblurred(cases, scratch.neighbors[j].distance / age_factor)
        farthest = max(farthest, distance)
        if cases.labels[slot] == label:
            own = min(own, distance)
        else:
            other = min(other, distance)
    return _log_ratio(own, min(other, farthest)) if count else 1.0


@inlined
def _unblurred(cases: CaseArrays, distance: float | np.float32) -> float:
    return float(max(distance - cases.voting[0].blur, 1e-12))


@inlined
def _log_ratio(own: float, other: float) -> float:
    return min(1.0, math.log(own / other))
