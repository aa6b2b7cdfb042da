import json

import naive
import numpy as np
import pandas as pd
import polars as pl
import pytest
import samples

import bordercase as bc

COLUMNS = "id predicted runner_up margin support_id support_distance rival_id final_id agrees path"


def test_the_table_says_what_a_slow_search_finds(tree, new):
    table = tree.explain(new[:200]).to_polars()
    assert table.columns[:10] == COLUMNS.split()
    cases, ids, classes = tree.cases.proba, tree.cases.ids.to_list(), tree.flat.classes
    for point, line in zip(new.proba, table.iter_rows(named=True), strict=False):
        own, second, margin = naive.top_two(point)
        path = naive.descent(point, cases, tree.parents)
        support, rival = (
            naive.nearest(point, cases, naive.of_class(classes, c)) for c in (own, second)
        )
        assert (line["predicted"], line["runner_up"]) == (new.classes[own], new.classes[second])
        assert (line["support_id"], line["rival_id"]) == (ids[support], ids[rival])
        assert line["path"] == [ids[case] for case in path]
        assert (line["final_id"], line["agrees"]) == (ids[path[-1]], classes[path[-1]] == own)
        assert line["margin"] == pytest.approx(margin)
        assert line["support_distance"] == pytest.approx(
            naive.distance(point, cases[support]), abs=1e-6
        )


def test_one_explanation_is_its_line_of_the_table(tree, new):
    explained = tree.explain(new)
    for position in (0, 17, -1):
        line, one = explained.to_polars().row(position, named=True), explained[position]
        assert {name: getattr(one, name) for name in COLUMNS.split()} == {
            name: line[name] for name in COLUMNS.split()
        }
        assert json.loads(json.dumps(one.summary()))["path"] == one.path
    assert explained.by_id("r2-00017").position == 17


@pytest.mark.parametrize("decided", [False, True])
def test_one_explanations_summary_is_that_of_a_batch_of_one_with_its_line(decided):
    train = bc.Predictions(np.eye(4)[:3], list("abcd"), items=["a cat", "a dog", "an owl"])
    tree = bc.build_tree(train, shareable=[True, True, False])
    scores = np.random.default_rng(0).dirichlet([0.5] * 4, 40)
    texts, predicted = ["a cat", None, "zebra", "dogs"] * 10, list("aabcd") * 8
    explained = tree.explain(
        bc.Predictions(scores, list("abcd"), items=texts, predicted=predicted if decided else None)
    )
    for at, one in enumerate(explained):
        alone = explained[at : at + 1]
        expected = alone.summary() | alone.to_polars().row(0, named=True)
        assert {name: one.summary()[name] for name in expected} == expected
    assert explained.to_polars()["note"].n_unique() > 3


def test_the_result_slices_like_a_sequence(tree, new):
    explained = tree.explain(new)
    table = explained.to_polars()
    assert explained[10:30:3].to_polars().equals(table[10:30:3])
    assert explained[explained.contested].to_polars().equals(table.filter(pl.col("margin") < 0.5))
    assert [each.id for each in explained[:2]] == ["r2-00000", "r2-00001"]
    assert explained[:0].summary()["rows"] == len(explained[:0].to_polars()) == 0
    with pytest.raises(IndexError):
        explained[len(new)]


def test_chunks_change_nothing(tree, new, monkeypatch):
    whole = tree.explain(new).to_polars()
    monkeypatch.setattr("bordercase.rows.predictions.CHUNK_CELLS", 700)
    assert tree.explain(new).to_polars().equals(whole)


def test_where_the_tree_disagrees_the_models_class_is_still_explained():
    tree = bc.build_tree([[0.55, 0.45], [0.0, 1.0]])
    one = tree.explain([[0.4, 0.6]])[0]
    assert (one.predicted, one.support_id, one.final_id, one.agrees) == (1, 1, 0, False)
    assert "The tree disagrees" in one.sentence


def test_it_says_when_no_case_is_near():
    near, far = bc.build_tree(np.eye(3)).explain([[0.9, 0.1, 0.0], [0.4, 0.3, 0.3]])
    assert (near.far, near.caveats) == (False, [])
    assert far.far
    assert "No case is near" in far.sentence
    assert "scored like" not in far.sentence
    assert "No case is near" in far.to_polars()["note"][0]


