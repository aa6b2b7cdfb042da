"""The geometry of a stream's error chart, in percent of its width and height."""

import math
from typing import TYPE_CHECKING

from bordercase.base.arrays import Array

if TYPE_CHECKING:
    from bordercase.stream.run import Run


class Chart:
    def __init__(self, run: "Run") -> None:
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
