"""A tree under search: slots for cases, which a move edits and then keeps or undoes."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.compile import subkernel
from bordercase.kernels.tree_arrays import NONE, Lists, link, lists_of, unlink
from bordercase.tree.fit.candidates import Candidates

ROW, PARENT = range(2)


class EditableTree(NamedTuple):
    now: Ints  # each slot's ROW among the candidates (NONE if it is empty) and its PARENT
    kept: Ints  # the same before the move
    edited: Ints  # how many slots the move has edited, then those slots
    points: Floats
    classes: Ints
    children: Lists
    members: Lists  # by class
    cheapest: Floats  # scratch space, with a cost for each target of a class
    pulls: Floats  # the sums of the cases' pulls on each probe: before the move, and after it


def editable_tree(slots: Ints, candidates: Candidates) -> EditableTree:
    rows, filled = slots[ROW], np.flatnonzero(slots[ROW] != NONE)
    classes = candidates.classes[rows]
    return EditableTree(
        slots.copy(),
        slots.copy(),
        np.zeros(len(rows) + 1, np.int64),
        candidates.points[rows],
        classes,
        lists_of(slots[PARENT], len(rows) + 1, filled),
        lists_of(classes, len(candidates.typical), filled),
        np.empty(candidates.coverage.costs.shape[1], np.float32),
        np.zeros((2, 2, len(candidates.coverage.probes.classes)), np.float32),
    )


@subkernel
def depth_of(slots: Ints, case: int) -> int:
    depth = -1
    while case != NONE:
        case, depth = slots[PARENT, case], depth + 1
    return depth


@subkernel
def is_edited(tree: EditableTree, slot: int) -> bool:
    if slot == NONE:
        return False
    moved = tree.now[PARENT, slot] != tree.kept[PARENT, slot]
    edited: bool = moved or tree.now[ROW, slot] != tree.kept[ROW, slot]
    return edited


@subkernel
def place(tree: EditableTree, candidates: Candidates, slot: int, row: int, parent: int) -> None:
    """Put a candidate (or NONE) in a slot, under `parent`."""
    now = tree.now
    if not is_edited(tree, slot):
        tree.edited[0] += 1
        tree.edited[tree.edited[0]] = slot
    if now[ROW, slot] != NONE:
        unlink(tree.children, now[PARENT, slot], slot)
        unlink(tree.members, tree.classes[slot], slot)
    now[ROW, slot], now[PARENT, slot] = row, parent
    if row != NONE:
        tree.classes[slot] = candidates.classes[row]
        for k in range(tree.points.shape[1]):
            tree.points[slot, k] = candidates.points[row, k]
        link(tree.children, parent, slot)
        link(tree.members, tree.classes[slot], slot)


@subkernel
def is_valid(tree: EditableTree, pinned: int) -> bool:
    """Whether the edited cases still hang from the root, across classes, and stand only once.

    The first `pinned` slots may not be edited, and the first of them takes no further children.
    """
    for at in range(1, tree.edited[0] + 1):
        slot = tree.edited[at]
        row, above = tree.now[ROW, slot], tree.now[PARENT, slot]
        if slot < pinned or (pinned > 0 and above == 0):
            return False
        if row == NONE:
            continue
        if above != NONE and tree.classes[above] == tree.classes[slot]:
            return False
        for _ in range(len(tree.classes)):
            if above == NONE:
                break
            above = tree.now[PARENT, above]
        if above != NONE:
            return False
        other = tree.members.first[tree.classes[slot]]
        while other != NONE:
            if other != slot and tree.now[ROW, other] == row:
                return False
            other = tree.members.after[other]
    return True


@subkernel
def end_move(tree: EditableTree, candidates: Candidates, keep: bool) -> None:
    for at in range(1, tree.edited[0] + 1):
        slot = tree.edited[at]
        if keep:
            tree.kept[ROW, slot] = tree.now[ROW, slot]
            tree.kept[PARENT, slot] = tree.now[PARENT, slot]
        elif is_edited(tree, slot):
            place(tree, candidates, slot, tree.kept[ROW, slot], tree.kept[PARENT, slot])
    tree.edited[0] = 0
