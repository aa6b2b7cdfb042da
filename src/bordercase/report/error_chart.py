"""The chart of a stream's errors over time, as its page draws it."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from bordercase.base.arrays import Array

if TYPE_CHECKING:
    from bordercase.stream.learner.run import Run
    from bordercase.stream.monitor.update import Update

# The least distance between two marks on the error chart, in percent, for each width of the page.
MARK_SPACING = {"wide": 2.8, "medium": 5.5, "narrow": 11.0}


class Mark(NamedTuple):
    """Updates that lie too close together for a mark each."""

    place: float
    updates: list["Update"]


class ErrorChart:
    """The geometry of the error chart, in percent of its width and height."""

    def __init__(self, run: "Run[Update]") -> None:
        curve, self.first, self.rows = run.curve, run.first_row, max(1, run.rows)
        highest = max([0.04, *(r for r in (*curve.served, *curve.candidate) if not math.isnan(r))])
        rise, stride = _round_step(highest / 5), max(1, round(_round_step(self.rows / 5)))
        steps = math.ceil(highest / rise - 1e-9)
        self.top, self.span = steps * rise, curve.span
        self.levels = [(n * rise, round(100 - 100 * n / steps, 2)) for n in range(steps + 1)]
        rows = range(-(-self.first // stride) * stride, self.first + self.rows, stride)
        self.ticks = [(row, self.across(row)) for row in rows]
        self.served = self._path(curve.rows, curve.served)
        self.candidate = self._path(curve.rows, curve.candidate)

    def across(self, row: float) -> float:
        return round(100 * (row - self.first) / self.rows, 3)

    def marks(self, updates: Sequence["Update"]) -> dict[str, list[Mark]]:
        """For each width of the page, marks that do not overlap. The warm-up has one."""
        found: dict[str, list[Mark]] = {width: [] for width in MARK_SPACING}
        for width, marks in found.items():
            for update in updates:
                place = self.across(update.row)
                if marks and (update.warm_up or place - marks[-1].place < MARK_SPACING[width]):
                    marks[0 if update.warm_up else -1].updates.append(update)
                else:
                    marks.append(Mark(place, [update]))
        return found

    def _path(self, rows: Array, rates: Array) -> str:
        """With a gap where no row had a label."""
        steps, drawing = [], False
        for row, rate in zip(rows.tolist(), rates.tolist(), strict=True):
            point = f"{self.across(row)} {100 - 100 * rate / self.top:.2f}"
            steps.append("" if math.isnan(rate) else f"L{point}" if drawing else f"M{point}h0")
            drawing = not math.isnan(rate)
        return "".join(steps)


def _round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20... times a power of ten that is at least this."""
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * times for times in (1, 2, 5, 10) if unit * times >= least - 1e-12)
