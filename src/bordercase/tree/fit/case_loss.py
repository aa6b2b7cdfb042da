"""The part of the loss that the cases make by themselves: their prices and their edges."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.kernels.compile import subkernel
from bordercase.kernels.simd import squared_distance
from bordercase.kernels.tree_arrays import NONE
from bordercase.tree.fit.candidates import Candidates
from bordercase.tree.fit.draft import PARENT, ROW, Draft, is_edited

# What the median edge counts for, up to the length SHORT. Beyond that its weight falls with the
# square: the model then has no close pairs to show, and cases are better spent on the descents.
MEDIAN_WEIGHT, SHORT = 4.8, 0.43
# The lengths around the median within which an edge pulls on it.
MEDIAN_RANGE = (0.8, 1.35)
# What the mean edge counts for: a little, so that the longer half is not left to chance.
MEAN_WEIGHT = 0.1


class EdgeLoss(NamedTuple):
    """An edge adds `slope` for its length between `low` and `high`, and `base` for all of it."""

    low: float
    high: float
    slope: float
    base: float


def edge_loss(slots: Ints, candidates: Candidates) -> EdgeLoss:
    """A stand-in for the median edge length that holds near the draft's present median."""
    hung = (slots[ROW] != NONE) & (slots[PARENT] != NONE)
    ends = candidates.points[slots[ROW, hung]], candidates.points[slots[ROW, slots[PARENT, hung]]]
    median, budget = float(np.median(np.linalg.norm(ends[0] - ends[1], axis=1))), slots.shape[1]
    low, high = (share * median for share in MEDIAN_RANGE)
    slope = MEDIAN_WEIGHT * (SHORT / max(median, SHORT)) ** 2
    return EdgeLoss(low, high, slope / budget, MEAN_WEIGHT / budget)


@subkernel
def case_term(
    slots: Ints, candidates: Candidates, slot: int, edges: EdgeLoss, rent: float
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
    return rent + price + edge + edges.base * (length - 1)


@subkernel
def change_in_cases(draft: Draft, candidates: Candidates, edges: EdgeLoss, rent: float) -> float:
    change = 0.0
    for at in range(1, draft.edited[0] + 1):
        case = slot = draft.edited[at]
        while case != NONE:  # the edited case, then its children
            if case == slot or not is_edited(draft, case):
                change += case_term(draft.now, candidates, case, edges, rent)
                change -= case_term(draft.kept, candidates, case, edges, rent)
            case = draft.children.first[slot] if case == slot else draft.children.after[case]
    return change
