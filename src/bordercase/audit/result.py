"""The audit of a set of labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.audit.confusion_counts import ConfusionCounts
from bordercase.audit.decisions_file import CHOICES, DROP, KEEP, RELABEL, read_decisions
from bordercase.audit.label_errors import (
    AuditedRows,
    AuditModel,
    ErrorTotals,
    error_totals,
    probability_of,
)
from bordercase.audit.review import Review
from bordercase.audit.review_queue import ReviewEntry, ReviewShortlist
from bordercase.audit.unknown_labels import UnknownLabel, unknown_labels
from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.base.formatting import counted, listed, percent
from bordercase.io.write import PathLike, check_apart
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
# Suspects are called wrong if the fewest errors that the scores allow are this share of them.
CONCLUSIVE = 0.5
# A model is weak below this agreement with the labels. Higher casts doubt on more audits.
WEAK = 0.85
NO_REVIEW = Review((), ())


class ConfusedPair(NamedTuple):
    """The suspects that have one label and one suggested class.

    Attributes:
        label: The label that they have.
        suggested: The class that they probably should have.
        suspects: Their number.
    """

    label: Name
    suggested: Name
    suspects: int


@dataclass(frozen=True, eq=False, repr=False)
class Audit(PlottableResult):
    """Which labels are probably wrong. Its arrays are in the rows' order, its table worst first.

    With the decisions of a review, its table is the corrected labels.
    """

    title = "The labels, audited"
    view = "audit"

    audited: PerRow
    confusion: ConfusionCounts
    model: AuditModel
    review: Review | None = None

    def __post_init__(self) -> None:
        if self.rows.in_memory:
            self.odds.flags.writeable = self.alternative.flags.writeable = False
        else:
            _ = self._totals  # the pass is made now, and not by whatever first shows the result

    @property
    def rows(self) -> RowSource:
        """The rows that were audited."""
        return self.audited.source

    @property
    def odds(self) -> Floats:
        """That the label is wrong; NaN where the label is missing or is no class."""
        return self.audited.whole[0]

    @property
    def alternative(self) -> Ints:
        """The likeliest class other than the label."""
        return self.audited.whole[1]

    @property
    def error_probability(self) -> Array:
        """For each row, the probability of a wrong label. NaN if it is missing or is no class."""
        return probability_of(self.odds)

    @cached_property
    def suspect(self) -> Mask:
        """True for the rows to review: those whose probability is above `suspect_above`."""
        cutoff = self.suspect_above
        parts = self.audited.each(
            lambda rows, own: AuditedRows(rows, cutoff, *own).suspect, "Auditing"
        )
        return np.concatenate(list(parts))

    @property
    def suspect_above(self) -> float:
        """The cutoff for a suspect: 0.5, or down to 0.25 where that would miss many errors."""
        return self.model.bounds.cutoff

    @property
    def suspects(self) -> int:
        """The number of rows to review."""
        return self._totals.pairs.total()

    @property
    def used_features(self) -> bool:
        """Whether the labels of rows with similar features were used beside the scores."""
        return self.model.voters is not None

    @property
    def expected_errors(self) -> float:
        """The number of wrong labels expected in all, with those that a review has relabelled."""
        return self._so_far.errors_found + self.remaining_errors

    @cached_property
    def remaining_errors(self) -> float:
        """The wrong labels expected among undecided rows, going by what the review has found."""
        review = self._so_far
        rest = self._totals.expected_errors - sum(row.probability for row in review.decided)
        return float(np.clip(rest * review.hit_ratio, 0, self._undecided))

    @property
    def error_range(self) -> tuple[int, int]:
        """The fewest and the most wrong labels that the scores allow."""
        bounds, ratio = self.model.bounds, self._so_far.hit_ratio
        most = self.remaining_errors + bounds.unproven * self._undecided * min(ratio, 1)
        fewest, most = bounds.proven * self.remaining_errors, min(most, self._undecided)
        return self._so_far.errors_found + round(fewest), self._so_far.errors_found + round(most)

    @property
    def conclusive(self) -> bool:
        """Whether the scores show that most suspects are wrong labels."""
        return self.suspects > 0 and self.error_range[0] >= CONCLUSIVE * self.suspects

    @property
    def undecided_suspects(self) -> int:
        """The number of suspects on which no review has decided yet."""
        return self.suspects - sum(row.suspect for row in self._so_far.decided)

    def apply(self, decisions: Any, encoding: str | None = None) -> pl.DataFrame:
        """Apply the decisions of a review to the labels.

        Args:
            decisions: The file that the review's page saved, a data frame, or a list of either.
            encoding: That of a file which is not UTF-8, such as "cp1252".

        Returns:
            The corrected labels: every row in its order, with `id`, `label`, `new_label` and
            `keep`.
        """
        review = Review.of(self.audited, self.suspect_above, read_decisions(decisions, encoding))
        return pl.concat(review.corrected_parts(self.rows))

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
        """The undecided rows to review, worst first.

        Args:
            most: The most rows to return.
        """
        # Where the scores cannot tell, any row within the range may be a wrong label.
        in_range = 0 if self.conclusive else self.error_range[1] - self._so_far.errors_found
        most = min(most, max(self.undecided_suspects, in_range, SHORTEST_QUEUE))
        shortlist = self._shortlist if most <= USUAL_QUEUE else self._shortlist_of(most)
        return shortlist.entries(self.rows, most, self.conclusive)

    @property
    def sentence(self) -> str:
        labels, expected = counted(self.confusion.rows, "label"), round(self.expected_errors)
        if self.review:
            return self._progress(self.review)
        if self.confusion.memorised:
            agreement = percent(self.confusion.agreement, 1)
            return (
                f"The scores look memorised: they agree with {agreement} of "
                f"{labels}, so wrong ones may be hidden. {counted(self.suspects, 'suspect')} found."
            )
        fewest, most = self.error_range
        if not most:
            return f"None of the {labels} stands out as wrong."
        if not self.conclusive:
            first = (
                f"the {counted(self.suspects, 'suspect')}" if self.suspects else "the worst rows"
            )
            return (
                f"Between {fewest:,} and {most:,} of {labels} may be wrong: the scores cannot tell "
                f"them from the model's own mistakes. Review {first} to find out."
            )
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
        elif not self.suspects and not self._model_is_weak:
            notes.append(
                "Wrong labels can hide from a model that was trained on these rows, "
                "or that has learnt the same errors from others."
            )
        if missing := confusion.missing:
            notes.append(f"Not audited: {counted(missing, 'row')} without a label.")
        if outside := confusion.outside:
            named = sorted(self.unknown, key=lambda each: each.near is None)[:6]
            notes.append(
                f"Not audited: {counted(outside, 'row')} whose label is no class of the model, "
                f"such as {', '.join(each.words for each in named)}."
            )
        if confusion.never_predicted.any():
            names = listed(confusion.classes[c] for c in np.flatnonzero(confusion.never_predicted))
            notes.append(f"The model never predicts {names}, and can say little of such labels.")
        if self._model_is_weak:
            notes.append(
                "The model often disagrees with the labels, or its scores are coarse. Mistakes "
                "that it makes with confidence look just like wrong labels: check some rows "
                "before you trust the count, or audit with a better model."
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
            "error_range": list(self.error_range),
            "conclusive": self.conclusive,
            "suspect_above": self.suspect_above,
            **(self._review_summary(self.review) if self.review else {}),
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
        """Every row, worst first, with its `error_probability`, `suspect` and `suggested`."""
        return pl.concat(self.table_parts())

    def table_parts(self) -> Iterator[pl.DataFrame]:
        if self.review:
            return self.review.corrected_parts(self.rows)
        if self.rows.in_memory:
            whole = AuditedRows(Chunk(0, self.rows[:]), self.suspect_above, *self.audited.whole)
            return iter([whole.table(np.sort(whole.keys()))])
        parts = self.audited.each(partial(_keyed_table, self.suspect_above), "Auditing", unread=())
        return (part.drop(KEY) for part in in_key_order(parts, "Writing the worst first"))

    def write_table(self, path: PathLike) -> None:
        check_apart([Path(path)], self._so_far.paths)
        super().write_table(path)

    def _progress(self, review: Review) -> str:
        counts, left = review.counts, self.undecided_suspects
        to_do = f"; {counted(left, 'suspect')} {'is' if left == 1 else 'are'} left to review"
        return (
            f"{counted(len(review.decided), 'row')} decided: {counts[RELABEL]:,} relabelled, "
            f"{counts[DROP]:,} dropped and {counts[KEEP]:,} kept. Expect about "
            f"{counted(round(self.remaining_errors), 'more wrong label')}"
            f"{to_do if self.suspects else ''}."
        )

    def _review_summary(self, review: Review) -> dict[str, Any]:
        return {
            "decisions": {choice: review.counts[choice] for choice in CHOICES},
            "remaining_errors": self.remaining_errors,
            "undecided_suspects": self.undecided_suspects,
        }

    @property
    def _model_is_weak(self) -> bool:
        often_differs = self.confusion.agreement < WEAK and not self.conclusive
        is_weak = often_differs or self.model.bounds.coarse
        return is_weak and self.confusion.disagreements >= SHORTEST_QUEUE

    @property
    def _so_far(self) -> Review:
        return self.review or NO_REVIEW

    @cached_property
    def _undecided(self) -> int:
        """Of the audited rows."""
        return self.confusion.rows - sum(row.code >= 0 for row in self._so_far.decided)

    @cached_property
    def _totals(self) -> ErrorTotals:
        return error_totals(self.audited, self.suspect_above)

    @cached_property
    def _shortlist(self) -> ReviewShortlist:
        return self._shortlist_of(USUAL_QUEUE)

    def _shortlist_of(self, most: int) -> ReviewShortlist:
        return ReviewShortlist.of(self.audited, self.suspect_above, self._so_far, most)


def _keyed_table(cutoff: float, chunk: Chunk, arrays: Arrays) -> pl.DataFrame:
    audited = AuditedRows(chunk, cutoff, *arrays)
    return audited.table(keys := audited.keys()).with_columns(pl.Series(KEY, keys))
