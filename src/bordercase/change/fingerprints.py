"""Hashes by which copies of a row are recognised: of its scores, and of its item."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints, hash_rows, position_type
from bordercase.rows.predictions import Columns, Predictions

# Beside the changed rows, about this many others show how well a hash tells rows apart.
SAMPLED = 20_000
# Items or scores with fewer distinct values than this tell no rows apart.
FEWEST_VALUES = 20
NO_ITEM = 0


class ScoreFingerprints(NamedTuple):
    """Of the changed rows, and of a sample of the others."""

    positions: Ints
    keys: Array  # of both models' scores
    each_model: Array  # rows x 2: short keys of the old model's scores, and of the new one's
    digits: Ints  # 2 or 3 if both models' largest scores have no more decimals, and otherwise 4
    old_tops: Floats  # some of the different values of the largest score: enough to tell if varied
    new_tops: Floats

    @staticmethod
    def of(start: int, total: int, changed: Array, old: Floats, new: Floats) -> "ScoreFingerprints":
        """For the rows from `start` on, among `total`."""
        every, chosen = total // SAMPLED | 1, changed.copy()
        chosen[-start % every :: every] = True
        rows = np.flatnonzero(chosen)
        sides = old.take(rows, axis=0), new.take(rows, axis=0)
        both, each_model = np.hstack(sides), np.column_stack([*map(_hashed, sides)]) >> 32
        tops = np.maximum.reduceat(both, [0, old.shape[1]], axis=1).T.copy()
        digits = np.full(len(rows), 4, np.int8)
        for count in (3, 2):
            digits[(np.abs(tops - tops.round(count)) < 1e-6).all(axis=0)] = count
        values = (np.unique(own.round(6))[:FEWEST_VALUES].copy() for own in tops)
        positions = (start + rows).astype(position_type(total))
        keys = _hashed(both), each_model.astype(np.uint32)
        return ScoreFingerprints(positions, *keys, digits, *values)


def item_fingerprints(rows: Predictions) -> Columns:
    """Hashes of a row's `content` (text and image), its `fields`, and both; or of its features."""
    items, parts = rows.items, []
    if items.texts is not None:
        parts.append(items.texts.hash().set(items.texts.fill_null("") == "", NO_ITEM).to_numpy())
    if items.images is not None:
        parts.append(np.fromiter(map(_image_hash, items.images), np.uint64, len(rows)))
    content = _hashed(np.column_stack(parts)) if parts else np.zeros(len(rows), np.uint64)
    columns = [] if items.fields is None else [each.hash().to_numpy() for each in items.fields]
    fields = _hashed(np.column_stack(columns)) if columns else np.zeros(len(rows), np.uint64)
    parts = [content, fields]
    if rows.features is not None and not items.kinds:
        parts.append(_hashed(rows.features.astype(np.float32)))
    return {"content": content, "fields": fields, "key": _hashed(np.column_stack(parts))}


def _image_hash(image: object) -> int:
    """Of its pixels, or of its file's name."""
    if image is None:
        return NO_ITEM
    raw = (
        image.tobytes() if hasattr(image, "tobytes") else repr(np.asarray(image).tolist()).encode()
    )
    return int.from_bytes(blake2b(raw, digest_size=8).digest())


def _hashed(lines: Array) -> Array:
    """A hash of each line's bits. That of zeros is 0."""
    return hash_rows(np.ascontiguousarray(lines).view(np.uint32))
