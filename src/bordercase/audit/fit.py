"""The noise model fitted to a sample of rows, by expectation maximisation (EM)."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bordercase.audit.confusion_counts import ConfusionCounts
from bordercase.audit.noise_model import NoiseModel, row_dot, row_sum
from bordercase.audit.transition_matrix import TransitionModel
from bordercase.base.arrays import Array, Floats, Ints
from bordercase.base.threads import in_parallel
from bordercase.kernels.compile import kernel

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
HELD = 1e12  # a pull that keeps the bias at 0
# The bias is kept only if it changes the number of errors by this share. Where it matters less,
# the noise in its estimate costs the ranking more than the bias mends.
BIAS_MATTERS = 0.05
# People err most on the rows that the model finds hard, which to the fit looks the same as an
# overconfident model. So where the wrong labels are not simply random, the softened scores get
# up to this factor of their confidence back. More finds more such errors, and blames more labels
# for the model's own.
MOST_RESTORED = 1.8
# A model whose weight is below the first of these is plainly overconfident, and gets nothing back.
PLAINLY_OVERCONFIDENT = (0.4, 0.5)
# Scores in one thread's task. The sums are rounded by task, so this must not follow the threads.
TASK_CELLS = 250_000
# A smaller probability is squared as this one, which keeps the square within float32.
LEAST_SQUARED = np.float32(1e-15)
ONE = np.float32(1)


@dataclass(frozen=True, eq=False)
class FitSample:
    """Rows in the order of their labels."""

    confusion: ConfusionCounts
    evidence: Floats  # row x kind x class
    labels: Ints

    @cached_property
    def tasks(self) -> list[slice]:
        """Ranges of rows. No label is in two of them, so threads share no line of the counts."""
        rows = len(self.labels)
        count = -(-rows * len(self.confusion.classes) // TASK_CELLS)
        starts = np.searchsorted(self.labels, self.labels[np.arange(count) * rows // count])
        return [slice(*ends) for ends in pairwise([*np.unique(starts).tolist(), rows])]


class ExpectedSums(NamedTuple):
    """Sums over the rows. Evidence is centred on its mean under each row's prior."""

    counts: Floats  # label x true class: the posterior
    squares: Floats  # and its square
    gap: Array  # for each class: the posterior less the prior
    variance: Array  # for each class: prior x (1 - prior)
    cross: Array  # kind of evidence x class: prior x evidence
    gradient: Array  # for each kind: gap x evidence
    hessian: Array  # for each two kinds: prior x evidence x evidence


class FitState(NamedTuple):
    noise: NoiseModel
    transitions: TransitionModel
    bias_pull: Array  # for each class
    error_rate: float = 0


def fit_noise_model(sample: FitSample, scores: Floats) -> tuple[NoiseModel, float]:
    """The noise model, and the share of wrong labels if all overconfidence is the model's."""
    transitions = TransitionModel.initial(sample.confusion, scores)
    pull = np.where(sample.confusion.never_predicted, 1e-3, BIAS_PULL)
    noise = NoiseModel(np.ones(1), _initial_bias(sample), transitions.matrix())
    fit = _converged(FitState(noise, transitions, pull), sample)
    restored = _restored_confidence(fit, len(sample.labels))
    if sample.evidence.shape[1] > 1:  # the neighbours' votes join, with a weight from 0
        fit = _converged(_with_weights(fit, np.append(fit.noise.weights, 0)), sample)
    # The last two fits, with and without a bias, start from the initial transition matrix again: a
    # pattern that has been dropped would be slow to come back.
    start = _with_weights(fit, restored * fit.noise.weights)._replace(transitions=transitions)
    biased = _converged(start, sample, hold_weights=True)
    held = np.where(sample.confusion.never_predicted, pull, HELD)
    plain = _converged(start._replace(bias_pull=held), sample, hold_weights=True, rival=biased)
    needs_bias = abs(plain.error_rate - biased.error_rate) > BIAS_MATTERS * biased.error_rate
    last = biased if needs_bias else plain
    return replace(last.noise, transition=last.transitions.simplest().matrix()), fit.error_rate


def _restored_confidence(fit: FitState, rows: int) -> float:
    """The factor on the fitted weights. It never makes the scores surer than they were given."""
    weight, errors = fit.noise.weights[0], fit.error_rate * rows
    # Half are taken to be of either kind until some dozens are seen, and with two classes, where
    # every error looks the same.
    errors *= len(fit.noise.bias) > 2
    on_hard_rows = (errors * (1 - fit.transitions.at_random) + 10) / (errors + 20)
    trust = np.interp(weight, PLAINLY_OVERCONFIDENT, (0, 1))
    return float(max(1, min(1 / weight, 1 + (MOST_RESTORED - 1) * on_hard_rows * trust)))


def _with_weights(fit: FitState, weights: Array) -> FitState:
    return fit._replace(noise=replace(fit.noise, weights=weights))


