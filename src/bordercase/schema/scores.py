"""From a model's raw scores to probabilities."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.base.errors import InputError, RowError
from bordercase.base.tensors import is_loaded
from bordercase.base.threads import in_parallel
from bordercase.schema.unsupported import MULTI_LABEL

Kind: TypeAlias = Literal["probabilities", "logits", "classes"]

# How far a probability may stray outside [0, 1] through floating-point error alone.
PROBABILITY_ATOL = 1e-4
# How far a row's sum may miss 1 without visible rounding; bfloat16 needs most of it.
SUM_SLACK = 0.0101
# A row this near to 1 is meant as probabilities, even if it is then refused as too far off.
NEARLY_ONE = 0.05
# One column of logits may well lie between 0 and 1 in many rows. It is taken for probabilities
# with a few bad cells only if the rows within outnumber the values outside by this much.
ONE_COLUMN_ODDS = 10
# Cells converted at a time, so that the temporaries stay in the processor's cache.
BLOCK_CELLS = 1 << 16
# The same for logits, where fewer would cost more in handing them to a thread.
SOFTMAX_CELLS = 1 << 18
# Rows taken from a frame at a time, each time at a fixed cost for each column.
FRAME_ROWS = 1 << 15
# A sparse matrix is made dense up to this size, which takes 1 GB.
MAX_DENSE_CELLS = 250_000_000


class UnknownKindError(RowError):
    """Scores that are neither probabilities nor clearly logits."""


class ScoreScale(NamedTuple):
    """How the scores read."""

    kind: Kind
    total: int = 1  # what probabilities add up to: 1 or 100
    tenths: bool = False  # they are rounded to one decimal
    of_decision: bool = False  # the one column is the probability of the predicted class


def as_matrix(values: Any, name: str) -> Array:
    """`values` as a floating-point matrix with a row for each row; a flat list is one column."""
    if is_loaded(values, "scipy.sparse", "sparray") or is_loaded(
        values, "scipy.sparse", "spmatrix"
    ):
        values = _dense(values, name)
    try:
        matrix = np.asarray(values)
        if matrix.dtype == object and hasattr(values, "to_list"):  # a series of lists
            matrix = np.asarray(values.to_list())
        if matrix.dtype.kind == "c":
            raise TypeError("they are complex")
        if matrix.dtype.kind != "f":
            matrix = matrix.astype(np.float64)
    except (TypeError, ValueError) as error:
        if name == "scores" and (callable(values) or hasattr(values, "predict")):
            raise InputError(
                f"A {type(values).__name__} is a model, and its scores are needed here. Get them "
                "from Predictions.from_model(model, inputs). explain takes the model as model=."
            ) from None
        raise InputError(f"The {name} must be a table of numbers: {error}.") from None
    if matrix.ndim not in (1, 2):
        outputs = f" {MULTI_LABEL}" if name == "scores" and matrix.ndim == 3 else ""
        raise InputError(
            f"The {name} must be rows x columns, but have the shape {matrix.shape}.{outputs}"
        )
    if not len(matrix):
        raise InputError(f"There are no rows in the {name}.")
    if not matrix.size:
        raise InputError(f"There are no columns in the {name}.")
    return matrix.reshape(len(matrix), -1)


def _dense(sparse: Any, name: str) -> Array:
    if math.prod(sparse.shape) > MAX_DENSE_CELLS:
        raise InputError(
            f"The {name} are a sparse matrix of the shape {sparse.shape}, too large to make dense. "
            "Reduce its columns first, for example with scikit-learn's TruncatedSVD."
        )
    return np.asarray(sparse.astype(np.float32).toarray())


def as_probabilities(first: Array) -> ScoreScale:
    """The scale of these first rows, if they are probabilities."""
    return ScoreScale("probabilities", _total(first), _in_tenths(first))


def _total(first: Array) -> int:
    return (
        100
        if first.shape[1] > 1 and 2 * np.count_nonzero(np.einsum("ij->i", first) > 10) > len(first)
        else 1
    )


def _in_tenths(first: Array) -> bool:
    """Mostly the first cell settles it."""
    tenths = float(first[0, 0]) * 10
    if not (math.isfinite(tenths) and abs(tenths - round(tenths)) < 100 * PROBABILITY_ATOL):
        return False
    with np.errstate(invalid="ignore"):
        return bool(_rounded(first / _total(first), 0.1).all())


def mostly_probabilities(first: Array) -> bool:
    """Whether the first rows are probabilities, but for some bad ones.

    Bad rows that repeat one value count once: that is a marker such as -1, and no model's output.
    """
    shares = first / _total(first)
    sound: Any = ((shares >= -PROBABILITY_ATOL) & (shares <= 1 + PROBABILITY_ATOL)).all(axis=1)
    if first.shape[1] > 1:
        sound[sound] = np.abs(shares[sound].sum(axis=1) - 1) <= NEARLY_ONE
    odds = ONE_COLUMN_ODDS if first.shape[1] == 1 else 1
    return bool(sound.all() or sound.sum() > odds * len(np.unique(first[~sound, 0])))


def to_probabilities(given: Array | pl.DataFrame, scale: ScoreScale) -> Floats:
    """Probabilities in a new array of two or more columns. Rows that misfit `scale` are refused."""
    logits = scale.kind == "logits"
    if not logits and scale.total == 1 and (proba := _if_plain(given)) is not None:
        return proba
    scores = np.asarray(given)
    if scores.dtype == np.float16:
        scores = scores.astype(np.float32)
    low, high = float(scores.min()), float(scores.max())
    if not (low > -np.inf and high < np.inf):
        _refuse_non_finite(scores)
    if not logits and (low < 0 or scores.shape[1] == 1):
        _refuse_outside(scores, scale.total)
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores) if logits else 1 - scores, scores])
    if not logits:
        _check_sums(scores, scale)

    proba = np.empty(scores.shape, np.float32)
    if logits:  # only this is enough work for threads to pay
        list(in_parallel(lambda pair: _softmax(*pair), _blocks(scores, proba, SOFTMAX_CELLS)))
    else:
        for block, out in _blocks(scores, proba):
            _store(block, out, scale.total, within=low >= 0 and high <= scale.total)
    return proba


def _if_plain(scores: Array | pl.DataFrame) -> Floats | None:
    """Most scores lie from 0 to 1 and add up to 1. Those are checked and copied in one pass."""
    if scores.shape[1] == 1:
        return None
    proba = np.empty(scores.shape, np.float32)
    for block, out in _blocks(scores, proba):
        if block.dtype == np.float16 or not (block.min() >= 0 and block.max() <= 1):
            return None
        sums = np.einsum("ij->i", block)
        if max(sums.max() - 1, 1 - sums.min()) > SUM_SLACK:
            return None
        _store(block, out, 1, within=True)
    return proba


def _blocks(
    scores: Array | pl.DataFrame, proba: Floats, cells: int = BLOCK_CELLS
) -> Iterator[tuple[Array, Floats]]:
    if isinstance(scores, pl.DataFrame):
        for start in range(0, len(scores), FRAME_ROWS):
            yield scores.slice(start, FRAME_ROWS).to_numpy(), proba[start : start + FRAME_ROWS]
        return
    for start in range(0, len(scores), step := max(1, cells // scores.shape[1])):
        yield scores[start : start + step], proba[start : start + step]


def _store(block: Array, out: Floats, total: int, within: bool) -> None:
    shares = block if total == 1 else block / total
    out[...] = shares if within else np.clip(shares, 0, 1)
    if block.dtype != np.float32 and (not within or _has_ties(shares)):
        keep_winners(out, block.argmax(axis=1))


def _softmax(logits: Array, out: Floats) -> None:
    winners = logits.argmax(axis=1)
    with np.errstate(over="ignore", under="ignore"):
        odds = np.exp(logits - logits[np.arange(len(logits)), winners][:, None])
        totals = np.einsum("ij->i", odds.astype(np.float64)).astype(odds.dtype)
        np.divide(odds, totals[:, None], out=out, casting="same_kind")
    keep_winners(out, winners)


def _has_ties(block: Array) -> bool:
    """Whether any row has two winners in 32 bits. Only then can rounding change the winner."""
    if block.strides[0] > block.strides[1]:
        return True  # along short rows, looking costs as much as mending
    rounded = block.astype(np.float32)
    return bool(np.count_nonzero(rounded == rounded.max(axis=1, keepdims=True)) > len(block))


def keep_winners(proba: Floats, winners: Ints) -> None:
    """Where rounding to 32 bits cost a row's winner its lead, give it the least possible one."""
    lost = (proba.argmax(axis=1) != winners).nonzero()[0]
    if len(lost):
        proba[lost, winners[lost]] = np.nextafter(proba[lost].max(axis=1), np.float32(2))


