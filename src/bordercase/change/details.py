"""What is shown of the regions: typical rows, fields and causes. Each is fetched once for all."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.spelling import normalize_name
from bordercase.change.flows import Flows
from bordercase.change.judging import Group
from bordercase.change.pairing import Pairing, unscored
from bordercase.change.training import Cause, Training
from bordercase.change.traits import Trait, can_stand_out, looked_at, traits_of
from bordercase.rows.predictions import Columns, Predictions, Row, with_item
from bordercase.schema.classes import Name
from bordercase.sources.fetching import gathered, in_groups, rows_at

OUTCOMES = ("broken", "fixed", "changed")
# Witnesses of each outcome in a region, and the most rows of an outcome that they are chosen from.
WITNESSES, CANDIDATES = 3, 2000


class Witness(NamedTuple):
    """A row that stands for its region, as each model scored it."""

    id: Name
    old: Row
    new: Row
    outcome: str  # one of OUTCOMES

    @property
    def label(self) -> Name | None:
        return self.old.label if self.new.label is None else self.new.label

    @property
    def row(self) -> Row:
        return with_item(self.new, self.old)


def witnesses_and_causes(
    groups: Sequence[Group], pairing: Pairing, flows: Flows, training: Training | None
) -> Iterator[tuple[tuple[Witness, ...], tuple[Cause, ...]]]:
    samples = [_candidates(group.rows, flows) for group in groups]
    sides = (in_groups(side, [at[rows] for rows in samples], "proba") for side, at in pairing.sides)
    chosen, causes = [], []
    for group, rows, old, new in zip(groups, samples, *sides, strict=True):
        scores = np.hstack([side[:, [group.old, group.new]] for side in (old, new)])
        chosen.append(_typical(rows, scores, flows))
        causes.append(training.causes(group.old, group.new, (old, new)) if training else ())
    every = np.array([row for own in chosen for row, _ in own], int)
    fetched = zip(*(rows_at(side, at[every]) for side, at in pairing.sides), strict=True)
    named_by = 0 if pairing.named_by_old else 1
    for own, likely in zip(chosen, causes, strict=True):
        pairs = zip(own, fetched, strict=False)
        yield tuple(Witness((a, b)[named_by].id, a, b, name) for (_, name), (a, b) in pairs), likely


def traits(groups: Sequence[Group], pairing: Pairing, flows: Flows) -> list[tuple[Trait, ...]]:
    """For each group, what sets it apart from the other rows of its old class."""
    if not len(flows.old_margin) or not groups:
        return [()] * len(groups)
    peers, sizes = {}, {}
    for old in {group.old for group in groups}:
        rows = np.flatnonzero(flows.old == old)
        peers[old], sizes[old] = looked_at(rows), len(rows)
    fields = _fields(pairing, np.concatenate([*peers.values()]))
    starts = dict(zip(peers, np.cumsum([0, *map(len, peers.values())]).tolist(), strict=False))
    found = []
    for group in groups:
        rows = peers[group.old]
        table = fields.slice(starts[group.old], len(rows))
        found.append(
            traits_of(table, np.isin(rows, group.rows), flows.old_margin[rows])
            if can_stand_out(len(group.rows), sizes[group.old])
            else ()
        )
    return found


def _fields(pairing: Pairing, rows: Ints) -> pl.DataFrame:
    def describe(some: Predictions) -> Columns:
        return {} if some.items.fields is None else some.items.fields.to_dict()

    sides = [(side, at) for side, at in reversed(pairing.sides) if side.schema.fields]
    columns = [c for s, at in sides for c in gathered(unscored(s), at[rows], describe).values()]
    first = {normalize_name(column.name): column for column in reversed(columns)}
    return pl.DataFrame([*first.values()][::-1])


def _candidates(rows: Ints, flows: Flows) -> Ints:
    if len(rows) <= CANDIDATES:
        return rows
    outcomes = flows.outcomes(rows)
    kinds = (rows[outcomes == outcome] for outcome in range(len(OUTCOMES)))
    return np.sort(np.concatenate([own[:: len(own) // CANDIDATES + 1].copy() for own in kinds]))


def _typical(rows: Ints, scores: Array, flows: Flows) -> list[tuple[int, str]]:
    """Of each outcome, the rows whose scores are nearest to its mean. Others only fill up."""
    outcomes = flows.outcomes(rows)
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
