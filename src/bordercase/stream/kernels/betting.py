"""The sequential test of whether the candidate is better than the reference.

On each row where exactly one of the two is right, each of a few bettors stakes a fixed share of
its wealth on the candidate. While the candidate is no better, no bet gains on average. A lead may
begin at any time, so each bettor is also paid at most one unit a row (the Shiryaev-Roberts rule).
Their mean wealth, less the rows passed, is then a supermartingale: on average it takes `patience`
rows or more to reach `patience`.
"""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array
from bordercase.kernels.compile import kernel, subkernel
from bordercase.schema.classes import MISSING

# Small stakes notice a slight and lasting lead, large ones a sudden one.
STAKES = (0.08, 0.18, 0.85)
# The most that is paid at once, so that a long calm cannot stand in for evidence.
MOST_CREDIT = 50.0
# While an update is held back, wealth stops at this multiple of the bound, so that it can expire.
CEILING = 1e4
# A young candidate is sure to improve. Over a stream's first rows the bound rises from this share.
WARM_UP, LOWEST = 2500, 0.001

# `run` is what one unit has become since row `since`, where the bettor's best run began. The
# counts are of the labelled rows of that run. It only dates the lead, for the explanation, and pays
# a toll for each row, so that a sudden lead is not dated back to a few stray wins.
TOLL = 0.02
BET = np.dtype(
    [("wealth", "f8"), ("run", "f8")]
    + [(name, "i8") for name in ("since", "labelled", "old_errors", "new_errors")]
)
GATE = np.dtype(
    [("patience", "f8")]
    + [(name, "i8") for name in ("rows", "last_bet", "not_before", "served_from", "edits_read")]
)
SEEN = np.dtype([("row", "i8"), ("label", "i4"), ("served", "i4")])


class Watch(NamedTuple):
    gate: Array
    bets: Array
    seen: Array  # a ring of the latest rows


def new_watch(patience: float, window: int, first_row: int) -> Watch:
    watch = Watch(np.zeros(1, GATE), np.zeros(len(STAKES), BET), np.zeros(window, SEEN))
    for name in ("rows", "last_bet", "served_from"):
        watch.gate[name] = first_row
    watch.gate["patience"] = patience
    return watch


@kernel
def weigh_row(watch: Watch, label: int, served: int, candidate: int) -> bool:
    return weigh(watch, label, served, candidate)


@subkernel
def weigh(watch: Watch, label: int, served: int, candidate: int) -> bool:
    """Settle the bets on one row. Returns whether it is time to look at an update."""
    gate, wealth = watch.gate[0], 0.0
    seen = watch.seen[gate.rows % len(watch.seen)]
    seen.row, seen.label, seen.served = gate.rows, label, served
    gate.rows += 1
    if label == MISSING:
        return False
    won = int(candidate == label) - int(served == label)
    credit = min(gate.rows - gate.last_bet, MOST_CREDIT) if won else 0.0
    for b in range(len(STAKES)):
        bet = watch.bets[b]
        if won > 0 and bet.run <= 1:
            bet.run, bet.since = 1.0, gate.rows - 1
            bet.labelled = bet.old_errors = bet.new_errors = 0
        growth, ceiling = 1 + STAKES[b] * won, CEILING * gate.patience
        bet.wealth = min((bet.wealth + credit) * growth, ceiling)
        bet.run = min(bet.run * growth * (1 - TOLL * STAKES[b] ** 2), ceiling)
        bet.labelled += 1
        bet.old_errors += served != label
        bet.new_errors += candidate != label
        wealth += bet.wealth / len(STAKES)
    if won:
        gate.last_bet = gate.rows
    bound = gate.patience * min(1.0, max(LOWEST, (gate.rows / WARM_UP) ** 3))
    return bool(wealth >= bound and gate.rows >= gate.not_before)
