"""Whatever its scores favour, a row's class is the one that the model itself predicts."""

import numpy as np
import pandas as pd
import pytest
from libraries import needed
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    TunedThresholdClassifierCV,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils import all_estimators

import bordercase as bc
from bordercase.models.scikit_learn import BY_LARGEST_PROBABILITY

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
from_model = bc.Predictions.from_model
RNG = np.random.default_rng(0)
TRUTH = RNG.choice(3, 300, p=[0.75, 0.15, 0.1])
INPUTS = RNG.normal(size=(300, 3)) + 1.2 * np.eye(3)[TRUTH]
TWO, THREE = np.where(TRUTH == 1, "spam", "ham"), np.array(["a", "b", "c"])[TRUTH]


class Costly(ClassifierMixin, BaseEstimator):
    """Its later classes cost more to miss, and it answers in a column, as CatBoost does."""

    def fit(self, inputs, labels):
        self.inner_ = LogisticRegression().fit(inputs, labels)
        self.classes_ = self.inner_.classes_
        return self

    def predict_proba(self, inputs):
        return self.inner_.predict_proba(inputs)

    def predict(self, inputs):
        costs = 1 + 3 * np.arange(len(self.classes_))
        return self.classes_[(self.predict_proba(inputs) * costs).argmax(axis=1), None]


class Handmade:
    """Its inputs are its probabilities of the second class."""

    def __init__(self, predict, classes=None):
        self.predict, self.classes_ = predict, classes

    def predict_proba(self, inputs):
        return np.column_stack([1 - inputs, inputs])


def fixed(**options):
    return FixedThresholdClassifier(LogisticRegression(), threshold=0.2, **options)


def classes_of(rows):
    return rows.predicted.to_list()


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (fixed(), TWO),
        (fixed(pos_label="ham"), TWO),
        (TunedThresholdClassifierCV(LinearSVC(), cv=2, thresholds=20), TWO),
        (StackingClassifier([("plain", LogisticRegression())], fixed(), cv=2), TWO),
        (GridSearchCV(make_pipeline(StandardScaler(), fixed()), {}, cv=2), TWO),
        (SVC(probability=True, class_weight="balanced", random_state=0), TWO),
        (SVC(probability=True, class_weight="balanced", random_state=0), THREE),
        (Costly(), TWO == "spam"),
        (Costly(), THREE),
    ],
)
def test_the_class_is_the_models_own_for_many_rows_and_for_one(model, labels):
    expected = model.fit(INPUTS, labels).predict(INPUTS).ravel()
    rows = from_model(model, INPUTS, batch_size=128)
    assert classes_of(rows) == list(expected)
    overruled = np.flatnonzero(model.classes_[rows.proba.argmax(axis=1)] != expected)
    assert rows.overruled == len(overruled) > 0
    assert classes_of(from_model(model, INPUTS[overruled[:1]])) == [expected[overruled[0]]]


@pytest.mark.parametrize(("model", "labels"), [(fixed(), TWO), (Costly(), THREE)])
def test_each_fold_decides_its_own_rows(model, labels):
    expected = cross_val_predict(model, INPUTS, labels, cv=KFold(3)).ravel()
    rows = from_model(model, INPUTS, labels=labels, cv=KFold(3), classes=np.unique(labels)[::-1])
    assert classes_of(rows) == list(expected)


@pytest.mark.parametrize(
    ("classes", "names"),
    [(["b", "c", "a"], "abc"), (["z", "x", "y"], "zxy"), ([2, 0, 1], [2, 0, 1])],
)
def test_reordered_or_renamed_classes_carry_the_decisions_along(classes, names):
    model = Costly().fit(INPUTS, THREE)
    expected = [names["abc".index(name)] for name in model.predict(INPUTS).ravel()]
    assert classes_of(from_model(model, INPUTS, classes=classes)) == expected


@pytest.mark.parametrize("options", [{}, {"cv": 2, "labels": TWO}])
def test_the_users_threshold_decides_in_place_of_the_model(options):
    rows = from_model(fixed().fit(INPUTS, TWO), INPUTS, threshold=0.4, **options)
    assert classes_of(rows) == list(np.where(rows.proba[:, 1] >= 0.4, "spam", "ham"))


def test_the_cut_off_that_explains_the_decisions_is_the_rows_threshold():
    model = fixed().fit(INPUTS, TWO)
    assert from_model(model, INPUTS).threshold == pytest.approx(0.2, abs=0.01)
    turned = from_model(model, INPUTS, classes=["spam", "ham"])
    assert turned.threshold == pytest.approx(0.8, abs=0.01)


def test_the_users_own_decisions_stand_in_place_of_the_models():
    assert classes_of(from_model(fixed().fit(INPUTS, TWO), INPUTS, predicted=TWO)) == list(TWO)


def test_with_a_threshold_the_model_is_not_asked_to_decide():
    rows = from_model(Handmade(pytest.fail), np.array([0.3, 0.5]), threshold=0.4)
    assert classes_of(rows) == [0, 1]


