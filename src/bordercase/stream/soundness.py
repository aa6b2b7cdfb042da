"""Kernels check no index, so a state from a file is checked before any of them sees it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bordercase.stream.cases import CaseBase
from bordercase.stream.kernels.base import EMPTY, MAX_CLASSES, MOST_NEAR
from bordercase.stream.kernels.timeline import BINS

if TYPE_CHECKING:
    from bordercase.stream.monitor import Monitor


def check_sound(monitor: "Monitor") -> None:
    """Raises ValueError."""
    learner, gate, clock = monitor.candidate, monitor.watch.gate, monitor.timeline.clock[0]
    pending = monitor.pending and monitor.pending.evidence
    kept = [each for each in (*monitor.history.latest, pending) if each]
    for base in (learner, monitor.reference, *(side for e in kept for side in (e.old, e.new))):
        _check_base(base)
    memory, limit = learner.memory, learner.max_cases
    counts, used = memory.counts[0], learner.base.rule["used"][0]
    _within(counts["limit"], limit, limit)
    _within(counts["size"], len(learner), len(learner))
    _within([len(learner), *(memory.free + 1)], 0, limit)
    _within(np.flatnonzero(learner.base.rows != EMPTY), 0, used - 1)
    _within(np.isfinite(memory.ages) == (learner.base.rows != EMPTY), True, True)
    _within(memory.worth, -1e9, 1e9)
    _within(memory.edits["slot"], 0, limit - 1)
    _within(counts["features"], len(learner.codebook.places), len(learner.base.axes))
    _within(len(learner.classes.names), 0, MAX_CLASSES)
    _within(gate["edits_read"], 0, counts["edits"])
    _within([gate["rows"][0], counts["learnt"]], 0, counts["rows"])
    _within([clock["rows"], clock["width"] - 1], 0, min(2**52, BINS * int(clock["width"])))
    _within(len(monitor.pair.recent), monitor.rules.window, monitor.rules.window)


def _check_base(cases: CaseBase) -> None:
    rule = cases.base.rule[0]
    _within(rule["voters"], 1, MOST_NEAR - 1)
    _within(rule["used"], 0, len(cases.base.rows))
    _within(cases.base.labels, 0, max(0, len(cases.classes.names) - 1))


def _within(values: Any, least: Any, most: Any) -> None:
    if not np.all((least <= np.asarray(values)) & (np.asarray(values) <= most)):
        raise ValueError(values)
