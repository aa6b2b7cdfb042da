"""The noise model fitted to a sample of rows, by expectation and maximisation."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bordercase.audit.expectation import Expected, Sample, expected
from bordercase.audit.noise import Noise
from bordercase.audit.slips import Slips
from bordercase.base.arrays import Array, Floats

# A fit ends after so many passes, or when one moves the number of errors by under the share SETTLED
# and the weights and the bias by under STEADY. Less takes more passes.
MOST_PASSES, SETTLED, STEADY = 150, 1e-3, 0.02
# Beyond so many scores in the sample, SETTLED grows with them. Passes are dear there, and the last
# of them move the number of errors by far less than another sample would.
CHEAP_CELLS = 500_000
# How firmly the weights and the bias are held to the scores as given (1 / variance of a prior).
# Firmer is safer on few rows, and slower to correct a badly calibrated model.
WEIGHT_PULL, BIAS_PULL = 4.0, 10.0
LEAST_WEIGHT = 0.02
HELD = 1e12
# The bias is kept only if it changes the number of errors by this share. Where it matters less,
# the noise in its estimate costs the ranking more than the bias mends.
BIAS_MATTERS = 0.05
# People err most on the rows that the model finds hard, which to the fit looks the same as an
# overconfident model. So where the wrong labels are not mere random slips, the softened scores get
# up to this factor of their confidence back. More finds more such errors, and blames more labels
# for the model's own.
MOST_RESTORED = 1.8
# A model whose weight is below the first of these is plainly overconfident, and gets nothing back.
PLAINLY_OVERCONFIDENT = (0.4, 0.5)


class Fit(NamedTuple):
    noise: Noise
    slips: Slips
    bias_pull: Array  # for each class
    error_rate: float = 0


def fit_noise(sample: Sample, scores: Floats) -> tuple[Noise, float]:
    """The noise model, and the share of wrong labels if all overconfidence is the model's."""
    slips = Slips.first(sample.census, scores)
    pull = np.where(sample.census.never_predicted, 1e-3, BIAS_PULL)
    fit = Fit(Noise(np.ones(1), _first_bias(sample), slips.matrix()), slips, pull)
    fit = _settled(fit, sample)
    restored = _restored(fit, len(sample.labels))
    if len(sample.evidence) > 1:
        fit = _settled(_weighted(fit, np.append(fit.noise.weights, 0)), sample)
    # From the first slips again: a pattern that the fit has dropped would be slow to come back.
    start = _weighted(fit, restored * fit.noise.weights)._replace(slips=slips)
    biased = _settled(start, sample, hold_weights=True)
    held = np.where(sample.census.never_predicted, pull, HELD)
    plain = _settled(start._replace(bias_pull=held), sample, hold_weights=True, rival=biased)
    needs_bias = abs(plain.error_rate - biased.error_rate) > BIAS_MATTERS * biased.error_rate
    last = biased if needs_bias else plain
    return replace(last.noise, slips=last.slips.simplest().matrix()), fit.error_rate


def _restored(fit: Fit, rows: int) -> float:
    """The factor on the fitted weights. It never makes the scores surer than they were given."""
    weight, errors = fit.noise.weights[0], fit.error_rate * rows
    # Half are taken to be of either kind until some dozens are seen, and with two classes, where
    # every slip looks the same.
    errors *= len(fit.noise.bias) > 2
    on_hard_rows = (errors * (1 - fit.slips.at_random) + 10) / (errors + 20)
    trust = np.interp(weight, PLAINLY_OVERCONFIDENT, (0, 1))
    return float(max(1, min(1 / weight, 1 + (MOST_RESTORED - 1) * on_hard_rows * trust)))


def _weighted(fit: Fit, weights: Array) -> Fit:
    return fit._replace(noise=replace(fit.noise, weights=weights))


def _first_bias(sample: Sample) -> Array:
    """Zero, but a class that the model never predicts is raised to its share of the labels."""
    census, bias = sample.census, np.zeros(len(sample.census.classes))
    never = np.flatnonzero(census.never_predicted)
    logs = np.hstack(list(sample.evidence[0][:, never]))[:, : len(sample.labels)]
    shares = census.labelled[never] / census.rows
    bias[never] = np.log(np.maximum(shares / np.exp(logs).mean(axis=1), 1))
    return bias


def _settled(fit: Fit, sample: Sample, hold_weights: bool = False, rival: Fit | None = None) -> Fit:
    """A fit that is wanted only if it ends near its `rival` is given up once it leaves that."""
    # Each pass writes over the last one's tables: fresh memory would cost as much as filling it.
    tables = np.empty((3, *fit.noise.slips.shape), np.float32)
    settled = SETTLED * max(1, len(sample.labels) * len(fit.noise.bias) / CHEAP_CELLS)
    for _ in range(MOST_PASSES):
        before, fit = fit, _improved(fit, sample, hold_weights, tables)
        moved = np.abs(fit.noise.weights - before.noise.weights).max() / fit.noise.weights.max()
        shifted = np.abs(fit.noise.bias - before.noise.bias).max()
        found = abs(fit.error_rate - before.error_rate) / (fit.error_rate + 10 / len(sample.labels))
        if max(moved, shifted) < STEADY and (found < settled or _leaves(before, fit, rival)):
            break
    return fit


def _leaves(before: Fit, fit: Fit, rival: Fit | None) -> bool:
    if rival is None:
        return False
    was, now = (abs(each.error_rate - rival.error_rate) for each in (before, fit))
    return now > was > 2 * BIAS_MATTERS * rival.error_rate


def _improved(fit: Fit, sample: Sample, hold_weights: bool, tables: Floats) -> Fit:
    sums = expected(fit.noise, sample, 0 if hold_weights else len(fit.noise.weights), tables[:2])
    weights, bias = _newton_step(fit, sums)
    slips = fit.slips.updated(sums.counts, sums.squares)
    error_rate = slips.errors / len(sample.labels)
    return Fit(Noise(weights, bias, slips.matrix(tables[2])), slips, fit.bias_pull, error_rate)


def _newton_step(fit: Fit, sums: Expected) -> tuple[Array, Array]:
    """Weights and bias that bring the prior nearer to the posterior.

    The bias's block of the Hessian is bounded by twice its diagonal, and so can be eliminated
    without a solve over all classes.
    """
    noise, pull, cross = fit.noise, fit.bias_pull, sums.cross
    slope = sums.gap - pull * noise.bias
    curve = 2 * sums.variance + pull
    step = np.zeros(len(noise.weights))
    if len(cross):
        hessian = sums.hessian - (cross / curve) @ cross.T
        hessian += WEIGHT_PULL * np.diag([noise.weights[0] ** -2, 1][: len(step)])
        gradient = sums.gradient - cross @ (slope / curve)
        gradient[0] -= WEIGHT_PULL * np.log(noise.weights[0]) / noise.weights[0]
        gradient[1:] -= WEIGHT_PULL * noise.weights[1:]
        step = _bounded_step(noise.weights, hessian, gradient)
        slope -= step @ cross
    return noise.weights + step, noise.bias + np.clip(slope / curve, -1, 1)


def _bounded_step(weights: Array, hessian: Array, gradient: Array) -> Array:
    """No evidence may count against what it says, and no step may overshoot far."""
    step = np.linalg.solve(hessian, gradient)
    room = LEAST_WEIGHT * (np.arange(len(weights)) == 0) - weights
    if (step < room).any():
        step = np.where(step < room, room, gradient / hessian.diagonal())
    step *= min(1, 0.3 * weights.max() / (np.abs(step).max() + 1e-12))
    return np.asarray(np.maximum(step, room))
