"""A served reference and a learning candidate, with the rows that they saw last."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NamedTuple, Protocol

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError
from bordercase.kernels.compile import inlined, kernel
from bordercase.schema.classes import MISSING
from bordercase.schema.label_encoder import LabelEncoder
from bordercase.schema.named_columns import columns_as_dicts, is_id, named_row
from bordercase.schema.values import is_present
from bordercase.stream.learner.arrays import (
    EMPTY,
    CaseArrays,
    LearnerArrays,
    Scratch,
    scratch_for,
    with_columns,
)
from bordercase.stream.learner.case_base import CaseBase, Snapshot
from bordercase.stream.learner.case_learner import CaseLearner, labelled_columns
from bordercase.stream.learner.edits import ADDED, INCONSISTENT, OLD, REMOVED
from bordercase.stream.learner.neighbors import NO_ROW, search, vote
from bordercase.stream.learner.training import learn_row
from bordercase.stream.monitor.patch import first_model
from bordercase.stream.monitor.recent_rows import EncodedRows, RawRows, RecentRows
from bordercase.stream.monitor.sequential_test import NO_ALARM, SequentialTest, is_step, observe

# The axes of `CasePair.removals`: the frozen model, and what is noted for each of its slots.
SERVED, PROPOSED = range(2)
ROW, REASON = range(2)


class Earlier(NamedTuple):
    """For a row that was answered before its label came: its number, and the candidate's answer."""

    number: int
    candidate: int


AT_ONCE = Earlier(NO_ROW, EMPTY)


class ModelPair(Protocol):
    """All that a monitor does with its two models."""

    reference: Any
    candidate: Any
    classes: LabelEncoder

    def named(self, x: Any) -> Any:
        """One row as a dict by feature, unless it is a bare text."""

    def answer_one(self, x: Any) -> tuple[int, int]:
        """The classes that the reference and the candidate give a row. Nothing is learnt."""

    def encode_one(self, x: Any, y: Any) -> tuple[Any, Ints]:
        """One row and its label, as `serve` takes them."""

    def encode(self, X: Any, y: Any) -> tuple[Any, Ints]:
        """Likewise for many rows."""

    def as_given(self, rows: Any) -> RecentRows:
        """Encoded rows, from which their values can be had again."""

    def serve(
        self, test: SequentialTest, rows: Any, labels: Ints, answers: Ints, earlier: Earlier
    ) -> tuple[int, int]:
        """Fill in both models' `answers`, teach the candidate and run the test, row by row.

        Returns the rows done, and the test's alarm at the last of them. With a late label, the
        test sets the present reference against the `earlier` candidate: neither has seen it. If
        that had no answer yet, the present one stands in, so that the first model comes sooner.
        """

    def rows_at(self, places: Ints) -> RecentRows:
        """Recent rows, by their places in the ring `test.seen`."""

    def predict_codes(self, model: Any, rows: Any, numbers: Ints) -> Ints:
        """A model's classes for recent rows. In a whole case base, none votes on itself."""

    def propose(self) -> tuple[Any, Ints | None]:
        """A copy of the candidate, and its `UpdateEvidence.edits`."""

    def install(self, proposed: Any) -> None:
        """Serve the model that was proposed last."""

    def prune(self) -> None:
        """Forget what no case and no recent row needs. Call it only when all rows are served."""


def frozen_copy(model: Any) -> Any:
    """A copy of a model that later learning leaves alone."""
    model = getattr(model, "case_learner", model)
    if isinstance(model, CaseBase):
        return model if isinstance(model, Snapshot) else model.snapshot()
    if not hasattr(model, "predict_one"):
        raise InputError(f"A {type(model).__name__} has no predict_one, as river's models have.")
    return deepcopy(model)


