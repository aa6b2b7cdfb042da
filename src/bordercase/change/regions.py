"""Where two models differ: the changed rows, grouped without a look at their labels."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.change import evidence
from bordercase.change.clusters import distinct_clusters
from bordercase.change.flows import Flows
from bordercase.change.judging import Group, judge, without_hiding
from bordercase.change.pairing import Pairing
from bordercase.change.training import Cause, Training
from bordercase.change.traits import Trait, traits_of
from bordercase.data.arrays import Array, Ints
from bordercase.data.classes import Name
from bordercase.data.row import Row, with_item
from bordercase.data.spelling import loosely
from bordercase.data.words import printable

# Witnesses of each outcome in a region.
WITNESSES = 3
# Fields are searched for this many of the worst regions, and as many of the largest.
DESCRIBED = 12


class Witness(NamedTuple):
    """A row that stands for its region, as each model scored it."""

    id: Name
    old: Row
    new: Row
    outcome: str  # "broken", "fixed" or "changed"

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
    regions = [
        Region(
            0,
            pairing.classes[group.old],
            pairing.classes[group.new],
            group.part,
            group.rows,
            *judgement,
        )
        for group, judgement in zip(groups, judge(groups, flows, tolerance), strict=True)
    ]
    regions.sort(
        key=lambda r: (r.verdict != evidence.WORSE, (r.fixed or 0) - (r.broken or 0), -r.rows)
    )

    fields = _fields(pairing)
    described = {
        *regions[:DESCRIBED],
        *sorted(regions, key=lambda region: -region.rows)[:DESCRIBED],
    }
    return tuple(
        _detailed(
            replace(region, region=rank),
            pairing,
            flows,
            fields if region in described else None,
            training,
        )
        for rank, region in enumerate(regions, 1)
    )


def _by_flow(flows: Flows, class_count: int) -> list[Group]:
    changed = np.flatnonzero(flows.old != flows.new)
    keys = flows.old[changed].astype(int) * class_count + flows.new[changed]
    order = np.argsort(keys, kind="stable")
    parts = np.split(changed[order], np.flatnonzero(np.diff(keys[order])) + 1)
    return [
        Group(int(flows.old[rows[0]]), int(flows.new[rows[0]]), rows) for rows in parts if len(rows)
    ]


def _by_cluster(whole: list[Group], pairing: Pairing) -> list[Group]:
    sides = (pairing.old.features, pairing.in_old), (pairing.new.features, pairing.in_new)
    features, positions = next((side for side in sides if side[0] is not None), sides[0])
    if features is None:
        return whole
    groups = []
    for group in whole:
        parts = distinct_clusters(features[positions[group.rows]], np.arange(len(group.rows)))
        numbered = enumerate(sorted(parts, key=len, reverse=True), 1)
        split = [group._replace(rows=group.rows[part], part=number) for number, part in numbered]
        groups += split if len(split) > 1 else [group]
    return groups


def _fields(pairing: Pairing) -> pl.DataFrame | None:
    """The common rows' fields."""
    sides = (pairing.new.items.fields, pairing.in_new), (pairing.old.items.fields, pairing.in_old)
    columns = [c[positions] for fields, positions in sides if fields is not None for c in fields]
    first = {loosely(column.name): column for column in reversed(columns)}
    return pl.DataFrame([*first.values()][::-1]) if first else None


def _detailed(
    region: Region,
    pairing: Pairing,
    flows: Flows,
    fields: pl.DataFrame | None,
    training: Training | None,
) -> Region:
    rows = region.positions
    old, new = int(flows.old[rows[0]]), int(flows.new[rows[0]])
    scores = pairing.old.proba[pairing.in_old[rows]], pairing.new.proba[pairing.in_new[rows]]
    traits: tuple[Trait, ...] = ()
    if fields is not None:
        peers = np.flatnonzero(flows.old == old)
        traits = traits_of(fields, peers, np.isin(peers, rows), flows.old_margin[peers])
    witnesses = _witnesses(
        rows, np.hstack([side[:, [old, new]] for side in scores]), pairing, flows
    )
    causes = training.causes(old, new, scores) if training else ()
    return replace(region, witnesses=witnesses, fields=traits, causes=causes)


def _witnesses(rows: Ints, scores: Array, pairing: Pairing, flows: Flows) -> tuple[Witness, ...]:
    """Of each outcome, the rows whose scores are nearest to its mean. Others only fill up."""
    outcomes = flows.outcomes(rows)
    found: list[Witness] = []
    for outcome, name in enumerate(("broken", "fixed", "changed")):
        own = np.flatnonzero(outcomes == outcome)
        most = 2 * WITNESSES - len(found) if name == "changed" else WITNESSES
        if len(own):
            off_centre = np.square(scores[own] - scores[own].mean(axis=0)).sum(axis=1)
            for row in rows[own[np.argsort(off_centre, kind="stable")[:most]]]:
                old, new = (
                    pairing.old.row(pairing.in_old[row]),
                    pairing.new.row(pairing.in_new[row]),
                )
                found.append(Witness((old if pairing.named_by_old else new).id, old, new, name))
    return tuple(found)
