"""The fit's kernels against the same sums in plain NumPy."""

import numpy as np
import pytest
import samples
from scipy.stats import rankdata

from bordercase.audit import fit, mixture, noise_model, plateau, recalibration
from bordercase.audit.mixture import Disagreements, Mixture
from bordercase.audit.noise_model import BINS, NoiseModel
from bordercase.audit.ranking import BayesRule, OddsScale
from bordercase.audit.recalibration import Recalibration, fit_recalibration

WIDTHS = [2, 7, 45]


def made(width, rows=333):
    rng = np.random.default_rng(width)
    scores = rng.dirichlet(np.full(width, 0.3), rows).astype(np.float32).round(3)
    calibration = Recalibration(1e-4, np.array([1.3]), rng.normal(size=width))
    logs = 1.3 * np.log(scores.clip(1e-4), dtype=float) + calibration.bias
    return scores, rng.integers(width, size=rows), calibration, logs - logs.max(1, keepdims=True)


@pytest.mark.parametrize("width", WIDTHS)
def test_the_rival_is_the_label_or_else_the_runner_up(width):
    scores, labels, calibration, logs = made(width)
    first, second = np.argsort(-logs, axis=1, kind="stable")[:, :2].T
    best, rival, log_odds = calibration.of(scores, None).rival_odds(labels)
    assert (best == first).all()
    assert (rival == np.where(labels == first, second, labels)).all()
    assert log_odds == pytest.approx(logs[np.arange(len(logs)), rival], abs=1e-4)
    assert calibration.of(scores, None).odds(slice(None)) == pytest.approx(np.exp(logs), rel=1e-4)


def test_the_calibration_undoes_a_temperature_and_class_weights_despite_flips():
    rng = np.random.default_rng(0)
    logits = 3 * rng.normal(size=(20_000, 2))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1) ^ (rng.random(20_000) < 0.1)
    found = fit_recalibration(
        samples.softmax((logits + np.arange(2)) / 2).astype("f4"), None, labels
    )
    assert found.power == pytest.approx(2, rel=0.15)
    assert found.bias[0] - found.bias[1] == pytest.approx(1, rel=0.2)


@pytest.mark.parametrize("count", [1, 2])
def test_a_newton_step_is_that_of_plain_numpy(count):
    rng, pull = np.random.default_rng(count), recalibration.BIAS_PULL
    weights, bias = rng.uniform(0.5, 2, count), rng.normal(0, 0.1, 5)
    by_class, by_weight, root = (
        rng.random((2 + count, 5)),
        np.zeros((3, 2)),
        rng.random((count, 30)),
    )
    by_weight[0, :count], by_weight[1 : 1 + count, :count] = rng.random(count), root @ root.T
    curve, cross = np.diag(2 * by_class[1] + pull), by_class[2:]
    hessian = np.block([[root @ root.T + np.eye(count), cross], [cross.T, curve]])
    gradient = np.r_[by_weight[0, :count] - np.log(weights), by_class[0] - pull * bias]
    before, step = np.r_[np.log(weights), bias], np.linalg.solve(hessian, gradient)
    largest = recalibration._newton_step(weights, bias, by_class, by_weight)
    assert np.r_[np.log(weights), bias] - before == pytest.approx(step)
    assert largest == pytest.approx(abs(step).max())


@pytest.mark.parametrize("width", WIDTHS)
def test_margins_are_taken_over_the_baseline_binned_and_summed(width):
    scores, _, calibration, logs = made(width)
    recalibrated = calibration.of(scores, None)
    rivals, odds = recalibrated.rival_odds(), np.exp(logs)
    best, ranks = rivals.best, fit._ranks_in_class(rivals)
    members, others = np.eye(width)[best], np.arange(width) != best[:, None]
    surest = members * (ranks < fit.SUREST)[:, None]
    plain = surest.T @ odds / (surest.sum(axis=0) + fit.BASELINE_PRIOR)[:, None]
    baseline = fit._learnt_noise(recalibrated, ranks)
    assert baseline == pytest.approx(plain, rel=1e-4)

    excess = (odds - plain[best]).clip(0) / (1 - plain[best]) + noise_model.BELOW_BASELINE * odds
    bins = fit._margin_bins(recalibrated, baseline)
    assert fit.MARGINS[bins] == pytest.approx(np.log(excess).clip(fit.MARGINS[0], 0), abs=0.07)

    counts, sums = np.zeros((4, BINS), int), np.zeros((width, width), np.float32)
    fit._count_bins(bins, best, counts)
    fit._add_curve_by_pair(bins, best, curve := np.linspace(0, 1, BINS, dtype="f4"), sums)
    assert (counts.sum(axis=0) == np.bincount(bins[others], minlength=BINS)).all()
    assert sums == pytest.approx(members.T @ (curve[bins] * others), rel=1e-4)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("by_pair", [False, True])
