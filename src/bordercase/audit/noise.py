"""How labels come about: a true class, which the evidence hints at, and then perhaps a slip.

    P(class k | row)        = softmax over k of (weights . evidence[k] + bias[k])
    P(class k | row, label) is proportional to P(class k | row) x slips[k, label]

Arrays are classes x rows, so that NumPy's loops run along the long side.
"""

from dataclasses import dataclass

import numpy as np

from bordercase.data.arrays import Array, Floats, Ints
from bordercase.neighbors.compile import kernel

# The least log-odds of a class against the best. Below it, float32 turns slow and then to zero.
LEAST_LOG_ODDS = np.float32(-50)
# No label is beyond all doubt.
LEAST_ODDS = np.float32(1e-37)
# No score counts as smaller than this, however finely it was saved.
LEAST_FLOOR = 1e-36
# Rows transposed at a time: few enough to stay in the nearest cache.
TILE = 128


@dataclass(frozen=True, eq=False)
class Noise:
    weights: Array  # of the log-scores, and then of the neighbours' votes if there are any
    bias: Array
    slips: Floats  # P(label | true class), true class x label

    def prior(self, evidence: list[Floats]) -> Floats:
        """The probability of each true class, before the label is seen."""
        odds = self._prior_odds(evidence)
        odds /= odds.sum(axis=0)
        return odds

    def posterior(self, prior: Floats, labels: Ints) -> Floats:
        """The probability of each true class, once the label is seen."""
        joint = prior * self.slips.take(labels, axis=1)
        return np.asarray(joint / joint.sum(axis=0))

    def judge(self, evidence: list[Floats], labels: Ints, odds: Floats, others: Ints) -> None:
        """Fill in the odds that each label is wrong, and the likeliest class beside it."""
        _judge(self._prior_odds(evidence), self.slips, labels, odds, others)

    def _prior_odds(self, evidence: list[Floats]) -> Floats:
        odds: Floats = np.float32(self.weights[0]) * evidence[0]
        for weight, more in zip(self.weights[1:], evidence[1:], strict=True):
            odds += np.float32(weight) * more
        odds += self.bias.astype(np.float32)[:, None]
        odds -= odds.max(axis=0)
        np.exp(np.maximum(odds, LEAST_LOG_ODDS, out=odds), out=odds)
        return odds


@kernel
def _judge(prior: Floats, slips: Floats, labels: Ints, odds: Floats, others: Ints) -> None:
    for i in range(len(labels)):
        label = np.uint32(labels[i])
        wrong, most, other = np.float32(0), np.float32(-1), 0
        for k in range(len(prior)):
            joint = prior[k, i] * slips[k, label] if k != label else np.float32(-1)
            wrong += max(joint, np.float32(0))
            other, most = (k if joint > most else other), max(most, joint)
        odds[i], others[i] = max(wrong / (prior[label, i] * slips[label, label]), LEAST_ODDS), other


def score_floor(scores: Floats) -> float:
    """What a score of zero stands for, on average.

    Small scores spread evenly over orders of magnitude. So those that were rounded to zero add up
    to about half of what those rounded to the least step do.
    """
    step = float(scores.min(where=scores > 0, initial=1))
    zeros = np.count_nonzero(scores == 0)
    at_step = np.count_nonzero(scores < 1.5 * step) - zeros
    return max(step / 2 * min(1, int(at_step) / (int(zeros) + 1)), LEAST_FLOOR)


def log_scores(scores: Floats, floor: float) -> Floats:
    logs = np.empty(scores.shape[::-1], np.float32)
    _transpose_floored(np.ascontiguousarray(scores), np.float32(floor), logs)
    return np.asarray(np.log(logs, out=logs))


@kernel
def _transpose_floored(scores: Floats, floor: np.float32, out: Floats) -> None:
    for start in range(0, len(scores), TILE):
        tile = scores[start : start + TILE]
        for k in range(len(out)):
            line = out[k, start : start + TILE]
            for i in range(len(tile)):
                line[i] = max(tile[i, k], floor)
