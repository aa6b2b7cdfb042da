"""The sequential test of whether the candidate is better than the reference.

On each row where exactly one of the two is right, each of a few bettors stakes a fixed share of
its wealth on the candidate. While the candidate is no better, no bet gains on average. A lead may
begin at any time, so each bettor is also paid at most one unit a row (the Shiryaev-Roberts rule).
Their mean wealth, less the rows passed, is then a supermartingale: on average it takes `patience`
rows or more to reach `patience`.

A rare class is lost among all rows, so each class has bettors of its own. They make the same bet,
but only on rows that one of the two models gives their class. They share in the one unit a row, so
the promise covers them too.
"""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.kernels.compile import inlined, kernel
from bordercase.schema.classes import MISSING
from bordercase.schema.label_encoder import MAX_STREAM_CLASSES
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
# The share of the pay that goes to the classes' bettors, and their stakes. More pay notices a rare
# class sooner, and all else later.
CLASS_PAY, CLASS_STAKES = 0.1, (0.3, 0.85)
# The most rows that a class's bettors are paid for at once.
MAX_CLASS_CREDIT = 5000.0
# What `observe` returns at the step `review_at`, without an alarm, and with one on all rows. With
# an alarm for a class, it returns the class.
REVIEW, NO_ALARM, ALL_ROWS = -3, -2, -1

# `streak` is what one unit has become since row `since`, where the bettor's best streak began.
# It only dates the lead, for the explanation. The counts are of the labelled rows since then.
BET = record(wealth="f8", streak="f8", since="i8", labelled="i8", old_errors="i8", new_errors="i8")
# A step is a row that the test has observed. Its clock starts at the stream's first row.
STATUS = record(
    patience="f8",
    rows="i8",  # the number of the next row
    last_bet="i8",  # a step
    not_before="i8",  # no alarm is raised before this row
    served_from="i8",  # the first step of the reference
    edits_read="i8",  # of the candidate's log
    steps="i8",
    classes="i8",  # that have bettors: none unless `by_class`
    by_class="i8",
    labelled_only="i8",  # whether a row without a label is no step
    review_at="i8",  # the step at which a patch on trial is looked at, or 0
    last_patch="i8",  # the step at which a patch was last searched for
    patch_gap="f8",  # the usual steps between such searches
)
SEEN = record(row="i8", label="i4", served="i4")


class SequentialTest(NamedTuple):
    status: Array
    bets: Array
    seen: Array  # a ring of the latest steps
    class_wealth: Array  # classes x stakes
    class_last_bet: Array


def new_test(
    patience: float, window: int, first_row: int, by_class: bool = False
) -> SequentialTest:
    status = np.zeros(1, STATUS)
    status[["rows", "last_bet", "served_from", "steps", "last_patch"]] = first_row
    status[["by_class", "labelled_only"]], status["patience"] = by_class, patience
    classes = MAX_STREAM_CLASSES * by_class
    return SequentialTest(
        status,
        np.zeros(len(STAKES), BET),
        np.zeros(window, SEEN),
        np.zeros((classes, len(CLASS_STAKES))),
        np.zeros(classes, np.int64),
    )


def places_since(test: SequentialTest, step: int) -> Ints:
    """The places in the ring `seen` of the steps from this one on, as far as it holds them."""
    steps, window = test.status["steps"][0], len(test.seen)
    return np.arange(max(step, steps - window), steps) % window


def restart(test: SequentialTest, gap: int) -> None:
    """The candidate has to prove itself anew, and no alarm is raised for `gap` rows."""
    status = test.status[0]
    test.bets.fill(0)
    status["not_before"], status["last_bet"] = status["rows"] + gap, status["steps"]


@inlined
def is_step(test: SequentialTest, label: int) -> bool:
    return label != MISSING or not test.status[0].labelled_only


@kernel
def observe(test: SequentialTest, row: int, label: int, served: int, candidate: int) -> int:
    """Settle the bets on one row. An alarm calls for an update."""
    status = test.status[0]
    status.rows = max(status.rows, row + 1)
    if is_step(test, label):
        seen = test.seen[status.steps % len(test.seen)]
        seen.row, seen.label, seen.served = row, label, served
        status.steps += 1
    if label == MISSING:
        return NO_ALARM
    threshold = status.patience * min(1.0, max(FIRST_THRESHOLD, (status.steps / WARM_UP) ** 3))
    alarm = REVIEW if 0 < status.review_at <= status.steps else NO_ALARM
    if status.by_class:
        while status.classes <= max(label, served, candidate):
            test.class_last_bet[status.classes] = status.steps - 1
            status.classes += 1
        won = int(candidate == label) - int(served == label)
        for code in (served, candidate):
            if won and code >= 0 and _bet_on_class(test, code, won) >= status.patience and won > 0:
                alarm = code
    if _bet_on_all(test, row, served != label, candidate != label) >= threshold:
        alarm = ALL_ROWS
    return alarm if status.rows >= status.not_before else NO_ALARM


@inlined
def _bet_on_all(test: SequentialTest, row: int, old_wrong: bool, new_wrong: bool) -> float:
    """Returns the bettors' mean wealth."""
    status, wealth, won = test.status[0], 0.0, int(old_wrong) - int(new_wrong)
    credit = min(status.steps - status.last_bet, MAX_CREDIT) if won else 0.0
    credit *= 1 - CLASS_PAY * status.by_class
    for b in range(len(STAKES)):
        bet = test.bets[b]
        if won > 0 and bet.streak <= 1:
            bet.streak, bet.since = 1.0, row
            bet.labelled = bet.old_errors = bet.new_errors = 0
        growth, ceiling = 1 + STAKES[b] * won, MAX_WEALTH * status.patience
        bet.wealth = min((bet.wealth + credit) * growth, ceiling)
        bet.streak = min(bet.streak * growth * (1 - STREAK_DECAY * STAKES[b] ** 2), ceiling)
        bet.labelled += 1
        bet.old_errors += old_wrong
        bet.new_errors += new_wrong
        wealth += bet.wealth / len(STAKES)
    if won:
        status.last_bet = status.steps
    return wealth


@inlined
def _bet_on_class(test: SequentialTest, code: int, won: int) -> float:
    """Likewise, on a row that just one of the two models gives this class."""
    status, wealth, mean = test.status[0], test.class_wealth[code], 0.0
    unpaid = min(status.steps - test.class_last_bet[code], MAX_CLASS_CREDIT)
    credit, test.class_last_bet[code] = unpaid * CLASS_PAY / status.classes, status.steps
    for b in range(len(CLASS_STAKES)):
        grown = (wealth[b] + credit) * (1 + CLASS_STAKES[b] * won)
        wealth[b] = min(grown, MAX_WEALTH * status.patience)
        mean += wealth[b] / len(CLASS_STAKES)
    return mean
