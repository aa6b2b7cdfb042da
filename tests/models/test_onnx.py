import numpy as np
import pandas as pd
import polars as pl
import pytest
from onnx_models import (
    INPUTS,
    LABELS,
    PEOPLE,
    TRUTH,
    converted,
    network,
    of_colours,
    of_people,
    onnx,
    onnxruntime,
)
from scipy.special import softmax
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

import bordercase as bc

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
from_model = bc.Predictions.from_model


def classes_of(rows):
    return rows.predicted.to_list()


@pytest.mark.parametrize("labels", [LABELS, TRUTH + 1, TRUTH % 2])
@pytest.mark.parametrize(
    "options", [{}, {"zipmap": False}, {"zipmap": False, "output_class_labels": True}]
)
def test_a_converted_model_has_the_scores_and_classes_of_the_original(tmp_path, labels, options):
    model = LogisticRegression().fit(INPUTS, labels)
    (tmp_path / "m.onnx").write_bytes(converted(model, INPUTS, **options))
    rows = from_model(tmp_path / "m.onnx", INPUTS.astype(float), batch_size=40)
    assert rows.classes == tuple(model.classes_)
    assert rows.proba == pytest.approx(model.predict_proba(INPUTS), abs=1e-5)


@pytest.mark.parametrize("labels", [LABELS, TRUTH % 2])
@pytest.mark.parametrize("model", [LinearSVC(), SVC(), SVC(decision_function_shape="ovo")])
def test_decisions_give_the_class_that_the_model_predicts_or_are_refused(model, labels):
    file = converted(model.fit(INPUTS, labels), INPUTS)
    if getattr(model, "decision_function_shape", "") == "ovo" and len(model.classes_) > 2:
        with pytest.raises(bc.InputError, match="contradict"):
            from_model(file, INPUTS)
    else:
        rows = from_model(file, INPUTS)
        assert len(model.classes_) > 2 or rows.row(0).probabilities == pytest.approx(
            from_model(model, INPUTS).row(0).probabilities, abs=1e-4
        )
        assert classes_of(rows) == list(model.predict(INPUTS))


@pytest.mark.parametrize("own", [[0, 1], [1, 2], ["no", "yes"]])
@pytest.mark.parametrize("use", ["own", "reordered", "renamed"])
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (SVC(), {"zipmap": False}),
        (LinearSVC(), {}),
        (SGDClassifier(random_state=0), {"zipmap": False}),
        (SVC(probability=True, class_weight="balanced", random_state=0), {}),
        (SVC(probability=True, class_weight="balanced", random_state=0), {"zipmap": False}),
    ],
)
def test_the_label_output_is_the_class_under_any_names(model, options, use, own):
    noisy = (TRUTH == 0) & (np.arange(90) % 2 == 0)
    file = converted(model.fit(INPUTS, np.array(own)[noisy * 1]), INPUTS, **options)
    given = {"own": None, "reordered": own[::-1], "renamed": ["ham", "spam"]}[use]
    if use == "reordered" and isinstance(model, LinearSVC):
        with pytest.raises(bc.InputError, match="Put that class second"):
            from_model(file, INPUTS, classes=given)
        return
    rows, original = (from_model(each, INPUTS, classes=given) for each in (file, model))
    names = given if use == "renamed" else own
    assert classes_of(rows) == [names[own.index(label)] for label in model.predict(INPUTS)]
    assert rows.classes == original.classes
    assert rows.proba == pytest.approx(original.proba, abs=0.01)


@pytest.mark.parametrize(
    ("model", "own", "given"),
    [
        (SVC(), [0, 1], ["ham", "spam"]),
        (SVC(), ["ham", "spam"], ["ham", "spam"]),
        (SGDClassifier(random_state=0), [1, 2], ["ham", "spam"]),
        (LogisticRegression(), [1, 2], ["ham", "spam"]),
        (LinearSVC(), [1, 2], [1, 2]),
    ],
)
def test_a_single_row_gets_the_class_and_scores_that_it_has_among_others(model, own, given):
    model.fit(INPUTS, np.array(own)[TRUTH % 2])
    options = {} if isinstance(model, LinearSVC) else {"zipmap": False}
    session = onnxruntime.InferenceSession(converted(model, INPUTS, **options))
    together = from_model(session, INPUTS[:30], classes=given)
    alone = [from_model(session, row[None], classes=given) for row in INPUTS[:30]]
    assert [rows.row(0).predicted for rows in alone] == classes_of(together)
    assert np.vstack([rows.proba for rows in alone]) == pytest.approx(together.proba, abs=1e-5)


