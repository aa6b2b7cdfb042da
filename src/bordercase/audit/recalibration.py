"""The scores, recalibrated to the labels and blended with the neighbours' votes.

    log-odds of class a over b = weights . (log evidence[a] - log evidence[b]) + bias[a] - bias[b]

This is fitted as a logistic regression between each row's two best classes. It puts timid and
overconfident models on one scale, and moves the boundaries of a model with class weights back.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import kernel
from bordercase.kernels.top_two import TopTwo, top_two

# No score counts as smaller than this, however finely it was saved.
LEAST_FLOOR = 1e-36
# The least odds that count. Far below them, float32 turns slow and then to zero.
LEAST_ODDS, ONE = np.float32(1e-30), np.float32(1)
# Newton steps end after so many, or with one that is smaller than SETTLED. Less takes more steps.
MOST_STEPS, SETTLED = 12, 0.05
# How firmly the bias is held at 0 (1 / variance of a prior). Firmer is safer on few rows, and
# slower to correct class weights.
BIAS_PULL = 10.0
# Where the fit starts: the mean log-odds of a row's best class. Surer rows give the flips.
INITIAL_MARGIN = 3.0
MOST_FLIPS = 0.3


class Contest(NamedTuple):
    """For each row, its best class and a rival."""

    best: Ints
    rival: Ints
    log_odds: Floats  # of the rival against the best: 0 or less


@dataclass(frozen=True, eq=False)
class RecalibratedScores:
    """Within a row, the classes' probabilities are proportional to `table ** power`."""

    table: Floats
    power: float

    @cached_property
    def top(self) -> TopTwo:
        return top_two(self.table)

    def contest(self, labels: Ints | None = None) -> Contest:
        """The rival is the label if that differs from the best class, and else the runner-up."""
        best, ratio = self.top.predicted, np.empty(len(self.table), np.float32)
        rival = self.top.runner_up.copy()
        _fill_contest(self.table, best, best if labels is None else labels, rival, ratio)
        return Contest(best, rival, np.log(ratio, out=ratio) * np.float32(self.power))

    def odds(self, rows: slice | Ints, power_factor: float = 1) -> Floats:
        """Of every class against the best, for some of the rows."""
        table, power = self.table[rows], np.float32(self.power * power_factor)
        odds = np.empty_like(table)
        _fill_ratios(table, self.top.predicted[rows], LEAST_ODDS ** (1 / max(power, ONE)), odds)
        np.multiply(np.log(odds, out=odds), power, out=odds)
        return np.exp(odds, out=odds)


@dataclass(frozen=True, eq=False)
class Recalibration:
    floor: float  # what a score of zero stands for
    weights: Array  # of the scores, and of the votes if there are any
    bias: Array

    @property
    def power(self) -> float:
        """Below 1, the model was overconfident."""
        return float(self.weights.sum())

    def of(self, scores: Floats, votes: Floats | None) -> RecalibratedScores:
        if votes is not None:
            share = float(self.weights[1]) / self.power
            scores = scores.clip(self.floor) ** (1 - share) * votes**share
        factors = np.exp((self.bias / self.power).clip(-15, 15)).astype(np.float32)
        table = np.empty(scores.shape, np.float32)
        _fill_scaled(np.ascontiguousarray(scores), np.float32(self.floor), factors, table)
        return RecalibratedScores(table, self.power)


def fit_recalibration(scores: Floats, votes: Floats | None, labels: Ints) -> Recalibration:
    """Fitted to the rows whose label is one of their two best classes.

    A share of the labels may be flipped between the two, so that wrong labels don't flatten it.
    """
    width, floor = scores.shape[1], score_floor(scores)
    plain = Recalibration(floor, np.ones(1), np.zeros(width))
    best, runner_up, log_odds = plain.of(scores, None).contest()
    at = np.flatnonzero((labels == best) | (labels == runner_up))
    best, runner_up, margins = best[at], runner_up[at], [-log_odds[at]]
    if votes is not None:
        margins.append(np.log(votes[at, best] / votes[at, runner_up]))
    gaps, agrees = np.array(margins), labels[at] == best
    weights = INITIAL_MARGIN / len(gaps) / (np.abs(gaps).sum(axis=1) / (len(at) + 1) + 1e-6)
    surer = agrees[gaps[0] * weights[0] * len(gaps) > INITIAL_MARGIN]
    bias, flips = np.zeros(width), min(MOST_FLIPS, (np.sum(~surer) + 0.1) / (len(surer) + 5))
    for _ in range(MOST_STEPS):
        terms, small_bias = (gaps * weights[:, None]).astype(np.float32), bias.astype(np.float32)
        against = small_bias[runner_up] - small_bias[best] - terms.sum(axis=0)
        odds = np.exp(against.clip(-30, 30))
        by_class, by_weight = np.zeros((2 + len(gaps), width)), np.zeros((1 + len(gaps), len(gaps)))
        flipped = _add_rows(odds, terms, best, runner_up, agrees, flips, by_class, by_weight)
        step, shift = _newton_step(weights, bias, by_class, by_weight)
        weights, bias = weights * np.exp(step), bias + shift
        flips = min(MOST_FLIPS, (flipped + 0.05) / (len(at) + 5))
        if max(np.abs(step).max(), np.abs(shift).max()) < SETTLED:
            break
    return Recalibration(floor, weights, bias)


