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


def test_labels_in_a_second_list_name_sorted_scores(tmp_path):
    table = pl.DataFrame(
        {key + "s": [[p[key] for p in row] for row in PAIRS] for key in PAIRS[0][0]}
    )
    table.write_ndjson(tmp_path / "rows.jsonl")
    for rows in (bc.read_predictions(tmp_path / "rows.jsonl"), bc.Predictions(table.to_dicts())):
        assert rows.predicted.to_list() == LABELS.to_list()
    with pytest.raises(bc.InputError, match="seem to be sorted"):
        bc.Predictions(table.drop("labels"))


def test_sparks_dense_vectors_are_lists():
    def vector(values):
        return pl.Series([{"type": 1, "size": None, "indices": None, "values": v} for v in values])

    table = {"probability": vector(PROBA.tolist()), "features": vector(LOGITS.tolist())}
    rows = bc.Predictions(pl.DataFrame(table))
    np.testing.assert_allclose(rows.proba, PROBA, rtol=1e-6)
    np.testing.assert_allclose(rows.features, LOGITS)


def test_lazy_and_arrow_tables_are_frames_and_odd_dicts_are_refused():
    for table in (TABLE.lazy(), TABLE.to_arrow()):
        assert bc.Predictions(table).predicted.to_list() == LABELS.to_list()
    for scores in (
        {"scores": PROBA, "classes": [*"abc"]},
        {"a": 0.1, "b": 0.9},
        [BY_CLASS[0], None],
    ):
        with pytest.raises(bc.InputError):
            bc.Predictions(scores)


def test_naming_the_classes_does_not_make_a_top_score_one_classs():
    table = {"label": np.where(SCORE > 0.5, "POS", "NEG"), "score": np.maximum(SCORE, 1 - SCORE)}
    for classes in (None, ["NEG", "POS"]):
        with pytest.raises(bc.InputError, match=r"never below 0\.5.*--predicted-column"):
            bc.Predictions(table, classes)


@pytest.mark.parametrize("name", ["prob_class_0", "p_no", "p_negative"])
def test_one_column_that_may_be_the_negative_classs_is_refused(name):
    table = {name: 1 - SCORE, "label": 1 * (SCORE >= 0.5)}
    with pytest.raises(bc.InputError, match="--classes 1,0"):
        bc.Predictions(table)
    assert agrees(bc.Predictions(table, [1, 0]))


def test_labels_name_the_classes_where_the_decisions_are_numbers():
    labels = np.where(SCORE > 0.3, "spam", "ham")
    rows = bc.Predictions({"label": labels, "p_spam": SCORE, "prediction": 1 * (SCORE > 0.3)})
    assert rows.classes == ("ham", "spam")
    assert agrees(rows)


def test_numpys_header_loses_no_class(tmp_path):
    np.savetxt(tmp_path / "rows.csv", LOGITS, delimiter=",", header="logit_a,logit_b,logit_c")
    assert bc.read_predictions(tmp_path / "rows.csv").classes == ("a", "b", "c")


def test_among_logits_a_usual_name_is_a_class_and_a_summary_is_none():
    assert len(bc.Predictions(named(LOGITS, "logit", "probit", "tobit")).classes) == 3
    with pytest.raises(bc.InputError, match="'logit_mean'"):
        bc.Predictions(named(LOGITS, "logit_a", "logit_b", "logit_mean"))


def test_a_comparison_of_decisions_guesses_at_no_score_beside_them(door):
    table = pl.DataFrame(
        {"predicted": 1 * (SCORE > 0.3), "score": SCORE[::-1], "confidence": SCORE}
    )
    assert bc.compare(door(table), door(table, "new")).summary()["kind"]["old"] == "classes"


def test_a_bad_first_score_is_named_by_its_line_beside_usual_names(tmp_path):
    (tmp_path / "rows.csv").write_text("y_true,p_a,p_b\na,n/a,0.5\nb,0.5,0.5\n")
    with pytest.raises(bc.InputError, match="line 2, column p_a"):
        bc.read_predictions(tmp_path / "rows.csv")


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Binary, pl.Datetime])
def test_a_key_of_any_type_shows_that_rows_are_in_two_orders(dtype):
    key = pl.int_range(300).clip(1)
    table = TABLE.with_columns(key=(key if dtype == pl.Datetime else key.cast(str)).cast(dtype))
    with pytest.raises(bc.InputError, match="same values of 'key' in another order"):
        bc.compare(table, table.reverse())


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
