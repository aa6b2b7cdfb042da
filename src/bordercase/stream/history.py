"""A monitor's updates: the counts of them all, and the evidence of the latest."""

from array import array
from collections import deque
from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from bordercase.stream.account import Evidence
from bordercase.stream.cases import CaseBase
from bordercase.stream.kernels.edits import REASONS
from bordercase.stream.update import Update

COUNTS = [field.name for field in fields(Update)][:-2]
WIDTH = len(COUNTS) + len(REASONS)
# The evidence that is kept takes no more memory than this, unless the latest alone does.
MOST_BYTES = 32 * 2**20


class History:
    def __init__(
        self, explained: int, counts: Sequence[int] = (), latest: Sequence[Evidence] = ()
    ) -> None:
        self.counts = array("q", counts)
        self.latest: deque[Evidence | None] = deque(latest, maxlen=explained)

    def __len__(self) -> int:
        return len(self.counts) // WIDTH

    def append(self, update: Update) -> None:
        self.counts.extend(counts_of(update))
        # Not the update itself: what its reader asks of it would pile up here.
        self.latest.append(update.evidence)
        while len(self.latest) > max(1, MOST_BYTES // _bytes_of(update.evidence)):
            self.latest.popleft()

    def updates(self, start: int = 0) -> list[Update]:
        first_kept = len(self) - len(self.latest)
        return [
            update_of(
                self.counts[n * WIDTH : (n + 1) * WIDTH],
                self.latest[n - first_kept] if n >= first_kept else None,
            )
            for n in range(start, len(self))
        ]


def counts_of(update: Update) -> list[int]:
    return [*(getattr(update, name) for name in COUNTS), *update.reasons]


def update_of(counts: Sequence[int], evidence: Evidence | None) -> Update:
    named = dict(zip(COUNTS, counts, strict=False))
    return Update(**named, reasons=tuple(counts[len(COUNTS) :]), evidence=evidence)


def _bytes_of(evidence: Evidence | None) -> int:
    if not (evidence and isinstance(evidence.new, CaseBase)):
        return 1
    return (
        2 * evidence.new.values.nbytes
        + 32 * len(evidence.new.values)
        + 8 * np.size(evidence.rows.values)
    )
