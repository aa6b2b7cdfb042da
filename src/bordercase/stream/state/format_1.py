"""What a state of format 1 lacks, filled in so that it goes on as it would have."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.stream.learner.edits import REASONS
from bordercase.stream.monitor.late_labels import MAX_WAITING
from bordercase.stream.monitor.sequential_test import ALL_ROWS, new_test
from bordercase.stream.monitor.update import UNKNOWN
from bordercase.stream.state.stacked_arrays import as_arrays

# An update had this many counts before those of its reasons. The third is the row of the proposal.
COUNTS, PROPOSED = 9, 2


def upgraded(
    manifest: dict[str, Any], members: Mapping[str, bytes]
) -> tuple[dict[str, Any], dict[str, Array], dict[str, bytes]]:
    """The manifest and the arrays as in the present format, and what the command keeps."""
    arrays = as_arrays(members)
    test, stored = new_test(0, 0, 0), arrays["monitor/gate"]
    test.status[list(stored.dtype.names or ())] = stored
    test.status["steps"] = stored["rows"]
    updates = arrays["history/counts"].reshape(-1, COUNTS + len(REASONS)).tolist()
    arrays |= {
        "monitor/gate": test.status,
        "monitor/class_wealth": test.class_wealth,
        "monitor/class_last_bet": test.class_last_bet,
        "history/counts": np.array(list(map(_counts, updates)), np.int64).ravel(),
    }
    manifest = manifest | {
        "rules": manifest["rules"] | {"serve": "whole", "max_waiting": MAX_WAITING},
        "pending": manifest["pending"] and _counts(manifest["pending"]),
        "trial": None,
        "waiting": None,
    }
    return manifest, arrays, {"journal": members["journal"]}


def _counts(stored: Sequence[int]) -> list[int]:
    added = [UNKNOWN, UNKNOWN, stored[PROPOSED] + 1, ALL_ROWS, False]
    return [*stored[:COUNTS], *added, *stored[COUNTS:]]
