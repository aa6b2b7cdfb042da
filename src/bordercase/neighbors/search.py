"""For each row: its support, its rival, and the case where its descent ends."""

from typing import NamedTuple

import numpy as np

from bordercase.data.arrays import Floats, Ints
from bordercase.neighbors.compile import kernel
from bordercase.neighbors.distance import FAR, NEARER, padded
from bordercase.neighbors.links import NONE, Lists, descend, lists_of, nearest
from bordercase.neighbors.top_two import TopTwo

SUPPORT, RIVAL, FINAL = range(3)
# Rows that a sweep handles at a time: few enough to stay in the first-level cache.
BLOCK = 256
# A sweep measures every case but never branches; a walk measures few, at a higher price each.
# Up to this many coordinates in all the cases together, the sweep is the faster.
SWEEP_CELLS = 2500


class FlatTree(NamedTuple):
    """Cases in breadth-first order, the root first."""

    points: Floats  # padded
    classes: Ints
    parents: Ints
    children: Lists
    members: Lists  # by class


class Found(NamedTuple):
    """Both arrays have a line for each of SUPPORT, RIVAL and FINAL, and a column for each row."""

    cases: Ints  # NONE where the class has no case
    distances: Floats  # infinite there


def flat_tree(points: Floats, classes: Ints, parents: Ints, class_count: int) -> FlatTree:
    children, members = lists_of(parents, len(parents) + 1), lists_of(classes, class_count)
    return FlatTree(padded(points), classes, parents.astype(np.int32), children, members)


def search(tree: FlatTree, points: Floats, top: TopTwo) -> Found:
    rows, width = points.shape
    cases, distances = np.empty((3, rows), np.int32), np.empty((3, rows), np.float32)
    if len(tree.points) * width <= SWEEP_CELLS:
        block, marks = np.empty((width + 4, BLOCK), np.float32), np.empty((6, BLOCK), np.int32)
        _sweep(
            *(tree.points, tree.classes, tree.parents),
            *(np.ascontiguousarray(points), top.predicted, top.runner_up),
            *(block, marks, cases, distances),
        )
    else:
        _walk(tree, padded(points), top, cases, distances)
    return Found(cases, distances)


@kernel
def _walk(tree: FlatTree, points: Floats, top: TopTwo, cases: Ints, distances: Floats) -> None:
    for i in range(len(points)):
        for role in (SUPPORT, RIVAL):
            wanted = top.predicted[i] if role == SUPPORT else top.runner_up[i]
            case, squared, _ = nearest(points, i, tree.points, tree.members, wanted, FAR)
            cases[role, i], distances[role, i] = case, np.sqrt(squared)
        case, squared, _ = descend(points, i, tree.points, tree.children, NONE)
        cases[FINAL, i], distances[FINAL, i] = case, np.sqrt(squared)


@kernel
def _sweep(
    spots: Floats,
    classes: Ints,
    parents: Ints,
    points: Floats,
    predicted: Ints,
    runner_up: Ints,
    block: Floats,
    marks: Ints,
    cases: Ints,
    distances: Floats,
) -> None:
    """Every case against a transposed block of rows, in loops along the rows that vectorise.

    In breadth-first order all of a case's siblings come before any of its children. So a row's
    descent may take a case if it stands at that case's parent, or has just come from there.
    """
    width = points.shape[1]
    squared, best = block[width], block[width + 1 :]
    came_from = marks[3]
    for start in range(0, len(points), BLOCK):
        size = min(BLOCK, len(points) - start)
        for i in range(size):
            for k in range(width):
                block[k, i] = points[start + i, k]
        for role in range(3):
            for i in range(size):
                marks[role, i], best[role, i] = NONE, FAR
        for i in range(size):
            came_from[i] = NONE
        for case in range(len(spots)):
            for i in range(size):
                squared[i] = 0
            for k in range(0, width - 1, 2):
                x, y, a, b = block[k], block[k + 1], spots[case, k], spots[case, k + 1]
                for i in range(size):
                    squared[i] += (x[i] - a) * (x[i] - a) + (y[i] - b) * (y[i] - b)
            if width % 2:
                x, a = block[width - 1], spots[case, width - 1]
                for i in range(size):
                    squared[i] += (x[i] - a) * (x[i] - a)
            this, own, parent = np.int32(case), classes[case], parents[case]
            for role in (SUPPORT, RIVAL):
                wanted = (predicted if role == SUPPORT else runner_up)[start:]
                held, least = marks[role], best[role]
                for i in range(size):
                    takes = (wanted[i] == own) & (squared[i] < least[i] * NEARER)
                    held[i] ^= (held[i] ^ this) * takes
                    least[i] = min(least[i], squared[i] if takes else FAR)
            held, least = marks[FINAL], best[FINAL]
            for i in range(size):
                reaches = (held[i] == parent) | (came_from[i] == parent)
                takes = reaches & (squared[i] < least[i] * NEARER)
                held[i] ^= (held[i] ^ this) * takes
                came_from[i] ^= (came_from[i] ^ parent) * takes
                least[i] = min(least[i], squared[i] if takes else FAR)
        for role in range(3):
            found, away = cases[role, start:], distances[role, start:]
            for i in range(size):
                found[i], away[i] = marks[role, i], np.sqrt(best[role, i])
