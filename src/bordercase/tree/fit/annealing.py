"""Simulated annealing: rounds of random moves at a falling temperature, in competing chains."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.base.threads import in_parallel
from bordercase.kernels.compile import kernel
from bordercase.kernels.tree_arrays import FINAL, NONE
from bordercase.tree.fit.candidates import Candidates
from bordercase.tree.fit.editable_tree import (
    PARENT,
    ROW,
    EditableTree,
    editable_tree,
    end_move,
    is_valid,
)
from bordercase.tree.fit.loss import (
    EdgeLoss,
    LossCache,
    apply_changes,
    case_term,
    change_in_cases,
    change_in_coverage,
    coverage_loss,
    edge_loss,
    empty_cache,
    fill_cache,
    keep_pulls,
    query_loss,
    sum_pulls,
)
from bordercase.tree.fit.loss_delta import try_move
from bordercase.tree.fit.moves import next_uniform, propose
from bordercase.tree.fit.queries import Queries
from bordercase.tree.fit.weights import USUAL_NEAR
from bordercase.tree.shape import Shape

# A chain's work in distances, for USUAL_BUDGET cases. Four times as much lowers the loss by 1%.
WORK, USUAL_BUDGET = 2.7e8, 50
# Less is spent where there are fewer candidates than this, or points wider than this.
FULL_CHOICE, USUAL_WIDTH = 1500, 64
# Queries in all, and the most coordinates that they may take together.
QUERIES, QUERY_CELLS = 64_000, 16_000_000
# From the first round to the last: the temperature times the budget, and the share of the queries.
TEMPERATURE, QUERY_SHARE = (0.12, 0.001), (0.06, 0.45)
# An update starts cooler, so that the edges that people know stay too.
UPDATE_TEMPERATURE = (0.04, 0.001)
# The last rounds use all the queries and all the slots.
ROUNDS, LAST_ROUNDS = 24, 2
# After every few rounds, all chains go on from the best one. Their number is fixed, and not that of
# the threads, so that the tree is the same whatever theirs is.
CHAINS, RACE_ROUNDS = 2, 2
# Of every this many slots, one is kept free for new cases to try.
SLOTS_PER_SPARE = 25
# Making a move takes about as long as this many distances, and one more for every two targets.
MOVE_WORK = 150
# How fast the penalty for a case follows the demand for slots: this times the temperature a move.
PENALTY_STEP = 0.002


class Chain(NamedTuple):
    slots: Ints
    penalty: float = 0.0
    loss: float = np.inf
    near: float = USUAL_NEAR  # the contested queries' mean distance to their supports and rivals


class Effort(NamedTuple):
    work: float  # of a chain, in distances
    queries: int
    updating: bool
    pinned: int = 0  # the first slots: a root and all its children, which stay as they are


class Round(NamedTuple):
    work: int  # in distances, and not in seconds, so that a busy machine gives the same tree
    temperature: float
    prototypes: int  # the first slots, one for each class, which always hold a typical row
    spare: int  # slots to keep empty
    edges: EdgeLoss
    pinned: int = 0  # the first slots: a root and all its children, which stay as they are


def effort_for(candidates: Candidates, budget: int, updating: bool) -> Effort:
    rows, width = candidates.points.shape
    share = np.clip(rows / FULL_CHOICE, 0.02, 1)
    work = WORK * share * (budget / USUAL_BUDGET) ** (1 / 3) / max(1, width / USUAL_WIDTH)
    return Effort(work, int(min(QUERIES * share**0.5, QUERY_CELLS / width)), updating)


def optimize(
    slots: Ints,
    candidates: Candidates,
    queries: Queries,
    effort: Effort,
    rng: np.random.Generator,
    advance: Callable[[float], None],
) -> Ints:
    """The best slots that the chains reach from these. `advance` is told of a total of 1."""
    chains, budget = [Chain(slots)] * CHAINS, slots.shape[1]
    for number in range(ROUNDS):
        progress, last = number / (ROUNDS - 1), number >= ROUNDS - LAST_ROUNDS
        size = len(queries.points)
        if not last:
            size = min(size, int(effort.queries * _geometric(QUERY_SHARE, progress)) + 1)
        run = queries.window(int(rng.integers(len(queries.points) - size + 1)), size)
        run = run._replace(weights=run.weights.at(chains[0].near))
        plan = Round(
            work=int(effort.work * queries.weights.effort / ROUNDS),
            temperature=_geometric(UPDATE_TEMPERATURE if effort.updating else TEMPERATURE, progress)
            * queries.weights.heat
            / budget,
            prototypes=int(np.count_nonzero(candidates.typical)),
            spare=0 if last else max(2, budget // SLOTS_PER_SPARE),
            edges=edge_loss(chains[0].slots, candidates, queries.weights.median_edge),
            pinned=effort.pinned,
        )
        rng_state = rng.integers(2**63, size=(CHAINS, 1), dtype=np.uint64)
        step = partial(_one_round, candidates, run, plan)
        chains = list(in_parallel(step, zip(chains, rng_state, strict=True)))
        if (ROUNDS - 1 - number) % RACE_ROUNDS == 0:
            chains = [min(chains, key=lambda chain: chain.loss)] * CHAINS
        advance(1 / ROUNDS)
    return chains[0].slots


def _geometric(ends: tuple[float, float], progress: float) -> float:
    return float(ends[0] * (ends[1] / ends[0]) ** progress)


def _one_round(
    candidates: Candidates, queries: Queries, plan: Round, task: tuple[Chain, Array]
) -> Chain:
    chain, rng_state = task
    tree, budget = editable_tree(chain.slots, candidates), chain.slots.shape[1]
    cache = empty_cache(queries, budget, len(candidates.typical))
    loss, penalty = anneal(
        tree, candidates, cache, plan, chain.penalty if plan.spare else 0.0, rng_state
    )
    away = cache.terms[:FINAL, queries.runner_up != NONE]
    return Chain(tree.now, penalty, loss, float(away.mean()) if away.size else chain.near)


def shape_of(slots: Ints, positions: Ints) -> Shape:
    filled = np.flatnonzero(slots[ROW] != NONE)
    parents = slots[PARENT, filled]
    new_parents = np.where(parents == NONE, NONE, np.searchsorted(filled, parents))
    return Shape(positions[slots[ROW, filled]], new_parents)


@kernel
def anneal(
    tree: EditableTree,
    candidates: Candidates,
    cache: LossCache,
    plan: Round,
    penalty: float,
    rng_state: Array,
) -> tuple[float, float]:
    """Try moves until the work is spent. Returns the loss, and the penalty to go on with.

    Each case adds a penalty, which rises until the least useful leave `plan.spare` slots free.
    That moves a case in two likely steps, out and in, where a single jump would seldom succeed.
    """
    fill_cache(cache, tree)
    work, vacant, coverage = plan.work, 0, candidates.coverage
    sum_pulls(tree, coverage)
    for slot in range(len(tree.classes)):
        vacant += tree.now[ROW, slot] == NONE
    while work > 0:
        work -= MOVE_WORK + coverage.costs.shape[1] // 2
        step = PENALTY_STEP if vacant < plan.spare else -PENALTY_STEP
        penalty = max(0.0, penalty + plan.temperature * step)
        propose(tree, candidates, cache, plan.prototypes, rng_state)
        changes = NONE
        if tree.edited[0] and is_valid(tree, plan.pinned):
            allowed = -plan.temperature * np.log(1 - next_uniform(rng_state))
            allowed -= change_in_cases(tree, candidates, plan.edges, penalty)
            allowed -= change_in_coverage(tree, coverage)
            changes, spent = try_move(cache, tree, allowed)
            work -= spent
        if changes != NONE:
            apply_changes(cache, tree, changes)
            keep_pulls(tree)
            for at in range(1, tree.edited[0] + 1):
                vacant += tree.now[ROW, tree.edited[at]] == NONE
                vacant -= tree.kept[ROW, tree.edited[at]] == NONE
        end_move(tree, candidates, changes != NONE)
    loss = query_loss(cache) + coverage_loss(tree, coverage)
    for slot in range(len(tree.classes)):
        loss += case_term(tree.now, candidates, slot, plan.edges, 0.0)
    return loss, penalty
