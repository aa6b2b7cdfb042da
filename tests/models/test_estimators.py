import numpy as np
import pandas as pd
import polars as pl
import pytest
import samples
from libraries import needed
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import bordercase as bc

from_model = bc.Predictions.from_model
RNG = np.random.default_rng(0)
TRUTH = RNG.integers(4, size=400)
INPUTS = RNG.normal(size=(400, 4)) + 1.5 * np.eye(4)[TRUTH]
FRAME = pd.DataFrame(INPUTS, columns=["a", "b c", "d", "e"])
NAMES, SEVERAL = np.array(["w", "x", "y", "z"]), (INPUTS > 0).astype(int)


def classes_of(rows):
    return rows.predicted.to_list()


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        RandomForestClassifier(5, random_state=0),
        LinearSVC(),
        RidgeClassifier(),
        SVC(),
        make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo")),
        GridSearchCV(SVC(decision_function_shape="ovo"), {"C": [1, 50]}, cv=2),
    ],
)
def test_the_class_is_what_the_estimator_predicts(model, count):
    model.fit(INPUTS, NAMES[TRUTH % count])
    probes = np.random.default_rng(1).normal(size=(2000, 4))
    method = getattr(model, "decision_function", None) or model.predict_proba
    for given in (model, method):
        assert classes_of(from_model(given, probes, batch_size=700)) == list(model.predict(probes))


@pytest.mark.parametrize("form", [list, sparse.coo_matrix, sparse.csc_array, pl.DataFrame])
@pytest.mark.filterwarnings("ignore:X has feature names")
def test_every_form_of_a_table_gives_the_same_scores_and_no_items(form):
    model = LogisticRegression().fit(INPUTS, TRUTH)
    rows = from_model(model, form(INPUTS), batch_size=70)
    assert rows.proba == pytest.approx(model.predict_proba(INPUTS), abs=1e-6)
    assert rows.items.kinds == []


def test_a_frame_gives_the_model_its_columns_and_the_rows_only_those_asked_for():
    model = LogisticRegression().fit(FRAME, TRUTH)
    wider = FRAME.iloc[:, ::-1].assign(secret="s")
    assert from_model(model, wider).proba == pytest.approx(model.predict_proba(FRAME), abs=1e-6)
    assert from_model(model, wider).items.kinds == []
    assert from_model(model, wider, show=["d"]).row(3).item.fields == {"d": INPUTS[3, 2]}
    assert from_model(model, FRAME, show=True).items.fields.columns == list(FRAME)


@pytest.mark.parametrize(
    ("frame", "show", "expected"),
    [
        (pd.DataFrame({False: [1, 2], True: [3, 4]}), ["False", "True"], {"False": 1, "True": 3}),
        (pl.DataFrame({"a": [1, 2]}), ["a", "a"], {"a": 1}),
        (pl.DataFrame({"a": [1, 2]}), [], None),
    ],
)
def test_show_takes_its_list_as_names_of_columns(frame, show, expected):
    rows = from_model(lambda _: np.full((2, 2), 0.5), frame, show=show)
    assert rows.row(0).fields == expected


def test_classes_reorder_the_models_own_or_rename_them_with_their_labels():
    model = LogisticRegression().fit(INPUTS, NAMES[TRUTH])
    assert classes_of(from_model(model, INPUTS, classes=NAMES[::-1])) == list(model.predict(INPUTS))
    rows = from_model(model.fit(INPUTS, TRUTH + 1), INPUTS, classes=NAMES, labels=TRUTH + 1)
    assert rows.labels.to_list() == list(NAMES[TRUTH])


@pytest.mark.parametrize("positive", [None, 0])
def test_an_estimators_own_threshold_is_followed(positive):
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.2, pos_label=positive)
    model.fit(INPUTS, TRUTH % 2)
    assert classes_of(from_model(model, INPUTS)) == list(model.predict(INPUTS))


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series])
def test_texts_become_the_items_unless_none_are_wanted(form):
    texts = ["red apple", "blue sea"]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, [0, 1])
    assert from_model(model, form(texts), batch_size=1).row(1).item.text == "blue sea"
    assert from_model(model, form(texts), items=None).items.kinds == []


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "targets", "cause"),
    [
        (make_pipeline(StandardScaler(), LinearRegression()), TRUTH, "regression model"),
        (RandomForestClassifier(2), SEVERAL, "multi-label model"),
        (OneVsRestClassifier(LogisticRegression()), SEVERAL, "multi-label model"),
        (RidgeClassifier(), SEVERAL, "multi-label model"),
        (MLPClassifier(4, max_iter=5), SEVERAL, "multi-label model"),
        (IsolationForest(n_estimators=2), None, "no scores for classes"),
        (KMeans(2), None, "no scores for classes"),
        (LogisticRegression(), False, "not fitted"),
        (make_pipeline(StandardScaler(), LinearSVC()), False, "not fitted"),
    ],
)
def test_what_is_no_fitted_classifier_is_refused_by_name(model, targets, cause):
    with pytest.raises(bc.InputError, match=cause):
        from_model(model if targets is False else model.fit(INPUTS, targets), INPUTS)


