"""Where two models differ: the changed rows, grouped without a look at their labels.

Each region has a verdict, typical rows, the fields that set it apart, and its likeliest causes.
What those need of the rows is fetched once for all regions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Ints, Mask, position_type
from bordercase.base.formatting import printable
from bordercase.change.clusters import distinct_clusters
from bordercase.change.evidence import Evidence
from bordercase.change.paired_fields import PairedFields, joined_blocks
from bordercase.change.pairing import Pairing
from bordercase.change.slices import MIN_ROWS, Slice, find_slices, sample_of
from bordercase.change.training.causes import Cause, TrainingChanges
from bordercase.change.transitions import Transitions
from bordercase.change.typical_rows import WITNESSES, Subject, TypicalRow, illustrate
from bordercase.change.verdicts import (
    WORSE,
    Judgement,
    Segment,
    judge_segments,
    merge_hidden_harm,
)
from bordercase.schema.classes import Name
from bordercase.sources.fetching import in_groups

# Fields are searched for this many of the worst regions, and as many of the largest.
DESCRIBED = 12
# The rows of such a region among which typical ones that meet its conditions are looked for.
MEMBERS = 5000


@dataclass(frozen=True, eq=False)
class Region:
    """Rows that went from one class to another; or, with features, one cluster of them.

    Attributes:
        region: Its rank, from 1 for the worst.
        old: The class that the old model gives its rows.
        new: The class that the new model gives them.
        part: Which cluster it is, where there are several.
        fixed: Its rows that only the new model gets right. None without labels.
        broken: Its rows that only the old model gets right. None without labels.
        p_value: Of the sign test on those two counts.
        verdict: "worse", "better", "no clear change" or "unlabelled".
        churn: Whether its rows only traded places with as many that went the other way.
        witnesses: A few of its rows that are typical.
        fields: Conditions that its rows meet unusually often.
        causes: The changed training rows most likely behind it. Needs both training sets.
        described: The rows that `fields` describe: "changed", "broken" or "fixed".
    """

    region: int
    old: Name
    new: Name
    part: int | None
    positions: Ints  # among the common rows
    fixed: int | None
    broken: int | None
    p_value: float | None
    verdict: str
    churn: bool
    witnesses: tuple[TypicalRow, ...] = ()
    fields: tuple[Slice, ...] = ()
    causes: tuple[Cause, ...] = ()
    described: str = "changed"

    @property
    def rows(self) -> int:
        """The number of its rows."""
        return len(self.positions)

    @property
    def name(self) -> str:
        """The region in words."""
        return f"“{self.old}” to “{self.new}”" + (f", cluster {self.part}" if self.part else "")

    def summary(self) -> dict[str, Any]:
        names = ("region", "old", "new", "part", "rows", "fixed", "broken", "p_value", "verdict")
        return {name: getattr(self, name) for name in (*names, "churn")} | {
            "witnesses": [witness.summary() for witness in self.witnesses],
            "fields": [each.summary() for each in self.fields],
            "described": self.described,
            "causes": [cause.id for cause in self.causes],
        }

    def __repr__(self) -> str:
        return f"<Region {self.region}: {printable(self.name)}, {self.rows:,} rows, {self.verdict}>"


class _Description(NamedTuple):
    slices: tuple[Slice, ...]
    rows: Ints  # of the region, some that meet them all


def find_regions(
    segments: list[Segment],
    pairing: Pairing,
    transitions: Transitions,
    evidence: Evidence,
    training: TrainingChanges | None,
) -> tuple[Region, ...]:
    """Worst first: those clearly worse, then by the net loss, then by size."""
    segments = merge_hidden_harm(
        segments, _by_cluster(segments, pairing, evidence), transitions, evidence
    )
    ranked = sorted(judge_segments(segments, transitions, evidence), key=_rank)
    described = _describe(ranked, pairing, transitions, evidence.repeats)
    descriptions = [described.get(n, _Description((), s.rows)) for n, (s, _) in enumerate(ranked)]
    subjects = [
        Subject(s.old, s.new, d.rows) for (s, _), d in zip(ranked, descriptions, strict=True)
    ]
    regions, names = [], pairing.classes
    for n, (witnesses, causes) in enumerate(
        illustrate(subjects, pairing, transitions, evidence.copies, training)
    ):
        (old, new, rows, part), judgement = ranked[n]
        details = witnesses, descriptions[n].slices, causes, _outcome(*ranked[n])
        regions.append(Region(n + 1, names[old], names[new], part, rows, *judgement, *details))
    return tuple(regions)


def _rank(judged: tuple[Segment, Judgement]) -> tuple[bool, int, int]:
    segment, own = judged
    return own.verdict != WORSE, (own.fixed or 0) - (own.broken or 0), -len(segment.rows)


def by_class_pair(transitions: Transitions, class_count: int) -> list[Segment]:
    """The changed rows by their old and new class: in few bytes each, since they may be all."""
    old, new = transitions.old, transitions.new
    changed = np.flatnonzero(old != new).astype(position_type(len(old)))
    keys = old[changed].astype(np.min_scalar_type(-(class_count**2))) * class_count + new[changed]
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    changed, starts = changed[order], np.flatnonzero(keys[1:] != keys[:-1]) + 1
    parts = (changed[a:b] for a, b in pairwise([0, *starts.tolist(), len(changed)]))
    return [Segment(int(old[rows[0]]), int(new[rows[0]]), rows) for rows in parts if len(rows)]


def _by_cluster(whole: list[Segment], pairing: Pairing, evidence: Evidence) -> list[Segment]:
    featured = [(side, at) for side, at in pairing.sides if side.schema.feature_count > 0]
    if not featured:
        return whole
    side, at = featured[0]
    segments, each = [], in_groups(side, [at[segment.rows] for segment in whole], "features")
    for segment, features in zip(whole, each, strict=True):
        parts = distinct_clusters(features, np.arange(len(segment.rows)), evidence.repeats)
        numbered = enumerate(sorted(parts, key=len, reverse=True), 1)
        split = [segment._replace(rows=segment.rows[at], part=n) for n, at in numbered]
        segments += split if len(split) > 1 else [segment]
    return segments


def _outcome(segment: Segment, judgement: Judgement) -> str:
    """Whom a region's description is of. Pooled, the fixed rows might hide who was harmed."""
    broken, fixed = judgement.broken or 0, judgement.fixed or 0
    if broken >= MIN_ROWS or judgement.verdict == WORSE or 2 * broken > len(segment.rows):
        return "broken"
    return "fixed" if 2 * fixed > len(segment.rows) else "changed"


