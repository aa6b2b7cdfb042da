"""Random edits of a tree."""

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import inlined, subkernel
from bordercase.kernels.distance import FAR
from bordercase.kernels.simd import lowest_bit, squared_distance, wide_squared_distance
from bordercase.kernels.tree_arrays import FINAL, NONE, RIVAL, SUPPORT
from bordercase.sources.sampling import GOLDEN, uniform
from bordercase.tree.fit.candidates import Candidates
from bordercase.tree.fit.editable_tree import PARENT, ROW, EditableTree, place
from bordercase.tree.fit.loss import MISSES, LossCache, cover_with, cover_without

# How often each move is tried: ADD while a slot is free; else the others, and a rotation.
ADD, SWAP, REMOVE, REATTACH = 0.5, 0.55, 0.15, 0.22
# A class's typical case is passed by most of its queries and seldom improves: it is seldom tried.
PROTOTYPE_SWAP = 0.05
# How often a move takes a case's parent along, since a case is often of use only in a pair.
SWAP_PAIR, ADD_PAIR, REMOVE_PAIR = 0.25, 0.8, 0.5
# How often a new case is aimed at a query that misses, and hung a step higher up its path.
AIM_AT_MISS, HANG_HIGHER = 0.2, 0.35
# Where there are targets to cover: how often a new row is chosen for that. Where rows have looks:
# how often a case is swapped for one that looks more like its parent.
FOR_COVERAGE, FOR_PAIR = 0.35, 0.2
# The most candidates that are tried for coverage in one move, since each has many costs.
LONGEST_WIDE_RUN = 32
# The most slots that are looked at for a new parent.
PARENT_TRIES = 200


@subkernel
def next_uniform(rng_state: Array) -> float:
    rng_state[0] += GOLDEN
    return uniform(rng_state[0])


@subkernel
def next_index(rng_state: Array, bound: int) -> int:
    return int(next_uniform(rng_state) * bound)


@subkernel
def propose(
    tree: EditableTree, candidates: Candidates, cache: LossCache, prototypes: int, rng_state: Array
) -> None:
    """Edit the tree, or leave it as it is. The first `prototypes` slots keep a typical row."""
    slot, roll = next_index(rng_state, len(tree.classes)), next_uniform(rng_state)
    vacant = _first_empty(tree.now, prototypes)
    costs, looks, _ = candidates.coverage
    covering = costs.shape[1] > 0 and next_uniform(rng_state) < FOR_COVERAGE
    if vacant != NONE and next_uniform(rng_state) < ADD:
        if covering:
            _add_covering(tree, candidates, vacant, slot, rng_state)
        else:
            _add(tree, candidates, cache, vacant, rng_state)
    elif tree.now[ROW, slot] == NONE:
        return
    elif roll < SWAP and covering:
        row = _row_covering(tree, candidates, tree.classes[slot], slot, prototypes, rng_state)
        if row != tree.now[ROW, slot]:
            place(tree, candidates, slot, row, tree.now[PARENT, slot])
    elif roll < SWAP * FOR_PAIR and looks.shape[1] > 0 and slot >= prototypes:
        _swap_for_pair(tree, candidates, slot, rng_state)
    elif roll < SWAP:
        if slot >= prototypes or next_uniform(rng_state) < PROTOTYPE_SWAP:
            _swap(tree, candidates, slot, prototypes, rng_state)
    elif tree.now[PARENT, slot] == NONE:
        return
    elif roll < SWAP + REMOVE:
        if slot >= prototypes:
            _remove(tree, candidates, slot, prototypes, rng_state)
    elif roll < SWAP + REMOVE + REATTACH:
        _reattach(tree, candidates, slot, rng_state)
    else:
        _rotate(tree, candidates, slot)


@subkernel
def _first_empty(slots: Ints, start: int) -> int:
    for slot in range(start, slots.shape[1]):
        if slots[ROW, slot] == NONE:
            return slot
    return NONE


@inlined
def _random_run(
    candidates: Candidates, own: int, typical: bool, rng_state: Array
) -> tuple[int, int, int, int, int]:
    """The start and the number of a class's candidates; and a run's offset, stride and length."""
    start = candidates.starts[own]
    size = candidates.typical[own] if typical else candidates.starts[own + 1] - start
    at, stride = next_index(rng_state, size), 1 + next_index(rng_state, size)
    return start, size, at, stride, min(size, 8 << next_index(rng_state, 6))


@subkernel
def _row_near(
    candidates: Candidates, own: int, typical: bool, points: Floats, i: int, rng_state: Array
) -> int:
    """The nearest to point `i` in a random run of a class's candidates: near, or very near."""
    found, best = NONE, FAR
    start, size, at, stride, length = _random_run(candidates, own, typical, rng_state)
    for _ in range(length):
        at += stride
        at -= size * (at >= size)
        squared = squared_distance(points, i, candidates.points, start + at)
        if 0 < squared < best or found == NONE:
            found, best = start + at, squared if squared > 0 else FAR
    return found


@subkernel
def _row_covering(
    tree: EditableTree,
    candidates: Candidates,
    own: int,
    slot: int,
    prototypes: int,
    rng_state: Array,
) -> int:
    """In a random run of a class's candidates, the one that would cover it best from this slot."""
    costs, found, best = candidates.coverage.costs, NONE, np.inf
    cover_without(tree, costs, own, slot)
    start, size, at, stride, length = _random_run(candidates, own, slot < prototypes, rng_state)
    for step in range(min(length, LONGEST_WIDE_RUN)):
        row = start + (at + step * stride) % size
        loss = float(cover_with(tree, costs, row)) + candidates.prices[row]
        if loss < best:
            found, best = row, loss
    return found