def test_a_round_of_em_is_that_of_plain_numpy(width, by_pair):
    scores, labels, _, _ = made(width)
    rng = np.random.default_rng(0)
    bins = rng.integers(BINS, size=scores.shape, dtype=np.uint8)
    rows = Disagreements.of(bins, scores.argmax(axis=1), labels)
    steps, exposure, sizes = rng.random((3, BINS)), 50 + rng.random(3), rows.class_sizes
    expected = rng.random(len(rows.best) * by_pair)
    old, new = (Mixture.initial(rows, np.arange(-2, 1), exposure) for _ in range(2))
    new.improve(rows, steps, exposure, expected, 1)

    best, label = rows.best[rows.pair], rows.label[rows.pair]
    random = old.class_rate[best] / (width - 1)
    rates = np.vstack(
        [random, old.pair_rate[rows.pair], (old.heights * steps.T)[rows.margin_bin].T]
    )
    shares = rates / rates.sum(axis=0)
    counts, flips = (
        np.add(shares[:2].sum(axis=1), [mixture.ASSUMED_FLIPS, 0.05]),
        shares[:2].sum(axis=0),
    )
    others = np.bincount(rows.pair, flips)
    others -= np.bincount(rows.pair, flips**2) / others
    if by_pair:
        others -= mixture.PAIR_DOUBT * expected
        mistakes = np.bincount(rows.pair, 1 - flips)
        assert new.confusion == pytest.approx((mistakes + 1) / (expected + 1))
    heights = (shares[2:].sum(axis=1) + old.claimed) / (exposure + 1)
    assert new.heights == pytest.approx(old.heights if by_pair else heights)
    assert new.counts == pytest.approx(counts)
    own = others.clip(0) / (sizes[rows.best] + 1) * counts[1] / (counts.sum() + 1)
    assert new.pair_rate == pytest.approx(own, abs=1e-12)
    prior = mixture.CLASS_PRIOR
    rate = (np.bincount(best, shares[0], width) + prior) / (sizes + prior * sizes.sum() / counts[0])
    assert new.class_rate == pytest.approx(rate)
    offered = (rate @ sizes - rate * sizes) / (width - 1) + mixture.LABEL_PRIOR
    share = (np.bincount(label, shares[0], width) + mixture.LABEL_PRIOR) / offered
    assert new.label_share == pytest.approx(share / share.sum())


def test_with_two_classes_the_odds_follow_bayes_rule():
    """The model is calibrated, and 10% of either class are flipped."""
    truly = np.linspace(0.01, 0.99, 50, dtype=np.float32)
    scores, labels = np.c_[1 - truly, truly], np.arange(50) % 2
    flip, nothing = np.float32(0.1) * (1 - np.eye(2, dtype="f4")), np.zeros((2, 2), "f4")
    curve, kept = (0.8 / (1 + np.exp(-fit.MARGINS))).astype("f4"), np.full(2, 0.9, "f4")
    by_label = np.zeros(2, bool), kept, flip.mean(axis=0)
    noise = NoiseModel(
        nothing, flip, nothing, 0, nothing, nothing, nothing + 1, curve, *by_label, 0, 1
    )
    recalibrated = Recalibration(1e-9, np.ones(1), np.zeros(2)).of(scores, None)
    rivals, own = recalibrated.rival_odds(labels), scores[np.arange(50), labels]
    exact = 0.1 * (1 - own) / (0.9 * own)
    assert noise.causes(rivals, labels).error_odds() == pytest.approx(exact, rel=0.07)
    log_odds = BayesRule.of(noise).log_odds(recalibrated, rivals, labels)
    assert np.exp(log_odds) == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize("decimals", [0, 6])
def test_the_scale_keeps_the_order_and_ties_of_the_rows_and_the_number_of_errors(decimals):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 3, 5000).round(decimals).astype("f4")
    wanted = np.exp(rng.normal(-4, 3, 5000)).clip(max=5).astype("f4")
    odds = OddsScale.matching(log_odds, wanted).odds(log_odds)
    assert (rankdata(odds) == rankdata(log_odds)).all()
    assert (odds / (1 + odds)).sum() == pytest.approx((wanted / (1 + wanted)).sum(), rel=0.02)


def test_the_plateau_is_the_intercept_of_least_squares():
    ranks, best = np.arange(3000) / 3000, np.zeros(3000, int)
    labels = (np.random.default_rng(0).random(3000) < 0.1 + 0.3 * ranks).astype(int)
    surest = ranks < plateau.FITTED_SHARE
    line = np.polyfit(ranks[surest], labels[surest], 1)
    rows = Disagreements.of(np.zeros((3000, 2), np.uint8), best, labels)
    assert plateau.Plateaus.of(rows, ranks).level == pytest.approx([line[1]], abs=1e-3)


@pytest.mark.parametrize("width", WIDTHS)
def test_a_disagreeing_label_may_have_come_from_any_class(width):
    scores, labels, calibration, logs = made(width)
    flips, confusion, blind = np.random.default_rng(0).random((3, width, width), np.float32)
    recalibrated, odds = calibration.of(scores, None), np.exp(1.5 * logs)
    rivals = recalibrated.rival_odds(labels)
    found = BayesRule(flips, confusion, blind, 1.5).log_odds(recalibrated, rivals, labels)
    pairs, rival = (rivals.best, rivals.rival), odds[np.arange(len(odds)), rivals.rival]
    wrong = (odds * flips[labels]).sum(axis=1) / (rival * confusion[pairs] ** 0.5 + blind[pairs])
    plain = np.where(labels == rivals.best, rival * flips[pairs], wrong)
    assert found == pytest.approx(np.log(plain), abs=1e-3)


@pytest.mark.parametrize("count", [1, 2, 3, 8, 77])
def test_the_scale_is_linear_between_its_points(count):
    rng = np.random.default_rng(0)
    points, shifts = np.sort(rng.normal(size=count)), rng.normal(size=count)
    log_odds = rng.normal(0, 2, 500).astype("f4")
    plain = np.exp(log_odds + np.interp(log_odds, points, shifts))
    assert OddsScale(points, shifts).odds(log_odds) == pytest.approx(plain)


def test_the_line_does_not_take_a_small_class_below_the_flips_of_a_large_one():
    levels, overall, sizes = np.array([0.05, 0]), np.array([0.15, 0.27]), np.array([9000, 2000])
    flip = np.array([[0, 0.05], [0.06, 0]], np.float32)
    plateau.Plateaus(np.arange(2), 1 - np.arange(2), levels, overall, sizes).correct(flip)
    assert flip.sum(axis=1) == pytest.approx([0.05, 0.05])