def _initial_bias(sample: FitSample) -> Array:
    """Zero, but a class that the model never predicts is raised to its share of the labels."""
    confusion, bias = sample.confusion, np.zeros(len(sample.confusion.classes))
    never = np.flatnonzero(confusion.never_predicted)
    logs = sample.evidence[:, 0, never]
    shares = confusion.labelled[never] / confusion.rows
    bias[never] = np.log(np.maximum(shares / np.exp(logs).mean(axis=0), 1))
    return bias


def _converged(
    fit: FitState, sample: FitSample, hold_weights: bool = False, rival: FitState | None = None
) -> FitState:
    """Steps until little changes, or until the error rate is moving far from that of a `rival`."""
    # Each pass writes over the last one's tables: fresh memory would cost as much as filling it.
    tables = np.empty((3, *fit.noise.transition.shape), np.float32)
    settled = SETTLED * max(1, len(sample.labels) * len(fit.noise.bias) / CHEAP_CELLS)
    for _ in range(MOST_PASSES):
        before, fit = fit, _em_step(fit, sample, hold_weights, tables)
        moved = np.abs(fit.noise.weights - before.noise.weights).max() / fit.noise.weights.max()
        shifted = np.abs(fit.noise.bias - before.noise.bias).max()
        found = abs(fit.error_rate - before.error_rate) / (fit.error_rate + 10 / len(sample.labels))
        if max(moved, shifted) < STEADY and (found < settled or _moves_away(before, fit, rival)):
            break
    return fit


def _moves_away(before: FitState, fit: FitState, rival: FitState | None) -> bool:
    if rival is None:
        return False
    was, now = (abs(each.error_rate - rival.error_rate) for each in (before, fit))
    return now > was > 2 * BIAS_MATTERS * rival.error_rate


def _em_step(fit: FitState, sample: FitSample, hold_weights: bool, tables: Floats) -> FitState:
    kinds = 0 if hold_weights else len(fit.noise.weights)
    sums = expectation_step(fit.noise, sample, kinds, tables[:2])
    weights, bias = _newton_step(fit, sums)
    transitions = fit.transitions.updated(sums.counts, sums.squares)
    noise = NoiseModel(weights, bias, transitions.matrix(tables[2]))
    return FitState(noise, transitions, fit.bias_pull, transitions.errors / len(sample.labels))


def _newton_step(fit: FitState, sums: ExpectedSums) -> tuple[Array, Array]:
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


def expectation_step(
    noise: NoiseModel, sample: FitSample, kinds: int, tables: Floats
) -> ExpectedSums:
    """One pass over the sample, for all the sums that the next model is made from.

    The sums that have evidence in them are made for its first `kinds`. The counts and their squares
    are written to the two `tables`.
    """
    width, (counts, squares) = len(noise.bias), tables
    tables[:] = 0

    def task(rows: slice) -> list[Floats]:
        shapes = (), (), (kinds,), (kinds,), (kinds, kinds)
        sums = [np.zeros((*shape, width), np.float32) for shape in shapes]
        evidence, labels = sample.evidence[rows], sample.labels[rows]
        _add_rows(noise.prior_odds(evidence), noise.transition, evidence, labels, *tables, *sums)
        return sums

    gap, variance, cross, gradient, hessian = (
        np.array(parts, np.float64).sum(axis=0)
        for parts in zip(*in_parallel(task, sample.tasks), strict=True)
    )
    return ExpectedSums(counts, squares, gap, variance, cross, gradient.sum(-1), hessian.sum(-1))


@kernel
def _add_rows(
    odds: Floats,
    transition: Floats,
    evidence: Floats,
    labels: Ints,
    counts: Floats,
    squares: Floats,
    gap: Floats,
    variance: Floats,
    cross: Floats,
    gradient: Floats,
    hessian: Floats,
) -> None:
    """Add these rows to the `ExpectedSums`. Here all of them keep a last axis of classes."""
    width, kinds = len(gap), len(cross)
    for i in range(len(labels)):
        label, own = np.uint32(labels[i]), odds[i]
        rates = transition[label]
        to_prior, to_posterior = ONE / row_sum(own), ONE / row_dot(own, rates)
        for k in range(width):
            prior, posterior = own[k] * to_prior, own[k] * rates[k] * to_posterior
            gap[k] += posterior - prior
            variance[k] += prior * (ONE - prior)
            counts[label, k] += posterior
            squares[label, k] += max(posterior, LEAST_SQUARED) ** 2
        for a in range(kinds):
            mean = row_dot(own, evidence[i, a]) * to_prior
            for k in range(width):
                prior, posterior = own[k] * to_prior, own[k] * rates[k] * to_posterior
                centred = evidence[i, a, k] - mean
                cross[a, k] += prior * centred
                gradient[a, k] += (posterior - prior) * centred
                hessian[a, a, k] += prior * centred * centred
            for b in range(a):  # the second factor needs no centring: `weighted` sums to zero
                for k in range(width):
                    weighted = own[k] * to_prior * (evidence[i, a, k] - mean)
                    hessian[a, b, k] += weighted * evidence[i, b, k]
                    hessian[b, a, k] = hessian[a, b, k]
