"""A stretch of a stream: its errors, its updates and its predictions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.formatting import counted, percent
from bordercase.result import PlottableResult
from bordercase.schema.classes import Name
from bordercase.schema.values import series_of
from bordercase.stream.kernels.timeline import CANDIDATE, LABELLED, REPEAT, SERVED, Timeline

if TYPE_CHECKING:
    from bordercase.stream.update import Update

# A curve has at most this many points, each a mean over at least FEWEST rows where there are many.
POINTS, FEWEST = 150, 50


class Table(NamedTuple):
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


class Curve(NamedTuple):
    """Error rates over time; NaN where no row had a label."""

    rows: Array
    served: Array
    candidate: Array
    span: int  # the rows behind each point


@dataclass(frozen=True, eq=False, repr=False)
class Run(PlottableResult):
    """Each row was predicted before its label was seen. No prediction counts as a wrong one."""

    title = "A model on a stream"
    view = "run"

    cases: int | None  # the candidate's, at the end
    features: dict[str, str] | None  # each a "number" or a "category"
    timeline: Timeline
    updates: "tuple[Update, ...] | None"  # None without a monitor, where the candidate serves
    tables: Iterable[Table]  # consecutive
    pending: "Update | None" = None

    @property
    def rows(self) -> int:
        return int(self.timeline.clock["rows"][0])

    @property
    def first_row(self) -> int:
        return int(self.timeline.clock["first"][0])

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
    def curve(self) -> Curve:
        bins, width = self.timeline.bins, int(self.timeline.clock["width"][0])
        wanted = max(self.rows / POINTS, min(FEWEST, self.rows / 10))
        joined = max(1, int(np.ceil(wanted / width)))
        starts = np.arange(0, -(-self.rows // width), joined)
        sums = np.add.reduceat(bins, starts) if len(starts) else bins[:0]
        rates = sums / np.where(sums[:, [LABELLED]], sums[:, [LABELLED]], np.nan)
        middles = (starts * width + np.minimum((starts + joined) * width, self.rows)) / 2
        return Curve(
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
        return np.concatenate(
            [
                np.array([*each.classes, None], object)[each.answers[:, column]]
                for each in self.tables
            ]
        )
