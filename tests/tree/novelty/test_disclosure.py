"""What a holdout adds to the file gives no row away, by itself or beside another release."""

import json
import re

import numpy as np
import pytest
import samples
import unseen

import bordercase as bc
from bordercase.rows.likeness import embed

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


@pytest.mark.parametrize("count", [180, 1000, 11_000])
def test_two_releases_do_not_differ_by_a_withdrawn_rows_embedding(count):
    train, holdout = embedded(count, 1), embedded(100, 2)
    whole = total(part(train, holdout)["centres"])
    for gone in (0, count - 1):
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
    whole, without = (part(each, holdout) for each in (train, train[:-1]))
    pairs = [*zip(whole["centres"], without["centres"], strict=False)]
    pairs += zip(whole["nodes"], without["nodes"], strict=False)
    assert all(a["average"] != b["average"] for a, b in pairs)
    assert np.mean([a["rows"] != b["rows"] for a, b in pairs]) > 0.5


def test_a_withdrawn_holdout_row_is_not_the_one_score_that_went():
    train, holdout = embedded(1000, 1), embedded(150, 2)
    whole, without = (
        set(part(train, each)["calibration"]["centres"][0]["pools"][0]["scores"])
        for each in (holdout, holdout[:-1])
    )
    assert len(whole & without) < 5


@pytest.mark.parametrize("kind", ["images", "texts"])
def test_two_releases_do_not_differ_by_a_withdrawn_picture_or_text(kind):
    def rows(count, seed):
        words = np.random.default_rng(seed).integers(10**6, size=(count, 4))
        items = samples.images(count, seed) if kind == "images" else [str(each) for each in words]
        return samples.rows(count, seed, features=None, items=items)

    train, holdout = rows(150, 1), rows(100, 2)
    whole, without = (part(each, holdout)["more_centres"][kind] for each in (train, train[:-1]))
    assert cosine(total(whole) - total(without), embed(train, kind)[-1]) < 0.5


def test_values_that_few_rows_have_or_that_are_not_shareable_leave_no_trace():
    (proba, table), (held, held_table) = samples.people(1000, 1), samples.people(200, 2)
    table[np.arange(3), "job"], table[np.arange(3), "age"] = "spy", 900
    table[np.arange(3, 100), "town"] = "Hidden"
    train, holdout = bc.Predictions(proba, items=table), bc.Predictions(held, items=held_table)
    tree = unseen.build(train, holdout, shareable=(table["town"] != "Hidden").to_numpy())
    [view] = tree.detector.strangeness.views
    assert [len(each.known) for each in view.checks if each.hashes] == [3, 2, 3]
    assert view.of(train[:4]).surprises.astype(bool).sum(axis=1).tolist() == [2, 2, 2, 1]
    assert not re.search("spy|Hidden|cook|Oslo", json.dumps(tree.summary()["novelty"]))


def test_one_huge_value_sets_no_stored_scale():
    (proba, table), (held, held_table) = samples.people(100, 1), samples.people(100, 2)
    table[0, "age"] = 10**9
    stored = part(bc.Predictions(proba, items=table), bc.Predictions(held, items=held_table))
    age = stored["field_checks"]["fields"][0]
    assert max(age["centre"], age["scale"], *np.abs(age["known"])) <= 64
