"""Which of a table's numeric columns add up to 1, or to 100."""

from collections.abc import Iterator, Mapping

import numpy as np

from bordercase.base.arrays import Array, Mask
from bordercase.schema.scores import PROBABILITY_ATOL

# A row whose sum is further than this from 1 does not add up at all.
FAR = 0.15
# Beyond this many columns, least squares takes too long to find the extra ones.
MOST_SOLVED = 500


def adding_up(columns: Mapping[str, Array]) -> list[str]:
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
