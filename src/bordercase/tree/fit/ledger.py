"""Where each probe stands in a draft, and what it adds to the loss."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.compile import inlined, subkernel
from bordercase.kernels.distance import FAR
from bordercase.kernels.search_rule import descend, nearest
from bordercase.kernels.simd import squared_distance
from bordercase.kernels.tree_arrays import FINAL, NONE, RIVAL, SUPPORT
from bordercase.tree.fit.draft import PARENT, Draft, depth_of
from bordercase.tree.fit.probes import Probes

# What each measure counts for in the loss. A miss is a descent that ends in another class; its
# share is taken among the contested probes and among the others, and both count this much.
MISS_WEIGHT, FINAL_WEIGHT, NEAR_WEIGHT = 18.0, 2.5, 5.4
# The distance is kept for this many cases of a path; the last bounds those of deeper ones.
LEVELS = 6
# The lines of `Ledger.weights`, beside FINAL; and the set of the probes that miss.
NEAR, MISS, MISSES = 0, 1, -2


class Ledger(NamedTuple):
    """Each array has a column for each probe. It describes the draft as it was before the move."""

    points: Floats
    wanted: Ints  # the class of the SUPPORT and of the RIVAL
    weights: Floats
    cases: Ints  # SUPPORT, RIVAL, FINAL
    terms: Floats  # the distances to SUPPORT and RIVAL, and all that FINAL adds to the loss
    levels: Floats  # the squared distance at each depth of the path
    sets: Ints  # the probes that pass each slot; that want each class; that miss; and all
    changes: Ints  # what the move would change: a role, a probe and its new case
    touches: Ints  # room for `trial` to list where the move changes descents


def ledger_of(probes: Probes, budget: int, class_count: int) -> Ledger:
    size, contested = len(probes.points), probes.contested
    weights = np.where(
        contested,
        np.array([[NEAR_WEIGHT / 2], [MISS_WEIGHT], [FINAL_WEIGHT]]) / max(contested.sum(), 1),
        np.array([[probes.typical_weight], [MISS_WEIGHT], [0]]) / max((~contested).sum(), 1),
    )
    return Ledger(
        probes.points,
        np.stack([probes.predicted, probes.runner_up]).astype(np.int32),
        weights.astype(np.float32),
        np.full((3, size), NONE, np.int32),
        np.zeros((3, size), np.float32),
        np.zeros((LEVELS, size), np.float32),
        bit_sets(budget + class_count + 2, size),
        np.empty((3 * size, 3), np.int32),
        np.empty((2 * budget, 4), np.int64),
    )


def bit_sets(sets: int, members: int) -> Ints:
    """Empty sets as bits, 64 members to a word."""
    return np.zeros((sets, (members + 63) // 64), np.int64)


@inlined
def put(sets: Ints, which: int, member: int, present: bool) -> None:
    bit = np.int64(1) << (member & 63)
    word = sets[which, member >> 6]
    sets[which, member >> 6] = word | bit if present else word & ~bit


@subkernel
def open_ledger(ledger: Ledger, draft: Draft) -> None:
    for i in range(len(ledger.points)):
        put(ledger.sets, NONE, i, True)
        for role in range(FINAL):
            wanted = ledger.wanted[role, i]
            if wanted != NONE:
                put(ledger.sets, len(draft.classes) + wanted, i, True)
                case, _, _ = nearest(ledger.points, i, draft.points, draft.members, wanted, FAR)
                note(ledger, 3 * i + role, role, i, case)
            else:  # no rival: the support is entered twice
                note(ledger, 3 * i + role, SUPPORT, i, ledger.changes[3 * i, 2])
        case, _, _ = descend(ledger.points, i, draft.points, draft.children, NONE)
        note(ledger, 3 * i + FINAL, FINAL, i, case)
    enter_changes(ledger, draft, len(ledger.changes))


@inlined
def note(ledger: Ledger, at: int, role: int, i: int, case: int) -> None:
    ledger.changes[at, 0], ledger.changes[at, 1], ledger.changes[at, 2] = role, i, case


@subkernel
def enter_changes(ledger: Ledger, draft: Draft, changes: int) -> None:
    for at in range(changes):
        role, i, case = ledger.changes[at, 0], ledger.changes[at, 1], ledger.changes[at, 2]
        before, ledger.cases[role, i] = ledger.cases[role, i], case
        squared = squared_distance(ledger.points, i, draft.points, case)
        if role != FINAL:
            ledger.terms[role, i] = np.sqrt(squared)
            continue
        ledger.terms[FINAL, i] = final_term(ledger, draft, i, case, squared)
        put(ledger.sets, MISSES, i, draft.classes[case] != ledger.wanted[SUPPORT, i])
        while before != NONE:
            put(ledger.sets, before, i, False)
            before = draft.kept[PARENT, before]
        depth = depth_of(draft.now, case)
        for level in range(depth, LEVELS):
            ledger.levels[level, i] = squared
        while case != NONE:
            put(ledger.sets, case, i, True)
            if depth < LEVELS:
                ledger.levels[depth, i] = squared_distance(ledger.points, i, draft.points, case)
            case, depth = draft.now[PARENT, case], depth - 1


@inlined
def final_term(ledger: Ledger, draft: Draft, i: int, case: int, squared: np.float32) -> float:
    missed = draft.classes[case] != ledger.wanted[SUPPORT, i]
    term: float = ledger.weights[FINAL, i] * np.sqrt(squared) + ledger.weights[MISS, i] * missed
    return term


@subkernel
def probe_loss(ledger: Ledger) -> float:
    loss, terms = 0.0, ledger.terms
    for i in range(len(ledger.points)):
        loss += terms[FINAL, i] + ledger.weights[NEAR, i] * (terms[SUPPORT, i] + terms[RIVAL, i])
    return loss
