"""The slots with the smallest keys, found with few branches that a processor could guess wrong."""

import numpy as np

from bordercase.kernels.compile import inlined, subkernel
from bordercase.kernels.simd import (
    LANES,
    add,
    broadcast,
    if_less,
    load,
    lowest_bit,
    store,
    where_at_most,
)
from bordercase.stream.kernels.base import Room

LARGEST = np.finfo(np.float32).max


@subkernel
def smallest(room: Room, blocks: int, wanted: int) -> int:
    """The slots of the smallest finite keys, in order, into `room.near`. Returns their number.

    Of equal keys, the lower slot comes first.
    """
    count, bound = 0, broadcast(_bound(room, blocks, wanted))
    for block in range(0, blocks, 2):
        if count > len(room.short_slots) - 2 * LANES:  # only where many keys are equal
            count = _rank(room, count, wanted)
            for j in range(count):
                room.short_slots[j], room.short_keys[j] = room.near[j].slot, room.near[j].key
        mask = where_at_most(load(room.keys, block), bound)
        if block + 1 < blocks:
            mask |= where_at_most(load(room.keys, block + 1), bound) << LANES
        while mask:
            slot, at = np.uint32(block * LANES + lowest_bit(mask)), np.uint32(count)
            room.short_slots[at], room.short_keys[at] = slot, room.keys[slot]
            count, mask = count + 1, mask & mask - 1
    return _rank(room, count, wanted)


@inlined
def _bound(room: Room, blocks: int, wanted: int) -> np.float32:
    """A key that `wanted` slots reach, and few more: so many groups have their least below it."""
    lines, minima = (2 * wanted + LANES - 1) // LANES, room.short_keys
    for line in range(lines):
        least = broadcast(np.inf)
        for block in range(line, blocks, lines):
            keys = load(room.keys, block)
            least = if_less(keys, least, keys, least)
        store(minima, line, least)
    _count_smaller(room, lines * LANES)
    bound = np.float32(-np.inf)
    for group in range(lines * LANES):
        bound = max(bound, minima[group] if room.ranks[group] < wanted else bound)
    return min(bound, LARGEST)


@subkernel
def _rank(room: Room, count: int, wanted: int) -> int:
    """Sort the short list into `room.near`."""
    _count_smaller(room, count)
    for j in range(wanted + 1):
        room.tied[j] = 0
    for j in range(count):
        rank = np.uint32(min(int(room.ranks[j]), wanted))  # the place after the last is a bin
        near = room.near[np.uint32(min(rank + room.tied[rank], wanted))]
        near.slot, near.key = room.short_slots[j], room.short_keys[j]
        room.tied[rank] += 1
    return min(count, wanted)


@inlined
def _count_smaller(room: Room, count: int) -> None:
    """For each key of the short list, how many others are smaller."""
    zero, one = broadcast(0.0), broadcast(1.0)
    for line in range((count + LANES - 1) // LANES):
        keys, smaller = load(room.short_keys, line), zero
        for j in range(count):
            smaller = add(smaller, if_less(broadcast(room.short_keys[j]), keys, one, zero))
        store(room.ranks, line, smaller)
