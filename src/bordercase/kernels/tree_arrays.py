"""A tree as the arrays that kernels take, and the array that a search of it fills."""

from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.compile import inlined

NONE = -1
# The roles that a search finds a case for.
SUPPORT, RIVAL, FINAL = range(3)


class Lists(NamedTuple):
    """Linked lists of cases, one for each owner: a parent or a class.

    `first[owner]` is the first case of a list and `after[case]` the next, or NONE. In lists of
    children the last owner, which is also `first[NONE]`, holds the root.
    """

    first: Ints
    after: Ints


class FlatTree(NamedTuple):
    """Cases in breadth-first order, the root first. `search.flat_tree` makes one."""

    points: Floats  # padded
    classes: Ints
    parents: Ints
    children: Lists
    members: Lists  # by class
    shortcut: tuple[Any, ...] | None  # what spares the search most distances between wide points


class Found(NamedTuple):
    """For each row, the cases in the three roles and the distances to them."""

    records: Ints  # a row's six values stand together, since rows are written out of order

    @staticmethod
    def room(rows: int) -> "Found":
        return Found(np.empty((rows, 6), np.int32))

    @property
    def cases(self) -> Ints:
        """A line for each of SUPPORT, RIVAL and FINAL. NONE where the class has no case."""
        return self.records.T[:3]

    @property
    def distances(self) -> Floats:
        """Likewise. Infinite where the class has no case."""
        return self.records.view(np.float32).T[3:]


def lists_of(owners: Ints, size: int, present: Ints | None = None) -> Lists:
    """`size` lists, each with the cases that name it as their owner, in ascending order."""
    first, after = np.full(size, NONE, np.int32), np.full(len(owners), NONE, np.int32)
    for case in reversed(range(len(owners)) if present is None else sorted(present.tolist())):
        first[owners[case]], after[case] = case, first[owners[case]]
    return Lists(first, after)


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