@subkernel
def _add_covering(
    tree: EditableTree, candidates: Candidates, slot: int, parent: int, rng_state: Array
) -> None:
    """Add a case for its class's targets. It may hang anywhere, and later moves find it a place."""
    own = candidates.classes[next_index(rng_state, len(candidates.classes))]
    if tree.now[ROW, parent] != NONE and tree.classes[parent] != own:
        place(
            tree, candidates, slot, _row_covering(tree, candidates, own, slot, 0, rng_state), parent
        )


@subkernel
def _swap_for_pair(tree: EditableTree, candidates: Candidates, slot: int, rng_state: Array) -> None:
    """Replace a case with a row of its class that is near its parent, in scores and in looks."""
    parent, looks, found, best = tree.now[PARENT, slot], candidates.coverage.looks, NONE, np.inf
    if parent == NONE:
        return
    start, size, at, stride, length = _random_run(candidates, tree.classes[slot], False, rng_state)
    for step in range(length):
        row = start + (at + step * stride) % size
        apart = squared_distance(tree.points, parent, candidates.points, row)
        if apart < best:
            apart += wide_squared_distance(looks, tree.now[ROW, parent], looks, row) / 2
        if apart < best:
            found, best = row, apart
    if found != tree.now[ROW, slot]:
        place(tree, candidates, slot, found, parent)


@subkernel
def _swap(
    tree: EditableTree, candidates: Candidates, slot: int, prototypes: int, rng_state: Array
) -> None:
    """Replace a case with a near row of its class; at times, let its parent follow it."""
    parent = tree.now[PARENT, slot]
    row = _row_near(candidates, tree.classes[slot], slot < prototypes, tree.points, slot, rng_state)
    if row == tree.now[ROW, slot]:
        return
    place(tree, candidates, slot, row, parent)
    if parent >= prototypes and next_uniform(rng_state) < SWAP_PAIR:
        row = _row_near(candidates, tree.classes[parent], False, tree.points, slot, rng_state)
        if row != tree.now[ROW, parent]:
            place(tree, candidates, parent, row, tree.now[PARENT, parent])


@subkernel
def _add(
    tree: EditableTree, candidates: Candidates, cache: LossCache, slot: int, rng_state: Array
) -> None:
    """Hang a case near a costly query on that query's path, through a second one if need be."""
    i = _costly_query(cache, rng_state)
    own, other, parent = cache.wanted[SUPPORT, i], cache.wanted[RIVAL, i], cache.cases[FINAL, i]
    while tree.now[PARENT, parent] != NONE and next_uniform(rng_state) < HANG_HIGHER:
        parent = tree.now[PARENT, parent]
    if tree.classes[parent] != own:
        row = _row_near(candidates, own, False, cache.points, i, rng_state)
        place(tree, candidates, slot, row, parent)
        return
    if other == NONE:
        other = candidates.classes[next_index(rng_state, len(candidates.classes))]
    row = _row_near(candidates, other, False, cache.points, i, rng_state)
    place(tree, candidates, slot, row, parent)
    second = _first_empty(tree.now, slot + 1)
    if second != NONE and next_uniform(rng_state) < ADD_PAIR:
        row = _row_near(candidates, own, False, tree.points, slot, rng_state)
        place(tree, candidates, second, row, slot)


@subkernel
def _costly_query(cache: LossCache, rng_state: Array) -> int:
    words = cache.sets.shape[1]
    if next_uniform(rng_state) < AIM_AT_MISS:
        start = next_index(rng_state, words)
        for word in range(start, min(words, start + 64)):
            if cache.sets[MISSES, word]:
                return word * 64 + lowest_bit(cache.sets[MISSES, word])
    one, other = next_index(rng_state, len(cache.points)), next_index(rng_state, len(cache.points))
    return one if cache.terms[FINAL, one] > cache.terms[FINAL, other] else other


@subkernel
def _remove(
    tree: EditableTree, candidates: Candidates, slot: int, prototypes: int, rng_state: Array
) -> None:
    """Take a case out, at times with its parent. Their children move up."""
    parent = tree.now[PARENT, slot]
    both = parent >= prototypes and next_uniform(rng_state) < REMOVE_PAIR
    heir = tree.now[PARENT, parent] if both else parent
    for gone in (slot, parent):
        while tree.children.first[gone] != NONE:
            child, to = tree.children.first[gone], heir
            if tree.classes[child] == tree.classes[to] and tree.now[PARENT, to] != NONE:
                to = tree.now[PARENT, to]
            place(tree, candidates, child, tree.now[ROW, child], to)
        place(tree, candidates, gone, NONE, NONE)
        if not both:
            return


@subkernel
def _reattach(tree: EditableTree, candidates: Candidates, slot: int, rng_state: Array) -> None:
    """Move a case, with all below it, under a near case of another class."""
    size, parent, best = len(tree.classes), NONE, FAR
    for _ in range(1 + next_index(rng_state, min(size, PARENT_TRIES))):
        other = next_index(rng_state, size)
        if tree.now[ROW, other] == NONE or tree.classes[other] == tree.classes[slot]:
            continue
        squared = squared_distance(tree.points, slot, tree.points, other)
        if squared < best and other != tree.now[PARENT, slot] and tree.now[PARENT, other] != slot:
            parent, best = other, squared
    if parent != NONE:
        place(tree, candidates, slot, tree.now[ROW, slot], parent)


@subkernel
def _rotate(tree: EditableTree, candidates: Candidates, slot: int) -> None:
    """Let a case take its parent's place, with the parent below it."""
    parent = tree.now[PARENT, slot]
    if tree.now[PARENT, parent] != NONE:
        place(tree, candidates, slot, tree.now[ROW, slot], tree.now[PARENT, parent])
        place(tree, candidates, parent, tree.now[ROW, parent], slot)
