"""The transition matrix P(label | true class), from expected counts, most of which are tiny.

Wrong labels are a blend of three patterns, in the shares that predict the counts best: any label,
as often as it is used; a class that the model finds alike; and what other rows of this very pair
show. Leaving the row itself out of the last keeps a lone disagreement from proving itself.

Tables are label x true class. Their kernels sum down the columns, which can be vectorised.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bordercase.audit.confusion_counts import ConfusionCounts
from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import kernel

# Wrong labels assumed before any is seen. They keep the ranking meaningful on clean data.
ASSUMED_ERRORS = 0.5
# The share of wrong labels that the fit starts from, and the most that any class may have.
INITIAL_RATE, MOST_RATE = 0.06, 0.9
# Updates of the blend for each pass over the rows, as far as so many cells allow.
BLEND_ROUNDS, BLEND_CELLS = 20, 50_000
# The gain in log-likelihood that chance does not give. Lower sees fainter patterns, and false ones.
CLEAR_GAIN = 4
ZERO, TINY = np.float32(0), np.float32(1e-30)


class ErrorPatterns(NamedTuple):
    """No pattern holds for a class's own label."""

    common: Floats  # for each label
    alike: Floats
    paired: Floats


@dataclass(frozen=True, eq=False)
class TransitionModel:
    patterns: ErrorPatterns
    totals: Array  # pattern x true class: summed over the labels
    blend: Array
    open_labels: Floats  # 1 where a label's pairs may have rates of their own
    wrong: Floats | None = None  # the counts that it was fitted to, without the diagonal
    errors: float = 0  # their sum
    at_random: float = 1  # the first pattern's share of the wrong labels

    @staticmethod
    def initial(confusion: ConfusionCounts, scores: Floats) -> "TransitionModel":
        width = len(confusion.classes)
        # Against a class that the model never predicts, its disagreement is no evidence.
        open_labels = (~confusion.never_predicted).astype(np.float32)
        common = (confusion.labelled + 1) / (confusion.rows + width)
        others = common.sum() - common
        alike = np.zeros((width, width), np.float32)
        _add_by_group(np.ascontiguousarray(scores), scores.argmax(axis=1), alike)
        alike = alike + alike.T + np.float32(1e-9)
        np.fill_diagonal(alike, 0)
        alike *= (others / alike.sum(axis=0)).astype(np.float32)
        alike *= open_labels[:, None]
        paired = np.repeat((INITIAL_RATE * common).astype(np.float32), width).reshape(width, width)
        return TransitionModel(
            ErrorPatterns(common.astype(np.float32), alike, paired),
            np.array([others, alike.sum(axis=0), INITIAL_RATE * others]),
            np.array([INITIAL_RATE, INITIAL_RATE, 1]) / 3,
            open_labels,
        )

    def simplest(self) -> "TransitionModel":
        """The same number of wrong labels, all at random unless a pattern is clear."""
        plain = self.blend[0] / self.at_random
        if self._gain_over(plain) > CLEAR_GAIN:
            return self
        return replace(self, blend=np.array([plain, 0, 0]))

    def matrix(self, into: Floats | None = None) -> Floats:
        rates = np.einsum("p,pk->k", self.blend, self.totals)
        scale = MOST_RATE / np.maximum(rates, MOST_RATE)
        return self._blended(scale, 1 - scale * rates, into)

    def updated(self, counts: Floats, squares: Floats) -> "TransitionModel":
        """`counts` sums the rows' posteriors by label and true class, `squares` their squares.

        Both are used up.
        """
        right = counts.diagonal().copy()
        np.fill_diagonal(counts, 0)
        wrong = counts.sum(axis=0)
        sizes, errors = wrong + right + 1, float(wrong.sum(dtype=np.float64))
        sums = np.zeros((4, len(counts)), np.float32)
        _fill_paired(counts, self.open_labels, 1 / sizes, squares, sums[3])
        patterns, totals = self.patterns._replace(paired=squares), self.totals.copy()
        totals[2] = sums[3]
        exposure = np.einsum("pk,k->p", totals, sizes)
        exposure[2] = errors
        blend, rounds = self.blend.copy(), max(1, min(BLEND_ROUNDS, BLEND_CELLS // counts.size))
        _improve_blend(*patterns, counts, exposure, rounds, sums[:3], blend)
        shares = blend * exposure + 1e-30
        at_random = shares[0] / shares.sum()
        return TransitionModel(patterns, totals, blend, self.open_labels, counts, errors, at_random)

    def _blended(self, scale: Array, diagonal: Array, into: Floats | None = None) -> Floats:
        rates = np.empty_like(self.patterns.alike) if into is None else into
        _fill_rates(*self.patterns, self.blend.astype(np.float32), scale.astype(np.float32), rates)
        np.fill_diagonal(rates, diagonal)
        return rates

    def _gain_over(self, plain: float) -> float:
        """In log-likelihood, of the blend over `plain` times the first pattern."""
        if self.wrong is None:
            return 0
        ratios = self._blended(ones := np.ones(len(self.wrong)), ones)
        ratios /= np.float32(plain) * self.patterns.common[:, None]
        gains = np.einsum("lk,lk->l", self.wrong, np.log(ratios, out=ratios))
        return float(gains.sum(dtype=np.float64))


@kernel
def _add_by_group(table: Floats, groups: Ints, sums: Floats) -> None:
    for i in range(len(table)):
        group = groups[i]
        for k in range(table.shape[1]):
            sums[group, k] += table[i, k]


@kernel
def _fill_paired(
    wrong: Floats, open_labels: Floats, scale: Floats, squares: Floats, totals: Floats
) -> None:
    """The third pattern takes the place of `squares`."""
    for label in range(len(wrong)):
        is_open = open_labels[label]
        for k in range(len(wrong)):
            # A row's own part of its cell is, on average over the cell, squares / counts.
            others = wrong[label, k] - squares[label, k] / (wrong[label, k] + TINY)
            rate = (others if others > ZERO else ZERO) * is_open * scale[k]
            squares[label, k] = rate
            totals[k] += rate


@kernel
def _improve_blend(
    common: Floats,
    alike: Floats,
    paired: Floats,
    wrong: Floats,
    exposure: Array,
    rounds: int,
    credit: Floats,
    blend: Array,
) -> None:
    """Each round shares out the wrong labels among the patterns, as far as each predicts them."""
    width = len(wrong)
    for _ in range(rounds):
        of_alike, of_paired = np.float32(blend[1]), np.float32(blend[2])
        for label in range(width):
            first = np.float32(blend[0]) * common[label]
            for k in range(width):
                second, third = of_alike * alike[label, k], of_paired * paired[label, k]
                share = wrong[label, k] / (first + second + third + TINY)
                credit[0, k] += share * first
                credit[1, k] += share * second
                credit[2, k] += share * third
        for pattern in range(3):
            total = ASSUMED_ERRORS * (0.1 if pattern else 1.0)
            for k in range(width):
                total += credit[pattern, k]
                credit[pattern, k] = ZERO
            blend[pattern] = total / (exposure[pattern] + 1)


@kernel
def _fill_rates(
    common: Floats, alike: Floats, paired: Floats, blend: Floats, scale: Floats, rates: Floats
) -> None:
    for label in range(len(rates)):
        first, of_alike, of_paired = blend[0] * common[label], blend[1], blend[2]
        for k in range(len(rates)):
            rate = first + of_alike * alike[label, k] + of_paired * paired[label, k]
            rates[label, k] = rate * scale[k]
