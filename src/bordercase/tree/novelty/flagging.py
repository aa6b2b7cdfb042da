"""From rows to their p-values and flags."""

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.rows.predictions import Chunk
from bordercase.sources.protocol import LABELS_TOO, RowSource
from bordercase.tree.novelty.calibration import TAIL_ROWS, checked_rate
from bordercase.tree.novelty.normal import Normal
from bordercase.tree.novelty.result import Novelty


def flag(normal: Normal | None, rows: RowSource, false_alarms: float, method: str) -> Novelty:
    if normal is None:
        raise InputError(
            "This tree was built without a holdout, so it can promise no false-alarm rate. Build "
            "it again with holdout= (--holdout FILE): rows of known classes that the model was not "
            f"trained on, at least {100 * TAIL_ROWS:,} for a rate of 1%."
        )
    if not isinstance(method, str) or method not in normal.gauges:
        raise InputError(f"method must be one of {listed(normal.gauges)}, not {method!r}.")
    rate, gauge = checked_rate(false_alarms, normal.holdout_rows), normal.gauges[method]
    # The groups need both kinds of points. Rows that lack one fail now, not when they are shown.
    normal.points(rows[:0])
    normal.known.space.points(rows[:0])

    def step(chunk: Chunk) -> tuple[slice, Array, int]:
        return chunk.place, *gauge.p_values(chunk.rows)

    p_values, computed = np.empty(len(rows)), 0
    for place, own, more in rows.mapped(normal.known.lean).map_chunks(
        step, "Looking for new rows", LABELS_TOO
    ):
        p_values[place], computed = own, computed + more
    return Novelty(normal, rows, p_values, rate, method, computed)
