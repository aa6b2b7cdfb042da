import numpy as np
import pandas as pd
import polars as pl
import pytest
import samples

import bordercase as bc

TWO = [[0.9, 0.1], [0.2, 0.8]]


@pytest.mark.parametrize(
    ("scores", "options", "cause"),
    [
        ([[0.5, 0.5], [np.nan, 1]], {}, "Row 1, column 0: the score is NaN"),
        ([[np.inf, -1]], {}, "infinite"),
        ([[-1, 0], [-np.inf, -np.inf]], {}, "Row 1: every score is infinite"),
        (np.empty((0, 3)), {}, "no rows"),
        ([], {}, "no rows"),
        ([["a", "b"]], {}, "table of numbers"),
        ([[0.5, 0.5], [1]], {}, "table of numbers"),
        (np.zeros((2, 2, 2)), {}, "rows x columns"),
        ([[3, 7], [9, 1]], {}, "add up to 10.*kind"),
        ([[0.9, 0.8, 0.1]], {}, "independent sigmoids"),
        ([0.2, 7.0], {}, "7 is not a probability"),
        ([[-2, 3]], {"kind": "probabilities"}, "-2 is not a probability"),
        (TWO, {"kind": "odds"}, "kind must be"),
        (TWO, {"labels": [0]}, "labels has 1 value, but the scores have 2 rows"),
        (TWO, {"ids": [1, 2, 3]}, "ids has 3 values"),
        (TWO, {"items": ["x"]}, "items has 1 value"),
        (TWO, {"features": [[1.0]]}, "features has 1 value"),
        (TWO, {"features": [[1.0], [np.nan]]}, "Row 1: a feature is NaN"),
        (TWO, {"labels": np.eye(2)}, "one value a row"),
        (TWO, {"ids": ["a", "a"]}, "duplicate id 'a'"),
        (TWO, {"ids": ["a", None]}, "Row 1: the id is missing"),
        (TWO, {"classes": ["x", "x"]}, "Duplicate class names: 'x'"),
        (TWO, {"classes": [1, "1"]}, "Duplicate class names"),
        (TWO, {"classes": ["x", "y", "z"]}, "3 class names for scores of 2"),
        (TWO, {"labels": iter([0, 1])}, "must be a list"),
        (TWO, {"items": [b"GIF89a", b"\xff"]}, "bytes are unclear"),
        (TWO, {"items": [{"bytes": b"\xff\xd8"}] * 2}, "neither text nor a number"),
        (TWO, {"items": ["\ud800", "a"]}, "neither text nor a number"),
        (pd.DataFrame(TWO, columns=["a", "b"]), {"classes": ["b", "a"]}, "another order"),
        (TWO, {"threshold": 1.0}, "between 0 and 1"),
        ([[0.2, 0.3, 0.5]], {"threshold": 0.3}, "two classes"),
        (TWO, {"items": np.zeros((2, 784))}, "not images"),
        (pd.DataFrame(TWO), {"labels": pd.Series([0, 1], index=[1, 7])}, "different indexes"),
    ],
)
def test_bad_input_is_refused_with_its_cause(scores, options, cause):
    with pytest.raises(bc.InputError, match=cause):
        bc.Predictions(scores, **options)


PROBA = np.array([[0.7, 0.3, 0.0], [0.1, 0.25, 0.65]])
with np.errstate(divide="ignore"):
    LOGS = np.log(PROBA)


@pytest.mark.parametrize(
    ("scores", "kind"),
    [
        (PROBA.astype(np.float16), "probabilities"),
        (PROBA * 100, "probabilities"),
        (PROBA * (1 + 1e-6) - 1e-9, "probabilities"),
        (np.asfortranarray(PROBA), "probabilities"),
        (pl.DataFrame(PROBA), "probabilities"),
        (LOGS, "logits"),
        (LOGS + 1000, "logits"),
        (LOGS.astype(np.float16), "logits"),
    ],
)
def test_every_form_of_the_same_scores_gives_the_same_probabilities(scores, kind):
    rows = bc.Predictions(scores)
    assert rows.kind == kind
    np.testing.assert_allclose(rows.proba, PROBA, atol=1e-3)
    assert 0 <= rows.proba.min() <= rows.proba.max() <= 1


def test_rounding_may_cost_many_classes_much_of_their_sum():
    rounded = np.round([[0.696] + [0.004] * 76], 2)
    assert bc.Predictions(rounded).kind == "probabilities"
    with pytest.raises(bc.InputError, match="add up to"):
        bc.Predictions(rounded + 0.000123)


@pytest.mark.parametrize("scores", [[[0.5 - 1e-12, 0.5 + 1e-12]], [[-1e-12, 0.0, -5.0]]])
def test_a_lead_too_small_for_32_bits_still_decides(scores):
    assert bc.Predictions(scores).row(0).predicted == 1


def test_one_column_is_decided_at_the_threshold_and_shown_as_it_was():
    rows = bc.Predictions([0.1, 0.29, 0.3, 0.45, 1.0], ["ok", "fraud"], threshold=0.3)
    assert [rows.row(n).predicted for n in range(5)] == ["ok", "ok", "fraud", "fraud", "fraud"]
    assert rows.row(3).probabilities == pytest.approx({"ok": 0.55, "fraud": 0.45})


@pytest.mark.parametrize(
    ("classes", "labels", "codes"),
    [
        ([0, 1], [1.0, np.nan], [1, -1]),
        ([0, 1], ["1", "seven"], [1, -2]),
        (["foo", "101"], [101, "foo"], [1, 0]),
        (["1.1", "1.10"], ["1.10", "1.100"], [1, -2]),
        (["a", "nan"], ["a", float("nan")], [0, -1]),
        ([False, True], [1, 0], [1, 0]),
        (["a", "b"], pd.Series(["b", pd.NA], dtype="string"), [1, -1]),
        (["a", "b"], pl.Series(["b", None], dtype=pl.Categorical), [1, -1]),
        (["a", "b"], [None, None], [-1, -1]),
    ],
)
def test_labels_match_as_text_and_then_as_numbers(classes, labels, codes):
    assert bc.Predictions(TWO, classes, labels=labels).label_codes.tolist() == codes


def test_selected_rows_keep_their_numbers():
    rows = bc.Predictions(samples.model(10)[0])
    assert not rows.schema.has_ids
    assert rows[4:][::2].ids.to_list() == [4, 6, 8]
    assert rows[4:][[1, -1]].ids.to_list() == [5, 9]


def test_later_edits_of_the_scores_do_not_reach_the_predictions():
    scores = np.array(TWO, np.float32)
    rows = bc.Predictions(scores)
    scores[:] = 0.5
    assert rows.row(1).predicted == 1