@pytest.mark.parametrize("dtype", ["float64", "float32", "Int64", "string"])
def test_a_gap_in_a_column_of_codes_leaves_the_other_codes_as_they_are(dtype):
    texts = pd.DataFrame({"code": ["", *map(str, TRUTH[1:] + 7)]})
    columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["code"]))
    model = make_pipeline(columns, LogisticRegression()).fit(texts, LABELS)
    codes = pd.DataFrame({"code": pd.array([None, *TRUTH[1:] + 7], "Int64").astype(dtype)})
    rows = from_model(converted(model, texts), codes)
    assert rows.proba == pytest.approx(model.predict_proba(texts), abs=1e-5)


def test_a_lone_input_takes_the_whole_table_though_a_column_has_its_name():
    model = LogisticRegression().fit(INPUTS, LABELS)
    rows = from_model(converted(model, INPUTS), pd.DataFrame(INPUTS, columns=["x", "y", "z"]))
    assert rows.proba == pytest.approx(model.predict_proba(INPUTS), abs=1e-5)


def test_columns_are_found_under_the_names_that_the_converter_gave_them():
    frame = pd.DataFrame(INPUTS, columns=["1stFloor", "2+ rooms", "größe (m²)"])
    columns = make_column_transformer((StandardScaler(), list(frame)))
    model = make_pipeline(columns, LogisticRegression()).fit(frame, LABELS)
    rows = from_model(converted(model, frame), frame.iloc[:, ::-1])
    assert rows.proba == pytest.approx(model.predict_proba(frame), abs=1e-5)


@pytest.mark.parametrize("inputs", [PEOPLE.iloc[:, ::-1], pl.DataFrame(PEOPLE.to_dict("list"))])
def test_named_inputs_come_from_the_columns_of_their_names(inputs):
    model, file = of_people()
    rows = from_model(onnx.load_from_string(file), inputs, batch_size=40)
    assert rows.proba == pytest.approx(model.predict_proba(PEOPLE), abs=1e-5)


@pytest.mark.parametrize("rows", [1, 4, "any"])
def test_a_fixed_batch_takes_any_number_of_rows_with_channels_first_or_last(rows):
    images = np.random.default_rng(0).random((10, 3, 4, 6))
    for given in (images, images.transpose(0, 2, 3, 1)):
        scored = from_model(of_colours(rows), given, features="pooled", batch_size=7)
        assert scored.proba == pytest.approx(softmax(images.mean((2, 3)), axis=1), abs=1e-6)
        assert scored.features == pytest.approx(images.mean((2, 3)), abs=1e-6)


@pytest.mark.parametrize("operator", ["Identity", "Sigmoid"])
def test_a_lone_small_logit_is_told_from_a_probability(operator):
    model = network([(operator, "x", "y")], {"x": ["rows", 1]}, {"y": ["rows", 1]})
    assert from_model(model, [[0.3]]).proba[0, 1] == pytest.approx(1 / (1 + np.exp(-0.3)))


def test_what_cannot_be_run_is_refused_with_its_cause():
    unlisted = converted(LogisticRegression().fit(INPUTS, TRUTH + 1), INPUTS, zipmap=False)
    several = RandomForestClassifier(2).fit(INPUTS, (INPUTS > 0).astype(int))
    for model, inputs, cause in [
        (converted(LinearRegression().fit(INPUTS, TRUTH), INPUTS), INPUTS, "regression model"),
        (converted(several, INPUTS, zipmap=False), INPUTS, "multi-label model"),
        (unlisted, INPUTS[:1], "does not list its 3 classes"),
        (unlisted, INPUTS[:, :2], "takes 3 values a row, but these have 2"),
        (unlisted, PEOPLE, "takes numbers"),
        (of_people()[1], PEOPLE[["kids"]], "no column is 'net_pay', 'town'"),
        (of_people()[1], PEOPLE.assign(kids=0.5), "takes int64"),
        ("gone.onnx", INPUTS, "no such ONNX file"),
        ("model.joblib", INPUTS, "Load the model in Python"),
        (__file__, INPUTS, "cannot be opened as an ONNX model"),
    ]:
        with pytest.raises(bc.InputError, match=cause):
            from_model(model, inputs)
