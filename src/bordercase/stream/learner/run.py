"""A stretch of a stream: its errors, its updates and its predictions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.formatting import counted, percent
from bordercase.kernels.compile import kernel
from bordercase.result import PlottableResult
from bordercase.schema.classes import MISSING, Name
from bordercase.schema.values import series_of
from bordercase.stream.learner.arrays import record

BINS = 1024
# The columns of a timeline's bins: labelled rows, then the errors of each way to predict.
LABELLED, SERVED, CANDIDATE, REPEAT = range(4)
SPAN = record(first="i8", rows="i8", width="i8", last_label="i8")
# A curve has at most MAX_POINTS, each a mean over at least MIN_ROWS where there are many.
MAX_POINTS, MIN_ROWS = 150, 50


class Timeline(NamedTuple):
    """Errors over time, in a fixed number of bins that widen as the stream grows."""

    bins: Ints
    span: Array


def new_timeline(first_row: int, last_label: int = MISSING) -> Timeline:
    return Timeline(np.zeros((BINS, 4), np.int64), np.array([(first_row, 0, 1, last_label)], SPAN))


@kernel
def count_errors(timeline: Timeline, labels: Ints, answers: Ints) -> None:
    """Compiled because a monitor calls it for each single row, where NumPy's calls cost more."""
    bins, span = timeline.bins, timeline.span[0]
    for i in range(len(labels)):
        if span.rows == BINS * span.width:
            span.width *= 2
            for b in range(BINS):
                for c in range(4):
                    bins[b, c] = bins[2 * b, c] + bins[2 * b + 1, c] if 2 * b < BINS else 0
        b, label = span.rows // span.width, labels[i]
        span.rows += 1
        if label != MISSING:
            bins[b, LABELLED] += 1
            bins[b, SERVED] += answers[i, 0] != label
            bins[b, CANDIDATE] += answers[i, 1] != label
            bins[b, REPEAT] += span.last_label != label
            span.last_label = label


class PredictionCodes(NamedTuple):
    """Consecutive rows' labels and predictions, as class numbers."""

    first: int
    labels: Ints
    answers: Ints  # served, and the candidate's
    classes: Sequence[Name]

    def to_polars(self) -> pl.DataFrame:
        names = series_of([*self.classes, None])
        codes = {
            "label": self.labels,
            "served": self.answers[:, 0],
            "candidate": self.answers[:, 1],
        }
        rows = pl.int_range(self.first, self.first + len(self.labels), eager=True)
        return pl.DataFrame(
            {"row": rows} | {name: names.gather(own) for name, own in codes.items()}
        )


class ErrorCurve(NamedTuple):
    """Error rates over time; NaN where no row had a label."""

    rows: Array
    served: Array
    candidate: Array
    span: int  # the rows behind each point


class _Summarised(Protocol):
    def brief(self) -> dict[str, Any]: ...


# A monitor's run has its `Update`s. A learner's has none, and the learner need not know of them.
Updates = TypeVar("Updates", bound=_Summarised)


@dataclass(frozen=True, eq=False, repr=False)
class Run(Generic[Updates], PlottableResult):
    """Each row was predicted before its label was seen. No prediction counts as a wrong one."""

    title = "A model on a stream"
    view = "run"

    cases: int | None  # the candidate's, at the end
    features: dict[str, str] | None  # each a "number" or a "category"
    timeline: Timeline
    updates: tuple[Updates, ...] | None  # None without a monitor, where the candidate serves
    tables: Iterable[PredictionCodes]  # consecutive
    pending: Updates | None = None

    @property
    def rows(self) -> int:
        return int(self.timeline.span["rows"][0])

    @property
    def first_row(self) -> int:
        return int(self.timeline.span["first"][0])

    @property
    def labelled(self) -> int:
        return int(self.timeline.bins[:, LABELLED].sum())

    @property
    def served_error(self) -> float | None:
        return self._error(SERVED)

    @property
    def candidate_error(self) -> float | None:
        return self._error(CANDIDATE)

    @property
    def repeat_error(self) -> float | None:
        """Of the baseline that always predicts the last label."""
        return self._error(REPEAT)

    @property
    def served(self) -> Array:
        """What was served for each row; None where the model had no answer yet."""
        return self._names(0)

    @property
    def candidate(self) -> Array:
        return self._names(1)

    @property
    def curve(self) -> ErrorCurve:
        bins, width = self.timeline.bins, int(self.timeline.span["width"][0])
        wanted = max(self.rows / MAX_POINTS, min(MIN_ROWS, self.rows / 10))
        joined = max(1, int(np.ceil(wanted / width)))
        starts = np.arange(0, -(-self.rows // width), joined)
        sums = np.add.reduceat(bins, starts) if len(starts) else bins[:0]
        rates = sums / np.where(sums[:, [LABELLED]], sums[:, [LABELLED]], np.nan)
        middles = (starts * width + np.minimum((starts + joined) * width, self.rows)) / 2
        return ErrorCurve(
            self.first_row + middles, rates[:, SERVED], rates[:, CANDIDATE], joined * width
        )

    @property
    def sentence(self) -> str:
        rows = counted(self.rows, "row")
        if not self.labelled:
            return f"{rows}, none with a label: nothing was learnt."
        served, candidate, repeat = (
            percent(self._error(c), 1) for c in (SERVED, CANDIDATE, REPEAT)
        )
        baseline = f"repeating the last label, {repeat}"
        if self.updates is None:
            return f"Over {rows} the learner got {candidate} wrong; {baseline}."
        return (
            f"{counted(len(self.updates), 'update')} in {rows}. The served model got {served} "
            f"wrong; the candidate, {candidate}; {baseline}."
        )

    def summary(self) -> dict[str, Any]:
        names = ("rows", "labelled", "cases", "served_error", "candidate_error", "repeat_error")
        updates = [update.brief() for update in self.updates or ()]
        return {name: getattr(self, name) for name in names} | {
            "features": self.features,
            "updates": updates,
        }

    def to_polars(self) -> pl.DataFrame:
        return pl.concat(self.table_parts())

    def table_parts(self) -> Iterator[pl.DataFrame]:
        return (table.to_polars() for table in self.tables)

    def __len__(self) -> int:
        return self.rows

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.served, dtype)

    def _error(self, column: int) -> float | None:
        return int(self.timeline.bins[:, column].sum()) / self.labelled if self.labelled else None

    def _names(self, column: int) -> Array:
        parts = (np.array([*t.classes, None], object)[t.answers[:, column]] for t in self.tables)
        return np.concatenate(list(parts))
