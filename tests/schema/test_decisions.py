import numpy as np
import pandas as pd
import polars as pl
import pytest
from doors import named, one_score, read, three_classes
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import bordercase as bc
from bordercase.schema.decisions import cutoff_between, decided_scores

pytestmark = pytest.mark.usefixtures("short_search")

LOGITS, LARGEST = three_classes()
PROBA, SCORE = softmax(LOGITS, axis=1), one_score()
# The model weighs its classes, so that it says c more often than its scores do.
DECISIONS = np.array(["a", "b", "c"])[(PROBA * [1, 1, 3]).argmax(axis=1)]
OVERRULED = int((LARGEST.to_numpy() != DECISIONS).sum())
TABLE = named(PROBA, "p_a", "p_b", "p_c").with_columns(predicted=DECISIONS, label=DECISIONS)


def test_the_decision_is_the_class_and_people_see_the_models_own_scores(door):
    rows = read(door(TABLE))
    assert rows.predicted.to_list() == DECISIONS.tolist()
    assert rows.overruled == OVERRULED > 20
    np.testing.assert_allclose(rows.proba, PROBA, rtol=1e-6)


def test_every_job_follows_the_decisions_and_counts_them(door):
    rows = door(TABLE)
    tree = bc.build_tree(rows)
    explained = tree.explain(rows)
    assert explained.to_polars()["predicted"].to_list() == DECISIONS.tolist()
    for result in (tree, explained, tree.evaluate(rows), bc.audit_labels(rows)):
        assert result.summary()["overruled"] == OVERRULED
    compared = bc.compare(door(TABLE.drop("predicted"), "old"), rows).summary()
    assert (compared["changed"], compared["overruled"]["new"]) == (OVERRULED, OVERRULED)


def test_decisions_follow_their_rows_and_their_classes():
    frame = pd.DataFrame(PROBA, np.arange(300) + 5, ["a", "b", "c"])
    shuffled = pd.Series(DECISIONS, frame.index).sample(frac=1, random_state=0)
    tree = bc.build_tree(bc.Predictions(PROBA[:, ::-1], ["c", "b", "a"]))
    explained = tree.explain(bc.Predictions(frame, predicted=shuffled)[100:])
    assert explained.to_polars()["predicted"].to_list() == DECISIONS[100:].tolist()


def test_decisions_keep_their_columns_when_the_classes_are_renamed(tmp_path):
    rows = bc.Predictions(TABLE.drop("label"), ["x", "y", "z"])
    assert rows.predicted.replace([*"xyz"], [*"abc"]).to_list() == DECISIONS.tolist()
    table = pl.DataFrame({"p_spam": SCORE, "predicted": np.where(SCORE > 0.3, "spam", "ham")})
    table.write_csv(tmp_path / "new.csv")
    table.drop("predicted").write_csv(tmp_path / "train.csv")
    explained = bc.build_tree(tmp_path / "train.csv").explain(tmp_path / "new.csv")
    assert (explained.to_polars()["predicted"] == "not spam").sum() == (SCORE <= 0.3).sum()


def test_a_cutoff_that_explains_the_decisions_holds_for_later_rows(door):
    table = pl.DataFrame({"p_1": SCORE, "y_pred": 1 * (SCORE >= 0.2)})
    tree = bc.build_tree(door(table))
    assert tree.threshold == 0.2
    assert [int(each.predicted) for each in tree.explain([[0.19], [0.21], [0.6]])] == [0, 1, 1]
    moved = table.with_columns(y_pred=1 * (SCORE >= 0.7))
    later = tree.explain(door(moved, "moved")).to_polars()["predicted"]
    assert later.cast(int).to_list() == moved["y_pred"].to_list()


def test_rows_without_the_decisions_that_their_model_needs_are_told_so():
    explained = bc.build_tree(TABLE).explain(PROBA)
    assert f"{OVERRULED} rows" in explained.summary()["notes"][0]


