"""The small served model, and the patch that makes it follow the candidate.

The model is the plain nearest-neighbour rule over a few real rows.
"""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.kernels.compile import inlined, kernel
from bordercase.schema.label_encoder import LabelEncoder
from bordercase.stream.learner import edits
from bordercase.stream.learner.arrays import VOTING, CaseArrays, empty_cases, with_columns
from bordercase.stream.learner.case_base import CaseBase, Snapshot
from bordercase.stream.learner.case_learner import CaseLearner
from bordercase.stream.learner.scaling import scale_feature
from bordercase.stream.monitor.patch_sample import MAX_ROWS, PatchSample, SampleSizes, draw_sample
from bordercase.stream.monitor.patch_search import (
    ADDED,
    HARMFUL,
    NEEDLESS,
    PatchProblem,
    Prices,
    search_patch,
)
from bordercase.stream.monitor.sequential_test import SEEN

# A case must win this many rows, and this share of them. More gives a smaller and coarser model.
CASE_PRICE, CASE_SHARE = 0.6, 0.001
# The first is less where the sample has fewer rows than the model has cases, as each row then
# stands for several that the case would win.
THIN_PRICE = 0.35
# An edit costs this share of a case's price, and twice that after SHORT_PATCH edits.
EDIT_PRICE, SHORT_PATCH = 0.4, 9.0
# A model that has earned this many cases follows an intricate rule. If a short patch leaves it
# wrong on more than this share of the sample, and more than this many rows, a long one is tried.
# For a smaller model, what is left is mostly noise.
LARGE_MODEL, SHORTFALL, MIN_SHORTFALL = 50, 0.05, 12
# It pays this share of the prices, and its edits cost twice as much only after so many.
DISCOUNT, LONG_PATCH = 0.4, 60.0
# It is taken if it wins more than this many rows for each further case.
ROWS_A_CASE = 0.8
# Above this recency of the candidate the rule is on the move, and many cases would soon be stale.
STEADY_RECENCY = 0.1
# To take over the candidate's weights and scales costs as much as this many cases.
REWEIGHING_PRICE = 2.0
# The share of a sample that is on offer, and the most rows. More fit better, and take longer.
OFFER_SHARE, MAX_OFFERS = 0.4, 400
# The rows of a class weigh at least this share of all, so that a rare one is worth its cases.
RARE = 0.02
# So many of the youngest rows count twice: the next ones are most like them.
YOUNGEST = 8
# The most patches that make the model of a learner that was trained before.
FIRST_PATCHES = 30

ONE_VOTER = np.array([(1, 0, True, 1.0, 1e-20, 0.0)], VOTING)


class Patch(NamedTuple):
    model: Snapshot  # with the edits made
    edits: Ints  # as in `UpdateEvidence`


def first_model(candidate: CaseLearner) -> Snapshot:
    """The small model of a learner as it is given: empty, or fitted to the learner's own cases."""
    model = _empty_model(candidate, 0, candidate.arrays.features)
    nothing = np.empty((0, 0)), np.empty(0, SEEN), np.empty(0, np.int64)
    for turn in range(FIRST_PATCHES if len(candidate) else 0):
        sample = draw_sample(model, candidate, nothing, SampleSizes(0, 0, MAX_ROWS, MAX_ROWS), turn)
        model, changes = patched(model, candidate, sample)
        if (changes < 0).all():
            break
    return model


def patched(
    old: Snapshot, candidate: CaseLearner, sample: PatchSample, min_move: float = 0.0
) -> Patch:
    """The model with the edits that pay on this sample: a short patch, unless that falls short.

    The candidate's weights and scales are tried only if they have moved by the share `min_move`.
    """
    rows, cases = len(sample.labels), old.arrays.voting["slots_used"][0]
    case_price = max(THIN_PRICE if rows < cases else CASE_PRICE, CASE_SHARE * rows)
    short = _patch_at(case_price, SHORT_PATCH, old, candidate, sample, min_move)
    if cases < LARGE_MODEL or not _large_model_lasts(candidate.arrays):
        return short
    if (left := _disagreements(short, sample)) <= max(SHORTFALL * rows, MIN_SHORTFALL):
        return short
    long = _patch_at(DISCOUNT * case_price, LONG_PATCH, old, candidate, sample, min_move)
    won, more_cases = left - _disagreements(long, sample), len(long.model) - len(short.model)
    return long if won > max(0, ROWS_A_CASE * more_cases) else short


