"""What all views of a tree share: its cases and its boundaries in reading order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from bordercase.rows.predictions import Row

if TYPE_CHECKING:
    from bordercase.tree.boundary import Boundary
    from bordercase.tree.tree import Tree


class Node(NamedTuple):
    case: Row
    depth: int
    children: int  # that are drawn
    below: int  # cases under it, at any depth
    step: int  # on the lit path, from 1; else 0
    closes: int  # how many lists of children end after it


def outline(tree: Tree, path: Sequence[Row] = (), most: int | None = None) -> list[Node]:
    """Depth first, with the `path` before its siblings.

    With `most`, only the path and that many of the cases nearest to the root.
    """
    steps = {case.position: step for step, case in enumerate(path, 1)}
    children: list[list[int]] = [[] for _ in range(len(tree))]
    below = [0] * len(tree)
    for case in range(len(tree) - 1, 0, -1):  # the root is first, and parents precede children
        children[tree.parents[case]].insert(0, case)
        below[tree.parents[case]] += below[case] + 1
    nodes, stack = [], [(0, 0)]
    while stack:
        case, depth = stack.pop()
        drawn = [child for child in children[case] if child < (most or len(tree)) or child in steps]
        drawn.sort(key=lambda child: child not in steps)
        stack += [(child, depth + 1) for child in reversed(drawn)]
        closes = max(0, depth - (stack[-1][1] if stack else 0))
        nodes.append(
            Node(tree.cases.row(case), depth, len(drawn), below[case], steps.get(case, 0), closes)
        )
    return nodes


def neighbouring_classes(boundaries: Mapping[tuple[int, int], Boundary]) -> dict[int, list[int]]:
    """By the classes' positions, those that each has neighbours in, the nearest first."""
    others: dict[int, list[int]] = {}
    for (a, b), boundary in sorted(boundaries.items(), key=lambda each: each[1][0].distance):
        if boundary.source == "edges":
            others.setdefault(a, []).append(b)
            others.setdefault(b, []).append(a)
    return others