def test_fractional_labels_are_cross_validated_only_as_listed_classes():
    with pytest.raises(bc.InputError, match="regression"):
        from_model(GaussianNB(), INPUTS, labels=TRUTH / 2, cv=2)
    rows = from_model(GaussianNB(), INPUTS, labels=TRUTH / 2, cv=2, classes=[0, 0.5, 1, 1.5])
    assert rows.proba == pytest.approx(from_model(GaussianNB(), INPUTS, labels=TRUTH, cv=2).proba)


@pytest.mark.parametrize(
    ("library", "objective", "count"),
    [
        ("xgboost", "binary:logistic", 2),
        ("xgboost", "binary:logitraw", 2),
        ("xgboost", "multi:softprob", 4),
        ("xgboost", "multi:softmax", 4),
        ("lightgbm", "binary", 2),
        ("lightgbm", "multiclass", 4),
        ("lightgbm", "multiclassova", 4),
    ],
)
def test_a_booster_and_its_classifier_give_what_they_predict(library, objective, count):
    module, options = needed(library), {"n_estimators": 5, "objective": objective, "n_jobs": 1}
    if library == "xgboost":
        model = module.XGBClassifier(**options).fit(FRAME, TRUTH % count)
        booster, forms = model.get_booster(), [module.DMatrix(FRAME)]
        margins = model.predict(FRAME, output_margin=True)
    else:
        model = module.LGBMClassifier(verbose=-1, **options).fit(FRAME, TRUTH % count)
        booster, forms = module.Booster(model_str=model.booster_.model_to_string()), []
        margins = model.predict(FRAME, raw_score=True)
    expected = list(margins > 0 if count == 2 else margins.argmax(axis=1))
    for inputs in [FRAME.iloc[:, ::-1], INPUTS, *forms]:
        assert classes_of(from_model(booster, inputs, batch_size=150)) == expected
    assert classes_of(from_model(model, FRAME.iloc[:, ::-1])) == list(model.predict(FRAME))


def test_xgboosts_raw_margins_are_logits_though_they_come_from_predict_proba():
    model = needed("xgboost").XGBClassifier(n_estimators=3, objective="binary:logitraw", n_jobs=1)
    model.fit(INPUTS, TRUTH % 2)
    for inputs in (INPUTS, INPUTS[:1]):
        rows = from_model(model, inputs)
        assert (rows.kind, classes_of(rows)) == ("logits", list(model.predict(inputs)))


def test_an_early_stopped_booster_answers_with_its_best_round():
    model = needed("xgboost").XGBClassifier(early_stopping_rounds=8, learning_rate=1, n_jobs=1)
    model.fit(INPUTS[:200], TRUTH[:200], eval_set=[(INPUTS[200:], TRUTH[200:])], verbose=False)
    booster = model.get_booster()
    assert booster.best_iteration + 1 < booster.num_boosted_rounds()
    assert from_model(booster, INPUTS).proba == pytest.approx(model.predict_proba(INPUTS), abs=1e-6)


def test_a_regressors_predict_is_no_function_of_logits():
    with pytest.raises(bc.InputError, match="regression model"):
        from_model(LinearRegression().fit(INPUTS, TRUTH - 1).predict, INPUTS)


def test_boosters_that_are_no_classifiers_are_refused_by_name():
    xgboost, lightgbm = needed("xgboost"), needed("lightgbm")
    amounts = xgboost.XGBRegressor(n_estimators=1).fit(INPUTS, TRUTH % 2)
    labels = xgboost.XGBClassifier(n_estimators=1).fit(INPUTS, SEVERAL)
    light = lightgbm.train({"verbose": -1}, lightgbm.Dataset(INPUTS, TRUTH % 2), 1)
    for model in (amounts, amounts.get_booster(), light):
        with pytest.raises(bc.InputError, match="regression model"):
            from_model(model, INPUTS)
    for model in (labels, labels.get_booster()):
        with pytest.raises(bc.InputError, match="multi-label model"):
            from_model(model, INPUTS)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("activation", ["identity", "logistic", "relu", "tanh"])
def test_features_true_takes_a_perceptrons_last_hidden_layer(activation):
    _, labels, inputs = samples.model(100)
    network = MLPClassifier((9, 5), activation, max_iter=5, random_state=0)
    model = make_pipeline(StandardScaler(), network).fit(inputs, labels)
    rows = bc.Predictions.from_model(model, inputs, features=True)
    logits = rows.features @ network.coefs_[-1] + network.intercepts_[-1]
    np.testing.assert_allclose(samples.softmax(logits), rows.proba, atol=1e-5)
    with pytest.raises(bc.InputError, match="has none"):
        bc.Predictions.from_model(LogisticRegression().fit(inputs, labels), inputs, features=True)


def test_categories_that_a_csv_file_lost_are_asked_for():
    table = pd.DataFrame({"town": ["Lima", "Oslo"] * 20, "age": range(40)})
    model = needed("lightgbm").LGBMClassifier(n_estimators=1, n_jobs=1, verbose=-1)
    model.fit(table.astype({"town": "category"}), [0, 1] * 20)
    with pytest.raises(bc.InputError, match=r'Convert them with .astype\("category"\)'):
        bc.Predictions.from_model(model, table)