def _large_model_lasts(candidate: CaseArrays) -> bool:
    """Whether the rule stands still, or is mostly a table of categories with a case for each."""
    of_categories = candidate.features["weight"] @ candidate.features["is_category"]
    return bool(candidate.voting["recency"][0] <= STEADY_RECENCY or of_categories > 0.5)


def _disagreements(patch: Patch, sample: PatchSample) -> int:
    return int(np.count_nonzero(patch.model.predict_codes(sample.values) != sample.wanted))


def _patch_at(
    case_price: float,
    doubling: float,
    old: Snapshot,
    candidate: CaseLearner,
    sample: PatchSample,
    min_move: float,
) -> Patch:
    prices = Prices(case_price, EDIT_PRICE * case_price, doubling, candidate.max_cases)
    problem = _problem(old, sample, case_price)
    features, statuses = _best_patch(old.arrays, candidate.arrays, problem, prices, min_move)
    new = _empty_model(candidate, int(np.count_nonzero(statuses <= ADDED)), features)
    changes = np.full((2, max(len(old.reasons), len(new.reasons))), -1, np.int8)
    sides = old.arrays, old.reasons, new.arrays, new.values, new.reasons
    _apply(problem, sample.numbers, sample.served, statuses, *sides, changes)
    new.encoder = candidate.encoder.copy_for(new.values)
    # It knows the classes up to the last that was ever served, so that a later one shows as new.
    known = max(len(old.classes.names), int(new.arrays.labels.max()) + 1)
    new.classes.names = candidate.classes.names[:known]
    return Patch(new, changes)


def _empty_model(candidate: CaseBase, room: int, features: Array) -> Snapshot:
    """With the weights and scales of `features`. A feature that they lack does not count."""
    width = len(candidate.arrays.features)
    arrays = empty_cases(max(1, room), width)
    arrays.voting[:], slots = ONE_VOTER, len(arrays.rows)
    arrays.features[: len(features)] = features
    values, classes = np.full((slots, width), np.nan), LabelEncoder()
    encoder = candidate.encoder if room else candidate.encoder.copy_for(values)
    return Snapshot(arrays, values, np.zeros(slots, np.int8), encoder, classes, small=True)


def _problem(old: Snapshot, sample: PatchSample, case_price: float) -> PatchProblem:
    """A case that was not reviewed may matter where the sample has no rows, so it costs to go."""
    count, (rows, width) = old.arrays.voting["slots_used"][0], sample.values.shape
    cases = old.values[:count]
    cases = cases if cases.shape[1] == width else with_columns(cases, width - cases.shape[1])
    offered = np.empty(min(rows, MAX_OFFERS, 16 + int(OFFER_SHARE * rows)), np.int64)
    offered = offered[: _offer(sample, old.arrays.rows, offered)]
    removal_costs = np.zeros(len(offered) + count, np.float32)
    removal_costs[len(offered) :] = case_price
    removal_costs[len(offered) + sample.slots] = 0
    by_class = np.maximum(1, RARE * rows / np.maximum(np.bincount(sample.wanted), 1))
    weights = by_class.astype(np.float32)[sample.wanted]
    weights[:YOUNGEST] *= 2
    return PatchProblem(
        options=np.concatenate([sample.values.take(offered, axis=0), cases]),
        labels=np.concatenate([sample.labels[offered], old.arrays.labels[:count]]),
        offered=offered,
        removal_costs=removal_costs,
        rows=sample.values,
        wanted=sample.wanted,
        weights=weights,
    )


