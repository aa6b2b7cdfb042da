"""The rule that gives a row its support, its rival and its final case.

- The support is the nearest case of the predicted class, and the rival that of the runner-up.
- The descent starts at the root, and moves to the nearest child for as long as that is nearer. It
  ends at the final case.
- Ties go to the case that comes first.

The searches differ only in how they find the nearest case of one list, which they plug in here.
The rule is written in operations that take one number or lanes, so that it serves one row or a
block of rows alike.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from bordercase.base.arrays import Floats
from bordercase.kernels.compile import inlined
from bordercase.kernels.distance import FAR
from bordercase.kernels.simd import (
    Lanes,
    full_like,
    if_equal,
    if_less,
    minimum,
    multiply,
    squared_distance,
)
from bordercase.kernels.tree_arrays import FINAL, NONE, RIVAL, Lists

# A squared distance must be below this share of another to count as nearer. Anything closer to a
# tie than that is rounding.
NEARER = np.float32(1 - 2e-6)
# Stands for the next list of a row whose search has ended.
DONE = 2**31 - 1

# The nearest case so far or NONE, its squared distance, and how many cases were measured.
Best: TypeAlias = tuple[Lanes, Lanes, int]
# (query, lists, owner, best) -> the nearest of `best` and the cases in the owner's list. The query
# is whatever a search needs to measure its row or rows. The rule only passes it on.
ListSearch: TypeAlias = Callable[[Any, Lists, int, Best], Best]


@inlined
def keep_nearer(best: Best, case: int, squared: Lanes) -> Best:
    """`case` takes over only if it is clearly nearer, so cases must be offered in order."""
    holder, least, measured = best
    bar = multiply(least, NEARER)
    return if_less(squared, bar, case, holder), if_less(squared, bar, squared, least), measured + 1


def exhaustive_search(measure: Callable[[Any, int], Lanes]) -> ListSearch:
    """The search of a list that takes the squared distance `measure(query, case)` to every case."""

    @inlined
    def search_list(query: Any, lists: Lists, owner: int, best: Best) -> Best:
        case = lists.first[owner]
        while case != NONE:
            best = keep_nearer(best, case, measure(query, case))
            case = lists.after[np.uint32(case)]
        return best

    return search_list


def list_walker(search_list: ListSearch) -> Callable[[Any, Lists, Lanes, Best, bool], Best]:
    @inlined
    def walk(query: Any, lists: Lists, owners: Lanes, best: Best, descending: bool) -> Best:
        """Search each row's owner's list and, if `descending`, that of each case that takes over.

        Children come after their parents, so taking the least owner first visits no list twice.
        """
        owner = minimum(owners)
        while owner != DONE:
            holder, before, measured = best
            # Rows that wait for another list are given a distance of 0, which no case can beat.
            best = holder, if_equal(owners, owner, before, 0.0), measured
            holder, least, measured = search_list(query, lists, owner, best)
            best = holder, if_equal(owners, owner, least, before), measured
            if descending:
                owners = if_equal(owners, owner, holder, owners)
            owners = if_equal(owners, owner, DONE, owners)
            owner = minimum(owners)
        return best

    return walk


def role_finder(search_list: ListSearch) -> Callable[[Any, Lists, Lists, int, Lanes, Lanes], Best]:
    """The whole rule as a function for kernels, with this way to search a list."""
    walk = list_walker(search_list)

    @inlined
    def find(
        query: Any, children: Lists, members: Lists, role: int, predicted: Lanes, runner_up: Lanes
    ) -> Best:
        nobody = full_like(predicted, NONE)
        lists, owners = members, runner_up if role == RIVAL else predicted
        if role == FINAL:
            lists, owners = children, nobody
        return walk(query, lists, owners, (nobody, full_like(predicted, FAR), 0), role == FINAL)

    return find


# The rule for one padded point, as the builders need it while they edit a tree


@inlined
def _measure_point(query: tuple[Floats, int, Floats], case: int) -> Any:
    return squared_distance(query[0], query[1], query[2], case)


_search_list = exhaustive_search(_measure_point)
_walk = list_walker(_search_list)


@inlined
def nearest(
    points: Floats, i: int, cases: Floats, lists: Lists, owner: int, least: np.float32
) -> Best:
    """The case in `owner`'s list that is nearest to point `i`, if any is nearer than `least`."""
    return _search_list((points, i, cases), lists, owner, (NONE, least, 0))


@inlined
def descend(points: Floats, i: int, cases: Floats, children: Lists, case: int) -> Best:
    """Where the descent of point `i` ends, from `case` on. NONE starts above the root."""
    least = FAR if case == NONE else squared_distance(points, i, cases, case)
    return _walk((points, i, cases), children, case, (case, least, 1), True)
