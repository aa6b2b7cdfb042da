"""From an alarm of the sequential test to an update, or to the finding that none would pay."""

import math

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.stream.learner.arrays import EMPTY
from bordercase.stream.monitor.copy_takeover import copy_should_take_over
from bordercase.stream.monitor.monitor_state import MonitorState
from bordercase.stream.monitor.pairs import CasePair
from bordercase.stream.monitor.patch import RARE, Patch, patched
from bordercase.stream.monitor.patch_sample import SampleSizes, draw_sample
from bordercase.stream.monitor.sequential_test import ALL_ROWS, REVIEW, WARM_UP, restart
from bordercase.stream.monitor.update import COPY_TAKES_OVER, UNKNOWN, Update
from bordercase.stream.monitor.update_evidence import UpdateEvidence

# A better candidate that differs too little is looked at again after this share of the window.
RECHECK = 0.25
# A patch that fixes this share of the errors of the lead is served at once. A lesser one may only
# fit their noise, so it goes on trial. It is looked at after REVIEW_STEPS or more new rows, and
# served once it has fixed more of them than it has broken, by MIN_DEVIATIONS.
DECISIVE, REVIEW_STEPS, MIN_DEVIATIONS = 0.25, 50, 2.0
# If an alarm for a rare class leads to no update, its bettors keep this share of their wealth.
SECOND_CHANCE = 0.25
# The usual gap between patches moves by this share towards each new one; faster in the warm-up.
GAP_RATE, FIRST_GAP_RATE = 0.1, 0.5
# Trying the candidate's weights doubles the search. That is done about once in REWEIGHING_STEPS if
# they have moved by the first share, and always if by the second.
REWEIGHING_STEPS, SMALL_MOVE, LARGE_MOVE = 100, 0.1, 0.25


def propose(state: MonitorState, alarm: int) -> Update | None:
    """Without an update, the test is set so that it does not raise the same alarm at once."""
    test = state.test
    if alarm == REVIEW:
        return _review(state)
    rare = alarm != ALL_ROWS and _is_rare(state, alarm)
    if isinstance(state.pair, CasePair) and state.pair.reference.small:
        update = _first_copy(state, state.pair) or _patch(state, state.pair, alarm, rare)
        if not update and alarm == ALL_ROWS:
            restart(test, 0)
    elif not (update := _copy(state, alarm, rare)) and alarm == ALL_ROWS:
        test.status["not_before"] = state.next_row + int(RECHECK * state.rules.window)
    if alarm != ALL_ROWS:
        test.class_wealth[alarm] *= SECOND_CHANCE if rare and not update else 0
    return update


def _is_rare(state: MonitorState, code: int) -> bool:
    labels = state.test.seen["label"][state.window_places()]
    return bool(np.count_nonzero(labels == code) < RARE * len(labels))


def _copy(state: MonitorState, alarm: int, rare: bool) -> Update | None:
    """The update to a copy of the candidate, if that is different enough."""
    pair, test, places = state.pair, state.test, state.served_places()
    seen, rows = test.seen.take(places), pair.rows_at(places)
    answers = pair.predict_codes(pair.candidate, rows, seen["row"].copy())
    if not _differs_enough(state, seen, answers, alarm if rare else ALL_ROWS):
        return None
    new, edits = pair.propose()
    evidence = UpdateEvidence(
        pair.reference, new, tuple(pair.classes.names), rows, seen, answers, edits
    )
    if alarm != ALL_ROWS:
        return _update(state, evidence, alarm, _counts(seen, answers))
    lead = test.bets[test.bets["streak"].argmax()]
    counts = {name: int(lead[name]) for name in ("since", "labelled", "old_errors", "new_errors")}
    return _update(state, evidence, alarm, counts | dict.fromkeys(("n_fixed", "n_broken"), UNKNOWN))


def _first_copy(state: MonitorState, pair: CasePair) -> Update | None:
    """The update from a small model to a copy, if patches have failed. Only copies follow it."""
    if not (
        copy_should_take_over(state, pair) and (update := _copy(state, COPY_TAKES_OVER, rare=False))
    ):
        return None
    state.trial, state.test.status["review_at"] = None, 0
    return update


