"""The least remote cases, and their vote."""

import math

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.kernels import simd
from bordercase.kernels.compile import inlined, kernel, subkernel
from bordercase.kernels.simd import broadcast, if_less, load, store
from bordercase.stream.kernels.base import EMPTY, Base, Room, blocks_of
from bordercase.stream.kernels.scaling import scaled
from bordercase.stream.kernels.selection import LARGEST, smallest

# The most that one feature's squared gap can count: five deviations; or for two categories, the
# mean gap of a number.
WIDEST, MISMATCH = 25.0, 2.0
NO_ROW = -2  # of no case, and of no free slot


@kernel
def predict_rows(base: Base, room: Room, rows: Array, numbers: Ints, found: Ints) -> None:
    """Each row's class, without the vote of a case that is that very row."""
    for i in range(len(rows)):
        found[i] = predict(base, room, rows[i], numbers[i])


@kernel
def voters_of(base: Base, room: Room, row: Array, number: int) -> int:
    """How many cases vote. They are left in `room.near`, with their shares."""
    count = search(base, room, row, number, base.rule[0].voters)
    vote(base, room, count)
    return count


@inlined
def predict(base: Base, room: Room, row: Array, number: int) -> int:
    return vote(base, room, search(base, room, row, number, base.rule[0].voters))


@inlined
def search(base: Base, room: Room, row: Array, number: int, wanted: int) -> int:
    measure(base, room, terms_of(base, room, row), True)
    if number != NO_ROW:
        for slot in range(base.rule[0].used):
            room.keys[slot] = np.float32(np.inf) if base.rows[slot] == number else room.keys[slot]
    return smallest(room, blocks_of(base), wanted)


@subkernel
def terms_of(base: Base, room: Room, row: Array) -> int:
    """A feature that the row lacks is left out. One that a case lacks costs the gap expected."""
    count = 0
    for feature in range(min(len(row), len(base.axes))):
        axis = base.axes[feature]
        if axis.weight > 0 and not math.isnan(row[feature]):
            term, point = room.terms[count], scaled(base, feature, row[feature])
            term.feature, term.point, term.weight = feature, point, axis.weight
            term.most = MISMATCH if axis.category else WIDEST
            term.absent = MISMATCH if axis.category else min(WIDEST, 1 + point * point)
            if base.rule[0].blur == 0:  # plain Euclidean distance
                term.most = MISMATCH if axis.category else LARGEST
            count += 1
    return count


@subkernel
def measure(base: Base, room: Room, terms: int, fading: bool) -> None:
    """Every slot's remoteness, into `room.keys`."""
    zero, endless, width = broadcast(0.0), broadcast(np.inf), len(base.axes)
    gappy = base.rule[0].gappy
    for block in range(blocks_of(base)):
        total = broadcast(base.rule[0].blur + 1e-20)
        for t in range(terms):
            term = room.terms[t]
            points, most = load(base.points, block * width + term.feature), broadcast(term.most)
            gap = simd.add_squared_gap(zero, points, broadcast(term.point))
            capped = if_less(gap, most, gap, most)
            gap = if_less(gap, endless, capped, broadcast(term.absent)) if gappy else capped
            total = simd.add_product(total, gap, broadcast(term.weight))
        fade = load(base.fade, block)
        faded = simd.multiply(total, fade) if fading else if_less(fade, endless, total, endless)
        store(room.keys, block, faded)


@subkernel
def vote(base: Base, room: Room, count: int) -> int:
    """The class with the most votes; of tied ones, that of the least remote case.

    Leaves each voter's share in `room.near` and each class's in `room.tally`, closed by EMPTY.
    """
    near, tally, total, classes, winner = room.near, room.tally, 0.0, 0, 0
    sharpness, least = np.float32(base.rule[0].sharpness), math.log(near[0].key)
    for j in range(count):
        log_ratio = near[j].log_ratio = math.log(near[j].key) - least
        near[j].vote = math.exp(-sharpness * log_ratio)
        total += near[j].vote
    for j in range(count):
        label, at = base.labels[np.uint32(near[j].slot)], 0
        while at < classes and tally[at].label != label:
            at += 1
        if at == classes:
            tally[at].label, tally[at].share, classes = label, 0.0, classes + 1
        near[j].vote /= total
        tally[at].share += near[j].vote
    tally[classes].label = EMPTY
    for at in range(1, classes):
        if tally[at].share > tally[winner].share:
            winner = at
    return int(tally[winner].label)


@inlined
def share_of(room: Room, label: int) -> float:
    at = 0
    while room.tally[at].label not in (label, EMPTY):
        at += 1
    return float(room.tally[at].share) if room.tally[at].label == label else 0.0
