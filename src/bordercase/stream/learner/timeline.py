"""A stream's errors over time, in memory that does not grow with it."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.kernels.compile import kernel
from bordercase.schema.classes import MISSING
from bordercase.stream.learner.arrays import record

BINS = 1024
# The columns of a timeline's bins: labelled rows, then the errors of each way to predict.
LABELLED, SERVED, CANDIDATE, REPEAT = range(4)
SPAN = record(first="i8", rows="i8", width="i8", last_label="i8")
# A curve has at most MAX_POINTS, each a mean over at least MIN_ROWS where there are many.
MAX_POINTS, MIN_ROWS = 150, 50
# A small model is far behind if it errs on this share of the rows more than the candidate. The
# share is of SETTLED_ROWS at least, as every model lags at its start.
FAR_BEHIND, SETTLED_ROWS = 0.1, 2500


class Timeline(NamedTuple):
    """Errors over time, in a fixed number of bins that widen as the stream grows."""

    bins: Ints
    span: Array


def new_timeline(first_row: int, last_label: int = MISSING) -> Timeline:
    return Timeline(np.zeros((BINS, 4), np.int64), np.array([(first_row, 0, 1, last_label)], SPAN))


@kernel
def count_errors(timeline: Timeline, labels: Ints, answers: Ints) -> None:
    """The errors of the next rows, whose labels came at once."""
    span = timeline.span[0]
    for i in range(len(labels)):
        row, label = span.first + span.rows, labels[i]
        count_row(timeline, row, label, answers[i, 0], answers[i, 1], span.last_label)
        if label != MISSING:
            span.last_label = label


@kernel
def count_row(
    timeline: Timeline, row: int, label: int, served: int, candidate: int, repeat: int
) -> None:
    """The errors of the next row, or of an earlier one whose label has come now."""
    bins, span = timeline.bins, timeline.span[0]
    if row >= span.first + span.rows:
        if span.rows == BINS * span.width:
            span.width *= 2
            for b in range(BINS):
                for c in range(4):
                    bins[b, c] = bins[2 * b, c] + bins[2 * b + 1, c] if 2 * b < BINS else 0
        span.rows += 1
    if label != MISSING:
        b = max(0, min(row - span.first, span.rows - 1)) // span.width
        bins[b, LABELLED] += 1
        bins[b, SERVED] += served != label
        bins[b, CANDIDATE] += candidate != label
        bins[b, REPEAT] += repeat != label


def is_far_behind(totals: Ints) -> bool:
    """Whether the served model is far behind the candidate, by the sums of some bins."""
    gap = totals[SERVED] - totals[CANDIDATE]
    return bool(gap > FAR_BEHIND * max(totals[LABELLED], SETTLED_ROWS))


class ErrorCurve(NamedTuple):
    """Error rates over time; NaN where no row had a label.

    Attributes:
        rows: The place of each point in the stream.
        served: The served model's error there.
        candidate: The candidate's error there.
        span: The number of rows behind each point.
    """

    rows: Array
    served: Array
    candidate: Array
    span: int


def error_curve(timeline: Timeline) -> ErrorCurve:
    first, rows, width = timeline.span[["first", "rows", "width"]].item()
    wanted = max(rows / MAX_POINTS, min(MIN_ROWS, rows / 10))
    joined = max(1, int(np.ceil(wanted / width)))
    starts = np.arange(0, -(-rows // width), joined)
    sums = np.add.reduceat(timeline.bins, starts) if len(starts) else timeline.bins[:0]
    rates = sums / np.where(sums[:, [LABELLED]], sums[:, [LABELLED]], np.nan)
    middles = (starts * width + np.minimum((starts + joined) * width, rows)) / 2
    return ErrorCurve(first + middles, rates[:, SERVED], rates[:, CANDIDATE], joined * width)
