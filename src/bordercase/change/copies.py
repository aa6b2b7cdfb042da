"""Repeated rows, found so that each counts once in a test.

Five copies of a row are one piece of evidence. But 500 rows that are equal only because all that is
known of them is coarse are 500, and to take them for one would let their harm through.
"""

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints, Mask
from bordercase.change.fingerprints import (
    FEWEST_VALUES,
    NO_ITEM,
    ScoreFingerprints,
    item_fingerprints,
)
from bordercase.change.pairing import Pairing
from bordercase.change.transitions import Transitions
from bordercase.sources.lean_rows import keeping

# Copies share their label. Equal rows are taken for copies if their labels differ at most this
# often, beside how often they would by chance.
MOST_DISAGREEMENT = 0.5
# Equal scores are taken for leaves, and not copies, if more than this share of their rows differ.
LEAF_SHARE = 0.5
# Items and scores together tell rows apart if this share of them would still differ, were the items
# shuffled.
DISTINCT_BY_CHANCE = 0.9
# The most times that coarse rows are taken to be repeated. Round counts beyond it may be by design.
MOST_TIMES = 10
# Rows whose items are hashed at a time.
BLOCK_ROWS = 1 << 14


def find_copies(pairing: Pairing, transitions: Transitions, changed: Mask) -> Mask:
    """Among the fingerprinted rows: the changed ones that repeat an earlier one."""
    prints = transitions.prints
    old, new, labels = (
        each[prints.positions] for each in (transitions.old, transitions.new, transitions.labels)
    )
    count = len(pairing.classes)
    outcomes = ((labels.astype(np.int64) * count + old) * count + new).view(np.uint64)
    is_copy = np.zeros(len(changed), np.bool_)
    items, fields, by_item = _by_item(pairing, prints.positions, outcomes, changed)
    both_wrong = (old == new) & (old != labels) & (labels >= 0)
    by_scores = _by_scores(prints, fields, labels, changed, both_wrong)
    for keys, usable in (items, by_item), (prints.keys, by_scores):
        rows = np.flatnonzero(usable & ~is_copy)
        is_copy[rows] = ~pl.Series(keys[rows] + outcomes[rows]).is_first_distinct().to_numpy()
    if not is_copy.any() and len(_repeated(prints.keys[changed])):
        rows = np.flatnonzero(changed)
        is_copy[rows] = _coarse_copies(items[rows], prints.keys[rows], outcomes[rows])
    return is_copy


def _coarse_copies(items: Array, scores: Array, outcomes: Array) -> Mask:
    """Among changed rows that neither their items nor their scores tell apart alone.

    The two together may. If not, the counts still show where a whole table was repeated: among
    many kinds of rows, chance does not make every count a multiple of one number.
    """
    keys, none = items + scores, np.zeros(len(items), np.bool_)
    counts = np.unique(keys + outcomes, return_counts=True)[1]
    if not FEWEST_VALUES <= len(counts) < len(keys):
        return none
    times = int(np.gcd.reduce(counts))
    shuffled = np.random.default_rng(0).permutation(items) + scores
    if pl.Series(shuffled).n_unique() >= DISTINCT_BY_CHANCE * len(keys) and _agree_like_copies(
        keys, outcomes, ~none
    ):
        times = len(keys)
    elif not 1 < times <= MOST_TIMES:
        return none
    places = pl.DataFrame({"key": keys + outcomes}).select(pl.int_range(pl.len()).over("key"))
    return np.asarray(places.to_series().to_numpy() % times > 0)


def _by_item(
    pairing: Pairing, rows: Ints, outcomes: Array, changed: Mask
) -> tuple[Array, Array, Mask]:
    """Keys of the rows' items and of their fields, and the changed rows that items tell apart."""
    sides = [
        (side, at)
        for side, at in pairing.sides[::-1]
        if side.schema.item_kinds or side.schema.feature_count
    ]
    if not sides:
        nothing = np.broadcast_to(np.uint64(NO_ITEM), len(rows))
        return nothing, nothing, np.zeros(len(rows), np.bool_)
    side, at = max(
        sides, key=lambda each: (len(each[0].schema.item_kinds), len(each[0].schema.fields))
    )
    lean = keeping(side, *side.schema.item_kinds or ["features"])
    blocks = lean.fetch(at[rows], item_fingerprints, BLOCK_ROWS, "Looking for copies")
    content, fields, keys = np.hstack([[b["content"], b["fields"], b["key"]] for b in blocks])
    if _varied(content):
        return keys, fields, changed & (content != NO_ITEM)
    return keys, fields, changed & (_varied(keys) and _agree_like_copies(keys, outcomes, changed))


