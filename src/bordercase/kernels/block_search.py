"""The search among narrow points.

Rows with the same top two classes need the same few cases. So they are sorted by those classes,
and searched in blocks of 32, each case against all 32 at once.
"""

import numpy as np

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.compile import inlined, kernel
from bordercase.kernels.search_rule import exhaustive_search, role_finder
from bordercase.kernels.simd import (
    LANES,
    Lanes,
    add_squared_gap,
    aligned_zeros,
    broadcast,
    load,
    sqrt,
    store,
    transpose,
)
from bordercase.kernels.top_two import TopTwo
from bordercase.kernels.tree_arrays import FlatTree, Found, Lists

# Runner-up classes that the sort tells apart. More pays only where there are many rows a class.
RUNNERS = 32
# Lines of the scratch space, which has a lane for each row. It starts with the cases found for the
# three roles, and ends with the BLOCK of coordinates.
DISTANCES, PREDICTED, RUNNER_UP, ROW, BLOCK = 3, 6, 7, 8, 9


def block_search(tree: FlatTree, points: Floats, top: TopTwo, found: Found) -> None:
    order = np.empty(len(points), np.int32)
    starts = np.zeros(len(tree.members.first) * RUNNERS + 1, np.int32)
    lists, scratch = (*tree.children, *tree.members), aligned_zeros(BLOCK + points.shape[1])
    _search(tree.points, lists, points, top[:2], starts, order, scratch, found.records)


@inlined
def _measure(query: tuple[Floats, Floats], case: int) -> Lanes:
    block, cases = query
    squared, point = broadcast(0.0), cases[np.uint32(case)]
    for k in range(1, len(block), 2):  # two at a time, which halves the loop's own cost
        squared = add_squared_gap(squared, load(block, k - 1), point[np.uint32(k - 1)])
        squared = add_squared_gap(squared, load(block, k), point[np.uint32(k)])
    if len(block) % 2:
        squared = add_squared_gap(squared, load(block, len(block) - 1), point[len(block) - 1])
    return squared


_find = role_finder(exhaustive_search(_measure))


@kernel
def _search(
    cases: Floats,
    lists: tuple[Ints, ...],
    points: Floats,
    classes: tuple[Ints, ...],
    starts: Ints,
    order: Ints,
    scratch: Floats,
    records: Ints,
) -> None:
    """Indexes are made unsigned in the inner loops, which spares Numba's test for negative ones."""
    children, members = Lists(lists[0], lists[1]), Lists(lists[2], lists[3])
    lines, block = scratch.view(np.int32), scratch[BLOCK:]
    _counting_sort(classes[0], classes[1], starts, order)
    for start in range(0, len(order), LANES):
        for i in range(LANES):  # the last block is filled up with its last row
            row = np.uint32(order[np.uint32(min(start + i, len(order) - 1))])
            lines[PREDICTED, i], lines[RUNNER_UP, i] = classes[0][row], classes[1][row]
            lines[ROW, i] = row
        transpose(points, lines[ROW], block)
        for role in range(3):
            predicted, runner_up = load(lines, PREDICTED), load(lines, RUNNER_UP)
            case, squared, _ = _find((block, cases), children, members, role, predicted, runner_up)
            store(lines, role, case)
            store(scratch, DISTANCES + role, sqrt(squared))
        for i in range(LANES):
            record = records[np.uint32(lines[ROW, i])]
            record[0], record[1], record[2] = lines[0, i], lines[1, i], lines[2, i]
            record[3], record[4], record[5] = lines[3, i], lines[4, i], lines[5, i]


@inlined
def _counting_sort(predicted: Ints, runner_up: Ints, starts: Ints, order: Ints) -> None:
    for i in range(len(order)):
        starts[np.uint32(predicted[i] * RUNNERS + (runner_up[i] & (RUNNERS - 1)) + 1)] += 1
    for group in range(len(starts) - 1):
        starts[group + 1] += starts[group]
    for i in range(len(order)):
        own = np.uint32(predicted[i] * RUNNERS + (runner_up[i] & (RUNNERS - 1)))
        order[np.uint32(starts[own])] = i
        starts[own] += 1
