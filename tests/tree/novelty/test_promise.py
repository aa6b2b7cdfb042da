"""Of known rows, no more are flagged than was promised, however their scores were saved."""

import numpy as np
import pytest
import samples
import unseen
from sklearn.datasets import make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import bordercase as bc
from bordercase.tree.novelty.calibration import Calibration, CalibrationTable, upper_bound

both_methods = pytest.mark.parametrize("method", ["centres", "node"])
# 1%, and three standard errors of a holdout and a query of these sizes.
HOLDOUT, QUERY, ALLOWED = 10_000, 10_000, 0.0142


def summing_to_1(proba):
    return proba / proba.sum(axis=1, keepdims=True)


SAVED = {
    "probabilities": lambda proba: proba,
    "float16": lambda proba: proba.astype(np.float16),
    **{f"{n} decimals": lambda proba, n=n: proba.round(n) for n in (1, 2, 3, 4, 5, 6, 8, 10)},
    "percentages": lambda proba: (100 * proba).round(1),
    "rounded and rescaled": lambda proba: summing_to_1(proba.round(3)),
    "cut short": lambda proba: np.floor(proba * 1e4) / 1e4,
    "clipped": lambda proba: proba.clip(1e-7, 1),
    "with an epsilon": lambda proba: proba + 1e-8,
    "float16 logits": lambda proba: np.log(proba).astype(np.float16),
    "some rounded": lambda proba: np.vstack([proba[::2], proba[1::2].round(4)]),
}


@pytest.fixture(scope="module")
def from_logits():
    return unseen.build(unseen.rows(3000, 1), unseen.rows(HOLDOUT, 2))


@both_methods
@pytest.mark.parametrize("form", SAVED)
def test_logits_at_build_time_and_any_form_at_query_time(from_logits, form, method):
    flags = from_logits.novelty(SAVED[form](unseen.proba(QUERY, 3)), method=method)
    assert flags.novel.mean() <= ALLOWED


def test_those_forms_would_break_the_promise_if_taken_for_exact(from_logits):
    calibrated = from_logits.detector.methods["centres"]
    rounded = calibrated.method.measure(bc.Predictions(unseen.proba(QUERY, 3).round(4)))
    as_exact = calibrated._p_values_at(rounded, None, np.zeros(QUERY, np.int32))[0]
    assert (as_exact <= 0.01).mean() > 2 * ALLOWED


@pytest.mark.parametrize("form", ["4 decimals", "clipped", "float16"])
def test_only_rows_that_might_be_flagged_are_judged_at_every_precision(from_logits, form):
    rows = bc.Predictions(SAVED[form](unseen.proba(2000, 3)))
    quick, whole = (from_logits.detector.methods["centres"].judge(rows, at) for at in (0.03, 1))
    low = (quick.p_values <= 0.03) | (whole.p_values <= 0.03)
    assert (quick.p_values[low] == whole.p_values[low]).all()
    assert quick.distances < whole.distances


@pytest.mark.parametrize("with_features", [False, True])
def test_a_rare_known_class_is_flagged_little_more_than_others_and_is_no_new_class(with_features):
    inputs, labels = make_blobs(24_000, n_features=20, centers=8, cluster_std=3, random_state=0)
    kept = np.flatnonzero((labels[:16_000] != 0) | (np.arange(16_000) % 14 == 0))
    train, holdout = np.split(kept, [9000])
    logits = LogisticRegression().fit(inputs[train], labels[train]).decision_function(inputs)
    rows = bc.Predictions(logits, features=inputs if with_features else None)
    tree = unseen.build(rows[train], rows[holdout])
    flags = tree.novelty(rows[16_000:][labels[16_000:] == 0])
    assert flags.novel.mean() <= 0.08
    assert flags.sentence.startswith("No clear sign of a new class")


@pytest.mark.parametrize(
    ("form", "precision"),
    [
        ("float16", "float16"),
        ("4 decimals", "4 decimals"),
        ("clipped", "7 decimals"),
        ("rounded and rescaled", "3 decimals"),
    ],
)
def test_a_coarse_holdout_vouches_for_finer_rows_by_rounding_them_alike(form, precision):
    tree = unseen.build(unseen.proba(2000, 1), SAVED[form](unseen.proba(HOLDOUT, 2)))
    assert tree.novelty(unseen.proba(QUERY, 3)).novel.mean() <= ALLOWED
    assert tree.novelty(SAVED[form](unseen.proba(QUERY, 3))).novel.mean() <= ALLOWED
    assert tree.detector.precision.name == precision


@both_methods
@pytest.mark.parametrize("sureness", [20, 3000])
def test_saturated_scores(sureness, method):
    train, holdout, new = (
        unseen.outputs(count, seed, sureness=sureness)[0]
        for seed, count in enumerate([2000, HOLDOUT, QUERY])
    )
    tree = unseen.build(train, holdout)
    for scores in (new, samples.softmax(new), samples.softmax(new).astype(np.float16)):
        assert tree.novelty(scores, method=method).novel.mean() <= ALLOWED


@both_methods
def test_a_forest_whose_votes_tie_and_whose_training_scores_are_too_sure(method):
    _, truth, features = samples.model(1500 + HOLDOUT + QUERY)
    forest = RandomForestClassifier(8, random_state=0).fit(features[:1500], truth[:1500])
    train, holdout, new = np.split(forest.predict_proba(features), [1500, 1500 + HOLDOUT])
    tree = unseen.build(train, holdout)
    for scores in (new, new.round(2)):
        assert tree.novelty(scores, method=method).novel.mean() <= ALLOWED


@both_methods
@pytest.mark.parametrize("with_features", [False, True])
def test_p_values_of_known_rows_are_uniform(with_features, method):
    options = {} if with_features else {"features": None}
    train, holdout, new = (samples.rows(4000, seed, **options) for seed in range(3))
    p_values = unseen.build(train, holdout).novelty(new, method=method).p_values
    for rate in (0.01, 0.05, 0.2, 0.5):
        assert (p_values <= rate).mean() == pytest.approx(rate, abs=0.07 * rate**0.5)


@pytest.mark.parametrize("size", [0, 1, 150, 5000])
def test_the_p_value_counts_ties_and_is_only_ever_rounded_up(size):
    rng = np.random.default_rng(size)
    held, asked = (rng.normal(size=n).round(2).astype(np.float32) for n in (size, 500))
    exact = (1 + (held >= asked[:, None]).sum(axis=1)) / (1 + size)
    p_values = CalibrationTable.of([Calibration.of(asked), Calibration.of(held)]).p_values(
        asked, np.ones(500, int)
    )
    assert (exact <= p_values).all()
    assert (p_values <= exact * (1 if size < 200 else 1.005)).all()


def test_the_bound_is_passed_by_one_holdout_in_twenty(from_logits):
    true_rates = np.sort(np.random.default_rng(0).random((4000, 1000)), axis=1)[:, 9]
    assert (true_rates > upper_bound(0.01, 1000)).mean() == pytest.approx(0.05, abs=0.012)
    summary = from_logits.novelty(unseen.rows(5, 3)).summary()
    assert 0.01 < summary["false_alarms_bound"] == upper_bound(0.01, HOLDOUT) < 0.012


def test_a_row_gets_the_same_p_value_alone_as_among_others(from_logits):
    scores = SAVED["some rounded"](unseen.proba(20, 3))
    alone = [from_logits.novelty(row).p_values[0] for row in scores]
    assert alone == from_logits.novelty(scores).p_values.tolist()
