"""How a move changes the queries' loss. Only the queries that it touches are recomputed."""

import numpy as np

from bordercase.kernels.compile import subkernel
from bordercase.kernels.distance import FAR
from bordercase.kernels.search_rule import descend, nearest
from bordercase.kernels.simd import lowest_bit, squared_distance
from bordercase.kernels.tree_arrays import FINAL, NONE, RIVAL, SUPPORT
from bordercase.tree.fit.editable_tree import PARENT, ROW, EditableTree, depth_of, is_edited
from bordercase.tree.fit.loss import LEVELS, MISSES, NEAR, LossCache, final_term, record_change

# The first sample, in words of 64 queries. Each further one is as large as all before it.
FIRST_SAMPLE = 4
# A move is given up when a sample shows it too dear by this many standard errors, or when this
# share of the queries shows no change at all to pay for it. Less is faster, and loses good moves.
STANDARD_ERRORS, BLIND_SHARE = 1.0, 0.1
# What a step takes beside its distances, counted in distances.
DESCENT_WORK, NEAREST_WORK, ENTRY_WORK = 6, 3, 4


@subkernel
def try_move(cache: LossCache, tree: EditableTree, allowed: float) -> tuple[int, int]:
    """Whether the move adds less than `allowed` to the queries' loss.

    Returns the number of `cache.changes` if so, else NONE; and the distances that it took.
    Queries that miss are few and weigh much, so they are all redone first. The others follow in
    growing samples, and most moves are given up after the first.
    """
    touches, words = _find_touches(cache, tree), cache.sets.shape[1]
    change, _, changes, work = _redo_descents(cache, tree, touches, 0, words, True, 0)
    allowed -= change
    start, stop, total, squares = 0, min(FIRST_SAMPLE, words), 0.0, 0.0
    while True:
        change, square, changes, spent = _redo_descents(
            cache, tree, touches, start, stop, False, changes
        )
        total, squares, work = total + change, squares + square, work + spent
        change, square, changes, spent = _redo_nearest(cache, tree, start, stop, changes)
        total, squares, work = total + change, squares + square, work + spent
        share = stop / words
        too_dear = total - STANDARD_ERRORS * np.sqrt(squares * (1 - share)) > allowed * share
        if too_dear and (squares > 0 or share > BLIND_SHARE):
            return NONE, work
        if stop == words:
            return changes, work + ENTRY_WORK * changes
        start, stop = stop, min(2 * stop, words)


@subkernel
def _find_touches(cache: LossCache, tree: EditableTree) -> int:
    """List where an edited case leaves or joins a parent that stays, from the root downwards."""
    touches, count = cache.touches, 0
    for at in range(1, tree.edited[0] + 1):
        slot = tree.edited[at]
        for joins in range(2):
            slots = tree.now if joins else tree.kept
            parent = slots[PARENT, slot]
            if slots[ROW, slot] == NONE or is_edited(tree, parent):
                continue
            depth, to = depth_of(tree.kept, parent) + 1, count
            while to > 0 and touches[to - 1, 0] > depth:
                for k in range(4):
                    touches[to, k] = touches[to - 1, k]
                to -= 1
            touches[to, 0], touches[to, 1] = depth, parent
            touches[to, 2], touches[to, 3] = slot, joins
            count += 1
    return count


@subkernel
def _redo_descents(
    cache: LossCache,
    tree: EditableTree,
    touches: int,
    start: int,
    stop: int,
    missing: bool,
    changes: int,
) -> tuple[float, float, int, int]:
    total, squares, work = 0.0, 0.0, (stop - start) // 4
    for word in range(start, stop):
        left = cache.sets[MISSES, word] if missing else ~cache.sets[MISSES, word]
        if left == 0:
            continue
        for at in range(touches):
            level, parent = min(cache.touches[at, 0], LEVELS - 1), cache.touches[at, 1]
            slot, joins = cache.touches[at, 2], cache.touches[at, 3]
            queries = left & cache.sets[parent if joins else slot, word]
            while queries:
                bit, queries = lowest_bit(queries), queries & (queries - 1)
                i = word * 64 + bit
                work += 1
                if (
                    joins
                    and squared_distance(cache.points, i, tree.points, slot)
                    > cache.levels[level, i]
                ):
                    continue
                left &= ~(1 << bit)
                case, squared, tried = descend(cache.points, i, tree.points, tree.children, parent)
                change = final_term(cache, tree, i, case, squared) - cache.terms[FINAL, i]
                total, squares = total + change, squares + change * change
                work += tried + DESCENT_WORK
                record_change(cache, changes, FINAL, i, case)
                changes += 1
    return total, squares, changes, work


@subkernel
def _redo_nearest(
    cache: LossCache, tree: EditableTree, start: int, stop: int, changes: int
) -> tuple[float, float, int, int]:
    """Supports and rivals. A move changes the row of at most one case of a class."""
    total, squares, work = 0.0, 0.0, 0
    for at in range(1, tree.edited[0] + 1):
        slot = tree.edited[at]
        if tree.now[ROW, slot] == tree.kept[ROW, slot]:
            continue
        own, present = tree.classes[slot], tree.now[ROW, slot] != NONE
        for word in range(start, stop):
            queries = cache.sets[len(tree.classes) + own, word]
            while queries:
                i, queries = word * 64 + lowest_bit(queries), queries & (queries - 1)
                role = SUPPORT if cache.wanted[SUPPORT, i] == own else RIVAL
                before, case = cache.terms[role, i], slot
                work += 1
                if cache.cases[role, i] == slot:
                    case, squared, tried = nearest(
                        cache.points, i, tree.points, tree.members, own, FAR
                    )
                    work += tried + NEAREST_WORK
                else:
                    squared = (
                        squared_distance(cache.points, i, tree.points, slot) if present else FAR
                    )
                    if squared >= before * before:
                        continue
                change = cache.weights[NEAR, i] * (np.sqrt(squared) - before)
                total, squares = total + change, squares + change * change
                record_change(cache, changes, role, i, case)
                changes += 1
    return total, squares, changes, work
