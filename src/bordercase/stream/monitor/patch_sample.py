"""The rows that a patch is fitted to, and what the candidate calls them now.

The candidate's answers, and not the labels, are what a patch is to agree with. That leaves out
noise and the labels of concepts that are past.
"""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask
from bordercase.kernels.compile import inlined, kernel
from bordercase.stream.learner.arrays import EMPTY, CaseArrays, Scratch, scratch_for
from bordercase.stream.learner.case_base import CaseBase, Snapshot
from bordercase.stream.learner.neighbors import NO_ROW, search, vote

# A sample has at most this many rows of each kind, and this many cases of a rare class.
MAX_ROWS, RARE_CASES = 2000, 32
# For each row that passes between two patches, a sample has LEAST_EFFORT rows, and one more for
# every CASES_A_ROW cases, up to MOST_EFFORT rows or MOST_VALUES values. This bounds the time that
# patches take of a stream which never stops drifting. More gives better patches.
LEAST_EFFORT, CASES_A_ROW, MOST_EFFORT, MOST_VALUES = 2.0, 25, 5.0, 40
MIN_ROWS = 32
# Of the rows beyond the lead, this share comes from the window, and the others from before it.
WINDOW_SHARE = 0.6
# The cases that are reviewed: this share of the rows, and this many at least.
REVIEWED_SHARE, MIN_REVIEWED = 0.05, 8


class PatchSample(NamedTuple):
    """Labelled rows. The last ones are cases of the served model."""

    values: Array
    numbers: Ints
    labels: Ints
    served: Ints  # the served model's answers
    wanted: Ints  # the candidate's
    slots: Ints  # of those last ones


class SampleSizes(NamedTuple):
    """The most rows of each kind."""

    latest: int  # all of these are taken
    earlier: int  # spread over the rest of the window
    remembered: int  # the candidate's cases from before the window
    reviewed: int  # the served model's cases, so that one stays or goes where no row has come

    @classmethod
    def affordable(
        cls, model: Snapshot, width: int, window: int, lead: int, gap: float
    ) -> "SampleSizes":
        """For a patch that follows a `lead` of so many rows, when one is due every `gap` rows."""
        cases = model.arrays.voting["slots_used"][0]
        effort = min(LEAST_EFFORT + cases / CASES_A_ROW, MOST_EFFORT)
        effort = min(effort, max(LEAST_EFFORT, MOST_VALUES / max(width, 1)))
        rows = int(min(max(MIN_ROWS, effort * gap), 2 * MAX_ROWS))
        latest = min(max(MIN_ROWS // 2, lead), rows, window, MAX_ROWS)
        earlier = min(int(WINDOW_SHARE * (rows - latest)), window - latest, MAX_ROWS)
        remembered = min(rows - latest - earlier, MAX_ROWS)
        return cls(latest, earlier, remembered, max(MIN_REVIEWED, int(REVIEWED_SHARE * rows)))


def draw_sample(
    model: Snapshot,
    candidate: CaseBase,
    window: tuple[Array, Array, Ints],
    size: SampleSizes,
    turn: int,
    rare: int = EMPTY,
) -> PatchSample:
    """The rows for the next patch.

    Args:
        window: The ring of recent values, that of their numbers and labels, and the places in them.
        turn: Decides which of the model's cases are reviewed.
        rare: A class of which the candidate's cases are taken in any case.
    """
    most = sum(size) + RARE_CASES
    sample = PatchSample(
        np.empty((most, len(candidate.arrays.features))),
        np.empty(most, np.int64),
        *np.empty((4, most), np.int32),
    )
    models = model.arrays, model.values, candidate.arrays, candidate.values
    count, reviewed = _gather(*models, *window, size, turn, rare, sample)
    sample = PatchSample._make([*(each[:count] for each in sample[:-1]), sample.slots[:reviewed]])
    scratch, erred = scratch_for(candidate.arrays), np.zeros(len(model.reasons), bool)
    unique = _never_repeating(candidate)
    _answer(model.arrays, candidate.arrays, scratch, size.latest, unique, erred, sample)
    return sample


def _never_repeating(candidate: CaseBase) -> Ints:
    """The categories in which all cases differ, such as an address.

    By these a row would be far nearer to its own case than to any other, and confirm a stale label.
    """
    found = []
    for j, is_category in enumerate(candidate.encoder.category_flags):
        if is_category and candidate.arrays.features["weight"][j]:
            given = candidate.values[~np.isnan(candidate.values[:, j]), j]
            if len(np.unique(given)) == len(given):
                found.append(j)
    return np.array(found, np.int64)


@kernel
def _gather(
    model: CaseArrays,
    model_values: Array,
    cases: CaseArrays,
    case_values: Array,
    recent: Array,
    seen: Array,
    places: Ints,
    size: SampleSizes,
    turn: int,
    rare: int,
    sample: PatchSample,
) -> tuple[int, int]:
    """The youngest rows come first. Returns the number of rows, and of reviewed cases."""
    count, due, oldest = 0, 0.0, np.iinfo(np.int64).max
    for age in range(len(places)):
        place = places[len(places) - 1 - age]
        row, label = seen[place].row, seen[place].label
        oldest = min(oldest, row)
        due += size.earlier / (len(places) - size.latest) if age >= size.latest else 1
        if (due >= 1 or label == rare) and count < size.latest + size.earlier:
            count, due = _put(sample, count, recent[place], row, label), max(0, due - 1)

    old_cases, rare_cases, due = 0, 0, 0.0
    for slot in range(len(cases.rows)):
        old_cases += EMPTY < cases.rows[slot] < oldest
    for slot in range(len(cases.rows)):
        row, label = cases.rows[slot], cases.labels[slot]
        if EMPTY < row < oldest:
            due += size.remembered / old_cases
            is_rare = label == rare and rare_cases < RARE_CASES
            if (due >= 1 or is_rare) and count < len(sample.labels) - size.reviewed:
                count = _put(sample, count, case_values[slot], row, label)
                due, rare_cases = max(0, due - 1), rare_cases + is_rare

    served_cases = model.voting[0].slots_used
    reviewed = min(size.reviewed, served_cases)
    for n in range(reviewed):
        slot = sample.slots[n] = (turn + n) % served_cases
        count = _put(sample, count, model_values[slot], model.rows[slot], model.labels[slot])
    return count, reviewed


@inlined
def _put(sample: PatchSample, at: int, row: Array, number: int, label: int) -> int:
    for j in range(sample.values.shape[1]):
        sample.values[at, j] = row[j] if j < len(row) else np.nan
    sample.numbers[at], sample.labels[at] = number, label
    return at + 1


@kernel
def _answer(
    model: CaseArrays,
    cases: CaseArrays,
    scratch: Scratch,
    latest: int,
    unique: Ints,
    erred: Mask,
    sample: PatchSample,
) -> None:
    """Fill in what the served model and the candidate call each row."""
    values, labels, served, wanted = sample.values, sample.labels, sample.served, sample.wanted
    for i in range(len(labels)):
        served[i] = vote(model, scratch, search(model, scratch, values[i], NO_ROW))
        slot, wanted[i] = scratch.neighbors[0].slot if model.voting[0].slots_used else 0, labels[i]
        erred[slot] |= i < latest and served[i] != labels[i]
        # Asking takes long. An older row stands if its case agrees and has not erred of late.
        if served[i] != labels[i] or erred[slot] or i >= len(labels) - len(sample.slots):
            for j in unique:  # another category, as a new row would have
                values[i, j] += 1
            wanted[i] = vote(cases, scratch, search(cases, scratch, values[i], NO_ROW))
            for j in unique:
                values[i, j] -= 1