def _newton_step(
    weights: Array, bias: Array, by_class: Array, by_weight: Array
) -> tuple[Array, Array]:
    """For the logarithms of the weights, which have a standard normal prior, and for the bias.

    The bias's block of the Hessian is bounded by twice its diagonal, and so can be eliminated
    without a solve over all classes.
    """
    slope, curve, cross = by_class[0] - BIAS_PULL * bias, 2 * by_class[1] + BIAS_PULL, by_class[2:]
    gradient = by_weight[0] - np.log(weights) - cross @ (slope / curve)
    hessian = by_weight[1:] + np.eye(len(weights)) - (cross / curve) @ cross.T
    step = np.linalg.solve(hessian, gradient).clip(-0.7, 0.7)
    return step, ((slope - step @ cross) / curve).clip(-1, 1)


def least_positive(scores: Floats) -> float:
    """Or 1 if there is none."""
    return float((scores + (scores == 0)).min())


def score_floor(scores: Floats) -> float:
    """What a score of zero stands for, on average.

    Small scores spread evenly over orders of magnitude. So those that were rounded to zero add up
    to about half of what those rounded to the least step do.
    """
    if (lowest := float(scores.min())) > 0:
        return max(lowest / 2, LEAST_FLOOR)
    step, zeros = least_positive(scores), int(np.count_nonzero(scores == 0))
    at_step = int(np.count_nonzero(scores < 1.5 * step)) - zeros
    return max(step / 2 * min(1, at_step / (zeros + 1)), LEAST_FLOOR)


@kernel
def _fill_scaled(scores: Floats, floor: np.float32, factors: Floats, table: Floats) -> None:
    for i in range(len(scores)):
        for k in range(scores.shape[1]):
            table[i, k] = max(scores[i, k], floor) * factors[k]


@kernel
def _fill_contest(table: Floats, best: Ints, labels: Ints, rival: Ints, ratio: Floats) -> None:
    """`rival` comes in with the runners-up."""
    for i in range(len(table)):
        label, runner_up = labels[i], rival[i]
        rival[i] = runner_up if (label < 0) | (label == best[i]) else label
        ratio[i] = max(table[i, np.uint32(rival[i])] / table[i, np.uint32(best[i])], LEAST_ODDS)


@kernel
def _fill_ratios(table: Floats, best: Ints, least: np.float32, ratios: Floats) -> None:
    for i in range(len(table)):
        scale = ONE / table[i, np.uint32(best[i])]
        for k in range(table.shape[1]):
            ratios[i, k] = max(table[i, k] * scale, least)


@kernel
def _add_rows(
    odds: Floats,
    terms: Floats,
    best: Ints,
    runner_up: Ints,
    agrees: Array,
    flips: float,
    by_class: Array,
    by_weight: Array,
) -> float:
    """Sums of the gradient and the Fisher information. Returns the expected flipped labels.

    `odds` are against the best class. The lines of `by_class` are the bias's gradient, its
    information, and that shared with each weight; those of `by_weight` the gradient, then the
    information.
    """
    flipped = 0.0
    for i in range(len(odds)):
        a, b, right = np.uint32(best[i]), np.uint32(runner_up[i]), 1 / (1.0 + odds[i])
        agreeing = flips + (1 - 2 * flips) * right
        slope, scale = (1 - 2 * flips) * right * (1 - right), 1 / (agreeing * (1 - agreeing))
        gradient, information = slope * scale * (agrees[i] - agreeing), slope * slope * scale
        flipped += flips * scale * abs((agrees[i] - right) * (agrees[i] - agreeing))
        by_class[0, a] += gradient
        by_class[0, b] -= gradient
        by_class[1, a] += information
        by_class[1, b] += information
        for j in range(len(terms)):
            shared = information * terms[j, i]
            by_class[2 + j, a] += shared
            by_class[2 + j, b] -= shared
            by_weight[0, j] += gradient * terms[j, i]
            for k in range(len(terms)):
                by_weight[1 + j, k] += shared * terms[k, i]
    return flipped
