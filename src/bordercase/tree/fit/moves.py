"""Random edits of a draft."""

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import subkernel
from bordercase.kernels.distance import FAR
from bordercase.kernels.simd import lowest_bit, squared_distance
from bordercase.kernels.tree_arrays import FINAL, NONE, RIVAL, SUPPORT
from bordercase.sources.sampling import GOLDEN, uniform
from bordercase.tree.fit.candidates import Candidates
from bordercase.tree.fit.draft import PARENT, ROW, Draft, place
from bordercase.tree.fit.ledger import MISSES, Ledger

# How often each move is tried: ADD while a slot is free; else the others, and a rotation.
ADD, SWAP, REMOVE, REHANG = 0.5, 0.55, 0.15, 0.22
# A class's typical case is passed by most of its probes and seldom improves: it is seldom tried.
ANCHOR_SWAP = 0.05
# How often a move takes a case's parent along, since a case is often of use only in a pair.
SWAP_PAIR, ADD_PAIR, REMOVE_PAIR = 0.25, 0.8, 0.5
# How often a new case is aimed at a probe that misses, and hung a step higher up its path.
AIM_AT_MISS, HANG_HIGHER = 0.2, 0.35
# The most slots that are looked at for a new parent.
PARENT_TRIES = 200


@subkernel
def chance(dice: Array) -> float:
    dice[0] += GOLDEN
    return uniform(dice[0])


@subkernel
def below(dice: Array, bound: int) -> int:
    return int(chance(dice) * bound)


@subkernel
def propose(
    draft: Draft, candidates: Candidates, ledger: Ledger, anchors: int, dice: Array
) -> None:
    """Edit the draft, or leave it as it is. The first `anchors` slots keep a typical row."""
    slot, vacant, roll = below(dice, len(draft.classes)), _vacancy(draft.now, anchors), chance(dice)
    if vacant != NONE and chance(dice) < ADD:
        _add(draft, candidates, ledger, vacant, dice)
    elif draft.now[ROW, slot] == NONE:
        return
    elif roll < SWAP:
        if slot >= anchors or chance(dice) < ANCHOR_SWAP:
            _swap(draft, candidates, slot, anchors, dice)
    elif draft.now[PARENT, slot] == NONE:
        return
    elif roll < SWAP + REMOVE:
        if slot >= anchors:
            _remove(draft, candidates, slot, anchors, dice)
    elif roll < SWAP + REMOVE + REHANG:
        _rehang(draft, candidates, slot, dice)
    else:
        _rotate(draft, candidates, slot)


@subkernel
def _vacancy(slots: Ints, start: int) -> int:
    for slot in range(start, slots.shape[1]):
        if slots[ROW, slot] == NONE:
            return slot
    return NONE


@subkernel
def _row_near(
    candidates: Candidates, own: int, typical: bool, points: Floats, i: int, dice: Array
) -> int:
    """The nearest to point `i` in a random run of a class's candidates: near, or very near."""
    start = candidates.starts[own]
    size = candidates.typical[own] if typical else candidates.starts[own + 1] - start
    found, best, at, stride = NONE, FAR, below(dice, size), 1 + below(dice, size)
    for _ in range(min(size, 8 << below(dice, 6))):
        at += stride
        at -= size * (at >= size)
        squared = squared_distance(points, i, candidates.points, start + at)
        if 0 < squared < best or found == NONE:
            found, best = start + at, squared if squared > 0 else FAR
    return found


@subkernel
def _swap(draft: Draft, candidates: Candidates, slot: int, anchors: int, dice: Array) -> None:
    """Replace a case with a near row of its class; at times, let its parent follow it."""
    parent = draft.now[PARENT, slot]
    row = _row_near(candidates, draft.classes[slot], slot < anchors, draft.points, slot, dice)
    if row == draft.now[ROW, slot]:
        return
    place(draft, candidates, slot, row, parent)
    if parent >= anchors and chance(dice) < SWAP_PAIR:
        row = _row_near(candidates, draft.classes[parent], False, draft.points, slot, dice)
        if row != draft.now[ROW, parent]:
            place(draft, candidates, parent, row, draft.now[PARENT, parent])


