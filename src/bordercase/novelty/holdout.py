"""What a holdout must be, for a false-alarm rate to be promised on it."""

from typing import Any

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from bordercase.data.align import as_predictions
from bordercase.data.arrays import Array
from bordercase.data.classes import OUTSIDE
from bordercase.data.columns import ids_as_text
from bordercase.data.errors import InputError
from bordercase.data.predictions import Predictions
from bordercase.data.source import Chunk
from bordercase.data.words import counted, listed, percent
from bordercase.neighbors.top_two import top_two
from bordercase.novelty.calibration import TAIL_ROWS
from bordercase.novelty.precision import Precision, precisions_from
from bordercase.runners.chunks import over_chunks

# The share of a holdout that may equal training rows, beyond what chance explains. Data sets have
# some duplicates; this many could take a rate of 1% to 1.05%.
COPIES = 0.05
# Where scores take so few values that every row has its like, runs of this many rows still tell.
RUN = 16
# If this many rows should show a new value, that none does is no accident.
SURELY_SOME = 7
# A holdout's labels agree with its scores at least this often, beside the training rows' own.
AGREEMENT = 0.3
UNSEEN = (
    "A model is surer of the rows that it was trained on, so they would promise too few false "
    "alarms. Use rows that it has never seen."
)


def checked_holdout(holdout: Any, train: Predictions) -> Predictions:
    """The holdout in the terms of the training rows, with features only if those have them."""
    if len(train.classes) == 2 and train.features is None:
        raise InputError(
            "For a model of two classes, novelty needs features: its scores are one number, which "
            "cannot tell a new kind of row from a close call. Give the training rows and the "
            "holdout their embedding as features, or leave the holdout out."
        )
    try:
        rows = as_predictions(holdout, train)
    except InputError as error:
        raise InputError(f"In the holdout: {error}") from None
    if train.features is None:
        rows = rows.replace(features=None)
    elif rows.features is None or rows.features.shape[1] != train.features.shape[1]:
        raise InputError(
            f"The training rows have {train.features.shape[1]} features, but the holdout has "
            f"{'none' if rows.features is None else rows.features.shape[1]}. Give both the same "
            "embedding, or neither."
        )
    if len(rows) < 2 * TAIL_ROWS:
        raise InputError(
            f"The holdout has only {counted(len(rows), 'row')}. It needs {TAIL_ROWS} divided by "
            f"the false-alarm rate: {100 * TAIL_ROWS:,} rows for 1%."
        )
    _refuse_shared_ids(rows, train)
    _refuse_copies(rows, train)
    _refuse_unseen_classes(rows, train)
    _refuse_disorder(rows, train)
    return rows


def _refuse_shared_ids(rows: Predictions, train: Predictions) -> None:
    if rows.has_ids and train.has_ids:
        ids = ids_as_text(rows.ids)
        if len(shared := ids.filter(ids.is_in(ids_as_text(train.ids).implode()))):
            raise InputError(
                f"The holdout shares {counted(len(shared), 'id')} with the training rows: "
                f"{listed(shared.head(3))}. {UNSEEN} If they are other rows, give them other ids."
            )


def _refuse_copies(rows: Predictions, train: Predictions) -> None:
    """By their values, since ids may be missing or made anew."""
    coarser = max((precisions_from(each.proba)[0] for each in (rows, train)), key=lambda p: p.unit)
    own, trained = _fingerprints(rows, coarser), _fingerprints(train, coarser)
    if np.array_equal(np.sort(own), np.sort(trained)):
        raise InputError(f"The holdout is the training set. {UNSEEN}")
    if _repeats(own, trained, 1) or (len(train) > RUN and _repeats(own, trained, RUN)):
        raise InputError(
            f"The holdout repeats the training set: {np.isin(own, trained).sum():,} of its "
            f"{len(rows):,} rows have the {'scores' if rows.features is None else 'features'} of a "
            f"training row. {UNSEEN}"
        )


def _repeats(own: Array, trained: Array, run: int) -> bool:
    """Whether more runs of that many rows stand among the training rows than chance explains.

    Coarse scores coincide often. A new row equals some training row about as often as a training
    row equals another, so only the matches beyond that are copies.
    """
    own, trained = (_hashed(sliding_window_view(each, run)) for each in (own, trained))
    values, counts = np.unique(trained, return_counts=True)
    chance = 1 - np.count_nonzero(counts == 1) / len(trained)
    noise = np.sqrt(run * chance * (1 - chance) * (1 / len(own) + 2 / len(trained)))
    matches = np.isin(own, values)
    # Where nearly every row has its like, new rows still bring a few values that copies never do.
    none_new = matches.all() and len(own) * (1 - chance) > SURELY_SOME
    return bool(none_new or matches.mean() - chance > COPIES * (1 - chance) + 4 * noise)


def _hashed(numbers: Array) -> Array:
    factors = np.random.default_rng(0).integers(2**64, size=numbers.shape[1], dtype=np.uint64)
    return np.asarray(np.einsum("ij,j->i", numbers, factors | np.uint64(1)))


def _fingerprints(rows: Predictions, precision: Precision) -> Array:
    """A number for each row, the same whether it was saved as logits or as probabilities."""

    def step(chunk: Chunk) -> Array:
        values = chunk.rows.features
        if values is None:
            values = np.log(np.maximum(precision.rounded(chunk.rows.proba), precision.floor)) - 1
        with np.errstate(over="ignore"):
            return _hashed(values.astype(np.float16).view(np.uint16).astype(np.uint64))

    return np.concatenate(list(over_chunks(step, rows, "Checking the holdout")))


def _refuse_disorder(rows: Predictions, train: Predictions) -> None:
    def agreement(some: Predictions) -> float:
        codes = some.label_codes
        if codes is None or (codes >= 0).sum() < 2 * TAIL_ROWS:
            return np.nan
        return float((top_two(some.decided).predicted == codes)[codes >= 0].mean())

    if (own := agreement(rows)) < AGREEMENT * (usual := agreement(train)):
        raise InputError(
            f"The holdout's labels agree with its scores in {percent(own)} of the rows, and the "
            f"training rows' in {percent(usual)}. Check the order of its score columns."
        )


def _refuse_unseen_classes(rows: Predictions, train: Predictions) -> None:
    """They would be taken for normal, and rows like them never flagged."""
    if rows.labels is None or rows.label_codes is None:
        return
    outside = rows.labels.filter(rows.label_codes == OUTSIDE).cast(pl.String)
    unseen = outside.filter(~outside.is_in(train.label_column.cast(pl.String).unique().implode()))
    if len(unseen):
        raise InputError(
            f"The holdout has {counted(len(unseen), 'row')} labelled "
            f"{listed(unseen.unique().sort())}, which the model does not know. A holdout shows "
            "what is normal, so drop those rows or correct their labels."
        )
