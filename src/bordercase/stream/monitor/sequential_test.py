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
from bordercase.kernels.compile import kernel
from bordercase.schema.classes import MISSING
from bordercase.stream.learner.arrays import record

# Small stakes notice a slight and lasting lead, large ones a sudden one.
STAKES = (0.08, 0.18, 0.85)
# The most that is paid at once, so that a long calm cannot stand in for evidence.
MAX_CREDIT = 50.0
# While an update is held back, wealth stops at this multiple of the threshold, so it can expire.
MAX_WEALTH = 1e4
# A young candidate is sure to improve. Over these first rows, the threshold rises from this share.
WARM_UP, FIRST_THRESHOLD = 2500, 0.001
# A streak loses a little with each row, so that a sudden lead is not dated back to stray wins.
STREAK_DECAY = 0.02

# `streak` is what one unit has become since row `since`, where the bettor's best streak began.
# It only dates the lead, for the explanation. The counts are of the labelled rows since then.
BET = record(wealth="f8", streak="f8", since="i8", labelled="i8", old_errors="i8", new_errors="i8")
STATUS = record(
    patience="f8",
    rows="i8",  # the number of the next row
    last_bet="i8",
    not_before="i8",  # no alarm is raised before this row
    served_from="i8",  # the first row that the reference served
    edits_read="i8",  # of the candidate's log
)
SEEN = record(row="i8", label="i4", served="i4")


class SequentialTest(NamedTuple):
    status: Array
    bets: Array
    seen: Array  # a ring of the latest rows


def new_test(patience: float, window: int, first_row: int) -> SequentialTest:
    status = np.zeros(1, STATUS)
    status[["rows", "last_bet", "served_from"]], status["patience"] = first_row, patience
    return SequentialTest(status, np.zeros(len(STAKES), BET), np.zeros(window, SEEN))


@kernel
def observe(test: SequentialTest, label: int, served: int, candidate: int) -> bool:
    """Settle the bets on one row. Returns whether the alarm goes off, which calls for an update."""
    status, wealth = test.status[0], 0.0
    seen = test.seen[status.rows % len(test.seen)]
    seen.row, seen.label, seen.served = status.rows, label, served
    status.rows += 1
    if label == MISSING:
        return False
    won = int(candidate == label) - int(served == label)
    credit = min(status.rows - status.last_bet, MAX_CREDIT) if won else 0.0
    for b in range(len(STAKES)):
        bet = test.bets[b]
        if won > 0 and bet.streak <= 1:
            bet.streak, bet.since = 1.0, status.rows - 1
            bet.labelled = bet.old_errors = bet.new_errors = 0
        growth, ceiling = 1 + STAKES[b] * won, MAX_WEALTH * status.patience
        bet.wealth = min((bet.wealth + credit) * growth, ceiling)
        bet.streak = min(bet.streak * growth * (1 - STREAK_DECAY * STAKES[b] ** 2), ceiling)
        bet.labelled += 1
        bet.old_errors += served != label
        bet.new_errors += candidate != label
        wealth += bet.wealth / len(STAKES)
    if won:
        status.last_bet = status.rows
    threshold = status.patience * min(1.0, max(FIRST_THRESHOLD, (status.rows / WARM_UP) ** 3))
    return bool(wealth >= threshold and status.rows >= status.not_before)
