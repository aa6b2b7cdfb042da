"""The features' weights and the settings of the vote, learnt by gradient ascent (RMSprop).

The objective is the logarithm of the share of the vote that went to each row's label.
"""

import math

import numpy as np

from bordercase.kernels.compile import inlined, subkernel
from bordercase.kernels.simd import LANES
from bordercase.stream.learner.arrays import (
    BLUR,
    FIRST_WEIGHT,
    RECENCY,
    SHARPNESS,
    CaseArrays,
    LearnerArrays,
    Scratch,
)

VOTERS = 32
# Where sharpness, recency and blur start. All parameters but recency are learnt as logarithms.
START = (math.log(1.5), 0.01, math.log(0.01))
# Rows between steps, and the sizes of the steps. Larger ones follow drift sooner, and noise too.
BATCH = 16
WEIGHT_STEP, SHARPNESS_STEP, RECENCY_STEP, BLUR_STEP = 0.07, 0.03, 0.02, 0.07
# Steps are larger over about this many first rows.
WARM_UP = 400
# Added to a label's share, so that a label that nothing could have predicted teaches little.
SMOOTHING = 0.02
# A frozen copy that leans on its youngest cases ages fast. So recency must earn this much
# log-share a row, for each unit of it.
RECENCY_PENALTY = 0.01
# Weights decay towards equal ones at this rate, and their logarithms lie within this range.
WEIGHT_DECAY, LOG_WEIGHT_RANGE = 0.002, 9.0


@subkernel
def add_gradient(
    cases: CaseArrays,
    learner: LearnerArrays,
    scratch: Scratch,
    terms: int,
    count: int,
    label: int,
    share: float,
) -> None:
    """Of one row, whose `label` got this `share` of the vote of `count` neighbours."""
    voting, parameters, neighbors = cases.voting[0], learner.parameters, scratch.neighbors
    # The neighbours that matter, each with the gradient along its sum of squared gaps.
    slots, gradients, active = scratch.short_slots, scratch.numbers, 0
    factor = -voting.sharpness / (share + SMOOTHING)
    sharpness = recency = blur = 0.0
    for j in range(count):
        # The gradient of log(share + SMOOTHING) along the logarithm of this case's distance.
        slot = np.uint32(neighbors[j].slot)
        gradient = factor * neighbors[j].vote * ((cases.labels[slot] == label) - share)
        if abs(gradient) >= 1e-4:
            sharpness += gradient * neighbors[j].log_ratio
            recency += gradient * math.log(learner.ages[slot])
            slots[active] = slot
            gradients[active] = gradient * (cases.age_factors[slot] / neighbors[j].distance)
            blur, active = blur + gradients[active], active + 1
    parameters[SHARPNESS].gradient += sharpness
    parameters[RECENCY].gradient += recency
    parameters[BLUR].gradient += blur * voting.blur
    for t in range(terms if active else 0):
        term, total = scratch.terms[t], 0.0
        feature, point = np.uint32(term.feature), term.point
        cap, if_missing = term.cap, term.if_missing
        for j in range(active):
            block, lane = divmod(np.uint32(slots[j]), np.uint32(LANES))
            gap = cases.points[block, feature, lane] - point
            capped = gap * gap if gap * gap < cap else cap
            total += gradients[j] * (if_missing if math.isnan(gap) else capped)
        parameters[FIRST_WEIGHT + term.feature].gradient += total * term.weight


@subkernel
def step(cases: CaseArrays, learner: LearnerArrays) -> None:
    """Move every parameter by its gradient, in units of its usual gradient."""
    parameters, learnt = learner.parameters, learner.counters[0].learnt
    rate, boost = max(BATCH / learnt, 0.02), 1 + WARM_UP / (learnt + 50)
    weights, mean_squares, largest = 0, 0.0, -math.inf
    parameters[RECENCY].gradient -= BATCH * RECENCY_PENALTY
    for k in range(len(parameters)):
        each = parameters[k]
        each.mean_square += rate * (each.gradient**2 - each.mean_square)
        if k >= FIRST_WEIGHT and cases.features[k - FIRST_WEIGHT].weight > 0:
            weights, mean_squares = weights + 1, mean_squares + each.mean_square
    _step_within(learner, SHARPNESS, boost * SHARPNESS_STEP, -2.0, math.log(16))
    _step_within(learner, RECENCY, boost * RECENCY_STEP, 0.01, 3.0)  # not 0: the younger wins ties
    _step_within(learner, BLUR, boost * BLUR_STEP, -14.0, 1.0)
    for j in range(len(cases.features)):
        if cases.features[j].weight > 0:
            each = parameters[FIRST_WEIGHT + j]
            usual = math.sqrt((each.mean_square + mean_squares / weights) / 2) + 0.1
            each.value += boost * WEIGHT_STEP * each.gradient / usual - WEIGHT_DECAY * each.value
            each.gradient, largest = 0.0, max(largest, each.value)
    for j in range(len(cases.features)):
        if cases.features[j].weight > 0:
            each = parameters[FIRST_WEIGHT + j]
            each.value = max(each.value, largest - LOG_WEIGHT_RANGE)
    apply(cases, learner)


@subkernel
def apply(cases: CaseArrays, learner: LearnerArrays) -> None:
    """Set the vote, and weights that add up to 1, from the parameters."""
    voting, parameters, features = cases.voting[0], learner.parameters, cases.features
    voting.sharpness = math.exp(parameters[SHARPNESS].value)
    voting.blur = math.exp(parameters[BLUR].value)
    voting.recency = parameters[RECENCY].value
    weights, logs, total = 0, 0.0, 0.0
    for j in range(len(features)):
        if features[j].weight > 0:
            value = parameters[FIRST_WEIGHT + j].value
            weights, logs, total = weights + 1, logs + value, total + math.exp(value)
    for j in range(len(features)):
        if features[j].weight > 0:
            each = parameters[FIRST_WEIGHT + j]
            features[j].weight = math.exp(each.value) / total
            each.value -= logs / weights


@inlined
def _step_within(learner: LearnerArrays, k: int, size: float, least: float, most: float) -> None:
    each = learner.parameters[k]
    moved = each.value + size * each.gradient / (each.mean_square**0.5 + 0.1)
    each.value, each.gradient = max(least, min(most, moved)), 0.0
