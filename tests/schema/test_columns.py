import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from doors import named, one_score, read, three_classes
from scipy.special import softmax

import bordercase as bc

LOGITS, LABELS = three_classes()
PROBA, SCORE = softmax(LOGITS, axis=1), one_score()
TABLE = named(PROBA, "p_a", "p_b", "p_c")


def agrees(rows):
    return (rows.label_codes == rows.decided.argmax(axis=1)).all()


@pytest.mark.parametrize("name", ["y_true", "Actual", "target"])
def test_labels_are_found_by_their_usual_names(door, name):
    assert agrees(read(door(TABLE.with_columns(LABELS.alias(name)))))


def test_two_columns_that_could_be_the_labels_are_refused_by_name(door):
    table = TABLE.with_columns(actual=LABELS, target=LABELS.reverse())
    with pytest.raises(bc.InputError, match=r"'actual', 'target'.*--label-column"):
        read(door(table))


def test_a_roles_own_name_comes_before_its_usual_ones():
    assert agrees(bc.Predictions(TABLE.with_columns(label=LABELS, y_true=LABELS.reverse())))


def test_an_export_of_scikit_learn_needs_no_options(door):
    decided = (SCORE >= 0.5).astype(int)
    rows = read(door(pl.DataFrame({"y_true": decided, "y_pred": decided, "y_prob": SCORE})))
    assert list(map(str, rows.classes)) == ["0", "1"]
    assert agrees(rows)
    np.testing.assert_allclose(rows.proba[:, 1], SCORE, rtol=1e-6)


@pytest.mark.parametrize("form", ["p{}", "y_pred_proba_{}", "{}_prob", "P({})"])
def test_what_the_score_columns_share_is_dropped_where_the_labels_then_match(door, form):
    classes = ["cat", "car", "cart"]  # which begin alike themselves
    labels = LABELS.replace(["a", "b", "c"], classes)
    rows = read(door(named(PROBA, *map(form.format, classes)).with_columns(label=labels)))
    assert list(rows.classes) == classes
    assert agrees(rows)


def test_without_labels_a_tree_says_what_to_drop():
    tree = bc.build_tree(bc.Predictions(PROBA, ["a", "b", "c"]))
    table = named(PROBA, "out_a", "out_b", "out_c").select("out_c", "out_a", "out_b")
    assert tree.explain(table).to_polars()["predicted"].to_list() == LABELS.to_list()


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), ("No", "Yes"), (9, 10)])
def test_the_labels_name_the_classes_of_one_score_column(door, labels):
    order = np.argsort(SCORE)  # so that the first rows show only one of them
    score = np.repeat(SCORE[order], 8)
    table = pl.DataFrame({"probability": score, "label": np.array(labels)[1 * (score > 0.5)]})
    rows = read(door(table))
    assert list(map(str, rows.classes)) == list(map(str, labels))
    assert agrees(rows)


def test_so_they_do_for_an_array():
    rows = bc.Predictions(SCORE, labels=np.where(SCORE > 0.5, 2, 1))
    assert rows.classes == (1, 2)
    assert agrees(rows)


def test_words_in_no_natural_order_need_the_decisions_or_an_option(tmp_path):
    table = pl.DataFrame({"score": SCORE, "label": np.where(SCORE > 0.5, "ham", "spam")})
    table.write_csv(path := tmp_path / "rows.csv")
    with pytest.raises(bc.InputError, match=r"score of '\w+am' or of '\w+am'.*--classes"):
        bc.read_predictions(path)
    assert agrees(bc.read_predictions(path, classes=["spam", "ham"]))
    assert bc.Predictions(table.with_columns(y_pred="label")).classes == ("spam", "ham")


@pytest.mark.parametrize("classes", [(0, 1), ("stay", "leave")])
def test_the_score_of_the_predicted_class_is_read_as_such(door, classes):
    decided = np.array(classes)[1 * (SCORE > 0.5)]
    top = np.maximum(SCORE, 1 - SCORE)
    table = pl.DataFrame({"label": decided, "prediction_label": decided, "prediction_score": top})
    rows = read(door(table))
    second = list(map(str, rows.classes)).index(str(classes[1]))
    np.testing.assert_allclose(rows.proba[:, second], SCORE, atol=1e-6)
    assert agrees(rows)
    assert rows.overruled == 0


def test_where_such_a_score_is_too_little_it_is_refused_by_that_name():
    top = np.maximum(SCORE, 1 - SCORE)
    low_cutoff = 1 * (SCORE > 0.3)
    for table in (
        {"predicted": LABELS, "confidence": PROBA.max(axis=1)},
        {"label": 1 * (SCORE > 0.5), "score": top},
        {"predicted": low_cutoff, "score": np.where(low_cutoff, SCORE, 1 - SCORE)},
    ):
        with pytest.raises(bc.InputError, match="score of each row's predicted class"):
            bc.Predictions(pl.DataFrame(table))


def test_models_that_give_a_class_and_a_confidence_can_still_be_compared(door):
    table = pl.DataFrame({"predicted": LABELS, "confidence": PROBA.max(axis=1)})
    changed = table.with_columns(pl.col("predicted").replace("a", "d"))
    assert bc.compare(door(table), door(changed, "new")).changed == (LABELS == "a").sum()


