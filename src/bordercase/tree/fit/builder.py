"""The steps of `fit`, and the tree that its search starts from."""

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.base.progress import advancing
from bordercase.kernels.tree_arrays import NONE
from bordercase.sources.protocol import RowSource
from bordercase.tree.fit.annealing import effort_for, optimize, shape_of
from bordercase.tree.fit.candidates import Candidates, Scope, draw_candidates
from bordercase.tree.fit.coverage import Originals
from bordercase.tree.fit.editable_tree import PARENT, ROW
from bordercase.tree.fit.many_classes import fit_by_groups
from bordercase.tree.fit.queries import Queries, draw_queries
from bordercase.tree.shape import NO_SHAPE, Shape, found_among, path_to
from bordercase.tree.space import Space

# With more classes than this, one search has too few queries a class to see what a case breaks.
MANY_CLASSES = 100


def fit(
    source: RowSource,
    space: Space,
    budget: int,
    seed: int,
    originals: Originals | None = None,
    earlier: Shape = NO_SHAPE,
) -> Shape:
    """`originals` are the same rows with their items, where `source` is without them.

    `earlier` has the rows that are disclosed already, which are kept wherever they can be.
    """
    originals = originals or Originals(source, np.empty(0, int))
    if space.descends_in_scores and len(source.classes) > MANY_CLASSES:
        return fit_by_groups(source, space, budget, seed, originals, earlier)
    scopes = [Scope(source, budget)]
    [(candidates, positions)] = draw_candidates(scopes, originals, space, seed, earlier.positions)
    has_case = candidates.typical > 0
    prototypes = candidates.starts[:-1][has_case]
    if len(prototypes) == 1:  # an edge joins two classes, so one class has only a root
        return Shape(positions[prototypes], np.array([NONE]))
    budget, rng = min(budget, len(positions)), np.random.default_rng(seed)
    effort = effort_for(candidates, budget, len(earlier.positions) > 0)
    queries = draw_queries(source, space, has_case, effort.queries, rng)
    slots = _initial_slots(candidates, positions, queries, budget, earlier)
    advance = advancing("Choosing cases", 1)
    return shape_of(optimize(slots, candidates, queries, effort, rng, advance), positions)


def _initial_slots(
    candidates: Candidates, positions: Ints, queries: Queries, budget: int, earlier: Shape
) -> Ints:
    """A typical case of each class under one root; then the `earlier` cases, hung as they were."""
    prototypes = candidates.starts[:-1][candidates.typical > 0].tolist()
    carried = found_among(earlier, positions)
    others = (row for row in carried if row != NONE and row not in prototypes)
    rows = [*prototypes, *others][:budget]
    slot_of, classes = {row: slot for slot, row in enumerate(rows)}, candidates.classes[rows]
    kept_root = bool(carried) and carried[0] in prototypes
    root = slot_of[carried[0]] if kept_root else _root(queries, classes[: len(prototypes)])

    slots = np.full((2, budget), NONE)
    slots[ROW, : len(rows)], slots[PARENT, : len(prototypes)] = rows, root
    for case, row in enumerate(carried):
        if row in slot_of:
            slot, ancestors = slot_of[row], path_to(earlier.parents, earlier.parents[case])
            above = [slot_of[carried[each]] for each in ancestors if carried[each] in slot_of]
            fallback = int((classes[: len(prototypes)] != classes[slot]).argmax())
            choices = [fallback, root, *above]
            slots[PARENT, slot] = [each for each in choices if classes[each] != classes[slot]][-1]
    slots[PARENT, root] = NONE
    return _without_cycles(slots, root, len(prototypes))


def _root(queries: Queries, classes: Ints) -> int:
    """Which prototype is the root: the least contested, since its class gets no branch of its own.

    But the root wins ties, as the first class does. Where ties are common, they are the same.
    """
    contested = np.bincount(queries.predicted[queries.contested], minlength=classes.max() + 1)
    return 0 if queries.tied else int(contested[classes].argmin())


def _without_cycles(slots: Ints, root: int, prototypes: int) -> Ints:
    """A prototype that hangs under a case which fell back on it goes under the root instead."""
    for prototype in range(prototypes):
        above = slots[PARENT, prototype]
        for _ in range(slots.shape[1]):
            if above in (NONE, prototype):
                break
            above = slots[PARENT, above]
        if above == prototype:
            slots[PARENT, prototype] = root
    return slots
