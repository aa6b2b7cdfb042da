"""Where the rate cannot be promised, the message says what is needed."""

import numpy as np
import pytest
import samples
import unseen

import bordercase as bc

TRAIN, HOLDOUT = unseen.rows(1500, 1), unseen.rows(1000, 2)


def refused(message):
    return pytest.raises(bc.InputError, match=message)


@pytest.fixture(scope="module")
def calibrated():
    return unseen.build(TRAIN, HOLDOUT)


def test_without_a_holdout(tree, new):
    with refused("without a holdout.*--holdout FILE.*1,000"):
        tree.novelty(new)


def test_fewer_than_ten_rows_beyond_the_threshold(calibrated):
    assert len(calibrated.novelty(HOLDOUT, np.float32(0.01))) == 1000
    with refused("at least 10,000 rows.*had 1,000 rows.*to 0.01[.]"):
        calibrated.novelty(HOLDOUT, 0.001)
    short = unseen.build(TRAIN, HOLDOUT[:999])
    with refused("at least 1,000 rows.*to 0.011[.]"):
        short.novelty(HOLDOUT)
    assert short.novelty(HOLDOUT, 0.011).false_alarms == 0.011
    with refused("only 5 rows"):
        unseen.build(TRAIN, HOLDOUT[:5])


@pytest.mark.parametrize("rate", [0, 1, 5, -0.1, float("nan"), "0.01", None, True])
def test_a_rate_that_is_none(calibrated, rate):
    with refused("between 0 and 1"):
        calibrated.novelty(HOLDOUT, rate)


def test_an_unknown_method(calibrated):
    with refused("'centres' or 'node', not 'nearest'"):
        calibrated.novelty(HOLDOUT, method="nearest")


@pytest.mark.parametrize(
    "holdout",
    [
        TRAIN,
        TRAIN[::-1],
        TRAIN[200:1300],
        unseen.proba(1500, 1)[:1200],
        unseen.proba(1500, 1).round(4),
        np.vstack([TRAIN.proba[:150], HOLDOUT.proba]),
    ],
    ids=["same", "reversed", "part", "as probabilities", "rounded", "mixed in"],
)
def test_a_holdout_of_training_rows(holdout):
    with refused("training set.*never seen"):
        unseen.build(TRAIN, holdout)


@pytest.mark.parametrize("in_order", [False, True], ids=["shuffled", "sorted by class"])
def test_scores_of_few_values_coincide_without_being_copies(in_order):
    def votes(seed):
        cast = np.random.default_rng(seed).multinomial(3, samples.model(2000, seed=seed)[0]) / 3
        return cast[np.argsort(cast.argmax(axis=1), kind="stable")] if in_order else cast

    assert unseen.build(votes(1), votes(2)).detector.holdout_rows == 2000
    with refused("repeats the training set"):
        unseen.build(votes(1), votes(1)[500:])


def test_a_holdout_of_training_rows_with_features():
    train = unseen.rows(1500, 1, with_features=True)
    halved = train[:1000].replace(features=train.features[:1000].astype(np.float16))
    with refused("1,000 of its 1,000 rows have the features of a training row"):
        unseen.build(train, halved)


def test_shared_ids_count_but_row_numbers_do_not():
    train = unseen.rows(1500, 1, ids=range(1500))
    with refused("shares 1 id with the training rows: '1499'"):
        unseen.build(train, unseen.rows(1000, 2, ids=[str(n) for n in range(1499, 2499)]))
    assert unseen.build(train, HOLDOUT).detector.holdout_rows == 1000


def test_a_holdout_with_an_unseen_class():
    with refused("3 rows labelled 'yak'"):
        unseen.build(TRAIN, unseen.rows(1000, 2, labels=["yak"] * 3 + ["cat"] * 997))


def test_a_holdout_of_another_model():
    with refused("In the holdout: .*6 classes"):
        unseen.build(TRAIN, samples.model(1000)[0])


def test_a_binary_model_needs_features():
    train, holdout, new = (samples.model(2000, classes=2, seed=seed) for seed in range(3))
    with refused("two classes, novelty needs features"):
        unseen.build(train[0], holdout[0])
    train, holdout, new = (
        bc.Predictions(proba[:, 1], features=features, threshold=0.3)
        for proba, _, features in (train, holdout, new)
    )
    tree = unseen.build(train, holdout)
    assert tree.novelty(new).novel.mean() < 0.02
    assert (
        tree.novelty(new.replace(features=new.features + np.array([0, 0, 9, 9, 9]))).novel.mean()
        > 0.5
    )


def test_features_once_used_are_needed_everywhere():
    train, holdout = (unseen.rows(1000, seed, with_features=True) for seed in (1, 2))
    with refused("12 features, but the holdout has none"):
        unseen.build(train, HOLDOUT)
    tree = unseen.build(train, holdout)
    with refused("12 features, but these rows have none"):
        tree.novelty(HOLDOUT)
    with refused("12 features, but these rows have 5"):
        tree.novelty(holdout.replace(features=holdout.features[:, :5]))
    with refused("at least 20 shareable training rows"):
        unseen.build(train, holdout, shareable=np.arange(1000) < 40)
