"""The comparison of two models on the same rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.formatting import counted
from bordercase.change.by_class import ClassChange
from bordercase.change.costs import Costs
from bordercase.change.gates import Gate, run_gates
from bordercase.change.groups.group import Group
from bordercase.change.harms import Harm
from bordercase.change.notes import NO_CAUSES, NO_GROUPS, matching_notes
from bordercase.change.pairing import Pairing, ids_at
from bordercase.change.regions import Region
from bordercase.change.significance import Estimate, accuracy_change_interval, wilson_interval
from bordercase.change.training.causes import TrainingChanges
from bordercase.change.training.data_changes import DataChanges
from bordercase.change.verdicts import BETTER, MIXED, UNLABELLED, WORSE, Judgement, overall_verdict
from bordercase.result import MarkdownResult
from bordercase.schema.classes import Name
from bordercase.schema.values import series_of
from bordercase.sources.protocol import RowSource

EVIDENCE = (
    "Likely causes are the changed training rows that the models score most like the harmed ones. "
    "That is evidence, not proof."
)
# In a table for people, a region of fewer rows comes after all others.
FEWEST_TO_LEAD = 10


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(MarkdownResult):
    """How a new model differs from an old one, by class, group and region, with a verdict.

    Attributes:
        whole: The judgement of all rows together.
        by_class: How each class fared.
        groups: The groups that are worse, worst first, then the others of `by`.
        harms: The classes and groups that are clearly worse, worst first.
        regions: The changed rows by their old and new class, worst first.
        searched_by: What groups could be looked for by. Empty if no group could be checked.
        probability_shift: The mean probability that moved between classes. None without scores.
        labelled: The number of rows that have a label.
        copies: The changed rows that repeat another, and so count once in a test.
        unit: The name of the column of related rows, if one was given.
        costs: The cost of an error in each class.
        tolerance: The share of rows below which a net loss or gain does not matter.
        training: The training rows that changed, if both training sets were given.
        data_changes: How the fields of the training sets changed, if both were given.
        gates: Each gate that was set, with its result.
    """

    title = "What changed in the model"
    view = "comparison"

    pairing: Pairing
    whole: Judgement
    by_class: tuple[ClassChange, ...]
    groups: tuple[Group, ...]
    harms: tuple[Harm, ...]
    regions: tuple[Region, ...]
    searched_by: tuple[str, ...]
    probability_shift: float | None
    labelled: int
    old_right: int
    unknown_labels: tuple[int, list[Name]]  # the rows whose label is no class, and each such label
    copies: int
    repeats: float  # changed rows for each distinct row, or for each unit
    unit: str | None
    costs: Costs
    tolerance: float
    training: TrainingChanges | None
    data_changes: DataChanges | None
    gates: tuple[Gate, ...] = ()

    @property
    def rows(self) -> int:
        """The number of rows that both sides have."""
        return len(self.pairing)

    @property
    def changed(self) -> int:
        """The number of rows whose class differs."""
        return sum(region.rows for region in self.regions)

    @property
    def changed_share(self) -> Estimate:
        """The share of rows whose class differs."""
        share = wilson_interval(self.changed / self.repeats, self.rows / self.repeats)
        return share._replace(value=self.changed / self.rows)

    @property
    def fixed(self) -> int | None:
        """The number of rows that only the new model gets right. None without labels."""
        return self.whole.fixed

    @property
    def broken(self) -> int | None:
        """The number of rows that only the old model gets right. None without labels."""
        return self.whole.broken

    @property
    def accuracies(self) -> tuple[float, float] | None:
        """The accuracy of the old model and of the new. None without labels."""
        right = self.old_right, self.old_right + (self.fixed or 0) - (self.broken or 0)
        return (right[0] / self.labelled, right[1] / self.labelled) if self.labelled else None

    @property
    def accuracy_change(self) -> Estimate | None:
        """The new model's accuracy less the old one's. None without labels."""
        if self.fixed is None or self.broken is None:
            return None
        counts = (each / self.repeats for each in (self.fixed, self.broken, self.labelled))
        return accuracy_change_interval(*counts)

    @property
    def p_value(self) -> float | None:
        """The p-value of the change in all rows together. None without labels."""
        return self.whole.p_value

    @cached_property
    def verdict(self) -> str:
        """One of "worse", "mixed", "better", "no clear change" and "unlabelled"."""
        parts: list[ClassChange | Group | Region] = [*self.by_class, *self.groups, *self.regions]
        return overall_verdict(self.whole.verdict, [part.verdict for part in parts])

    def with_gates(
        self, fail_on: str | None = None, max_changed: float | None = None
    ) -> "Comparison":
        """The same comparison with these gates, which its page and its Markdown then open with.

        Args:
            fail_on: "worse" sets a gate that trips on the verdicts worse and mixed.
            max_changed: Sets a gate that trips if a larger share of the rows changed class.
        """
        share = self.changed_share.value
        gates = run_gates(self.pairing, self.verdict, self._harmed, share, fail_on, max_changed)
        return replace(self, gates=gates)

    @property
    def _harmed(self) -> list[str]:
        """Who is clearly worse off, as exactly as is known, and without a rare value."""
        worse = (region for region in self.regions if region.verdict == WORSE)
        return (
            [harm.redacted_name for harm in self.harms]
            or [f"the rows that went from {region.name}" for region in worse]
            or ["all rows together"]
        )

    def failures(self, fail_on: str | None = None, max_changed: float | None = None) -> list[str]:
        """A sentence for each gate that trips. Without arguments, its own gates are asked.

        Args:
            fail_on: As in `with_gates`.
            max_changed: As in `with_gates`.
        """
        own = fail_on is None and max_changed is None
        gates = self.gates if own else self.with_gates(fail_on, max_changed).gates
        return [gate.reason for gate in gates if gate.tripped]

    @property
    def may_ship(self) -> bool | None:
        """Whether its gates pass, or without gates its verdict. None without gates or labels."""
        if self.gates:
            return not self.failures()
        return None if self.verdict == UNLABELLED else self.verdict not in (WORSE, MIXED)

    @property
    def decision(self) -> str:
        """`may_ship`, in words."""
        return self._decision + " Groups could not be checked." * bool(
            self.may_ship and not self.searched_by
        )

    @property
    def _decision(self) -> str:
        if self.may_ship is None:
            return "Whether the new model may ship is open: no labels, and no gate."
        harmed = self.verdict in (WORSE, MIXED)
        if not self.gates:
            found = "something is clearly worse" if harmed else "nothing is clearly worse"
            return (
                f"The new model {'should not' if harmed else 'may'} ship: {found}. No gate was set."
            )
        if not self.may_ship:
            count = len(self.gates)
            failed = "its gate" if count == 1 else f"{len(self.failures())} of {count} gates"
            return f"The new model may not ship: it failed {failed}."
        if harmed:
            return (
                "The new model passed its gate, but is clearly worse somewhere: no gate checks it."
            )
        return "The new model may ship: it passed every gate."

    @property
    def sentence(self) -> str:
        return self._sentence(self.harms[0].text if self.harms else None)

    @property
    def redacted_sentence(self) -> str:
        """The sentence without a value that only a few rows have."""
        return self._sentence(self.harms[0].redacted_text if self.harms else None)

    def _sentence(self, harm: str | None) -> str:
        changed = f"{self.changed:,} of {counted(self.rows, 'row')} changed class"
        if self.verdict == UNLABELLED:
            return f"Unlabelled: {changed}. Without labels, better and worse cannot be told."
        totals = f"{self.fixed:,} fixed, {self.broken:,} broken"
        if not harm and self.regions and (worst := self.regions[0]).verdict == WORSE:
            harm = f"{worst.broken:,} “{worst.old}” rows that were right are now called "
            harm += f"“{worst.new}” ({worst.fixed:,} fixed)"
        weighed = "" if self.costs.equal else " by the cost of its errors"
        if not harm:
            return f"{self.verdict.capitalize()}{weighed}: {changed} ({totals})."
        if self.verdict == MIXED:
            return f"Mixed: {BETTER} overall{weighed} ({totals}), but {harm}."
        return f"Worse: {harm}. In all, {changed} ({totals})."

    @property
    def leading_regions(self) -> list[Region]:
        """For people: the worse first, then the other clear ones, and the smallest last."""
        return sorted(
            self.regions,
            key=lambda r: (
                r.verdict != WORSE,
                r.verdict != BETTER,
                r.rows < FEWEST_TO_LEAD,
                r.rows < 3,
            ),
        )

    @property
    def leading_classes(self) -> list[ClassChange]:
        """For people: those that have labelled rows, the worse first, then by the net loss."""
        own = (each for each in self.by_class if each.rows)
        return sorted(
            own, key=lambda c: (c.verdict != WORSE, c.verdict != BETTER, c.fixed - c.broken)
        )

    @property
    def named_groups(self) -> list[Group]:
        """The groups that were asked for with `by`."""
        return [group for group in self.groups if group.named and group.label is None]

    @property
    def accumulation_note(self) -> str | None:
        """Why the whole is clearly better or worse, if no region is so by itself."""
        verdict = self.whole.verdict
        if verdict not in (WORSE, BETTER) or any(r.verdict == verdict for r in self.regions):
            return None
        weighed = " That" if self.costs.equal else " By their cost, the"
        return (
            f"No kind of change is clearly {verdict} by itself, but they add up: together they "
            f"break {counted(self.broken or 0, 'row')} and fix {self.fixed:,}.{weighed} "
            f"gap is too wide for chance, so the whole is {verdict}."
        )

    @property
    def notes(self) -> list[str]:
        """What a reader should know of how the two sides were matched and judged."""
        return self._notes(with_ids=True)

    @property
    def notes_without_ids(self) -> list[str]:
        return self._notes(with_ids=False)

    def _notes(self, with_ids: bool) -> list[str]:
        notes = [*matching_notes(self.pairing, self.one_sided, self.unknown_labels, with_ids)]
        if 0 < self.labelled < self.rows:
            notes.append(
                f"Fixed, broken and accuracy stand on the {self.labelled:,} labelled rows."
            )
        if self.labelled and not self.costs.equal:
            notes.append(self.costs.note)
        if self.copies:
            copies = counted(self.copies, "copy", "copies")
            notes.append(f"The changed rows include {copies}. Each row counts once in every test.")
        if self.unit:
            notes.append(f"Rows with the same {self.unit} count once in every test.")
        return notes + [NO_GROUPS] * (not self.searched_by)

    @property
    def training_note(self) -> str:
        """How the training rows changed; or how to find that out."""
        if not self.training:
            return NO_CAUSES
        counts = ", ".join(
            f"{len(ids):,} {kind}" for kind, ids in self.training.ids_by_change().items()
        )
        paired = ", paired by position" * self.training.pairing.by_position
        return f"Training rows{paired}: {counts}. {EVIDENCE}"

    @cached_property
    def broken_ids(self) -> dict[Harm, list[Name]]:
        """The ids of the broken rows of each of `harms`. The table has all changed rows."""
        rows = np.unique(np.concatenate([np.empty(0, int), *(h.positions for h in self.harms)]))
        ids = pl.concat(block["id"] for block in self.pairing.ids_and_labels(rows))
        return {h: ids.gather(np.searchsorted(rows, h.positions)).to_list() for h in self.harms}

    @cached_property
    def one_sided(self) -> dict[str, list[Any]]:
        """The ids of the rows that only the "old" side has, and only the "new"."""
        pairing = self.pairing
        old, new = ids_at(pairing.old, pairing.only_old), ids_at(pairing.new, pairing.only_new)
        return {"old": old.to_list(), "new": new.to_list()}

    @property
    def sources(self) -> list[RowSource]:
        return [self.pairing.old, self.pairing.new, *(self.training.sides if self.training else ())]

    def summary(self) -> dict[str, Any]:
        pairing, gain, one_sided = self.pairing, self.accuracy_change, self.one_sided
        old_accuracy, new_accuracy = self.accuracies or (None, None)
        harms = {id(h.of): h.summary() | {"broken_ids": self.broken_ids[h]} for h in self.harms}
        return {
            "verdict": self.verdict,
            "may_ship": self.may_ship,
            "gates": [gate._asdict() for gate in self.gates],
            "rows": self.rows,
            "changed": self.changed,
            "changed_share": self.changed_share.value,
            "changed_interval": list(self.changed_share[1:]),
            "probability_shift": self.probability_shift,
            "labelled": self.labelled,
            "fixed": self.fixed,
            "broken": self.broken,
            "old_accuracy": old_accuracy,
            "new_accuracy": new_accuracy,
            "accuracy_change": gain and gain.value,
            "accuracy_interval": gain and list(gain[1:]),
            "p_value": self.p_value,
            "tolerance": self.tolerance,
            "costs": None if self.costs.equal else self.costs.summary(),
            "copies": self.copies,
            "unit": self.unit,
            "by_class": [each.summary() | harms.get(id(each), {}) for each in self.by_class],
            "groups": [each.summary() | harms.get(id(each), {}) for each in self.groups],
            "groups_searched_by": list(self.searched_by),
            "regions": [region.summary() for region in self.regions],
            "paired_by": "position" if pairing.by_position else "id",
            **{f"only_{side}": len(ids) for side, ids in one_sided.items()},
            **{f"only_{side}_ids": [*ids] for side, ids in one_sided.items()},
            "added_classes": list(pairing.added_classes),
            "dropped_classes": list(pairing.dropped_classes),
            "kind": {"old": pairing.old.schema.kind, "new": pairing.new.schema.kind},
            "overruled": {"old": pairing.old.overruled, "new": pairing.new.overruled},
            "training": self.training and self.training.ids_by_change(),
            "training_data": self.data_changes and self.data_changes.summary(),
            "notes": self.notes + [self.training_note] * bool(self.training),
        }

    def to_polars(self) -> pl.DataFrame:
        """The changed rows, region by region: `id`, `old`, `new`, `label` and `region`."""
        return pl.concat(self.table_parts())

    def table_parts(self) -> Iterator[pl.DataFrame]:
        regions, classes = self.regions, self.pairing.classes
        rows = np.concatenate([np.empty(0, np.int32), *(region.positions for region in regions)])
        ends, places = np.cumsum([r.rows for r in regions]), {c: n for n, c in enumerate(classes)}
        old, new = (
            series_of(classes).gather(np.array([places[getattr(r, side)] for r in regions], int))
            for side in ("old", "new")
        )
        done = 0
        for block in self.pairing.ids_and_labels(rows):
            own = np.searchsorted(ends, np.arange(done, done := done + len(block)), side="right")
            yield block.with_columns(old=old[own], new=new[own], region=pl.Series(own + 1))
