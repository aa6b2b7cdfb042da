"""`fit` for the scores of many classes: a top level that routes rows by class, then subtrees.

Rows of one group of classes never reach the subtrees of another. So each group is searched by
itself, among a few dozen scores and with many more queries than one search could give each class.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.base.progress import advancing
from bordercase.kernels.tree_arrays import NONE
from bordercase.sources.protocol import RowSource
from bordercase.tree.fit.annealing import effort_for, optimize
from bordercase.tree.fit.candidates import Candidates, Scope, draw_candidates
from bordercase.tree.fit.class_groups import COLUMNS, ClassGroup, class_groups
from bordercase.tree.fit.coverage import Originals
from bordercase.tree.fit.editable_tree import PARENT, ROW
from bordercase.tree.fit.queries import draw_queries
from bordercase.tree.shape import Shape, found_among, path_to
from bordercase.tree.space import Space

# Up to this many groups each get the work of a whole search; then it falls with the square root.
FULL_GROUPS = 4
SPACE = Space("scores", 1 + COLUMNS)
# Squared lengths within this of each other count as equal where a row adds less to the loss.
ALIKE = 0.01
# The squared lengths that are tried as the common one.
LENGTHS = np.linspace(0, 1, 501)
# The share of a class's rows that miss it when its typical case is not a child of the root.
STRAYING = 0.5


class Prototypes(NamedTuple):
    """A group's typical cases, one for each class."""

    rows: Ints  # among its candidates
    at_top: int  # the first so many are the root or its children; the others are too short


class Subproblem(NamedTuple):
    """Where one group's search starts: its part of the top level, and any earlier cases."""

    candidates: Candidates
    positions: Ints  # of the candidates in the source; NONE for a dummy root
    slots: Ints
    pinned: int  # the first slots, which hold the root and its children


