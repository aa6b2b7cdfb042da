"""The search among wide points.

Coarse products rule out nearly all of a row's cases, at a fraction of the cost of their distances.
Only those that the error of a product leaves in doubt are measured, so the result is exact.
"""

from typing import Any

import numpy as np

from bordercase.data.arrays import Array, Floats, Ints
from bordercase.neighbors.along import round_row, squared_gap, squared_length, whole_product
from bordercase.neighbors.coarse import LENGTH, SHORTEST, Coarse, room_for_codes
from bordercase.neighbors.compile import inlined, kernel
from bordercase.neighbors.distance import FAR, NEARER
from bordercase.neighbors.flat import FINAL, SUPPORT, FlatTree, Found
from bordercase.neighbors.links import NONE
from bordercase.neighbors.top_two import TopTwo

# Covers the rounding of 32-bit sums, as a share of the largest squared distance that there can be.
ROUNDING = 2e-5


def search_by_sifting(tree: FlatTree, points: Floats, top: TopTwo, found: Found) -> None:
    code, rough = room_for_codes(1, points.shape[1]), np.empty(len(tree.points), np.float32)
    lists, coarse = (*tree.children, *tree.members), tuple(tree.shortcut or ())
    _search(tree.points, coarse, lists, points, top[:2], code, rough, found.records)


@kernel
def _search(
    spots: Floats,
    coded: tuple[Any, ...],
    lists: tuple[Ints, ...],
    points: Floats,
    classes: tuple[Ints, ...],
    code: Array,
    rough: Floats,
    records: Ints,
) -> None:
    """A rough distance is a squared distance, less the row's squared length, from coarse points.

    A code is off by a vector shorter than sqrt(width) and is no longer than LENGTH, so a product of
    two is off by less than 2 sqrt(width) LENGTH. Of two rough distances, each has twice that error.
    """
    coarse, away = Coarse(*coded), records.view(np.float32)[:, 3:]
    error = 8 * np.sqrt(points.shape[1]) / LENGTH * coarse.longest
    for i in range(len(points)):
        length = max(np.sqrt(squared_length(points, i, np.float32)), SHORTEST)
        round_row(points, i, LENGTH / length, code, 0)
        step = np.float32(-2) * length / LENGTH
        doubt = np.float32(error * length + ROUNDING * (length + coarse.longest) ** 2)
        for role in range(FINAL + 1):
            descending = role == FINAL
            first, after = (lists[0], lists[1]) if descending else (lists[2], lists[3])
            case, start = NONE, first[NONE if descending else classes[role][i]]
            while start != NONE:
                best, least, second = _sift(coarse, code, step, after, start, case, rough)
                if second <= least + doubt:
                    best = _measure(points, i, spots, after, start, case, rough, least + doubt)
                case, start = best, first[best] if descending and best != case else NONE
            records[i, role] = case
            if descending and case == records[i, SUPPORT]:
                away[i, role] = away[i, SUPPORT]
            else:
                away[i, role] = (
                    FAR if case == NONE else np.sqrt(squared_gap(points, i, spots, case))
                )


@inlined
def _sift(
    coarse: Coarse, code: Array, step: np.float32, after: Ints, case: int, best: int, rough: Floats
) -> tuple[int, np.float32, np.float32]:
    """The roughly nearest of `best` and a list's cases, and the two least rough distances."""
    least, second = FAR if best == NONE else rough[best], FAR
    while case != NONE:
        own = np.uint32(case)
        product = np.float32(whole_product(code, 0, coarse.codes, own))
        rough[own] = distance = coarse.squares[own] + step * coarse.steps[own] * product
        best = case if distance < least else best
        least, second = min(least, distance), min(second, max(least, distance))
        case = after[own]
    return best, least, second


@inlined
def _measure(
    points: Floats,
    i: int,
    spots: Floats,
    after: Ints,
    case: int,
    best: int,
    rough: Floats,
    bar: np.float32,
) -> int:
    """The nearest of `best` and a list's cases, of which none is roughly beyond the `bar`."""
    least = FAR if best == NONE else squared_gap(points, i, spots, best)
    while case != NONE:
        if rough[case] <= bar:
            squared = squared_gap(points, i, spots, case)
            if squared < least * NEARER:
                best, least = case, squared
        case = after[case]
    return best
