"""One replacement of the served model, and why it happened."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from bordercase.base.formatting import counted, percent, printable
from bordercase.change.regions import Region
from bordercase.change.significance import Estimate, wilson_interval
from bordercase.result import PlottableResult
from bordercase.stream.learner.case_base import CaseBase
from bordercase.stream.learner.edits import INCONSISTENT, REASONS
from bordercase.stream.learner.vote import table_of
from bordercase.stream.monitor.difference import Difference, box_of
from bordercase.stream.monitor.update_details import (
    CaseEdit,
    UpdateDetails,
    UpdateEvidence,
    WitnessRow,
    details_of,
)

# The points of the feature box on which an update's two models are compared.
SAMPLES = 2000
# A setting has moved once it has changed by this factor, and for each kind by this much.
FACTOR = 1.5
NOTICEABLE = {"weight": 0.05, "recency": 0.1, "sharpness": 0.5, "blur": 0.01, "scale": 0.0}
# The cases of each region that a summary lists.
LISTED = 20


class SettingChange(NamedTuple):
    name: str
    old: float | None
    new: float | None

    @property
    def moved(self) -> bool:
        low, high = sorted((self.old or 0, self.new or 0))
        return high > FACTOR * low and high - low > NOTICEABLE[self.name.split()[0]]

    def shown(self, value: float | None) -> str:
        if value is None:
            return "none"
        return percent(value) if self.name.startswith("weight") else f"{value:.3g}"


@dataclass(frozen=True, repr=False)
class Update(PlottableResult):
    """`print` it for a few sentences. A monitor's oldest updates keep only their counts."""

    title = "An update of the served model"
    view = "update"
    MEANINGS = REASONS

    number: int  # from 1
    row: int  # the last row that the old model served
    proposed: int  # the last row of the evidence: earlier, if the update waited for approval
    recent: int  # the rows on which the models were compared
    differing: int
    since: int  # where the candidate's lead began
    labelled: int  # rows from there on, each predicted before its label was seen
    old_errors: int
    new_errors: int
    reasons: tuple[int, ...]  # cases for each of REASONS; all -1 if the model has no cases
    evidence: UpdateEvidence | None = field(default=None, compare=False)

    @classmethod
    def of_counts(cls, counts: Sequence[int], evidence: UpdateEvidence | None) -> "Update":
        named = dict(zip(_COUNTS, counts, strict=False))
        return cls(**named, reasons=tuple(counts[len(_COUNTS) :]), evidence=evidence)

    @property
    def counts(self) -> list[int]:
        """All its fields but the evidence, as a history keeps them."""
        return [*(getattr(self, name) for name in _COUNTS), *self.reasons]

    @property
    def added(self) -> int | None:
        return None if self.reasons[0] < 0 else sum(self.reasons[:INCONSISTENT])

    @property
    def removed(self) -> int | None:
        return None if self.reasons[0] < 0 else sum(self.reasons[INCONSISTENT:])

    @property
    def by_reason(self) -> dict[str, dict[str, int]]:
        """How many cases were "added" and "removed" for each reason, the commonest first."""
        counts = list(zip(REASONS, self.reasons, strict=True))
        sides = {"added": counts[:INCONSISTENT], "removed": counts[INCONSISTENT:]}
        return {name: dict((+Counter(dict(own))).most_common()) for name, own in sides.items()}

    @property
    def on_recent(self) -> Estimate:
        return wilson_interval(self.differing, self.recent)

    @property
    def difference(self) -> float:
        """The share of the recent rows that the two models predict differently."""
        return self.differing / self.recent

    @cached_property
    def models(self) -> Difference | None:
        """The `old` and the `new` model, with every measure of their difference."""
        if not (kept := self.evidence):
            return None
        box = box_of(kept.old, kept.new, kept.rows)
        return Difference(kept.old, kept.new, box, self.on_recent, SAMPLES)

    @property
    def regions(self) -> tuple[Region, ...]:
        """The recent rows that went from one class to another, the largest group first."""
        return self._details.regions

    @property
    def fixed(self) -> tuple[WitnessRow, ...]:
        """Recent rows that only the new model gets right: up to three of each region."""
        return self._details.fixed

    @property
    def broken(self) -> tuple[WitnessRow, ...]:
        """Likewise those that only the old model gets right."""
        return self._details.broken

    @property
    def edits(self) -> tuple[CaseEdit, ...]:
        """The cases added and removed, those that matter most first."""
        return self._details.edits

    def edits_in(self, region: Region) -> list[CaseEdit]:
        return [edit for edit in self.edits if edit.region == region.region]

    @property
    def settings(self) -> list[SettingChange]:
        """Those that changed with the cases; the ones that moved noticeably come first."""
        if not (self.evidence and isinstance(self.evidence.old, CaseBase) and self.evidence.old):
            return []
        old, new = self.evidence.old.settings, self.evidence.new.settings
        changed = [
            SettingChange(n, old.get(n), new.get(n)) for n in new | old if old.get(n) != new.get(n)
        ]
        kinds = list(NOTICEABLE)
        return sorted(
            changed,
            key=lambda s: (
                not s.moved,
                kinds.index(s.name.split()[0]),
                -abs((s.new or 0) - (s.old or 0)),
            ),
        )

    @cached_property
    def _details(self) -> UpdateDetails:
        if not self.evidence:
            return UpdateDetails((), (), (), ())
        return details_of(self.evidence, self.since)

    @property
    def sentence(self) -> str:
        waited = f" (proposed after row {self.proposed:,})" * (self.proposed != self.row)
        return (
            f"Update {self.number:,}, after row {self.row:,}{waited}: of the "
            f"{counted(self.labelled, 'labelled row')} since row {self.since:,}, the old model got "
            f"{self.old_errors:,} wrong and the candidate {self.new_errors:,}."
        )

    @property
    def sentences(self) -> list[str]:
        """What follows `sentence`."""
        uniform = self.models and self.models.uniform
        told = [
            f"They differ on {percent(self.difference)} of the last {counted(self.recent, 'row')}"
            + " before the proposal" * (self.proposed != self.row)
            + (f", and in {percent(uniform.value)} of the feature box." if uniform else ".")
        ]
        if self.regions:
            most = self.regions[0]
            condition = f" ({most.fields[0].text})" if most.fields else ""
            told.append(
                f"The largest change is {most.name}: {counted(most.rows, 'row')}{condition}."
            )
        if self.added is not None:
            came, went = (_with_reasons(own) for own in self.by_reason.values())
            told.append(f"Cases added: {came}. Removed: {went}.")
        if moved := [setting for setting in self.settings if setting.moved][:2]:
            changes = (f"{s.name} went from {s.shown(s.old)} to {s.shown(s.new)}" for s in moved)
            told.append(f"With them, the {' and the '.join(changes)}.")
        for verb, rows in {"Fixed": self.fixed, "Broken": self.broken}.items():
            told += [f"{verb}, for instance: {row.text}." for row in rows[:1]]
        return told

    def __str__(self) -> str:
        return printable(" ".join([self.sentence, *self.sentences]))

    def brief(self) -> dict[str, Any]:
        """The part of the summary that every update keeps."""
        names = ("row", "added", "removed", "difference", "since", "proposed")
        return {name: getattr(self, name) for name in names} | {
            "difference_interval": list(self.on_recent[1:]),
            "old_error": self.old_errors / self.labelled,
            "new_error": self.new_errors / self.labelled,
            "reasons": self.by_reason,
        }

    def summary(self) -> dict[str, Any]:
        uniform = self.models and self.models.uniform
        names = ("region", "old", "new", "rows", "fixed", "broken")
        regions = [
            {name: getattr(region, name) for name in names}
            | {
                "fields": [condition.text for condition in region.fields],
                "cases": _listed(self.edits_in(region)),
            }
            for region in self.regions
        ]
        return self.brief() | {
            "text": " ".join([self.sentence, *self.sentences]),
            "uniform": uniform and uniform.value,
            "uniform_interval": uniform and list(uniform[1:]),
            "regions": regions,
            "settings": [setting._asdict() for setting in self.settings],
            "fixed": [witness.summary() for witness in self.fixed],
            "broken": [witness.summary() for witness in self.broken],
        }

    def to_polars(self) -> pl.DataFrame:
        """The cases added and removed, those that matter most first."""
        kinds = {"change": pl.String, "region": pl.Int64, "influence": pl.Float64}
        own = {n: pl.Series([getattr(e, n) for e in self.edits], dtype=t) for n, t in kinds.items()}
        return table_of([edit.case for edit in self.edits], **own)


_COUNTS = [each.name for each in fields(Update) if each.type is int]
COUNTS_WIDTH = len(_COUNTS) + len(REASONS)


def _with_reasons(counts: dict[str, int]) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
    return f"{sum(counts.values()):,} ({reasons})" if counts else "none"


def _listed(edits: Sequence[CaseEdit]) -> list[dict[str, Any]]:
    return [
        {"change": edit.change, "influence": edit.influence} | edit.case.summary()
        for edit in edits[:LISTED]
    ]