def _patch(state: MonitorState, pair: CasePair, alarm: int, rare: bool) -> Update | None:
    """Search for a patch. Unless it is plainly better, it goes on trial."""
    test, status, old = state.test, state.test.status[0], pair.reference
    steps, gap = int(status["steps"]), float(status["patch_gap"])
    gap += (steps - status["last_patch"] - gap) * (GAP_RATE if steps >= WARM_UP else FIRST_GAP_RATE)
    status["last_patch"], status["patch_gap"] = steps, gap
    lead = steps - int(status["served_from"])
    if alarm == ALL_ROWS:
        lead = min(lead, int(test.bets["labelled"][test.bets["streak"].argmax()]))
    width = int(np.count_nonzero(pair.candidate.arrays.features["weight"]))
    size = SampleSizes.affordable(old, width, len(test.seen), lead, math.inf if rare else gap)
    window = pair.recent, test.seen, state.window_places()
    sample = draw_sample(old, pair.candidate, window, size, steps, alarm if rare else EMPTY)
    min_move = LARGE_MOVE if steps % math.ceil(REWEIGHING_STEPS / gap) else SMALL_MOVE
    patch = patched(old, pair.candidate, sample, min_move)

    evidence = _evidence(state, patch)
    counts = _counts(evidence.seen[-lead:], evidence.answers[-lead:])
    gain = counts["n_fixed"] - counts["n_broken"]
    decisive = gain > 0 and (rare or steps < WARM_UP or gain >= DECISIVE * counts["old_errors"])
    alarm = alarm if rare else ALL_ROWS
    enough = _differs_enough(state, evidence.seen, evidence.answers, alarm)
    on_trial = gain > 0 and not decisive
    state.trial, status["review_at"] = (patch, steps + REVIEW_STEPS) if on_trial else (None, 0)
    return _update(state, evidence, alarm, counts) if decisive and enough else None


def _review(state: MonitorState) -> Update | None:
    """The update to the patch on trial, if it has proved itself on rows that it had not seen."""
    assert state.trial
    status, evidence = state.test.status[0], _evidence(state, state.trial)
    fresh = int(status["steps"] - status["last_patch"])
    counts = _counts(evidence.seen[-fresh:], evidence.answers[-fresh:])
    fixed, broken = counts["n_fixed"], counts["n_broken"]
    status["review_at"] = status["steps"] + max(REVIEW_STEPS, fresh // 4)
    if fixed - broken < MIN_DEVIATIONS * math.sqrt(fixed + broken + 1):
        return None
    if not _differs_enough(state, evidence.seen, evidence.answers, ALL_ROWS):
        return None
    state.trial, status["review_at"] = None, 0
    return _update(state, evidence, ALL_ROWS, counts, tried=True)


def _evidence(state: MonitorState, patch: Patch) -> UpdateEvidence:
    """The patched model's own answers for the rows since the last update."""
    pair, places = state.pair, state.served_places()
    seen, rows = state.test.seen.take(places), pair.rows_at(places)
    answers, classes = patch.model.predict_codes(np.asarray(rows.values)), tuple(pair.classes.names)
    return UpdateEvidence(pair.reference, patch.model, classes, rows, seen, answers, patch.edits)


def _differs_enough(state: MonitorState, seen: Array, answers: Ints, alarm: int) -> bool:
    """For a rare class, only the rows that have it as their label or answer count."""
    differs = answers != seen["served"]
    if alarm != ALL_ROWS:
        differs = differs[(seen["label"] == alarm) | (seen["served"] == alarm) | (answers == alarm)]
    return bool(np.count_nonzero(differs) >= max(1, state.rules.min_difference * len(differs)))


def _counts(seen: Array, answers: Ints) -> dict[str, int]:
    """How the old and the new model do on these labelled rows."""
    labels = seen["label"]
    outcomes = np.bincount((seen["served"] != labels) + 2 * (answers != labels), minlength=4)
    _, fixed, broken, both_wrong = outcomes.tolist()
    return {
        "since": int(seen["row"][0]),
        "labelled": len(seen),
        "old_errors": fixed + both_wrong,
        "new_errors": broken + both_wrong,
        "n_fixed": fixed,
        "n_broken": broken,
    }


def _update(
    state: MonitorState,
    evidence: UpdateEvidence,
    alarm: int,
    counts: dict[str, int],
    tried: bool = False,
) -> Update:
    return Update(
        number=len(state.history) + 1,
        row=state.next_row - 1,
        proposed=state.next_row - 1,
        recent=len(evidence.seen),
        differing=int(np.count_nonzero(evidence.answers != evidence.seen["served"])),
        **counts,
        step=int(state.test.status["steps"][0]),
        for_class=alarm,
        tried=tried,
        reasons=tuple(evidence.reasons),
        evidence=evidence,
    )
