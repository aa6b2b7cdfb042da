"""The audit of a set of labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.audit.confusion_counts import ConfusionCounts, UnknownLabel, unknown_labels
from bordercase.audit.label_errors import ErrorTotals, JudgedRows, error_totals, probability_of
from bordercase.audit.noise_model import NoiseModel
from bordercase.audit.review_queue import ReviewEntry, ReviewShortlist
from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.base.formatting import counted, listed, percent
from bordercase.result import PlottableResult, overruled_notes, reading_summary
from bordercase.rows.predictions import Chunk
from bordercase.schema.classes import Name
from bordercase.sources.per_row import Arrays, PerRow
from bordercase.sources.protocol import RowSource
from bordercase.sources.sorting import KEY, in_key_order

MOST_PAIRS = 10
# The answer names a pair that has this share of the suspects. Among random errors, none should.
LEADING_PAIR = 0.15
# A queue of fewer suspects is filled up with the next most doubtful rows.
SHORTEST_QUEUE = 20
# Queues up to this long share one pass over the rows.
USUAL_QUEUE = 500
# The lower estimate of the errors is mentioned when it is under this share of the expected number.
FAR_LOWER = 0.6
# A model is weak below this agreement with the labels, and coarse if no score lies between 0 and
# the second. Higher values cast doubt on more audits, sound ones too.
WEAK, COARSE = 0.85, 0.02


class ConfusedPair(NamedTuple):
    """The suspects that have one label and one suggested class."""

    label: Name
    suggested: Name
    suspects: int


@dataclass(frozen=True, eq=False, repr=False)
class Audit(PlottableResult):
    """Which labels are probably wrong. Its arrays are in the rows' order, its table worst first."""

    title = "The labels, audited"
    view = "audit"

    judged: PerRow
    confusion: ConfusionCounts
    noise: NoiseModel
    fewest_errors: float  # if every sign of overconfidence is the model's own

    def __post_init__(self) -> None:
        if self.rows.in_memory:
            self.odds.flags.writeable = self.alternative.flags.writeable = False
        else:
            _ = self._totals  # the pass is made now, and not by whatever first shows the result

    @property
    def rows(self) -> RowSource:
        return self.judged.source

    @property
    def odds(self) -> Floats:
        """That the label is wrong; NaN where the label is missing or is no class."""
        return self.judged.whole[0]

    @property
    def alternative(self) -> Ints:
        """The likeliest class other than the label."""
        return self.judged.whole[1]

    @property
    def error_probability(self) -> Array:
        return probability_of(self.odds)

    @cached_property
    def suspect(self) -> Mask:
        """Where the label is more likely wrong than right."""
        parts = self.judged.each(lambda chunk, own: JudgedRows(chunk, *own).suspect, "Auditing")
        return np.concatenate(list(parts))

    @property
    def suspects(self) -> int:
        return self._totals.pairs.total()

    @property
    def used_features(self) -> bool:
        return len(self.noise.weights) > 1

    @property
    def expected_errors(self) -> float:
        return self._totals.expected_errors

    @cached_property
    def pairs(self) -> tuple[ConfusedPair, ...]:
        """The pairs of classes most often confused."""
        classes, width = self.rows.classes, len(self.rows.classes)
        ranked = sorted(self._totals.pairs.items(), key=lambda pair: (-pair[1], pair[0]))
        return tuple(
            ConfusedPair(classes[cell // width], classes[cell % width], count)
            for cell, count in ranked[:MOST_PAIRS]
        )

    @cached_property
    def unknown(self) -> tuple[UnknownLabel, ...]:
        """The commonest labels that are no class of the model."""
        return unknown_labels(self.rows) if self.confusion.outside else ()

    def queue(self, most: int) -> list[ReviewEntry]:
        """The rows to review, worst first."""
        most = min(most, max(self.suspects, SHORTEST_QUEUE))
        shortlist = (
            self._shortlist if most <= USUAL_QUEUE else ReviewShortlist.of(self.judged, most)
        )
        return shortlist.entries(self.rows, most)

    @property
    def sentence(self) -> str:
        labels, expected = counted(self.confusion.rows, "label"), round(self.expected_errors)
        if self.confusion.memorised:
            agreement = percent(self.confusion.agreement, 1)
            return (
                f"The scores look memorised: they agree with {agreement} of "
                f"{labels}, so wrong ones may be hidden. {counted(self.suspects, 'suspect')} found."
            )
        if not self.suspects:
            rest = f"About {expected:,} may be wrong, but none" if expected else "None"
            return f"{rest} of the {labels} stands out as probably wrong."
        worst = self.pairs[0]
        leads = worst.suspects >= max(2, LEADING_PAIR * self.suspects)
        return (
            f"{self.suspects:,} of {labels} {'is' if self.suspects == 1 else 'are'} probably "
            f"wrong; expect about {counted(expected, 'wrong label')} in all."
        ) + f" Most often, “{worst.label}” should be “{worst.suggested}”." * leads

    @property
    def notes(self) -> list[str]:
        """What a reader must know before acting on the numbers."""
        confusion, notes = self.confusion, overruled_notes(self.rows.overruled)
        if confusion.memorised:
            notes.append(
                "A model repeats the labels that it was trained on, wrong ones too. If it saw "
                "these rows, score them again with Predictions.from_model(..., cv=5)."
            )
        elif not self.suspects:
            notes.append(
                "Wrong labels can hide from a model that was trained on these rows, "
                "or that has learnt the same errors from others."
            )
        if missing := self.confusion.missing:
            notes.append(f"Not audited: {counted(missing, 'row')} without a label.")
        if outside := self.confusion.outside:
            named = sorted(self.unknown, key=lambda each: each.near is None)[:6]
            notes.append(
                f"Not audited: {counted(outside, 'row')} whose label is no class of the model, "
                f"such as {', '.join(each.words for each in named)}."
            )
        if confusion.never_predicted.any():
            names = listed(confusion.classes[c] for c in np.flatnonzero(confusion.never_predicted))
            notes.append(f"The model never predicts {names}, and can say little of such labels.")
        if self.suspects >= SHORTEST_QUEUE and (confusion.agreement < WEAK or self._is_coarse):
            notes.append(
                "The model is weak, or its scores are coarse. Mistakes that it makes with "
                "confidence look just like wrong labels: check some suspects before you trust "
                "the count, or audit with a better model."
            )
        if self.fewest_errors + SHORTEST_QUEUE < FAR_LOWER * self.expected_errors:
            notes.append(
                "Many suspects are hard rows, where the model may be the one that errs. If it is "
                f"overconfident, as few as {round(self.fewest_errors):,} labels are wrong."
            )
        return notes

    @property
    def sources(self) -> list[RowSource]:
        return [self.rows]

    def summary(self) -> dict[str, Any]:
        return {
            "rows": len(self.rows),
            "suspects": self.suspects,
            "expected_errors": self.expected_errors,
            "audited": self.confusion.rows,
            "missing_labels": self.confusion.missing,
            "unknown_labels": self.confusion.outside,
            "unknown": [each._asdict() for each in self.unknown],
            "pairs": [pair._asdict() for pair in self.pairs],
            "agreement": self.confusion.agreement,
            "memorised": self.confusion.memorised,
            "features": self.used_features,
            **reading_summary(self.rows),
            "notes": self.notes,
        }

    def to_polars(self) -> pl.DataFrame:
        return pl.concat(self.table_parts())

    def table_parts(self) -> Iterator[pl.DataFrame]:
        if self.rows.in_memory:
            whole = JudgedRows(Chunk(0, self.rows[:]), self.odds, self.alternative)
            return iter([whole.table(np.sort(whole.keys()))])
        parts = self.judged.each(_keyed_table, "Auditing", unread=())
        return (part.drop(KEY) for part in in_key_order(parts, "Writing the worst first"))

    @cached_property
    def _totals(self) -> ErrorTotals:
        return error_totals(self.judged)

    @cached_property
    def _shortlist(self) -> ReviewShortlist:
        return ReviewShortlist.of(self.judged, USUAL_QUEUE)

    @property
    def _is_coarse(self) -> bool:
        found = self._totals
        return bool(found.lowest == 0 and found.least_positive >= np.float32(COARSE))


def _keyed_table(chunk: Chunk, arrays: Arrays) -> pl.DataFrame:
    judged = JudgedRows(chunk, *arrays)
    return judged.table(keys := judged.keys()).with_columns(pl.Series(KEY, keys))