def _by_scores(
    prints: ScoreFingerprints, fields: Array, labels: Array, changed: Mask, wrong: Mask
) -> Mask:
    """The changed rows whose scores are fit to tell them apart.

    Round scores are not: hundredths never, and thousandths only where all scores are cut so.
    """
    if not (_varied(prints.old_tops) or _varied(prints.new_tops)):
        return np.zeros(len(changed), np.bool_)
    fine: Mask = changed & (prints.digits == max(3, prints.digits.max()))
    if not _agree_like_copies(prints.keys[fine], labels[fine], changed[fine]):
        return np.zeros(len(changed), np.bool_)
    leaves = _are_leaves(prints, fields, fine) and not _mistakes_repeat(prints.keys, labels, wrong)
    return fine & (not leaves)


def _mistakes_repeat(keys: Array, labels: Array, wrong: Mask) -> bool:
    """Whether rows that both models get wrong share their label with all that are scored alike.

    Copies do. In a leaf, a row that is wrong stands among others that are right.
    """
    rows = pl.DataFrame({"key": keys, "label": labels, "wrong": wrong})
    sets = rows.group_by("key").agg(pl.len(), pl.sum("wrong"), pure=pl.n_unique("label") == 1)
    sets = sets.filter((pl.col("len") > 1) & (pl.col("wrong") > 0))
    pure = sets.filter("pure")
    in_pure, in_all = (int(each["wrong"].sum()) for each in (pure, sets))
    return len(pure) >= FEWEST_VALUES and in_pure > LEAF_SHARE * in_all


def _are_leaves(prints: ScoreFingerprints, fields: Array, changed: Mask) -> bool:
    """Whether a model gives the same scores to different rows, as the leaves of few trees do.

    Their labels need not show it, since a leaf may be pure. But the other model scores some of such
    rows otherwise, or their fields differ.
    """
    old, new = prints.each_model.T
    rows = pl.DataFrame({"old": old, "new": new, "fields": fields})
    repeats = changed & np.isin(prints.keys, _repeated(prints.keys[changed]))
    differ = rows.select(
        (pl.n_unique("new").over("old") > 1)
        | (pl.n_unique("old").over("new") > 1)
        | (pl.n_unique("fields").over("old", "new") > 1)
    )
    return bool(differ.to_series().to_numpy()[repeats].sum() > LEAF_SHARE * repeats.sum())


def _varied(values: Array) -> bool:
    return pl.Series(values[:: len(values) // 100_000 + 1]).n_unique() >= FEWEST_VALUES


def _repeated(keys: Array) -> Array:
    """Those that occur more than once, in less memory than counting them takes."""
    ordered = np.sort(keys)
    return np.asarray(ordered[1:][ordered[1:] == ordered[:-1]])


def _agree_like_copies(keys: Array, outcomes: Array, changed: Mask) -> bool:
    """Whether there are changed rows with equal keys, and they share their outcome as copies do."""
    repeated = np.isin(keys, _repeated(keys))
    if not (repeated & changed).any():
        return False
    rows = pl.DataFrame(
        {"key": keys[repeated], "outcome": outcomes[repeated], "changed": changed[repeated]}
    )
    sets = rows.group_by("key").agg(pl.len(), pl.sum("changed"), mixed=pl.n_unique("outcome") > 1)
    sets = sets.filter(pl.col("changed") > 0)
    shares = np.unique(outcomes, return_counts=True)[1] / len(outcomes)
    sizes, own = np.unique(sets["len"].to_numpy(), return_inverse=True)
    by_chance = np.array([1 - (shares**size).sum() for size in sizes])[own]
    weights = sets["changed"].to_numpy()
    mixed = weights[sets["mixed"].to_numpy()].sum()
    return bool(mixed <= MOST_DISAGREEMENT * np.sort(weights * by_chance).sum())
