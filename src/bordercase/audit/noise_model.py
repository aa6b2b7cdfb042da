"""How labels come about: a row has a true class, which the evidence hints at, and is then labelled.

P(class k | row)        = softmax over k of (weights . evidence[k] + bias[k])
P(class k | row, label) is proportional to P(class k | row) x transition[label, k]

NumPy takes the logarithms and exponentials. The loops between them are kernels, since NumPy is
slow along rows of few classes, and would pass over many classes too often.
"""

from dataclasses import dataclass

import numpy as np

from bordercase.audit.neighbour_votes import Voters
from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import inlined, kernel, reduction
from bordercase.rows.predictions import Predictions

# The least log-odds of a class against the best. Below it, float32 turns slow and then to zero.
LEAST_LOG_ODDS = np.float32(-50)
# No label is beyond all doubt.
LEAST_ODDS = np.float32(1e-37)
# No score counts as smaller than this, however finely it was saved.
LEAST_FLOOR = 1e-36


@dataclass(frozen=True, eq=False)
class ClassEvidence:
    """What hints at a row's true class. There are two kinds: scores, and neighbours' labels."""

    floor: float  # what a score of zero stands for
    voters: Voters | None

    def of(self, rows: Predictions, positions: Ints) -> Floats:
        """Logarithms, as row x kind x class."""
        evidence = np.empty((len(rows), 1 if self.voters is None else 2, len(rows.classes)), "f4")
        rows.decided.clip(self.floor, np.inf, out=evidence[:, 0])  # faster than np.maximum
        if self.voters is not None:
            evidence[:, 1] = self.voters.votes(rows, positions)
        return np.log(evidence, out=evidence)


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


@dataclass(frozen=True, eq=False)
class NoiseModel:
    weights: Array  # for each kind of evidence; a last kind without one is left out
    bias: Array
    transition: Floats  # P(label | true class), label x true class

    def prior_odds(self, evidence: Floats) -> Floats:
        """P(class | row) over that of the row's likeliest class, as row x class."""
        odds = np.empty((len(evidence), len(self.bias)), np.float32)
        _fill_log_odds(self.weights.astype("f4"), self.bias.astype("f4"), evidence, odds)
        return np.exp(odds, out=odds)

    def error_odds(self, evidence: Floats, labels: Ints) -> tuple[Floats, Ints]:
        """The odds that each label is wrong, and the likeliest class beside it."""
        by_class, odds = self.prior_odds(evidence), np.empty(len(labels), np.float32)
        _apply_bayes_rule(by_class, self.transition, labels, odds)
        return odds, by_class.argmax(axis=1)


@kernel
def _fill_log_odds(weights: Floats, bias: Floats, evidence: Floats, out: Floats) -> None:
    for i in range(len(out)):
        row = out[i]
        for k in range(len(row)):
            row[k] = bias[k] + weights[0] * evidence[i, 0, k]
        for kind in range(1, len(weights)):
            for k in range(len(row)):
                row[k] += weights[kind] * evidence[i, kind, k]
        most = row_max(row)
        for k in range(len(row)):
            row[k] = max(row[k] - most, LEAST_LOG_ODDS)


@kernel
def _apply_bayes_rule(by_class: Floats, transition: Floats, labels: Ints, odds: Floats) -> None:
    """The prior odds `by_class` become posterior ones, with -1 in place of the label's own."""
    for i in range(len(labels)):
        row, label = by_class[i], labels[i]
        for k in range(len(row)):
            row[k] *= transition[label, k]
        right, row[label] = row[label], 0
        odds[i], row[label] = max(row_sum(row) / right, LEAST_ODDS), -1


@reduction
def row_sum(row: Floats) -> np.float32:
    total = np.float32(0)
    for k in range(len(row)):
        total += row[k]
    return total


@reduction
def row_dot(left: Floats, right: Floats) -> np.float32:
    total = np.float32(0)
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@inlined
def row_max(row: Floats) -> np.float32:
    """Numba vectorises the maximum of integers only, so floats are compared by their bits."""
    bits, most = row.view(np.int32), np.int32(-(2**31))
    for k in range(len(bits)):
        most = max(most, _flip_if_negative(bits[k]))
    return np.int32(_flip_if_negative(most)).view(np.float32)


@inlined
def _flip_if_negative(bits: np.int32) -> np.int32:
    """The bits of floats then sort as the floats do. Flipping twice changes nothing."""
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF))
