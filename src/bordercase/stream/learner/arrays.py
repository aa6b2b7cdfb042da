"""A case base as the flat arrays that kernels take. A case keeps its slot while it stays.

Every array here but `Scratch` is saved as it is, so its type and shape are part of the state file.
"""

import threading
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import inlined
from bordercase.kernels.simd import LANES
from bordercase.schema.label_encoder import MAX_STREAM_CLASSES

EMPTY = -1  # the row of a free slot, and the class that an empty base predicts
MAX_NEIGHBORS = 64
EDITS_KEPT = 20_000


def record(**fields: str) -> np.dtype[Any]:
    return np.dtype(list(fields.items()))


# How a feature is measured. One that no case has had yet has no weight.
FEATURE = record(centre="f8", scale="f8", weight="f8", is_category="i8", is_id="i8")
# A case's distance is (blur + the weighted squared gaps) x age ** recency. The nearest `voters`
# each cast distance ** -sharpness.
VOTING = record(
    voters="i8",
    slots_used="i8",  # no later slot has ever been filled
    has_missing="i8",  # whether any case has ever lacked a feature
    sharpness="f8",
    blur="f8",
    recency="f8",
)
# A setting that is being learnt, its gradient since the last step, and that gradient's mean square.
PARAMETER = record(value="f8", gradient="f8", mean_square="f8")
SHARPNESS, RECENCY, BLUR, FIRST_WEIGHT = range(4)
EDIT = record(row="i8", case="i8", slot="i4", label="i2", reason="i2")
COUNTERS = record(
    iblstreams="i8",  # whether that is the policy
    max_cases="i8",
    rows="i8",
    learnt="i8",  # the rows that had a label
    n_cases="i8",
    edits="i8",
    n_features="i8",
    classes="i8",
    last_drift="i8",
    error="f8",
    lowest_error="f8",
    mean_radius="f8",  # the usual distance to the last voter
)
# One feature of the row that is searched for. Its squared gap counts at most `cap`.
TERM = record(feature="i4", point="f4", weight="f4", cap="f4", if_missing="f4")
NEIGHBOR = record(slot="i4", distance="f4", vote="f8", log_ratio="f8")
CLASS_VOTE = record(label="i8", share="f8")


class CaseArrays(NamedTuple):
    """All that a prediction needs."""

    points: Floats  # the scaled features: blocks of slots x features x LANES
    age_factors: Floats  # age ** recency; infinite in a free slot
    labels: Ints
    rows: Ints  # each case's number in the stream
    features: Array
    voting: Array


class LearnerArrays(NamedTuple):
    """What learning needs besides."""

    values: Array  # slots x features, as they came
    reasons: Ints  # why each case was added
    ages: Floats  # infinite in a free slot
    utility: Floats  # the lower, the better the case's neighbours stand in for it
    conflict: Floats  # how much later rows have contradicted the case
    free_slots: Ints  # a stack
    class_counts: Ints
    parameters: Array
    recent_errors: Ints  # a ring: which of the latest rows were predicted wrongly
    edit_log: Array  # a ring
    counters: Array


class Scratch(NamedTuple):
    """Working space for one search, as kernels allocate nothing."""

    terms: Array
    distances: Floats  # by slot
    short_distances: Floats  # a shortlist of the smallest
    short_slots: Ints
    ranks: Floats  # within the shortlist
    ties: Ints  # by rank
    neighbors: Array  # the nearest first
    class_votes: Array
    numbers: Array  # some of a feature's values, or a gradient for each neighbour


def scratch_for(cases: CaseArrays) -> Scratch:
    """Each thread reuses its own: making one takes longer than a search does."""
    return _scratch(len(cases.rows), len(cases.features), threading.get_ident())


@lru_cache(maxsize=64)
def _scratch(slots: int, features: int, thread: int) -> Scratch:
    return Scratch(
        terms=np.empty(features, TERM),
        distances=np.empty(slots, np.float32),
        short_distances=np.empty(2 * MAX_NEIGHBORS, np.float32),
        short_slots=np.empty(2 * MAX_NEIGHBORS, np.int32),
        ranks=np.empty(2 * MAX_NEIGHBORS, np.float32),
        ties=np.empty(MAX_NEIGHBORS, np.int32),
        neighbors=np.empty(MAX_NEIGHBORS, NEIGHBOR),
        class_votes=np.empty(MAX_NEIGHBORS, CLASS_VOTE),
        numbers=np.empty(MAX_NEIGHBORS),
    )


def empty_cases(count: int, width: int) -> CaseArrays:
    """With room for `count` cases of `width` features."""
    slots = -(-count // LANES) * LANES
    return CaseArrays(
        points=np.zeros((slots // LANES, width, LANES), np.float32),
        age_factors=np.full(slots, np.inf, np.float32),
        labels=np.zeros(slots, np.int32),
        rows=np.full(slots, EMPTY, np.int64),
        features=np.zeros(width, FEATURE),
        voting=np.zeros(1, VOTING),
    )


def empty_arrays(max_cases: int) -> tuple[CaseArrays, LearnerArrays]:
    """With no cases and no features yet."""
    cases = empty_cases(max_cases, 0)
    slots = len(cases.rows)
    learner = LearnerArrays(
        values=np.empty((slots, 0)),
        reasons=np.zeros(slots, np.int8),
        ages=np.full(slots, np.inf, np.float32),
        utility=np.zeros(slots, np.float32),
        conflict=np.zeros(slots, np.float32),
        free_slots=np.arange(max_cases, dtype=np.int32),
        class_counts=np.zeros(MAX_STREAM_CLASSES, np.int32),
        parameters=np.zeros(FIRST_WEIGHT, PARAMETER),
        recent_errors=np.zeros(100, np.int8),
        edit_log=np.zeros(max(EDITS_KEPT, 2 * max_cases), EDIT),
        counters=np.zeros(1, COUNTERS),
    )
    learner.counters["max_cases"], learner.counters["lowest_error"] = max_cases, 1.0
    return cases, learner


def widened(
    cases: CaseArrays, learner: LearnerArrays, width: int
) -> tuple[CaseArrays, LearnerArrays]:
    """With room for `width` features, all missing. No result depends on the spare room."""
    more = max(width, len(cases.features) * 3 // 2) - len(cases.features)
    return (
        cases._replace(
            points=with_columns(cases.points, more),
            features=np.append(cases.features, np.zeros(more, FEATURE)),
        ),
        learner._replace(
            values=with_columns(learner.values, more),
            parameters=np.append(learner.parameters, np.zeros(more, PARAMETER)),
        ),
    )


def with_columns(table: Array, more: int) -> Array:
    """With more features, all missing."""
    missing = np.full((len(table), more, *table.shape[2:]), np.nan, table.dtype)
    return np.concatenate([table, missing], axis=1)


@inlined
def blocks_in_use(cases: CaseArrays) -> int:
    """The blocks of LANES slots that a search has to look at."""
    return int((cases.voting[0].slots_used + LANES - 1) // LANES)
