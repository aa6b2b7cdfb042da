"""The rows that stand for a region, a class or a group, and its likeliest causes."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints, is_in_sorted
from bordercase.change.conditions import Condition
from bordercase.change.pairing import Pairing
from bordercase.change.training.causes import Cause, TrainingChanges
from bordercase.change.transitions import Transitions
from bordercase.rows.predictions import Row, with_item
from bordercase.schema.classes import Name
from bordercase.sources.fetching import in_groups, rows_at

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


class Illustration(NamedTuple):
    witnesses: tuple[TypicalRow, ...] = ()
    causes: tuple[Cause, ...] = ()


def illustrate(
    subjects: Sequence[Subject],
    pairing: Pairing,
    transitions: Transitions,
    copies: Ints,
    training: TrainingChanges | None,
) -> list[Illustration]:
    """What they need of the rows is fetched once for all subjects, which may overlap."""
    samples = [_sample(subject.rows, transitions, copies) for subject in subjects]
    chosen, causes = [], []
    for subject, rows, (old, new) in zip(subjects, samples, _scores(samples, pairing), strict=True):
        scores = np.hstack([side[:, [subject.old, subject.new]] for side in (old, new)])
        chosen.append(_typical(rows, scores, transitions))
        causes.append(
            training.causes(subject.old, subject.new, (old, new), subject.conditions)
            if training
            else ()
        )
    every = np.array([row for own in chosen for row, _ in own], int)
    fetched = zip(*(rows_at(side, at[every]) for side, at in pairing.sides), strict=True)
    named_by, found = 0 if pairing.named_by_old else 1, []
    for own, likely in zip(chosen, causes, strict=True):
        pairs = zip(own, fetched, strict=False)
        witnesses = (TypicalRow((a, b)[named_by].id, a, b, name) for (_, name), (a, b) in pairs)
        found.append(Illustration(tuple(witnesses), likely))
    return found


def _scores(samples: list[Ints], pairing: Pairing) -> Iterator[tuple[Array, Array]]:
    """Both models' scores for each sample. Those that share no rows are not held all at once."""
    every, times = np.unique(np.concatenate([np.empty(0, int), *samples]), return_counts=True)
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


def _typical(rows: Ints, scores: Array, transitions: Transitions) -> list[tuple[int, str]]:
    """Of each outcome, the rows whose scores are nearest to its mean. Others only fill up."""
    outcomes = transitions.outcomes(rows)
    found: list[tuple[int, str]] = []
    for outcome, name in enumerate(OUTCOMES):
        own = np.flatnonzero(outcomes == outcome)
        most = 2 * WITNESSES - len(found) if name == "changed" else WITNESSES
        if len(own):
            off_centre = np.square(scores[own] - scores[own].mean(axis=0)).sum(axis=1)
            found += [
                (row, name) for row in rows[own[np.argsort(off_centre, kind="stable")[:most]]]
            ]
    return found
