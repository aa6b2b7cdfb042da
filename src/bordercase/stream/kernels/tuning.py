"""The settings of the vote, learnt by gradient ascent on each label's log-share of it."""

import math

import numpy as np

from bordercase.kernels.compile import inlined, subkernel
from bordercase.kernels.simd import LANES
from bordercase.stream.kernels.base import (
    BLUR,
    FIRST_WEIGHT,
    RECENCY,
    SHARPNESS,
    Base,
    Memory,
    Room,
)

VOTERS = 32
# Where sharpness, recency and blur start. All knobs but recency are learnt as logarithms.
START = (math.log(1.5), 0.01, math.log(0.01))
# Rows between steps, and the sizes of the steps. Larger ones follow drift sooner, and noise too.
BATCH = 16
WEIGHT_STEP, SHARPNESS_STEP, RECENCY_STEP, BLUR_STEP = 0.07, 0.03, 0.02, 0.07
# Steps are larger over about this many first rows.
EARLY = 400
# Added to a label's share, so that a label that nothing could have predicted teaches little.
FLOOR = 0.02
# A frozen copy that leans on its youngest cases ages fast. So recency must earn this much
# log-share a row, for each unit of it.
RECENCY_PRICE = 0.01
# Weights drift back to equal at this rate, and lie within a factor of exp(SPAN) of each other.
DECAY, SPAN = 0.002, 9.0


@subkernel
def observe(
    base: Base, memory: Memory, room: Room, terms: int, count: int, label: int, share: float
) -> None:
    """Add one row's gradient. `share` is the part of the vote that went to its `label`."""
    rule, knobs, near, pulls = base.rule[0], memory.knobs, room.near, room.sample
    slots, pulling, factor = room.short_slots, 0, -rule.sharpness / (share + FLOOR)
    sharpness = recency = blur = 0.0
    for j in range(count):
        # The slope of log(share + FLOOR) along the logarithm of this case's remoteness.
        slot = np.uint32(near[j].slot)
        pull = factor * near[j].vote * ((base.labels[slot] == label) - share)
        if abs(pull) >= 1e-4:
            sharpness += pull * near[j].log_ratio
            recency += pull * math.log(memory.ages[slot])
            slots[pulling], pulls[pulling] = slot, pull * (base.fade[slot] / near[j].key)
            blur, pulling = blur + pulls[pulling], pulling + 1
    knobs[SHARPNESS].slope += sharpness
    knobs[RECENCY].slope += recency
    knobs[BLUR].slope += blur * rule.blur
    for t in range(terms if pulling else 0):
        term, slope = room.terms[t], 0.0
        feature, point, most, absent = np.uint32(term.feature), term.point, term.most, term.absent
        for j in range(pulling):
            block, lane = divmod(np.uint32(slots[j]), np.uint32(LANES))
            gap = base.points[block, feature, lane] - point
            capped = gap * gap if gap * gap < most else most
            slope += pulls[j] * (capped if gap == gap else absent)
        knobs[FIRST_WEIGHT + term.feature].slope += slope * term.weight


@subkernel
def step(base: Base, memory: Memory) -> None:
    """Move every knob by its slope, in units of its usual slope, and apply them."""
    knobs, learnt = memory.knobs, memory.counts[0].learnt
    rate, haste = max(BATCH / learnt, 0.02), 1 + EARLY / (learnt + 50)
    known, power, top = 0, 0.0, -math.inf
    knobs[RECENCY].slope -= BATCH * RECENCY_PRICE
    for k in range(len(knobs)):
        knobs[k].power += rate * (knobs[k].slope ** 2 - knobs[k].power)
        if k >= FIRST_WEIGHT and base.axes[k - FIRST_WEIGHT].weight > 0:
            known, power = known + 1, power + knobs[k].power
    _turn(memory, SHARPNESS, haste * SHARPNESS_STEP, -2.0, math.log(16))
    _turn(memory, RECENCY, haste * RECENCY_STEP, 0.01, 3.0)  # never 0: the younger wins a tie
    _turn(memory, BLUR, haste * BLUR_STEP, -14.0, 1.0)
    for feature in range(len(base.axes)):
        if base.axes[feature].weight > 0:
            knob = knobs[FIRST_WEIGHT + feature]
            usual = math.sqrt((knob.power + power / known) / 2) + 0.1
            knob.value += haste * WEIGHT_STEP * knob.slope / usual - DECAY * knob.value
            knob.slope, top = 0.0, max(top, knob.value)
    for feature in range(len(base.axes)):
        if base.axes[feature].weight > 0:
            knob = knobs[FIRST_WEIGHT + feature]
            knob.value = max(knob.value, top - SPAN)
    apply(base, memory)


@subkernel
def apply(base: Base, memory: Memory) -> None:
    """Set the rule, and weights that add up to 1, from the knobs."""
    rule, knobs, axes = base.rule[0], memory.knobs, base.axes
    rule.sharpness, rule.blur = math.exp(knobs[SHARPNESS].value), math.exp(knobs[BLUR].value)
    rule.recency = knobs[RECENCY].value
    known, mean, total = 0, 0.0, 0.0
    for feature in range(len(axes)):
        if axes[feature].weight > 0:
            value = knobs[FIRST_WEIGHT + feature].value
            known, mean, total = known + 1, mean + value, total + math.exp(value)
    for feature in range(len(axes)):
        if axes[feature].weight > 0:
            knob = knobs[FIRST_WEIGHT + feature]
            axes[feature].weight = math.exp(knob.value) / total
            knob.value -= mean / known


@inlined
def _turn(memory: Memory, which: int, size: float, least: float, most: float) -> None:
    knob = memory.knobs[which]
    knob.value = max(least, min(most, knob.value + size * knob.slope / (knob.power**0.5 + 0.1)))
    knob.slope = 0.0