@subkernel
def _add(draft: Draft, candidates: Candidates, ledger: Ledger, slot: int, dice: Array) -> None:
    """Hang a case near a costly probe on that probe's path, through a second one if need be."""
    i = _costly_probe(ledger, dice)
    own, other, parent = ledger.wanted[SUPPORT, i], ledger.wanted[RIVAL, i], ledger.cases[FINAL, i]
    while draft.now[PARENT, parent] != NONE and chance(dice) < HANG_HIGHER:
        parent = draft.now[PARENT, parent]
    if draft.classes[parent] != own:
        place(
            draft,
            candidates,
            slot,
            _row_near(candidates, own, False, ledger.points, i, dice),
            parent,
        )
        return
    if other == NONE:
        other = candidates.classes[below(dice, len(candidates.classes))]
    place(
        draft, candidates, slot, _row_near(candidates, other, False, ledger.points, i, dice), parent
    )
    second = _vacancy(draft.now, slot + 1)
    if second != NONE and chance(dice) < ADD_PAIR:
        place(
            draft,
            candidates,
            second,
            _row_near(candidates, own, False, draft.points, slot, dice),
            slot,
        )


@subkernel
def _costly_probe(ledger: Ledger, dice: Array) -> int:
    words = ledger.sets.shape[1]
    if chance(dice) < AIM_AT_MISS:
        start = below(dice, words)
        for word in range(start, min(words, start + 64)):
            if ledger.sets[MISSES, word]:
                return word * 64 + lowest_bit(ledger.sets[MISSES, word])
    one, other = below(dice, len(ledger.points)), below(dice, len(ledger.points))
    return one if ledger.terms[FINAL, one] > ledger.terms[FINAL, other] else other


@subkernel
def _remove(draft: Draft, candidates: Candidates, slot: int, anchors: int, dice: Array) -> None:
    """Take a case out, at times with its parent. Their children move up."""
    parent = draft.now[PARENT, slot]
    both = parent >= anchors and chance(dice) < REMOVE_PAIR
    heir = draft.now[PARENT, parent] if both else parent
    for gone in (slot, parent):
        while draft.children.first[gone] != NONE:
            child, to = draft.children.first[gone], heir
            if draft.classes[child] == draft.classes[to] and draft.now[PARENT, to] != NONE:
                to = draft.now[PARENT, to]
            place(draft, candidates, child, draft.now[ROW, child], to)
        place(draft, candidates, gone, NONE, NONE)
        if not both:
            return


@subkernel
def _rehang(draft: Draft, candidates: Candidates, slot: int, dice: Array) -> None:
    """Move a case, with all below it, under a near case of another class."""
    size, parent, best = len(draft.classes), NONE, FAR
    for _ in range(1 + below(dice, min(size, PARENT_TRIES))):
        other = below(dice, size)
        if draft.now[ROW, other] == NONE or draft.classes[other] == draft.classes[slot]:
            continue
        squared = squared_distance(draft.points, slot, draft.points, other)
        if squared < best and other != draft.now[PARENT, slot] and draft.now[PARENT, other] != slot:
            parent, best = other, squared
    if parent != NONE:
        place(draft, candidates, slot, draft.now[ROW, slot], parent)


@subkernel
def _rotate(draft: Draft, candidates: Candidates, slot: int) -> None:
    """Let a case take its parent's place, with the parent below it."""
    parent = draft.now[PARENT, slot]
    if draft.now[PARENT, parent] != NONE:
        place(draft, candidates, slot, draft.now[ROW, slot], draft.now[PARENT, parent])
        place(draft, candidates, parent, draft.now[ROW, parent], slot)
