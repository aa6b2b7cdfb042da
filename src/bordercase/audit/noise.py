"""How labels come about: a true class, which the evidence hints at, and then perhaps a slip.

    P(class k | row)        = softmax over k of (weights . evidence[k] + bias[k])
    P(class k | row, label) is proportional to P(class k | row) x slips[k, label]

The evidence is in blocks, as from `log_blocks`, so that kernels work on many rows at once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bordercase.audit.blocks import exp, lines
from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import kernel, subkernel
from bordercase.kernels.simd import (
    LANES,
    add,
    add_product,
    broadcast,
    divide,
    if_equal,
    if_less,
    load,
    multiply,
    store,
    subtract,
    transpose,
)

# The least log-odds of a class against the best. Below it, float32 turns slow and then to zero.
LEAST_LOG_ODDS = np.float32(-50)
# No label is beyond all doubt.
LEAST_ODDS = np.float32(1e-37)
# No score counts as smaller than this, however finely it was saved.
LEAST_FLOOR = 1e-36


@dataclass(frozen=True, eq=False)
class Noise:
    weights: Array  # of the log-scores, and then of the neighbours' votes if there are any
    bias: Array
    slips: Floats  # P(label | true class), label x true class

    @cached_property
    def arrays(self) -> tuple[Floats, Floats, Floats]:
        """As kernels take them."""
        return self.weights.astype(np.float32), self.bias.astype(np.float32), self.slips

    def judge(self, evidence: Floats, labels: Ints, odds: Floats, others: Ints) -> None:
        """Fill in the odds that each label is wrong, and the likeliest class beside it."""
        prior, joint = lines(2, len(self.bias) + 1)
        _judge(
            *self.arrays, evidence, labels, prior, joint, np.empty(LANES, np.int32), odds, others
        )


@subkernel
def fill_odds(
    weights: Floats,
    bias: Floats,
    slips: Floats,
    evidence: Floats,
    labels: Ints,
    at: int,
    own: Ints,
    prior: Floats,
    joint: Floats,
) -> None:
    """For one block: its `own` labels, and the odds of each class before and after they are seen.

    The odds go to `prior` and `joint`, and their sums to the last line of each.
    """
    width = len(bias)
    for i in range(LANES):
        own[i] = labels[min(at * LANES + i, len(labels) - 1)]
    transpose(slips, own, joint)
    most, weight = broadcast(-np.inf), broadcast(weights[0])
    for k in range(width):
        odds = add_product(broadcast(bias[k]), weight, load(evidence, at * width + k))
        if len(weights) > 1:
            votes = load(evidence, (evidence.shape[1] + at) * width + k)
            odds = add_product(odds, broadcast(weights[1]), votes)
        store(prior, k, odds)
        most = if_less(most, odds, odds, most)
    least, before, after = broadcast(LEAST_LOG_ODDS), broadcast(0.0), broadcast(0.0)
    for k in range(width):
        odds = subtract(load(prior, k), most)
        odds = exp(if_less(odds, least, least, odds))
        both = multiply(odds, load(joint, k))
        store(prior, k, odds)
        store(joint, k, both)
        before, after = add(before, odds), add(after, both)
    store(prior, len(prior) - 1, before)
    store(joint, len(joint) - 1, after)


@kernel
def _judge(
    weights: Floats,
    bias: Floats,
    slips: Floats,
    evidence: Floats,
    labels: Ints,
    prior: Floats,
    joint: Floats,
    own: Ints,
    odds: Floats,
    others: Ints,
) -> None:
    zero = broadcast(0.0)
    for at in range(evidence.shape[1]):
        start = at * LANES
        fill_odds(weights, bias, slips, evidence, labels, at, own, prior, joint)
        right, wrong, most, other = zero, zero, broadcast(-1.0), broadcast(0)
        for k in range(len(bias)):
            both, label, this = load(joint, k), load(own, 0), broadcast(k)
            right = if_equal(label, this, both, right)
            wrong = add(wrong, if_equal(label, this, zero, both))
            both = if_equal(label, this, most, both)
            other, most = if_less(most, both, this, other), if_less(most, both, both, most)
        store(prior, 0, divide(wrong, right))
        store(own, 0, other)
        for i in range(min(LANES, len(labels) - start)):
            row = np.uint64(start + i)
            odds[row], others[row] = max(prior[0, i], LEAST_ODDS), own[i]


def least_positive(scores: Floats) -> float:
    """Or 1 if there is none. The plain minimum is many times faster, and often enough."""
    return float(scores.min(initial=1) or scores.min(where=scores > 0, initial=1))


def score_floor(scores: Floats) -> float:
    """What a score of zero stands for, on average.

    Small scores spread evenly over orders of magnitude. So those that were rounded to zero add up
    to about half of what those rounded to the least step do.
    """
    step = least_positive(scores)
    zeros = np.count_nonzero(scores == 0)
    at_step = np.count_nonzero(scores < 1.5 * step) - zeros
    return max(step / 2 * min(1, int(at_step) / (int(zeros) + 1)), LEAST_FLOOR)
