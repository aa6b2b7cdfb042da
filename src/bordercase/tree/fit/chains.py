"""Chains of annealing rounds, from one typical case a class to a full tree."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.base.threads import in_parallel
from bordercase.kernels.tree_arrays import NONE
from bordercase.tree.fit.anneal import Round, anneal
from bordercase.tree.fit.candidates import Candidates
from bordercase.tree.fit.case_loss import edge_loss
from bordercase.tree.fit.draft import PARENT, ROW, draft_of
from bordercase.tree.fit.ledger import ledger_of
from bordercase.tree.fit.probes import Probes
from bordercase.tree.shape import Shape

# A chain's work in distances, for USUAL_BUDGET cases. Four times as much lowers the loss by 1%.
WORK, USUAL_BUDGET = 2.7e8, 50
# Less is spent where there are fewer candidates than this, or points wider than this.
FULL_CHOICE, USUAL_WIDTH = 1500, 64
# Probes in all, and the most coordinates that they may take together.
PROBES, PROBE_CELLS = 64_000, 16_000_000
# From the first round to the last: the heat (times the budget), and the share of the probes in use.
HEAT, PROBE_SHARE = (0.12, 0.001), (0.06, 0.45)
# An update starts cooler, so that the edges that people know stay too.
UPDATE_HEAT = (0.04, 0.001)
# The last rounds use all the probes and all the slots.
ROUNDS, LAST_ROUNDS = 24, 2
# After every few rounds, all chains go on from the best one. Their number is fixed, and not that of
# the threads, so that the tree is the same whatever theirs is.
CHAINS, RACE_ROUNDS = 2, 2
# Of every this many slots, one is kept free for new cases to try.
SLOTS_PER_SPARE = 25


class Chain(NamedTuple):
    slots: Ints
    rent: float = 0.0
    loss: float = np.inf


class Effort(NamedTuple):
    work: float  # of a chain, in distances
    probes: int
    updating: bool
    pinned: int = 0  # the first slots: a root and all its children, which stay as they are


def effort_for(candidates: Candidates, budget: int, updating: bool) -> Effort:
    rows, width = candidates.points.shape
    share = np.clip(rows / FULL_CHOICE, 0.02, 1)
    work = WORK * share * (budget / USUAL_BUDGET) ** (1 / 3) / max(1, width / USUAL_WIDTH)
    return Effort(work, int(min(PROBES * share**0.5, PROBE_CELLS / width)), updating)


def improved(
    slots: Ints,
    candidates: Candidates,
    probes: Probes,
    effort: Effort,
    rng: np.random.Generator,
    advance: Callable[[float], None],
) -> Ints:
    """The best slots that the chains reach from these. `advance` is told of a total of 1."""
    chains, budget = [Chain(slots)] * CHAINS, slots.shape[1]
    for number in range(ROUNDS):
        progress, last = number / (ROUNDS - 1), number >= ROUNDS - LAST_ROUNDS
        size = len(probes.points)
        if not last:
            size = min(size, int(effort.probes * _between(PROBE_SHARE, progress)) + 1)
        run = probes.run(int(rng.integers(len(probes.points) - size + 1)), size)
        plan = Round(
            work=int(effort.work / ROUNDS),
            heat=_between(UPDATE_HEAT if effort.updating else HEAT, progress) / budget,
            anchors=int(np.count_nonzero(candidates.typical)),
            spare=0 if last else max(2, budget // SLOTS_PER_SPARE),
            edges=edge_loss(chains[0].slots, candidates),
            pinned=effort.pinned,
        )
        dice = rng.integers(2**63, size=(CHAINS, 1), dtype=np.uint64)
        step = partial(_one_round, candidates, run, plan)
        chains = list(in_parallel(step, zip(chains, dice, strict=True)))
        if (ROUNDS - 1 - number) % RACE_ROUNDS == 0:
            chains = [min(chains, key=lambda chain: chain.loss)] * CHAINS
        advance(1 / ROUNDS)
    return chains[0].slots


def _between(ends: tuple[float, float], progress: float) -> float:
    return float(ends[0] * (ends[1] / ends[0]) ** progress)


def _one_round(
    candidates: Candidates, probes: Probes, plan: Round, task: tuple[Chain, Array]
) -> Chain:
    chain, dice = task
    draft, budget = draft_of(chain.slots, candidates), chain.slots.shape[1]
    ledger = ledger_of(probes, budget, len(candidates.typical))
    loss, rent = anneal(draft, candidates, ledger, plan, chain.rent if plan.spare else 0.0, dice)
    return Chain(draft.now, rent, loss)


def shape_of(slots: Ints, positions: Ints) -> Shape:
    filled = np.flatnonzero(slots[ROW] != NONE)
    parents = slots[PARENT, filled]
    new_parents = np.where(parents == NONE, NONE, np.searchsorted(filled, parents))
    return Shape(positions[slots[ROW, filled]], new_parents)
