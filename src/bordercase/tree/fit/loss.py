"""The loss that `fit` lowers, which has four parts.

Each query adds its distances to its support, rival and final case, and a penalty if its descent
ends in the wrong class. `LossCache` keeps those terms. Each case adds its price and its edge.
Each class adds the costs of its targets, as `coverage` describes. Each probe adds the pull of other
classes on it, as `agreement` does.
"""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.compile import inlined, reduction, subkernel
from bordercase.kernels.distance import FAR
from bordercase.kernels.search_rule import descend, nearest
from bordercase.kernels.simd import squared_distance, wide_squared_distance
from bordercase.kernels.tree_arrays import FINAL, NONE, RIVAL, SUPPORT
from bordercase.tree.fit.agreement import add_pull, disagreement
from bordercase.tree.fit.candidates import Candidates
from bordercase.tree.fit.coverage import Coverage
from bordercase.tree.fit.editable_tree import PARENT, ROW, EditableTree, depth_of, is_edited
from bordercase.tree.fit.queries import Queries

# The distance is kept for this many cases of a path; the last bounds those of deeper ones.
LEVELS = 6
# The lines of `LossCache.weights`, beside FINAL; and the set of the queries that miss.
NEAR, MISS, MISSES = 0, 1, -2
# The median edge has its full weight up to the length SHORT. Beyond that its weight falls with the
# square: the model then has no close pairs to show, and cases are better spent on the descents.
SHORT = 0.43
# The lengths around the median within which an edge pulls on it.
MEDIAN_RANGE = (0.8, 1.35)
# What the mean edge counts for: a little, so that the longer half is not left to chance.
MEAN_WEIGHT = 0.1
# What it counts for that the two cases of a short edge look alike. Its say falls to nothing as the
# edge's length nears PAIR_LENGTH, beyond which the two do not face each other.
PAIR_WEIGHT, PAIR_LENGTH = 8.0, 0.9
# Such an edge pays if its cases look nearer than this. Two random rows are about 1 apart.
UNLIKE = 1.0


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
    size, contested, given = len(queries.points), queries.contested, queries.weights
    weights = np.where(
        contested,
        np.array([[given.near / 2], [given.miss], [given.final]]) / max(contested.sum(), 1),
        np.array([[given.typical], [given.miss], [0]]) / max((~contested).sum(), 1),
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


def edge_loss(slots: Ints, candidates: Candidates, weight: float) -> EdgeLoss:
    """A stand-in for the median edge length that holds near the tree's present median."""
    hung = (slots[ROW] != NONE) & (slots[PARENT] != NONE)
    ends = candidates.points[slots[ROW, hung]], candidates.points[slots[ROW, slots[PARENT, hung]]]
    median, budget = float(np.median(np.linalg.norm(ends[0] - ends[1], axis=1))), slots.shape[1]
    low, high = (share * median for share in MEDIAN_RANGE)
    slope = weight * (SHORT / max(median, SHORT)) ** 2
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
    looks = candidates.coverage.looks
    if looks.shape[1] and parent != NONE and length < PAIR_LENGTH:
        unlike = np.sqrt(wide_squared_distance(looks, row, looks, slots[ROW, parent])) - UNLIKE
        edge += PAIR_WEIGHT / slots.shape[1] * (1 - length / PAIR_LENGTH) * unlike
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


@subkernel
def cover_without(tree: EditableTree, costs: Floats, own: int, slot: int) -> None:
    """Set `tree.cheapest` to the costs of a class's targets, if `slot` held none of its cases."""
    cheapest, case = tree.cheapest, tree.members.first[own]
    for target in range(len(cheapest)):
        cheapest[target] = FAR
    while case != NONE:
        if case != slot:
            line = costs[tree.now[ROW, case]]
            for target in range(len(cheapest)):
                cheapest[target] = min(cheapest[target], line[target])
        case = tree.members.after[case]


@reduction
def cover_with(tree: EditableTree, costs: Floats, row: int) -> np.float32:
    """What those targets add to the loss with this candidate too, or with NONE."""
    cheapest, total = tree.cheapest, np.float32(0)
    line = cheapest if row == NONE else costs[row]
    for target in range(len(cheapest)):
        total += min(cheapest[target], line[target])
    return total


@subkernel
def sum_pulls(tree: EditableTree, coverage: Coverage) -> None:
    """From sums of zero."""
    for slot in range(len(tree.classes)):
        add_pull(tree.pulls[0], coverage.probes, tree.now[ROW, slot], tree.classes[slot], 1)


@subkernel
def coverage_loss(tree: EditableTree, coverage: Coverage) -> float:
    loss = float(disagreement(tree.pulls[0], coverage.probes))
    for own in range(len(tree.members.first)):
        if tree.members.first[own] != NONE:
            cover_without(tree, coverage.costs, own, NONE)
            loss += float(cover_with(tree, coverage.costs, NONE))
    return loss


@subkernel
def change_in_coverage(tree: EditableTree, coverage: Coverage) -> float:
    """A move changes the row of at most one case of a class. `keep_pulls` follows if it stays."""
    costs, _, probes = coverage
    change = 0.0
    _copy(tree.pulls[0], tree.pulls[1])
    for at in range(1, tree.edited[0] + 1):
        slot = tree.edited[at]
        own, before, after = tree.classes[slot], tree.kept[ROW, slot], tree.now[ROW, slot]
        if before != after:
            cover_without(tree, costs, own, slot)
            change += float(cover_with(tree, costs, after) - cover_with(tree, costs, before))
            add_pull(tree.pulls[1], probes, after, own, 1)
            add_pull(tree.pulls[1], probes, before, own, -1)
    return change + float(disagreement(tree.pulls[1], probes) - disagreement(tree.pulls[0], probes))


@subkernel
def keep_pulls(tree: EditableTree) -> None:
    _copy(tree.pulls[1], tree.pulls[0])


@subkernel
def _copy(sums: Floats, into: Floats) -> None:
    for line in range(len(sums)):
        source, target = sums[line], into[line]
        for i in range(len(source)):
            target[i] = source[i]
