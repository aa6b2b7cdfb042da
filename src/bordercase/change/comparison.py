"""The comparison of two models on the same rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.errors import InputError, fraction
from bordercase.base.formatting import counted, listed, percent
from bordercase.change.causes import TrainingChanges, find_training_changes
from bordercase.change.class_alignment import class_notes
from bordercase.change.pairing import Pairing, check_same_rows, ids_at, pair_rows
from bordercase.change.regions import Region, find_regions
from bordercase.change.significance import (
    Estimate,
    accuracy_change_interval,
    sign_test,
    wilson_interval,
)
from bordercase.change.transitions import check_labels, find_transitions
from bordercase.change.verdicts import BETTER, MIXED, UNLABELLED, WORSE, overall_verdict, verdict_of
from bordercase.result import MarkdownResult, overruled_notes
from bordercase.schema.classes import OUTSIDE
from bordercase.schema.schema import Schema
from bordercase.schema.values import series_of
from bordercase.sources.opening import with_progress
from bordercase.sources.protocol import RowSource

EVIDENCE = (
    "A region's causes are the changed training rows that the models score most like its own. "
    "That is evidence, not proof."
)


@with_progress
def compare(
    old: Any,
    new: Any,
    *,
    labels: Any = None,
    old_train: Any = None,
    new_train: Any = None,
    tolerance: float = 0.001,
) -> "Comparison":
    """What changed between two models, where, why, and whether the new one is worse.

    Args:
        old: The old model's predictions, bare scores, predicted classes, or a file of them.
        new: The new model's, for the same rows.
        labels: Labels in the order of `new`, if neither side has them.
        old_train: The old model's predictions for its training rows, with their labels.
        new_train: Likewise for the new model. With both, each region gets its likeliest causes.
        tolerance: A net loss or gain too small to matter, as a share of all rows.
    """
    tolerance = fraction(tolerance, "tolerance")
    pairing = pair_rows(old, new, labels=labels)
    check_same_rows(pairing)
    unexplained = old_train is None and new_train is None
    training = None if unexplained else find_training_changes(old_train, new_train, pairing)
    transitions = find_transitions(pairing)
    check_labels(pairing, transitions)
    regions = find_regions(pairing, transitions, tolerance, training)
    scored = "classes" not in (pairing.old.schema.kind, pairing.new.schema.kind)
    shift = transitions.shift if scored else None
    outside = np.flatnonzero(transitions.labels == OUTSIDE)
    unknown = len(outside), pairing.distinct_labels(outside)
    old_right = int(np.count_nonzero(transitions.old == transitions.labels))
    return Comparison(
        pairing, regions, shift, transitions.labelled, old_right, *unknown, tolerance, training
    )


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(MarkdownResult):
    """How a new model differs from an old one, region by region, with a verdict."""

    title = "What changed in the model"
    view = "comparison"

    pairing: Pairing
    regions: tuple[Region, ...]  # worst first
    probability_shift: float | None  # the mean probability that moved between classes
    labelled: int
    old_right: int
    unknown_rows: int  # whose label is no class of either model
    unknown_labels: pl.Series  # each of those labels once
    tolerance: float
    training: TrainingChanges | None

    @property
    def rows(self) -> int:
        return len(self.pairing)

    @property
    def changed(self) -> int:
        return sum(region.rows for region in self.regions)

    @property
    def changed_share(self) -> Estimate:
        return wilson_interval(self.changed, self.rows)

    @property
    def fixed(self) -> int | None:
        return self._counts[0] if self.labelled else None

    @property
    def broken(self) -> int | None:
        return self._counts[1] if self.labelled else None

    @property
    def accuracies(self) -> tuple[float, float] | None:
        """Of the old model and of the new."""
        right = self.old_right, self.old_right + self._counts[0] - self._counts[1]
        return (right[0] / self.labelled, right[1] / self.labelled) if self.labelled else None

    @property
    def accuracy_change(self) -> Estimate | None:
        return accuracy_change_interval(*self._counts, self.labelled) if self.labelled else None

    @property
    def p_value(self) -> float | None:
        return float(sign_test(*self._counts)) if self.labelled else None

    @property
    def verdict(self) -> str:
        if self.p_value is None:
            return UNLABELLED
        whole = verdict_of(*self._counts, self.p_value, self.tolerance * self.labelled)
        return overall_verdict(whole, [region.verdict for region in self.regions])

    @property
    def _counts(self) -> tuple[int, int]:
        return sum(r.fixed or 0 for r in self.regions), sum(r.broken or 0 for r in self.regions)

    def failures(self, fail_on: str | None = None, max_changed: float | None = None) -> list[str]:
        """Why the new model may not ship, a sentence for each gate that trips."""
        if fail_on not in (None, WORSE):
            raise InputError(f"fail_on (--fail-on) must be {WORSE!r}, not {fail_on!r}.")
        if fail_on and not self.labelled:
            raise InputError(
                "--fail-on needs labels, and no row has a label that is a class of either model. "
                "Add them, or use --max-changed."
            )
        if (fail_on or max_changed is not None) and 2 * self.rows < len(self.pairing.old):
            raise InputError(
                f"A gate cannot judge: the new side has only {self.rows:,} of the old side's "
                f"{len(self.pairing.old):,} rows. Score the same rows with both models."
            )
        failures, share = [], self.changed_share.value
        if fail_on and self.verdict in (WORSE, MIXED):
            failures.append(f"The verdict is {self.verdict}.")
        if max_changed is not None and share > fraction(max_changed, "max_changed"):
            failures.append(f"{percent(share, 2)} of the rows changed; {max_changed:.2%} may.")
        return failures

    @property
    def sentence(self) -> str:
        changed = f"{self.changed:,} of {counted(self.rows, 'row')} changed class"
        if self.verdict == UNLABELLED:
            return f"Unlabelled: {changed}. Without labels, better and worse cannot be told."
        totals = f"{self.fixed:,} fixed, {self.broken:,} broken"
        if not self.regions or self.regions[0].verdict != WORSE:
            return f"{self.verdict.capitalize()}: {changed} ({totals})."
        worst = self.regions[0]
        harm = f"{worst.broken:,} “{worst.old}” rows that were right are now called "
        harm += f"“{worst.new}” ({worst.fixed:,} fixed)"
        if self.verdict == MIXED:
            return f"Mixed: {BETTER} overall ({totals}), but {harm}."
        return f"Worse: {harm}. In all, {changed} ({totals})."

    @property
    def notes(self) -> list[str]:
        """What a reader should know of how the two sides were matched."""
        return self._notes(with_ids=True)

    @property
    def notes_without_ids(self) -> list[str]:
        return self._notes(with_ids=False)

    def _notes(self, with_ids: bool) -> list[str]:
        pairing, notes = self.pairing, []
        if pairing.by_position:
            notes.append("The rows have no ids on both sides, so they were paired by position.")
        for side, ids in self.one_sided.items():
            if ids:
                named = f": {listed(ids)}" * with_ids
                notes.append(
                    f"Only the {side} side has {counted(len(ids), 'row')}, left out{named}."
                )
        notes += class_notes(pairing.added_classes, pairing.dropped_classes)
        if unknown := self.unknown_rows:
            named = f": {listed(self.unknown_labels)}" * with_ids
            notes.append(
                f"In {counted(unknown, 'row')} the label is no class of either model{named}."
            )
        old, new = pairing.old, pairing.new
        for name, rows, other in ("old", old, new), ("new", new, old):
            notes += overruled_notes(rows.overruled, f"the {name} model")
            if other.overruled and _by_largest_score(rows.schema):
                notes.append(
                    f"The {name} side has no decisions, so its largest scores are taken for them. "
                    "If that model decides otherwise too, give its decisions as `predicted`."
                )
        if self.probability_shift is None:
            notes.append("A side has predicted classes and no scores.")
        if 0 < self.labelled < self.rows:
            notes.append(
                f"Fixed, broken and accuracy stand on the {self.labelled:,} labelled rows."
            )
        return notes

    @property
    def training_note(self) -> str | None:
        if not self.training:
            return None
        counts = ", ".join(
            f"{len(ids):,} {kind}" for kind, ids in self.training.ids_by_change().items()
        )
        paired = ", paired by position" * self.training.by_position
        return f"Training rows{paired}: {counts}. {EVIDENCE}"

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
        return {
            "verdict": self.verdict,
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
            "regions": [region.summary() for region in self.regions],
            "paired_by": "position" if pairing.by_position else "id",
            **{f"only_{side}": len(ids) for side, ids in one_sided.items()},
            **{f"only_{side}_ids": [*ids] for side, ids in one_sided.items()},
            "added_classes": list(pairing.added_classes),
            "dropped_classes": list(pairing.dropped_classes),
            "kind": {"old": pairing.old.schema.kind, "new": pairing.new.schema.kind},
            "overruled": {"old": pairing.old.overruled, "new": pairing.new.overruled},
            "training": self.training and self.training.ids_by_change(),
            "notes": self.notes + [self.training_note] * bool(self.training),
        }

    def to_polars(self) -> pl.DataFrame:
        """The changed rows, region by region."""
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


def _by_largest_score(schema: Schema) -> bool:
    return not schema.has_decisions and schema.threshold is None and schema.kind != "classes"
