"""One row predicted, then learnt. Single rows and whole arrays take this same path."""

import math

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.kernels.compile import inlined, kernel, subkernel
from bordercase.kernels.simd import LANES
from bordercase.schema.classes import MISSING
from bordercase.stream.learner import adaptive, edits, iblstreams, metric_learning
from bordercase.stream.learner.arrays import CaseArrays, LearnerArrays, Scratch, blocks_in_use
from bordercase.stream.learner.neighbors import measure, set_terms, share_of, vote
from bordercase.stream.learner.scaling import refit_scale
from bordercase.stream.learner.top_k import select_nearest

# Rows between two fits of the features' scales; at first, the gap doubles up to this.
RESCALING = 256
# The error rate is a mean over about this many rows.
ERROR_SPAN = 200
# A row is contested if its label has less of the vote: against one rival, a margin of 0.5.
CLEAR_SHARE = 0.75
BITS_OF_ONE = np.float32(1).view(np.int32)


@kernel
def learn_rows(
    cases: CaseArrays,
    learner: LearnerArrays,
    scratch: Scratch,
    is_iblstreams: bool | None,
    rows: Array,
    labels: Ints,
    predicted: Ints,
) -> None:
    for i in range(len(rows)):
        predicted[i] = learn_row(cases, learner, scratch, is_iblstreams, rows[i], labels[i])


@subkernel
def learn_row(
    cases: CaseArrays,
    learner: LearnerArrays,
    scratch: Scratch,
    is_iblstreams: bool | None,
    row: Array,
    label: int,
) -> int:
    """Returns the class that was predicted before the label was seen.

    `is_iblstreams` is True for the policy `iblstreams`, and else None. For None, Numba leaves that
    policy's code out, which shortens the wait on first use.
    """
    counters, voters = learner.counters[0], cases.voting[0].voters
    terms = set_terms(cases, scratch, row)
    measure(cases, scratch, terms, True)
    wanted = iblstreams.NEIGHBORS if counters.iblstreams else voters
    count = select_nearest(scratch, blocks_in_use(cases), wanted)
    predicted = vote(cases, scratch, min(count, voters))
    if label != MISSING:
        share, wrong = share_of(scratch, label), predicted != label
        reason = edits.CONTESTED if share < CLEAR_SHARE else edits.RECENT
        reason = edits.MISTAKE if wrong else reason
        reason = reason if learner.class_counts[label] else edits.NEW_CLASS
        learner.recent_errors[counters.learnt % len(learner.recent_errors)] = wrong
        counters.learnt, counters.classes = counters.learnt + 1, max(counters.classes, label + 1)
        counters.error += (wrong - counters.error) / min(counters.learnt, ERROR_SPAN)
        utility = 0.0
        if is_iblstreams is not None:
            iblstreams.edit(cases, learner, scratch, count, label)
        else:
            metric_learning.add_gradient(cases, learner, scratch, terms, count, label, share)
            utility = adaptive.edit(cases, learner, scratch, count, label)
        learner.utility[edits.add(cases, learner, row, label, reason)] = utility
        _update_features(cases, learner, scratch, row)
        if not counters.iblstreams and counters.learnt % metric_learning.BATCH == 0:
            metric_learning.step(cases, learner)
        _age_cases(cases, learner)
    counters.rows += 1
    return predicted


@inlined
def _update_features(
    cases: CaseArrays, learner: LearnerArrays, scratch: Scratch, row: Array
) -> None:
    """Take in new features, and keep the scales current."""
    counters, appeared = learner.counters[0], False
    due = counters.learnt % RESCALING == 0 or counters.learnt & (counters.learnt - 1) == 0
    for j in range(len(row)):
        feature, present = cases.features[j], not math.isnan(row[j])
        new = present and feature.weight == 0 and not feature.is_id
        if (new and counters.learnt > 1) or (feature.weight > 0 and not present):
            cases.voting[0].has_missing = True
        if new:
            # A category's mismatch then counts as much as the whole range of a number.
            feature.weight, appeared = 0.5 if feature.is_category else 1.0, True
        began_to_vary = present and feature.scale == 0 and row[j] != feature.centre
        if (new or due or began_to_vary) and feature.weight > 0 and not feature.is_category:
            refit_scale(cases, learner.values, j, counters.iblstreams != 0, scratch.numbers)
    if appeared and not counters.iblstreams:
        metric_learning.apply(cases, learner)


@inlined
def _age_cases(cases: CaseArrays, learner: LearnerArrays) -> None:
    """Every case grows a row older, and gets its new age factor.

    That factor is defined as age ** recency, with straight lines between the powers of two. A
    float's bits, read as an integer, are the logarithm on such lines.
    """
    recency, infinity = np.float32(cases.voting[0].recency), np.float32(np.inf)
    ages, factors = learner.ages, cases.age_factors
    for slot in range(np.uint32(blocks_in_use(cases) * LANES)):
        age = ages[slot] = ages[slot] + np.float32(1)
        log_age = np.float32(np.int32(np.float32(age).view(np.int32) - BITS_OF_ONE))
        factor = np.int32(np.int32(log_age * recency) + BITS_OF_ONE).view(np.float32)
        factors[slot] = factor if age < infinity else infinity
