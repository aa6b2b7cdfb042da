"""The slots with the smallest distances, found with few branches that could be mispredicted.

An upper bound picks a shortlist, in which each entry's rank is then counted. With a plain
insertion sort, and plain loops for the distances, the learner runs at less than half the speed.
"""

import numpy as np

from bordercase.kernels import simd
from bordercase.kernels.compile import inlined, subkernel
from bordercase.kernels.simd import LANES, broadcast, if_less, load, store, where_at_most
from bordercase.stream.learner.arrays import Scratch

MAX_DISTANCE = np.finfo(np.float32).max


@subkernel
def select_nearest(scratch: Scratch, blocks: int, wanted: int) -> int:
    """Sort the smallest finite distances into `scratch.neighbors`, and return their number.

    Of equal distances, the lower slot comes first.
    """
    distances, slots, shortlist = scratch.distances, scratch.short_slots, scratch.short_distances
    count, bound = 0, broadcast(_upper_bound(scratch, blocks, wanted))
    for block in range(0, blocks, 2):
        if count > len(slots) - 2 * LANES:  # only where many distances are equal
            count = _sort_shortlist(scratch, count, wanted)
            for j in range(count):
                slots[j], shortlist[j] = scratch.neighbors[j].slot, scratch.neighbors[j].distance
        mask = where_at_most(load(distances, block), bound)
        if block + 1 < blocks:
            mask |= where_at_most(load(distances, block + 1), bound) << LANES
        while mask:
            slot, at = np.uint32(block * LANES + simd.lowest_bit(mask)), np.uint32(count)
            slots[at], shortlist[at] = slot, distances[slot]
            count, mask = count + 1, mask & mask - 1
    return _sort_shortlist(scratch, count, wanted)


@inlined
def _upper_bound(scratch: Scratch, blocks: int, wanted: int) -> np.float32:
    """The `wanted`-th smallest of some groups' minima: that many slots reach it, and few more."""
    lines, minima = (2 * wanted + LANES - 1) // LANES, scratch.short_distances
    for line in range(lines):
        least = broadcast(np.inf)
        for block in range(line, blocks, lines):
            distances = load(scratch.distances, block)
            least = if_less(distances, least, distances, least)
        store(minima, line, least)
    _rank_shortlist(scratch, lines * LANES)
    # Numba vectorises a maximum only of integers, and positive floats sort as their bits do.
    bits, bound = minima.view(np.int32), np.int32(0)
    for group in range(lines * LANES):
        bound = max(bound, np.int32(bits[group] * (scratch.ranks[group] < np.float32(wanted))))
    return min(np.int32(bound).view(np.float32), MAX_DISTANCE)


@subkernel
def _sort_shortlist(scratch: Scratch, count: int, wanted: int) -> int:
    _rank_shortlist(scratch, count)
    for j in range(wanted + 1):
        scratch.ties[j] = 0
    for j in range(count):
        rank = np.uint32(min(int(scratch.ranks[j]), wanted))  # the place after the last is a bin
        neighbor = scratch.neighbors[np.uint32(min(rank + scratch.ties[rank], wanted))]
        neighbor.slot, neighbor.distance = scratch.short_slots[j], scratch.short_distances[j]
        scratch.ties[rank] += 1
    return min(count, wanted)


@inlined
def _rank_shortlist(scratch: Scratch, count: int) -> None:
    """For each distance of the shortlist, how many others are smaller."""
    zero, one, shortlist = broadcast(0.0), broadcast(1.0), scratch.short_distances
    for line in range(0, (count + LANES - 1) // LANES, 2):  # two at once keep the processor busy
        first, second = load(shortlist, line), load(shortlist, line + 1)
        below_first = below_second = zero
        for j in range(count):
            below_first = simd.add(below_first, if_less(shortlist[j], first, one, zero))
            below_second = simd.add(below_second, if_less(shortlist[j], second, one, zero))
        store(scratch.ranks, line, below_first)
        store(scratch.ranks, line + 1, below_second)
