"""The search among wide points.

Coarse products rule out nearly all of a row's cases, at a fraction of the cost of their distances.
Only those that the error of a product leaves in doubt are measured, so the result is exact.
"""

from typing import Any

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.along import round_row, squared_gap, whole_products
from bordercase.kernels.coarse import LENGTH, SHORTEST, Coarse, room_for_codes
from bordercase.kernels.compile import inlined, kernel
from bordercase.kernels.distance import FAR, NEARER
from bordercase.kernels.flat import FINAL, SUPPORT, FlatTree, Found
from bordercase.kernels.links import NONE
from bordercase.kernels.top_two import TopTwo
from bordercase.kernels.unit import copy_row, for_kernels

# Covers the rounding of 32-bit sums, as a share of the largest squared distance that there can be.
ROUNDING = 2e-5

# The roughly nearest case so far, and the two least rough distances.
Lead = tuple[Any, np.float32, np.float32]


def search_by_sifting(
    tree: FlatTree, points: Array, top: TopTwo, found: Found, unit: bool = False
) -> None:
    width, lists = points.shape[1], (*tree.children, *tree.members)
    point, rough = np.empty((1, width), np.float32), np.empty(len(tree.points), np.float32)
    cases, room = (tree.points, *(tree.shortcut or ())), (point, room_for_codes(1, width), rough)
    _search(cases, lists, for_kernels(points), unit, top[:2], room, found.records)


@kernel
def _search(
    cases: tuple[Any, ...],
    lists: tuple[Ints, ...],
    points: Array,
    unit: bool,
    classes: tuple[Ints, ...],
    room: tuple[Floats, Array, Floats],
    records: Ints,
) -> None:
    """A rough distance is a squared distance, less the row's squared length, from coarse points.

    A code is off by a vector shorter than sqrt(width) and is no longer than LENGTH, so a product of
    two is off by less than 2 sqrt(width) LENGTH. Of two rough distances, each has twice that error.
    """
    spots, coarse, away = cases[0], Coarse(*cases[1:]), records.view(np.float32)[:, 3:]
    point, code, rough = room
    error = 8 * np.sqrt(points.shape[1]) / LENGTH * coarse.longest
    for i in range(len(points)):
        length = max(np.float32(copy_row(points, i, unit, point, 0)), SHORTEST)
        round_row(point, 0, LENGTH / length, code, 0)
        step = np.float32(-2) * length / LENGTH
        doubt = np.float32(error * length + ROUNDING * (length + coarse.longest) ** 2)
        for role in range(FINAL + 1):
            descending = role == FINAL
            first, after = (lists[0], lists[1]) if descending else (lists[2], lists[3])
            case, start = NONE, first[NONE if descending else classes[role][i]]
            while start != NONE:
                best, least, second = _sift(coarse, code, step, after, start, case, rough)
                if second <= least + doubt:
                    best = _measure(point, spots, after, start, case, rough, least + doubt)
                case, start = best, first[best] if descending and best != case else NONE
            records[i, role] = case
            if descending and case == records[i, SUPPORT]:
                away[i, role] = away[i, SUPPORT]
            else:
                away[i, role] = FAR if case == NONE else np.sqrt(squared_gap(point, 0, spots, case))


@inlined
def _sift(
    coarse: Coarse, code: Array, step: np.float32, after: Ints, case: int, best: int, rough: Floats
) -> Lead:
    """The roughly nearest of `best` and a list's cases."""
    lead = np.int64(best), FAR if best == NONE else rough[best], FAR
    while case != NONE:
        a = b = c = d = np.uint32(case)
        while after[d] != NONE and a == b:  # four at a time share the loads of the code
            b, c, d = c, d, np.uint32(after[d])
        if a != b:
            products = whole_products(code, coarse.codes, (a, b, c, d))
            lead = _entered(coarse, step, rough, a, products[0], lead)
            lead = _entered(coarse, step, rough, b, products[1], lead)
            lead = _entered(coarse, step, rough, c, products[2], lead)
            lead = _entered(coarse, step, rough, d, products[3], lead)
            case = after[d]
        else:
            product = whole_products(code, coarse.codes, (a,))[0]
            lead, case = _entered(coarse, step, rough, a, product, lead), after[a]
    return lead


@inlined
def _entered(
    coarse: Coarse, step: np.float32, rough: Floats, case: np.uint32, product: int, lead: Lead
) -> Lead:
    best, least, second = lead
    rough[case] = distance = coarse.squares[case] + step * coarse.steps[case] * np.float32(product)
    best = np.int64(case) if distance < least else best
    return best, min(least, distance), min(second, max(least, distance))


@inlined
def _measure(
    point: Floats,
    spots: Floats,
    after: Ints,
    case: int,
    best: int,
    rough: Floats,
    bar: np.float32,
) -> int:
    """The nearest of `best` and a list's cases, of which none is roughly beyond the `bar`."""
    least = FAR if best == NONE else squared_gap(point, 0, spots, best)
    while case != NONE:
        if rough[case] <= bar:
            squared = squared_gap(point, 0, spots, case)
            if squared < least * NEARER:
                best, least = case, squared
        case = after[case]
    return best
