"""A stretch of a stream: its errors, its updates and its predictions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.formatting import counted, percent
from bordercase.result import PlottableResult
from bordercase.schema.classes import Name
from bordercase.schema.values import series_of
from bordercase.stream.learner.case_base import CaseBase
from bordercase.stream.learner.timeline import (
    CANDIDATE,
    LABELLED,
    MIN_ROWS,
    REPEAT,
    SERVED,
    ErrorCurve,
    Timeline,
    error_curve,
    is_far_behind,
)

NO_LATE_LABELS = np.empty((0, 2), np.int64)


class PredictionCodes(NamedTuple):
    """Consecutive rows' labels and predictions, as class numbers."""

    first: int
    labels: Ints
    answers: Ints  # served, and the candidate's
    classes: Sequence[Name]
    late: Ints = NO_LATE_LABELS  # lines of a row, here or elsewhere, and the label that came for it

    def to_polars(self) -> pl.DataFrame:
        names, labels = series_of([*self.classes, None]), self.labels.copy()
        places = self.late[:, 0] - self.first
        own = (places >= 0) & (places < len(labels))
        labels[places[own]] = self.late[own, 1]
        codes = {"label": labels, "served": self.answers[:, 0], "candidate": self.answers[:, 1]}
        rows = pl.int_range(self.first, self.first + len(self.labels), eager=True)
        return pl.DataFrame(
            {"row": rows} | {name: names.gather(own) for name, own in codes.items()}
        )


class LabelCounts(NamedTuple):
    """What has become of late labels, over the whole stream.

    Attributes:
        waiting: The rows that wait for their labels.
        expired: The rows that waited too long.
        unmatched: The labels for which no row waited.
    """

    waiting: int = 0
    expired: int = 0
    unmatched: int = 0


class _Summarised(Protocol):
    def brief(self) -> dict[str, Any]: ...


# A monitor's run has its `Update`s. A learner's has none, and the learner need not know of them.
Updates = TypeVar("Updates", bound=_Summarised)


@dataclass(frozen=True, eq=False, repr=False)
class Run(Generic[Updates], PlottableResult):
    """What happened on a stretch of a stream.

    Each row was predicted before its label was seen. No prediction counts as a wrong one.

    Attributes:
        cases: The number of the candidate's cases at the end. None for a river model.
        features: What each feature was taken for: a "number" or a "category".
        updates: The updates made. None without a monitor, where the candidate serves.
        pending: The update that waits for approval, if one does.
        reference: The served model at the end, if it is made of cases.
        late: What has become of late labels.
    """

    title = "A model on a stream"
    view = "run"

    cases: int | None
    features: dict[str, str] | None
    timeline: Timeline
    updates: tuple[Updates, ...] | None
    tables: Iterable[PredictionCodes]  # consecutive
    pending: Updates | None = None
    reference: CaseBase | None = None
    late: LabelCounts = field(default_factory=LabelCounts)

    @property
    def served_cases(self) -> int | None:
        """The number of the served model's cases at the end. None for a river model."""
        if self.updates is None:
            return self.cases
        return None if self.reference is None else len(self.reference)

    @property
    def rows(self) -> int:
        """The number of rows."""
        return int(self.timeline.span["rows"][0])

    @property
    def first_row(self) -> int:
        """The number of its first row in the whole stream."""
        return int(self.timeline.span["first"][0])

    @property
    def labelled(self) -> int:
        """The number of rows whose label has come."""
        return int(self.timeline.bins[:, LABELLED].sum())

    @property
    def served_error(self) -> float | None:
        """The share of the labelled rows that the served model got wrong."""
        return self._error(SERVED)

    @property
    def candidate_error(self) -> float | None:
        """The share of the labelled rows that the candidate got wrong."""
        return self._error(CANDIDATE)

    @property
    def repeat_error(self) -> float | None:
        """The error of the baseline that always predicts the last label."""
        return self._error(REPEAT)

    @property
    def served(self) -> Array:
        """What was served for each row; None where the model had no answer yet."""
        return self._names(0)

    @property
    def candidate(self) -> Array:
        """What the candidate predicted for each row."""
        return self._names(1)

    @property
    def curve(self) -> ErrorCurve:
        """Both models' errors over time."""
        return error_curve(self.timeline)

    @property
    def behind_baseline(self) -> bool:
        """Whether the served model did worse than repeating the last label, on enough rows."""
        served, repeat = self.timeline.bins[:, [SERVED, REPEAT]].sum(axis=0)
        return bool(self.labelled >= MIN_ROWS and served > repeat)

    @property
    def sentence(self) -> str:
        rows = counted(self.rows, "row")
        if self.labelled and not self.rows:
            rows = counted(self.labelled, "late label")
        if not self.labelled and self.late.expired:
            return f"{rows}, none with a label that came in time to be scored."
        if not self.labelled:
            return f"{rows}, none with a label: nothing was learnt."
        served, candidate, repeat = (
            percent(self._error(c), 1) for c in (SERVED, CANDIDATE, REPEAT)
        )
        baseline = f"repeating the last label, {repeat}"
        if self.updates is None:
            return f"Over {rows} the learner got {candidate} wrong; {baseline}."
        opening = f"{counted(len(self.updates), 'update')} in {rows}. The served model got {served}"
        if self.behind_baseline:
            return (
                f"{opening} wrong, which is worse than simply repeating the last label ({repeat})."
            )
        return f"{opening} wrong; the candidate, {candidate}; {baseline}."

    @property
    def notes(self) -> list[str]:
        notes = [self._remedy] if self.behind_baseline and self.updates is not None else []
        small = self.reference is not None and self.reference.small
        if small and not (notes or self.pending) and is_far_behind(self.timeline.bins.sum(axis=0)):
            notes.append(
                "The small served model is far behind the candidate. A copy of the candidate takes "
                "over once it proves far better. If the stream never stops changing, no frozen "
                "model keeps up: serve the candidate itself."
            )
        if self.pending:
            notes.append(
                "An update waits for approval. Decide with --approve or --reject and this --state; "
                "in Python, with approve() or reject()."
            )
        if self.late.expired:
            notes.append(
                f"{counted(self.late.expired, 'row')} waited too long for a label and went "
                "unscored. A larger max_waiting (--max-waiting) keeps rows for longer."
            )
        if self.late.unmatched:
            notes.append(
                f"{counted(self.late.unmatched, 'label')} came with an id for which no row was "
                "waiting, and could not be learnt."
            )
        return notes

    @property
    def _remedy(self) -> str:
        candidate, repeat = self.timeline.bins[:, [CANDIDATE, REPEAT]].sum(axis=0)
        if self.pending:
            return "The served model cannot improve until its pending update is approved."
        if candidate < repeat:
            return (
                "The stream changes faster than a frozen model can follow. Serve the candidate "
                f"itself, which got {percent(self.candidate_error, 1)} wrong: use a CaseLearner "
                "without a monitor, or the column “candidate” of the table."
            )
        return (
            "The candidate does no better than that either, so these features say less than the "
            "last label does. Add the last label as a feature, or serve it in place of a model."
        )

    def summary(self) -> dict[str, Any]:
        sizes = ("rows", "labelled", "cases", "served_cases")
        names = (*sizes, "served_error", "candidate_error", "repeat_error")
        return {name: getattr(self, name) for name in names} | {
            **self.late._asdict(),
            "features": self.features,
            "updates": [update.brief() for update in self.updates or ()],
            "pending": self.pending and self.pending.brief(),
            "notes": self.notes,
        }

    def to_polars(self) -> pl.DataFrame:
        """A line for each row: `row`, `label`, `served` and `candidate`."""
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
