"""A tree's cases in reading order, for a page, a terminal or a figure to draw."""

from collections.abc import Sequence
from typing import NamedTuple

from bordercase.kernels.tree_arrays import NONE
from bordercase.rows.predictions import Row
from bordercase.tree.shape import children_of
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
    children, below = children_of(tree.parents), [0] * len(tree)
    for case in range(len(tree) - 1, 0, -1):
        below[tree.parents[case]] += below[case] + 1
    nodes, stack = [], [(children[NONE][0], 0)]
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