def fit_by_groups(
    source: RowSource, space: Space, budget: int, seed: int, originals: Originals, earlier: Shape
) -> Shape:
    """The root is of the first group."""
    groups = class_groups(source, seed, earlier.positions)
    sizes = np.array([len(group.classes) for group in groups])
    scopes = [
        Scope(group.rows, int(budget * size // sizes.sum()), group.positions)
        for group, size in zip(groups, sizes, strict=True)
    ]
    drawn = draw_candidates(scopes, originals, space, seed, earlier.positions)
    for group, (candidates, positions) in zip(groups, drawn, strict=True):
        # The scores that were left out count as one coordinate, in which no query has anything.
        candidates.points[:, 0] = group.outside[np.searchsorted(group.positions, positions)]
    tops = np.concatenate([group.rows.decided.max(axis=1) for group in groups])
    top_level = _choose_prototypes([candidates for candidates, _ in drawn], tops)
    rows = np.array([len(positions) for _, positions in drawn])
    further = _allocate_slots(budget - sizes.sum(), sizes, np.where(sizes > 1, rows - sizes, 0))

    rng, advance = np.random.default_rng(seed), advancing("Choosing cases", len(groups))
    share, updating = min(1, FULL_GROUPS / len(groups)) ** 0.5, len(earlier.positions) > 0
    parts = []
    for number, group in enumerate(groups):
        problem = _subproblem(
            *drawn[number], top_level[number], further[number], earlier, number == 0
        )
        slots = problem.slots
        if further[number]:
            slots = _search_group(group, problem, share, updating, rng, advance)
        else:
            advance(1)
        parts.append(_cases(group, problem, slots))
    return _joined(np.concatenate(parts, axis=1))


def _allocate_slots(slots: int, sizes: Ints, most: Ints) -> Ints:
    """Slots for each group by its size, but no more than its `most`."""
    shares, classes = np.zeros_like(sizes), sizes.sum()
    for at in np.argsort(most / sizes, kind="stable"):
        shares[at] = min(most[at], int(slots) * int(sizes[at]) // int(classes))
        slots, classes = slots - shares[at], classes - sizes[at]
    return shares


def _search_group(
    group: ClassGroup,
    problem: Subproblem,
    share: float,
    updating: bool,
    rng: np.random.Generator,
    advance: Callable[[float], None],
) -> Ints:
    effort = effort_for(problem.candidates, problem.slots.shape[1], updating)
    effort = effort._replace(work=effort.work * share, pinned=problem.pinned)
    has_case = np.append(False, problem.candidates.typical[1:] > 0)
    queries = draw_queries(group.rows, SPACE, has_case, effort.queries, rng, partial=True)
    return optimize(problem.slots, problem.candidates, queries, effort, rng, advance)


def _cases(group: ClassGroup, problem: Subproblem, slots: Ints) -> Ints:
    """A line each for the cases' classes, positions, and parents' positions (NONE: the root)."""
    rows, parents = slots[:, (slots[ROW] != NONE) & (problem.positions[slots[ROW]] != NONE)]
    above = np.where(parents == NONE, NONE, problem.positions[slots[ROW, parents]])
    return np.stack(
        [group.classes[problem.candidates.classes[rows] - 1], problem.positions[rows], above]
    )


def _joined(cases: Ints) -> Shape:
    """The root stays first. The others go by class, since ties go to the earlier case and class."""
    _, positions, above = cases[:, np.append(0, 1 + np.argsort(cases[0, 1:], kind="stable"))]
    place = {position: at for at, position in enumerate(positions.tolist())} | {NONE: 0}
    return Shape(positions, np.array([NONE, *(place[each] for each in above[1:].tolist())]))


def _choose_prototypes(groups: list[Candidates], tops: Array) -> list[Prototypes]:
    """A typical case of each class, such that a row's first step is to its own class.

    A row is nearest to the case c with the highest 2 row.c - |c|^2. So the root's children must be
    equally long: one that is shorter by d attracts all rows whose top score is under d / 2.
    `tops` are the top scores of a sample of rows.
    """
    gaps = (
        np.abs(squares[:, None] - LENGTHS).min(axis=0)
        for candidates in groups
        for _, squares in _typical(candidates)
    )
    level = LENGTHS[np.argmin(sum(gaps))]
    chosen = [_nearest_to(level, candidates) for candidates in groups]
    allowed = _most_shortfall(np.concatenate([shortfalls for _, shortfalls in chosen]), tops)
    prototypes = []
    for rows, shortfalls in chosen:  # two stay, so that the others have one to hang from
        short = shortfalls > max(allowed, np.sort(shortfalls)[:2][-1])
        prototypes.append(Prototypes(rows[np.argsort(short, kind="stable")], int((~short).sum())))
    return prototypes


def _typical(candidates: Candidates) -> Iterator[tuple[Ints, Array]]:
    """For each class, its typical rows and their squared lengths."""
    for own in np.flatnonzero(candidates.typical):
        rows = candidates.starts[own] + np.arange(candidates.typical[own])
        yield rows, np.square(candidates.points[rows]).sum(axis=1)


def _nearest_to(level: float, candidates: Candidates) -> tuple[Ints, Array]:
    """For each class, the typical row of about this squared length, and how far it falls short."""
    chosen, shortfalls = [], []
    for rows, squares in _typical(candidates):
        gaps = np.abs(squares - level)
        alone = candidates.prices[rows] + candidates.coverage.costs[rows].sum(axis=1)
        best = np.lexsort((gaps, alone, gaps > gaps.min() + ALIKE))[0]
        chosen.append(rows[best])
        shortfalls.append(level - squares[best])
    return np.array(chosen), np.array(shortfalls)


def _most_shortfall(shortfalls: Array, tops: Array) -> float:
    """The shortest leave the top level, while they attract more foreign rows than they lose."""
    ordered = np.sort(shortfalls)[::-1]
    drawn = np.searchsorted(np.sort(tops), ordered / 2) / len(tops)
    lost = STRAYING * np.arange(len(ordered)) / len(ordered)
    return float(ordered[np.argmin(drawn + lost)])


def _subproblem(
    candidates: Candidates,
    positions: Ints,
    prototypes: Prototypes,
    further: int,
    earlier: Shape,
    has_root: bool,
) -> Subproblem:
    """A slot for each prototype, and `further` ones. A group without the root gets a dummy one."""
    rows, pinned = prototypes.rows, prototypes.at_top
    if not has_root:
        candidates, positions = _with_dummy_root(candidates), np.append(NONE, positions)
        rows, pinned = np.append(0, rows + 1), pinned + 1
    slots = np.full((2, len(rows) + further), NONE)
    slots[ROW, : len(rows)], slots[PARENT, 1:pinned] = rows, 0
    problem = Subproblem(candidates, positions, slots, pinned)
    for slot in range(pinned, len(rows)):
        slots[PARENT, slot] = _parent_for(problem, rows[slot], [])

    carried = found_among(earlier, positions)
    slot_of = {row: slot for slot, row in enumerate(rows.tolist())}
    for case, row in enumerate(carried):
        if row != NONE and row not in slot_of and len(slot_of) < slots.shape[1]:
            ancestors = (carried[each] for each in path_to(earlier.parents, case))
            parent = _parent_for(
                problem, row, [slot_of[each] for each in ancestors if each in slot_of]
            )
            if parent != NONE:
                slots[:, len(slot_of)] = row, parent
                slot_of[row] = len(slot_of)
    return problem


def _parent_for(problem: Subproblem, row: int, ancestors: list[int]) -> int:
    """Of the slots of other classes: the last of the `ancestors`, or the root's nearest child."""
    points, classes = problem.candidates.points, problem.candidates.classes
    rows = problem.slots[ROW]
    away = np.square(points[rows[1 : problem.pinned]] - points[row]).sum(axis=1)
    choices = [*reversed(ancestors), *(1 + np.argsort(away, kind="stable"))]
    return next((int(at) for at in choices if at and classes[rows[at]] != classes[row]), NONE)


def _with_dummy_root(candidates: Candidates) -> Candidates:
    """One more candidate, first: a sure row of class 0, which is that of no other row."""
    root = np.eye(1, candidates.points.shape[1], dtype=np.float32)
    return Candidates(
        np.concatenate([root, candidates.points]),
        np.append(0, candidates.classes),
        np.append(0, candidates.starts[1:] + 1),
        np.append(1, candidates.typical[1:]),
        np.append(0, candidates.prices),
        candidates.coverage.of(np.arange(NONE, len(candidates.classes))),
    )
