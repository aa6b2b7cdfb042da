"""How labels come about: a true class, which the evidence hints at, and then perhaps a slip.

    P(class k | row)        = softmax over k of (weights . evidence[k] + bias[k])
    P(class k | row, label) is proportional to P(class k | row) x slips[k, label]

Arrays are classes x rows, so that NumPy's loops run along the long side.
"""

from dataclasses import dataclass

import numpy as np

from bordercase.data.arrays import Array, Floats, Ints

# The least log-odds of a class against the best. Below it, float32 turns slow and then to zero.
LEAST_LOG_ODDS = np.float32(-50)
# No score counts as smaller than this, however finely it was saved.
LEAST_FLOOR = 1e-36


@dataclass(frozen=True, eq=False)
class Noise:
    weights: Array  # of the log-scores, and then of the neighbours' votes if there are any
    bias: Array
    slips: Floats  # P(label | true class), true class x label

    def prior(self, evidence: list[Floats]) -> Floats:
        """The probability of each true class, before the label is seen."""
        odds = self.bias.astype(np.float32)[:, None] + np.float32(self.weights[0]) * evidence[0]
        for weight, more in zip(self.weights[1:], evidence[1:], strict=True):
            odds += np.float32(weight) * more
        odds -= odds.max(axis=0)
        np.exp(np.maximum(odds, LEAST_LOG_ODDS, out=odds), out=odds)
        odds /= column_sums(odds)
        return np.asarray(odds)

    def joint(self, prior: Floats, labels: Ints) -> Floats:
        """The probability of each true class together with the row's label."""
        return prior * self.slips.take(labels, axis=1)

    def judge(self, evidence: list[Floats], labels: Ints) -> tuple[Array, Ints]:
        """The probability that each label is wrong, and the likeliest class beside it."""
        joint, own = self.joint(self.prior(evidence), labels), (labels, np.arange(len(labels)))
        right = joint[own]
        joint[own] = 0
        wrong = column_sums(joint).astype(np.float64)  # float32 would tie the worst rows at 1
        return wrong / (wrong + right), joint.argmax(axis=0)


def column_sums(table: Floats) -> Floats:
    """Added in one fixed order. NumPy takes another when a chunk has a single row."""
    sums: Floats = table[0].copy()
    for line in table[1:]:
        sums += line
    return sums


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
    logs: Floats = np.maximum(scores.T, np.float32(floor), order="C")
    return np.log(logs, out=logs)
