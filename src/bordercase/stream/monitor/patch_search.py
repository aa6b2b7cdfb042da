"""A greedy search for the few edits that make a nearest-neighbour rule give the wanted answers.

The options are the rule's cases and some rows on offer. A move adds an option, removes one, or
replaces a case by a row of its label. The best move is made for as long as the weight of the rows
that it wins is more than its price. A row that is narrowly won or lost counts in part.

A class that lies inside another gains nothing from its first case, which takes too much until
others fence it in. So when no move pays, one addition is forced, and is kept if the moves that
follow make up for it.
"""

import math
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import inlined, kernel, reduction, subkernel
from bordercase.stream.learner.arrays import CaseArrays
from bordercase.stream.learner.neighbors import MAX_GAP, MISMATCH
from bordercase.stream.learner.scaling import scaled

# What has become of an option. Those up to ADDED are cases of the rule.
KEPT, ADDED, ON_OFFER, WITHDRAWN, HARMFUL, NEEDLESS, REPLACED = range(7)
NONE = -1
# An addition is forced only if it would win the price of this many cases. Less takes longer.
FENCE = 5.0
# A row is wholly won once the case of its label is nearer by about 2 / STEEPNESS, in squared
# distance. Less gives wider margins, which suit clusters; more suits fine boundaries.
STEEPNESS = np.float32(5)
# The lines of the working space, each with a number for every row: the distances to the nearest
# case of the wanted label and to the nearest of another, those to the second nearest, and a score.
FRIEND, ENEMY, NEXT_FRIEND, NEXT_ENEMY, SCORE = range(5)
# Farther than any case can be, and nearer.
FAR, TINY = np.float32(1e6), np.float32(1e-20)


class PatchProblem(NamedTuple):
    """What a patch may use, and the rows that it is judged on."""

    options: Array  # options x features, before scaling
    labels: Ints  # by option
    offered: Ints  # the first options are on offer: the place of each among the rows
    removal_costs: Floats  # by option, for what it may do outside the rows
    rows: Array  # rows x features, before scaling
    wanted: Ints  # by row
    weights: Floats  # by row


class Prices(NamedTuple):
    """In the unit of the rows' weights."""

    case: float  # for each case of the rule
    edit: float  # for the first edit
    doubling: float  # an edit costs twice as much after this many
    max_cases: int


class Rule(NamedTuple):
    """The rule as the search has it now."""

    fates: Ints  # by option
    distances: Floats  # options x rows
    work: Floats  # see FRIEND
    nearest: Ints  # by FRIEND or ENEMY and row, an option
    removal_gains: Array  # by option
    last_gains: Array  # by option on offer: that of its best move, when it was last worked out


def search_patch(problem: PatchProblem, metric: CaseArrays, prices: Prices) -> tuple[float, Ints]:
    """The weight of the rows won less the prices paid, and what has become of each option."""
    options, rows = len(problem.labels), len(problem.wanted)
    rule = Rule(
        fates=np.empty(options, np.int8),
        distances=np.empty((options, rows), np.float32),
        work=np.empty((5, rows), np.float32),
        nearest=np.empty((2, rows), np.int32),
        removal_gains=np.empty(options),
        last_gains=np.empty(options),
    )
    fates = np.empty(options, np.int8)
    return _search(problem, metric, prices, rule, fates), fates


@subkernel
def _measure(
    metric: CaseArrays, options: Array, rows: Array, points: Floats, distances: Floats
) -> None:
    """As `neighbors.measure`, but that a feature which a row lacks adds the same to all options."""
    for option in range(len(options)):
        for i in range(len(rows)):
            distances[option, i] = 0
    for j in range(min(rows.shape[1], len(metric.features))):
        feature = metric.features[j]
        if feature.weight > 0:
            weight = np.float32(feature.weight)
            cap = np.float32(MISMATCH if feature.is_category else MAX_GAP)
            for i in range(len(rows)):
                points[i] = scaled(metric, j, rows[i, j])
            for option in range(len(options)):
                centre, least = scaled(metric, j, options[option, j]), np.float32(0)
                if math.isnan(centre):
                    centre, least = np.float32(0), cap if feature.is_category else np.float32(1)
                own = distances[option]
                for i in range(len(rows)):
                    gap = least + (points[i] - centre) * (points[i] - centre)
                    own[i] += weight * (gap if gap < cap else cap)


