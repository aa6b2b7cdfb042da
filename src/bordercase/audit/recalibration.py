"""The scores, recalibrated to the labels and blended with the neighbours' votes.

    log-odds of class a over b = weights . (log evidence[a] - log evidence[b]) + bias[a] - bias[b]

This is temperature scaling with a bias, fitted as a logistic regression between each row's two best
classes. It puts timid and overconfident models on one scale, and moves the boundaries of a model
with class weights back.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bordercase.audit.coarse_scores import score_floor
from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.kernels.compile import kernel
from bordercase.kernels.top_two import TopTwo, top_two

# The least ratio of two scores that counts. Far below it, float32 turns slow and then to zero.
LEAST_RATIO, ONE = np.float32(1e-30), np.float32(1)
# Newton steps end after so many, or with one that is smaller than SETTLED. Less takes more steps.
MOST_STEPS, SETTLED = 12, 0.05
# How firmly the bias is held at 0 (1 / variance of a prior). Firmer is safer on few rows, and
# slower to correct class weights.
BIAS_PULL = 10.0
# Where the fit starts: the mean log-odds of a row's best class. Surer rows give the flips.
INITIAL_MARGIN = 3.0
MOST_FLIPS = 0.3


class RivalOdds(NamedTuple):
    """For each row, its best class and a rival."""

    best: Ints
    rival: Ints
    log_odds: Floats  # of the rival against the best: 0 or less

    def best_other_than(self, labels: Ints) -> Ints:
        return np.where(self.best == labels, self.rival, self.best)


@dataclass(frozen=True, eq=False)
class RecalibratedScores:
    """Within a row, the classes' probabilities are proportional to `table ** power`."""

    table: Floats
    power: float

    @cached_property
    def top(self) -> TopTwo:
        return top_two(self.table)

    def rival_odds(self, labels: Ints | None = None) -> RivalOdds:
        """The rival is the label if that differs from the best class, and else the runner-up."""
        best, ratio = self.top.predicted, np.empty(len(self.table), np.float32)
        rival = self.top.runner_up.copy()
        _fill_rivals(self.table, best, best if labels is None else labels, rival, ratio)
        return RivalOdds(best, rival, np.log(ratio, out=ratio) * np.float32(self.power))

    def odds(self, rows: slice | Ints, power_factor: float = 1) -> Floats:
        """Of every class against the best, for some of the rows."""
        table, power = self.table[rows], np.float32(self.power * power_factor)
        odds = np.empty_like(table)
        _fill_ratios(table, self.top.predicted[rows], LEAST_RATIO ** (1 / max(power, ONE)), odds)
        np.multiply(np.log(odds, out=odds), power, out=odds)
        return np.exp(odds, out=odds)


@dataclass(frozen=True, eq=False)
class Recalibration:
    floor: float  # what a score of zero stands for
    weights: Array  # of the scores, and of the votes if there are any
    bias: Array

    @property
    def power(self) -> float:
        """The inverse of the temperature. Below 1, the model was overconfident."""
        return float(self.weights.sum())

    def of(self, scores: Floats, votes: Floats | None) -> RecalibratedScores:
        if votes is not None:
            share = float(self.weights[1]) / self.power
            scores = scores.clip(self.floor) ** (1 - share) * votes**share
        factors = np.exp((self.bias / self.power).clip(-15, 15)).astype(np.float32)
        table = np.empty(scores.shape, np.float32)
        _fill_scaled(np.ascontiguousarray(scores), np.float32(self.floor), factors, table)
        return RecalibratedScores(table, self.power)


class _TopTwoRows(NamedTuple):
    """The rows whose label is one of their two best classes."""

    best: Ints
    runner_up: Ints
    gaps: Floats  # the log-odds of the best class by the scores, and in a second line by the votes
    agrees: Mask  # whether the label is the best class


def fit_recalibration(scores: Floats, votes: Floats | None, labels: Ints) -> Recalibration:
    """A share of the labels may be flipped, so that wrong labels don't flatten the fit."""
    width, floor = scores.shape[1], score_floor(scores)
    best, runner_up, _ = top_two(scores)
    at = ((labels == best) | (labels == runner_up)).nonzero()[0]
    best, runner_up = best[at], runner_up[at]
    first, second = at * width + best, at * width + runner_up
    ratios = [np.maximum(np.maximum(scores.take(second), floor) / scores.take(first), LEAST_RATIO)]
    if votes is not None:
        ratios.append(votes.take(second) / votes.take(first))
    rows = _TopTwoRows(best, runner_up, -np.log(ratios), labels[at] == best)

    mean_gaps = np.abs(rows.gaps).sum(axis=1, dtype=float) / (len(at) + 1)
    weights, bias = INITIAL_MARGIN / len(ratios) / (mean_gaps + 1e-6), np.zeros(width)
    surer = rows.gaps[0] > INITIAL_MARGIN / (weights[0] * len(ratios))
    flips = float((np.count_nonzero(surer & ~rows.agrees) + 0.1) / (np.count_nonzero(surer) + 5))
    by_class, by_weight = np.empty((2 + len(ratios), width)), np.empty((3, 2))
    odds = np.empty(len(at), np.float32)
    for _ in range(MOST_STEPS):
        _fill_log_odds(rows, weights, bias, odds)
        np.exp(odds, out=odds)
        flipped = _add_rows(rows, odds, weights, min(flips, MOST_FLIPS), by_class, by_weight)
        flips = (flipped + 0.05) / (len(at) + 5)
        if _newton_step(weights, bias, by_class, by_weight) < SETTLED:
            break
    return Recalibration(floor, weights, bias)


