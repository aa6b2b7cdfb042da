"""What a holdout must be, for a false-alarm rate to be promised on it."""

from typing import Any

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from bordercase.base.arrays import Array, hash_rows, is_in_sorted
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted, listed, percent
from bordercase.kernels.top_two import top_two
from bordercase.rows.predictions import Chunk, Predictions
from bordercase.schema.classes import OUTSIDE
from bordercase.schema.values import ids_as_text
from bordercase.sources.fetching import ids_among
from bordercase.sources.opening import as_source
from bordercase.sources.protocol import IDS_AND_ITEMS, LABELS_TOO, RowSource
from bordercase.tree.novelty.calibration import TAIL_ROWS
from bordercase.tree.novelty.rounding_detection import Precision, precisions_from

# The share of a holdout that may equal training rows, beyond what chance explains. Data sets have
# some duplicates; this many could take a rate of 1% to 1.05%.
COPIES = 0.05
# Where scores take so few values that every row has its like, runs of this many rows still tell.
RUN = 16
# If this many rows should show a new value, that none does is no accident.
SURELY_SOME = 7
# A holdout's labels agree with its scores at least this often, beside the training rows' own.
AGREEMENT = 0.3
CHECKING = "Checking the holdout"
UNSEEN = (
    "A model is surer of the rows that it was trained on, so they would promise too few false "
    "alarms. Use rows that it has never seen."
)


def checked_holdout(holdout: Any, source: RowSource) -> Predictions:
    """The holdout in the terms of the training rows, with features only if those have them."""
    train = source.schema
    if len(train.classes) == 2 and not train.feature_count and not train.item_kinds:
        raise InputError(
            "For a model of two classes, novelty needs features, fields, images or texts: its "
            "scores are one number, which cannot tell a new kind of row from a close call. Give "
            "them for the training rows and the holdout (a file's fields with --show), or leave "
            "the holdout out."
        )
    try:
        rows = as_source(holdout, source)[:]
    except InputError as error:
        raise InputError(f"In the holdout: {error}") from None
    if not train.feature_count:
        rows = rows.replace(features=None)
    elif rows.schema.feature_count != train.feature_count:
        raise InputError(
            f"The training rows have {train.feature_count} features, but the holdout has "
            f"{rows.schema.feature_count or 'none'}. Give both the same "
            "embedding, or neither."
        )
    if len(rows) < 2 * TAIL_ROWS:
        raise InputError(
            f"The holdout has only {counted(len(rows), 'row')}. It needs {TAIL_ROWS} divided by "
            f"the false-alarm rate: {100 * TAIL_ROWS:,} rows for 1%."
        )
    _refuse_shared_ids(rows, source)
    _refuse_copies(rows, source)
    _refuse_unseen_classes(rows, source)
    _refuse_disorder(rows, source)
    return rows


def _refuse_shared_ids(rows: Predictions, train: RowSource) -> None:
    if rows.schema.has_ids and train.schema.has_ids:
        ids = ids_as_text(rows.ids)
        if found := ids_among(train, ids, CHECKING):
            shared = ids.filter(ids.is_in(list(found)))
            raise InputError(
                f"The holdout shares {counted(len(shared), 'id')} with the training rows: "
                f"{listed(shared.head(3))}. {UNSEEN} If they are other rows, give them other ids."
            )


def _refuse_copies(rows: Predictions, train: RowSource) -> None:
    """By their values, since ids may be missing or made anew."""
    coarser = max(map(_precision, (rows, train)), key=lambda p: p.unit)
    own, trained = _fingerprints(rows, coarser), _fingerprints(train, coarser)
    if len(own) == len(trained) and np.array_equal(np.sort(own), np.sort(trained)):
        raise InputError(f"The holdout is the training set. {UNSEEN}")
    if _repeats(own, trained, 1) or (len(train) > RUN and _repeats(own, trained, RUN)):
        trained.sort()
        raise InputError(
            f"The holdout repeats the training set: {is_in_sorted(own, trained).sum():,} of its "
            f"{len(rows):,} rows have the {'scores' if rows.features is None else 'features'} of a "
            f"training row. {UNSEEN}"
        )


