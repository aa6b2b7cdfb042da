"""The search among narrow points.

Rows with the same top two classes need the same few cases. So they are sorted by those classes,
and searched 32 at a time, each case against all 32 at once.
"""

from typing import Any

import numpy as np

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.compile import inlined, kernel
from bordercase.kernels.distance import FAR, NEARER
from bordercase.kernels.flat import FINAL, FlatTree, Found
from bordercase.kernels.lanes import (
    ROWS,
    add_squared_gap,
    all_equal,
    any_equal,
    if_equal,
    if_less,
    load,
    root,
    scratch,
    spread,
    store,
    table_in,
    times,
    transpose,
)
from bordercase.kernels.links import NONE, Lists
from bordercase.kernels.top_two import TopTwo

# Runner-up classes that the sort tells apart. More pays only where there are many rows a class.
RUNNERS = 32
# Lines of the scratch space, which has a lane for each row: the cases found for the three roles,
# their BARS, the two classes that are WANTED, the ROW's position, and the BLOCK of coordinates.
BARS, WANTED, ROW, BLOCK = 3, 6, 8, 9


def search_in_blocks(tree: FlatTree, points: Floats, top: TopTwo, found: Found) -> None:
    rows, width = points.shape
    tallies = np.zeros(len(tree.members.first) * RUNNERS + len(tree.points) + rows + 1, np.int32)
    lists = (*tree.children, *tree.members)
    _search(tree.points, lists, points, top[:2], tallies, scratch(BLOCK + width), found.records)


@kernel
def _search(
    spots: Floats,
    lists: tuple[Ints, ...],
    points: Floats,
    classes: tuple[Ints, ...],
    tallies: Ints,
    room: Floats,
    records: Ints,
) -> None:
    """A role's bar is the squared distance that a case must get under to take the role over.

    Indexes are made unsigned in the inner loops, which spares Numba's test for negative ones.
    """
    children, members = Lists(lists[0], lists[1]), Lists(lists[2], lists[3])
    room = table_in(room)
    marks, bars, block = room[:BLOCK].view(np.int32), room[BARS:WANTED], room[BLOCK:]
    order, spare = tallies[: len(records)], tallies[len(records) :]
    _sort(classes[0], classes[1], len(members.first), spare, order)
    for start in range(0, len(order), ROWS):
        rows = order[start : start + ROWS]
        for i in range(ROWS):  # the last block is filled up with its last row
            row = np.uint32(rows[min(i, len(rows) - 1)])
            marks[WANTED, i], marks[WANTED + 1, i] = classes[0][row], classes[1][row]
            marks[ROW, i] = row
        transpose(points, marks[ROW], block)
        for role in range(FINAL):
            _nearest_of_class(spots, members, block, role, marks, bars)
        _descend(spots, children, block, spare, marks, bars)
        for role in range(3):
            store(bars, role, root(times(load(bars, role), spread(1 / NEARER))))
        for i in range(ROWS):
            record = records[np.uint32(marks[ROW, i])]
            record[0], record[1], record[2] = marks[0, i], marks[1, i], marks[2, i]
            record[3], record[4], record[5] = marks[3, i], marks[4, i], marks[5, i]


@inlined
def _sort(predicted: Ints, runner_up: Ints, class_count: int, starts: Ints, order: Ints) -> None:
    for i in range(len(order)):
        starts[np.uint32(predicted[i] * RUNNERS + (runner_up[i] & (RUNNERS - 1)) + 1)] += 1
    for group in range(class_count * RUNNERS):
        starts[group + 1] += starts[group]
    for i in range(len(order)):
        own = np.uint32(predicted[i] * RUNNERS + (runner_up[i] & (RUNNERS - 1)))
        order[np.uint32(starts[own])] = i
        starts[own] += 1


@inlined
def _nearest(
    spots: Floats, lists: Lists, owner: int, block: Floats, best: Any, bar: Any
) -> tuple[Any, Any]:
    """Let the cases of a list take over from `best`, in the lanes where they get under the bar."""
    case = lists.first[owner]
    while case != NONE:
        squared, spot = spread(0.0), spots[np.uint32(case)]
        for k in range(1, len(block), 2):  # two at a time, which halves the loop's own cost
            squared = add_squared_gap(squared, load(block, k - 1), spread(spot[np.uint32(k - 1)]))
            squared = add_squared_gap(squared, load(block, k), spread(spot[np.uint32(k)]))
        if len(block) % 2:
            k = len(block) - 1
            squared = add_squared_gap(squared, load(block, k), spread(spot[k]))
        best = if_less(squared, bar, spread(case), best)
        bar = if_less(squared, bar, times(squared, spread(NEARER)), bar)
        case = lists.after[case]
    return best, bar


@inlined
def _nearest_of_class(
    spots: Floats, members: Lists, block: Floats, role: int, marks: Ints, bars: Floats
) -> None:
    """Each class that some lane wants is searched once; those lanes then want nothing."""
    for i in range(ROWS):
        own = marks[WANTED + role, i]
        if own != NONE:
            best, bar = _nearest(spots, members, own, block, spread(NONE), spread(FAR))
            wanted = load(marks, WANTED + role)
            store(marks, role, if_equal(wanted, spread(own), best, load(marks, role)))
            store(bars, role, if_equal(wanted, spread(own), bar, load(bars, role)))
            store(marks, WANTED + role, if_equal(wanted, spread(own), spread(NONE), wanted))
            if all_equal(load(marks, WANTED + role), spread(NONE)):
                break


@inlined
def _descend(
    spots: Floats, children: Lists, block: Floats, stack: Ints, marks: Ints, bars: Floats
) -> None:
    """Visit the children of every case at which some lane stands."""
    store(marks, FINAL, spread(NONE))
    store(bars, FINAL, spread(FAR))
    stack[0], waiting = NONE, 1
    while waiting:
        waiting -= 1
        parent, best = stack[waiting], load(marks, FINAL)
        bar = if_equal(best, spread(parent), load(bars, FINAL), spread(0.0))
        best, bar = _nearest(spots, children, parent, block, best, bar)
        store(bars, FINAL, if_equal(load(marks, FINAL), spread(parent), bar, load(bars, FINAL)))
        store(marks, FINAL, best)
        child = children.first[parent]
        while child != NONE:
            if children.first[child] != NONE and any_equal(best, spread(child)):
                stack[waiting] = child
                waiting += 1
            child = children.after[child]