@kernel
def _fill_scaled(scores: Floats, floor: np.float32, factors: Floats, table: Floats) -> None:
    for i in range(len(scores)):
        for k in range(scores.shape[1]):
            table[i, k] = max(scores[i, k], floor) * factors[k]


@kernel
def _fill_rivals(table: Floats, best: Ints, labels: Ints, rival: Ints, ratio: Floats) -> None:
    """`rival` comes in with the runners-up."""
    for i in range(len(table)):
        label, runner_up = labels[i], rival[i]
        rival[i] = runner_up if (label < 0) | (label == best[i]) else label
        ratio[i] = max(table[i, np.uint32(rival[i])] / table[i, np.uint32(best[i])], LEAST_RATIO)


@kernel
def _fill_ratios(table: Floats, best: Ints, least: np.float32, ratios: Floats) -> None:
    for i in range(len(table)):
        scale = ONE / table[i, np.uint32(best[i])]
        for k in range(table.shape[1]):
            ratios[i, k] = max(table[i, k] * scale, least)


@kernel
def _fill_log_odds(rows: _TopTwoRows, weights: Array, bias: Array, against: Floats) -> None:
    for i in range(len(against)):
        total = bias[np.uint32(rows.runner_up[i])] - bias[np.uint32(rows.best[i])]
        for j in range(len(weights)):
            total -= weights[j] * rows.gaps[j, i]
        against[i] = min(max(total, -30.0), 30.0)


@kernel
def _add_rows(
    rows: _TopTwoRows, odds: Floats, weights: Array, flips: float, by_class: Array, by_weight: Array
) -> float:
    """Sums of the gradient and the Fisher information. Returns the expected flipped labels.

    `odds` are against the best class. The lines of `by_class` are the bias's gradient, its
    information, and that shared with each weight; those of `by_weight` the gradient, then the
    information.
    """
    best, runner_up, gaps, agrees = rows
    by_class[:], by_weight[:], flipped = 0, 0, 0.0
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
        for j in range(len(weights)):
            shared = information * weights[j] * gaps[j, i]
            by_class[2 + j, a] += shared
            by_class[2 + j, b] -= shared
            by_weight[0, j] += gradient * weights[j] * gaps[j, i]
            for k in range(len(weights)):
                by_weight[1 + j, k] += shared * weights[k] * gaps[k, i]
    return flipped


@kernel
def _newton_step(weights: Array, bias: Array, by_class: Array, by_weight: Array) -> float:
    """Move the bias, and the logarithms of the weights, which have a standard normal prior.

    The bias's block of the Hessian is bounded by twice its diagonal, and so can be eliminated
    without a solve over all classes. Returns the largest move.
    """
    slope, curve, cross = by_class[0], by_class[1], by_class[2:]
    gradient, hessian = by_weight[0], by_weight[1:]
    for c in range(len(bias)):
        slope[c], curve[c] = slope[c] - BIAS_PULL * bias[c], 2 * curve[c] + BIAS_PULL
        for j in range(len(weights)):
            gradient[j] -= cross[j, c] * slope[c] / curve[c]
            for k in range(len(weights)):
                hessian[j, k] -= cross[j, c] * cross[k, c] / curve[c]
    for j in range(len(weights)):
        gradient[j] -= np.log(weights[j])
    # Cramer's rule. Without votes, the second line and column hold only the prior.
    a, b, d, largest = hessian[0, 0] + 1, hessian[0, 1], hessian[1, 1] + 1, 0.0
    steps = d * gradient[0] - b * gradient[1], a * gradient[1] - b * gradient[0]
    for j in range(len(weights)):
        step = min(max(steps[j] / (a * d - b * b), -0.7), 0.7)
        weights[j], largest = weights[j] * np.exp(step), max(largest, abs(step))
        for c in range(len(bias)):
            slope[c] -= step * cross[j, c]
    for c in range(len(bias)):
        shift = min(max(slope[c] / curve[c], -1.0), 1.0)
        bias[c], largest = bias[c] + shift, max(largest, abs(shift))
    return largest
