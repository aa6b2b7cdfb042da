"""Where the search for one family's branches starts: its piece of the trunk, and earlier cases."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.kernels.tree_arrays import NONE
from bordercase.tree.fit.candidates import Candidates
from bordercase.tree.fit.draft import PARENT, ROW
from bordercase.tree.fit.trunk import Anchors
from bordercase.tree.shape import Shape, found_among, path_to


class Graft(NamedTuple):
    candidates: Candidates
    positions: Ints  # of the candidates in the source; NONE for a stand-in
    slots: Ints
    pinned: int  # the first slots, which hold the root and its children


def graft_of(
    candidates: Candidates,
    positions: Ints,
    anchors: Anchors,
    further: int,
    earlier: Shape,
    has_root: bool,
) -> Graft:
    """A slot for each anchor, and `further` ones. A family without the root gets a stand-in."""
    rows, pinned = anchors.rows, anchors.on_trunk
    if not has_root:
        candidates, positions = _with_stand_in(candidates), np.append(NONE, positions)
        rows, pinned = np.append(0, rows + 1), pinned + 1
    slots = np.full((2, len(rows) + further), NONE)
    slots[ROW, : len(rows)], slots[PARENT, 1:pinned] = rows, 0
    graft = Graft(candidates, positions, slots, pinned)
    for slot in range(pinned, len(rows)):
        slots[PARENT, slot] = _parent_for(graft, rows[slot], [])

    carried = found_among(earlier, positions)
    slot_of = {row: slot for slot, row in enumerate(rows.tolist())}
    for case, row in enumerate(carried):
        if row != NONE and row not in slot_of and len(slot_of) < slots.shape[1]:
            ancestors = (carried[each] for each in path_to(earlier.parents, case))
            parent = _parent_for(
                graft, row, [slot_of[each] for each in ancestors if each in slot_of]
            )
            if parent != NONE:
                slots[:, len(slot_of)] = row, parent
                slot_of[row] = len(slot_of)
    return graft


def _parent_for(graft: Graft, row: int, ancestors: list[int]) -> int:
    """Of the slots of other classes: the last of the `ancestors`, or the root's nearest child."""
    points, classes, rows = graft.candidates.points, graft.candidates.classes, graft.slots[ROW]
    away = np.square(points[rows[1 : graft.pinned]] - points[row]).sum(axis=1)
    choices = [*reversed(ancestors), *(1 + np.argsort(away, kind="stable"))]
    return next((int(at) for at in choices if at and classes[rows[at]] != classes[row]), NONE)


def _with_stand_in(candidates: Candidates) -> Candidates:
    """One more candidate, first: a sure row of class 0, which is that of no other row."""
    return Candidates(
        np.concatenate(
            [np.eye(1, candidates.points.shape[1], dtype=np.float32), candidates.points]
        ),
        np.append(0, candidates.classes),
        np.append(0, candidates.starts[1:] + 1),
        np.append(1, candidates.typical[1:]),
        np.append(0, candidates.prices),
    )
