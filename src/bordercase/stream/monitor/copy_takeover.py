"""Whether a stream's rule is beyond a small model, so that a copy of the candidate has to serve.

A small model also lags where the stream never stops changing, but there a frozen copy lags as much.
So the gap to the candidate is not enough: a copy must do far better on rows that it does not hold.
"""

import math

import numpy as np

from bordercase.stream.learner.timeline import FAR_BEHIND, LABELLED, SETTLED_ROWS, is_far_behind
from bordercase.stream.monitor.monitor_state import MonitorState
from bordercase.stream.monitor.pairs import CasePair
from bordercase.stream.monitor.sequential_test import places_since

# A copy is tried once in TRIAL_EVERY steps, on TRIAL_ROWS of the latest. If it wins, it must do so
# again CONFIRM_AFTER steps later. More trials or rows notice sooner, and slow a stream that drifts.
TRIAL_EVERY, CONFIRM_AFTER, TRIAL_ROWS = 1000, 500, 250
# Its lead must pass FAR_BEHIND by this many standard deviations, as there is no way back.
DEVIATIONS = 2.0


def copy_should_take_over(state: MonitorState, pair: CasePair) -> bool:
    """At an alarm, try a copy if that is due. Returns whether it has now won twice in a row."""
    steps, last_patch = state.test.status[["steps", "last_patch"]].item()
    won_at = state.copy_won_at
    due = won_at + CONFIRM_AFTER if won_at else (last_patch // TRIAL_EVERY + 1) * TRIAL_EVERY
    if steps < due:
        return False
    won = _lags_recently(state) and _copy_is_far_better(state, pair, last_patch)
    state.copy_won_at = steps if won else 0
    return won and won_at > 0


def _lags_recently(state: MonitorState) -> bool:
    """Over the latest SETTLED_ROWS labelled rows, so that a long calm does not hide the gap."""
    totals = state.timeline.bins[::-1].cumsum(axis=0)
    latest = totals[min(int(np.searchsorted(totals[:, LABELLED], SETTLED_ROWS)), len(totals) - 1)]
    return is_far_behind(latest)


def _copy_is_far_better(state: MonitorState, pair: CasePair, last_patch: int) -> bool:
    """Than what was served for the latest rows.

    None of them votes in the copy. Nor does any row since the last patch was made, so that a patch
    which was held back, as for approval, is not blamed for its age.
    """
    places = state.window_places()[-min(TRIAL_ROWS, math.ceil(pair.candidate.max_cases / 2)) :]
    seen, copy = state.test.seen.take(places), pair.candidate.snapshot()
    since_patch = state.test.seen["row"][places_since(state.test, last_patch)]
    copy.arrays.age_factors[np.isin(copy.arrays.rows, [*seen["row"], *since_patch])] = np.inf
    right = copy.predict_codes(pair.recent[places]) == seen["label"]
    gains = right.astype(int) - (seen["served"] == seen["label"])
    margin = DEVIATIONS * math.sqrt(np.count_nonzero(gains))
    return bool(gains.sum() > FAR_BEHIND * len(gains) + margin)
