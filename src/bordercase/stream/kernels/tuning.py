"""The settings of the vote, learnt by gradient ascent on each label's log-share of it."""

import math

from bordercase.neighbors.compile import inlined, subkernel
from bordercase.neighbors.lanes import ROWS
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
    rule, knobs = base.rule[0], memory.knobs
    for j in range(count):
        near = room.near[j]
        # The slope of log(share + FLOOR) along the logarithm of this case's remoteness.
        pull = -rule.sharpness * near.vote * ((base.labels[near.slot] == label) - share)
        pull /= share + FLOOR
        if abs(pull) < 1e-4:
            continue
        knobs[SHARPNESS].slope += pull * near.log_ratio
        knobs[RECENCY].slope += pull * math.log(memory.ages[near.slot])
        pull *= base.fade[near.slot] / near.key
        knobs[BLUR].slope += pull * rule.blur
        for t in range(terms):
            term = room.terms[t]
            gap = (base.points[near.slot // ROWS, term.feature, near.slot % ROWS] - term.point) ** 2
            gap = term.absent if math.isnan(gap) else min(gap, term.most)
            knobs[FIRST_WEIGHT + term.feature].slope += pull * term.weight * gap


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
