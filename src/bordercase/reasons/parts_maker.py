"""Making the parts of a model's inputs, and trying on the model how it reads the cases' values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.io.images import IMAGENET, Brightness
from bordercase.models.inputs import take_rows
from bordercase.reasons.columns import columns_of
from bordercase.reasons.field_codes import FieldCodes
from bordercase.reasons.fields import FieldParts
from bordercase.reasons.matching import Places
from bordercase.reasons.model_caller import ModelCaller
from bordercase.reasons.parts import AllParts, Donors, Edits, ItemParts, Limits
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
    """`first` are the first rows of the inputs, in which `places` has the items."""

    cases: Predictions
    fields: tuple[Field, ...]  # as the tree compares them
    first: Any
    places: Places
    limits: Limits
    caller: ModelCaller

    def parts(self) -> AllParts:
        kinds: list[ItemParts] = []
        if self.places.fields:
            kinds.append(self._field_parts())
        if self.places.images is not None:
            kinds.append(self._patch_parts())
        if self.places.texts is not None:
            kinds.append(WordParts(self.cases, self.places.texts, self.limits))
        return AllParts(kinds)

    def misfit(self, parts: AllParts) -> float:
        """The mean distance between some cases' probabilities and those that the model gives."""
        most = CHECKED_CASES if self.places.images is None else CHECKED_IMAGES
        some = np.arange(len(self.cases))[:most]
        inputs = as_inputs(parts, self.first, some)
        try:
            scored = self.caller.score(inputs)
        except Exception:  # it is reported, with the change that caused it, if a row is asked about
            return np.inf
        return float(np.abs(scored.proba - self.cases.proba[some]).sum(axis=1).mean() / 2)

    def finds_logits(self, parts: AllParts, rows: Predictions) -> bool:
        """A few rows' lone scores may pass for probabilities, but those of the cases do not."""
        if not (rows.schema.one_column and rows.kind == "probabilities"):
            return False
        undecided = replace(self.caller, scorer=self.caller.scorer.with_options(kind=None))
        some = np.arange(len(self.cases))[:CHECKED_CASES]
        return undecided.score(as_inputs(parts, self.first, some)).kind == "logits"

    def _field_parts(self) -> FieldParts:
        """Whole numbers that the model reads as codes are borrowed whole, like any category."""
        places, encoded = self.places.fields, self.caller.scorer.encoded_columns()
        described, table = {field.name: field for field in self.fields}, self.cases.items.fields
        assert table is not None
        keys = list(places.values())
        fields = [
            FieldCodes(described[name], table[name], column, bool({key, name} & encoded))
            for name, key, column in zip(places, keys, columns_of(self.first, keys), strict=True)
        ]
        parts = FieldParts(fields, keys, self.limits)
        whole = [at for at, field in enumerate(fields) if field.step == 1 and not field.time_kind]
        if self.places.images is None and not self._takes_values_between(parts, whole):
            for at in whole:
                if not self._takes_values_between(parts, [at]):
                    fields[at].step = np.nan
        return parts

    def _takes_values_between(self, parts: FieldParts, fields: list[int]) -> bool:
        values = np.full((CODE_PROBES, len(parts.fields)), np.nan)
        for at in fields:
            known = parts.fields[at].lent[np.isfinite(parts.fields[at].lent)]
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
        places = self.places

        def scaled(scale: Brightness | None) -> PatchParts:
            return PatchParts(
                self.cases, places.images, self.limits, self.first, scale, places.folded
            )

        guessed = scaled(guess := places.images_of(self.first).brightness)
        if guess is None or not places._replace(fields={}, texts=None).cover(self.first):
            return guessed
        usual = [Brightness(np.array([low]), np.array([high])) for low, high in USUAL_SCALES]
        usual += [Brightness(*IMAGENET)] * (guessed.channels == 3)
        best, least = guessed, SAME_SCORES
        for parts in (guessed, *map(scaled, usual)):
            if least > EQUAL_SCORES and (misfit := self.misfit(AllParts([parts]))) < least:
                best, least = parts, misfit
        return best


def as_inputs(parts: AllParts, template: Any, cases: Ints) -> Any:
    """These cases as the model's inputs. The template's first row fills in what they lack."""
    batch = take_rows(template, np.zeros(len(cases), int))
    donors = Donors(cases[:, None], np.ones((len(cases), 1), bool), only=True)
    return parts.write(batch, Edits.of(parts.choices(batch, donors).lent[:, :, 0]))
