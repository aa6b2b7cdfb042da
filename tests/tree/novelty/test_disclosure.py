"""What a holdout adds to the file gives no row away, by itself or beside another release."""

import numpy as np
import pytest
import unseen

import bordercase as bc

WIDTH = 64


def embedded(count, seed):
    rng = np.random.default_rng(seed)
    logits = unseen.outputs(count, seed)[0]
    middles = np.random.default_rng(0).normal(size=(len(unseen.CLASSES), WIDTH))
    features = middles[logits.argmax(axis=1)] + rng.normal(size=(count, WIDTH))
    return bc.Predictions(logits, features=features)


def many_scores(count, seed):
    """Of 64 classes, of which only three are ever predicted."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(count, WIDTH))
    logits[np.arange(count), rng.integers(3, size=count)] += 8
    return logits


def part(train, holdout):
    return unseen.build(train, holdout).summary()["novelty"]


def total(entries):
    return sum(each["rows"] * np.array(each["average"]) for each in entries)


def cosine(a, b):
    return abs(a @ b) / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize("count", [180, 1000, 12_000])
def test_two_releases_do_not_differ_by_a_withdrawn_rows_embedding(count):
    train, holdout = embedded(count, 1), embedded(100, 2)
    whole = total(part(train, holdout)["centres"])
    for gone in (0, count // 2, count - 1):
        without = total(part(train[np.arange(count) != gone], holdout)["centres"])
        assert cosine(whole - without, train.features[gone]) < 0.5


@pytest.mark.parametrize("sureness", [1, 8])
def test_nor_by_its_scores_however_extreme(sureness):
    train, holdout = many_scores(100, 1), many_scores(100, 2)
    train[-1] *= sureness
    whole, without = (total(part(each, holdout)["centres"]) for each in (train, train[:-1]))
    gap = whole - without
    assert cosine(gap - gap.mean(), train[-1] - train[-1].mean()) < 0.5


def test_every_average_and_most_counts_change_so_that_none_points_at_the_row():
    train, holdout = embedded(1000, 1), embedded(100, 2)
    whole, without = (part(each, holdout)["centres"] for each in (train, train[:-1]))
    pairs = list(zip(whole, without, strict=False))
    assert all(a["average"] != b["average"] for a, b in pairs)
    assert np.mean([a["rows"] != b["rows"] for a, b in pairs]) > 0.5


def test_a_withdrawn_holdout_row_is_not_the_one_score_that_went():
    train, holdout = embedded(1000, 1), embedded(150, 2)
    whole, without = (
        set(part(train, each)["calibration"]["centres"][0]["pools"][0]["scores"])
        for each in (holdout, holdout[:-1])
    )
    assert len(whole & without) < 5
