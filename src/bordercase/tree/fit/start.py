"""The tree that the search starts from."""

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.kernels.tree_arrays import NONE
from bordercase.tree.fit.candidates import Candidates
from bordercase.tree.fit.draft import PARENT, ROW
from bordercase.tree.fit.probes import Probes
from bordercase.tree.shape import Shape, found_among, path_to


def first_slots(
    candidates: Candidates, positions: Ints, probes: Probes, budget: int, earlier: Shape
) -> Ints:
    """A typical case of each class under one root; then the `earlier` cases, hung as they were."""
    anchors = candidates.starts[:-1][candidates.typical > 0].tolist()
    carried = found_among(earlier, positions)
    rows = [*anchors, *(row for row in carried if row != NONE and row not in anchors)][:budget]
    slot_of, classes = {row: slot for slot, row in enumerate(rows)}, candidates.classes[rows]
    kept_root = bool(carried) and carried[0] in anchors
    root = slot_of[carried[0]] if kept_root else _root(probes, classes[: len(anchors)])

    slots = np.full((2, budget), NONE)
    slots[ROW, : len(rows)], slots[PARENT, : len(anchors)] = rows, root
    for case, row in enumerate(carried):
        if row in slot_of:
            slot, ancestors = slot_of[row], path_to(earlier.parents, earlier.parents[case])
            above = [slot_of[carried[each]] for each in ancestors if carried[each] in slot_of]
            fallback = int((classes[: len(anchors)] != classes[slot]).argmax())
            choices = [fallback, root, *above]
            slots[PARENT, slot] = [each for each in choices if classes[each] != classes[slot]][-1]
    slots[PARENT, root] = NONE
    return _uncoiled(slots, root, len(anchors))


def _root(probes: Probes, classes: Ints) -> int:
    """Which anchor is the root: the least contested, since its class gets no branch of its own.

    But the root wins ties, as the first class does. Where ties are common, they are the same.
    """
    contested = np.bincount(probes.predicted[probes.contested], minlength=classes.max() + 1)
    return 0 if probes.tied else int(contested[classes].argmin())


def _uncoiled(slots: Ints, root: int, anchors: int) -> Ints:
    """An anchor that hangs under a case which fell back on it goes under the root instead."""
    for anchor in range(anchors):
        above = slots[PARENT, anchor]
        for _ in range(slots.shape[1]):
            if above in (NONE, anchor):
                break
            above = slots[PARENT, above]
        if above == anchor:
            slots[PARENT, anchor] = root
    return slots
