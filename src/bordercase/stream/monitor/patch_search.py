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
from bordercase.kernels import simd
from bordercase.kernels.compile import inlined, kernel, reduction, subkernel
from bordercase.kernels.simd import LANES, broadcast, if_less, load, store
from bordercase.stream.learner.arrays import TERM, CaseArrays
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
# A case of another label is in a row's very spot if it is nearer than this share of the distance to
# a case of the row's label. No addition can win that row while the case stays.
SAME_SPOT = np.float32(0.001)
# The lines of the working space, each with a number for every row: the distances to the nearest
# case of the wanted label and to the nearest of another, those to the second nearest, which options
# the nearest are, and the row's score and weight.
FRIEND, ENEMY, NEXT_FRIEND, NEXT_ENEMY, WHICH_FRIEND, WHICH_ENEMY, SCORE, WEIGHT = range(8)
# Farther than any case can be, and nearer.
FAR, TINY = np.float32(1e6), np.float32(1e-20)


class PatchProblem(NamedTuple):
    """What a patch may use, and the rows that it is judged on."""

    options: Array  # options x features, before scaling
    labels: Ints  # by option
    offered: Ints  # for the first options, those on offer: a row that is equal and wants the label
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


class SearchState(NamedTuple):
    """The rule as the search has it now. Rows without weight fill up the last block of LANES."""

    statuses: Ints  # by option
    points: Floats  # the rows, scaled: features x rows
    distances: Floats  # options x rows
    work: Floats  # see FRIEND
    wanted: Ints
    removal_gains: Array  # by option
    last_gains: Array  # by option on offer: that of its best move, when it was last worked out
    terms: Array  # of the option that is being measured