def _describe(
    ranked: Sequence[tuple[Segment, Judgement]],
    pairing: Pairing,
    transitions: Transitions,
    repeats: float,
) -> dict[int, _Description]:
    """By rank, what sets the worst and the largest regions apart from their peers.

    Those are the rows that could have fared the same: of the same old class, and the same label.
    """
    if not len(transitions.old_margin):
        return {}
    ranks = range(len(ranked))
    largest = sorted(ranks, key=lambda n: -len(ranked[n][0].rows))
    peers = {}
    for n in dict.fromkeys((*ranks[:DESCRIBED], *largest[:DESCRIBED])):
        segment, judgement = ranked[n]
        alike = transitions.old == segment.old
        if (outcome := _outcome(segment, judgement)) != "changed":
            alike &= transitions.labels == (segment.old if outcome == "broken" else segment.new)
        if MIN_ROWS <= alike[segment.rows].sum() < alike.sum():
            peers[n] = sample_of(np.flatnonzero(alike))
    if not peers:
        return {}
    # The region's rows of other outcomes come too, so that its witnesses can be chosen among them.
    members = {n: np.sort(sample_of(ranked[n][0].rows)[:MEMBERS]) for n in peers}
    every = np.unique(np.concatenate([*peers.values(), *members.values()]))
    source, found = PairedFields(pairing), {}
    fields = joined_blocks(source, every, source.names)
    for n, rows in peers.items():
        inside, margin = np.isin(rows, ranked[n][0].rows), transitions.old_margin[rows]
        slices = find_slices(fields.take(np.searchsorted(every, rows)), inside, margin, repeats)
        if slices:
            own = np.union1d(members[n], rows[inside][:MEMBERS])
            meeting = [fields.meets(each.rule)[np.searchsorted(every, own)] for each in slices]
            found[n] = _shared(slices, meeting, own, np.isin(own, rows))
    return found


def _shared(
    slices: Sequence[Slice], meeting: Sequence[Mask], rows: Ints, described: Mask
) -> _Description:
    """The first slice, and the others as far as enough of the `described` rows meet them all."""
    kept: list[Slice] = []
    meets = np.ones(len(rows), np.bool_)
    for each, own in zip(slices, meeting, strict=True):
        both = meets & own
        if both[described].sum() >= (WITNESSES if kept else 1):
            kept.append(each)
            meets = both
    return _Description(tuple(kept), rows[meets])
