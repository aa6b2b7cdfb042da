"""What an audit says of all its rows together: tallied for each chunk, and then merged."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from bordercase.audit.census import codes_of
from bordercase.audit.judging import Judged, probability_of
from bordercase.audit.noise import least_positive
from bordercase.base.arrays import Array
from bordercase.rows.predictions import Chunk
from bordercase.sources.per_row import Arrays, PerRow

# Probabilities are added as whole numbers of this unit, so that their order does not matter.
UNIT = 2.0**-32
# Rows, spread evenly, that show whether the scores are coarse.
PROBED_ROWS = 10_000


class Findings(NamedTuple):
    pairs: Counter[int]  # the suspects, by label x classes + suggested class
    error_units: int
    lowest: float  # of the probed scores
    least_positive: float

    @property
    def expected_errors(self) -> float:
        return self.error_units * UNIT


def findings_of(judged: PerRow) -> Findings:
    stride = 1 + len(judged.source) // PROBED_ROWS

    def tally(chunk: Chunk, arrays: Arrays) -> Findings:
        own, rows = Judged(chunk, *arrays), chunk.rows
        cells = codes_of(rows)[own.suspect].astype(int) * len(rows.classes)
        cells, counts = np.unique(cells + own.alternative[own.suspect], return_counts=True)
        probed = rows.proba[-chunk.start % stride :: stride]
        return Findings(
            Counter(dict(zip(cells.tolist(), counts.tolist(), strict=True))),
            _in_units(probability_of(np.fmax(own.odds, 0))),
            float(probed.min(initial=1)),
            least_positive(probed),
        )

    pairs: Counter[int] = Counter()
    units, lowest, positive = 0, 1.0, 1.0
    for part in judged.each(tally, "Auditing"):
        pairs.update(part.pairs)
        units += part.error_units
        lowest, positive = min(lowest, part.lowest), min(positive, part.least_positive)
    return Findings(pairs, units, lowest, positive)


def _in_units(probabilities: Array) -> int:
    probabilities /= UNIT
    return int(np.rint(probabilities, out=probabilities).sum(dtype=np.uint64))
