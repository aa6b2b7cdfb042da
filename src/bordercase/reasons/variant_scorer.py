"""Asking the model about variants of a block's rows, within each row's limit on calls."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask, rank_within
from bordercase.base.errors import InputError, RowError
from bordercase.base.formatting import listed
from bordercase.models.inputs import take_rows
from bordercase.reasons.model_caller import ModelCaller, check_same, log_of
from bordercase.reasons.parts import ADDS, REMOVES, AllParts, Choices, Edits
from bordercase.reasons.variants import Extensions, Variants
from bordercase.rows.predictions import Predictions

# The variants that exist at one time take at most this much, as inputs and again as scores.
BATCH_BYTES = 1 << 26


class ClassPairs(NamedTuple):
    """For each row, positions of classes."""

    own: Ints
    other: Ints  # that the reasons are against
    wanted: int | None  # that a change must reach; None for any but the row's own

    @property
    def both(self) -> Ints:
        return np.column_stack([self.own, self.other])


class VariantScores(NamedTuple):
    """The model's answers for variants. One that was not asked about has an infinite margin."""

    margins: Array  # the log-odds that still stand between it and a class that is wanted
    reached: Mask  # whether the model gives it such a class
    classes: Ints
    proba: Array  # of its class
    pair_proba: Array  # of its row's own class and of the other


class VariantScorer:
    """Scores variants of one block of rows. It counts each row's calls, and stops at its limit."""

    def __init__(
        self,
        caller: ModelCaller,
        parts: AllParts,
        batch: Any,
        choices: Choices,
        rows: Predictions,
        pairs: ClassPairs,
        advance: Callable[[float], None],
    ) -> None:
        self.caller, self.parts, self.batch, self.choices = caller, parts, batch, choices
        self.rows, self.pairs, self.advance = rows, pairs, advance
        self.left = np.zeros(len(rows), int)  # the calls that each row may still make
        self.calls, self.has_texts = 0, choices.presence.any()
        self.hit_limit = np.zeros(len(rows), bool)
        size = max(parts.extent(batch)[1], 8 * choices.numbers.shape[1], 16 * len(rows.classes))
        self.at_once = max(1, BATCH_BYTES // size)

    def allow(self, calls: int | Ints) -> None:
        """Sets how many more variants of each row may be scored."""
        self.left[:] = calls

    def confirm(self, variants: Variants) -> VariantScores:
        """The model's own decisions on these variants.

        The unchanged rows go into the same batch, and must be scored as they were.
        """
        count, unchanged = len(variants.rows), Variants.unchanged(self.choices)
        asked = Variants.joined([variants, unchanged])
        self.allow(len(asked.rows))
        answers = self.ask(asked.rows, asked.values_at, decide=True)
        check_same(self.rows, answers.pair_proba[count:, 0])
        return VariantScores._make(each[:count] for each in answers)

    def ask_about(self, variants: Variants | Extensions) -> VariantScores:
        return self.ask(variants.rows, variants.values_at)

    def ask(
        self, rows: Ints, values_at: Callable[[Ints], Array], decide: bool | None = None
    ) -> VariantScores:
        """The answers for variants of these rows, as far as each row's calls last.

        `values_at` gives the values of the variants at some positions, so that not all need exist
        at once. By default the model's decisions are asked for if they may differ from its scores.
        """
        count, decide = len(rows), self.caller.overrules if decide is None else decide
        answers = VariantScores(
            np.full(count, np.inf),
            np.zeros(count, bool),
            np.zeros(count, int),
            np.zeros(count),
            np.full((count, 2), np.nan),
        )
        affordable = rank_within(rows) < self.left[rows]
        self.hit_limit[rows[~affordable]] = True
        asked = np.flatnonzero(affordable)
        self.left -= np.bincount(rows[asked], minlength=len(self.left))
        for start in range(0, len(asked), self.at_once):
            at = asked[start : start + self.at_once]
            values = values_at(at)
            if self.has_texts:
                keeps_text = ~_empties_text(self.choices.presence[rows[at]], values)
                at, values = at[keeps_text], values[keeps_text]
            if len(at):
                found = self._read(rows[at], self._scored(rows[at], values, decide))
                for array, part in zip(answers, found, strict=True):
                    array[at] = part
            self.calls += len(at)
            self.advance(len(at))
        return answers

    def _inputs(self, rows: Ints, values: Array) -> Any:
        return self.parts.write(take_rows(self.batch, rows), Edits.of(values))

    def _scored(self, rows: Ints, values: Array, decide: bool) -> Predictions:
        inputs = self._inputs(rows, values)
        try:
            return self.caller.score(inputs, decide)
        except RowError as error:
            problem = f"{error.problem.split('. ')[0].rstrip('.')}."
            raise InputError(self._failure(rows, values, error.row, problem)) from None
        except Exception as error:  # whatever the user's model raises
            cause, culprit = error.__cause__ or error, self._first_refused(rows, values)
            named = "" if isinstance(cause, InputError) else f"{type(cause).__name__}: "
            problem = f"{named}{str(cause).rstrip('.')}."
            raise InputError(self._failure(rows, values, culprit, problem)) from cause

    def _first_refused(self, rows: Ints, values: Array) -> int | None:
        """A variant for which the model raises even when it is alone, found by bisection."""
        suspects = np.arange(len(rows))
        while True:
            half = suspects[: max(1, len(suspects) // 2)]
            inputs = self._inputs(rows[half], values[half])
            try:
                self.caller.score(inputs)
            except Exception:
                if len(half) == 1:
                    return int(half[0])
                suspects = half
            else:
                if not len(suspects := suspects[len(half) :]):
                    return None

    def _failure(self, rows: Ints, values: Array, culprit: int | None, problem: str) -> str:
        if culprit is None:
            return f"The model failed on a batch of {len(rows):,} changed inputs. {problem}"
        row = take_rows(self.batch, rows[[culprit]])
        changes = self.parts.described(row, Edits.of(values[[culprit]]))
        made = listed(f"{each['part']}: {each['from']} → {each['to']}"[:80] for each in changes)
        return (
            f"The model gives no answer for row {self.rows.id_at(int(rows[culprit]))} "
            f"{f'with the changes {made}' if changes else 'any more'}: {problem} "
            "It must score any mix of a row's parts with the cases'. To guard it, pass a function."
        )

    def _read(self, rows: Ints, scored: Predictions) -> VariantScores:
        at, own, wanted = np.arange(len(rows)), self.pairs.own[rows], self.pairs.wanted
        classes, odds = scored.decided.argmax(axis=1), log_of(scored.decided)
        pivot = own if wanted is None else np.full(len(rows), wanted)
        of_pivot = odds[at, pivot]
        odds[at, pivot] = -np.inf
        margin = of_pivot - odds.max(axis=1)
        return VariantScores(
            margin if wanted is None else -margin,
            classes != own if wanted is None else classes == wanted,
            classes,
            scored.proba[at, classes],
            scored.proba[at[:, None], self.pairs.both[rows]],
        )


def _empties_text(presence: Array, values: Array) -> Mask:
    edited, words = ~np.isnan(values), presence == REMOVES
    left = (words & ~edited) | ((presence == ADDS) & edited)
    return np.asarray(words.any(axis=1) & ~left.any(axis=1))
