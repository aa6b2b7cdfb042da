"""P(label | true class) from expected counts, without trusting the many cells that hold little.

Wrong labels are a blend of three patterns, in the shares that predict the counts best: any label,
as often as it is used; a class that the model finds alike; and what other rows of this very pair
show. Leaving the row itself out of the last keeps a lone disagreement from proving itself.
"""

from dataclasses import dataclass, replace

import numpy as np

from bordercase.audit.census import Census
from bordercase.data.arrays import Array, Floats

# Wrong labels assumed before any is seen. They keep the ranking meaningful on clean data.
ASSUMED_ERRORS = 0.5
# The share of wrong labels that the fit starts from, and the most that any class may have.
FIRST_RATE, MOST_RATE = 0.06, 0.9
# Updates of the blend for each pass over the rows, as far as so many cells allow.
BLEND_ROUNDS, BLEND_CELLS = 20, 50_000
# The gain in log-likelihood that chance does not give. Lower sees fainter patterns, and false ones.
CLEAR_GAIN = 4


@dataclass(frozen=True, eq=False)
class Slips:
    patterns: Array  # 3 x true class x label, each with a zero diagonal
    blend: Array
    open_cells: Array  # 1 where a pair may have a rate of its own
    at_random: float = 1  # the first pattern's share of the wrong labels
    gain: float = 0  # in log-likelihood, of the blend over the first pattern alone

    @staticmethod
    def first(census: Census, scores: Floats) -> "Slips":
        width = len(census.classes)
        others = 1 - np.eye(width)
        # Against a class that the model never predicts, its disagreement is no evidence.
        open_cells = others * ~census.never_predicted
        common = others * (census.labelled + 1) / (census.rows + width)
        predicted = scores.argmax(axis=1)
        alike = np.array([np.bincount(predicted, column, width) for column in scores.T])
        alike = (alike + alike.T + 1e-9) * others
        alike *= open_cells / alike.sum(axis=1, keepdims=True)
        patterns = np.stack(
            [common, alike * common.sum(axis=1, keepdims=True), FIRST_RATE * common]
        )
        return Slips(patterns, np.array([FIRST_RATE, FIRST_RATE, 1]) / 3, open_cells)

    def simplest(self) -> "Slips":
        """The same number of wrong labels, all at random unless a pattern is clear."""
        if self.gain > CLEAR_GAIN:
            return self
        return replace(self, blend=np.array([self.blend[0] / self.at_random, 0, 0]))

    def matrix(self) -> Floats:
        slips = np.einsum("p,pkl->kl", self.blend, self.patterns)
        slips *= MOST_RATE / np.maximum(slips.sum(axis=1, keepdims=True), MOST_RATE)
        np.fill_diagonal(slips, 1 - slips.sum(axis=1))
        return np.asarray(slips, np.float32)

    def updated(self, counts: Array, squares: Array) -> "Slips":
        """`counts` sums the rows' posteriors by true class and label, `squares` their squares."""
        sizes = counts.sum(axis=1) + 1
        wrong = counts * (1 - np.eye(len(counts)))
        # A row's own part of its cell is, on average over the cell, squares / counts.
        others = np.maximum(wrong - squares / (counts + 1e-30), 0) * self.open_cells
        patterns = np.stack([*self.patterns[:2], others / sizes[:, None]])
        exposure = np.einsum("pkl,k->p", patterns, sizes)
        exposure[2] = wrong.sum()
        blend = self.blend
        for _ in range(max(1, min(BLEND_ROUNDS, BLEND_CELLS // counts.size))):
            rates = np.einsum("p,pkl->kl", blend, patterns) + 1e-30
            credit = blend * np.einsum("pkl,kl->p", patterns, wrong / rates)
            blend = (credit + ASSUMED_ERRORS * np.array([1, 0.1, 0.1])) / (exposure + 1)
        errors = blend * exposure + 1e-30
        at_random, seen = errors[0] / errors.sum(), wrong > 0
        gain = np.sum(
            wrong[seen] * np.log(rates[seen] * at_random / (blend[0] * patterns[0][seen]))
        )
        return Slips(patterns, blend, self.open_cells, at_random, gain)
