"""How a move changes the probes' loss. Only the probes that it touches are redone."""

import numpy as np

from bordercase.kernels.compile import subkernel
from bordercase.kernels.distance import FAR
from bordercase.kernels.search_rule import descend, nearest
from bordercase.kernels.simd import lowest_bit, squared_distance
from bordercase.kernels.tree_arrays import FINAL, NONE, RIVAL, SUPPORT
from bordercase.tree.fit.draft import PARENT, ROW, Draft, depth_of, is_edited
from bordercase.tree.fit.ledger import LEVELS, MISSES, NEAR, Ledger, final_term, note

# The first sample, in words of 64 probes. Each further one is as large as all before it.
FIRST_SAMPLE = 4
# A move is given up when a sample shows it too dear by this many standard errors, or when this
# share of the probes shows no change at all to pay for it. Less is faster, and loses good moves.
DOUBT, BLIND_SHARE = 1.0, 0.1
# What a step takes beside its distances, counted in distances.
DESCENT_WORK, NEAREST_WORK, ENTRY_WORK = 6, 3, 4


@subkernel
def try_move(ledger: Ledger, draft: Draft, allowed: float) -> tuple[int, int]:
    """Whether the move adds less than `allowed` to the probes' loss.

    Returns the number of `ledger.changes` if so, else NONE; and the distances that it took.
    Probes that miss are few and weigh much, so they are all redone first. The others follow in
    growing samples, and most moves are given up after the first.
    """
    touches, words = _find_touches(ledger, draft), ledger.sets.shape[1]
    change, _, changes, work = _redo_descents(ledger, draft, touches, 0, words, True, 0)
    allowed -= change
    start, stop, total, squares = 0, min(FIRST_SAMPLE, words), 0.0, 0.0
    while True:
        change, square, changes, spent = _redo_descents(
            ledger, draft, touches, start, stop, False, changes
        )
        total, squares, work = total + change, squares + square, work + spent
        change, square, changes, spent = _redo_nearest(ledger, draft, start, stop, changes)
        total, squares, work = total + change, squares + square, work + spent
        share = stop / words
        too_dear = total - DOUBT * np.sqrt(squares * (1 - share)) > allowed * share
        if too_dear and (squares > 0 or share > BLIND_SHARE):
            return NONE, work
        if stop == words:
            return changes, work + ENTRY_WORK * changes
        start, stop = stop, min(2 * stop, words)


@subkernel
def _find_touches(ledger: Ledger, draft: Draft) -> int:
    """List where an edited case leaves or joins a parent that stays, from the root downwards."""
    touches, count = ledger.touches, 0
    for at in range(1, draft.edited[0] + 1):
        slot = draft.edited[at]
        for joins in range(2):
            slots = draft.now if joins else draft.kept
            parent = slots[PARENT, slot]
            if slots[ROW, slot] == NONE or is_edited(draft, parent):
                continue
            depth, to = depth_of(draft.kept, parent) + 1, count
            while to > 0 and touches[to - 1, 0] > depth:
                for k in range(4):
                    touches[to, k] = touches[to - 1, k]
                to -= 1
            touches[to, 0], touches[to, 1], touches[to, 2], touches[to, 3] = (
                depth,
                parent,
                slot,
                joins,
            )
            count += 1
    return count


@subkernel
def _redo_descents(
    ledger: Ledger, draft: Draft, touches: int, start: int, stop: int, missing: bool, changes: int
) -> tuple[float, float, int, int]:
    total, squares, work = 0.0, 0.0, (stop - start) // 4
    for word in range(start, stop):
        left = ledger.sets[MISSES, word] if missing else ~ledger.sets[MISSES, word]
        if left == 0:
            continue
        for at in range(touches):
            level, parent = min(ledger.touches[at, 0], LEVELS - 1), ledger.touches[at, 1]
            slot, joins = ledger.touches[at, 2], ledger.touches[at, 3]
            probes = left & ledger.sets[parent if joins else slot, word]
            while probes:
                bit, probes = lowest_bit(probes), probes & (probes - 1)
                i = word * 64 + bit
                work += 1
                if (
                    joins
                    and squared_distance(ledger.points, i, draft.points, slot)
                    > ledger.levels[level, i]
                ):
                    continue
                left &= ~(1 << bit)
                case, squared, tried = descend(
                    ledger.points, i, draft.points, draft.children, parent
                )
                change = final_term(ledger, draft, i, case, squared) - ledger.terms[FINAL, i]
                total, squares, work = (
                    total + change,
                    squares + change * change,
                    work + tried + DESCENT_WORK,
                )
                note(ledger, changes, FINAL, i, case)
                changes += 1
    return total, squares, changes, work


@subkernel
def _redo_nearest(
    ledger: Ledger, draft: Draft, start: int, stop: int, changes: int
) -> tuple[float, float, int, int]:
    """Supports and rivals. A move changes the row of at most one case of a class."""
    total, squares, work = 0.0, 0.0, 0
    for at in range(1, draft.edited[0] + 1):
        slot = draft.edited[at]
        if draft.now[ROW, slot] == draft.kept[ROW, slot]:
            continue
        own, present = draft.classes[slot], draft.now[ROW, slot] != NONE
        for word in range(start, stop):
            probes = ledger.sets[len(draft.classes) + own, word]
            while probes:
                i, probes = word * 64 + lowest_bit(probes), probes & (probes - 1)
                role = SUPPORT if ledger.wanted[SUPPORT, i] == own else RIVAL
                before, case = ledger.terms[role, i], slot
                work += 1
                if ledger.cases[role, i] == slot:
                    case, squared, tried = nearest(
                        ledger.points, i, draft.points, draft.members, own, FAR
                    )
                    work += tried + NEAREST_WORK
                else:
                    squared = (
                        squared_distance(ledger.points, i, draft.points, slot) if present else FAR
                    )
                    if squared >= before * before:
                        continue
                change = ledger.weights[NEAR, i] * (np.sqrt(squared) - before)
                total, squares = total + change, squares + change * change
                note(ledger, changes, role, i, case)
                changes += 1
    return total, squares, changes, work
