"""`CaseLearner`: a nearest-neighbour classifier that edits its cases as rows arrive."""

from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError, whole_number
from bordercase.schema.values import series_of
from bordercase.stream.cases import CaseBase, mark_axes
from bordercase.stream.classes import Classes
from bordercase.stream.codebook import Codebook
from bordercase.stream.kernels import iblstreams, tuning
from bordercase.stream.kernels.base import empty_base, room_for, widened
from bordercase.stream.kernels.edits import INCONSISTENT, REASONS
from bordercase.stream.kernels.learning import learn_rows
from bordercase.stream.kernels.timeline import count_errors, new_timeline
from bordercase.stream.run import Run, Table
from bordercase.stream.shapes import in_slices, labelled_columns

POLICIES = ("adaptive", "iblstreams")
MAX_CASES = 100_000


class CaseLearner(CaseBase):
    """A classifier for streams whose model is a bounded base of real rows.

    Args:
        max_cases: The most cases that it holds.
        policy: "adaptive" also learns the features' weights and how much age counts.
            "iblstreams" is the published policy of Shaker and Hüllermeier.
        categorical: Features that are categories although their values are numbers.
    """

    def __init__(
        self, max_cases: int = 1000, policy: str = "adaptive", categorical: Iterable[Any] = ()
    ) -> None:
        if policy not in POLICIES:
            raise InputError(f"policy must be {' or '.join(map(repr, POLICIES))}, not {policy!r}.")
        self.max_cases, self.policy = whole_number(max_cases, "max_cases", 1, MAX_CASES), policy
        self.codebook = Codebook(
            (categorical,) if isinstance(categorical, str) else (*categorical,)
        )
        self.classes = Classes()
        self.base, self.memory = empty_base(self.max_cases)
        self.base.rule["voters"] = tuning.VOTERS
        self.memory.knobs["value"] = tuning.START
        if policy == "iblstreams":
            self.memory.counts["published"] = True
            self.base.rule["voters"] = iblstreams.VOTERS
            self.base.rule["sharpness"] = iblstreams.SHARPNESS

    @property
    def values(self) -> Array:  # type: ignore[override]
        return self.memory.values

    @property
    def reasons(self) -> Ints:  # type: ignore[override]
        return self.memory.reasons

    @property
    def rows(self) -> int:
        """How many it has been given, with a label or without."""
        return int(self.memory.counts["rows"][0])

    def learn_one(self, x: Any, y: Any) -> None:
        """Learn from one row. One whose label is None is only counted."""
        row, label = self.take_one(x, y)
        learn_rows(self.base, self.memory, room_for(self.base), row, label, np.empty(1, np.int32))
        self.tidy()

    def run(self, X: Any, y: Any) -> Run:
        """Predict each row, then learn it: as `predict_one` and `learn_one` would, but faster."""
        values, labels = self.take(X, y)
        slots, first = self.slots, self.rows
        timeline = new_timeline(first, *self.base.labels[slots[-1:]].tolist())
        answers = np.repeat(self._learn(values, labels)[:, None], 2, axis=1)
        count_errors(timeline, labels, answers)
        table = Table(first, labels, answers, tuple(self.classes.names))
        return Run(len(self), self.codebook.kinds, timeline, None, (table,))

    def edits(self) -> pl.DataFrame:
        """The latest 20,000 additions and removals: at which row, which case, and why."""
        ring, count = self.memory.edits, int(self.memory.counts["edits"][0])
        edits = ring[np.arange(max(0, count - len(ring)), count) % len(ring)]
        return pl.DataFrame(
            {
                "row": edits["row"],
                "change": pl.Series(["added", "removed"]).gather(
                    1 * (edits["reason"] >= INCONSISTENT)
                ),
                "case": edits["case"],
                "label": series_of(self.classes.names).gather(edits["label"]),
                "reason": pl.Series(list(REASONS)).gather(edits["reason"]),
            }
        )

    def take_one(self, x: Any, y: Any) -> tuple[Array, Ints]:
        """One row and its label as the kernels take them, with room made for new features."""
        code = self.classes.known(y)
        with self.classes.unless_refused() if code is None else nullcontext():
            labels = np.array([self.classes.code_of(y) if code is None else code], np.int32)
            return self._fitted(self.codebook.encode_one(x, True)), labels

    def take(self, X: Any, y: Any) -> tuple[Array, Ints]:
        """Likewise for many rows. Bad input is refused whole."""
        with self.classes.unless_refused():
            columns, count, y = labelled_columns(X, y, self.codebook.names)
            labels = self.classes.codes_of(y, count)
            return self._fitted(self.codebook.encode(columns, True, count)), labels

    def tidy(self, *others: Array) -> None:
        """Forget the texts that neither a case nor these other rows hold."""
        if self.codebook.cluttered:
            self.codebook = self.codebook.only_for(self.values, *others)

    def _fitted(self, values: Array) -> Array:
        if values.shape[1] > self.memory.counts["features"][0]:
            if values.shape[1] > len(self.base.axes):
                self.base, self.memory = widened(self.base, self.memory, values.shape[1])
            mark_axes(self.base, self.codebook)
            self.memory.counts["features"] = values.shape[1]
        return values

    def _learn(self, values: Array, labels: Ints) -> Ints:
        predicted, room = np.empty(len(labels), np.int32), room_for(self.base)
        for part in in_slices(len(labels)):
            learn_rows(self.base, self.memory, room, values[part], labels[part], predicted[part])
        self.tidy()
        return predicted
