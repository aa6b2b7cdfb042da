"""The default policy: drop what later rows contradict, then what is redundant or old.

On a clean stream, the cases worth keeping lie along the boundaries, however old they are. On a
noisy one those would be the noise, and a plain sample of recent rows does better. The error rate
moves the policy from the one to the other.
"""

import math

import numpy as np

from bordercase.kernels import simd
from bordercase.kernels.compile import inlined, subkernel
from bordercase.kernels.simd import LANES, broadcast, count_ones, if_less, load, store
from bordercase.stream.kernels import edits
from bordercase.stream.kernels.base import Base, Memory, Room, blocks_of
from bordercase.stream.kernels.selection import smallest
from bordercase.stream.kernels.voting import measure, terms_of

# A row of another label adds to a case's doubt: its nearness, times the surprise of an error.
# The case goes past this much, and FORGIVEN full contradictions more: any one row may be noise.
MOST_DOUBT, FORGIVEN = 2.0, 2.0
# The youngest cases, as a share of the limit, leave only when they are contradicted.
PROTECTED = 0.1
# The error rate at which one whole base's worth of age counts as much as a unit of worth.
NOISY = 0.13
# A case's worth is brought up to date before it goes. This many are tried for each row.
TRIES = 2
NEIGHBOURS = 16


@subkernel
def edit(base: Base, memory: Memory, room: Room, count: int, label: int) -> float:
    """Make room for a row that `room.near` has voted on. Returns the worth that it will have."""
    worth = _worth(base, room, count, label, True)
    surprise = max(0.0, -math.log(memory.counts[0].error + 0.01) - 1)
    leader = room.near[0].key / base.fade[room.near[0].slot] if count else np.float32(0)
    for j in range(count):
        slot = room.near[j].slot
        if memory.doubt[slot] == 0 and base.labels[slot] == label:
            continue
        distance = room.near[j].key / base.fade[slot]
        part = min(1.0, (leader / distance) ** np.float32(base.rule[0].sharpness))
        if base.labels[slot] == label:
            memory.doubt[slot] *= 1 - part
        else:
            memory.doubt[slot] += part * surprise
            if memory.doubt[slot] > MOST_DOUBT + FORGIVEN * surprise:
                edits.remove(base, memory, slot, edits.INCONSISTENT)
    if memory.counts[0].size == memory.counts[0].limit:
        _evict(base, memory, room)
    return worth


@inlined
def _evict(base: Base, memory: Memory, room: Room) -> None:
    counts = memory.counts[0]
    ageing = ((counts.error / NOISY) ** 3 + 1e-3) / counts.limit
    checked = -1
    for attempt in range(TRIES + 1):
        slot = _least_useful(base, memory, room, ageing)
        if slot == checked or attempt == TRIES:
            break
        measure(base, room, terms_of(base, room, memory.values[slot]), False)
        room.keys[slot], checked = np.inf, slot
        memory.worth[slot] = _worth_by_keys(base, room, base.labels[slot])
    old = ageing * memory.ages[slot] > -memory.worth[slot]
    edits.remove(base, memory, slot, edits.OLD if old else edits.REDUNDANT)


@inlined
def _least_useful(base: Base, memory: Memory, room: Room, ageing: float) -> int:
    least = endless = broadcast(np.inf)
    where, grown = broadcast(0), broadcast(edits.FIRST_AGE + PROTECTED * memory.counts[0].limit)
    for block in range(blocks_of(base)):
        ages = load(memory.ages, block)
        use = simd.add_product(load(memory.worth, block), ages, broadcast(-ageing))
        use = if_less(ages, grown, endless, if_less(ages, endless, use, endless))
        where, least = if_less(use, least, broadcast(block), where), if_less(use, least, use, least)
    store(room.short_keys, 0, least)
    store(room.short_slots, 0, where)
    lane, lowest = 0, room.short_keys[0]
    for other in range(1, LANES):
        key = room.short_keys[other]
        lane, lowest = other if key < lowest else lane, min(key, lowest)
    return int(room.short_slots[lane] * LANES + lane)


@inlined
def _worth_by_keys(base: Base, room: Room, label: int) -> float:
    """`_worth` among the NEIGHBOURS smallest keys. Mostly they need not be found to tell."""
    friends = strangers = endless = broadcast(np.inf)
    for block in range(blocks_of(base)):
        keys, labels = load(room.keys, block), load(base.labels, block)
        friend = simd.if_equal(labels, broadcast(label), keys, endless)
        stranger = simd.if_equal(labels, broadcast(label), endless, keys)
        friends = if_less(friend, friends, friend, friends)
        strangers = if_less(stranger, strangers, stranger, strangers)
    store(room.short_keys, 0, friends)
    store(room.short_keys, 1, strangers)
    own = other = np.float32(np.inf)
    for lane in range(LANES):
        own, other = min(own, room.short_keys[lane]), min(other, room.short_keys[LANES + lane])
    within, bound = 0, broadcast(max(own, other))
    for block in range(blocks_of(base)):
        within += count_ones(simd.where_at_most(load(room.keys, block), bound))
    if within <= NEIGHBOURS:
        return _log_ratio(_gap(base, own), _gap(base, other))
    return _worth(base, room, smallest(room, blocks_of(base), NEIGHBOURS), label, False)


@inlined
def _gap(base: Base, key: float | np.float32) -> float:
    return float(max(key - base.rule[0].blur, 1e-12))


@inlined
def _log_ratio(friend: float, stranger: float) -> float:
    return min(1.0, math.log(friend / stranger))


@subkernel
def _worth(base: Base, room: Room, count: int, label: int, faded: bool) -> float:
    """The log of the squared distance to the nearest case of this label over that to another's."""
    friend, stranger, farthest = np.inf, np.inf, 0.0
    for j in range(count):
        slot = room.near[j].slot
        gap = _gap(base, room.near[j].key / (base.fade[slot] if faded else 1.0))
        farthest = max(farthest, gap)
        if base.labels[slot] == label:
            friend = min(friend, gap)
        else:
            stranger = min(stranger, gap)
    return _log_ratio(friend, min(stranger, farthest))