def _check_sums(scores: Array, scale: ScoreScale) -> None:
    sums = np.einsum("ij->i", scores)
    misses = np.abs(sums / scale.total - 1)
    rows = np.flatnonzero(misses > SUM_SLACK)
    odd, allowed = scores[rows] / scale.total, np.zeros(len(rows))
    # Each cell that was rounded can be off by half a unit. One row alone is in tenths by chance.
    for unit in (1e-4, 1e-3, 1e-2, 1e-1)[: 3 + scale.tenths]:
        allowed[_rounded(odd, unit)] = min(unit * scores.shape[1] / 2, 0.5) + PROBABILITY_ATOL
    if len(bad := rows[misses[rows] > allowed]):
        raise _not_probabilities(bad[0], f"the scores add up to {sums[bad[0]]:.4g}, not 1")


def _rounded(scores: Array, unit: float) -> Array:
    gaps = np.abs(scores - unit * np.round(scores / unit))
    return np.asarray((gaps < min(unit / 100, PROBABILITY_ATOL)).all(axis=1))


def _refuse_outside(scores: Array, total: int) -> None:
    outside = np.argwhere((scores < -PROBABILITY_ATOL) | (scores > total * (1 + PROBABILITY_ATOL)))
    if len(outside):
        row, column = outside[0]
        raise _not_probabilities(row, f"{scores[row, column]:.4g} is not a probability")


def _not_probabilities(row: int, problem: str) -> RowError:
    return UnknownKindError(
        row,
        f"{problem}. If these are logits, say so with kind='logits' (--kind logits); if the wrong "
        "columns were read, name them with --scores. Vote counts must be divided by their sum. "
        "A model's inputs must be scored first, with Predictions.from_model. The outputs of "
        "multi-label models (independent sigmoids) and of regression models are not supported.",
    )


def _refuse_non_finite(scores: Array) -> None:
    """NaN and +inf are faults. -inf is the logarithm of 0, unless a row has nothing else."""
    bad = np.argwhere(~(scores < np.inf))
    if len(bad):
        row, column = bad[0]
        what = "NaN" if np.isnan(scores[row, column]) else "infinite"
        raise RowError(row, f"the score is {what}. Fill it in or drop the row.", int(column))
    empty = np.flatnonzero(np.isneginf(scores).all(axis=1))
    if len(empty) and scores.shape[1] > 1:
        raise RowError(empty[0], "every score is infinite (-inf). Fill them in or drop the row.")
