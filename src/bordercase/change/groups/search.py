"""The search for harmed groups: every condition and every pair, overall and within each label.

Only rows that one model gets right and the other wrong carry evidence. If the models are equally
good in a slice, each such row is as likely to be broken as fixed, whatever slices were tried. So a
sign test holds for each slice, and Bonferroni's correction for the whole search.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr, xlogy

from bordercase.base.arrays import Array, Ints, Mask
from bordercase.change.conditions import Condition
from bordercase.change.evidence import Evidence
from bordercase.change.field_table import FieldTable
from bordercase.change.groups.sample import BROKEN_ROW, FIXED_ROW, STILL_RIGHT, SearchSample
from bordercase.change.groups.slice_counts import SliceCounts
from bordercase.change.materiality import Outcomes, harmed_in_label, harmed_overall, stands_out
from bordercase.change.significance import ALPHA, equal_votes

# With fewer broken rows, no slice can be clear once the search is allowed for.
FEWEST_BROKEN = 10
# The most conditions that are paired. In a wider table they are those that are worst alone.
MOST_PAIRED = 800
# A pair's evidence counts this much beside one condition's: among so many, some second condition
# always happens to leave out a few fixed rows.
PAIR_DISCOUNT = 0.9
# Two models that learnt from different rows do differ a little in some narrow corner, above all
# between cuts of numbers. So a pair with no, one or two cuts must be this many times clearer.
PAIR_CAUTION = (5, 20, 2000)
# The most groups that are reported, and the most slices that are put to the exact test.
MOST_GROUPS, MOST_TRIED = 8, 200


class Candidate(NamedTuple):
    conditions: tuple[Condition, ...]
    label: int | None
    correction: float  # what its p-value is multiplied by, to allow for the search


@dataclass
class _Scope:
    """The slices that may be harmed, on all rows or on those of one label."""

    label: int | None
    slices: SliceCounts
    correction: Array
    sums: Array  # 3 x slices: the cost of the broken votes, of the fixed ones, and their squares
    density: Array  # how much each lost row says for the slice, by how many of its rows are lost

    @property
    def votes(self) -> tuple[Array, Array]:
        """The broken ones and the fixed ones."""
        return equal_votes(*np.maximum(self.sums, 0))

    def keep(self, slices: Mask) -> None:
        self.slices, self.correction = self.slices.select(slices), self.correction[slices]
        self.sums, self.density = self.sums[:, slices], self.density[slices]

    def keep_promising(self) -> None:
        """A p-value is never below exp(-evidence) / sqrt(2 votes), so that no clear slice goes."""
        broken, fixed = self.votes
        half = np.maximum(broken + fixed, 1e-300) / 2
        evidence = xlogy(broken, broken / half) + xlogy(fixed, fixed / half)
        self.keep(
            (broken > fixed)
            & (evidence + np.log(4 * half + 1) / 2 > np.log(self.correction / ALPHA))
        )

    def scores(self) -> Array:
        discount = np.where(self.slices.is_pair, PAIR_DISCOUNT, 1)
        broken, fixed = self.votes
        return np.asarray((broken - fixed) * self.density * discount)


def search_groups(
    sample: SearchSample,
    fields: FieldTable,
    conditions: Sequence[Condition],
    evidence: Evidence,
    paired: int,
) -> list[Candidate]:
    """Worst first. Each is clear on rows that no earlier one holds.

    The first `paired` conditions are tried in pairs too.
    """
    if not conditions:
        return []
    singles, costs = SliceCounts.singles(map(fields.meets, conditions)), evidence.costs
    votes = np.bincount(sample.labels[sample.votes], minlength=len(costs))
    labels = np.flatnonzero(votes >= FEWEST_BROKEN).tolist()
    is_cut, scopes = np.array([each.op in ("<=", ">") for each in conditions]), []
    for label in (None, *labels):
        scope = _all_slices(singles, sample, costs, label, is_cut, paired)
        # Half of the error rate goes to the slices of all rows, and half to those of the labels.
        scope.correction *= 2 * (1 if label is None else len(labels))
        scope.keep_promising()
        if len(scope.correction):
            _keep_harmed(scope, sample, evidence)
            scopes.append(scope)
    return [
        Candidate(tuple(conditions[n] for n in dict.fromkeys(both)), label, correction)
        for both, label, correction in _cover(scopes, sample, costs)
    ]


def _all_slices(
    singles: SliceCounts,
    sample: SearchSample,
    costs: Array,
    label: int | None,
    is_cut: Mask,
    paired: int,
) -> _Scope:
    """A slice with too few votes is not tested, and so needs no allowance."""
    votes = sample.votes if label is None else sample.votes & (sample.labels == label)
    slices = singles.select(singles.count_among(votes) >= FEWEST_BROKEN)
    pairable = slices.select(slices.first < paired)
    loss, gain, squares = _sums(pairable, sample, costs, votes)
    worst = np.argsort((gain - loss) / np.sqrt(squares), kind="stable")[:MOST_PAIRED]
    slices = slices.with_pairs(pairable.first[np.sort(worst)])
    untried = math.comb(len(pairable.first), 2) - math.comb(len(worst), 2)
    slices = slices.select(slices.count_among(votes) >= FEWEST_BROKEN)
    # A category's values, the cuts of numbers and the pairs each have a share of the error rate.
    kinds = np.where(slices.is_pair, 2, is_cut[slices.first])
    tried = np.bincount(kinds, minlength=3) + np.array([0, 0, untried])
    cuts = is_cut[slices.first].astype(int) + is_cut[slices.second]
    caution = np.where(slices.is_pair, np.take(PAIR_CAUTION, cuts), 1.0)
    correction = tried[kinds] * np.count_nonzero(tried) * caution
    return _Scope(
        label, slices, correction, _sums(slices, sample, costs, votes), np.ones(len(correction))
    )


def _sums(slices: SliceCounts, sample: SearchSample, costs: Array, votes: Mask) -> Array:
    sums, own = np.zeros((3, len(slices.first))), costs[sample.labels]
    for cost in np.unique(own[votes]):
        for outcome in (BROKEN_ROW, FIXED_ROW):
            counts = slices.count_among(votes & (sample.outcomes == outcome) & (own == cost))
            sums[outcome] += cost * counts
            sums[2] += cost**2 * counts
    return sums


def _keep_harmed(scope: _Scope, sample: SearchSample, evidence: Evidence) -> None:
    """As far as the sample shows."""
    costs, label, tolerance = evidence.costs, scope.label, evidence.tolerance
    every = SliceCounts.singles([np.ones(len(sample.labels), np.bool_)])
    own, whole = (_outcomes(slices, sample, costs, label) for slices in (scope.slices, every))
    if label is None:
        harmed = harmed_overall(own, tolerance) & stands_out(own, whole, costs.min())
    else:
        others = _outcomes(scope.slices, sample, costs, 1 - label) if len(costs) == 2 else None
        harmed = harmed_in_label(own, others, tolerance) & stands_out(own, whole, costs[label])
    scope.keep(harmed)
    scope.density = _density(own.lost[harmed] / own.right[harmed], sample)


def _density(lost_share: Array, sample: SearchSample) -> Array:
    """For each lost row, the log likelihood ratio of this share against that of all rows.

    Ranked so, as by a scan statistic, the narrowest slice that holds a harm beats any around it.
    """
    rows = np.bincount(sample.outcomes, sample.weights[sample.outcomes, sample.labels], 4)
    usual = np.minimum(rows[BROKEN_ROW] / (rows[BROKEN_ROW] + rows[STILL_RIGHT]), lost_share / 4)
    share = np.minimum(lost_share, 1)
    return np.asarray((rel_entr(share, usual) + rel_entr(1 - share, 1 - usual)) / share)


def _outcomes(
    slices: SliceCounts, sample: SearchSample, costs: Array, label: int | None
) -> Outcomes:
    totals = np.zeros((len(sample.weights), len(slices.first)))
    for outcome, weights in enumerate(sample.weights * costs):
        rows = (sample.outcomes == outcome) & (label is None or sample.labels == label)
        own = weights[sample.labels]
        for weight in np.unique(own[rows]):
            totals[outcome] += weight * slices.count_among(rows & (own == weight))
    broken = totals[BROKEN_ROW]
    return Outcomes(totals.sum(axis=0), broken + totals[STILL_RIGHT], broken - totals[FIXED_ROW])


def _cover(
    scopes: list[_Scope], sample: SearchSample, costs: Array
) -> Iterator[tuple[Ints, int | None, float]]:
    """Take the worst slice, set its rows aside, and go on while another is still clear."""
    left, found = np.ones(len(sample.labels), np.bool_), 0
    scores = [scope.scores() for scope in scopes]
    for _ in range(MOST_TRIED):
        best = [each.max(initial=-np.inf) for each in scores]
        if max(best, default=-np.inf) == -np.inf or found == MOST_GROUPS:
            return
        scope, own = scopes[at := int(np.argmax(best))], scores[at]
        own[number := int(own.argmax())] = -np.inf
        rows = scope.slices.members(number, len(left)) & left
        rows &= scope.label is None or sample.labels == scope.label
        changes = sample.changes.select(rows[sample.distinct])
        [p_value], [loss], _ = changes.test(costs)
        if loss > 0 and p_value * scope.correction[number] < ALPHA:
            both = np.array([scope.slices.first[number], scope.slices.second[number]])
            yield both, scope.label, float(scope.correction[number])
            left, found = left & ~rows, found + 1
            for each in scopes:
                gone = rows & sample.votes & (each.label is None or sample.labels == each.label)
                each.sums = each.sums - _sums(each.slices, sample, costs, gone)
                each.keep_promising()
            scores = [each.scores() for each in scopes]
