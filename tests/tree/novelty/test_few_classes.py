"""With three or four classes, scores give away less of how they were saved, and repeat often."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import bordercase as bc


def scored(model, classes, spread):
    inputs, labels = make_blobs(
        12000, n_features=10, centers=classes, cluster_std=spread, random_state=0
    )
    return model.fit(inputs[:3000], labels[:3000]).predict_proba(inputs), labels


def tree_of(train, holdout):
    return bc.build_tree(train, holdout=holdout, method="plain", max_cases=30)


def test_one_clipped_score_in_a_row_does_not_inflate_the_rate():
    proba, _ = scored(LogisticRegression(), 4, 2)
    tree, later = tree_of(proba[:3000], proba[3000:8000]), proba[8000:]
    for saved in (later.clip(1e-7, 1), np.log(later + 1e-9), np.log(later.round(6) + 1e-12)):
        assert tree.novelty(saved).summary()["novel"] <= 0.015 * len(later)


def test_a_shuffled_part_of_a_forests_training_rows_is_no_holdout():
    proba, _ = scored(RandomForestClassifier(30, random_state=0), 3, 3)
    assert tree_of(proba[:3000], proba[3000:4500]).detector.holdout_rows == 1500
    with pytest.raises(bc.InputError, match="repeats the training set"):
        tree_of(proba[:3000], proba[np.random.default_rng(0).permutation(3000)[:1500]])


def test_a_holdout_with_its_columns_in_another_order_is_refused():
    proba, labels = scored(LogisticRegression(), 4, 2)
    train = bc.Predictions(proba[:3000], labels=labels[:3000])
    with pytest.raises(bc.InputError, match="order of its score columns"):
        tree_of(train, bc.Predictions(proba[3000:, ::-1], labels=labels[3000:]))