class CasePair:
    """A `CaseLearner` and a snapshot or a small model of it, served by one kernel."""

    def __init__(
        self, learner: CaseLearner, window: int, small: bool, reference: Snapshot | None
    ) -> None:
        self.candidate, self.classes = learner, learner.classes
        self.encode_one, self.encode = learner.encode_one, learner.encode
        self.recent = np.empty((window, 0))
        # For each case of a frozen model: its row, and why the candidate has removed it since.
        self.removals = np.zeros((0, 2, len(learner.arrays.rows)), np.int64)
        if reference is None:
            reference = first_model(learner) if small else self._tracked_snapshot()
        self.install(reference)

    def named(self, x: Any) -> Any:
        return named_row(x, self.candidate.encoder.names)

    def answer_one(self, x: Any) -> tuple[int, int]:
        row, cases = self.candidate.encoder.encode_one(x, False), self.candidate.arrays
        return _answer_row(self.reference.arrays, cases, scratch_for(cases), row)

    def as_given(self, rows: Array) -> EncodedRows:
        return EncodedRows(rows, self.candidate.encoder)

    def serve(
        self, test: SequentialTest, rows: Array, labels: Ints, answers: Ints, earlier: Earlier
    ) -> tuple[int, int]:
        learner = self.candidate
        if learner.rows != test.status["rows"][0]:
            raise InputError("The learner was given rows behind its monitor's back.")
        if rows.shape[1] > self.recent.shape[1]:
            self.recent = with_columns(
                self.recent, len(learner.arrays.features) - self.recent.shape[1]
            )
        models = self.reference.arrays, *learner.kernel_arguments
        return _serve_rows(
            *models, test, self.recent, self.removals, rows, labels, answers, *earlier
        )

    def rows_at(self, places: Ints) -> EncodedRows:
        values = self.recent.take(places, axis=0)
        return EncodedRows(values, self.candidate.encoder.copy_for(values))

    def predict_codes(self, model: CaseBase, rows: EncodedRows, numbers: Ints) -> Ints:
        return model.predict_codes(rows.values, None if model.small else numbers)

    def propose(self) -> tuple[Snapshot, Ints]:
        new = self._tracked_snapshot()
        rows = np.full((2, len(new.reasons)), EMPTY)  # a small model has fewer slots, and others
        rows[REMOVED, : len(self.reference.reasons)] = self.reference.arrays.rows
        rows[ADDED] = new.arrays.rows
        edits = np.array([self.removals[SERVED, REASON], new.reasons], np.int8)
        edits[np.isin(rows, np.intersect1d(*rows)) | (rows == EMPTY)] = -1
        return new, edits

    def install(self, proposed: Snapshot) -> None:
        self.reference = proposed
        if not proposed.small:
            self.track_removals()
            self.removals[SERVED] = self.removals[PROPOSED]

    def prune(self) -> None:
        self.candidate.encoder.prune(self.candidate.values, self.recent)

    def track_removals(self) -> None:
        """From now on. Only copies need that, so a small model is spared the time."""
        if not len(self.removals):
            self.removals = np.zeros((2, *self.removals.shape[1:]), np.int64)
            self.removals[:, ROW], self.removals[:, REASON] = EMPTY, OLD

    def _tracked_snapshot(self) -> Snapshot:
        self.track_removals()
        snapshot = self.candidate.snapshot()
        self.removals[PROPOSED, ROW], self.removals[PROPOSED, REASON] = snapshot.arrays.rows, OLD
        return snapshot


@kernel
def _answer_row(
    reference: CaseArrays, cases: CaseArrays, scratch: Scratch, row: Array
) -> tuple[int, int]:
    served = vote(reference, scratch, search(reference, scratch, row[0], NO_ROW))
    return served, vote(cases, scratch, search(cases, scratch, row[0], NO_ROW))


@kernel
def _serve_rows(
    reference: CaseArrays,
    cases: CaseArrays,
    learning: LearnerArrays,
    scratch: Scratch,
    is_iblstreams: bool | None,
    test: SequentialTest,
    recent: Array,
    removals: Ints,
    rows: Array,
    labels: Ints,
    answers: Ints,
    earlier_number: int,
    earlier_answer: int,
) -> tuple[int, int]:
    counters, status = learning.counters[0], test.status[0]
    for i in range(len(rows)):
        served = vote(reference, scratch, search(reference, scratch, rows[i], NO_ROW))
        # The learner numbers a case by its count of rows, which is set back for a late label.
        number = counters.rows = status.rows if earlier_number == NO_ROW else earlier_number
        candidate = learn_row(cases, learning, scratch, is_iblstreams, rows[i], labels[i])
        answers[i, 0], answers[i, 1] = served, candidate
        _note_removals(learning, test, removals)
        for j in range(recent.shape[1] if is_step(test, labels[i]) else 0):
            recent[status.steps % len(recent), j] = rows[i, j] if j < rows.shape[1] else np.nan
        candidate = candidate if earlier_answer == EMPTY else earlier_answer
        alarm = observe(test, number, labels[i], served, candidate)
        counters.rows = status.rows
        if alarm != NO_ALARM:
            return i + 1, alarm
    return len(rows), NO_ALARM