@pytest.mark.parametrize(
    ("model", "given", "expected"),
    [
        (Handmade(lambda p: p > 0.2), None, [0, 1, 1]),
        (Handmade(lambda p: (p > 0.2) * 1, ["no", "yes"]), None, ["no", "yes", "yes"]),
        (Handmade(lambda p: np.where(p > 0.2, "bad", "good")), None, [0, 1, 1]),
        (Handmade(lambda p: np.where(p > 0.2, "b", "g")), ["g", "b"], ["g", "b", "b"]),
        (Handmade(lambda p: np.where(p > 0.2, 1.5, 0.5), [0.5, 1.5]), None, [0.5, 1.5, 1.5]),
        (Handmade(lambda p: p), None, [0, 0, 1]),
        (Handmade(lambda p: np.column_stack([1 - p, p])), None, [0, 0, 1]),
    ],
)
def test_predict_may_give_names_positions_or_only_the_scores_again(model, given, expected):
    inputs = np.array([0.1, 0.1, 0.1, 0.3, 0.9])
    assert classes_of(from_model(model, inputs, classes=given))[2:] == expected


@pytest.mark.parametrize(
    ("predict", "cause"),
    [
        (lambda p: np.where(p > 0.5, "yes", "unsure"), "predicts 'unsure', 'yes', which do not"),
        (lambda p: ["no"], "one class for each input"),
    ],
)
def test_decisions_that_are_not_one_class_a_row_are_refused(predict, cause):
    with pytest.raises(bc.InputError, match=cause):
        from_model(Handmade(predict, ["no", "yes"]), np.array([0.3, 0.9]))


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: GridSearchCV(model, {}, cv=2)])
def test_a_model_that_changes_its_input_in_place_decides_on_the_input_that_it_scored(wrap):
    def shifted(frame):
        frame["b"] = frame["b"] + 3
        return frame

    frame = pd.DataFrame(INPUTS, columns=list("abc"))
    model = wrap(make_pipeline(FunctionTransformer(shifted), LogisticRegression()))
    expected = model.fit(frame.copy(), TWO).predict(frame.copy())
    assert classes_of(from_model(model, frame)) == list(expected)


def test_a_calibrated_model_that_changes_its_input_in_place_breaks_ties_on_what_it_scored():
    def shifted(values):
        values += 1
        return values

    inputs, labels = np.tile([[0.0], [0.0], [1.0], [1.0]], (4, 1)), np.tile([0, 1, 1, 1], 4)
    inner = make_pipeline(FunctionTransformer(shifted), LogisticRegression())
    halves = [(np.arange(8), np.arange(8, 16))]
    model = CalibratedClassifierCV(inner, method="isotonic", cv=halves).fit(inputs.copy(), labels)
    assert model.predict_proba(np.zeros((1, 1))).tolist() == [[0.5, 0.5]]
    expected = model.predict(inputs.copy()).tolist()
    assert from_model(model, inputs).predicted.to_list() == expected


def stock_classifier(library, name):
    made = dict(all_estimators())[name] if library == "sklearn" else getattr(needed(library), name)
    quick = {"n_estimators": 4, "max_iter": 20, "n_neighbors": 2, "Cs": 2, "n_jobs": 1}
    model = made()
    return model.set_params(**{k: v for k, v in quick.items() if k in model.get_params()})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("truth", [TRUTH, TRUTH % 2], ids=["three", "two"])
@pytest.mark.parametrize(
    ("library", "name"),
    sorted((library, name) for library, names in BY_LARGEST_PROBABILITY.items() for name in names),
)
def test_classifiers_that_are_asked_only_about_ties_predict_the_rest_so(library, name, truth):
    inputs = np.abs(INPUTS).round()  # so that some rows are ties
    model = stock_classifier(library, name).fit(inputs, truth)
    assert from_model(model, inputs).predicted.to_list() == model.predict(inputs).tolist()


def test_a_stock_classifier_is_asked_to_break_ties_and_no_more(monkeypatch):
    model = RandomForestClassifier(2, random_state=0).fit(INPUTS, TWO)
    tied, asked = model.predict_proba(INPUTS)[:, 0] == 0.5, []

    def predict(_, inputs):
        asked.append(len(inputs))
        return np.full(len(inputs), "spam")

    monkeypatch.setattr(RandomForestClassifier, "predict", predict)
    assert set(from_model(model, INPUTS).predicted.filter(tied)) == {"spam"}
    assert asked == [tied.sum()]


def test_a_stock_classifier_that_was_given_another_predict_is_asked():
    class Wary(LogisticRegression):
        def predict(self, inputs):
            return np.where(self.predict_proba(inputs)[:, 1] > 0.1, "spam", "ham")

    wary, patched = Wary().fit(INPUTS, TWO), LogisticRegression().fit(INPUTS, TWO)
    patched.predict = wary.predict
    for model in (wary, patched):
        assert from_model(model, INPUTS).predicted.to_list() == wary.predict(INPUTS).tolist()
