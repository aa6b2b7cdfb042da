"""Making the parts of a model's inputs, and checking by a few calls how the model reads them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.io.images import IMAGENET, Brightness
from bordercase.kernels.tree_arrays import NONE
from bordercase.models.inputs import take_rows
from bordercase.reasons.columns import column_keys
from bordercase.reasons.field_codes import ColumnType, FieldCodes
from bordercase.reasons.fields import FieldParts
from bordercase.reasons.layout import Layout
from bordercase.reasons.model_caller import ModelCaller, check_same
from bordercase.reasons.parts import AllParts, Constraints, Donors, Edits, ItemParts
from bordercase.reasons.patches import PatchParts
from bordercase.reasons.words import WordParts
from bordercase.rows.predictions import Predictions
from bordercase.tree.fields import Field

# So many cases are run through the model, to see that it reads them as it did for the tree.
CHECKED_CASES, CHECKED_IMAGES = 32, 4
# It does if their probabilities are this near on average, which leaves room for scores from other
# folds and for thumbnails. Within the second figure, no better reading is looked for.
SAME_SCORES, EQUAL_SCORES = 0.15, 0.005
# The values between the cases' that a field of whole numbers is tried with.
CODE_PROBES = 8
# The values of black and white that models of images usually take, beside ImageNet's.
USUAL_SCALES = ((0.0, 1.0), (-1.0, 1.0), (0.0, 255.0), (0.0, 16.0))


@dataclass(frozen=True)
class PartsMaker:
    """`first` are the first rows of the inputs, and `layout` says where their items are."""

    cases: Predictions
    fields: tuple[Field, ...]  # as the tree compares them
    first: Any
    layout: Layout
    constraints: Constraints
    caller: ModelCaller

    @cached_property
    def column_types(self) -> tuple[ColumnType, ...]:
        return tuple(map(ColumnType.of, self.layout.fields_in(self.first).values()))

    @property
    def signature(self) -> tuple[Any, ...]:
        """For one model, equal signatures give equal fields and words."""
        columns = (*self.layout.fields.items(), self.layout.texts, *column_keys(self.first))
        inputs = type(self.first), columns, self.column_types
        return self.cases, inputs, self.constraints, self.caller.scorer.options.kind

    def parts(self) -> AllParts:
        kinds: list[ItemParts] = []
        if self.layout.fields:
            kinds.append(self._field_parts())
        if self.layout.images is not None:
            kinds.append(self._patch_parts())
        if self.layout.texts is not None:
            kinds.append(WordParts(self.cases, self.layout.texts, self.constraints))
        return AllParts(kinds)

    def check_model(self, parts: AllParts, row: Predictions) -> None:
        """The model must give the first `row` the same answer twice, and again among some cases.

        Those lie near its boundaries, so they also show if its decisions overrule its scores.
        """
        self.caller.check_repeatable(self.as_inputs(parts, np.array([NONE])))
        among_cases = np.append(NONE, np.arange(len(self.cases)))[: self._checked]
        if (scored := self._scored(parts, among_cases)) is not None:
            check_same(row, scored.proba[:1, row.decided.argmax()])
        if self.layout.guessed and self.score_error(parts) > SAME_SCORES:
            raise InputError(
                f"The inputs' columns have no names, and are not the tree's fields in their order "
                f"({listed(self.layout.fields)}). Pass a data frame, or the fields as items=."
            )

    def score_error(self, parts: AllParts) -> float:
        """The mean distance between some cases' probabilities and those that the model gives."""
        some = np.arange(len(self.cases))[: self._checked]
        if (scored := self._scored(parts, some)) is None:
            return np.inf
        return float(np.abs(scored.proba - self.cases.proba[some]).sum(axis=1).mean() / 2)

    def finds_logits(self, parts: AllParts, rows: Predictions) -> bool:
        """A few rows' lone scores may pass for probabilities, but those of the cases do not."""
        if not (rows.schema.one_column and rows.kind == "probabilities"):
            return False
        undecided = replace(self.caller, scorer=self.caller.scorer.with_options(kind=None))
        some = np.arange(len(self.cases))[:CHECKED_CASES]
        return undecided.score(self.as_inputs(parts, some)).kind == "logits"

    def as_inputs(self, parts: AllParts, cases: Ints) -> Any:
        """The first row with these cases' parts, as the model's inputs. NONE leaves it as it is."""
        batch = take_rows(self.first, np.zeros(len(cases), int))
        donors = Donors(cases[:, None], np.ones((len(cases), 1), bool), only=True)
        edits = Edits.of(parts.choices(batch, donors).borrowed[:, :, 0])
        return parts.write(batch, edits.select(cases[edits.rows] != NONE))

    @property
    def _checked(self) -> int:
        return CHECKED_CASES if self.layout.images is None else CHECKED_IMAGES

    def _scored(self, parts: AllParts, cases: Ints) -> Predictions | None:
        inputs = self.as_inputs(parts, cases)
        try:
            return self.caller.score(inputs)
        except Exception:  # it is reported, with the change that caused it, if a row is asked about
            return None

    def _field_parts(self) -> FieldParts:
        """Whole numbers that the model reads as codes are borrowed whole, like any category."""
        keys, encoded = self.layout.fields, self.caller.scorer.encoded_columns()
        described, table = {field.name: field for field in self.fields}, self.cases.items.fields
        assert table is not None
        fields = [
            FieldCodes(described[name], table[name], column, bool({keys[name], name} & encoded))
            for name, column in zip(keys, self.column_types, strict=True)
        ]
        parts = FieldParts(fields, list(keys.values()), self.constraints)
        whole = [at for at, field in enumerate(fields) if field.step == 1 and not field.time_kind]
        if self.layout.images is None and not self._takes_values_between(parts, whole):
            for at in whole:
                if not self._takes_values_between(parts, [at]):
                    parts.steps[at] = np.nan
        return parts

    def _takes_values_between(self, parts: FieldParts, fields: list[int]) -> bool:
        values = np.full((CODE_PROBES, len(parts.fields)), np.nan)
        for at in fields:
            known = parts.case_codes[at, np.isfinite(parts.case_codes[at])]
            between = np.setdiff1d(known[known < known.max()] + 1, known)[:CODE_PROBES]
            values[: len(between), at] = between
        if np.isnan(values).all():
            return True
        inputs = parts.write(take_rows(self.first, np.zeros(len(values), int)), Edits.of(values))
        try:
            self.caller.score(inputs, decide=False)
        except Exception:  # whatever the user's model raises for a code that it does not know
            return False
        return True

    def _patch_parts(self) -> PatchParts:
        """A case holds bytes. Their scale is the one at which the model scores the cases alike."""
        layout = self.layout

        def scaled(scale: Brightness | None) -> PatchParts:
            return PatchParts(self.cases, layout, self.constraints, self.first, scale)

        guessed = scaled(guess := layout.image_items(self.first).brightness)
        if guess is None or not layout._replace(fields={}, texts=None).covers(self.first):
            return guessed
        usual = [Brightness(np.array([low]), np.array([high])) for low, high in USUAL_SCALES]
        usual += [Brightness(*IMAGENET)] * (guessed.channels == 3)
        best, least = guessed, SAME_SCORES
        for parts in (guessed, *map(scaled, usual)):
            if (
                least > EQUAL_SCORES
                and (score_error := self.score_error(AllParts([parts]))) < least
            ):
                best, least = parts, score_error
        return best
