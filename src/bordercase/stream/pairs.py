"""A reference and a candidate of the same kind, with the rows that they saw last."""

from collections.abc import Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError
from bordercase.schema.classes import MISSING
from bordercase.stream.cases import CaseBase, Snapshot
from bordercase.stream.classes import Classes
from bordercase.stream.codebook import Codebook
from bordercase.stream.kernels.base import EMPTY, room_for, with_columns
from bordercase.stream.kernels.betting import Watch, weigh_row
from bordercase.stream.kernels.edits import OLD
from bordercase.stream.kernels.serving import REASON, ROW, serve_rows
from bordercase.stream.shapes import (
    Columns,
    is_id,
    labelled_columns,
    named_columns,
    named_row,
    rows_of,
)
from bordercase.stream.values import is_present

if TYPE_CHECKING:
    from bordercase.stream.learner import CaseLearner

# The lines of `CasePair.fates`.
SERVED, PROPOSED = range(2)


def frozen(model: Any) -> Any:
    """A copy of a model that later learning leaves alone."""
    model = getattr(model, "case_learner", model)
    if isinstance(model, CaseBase):
        return model if isinstance(model, Snapshot) else model.snapshot()
    if not hasattr(model, "predict_one"):
        raise InputError(f"A {type(model).__name__} has no predict_one, as river's models have.")
    return deepcopy(model)


class Encoded(NamedTuple):
    """Rows of a `CasePair`."""

    values: Array
    codebook: Codebook

    def columns(self) -> Columns:
        return self.codebook.decode(self.values)


class Given(NamedTuple):
    """Rows of a `ForeignPair`, as the user gave them."""

    values: list[Any]

    def columns(self) -> Columns:
        return named_columns([{"text": x} if isinstance(x, str) else x for x in self.values], ())[0]


class CasePair:
    """A `CaseLearner` and a snapshot of it, served by one kernel."""

    def __init__(self, learner: "CaseLearner", window: int) -> None:
        self.candidate, self.reference = learner, learner.snapshot()
        self.recent = np.empty((window, 0))
        self.fates = np.zeros((2, 2, len(learner.base.rows)), np.int64)
        self.follow(self.reference)
        self.serve_from(self.reference)
        self.take_one, self.take = learner.take_one, learner.take

    @property
    def classes(self) -> Classes:
        return self.candidate.classes

    def predict_one(self, x: Any) -> Any:
        return self.reference.predict_one(x)

    def serve(self, watch: Watch, rows: Array, labels: Ints, answers: Ints) -> int:
        """The rows done; negative if the last of them raised the alarm."""
        learner = self.candidate
        if learner.rows != watch.gate["rows"][0]:
            raise InputError("The learner was given rows behind its monitor's back.")
        if rows.shape[1] > self.recent.shape[1]:
            self.recent = with_columns(self.recent, len(learner.base.axes) - self.recent.shape[1])
        models = self.reference.base, learner.base, learner.memory, room_for(learner.base)
        return serve_rows(*models, watch, self.recent, self.fates, rows, labels, answers)

    def tidy(self) -> None:
        self.candidate.tidy(self.recent)

    def rows_at(self, places: Ints) -> Encoded:
        values = self.recent.take(places, axis=0)
        return Encoded(values, self.candidate.codebook.only_for(values))

    def answers(self, model: CaseBase, rows: Any, numbers: Ints) -> Ints:
        return model.codes_for(rows.values, numbers)

    def follow(self, proposed: Snapshot) -> None:
        """From now on, note why the candidate removes any of these cases."""
        self.fates[PROPOSED, ROW], self.fates[PROPOSED, REASON] = proposed.base.rows, OLD

    def serve_from(self, proposed: Snapshot) -> None:
        self.reference, self.fates[SERVED] = proposed, self.fates[PROPOSED]

    def edits_to(self, new: Snapshot) -> Ints:
        """By slot: why the reference's case went, and why the new one came; -1 where none did."""
        rows = np.array([self.reference.base.rows, new.base.rows])
        reasons = np.array([self.fates[SERVED, REASON], new.reasons], np.int8)
        reasons[(rows[0] == rows[1]) | (rows == EMPTY)] = -1
        return reasons


class ForeignPair:
    """Any model with `learn_one` and `predict_one`, and a deep copy of it."""

    def __init__(self, model: Any, window: int) -> None:
        if not hasattr(model, "learn_one"):
            raise InputError(
                f"A monitor takes a CaseLearner or a river classifier, not {type(model).__name__}."
            )
        self.candidate, self.reference, self.classes = model, frozen(model), Classes()
        self.recent: list[Any] = [None] * window
        self.names: list[Any] = []

    def predict_one(self, x: Any) -> Any:
        return self.reference.predict_one(_features(self._row(x)))

    def take_one(self, x: Any, y: Any) -> tuple[Any, Ints]:
        row = self._row(x)
        self.names = self.names or ([] if isinstance(x, str) else [*named_row(x, ())])
        return [row], np.array([self.classes.code_of(y)], np.int32)

    def take(self, X: Any, y: Any) -> tuple[Any, Ints]:
        if isinstance(X, list) and all(isinstance(x, str | Mapping) for x in X):
            rows = list(map(self._row, X))
        else:
            columns, count, y = labelled_columns(X, y, self.names)
            rows, self.names = rows_of(columns, count), [*columns]
        return rows, self.classes.codes_of(y, len(rows))

    def serve(self, watch: Watch, rows: list[Any], labels: Ints, answers: Ints) -> int:
        for i, row in enumerate(rows):
            x, label = _features(row), int(labels[i])
            served = answers[i, 0] = self._answer(self.reference, x)
            candidate = answers[i, 1] = self._answer(self.candidate, x)
            if label != MISSING:
                self.candidate.learn_one(x, self.classes.names[label])
            self.recent[watch.gate["rows"][0] % len(self.recent)] = row
            if weigh_row(watch, label, served, candidate):
                return -(i + 1)
        return len(rows)

    def tidy(self) -> None:
        """It holds nothing but the ring."""

    def rows_at(self, places: Ints) -> Given:
        return Given([self.recent[place] for place in places])

    def answers(self, model: Any, rows: Any, numbers: Ints) -> Ints:
        return np.array([self._answer(model, _features(row)) for row in rows.values], np.int32)

    def follow(self, proposed: Any) -> None:
        """It has no cases to follow."""

    def serve_from(self, proposed: Any) -> None:
        self.reference = proposed

    def edits_to(self, new: Any) -> None:
        """It has no cases to edit."""

    def _row(self, x: Any) -> Any:
        if isinstance(x, str):
            return x
        return {name: v for name, v in named_row(x, self.names).items() if is_present(v)}

    def _answer(self, model: Any, x: Any) -> int:
        answer, known = model.predict_one(x), self.classes.names
        whole = isinstance(answer, bool) and known and type(known[0]) is int
        return self.classes.code_of(int(answer) if whole else answer)


def _features(row: Any) -> Any:
    return row if isinstance(row, str) else {k: v for k, v in row.items() if not is_id(k)}
