"""The search among wide points.

Points are quantized to 16-bit integers, whose dot products are quick and off by a known amount at
most. These rule out nearly all of a row's cases. The cases that the error leaves in doubt are
measured, so the result is exact.
"""

from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import inlined, kernel
from bordercase.kernels.distance import FAR, copy_row, for_kernels
from bordercase.kernels.search_rule import Best, keep_nearer, role_finder
from bordercase.kernels.simd import (
    CACHE_LINE,
    LANES,
    aligned_zeros,
    int16_products,
    prefetch,
    wide_squared_distance,
)
from bordercase.kernels.top_two import TopTwo
from bordercase.kernels.tree_arrays import FINAL, NONE, SUPPORT, FlatTree, Found, Lists

# The length that a point is scaled to. No coordinate overflows 16 bits, nor a product 32.
LENGTH = np.float32(32_000)
# Points shorter than this are scaled as if they were this long.
SHORTEST = np.float32(1e-15)
# Covers the rounding of 32-bit sums, as a share of the largest squared distance that there can be.
ROUNDING = 2e-5


class Quantized(NamedTuple):
    codes: Array  # each coordinate is cut towards 0, so that it is off by less than 1
    steps: Floats  # what 1 stands for in each point's code
    squares: Floats  # squared lengths
    longest: float


def quantize(points: Floats) -> Quantized:
    squares = np.einsum("ij,ij->i", points, points, dtype=np.float64).astype(np.float32)
    lengths = np.maximum(np.sqrt(squares), SHORTEST)
    codes, steps = _zero_codes(*points.shape), lengths / LENGTH
    np.divide(points, steps[:, None], out=codes[:, : points.shape[1]], casting="unsafe")
    return Quantized(codes, steps, squares, float(lengths.max(initial=0)))


def _zero_codes(rows: int, width: int) -> Array:
    return aligned_zeros(rows, -(-width // LANES) * LANES, np.int16)


def quantized_search(tree: FlatTree, points: Array, top: TopTwo, found: Found, unit: bool) -> None:
    width, lists = points.shape[1], (*tree.children, *tree.members)
    scratch = aligned_zeros(1, width), _zero_codes(1, width)[0], np.empty(len(tree.points), "f4")
    tables = tuple(tree.shortcut or ())
    _search(tree.points, tables, lists, for_kernels(points), unit, top[:2], scratch, found.records)


class _Query(NamedTuple):
    """One row. A rough distance is a squared distance from codes, less the row's squared length."""

    point: Floats  # a table of this one row
    code: Array
    step: np.float32  # what 1 stands for in the code, times -2
    doubt: np.float32  # rough distances that differ by no more may be in either order
    rough: Floats  # for each case that has been tried
    cases: Floats
    quantized: Quantized


# The roughly nearest case so far, and the two least rough distances.
Rough = tuple[Any, np.float32, np.float32]


@inlined
def _search_list(query: _Query, lists: Lists, owner: int, best: Best) -> Best:
    """Where the rough distances decide, nothing is measured, and the distance returned is void."""
    holder, point, cases = best[0], query.point, query.cases
    case, least, second = _roughly_nearest(query, lists.after, lists.first[owner], holder)
    if case == NONE or second > least + query.doubt:
        return case, FAR, 0
    best = holder, FAR if holder == NONE else wide_squared_distance(point, 0, cases, holder), 0
    case = lists.first[owner]
    while case != NONE:
        if query.rough[case] <= least + query.doubt:
            best = keep_nearer(best, case, wide_squared_distance(point, 0, cases, case))
        case = lists.after[case]
    return best


@inlined
def _roughly_nearest(query: _Query, after: Ints, case: int, holder: int) -> Rough:
    """Among `holder` and the cases of a list, from `case` on."""
    quantized, code, step, rough = query.quantized, query.code, query.step, query.rough
    so_far: Rough = holder, FAR if holder == NONE else rough[holder], FAR
    while case != NONE:
        a = b = c = d = np.uint32(case)
        while after[d] != NONE and a == b:  # four at a time share the loads of the code
            b, c, d = c, d, np.uint32(after[d])
        if a != b:
            products = int16_products(code, quantized.codes, (a, b, c, d))
            so_far = _note(quantized, step, rough, a, products[0], so_far)
            so_far = _note(quantized, step, rough, b, products[1], so_far)
            so_far = _note(quantized, step, rough, c, products[2], so_far)
            so_far = _note(quantized, step, rough, d, products[3], so_far)
            case = after[d]
        else:
            product = int16_products(code, quantized.codes, (a,))[0]
            so_far, case = _note(quantized, step, rough, a, product, so_far), after[a]
    return so_far


@inlined
def _note(
    cases: Quantized, step: np.float32, rough: Floats, case: np.uint32, product: int, so_far: Rough
) -> Rough:
    holder, least, second = so_far
    rough[case] = distance = cases.squares[case] + step * cases.steps[case] * np.float32(product)
    holder = np.int64(case) if distance < least else holder
    return holder, min(least, distance), min(second, max(least, distance))


_find = role_finder(_search_list)


@kernel
def _search(
    cases: Floats,
    tables: tuple[Any, ...],
    lists: tuple[Ints, ...],
    points: Array,
    unit: bool,
    classes: tuple[Ints, ...],
    scratch: tuple[Floats, Array, Floats],
    records: Ints,
) -> None:
    children, members = Lists(lists[0], lists[1]), Lists(lists[2], lists[3])
    quantized, distances = Quantized(*tables), records.view(np.float32)[:, 3:]
    point, code, rough = scratch
    # A code is off by a vector shorter than sqrt(width) and is no longer than LENGTH, so a product
    # of two is off by less than 2 sqrt(width) LENGTH. Each of two rough distances has twice that.
    error = 8 * np.sqrt(points.shape[1]) / LENGTH * quantized.longest
    third = points.shape[1] // 3
    for i in range(len(points)):
        length = max(np.float32(copy_row(points, i, unit, point, 0)), SHORTEST)
        scale, step = LENGTH / length, np.float32(-2) * length / LENGTH
        for k in range(points.shape[1]):
            code[k] = np.int16(point[0, k] * scale)
        doubt = np.float32(error * length + ROUNDING * (length + quantized.longest) ** 2)
        query = _Query(point, code, step, doubt, rough, cases, quantized)
        for role in range(3):
            # The next row comes from memory meanwhile, a third of it for each role.
            for k in range(role * third, (role + 1) * third, CACHE_LINE // points.itemsize):
                prefetch(points, i + 1, k)
            case = _find(query, children, members, role, classes[0][i], classes[1][i])[0]
            records[i, role] = case
            if case == NONE:
                distances[i, role] = FAR
            elif role == FINAL and case == records[i, SUPPORT]:
                distances[i, role] = distances[i, SUPPORT]
            else:
                distances[i, role] = np.sqrt(wide_squared_distance(point, 0, cases, case))