def search_patch(problem: PatchProblem, metric: CaseArrays, prices: Prices) -> tuple[float, Ints]:
    """The weight of the rows won less the prices paid, and what has become of each option."""
    options, rows = len(problem.labels), -(-len(problem.wanted) // LANES) * LANES
    rule = SearchState(
        statuses=np.empty(options, np.int8),
        points=np.zeros((len(metric.features), rows), np.float32),
        distances=np.empty((options, rows), np.float32),
        work=np.zeros((WEIGHT + 1, rows), np.float32),
        wanted=np.zeros(rows, np.int32),
        removal_gains=np.empty(options),
        last_gains=np.empty(options),
        terms=np.empty(len(metric.features), TERM),
    )
    statuses = np.empty(options, np.int8)
    return _search(problem, metric, prices, rule, statuses), statuses


@subkernel
def _measure(problem: PatchProblem, metric: CaseArrays, rule: SearchState) -> None:
    """As `neighbors.measure`, but that a feature which a row lacks adds the same to all options."""
    terms, count, blocks = rule.terms, 0, rule.work.shape[1] // LANES
    for j in range(min(problem.rows.shape[1], len(metric.features))):
        if metric.features[j].weight > 0:
            term, count = terms[count], count + 1
            term.feature, term.weight = j, metric.features[j].weight
            term.cap = MISMATCH if metric.features[j].is_category else MAX_GAP
            for i in range(len(problem.rows)):
                rule.points[j, i] = scaled(metric, j, problem.rows[i, j])
    for option in range(len(problem.options)):
        for t in range(count):
            term = terms[t]
            point = scaled(metric, term.feature, problem.options[option, term.feature])
            expected = MISMATCH if term.cap == MISMATCH else 1.0
            term.point, term.if_missing = (
                (0.0, expected) if math.isnan(point) else (float(point), 0.0)
            )
        for block in range(blocks):
            total = broadcast(0.0)
            for t in range(count):
                term = terms[t]
                points, cap = load(rule.points, term.feature * blocks + block), broadcast(term.cap)
                gap = simd.add_squared_gap(
                    broadcast(term.if_missing), points, broadcast(term.point)
                )
                total = simd.add_product(total, if_less(gap, cap, gap, cap), broadcast(term.weight))
            store(rule.distances, option * blocks + block, total)


@kernel
def _search(
    problem: PatchProblem,
    metric: CaseArrays,
    prices: Prices,
    rule: SearchState,
    best_statuses: Ints,
) -> float:
    statuses, best, forced = rule.statuses, -np.inf, NONE
    _measure(problem, metric, rule)
    for i in range(len(problem.wanted)):
        rule.wanted[i], rule.work[WEIGHT, i] = problem.wanted[i], problem.weights[i]
    for option in range(len(statuses)):
        statuses[option] = ON_OFFER if option < len(problem.offered) else KEPT
    while True:
        score = _local_search(problem, prices, rule, forced)
        if score <= best:
            return best
        best = score
        for option in range(len(statuses)):
            best_statuses[option] = statuses[option]
        forced = _best_forced_addition(problem, prices, rule)
        if forced == NONE:
            return best
        statuses[forced] = ADDED


@subkernel
def _local_search(problem: PatchProblem, prices: Prices, rule: SearchState, forced: int) -> float:
    """Make moves while they pay, and return the score. The `forced` case stays."""
    statuses, afresh = rule.statuses, True
    while True:
        _find_nearest(problem, rule)
        cases, edits, score = 0, 0, 0.0
        for option in range(len(statuses)):
            cases += statuses[option] <= ADDED
            if statuses[option] == ADDED or statuses[option] >= HARMFUL:
                score -= _edit_price(prices, edits) + problem.removal_costs[option]
                edits += 1
        score += _score_rows(problem, rule)
        for option in range(len(statuses) if afresh else 0):
            rule.last_gains[option] = np.inf
        coming, going = _best_move(problem, prices, rule, forced, cases, _edit_price(prices, edits))
        if coming == going and afresh:
            return score - prices.case * cases
        afresh = coming == going
        if coming != NONE:
            statuses[coming] = ADDED
        if going != NONE:
            alone = HARMFUL if rule.removal_gains[going] > 0 else NEEDLESS
            gone = alone
            if coming != NONE:
                gone = REPLACED if problem.labels[coming] == problem.labels[going] else HARMFUL
            statuses[going] = WITHDRAWN if statuses[going] == ADDED else gone


@inlined
def _best_move(
    problem: PatchProblem, prices: Prices, rule: SearchState, forced: int, cases: int, price: float
) -> tuple[int, int]:
    """The option to add and the one to remove. Both are NONE if no move pays.

    A gain seldom grows as other moves are made, so an option is passed over if its last was small.
    """
    statuses, best, coming, going = rule.statuses, 0.0, NONE, NONE
    for option in range(len(statuses)):
        if statuses[option] <= ADDED and option != forced:
            cost = _removal_cost(statuses, problem.removal_costs, option, price)
            gain = rule.removal_gains[option] + prices.case - cost
            if gain > best:
                best, coming, going = gain, NONE, option
        elif statuses[option] == ON_OFFER and rule.last_gains[option] > best:
            replaceable = _replaceable_by(problem, rule, option)
            added, replaced = _gains(problem, rule, option, replaceable)
            gain = rule.last_gains[option] = added - prices.case - price
            if gain > best and cases < prices.max_cases:
                best, coming, going = gain, option, NONE
            if replaceable not in (NONE, forced):
                gain = (
                    replaced
                    - price
                    - _removal_cost(statuses, problem.removal_costs, replaceable, price)
                )
                rule.last_gains[option] = max(rule.last_gains[option], gain)
                if gain > best:
                    best, coming, going = gain, option, replaceable
    return coming, going


@subkernel
def _best_forced_addition(problem: PatchProblem, prices: Prices, rule: SearchState) -> int:
    """The option that would win most if it lost nothing, if that could pay for a fence."""
    cases = 0
    for option in range(len(rule.statuses)):
        cases += rule.statuses[option] <= ADDED
    best, chosen = FENCE * prices.case, NONE
    for option in range(len(problem.offered) if cases < prices.max_cases else 0):
        if rule.statuses[option] == ON_OFFER:
            gain = _gain_without_losses(problem, rule, option)
            if gain > best:
                best, chosen = gain, option
    return chosen


@inlined
def _edit_price(prices: Prices, edits: int) -> float:
    return prices.edit * (1 + (edits / prices.doubling) ** 2)


@inlined
def _removal_cost(statuses: Ints, removal_costs: Floats, option: int, price: float) -> float:
    """To take an addition back saves an edit."""
    return -price if statuses[option] == ADDED else price + float(removal_costs[option])


@inlined
def _find_nearest(problem: PatchProblem, rule: SearchState) -> None:
    work, blocks, far = rule.work, rule.work.shape[1] // LANES, broadcast(FAR)
    for side in (FRIEND, ENEMY):
        for block in range(blocks):
            # Without any case a row is lost, as no answer is a wrong one.
            first = second = broadcast(FAR if side == FRIEND else FAR / 100)
            which, wanted = broadcast(float(NONE)), load(rule.wanted, block)
            for option in range(len(rule.statuses)):
                if rule.statuses[option] <= ADDED:
                    own = load(rule.distances, option * blocks + block)
                    if_same, if_other = (own, far) if side == FRIEND else (far, own)
                    own = simd.if_equal(
                        wanted, broadcast(problem.labels[option]), if_same, if_other
                    )
                    second = if_less(own, first, first, if_less(own, second, own, second))
                    which = if_less(own, first, broadcast(float(option)), which)
                    first = if_less(own, first, own, first)
            store(work, side * blocks + block, first)
            store(work, (NEXT_FRIEND + side) * blocks + block, second)
            store(work, (WHICH_FRIEND + side) * blocks + block, which)


@inlined
def _margin_score(friend: np.float32, enemy: np.float32) -> np.float32:
    """From -1 for a row that is clearly lost, through 0 for a tie, to 1."""
    margin = STEEPNESS * (enemy - friend) / (enemy + friend + TINY)
    return min(max(margin, np.float32(-1)), np.float32(1))


@inlined
def _score_rows(problem: PatchProblem, rule: SearchState) -> float:
    """The rows' total score. Notes each row's, and what the removal of each case would gain."""
    work, total = rule.work, 0.0
    for option in range(len(rule.statuses)):
        rule.removal_gains[option] = 0
    for i in range(len(problem.wanted)):
        friend, enemy, weight = work[FRIEND, i], work[ENEMY, i], problem.weights[i]
        score = work[SCORE, i] = _margin_score(friend, enemy)
        total += weight * score / 2
        if work[WHICH_FRIEND, i] != NONE:
            without = _margin_score(work[NEXT_FRIEND, i], enemy)
            rule.removal_gains[int(work[WHICH_FRIEND, i])] += weight * (without - score) / 2
        if work[WHICH_ENEMY, i] != NONE:
            without = _margin_score(friend, work[NEXT_ENEMY, i])
            rule.removal_gains[int(work[WHICH_ENEMY, i])] += weight * (without - score) / 2
    return total


@inlined
def _replaceable_by(problem: PatchProblem, rule: SearchState, option: int) -> int:
    """The case that an option would replace: one in its spot, else the nearest of its label."""
    row = problem.offered[option]
    in_its_spot = rule.work[ENEMY, row] <= SAME_SPOT * min(rule.work[FRIEND, row], np.float32(1))
    return int(rule.work[WHICH_ENEMY if in_its_spot else WHICH_FRIEND, row])


@reduction
def _gain_without_losses(problem: PatchProblem, rule: SearchState, option: int) -> float:
    won, code, distances = np.float32(0), problem.labels[option], rule.distances[option]
    for i in range(len(problem.wanted)):
        wins = (distances[i] <= rule.work[ENEMY, i]) & (rule.work[SCORE, i] <= 0)
        won += problem.weights[i] * np.float32(wins & (problem.wanted[i] == code))
    return float(won)


@reduction
def _gains(
    problem: PatchProblem, rule: SearchState, option: int, replaceable: int
) -> tuple[float, float]:
    """What adding an option wins, and what it wins in the place of the `replaceable` case."""
    added = replaced = np.float32(0)
    wanted, weights, work = rule.wanted, rule.work[WEIGHT], rule.work
    distances, code, other = rule.distances[option], problem.labels[option], np.float32(replaceable)
    for i in range(len(wanted)):
        distance, is_friend, score = distances[i], wanted[i] == code, work[SCORE, i]
        friend, enemy = work[FRIEND, i], work[ENEMY, i]
        next_friend, next_enemy = work[NEXT_FRIEND, i], work[NEXT_ENEMY, i]
        as_friend, as_enemy = distance if is_friend else FAR, FAR if is_friend else distance
        beside = _margin_score(min(friend, as_friend), min(enemy, as_enemy))
        friend = next_friend if work[WHICH_FRIEND, i] == other else friend
        enemy = next_enemy if work[WHICH_ENEMY, i] == other else enemy
        instead = _margin_score(min(friend, as_friend), min(enemy, as_enemy))
        added += weights[i] * (beside - score)
        replaced += weights[i] * (instead - score)
    return float(added) / 2, float(replaced) / 2
