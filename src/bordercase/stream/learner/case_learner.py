"""`CaseLearner`: a nearest-neighbour classifier that edits its cases as rows arrive."""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import one_of, whole_number
from bordercase.base.progress import advancing
from bordercase.rows.pandas_index import in_order, index_of
from bordercase.schema.label_encoder import LabelEncoder
from bordercase.schema.named_columns import Columns, named_columns
from bordercase.schema.values import series_of
from bordercase.stream.learner import iblstreams, metric_learning
from bordercase.stream.learner.arrays import (
    CaseArrays,
    LearnerArrays,
    Scratch,
    empty_arrays,
    scratch_for,
    widened,
)
from bordercase.stream.learner.case_base import CaseBase
from bordercase.stream.learner.edits import INCONSISTENT, REASONS
from bordercase.stream.learner.encoding import FeatureEncoder
from bordercase.stream.learner.run import PredictionCodes, Run
from bordercase.stream.learner.timeline import count_errors, new_timeline
from bordercase.stream.learner.training import learn_rows

POLICIES = ("adaptive", "iblstreams")
MAX_CASES = 100_000
# A kernel cannot be interrupted, so it gets this many rows at a time: a fraction of a second.
BATCH_ROWS = 16_384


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
        self.policy = one_of(policy, "policy", POLICIES)
        self.max_cases = whole_number(max_cases, "max_cases", 1, MAX_CASES)
        declared = (categorical,) if isinstance(categorical, str) else tuple(categorical)
        self.encoder, self.classes = FeatureEncoder(declared), LabelEncoder()
        self.arrays, self.learning = empty_arrays(self.max_cases)
        self.arrays.voting["voters"] = metric_learning.VOTERS
        self.learning.parameters["value"] = metric_learning.START
        if policy == "iblstreams":
            self.learning.counters["iblstreams"] = True
            self.arrays.voting[["voters", "sharpness"]] = iblstreams.VOTERS, iblstreams.SHARPNESS

    @property
    def values(self) -> Array:  # type: ignore[override]
        return self.learning.values

    @property
    def reasons(self) -> Ints:  # type: ignore[override]
        return self.learning.reasons

    @property
    def rows(self) -> int:
        """How many rows it has been given, with a label or without."""
        return int(self.learning.counters["rows"][0])

    @property
    def kernel_arguments(self) -> tuple[CaseArrays, LearnerArrays, Scratch, bool | None]:
        """The learner, as `learn_row` takes it."""
        is_iblstreams = self.policy == "iblstreams" or None
        return self.arrays, self.learning, scratch_for(self.arrays), is_iblstreams

    def learn_one(self, x: Any, y: Any) -> None:
        """Learn from one row. One whose label is None is only counted.

        Args:
            x: A dict of features, or a flat list or array of them.
            y: The row's label.
        """
        row, label = self.encode_one(x, y)
        learn_rows(*self.kernel_arguments, row, label, np.empty(1, np.int32))
        self.encoder.prune(self.values)

    def run(self, X: Any, y: Any) -> Run[NoReturn]:
        """Predict each row, then learn it: as `predict_one` and `learn_one` would, but faster.

        Args:
            X: A data frame, a 2-D array, a list of dicts or a dict of columns.
            y: The labels.

        Returns:
            The predictions and their error.
        """
        values, labels = self.encode(X, y)
        first, predicted = self.rows, np.empty(len(labels), np.int32)
        timeline = new_timeline(first, *self.arrays.labels[self.slots[-1:]].tolist())
        advance = advancing("Learning", len(labels))
        for start in range(0, len(labels), BATCH_ROWS):
            batch = slice(start, start + BATCH_ROWS)
            learn_rows(*self.kernel_arguments, values[batch], labels[batch], predicted[batch])
            advance(len(labels[batch]))
        self.encoder.prune(self.values)
        answers = np.column_stack([predicted, predicted])  # the candidate is what serves
        count_errors(timeline, labels, answers)
        table = PredictionCodes(first, labels, answers, tuple(self.classes.names))
        return Run(len(self), self.encoder.kinds, timeline, None, (table,))

    def edits(self) -> pl.DataFrame:
        """The latest 20,000 additions and removals: at which row, which case, and why."""
        log, count = self.learning.edit_log, int(self.learning.counters["edits"][0])
        edits = log[np.arange(max(0, count - len(log)), count) % len(log)]
        removed = edits["reason"] >= INCONSISTENT
        return pl.DataFrame(
            {
                "row": edits["row"],
                "change": pl.Series(["added", "removed"]).gather(removed.astype(int)),
                "case": edits["case"],
                "label": series_of(self.classes.names).gather(edits["label"]),
                "reason": pl.Series(list(REASONS)).gather(edits["reason"]),
            }
        )

    def encode_one(self, x: Any, y: Any) -> tuple[Array, Ints]:
        """One row and its label as the kernels take them, with room made for new features."""
        if (code := self.classes.lookup(y)) is None:  # only a new class may have to be undone
            with self.classes.undone_on_error():
                code, values = self.classes.encode_one(y), self.encoder.encode_one(x, True)
        else:
            values = self.encoder.encode_one(x, True)
        return self._with_room_for(values), np.array([code], np.int32)

    def encode(self, X: Any, y: Any) -> tuple[Array, Ints]:
        """Likewise for many rows. Bad input is refused whole."""
        with self.classes.undone_on_error():
            columns, labels = labelled_columns(X, y, self.encoder.names, self.classes)
            return self._with_room_for(self.encoder.encode(columns, True, len(labels))), labels

    def _with_room_for(self, values: Array) -> Array:
        if (width := values.shape[1]) > self.learning.counters["n_features"][0]:
            if width > len(self.arrays.features):
                self.arrays, self.learning = widened(self.arrays, self.learning, width)
            self._mark_features()
            self.learning.counters["n_features"] = width
        return values


def labelled_columns(
    X: Any, y: Any, names: Sequence[Any], classes: LabelEncoder
) -> tuple[Columns, Ints]:
    """The rows as named columns, and their labels' codes. Pandas objects are paired by index."""
    (columns, count), index = named_columns(X, names), index_of(X)
    return columns, classes.encode(y if index is None else in_order(y, index, "y"), count)