@inlined
def _note_removals(learning: LearnerArrays, test: SequentialTest, removals: Ints) -> None:
    status = test.status[0]
    for number in range(status.edits_read, learning.counters[0].edits):
        edit = learning.edit_log[number % len(learning.edit_log)]
        for model in range(len(removals)):
            if edit.reason >= INCONSISTENT and removals[model, ROW, edit.slot] == edit.case:
                removals[model, REASON, edit.slot] = edit.reason
    status.edits_read = learning.counters[0].edits


class RiverPair:
    """Any model with `learn_one` and `predict_one`, and a deep copy of it."""

    def __init__(self, model: Any, window: int) -> None:
        if not hasattr(model, "learn_one"):
            raise InputError(
                f"A monitor takes a CaseLearner or a river classifier, not {type(model).__name__}."
            )
        self.candidate, self.reference, self.classes = model, frozen_copy(model), LabelEncoder()
        self.recent: list[Any] = [None] * window
        self.names: list[Any] = []

    def named(self, x: Any) -> Any:
        if isinstance(x, str):
            return x
        return {name: v for name, v in named_row(x, self.names).items() if is_present(v)}

    def answer_one(self, x: Any) -> tuple[int, int]:
        row = _without_id(self.named(x))
        return self._answer(self.reference, row), self._answer(self.candidate, row)

    def as_given(self, rows: list[Any]) -> RawRows:
        return RawRows(rows)

    def encode_one(self, x: Any, y: Any) -> tuple[Any, Ints]:
        row = self.named(x)
        self.names = self.names or ([] if isinstance(x, str) else [*named_row(x, ())])
        return [row], np.array([self.classes.encode_one(y)], np.int32)

    def encode(self, X: Any, y: Any) -> tuple[Any, Ints]:
        if isinstance(X, list) and all(isinstance(x, str | Mapping) for x in X):
            return list(map(self.named, X)), self.classes.encode(y, len(X))
        columns, labels = labelled_columns(X, y, self.names, self.classes)
        self.names = [*columns]
        return columns_as_dicts(columns, len(labels)), labels

    def serve(
        self, test: SequentialTest, rows: list[Any], labels: Ints, answers: Ints, earlier: Earlier
    ) -> tuple[int, int]:
        for i, row in enumerate(rows):
            x, label = _without_id(row), int(labels[i])
            served = answers[i, 0] = self._answer(self.reference, x)
            candidate = answers[i, 1] = self._answer(self.candidate, x)
            if label != MISSING:
                self.candidate.learn_one(x, self.classes.names[label])
            number, steps = test.status[["rows", "steps"]].item()
            if earlier != AT_ONCE:
                number = earlier.number
            candidate = candidate if earlier.candidate == EMPTY else earlier.candidate
            alarm = observe(test, number, label, served, candidate)
            if test.status["steps"][0] > steps:
                self.recent[steps % len(self.recent)] = row
            if alarm != NO_ALARM:
                return i + 1, alarm
        return len(rows), NO_ALARM

    def rows_at(self, places: Ints) -> RawRows:
        return RawRows(self.recent).take(places)

    def predict_codes(self, model: Any, rows: RawRows, numbers: Ints) -> Ints:
        return np.array([self._answer(model, _without_id(row)) for row in rows.values], np.int32)

    def propose(self) -> tuple[Any, None]:
        return frozen_copy(self.candidate), None

    def install(self, proposed: Any) -> None:
        self.reference = proposed

    def prune(self) -> None:
        """It holds nothing but the recent rows."""

    def _answer(self, model: Any, x: Any) -> int:
        """River's binary models answer True or False, though their labels may be 1 and 0."""
        answer, known = model.predict_one(x), self.classes.names
        whole = isinstance(answer, bool) and known and type(known[0]) is int
        return self.classes.encode_one(int(answer) if whole else answer)


def _without_id(row: Any) -> Any:
    return row if isinstance(row, str) else {k: v for k, v in row.items() if not is_id(k)}