def _repeats(own: Array, trained: Array, run: int) -> bool:
    """Whether more runs of that many rows stand among the training rows than chance explains.

    Coarse scores coincide often. A new row equals some training row about as often as a training
    row equals another, so only the matches beyond that are copies.
    """
    own, trained = (hash_rows(sliding_window_view(each, run)) for each in (own, trained))
    trained.sort()
    differs = np.concatenate([[True], trained[1:] != trained[:-1], [True]])
    chance = 1 - np.count_nonzero(differs[1:] & differs[:-1]) / len(trained)
    noise = np.sqrt(run * chance * (1 - chance) * (1 / len(own) + 2 / len(trained)))
    matches = is_in_sorted(own, trained)
    # Where nearly every row has its like, new rows still bring a few values that copies never do.
    none_new = matches.all() and len(own) * (1 - chance) > SURELY_SOME
    return bool(none_new or matches.mean() - chance > COPIES * (1 - chance) + 4 * noise)


def _precision(source: RowSource) -> Precision:
    def step(chunk: Chunk) -> list[float]:
        """The lowest score, twice if it occurs twice, and the lowest above 0 beside it."""
        proba = chunk.rows.proba
        lowest = proba.min()
        above = proba.min(where=proba > 0, initial=1) if lowest == 0 else 1
        return [lowest] * min(2, int(np.count_nonzero(proba == lowest))) + [above]

    lowest_scores = np.concatenate(list(source.map_chunks(step, CHECKING, LABELS_TOO)))
    return precisions_from(lowest_scores.astype(np.float32))[0]


def _fingerprints(rows: RowSource, precision: Precision) -> Array:
    """A number for each row, the same whether it was saved as logits or as probabilities."""

    def step(chunk: Chunk) -> tuple[slice, Array]:
        values = chunk.rows.features
        if values is None:
            values = np.log(np.maximum(precision.rounded(chunk.rows.proba), precision.floor)) - 1
        with np.errstate(over="ignore"):
            return chunk.place, hash_rows(values.astype(np.float16).view(np.uint16))

    prints = np.empty(len(rows), np.uint64)
    for place, own in rows.map_chunks(step, CHECKING, LABELS_TOO):
        prints[place] = own
    return prints


def _refuse_disorder(rows: Predictions, train: RowSource) -> None:
    def step(chunk: Chunk) -> Array:
        codes, predicted = chunk.rows.code_column, top_two(chunk.rows.decided).predicted
        return np.array([np.count_nonzero(predicted == codes), np.count_nonzero(codes >= 0)])

    def agreement(some: RowSource) -> float:
        agreeing, labelled = np.sum(list(some.map_chunks(step, CHECKING, IDS_AND_ITEMS)), axis=0)
        return float(agreeing / labelled) if labelled >= 2 * TAIL_ROWS else np.nan

    if rows.labels is None or not train.schema.has_labels:
        return
    if (own := agreement(rows)) < AGREEMENT * (usual := agreement(train)):
        raise InputError(
            f"The holdout's labels agree with its scores in {percent(own)} of the rows, and the "
            f"training rows' in {percent(usual)}. Check the order of its score columns."
        )


def _refuse_unseen_classes(rows: Predictions, train: RowSource) -> None:
    """They would be taken for normal, and rows like them never flagged."""
    if rows.labels is None or rows.label_codes is None:
        return
    outside = rows.labels.filter(rows.label_codes == OUTSIDE).cast(pl.String)
    if not len(outside):
        return

    def step(chunk: Chunk) -> pl.Series:
        return chunk.rows.label_column.cast(pl.String).unique()

    known = pl.concat(train.map_chunks(step, CHECKING, IDS_AND_ITEMS))
    unseen = outside.filter(~outside.is_in(known.implode()))
    if len(unseen):
        raise InputError(
            f"The holdout has {counted(len(unseen), 'row')} labelled "
            f"{listed(unseen.unique().sort())}, which the model does not know. A holdout shows "
            "what is normal, so drop those rows or correct their labels."
        )