def test_a_class_without_a_case_gives_a_null_and_the_reason():
    tree = bc.build_tree(bc.Predictions(np.eye(4)[:3], list("abcd")), shareable=[True, True, False])
    one = tree.explain([0.0, 0.0, 0.7, 0.3])[0]
    line = one.to_polars().row(0, named=True)
    assert [line[name] for name in ("support_id", "support_distance", "rival_id")] == [None] * 3
    for text in (one.sentence, line["note"]):
        assert "no “c” case: no training row of that class may be shared" in text
        assert "no “d” case: the model predicted that class for no training row" in text


def test_bare_scores_and_other_column_orders_give_the_same_explanations(tree, new):
    expected = tree.explain(new).to_polars().drop("id")
    frame = pd.DataFrame(new.proba, columns=new.classes)
    for rows in (
        new.proba,
        frame[["owl", "cat", "fox", "dog"]],
        pl.DataFrame({f"p_{name}": frame[name].to_numpy() for name in reversed(new.classes)}),
        bc.Predictions(new.proba[:, ::-1], new.classes[::-1]),
    ):
        assert tree.explain(rows).to_polars().drop("id").equals(expected)
    for row in (new.proba[0], frame.iloc[0][::-1]):
        assert tree.explain(row).to_polars().drop("id").equals(expected[:1])


def test_classes_and_ids_come_back_as_they_were_given():
    rows = bc.Predictions(np.eye(2), [101, "foo"], ids=[7, 8])
    one = bc.build_tree(rows).explain(bc.Predictions([[0.1, 0.9]], ["foo", "101"], ids=["007"]))[0]
    assert (one.id, one.predicted, one.runner_up, one.support_id) == ("007", 101, "foo", 7)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (np.eye(3), "has 4 classes, but the rows have scores for 3"),
        (bc.Predictions(np.eye(4), ["cat", "dog", "fox", "hen"]), "lack 'owl'.*has no 'hen'"),
        (bc.Predictions(np.eye(5), [*samples.CLASSES, "hen"]), "has no 'hen'"),
        (np.empty((0, 4)), "no rows"),
    ],
)
def test_rows_of_another_model_are_refused(tree, rows, cause):
    with pytest.raises(bc.InputError, match=cause):
        tree.explain(rows)


def test_a_tree_in_feature_space_needs_the_features(train):
    with pytest.raises(bc.InputError, match="7 features, but these rows have none"):
        bc.build_tree(train[:50], space="features").explain(train.proba)


def test_a_tree_applies_its_threshold_to_later_rows():
    tree = bc.build_tree(bc.Predictions(np.linspace(0, 1, 99), ["ok", "fraud"], threshold=0.3))
    later = np.array([0.1, 0.31, 0.45])
    swapped = bc.Predictions(np.c_[later, 1 - later], ["fraud", "ok"])
    for rows in (later, swapped, pl.DataFrame({"p_ok": 1 - later})):
        assert tree.explain(rows).to_polars()["predicted"].to_list() == ["ok", "fraud", "fraud"]
    assert (
        "“fraud” (45%) rather than “ok” (55%) at its threshold of 30%"
        in tree.explain(later)[2].sentence
    )
    with pytest.raises(bc.InputError, match=r"threshold 0\.6, but the tree at 0\.3"):
        tree.explain(bc.Predictions(later, threshold=0.6))
    with pytest.raises(bc.InputError, match="one row of two classes or two rows"):
        tree.explain([0.4, 0.6])


def test_pandas_gets_the_same_table_with_whole_numbers_for_ids():
    tree = bc.build_tree(np.eye(3)[:2])
    frame = tree.explain(np.eye(3)).to_pandas()
    assert frame["support_id"].tolist() == [0, 1, pd.NA]
    assert frame["path"][1] == tree.explain(np.eye(3))[1].path


def test_columns_called_0_and_1_are_names_where_the_trees_classes_are():
    tree = bc.build_tree(bc.Predictions(np.eye(2), [1, 0], ids=[3.0, 4.0]))
    assert tree.explain(pd.DataFrame({0: [0.9], 1: [0.1]}))[0].predicted == 0
    assert "itself a case" in tree.explain(tree.cases).by_id(3).sentence
