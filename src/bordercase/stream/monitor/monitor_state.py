"""All that a monitor holds, which is also all that a state file holds."""

from array import array
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.base.errors import fraction, one_of, whole_number
from bordercase.stream.learner.case_base import CaseBase, Snapshot
from bordercase.stream.learner.case_learner import CaseLearner
from bordercase.stream.learner.timeline import Timeline, new_timeline
from bordercase.stream.monitor.late_labels import WaitingRows
from bordercase.stream.monitor.pairs import CasePair, ModelPair, RiverPair
from bordercase.stream.monitor.patch import Patch
from bordercase.stream.monitor.sequential_test import SequentialTest, new_test, places_since
from bordercase.stream.monitor.update import COUNTS_WIDTH, Update
from bordercase.stream.monitor.update_evidence import UpdateEvidence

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
    serve: str
    max_waiting: int

    def __post_init__(self) -> None:
        self.min_difference = fraction(self.min_difference, "min_difference")
        self.patience = whole_number(self.patience, "patience", 100, 10**18)
        self.min_gap = whole_number(self.min_gap, "min_gap", 0, 10**18)
        self.require_approval = bool(self.require_approval)
        self.window = whole_number(self.window, "window", 10, 1_000_000)
        self.explained = whole_number(self.explained, "explained", 1, 10**9)
        self.max_waiting = whole_number(self.max_waiting, "max_waiting", 1, 10**7)
        self.serve = one_of(self.serve, "serve", ("small", "whole"))


class UpdateHistory:
    """The counts of all updates, and the evidence of the latest."""

    def __init__(
        self, explained: int, counts: Sequence[int] = (), latest: Sequence[UpdateEvidence] = ()
    ) -> None:
        self.explained, self.counts = explained, array("q", counts)
        self.latest: deque[UpdateEvidence] = deque(latest)
        self._bytes = sum(map(_bytes_of, self.latest))

    def __len__(self) -> int:
        return len(self.counts) // COUNTS_WIDTH

    def append(self, update: Update) -> None:
        assert update.evidence
        self.counts.extend(update.counts)
        # Not the update itself: it caches whatever its reader asks of it.
        self.latest.append(update.evidence)
        self._bytes += _bytes_of(update.evidence)
        while len(self.latest) > (self.explained if self._bytes <= MAX_EVIDENCE_BYTES else 1):
            self._bytes -= _bytes_of(self.latest.popleft())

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
    waiting: WaitingRows
    pending: Update | None = None
    trial: Patch | None = None  # made at the step `last_patch`, and not yet shown to be better
    copy_won_at: int = 0  # the step of a copy's last trial against the small model, if it won
    # What the command keeps so that it can resume. A save from Python must not lose it.
    resume: dict[str, Any] | None = None
    resume_data: dict[str, bytes] = field(default_factory=dict)

    @property
    def next_row(self) -> int:
        return int(self.test.status["rows"][0])

    @property
    def last_label(self) -> int:
        return int(self.timeline.span["last_label"][0])

    def window_places(self) -> Ints:
        """The places of all the recent rows in the ring `test.seen`, the oldest first."""
        return places_since(self.test, self.timeline.span["first"][0])

    def served_places(self) -> Ints:
        """Of those, the ones since the last update."""
        return places_since(self.test, self.test.status["served_from"][0])

    @staticmethod
    def start(model: Any, rules: UpdateRules, reference: Snapshot | None = None) -> "MonitorState":
        """The rows that a `CaseLearner` has already been given count as the stream's first."""
        own, small = isinstance(model, CaseLearner), rules.serve == "small"
        first_row = model.rows if own else 0
        return MonitorState(
            rules,
            CasePair(model, rules.window, small, reference)
            if own
            else RiverPair(model, rules.window),
            new_test(rules.patience, rules.window, first_row, by_class=small),
            new_timeline(first_row),
            UpdateHistory(rules.explained),
            WaitingRows(rules.max_waiting),
        )


def _bytes_of(evidence: UpdateEvidence) -> int:
    """Roughly: a case has its values and their scaled copies, and 32 bytes more."""
    if not isinstance(evidence.new, CaseBase):
        return 1
    values = evidence.new.values
    return 2 * values.nbytes + 32 * len(values) + 8 * np.size(evidence.rows.values)