def _best_patch(
    old: CaseArrays, candidate: CaseArrays, problem: PatchProblem, prices: Prices, min_move: float
) -> tuple[Array, Ints]:
    """With the old weights and scales, unless the candidate's are worth their price."""
    if len(problem.offered) == len(problem.labels):
        return candidate.features, search_patch(problem, candidate, prices)[1]
    score, statuses = search_patch(problem, old, prices)
    if _moved(old.features, candidate.features) >= min_move:
        other_score, other_statuses = search_patch(problem, candidate, prices)
        if other_score - REWEIGHING_PRICE * prices.case > score:
            return candidate.features, other_statuses
    return old.features, statuses


@kernel
def _offer(sample: PatchSample, cases: Ints, out: Ints) -> int:
    """Choose evenly among the rows whose label the candidate confirms.

    Up to a third of the places go to rows that the served model gets wrong.
    """
    labels, served, wanted = sample.labels, sample.served, sample.wanted
    wrong = right = count = 0
    for i in range(len(labels)):
        wrong += wanted[i] == labels[i] != served[i]
        right += wanted[i] == labels[i] == served[i]
    for_wrong = min(wrong, max(len(out) // 3, len(out) - right))
    wrong_rate, right_rate = for_wrong / max(wrong, 1), (len(out) - for_wrong) / max(right, 1)
    wrong_due = right_due = 1.0
    for i in range(len(labels)):
        if wanted[i] == labels[i] and count < len(out):
            if labels[i] != served[i]:
                due = wrong_due >= 1
                wrong_due += wrong_rate - due
            else:
                due = right_due >= 1
                right_due += right_rate - due
            if due and not _holds(cases, sample.numbers[i]):
                out[count], count = i, count + 1
    return count


@inlined
def _holds(numbers: Ints, number: int) -> bool:
    found = 0
    for i in range(len(numbers)):
        found += numbers[i] == number
    return found > 0


@kernel
def _apply(
    problem: PatchProblem,
    numbers: Ints,
    served: Ints,
    statuses: Ints,
    old: CaseArrays,
    old_reasons: Ints,
    new: CaseArrays,
    values: Array,
    reasons: Ints,
    changes: Ints,
) -> None:
    """Fill the new model with the chosen options, and note the reason for each edit."""
    offers, slot = len(problem.offered), 0
    for option in range(len(statuses)):
        status, label = statuses[option], problem.labels[option]
        if status == ADDED:
            row = problem.offered[option]
            reason = edits.CONTESTED if served[row] == label else edits.MISTAKE
            reason = reason if _holds(problem.labels[offers:], label) else edits.NEW_CLASS
            new.rows[slot], reasons[slot], changes[edits.ADDED, slot] = numbers[row], reason, reason
        elif status < ADDED:
            new.rows[slot], reasons[slot] = old.rows[option - offers], old_reasons[option - offers]
        elif status >= HARMFUL:
            reason = edits.REDUNDANT if status == NEEDLESS else edits.OLD
            reason = edits.INCONSISTENT if status == HARMFUL else reason
            changes[edits.REMOVED, option - offers] = reason
        if status <= ADDED:
            for j in range(values.shape[1]):
                values[slot, j] = problem.options[option, j]
            new.labels[slot], new.age_factors[slot], slot = label, 1, slot + 1
    new.voting[0].slots_used = slot
    for j in range(values.shape[1]):
        scale_feature(new, values, j)


@kernel
def _moved(old: Array, new: Array) -> float:
    """The share of the candidate's distance that the old weights and scales put elsewhere."""
    total = moved = 0.0
    for j in range(len(new)):
        total += _weight_now(old, new, j)
    for j in range(len(new)):
        moved += abs(_weight_now(old, new, j) / max(total, 1e-300) - new[j].weight) / 2
    return moved


@inlined
def _weight_now(old: Array, new: Array, j: int) -> float:
    """What a feature's old weight and scale come to, in the unit of its new scale."""
    weight = old[j].weight if j < len(old) else 0.0
    if weight and not new[j].is_category and new[j].scale != old[j].scale:
        weight *= min(1e6, (new[j].scale / old[j].scale) ** 2)
    return float(weight)
