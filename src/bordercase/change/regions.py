"""Where two models differ: the changed rows, grouped without a look at their labels.

Each region has a verdict, typical rows, the fields that set it apart, and its likeliest causes.
What those need of the rows is fetched once for all regions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints, position_type
from bordercase.base.formatting import printable
from bordercase.base.spelling import normalize_name
from bordercase.change.causes import Cause, TrainingChanges
from bordercase.change.clusters import distinct_clusters
from bordercase.change.pairing import Pairing, without_scores
from bordercase.change.slices import Slice, can_stand_out, find_slices, sample_of
from bordercase.change.transitions import Transitions
from bordercase.change.verdicts import (
    WORSE,
    ChangedRows,
    Judgement,
    judge_segments,
    merge_hidden_harm,
)
from bordercase.rows.predictions import Columns, Predictions, Row, with_item
from bordercase.schema.classes import Name
from bordercase.sources.fetching import gathered, in_groups, rows_at

# Fields are searched for this many of the worst regions, and as many of the largest.
DESCRIBED = 12
OUTCOMES = ("broken", "fixed", "changed")
# Witnesses of each outcome in a region, and the most rows of an outcome that they are chosen from.
WITNESSES, CANDIDATES = 3, 2000


class TypicalRow(NamedTuple):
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


@dataclass(frozen=True, eq=False)
class Region:
    """Rows that went from one class to another; or, with features, one cluster of them."""

    region: int  # its rank, from 1 for the worst
    old: Name
    new: Name
    part: int | None  # which cluster it is, where there are several
    positions: Ints  # among the common rows
    fixed: int | None
    broken: int | None
    p_value: float | None
    verdict: str
    churn: bool
    witnesses: tuple[TypicalRow, ...] = ()
    fields: tuple[Slice, ...] = ()
    causes: tuple[Cause, ...] = ()

    @property
    def rows(self) -> int:
        return len(self.positions)

    @property
    def name(self) -> str:
        return f"“{self.old}” to “{self.new}”" + (f", cluster {self.part}" if self.part else "")

    def summary(self) -> dict[str, Any]:
        names = ("region", "old", "new", "part", "rows", "fixed", "broken", "p_value", "verdict")
        return {name: getattr(self, name) for name in (*names, "churn")} | {
            "witnesses": [
                {
                    "id": w.id,
                    "label": w.label,
                    "outcome": w.outcome,
                    "old": w.old.predicted,
                    "new": w.new.predicted,
                }
                for w in self.witnesses
            ],
            "fields": [t._asdict() | {"ratio": t.ratio, "text": t.text} for t in self.fields],
            "causes": [cause.id for cause in self.causes],
        }

    def __repr__(self) -> str:
        return f"<Region {self.region}: {printable(self.name)}, {self.rows:,} rows, {self.verdict}>"


def find_regions(
    pairing: Pairing, transitions: Transitions, tolerance: float, training: TrainingChanges | None
) -> tuple[Region, ...]:
    """Worst first: those clearly worse, then by the net loss, then by size."""
    whole = _by_class_pair(transitions, len(pairing.classes))
    segments = merge_hidden_harm(whole, _by_cluster(whole, pairing), transitions, tolerance)
    ranked = sorted(judge_segments(segments, transitions, tolerance), key=_rank)
    segments = [segment for segment, _ in ranked]
    slices = _slices(segments, pairing, transitions)
    details = _witnesses_and_causes(segments, pairing, transitions, training)
    regions = []
    for n, (witnesses, causes) in enumerate(details):
        (old, new, rows, part), judgement = ranked[n]
        names, fields = pairing.classes, slices.get(n, ())
        regions.append(
            Region(n + 1, names[old], names[new], part, rows, *judgement, witnesses, fields, causes)
        )
    return tuple(regions)


def _rank(judged: tuple[ChangedRows, Judgement]) -> tuple[bool, int, int]:
    segment, own = judged
    return own.verdict != WORSE, (own.fixed or 0) - (own.broken or 0), -len(segment.rows)


def _by_class_pair(transitions: Transitions, class_count: int) -> list[ChangedRows]:
    """In few bytes a row, since nearly every row may have changed."""
    old, new = transitions.old, transitions.new
    changed = np.flatnonzero(old != new).astype(position_type(len(old)))
    keys = old[changed].astype(np.min_scalar_type(-(class_count**2))) * class_count + new[changed]
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    parts = np.split(changed[order], np.flatnonzero(keys[1:] != keys[:-1]) + 1)
    return [ChangedRows(int(old[rows[0]]), int(new[rows[0]]), rows) for rows in parts if len(rows)]


def _by_cluster(whole: list[ChangedRows], pairing: Pairing) -> list[ChangedRows]:
    featured = [(side, at) for side, at in pairing.sides if side.schema.feature_count > 0]
    if not featured:
        return whole
    side, at = featured[0]
    segments, each = [], in_groups(side, [at[segment.rows] for segment in whole], "features")
    for segment, features in zip(whole, each, strict=True):
        parts = distinct_clusters(features, np.arange(len(segment.rows)))
        numbered = enumerate(sorted(parts, key=len, reverse=True), 1)
        split = [segment._replace(rows=segment.rows[at], part=n) for n, at in numbered]
        segments += split if len(split) > 1 else [segment]
    return segments


def _witnesses_and_causes(
    segments: Sequence[ChangedRows],
    pairing: Pairing,
    transitions: Transitions,
    training: TrainingChanges | None,
) -> Iterator[tuple[tuple[TypicalRow, ...], tuple[Cause, ...]]]:
    samples = [_sample_by_outcome(segment.rows, transitions) for segment in segments]
    sides = (in_groups(side, [at[rows] for rows in samples], "proba") for side, at in pairing.sides)
    chosen, causes = [], []
    for segment, rows, old, new in zip(segments, samples, *sides, strict=True):
        scores = np.hstack([side[:, [segment.old, segment.new]] for side in (old, new)])
        chosen.append(_typical(rows, scores, transitions))
        causes.append(training.causes(segment.old, segment.new, (old, new)) if training else ())
    every = np.array([row for own in chosen for row, _ in own], int)
    fetched = zip(*(rows_at(side, at[every]) for side, at in pairing.sides), strict=True)
    named_by = 0 if pairing.named_by_old else 1
    for own, likely in zip(chosen, causes, strict=True):
        pairs = zip(own, fetched, strict=False)
        witnesses = (TypicalRow((a, b)[named_by].id, a, b, name) for (_, name), (a, b) in pairs)
        yield tuple(witnesses), likely


def _slices(
    segments: Sequence[ChangedRows], pairing: Pairing, transitions: Transitions
) -> dict[int, tuple[Slice, ...]]:
    """By rank, what sets the worst and the largest apart from the other rows of their old class."""
    if not len(transitions.old_margin) or not segments:
        return {}
    ranks = range(len(segments))
    largest = sorted(ranks, key=lambda n: -len(segments[n].rows))
    described = {n: segments[n] for n in (*ranks[:DESCRIBED], *largest[:DESCRIBED])}
    peers, sizes = {}, {}
    for old in {segment.old for segment in described.values()}:
        rows = np.flatnonzero(transitions.old == old)
        peers[old], sizes[old] = sample_of(rows), len(rows)
    fields = _fields(pairing, np.concatenate([*peers.values()]))
    starts = dict(zip(peers, np.cumsum([0, *map(len, peers.values())]).tolist(), strict=False))
    found = {}
    for n, segment in described.items():
        if can_stand_out(len(segment.rows), sizes[segment.old]):
            rows = peers[segment.old]
            table = fields.slice(starts[segment.old], len(rows))
            found[n] = find_slices(table, np.isin(rows, segment.rows), transitions.old_margin[rows])
    return found


def _fields(pairing: Pairing, rows: Ints) -> pl.DataFrame:
    def describe(some: Predictions) -> Columns:
        return {} if some.items.fields is None else some.items.fields.to_dict()

    sides = [(side, at) for side, at in reversed(pairing.sides) if side.schema.fields]
    columns = [
        c for s, at in sides for c in gathered(without_scores(s), at[rows], describe).values()
    ]
    first = {normalize_name(column.name): column for column in reversed(columns)}
    return pl.DataFrame([*first.values()][::-1])


def _sample_by_outcome(rows: Ints, transitions: Transitions) -> Ints:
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
