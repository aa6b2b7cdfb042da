"""The rows that stand for a region, a class or a group, and its likeliest causes."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints, is_in_sorted
from bordercase.change.conditions import Condition
from bordercase.change.pairing import Pairing
from bordercase.change.training.causes import Cause, TrainingChanges
from bordercase.change.transitions import BROKEN, FIXED, OTHER, Transitions
from bordercase.rows.predictions import Row, with_item
from bordercase.schema.classes import Name
from bordercase.sources.fetching import in_groups, rows_at
from bordercase.sources.sampling import BottomK

OUTCOMES = ("broken", "fixed", "changed")
# Witnesses of each outcome in a set, and the most rows of an outcome that they are chosen from.
WITNESSES, CANDIDATES = 3, 2000


class TypicalRow(NamedTuple):
    """A row that stands for others, as each model scored it.

    Attributes:
        id: The row's id.
        old: The row with the old model's scores.
        new: The row with the new model's scores.
        outcome: Whether it was broken, fixed or only changed.
    """

    id: Name
    old: Row
    new: Row
    outcome: str

    @property
    def label(self) -> Name | None:
        """Its label, from either side."""
        return self.old.label if self.new.label is None else self.new.label

    @property
    def row(self) -> Row:
        """The row with the new model's scores, and its item from either side."""
        return with_item(self.new, self.old)

    def summary(self) -> dict[str, Any]:
        classes = {"old": self.old.predicted, "new": self.new.predicted}
        return {"id": self.id, "label": self.label, "outcome": self.outcome, **classes}


class Subject(NamedTuple):
    """Changed rows to be illustrated. Most of them went from class `old` to `new`."""

    old: int
    new: int
    rows: Ints
    conditions: Sequence[Condition] = ()  # that its causes should meet too

    @staticmethod
    def of_harm(
        broken: Ints, transitions: Transitions, conditions: Sequence[Condition] = ()
    ) -> "Subject":
        moves = np.column_stack([transitions.old[broken], transitions.new[broken]])
        kinds, counts = np.unique(
            moves[:: len(moves) // CANDIDATES + 1], axis=0, return_counts=True
        )
        old, new = kinds[counts.argmax()].tolist()
        return Subject(old, new, broken, conditions)


def illustrate(
    subjects: Sequence[Subject],
    pairing: Pairing,
    transitions: Transitions,
    copies: Ints,
    training: TrainingChanges | None,
) -> list[tuple[tuple[TypicalRow, ...], tuple[Cause, ...]]]:
    """Each subject's witnesses and causes. The rows are fetched once for all, and may overlap."""
    if not subjects:
        return []
    samples = [_sample(subject.rows, transitions, copies) for subject in subjects]
    sizes, causes, end = list(map(len, samples)), [], 0
    points = np.empty((4, sum(sizes)), np.float32)  # both models' scores for the two classes
    for (a, b, _, conditions), (old, new) in zip(subjects, _scores(samples, pairing), strict=True):
        points[:, end : (end := end + len(old))] = old[:, a], old[:, b], new[:, a], new[:, b]
        causes.append(training.causes(a, b, (old, new), conditions) if training else ())

    rows = np.concatenate(samples)
    chosen, owners, outcomes = _typical(points, sizes, transitions.outcomes(rows))
    olds, news = (rows_at(side, at[rows[chosen]]) for side, at in pairing.sides)
    witnesses: list[list[TypicalRow]] = [[] for _ in subjects]
    for owner, outcome, before, after in zip(owners, outcomes, olds, news, strict=True):
        row_id = (before if pairing.named_by_old else after).id
        witnesses[owner].append(TypicalRow(row_id, before, after, OUTCOMES[outcome]))
    return list(zip(map(tuple, witnesses), causes, strict=True))


def _scores(samples: list[Ints], pairing: Pairing) -> Iterator[tuple[Array, Array]]:
    """Both models' scores for each sample. Those that share no rows are not held all at once."""
    every, times = np.unique(np.concatenate(samples), return_counts=True)
    if (times == 1).all():
        sides = (
            in_groups(side, [at[rows] for rows in samples], "proba") for side, at in pairing.sides
        )
        yield from zip(*sides, strict=True)
        return
    [old], [new] = (in_groups(side, [at[every]], "proba") for side, at in pairing.sides)
    for rows in samples:
        own = np.searchsorted(every, rows)
        yield old[own], new[own]


def _sample(rows: Ints, transitions: Transitions, copies: Ints) -> Ints:
    """At most CANDIDATES of each outcome, and each row once."""
    if len(copies):
        distinct = rows[~is_in_sorted(rows, copies)]
        rows = distinct if len(distinct) else rows[:1]
    if len(rows) <= CANDIDATES:
        return rows
    outcomes = transitions.outcomes(rows)
    kinds = (rows[outcomes == outcome] for outcome in range(len(OUTCOMES)))
    return np.sort(np.concatenate([own[:: len(own) // CANDIDATES + 1].copy() for own in kinds]))


def _typical(points: Array, sizes: list[int], outcomes: Ints) -> tuple[Ints, Ints, Ints]:
    """In each sample, the rows nearest to the mean of their outcome; their samples and outcomes.

    Rows that were neither broken nor fixed only fill up.
    """
    strata = np.repeat(len(OUTCOMES) * np.arange(len(sizes)), sizes) + outcomes
    counts = np.bincount(strata, minlength=len(OUTCOMES) * len(sizes))
    off_centre = np.zeros(len(strata))
    for line in points:
        means = np.bincount(strata, line, len(counts)) / np.maximum(counts, 1)
        off_centre += np.square(line - means[strata])
    quotas = np.minimum(counts, WITNESSES).reshape(len(sizes), -1)
    quotas[:, OTHER] = 2 * WITNESSES - quotas[:, BROKEN] - quotas[:, FIXED]
    nearest = BottomK(quotas.ravel())
    nearest.offer(np.arange(len(strata)), strata, off_centre)
    chosen, strata, _ = nearest.kept()
    return chosen, *np.divmod(strata, len(OUTCOMES))
