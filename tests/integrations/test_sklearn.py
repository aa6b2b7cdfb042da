import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from bordercase.integrations.sklearn import BoundaryTreeClassifier

WINES, GROWERS = load_wine(return_X_y=True, as_frame=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "classifier",
    [
        BoundaryTreeClassifier(),
        BoundaryTreeClassifier(LinearSVC(random_state=0), method="plain"),
        BoundaryTreeClassifier(DecisionTreeClassifier(random_state=0), method="stitch"),
    ],
)
@pytest.mark.usefixtures("short_search")
def test_it_passes_the_checks_of_scikit_learn(classifier):
    results = check_estimator(classifier, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


def test_a_search_tunes_it_and_its_estimator_inside_a_pipeline():
    model = make_pipeline(StandardScaler(), BoundaryTreeClassifier(LogisticRegression()))
    grid = {"max_cases": [3, 9], "estimator__C": [0.1, 1]}
    grid = {f"boundarytreeclassifier__{name}": values for name, values in grid.items()}
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(WINES, GROWERS)
    assert search.best_score_ > 0.9
    assert len(search.best_estimator_[-1].tree_) <= 9


def test_its_cases_keep_their_ids_and_only_the_columns_and_rows_that_may_be_shown():
    wines, shareable = WINES.rename(lambda n: f"w{n}"), np.arange(len(WINES)) % 2 == 0
    inner = make_pipeline(StandardScaler(), LogisticRegression())
    fitted = BoundaryTreeClassifier(inner, show=["hue"]).fit(wines, GROWERS, shareable=shareable)
    assert fitted.tree_.cases.items.fields.columns == ["hue"]
    assert set(fitted.tree_.cases.ids) <= set(wines.index[shareable])
    assert fitted.explain(wines).to_polars()["id"].to_list() == list(wines.index)
    assert len(fitted.predict(pd.concat([wines, wines]))) == 2 * len(wines)


def test_it_takes_texts_if_its_estimator_does():
    texts, labels = ["red apple", "blue sea", "ripe apple", "deep sea"], ["fruit", "water"] * 2
    fitted = BoundaryTreeClassifier(make_pipeline(CountVectorizer(), LogisticRegression()))
    assert fitted.fit(texts, labels).predict(["an apple"]).tolist() == ["fruit"]
    assert fitted.tree_.cases.row(0).item.text in texts


def test_it_follows_its_estimators_own_decisions():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(400, 2))
    labels = np.where(inputs[:, 0] + random.normal(size=400) > 0, "yes", "no")
    inner = FixedThresholdClassifier(LinearSVC(), threshold=0.5)
    fitted = BoundaryTreeClassifier(inner).fit(inputs, labels)
    own = fitted.estimator_.predict(inputs)
    assert np.mean(own != fitted.estimator_.estimator_.predict(inputs)) > 0.2
    assert fitted.explain(inputs).to_polars()["predicted"].to_list() == list(own)
    assert np.mean(fitted.predict(inputs) == own) > 0.98
    assert (fitted.classes_[fitted.predict_proba(inputs).argmax(1)] == fitted.predict(inputs)).all()


@pytest.mark.usefixtures("short_search")
@pytest.mark.parametrize(("wines", "hue"), [(WINES, "hue"), (WINES.to_numpy(), "x10")])
def test_it_asks_its_estimator_for_reasons_and_changes(wines, hue):
    inner = make_pipeline(StandardScaler(), LogisticRegression())
    fitted, some = BoundaryTreeClassifier(inner, show=True).fit(wines, GROWERS), wines[:5]
    assert hue in [each["part"] for each in fitted.explain(some, reasons=True)[0].reasons]
    changed = fitted.explain(some, fixed=[hue], to=2).changed_inputs
    assert list(fitted.estimator_.predict(changed)) == [2] * 5
    assert np.array_equal(np.array(changed)[:, 10], WINES["hue"][:5])
