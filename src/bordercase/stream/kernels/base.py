"""A case base as flat arrays. A case keeps its slot for as long as it stays."""

import threading
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import inlined
from bordercase.kernels.simd import LANES

EMPTY = -1  # the row of a free slot, and the class that an empty base predicts
MOST_NEAR = 64
MAX_CLASSES = 10_000
EDITS_KEPT = 20_000

# How a feature is measured. One that no case has had yet weighs nothing.
AXIS = np.dtype(
    [("centre", "f8"), ("spread", "f8"), ("weight", "f8"), ("category", "i8"), ("id", "i8")]
)
# A case's remoteness is (blur + the weighted squared gaps) x age ** recency. The least remote
# `voters` each cast remoteness ** -sharpness. No slot from `used` on has ever been filled, and
# unless it is `gappy`, no case has ever lacked a feature.
RULE = np.dtype(
    [
        ("voters", "i8"),
        ("used", "i8"),
        ("gappy", "i8"),
        ("sharpness", "f8"),
        ("blur", "f8"),
        ("recency", "f8"),
    ]
)
# A setting that is being learnt: its gradient since the last step, and that gradient's mean square.
KNOB = np.dtype([("value", "f8"), ("slope", "f8"), ("power", "f8")])
SHARPNESS, RECENCY, BLUR, FIRST_WEIGHT = range(4)
EDIT = np.dtype([("row", "i8"), ("case", "i8"), ("slot", "i4"), ("label", "i2"), ("reason", "i2")])
COUNTS = np.dtype(
    [(name, "i8") for name in ("published", "limit", "rows", "learnt", "size", "edits")]
    + [(name, "i8") for name in ("features", "classes", "last_drift")]
    + [(name, "f8") for name in ("error", "lowest_error", "usual_reach")]
)
# A squared gap of one feature, as the search sees it.
TERM = np.dtype(
    [("feature", "i4"), *((name, "f4") for name in ("point", "weight", "most", "absent"))]
)
NEAR = np.dtype([("slot", "i4"), ("key", "f4"), ("vote", "f8"), ("log_ratio", "f8")])
TALLY = np.dtype([("label", "i8"), ("share", "f8")])


class Base(NamedTuple):
    """All that a prediction needs."""

    points: Floats  # the scaled features: blocks of slots x features x LANES
    fade: Floats  # age ** recency; infinite in a free slot
    labels: Ints
    rows: Ints
    axes: Array
    rule: Array


class Memory(NamedTuple):
    """What learning needs besides."""

    values: Array  # slots x features, as they came
    reasons: Ints  # why each case was added
    ages: Floats  # infinite in a free slot
    worth: Floats  # the lower, the better its neighbours stand in for it
    doubt: Floats  # how much later rows have contradicted it
    free: Ints  # a stack of slots
    held: Ints  # the cases of each class
    knobs: Array
    misses: Ints  # a ring: which of the latest rows were predicted wrongly
    edits: Array  # a ring
    counts: Array


class Room(NamedTuple):
    """Scratch space for one search."""

    keys: Floats
    short_keys: Floats  # a short list of the smallest keys
    short_slots: Ints
    ranks: Floats
    tied: Ints
    terms: Array
    near: Array  # the least remote cases, in order
    tally: Array  # their classes' shares of the vote
    sample: Array  # one feature's values, or the voters' pulls


def slots_for(cases: int) -> int:
    return -(-max(1, cases) // LANES) * LANES


def room_for(base: Base) -> Room:
    """Each thread reuses its own: making one takes longer than a search does."""
    return _room(len(base.rows), len(base.axes), threading.get_ident())


@lru_cache(maxsize=64)
def _room(slots: int, features: int, thread: int) -> Room:
    return Room(
        np.empty(slots, np.float32),
        np.empty(2 * MOST_NEAR, np.float32),
        np.empty(2 * MOST_NEAR, np.int32),
        np.empty(2 * MOST_NEAR, np.float32),
        np.empty(MOST_NEAR, np.int32),
        np.empty(features, TERM),
        np.empty(MOST_NEAR, NEAR),
        np.empty(MOST_NEAR, TALLY),
        np.empty(64),
    )


def empty_base(limit: int) -> tuple[Base, Memory]:
    """With no features yet."""
    slots = slots_for(limit)
    endless, zeros = np.full(slots, np.inf, np.float32), np.zeros(slots, np.float32)
    base = Base(
        points=np.empty((slots // LANES, 0, LANES), np.float32),
        fade=endless.copy(),
        labels=np.zeros(slots, np.int32),
        rows=np.full(slots, EMPTY, np.int64),
        axes=np.zeros(0, AXIS),
        rule=np.zeros(1, RULE),
    )
    memory = Memory(
        values=np.empty((slots, 0)),
        reasons=np.zeros(slots, np.int8),
        ages=endless,
        worth=zeros.copy(),
        doubt=zeros,
        free=np.arange(limit, dtype=np.int32),
        held=np.zeros(MAX_CLASSES, np.int32),
        knobs=np.zeros(FIRST_WEIGHT, KNOB),
        misses=np.zeros(100, np.int8),
        edits=np.zeros(max(EDITS_KEPT, 2 * limit), EDIT),
        counts=np.zeros(1, COUNTS),
    )
    memory.counts["limit"], memory.counts["lowest_error"] = limit, 1.0
    return base, memory


def widened(base: Base, memory: Memory, width: int) -> tuple[Base, Memory]:
    """With room for `width` features. No result depends on the spare room."""
    more = max(width, len(base.axes) * 3 // 2) - len(base.axes)
    return (
        base._replace(
            points=with_columns(base.points, more),
            axes=np.concatenate([base.axes, np.zeros(more, AXIS)]),
        ),
        memory._replace(
            values=with_columns(memory.values, more),
            knobs=np.concatenate([memory.knobs, np.zeros(more, KNOB)]),
        ),
    )


def with_columns(table: Array, more: int) -> Array:
    """With more features, all missing."""
    missing = np.full((len(table), more, *table.shape[2:]), np.nan, table.dtype)
    return np.concatenate([table, missing], axis=1)


@inlined
def blocks_of(base: Base) -> int:
    return int((base.rule[0].used + LANES - 1) // LANES)
