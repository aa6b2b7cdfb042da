"""All that a monitor holds, which is also all that a state file holds."""

from array import array
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bordercase.base.errors import fraction, whole_number
from bordercase.stream.learner.case_base import CaseBase
from bordercase.stream.learner.case_learner import CaseLearner
from bordercase.stream.learner.run import Timeline, new_timeline
from bordercase.stream.monitor.pairs import CasePair, ModelPair, RiverPair
from bordercase.stream.monitor.sequential_test import SequentialTest, new_test
from bordercase.stream.monitor.update import COUNTS_WIDTH, Update
from bordercase.stream.monitor.update_details import UpdateEvidence

# The evidence that is kept takes no more memory than this, unless the latest alone does.
MAX_EVIDENCE_BYTES = 32 * 2**20


@dataclass
class UpdateRules:
    """When a monitor updates, and what it keeps. `Monitor` describes each option."""

    min_difference: float
    patience: int
    min_gap: int
    require_approval: bool
    window: int
    explained: int

    def __post_init__(self) -> None:
        self.min_difference = fraction(self.min_difference, "min_difference")
        self.patience = whole_number(self.patience, "patience", 100, 10**18)
        self.min_gap = whole_number(self.min_gap, "min_gap", 0, 10**18)
        self.require_approval = bool(self.require_approval)
        self.window = whole_number(self.window, "window", 10, 1_000_000)
        self.explained = whole_number(self.explained, "explained", 1, 10**9)


class UpdateHistory:
    """The counts of all updates, and the evidence of the latest."""

    def __init__(
        self, explained: int, counts: Sequence[int] = (), latest: Sequence[UpdateEvidence] = ()
    ) -> None:
        self.counts = array("q", counts)
        self.latest: deque[UpdateEvidence] = deque(latest, maxlen=explained)

    def __len__(self) -> int:
        return len(self.counts) // COUNTS_WIDTH

    def append(self, update: Update) -> None:
        assert update.evidence
        self.counts.extend(update.counts)
        # Not the update itself: it caches whatever its reader asks of it.
        self.latest.append(update.evidence)
        while len(self.latest) > max(1, MAX_EVIDENCE_BYTES // _bytes_of(update.evidence)):
            self.latest.popleft()

    def updates(self, start: int = 0) -> list[Update]:
        first_kept = len(self) - len(self.latest)
        return [
            Update.of_counts(
                self.counts[n * COUNTS_WIDTH : (n + 1) * COUNTS_WIDTH],
                self.latest[n - first_kept] if n >= first_kept else None,
            )
            for n in range(start, len(self))
        ]


@dataclass
class MonitorState:
    rules: UpdateRules
    pair: ModelPair
    test: SequentialTest
    timeline: Timeline
    history: UpdateHistory
    pending: Update | None = None
    # What the command keeps so that it can resume. A save from Python must not lose it.
    resume: dict[str, Any] | None = None
    journal: bytes = b""

    @staticmethod
    def start(model: Any, rules: UpdateRules) -> "MonitorState":
        """The rows that a `CaseLearner` has already been given count as the stream's first."""
        own = isinstance(model, CaseLearner)
        first_row = model.rows if own else 0
        return MonitorState(
            rules,
            CasePair(model, rules.window) if own else RiverPair(model, rules.window),
            new_test(rules.patience, rules.window, first_row),
            new_timeline(first_row),
            UpdateHistory(rules.explained),
        )


def _bytes_of(evidence: UpdateEvidence) -> int:
    """Roughly: a case has its values and their scaled copies, and 32 bytes more."""
    if not isinstance(evidence.new, CaseBase):
        return 1
    values = evidence.new.values
    return 2 * values.nbytes + 32 * len(values) + 8 * np.size(evidence.rows.values)
