"""The query points on which `fit` judges a tree, each with the class that it should get."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.kernels.distance import padded
from bordercase.kernels.top_two import CONTESTED, top_two
from bordercase.kernels.tree_arrays import NONE
from bordercase.rows.predictions import Predictions
from bordercase.sources.protocol import RowSource
from bordercase.sources.sampling import draw_by_margin
from bordercase.tree.fit.weights import WEIGHTS, Weights
from bordercase.tree.space import Space

# A model is surer of its training rows than of later ones. So its logits are divided by up to
# MAX_TEMPERATURE, and get noise of this standard deviation. More of either holds fidelity on
# unusual rows, and puts the cases further from the usual ones.
MAX_TEMPERATURE, NOISE = 1.8, 1.2
CONTESTED_SHARE = 0.8
# Rows whose top two logits are further apart than this are seldom made contested.
REACH = 3.0
# A share of tied queries that is no coincidence.
OFTEN = 1e-3
# The least probability, so that it has a logarithm.
FLOOR = np.float32(1e-9)


class Queries(NamedTuple):
    """In random order, so that any run of them is a fair sample."""

    points: Floats  # padded
    predicted: Ints
    runner_up: Ints  # NONE unless the query is contested and that class can have a case
    contested: Mask
    weights: Weights
    tied: bool  # whether the model's top two classes often tie

    def window(self, start: int, size: int) -> "Queries":
        rows = slice(start, start + size)
        classes = self.predicted[rows], self.runner_up[rows]
        return Queries(self.points[rows], *classes, self.contested[rows], self.weights, self.tied)


def draw_queries(
    source: RowSource,
    space: Space,
    has_case: Mask,
    count: int,
    rng: np.random.Generator,
    partial: bool = False,
) -> Queries:
    """About `count` queries. They are real rows where a made-up point's class would be unknown.

    The rows are `partial` if they hold the scores of only some of the model's classes.
    """
    as_they_are = space.name == "features"
    most = 2 * count if as_they_are else count
    rows, stand_for = draw_by_margin(source, most, int(rng.integers(2**62)))
    if not as_they_are:
        rows = _jittered(rows, stand_for, has_case, count, rng, partial)
    answerable = np.flatnonzero(has_case[top_two(rows.decided).predicted])
    rows = rows.take(rng.permutation(answerable)[:count])
    top = top_two(rows.decided)
    contested = top.margin < CONTESTED
    runner_up = np.where(contested & has_case[top.runner_up], top.runner_up, NONE)
    tied = bool(np.mean(top.margin == 0) > OFTEN)
    weights = WEIGHTS[space.name]
    return Queries(padded(space.points(rows)), top.predicted, runner_up, contested, weights, tied)


def _jittered(
    rows: Predictions,
    weights: Array,
    has_case: Mask,
    count: int,
    rng: np.random.Generator,
    partial: bool,
) -> Predictions:
    """Mostly contested variants of the rows, some other variants, and some rows unchanged."""
    proba, top = rows.decided, top_two(rows.decided)
    logits, step = np.log(np.maximum(proba, FLOOR)), _step(proba)
    gaps = np.diff(logits[np.arange(len(rows)), [top.runner_up, top.predicted]], axis=0)[0]
    if partial:  # the other classes together are jittered like one more, and left out again
        logits = np.column_stack([logits, np.log(np.maximum(1 - proba.sum(axis=1), FLOOR))])
    weights = weights * has_case[top.predicted]

    def pick(chances: Array, size: int) -> Ints:
        return rng.choice(len(rows), size, p=chances / chances.sum())

    def jitter(picks: Ints) -> Array:
        odds = logits[picks] / rng.uniform(1, MAX_TEMPERATURE, (len(picks), 1)).astype(np.float32)
        odds += NOISE * rng.standard_normal(odds.shape, np.float32)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=1, keepdims=True)
        odds = odds[:, : proba.shape[1]]
        return np.asarray(np.round(odds / step) * step if step else odds)

    wanted = int(count * CONTESTED_SHARE)
    parts: list[tuple[Ints, Array]] = []
    for _ in range(3):
        picks = pick(weights / (1 + np.exp(gaps - REACH)), wanted)
        variants = jitter(picks)
        kept = np.flatnonzero(top_two(variants).margin < CONTESTED)
        kept = kept[: wanted - sum(len(picked) for picked, _ in parts)]
        parts.append((picks[kept], variants[kept]))
    # Halfway to equal shares for the classes, so that a rare one keeps a say.
    balanced = weights / np.sqrt(np.bincount(top.predicted, weights)[top.predicted] + 1)
    varied, unchanged = (pick(balanced, (count - wanted) // 2) for _ in range(2))
    parts += [(varied, jitter(varied)), (unchanged, proba[unchanged])]
    picks, variants = map(np.concatenate, zip(*parts, strict=True))
    return rows.take(picks).replace(decided=variants)


def _step(proba: Floats) -> np.float32:
    """The step of scores that are counted votes or rounded, else 0. Such scores often tie."""
    step = np.float32(1 / np.round(1 / proba[proba > 1e-4].min(initial=1)))
    on_steps = 1e-3 <= step < 0.5 and np.abs(proba / step - np.round(proba / step)).max() < 0.01
    return step if on_steps else np.float32(0)
