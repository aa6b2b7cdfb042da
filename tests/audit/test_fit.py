"""The fit's kernels against the same sums in plain NumPy."""

import numba
import numpy as np
import pytest

import bordercase as bc
from bordercase.audit import fit, transition_matrix
from bordercase.audit.confusion_counts import ConfusionCounts
from bordercase.audit.fit import FitSample, expectation_step
from bordercase.audit.noise_model import ClassEvidence, NoiseModel, row_max
from bordercase.audit.transition_matrix import TransitionModel

WIDTHS = [2, 7, 8, 45]
largest = numba.njit(lambda row: row_max(row))


def made(width, rows=333):
    rng = np.random.default_rng(width)
    labels = np.sort(rng.integers(width, size=rows, dtype=np.int32))
    tables = rng.dirichlet(np.full(width, 0.3), (2, rows)).astype(np.float32).clip(1e-9)
    confusion = ConfusionCounts.of(bc.Predictions(tables[0], labels=labels))
    matrix = rng.dirichlet(np.ones(width), width).T.astype(np.float32, order="C")
    noise = NoiseModel(np.array([0.8, 0.3]), rng.normal(size=width), matrix)
    return noise, FitSample(confusion, np.log(np.stack(tables, axis=1)), labels), tables


def one_pass(noise, sample, kinds):
    return expectation_step(noise, sample, kinds, np.ones((2, *noise.transition.shape), np.float32))


def test_the_evidence_is_the_logs_of_the_scores_above_their_floor():
    small = np.append(0, np.geomspace(1e-38, 0.5, 69))
    rows = bc.Predictions(np.c_[small, 1 - small])
    logs = ClassEvidence(1e-36, None).of(rows, np.arange(70))[:, 0]
    assert logs == pytest.approx(np.log(rows.proba.clip(1e-36), dtype=float), rel=1e-6)


@pytest.mark.parametrize("shift", [-100, 0, 100])
def test_the_maximum_by_bits_is_that_of_the_floats(shift):
    for row in np.random.default_rng(0).normal(shift, 9, (20, 77)).astype(np.float32):
        assert largest(row) == row.max()


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("cells", [200, 10**6])
@pytest.mark.parametrize("kinds", [0, 1, 2])
def test_a_pass_gives_the_plain_sums(width, cells, kinds, monkeypatch):
    monkeypatch.setattr(fit, "TASK_CELLS", cells)
    noise, sample, tables = made(width)
    logs, own = np.log(tables, dtype=float), np.eye(width)[sample.labels]
    prior = np.exp(np.tensordot(noise.weights, logs, 1) + noise.bias)
    prior /= prior.sum(axis=1, keepdims=True)
    posterior = prior * noise.transition[sample.labels]
    posterior /= posterior.sum(axis=1, keepdims=True)
    centred = (logs - (prior * logs).sum(axis=2, keepdims=True))[:kinds]
    plain = (
        own.T @ posterior,
        own.T @ posterior**2,
        (posterior - prior).sum(axis=0),
        (prior * (1 - prior)).sum(axis=0),
        (prior * centred).sum(axis=1),
        ((posterior - prior) * centred).sum(axis=(1, 2)),
        np.einsum("nk,ank,bnk->ab", prior, centred, centred),
    )
    for found, wanted in zip(one_pass(noise, sample, kinds), plain, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)


def test_a_pass_does_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setattr(fit, "TASK_CELLS", 2000)
    noise, sample, _ = made(45)
    found = []
    for threads in "13":
        monkeypatch.setenv("BORDERCASE_THREADS", threads)
        found.append(one_pass(noise, sample, 2))
    assert len(sample.tasks) > 3
    assert all(map(np.array_equal, *found))


@pytest.mark.parametrize("width", WIDTHS)
def test_the_transition_matrix_is_updated_as_in_plain_numpy(width):
    noise, sample, tables = made(width)
    first, others = TransitionModel.initial(sample.confusion, tables[0]), 1 - np.eye(width)
    counts, squares = (each.astype(float) for each in one_pass(noise, sample, 0)[:2])
    found = first.updated(counts.astype(np.float32), squares.astype(np.float32))

    is_open = ~sample.confusion.never_predicted[:, None]
    common = others * first.patterns.common[:, None]
    alike = np.eye(width)[tables[0].argmax(axis=1)].T @ tables[0]
    alike = (alike + alike.T + 1e-9) * others
    alike *= is_open * common.sum(axis=0) / alike.sum(axis=0)
    sizes, wrong = counts.sum(axis=0) + 1, counts * others
    paired = np.maximum(wrong - squares / (counts + 1e-30), 0) * is_open / sizes
    patterns, blend = np.stack([common, alike, paired]), first.blend
    exposure = np.append(patterns[:2].sum(axis=1) @ sizes, wrong.sum())
    for _ in range(transition_matrix.BLEND_ROUNDS):
        shares = wrong / (np.tensordot(blend, patterns, 1) + 1e-30)
        credit = blend * (patterns * shares).sum(axis=(1, 2))
        blend = (credit + transition_matrix.ASSUMED_ERRORS * np.array([1, 0.1, 0.1])) / (
            exposure + 1
        )
    rates = np.tensordot(blend, patterns, 1)
    rates *= np.minimum(1, transition_matrix.MOST_RATE / rates.sum(axis=0))
    assert found.blend == pytest.approx(blend, rel=1e-3)
    assert found.errors == pytest.approx(wrong.sum(), rel=1e-5)
    assert found.matrix() == pytest.approx(rates + np.diag(1 - rates.sum(axis=0)), rel=1e-3)
