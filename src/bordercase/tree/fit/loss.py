"""The loss that `fit` lowers, which has two parts.

Each query adds its distances to its support, rival and final case, and a penalty if its descent
ends in the wrong class. `LossCache` keeps those terms. Each case adds its price and its edge.
"""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.compile import inlined, subkernel
from bordercase.kernels.distance import FAR
from bordercase.kernels.search_rule import descend, nearest
from bordercase.kernels.simd import squared_distance
from bordercase.kernels.tree_arrays import FINAL, NONE, RIVAL, SUPPORT
from bordercase.tree.fit.candidates import Candidates
from bordercase.tree.fit.editable_tree import PARENT, ROW, EditableTree, depth_of, is_edited
from bordercase.tree.fit.queries import Queries

# What each measure counts for in the loss. A miss is a descent that ends in another class; its
# share is taken among the contested queries and among the others, and both count this much.
MISS_WEIGHT, FINAL_WEIGHT, NEAR_WEIGHT = 18.0, 2.5, 5.4
# The distance is kept for this many cases of a path; the last bounds those of deeper ones.
LEVELS = 6
# The lines of `LossCache.weights`, beside FINAL; and the set of the queries that miss.
NEAR, MISS, MISSES = 0, 1, -2
# What the median edge counts for, up to the length SHORT. Beyond that its weight falls with the
# square: the model then has no close pairs to show, and cases are better spent on the descents.
MEDIAN_WEIGHT, SHORT = 4.8, 0.43
# The lengths around the median within which an edge pulls on it.
MEDIAN_RANGE = (0.8, 1.35)
# What the mean edge counts for: a little, so that the longer half is not left to chance.
MEAN_WEIGHT = 0.1


class LossCache(NamedTuple):
    """Each query's cases and loss, as they were before the move. Arrays have a column a query."""

    points: Floats
    wanted: Ints  # the class of the SUPPORT and of the RIVAL
    weights: Floats
    cases: Ints  # SUPPORT, RIVAL, FINAL
    terms: Floats  # the distances to SUPPORT and RIVAL, and all that FINAL adds to the loss
    levels: Floats  # the squared distance at each depth of the path
    sets: Ints  # the queries that pass each slot; that want each class; that miss; and all
    changes: Ints  # what the move would change: a role, a query and its new case
    touches: Ints  # space for `loss_delta` to list where the move changes descents