@kernel
def _search(
    problem: PatchProblem, metric: CaseArrays, prices: Prices, rule: Rule, best_fates: Ints
) -> float:
    fates, best, forced = rule.fates, -np.inf, NONE
    _measure(metric, problem.options, problem.rows, rule.work[SCORE], rule.distances)
    for option in range(len(fates)):
        fates[option] = ON_OFFER if option < len(problem.offered) else KEPT
    while True:
        score = _descend(problem, prices, rule, forced)
        if score <= best:
            return best
        best = score
        for option in range(len(fates)):
            best_fates[option] = fates[option]
        forced = _most_wanted(problem, prices, rule)
        if forced == NONE:
            return best
        fates[forced] = ADDED


@subkernel
def _descend(problem: PatchProblem, prices: Prices, rule: Rule, forced: int) -> float:
    """Make moves while they pay, and return the score. The `forced` case stays."""
    fates, afresh = rule.fates, True
    while True:
        _find_nearest(problem, rule)
        cases, edits, score = 0, 0, 0.0
        for option in range(len(fates)):
            cases += fates[option] <= ADDED
            if fates[option] == ADDED or fates[option] >= HARMFUL:
                score -= _edit_price(prices, edits) + problem.removal_costs[option]
                edits += 1
        score += _score_rows(problem, rule)
        for option in range(len(fates) if afresh else 0):
            rule.last_gains[option] = np.inf
        coming, going = _best_move(problem, prices, rule, forced, cases, _edit_price(prices, edits))
        if coming == going and afresh:
            return score - prices.case * cases
        afresh = coming == going
        if coming != NONE:
            fates[coming] = ADDED
        if going != NONE:
            alone = HARMFUL if rule.removal_gains[going] > 0 else NEEDLESS
            gone = alone if coming == NONE else REPLACED
            fates[going] = WITHDRAWN if fates[going] == ADDED else gone


@inlined
def _best_move(
    problem: PatchProblem, prices: Prices, rule: Rule, forced: int, cases: int, price: float
) -> tuple[int, int]:
    """The option to add and the one to remove. Both are NONE if no move pays.

    A gain seldom grows as other moves are made, so an option is passed over if its last was small.
    """
    labels, fates, best, coming, going = problem.labels, rule.fates, 0.0, NONE, NONE
    for option in range(len(fates)):
        if fates[option] <= ADDED and option != forced:
            cost = _removal_cost(fates, problem.removal_costs, option, price)
            gain = rule.removal_gains[option] + prices.case - cost
            if gain > best:
                best, coming, going = gain, NONE, option
        elif fates[option] == ON_OFFER and rule.last_gains[option] > best:
            twin = _nearest_of_label(labels, rule.distances, fates, option, problem.offered[option])
            added, replaced = _gains(problem, rule, option, twin)
            gain = rule.last_gains[option] = added - prices.case - price
            if gain > best and cases < prices.max_cases:
                best, coming, going = gain, option, NONE
            if twin not in (NONE, forced):
                gain = replaced - price - _removal_cost(fates, problem.removal_costs, twin, price)
                rule.last_gains[option] = max(rule.last_gains[option], gain)
                if gain > best:
                    best, coming, going = gain, option, twin
    return coming, going


@subkernel
def _most_wanted(problem: PatchProblem, prices: Prices, rule: Rule) -> int:
    """The option that would win most if it lost nothing, if that could pay for a fence."""
    cases = 0
    for option in range(len(rule.fates)):
        cases += rule.fates[option] <= ADDED
    best, chosen = FENCE * prices.case, NONE
    for option in range(len(problem.offered) if cases < prices.max_cases else 0):
        if rule.fates[option] == ON_OFFER:
            gain = _gross_gain(problem, rule, option)
            if gain > best:
                best, chosen = gain, option
    return chosen


@inlined
def _edit_price(prices: Prices, edits: int) -> float:
    return prices.edit * (1 + (edits / prices.doubling) ** 2)


@inlined
def _removal_cost(fates: Ints, removal_costs: Floats, option: int, price: float) -> float:
    """To take an addition back saves an edit."""
    return -price if fates[option] == ADDED else price + float(removal_costs[option])


