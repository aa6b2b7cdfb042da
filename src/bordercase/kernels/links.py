"""Cases in linked lists, by parent or by class, and the searches that walk them."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.compile import inlined
from bordercase.kernels.distance import FAR, NEARER, squared_distance

NONE = -1


class Lists(NamedTuple):
    """`first[owner]` is the first case of a list and `after[case]` the next, or NONE.

    In lists of children the last owner, which is also `first[NONE]`, holds the root.
    """

    first: Ints
    after: Ints


def lists_of(owners: Ints, size: int, present: Ints | None = None) -> Lists:
    """`size` lists, each with the cases that name it as their owner, in order."""
    lists = Lists(np.full(size, NONE, np.int32), np.full(len(owners), NONE, np.int32))
    for case in reversed(range(len(owners)) if present is None else present.tolist()):
        link.py_func(lists, owners[case], case)  # type: ignore[attr-defined]
    return lists


@inlined
def link(lists: Lists, owner: int, case: int) -> None:
    """Lists stay in ascending order, because that order settles ties."""
    before = lists.first[owner]
    if before == NONE or case < before:
        lists.first[owner], lists.after[case] = case, before
    else:
        while NONE < lists.after[before] < case:
            before = lists.after[before]
        lists.after[case], lists.after[before] = lists.after[before], case


@inlined
def unlink(lists: Lists, owner: int, case: int) -> None:
    before = lists.first[owner]
    if before == case:
        lists.first[owner] = lists.after[case]
    else:
        while lists.after[before] != case:
            before = lists.after[before]
        lists.after[before] = lists.after[case]


@inlined
def nearest(
    points: Floats, i: int, cases: Floats, lists: Lists, owner: int, best: np.float32
) -> tuple[int, np.float32, int]:
    """The case in `owner`'s list that is nearest to point `i`, if any is nearer than `best`.

    Returns that case or NONE, the squared distance, and how many cases were tried.
    """
    found, tried = NONE, 0
    case = lists.first[owner]
    while case != NONE:
        distance = squared_distance(points, i, cases, case)
        if distance < best * NEARER:
            found, best = case, distance
        tried += 1
        case = lists.after[case]
    return found, best, tried


@inlined
def descend(
    points: Floats, i: int, cases: Floats, children: Lists, case: int
) -> tuple[int, np.float32, int]:
    """Move from `case` (NONE: from above the root) to the nearest child while that is nearer.

    Returns the final case, its squared distance, and how many cases were tried.
    """
    best = FAR if case == NONE else squared_distance(points, i, cases, case)
    work = 1
    while True:
        child, best, tried = nearest(points, i, cases, children, case, best)
        work += tried
        if child == NONE:
            return case, best, work
        case = child
