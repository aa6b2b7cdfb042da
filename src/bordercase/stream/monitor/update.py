"""One change of the served model, and why it happened."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from bordercase.base.formatting import counted, percent, printable
from bordercase.change.by_class import ClassChange, compare_classes
from bordercase.change.groups.group import Group
from bordercase.change.regions import Region
from bordercase.change.significance import Estimate, wilson_interval
from bordercase.result import PlottableResult
from bordercase.schema.classes import Name
from bordercase.stream.learner.edits import INCONSISTENT, REASONS
from bordercase.stream.learner.vote import case_table
from bordercase.stream.monitor.difference import Difference, box_of
from bordercase.stream.monitor.edit_effects import (
    CaseEdit,
    EditEffects,
    Reweighing,
    effects_of_copy,
    effects_of_patch,
)
from bordercase.stream.monitor.sequential_test import ALL_ROWS, WARM_UP
from bordercase.stream.monitor.update_evidence import (
    RowChanges,
    UpdateEvidence,
    WitnessRow,
    lead_labels,
    row_changes,
)

# The points of the feature box on which an update's two models are compared.
SAMPLES = 2000
# A setting has moved once it has changed by this factor, and for each kind by this much.
FACTOR = 1.5
NOTICEABLE = {"weight": 0.05, "recency": 0.1, "sharpness": 0.5, "blur": 0.01, "scale": 0.0}
# The cases of each region that a summary lists.
LISTED = 20
UNKNOWN = -1
# In place of a class or an alarm: the small model gave way to a copy of the candidate.
COPY_TAKES_OVER = -4
# A class that first gets cases within this many rows was there from the start, and is no news.
FIRST_ROWS = 200


class SettingChange(NamedTuple):
    """A weight, a scale or a setting of the vote that an update changed.

    Attributes:
        name: Its key in the model's `settings`.
        old: Its value before. None if it had none.
        new: Its value after. None if it has none.
    """

    name: str
    old: float | None
    new: float | None

    @property
    def moved(self) -> bool:
        """Whether it changed noticeably."""
        low, high = sorted((self.old or 0, self.new or 0))
        return high > FACTOR * low and high - low > NOTICEABLE[self.name.split()[0]]

    def shown(self, value: float | None) -> str:
        if value is None:
            return "none"
        return percent(value) if self.name.startswith("weight") else f"{value:.3g}"


@dataclass(frozen=True, repr=False)
class Update(PlottableResult):
    """One change of the served model, with its evidence. `print` it for a few sentences.

    A monitor's oldest updates keep only their counts.

    Attributes:
        number: Its place among the updates, from 1.
        row: The last row that the old model served.
        proposed: The last row of the evidence: earlier than `row`, if the update waited for
            approval.
        recent: The number of rows on which the models were compared.
        differing: Those of them that the models predict differently.
        since: The row at which the candidate's lead began.
        labelled: The number of labelled rows from there on.
        old_errors: The old model's errors on those.
        new_errors: The patched model's errors on those; for a copy, the candidate's as it learnt.
        n_fixed: The number that only the new model gets right. For a copy it is unknown, and -1.
        n_broken: The number that only the old model gets right, or -1 likewise.
        tried: Whether the counts are of rows that came after the new model was made.
    """

    title = "An update of the served model"
    view = "update"
    MEANINGS = REASONS

    number: int
    row: int
    proposed: int
    recent: int
    differing: int
    since: int
    labelled: int
    old_errors: int
    new_errors: int
    n_fixed: int
    n_broken: int
    step: int  # of the sequential test
    for_class: int  # the class whose own test called for it, ALL_ROWS or COPY_TAKES_OVER
    tried: int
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
        """The number of cases added. None if the model has no cases."""
        return None if self.reasons[0] < 0 else sum(self.reasons[:INCONSISTENT])

    @property
    def removed(self) -> int | None:
        """The number of cases removed. None if the model has no cases."""
        return None if self.reasons[0] < 0 else sum(self.reasons[INCONSISTENT:])

    @property
    def by_reason(self) -> dict[str, dict[str, int]]:
        """How many cases were "added" and "removed" for each reason, the commonest first."""
        counts = list(zip(REASONS, self.reasons, strict=True))
        sides = {"added": counts[:INCONSISTENT], "removed": counts[INCONSISTENT:]}
        return {name: dict((+Counter(dict(own))).most_common()) for name, own in sides.items()}

    @property
    def on_recent(self) -> Estimate:
        """`difference` with its interval."""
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
        return self._changes.regions if self._changes else ()

    @property
    def fixed(self) -> tuple[WitnessRow, ...]:
        """Rows that only the new model gets right: all of a patch, else a few of each region."""
        return self._effects.fixed

    @property
    def broken(self) -> tuple[WitnessRow, ...]:
        """Rows that only the old model gets right: all of a patch, else a few of each region."""
        return self._effects.broken

    @property
    def edits(self) -> tuple[CaseEdit, ...]:
        """The cases added and removed, those that matter most first."""
        return self._effects.edits

    @cached_property
    def patch(self) -> EditEffects | None:
        """A small model's edits with their rows. They lack regions, which take longer to find."""
        kept = self.evidence
        return effects_of_patch(kept, self.labelled, {}) if kept and kept.is_patch else None

    @property
    def reweighing(self) -> Reweighing | None:
        """The rows that a patch fixed and broke by its `settings`, if it changed them."""
        return self.patch.reweighing if self.patch else None

    @cached_property
    def by_class(self) -> tuple[ClassChange, ...]:
        """Recall and precision over the rows of the lead, of each class that has some or had."""
        if not (kept := self.evidence):
            return ()
        labels = lead_labels(kept, self.labelled)
        old, new = kept.seen["served"][labels >= 0], kept.answers[labels >= 0]
        found = compare_classes(labels[labels >= 0], old, new, kept.classes)
        return tuple(each for each in found if each.rows or each.old_precision is not None)

    @property
    def groups(self) -> tuple[Group, ...]:
        """The groups of those rows that `compare` finds, the worst first."""
        return self._changes.groups if self._changes else ()

    @property
    def notes(self) -> list[str]:
        """The classes and groups for which the new model is clearly worse."""
        harms = self._changes.harms if self._changes else ()
        return [f"It is worse for some rows: {harm.text}." for harm in harms]

    @cached_property
    def new_classes(self) -> list[Name]:
        """The classes that have appeared since the last update, and are served from now on."""
        return self.evidence.new_classes if self.evidence and self.step > FIRST_ROWS else []

    @property
    def warm_up(self) -> bool:
        """Whether it is one of the early updates, which are made on less evidence."""
        return self.step < WARM_UP and not self.new_classes and self.for_class == ALL_ROWS

    def edits_in(self, region: Region) -> list[CaseEdit]:
        return [edit for edit in self.edits if edit.region == region.region]

    @property
    def settings(self) -> list[SettingChange]:
        """The settings that changed with the cases. Those that moved noticeably come first."""
        if not (self.evidence and self.evidence.reweighed):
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
    def _changes(self) -> RowChanges | None:
        return row_changes(self.evidence, self.labelled) if self.evidence else None

    @cached_property
    def _effects(self) -> EditEffects:
        if not (self.evidence and self._changes):
            return EditEffects()
        if self.evidence.is_patch:
            return effects_of_patch(self.evidence, self.labelled, self._changes.region_by_place)
        return effects_of_copy(self.evidence, self._changes)

    @property
    def heading(self) -> str:
        """Its number and its row, in words."""
        waited = f" (proposed after row {self.proposed:,})" * (self.proposed != self.row)
        return f"Update {self.number:,}, after row {self.row:,}{waited}"

    @property
    def sentence(self) -> str:
        """Why the model changed, and how."""
        if self.for_class == COPY_TAKES_OVER:
            return (
                "A few cases could not express this stream's rule: "
                "from now on, a copy of the whole candidate is served."
            )
        return f"{self._cause}: {self._what_was_done}."

    @property
    def sentences(self) -> list[str]:
        """What follows `sentence`."""
        rows = f"{counted(self.labelled, 'labelled row')} since row {self.since:,}"
        errors = f"the old model got {self.old_errors:,} wrong"
        if self.n_fixed == UNKNOWN:
            told = [f"Of the {rows}, {errors} and the candidate {self.new_errors:,}."]
        else:
            told = [
                f"Of the {rows}, {errors} and the new one gets {self.new_errors:,} wrong: "
                f"{self.n_fixed:,} fixed, {self.n_broken:,} broken."
            ]
        if self.warm_up:
            return [*told, "So early in a stream, that is too little to prove anything."]
        if self.tried:
            told.append("Those rows came after the new model was made.")
        elif self.n_fixed != UNKNOWN:
            told.append("It has seen those rows, so expect a smaller gain on the next ones.")
        before = " before the proposal" * (self.proposed != self.row)
        recent = counted(self.recent, "row")
        return [
            *told,
            f"{percent(self.difference)} of the last {recent}{before} get another class.",
        ]

    @property
    def _cause(self) -> str:
        kept, new = self.evidence, [f"“{name}”" for name in self.new_classes]
        if self.warm_up:
            return "Warm-up"
        if len(new) == 1:
            return f"A new class, {new[0]}, appeared"
        if new:
            named = " and ".join(new[:2]) + " among them" * (len(new) > 2)
            return f"{len(new)} new classes, {named}, appeared"
        if not kept:
            return "The model had fallen behind"
        if self.for_class != ALL_ROWS:
            return f"The model kept going wrong on the class “{kept.classes[self.for_class]}”"
        labels, old = lead_labels(kept, self.labelled), kept.seen["served"]
        fixed = (labels >= 0) & (labels == kept.answers) & (labels != old)
        if not fixed.any() or (old[fixed] < 0).all():
            return "The model had fallen behind"
        pairs = Counter(zip(old[fixed].tolist(), labels[fixed].tolist(), strict=True))
        [((was, now), rows)] = pairs.most_common(1)
        names = f"“{kept.name_of(was)}”", f"“{kept.name_of(now)}”"
        if 3 * pairs[now, was] >= rows:
            return f"The model was confusing {names[0]} and {names[1]}"
        return f"Rows that the model called {names[0]} turned out to be {names[1]}"

    @property
    def _what_was_done(self) -> str:
        if self.added is None or self.removed is None:
            return "the candidate took over"
        counts = {"added": self.added, "removed": self.removed}
        done = [(count, verb) for verb, count in counts.items() if count]
        told = [f"{counted(n, 'case was', 'cases were')} {verb}" for n, verb in done[:1]]
        told += [f"{count:,} {verb}" for count, verb in done[1:]]
        remedy = " and ".join(told)
        if self.evidence and self.evidence.is_patch and self.evidence.reweighed:
            return f"{remedy}{', and ' * bool(told)}the features were reweighed"
        return remedy or "the candidate took over"

    def __str__(self) -> str:
        return printable(" ".join([f"{self.heading}:", self.sentence, *self.sentences]))

    def brief(self) -> dict[str, Any]:
        """The part of the summary that every update keeps."""
        names = "row", "added", "removed", "difference", "since", "proposed", "warm_up", "labelled"
        counts = {"n_fixed": self.n_fixed, "n_broken": self.n_broken}
        return {name: getattr(self, name) for name in (*names, "old_errors", "new_errors")} | {
            **(dict.fromkeys(counts) if self.n_fixed == UNKNOWN else counts),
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
                "cases": _edit_summaries(self.edits_in(region)),
            }
            for region in self.regions
        ]
        return self.brief() | {
            "text": " ".join([self.sentence, *self.sentences]),
            "uniform": uniform and uniform.value,
            "uniform_interval": uniform and list(uniform[1:]),
            "regions": regions,
            "by_class": [each.summary() for each in self.by_class],
            "groups": [group.summary() for group in self.groups],
            "edits": _edit_summaries(self.edits, len(self.edits) if self.patch else LISTED),
            "reweighing": self.reweighing and _row_ids(self.reweighing),
            "settings": [setting._asdict() for setting in self.settings],
            "fixed": [witness.summary() for witness in self.fixed],
            "broken": [witness.summary() for witness in self.broken],
        }

    def to_polars(self) -> pl.DataFrame:
        """The cases added and removed, those that matter most first."""
        kinds = {"change": pl.String, "region": pl.Int64, "influence": pl.Float64}
        own = {n: pl.Series([getattr(e, n) for e in self.edits], dtype=t) for n, t in kinds.items()}
        for name in ("fixed", "broken"):
            counts = [len(getattr(edit, name)) if self.patch else None for edit in self.edits]
            own[name] = pl.Series(counts, dtype=pl.Int64)
        return case_table([edit.case for edit in self.edits], **own)


_COUNTS = [each.name for each in fields(Update) if each.type is int]
COUNTS_WIDTH = len(_COUNTS) + len(REASONS)


def _edit_summaries(edits: Sequence[CaseEdit], most: int = LISTED) -> list[dict[str, Any]]:
    return [
        {"change": edit.change, "influence": edit.influence} | edit.case.summary() | _row_ids(edit)
        for edit in edits[:most]
    ]


def _row_ids(edit: CaseEdit | Reweighing) -> dict[str, list[Name]]:
    return {"fixed": [row.id for row in edit.fixed], "broken": [row.id for row in edit.broken]}
