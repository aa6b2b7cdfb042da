"""Where two models differ: the changed rows, grouped without a look at their labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bordercase.base.arrays import Ints, position_type
from bordercase.base.formatting import printable
from bordercase.change import evidence
from bordercase.change.clusters import distinct_clusters
from bordercase.change.details import Witness, traits, witnesses_and_causes
from bordercase.change.flows import Flows
from bordercase.change.judging import Group, Judgement, judge, without_hiding
from bordercase.change.pairing import Pairing
from bordercase.change.training import Cause, Training
from bordercase.change.traits import Trait
from bordercase.schema.classes import Name
from bordercase.sources.fetching import in_groups

# Fields are searched for this many of the worst regions, and as many of the largest.
DESCRIBED = 12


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
    witnesses: tuple[Witness, ...] = ()
    fields: tuple[Trait, ...] = ()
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
    pairing: Pairing, flows: Flows, tolerance: float, training: Training | None
) -> tuple[Region, ...]:
    """Worst first: those clearly worse, then by the net loss, then by size."""
    whole = _by_flow(flows, len(pairing.classes))
    groups = without_hiding(whole, _by_cluster(whole, pairing), flows, tolerance)
    ranked = sorted(zip(groups, judge(groups, flows, tolerance), strict=True), key=_rank)
    groups = [group for group, _ in ranked]
    largest = sorted(range(len(groups)), key=lambda n: -len(groups[n].rows))[:DESCRIBED]
    described = sorted({*range(len(groups))[:DESCRIBED], *largest})
    fields = dict(
        zip(described, traits([groups[n] for n in described], pairing, flows), strict=True)
    )
    details = witnesses_and_causes(groups, pairing, flows, training)
    return tuple(
        Region(
            n + 1,
            pairing.classes[group.old],
            pairing.classes[group.new],
            group.part,
            group.rows,
            *judgement,
            witnesses,
            fields.get(n, ()),
            causes,
        )
        for n, ((group, judgement), (witnesses, causes)) in enumerate(
            zip(ranked, details, strict=True)
        )
    )


def _rank(judged: tuple[Group, Judgement]) -> tuple[bool, int, int]:
    group, own = judged
    return own.verdict != evidence.WORSE, (own.fixed or 0) - (own.broken or 0), -len(group.rows)


def _by_flow(flows: Flows, class_count: int) -> list[Group]:
    """In few bytes a row, since nearly every row may have changed."""
    changed = np.flatnonzero(flows.old != flows.new).astype(position_type(len(flows.old)))
    keys = flows.old[changed].astype(np.min_scalar_type(-(class_count**2)))
    keys = keys * class_count + flows.new[changed]
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    parts = np.split(changed[order], np.flatnonzero(keys[1:] != keys[:-1]) + 1)
    return [
        Group(int(flows.old[rows[0]]), int(flows.new[rows[0]]), rows) for rows in parts if len(rows)
    ]


def _by_cluster(whole: list[Group], pairing: Pairing) -> list[Group]:
    featured = [(side, at) for side, at in pairing.sides if side.schema.feature_count > 0]
    if not featured:
        return whole
    side, at = featured[0]
    groups, each = [], in_groups(side, [at[group.rows] for group in whole], "features")
    for group, features in zip(whole, each, strict=True):
        parts = distinct_clusters(features, np.arange(len(group.rows)))
        numbered = enumerate(sorted(parts, key=len, reverse=True), 1)
        split = [group._replace(rows=group.rows[part], part=number) for number, part in numbered]
        groups += split if len(split) > 1 else [group]
    return groups
