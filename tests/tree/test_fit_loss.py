"""The annealer redoes only the queries that a move touches. These tests redo them all."""

import naive
import numpy as np
import pytest
import samples

from bordercase.tree.fit import loss as weights
from bordercase.tree.fit.annealing import Round, anneal
from bordercase.tree.fit.candidates import Scope, draw_candidates
from bordercase.tree.fit.coverage import Originals
from bordercase.tree.fit.editable_tree import editable_tree
from bordercase.tree.fit.loss import EdgeLoss
from bordercase.tree.fit.queries import draw_queries
from bordercase.tree.space import Space

EDGES = EdgeLoss(low=0.2, high=0.6, slope=0.03, base=0.01)


def slow_loss(slots, candidates, queries):
    rows, parents = slots
    cases = candidates.points[rows]
    classes = np.where(rows == -1, -2, candidates.classes[rows])
    parents = np.where(rows == -1, -2, parents)
    terms, found = {True: [], False: []}, []
    for point, own, second, contested in zip(*queries[:4], strict=True):
        support, rival = (
            naive.nearest(point, cases, naive.of_class(classes, c)) for c in (own, second)
        )
        final = naive.descent(point, cases, parents)[-1]
        away = [naive.distance(point, cases[case]) for case in (support, rival, final)]
        term = queries.weights.typical * away[0]
        if contested:
            term = queries.weights.near * (away[0] + away[1]) / 2 + queries.weights.final * away[2]
        terms[contested].append(term + queries.weights.miss * (classes[final] != own))
        found.append((support, rival, final))
    loss = np.mean(terms[True]) + np.mean(terms[False])
    for case in np.flatnonzero(rows != -1):
        length = 0 if parents[case] == -1 else naive.distance(cases[case], cases[parents[case]])
        loss += EDGES.slope * (np.clip(length, EDGES.low, EDGES.high) - EDGES.high)
        loss += EDGES.base * (length - 1)
    return loss + slow_likeness_loss(slots, candidates), np.array(found).T


def slow_likeness_loss(slots, candidates):
    costs, looks, probes = candidates.coverage
    rows, parents = slots[:, slots[0] != -1]
    classes = candidates.classes[rows]
    loss = sum(costs[rows[classes == own]].min(axis=0).sum(dtype=float) for own in set(classes))
    pulls = probes.pulls[rows].astype(float)
    foreign = (pulls * (classes[:, None] != probes.classes)).sum(axis=0)
    loss += probes.weights @ (foreign / pulls.sum(axis=0))
    for row, above in zip(rows[parents != -1], slots[0, parents[parents != -1]], strict=True):
        facing = 1 - naive.distance(*candidates.points[[row, above]]) / weights.PAIR_LENGTH
        if looks.size and facing > 0:
            unlike = naive.distance(*looks[[row, above]]) - weights.UNLIKE
            loss += weights.PAIR_WEIGHT / 24 * facing * unlike
    return loss


@pytest.fixture(scope="module", params=["scores", "likeness"])
def problem(request):
    rows = samples.rows(600).replace(features=np.random.default_rng(0).normal(size=(600, 5)))
    space = Space.of(request.param, rows, 0)
    [(candidates, _)] = draw_candidates(
        [Scope(rows, 24)], Originals(rows, nobody := np.empty(0, int)), space, 0, nobody
    )
    queries = draw_queries(rows, space, candidates.typical > 0, 700, np.random.default_rng(0))
    slots = np.full((2, 24), -1)
    slots[:, :4] = candidates.starts[:4], [-1, 0, 0, 0]
    return slots, candidates, queries


def run(slots, candidates, queries, temperature, seed, work=2_000_000):
    tree, cache = editable_tree(slots, candidates), weights.empty_cache(queries, 24, 4)
    plan = Round(work=work, temperature=temperature, prototypes=4, spare=3, edges=EDGES)
    loss, _ = anneal(tree, candidates, cache, plan, 0.0, np.array([seed], np.uint64))
    return loss, tree.now, cache.cases


@pytest.mark.parametrize("temperature", [1e-4, 1e-2, 1.0, 100.0])
def test_after_thousands_of_moves_the_cache_is_that_of_the_tree(problem, temperature):
    start, candidates, queries = problem
    loss, slots, cases = run(start, candidates, queries, temperature, seed=1)
    expected_loss, expected_cases = slow_loss(slots, candidates, queries)
    assert (slots[0] != -1).sum() > 8
    np.testing.assert_array_equal(cases, expected_cases)
    assert loss == pytest.approx(expected_loss, abs=1e-4)


def test_at_temperature_0_no_accepted_move_raises_the_loss(problem):
    slots, candidates, queries = problem
    losses = [slow_loss(slots, candidates, queries)[0]]
    for seed in range(300):
        loss, slots, _ = run(slots, candidates, queries, 0.0, seed, work=3000)
        losses.append(loss)
    assert np.diff(losses).max() < 1e-5
    assert losses[-1] < 0.7 * losses[0]
