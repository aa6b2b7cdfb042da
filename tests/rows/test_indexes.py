import numpy as np
import pandas as pd
import polars as pl
import pytest
import samples

import bordercase as bc

PROBA = np.array([[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]])
SCORES = pd.DataFrame(PROBA, index=["c", "a", "b"])
LABELS = pd.Series([1, 0, 0, 1], index=["a", "b", "c", "z"])


@pytest.mark.parametrize(
    ("index", "ids"),
    [
        (pd.RangeIndex(3), None),
        (pd.Index([0, 1, 2]), None),
        (pd.RangeIndex(3, name="id"), [0, 1, 2]),
        (pd.RangeIndex(5, 8), [5, 6, 7]),
        (pd.Index([2, 0, 1]), [2, 0, 1]),
        (pd.Index(["007", "7", "x"]), ["007", "7", "x"]),
        (pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]), ["a/1", "a/2", "b/1"]),
    ],
)
def test_an_index_gives_the_ids_unless_it_only_numbers_the_rows(index, ids):
    frame = pd.DataFrame(PROBA, index=index)
    for rows in (
        bc.Predictions(frame),
        bc.Predictions(PROBA, labels=frame[0] > 0.5),
        bc.Predictions.from_model(np.asarray, frame),
    ):
        assert (rows.schema.has_ids, rows.ids.to_list()) == (ids is not None, ids or [0, 1, 2])


def test_all_that_has_an_index_is_aligned_by_it():
    table = pd.DataFrame({"n": [1.0, 2.0, 3.0]}, index=["a", "b", "c"])
    given = {"labels": LABELS, "features": table, "items": {"n": table.n}, "ids": table.n * 10}
    for rows in (
        bc.Predictions(SCORES, **given),
        bc.Predictions.from_model(np.asarray, SCORES, **given),
    ):
        assert rows.labels.to_list() == [0, 1, 0]
        assert rows.features.ravel().tolist() == rows.items.fields["n"].to_list() == [3, 1, 2]
        assert rows.ids.to_list() == [30, 10, 20]


@pytest.mark.parametrize("ids", [["c", "a", "b"], SCORES.index])
def test_ids_align_a_series_where_the_scores_have_no_index(ids):
    assert bc.Predictions(PROBA, ids=ids, labels=LABELS).labels.to_list() == [0, 1, 0]


def test_an_index_that_is_passed_as_the_ids_aligns_nothing_twice():
    frame = SCORES.set_axis([2, 0, 1])
    rows = bc.Predictions.from_model(np.asarray, frame, ids=frame.index, labels=frame[1] > 0.5)
    assert rows.labels.to_list() == [False, True, False]


def test_a_mask_selects_rows_and_explanations_by_its_index():
    rows, mask = bc.Predictions(SCORES), LABELS == 1
    assert rows[mask].ids.to_list() == ["a"]
    assert bc.build_tree(rows, method="plain").explain(rows)[mask].rows.ids.to_list() == ["a"]


def test_reordering_by_mere_row_numbers_is_not_silent():
    with pytest.warns(UserWarning, match="labels was reordered"):
        rows = bc.Predictions(pd.DataFrame(PROBA), labels=pd.Series([1, 0, 0], index=[1, 2, 0]))
    assert rows.labels.to_list() == [0, 1, 0]


@pytest.mark.parametrize(
    ("scores", "options", "cause"),
    [
        (SCORES, {"labels": LABELS.drop("a")}, "that of labels lacks 'a'"),
        (SCORES, {"labels": pd.Series([0, 1, 0])}, "lacks 'c'"),
        (SCORES, {"labels": pd.concat([LABELS, LABELS])}, "repeats"),
        (SCORES.set_axis([0, 1, 0]), {}, "duplicate id 0.*reset_index"),
        (PROBA, {"labels": LABELS[:3], "items": SCORES}, "nothing tells which"),
        (PROBA, {"labels": LABELS[:3], "ids": ["a", "b", "q"]}, "lacks 'q'"),
        (PROBA, {"labels": pd.Series([0, 1, 0], [2, 1, 0]), "ids": [0, 1, 2]}, "another order"),
    ],
)
def test_what_cannot_be_aligned_is_refused(scores, options, cause):
    with pytest.raises(bc.InputError, match=cause):
        bc.Predictions(scores, **options)


def test_a_repeating_index_does_no_harm_where_there_are_ids():
    frame = SCORES.set_axis([0, 1, 0])
    assert bc.Predictions(frame, ids=[4, 5, 6], labels=frame[0] > 0.5).labels[2]


def test_shareable_and_a_comparisons_labels_are_aligned_too():
    proba, truth, _ = samples.model(300)
    scores = pd.DataFrame(proba, index=[f"r{n}" for n in range(300)])
    shareable = pd.Series(np.arange(300) < 150, scores.index)[::-1]
    for rows in (scores, bc.Predictions(proba, ids=list(scores.index))):
        cases = bc.build_tree(rows, shareable=shareable, method="plain").cases
        assert shareable[cases.ids.to_list()].all()
    answers, labels = scores.idxmax(axis=1), pd.Series(truth, scores.index)[::-1]
    summary = bc.compare(answers, answers.sample(frac=1, random_state=0), labels=labels).summary()
    assert (summary["changed"], summary["paired_by"]) == (0, "id")
    assert summary["new_accuracy"] == pytest.approx((proba.argmax(axis=1) == truth).mean())


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pd.Series, pl.Series, list, tuple])
def test_a_column_may_come_in_any_form(form):
    rows = bc.Predictions(PROBA, labels=form([1, 0, 1]), ids=form(["x", "y", "z"]))
    assert (rows.labels.to_list(), rows.ids.to_list()) == ([1, 0, 1], ["x", "y", "z"])


def test_features_are_matched_by_name_also_by_a_tree_from_its_file(tmp_path):
    proba, _, features = samples.model(300)
    frame = pd.DataFrame(features).add_prefix("f")
    rows = bc.Predictions(proba, features=frame)
    assert "feature_names" not in bc.build_tree(rows, method="plain").summary()
    bc.build_tree(rows, space="features", method="plain").save(tmp_path / "t.cases")
    tree = bc.load_tree(tmp_path / "t.cases")
    turned = tree.explain(bc.Predictions(proba, features=frame.iloc[:, ::-1]))
    assert turned.to_polars().equals(tree.explain(rows).to_polars())
    with pytest.raises(bc.InputError, match="lack the columns 'f0'"):
        tree.explain(bc.Predictions(proba, features=frame.rename(columns={"f0": "g"})))