def test_a_threshold_that_is_asked_for_comes_before_a_column(tmp_path):
    pl.DataFrame({"p_1": SCORE, "predicted": 1 * (SCORE >= 0.5)}).write_csv(tmp_path / "rows.csv")
    rows = bc.read_predictions(tmp_path / "rows.csv", threshold=0.3)
    assert rows.predicted.cast(int).to_list() == (SCORE >= 0.3).tolist()


def test_so_does_a_trees_threshold_that_its_owner_set(tmp_path):
    later = bc.Predictions(SCORE, predicted=1 * (SCORE >= 0.5))
    owned, found = (
        bc.Predictions(SCORE, threshold=0.3),
        bc.Predictions(SCORE, predicted=SCORE >= 0.3),
    )
    for train, cutoff in ((owned, 0.3), (found, 0.5)):
        bc.build_tree(train).save(tmp_path / "model.cases")
        for tree in (bc.build_tree(train), bc.load_tree(tmp_path / "model.cases")):
            predicted = tree.explain(later).to_polars()["predicted"]
            assert (tree.threshold, predicted.to_list()) == (0.3, (cutoff <= SCORE).tolist())


def test_columns_that_are_only_numbered_are_decided_on_by_their_numbers(tmp_path):
    numbers = np.searchsorted(["a", "b", "c"], DECISIONS)
    np.savez(tmp_path / "rows.npz", scores=PROBA, predicted=numbers)
    named(PROBA, "p_0", "p_1", "p_2").with_columns(predicted=numbers).write_csv(
        tmp_path / "rows.csv"
    )
    for name in ("rows.npz", "rows.csv"):
        rows = bc.read_predictions(tmp_path / name, classes=["a", "b", "c"])
        assert rows.predicted.to_list() == DECISIONS.tolist()


def test_a_decision_that_is_no_class_is_refused_by_its_row():
    decisions = np.where(np.arange(300) == 41, "?", DECISIONS)
    with pytest.raises(bc.InputError, match=r"Row 41, column predicted.*'\?' is none of"):
        bc.Predictions(TABLE.with_columns(predicted=decisions))
    with pytest.raises(bc.InputError, match=r"0 is none of 1, 2, 3"):
        bc.Predictions(PROBA, [1, 2, 3], predicted=PROBA.argmax(axis=1))


def test_decisions_in_other_words_matter_only_where_they_overrule(door):
    words = {"a": "accept", "b": "block", "c": "check"}
    harmless = TABLE.with_columns(predicted=LARGEST.replace(words))
    assert read(door(harmless)).overruled is None
    with pytest.raises(bc.InputError, match=r"'predicted' does not follow.*--ignore"):
        read(door(TABLE.with_columns(pl.col("predicted").replace(words)), "other"))


@given(st.integers(0, 99), st.integers(2, 6), st.booleans())
def test_decided_scores_are_probabilities_that_the_decision_leads(seed, classes, coarse):
    rng = np.random.default_rng(seed)
    proba = rng.dirichlet(np.ones(classes), 50)
    proba = np.float32([rng.multinomial(2, row) / 2 for row in proba] if coarse else proba)
    decisions = rng.integers(classes, size=50)
    decided = decided_scores(proba, None, decisions)
    assert decided.argmax(axis=1).tolist() == decisions.tolist()
    np.testing.assert_allclose(decided.sum(axis=1), 1, atol=1e-5)
    kept = proba.argmax(axis=1) == decisions
    np.testing.assert_array_equal(decided[kept], proba[kept])


@pytest.mark.parametrize(
    ("no", "yes", "cutoff"),
    [(0.28, 0.31, 0.3), (0.0496, 0.0507, 0.05), (0.4, 0.6, None), (0.6, 0.4, None), (0, 0, None)],
)
def test_the_cutoff_is_the_roundest_that_fits(no, yes, cutoff):
    assert cutoff_between(no, yes) == cutoff