def empty_cache(queries: Queries, budget: int, class_count: int) -> LossCache:
    size, contested = len(queries.points), queries.contested
    weights = np.where(
        contested,
        np.array([[NEAR_WEIGHT / 2], [MISS_WEIGHT], [FINAL_WEIGHT]]) / max(contested.sum(), 1),
        np.array([[queries.typical_weight], [MISS_WEIGHT], [0]]) / max((~contested).sum(), 1),
    )
    return LossCache(
        queries.points,
        np.stack([queries.predicted, queries.runner_up]).astype(np.int32),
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
def set_bit(sets: Ints, which: int, member: int, present: bool) -> None:
    bit = np.int64(1) << (member & 63)
    word = sets[which, member >> 6]
    sets[which, member >> 6] = word | bit if present else word & ~bit


@subkernel
def fill_cache(cache: LossCache, tree: EditableTree) -> None:
    for i in range(len(cache.points)):
        set_bit(cache.sets, NONE, i, True)
        for role in range(FINAL):
            wanted = cache.wanted[role, i]
            if wanted != NONE:
                set_bit(cache.sets, len(tree.classes) + wanted, i, True)
                case, _, _ = nearest(cache.points, i, tree.points, tree.members, wanted, FAR)
                record_change(cache, 3 * i + role, role, i, case)
            else:  # no rival: the support is entered twice
                record_change(cache, 3 * i + role, SUPPORT, i, cache.changes[3 * i, 2])
        case, _, _ = descend(cache.points, i, tree.points, tree.children, NONE)
        record_change(cache, 3 * i + FINAL, FINAL, i, case)
    apply_changes(cache, tree, len(cache.changes))


@inlined
def record_change(cache: LossCache, at: int, role: int, i: int, case: int) -> None:
    cache.changes[at, 0], cache.changes[at, 1], cache.changes[at, 2] = role, i, case


@subkernel
def apply_changes(cache: LossCache, tree: EditableTree, changes: int) -> None:
    for at in range(changes):
        role, i, case = cache.changes[at, 0], cache.changes[at, 1], cache.changes[at, 2]
        before, cache.cases[role, i] = cache.cases[role, i], case
        squared = squared_distance(cache.points, i, tree.points, case)
        if role != FINAL:
            cache.terms[role, i] = np.sqrt(squared)
            continue
        cache.terms[FINAL, i] = final_term(cache, tree, i, case, squared)
        set_bit(cache.sets, MISSES, i, tree.classes[case] != cache.wanted[SUPPORT, i])
        while before != NONE:
            set_bit(cache.sets, before, i, False)
            before = tree.kept[PARENT, before]
        depth = depth_of(tree.now, case)
        for level in range(depth, LEVELS):
            cache.levels[level, i] = squared
        while case != NONE:
            set_bit(cache.sets, case, i, True)
            if depth < LEVELS:
                cache.levels[depth, i] = squared_distance(cache.points, i, tree.points, case)
            case, depth = tree.now[PARENT, case], depth - 1


@inlined
def final_term(
    cache: LossCache, tree: EditableTree, i: int, case: int, squared: np.float32
) -> float:
    missed = tree.classes[case] != cache.wanted[SUPPORT, i]
    term: float = cache.weights[FINAL, i] * np.sqrt(squared) + cache.weights[MISS, i] * missed
    return term


@subkernel
def query_loss(cache: LossCache) -> float:
    loss, terms = 0.0, cache.terms
    for i in range(len(cache.points)):
        loss += terms[FINAL, i] + cache.weights[NEAR, i] * (terms[SUPPORT, i] + terms[RIVAL, i])
    return loss


class EdgeLoss(NamedTuple):
    """An edge adds `slope` for its length between `low` and `high`, and `base` for all of it."""

    low: float
    high: float
    slope: float
    base: float


def edge_loss(slots: Ints, candidates: Candidates) -> EdgeLoss:
    """A stand-in for the median edge length that holds near the tree's present median."""
    hung = (slots[ROW] != NONE) & (slots[PARENT] != NONE)
    ends = candidates.points[slots[ROW, hung]], candidates.points[slots[ROW, slots[PARENT, hung]]]
    median, budget = float(np.median(np.linalg.norm(ends[0] - ends[1], axis=1))), slots.shape[1]
    low, high = (share * median for share in MEDIAN_RANGE)
    slope = MEDIAN_WEIGHT * (SHORT / max(median, SHORT)) ** 2
    return EdgeLoss(low, high, slope / budget, MEAN_WEIGHT / budget)


@subkernel
def case_term(
    slots: Ints, candidates: Candidates, slot: int, edges: EdgeLoss, penalty: float
) -> float:
    """An empty slot adds nothing, and a case with a long edge about as little."""
    row, parent, length = slots[ROW, slot], slots[PARENT, slot], 0.0
    if row == NONE:
        return 0.0
    if parent != NONE:
        points = candidates.points
        length = np.sqrt(squared_distance(points, row, points, slots[ROW, parent]))
    edge = edges.slope * (max(min(length, edges.high), edges.low) - edges.high)
    price: float = candidates.prices[row]
    return penalty + price + edge + edges.base * (length - 1)


@subkernel
def change_in_cases(
    tree: EditableTree, candidates: Candidates, edges: EdgeLoss, penalty: float
) -> float:
    change = 0.0
    for at in range(1, tree.edited[0] + 1):
        case = slot = tree.edited[at]
        while case != NONE:  # the edited case, then its children
            if case == slot or not is_edited(tree, case):
                change += case_term(tree.now, candidates, case, edges, penalty)
                change -= case_term(tree.kept, candidates, case, edges, penalty)
            case = tree.children.first[slot] if case == slot else tree.children.after[case]
    return change
