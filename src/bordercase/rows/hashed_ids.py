"""Text ids that nobody passed as ids, and the hashes that stand for them in what is handed over.

A pandas index may hold e-mail addresses, and an image's path a patient's name.
"""

from hashlib import blake2b

import polars as pl

from bordercase.io.images import SUFFIXES
from bordercase.rows.predictions import Predictions
from bordercase.schema.values import ids_as_text

# Enough that none of 50 million rows is likely to share a hash with one of a tree's cases.
HASH_BYTES = 6


def id_origin_of(rows: Predictions) -> str:
    """Numbers count as given. Images' paths in a column do not, since `predict` writes them."""
    schema = rows.schema
    if rows.ids.dtype != pl.String:
        return "given"
    if schema.id_origin != "found":
        return schema.id_origin
    paths = schema.options.id_column is None and rows.ids.str.contains(SUFFIXES).any()
    return "incidental" if paths else "given"


def hashed(rows: Predictions) -> Predictions:
    if rows.schema.id_origin == "hashed":
        return rows
    digests = (blake2b(text.encode(), digest_size=HASH_BYTES) for text in ids_as_text(rows.ids))
    ids = pl.Series([f"id-{digest.hexdigest()}" for digest in digests], dtype=pl.String)
    return rows.replace(keys=ids).with_schema(id_origin="hashed")


def as_handed_over(cases: Predictions) -> Predictions:
    return hashed(cases) if cases.schema.id_origin == "incidental" else cases