@inlined
def _find_nearest(problem: PatchProblem, rule: Rule) -> None:
    work, nearest, wanted = rule.work, rule.nearest, problem.wanted
    for side in (FRIEND, ENEMY):
        first, second, which = work[side], work[side + NEXT_FRIEND], nearest[side]
        absent = FAR if side == FRIEND else FAR / np.float32(100)  # no answer is a wrong one
        for i in range(len(wanted)):
            first[i], second[i], which[i] = absent, absent, NONE
        for option in range(len(rule.fates)):
            if rule.fates[option] <= ADDED:
                own, label, place = rule.distances[option], problem.labels[option], np.int32(option)
                for i in range(len(wanted)):
                    distance, before, case = own[i], first[i], which[i]
                    distance = distance if (wanted[i] == label) == (side == FRIEND) else FAR
                    second[i] = min(second[i], max(distance, before))
                    which[i] = place if distance < before else case
                    first[i] = min(distance, before)


@inlined
def _margin_score(friend: np.float32, enemy: np.float32) -> np.float32:
    """From -1 for a row that is clearly lost, through 0 for a tie, to 1."""
    margin = STEEPNESS * (enemy - friend) / (enemy + friend + TINY)
    return min(max(margin, np.float32(-1)), np.float32(1))


@inlined
def _score_rows(problem: PatchProblem, rule: Rule) -> float:
    """The rows' total score. Notes each row's, and what the removal of each case would gain."""
    work, total = rule.work, 0.0
    for option in range(len(rule.fates)):
        rule.removal_gains[option] = 0
    for i in range(len(problem.wanted)):
        friend, enemy, weight = work[FRIEND, i], work[ENEMY, i], problem.weights[i]
        score = work[SCORE, i] = _margin_score(friend, enemy)
        total += weight * score / 2
        if rule.nearest[FRIEND, i] != NONE:
            without = _margin_score(work[NEXT_FRIEND, i], enemy)
            rule.removal_gains[rule.nearest[FRIEND, i]] += weight * (without - score) / 2
        if rule.nearest[ENEMY, i] != NONE:
            without = _margin_score(friend, work[NEXT_ENEMY, i])
            rule.removal_gains[rule.nearest[ENEMY, i]] += weight * (without - score) / 2
    return total


@inlined
def _nearest_of_label(labels: Ints, distances: Floats, fates: Ints, option: int, row: int) -> int:
    """The case that an option would replace."""
    twin, least = NONE, np.inf
    for other in range(len(fates)):
        if (
            labels[other] == labels[option]
            and fates[other] <= ADDED
            and distances[other, row] < least
        ):
            twin, least = other, distances[other, row]
    return twin


@reduction
def _gross_gain(problem: PatchProblem, rule: Rule, option: int) -> float:
    won, code, distances = np.float32(0), problem.labels[option], rule.distances[option]
    for i in range(len(distances)):
        wins = (distances[i] <= rule.work[ENEMY, i]) & (rule.work[SCORE, i] <= 0)
        won += problem.weights[i] * np.float32(wins & (problem.wanted[i] == code))
    return float(won)


@reduction
def _gains(problem: PatchProblem, rule: Rule, option: int, twin: int) -> tuple[float, float]:
    """What adding an option wins, and what it wins in the place of its twin."""
    added = replaced = np.float32(0)
    wanted, weights, work, nearest = problem.wanted, problem.weights, rule.work, rule.nearest
    distances, code, other = rule.distances[option], problem.labels[option], np.int32(twin)
    for i in range(len(wanted)):
        distance, is_friend, score = distances[i], wanted[i] == code, work[SCORE, i]
        friend, enemy = work[FRIEND, i], work[ENEMY, i]
        next_friend, next_enemy = work[NEXT_FRIEND, i], work[NEXT_ENEMY, i]
        as_friend, as_enemy = distance if is_friend else FAR, FAR if is_friend else distance
        beside = _margin_score(min(friend, as_friend), min(enemy, as_enemy))
        friend = next_friend if nearest[FRIEND, i] == other else friend
        enemy = next_enemy if nearest[ENEMY, i] == other else enemy
        instead = _margin_score(min(friend, as_friend), min(enemy, as_enemy))
        added += weights[i] * (beside - score)
        replaced += weights[i] * (instead - score)
    return float(added) / 2, float(replaced) / 2
