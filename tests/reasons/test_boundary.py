"""With a model, a boundary says what separates the two of each pair."""

import json

import numpy as np
import pytest
from applicants import (
    CLASSES,
    applicants,
    critic,
    lender,
    lender_logits,
    pictures,
    tree_for,
    viewer,
)
from libraries import needed
from sklearn.linear_model import LogisticRegression

import bordercase as bc


def test_reasons_are_the_gap_within_a_pair_and_changes_come_from_its_other_case(loan_tree):
    boundary = loan_tree.boundary(*CLASSES, model=lender)
    assert boundary.to_polars()["a_id"].equals(loan_tree.boundary(*CLASSES).to_polars()["a_id"])
    for pair, found in zip(
        boundary, json.loads(json.dumps(boundary.summary()))["pairs"], strict=True
    ):
        a, b = pair.a.item.fields, pair.b.item.fields
        weights = {each["part"]: each["weight"] for each in found["reasons"]}
        assert weights["income"] == pytest.approx((b["income"] - a["income"]) / 10_000, abs=1e-4)
        assert (weights["age"], weights["sex"], found["becomes"]) == (0, 0, "approved")
        assert lender_logits(a | {each["part"]: each["to"] for each in found["changes"]}) > 0
        for each in found["changes"]:
            assert sorted([a[each["part"]], each["to"], b[each["part"]]])[1] == each["to"]
        assert found["sentence"].startswith(f"Case {pair.a.id} is “refused” and case {pair.b.id}")
    assert " against " in boundary.sentences[0]
    assert boundary.sentence.endswith(boundary.sentences[0])
    assert boundary[1:].sentences == boundary.sentences[1:]


def test_the_form_of_the_inputs_is_found_from_the_cases(review_tree, picture_tree):
    table = applicants(300).astype({"job": "category", "sex": "category"})
    booster = needed("lightgbm").LGBMClassifier(n_estimators=10, learning_rate=0.5, verbose=-1)
    booster.fit(table, lender_logits(table) > 0)
    for tree, model in [
        (review_tree, critic),
        (picture_tree, viewer),
        (picture_tree, lambda inputs: viewer(np.moveaxis(inputs + 1, 1, 3) * 127.5)),
        (tree_for(booster, table, show=True), booster),
    ]:
        found = tree.boundary(*tree.classes, model=model, max_pairs=2).to_polars()
        assert set(found["becomes"]) == {tree.classes[1]}
        assert found["changes"].list.len().min() > 0


def test_hidden_inputs_come_from_an_example():
    tree = tree_for(lender, applicants(300), classes=CLASSES, show=["income", "debt"])
    with pytest.raises(bc.InputError, match=r"like= \(--like\).*'job'"):
        tree.boundary(*CLASSES, model=lender)
    boundary = tree.boundary(*CLASSES, model=lender, like=applicants(3))
    assert "do not show all of the model's inputs" in boundary.notes[0]
    assert {each["part"] for each in boundary.to_polars()["reasons"][0]} == {"income", "debt"}


def test_the_owners_pairs_of_rows_have_reasons_too(loan_tree):
    rows = bc.Predictions.from_model(lender, applicants(200, 2), classes=CLASSES, show=True)
    boundary = loan_tree.boundary(*CLASSES, rows, max_pairs=3, model=lender)
    assert boundary.to_polars()["becomes"].to_list() == ["approved"] * 3
    assert boundary.sentences[0].startswith("Row ")


def test_so_have_their_images(picture_tree):
    rows = bc.Predictions.from_model(viewer, pictures(20, seed=2), classes=["dark", "bright"])
    boundary = picture_tree.boundary(
        "dark",
        "bright",
        rows,
        max_pairs=1,
        model=lambda flat: viewer(255 * flat.reshape(len(flat), 28, 28, 3)),
    )
    assert boundary.to_polars()["changes"][0][0]["part"] == "row 1, column 1"


def test_an_estimator_that_was_fitted_to_an_array_gets_arrays(recwarn):
    inputs = np.random.default_rng(0).normal(size=(100, 2))
    model = LogisticRegression().fit(inputs, inputs[:, 0] > 0)
    pairs = tree_for(model, inputs, show=True).boundary(False, True, model=model, max_pairs=1)
    assert "mainly because of x0" in pairs.sentences[0]
    assert not [each for each in recwarn if "feature names" in str(each.message)]
