"""A tree under search: slots for cases, which a move edits and then keeps or takes back."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.compile import subkernel
from bordercase.kernels.tree_arrays import NONE, Lists, link, lists_of, unlink
from bordercase.tree.fit.candidates import Candidates

ROW, PARENT = range(2)


class Draft(NamedTuple):
    now: Ints  # each slot's ROW among the candidates (NONE if it is empty) and its PARENT
    kept: Ints  # the same before the move
    edited: Ints  # how many slots the move has edited, then those slots
    points: Floats
    classes: Ints
    children: Lists
    members: Lists  # by class


def draft_of(slots: Ints, candidates: Candidates) -> Draft:
    rows, filled = slots[ROW], np.flatnonzero(slots[ROW] != NONE)
    classes = candidates.classes[rows]
    return Draft(
        slots.copy(),
        slots.copy(),
        np.zeros(len(rows) + 1, np.int64),
        candidates.points[rows],
        classes,
        lists_of(slots[PARENT], len(rows) + 1, filled),
        lists_of(classes, len(candidates.typical), filled),
    )


@subkernel
def depth_of(slots: Ints, case: int) -> int:
    depth = -1
    while case != NONE:
        case, depth = slots[PARENT, case], depth + 1
    return depth


@subkernel
def is_edited(draft: Draft, slot: int) -> bool:
    if slot == NONE:
        return False
    moved = draft.now[PARENT, slot] != draft.kept[PARENT, slot]
    edited: bool = moved or draft.now[ROW, slot] != draft.kept[ROW, slot]
    return edited


@subkernel
def place(draft: Draft, candidates: Candidates, slot: int, row: int, parent: int) -> None:
    """Put a candidate (or NONE) in a slot, under `parent`."""
    now = draft.now
    if not is_edited(draft, slot):
        draft.edited[0] += 1
        draft.edited[draft.edited[0]] = slot
    if now[ROW, slot] != NONE:
        unlink(draft.children, now[PARENT, slot], slot)
        unlink(draft.members, draft.classes[slot], slot)
    now[ROW, slot], now[PARENT, slot] = row, parent
    if row != NONE:
        draft.classes[slot] = candidates.classes[row]
        for k in range(draft.points.shape[1]):
            draft.points[slot, k] = candidates.points[row, k]
        link(draft.children, parent, slot)
        link(draft.members, draft.classes[slot], slot)


@subkernel
def is_sound(draft: Draft, pinned: int) -> bool:
    """Whether the edited cases still hang from the root, across classes, and stand only once.

    The first `pinned` slots may not be edited, and the first of them takes no further children.
    """
    for at in range(1, draft.edited[0] + 1):
        slot = draft.edited[at]
        row, above = draft.now[ROW, slot], draft.now[PARENT, slot]
        if slot < pinned or (pinned > 0 and above == 0):
            return False
        if row == NONE:
            continue
        if above != NONE and draft.classes[above] == draft.classes[slot]:
            return False
        for _ in range(len(draft.classes)):
            if above == NONE:
                break
            above = draft.now[PARENT, above]
        if above != NONE:
            return False
        other = draft.members.first[draft.classes[slot]]
        while other != NONE:
            if other != slot and draft.now[ROW, other] == row:
                return False
            other = draft.members.after[other]
    return True


@subkernel
def end_move(draft: Draft, candidates: Candidates, keep: bool) -> None:
    for at in range(1, draft.edited[0] + 1):
        slot = draft.edited[at]
        if keep:
            draft.kept[ROW, slot] = draft.now[ROW, slot]
            draft.kept[PARENT, slot] = draft.now[PARENT, slot]
        elif is_edited(draft, slot):
            place(draft, candidates, slot, draft.kept[ROW, slot], draft.kept[PARENT, slot])
    draft.edited[0] = 0
