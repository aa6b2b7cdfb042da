"""Which of a table's columns hold the scores."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Mask
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.spelling import normalize_name, respelt
from bordercase.io.table import Table
from bordercase.schema.classes import OUTSIDE, Name, positions_of
from bordercase.schema.column_names import CLASS_SCORE, SUMMARIES, UNNAMED, says_logits, synonyms_of
from bordercase.schema.nested_scores import holds_scores, with_their_labels
from bordercase.schema.options import ReadOptions
from bordercase.schema.scores import PROBABILITY_ATOL, SUM_SLACK, mostly_probabilities
from bordercase.schema.unsupported import FEW_ROWS

# A row whose sum is further than this from 1 does not add up at all.
FAR = 0.15
# Beyond this many columns, least squares takes too long to find the extra ones.
MOST_SOLVED = 500


def find_score_columns(
    head: Table, free: Sequence[str], options: ReadOptions, decisions_suffice: bool
) -> list[str]:
    """The score columns among the `free`, which have no other role. The first rule that finds any:

    1. The columns that are named after all the tree's classes.
    2. In a data frame that was given as scores, all of them, if they add up.
    3. Those with a prefix, as in `p_cat`.
    4. Those that add up to 1 or to 100.
    5. A column with a usual name, as in `y_prob`, or with a list of scores in each cell.
    6. In a data frame that was given as scores, all the numbers.

    Where the table's decisions suffice, no lone number is guessed to be their score.
    """
    prefixed = [name for name in free if (found := CLASS_SCORE.fullmatch(name)) and found[2] == "_"]
    by_class = positions_of(respelt(options.known_classes, free), free)
    if by_class and OUTSIDE not in by_class and set(prefixed) <= {free[n] for n in by_class}:
        return [free[n] for n in sorted(by_class)]
    if options.given_as_scores and _all_add_up(head, free):
        return list(free)
    if prefixed:
        return _of_one_kind(prefixed)

    numeric = _numeric(head, free)
    summing = _adding_up(numeric)
    # In a few rows of logits, some columns add up by chance.
    logits = options.given_as_scores and any((values < 0).any() for values in numeric.values())
    if summing and not (logits and len(head.table) < FEW_ROWS):
        return summing
    # A space counts for less than an underscore: "Score card" is no class.
    if spaced := [name for name in numeric if CLASS_SCORE.fullmatch(name)]:
        return _of_one_kind(spaced)
    usual = synonyms_of("scores", free)
    nested = [name for name in free if holds_scores(head.table[name], named=name in usual)]
    if nested:
        return with_their_labels(head.table, _only([n for n in nested if n in usual] or nested))
    if decisions_suffice:
        return []
    everything = list(numeric) if options.given_as_scores else []
    is_logit = (options.columns.kind or options.known.kind) == "logits"
    # A `score` of 720 is some other score. Among nothing but logits, `confidence` is a class.
    lone = [
        n for n in usual if n in numeric and (is_logit or says_logits(n) or _are_shares(numeric[n]))
    ]
    return [_only(lone)] if lone and len(everything) < head.table.width else everything


def refuse_stray_column(
    first: Array, headers: Sequence[Any], classes: Sequence[Name], labels: Sequence[Name]
) -> None:
    """A column such as `score_rank` has the prefix of the scores, and is no class."""
    if first.shape[1] < 2 or not np.isfinite(first).all() or mostly_probabilities(first):
        return
    spoils_sums = (np.abs(first.sum(axis=1, keepdims=True) - first - 1) <= SUM_SLACK).all(axis=0)
    whole = (first == first.round()).all(axis=0)
    signs = (spoils_sums & (len(whole) > 2)) | (
        whole & (np.ptp(first, axis=0) > 0) & (2 * whole.sum() <= len(whole))
    )
    signs |= np.isin([normalize_name(name) for name in classes], SUMMARIES)
    unlabelled = ~np.isin(np.arange(len(classes)), positions_of(labels, classes))
    if labels and 2 * unlabelled.sum() < len(unlabelled):
        negative = (first < 0).any(axis=0)
        leads = (first == first.max(axis=1, keepdims=True)).mean(axis=0) > 0.5
        signs |= leads | (~negative & negative.any())
    signs &= unlabelled
    if signs.any() and (len(first) >= FEW_ROWS or (labels and (signs & whole).any())):
        raise InputError(
            f"The column {headers[int(signs.argmax())]!r} could be a class's score, or something "
            "else: it is unlike the others. Name the score columns with --scores (in a data "
            "frame, drop it or give classes=)."
        )


def _of_one_kind(prefixed: list[str]) -> list[str]:
    prefixes = {CLASS_SCORE.sub(r"\1", name).lower() for name in prefixed}
    if len(prefixes) > 1 or "p_value" in map(normalize_name, prefixed):
        raise _unclear(prefixed)
    return prefixed


def _unclear(names: list[str]) -> InputError:
    return InputError(
        f"It is not clear which of the columns {listed(names, 12)} are the scores. "
        "Name them with --scores."
    )


def _all_add_up(head: Table, names: Sequence[str]) -> bool:
    columns = head.table[list(names)]
    floats = len(names) > 1 and all(dtype.is_float() for dtype in columns.dtypes)
    return floats and mostly_probabilities(columns.to_numpy())


def _numeric(head: Table, free: Sequence[str]) -> dict[str, Array]:
    """The columns that are mostly numbers, with NaN for their other cells."""
    return {
        name: values.to_numpy()
        for name in free
        if not UNNAMED.fullmatch(name)
        and head.table[name].dtype != pl.Boolean
        and 2 * (values := head.as_numbers(name)).null_count() <= len(values)
    }


def _only(names: list[str]) -> str:
    if len(names) > 1:
        raise _unclear(names)
    return names[0]


def _adding_up(columns: Mapping[str, Array]) -> list[str]:
    """Judged by most rows, so that a bad cell is reported as such and does not hide its column."""
    for total in (1, 100):
        names = [name for name, values in columns.items() if _are_shares(values / total)]
        if len(names) < 2:
            continue
        shares = np.nan_to_num(np.column_stack([columns[name] for name in names]) / total)
        shares = shares.clip(-1, 2)
        best = np.ones(len(names), bool)
        for kept in _without_extras(shares, total):
            if kept.sum() > 1 and _misses(shares, kept).mean() < _misses(shares, best).mean() / 2:
                best = _with_rare_classes(shares, kept)
        if 2 * (_misses(shares, best) < FAR).sum() >= len(shares):
            return [name for name, kept in zip(names, best, strict=True) if kept]
    return []


def _are_shares(values: Array) -> bool:
    outside = (values < -PROBABILITY_ATOL) | (values > 1 + PROBABILITY_ATOL)
    return bool(outside.sum() <= max(0.1 * len(values), len(values) > 2))


def _misses(shares: Array, kept: Mask) -> Array:
    return np.asarray(np.minimum(np.abs(shares @ kept - 1), FAR) + 1e-6)


def _without_extras(shares: Array, total: int) -> Iterator[Mask]:
    """Guesses at the score columns: those with fractions, and those that least squares needs."""
    yield ~np.isclose(shares * total, np.round(shares * total)).all(axis=0)
    sound = shares[((shares >= -PROBABILITY_ATOL) & (shares <= 1 + PROBABILITY_ATOL)).all(axis=1)]
    if shares.shape[1] <= min(len(sound) - 1, MOST_SOLVED):
        yield np.linalg.lstsq(sound, np.ones(len(sound)))[0] > 0.5


def _with_rare_classes(shares: Array, kept: Mask) -> Mask:
    """A column that is left out must spoil the sums. One that is nearly all 0 does not."""
    allowed = 1.1 * _misses(shares, kept).mean()
    with_each = np.abs((shares @ kept - 1)[:, None] + shares)
    return np.asarray(kept | (np.minimum(with_each, FAR).mean(axis=0) <= allowed))