@pytest.mark.parametrize("row", [3, 1700])
@pytest.mark.parametrize("columns", [["p_a", "p_b", "p_c"], ["score_a"]])
def test_a_marker_among_probabilities_is_refused_by_its_row(door, row, columns):
    proba = np.tile(PROBA, (7, 1))[:2000, : len(columns)]
    proba[row] = -1
    place = rf"(?i)(line {row + 1}|line {row + 2}|row {row}|row {row % 667}|row {row - 1334})\b"
    with pytest.raises(bc.InputError, match=f"{place}.*-1 is not a probability"):
        read(door(named(proba, *columns)))


def test_so_is_one_that_fills_most_rows():
    with pytest.raises(bc.InputError, match="Row 0: -1 is not"):
        bc.Predictions(np.where(np.arange(300)[:, None] < 200, -1, PROBA))


def test_logits_whose_first_rows_are_all_positive_are_logits(door):
    logits = np.linspace(9, -1, 3000)
    assert read(door(pl.DataFrame({"score_yes": logits}))).kind == "logits"


@pytest.mark.parametrize(
    "stray",
    [
        np.arange(300) + 1,
        LOGITS.max(axis=1),
        np.abs(LOGITS).min(axis=1),
    ],
    ids=["rank", "max", "margin"],
)
def test_a_column_that_only_shares_the_scores_prefix_is_no_class(door, stray):
    table = named(LOGITS, "score_a", "score_b", "score_c").with_columns(score_x=stray, label=LABELS)
    with pytest.raises(bc.InputError, match=r"'score_x'.*--scores"):
        read(door(table))


def test_a_class_that_no_row_is_labelled_with_stays_a_class():
    rare = named(LOGITS, "score_a", "score_b", "score_c").with_columns(score_d=LOGITS[:, 0] - 5)
    assert bc.Predictions(rare, labels=LABELS).classes == ("a", "b", "c", "d")


def test_measurements_are_no_logits(door):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal([3e5, 0, 40], [5e4, 2, 9], (50, 3)), ["price", "growth", "age"])
    with pytest.raises(bc.InputError, match=r"(?i)no score"):
        read(door(table))
    with pytest.raises(bc.InputError, match="no scores"):
        bc.Predictions(table.to_numpy())
    assert bc.Predictions(table, kind="logits").kind == "logits"


PAIRS = [[{"label": "abc"[c], "score": float(row[c])} for c in np.argsort(-row)] for row in PROBA]
BY_CLASS = [dict(zip("abc", row.tolist(), strict=True)) for row in PROBA]


@pytest.mark.parametrize("cells", [PAIRS, BY_CLASS], ids=["pairs", "objects"])
@pytest.mark.parametrize("door", ["jsonl", "parquet", "folder", "polars", "pandas"], indirect=True)
def test_one_column_may_hold_all_the_scores_with_their_classes(door, cells):
    rows = read(door(pl.DataFrame({"output": cells, "label": LABELS})))
    assert rows.classes == ("a", "b", "c")
    np.testing.assert_allclose(rows.proba, PROBA, rtol=1e-6)


def test_or_as_a_bare_list_beside_an_embedding(tmp_path):
    table = pl.DataFrame({"logits": LOGITS.tolist(), "vector": LOGITS.tolist()})
    table.with_columns(label=LOGITS.argmax(axis=1)).write_parquet(tmp_path / "rows.parquet")
    rows = bc.read_predictions(tmp_path / "rows.parquet")
    assert (rows.classes, rows.kind) == ((0, 1, 2), "logits")
    assert agrees(rows)


def test_pythons_lists_of_pairs_are_scores():
    tuples = [[tuple(pair.values()) for pair in row] for row in PAIRS]
    for scores in (PAIRS, BY_CLASS, tuples, pd.Series(PAIRS)):
        rows = bc.Predictions(scores)
        assert rows.classes == ("a", "b", "c")
        np.testing.assert_allclose(rows.proba, PROBA, rtol=1e-6)


def test_a_row_that_lacks_a_classs_score_is_refused():
    with pytest.raises(bc.InputError, match=r"Row 7.*each of the classes.*top_k=None"):
        bc.Predictions([row[:2] if n == 7 else row for n, row in enumerate(PAIRS)])


def test_sparse_features_are_made_dense_up_to_a_limit():
    sparse = scipy.sparse.random(300, 20, 0.2, format="csr", random_state=0)
    dense = bc.Predictions(PROBA, features=sparse).features
    np.testing.assert_allclose(dense, sparse.toarray(), rtol=1e-6)
    with pytest.raises(bc.InputError, match="sparse matrix"):
        bc.Predictions(PROBA, features=scipy.sparse.csr_array((300, 10**7)))


def test_arrays_are_found_by_their_usual_names_too(tmp_path):
    np.savez(tmp_path / "rows.npz", logits=np.abs(LOGITS), y_true=np.abs(LOGITS).argmax(axis=1))
    rows = bc.read_predictions(tmp_path / "rows.npz")
    assert rows.kind == "logits"
    assert agrees(rows)


def test_a_misspelt_attribute_is_not_replaced():
    with pytest.raises(TypeError, match="'lables'"):
        bc.Predictions(PROBA).replace(lables=None)
