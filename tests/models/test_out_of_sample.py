import numpy as np
import pandas as pd
import polars as pl
import pytest
from libraries import needed
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import bordercase as bc

from_model = bc.Predictions.from_model
RNG = np.random.default_rng(0)
TRUTH, WRONG = RNG.integers(3, size=600), RNG.random(600) < 0.1
INPUTS = RNG.normal(size=(600, 3)) + 4 * np.eye(3)[TRUTH]
LABELS = np.array(["a", "b", "c"])[(TRUTH + WRONG * RNG.integers(1, 3, 600)) % 3]


def test_a_forest_hides_the_errors_that_it_was_trained_on_and_cv_finds_them():
    forest = RandomForestClassifier(60, random_state=0).fit(INPUTS, LABELS)
    seen = bc.audit_labels(from_model(forest, INPUTS, labels=LABELS))
    assert seen.summary()["memorised"]
    assert "memorised" in seen.sentence
    assert "cv=5" in seen.notes[0]
    unseen = bc.audit_labels(from_model(forest, INPUTS, labels=LABELS, cv=5))
    assert not unseen.summary()["memorised"]
    assert f1_score(WRONG, unseen.suspect) > 0.85


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.coo_matrix, list])
def test_the_scores_are_those_of_scikit_learn_for_the_same_splits(form):
    model = LogisticRegression()
    rows = from_model(model, form(INPUTS), labels=LABELS, cv=KFold(3), classes=["c", "a", "b"])
    expected = cross_val_predict(model, INPUTS, LABELS, cv=KFold(3), method="predict_proba")
    assert rows.proba == pytest.approx(expected[:, [2, 0, 1]], abs=1e-4)
    assert not hasattr(model, "classes_")


def test_a_class_of_one_row_and_a_row_without_a_label_are_scored():
    texts = ["red apple", "blue sea"] * 10 + ["grey rock", "red apple"]
    labels = ["fruit", "water"] * 10 + ["stone", None]
    model = make_pipeline(CountVectorizer(), LogisticRegression())
    rows = from_model(model, texts, labels=labels, cv=5)
    assert rows.classes == ("fruit", "stone", "water")
    assert rows.row(20).probabilities["stone"] == 0
    assert rows.row(21).predicted == "fruit"


@pytest.mark.parametrize("names", [[0, 1, 2], [0, 1, 2, 3], ["a", "b", "c"]])
@pytest.mark.parametrize("piped", [False, True])
def test_xgboost_scores_a_class_of_one_row_though_it_takes_no_gap_in_its_labels(names, piped):
    model = needed("xgboost").XGBClassifier(n_estimators=3, n_jobs=1).fit(INPUTS, TRUTH)
    model = make_pipeline(StandardScaler(), model) if piped else model
    common = [names[0], *names[2:]]
    labels = [names[1], *(common[truth % len(common)] for truth in TRUTH[1:])]
    rows = from_model(model, INPUTS, labels=labels, cv=3)
    assert rows.classes == tuple(names)
    assert rows.row(0).probabilities[names[1]] == 0
    assert np.mean([rows.row(n).predicted == labels[n] for n in range(600)]) > 0.95


def test_class_weights_name_the_labels_themselves():
    model = LogisticRegression(class_weight={"a": 1, "b": 1, "c": 30})
    rows = from_model(model, INPUTS, labels=LABELS, cv=KFold(2))
    expected = model.fit(INPUTS[300:], LABELS[300:]).predict_proba(INPUTS[:300])
    assert rows.proba[:300] == pytest.approx(expected, abs=1e-4)


def test_splits_by_group_are_taken():
    splits = GroupKFold(2).split(INPUTS, groups=TRUTH == 0)
    rows = from_model(LogisticRegression(), INPUTS, labels=LABELS, cv=splits)
    assert (rows.proba[TRUTH == 0].argmax(axis=1) == 0).mean() < 0.5  # it never saw their like


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": LinearSVC()}, "predict_proba"),
        ({"labels": None}, "labels="),
        ({"labels": LABELS[:5]}, "lengths differ"),
        ({"labels": ["a"] * 600}, "two classes"),
        ({"cv": 1}, "at least 2"),
        ({"cv": [(np.arange(600), np.arange(600))]}, "never learn from a row"),
    ],
)
def test_what_cannot_be_cross_validated_is_refused(options, cause):
    given = {"model": LogisticRegression(), "inputs": INPUTS, "labels": LABELS, "cv": 5}
    with pytest.raises(bc.InputError, match=cause):
        from_model(**given | options)


def test_the_suspects_of_a_coarse_model_come_with_a_doubt():
    inputs, labels = make_classification(8000, weights=[0.97], flip_y=0, random_state=0)
    rows = bc.Predictions.from_model(KNeighborsClassifier(), inputs, cv=3, labels=labels)
    assert "look just like wrong labels" in " ".join(bc.audit_labels(rows).notes)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"cv": [1, 2]}, "cv gives no splits"), ({"cv": 2, "classes": ["a", "b"]}, "No label is one")],
)
def test_folds_that_cannot_be_made_are_named(options, cause):
    with pytest.raises(bc.InputError, match=cause):
        bc.Predictions.from_model(KNeighborsClassifier(), np.eye(4), labels=[0, 1, 0, 1], **options)
